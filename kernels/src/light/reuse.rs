//! Picking among the lights that served nearby pixels in the last frame: Bitterli et al., "Spatiotemporal Reservoir
//! Resampling for Real-Time Ray Tracing with Dynamic Direct Lighting" (2020).
//!
//! A sample is a light's index and the random numbers for a point on it, so it follows a light that moves. Shadows have
//! no say in the choice, and only alike surfaces share, which leaves next to no bias.

use super::{LightSample, Lights, Pick, Source};
use crate::distribution::{Distribution, TOTAL};
use crate::frame::{Frame, TILE_PIXELS, TILE_SIZE};
use crate::math::*;
use crate::sampler::{hash, unit};
use crate::scene::Scene;
use tandem_intrinsics::{Buffer, store_quad};

/// Reservoirs that a pixel looks into: its own, and others up to so many pixels away.
const TAPS: u32 = 3;
const REACH: f32 = 8.0;
/// Candidates that a reservoir may stand for. With more, a picture's noise would hardly change from frame to frame.
const MOST_CANDIDATES: f32 = 6.0;

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Reservoir {
    /// Its probability is one over its weight, or infinite.
    pick: Pick,
    position: Vec3,
    /// Of the frame that wrote it; never 0.
    stamp: u32,
    normal: Vec3,
    candidates: f32,
}

/// A tracer's own reservoirs, by tile and pixel. Those of tiles that another tracer drew have an old stamp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reuse {
    /// For all tiles of `past_frame`, or empty.
    pub past: Buffer<Reservoir>,
    pub past_frame: Frame,
    /// For all tiles of this frame. Only a pixel's first sample writes.
    pub next: *mut Reservoir,
    pub stamp: u32,
}

// SAFETY: each reservoir of `next` is written by one path alone.
unsafe impl Send for Reuse {}
// SAFETY: likewise.
unsafe impl Sync for Reuse {}

impl Reuse {
    pub const NONE: Self = Self { past: Buffer::EMPTY, past_frame: Frame::NONE, next: core::ptr::null_mut(), stamp: 0 };
}

/// A matte surface that picks a light.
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
    fn promise(&self, scene: &Scene, pick: &Pick, taker: &Taker) -> f32 {
        let from = taker.position;
        let sample = match self.all.get(pick.light).0 {
            Source::Triangle(triangle) => Some(triangle.sample_at(from, crate::warp::triangle(pick.within()), None)),
            Source::Sphere(sphere) => sphere.sample(scene, from, pick.within()),
            Source::Point(point) => Some(point.sample(from)),
            Source::Spot(spot) => spot.sample(&scene.textures, from),
            Source::Sun(_) | Source::Sky => None,
        };
        let LightSample { value, direction, .. } = sample.unwrap_or(LightSample::NONE);
        max(luminance(value) * dot(direction, taker.normal), 0.0)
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

    /// A better pick than this fresh one of a near light, which is `None` if the tree found none.
    #[inline(always)]
    pub(crate) fn resample(&self, scene: &Scene, fresh: Option<Pick>, taker: &Taker) -> Option<Pick> {
        let reuse = &scene.aids.reuse;
        let near = fresh.map(|pick| Pick { probability: div(pick.probability, self.near_probability), ..pick });
        let (mut kept, mut kept_promise, mut total, mut candidates) = (Pick::default(), 0.0, 0.0, 0.0);
        let mut random = hash(taker.salt);
        for tap in bits(if reuse.past.is_empty() { 1 } else { (2 << TAPS) - 1 }) {
            random = hash(random);
            let (pick, count) = match reuse.neighbour(taker, if tap > 1 { REACH } else { 0.0 }, random, tap) {
                Some(Reservoir { pick, candidates, .. }) => (Some(pick), min(candidates, MOST_CANDIDATES)),
                None if tap == 0 => (near, 1.0),
                None => continue,
            };
            candidates += count;
            let Some(pick) = pick.filter(|pick| pick.light < self.all.len()) else { continue };
            let promise = self.promise(scene, &pick, taker);
            let weight = div(promise * count, pick.probability);
            if weight > 0.0 && weight.is_finite() {
                total += weight;
                if unit(hash(!random)) * total <= weight {
                    (kept, kept_promise) = (pick, promise);
                }
            }
        }
        kept.probability = if total > 0.0 { div(kept_promise * candidates, total) } else { f32::INFINITY };
        if let Some(slot) = taker.slot.filter(|_| !reuse.next.is_null()) {
            let reservoir = Reservoir {
                pick: kept,
                position: taker.position,
                stamp: reuse.stamp,
                normal: taker.normal,
                candidates,
            };
            // SAFETY: the slot is this path's alone, among all of the frame's. A reservoir is twelve numbers.
            unsafe {
                let (quads, to): ([[u32; 4]; 3], *mut [u32; 4]) =
                    (core::mem::transmute(reservoir), reuse.next.add(slot as usize).cast());
                store_quad(to, quads[0]);
                store_quad(to.add(1), quads[1]);
                store_quad(to.add(2), quads[2]);
            }
        }
        self.near_or_distant((total > 0.0).then_some(kept), div(total, candidates), hash(random))
    }
}

impl Reuse {
    /// From the last frame, up to so many pixels from where the taker then was, if it is of the same surface.
    #[inline(always)]
    fn neighbour(&self, taker: &Taker, reach: f32, random: u32, tap: u32) -> Option<Reservoir> {
        let frame = Some(&self.past_frame).filter(|_| tap > 0)?;
        let ([x, y], depth) = frame.project(taker.position - frame.camera.position);
        let [dx, dy] = crate::warp::disc([unit(random), unit(random << 16)]);
        let (x, y) = (whole_below(mad(dx, reach, x), frame.width), whole_below(mad(dy, reach, y), frame.height));
        let tile = y / TILE_SIZE * frame.tiles_across() + x / TILE_SIZE;
        let found = self.past.get(tile * TILE_PIXELS as u32 + y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE);
        let (offset, width) =
            (found.position - taker.position, div(depth * frame.camera.half_height, frame.height as f32));
        let is_near = dot(offset, taker.normal).abs() < 4.0 * width && largest(abs(offset)) < 8.0 * REACH * width;
        (found.stamp.wrapping_add(1) == self.stamp && is_near && dot(found.normal, taker.normal) > 0.95)
            .then_some(found)
    }
}
