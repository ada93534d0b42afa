//! The score display: seven-segment digits, made of nodes that are shown and hidden.

use tandem::{Material, Node, NodeId, Result, Scene, Transform};

const DIGITS: u32 = 6;
/// For each numeral, a bit mask of its lit segments.
const NUMERALS: [u8; 10] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];
/// Segment centres: clockwise from the top, then the middle one. The side segments are vertical.
const SEGMENTS: [[f32; 2]; 7] =
    [[0.0, -1.0], [0.5, -0.5], [0.5, 0.5], [0.0, 1.0], [-0.5, 0.5], [-0.5, -0.5], [0.0, 0.0]];

/// The segment nodes of each digit, least significant first.
pub struct Display(Vec<Vec<NodeId>>);

impl Display {
    /// Adds a display about 10 wide and 2 high, facing the local +Y of `transform`.
    pub fn new(scene: &mut Scene, transform: Transform) -> Result<Self> {
        let emissive = scene.add_material(Material::emissive([2.0, 0.8, 0.1]))?;
        let board = scene.add_node(Node::group().transform(transform))?;
        let digit = |power: u32| {
            let segment = |&[x, z]: &[f32; 2]| {
                let offset = Transform::at([x + 4.0 - 1.6 * power as f32, 0.0, z]);
                let size = if x == 0.0 { [0.8, 0.24] } else { [0.24, 0.8] };
                scene.add_node(Node::quad(size).material(emissive).parent(board).transform(offset))
            };
            SEGMENTS.iter().map(segment).collect()
        };
        Ok(Self((0..DIGITS).map(digit).collect::<Result<_>>()?))
    }

    pub fn show(&self, scene: &mut Scene, score: u32) -> Result<()> {
        for (power, digit) in (0..).zip(&self.0) {
            let shifted = score / 10u32.pow(power);
            let lit = if shifted > 0 || power == 0 { NUMERALS[shifted as usize % 10] } else { 0 };
            (0..).zip(digit).try_for_each(|(bit, &segment)| scene.set_visible(segment, lit >> bit & 1 == 1))?;
        }
        Ok(())
    }
}
