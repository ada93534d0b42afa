//! Lights: how one is picked, how each kind samples a point, and the pdf of both for MIS.

mod area;
mod distant_clusters;
mod emission_map;
pub(crate) mod equiangular;
mod punctual;
mod reservoir;
mod sky;
mod sphere;
mod torus;
pub mod tree;
mod triangle;

pub use area::AreaLight;
pub use distant_clusters::{DistantCluster, DistantClusters};
pub use emission_map::{EmissionMap, TriangleCells};
pub use punctual::{PointLight, SpotLight, SunLight};
pub use reservoir::{Reservoir, RestirBuffers};
pub use sky::{Sky, SkyLocation, SkyPoint, SkySettings};
pub use sphere::SphereLight;
pub use triangle::TriangleLight;

use crate::NONE;
use crate::distribution::DiscreteDistribution;
use crate::features::Feature;
use crate::instance::{Instance, PrimitiveId, Shape};
use crate::math::*;
use crate::sampler::to_unit_float;
use crate::texture::Textures;
use crate::threaded_bvh::{ThreadedNode, for_each_item};
use bytemuck::{Pod, Zeroable};
use tandem_bvh::{Hit, Ray};
use tandem_intrinsics::Buffer;
use tree::{LightSampleContext, LightTree, Segment, TreeSample};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum LightKind {
    Triangle(TriangleLight),
    Sphere(SphereLight),
    Point(PointLight),
    Spot(SpotLight),
    Area(AreaLight),
    Sun(SunLight),
    Sky,
}

impl LightKind {
    /// Its radiance as luminance, before any texture or falloff. That of a delta light is infinite. The sky has no one
    /// radiance, and gives 0.
    #[inline(always)]
    pub fn nominal_radiance(&self) -> f32 {
        // Arms that are joined by `|` select an address, which makes a GPU copy the light to local memory.
        match self {
            Self::Triangle(triangle) => luminance(triangle.radiance),
            Self::Sphere(sphere) => luminance(sphere.radiance),
            Self::Area(area) => luminance(area.radiance),
            Self::Point(point) if point.is_sphere() => luminance(point.radiance()),
            Self::Spot(spot) if spot.point.is_sphere() => luminance(spot.point.radiance()),
            Self::Sun(sun) if sun.one_minus_cos_max > 0.0 => luminance(sun.radiance()),
            Self::Point(_) | Self::Spot(_) | Self::Sun(_) => f32::INFINITY,
            Self::Sky => 0.0,
        }
    }
}

/// A light that rays can find although it is not geometry: an area light, or a point or a spot with a radius.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct AnalyticLight {
    pub light: u32,
    pub tree_slot: u32,
}

/// Where a ray finds an [`AnalyticLight`].
pub struct LightHit {
    pub distance: f32,
    pub radiance: Rgb,
    /// The solid angle pdf of sampling that light in the ray's direction.
    pub pdf: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Light(pub LightKind);

/// The scene's lights, and the distributions that pick among them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lights<'a> {
    /// Distant lights first, then local ones.
    pub all: Buffer<'a, Light>,
    /// CDF of a [`DiscreteDistribution`] over the distant lights, with a last entry for all local lights together.
    pub cdf: Buffer<'a, u32>,
    pub tree: LightTree<'a>,
    /// For each primitive of an emissive instance, from its `first_light` on: its light tree slot, or [`NONE`].
    pub tree_slots: Buffer<'a, u32>,
    /// Parallel to `tree_slots`: where the primitive's [`EmissionMap`] starts in `emission_tables`, or [`NONE`]. It is empty
    /// if there are no tables.
    pub emission_starts: Buffer<'a, u32>,
    pub emission_tables: Buffer<'a, u32>,
    pub analytic: Buffer<'a, AnalyticLight>,
    /// The BVH over `analytic`.
    pub analytic_nodes: Buffer<'a, ThreadedNode>,
    pub sky: Sky<'a>,
    pub distant_clusters: DistantClusters,
    /// Probability of picking a local light.
    pub local_probability: f32,
    /// A rough estimate of the luminance that the distant lights give a surface.
    pub distant_irradiance: f32,
    /// 0 or 1.
    pub has_sun_discs: u32,
}

/// A sample of the light that arrives at a point, ignoring occlusion.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LightSample {
    /// A unit vector towards the light.
    pub direction: Vec3,
    /// The shadow ray's end point, or [`DISTANT`].
    pub end: Vec3,
    /// `Li / pdf`.
    pub value: Rgb,
    /// With respect to solid angle. Infinite for a delta light.
    pub pdf: f32,
    pub(crate) primitive: PrimitiveId,
}

