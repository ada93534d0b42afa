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
/// A ray that has passed through this many cut-out surfaces of one analytic shape misses the rest of it.
const MAX_CUTOUT_CROSSINGS: u32 = 32;
/// The search for the next of those starts this much further along the ray.
const CUTOUT_STEP: f32 = 1.0 + 1e-4;

/// The ray parameter at which it hits the plane. It is a hit only if that is positive.
#[inline(always)]
pub(crate) fn intersect_plane(plane: &Instance, ray: &Ray) -> f32 {
    let local = plane.local_ray(ray);
    let t = -div(local.origin[1], local.direction[1]);
    if t < MAX_PLANE_DISTANCE { t } else { 0.0 }
}

/// The first hit beyond `t_min` on instance `index`, a sphere, a solid or a procedural shape. The ray is in object space.
/// Terrains and grammars, which are never thin glass, are tested only if `ALL`. On a CPU this is not inlined, to keep
/// the traversal loops small.
#[cfg_attr(target_arch = "nvptx64", inline)]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub fn intersect_procedural<const ALL: bool>(scene: &Scene, index: u32, ray: &Ray, t_min: f32) -> Option<Hit> {
    let Instance { shape, .. } = scene.instances.get(index);
    let segment = RaySegment::from_ray(ray, t_min);
    let ShapeHit { t, normal, material } = match shape {
        Shape::Sphere => return sphere::intersect_after(ray, t_min).map(|t| Hit::analytic(index, t)),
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
    /// The ray's [kind](Self::kind) in the low bits, and above them the seed of the stochastic alpha test. They share a word
    /// so that a shadow ray fits in 64 bytes.
    seed_and_kind: u32,
}

impl RayFilter {
    const KIND_BITS: u32 = Instance::HIDDEN | Instance::PANES;

    #[inline(always)]
    pub fn new(from: PrimitiveId, to: PrimitiveId, kind: u32, alpha_seed: u32) -> Self {
        Self { from, to, seed_and_kind: alpha_seed & !Self::KIND_BITS | kind }
    }

    /// The instance flags that make this ray pass: one of [`Instance::HIDDEN`], and maybe [`Instance::PANES`].
    #[inline(always)]
    pub fn kind(&self) -> u32 {
        self.seed_and_kind & Self::KIND_BITS
    }

    /// It is hashed with the primitive's id, so the result of the test does not depend on traversal order.
    #[inline(always)]
    pub fn alpha_seed(&self) -> u32 {
        self.seed_and_kind & !Self::KIND_BITS
    }

    /// Whether the hit is on the primitive that the ray leaves, or on the light that it aims at.
    #[inline(always)]
    pub(crate) fn excludes(&self, hit: &Hit) -> bool {
        self.from.contains(hit) || PrimitiveId::of(hit) == self.to
    }

    /// Whether the instance is hidden from this kind of ray.
    #[inline(always)]
    pub(crate) fn hides(&self, instance: &Instance) -> bool {
        Feature::RayVisibility.is_on() && instance.has(Instance::HIDDEN) && instance.has(self.kind() & Instance::HIDDEN)
    }

    /// Whether this ray takes the instance's faces of `material` for thin glass.
    #[inline(always)]
    pub(crate) fn passes_pane(&self, instance: &Instance, material: impl FnOnce() -> u32) -> bool {
        Feature::ThinGlass.is_on()
            && instance.has(Instance::PANES)
            && self.kind() & Instance::PANES != 0
            && material() == instance.pane_material
    }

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
    /// If false, the scene has no solids, procedural shapes or opacity graphs, and their code is compiled out.
    has_procedurals: bool,
}

impl<'a> SceneQuery<'a> {
    /// A query without a stochastic alpha test, for a ray that leaves `from`. It sees every instance.
    #[inline(always)]
    pub fn deterministic(scene: &'a Scene<'a>, from: PrimitiveId) -> Self {
        Self { is_stochastic: false, ..RayFilter::new(from, PrimitiveId::NONE, 0, 0).query(scene) }
    }

