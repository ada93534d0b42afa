//! Looks up the photon map for many points at once. Each takes one step in turn and without branches, since a lookup on its
//! own spends most of its time on mispredictions.

use crate::soa::LANES;
use tandem_bvh::wide::set_bits;
use tandem_kernels::photon_map::{PhotonGather, PhotonMap};
use tandem_kernels::threaded_bvh::ThreadedNode;

/// Runs the gathers whose bits are set in `searching`.
#[inline(always)]
pub fn gather(map: &PhotonMap, gathers: &mut [PhotonGather; LANES], mut searching: u64) {
    if map.nodes.is_empty() {
        return;
    }
    let mut next_nodes = [0; LANES];
    while searching != 0 {
        let mut at_leaf = 0;
        for lane in set_bits(searching) {
            let node = map.nodes.get(next_nodes[lane]);
            let overlaps = gathers[lane].overlaps(&node);
            at_leaf |= u64::from(overlaps & node.is_leaf()) << lane;
            next_nodes[lane] += std::hint::select_unpredictable(overlaps, 1, node.subtree_size());
            searching ^= u64::from(next_nodes[lane] >= map.nodes.len()) << lane;
        }
        for lane in set_bits(at_leaf) {
            add_leaf(map, &map.nodes.get(next_nodes[lane] - 1), &mut gathers[lane]);
        }
    }
}

#[inline(always)]
fn add_leaf(map: &PhotonMap, leaf: &ThreadedNode, gather: &mut PhotonGather) {
    let first = leaf.items().start;
    let reaches = |index: u32| u64::from(gather.is_reached_by(&map.discs.get(index))) << (index - first);
    for offset in set_bits(leaf.items().map(reaches).sum()) {
        gather.add(map, first + offset as u32);
    }
}
