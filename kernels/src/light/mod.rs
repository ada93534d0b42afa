//! Choosing a light, and a point on it.

mod punctual;
mod reuse;
mod ring;
mod sky;
mod sphere;
pub mod tree;
mod triangle;

pub use punctual::{Point, Spot, Sun};
pub use reuse::{Resampler, Reservoir, Reuse, Taker};
pub use sky::{Sky, SkyLook};
pub use sphere::SphereLight;
pub use triangle::TriangleLight;

use crate::NONE;
use crate::distribution::Distribution;
use crate::dressing::Dressing;
use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::Input;
use crate::math::*;
use crate::query::Primitive;
use crate::sampler::unit;
use crate::scene::Scene;
use tandem_bvh::Hit;
use tandem_intrinsics::Buffer;
use tree::{LightTree, Receiver};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Source {
    Triangle(TriangleLight),
    Sphere(SphereLight),
    Point(Point),
    Spot(Spot),
    Sun(Sun),
    Sky,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Light(pub Source);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lights {
    /// The distant ones, then the near ones.
    pub all: Buffer<Light>,
    /// A [`Distribution`] over the distant lights and, last, the near ones as a whole.
    pub totals: Buffer<u32>,
    pub tree: LightTree,
    /// The place in the tree, or [`NONE`], of each primitive of a glowing instance, from its `first_light` on.
    pub places: Buffer<u32>,
    pub sky: Sky,
    /// The chance of choosing a near light.
    pub near_probability: f32,
    /// About what the distant lights give a surface, as luminance.
    pub distant_light: f32,
    /// 0 or 1.
    pub has_sun_discs: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct LightSample {
    /// A unit vector towards the light.
    pub direction: Vec3,
    /// Where a shadow ray stops, or [`DISTANT`].
    pub end: Vec3,
    /// The radiance arriving, over the density.
    pub value: Rgb,
    /// By solid angle; infinite for a light that no ray can hit.
    pub pdf: f32,
    pub(crate) primitive: Primitive,
}

/// Where the sun and the sky are.
const DISTANT: Vec3 = splat(f32::INFINITY);

impl LightSample {
    pub const NONE: Self = Self {
        direction: vec3(0.0, 0.0, 1.0),
        end: DISTANT,
        value: splat(0.0),
        pdf: f32::INFINITY,
        primitive: Primitive::NONE,
    };

    #[inline(always)]
    pub fn is_distant(&self) -> bool {
        self.end.x == DISTANT.x
    }
}

/// A light that has been chosen, and the random numbers that are left to find a point on it.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct Pick {
    pub light: u32,
    probability: f32,
    remainder: f32,
    random: u32,
}

impl Pick {
    #[inline(always)]
    fn within(&self) -> [f32; 2] {
        [self.remainder, unit(self.random)]
    }

    #[inline(always)]
    fn weigh(&self, sample: LightSample) -> LightSample {
        LightSample { value: sample.value * rcp(self.probability), pdf: sample.pdf * self.probability, ..sample }
    }

    /// What [`Lights::sample`] gives, by arithmetic alone, if the light is this triangle, which is opaque and not
    /// [near](TriangleLight::is_near).
    #[inline(always)]
    pub fn sample_far(&self, triangle: &TriangleLight, from: Vec3) -> LightSample {
        self.weigh(triangle.sample_at(from, crate::warp::triangle(self.within()), None))
    }
}

impl Lights {
    #[inline(always)]
    pub fn pick(&self, receiver: &Receiver, random: [u32; 2]) -> Option<Pick> {
        if self.all.is_empty() {
            return None;
        }
        let distant = self.totals.len() - 2;
        let (mut index, mut probability, mut remainder) = (distant, 1.0, unit(random[0]));
        if distant > 0 {
            let choice = Distribution { totals: self.totals, first: 0, count: distant + 1 }.choose(random[0]);
            (index, probability, remainder) = (choice.index, choice.probability, choice.remainder);
        }
        if Feature::NearLights.is_on() && index == distant && self.all.len() > distant + 1 {
            let chance;
            (index, chance, remainder) = self.tree.choose(receiver, remainder, random[0])?;
            probability *= chance;
        }
        Some(Pick { light: index, probability, remainder, random: random[1] })
    }

    #[inline(always)]
    pub fn sample(&self, scene: &Scene, pick: &Pick, from: Vec3) -> Option<LightSample> {
        let (u, has_near) = (pick.within(), Feature::NearLights.is_on());
        let mut weights = [0.0; 2];
        let mut sample = match self.all.get(pick.light).0 {
            Source::Triangle(triangle) if has_near => triangle.sample(scene, from, u).map(|(sample, found)| {
                weights = found;
                sample
            }),
            Source::Sphere(sphere) if has_near => sphere.sample(scene, from, u).map(|(sample, found)| {
                weights = found;
                sample
            }),
            Source::Point(point) if has_near => Some(point.sample(from)),
            Source::Spot(spot) if has_near => spot.sample(&scene.textures, from),
            Source::Sun(sun) => Some(sun.sample(u)),
            Source::Sky if Feature::SkyImage.is_on() => {
                self.sky.sample(&scene.textures, [(u[0] * u32::MAX as f32) as u32, pick.random])
            }
            Source::Triangle(_) | Source::Sphere(_) | Source::Point(_) | Source::Spot(_) | Source::Sky => None,
        }?;
        let Primitive { instance, triangle } = sample.primitive;
        if Feature::Maps.is_on() && instance != NONE && scene.instances.get(instance).has(Instance::EMISSION_MAPS) {
            let (t, [u, v]) = (dot(sample.end - from, sample.direction), weights);
            let hit = Hit { t, u, v, triangle, instance, is_front: true };
            let found = Dressing::only(Input::Emission, scene, &hit, from, sample.direction);
            sample.value = times(sample.value, found.emission);
        }
        Some(pick.weigh(sample))
    }

    /// Hands `see` the radiance of each sun that a ray hits, and the density with which lights are sampled there.
    #[inline(always)]
    pub(crate) fn meet_suns(&self, direction: Vec3, mut see: impl FnMut(Rgb, f32)) {
        let distant = Distribution { totals: self.totals, first: 0, count: self.totals.len().saturating_sub(2) };
        for index in 0..if Feature::FancyLights.is_on() && self.has_sun_discs != 0 { distant.count } else { 0 } {
            if let Source::Sun(sun) = self.all.get(index).0
                && let Some((radiance, pdf)) = sun.evaluate(direction)
            {
                see(radiance, pdf * distant.probability(index));
            }
        }
    }

    /// The density with which `sample` gives the glowing point that a ray from the receiver has hit.
    #[inline(always)]
    pub(crate) fn pdf(&self, instance: &Instance, hit: &Hit, receiver: &Receiver, direction: Vec3) -> f32 {
        if matches!(instance.shape, Shape::Plane)
            || (Feature::Figures.is_on() && matches!(instance.shape, Shape::Figure(_)))
        {
            return 0.0;
        }
        let place = self.places.get(instance.first_light.wrapping_add(hit.triangle));
        if place == NONE {
            return 0.0;
        }
        let is_alone = self.all.len() == self.totals.len() - 1;
        let (light, chance) = if is_alone { (self.all.len() - 1, 1.0) } else { self.tree.chance(receiver, place) };
        let density = match self.all.get(light).0 {
            Source::Triangle(triangle) => triangle.pdf(receiver.position, hit.t, -dot(triangle.normal, direction)),
            _ => sphere::pdf(instance, hit, receiver.position, direction),
        };
        self.near_probability * chance * density
    }
}
