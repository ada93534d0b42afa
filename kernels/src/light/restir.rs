//! Picking among the lights that served nearby pixels in the last frame: Bitterli et al., "Spatiotemporal Reservoir
//! Resampling for Real-Time Ray Tracing with Dynamic Direct Lighting" (2020).
//!
//! A sample is a light's index and the random numbers for a point on it, so it follows a light that moves. Shadows have
//! no say in the choice. The balance heuristic keeps it unbiased, except that it takes spheres and spots not to move.

use super::{Light, LightKind, LightPick, LightSample, Lights};
use crate::distribution::{CDF_TOTAL, DiscreteDistribution};
use crate::frame::{Frame, TILE_PIXELS, TILE_SIZE};
use crate::math::*;
use crate::sampler::{hash, to_unit_float};
use crate::scene::Scene;
use tandem_intrinsics::{Buffer, store_quad};

/// A pixel looks into two reservoirs, up to so many pixels away.
const SEARCH_RADIUS: f32 = 3.0;
/// With so many old candidates, a pixel asks the tree only once in so many frames, which pays for the resampling.
const ENOUGH_CANDIDATES: u32 = 12;
const NEW_CANDIDATE_INTERVAL: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Reservoir {
    /// Its probability is one over its weight, or infinite.
    pick: LightPick,
    position: Vec3,
    /// The stamp of the frame that wrote it, and in the lowest byte its candidates.
    stamp_and_count: u32,
    normal: Vec3,
    target_pdf: f32,
}

/// A tracer's own reservoirs, by tile and pixel. Those of tiles that another tracer drew have an old stamp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestirBuffers {
    /// For all tiles of `previous_frame`, or empty.
    pub previous: Buffer<Reservoir>,
    pub previous_frame: Frame,
    /// As many as there are now, or none if they have not changed.
    pub previous_lights: Buffer<Light>,
    /// That an old reservoir may stand for, up to 127.
    pub max_candidates: u32,
    /// For all tiles of this frame. Only a pixel's first sample writes.
    pub next: *mut Reservoir,
    pub stamp: u32,
}

// SAFETY: each reservoir of `next` is written by one path alone.
unsafe impl Send for RestirBuffers {}
// SAFETY: likewise.
unsafe impl Sync for RestirBuffers {}

impl RestirBuffers {
    pub const NONE: Self = Self {
        previous: Buffer::EMPTY,
        previous_frame: Frame::NONE,
        previous_lights: Buffer::EMPTY,
        max_candidates: 0,
        next: core::ptr::null_mut(),
        stamp: 0,
    };
}

/// A matte surface that picks a light.
#[derive(Clone, Copy)]
pub struct ShadingPoint {
    pub position: Vec3,
    pub normal: Vec3,
    pub seed: u32,
    /// Of its reservoir in this frame, if it is the one to write that.
    pub slot: Option<u32>,
}

impl Lights {
    /// What a light would give a white surface, but for shadows and for the textures of emitters.
    #[inline(always)]
    fn target_pdf(&self, scene: &Scene, pick: &LightPick, from: Vec3, normal: Vec3, is_previous: bool) -> f32 {
        // Other kinds name an instance or a texture, which may be gone.
        let is_self_contained =
            |lights: &Buffer<Light>| matches!(lights.get(pick.light).0, LightKind::Triangle(_) | LightKind::Point(_));
        let previous = scene.resources.restir.previous_lights;
        let lights =
            if is_previous && !previous.is_empty() && is_self_contained(&previous) { previous } else { self.all };
        let sample = match lights.get(pick.light).0 {
            LightKind::Triangle(triangle) => {
                Some(triangle.sample_at(from, crate::warp::uniform_triangle(pick.uv()), None))
            }
            LightKind::Sphere(sphere) => sphere.sample(scene, from, pick.uv()).map(|(sample, _)| sample),
            LightKind::Point(point) => Some(point.sample(from)),
            LightKind::Spot(spot) => spot.sample(&scene.textures, from),
            LightKind::Sun(_) | LightKind::Sky => None,
        };
        let LightSample { value, direction, .. } = sample.unwrap_or(LightSample::NONE);
        max(luminance(value) * dot(direction, normal), 0.0)
    }

