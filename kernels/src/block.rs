//! How a CPU schedules the steps of a path: those of 8 by 8 pixels take each step together. So their first rays can be
//! traced as packets, and each step's code stays in the cache.

use crate::frame::Frame;
use crate::math::*;
use crate::path::{Connection, Path};
use crate::query::Query;
use crate::scene::Scene;
use core::array::from_fn;
use core::ops::Range;
use tandem_bvh::wide::{PACKET, Packets, each_bit};
use tandem_bvh::{Hit, Ray};

/// A packet's rays are tested in groups of eight, so each group is 4 by 2 pixels.
pub const fn place_in_block(lane: usize) -> [u32; 2] {
    let lane = lane as u32;
    [lane % 4 + lane / 8 % 2 * 4, lane / 4 % 2 + lane / 16 * 2]
}

#[inline(always)]
fn trace_together<const ANY: bool>(
    trees: &impl Packets,
    queries: &[Query; PACKET],
    mut rays: [Ray; PACKET],
    active: u64,
) -> [Option<Hit>; PACKET] {
    if queries[0].scene.planes.is_empty() {
        return trees.trace_packet::<ANY>(&rays, active, queries);
    }
    let mut on_planes = [None; PACKET];
    for lane in each_bit(active) {
        on_planes[lane] = queries[lane].meet_planes(&mut rays[lane]);
    }
    let hits = trees.trace_packet::<ANY>(&rays, active, queries);
    from_fn(|lane| hits[lane].or(on_planes[lane]))
}

/// The sums of the samples, in order, of the pixels of the block at `corner` that are in the picture; and the number of
/// rays traced.
#[inline(always)]
pub fn sum_block(
    scene: &Scene,
    trees: &impl Packets,
    frame: &Frame,
    corner: [u32; 2],
    samples: Range<u32>,
) -> ([Rgb; PACKET], u64) {
    let pixels: [_; PACKET] = from_fn(place_in_block).map(|[x, y]| [corner[0] + x, corner[1] + y]);
    let present = (0..PACKET).fold(0, |bits, lane| {
        bits | u64::from(pixels[lane][0] < frame.width && pixels[lane][1] < frame.height) << lane
    });
    let (mut sums, mut rays) = ([splat(0.0); PACKET], 0);
    let (mut paths, mut connections) = ([Path::generate(frame, corner, 0); PACKET], [Connection::NONE; PACKET]);
    for sample in samples {
        for lane in each_bit(present) {
            paths[lane] = Path::generate(frame, pixels[lane], sample);
        }
        let queries = from_fn(|lane| paths[lane].query(scene));
        let mut hits = trace_together::<false>(trees, &queries, from_fn(|lane| paths[lane].ray()), present);
        let (mut alive, mut is_first) = (present, true);
        while alive != 0 {
            let mut connecting = 0u64;
            rays += u64::from(alive.count_ones());
            for lane in each_bit(alive) {
                let shaded = paths[lane].shade(scene, frame, hits[lane]);
                alive ^= u64::from(!shaded.goes_on) << lane;
                if let Some(connection) = shaded.connection {
                    (connections[lane], connecting) = (connection, connecting | 1 << lane);
                }
            }
            rays += u64::from(connecting.count_ones());
            if core::mem::take(&mut is_first) && connecting != 0 {
                let queries = from_fn(|lane| paths[lane].shadow_query(scene, &connections[lane]));
                let blockers =
                    trace_together::<true>(trees, &queries, from_fn(|lane| connections[lane].ray), connecting);
                for lane in each_bit(connecting).filter(|&lane| blockers[lane].is_none()) {
                    paths[lane].gather(&connections[lane]);
                }
            } else {
                for lane in each_bit(connecting) {
                    paths[lane].connect(scene, trees, &connections[lane]);
                }
            }
            for lane in each_bit(alive) {
                hits[lane] = paths[lane].extend(scene, trees);
            }
        }
        for lane in each_bit(present) {
            sums[lane] += paths[lane].radiance();
        }
    }
    (sums, rays)
}
