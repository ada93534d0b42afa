//! Scattering at a collision in a medium: samples a light, and a direction from the phase function or the guiding field.

use super::flags::AFTER_MURKY_GLASS;
use super::scatter::MIN_SURVIVAL;
use super::{Collision, GuidingRecord, Path, ShadowRay};
use crate::frame::Frame;
use crate::guiding::{self, GuidingCell, GuidingKey, TABLE_SIZE};
use crate::light::LightSample;
use crate::light_sampling::sample_picked_light;
use crate::math::*;
use crate::sampler::to_unit_float;
use crate::scene::Scene;

/// Added to the part of a medium's guiding key that holds a surface's normal, so that the two do not share cells.
const KEY_OFFSET: f32 = 4.0;

impl Path {
    /// In place of a normal it has the phase function's mean direction, so a medium that scatters forwards gets cells for
    /// each direction of travel.
    #[inline(always)]
    fn key_in_medium(&self, collision: &Collision) -> GuidingKey {
        let lobe = self.direction * collision.phase.g;
        [self.origin.x, self.origin.y, self.origin.z, lobe.x + KEY_OFFSET, lobe.y, lobe.z]
    }

    /// Returns the shadow ray, which may have no contribution, and what the vertex teaches the guiding field. The path
    /// continues if it then [`is_alive`](Self::is_alive).
    #[inline(always)]
    pub fn scatter_in_medium(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        collision: Collision,
    ) -> Option<(ShadowRay, GuidingRecord)> {
        self.travel(scene, frame, collision.t);
        self.cone_width = -self.cone_width.abs();
        if !self.move_into_medium(frame, collision.t) {
            self.throughput = splat(0.0);
            return None;
        }
        let is_in_glass = self.media.scattering_medium(&scene.materials).is_some();
        if is_in_glass && !frame.has(Frame::TEXTBOOK) {
            self.bounce_and_flags |= AFTER_MURKY_GLASS;
        }
        // A long walk's count of bounces would reach the bits that set the sampler's dimensions apart.
        self.sampler = self.sampler.reseeded();
        let mut samples = self.draw_samples();

        let field = &scene.resources.guiding;
        let key = self.key_in_medium(&collision);
        let reflected_throughput = if is_in_glass { 0.0 } else { mean(self.throughput) };
        let cell_index = (field.is_present() && !is_in_glass).then(|| field.find_cell(&key));
        let cell = cell_index.map_or(GuidingCell::NONE, |cell_index| field.cells.get(cell_index));
        if let Some(cell_index) = cell_index {
            self.guide_light_sampling(field, frame, cell_index, reflected_throughput, &mut samples);
        }

        let mut shadow_ray = ShadowRay { pixel: self.pixel, ..ShadowRay::default() };
        let light_weight = collision.light_weight * samples.light_weight;
        if light_weight > 0.0
            && let Some(pick) = scene.lights.pick(&self.light_context(), samples.light)
            && let Some(light) = sample_picked_light(scene, &pick, self.origin)
        {
            let light = LightSample { value: light.value * light_weight, ..light };
            shadow_ray = self.connect_from_medium(scene, collision.phase, &light, light.pdf);
        }

        let [u_bits, v_bits] = samples.scatter;
        let [u, v] = [to_unit_float(u_bits), to_unit_float(v_bits)];
        let (direction, bin) = match cell_index {
            Some(cell_index) if u < cell.guided_fraction => {
                let bin = field.sample_bin(cell_index, u_bits);
                (guiding::direction_in(bin, [to_unit_float(u_bits.wrapping_mul(TABLE_SIZE)), v]), bin)
            }
            _ => {
                let u = div(u - cell.guided_fraction, 1.0 - cell.guided_fraction);
                let direction = collision.phase.sample(self.direction, [u, v]);
                (direction, guiding::bin_of(direction))
            }
        };
        self.pdf = collision.phase.evaluate(dot(self.direction, direction));
        self.direction = direction;
        let bin_count = cell_index.map_or(0, |cell_index| field.bin_count(cell_index, bin));
        let mixture_pdf = mad(1.0 - cell.guided_fraction, self.pdf, guiding::pdf(bin_count, direction));
        let pdf_ratio = if cell.is_trained() { div(mixture_pdf, self.pdf) } else { 1.0 };

        let survival = min(self.survival_in_medium(&cell, reflected_throughput), 1.0);
        self.throughput *= if samples.roulette < survival { rcp(pdf_ratio * survival) } else { 0.0 };
        self.roulette.multiply_scale(pdf_ratio);
        let record = GuidingRecord {
            key,
            reflected_throughput,
            bin,
            bsdf_pdf: self.pdf,
            mixture_pdf,
            survival,
            light_bin: guiding::light_bin_of(samples.light),
            light_weight: samples.light_weight,
        };
        Some((shadow_ray, record))
    }

    /// As in [`Self::scatter`]. The first guided vertex sets the path's importance.
    #[inline(always)]
    fn survival_in_medium(&mut self, cell: &GuidingCell, reflected_throughput: f32) -> f32 {
        if !cell.is_trained() {
            sqrt(max_component(self.throughput) * self.roulette.scale())
        } else if self.importance == 0.0 {
            self.importance = cell.importance(reflected_throughput);
            1.0
        } else {
            max(reflected_throughput * self.importance * cell.survival_scale, MIN_SURVIVAL)
        }
    }
}
