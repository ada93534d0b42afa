//! Ray queries against the whole scene: infinite planes first, then the BVH, with analytic shapes and alpha tests at
//! its leaves.

pub use crate::instance::PrimitiveId;

use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::Material;
use crate::math::{div, dot};
use crate::procedural::{RaySegment, ShapeHit, encode_normal};
use crate::sampler::{hash, to_unit_float};
use crate::scene::Scene;
use crate::{NONE, sphere, surface};
use bytemuck::{Pod, Zeroable};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};

/// Plane hits beyond this are ignored, so that squared distances stay finite.
const MAX_PLANE_DISTANCE: f32 = 1e15;

/// The ray parameter at which it hits the plane. It is a hit only if that is positive.
#[inline(always)]
pub(crate) fn intersect_plane(plane: &Instance, ray: &Ray) -> f32 {
    let local = plane.local_ray(ray);
    let t = -div(local.origin[1], local.direction[1]);
    if t < MAX_PLANE_DISTANCE { t } else { 0.0 }
}

/// The first hit beyond `t_min` on instance `index`, a solid or a procedural shape. The ray is in object space.
/// Terrains and grammars, which are never thin glass, are tested only if `ALL`. On a CPU this is not inlined, to keep
/// the traversal loops small.
#[cfg_attr(target_arch = "nvptx64", inline)]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub fn intersect_procedural<const ALL: bool>(scene: &Scene, index: u32, ray: &Ray, t_min: f32) -> Option<Hit> {
    let Instance { shape, .. } = scene.instances.get(index);
    let segment = RaySegment::from_ray(ray, t_min);
    let ShapeHit { t, normal, material } = match shape {
        Shape::Solid(solid) => ShapeHit { material: 0, ..solid.intersect(segment)? },
        Shape::Procedural(procedural) => scene.procedurals.get(procedural).intersect::<ALL>(segment)?,
        _ => return None,
    };
    let [u, v] = encode_normal(normal);
    let is_front = dot(normal, segment.direction) < 0.0;
    (t > t_min && t < ray.t_max).then_some(Hit { t, u, v, triangle: material, instance: index, is_front })
}

/// Decides which hits a ray ignores.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct RayFilter {
    /// The primitive that the ray leaves and, for a shadow ray, the light that it aims at. A flat one is never hit: on
    /// a sliver, the triangle test's error exceeds any sensible ray offset.
    pub from: PrimitiveId,
    pub to: PrimitiveId,
    /// Hashed with the primitive's id for the stochastic alpha test, so the result does not depend on traversal order.
    pub alpha_seed: u32,
}

impl RayFilter {
    pub const NONE: Self = Self { from: PrimitiveId::NONE, to: PrimitiveId::NONE, alpha_seed: 0 };

    #[inline(always)]
    pub fn query<'a>(self, scene: &'a Scene<'a>) -> SceneQuery<'a> {
        SceneQuery { scene, filter: self, is_stochastic: true, has_procedurals: true }
    }
}

/// A scene and a [`RayFilter`]: the callbacks that BVH traversal runs at its leaves.
pub struct SceneQuery<'a> {
    pub scene: &'a Scene<'a>,
    pub filter: RayFilter,
    /// If false, the alpha test is a threshold at 0.5, and thin glass counts as a hit.
    is_stochastic: bool,
    /// If false, the scene has no solids or procedural shapes, and their code is compiled out.
    has_procedurals: bool,
}

impl<'a> SceneQuery<'a> {
    /// A query without a stochastic alpha test, for a ray that leaves `from`.
    #[inline(always)]
    pub fn deterministic(scene: &'a Scene<'a>, from: PrimitiveId) -> Self {
        Self { is_stochastic: false, ..RayFilter { from, ..RayFilter::NONE }.query(scene) }
    }

    #[inline(always)]
    pub fn with_procedurals(self, has_procedurals: bool) -> Self {
        Self { has_procedurals, ..self }
    }

    #[inline(always)]
    pub fn trace<const ANY_HIT: bool>(&self, bvh: &impl Traversal, ray: Ray) -> Option<Hit> {
        let nearest = self.intersect_planes(&ray);
        if ANY_HIT && nearest.is_some() {
            nearest
        } else {
            bvh.trace::<ANY_HIT>(&ray.clipped_to(nearest), self).or(nearest)
        }
    }

    #[inline(always)]
    pub fn intersect_planes(&self, ray: &Ray) -> Option<Hit> {
        let mut nearest = None;
        let plane_count = if Feature::AnalyticShapes.is_on() { self.scene.planes.len() } else { 0 };
        for slot in 0..plane_count {
            let plane = self.scene.planes.get(slot);
            let instance = self.scene.instances.get(plane);
            let t = intersect_plane(&instance, ray);
            if t > 0.0
                && t < ray.clipped_to(nearest).t_max
                && plane != self.filter.from.instance
                && !self.skips_thin_glass(&instance)
            {
                nearest = Some(Hit::analytic(plane, t));
            }
        }
        nearest
    }

    /// Whether this query ignores a non-mesh instance because it is thin glass.
    #[inline(always)]
    fn skips_thin_glass(&self, instance: &Instance) -> bool {
        Feature::ThinGlass.is_on() && self.is_stochastic && instance.has(Instance::THIN_GLASS)
    }
}

impl Intersector for SceneQuery<'_> {
    #[inline(always)]
    fn enter_instance(&self, index: u32, ray: &Ray) -> InstanceEntry {
        let instance = self.scene.instances.get(index);
        let local = instance.local_ray(ray);
        if let Shape::Mesh(mesh) = instance.shape {
            InstanceEntry::Mesh(mesh, local)
        } else if !Feature::AnalyticShapes.is_on()
            || index == self.filter.to.instance
            || self.skips_thin_glass(&instance)
        {
            InstanceEntry::Miss
        } else if self.has_procedurals && Feature::Procedurals.is_on() && !matches!(instance.shape, Shape::Sphere) {
            intersect_procedural::<true>(self.scene, index, &local, 0.0)
                .map_or(InstanceEntry::Miss, InstanceEntry::from)
        } else {
            // Planes are never in the BVH, so this is a sphere.
            sphere::intersect(&local).map_or(InstanceEntry::Miss, InstanceEntry::Analytic)
        }
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        if self.filter.from.contains(hit) || PrimitiveId::of(hit) == self.filter.to {
            return false;
        }
        let needs_alpha_test = Feature::Cutouts.is_on() || Feature::AdvancedTextures.is_on();
        if !needs_alpha_test || !self.scene.instances.get(hit.instance).has(Instance::CUTOUTS | Instance::ONE_SIDED) {
            return true;
        }
        let has = |flag: u32| self.scene.materials.get(surface::mesh_material(self.scene, hit)).has_flag(flag);
        if Feature::AdvancedTextures.is_on()
            && (self.filter.from.instance == NONE) & !hit.is_front
            && has(Material::ONE_SIDED)
        {
            return false;
        }
        let opacity = surface::opacity(self.scene, hit);
        let random = || to_unit_float(hash(hash(hash(self.filter.alpha_seed) ^ hit.instance) ^ hit.triangle));
        if self.is_stochastic {
            opacity >= 1.0 || random() < opacity
        } else {
            opacity >= 0.5 || has(Material::THIN_GLASS)
        }
    }
}
