//! The loop over a tile, compiled once for each instruction set with all of the kernels inlined into it.

#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::Avx2;
use tandem_bvh::wide::{Portable, Simd};
use tandem_bvh::{Hit, Ray};
use tandem_kernels::block::{place_in_block, sum_block};
use tandem_kernels::frame::{Layer, TILE_SIZE, TileSums};
use tandem_kernels::probe;
use tandem_tiles::{HostScene, Job};

#[derive(Clone, Copy)]
pub enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
}

impl InstructionSet {
    /// The fastest that this processor has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = Avx2::detect() {
            return Self::Avx2(avx2);
        }
        Self::Portable
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
        }
    }

    /// As [`probe::first_hit`].
    pub fn first_hit(self, resident: &HostScene, ray: Ray) -> Option<Hit> {
        match self {
            Self::Portable => first_hit(Portable, resident, ray),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => first_hit(avx2, resident, ray),
        }
    }

    /// Gives the number of rays traced.
    pub(crate) fn trace_tile(self, resident: &HostScene, job: &Job, tile: u32, sums: &mut TileSums) -> u64 {
        match self {
            Self::Portable => trace_tile(Portable, resident, job, tile, sums),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => trace_tile(avx2, resident, job, tile, sums),
        }
    }
}

fn first_hit(simd: impl Simd, resident: &HostScene, ray: Ray) -> Option<Hit> {
    simd.run(
        #[inline(always)]
        || probe::first_hit(&resident.scene, &resident.trees(simd), ray),
    )
}

fn trace_tile(simd: impl Simd, resident: &HostScene, job: &Job, tile: u32, sums: &mut TileSums) -> u64 {
    let (frame, mut rays) = (&job.frame, 0);
    if job.layer == Layer::Depth {
        simd.run(
            #[inline(always)]
            || {
                for (within, out) in (0..).zip(sums) {
                    let Some(pixel) = frame.pixel(tile, within) else { continue };
                    (*out, rays) = ([probe::depth(&resident.scene, &resident.trees(simd), frame, pixel); 3], rays + 1);
                }
            },
        );
        return rays;
    }
    for start in [0, 8, 8 * TILE_SIZE, 8 * TILE_SIZE + 8] {
        let Some(corner) = frame.pixel(tile, start) else { continue };
        let (block, traced) = simd.run(
            #[inline(always)]
            || sum_block(&resident.scene, &resident.trees(simd), frame, corner, job.samples.clone()),
        );
        for (lane, sum) in block.into_iter().enumerate() {
            let [x, y] = place_in_block(lane);
            sums[(start + y * TILE_SIZE + x) as usize] = sum.into();
        }
        rays += traced;
    }
    rays
}
