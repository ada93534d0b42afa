//! The bounding frustum of a packet of rays, which is tested against a node's eight boxes at once.

use super::simd::Float8;
use super::{Node, Simd, WIDTH};

/// One side of the frustum. It crosses a box's plane at `t = plane * scale + offset`.
#[derive(Clone, Copy, Default)]
struct FrustumPlane {
    scale: f32,
    offset: f32,
    /// Whether that `t` bounds the entry into the box, rather than the exit.
    is_entry: bool,
}

/// Its sides are in the same order as a node's planes.
#[derive(Clone, Copy, Default)]
pub struct Frustum([FrustumPlane; 6]);

impl Frustum {
    /// For each axis, it takes the lowest and the highest origin, and the reciprocals of the lowest and the highest direction.
    /// `margin` bounds the rounding error of a box test.
    #[inline(always)]
    pub fn new(origins: [[f32; 2]; 3], inv_directions: [[f32; 2]; 3], margin: f32) -> Self {
        let mut frustum = Self::default();
        for (index, plane) in frustum.0.iter_mut().enumerate() {
            // The highest ray must get above a box's low plane, and the lowest one below its high plane.
            let (end, outwards) = if index.is_multiple_of(2) { (1, 1.0) } else { (0, -1.0) };
            let scale = inv_directions[index / 2][end];
            let offset = -(origins[index / 2][end] + outwards * margin) * scale;
            *plane = FrustumPlane { scale, offset, is_entry: outwards * scale > 0.0 };
        }
        frustum
    }

    /// The entry and exit distance for each of a node's boxes.
    #[inline(always)]
    pub fn intersect(&self, simd: impl Simd, node: &Node, t_max: f32) -> (Float8, Float8) {
        let mut t_enter = [0.0; WIDTH];
        let mut t_exit = [t_max; WIDTH];
        for (side, planes) in self.0.iter().zip(node.planes) {
            let distance = simd.mad8(planes, side.scale, side.offset);
            if side.is_entry {
                t_enter = simd.max8(distance, t_enter);
            } else {
                t_exit = simd.min8(distance, t_exit);
            }
        }
        (t_enter, t_exit)
    }
}
