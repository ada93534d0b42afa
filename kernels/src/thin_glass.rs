//! Thin glass (thin dielectric). It does not bend rays, so normal traversal ignores it, and a second traversal finds
//! the sheets along the ray. This lets shadow rays through, and costs nothing in scenes without thin glass.
//!
//! A *sheet* is any surface that is crossed this way: `ThinGlass`, a thin-walled principled material where it is clear
//! rather than frosted, or a face of a flat, solid [pane](Instance::PANES) for the rays that pass those.

use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::{Bsdf, Coat, Ggx, Glass, Input, Material, ThinFilm};
use crate::material_inputs::{MaterialInputs, SeparateTransmission, TextureEvalContext, TextureSpace};
use crate::math::*;
use crate::query::{RayFilter, intersect_plane, intersect_procedural};
use crate::scene::Scene;
use crate::surface::{self, LocalInteraction, mesh_material};
use crate::{NONE, sphere};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};

/// Max sheets per ray. Any further ones are ignored.
const MAX_CROSSINGS: u32 = 32;
/// Hits closer together than this fraction of their distance count as one sheet.
const MIN_SEPARATION: f32 = 1e-5;

/// The inputs that decide where a thin wall is clear.
const COVERAGE_BITS: u32 = Input::Transmission.bit() | Input::Metallic.bit() | Input::Roughness.bit();
/// The inputs that decide how much light a clear wall lets through.
const TRANSMITTANCE_BITS: u32 = Input::Color.bit() | Input::Specular.bit() | Input::Ior.bit();

pub struct ThinGlassHit {
    pub hit: Hit,
    /// The probability that a path stops here. For plain glass it is the reflectance of both faces.
    pub reflectance: f32,
    /// Multiplies the transmitted light.
    pub tint: Rgb,
    /// Whether the eye sees the sheet rather than what is behind it.
    pub is_opaque: bool,
}

struct ThinGlassQuery<'a> {
    scene: &'a Scene<'a>,
    filter: RayFilter,
    t_min: f32,
}

/// The flags of the instances that have sheets for this ray.
#[inline(always)]
fn sheet_flags(filter: &RayFilter) -> u32 {
    Instance::THIN_GLASS | filter.kind() & Instance::PANES
}

impl Intersector for ThinGlassQuery<'_> {
    #[inline(always)]
    fn enter_instance(&self, index: u32, ray: &Ray) -> InstanceEntry {
        let instance = self.scene.instances.get(index);
        match instance.shape {
            _ if !instance.has(sheet_flags(&self.filter)) || self.filter.hides(&instance) => InstanceEntry::Miss,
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
        let is_sheet = || {
            let material = mesh_material(self.scene, hit);
            self.scene.materials.get(material).has_flag(Material::THIN_GLASS)
                || self.filter.passes_pane(&self.scene.instances.get(hit.instance), || material)
        };
        hit.t > self.t_min && !self.filter.from.contains(hit) && is_sheet()
    }
}

/// Calls `visit` for each sheet of thin glass along a ray, nearest first, until it returns false.
///
/// AOVs have few registers to spare on a GPU, and need not be exact. Then a coat, a film and a pattern are ignored, and a
/// wall that is clear only in places counts as opaque.
#[inline(always)]
pub fn for_each_crossing<const IS_EXACT: bool>(
    scene: &Scene,
    bvh: &impl Traversal,
    ray: Ray,
    filter: RayFilter,
    mut visit: impl FnMut(ThinGlassHit) -> bool,
) {
    if scene.sheet_flags & sheet_flags(&filter) == 0 {
        return;
    }
    let mut query = ThinGlassQuery { scene, filter, t_min: 0.0 };
    let mut remaining = MAX_CROSSINGS;
    loop {
        let mut plane = Hit::analytic(NONE, ray.t_max);
        for slot in 0..scene.planes.len() {
            let index = scene.planes.get(slot);
            let t = intersect_plane(&scene.instances.get(index), &ray);
            if scene.instances.get(index).has(Instance::THIN_GLASS)
                && t > query.t_min
                && t < plane.t
                && index != filter.from.instance
                && !filter.hides(&scene.instances.get(index))
            {
                plane = Hit::analytic(index, t);
            }
        }
        let hit = bvh.trace::<false>(&Ray { t_max: plane.t, ..ray }, &query).unwrap_or(plane);
        let previous_t = core::mem::replace(&mut query.t_min, hit.t * (1.0 + MIN_SEPARATION));
        remaining -= 1;
        if hit.instance == NONE || !visit(evaluate_crossing::<IS_EXACT>(scene, hit, &ray, previous_t)) || remaining == 0
        {
            return;
        }
    }
}

