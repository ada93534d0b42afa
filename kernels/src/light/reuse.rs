//! Picking among the lights that served nearby pixels in the last frame: Bitterli et al., "Spatiotemporal Reservoir
//! Resampling for Real-Time Ray Tracing with Dynamic Direct Lighting" (2020).
//!
//! A sample is a light's index and the random numbers for a point on it, so it follows a light that moves. Shadows have
//! no say in the choice. The balance heuristic keeps it unbiased, except that it takes spheres and spots not to move.

use super::{Light, LightSample, Lights, Pick, Source};
use crate::distribution::{Distribution, TOTAL};
use crate::frame::{Frame, TILE_PIXELS, TILE_SIZE};
use crate::math::*;
use crate::sampler::{hash, unit};
use crate::scene::Scene;
use tandem_intrinsics::{Buffer, store_quad};

/// A pixel looks into two reservoirs, up to so many pixels away.
const REACH: f32 = 3.0;
/// With so many old candidates, a pixel asks the tree only once in so many frames, which pays for the resampling.
const ENOUGH_CANDIDATES: u32 = 12;
const FRESH_EVERY: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Reservoir {
    /// Its probability is one over its weight, or infinite.
    pick: Pick,
    position: Vec3,
    /// The stamp of the frame that wrote it, and in the lowest byte its candidates.
    record: u32,
    normal: Vec3,
    promise: f32,
}

/// A tracer's own reservoirs, by tile and pixel. Those of tiles that another tracer drew have an old stamp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reuse {
    /// For all tiles of `past_frame`, or empty.
    pub past: Buffer<Reservoir>,
    pub past_frame: Frame,
    /// As many as there are now, or none if they have not changed.
    pub past_lights: Buffer<Light>,
    /// That an old reservoir may stand for, up to 127.
    pub most_candidates: u32,
    /// For all tiles of this frame. Only a pixel's first sample writes.
    pub next: *mut Reservoir,
    pub stamp: u32,
}

// SAFETY: each reservoir of `next` is written by one path alone.
unsafe impl Send for Reuse {}
// SAFETY: likewise.
unsafe impl Sync for Reuse {}

impl Reuse {
    pub const NONE: Self = Self {
        past: Buffer::EMPTY,
        past_frame: Frame::NONE,
        past_lights: Buffer::EMPTY,
        most_candidates: 0,
        next: core::ptr::null_mut(),
        stamp: 0,
    };
}

/// A matte surface that picks a light.
#[derive(Clone, Copy)]
pub struct Taker {
    pub position: Vec3,
    pub normal: Vec3,
    pub salt: u32,
    /// Of its reservoir in this frame, if it is the one to write that.
    pub slot: Option<u32>,
}

impl Lights {
    /// What a light would give a white surface, but for shadows and for the textures of emitters.
    #[inline(always)]
    fn promise(&self, scene: &Scene, pick: &Pick, from: Vec3, normal: Vec3, is_past: bool) -> f32 {
        // Other kinds name an instance or a texture, which may be gone.
        let stands_alone =
            |lights: &Buffer<Light>| matches!(lights.get(pick.light).0, Source::Triangle(_) | Source::Point(_));
        let past = scene.aids.reuse.past_lights;
        let lights = if is_past && !past.is_empty() && stands_alone(&past) { past } else { self.all };
        let sample = match lights.get(pick.light).0 {
            Source::Triangle(triangle) => Some(triangle.sample_at(from, crate::warp::triangle(pick.within()), None)),
            Source::Sphere(sphere) => sphere.sample(scene, from, pick.within()).map(|(sample, _)| sample),
            Source::Point(point) => Some(point.sample(from)),
            Source::Spot(spot) => spot.sample(&scene.textures, from),
            Source::Sun(_) | Source::Sky => None,
        };
        let LightSample { value, direction, .. } = sample.unwrap_or(LightSample::NONE);
        max(luminance(value) * dot(direction, normal), 0.0)
    }

    /// Turns the number that picks a light into one that picks a near one. There must be some.
    #[inline(always)]
    pub(crate) fn among_near(&self, random: u32) -> u32 {
        let first = self.totals.get(self.totals.len() - 2);
        (first + ((u64::from(random) * u64::from(TOTAL - first)) >> 32) as u32) << 1
    }

    /// Chooses between the near light, whose like give about so much, and a distant one. That is kept out of the
    /// reservoirs, and its share is bounded: indoors the sun would win every time, and be in shadow.
    #[inline(always)]
    fn near_or_distant(&self, near: Option<Pick>, near_light: f32, random: u32) -> Option<Pick> {
        let (count, distant_probability) = (self.totals.len() - 2, 1.0 - self.near_probability);
        if count == 0 {
            return near;
        }
        let share = if near.is_some() {
            clamp(div(self.distant_light, self.distant_light + near_light), 0.02, 0.7)
        } else {
            1.0
        };
        if unit(random) >= share {
            return near.map(|pick| Pick { probability: pick.probability * (1.0 - share), ..pick });
        }
        let among = ((u64::from(hash(random)) * u64::from(self.totals.get(count))) >> 32) as u32;
        let choice = Distribution { totals: self.totals, first: 0, count }.choose(among << 1);
        let probability = share * div(choice.probability, distant_probability);
        Some(Pick { light: choice.index, probability, remainder: choice.remainder, random: hash(!random) })
    }
}

impl Reservoir {
    #[inline(always)]
    fn candidates(&self, reuse: &Reuse) -> u32 {
        (self.record & 0xff).min(reuse.most_candidates)
    }
}

