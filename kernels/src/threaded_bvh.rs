//! A binary BVH in depth-first order with skip links. Traversing it needs no stack, so it fits inside shading on a GPU.
//! It holds photons and analytic lights.

use crate::math::*;
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct ThreadedNode {
    pub min: Vec3,
    /// The number of nodes in its subtree, itself included.
    pub subtree_size: u32,
    pub max: Vec3,
    /// A leaf's first item and item count, packed by [`Self::pack_items`]. 0 for an inner node.
    pub packed_items: u32,
}

impl ThreadedNode {
    pub const MAX_LEAF_ITEMS: u32 = 31;

    pub fn pack_items(first: u32, count: u32) -> u32 {
        first * (Self::MAX_LEAF_ITEMS + 1) + count
    }

    #[inline(always)]
    pub fn items(&self) -> core::ops::Range<u32> {
        let first = self.packed_items / (Self::MAX_LEAF_ITEMS + 1);
        first..first + self.packed_items % (Self::MAX_LEAF_ITEMS + 1)
    }

    #[inline(always)]
    pub fn contains(&self, point: Vec3) -> bool {
        max_component(vec_max(self.min - point, point - self.max)) <= 0.0
    }

    /// The slab test, for `0 < t < t_max`.
    #[inline(always)]
    pub fn is_hit(&self, origin: Vec3, inv_direction: Vec3, t_max: f32) -> bool {
        let to_min = mul(self.min - origin, inv_direction);
        let to_max = mul(self.max - origin, inv_direction);
        let t_enter = max(max_component(vec_min(to_min, to_max)), 0.0);
        let t_exit = min(min_component(vec_max(to_min, to_max)), t_max);
        t_enter <= t_exit * (1.0 + 1e-5)
    }
}

/// Calls `visit` with each item of the leaves for which `overlaps` holds, as it must for all their ancestors.
#[inline(always)]
pub fn for_each_item(
    nodes: Buffer<ThreadedNode>,
    overlaps: impl Fn(&ThreadedNode) -> bool,
    mut visit: impl FnMut(u32),
) {
    let mut index = 0;
    while index < nodes.len() {
        let node = nodes.get(index);
        if overlaps(&node) {
            for item in node.items() {
                visit(item);
            }
            index += 1;
        } else {
            index += node.subtree_size;
        }
    }
}
