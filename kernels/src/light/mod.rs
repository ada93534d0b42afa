//! Choosing a light by its power, and a point on it.

mod punctual;
mod sky;
mod sphere;
mod triangle;

pub use punctual::{Point, Spot, Sun};
pub use sky::{Sky, SkyLook};
pub use sphere::SphereLight;
pub use triangle::TriangleLight;

use crate::distribution::Distribution;
use crate::instance::{Instance, Shape};
use crate::math::*;
use crate::query::Primitive;
use crate::sampler::unit;
use crate::scene::Scene;
use crate::surface::Surface;
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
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
#[repr(C, align(16))]
pub struct Light(pub Source);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lights {
    pub all: Buffer<Light>,
    /// A [`Distribution`] over `all`.
    pub totals: Buffer<u32>,
    pub sky: Sky,
    /// Triangles are chosen by power, so the density of a point on one, by area, is this times its luminance.
    pub area_density: f32,
}

pub struct LightSample {
    /// A unit vector towards the light.
    pub direction: Vec3,
    /// Where a shadow ray stops; `None` for the sun and sky.
    pub end: Option<Vec3>,
    /// The radiance arriving, over the density.
    pub value: Rgb,
    /// By solid angle; infinite for a light that no ray can hit.
    pub pdf: f32,
    pub(crate) primitive: Primitive,
}

impl Lights {
    #[inline(always)]
    pub fn sample(&self, scene: &Scene, from: Vec3, random: [u32; 2]) -> Option<LightSample> {
        if self.all.is_empty() {
            return None;
        }
        let choice = Distribution { totals: self.totals, first: 0, count: self.all.len() }.choose(random[0]);
        let u = [choice.remainder, unit(random[1])];
        let mut sample = match self.all.get(choice.index).0 {
            Source::Triangle(triangle) => triangle.sample(scene, from, u),
            Source::Sphere(sphere) => sphere.sample(scene, from, u),
            Source::Point(point) => Some(point.sample(from)),
            Source::Spot(spot) => spot.sample(from),
            Source::Sun(sun) => Some(sun.sample()),
            Source::Sky => self.sky.sample(&scene.textures, [(u[0] * u32::MAX as f32) as u32, random[1]]),
        }?;
        sample.value *= rcp(choice.probability);
        Some(sample)
    }

    /// The density with which `sample`, at `from`, gives the point that a ray from there hit after `distance`.
    #[inline(always)]
    pub(crate) fn pdf(
        &self,
        instance: &Instance,
        surface: &Surface,
        from: Vec3,
        direction: Vec3,
        distance: f32,
    ) -> f32 {
        match instance.shape {
            Shape::Mesh(_) => triangle::pdf(self, surface.material.emission, distance, -dot(surface.normal, direction)),
            Shape::Sphere => sphere::pdf(instance, from, direction),
            Shape::Plane => 0.0,
        }
    }
}