/// The reservoirs that a surface picks its light from.
#[derive(Clone, Copy)]
pub struct Resampler {
    taker: Taker,
    /// Places among the last frame's.
    taps: [u32; 2],
    /// A bit for each tap that counts, and [`FRESH`] if the tree is asked too.
    sources: u32,
    fresh_chance: f32,
    random: u32,
}

const FRESH: u32 = 0b100;

impl Resampler {
    /// With what alike surfaces had in the last frame, about where this one then was.
    #[inline(always)]
    pub fn recalling(scene: &Scene, taker: Taker) -> Self {
        let (reuse, Taker { position, normal, .. }) = (&scene.aids.reuse, taker);
        let (frame, mut random) = (&reuse.past_frame, hash(taker.salt));
        let ([x, y], depth) = frame.project(position - frame.camera.position);
        let width = div(depth * frame.camera.half_height, frame.height as f32);
        let (mut taps, mut sources, mut candidates) = ([0; 2], 0, 0);
        // Whatever has just come into view would else be given the reservoirs at the edge, over and over.
        let was_seen = (min(x, y) >= 0.0) & (x < frame.width as f32) & (y < frame.height as f32);
        for tap in bits(if was_seen & !reuse.past.is_empty() { 0b11 } else { 0 }) {
            let near = |at: f32, bits: u32, end: u32| whole_below(mad(unit(bits), 2.0 * REACH, at - REACH), end);
            let (x, y) = (near(x, random, frame.width), near(y, random << 16, frame.height));
            let tile = y / TILE_SIZE * frame.tiles_across() + x / TILE_SIZE;
            let slot = tile * TILE_PIXELS as u32 + y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE;
            let found = reuse.past.get(slot);
            let offset = found.position - position;
            let is_near = (dot(offset, normal).abs() < 4.0 * width) & (largest(abs(offset)) < 40.0 * REACH * width);
            let is_recent = found.record >> 8 == reuse.stamp.wrapping_sub(1) << 8 >> 8;
            if is_near & is_recent & (dot(found.normal, normal) > 0.95) & (found.pick.light < scene.lights.all.len()) {
                (sources, candidates) = (sources | 1 << tap, candidates + found.candidates(reuse));
            }
            (taps, random) = ([taps[1], slot], hash(random));
        }
        let fresh_chance = if candidates < ENOUGH_CANDIDATES { 1.0 } else { 1.0 / FRESH_EVERY as f32 };
        let sources = sources | if unit(random) < fresh_chance { FRESH } else { 0 };
        Self { taker, taps, sources, fresh_chance, random }
    }

    #[inline(always)]
    pub fn wants_fresh(&self) -> bool {
        self.sources & FRESH != 0
    }

    #[inline(always)]
    fn tap(&self, scene: &Scene, tap: u32) -> Reservoir {
        scene.aids.reuse.past.get(if tap == 0 { self.taps[0] } else { self.taps[1] })
    }

    /// `fresh` is a near light from the tree, if one was wanted and found.
    #[inline(always)]
    pub fn finish(self, scene: &Scene, fresh: Option<Pick>) -> Option<Pick> {
        let Self { taker: Taker { position, normal, slot, .. }, sources, fresh_chance, mut random, .. } = self;
        let (lights, reuse) = (&scene.lights, &scene.aids.reuse);
        let fresh = fresh.unwrap_or(Pick { probability: f32::INFINITY, ..Pick::default() });
        let fresh = Pick { probability: div(fresh.probability, lights.near_probability), ..fresh };
        let (mut kept, mut promise, mut light, mut candidates) = (fresh, 0.0, 0.0, 0);
        for source in bits(sources) {
            let is_fresh = 1 << source == FRESH;
            let found = if is_fresh {
                Reservoir { pick: fresh, record: 1, ..Reservoir::default() }
            } else {
                self.tap(scene, source)
            };
            candidates += found.candidates(reuse);
            if !found.pick.probability.is_finite() {
                continue;
            }
            // The balance heuristic: this source's share among all that could have brought the light.
            let here = lights.promise(scene, &found.pick, position, normal, false);
            let own = if is_fresh { here } else { found.promise * found.candidates(reuse) as f32 };
            let mut all = mad(fresh_chance, here, if is_fresh { 0.0 } else { own });
            for other in bits(sources & !FRESH & !(1 << source)) {
                let other = self.tap(scene, other);
                all = mad(
                    lights.promise(scene, &found.pick, other.position, other.normal, true),
                    other.candidates(reuse) as f32,
                    all,
                );
            }
            let weight = div(here * own, all * found.pick.probability);
            random = hash(random);
            if weight > 0.0 && weight.is_finite() {
                light += weight;
                if unit(random) * light <= weight {
                    (kept, promise) = (found.pick, here);
                }
            }
        }
        let pick = Pick { probability: if light > 0.0 { div(promise, light) } else { f32::INFINITY }, ..kept };
        if let Some(slot) = slot.filter(|_| !reuse.next.is_null()) {
            let reservoir = Reservoir { pick, position, record: reuse.stamp << 8 | candidates, normal, promise };
            // SAFETY: the slot is this path's alone, among all of the frame's. A reservoir is twelve numbers.
            unsafe {
                let quads = core::mem::transmute::<Reservoir, [[u32; 4]; 3]>(reservoir);
                let to = reuse.next.add(slot as usize).cast::<[u32; 4]>();
                store_quad(to, quads[0]);
                store_quad(to.add(1), quads[1]);
                store_quad(to.add(2), quads[2]);
            }
        }
        scene.lights.near_or_distant((light > 0.0).then_some(pick), light, hash(random))
    }
}
