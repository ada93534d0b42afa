//! Light sampling with ReSTIR, and the approximate integrators: ambient occlusion, Whitted and the irradiance cache.

use super::{Path, PathVertex};
use crate::frame::{Frame, Mode, TILE_SIZE};
use crate::light::LightSample;
use crate::light::tree::BsdfProxy;
use crate::material::{Bsdf, Bxdf, Diffuse, Ggx, Mirror};
use crate::math::*;
use crate::restir::{Resampler, ShadingPoint};
use crate::sampler::to_unit_float;
use crate::scene::Scene;
use crate::surface::SurfaceInteraction;
use crate::warp;
use core::f32::consts::PI;

impl Bsdf {
    /// Makes everything diffuse for ambient occlusion, and metal and glass perfectly specular for Whitted.
    #[inline(always)]
    pub(super) fn simplify(&mut self, mode: Mode) {
        match (mode, &mut *self) {
            (Mode::Occlusion(_), _) => *self = Self::Diffuse(Diffuse { color: self.albedo() }),
            (Mode::Whitted, Self::Metal(metal)) => metal.ggx = Ggx::SMOOTH,
            (Mode::Whitted, Self::Glass(glass)) => glass.ggx = Ggx::SMOOTH,
            (Mode::Whitted, Self::Principled(principled)) if principled.metallic >= 0.5 => {
                *self = Self::Mirror(Mirror { color: principled.color })
            }
            _ => {}
        }
    }
}

impl Path {
    /// For [`Mode::Probes`]: restarts a new path at its pixel's probe, in a cosine-weighted direction. Its pdf is set
    /// to 0, so that it ignores the direct light that light sampling finds.
    #[inline(always)]
    pub fn start_at_probe(&mut self, scene: &Scene, frame: &Frame, [x, y]: [u32; 2]) {
        let probes = scene.resources.irradiance_cache.probes;
        let probe = probes.get((y * TILE_SIZE + x).min(probes.len() - 1));
        let [u, v, ..] = self.sampler.get_2d_pair(0);
        self.direction = Mat3::basis_around(probe.normal)
            .apply_transposed(warp::cosine_hemisphere([to_unit_float(u), to_unit_float(v)]));
        self.origin = probe.position;
        self.bsdf_proxy = BsdfProxy::diffuse(probe.normal);
        self.pdf = 0.0;
        self.bounce_and_flags = 1 | Self::flags_after_diffuse(frame);
    }

    #[inline(always)]
    pub fn is_at_first_hit(&self) -> bool {
        self.bounce() == 1
    }

    /// `pick_light` and `sample_light`, plus ReSTIR and the [fast modes](Frame::uses_fast_modes), which may add to
    /// `sum` and override the vertex's random samples. `pixel_index` is `tile * TILE_PIXELS + index in tile`.
    #[inline(always)]
    pub fn sample_direct_light(
        &self,
        scene: &Scene,
        frame: &Frame,
        vertex: &mut PathVertex,
        pixel_index: u32,
        sum: &mut Rgb,
    ) -> LightSample {
        let mut resampler = None;
        if frame.uses_fast_modes() {
            if let Some(sample) = self.apply_mode(scene, frame, vertex, sum) {
                return sample;
            }
            let is_first_diffuse = self.is_at_first_hit() && vertex.bsdf.flags().is_near_diffuse();
            if frame.has(Frame::RESTIR) && is_first_diffuse && scene.lights.local_probability > 0.0 {
                let SurfaceInteraction { position, shading_normal: normal, .. } = vertex.surface;
                let samples = &mut vertex.samples;
                let point = ShadingPoint {
                    position,
                    normal,
                    seed: self.sampler.hash_seed(1),
                    slot: self.sampler.is_first_sample().then_some(pixel_index),
                };
                samples.light[0] = scene.lights.remap_to_local(samples.light[0]);
                samples.bsdf_mis = 0.0;
                resampler = Some(Resampler::find_neighbours(scene, point));
            }
        }
        let mut pick = if resampler.is_none_or(|restir| restir.needs_new_candidate()) {
            self.pick_light(scene, vertex)
        } else {
            None
        };
        if let Some(resampler) = resampler {
            pick = resampler.resample(scene, pick);
        }
        match pick.filter(|pick| !(frame.uses_fast_modes() && self.excludes_light(scene, frame, pick))) {
            Some(pick) => self.sample_light(scene, vertex, &pick),
            None => LightSample::NONE,
        }
    }

    /// Applies the frame's integrator mode at a vertex. Returns a light sample if the mode replaces the scene's lights.
    #[inline(always)]
    fn apply_mode(&self, scene: &Scene, frame: &Frame, vertex: &mut PathVertex, sum: &mut Rgb) -> Option<LightSample> {
        let surface = vertex.surface;
        let samples = &mut vertex.samples;
        let flags = vertex.bsdf.flags();
        match frame.mode {
            Mode::Occlusion(max_distance) => {
                samples.end_path();
                // A cosine-weighted sample of a unit white environment: `Li / pdf = pi / cos`.
                let local = warp::cosine_hemisphere([to_unit_float(samples.light[0]), to_unit_float(samples.light[1])]);
                let direction = Mat3::basis_around(surface.shading_normal).apply_transposed(local);
                let end = scale_add(direction, max_distance, surface.position);
                let value = splat(div(PI, local.z));
                return Some(LightSample { direction, end, value, ..LightSample::NONE });
            }
            // A scattered ray is needed only to find the sky.
            Mode::Whitted if flags.is_non_specular() && max_component(scene.lights.sky.settings.color) == 0.0 => {
                samples.end_path()
            }
            Mode::Cached if flags.is_near_diffuse() => {
                if let Some(indirect) =
                    scene.resources.irradiance_cache.interpolate(frame, surface.position, surface.normal)
                {
                    super::add_radiance(sum, mul(mul(self.throughput, vertex.bsdf.albedo()), indirect));
                    samples.end_path();
                }
            }
            _ => {}
        }
        None
    }
}
