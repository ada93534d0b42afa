//! ReSTIR DI: Bitterli et al., "Spatiotemporal Reservoir Resampling for Real-Time Ray Tracing with Dynamic Direct
//! Lighting" (2020). A pixel resamples its local light from two nearby reservoirs of the previous frame and one new
//! candidate from the light tree.
//!
//! A sample is a light index and the random numbers for a point on it, so it follows a moving light. The target
//! function `p_hat` ignores visibility. Balance heuristic MIS weights keep the result unbiased, except that they assume
//! that sphere, spot and area lights have not moved.

use crate::distribution::{CDF_TOTAL, DiscreteDistribution};
use crate::frame::{TILE_PIXELS, TILE_SIZE};
use crate::light::{Light, LightKind, LightPick, LightSample, Lights, Reservoir, RestirBuffers};
use crate::math::*;
use crate::sampler::{hash, to_unit_float};
use crate::scene::Scene;
use tandem_intrinsics::Buffer;

/// Max offset of the two reused reservoirs from the reprojected position, in pixels.
const SEARCH_RADIUS: f32 = 3.0;
/// A pixel whose neighbours hold at least this many candidates samples the light tree only with probability `1 /
/// NEW_CANDIDATE_INTERVAL`, which pays for the resampling.
const ENOUGH_CANDIDATES: u32 = 12;
const NEW_CANDIDATE_INTERVAL: u32 = 4;

/// A diffuse surface point that ReSTIR picks a light for.
#[derive(Clone, Copy)]
pub struct ShadingPoint {
    pub position: Vec3,
    pub normal: Vec3,
    pub seed: u32,
    /// Index of the reservoir to write, if this is the pixel's first sample.
    pub slot: Option<u32>,
}

/// Which frame's version of a light a target function is evaluated with.
#[derive(Clone, Copy, PartialEq)]
enum LightState {
    Current,
    /// Falls back to the current one where the previous one is not known.
    Previous,
}

