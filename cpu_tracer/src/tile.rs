//! Draws a tile with the instruction set that was chosen.

use crate::Wave;
use std::ops::Range;
#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::Avx2;
use tandem_bvh::wide::{Portable, Simd};
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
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

    /// Leaves the tile's radiance in the wave's `sums`, and gives the number of rays traced.
    pub fn draw(self, wave: &mut Wave, resident: &HostScene, frame: &Frame, tile: u32, samples: Range<u32>) -> u64 {
        match self {
            Self::Portable => wave.draw(Portable, resident, frame, tile, samples),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => wave.draw(avx2, resident, frame, tile, samples),
        }
    }

    /// A tile of the job's layer, and the number of rays traced.
    pub(crate) fn draw_layer(self, wave: &mut Wave, resident: &HostScene, job: &Job, tile: u32) -> (TileSums, u64) {
        if job.layer == Layer::Radiance {
            let rays = self.draw(wave, resident, &job.frame, tile, job.samples.clone());
            return (wave.sums.map(Into::into), rays);
        }
        let (mut depths, mut rays) = ([[0.0; 3]; TILE_PIXELS], 0);
        for (within, out) in (0..).zip(&mut depths) {
            let Some(pixel) = job.frame.pixel(tile, within) else { continue };
            let (ray, slant) = probe::centre_ray(&job.frame, pixel);
            (*out, rays) = ([probe::depth(self.first_hit(resident, ray), slant); 3], rays + 1);
        }
        (depths, rays)
    }
}

fn first_hit(simd: impl Simd, resident: &HostScene, ray: Ray) -> Option<Hit> {
    simd.run(
        #[inline(always)]
        || probe::first_hit(&resident.scene, &resident.trees(simd), ray),
    )
}
