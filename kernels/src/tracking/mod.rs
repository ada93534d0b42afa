//! Samples collisions and estimates transmittance along one interval.
//!
//! Even media have closed forms. The others use null collisions: delta tracking for scattering, and ratio tracking for the
//! rest. Distances follow one colour channel, the *hero*, and each result has the pdf that it would have had with each
//! channel as the hero, for MIS between them: Miller et al., "A Null-Scattering Path Integral Formulation of Light
//! Transport" (2019).

pub mod boundary;
pub mod interval;

use crate::exponential::{sample_optical_depth, transmittance};
use crate::math::*;
use crate::query::RayFilter;
use crate::sampler::{RandomStream, hash};
use crate::scene::Scene;
use crate::volume::field::FieldAlongRay;
use interval::{Coefficients, Interval, for_each_interval};
use tandem_bvh::{Ray, Traversal};

/// Max null collisions and cells in an interval. A medium that needs more counts as opaque from there on.
const MAX_STEPS: u32 = 1 << 13;
/// A denser brick is thinned to this optical depth. It is opaque within a voxel either way, and its empty part would
/// otherwise use up the steps.
const MAX_BRICK_OPTICAL_DEPTH: f32 = 512.0;
/// Ratio tracking plays Russian roulette below this weight.
const ROULETTE_WEIGHT: f32 = 0.1;

/// A free flight through an interval. `value` and `pdf` share an arbitrary scale.
#[derive(Clone, Copy)]
pub struct Flight {
    /// The transmittance, times the scattering coefficient if it ends in a collision.
    pub value: Rgb,
    /// With each channel as the hero.
    pub pdf: Rgb,
    /// The distance to the collision, or infinity if there is none.
    pub collision: f32,
    /// The value of the density's texture there.
    pub density: f32,
}

impl Flight {
    pub const THROUGH_VACUUM: Self =
        Self { value: splat(1.0), pdf: splat(1.0), collision: f32::INFINITY, density: 0.0 };
}

/// Only scattering is sampled. Absorption weights the flight, and so adds no noise.
#[inline(always)]
pub fn fly_through_even(interval: &Interval, medium: &Coefficients, hero: u32, u: f32) -> Flight {
    let rate = component(medium.scattering, hero);
    let sampled = div(sample_optical_depth(u), rate);
    let collision = if rate > 0.0 { interval.distance_at(sampled) } else { f32::INFINITY };
    let collides = collision <= interval.end;
    let column_density = if collides { sampled } else { interval.column_density(interval.end) };
    let scattering = select(collides, medium.scattering * rcp(rate), splat(1.0));
    Flight {
        value: mul(transmittance(medium.extinction, column_density), scattering),
        pdf: mul(transmittance(medium.scattering, column_density), scattering),
        collision: if collides { collision } else { f32::INFINITY },
        density: 1.0,
    }
}

/// The steps do not depend on where the interval ends, so the same `seed` repeats a flight up to any earlier end. Without a
/// `hero` it never collides, and its value estimates the transmittance.
#[inline(always)]
pub fn fly_through_uneven(
    interval: &Interval,
    medium: &Coefficients,
    density: &FieldAlongRay,
    hero: Option<u32>,
    seed: u32,
) -> Flight {
    let mut flight = Flight::THROUGH_VACUUM;
    let [mut t, end] = density.clip([interval.start, interval.end]);
    let max_extinction = max_component(medium.extinction);
    if !(t <= end && max_extinction > 0.0) {
        return flight;
    }
    let scattering = medium.scattering * rcp(max_extinction);
    let extinction = medium.extinction * rcp(max_extinction);
    let max_rate = MAX_BRICK_OPTICAL_DEPTH * density.frequency();
    let mut random = RandomStream::new(seed);
    let mut cell = density.cell_at(t);
    for _ in 0..MAX_STEPS {
        let mut next = f32::INFINITY;
        if cell.majorant > 0.0 {
            let step = div(sample_optical_depth(random.next_f32()), min(cell.majorant * max_extinction, max_rate));
            next = interval.distance_at(interval.column_density(t) + step);
        }
        if next > min(cell.end, end) {
            if cell.end >= end {
                return flight;
            }
            t = max(cell.end, t);
            cell = density.next_cell(&cell);
            continue;
        }
        t = next;
        let fraction = density.fraction_in(&cell, t);
        let mut scale = 1.0;
        if let Some(hero) = hero {
            let probabilities = scattering * fraction;
            let probability = component(probabilities, hero);
            if random.next_f32() < probability {
                let ratios = probabilities * rcp(probability);
                return Flight {
                    value: mul(flight.value, ratios),
                    pdf: mul(flight.pdf, ratios),
                    collision: t,
                    density: fraction * cell.majorant,
                };
            }
            scale = rcp(1.0 - probability);
            flight.pdf = mul(flight.pdf, vec_max(splat(1.0) - probabilities, splat(0.0))) * scale;
        }
        flight.value = mul(flight.value, vec_max(splat(1.0) - extinction * fraction, splat(0.0))) * scale;

        let survival = max_component(flight.value) * (1.0 / ROULETTE_WEIGHT);
        if survival < 1.0 {
            if random.next_f32() >= survival {
                break;
            }
            flight.value *= rcp(survival);
        }
    }
    Flight { value: splat(0.0), ..flight }
}

/// An unbiased estimate of the transmittance of the volumes along a ray, or `None` if it meets none.
#[inline(always)]
pub fn volume_transmittance(scene: &Scene, bvh: &impl Traversal, ray: &Ray, filter: &RayFilter) -> Option<Rgb> {
    let direction = Vec3::from(ray.direction);
    let length = sqrt(dot(direction, direction));
    let ray = Ray { direction: (direction * rcp(length)).into(), t_max: min(ray.t_max * length, f32::MAX), ..*ray };
    let mut product = splat(1.0);
    let mut is_met = false;
    for_each_interval(
        scene,
        bvh,
        &ray,
        filter.kind(),
        #[inline(always)]
        |interval| {
            is_met = true;
            let volume = scene.volumes.all.get(interval.volume);
            // The least density has a closed form, and only the rest is tracked: Novák et al., "Residual Ratio Tracking
            // for Estimating Attenuation in Participating Media" (2014).
            let medium = volume.coefficients();
            let column_density = volume.density.min * interval.column_density(interval.end);
            product = mul(product, transmittance(medium.extinction, column_density));
            if let Some(density) = interval.field_along(scene, &volume.density, &ray) {
                let seed = hash(filter.alpha_seed()) ^ interval.id;
                let residual = density.above(volume.density.min);
                product = mul(product, fly_through_uneven(&interval, &medium, &residual, None, seed).value);
            }
        },
    );
    is_met.then_some(product)
}
