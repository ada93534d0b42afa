//! The loop over a tile, compiled once for each instruction set with all of the kernels inlined into it.

use crate::resident::Resident;
#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::Avx2;
use tandem_bvh::wide::{Portable, Simd};
use tandem_kernels::frame::TileSums;
use tandem_kernels::path::sum_pixel;
use tandem_tiles::Job;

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

    /// Gives the number of rays traced.
    pub(crate) fn trace_tile(self, resident: &Resident, job: &Job, tile: u32, sums: &mut TileSums) -> u64 {
        match self {
            Self::Portable => trace_tile(Portable, resident, job, tile, sums),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => trace_tile(avx2, resident, job, tile, sums),
        }
    }
}

fn trace_tile(simd: impl Simd, resident: &Resident, job: &Job, tile: u32, sums: &mut TileSums) -> u64 {
    simd.run(
        #[inline(always)]
        || {
            let (trees, mut total) = (resident.trees(simd), 0);
            for (within, out) in (0..).zip(sums) {
                if let Some(pixel) = job.frame.pixel(tile, within) {
                    let (sum, rays) = sum_pixel(&resident.scene, &trees, &job.frame, pixel, job.samples.clone());
                    *out = sum.into();
                    total += u64::from(rays);
                }
            }
            total
        },
    )
}