/// The end point of a sample on a sun or the sky.
const DISTANT: Vec3 = splat(f32::INFINITY);

impl LightSample {
    pub const NONE: Self = Self {
        direction: vec3(0.0, 0.0, 1.0),
        end: DISTANT,
        value: splat(0.0),
        pdf: f32::INFINITY,
        primitive: PrimitiveId::NONE,
    };

    #[inline(always)]
    pub fn is_distant(&self) -> bool {
        self.end.x == DISTANT.x
    }
}

/// A picked light, its probability, and the random numbers for sampling a point on it.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct LightPick {
    pub light: u32,
    pub(crate) probability: f32,
    pub(crate) u_remapped: f32,
    pub(crate) random: u32,
}

impl LightPick {
    /// A light that has been picked by other means than [`Lights::pick`].
    #[inline(always)]
    pub fn new(light: u32, probability: f32, [u, v]: [u32; 2]) -> Self {
        Self { light, probability, u_remapped: to_unit_float(u), random: v }
    }

    #[inline(always)]
    pub(crate) fn uv(&self) -> [f32; 2] {
        [self.u_remapped, to_unit_float(self.random)]
    }

    /// Folds the probability of this pick into a sample's pdf and value.
    #[inline(always)]
    pub(crate) fn apply_probability(&self, sample: LightSample) -> LightSample {
        LightSample { value: sample.value * rcp(self.probability), pdf: sample.pdf * self.probability, ..sample }
    }

    /// The random numbers for [`Sky::sample_points`], if the picked light is the sky.
    #[inline(always)]
    pub fn sky_randoms(&self) -> [u32; 2] {
        [(self.u_remapped * u32::MAX as f32) as u32, self.random]
    }

    /// `sample_picked_light` for the point that those give.
    #[inline(always)]
    pub fn sample_sky_at(&self, sky: &Sky, textures: &Textures, point: SkyPoint) -> LightSample {
        self.apply_probability(sky.sample_at(textures, point))
    }

    /// A branch-free `sample_picked_light`, for when the picked light is `triangle`, which must be opaque and not
    /// [near](TriangleLight::is_near).
    #[inline(always)]
    pub fn sample_by_area(&self, triangle: &TriangleLight, from: Vec3) -> LightSample {
        self.apply_probability(triangle.sample_at(from, crate::warp::uniform_triangle(self.uv()), None))
    }
}

impl<'a> Lights<'a> {
    /// Picks a distant light by power, or a local light through the light tree.
    #[inline(always)]
    pub fn pick(&self, context: &LightSampleContext, random: [u32; 2]) -> Option<LightPick> {
        let picked = self.pick_with(
            random,
            #[inline(always)]
            |u| self.tree.sample(context, u, random[0]),
        );
        Some(picked?.0)
    }

    /// Like [`Self::pick`], for a segment. Also returns the light's tree slot, or [`NONE`] if the tree was not needed.
    #[inline(always)]
    pub(crate) fn pick_for_segment(&self, segment: &Segment, random: [u32; 2]) -> Option<(LightPick, u32)> {
        self.pick_with(
            random,
            #[inline(always)]
            |u| self.tree.sample_for_segment(segment, u, random[0]),
        )
    }

    #[inline(always)]
    fn pick_with(
        &self,
        random: [u32; 2],
        sample_tree: impl FnOnce(f32) -> Option<TreeSample>,
    ) -> Option<(LightPick, u32)> {
        if self.all.is_empty() {
            return None;
        }
        let distant_count = self.cdf.len() - 2;
        let mut index = distant_count;
        let mut tree_slot = NONE;
        let mut probability = 1.0;
        let mut u_remapped = to_unit_float(random[0]);
        if distant_count > 0 {
            let choice = DiscreteDistribution { cdf: self.cdf, first: 0, count: distant_count + 1 }.sample(random[0]);
            index = choice.index;
            probability = choice.probability;
            u_remapped = choice.u_remapped;
        }
        if Feature::LocalLights.is_on() && index == distant_count && self.all.len() > distant_count + 1 {
            let sample = sample_tree(u_remapped)?;
            index = sample.light;
            tree_slot = sample.tree_slot;
            probability *= sample.probability;
            u_remapped = sample.u_remapped;
        }
        Some((LightPick { light: index, probability, u_remapped, random: random[1] }, tree_slot))
    }

