//! The loop over a tile, compiled once for each instruction set with all of the kernels inlined into it.

#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::Avx2;
use tandem_bvh::wide::{Portable, Simd};
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::{Layer, TileSums};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::path::sum_pixel;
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
    let (scene, trees, frame) = (&resident.scene, &resident.trees(simd), &job.frame);
    match job.layer {
        Layer::Radiance => each_pixel(
            simd,
            job,
            tile,
            sums,
            #[inline(always)]
            |pixel| sum_pixel(scene, trees, frame, pixel, job.samples.clone()),
        ),
        Layer::Depth => each_pixel(
            simd,
            job,
            tile,
            sums,
            #[inline(always)]
            |pixel| (splat(probe::depth(scene, trees, frame, pixel)), 1),
        ),
    }
}

fn each_pixel(
    simd: impl Simd,
    job: &Job,
    tile: u32,
    sums: &mut TileSums,
    trace: impl Fn([u32; 2]) -> (Rgb, u32),
) -> u64 {
    simd.run(
        #[inline(always)]
        || {
            let mut total = 0;
            for (within, out) in (0..).zip(sums) {
                if let Some(pixel) = job.frame.pixel(tile, within) {
                    let (sum, rays) = trace(pixel);
                    *out = sum.into();
                    total += u64::from(rays);
                }
            }
            total
        },
    )
}
