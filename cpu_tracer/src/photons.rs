//! Looks up the photon map for many points at once, since a lookup on its own spends most of its time on mispredictions.

use crate::soa::{LANES, soa};
use tandem_bvh::wide::{Simd, set_bits};
use tandem_kernels::photon_map::{PhotonGather, PhotonMap};
use tandem_kernels::threaded_bvh::ThreadedNode;

pub type Gathers = soa!(PhotonGather);

/// Runs the first `len` gathers, whose points are close together, a vector of them at a time.
#[inline(always)]
pub fn gather_coherent<S: Simd>(_: S, map: &PhotonMap, gathers: &mut Gathers, len: usize) {
    let vectors = LANES / S::LANES;
    for vector in 0..len.div_ceil(S::LANES).min(vectors) {
        let first = vector % vectors * S::LANES;
        let mut node_index = 0;
        while node_index < map.nodes.len() {
            let node = map.nodes.get(node_index);
            if !any_lane::<S>(
                gathers,
                first,
                #[inline(always)]
                |gather| gather.overlaps(&node),
            ) {
                node_index += node.subtree_size();
                continue;
            }
            node_index += 1;
            let mut reached = 0;
            for (bit, index) in node.items().enumerate() {
                let disc = map.discs.get(index);
                reached |= u64::from(any_lane::<S>(
                    gathers,
                    first,
                    #[inline(always)]
                    |gather| gather.is_reached_by(&disc),
                )) << bit;
            }
            for bit in set_bits(reached) {
                let index = node.items().start + bit as u32;
                let disc = map.discs.get(index);
                let photon = map.photons.get(index);
                for lane in 0..S::LANES {
                    let mut gather = gathers.get(first + lane);
                    gather.add(index, &disc, &photon);
                    gathers.set(first + lane, gather);
                }
            }
        }
    }
}

/// Whether `test` holds for any gather of the vector that starts at lane `first`.
#[inline(always)]
fn any_lane<S: Simd>(gathers: &Gathers, first: usize, test: impl Fn(PhotonGather) -> bool) -> bool {
    let mut is_found = false;
    for lane in 0..S::LANES {
        is_found |= test(gathers.get(first + lane));
    }
    is_found
}

/// Runs the gathers whose bits are set in `searching`. Each takes one step in turn, without branches.
#[inline(always)]
pub fn gather_interleaved(map: &PhotonMap, gathers: &mut Gathers, mut searching: u64) {
    let mut next_nodes = [0; LANES];
    while searching != 0 {
        let mut at_leaf = 0;
        for lane in set_bits(searching) {
            let node = map.nodes.get(next_nodes[lane]);
            let overlaps = gathers.get(lane).overlaps(&node);
            at_leaf |= u64::from(overlaps & node.is_leaf()) << lane;
            next_nodes[lane] += std::hint::select_unpredictable(overlaps, 1, node.subtree_size());
            searching ^= u64::from(next_nodes[lane] >= map.nodes.len()) << lane;
        }
        for lane in set_bits(at_leaf) {
            let mut gather = gathers.get(lane);
            add_leaf(map, &map.nodes.get(next_nodes[lane] - 1), &mut gather);
            gathers.set(lane, gather);
        }
    }
}

#[inline(always)]
fn add_leaf(map: &PhotonMap, leaf: &ThreadedNode, gather: &mut PhotonGather) {
    let first = leaf.items().start;
    let reaches = |index: u32| u64::from(gather.is_reached_by(&map.discs.get(index))) << (index - first);
    for offset in set_bits(leaf.items().map(reaches).sum()) {
        let index = first + offset as u32;
        gather.add(index, &map.discs.get(index), &map.photons.get(index));
    }
}
