//! A shape that is a list of placed copies of shapes. Only the lists are stored, one for each rule and depth; the copies
//! are found as a ray goes into them, nearest first.

use super::{Bounds, Figure, Levels, Line, MOST_STEPS, Meeting, Solid};
use crate::NONE;
use crate::math::*;
use crate::sampler::{hash, unit};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Rule {
    pub seed: u32,
    /// The first of the figure's parts that make the whole, and how many.
    pub list: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Part {
    /// In the space of its list.
    pub bounds: Bounds,
    /// It is there if a throw that its list shares is between these, and one of its own is below the `chance`.
    pub when: [f32; 2],
    pub chance: f32,
    /// [`NONE`] leaves that to the part above.
    pub material: u32,
    /// As in a [`Rule`]. If it has no parts, it is the `solid`.
    pub list: [u32; 2],
    pub solid: Solid,
    pub position: Vec3,
    pub to_local: Rows,
}

/// A list that a ray is in.
#[derive(Clone, Copy)]
struct Visit {
    origin: Vec3,
    direction: Vec3,
    /// Along the whole ray, to that origin.
    offset: f32,
    first: u32,
    /// A bit for each part that it may yet meet.
    pending: [u32; 2],
    /// A hash of the way there.
    dice: u32,
    material: u32,
    /// That it has last gone into.
    part: u32,
}

#[inline(always)]
fn first_bits(count: u32) -> [u32; 2] {
    let below = |count: u32| if count >= 32 { u32::MAX } else { (1 << count) - 1 };
    [below(count), below(count.saturating_sub(32))]
}

impl Visit {
    #[inline(always)]
    fn dice_of(&self, number: u32) -> u32 {
        hash(self.dice.wrapping_add((number + 1).wrapping_mul(0x9e37_79b9)))
    }

    /// Takes the part that the line enters first, and gives its number and where. It drops those that are missed.
    #[inline(always)]
    fn take_nearest(&mut self, figure: &Figure, line: &Line) -> Option<(u32, f32)> {
        let (inverse, shared, mut nearest) = (line.inverse(), unit(self.dice), (0, f32::INFINITY));
        let (mut left, mut kept) = (u64::from(self.pending[0]) | u64::from(self.pending[1]) << 32, 0u64);
        while left != 0 {
            let number = left.trailing_zeros();
            left &= left - 1;
            let Part { bounds, when: [from, to], chance, .. } = figure.parts.get(self.first + number);
            if let Some([enter, _]) = line.span(inverse, &bounds)
                && (from..to).contains(&shared)
                && unit(hash(self.dice_of(number))) < chance
            {
                kept |= 1u64.wrapping_shl(number);
                nearest = if enter < nearest.1 { (number, enter) } else { nearest };
            }
        }
        kept &= !1u64.wrapping_shl(nearest.0);
        self.pending = [kept as u32, (kept >> 32) as u32];
        (nearest.1 < f32::INFINITY).then_some(nearest)
    }
}

impl Rule {
    /// In one list; and lists within lists.
    pub const MOST_PARTS: u32 = 64;
    pub const MOST_NESTING: u32 = 20;

    #[inline(always)]
    pub fn meet(&self, figure: &Figure, Line { origin, direction, near, far }: Line) -> Option<Meeting> {
        let ([first, count], dice) = (self.list, hash(self.seed));
        let mut visit =
            Visit { origin, direction, offset: 0.0, first, pending: first_bits(count), dice, material: NONE, part: 0 };
        let (mut above, mut level) = (Levels::<Visit, { Self::MOST_NESTING as usize }>::new(), 0u32);
        let mut best = Meeting::at(far, splat(0.0));
        for _ in 0..MOST_STEPS {
            let line = Line {
                origin: visit.origin,
                direction: visit.direction,
                near: near - visit.offset,
                far: best.t - visit.offset,
            };
            let Some((number, enter)) = visit.take_nearest(figure, &line) else {
                let Some(up) = level.checked_sub(1u32) else { break };
                // SAFETY: each level above this one was set on the way down.
                (visit, level) = (unsafe { above.get(up) }, up);
                continue;
            };
            visit.part = visit.first + number;
            let (part, line, offset) = (figure.parts.get(visit.part), line.rebased(enter), visit.offset + enter);
            let (origin, direction) =
                (part.to_local.apply(line.origin - part.position), part.to_local.apply(line.direction));
            let (material, [first, count]) =
                (if part.material == NONE { visit.material } else { part.material }, part.list);
            if count > 0 && level + 1 < Self::MOST_NESTING {
                above.set(level, visit);
                let (pending, dice) = (first_bits(count), visit.dice_of(number));
                (visit, level) =
                    (Visit { origin, direction, offset, first, pending, dice, material, part: 0 }, level + 1);
            } else if let Some(found) = part.solid.meet(Line { origin, direction, ..line }) {
                let mut normal = part.to_local.apply_transposed(found.normal);
                for up in (0..level).rev() {
                    // SAFETY: as above.
                    normal = figure.parts.get(unsafe { above.get(up) }.part).to_local.apply_transposed(normal);
                }
                best = Meeting { t: offset + found.t, normal, material };
            }
        }
        (best.t < far).then_some(best)
    }
}