/// `2 F / (1 + F)`: the reflectance of two faces, with all the reflections between them.
#[inline(always)]
fn slab_reflectance(face_reflectance: f32) -> f32 {
    div(2.0 * face_reflectance, 1.0 + face_reflectance)
}

/// `previous_t` is where the ray crossed the sheet before this one, or 0.
#[inline(always)]
fn evaluate_crossing<const IS_EXACT: bool>(scene: &Scene, hit: Hit, ray: &Ray, previous_t: f32) -> ThinGlassHit {
    let direction = Vec3::from(ray.direction);
    let (mut local, material, vertex_color, uv) = LocalInteraction::from_hit(scene, &hit, ray.origin.into(), direction);
    let record = || scene.materials.get(material);
    let surface = local.to_world(&scene.instances.get(hit.instance).transform, direction);
    let is_front = surface.is_front();
    let cos = clamp(dot(surface.shading_normal, normalize(direction)).abs(), 1e-6, 1.0);
    let mut inputs = MaterialInputs::UNTEXTURED;
    let context = TextureEvalContext::new(scene, &hit, material, uv, direction);
    let mut space = TextureSpace::default();
    if IS_EXACT && record().mapped != 0 {
        space = context.texture_space(&local);
        inputs = context.evaluate_in(&space, &mut local, COVERAGE_BITS | TRANSMITTANCE_BITS);
    } else if !IS_EXACT && record().mapped & Input::Color.bit() != 0 {
        inputs.color = scene.textures.look_up_image(&record().map(Input::Color), uv).unwrap_or(splat(1.0));
    }

    if IS_EXACT && !record().has_flag(Material::THIN_GLASS) {
        // A pane reflects and tints where the ray enters it, and absorbs where the ray leaves.
        let medium = record().medium;
        let (face_reflectance, cos_inside) = Glass::new(medium.ior, splat(1.0), Ggx::SMOOTH).fresnel(cos);
        let tint = match record().bsdf {
            Bsdf::Glass(glass) => mul(glass.tint, glass.tint),
            principled => mul(principled.diffuse_color(), mul(vertex_color, inputs.color)),
        };
        let straight = if previous_t > 0.0 { (hit.t - previous_t) * sqrt(dot(direction, direction)) } else { 0.0 };
        let depth = medium.absorption * -(straight * div(cos, max(cos_inside, 1e-6)));
        return ThinGlassHit {
            hit,
            reflectance: if is_front { slab_reflectance(face_reflectance) } else { 0.0 },
            tint: select(is_front, tint, vec3(exp(depth.x), exp(depth.y), exp(depth.z))),
            is_opaque: false,
        };
    }

    match record().bsdf {
        Bsdf::Glass(glass) => {
            let reflectance = slab_reflectance(glass.fresnel(cos).0);
            ThinGlassHit { hit, reflectance, tint: mul(glass.tint, inputs.color), is_opaque: false }
        }
        // Any part of a thin-walled principled material may be opaque, frosted or cut out.
        Bsdf::Layered(mut bsdf) if Feature::Layered.is_on() => {
            inputs.apply_to_layered(&mut bsdf, record().transmission, record().medium.ior);
            let mut film = ThinFilm::NONE;
            if IS_EXACT {
                film = context.apply_clear_wall_maps(&mut bsdf, &inputs, &space);
            } else {
                bsdf.coat = Coat::NONE;
            }
            let clear = SeparateTransmission::through_clear_wall(&bsdf, &film, cos);
            let clear_area = if clear.is_some() { bsdf.transmission * (1.0 - bsdf.base.metallic) } else { 0.0 };
            let clear = clear.unwrap_or(SeparateTransmission::NONE);
            let color = mul(bsdf.base.color, mul(vertex_color, inputs.color));
            let opacity = record().sheet_opacity * surface::opacity_mask(scene, &record(), &hit, || uv);
            let probability = mix(1.0, clear.probability(), opacity);
            ThinGlassHit {
                hit,
                reflectance: 1.0 - probability,
                tint: lerp(splat(1.0), mul(clear.fraction, color), opacity) * rcp(max(probability, 1e-6)),
                is_opaque: mix(1.0, clear_area, opacity) < 0.5 || (!IS_EXACT && record().mapped & COVERAGE_BITS != 0),
            }
        }
        _ => ThinGlassHit { hit, reflectance: 0.0, tint: splat(1.0), is_opaque: false },
    }
}
