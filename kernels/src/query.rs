//! A ray against the whole scene: planes, then the trees, with exact shapes and cut-outs at their leaves.

use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::Material;
use crate::math::div;
use crate::sampler::{hash, to_unit_float};
use crate::scene::Scene;
use crate::{NONE, procedural, sphere, surface};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};

/// Beyond this a plane is not hit, so that the squares of distances stay finite.
const MAX_PLANE_DISTANCE: f32 = 1e15;

/// How far along the ray it is, if that is above 0.
#[inline(always)]
pub(crate) fn intersect_plane(plane: &Instance, ray: &Ray) -> f32 {
    let local = plane.local_ray(ray);
    let t = -div(local.origin[1], local.direction[1]);
    if t < MAX_PLANE_DISTANCE { t } else { 0.0 }
}

/// A triangle of an instance, or an exact shape.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct PrimitiveId {
    pub instance: u32,
    pub triangle: u32,
}

impl PrimitiveId {
    pub const NONE: Self = Self { instance: NONE, triangle: 0 };
    /// None either, for a ray that has come through thin glass and so is no longer the camera's own.
    pub const THIN_GLASS: Self = Self { instance: NONE - 1, triangle: 0 };

    #[inline(always)]
    pub fn of(hit: &Hit) -> Self {
        Self { instance: hit.instance, triangle: hit.triangle }
    }
}

/// Which hits count for a ray.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RayFilter {
    /// What the ray leaves and, for a shadow ray, the light that it aims at. A flat one is never hit: on a sliver
    /// the triangle test errs by more than any sensible offset.
    pub from: PrimitiveId,
    pub to: PrimitiveId,
    /// Decides, with the triangle, whether a partly opaque hit counts; so the order of the hits does not matter.
    pub alpha_seed: u32,
}

impl RayFilter {
    pub const NONE: Self = Self { from: PrimitiveId::NONE, to: PrimitiveId::NONE, alpha_seed: 0 };

    #[inline(always)]
    pub fn query(self, scene: &Scene) -> SceneQuery<'_> {
        SceneQuery { scene, filter: self, is_stochastic: true, has_procedurals: true }
    }
}

pub struct SceneQuery<'a> {
    pub scene: &'a Scene,
    pub filter: RayFilter,
    /// If not, a hit counts if it is at least half opaque, or is thin glass.
    is_stochastic: bool,
    /// If not, the scene has no solids or figures, and no code is made for them.
    has_procedurals: bool,
}

impl<'a> SceneQuery<'a> {
    /// For a ray that leaves `from`, with no chance in its answer.
    #[inline(always)]
    pub fn deterministic(scene: &'a Scene, from: PrimitiveId) -> Self {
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
        for slot in 0..if Feature::AnalyticShapes.is_on() { self.scene.planes.len() } else { 0 } {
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

    /// An exact shape of thin glass.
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
            procedural::intersect::<true>(self.scene, index, &local, 0.0)
                .map_or(InstanceEntry::Miss, InstanceEntry::from)
        } else {
            // No plane is in a tree.
            sphere::intersect(&local).map_or(InstanceEntry::Miss, InstanceEntry::Analytic)
        }
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        if PrimitiveId::of(hit) == self.filter.from || PrimitiveId::of(hit) == self.filter.to {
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