    /// Turns the number that picks a light into one that picks a near one. There must be some.
    #[inline(always)]
    pub(crate) fn remap_to_local(&self, random: u32) -> u32 {
        let first = self.cdf.get(self.cdf.len() - 2);
        (first + ((u64::from(random) * u64::from(CDF_TOTAL - first)) >> 32) as u32) << 1
    }

    /// Chooses between the near light, whose like give about so much, and a distant one. That is kept out of the
    /// reservoirs, and its share is bounded: indoors the sun would win every time, and be in shadow.
    #[inline(always)]
    fn pick_local_or_distant(&self, local: Option<LightPick>, local_luminance: f32, random: u32) -> Option<LightPick> {
        let (count, distant_probability) = (self.cdf.len() - 2, 1.0 - self.local_probability);
        if count == 0 {
            return local;
        }
        let p_distant = if local.is_some() {
            clamp(div(self.distant_irradiance, self.distant_irradiance + local_luminance), 0.02, 0.7)
        } else {
            1.0
        };
        if to_unit_float(random) >= p_distant {
            return local.map(|pick| LightPick { probability: pick.probability * (1.0 - p_distant), ..pick });
        }
        let u_distant = ((u64::from(hash(random)) * u64::from(self.cdf.get(count))) >> 32) as u32;
        let choice = DiscreteDistribution { cdf: self.cdf, first: 0, count }.sample(u_distant << 1);
        let probability = p_distant * div(choice.probability, distant_probability);
        Some(LightPick { light: choice.index, probability, u_remapped: choice.u_remapped, random: hash(!random) })
    }
}

impl Reservoir {
    #[inline(always)]
    fn candidates(&self, restir: &RestirBuffers) -> u32 {
        (self.stamp_and_count & 0xff).min(restir.max_candidates)
    }
}

/// The reservoirs that a surface picks its light from.
#[derive(Clone, Copy)]
pub struct Resampler {
    point: ShadingPoint,
    /// Places among the last frame's.
    taps: [u32; 2],
    /// A bit for each tap that counts, and [`NEW_CANDIDATE`] if the tree is asked too.
    sources: u32,
    new_probability: f32,
    random: u32,
}

const NEW_CANDIDATE: u32 = 0b100;

impl Resampler {
    /// With what alike surfaces had in the last frame, about where this one then was.
    #[inline(always)]
    pub fn find_neighbours(scene: &Scene, point: ShadingPoint) -> Self {
        let (restir, ShadingPoint { position, normal, .. }) = (&scene.resources.restir, point);
        let (frame, mut random) = (&restir.previous_frame, hash(point.seed));
        let ([x, y], depth) = frame.project(position - frame.camera.position);
        let half_pixel_size = div(depth * frame.camera.tan_half_fov, frame.height as f32);
        let (mut taps, mut sources, mut candidates) = ([0; 2], 0, 0);
        // Whatever has just come into view would else be given the reservoirs at the edge, over and over.
        let was_on_screen = (min(x, y) >= 0.0) & (x < frame.width as f32) & (y < frame.height as f32);
        for tap in set_bits(if was_on_screen & !restir.previous.is_empty() { 0b11 } else { 0 }) {
            let jitter = |centre: f32, bits: u32, end: u32| {
                floor_index(mad(to_unit_float(bits), 2.0 * SEARCH_RADIUS, centre - SEARCH_RADIUS), end)
            };
            let (x, y) = (jitter(x, random, frame.width), jitter(y, random << 16, frame.height));
            let tile = y / TILE_SIZE * frame.tiles_across() + x / TILE_SIZE;
            let slot = tile * TILE_PIXELS as u32 + y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE;
            let neighbour = restir.previous.get(slot);
            let offset = neighbour.position - position;
            let is_same_surface = (dot(offset, normal).abs() < 4.0 * half_pixel_size)
                & (max_component(abs(offset)) < 40.0 * SEARCH_RADIUS * half_pixel_size);
            let is_from_previous_frame = neighbour.stamp_and_count >> 8 == restir.stamp.wrapping_sub(1) << 8 >> 8;
            if is_same_surface
                & is_from_previous_frame
                & (dot(neighbour.normal, normal) > 0.95)
                & (neighbour.pick.light < scene.lights.all.len())
            {
                (sources, candidates) = (sources | 1 << tap, candidates + neighbour.candidates(restir));
            }
            (taps, random) = ([taps[1], slot], hash(random));
        }
        let new_probability = if candidates < ENOUGH_CANDIDATES { 1.0 } else { 1.0 / NEW_CANDIDATE_INTERVAL as f32 };
        let sources = sources | if to_unit_float(random) < new_probability { NEW_CANDIDATE } else { 0 };
        Self { point, taps, sources, new_probability, random }
    }

