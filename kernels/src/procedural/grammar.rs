//! Shape grammars: a shape is a list of transformed parts, each a solid or another list. Only one list per rule and
//! depth is stored. The copies are expanded on the fly as a ray enters them, nearest first.

use super::{Bounds, LevelStack, MAX_STEPS, Procedural, RaySegment, ShapeHit, Solid};
use crate::NONE;
use crate::math::*;
use crate::sampler::{hash, to_unit_float};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Grammar {
    pub seed: u32,
    /// The root list, as `[first, count]` in [`Procedural::parts`].
    pub list: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct GrammarPart {
    /// In the space of the list that contains the part.
    pub bounds: Bounds,
    /// The part exists only if a random number shared by its whole list is in this range. This selects between
    /// alternatives.
    pub choice_range: [f32; 2],
    /// It also exists only with this probability, independently of the other parts.
    pub probability: f32,
    /// [`NONE`] inherits the parent's material.
    pub material: u32,
    /// The child list, as `[first, count]`. If it is empty, the part is `solid`.
    pub list: [u32; 2],
    pub solid: Solid,
    pub position: Vec3,
    pub to_local: Mat3,
}

/// Traversal state for one list, with the ray in that list's space.
#[derive(Clone, Copy)]
struct ListState {
    origin: Vec3,
    direction: Vec3,
    /// The original ray's `t` at `origin`.
    t_offset: f32,
    first: u32,
    /// Mask of the parts that the ray may still hit.
    pending: [u32; 2],
    /// A hash of the path from the root, which seeds this copy's random choices.
    seed: u32,
    material: u32,
    /// The part that the ray last descended into.
    part: u32,
}

#[inline(always)]
fn low_bits(count: u32) -> [u32; 2] {
    let below = |count: u32| if count >= 32 { u32::MAX } else { (1 << count) - 1 };
    [below(count), below(count.saturating_sub(32))]
}

impl ListState {
    #[inline(always)]
    fn child_seed(&self, index: u32) -> u32 {
        hash(self.seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9)))
    }

    /// Removes the pending part whose box the ray enters first, and returns its index and entry `t`. Parts that are
    /// missed or do not exist are removed too.
    #[inline(always)]
    fn pop_nearest(&mut self, procedural: &Procedural, segment: &RaySegment) -> Option<(u32, f32)> {
        let inv_direction = segment.inv_direction();
        let u_list = to_unit_float(self.seed);
        let mut nearest = (0, f32::INFINITY);
        let mut remaining = u64::from(self.pending[0]) | u64::from(self.pending[1]) << 32;
        let mut still_pending = 0u64;
        while remaining != 0 {
            let index = remaining.trailing_zeros();
            remaining &= remaining - 1;
            let GrammarPart { bounds, choice_range: [from, to], probability, .. } =
                procedural.parts.get(self.first + index);
            if let Some([t_enter, _]) = segment.clip(inv_direction, &bounds)
                && (from..to).contains(&u_list)
                && to_unit_float(hash(self.child_seed(index))) < probability
            {
                still_pending |= 1u64.wrapping_shl(index);
                nearest = if t_enter < nearest.1 { (index, t_enter) } else { nearest };
            }
        }
        still_pending &= !1u64.wrapping_shl(nearest.0);
        self.pending = [still_pending as u32, (still_pending >> 32) as u32];
        (nearest.1 < f32::INFINITY).then_some(nearest)
    }
}

impl Grammar {
    /// Max parts in one list.
    pub const MAX_PARTS: u32 = 64;
    /// Max depth of lists within lists.
    pub const MAX_NESTING: u32 = 20;

    #[inline(always)]
    pub fn intersect(
        &self,
        procedural: &Procedural,
        RaySegment { origin, direction, t_min, t_max }: RaySegment,
    ) -> Option<ShapeHit> {
        let [first, count] = self.list;
        let seed = hash(self.seed);
        let mut state = ListState {
            origin,
            direction,
            t_offset: 0.0,
            first,
            pending: low_bits(count),
            seed,
            material: NONE,
            part: 0,
        };
        let mut ancestors = LevelStack::<ListState, { Self::MAX_NESTING as usize }>::new();
        let mut level = 0u32;
        let mut best = ShapeHit::new(t_max, splat(0.0));
        for _ in 0..MAX_STEPS {
            let segment = RaySegment {
                origin: state.origin,
                direction: state.direction,
                t_min: t_min - state.t_offset,
                t_max: best.t - state.t_offset,
            };
            let Some((index, t_enter)) = state.pop_nearest(procedural, &segment) else {
                let Some(parent) = level.checked_sub(1u32) else { break };
                // SAFETY: each level above this one was set on the way down.
                state = unsafe { ancestors.get(parent) };
                level = parent;
                continue;
            };
            state.part = state.first + index;
            let part = procedural.parts.get(state.part);
            let segment = segment.rebased(t_enter);
            let t_offset = state.t_offset + t_enter;
            let origin = part.to_local.apply(segment.origin - part.position);
            let direction = part.to_local.apply(segment.direction);
            let material = if part.material == NONE { state.material } else { part.material };
            let [first, count] = part.list;
            if count > 0 && level + 1 < Self::MAX_NESTING {
                ancestors.set(level, state);
                let pending = low_bits(count);
                let seed = state.child_seed(index);
                state = ListState { origin, direction, t_offset, first, pending, seed, material, part: 0 };
                level += 1;
            } else if let Some(hit) = part.solid.intersect(RaySegment { origin, direction, ..segment }) {
                let mut normal = part.to_local.apply_transposed(hit.normal);
                for parent in (0..level).rev() {
                    // SAFETY: as above.
                    normal =
                        procedural.parts.get(unsafe { ancestors.get(parent) }.part).to_local.apply_transposed(normal);
                }
                best = ShapeHit { t: t_offset + hit.t, normal, material };
            }
        }
        (best.t < t_max).then_some(best)
    }
}
