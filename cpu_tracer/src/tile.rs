//! Renders a tile, dispatching on the instruction set that was chosen at run time.

use crate::Wave;
use std::ops::Range;
use tandem_bvh::wide::Simd;
#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::{Avx2, Avx512};
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_kernels::query::{PrimitiveId, SceneQuery};
use tandem_kernels::ray_cast;
use tandem_tiles::{HostScene, Job};

#[derive(Clone, Copy)]
pub enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

/// Evaluates `$work` with `$simd` bound to the set's [`Simd`] implementation.
macro_rules! with_simd {
    ($set:expr, $simd:ident => $work:expr) => {
        match $set {
            InstructionSet::Portable => {
                let $simd = tandem_bvh::wide::Portable;
                $work
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2($simd) => $work,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512($simd) => $work,
        }
    };
}
pub(crate) use with_simd;

impl InstructionSet {
    /// The sets that this CPU supports, fastest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let extensions = [Avx512::detect().map(Self::Avx512), Avx2::detect().map(Self::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let extensions = [None];
        extensions.into_iter().flatten().chain([Self::Portable])
    }

    /// The fastest set that this CPU supports.
    pub fn detect() -> Self {
        Self::supported().next().unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
        }
    }

    /// As [`ray_cast::first_hit`].
    pub fn first_hit(self, host: &HostScene, ray: Ray) -> Option<Hit> {
        self.first_hit_from(host, ray, PrimitiveId::NONE)
    }

    /// As [`ray_cast::first_hit_from`].
    pub fn first_hit_from(self, host: &HostScene, ray: Ray, from: PrimitiveId) -> Option<Hit> {
        with_simd!(self, simd => first_hit(simd, host, ray, from))
    }

    /// Counts the BVH nodes and leaves that the ray visits.
    pub fn count_steps(self, host: &HostScene, ray: Ray) -> u32 {
        let query = SceneQuery::deterministic(host.scene(), PrimitiveId::NONE);
        with_simd!(self, simd => host.scene_bvh(simd).count_steps(&ray, &query))
    }

    /// Renders the tile's radiance into `wave.tile`. Returns the number of rays traced.
    pub fn render_tile(self, wave: &mut Wave, host: &HostScene, frame: &Frame, tile: u32, samples: Range<u32>) -> u64 {
        with_simd!(self, simd => wave.render_tile(simd, host, frame, tile, samples))
    }

    /// Renders the job's tile `number`, and appends each of its planes to `results`. Returns the number of rays traced.
    pub(crate) fn render_layer(
        self,
        wave: &mut Wave,
        host: &HostScene,
        job: &Job,
        number: u32,
        results: &mut Vec<(u32, TileSums)>,
    ) -> u64 {
        let tile = job.resources.tile(number);
        let frame = &job.frame;
        let samples = job.samples.clone();
        let planes = job.layer.planes();
        if job.layer.is_radiance() {
            let rays = self.render_tile(wave, host, frame, tile, samples);
            results.extend(
                (number * planes..(number + 1) * planes)
                    .zip(wave.tile.sums.as_chunks().0.iter().map(|sums| sums.map(Into::into))),
            );
            return rays;
        }
        let first = results.len();
        results.extend((0..planes).map(|plane| (number * planes + plane, [[0.0; 3]; TILE_PIXELS])));
        if job.layer == Layer::GBuffer {
            return with_simd!(self, simd => wave.render_gbuffer(simd, host, frame, tile, samples, &mut results[first..]));
        }
        let mut rays = 0;
        for (pixel_index, out) in (0..).zip(&mut results[first].1) {
            let Some(pixel) = frame.pixel(tile, pixel_index) else { continue };
            *out = with_simd!(self, simd => depth(simd, host, frame, pixel));
            rays += 1;
        }
        rays
    }
}

fn first_hit(simd: impl Simd, host: &HostScene, ray: Ray, from: PrimitiveId) -> Option<Hit> {
    simd.run(
        #[inline(always)]
        || ray_cast::first_hit_from(host.scene(), &host.scene_bvh(simd), ray, from),
    )
}

fn depth(simd: impl Simd, host: &HostScene, frame: &Frame, pixel: [u32; 2]) -> [f32; 3] {
    simd.run(
        #[inline(always)]
        || ray_cast::depth(host.scene(), &host.scene_bvh(simd), frame, pixel),
    )
}
