//! Draws a tile with the instruction set that was chosen.

use crate::Wave;
use std::ops::Range;
#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::Avx2;
use tandem_bvh::wide::Simd;
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_kernels::probe;
use tandem_kernels::query::{Primitive, Query};
use tandem_tiles::{HostScene, Job};

#[derive(Clone, Copy)]
pub enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
}

macro_rules! with_simd {
    ($set:expr, $simd:ident => $work:expr) => {
        match $set {
            InstructionSet::Portable => {
                let $simd = tandem_bvh::wide::Portable;
                $work
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2($simd) => $work,
        }
    };
}
pub(crate) use with_simd;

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
        self.first_hit_from(resident, ray, Primitive::NONE)
    }

    /// As [`probe::first_hit_from`].
    pub fn first_hit_from(self, resident: &HostScene, ray: Ray, from: Primitive) -> Option<Hit> {
        with_simd!(self, simd => first_hit(simd, resident, ray, from))
    }

    /// The nodes and leaves of the trees that the ray visits.
    pub fn count_steps(self, resident: &HostScene, ray: Ray) -> u32 {
        let query = Query::unsalted(&resident.scene, Primitive::NONE);
        with_simd!(self, simd => resident.trees(simd).count_steps(&ray, &query))
    }

    /// Leaves the tile's radiance in the wave's `tile`, and gives the number of rays traced.
    pub fn draw(self, wave: &mut Wave, resident: &HostScene, frame: &Frame, tile: u32, samples: Range<u32>) -> u64 {
        with_simd!(self, simd => wave.draw(simd, resident, frame, tile, samples))
    }

    /// Adds the planes of the job's tile with this number to `drawn`, and gives the number of rays traced.
    pub(crate) fn draw_layer(
        self,
        wave: &mut Wave,
        resident: &HostScene,
        job: &Job,
        number: u32,
        drawn: &mut Vec<(u32, TileSums)>,
    ) -> u64 {
        let (tile, frame, samples, planes) =
            (job.aids.tile(number), &job.frame, job.samples.clone(), job.layer.planes());
        if job.layer.is_radiance() {
            let rays = self.draw(wave, resident, frame, tile, samples);
            drawn.extend(
                (number * planes..(number + 1) * planes)
                    .zip(wave.tile.sums.as_chunks().0.iter().map(|sums| sums.map(Into::into))),
            );
            return rays;
        }
        let first = drawn.len();
        drawn.extend((0..planes).map(|plane| (number * planes + plane, [[0.0; 3]; TILE_PIXELS])));
        if job.layer == Layer::Surfaces {
            return with_simd!(self, simd => wave.scout(simd, resident, frame, tile, samples, &mut drawn[first..]));
        }
        let mut rays = 0;
        for (within, out) in (0..).zip(&mut drawn[first].1) {
            let Some(pixel) = frame.pixel(tile, within) else { continue };
            let (ray, slant) = probe::centre_ray(frame, pixel);
            (*out, rays) = (probe::depth(self.first_hit(resident, ray), slant), rays + 1);
        }
        rays
    }
}

fn first_hit(simd: impl Simd, resident: &HostScene, ray: Ray, from: Primitive) -> Option<Hit> {
    simd.run(
        #[inline(always)]
        || probe::first_hit_from(&resident.scene, &resident.trees(simd), ray, from),
    )
}
