//! Runs the random walks of a wave's paths side by side, so that their arithmetic is vectorised.

use crate::soa::{LANES, for_each_lane, soa};
use bytemuck::Zeroable;
use tandem_bvh::Hit;
use tandem_bvh::wide::Simd;
use tandem_kernels::frame::Frame;
use tandem_kernels::path::Path;
use tandem_kernels::random_walk::{Crossing, RandomWalk};
use tandem_tiles::HostScene;

/// The walks in progress. A finished walk's lane is filled from the last, so those in use are the first `len`.
#[derive(Zeroable)]
pub struct WalkBatch {
    len: usize,
    /// Each lane's index in the wave's paths.
    indices: [usize; LANES],
    walks: soa!(RandomWalk),
    crossings: soa!(Crossing),
}

impl WalkBatch {
    pub fn new() -> Box<Self> {
        bytemuck::zeroed_box()
    }

    /// Replaces the hit of each path that takes a random walk with the point where it leaves.
    pub fn scatter_under_surfaces(
        &mut self,
        simd: impl Simd,
        host: &HostScene,
        frame: &Frame,
        paths: &mut [Path],
        hits: &mut [Option<Hit>],
    ) {
        let scene = host.scene();
        host.prefetch_surfaces(hits);
        let mut waiting = 0..paths.len();
        let mut exits = [None; LANES];
        simd.run(
            #[inline(always)]
            || {
                while self.len > 0 || !waiting.is_empty() {
                    while self.len < LANES
                        && let Some(index) = waiting.next()
                    {
                        if let Some(hit) = hits[index]
                            && let Some(walk) = paths[index].start_walk(scene, frame, &hit)
                        {
                            self.add(index, walk);
                        }
                    }
                    for (lane, exit) in exits.iter_mut().enumerate().take(self.len) {
                        *exit = self.walks.get(lane).trace(scene, &host.scene_bvh(simd));
                        self.crossings.set(lane, Crossing::of(*exit));
                    }
                    simd.run(
                        #[inline(always)]
                        || self.advance(simd),
                    );
                    for lane in (0..self.len.min(LANES)).rev() {
                        if self.walks.get(lane).is_done() {
                            let (index, walk) = self.remove(lane);
                            let Some(entry) = hits[index] else { continue };
                            hits[index] = paths[index].end_walk(scene, frame, &walk, entry, exits[lane]);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn add(&mut self, index: usize, walk: RandomWalk) {
        self.indices[self.len] = index;
        self.walks.set(self.len, walk);
        self.len += 1;
    }

    #[inline(always)]
    fn advance(&mut self, simd: impl Simd) {
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                let mut walk = self.walks.get(lane);
                walk.advance(self.crossings.get(lane));
                self.walks.set(lane, walk);
            },
        );
    }

    /// Returns the lane's index and its walk.
    #[inline(always)]
    fn remove(&mut self, lane: usize) -> (usize, RandomWalk) {
        let removed = (self.indices[lane], self.walks.get(lane));
        self.len -= 1;
        self.walks.set(lane, self.walks.get(self.len));
        self.indices[lane] = self.indices[self.len];
        removed
    }
}