    #[inline(always)]
    pub fn needs_new_candidate(&self) -> bool {
        self.sources & NEW_CANDIDATE != 0
    }

    #[inline(always)]
    fn tap(&self, scene: &Scene, tap: u32) -> Reservoir {
        scene.resources.restir.previous.get(if tap == 0 { self.taps[0] } else { self.taps[1] })
    }

    /// `fresh` is a near light from the tree, if one was wanted and found.
    #[inline(always)]
    pub fn resample(self, scene: &Scene, new_pick: Option<LightPick>) -> Option<LightPick> {
        let Self { point: ShadingPoint { position, normal, slot, .. }, sources, new_probability, mut random, .. } =
            self;
        let (lights, restir) = (&scene.lights, &scene.resources.restir);
        let new_pick = new_pick.unwrap_or(LightPick { probability: f32::INFINITY, ..LightPick::default() });
        let new_pick = LightPick { probability: div(new_pick.probability, lights.local_probability), ..new_pick };
        let (mut selected, mut selected_target, mut weight_sum, mut candidates) = (new_pick, 0.0, 0.0, 0);
        for source in set_bits(sources) {
            let is_new = 1 << source == NEW_CANDIDATE;
            let reservoir = if is_new {
                Reservoir { pick: new_pick, stamp_and_count: 1, ..Reservoir::default() }
            } else {
                self.tap(scene, source)
            };
            candidates += reservoir.candidates(restir);
            if !reservoir.pick.probability.is_finite() {
                continue;
            }
            // The balance heuristic: this source's share among all that could have brought the light.
            let target = lights.target_pdf(scene, &reservoir.pick, position, normal, false);
            let mis_numerator =
                if is_new { target } else { reservoir.target_pdf * reservoir.candidates(restir) as f32 };
            let mut mis_denominator = mad(new_probability, target, if is_new { 0.0 } else { mis_numerator });
            for other in set_bits(sources & !NEW_CANDIDATE & !(1 << source)) {
                let other = self.tap(scene, other);
                mis_denominator = mad(
                    lights.target_pdf(scene, &reservoir.pick, other.position, other.normal, true),
                    other.candidates(restir) as f32,
                    mis_denominator,
                );
            }
            let weight = div(target * mis_numerator, mis_denominator * reservoir.pick.probability);
            random = hash(random);
            if weight > 0.0 && weight.is_finite() {
                weight_sum += weight;
                if to_unit_float(random) * weight_sum <= weight {
                    (selected, selected_target) = (reservoir.pick, target);
                }
            }
        }
        let pick = LightPick {
            probability: if weight_sum > 0.0 { div(selected_target, weight_sum) } else { f32::INFINITY },
            ..selected
        };
        if let Some(slot) = slot.filter(|_| !restir.next.is_null()) {
            let reservoir = Reservoir {
                pick,
                position,
                stamp_and_count: restir.stamp << 8 | candidates,
                normal,
                target_pdf: selected_target,
            };
            // SAFETY: the slot is this path's alone, among all of the frame's. A reservoir is twelve numbers.
            unsafe {
                let quads = core::mem::transmute::<Reservoir, [[u32; 4]; 3]>(reservoir);
                let dst = restir.next.add(slot as usize).cast::<[u32; 4]>();
                store_quad(dst, quads[0]);
                store_quad(dst.add(1), quads[1]);
                store_quad(dst.add(2), quads[2]);
            }
        }
        scene.lights.pick_local_or_distant((weight_sum > 0.0).then_some(pick), weight_sum, hash(random))
    }
}
