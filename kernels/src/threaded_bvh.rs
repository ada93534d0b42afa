//! A binary BVH in depth-first order with skip links. Traversing it needs no stack, so it fits inside shading on a GPU.
//! It holds photons, analytic lights and volumes.

use crate::math::*;
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct ThreadedNode {
    pub min: Vec3,
    /// See [`Self::leaf_link`]. For an inner node it is the size of its subtree, shifted in the same way.
    pub link: u32,
    pub max: Vec3,
    /// In a photon map, the highest [brightness](crate::photon_map::Photon::brightness) below it.
    pub max_brightness: f32,
}

impl ThreadedNode {
    pub const MAX_LEAF_ITEMS: u32 = (1 << Self::COUNT_BITS) - 1;
    const COUNT_BITS: u32 = 5;

    /// A leaf's first item, above its number of items, which is not 0.
    pub fn leaf_link(first: u32, count: u32) -> u32 {
        first << Self::COUNT_BITS | count
    }

    pub fn inner_link(subtree_size: u32) -> u32 {
        subtree_size << Self::COUNT_BITS
    }

    #[inline(always)]
    pub fn is_leaf(&self) -> bool {
        self.link & Self::MAX_LEAF_ITEMS != 0
    }

    /// The number of nodes in its subtree, itself included.
    #[inline(always)]
    pub fn subtree_size(&self) -> u32 {
        core::hint::select_unpredictable(self.is_leaf(), 1, self.link >> Self::COUNT_BITS)
    }

    /// Empty for an inner node.
    #[inline(always)]
    pub fn items(&self) -> core::ops::Range<u32> {
        let first = self.link >> Self::COUNT_BITS;
        first..first + (self.link & Self::MAX_LEAF_ITEMS)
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
            index += node.subtree_size();
        }
    }
}
