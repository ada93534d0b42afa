//! A ray against the whole scene: planes, then the trees, with exact shapes and cut-outs at their leaves.

use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::Material;
use crate::math::div;
use crate::sampler::{hash, unit};
use crate::scene::Scene;
use crate::{NONE, figure, sphere, surface};
use tandem_bvh::{Entry, Hit, Leaves, Ray, Traversal};

/// Beyond this a plane is not hit, so that the squares of distances stay finite.
const HORIZON: f32 = 1e15;

/// How far along the ray it is, if that is above 0.
#[inline(always)]
pub(crate) fn meet_plane(plane: &Instance, ray: &Ray) -> f32 {
    let local = plane.local_ray(ray);
    let t = -div(local.origin[1], local.direction[1]);
    if t < HORIZON { t } else { 0.0 }
}

/// A triangle of an instance, or an exact shape.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct Primitive {
    pub instance: u32,
    pub triangle: u32,
}

impl Primitive {
    pub const NONE: Self = Self { instance: NONE, triangle: 0 };
    /// None either, for a ray that has come through thin glass and so is no longer the camera's own.
    pub const PANE: Self = Self { instance: NONE - 1, triangle: 0 };

    #[inline(always)]
    pub fn of(hit: &Hit) -> Self {
        Self { instance: hit.instance, triangle: hit.triangle }
    }
}

/// Which hits count for a ray.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sieve {
    /// What the ray leaves and, for a shadow ray, the light that it aims at. A flat one is never hit: on a sliver
    /// the triangle test errs by more than any sensible offset.
    pub from: Primitive,
    pub to: Primitive,
    /// Decides, with the triangle, whether a partly opaque hit counts; so the order of the hits does not matter.
    pub salt: u32,
}

impl Sieve {
    pub const NONE: Self = Self { from: Primitive::NONE, to: Primitive::NONE, salt: 0 };

    #[inline(always)]
    pub fn over(self, scene: &Scene) -> Query<'_> {
        Query { scene, sieve: self, is_salted: true, has_figures: true }
    }
}

pub struct Query<'a> {
    pub scene: &'a Scene,
    pub sieve: Sieve,
    /// If not, a hit counts if it is at least half opaque, or is thin glass.
    is_salted: bool,
    /// If not, the scene has no solids or figures, and no code is made for them.
    has_figures: bool,
}

impl<'a> Query<'a> {
    /// For a ray that leaves `from`, with no chance in its answer.
    #[inline(always)]
    pub fn unsalted(scene: &'a Scene, from: Primitive) -> Self {
        Self { is_salted: false, ..Sieve { from, ..Sieve::NONE }.over(scene) }
    }

    #[inline(always)]
    pub fn with_figures(self, has_figures: bool) -> Self {
        Self { has_figures, ..self }
    }

    #[inline(always)]
    pub fn trace<const ANY: bool>(&self, trees: &impl Traversal, ray: Ray) -> Option<Hit> {
        let nearest = self.meet_planes(&ray);
        if ANY && nearest.is_some() { nearest } else { trees.trace::<ANY>(&ray.up_to(nearest), self).or(nearest) }
    }

    #[inline(always)]
    pub fn meet_planes(&self, ray: &Ray) -> Option<Hit> {
        let mut nearest = None;
        for slot in 0..if Feature::ExactShapes.is_on() { self.scene.planes.len() } else { 0 } {
            let plane = self.scene.planes.get(slot);
            let instance = self.scene.instances.get(plane);
            let t = meet_plane(&instance, ray);
            if t > 0.0 && t < ray.up_to(nearest).far && plane != self.sieve.from.instance && !self.passes(&instance) {
                nearest = Some(Hit::on_surface(plane, t));
            }
        }
        nearest
    }

    /// An exact shape of thin glass.
    #[inline(always)]
    fn passes(&self, instance: &Instance) -> bool {
        Feature::Panes.is_on() && self.is_salted && instance.has(Instance::PANES)
    }
}

impl Leaves for Query<'_> {
    #[inline(always)]
    fn enter(&self, index: u32, ray: &Ray) -> Entry {
        let instance = self.scene.instances.get(index);
        let local = instance.local_ray(ray);
        if let Shape::Mesh(mesh) = instance.shape {
            Entry::Mesh(mesh, local)
        } else if !Feature::ExactShapes.is_on() || index == self.sieve.to.instance || self.passes(&instance) {
            Entry::Miss
        } else if self.has_figures && Feature::Figures.is_on() && !matches!(instance.shape, Shape::Sphere) {
            figure::meet::<true>(self.scene, index, &local, 0.0).map_or(Entry::Miss, Entry::from)
        } else {
            // No plane is in a tree.
            sphere::intersect(&local).map_or(Entry::Miss, Entry::Surface)
        }
    }

    #[inline(always)]
    fn is_solid(&self, hit: &Hit) -> bool {
        if Primitive::of(hit) == self.sieve.from || Primitive::of(hit) == self.sieve.to {
            return false;
        }
        let may_have_holes = Feature::Cutouts.is_on() || Feature::Maps.is_on();
        if !may_have_holes || !self.scene.instances.get(hit.instance).has(Instance::CUTOUTS | Instance::ONE_SIDED) {
            return true;
        }
        let has = |flag: u32| self.scene.materials.get(surface::triangles_material(self.scene, hit)).is(flag);
        if Feature::Maps.is_on() && (self.sieve.from.instance == NONE) & !hit.is_front && has(Material::ONE_SIDED) {
            return false;
        }
        let opacity = surface::opacity(self.scene, hit);
        let chance = || unit(hash(hash(hash(self.sieve.salt) ^ hit.instance) ^ hit.triangle));
        if self.is_salted { opacity >= 1.0 || chance() < opacity } else { opacity >= 0.5 || has(Material::PANE) }
    }
}