impl Lights<'_> {
    /// The target function `p_hat = luminance(Li) * max(cos, 0) / p(direction | light)`, without visibility or
    /// textures.
    #[inline(always)]
    fn target_pdf(&self, scene: &Scene, pick: &LightPick, from: Vec3, normal: Vec3, state: LightState) -> f32 {
        // The other kinds refer to an instance or a texture, which may no longer exist.
        let is_self_contained =
            |lights: &Buffer<Light>| matches!(lights.get(pick.light).0, LightKind::Triangle(_) | LightKind::Point(_));
        let previous = scene.resources.restir.previous_lights;
        let lights = if state == LightState::Previous && !previous.is_empty() && is_self_contained(&previous) {
            previous
        } else {
            self.all
        };
        // This runs in loops, and a GPU must not keep what one kind of light derives from these across them.
        let from = no_hoist(from);
        let u_remapped = f32::from_bits(tandem_intrinsics::no_hoist(pick.u_remapped.to_bits()));
        let pick = &LightPick { light: tandem_intrinsics::no_hoist(pick.light), u_remapped, ..*pick };
        let sample = match lights.get(pick.light).0 {
            LightKind::Triangle(triangle) => {
                Some(triangle.sample_at(from, crate::warp::uniform_triangle(pick.uv()), None))
            }
            LightKind::Sphere(sphere) => sphere.sample(&scene.instances, from, pick.uv()).map(|(sample, _)| sample),
            LightKind::Point(point) => Some(point.sample(from, pick.uv())),
            LightKind::Spot(spot) => spot.sample_cone(from, pick.uv()),
            LightKind::Area(area) => area.sample(from, pick.uv()),
            LightKind::Sun(_) | LightKind::Sky => None,
        };
        let LightSample { value, direction, .. } = sample.unwrap_or(LightSample::NONE);
        max(luminance(value) * dot(direction, normal), 0.0)
    }

    /// Remaps a random number so that [`Self::pick`] picks a local light. There must be one.
    #[inline(always)]
    pub(crate) fn remap_to_local(&self, random: u32) -> u32 {
        let first = self.cdf.get(self.cdf.len() - 2);
        (first + ((u64::from(random) * u64::from(CDF_TOTAL - first)) >> 32) as u32) << 1
    }

    /// Chooses between the resampled local light and a distant one, in proportion to their estimated luminance. Distant
    /// lights stay out of the reservoirs, and their probability is clamped: indoors the sun would always win, and be
    /// occluded.
    #[inline(always)]
    fn pick_local_or_distant(&self, local: Option<LightPick>, local_luminance: f32, random: u32) -> Option<LightPick> {
        let count = self.cdf.len() - 2;
        let distant_probability = 1.0 - self.local_probability;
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

/// The inputs to one shading point's resampling step.
#[derive(Clone, Copy)]
pub struct Resampler {
    point: ShadingPoint,
    /// Indices of two reservoirs of the previous frame.
    taps: [u32; 2],
    /// A bit for each valid tap, plus [`NEW_CANDIDATE`] if the light tree is sampled too.
    sources: u32,
    new_probability: f32,
    random: u32,
}

const NEW_CANDIDATE: u32 = 0b100;

impl Resampler {
    /// Reprojects the point into the previous frame, and picks two nearby reservoirs. Those on a different surface are
    /// rejected.
    #[inline(always)]
    pub fn find_neighbours(scene: &Scene, point: ShadingPoint) -> Self {
        let restir = &scene.resources.restir;
        let ShadingPoint { position, normal, .. } = point;
        let frame = &restir.previous_frame;
        let mut random = hash(point.seed);
        let ([x, y], depth) = frame.project(position - frame.camera.position);
        let half_pixel_size = div(frame.camera.half_height_at(depth), frame.height as f32);
        let mut taps = [0; 2];
        let mut sources = 0;
        let mut candidates = 0;
        // Without this test, points that have just come into view would reuse the reservoirs at the image edge over and
        // over.
        let was_on_screen = (min(x, y) >= 0.0) & (x < frame.width as f32) & (y < frame.height as f32);
        for tap in set_bits(if was_on_screen & !restir.previous.is_empty() { 0b11 } else { 0 }) {
            let jitter = |centre: f32, bits: u32, end: u32| {
                floor_index(mad(to_unit_float(bits), 2.0 * SEARCH_RADIUS, centre - SEARCH_RADIUS), end)
            };
            let x = jitter(x, random, frame.width);
            let y = jitter(y, random << 16, frame.height);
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
                sources |= 1 << tap;
                candidates += neighbour.candidates(restir);
            }
            taps = [taps[1], slot];
            random = hash(random);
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

    /// Resamples the sources, stores the pixel's reservoir, and returns the light to sample. `new_pick` is the light
    /// tree's candidate, if one was needed and found.
    ///
    /// Source `i` has a sample `y_i`, a contribution weight `W_i`, a candidate count `M_i` and a target function
    /// `p_hat_i`. Sample `y` is selected in proportion to `w_i`:
    /// - `m_i = M_i p_hat_i(y_i) / sum_j(M_j p_hat_j(y_i))`
    /// - `w_i = m_i p_hat(y_i) W_i`
    /// - `W = sum_i(w_i) / p_hat(y)`
    ///
    /// The new candidate is drawn with probability `q`, so it has `M = q` and `W = 1 / (q P(light))`.
    #[inline(always)]
    pub fn resample(self, scene: &Scene, new_pick: Option<LightPick>) -> Option<LightPick> {
        let Self { point: ShadingPoint { position, normal, slot, .. }, sources, new_probability, mut random, .. } =
            self;
        let lights = &scene.lights;
        let restir = &scene.resources.restir;
        let new_pick = new_pick.unwrap_or(LightPick { probability: f32::INFINITY, ..LightPick::default() });
        let new_pick = LightPick { probability: div(new_pick.probability, lights.local_probability), ..new_pick };
        let mut selected = new_pick;
        let mut selected_target = 0.0;
        let mut weight_sum = 0.0;
        let mut candidates = 0;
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
            // The balance heuristic, over every source that could have produced this sample.
            let target = lights.target_pdf(scene, &reservoir.pick, position, normal, LightState::Current);
            let mis_numerator =
                if is_new { target } else { reservoir.target_pdf * reservoir.candidates(restir) as f32 };
            let mut mis_denominator = mad(new_probability, target, if is_new { 0.0 } else { mis_numerator });
            for other in set_bits(sources & !NEW_CANDIDATE & !(1 << source)) {
                let other = self.tap(scene, other);
                mis_denominator = mad(
                    lights.target_pdf(scene, &reservoir.pick, other.position, other.normal, LightState::Previous),
                    other.candidates(restir) as f32,
                    mis_denominator,
                );
            }
            let weight = div(target * mis_numerator, mis_denominator * reservoir.pick.probability);
            random = hash(random);
            if weight > 0.0 && weight.is_finite() {
                weight_sum += weight;
                if to_unit_float(random) * weight_sum <= weight {
                    selected = reservoir.pick;
                    selected_target = target;
                }
            }
        }
        let pick = LightPick {
            probability: if weight_sum > 0.0 { div(selected_target, weight_sum) } else { f32::INFINITY },
            ..selected
        };
        if let Some(slot) = slot {
            let reservoir = Reservoir {
                pick,
                position,
                stamp_and_count: restir.stamp << 8 | candidates,
                normal,
                target_pdf: selected_target,
            };
            restir.next.set(slot, bytemuck::must_cast(reservoir));
        }
        scene.lights.pick_local_or_distant((weight_sum > 0.0).then_some(pick), weight_sum, hash(random))
    }
}
