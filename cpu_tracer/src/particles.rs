//! Traces the photons and importons that a photon map is built from.

use crate::tile::{InstructionSet, with_simd};
use tandem_bvh::wide::Simd;
use tandem_kernels::frame::Frame;
use tandem_kernels::path::{Deposit, Particle, PhotonSource};
use tandem_kernels::sampler::Sampler;
use tandem_tiles::HostScene;

/// Where a particle starts.
pub enum ParticleOrigin {
    Photon {
        source: PhotonSource,
        min_radiance: f32,
        sampler: Sampler,
    },
    /// `index` is `tile * TILE_PIXELS + index in tile`.
    Importon {
        pixel: [u32; 2],
        index: u32,
    },
}

impl InstructionSet {
    /// Appends a particle's deposits. Returns the number of rays traced.
    pub fn trace_particle(
        self,
        host: &HostScene,
        frame: &Frame,
        origin: &ParticleOrigin,
        deposits: &mut Vec<Deposit>,
    ) -> u64 {
        with_simd!(self, simd => trace(simd, host, frame, origin, deposits))
    }
}

fn trace(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    origin: &ParticleOrigin,
    deposits: &mut Vec<Deposit>,
) -> u64 {
    simd.run(
        #[inline(always)]
        || {
            let scene = host.scene();
            let bvh = host.scene_bvh(simd);
            let mut rays = 0;
            let particle = match *origin {
                ParticleOrigin::Photon { ref source, min_radiance, sampler } => {
                    Particle::photon(scene, &bvh, source, min_radiance, sampler, &mut rays)
                }
                ParticleOrigin::Importon { pixel, index } => Some(Particle::importon(scene, frame, pixel, index)),
            };
            let Some(particle) = particle else { return rays };
            rays + particle.trace(scene, &bvh, frame, |deposit| deposits.push(deposit))
        },
    )
}
