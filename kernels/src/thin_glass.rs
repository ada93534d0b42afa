//! Thin glass (thin dielectric). It does not bend rays, so normal traversal ignores it, and a second traversal finds
//! the sheets along the ray. This lets shadow rays through, and costs nothing in scenes without thin glass.

use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::{Bsdf, Input, Material};
use crate::material_inputs::MaterialInputs;
use crate::math::*;
use crate::query::{PrimitiveId, intersect_plane, intersect_procedural};
use crate::scene::Scene;
use crate::surface::{LocalInteraction, mesh_material};
use crate::{NONE, sphere};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};

/// Max sheets per ray. Any further ones are ignored.
const MAX_CROSSINGS: u32 = 32;
/// Hits closer together than this fraction of their distance count as one sheet.
const MIN_SEPARATION: f32 = 1e-5;

pub struct ThinGlassHit {
    pub hit: Hit,
    /// Reflectance of both faces, with all internal reflections: `2 F / (1 + F)`.
    pub reflectance: f32,
    /// Multiplies the transmitted light.
    pub tint: Rgb,
}

struct ThinGlassQuery<'a> {
    scene: &'a Scene<'a>,
    from: PrimitiveId,
    t_min: f32,
}

impl Intersector for ThinGlassQuery<'_> {
    #[inline(always)]
    fn enter_instance(&self, index: u32, ray: &Ray) -> InstanceEntry {
        let instance = self.scene.instances.get(index);
        match instance.shape {
            _ if !instance.has(Instance::THIN_GLASS) => InstanceEntry::Miss,
            Shape::Mesh(mesh) => InstanceEntry::Mesh(mesh, instance.local_ray(ray)),
            Shape::Solid(_) | Shape::Procedural(_) if Feature::Procedurals.is_on() => {
                intersect_procedural::<false>(self.scene, index, &instance.local_ray(ray), self.t_min)
                    .map_or(InstanceEntry::Miss, InstanceEntry::from)
            }
            _ => sphere::intersect_after(&instance.local_ray(ray), self.t_min)
                .map_or(InstanceEntry::Miss, InstanceEntry::Analytic),
        }
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        let is_thin_glass = || self.scene.materials.get(mesh_material(self.scene, hit)).has_flag(Material::THIN_GLASS);
        hit.t > self.t_min && PrimitiveId::of(hit) != self.from && is_thin_glass()
    }
}

/// Calls `visit` for each sheet of thin glass along a ray, nearest first, until it returns false.
#[inline(always)]
pub fn for_each_crossing(
    scene: &Scene,
    bvh: &impl Traversal,
    ray: Ray,
    from: PrimitiveId,
    mut visit: impl FnMut(ThinGlassHit) -> bool,
) {
    let mut query = ThinGlassQuery { scene, from, t_min: 0.0 };
    let mut remaining = MAX_CROSSINGS;
    loop {
        let mut plane = Hit::analytic(NONE, ray.t_max);
        for slot in 0..scene.planes.len() {
            let index = scene.planes.get(slot);
            let t = intersect_plane(&scene.instances.get(index), &ray);
            if scene.instances.get(index).has(Instance::THIN_GLASS)
                && t > query.t_min
                && t < plane.t
                && index != from.instance
            {
                plane = Hit::analytic(index, t);
            }
        }
        let hit = bvh.trace::<false>(&Ray { t_max: plane.t, ..ray }, &query).unwrap_or(plane);
        query.t_min = hit.t * (1.0 + MIN_SEPARATION);
        remaining -= 1;
        if hit.instance == NONE || !visit(evaluate_crossing(scene, hit, &ray)) || remaining == 0 {
            return;
        }
    }
}

#[inline(always)]
fn evaluate_crossing(scene: &Scene, hit: Hit, ray: &Ray) -> ThinGlassHit {
    let origin = Vec3::from(ray.origin);
    let direction = Vec3::from(ray.direction);
    let (local, material, ..) = LocalInteraction::from_hit(scene, &hit, origin, direction);
    let Bsdf::Glass(glass) = scene.materials.get(material).bsdf else {
        return ThinGlassHit { hit, reflectance: 0.0, tint: splat(1.0) };
    };
    let normal = local.to_world(&scene.instances.get(hit.instance).transform, direction).shading_normal;
    let face_reflectance = glass.fresnel(dot(normal, normalize(direction)).abs()).0;
    let mut tint = glass.tint;
    if scene.materials.get(material).mapped != 0 {
        tint = mul(tint, MaterialInputs::evaluate_one(Input::Color, scene, &hit, origin, direction).color);
    }
    ThinGlassHit { hit, reflectance: div(2.0 * face_reflectance, 1.0 + face_reflectance), tint }
}