    /// Calls `visit` with the radiance and the light sampling pdf of each sun whose disc contains `direction`.
    #[inline(always)]
    pub(crate) fn for_each_sun(&self, direction: Vec3, is_camera_ray: bool, mut visit: impl FnMut(Rgb, f32)) {
        let distant = DiscreteDistribution { cdf: self.cdf, first: 0, count: self.cdf.len().saturating_sub(2) };
        let count = if Feature::AdvancedLights.is_on() && self.has_sun_discs != 0 { distant.count } else { 0 };
        for index in 0..count {
            if let LightKind::Sun(sun) = self.all.get(index).0
                && (!is_camera_ray || sun.is_seen_by_camera != 0)
                && let Some((radiance, pdf)) = sun.evaluate(direction)
            {
                visit(radiance, pdf * distant.probability(index));
            }
        }
    }

    /// The solid angle pdf with which light sampling at `context` yields the emissive point `hit`: `P(local) * P(light
    /// | local) * p(direction | light)`. It is 0 for emitters that are never sampled.
    #[inline(always)]
    pub(crate) fn pdf(&self, instance: &Instance, hit: &Hit, context: &LightSampleContext, direction: Vec3) -> f32 {
        if !Self::samples_shape(instance.shape) {
            return 0.0;
        }
        let slot = self.tree_slots.get(instance.first_light.wrapping_add(hit.triangle));
        if slot == NONE {
            return 0.0;
        }
        let (light, probability) = self.pick_probability(context, slot);
        let solid_angle_pdf = match self.all.get(light).0 {
            LightKind::Triangle(triangle) => {
                let map = self.emission_map(instance, hit.triangle);
                triangle.pdf(context.position, hit, -dot(triangle.normal, direction), map)
            }
            _ => sphere::pdf(instance, hit, context.position, direction),
        };
        probability * solid_angle_pdf
    }

    /// Whether such a shape is among the lights if it emits. Only BSDF sampling finds the emission of the others.
    #[inline(always)]
    pub(crate) fn samples_shape(shape: Shape) -> bool {
        !(matches!(shape, Shape::Plane) || (Feature::Procedurals.is_on() && matches!(shape, Shape::Procedural(_))))
    }

    /// The light in a slot of the tree, and the probability that [`Self::pick`] picks it.
    #[inline(always)]
    pub(crate) fn pick_probability(&self, context: &LightSampleContext, slot: u32) -> (u32, f32) {
        let is_only_light = self.all.len() == self.cdf.len() - 1;
        let (light, probability) = if is_only_light { (self.all.len() - 1, 1.0) } else { self.tree.pmf(context, slot) };
        (light, self.local_probability * probability)
    }

    /// The distribution over an emissive triangle, if it is sampled by its texture.
    #[inline(always)]
    pub(crate) fn emission_map(&self, instance: &Instance, triangle: u32) -> Option<EmissionMap<'a>> {
        let primitive = instance.first_light.wrapping_add(triangle);
        if !Feature::AdvancedTextures.is_on() || primitive >= self.emission_starts.len() {
            return None;
        }
        let start = self.emission_starts.get(primitive);
        (start != NONE).then(|| EmissionMap::at(self.emission_tables, start))
    }

    /// Calls `visit` for each analytic light that a ray finds before `t_max`. The direction must be a unit vector.
    /// AOVs do without spots, whose profiles take many registers.
    #[inline(always)]
    pub(crate) fn for_each_analytic<const WITH_SPOTS: bool>(
        &self,
        textures: &Textures,
        ray: &Ray,
        mut visit: impl FnMut(AnalyticLight, LightHit),
    ) {
        let origin = Vec3::from(ray.origin);
        let direction = Vec3::from(ray.direction);
        let inv_direction = safe_inverse(direction);
        // A light that lies on a surface is in front of it.
        let t_max = ray.t_max * (1.0 + 1e-5);
        for_each_item(
            self.analytic_nodes,
            #[inline(always)]
            |node| node.is_hit(origin, inv_direction, t_max),
            #[inline(always)]
            |item| {
                let analytic = self.analytic.get(item);
                let hit = match self.all.get(analytic.light).0 {
                    LightKind::Area(area) => area.intersect(origin, direction),
                    LightKind::Point(point) => point.intersect(origin, direction),
                    LightKind::Spot(spot) if WITH_SPOTS => spot.intersect(textures, origin, direction),
                    _ => None,
                };
                if let Some(hit) = hit.filter(|hit| hit.distance < t_max) {
                    visit(analytic, hit);
                }
            },
        );
    }
}