    /// Like [`Self::deterministic`], but it sees only what the camera does.
    #[inline(always)]
    pub fn from_camera(scene: &'a Scene<'a>) -> Self {
        let filter = RayFilter::new(PrimitiveId::NONE, PrimitiveId::NONE, Instance::HIDDEN_FROM_CAMERA, 0);
        Self { is_stochastic: false, ..filter.query(scene) }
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
                && !self.skips(&instance)
                && !self.is_cut_out(&Hit::analytic(plane, t), &instance.local_ray(ray), 0)
            {
                nearest = Some(Hit::analytic(plane, t));
            }
        }
        nearest
    }

    /// Whether this query ignores a non-mesh instance: it is hidden, or the second traversal finds it.
    #[inline(always)]
    fn skips(&self, instance: &Instance) -> bool {
        let is_thin_glass = Feature::ThinGlass.is_on() && self.is_stochastic && instance.has(Instance::THIN_GLASS);
        is_thin_glass || self.filter.hides(instance) || self.filter.passes_pane(instance, || instance.material)
    }

    /// The alpha test. `surface` tells apart the hits on one instance.
    #[inline(always)]
    fn is_opaque(&self, hit: &Hit, surface: u32, opacity: f32, is_thin_glass: impl FnOnce() -> bool) -> bool {
        let random = || to_unit_float(hash(hash(hash(self.filter.alpha_seed()) ^ hit.instance) ^ surface));
        if self.is_stochastic { opacity >= 1.0 || random() < opacity } else { opacity >= 0.5 || is_thin_glass() }
    }

    /// Whether a ray passes through a hit on a shape other than a mesh, after `crossings` earlier ones.
    #[inline(always)]
    fn is_cut_out(&self, hit: &Hit, local_ray: &Ray, crossings: u32) -> bool {
        let instance = || self.scene.instances.get(hit.instance);
        if !Feature::AnalyticCutouts.is_on() || !instance().has(Instance::CUTOUTS) {
            return false;
        }
        let opacity = surface::analytic_opacity(self.scene, hit, local_ray);
        !self.is_opaque(hit, crossings, opacity, || instance().has(Instance::THIN_GLASS))
    }

    /// The first hit on a sphere, a solid or a procedural shape that passes the alpha test.
    #[cfg_attr(target_arch = "nvptx64", inline)]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    fn intersect_analytic(&self, index: u32, local_ray: &Ray) -> Option<Hit> {
        let mut t_min = 0.0;
        let mut crossings = 0;
        loop {
            let hit = intersect_procedural::<true>(self.scene, index, local_ray, t_min)?;
            if !self.is_cut_out(&hit, local_ray, crossings) {
                return Some(hit);
            }
            t_min = hit.t * CUTOUT_STEP;
            crossings += 1;
            if crossings == MAX_CUTOUT_CROSSINGS {
                return None;
            }
        }
    }
}

impl Intersector for SceneQuery<'_> {
    #[inline(always)]
    fn enter_instance(&self, index: u32, ray: &Ray) -> InstanceEntry {
        let instance = self.scene.instances.get(index);
        let local = instance.local_ray(ray);
        let is_plain_sphere = matches!(instance.shape, Shape::Sphere)
            && !(Feature::AnalyticCutouts.is_on() && instance.has(Instance::CUTOUTS));
        if let Shape::Mesh(mesh) = instance.shape {
            // Rounding in the triangle test could make a ray hit a flat mesh that coincides with the one that it leaves.
            let leaves_plane = instance.has(Instance::FLAT) & (local.origin[1] * local.direction[1] >= 0.0);
            if leaves_plane || self.filter.hides(&instance) {
                InstanceEntry::Miss
            } else {
                InstanceEntry::Mesh(mesh, local)
            }
        } else if !Feature::AnalyticShapes.is_on() || index == self.filter.to.instance || self.skips(&instance) {
            InstanceEntry::Miss
        } else if self.has_procedurals && Feature::Procedurals.is_on() && !is_plain_sphere {
            self.intersect_analytic(index, &local).map_or(InstanceEntry::Miss, InstanceEntry::from)
        } else {
            // Planes are never in the BVH, so this is a sphere.
            sphere::intersect(&local).map_or(InstanceEntry::Miss, InstanceEntry::Analytic)
        }
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        !self.filter.excludes(hit) && (!needs_material_test(self.scene, hit) || self.is_stopped_by_material(hit))
    }
}

/// Whether rays may pass through the mesh at a hit.
#[inline(always)]
pub(crate) fn needs_material_test(scene: &Scene, hit: &Hit) -> bool {
    (Feature::Cutouts.is_on() || Feature::AdvancedTextures.is_on() || Feature::ThinGlass.is_on())
        && scene.instances.get(hit.instance).has(Instance::CUTOUTS | Instance::ONE_SIDED | Instance::PANES)
}

impl SceneQuery<'_> {
    /// Whether the material at a hit on a mesh stops the ray.
    #[inline(always)]
    pub(crate) fn is_stopped_by_material(&self, hit: &Hit) -> bool {
        let instance = || self.scene.instances.get(hit.instance);
        if self.filter.passes_pane(&instance(), || surface::mesh_material(self.scene, hit)) {
            return false;
        }
        let has = |flag: u32| self.scene.materials.get(surface::mesh_material(self.scene, hit)).has_flag(flag);
        if Feature::AdvancedTextures.is_on()
            && (self.filter.from.instance == NONE) & !hit.is_front
            && has(Material::ONE_SIDED)
        {
            return false;
        }
        let mut opacity = surface::opacity(self.scene, hit);
        if self.has_procedurals {
            opacity *= surface::graph_opacity(self.scene, hit);
        }
        self.is_opaque(hit, hit.triangle, opacity, || has(Material::THIN_GLASS))
    }
}
