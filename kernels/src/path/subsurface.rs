//! Subsurface scattering, by a [`RandomWalk`] inside the instance that a ray has hit.
//!
//! The walk runs before shading, and replaces the path's hit with the point where it leaves. That is shaded as white and
//! diffuse, so the whole walk counts as one bounce.

use super::Path;
use super::aov::split_at_glass;
use crate::frame::Frame;
use crate::instance::PrimitiveId;
use crate::light::tree::{BsdfProxy, LightSampleContext};
use crate::light_sampling::sample_picked_light;
use crate::material::{Bsdf, Ggx, Glass, Input, Material};
use crate::material_inputs::MaterialInputs;
use crate::math::*;
use crate::random_walk::{Crossing, RandomWalk, WalkStart};
use crate::sampler::to_unit_float;
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction, material_at};
use core::f32::consts::FRAC_1_PI;
use tandem_bvh::{Hit, Traversal};

/// Sets a bounce's sampler dimensions apart from its others.
const SUBSURFACE_DIMENSION: u32 = 1 << 28;
/// Upper bound on the probability of the walk, so that the reflections are not too rare.
const MAX_PROBABILITY: f32 = 0.92;
/// The walk keeps this much of its probability even in a highlight.
const MIN_SHARE_IN_HIGHLIGHT: f32 = 0.3;

/// The point at which a random walk starts, and the material's values there.
struct Entry {
    surface: SurfaceInteraction,
    /// The fraction of the light that the layers let in.
    fraction: Rgb,
    /// The fraction of that which should come out again, from a thick slab.
    color: Rgb,
    ggx: Ggx,
}

impl Path {
    /// Whether the path has just left a random walk, at its hit.
    #[inline(always)]
    pub(super) fn is_leaving_subsurface(&self, scene: &Scene) -> bool {
        scene.has_subsurface() && self.from.instance == PrimitiveId::SUBSURFACE.instance
    }

    /// Takes the path through its whole walk, if it has one. Returns the hit to shade, or `None` if the path is absorbed.
    #[inline(always)]
    pub fn scatter_under_surface(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        bvh: &impl Traversal,
        hit: Hit,
    ) -> Option<Hit> {
        let Some(mut walk) = self.start_walk(scene, frame, &hit) else { return Some(hit) };
        loop {
            let exit = walk.trace(scene, bvh);
            walk.advance(Crossing::of(exit));
            if walk.is_done() {
                return self.end_walk(scene, frame, &walk, hit, exit);
            }
        }
    }

    /// Picks between a walk under the surface at `hit` and the material's other lobes, and weights the throughput for that.
    #[inline(always)]
    pub fn start_walk(&mut self, scene: &Scene, frame: &Frame, hit: &Hit) -> Option<RandomWalk> {
        let material = material_at(scene, hit);
        let may_bounce = self.counted_bounces() < frame.max_bounces && self.has_diffuse_bounces_left(frame);
        if !(scene.materials.get(material).has_flag(Material::SUBSURFACE) && may_bounce) {
            return None;
        }
        let entry = self.enter_surface(scene, frame, hit)?;
        let probability = self.walk_probability(scene, &entry);
        let dimension = self.bounce() | SUBSURFACE_DIMENSION;
        if self.sampler.get_1d(dimension) >= probability {
            self.throughput *= rcp(1.0 - probability);
            return None;
        }
        let [u, v, u_length, u_hero] = self.sampler.get_2d_pair(dimension);
        let start = WalkStart {
            surface: entry.surface,
            primitive: PrimitiveId::of(hit),
            direction: self.entry_direction(&entry, scene.materials.get(material).medium.ior, [u, v]),
            throughput: mul(self.throughput, entry.fraction) * rcp(probability),
            roulette_scale: self.roulette.scale(),
            color: entry.color,
            u: [to_unit_float(u_hero), to_unit_float(u_length)],
            seed: self.sampler.hash_seed(dimension),
        };
        Some(RandomWalk::new(scene.materials.get(material).subsurface, &start))
    }

    /// It follows the albedos, but is lower where the light that shading would sample makes a highlight.
    #[inline(always)]
    fn walk_probability(&self, scene: &Scene, entry: &Entry) -> f32 {
        let diffuse = max_component(mul(entry.fraction, entry.color));
        let specular = 1.0 - max_component(entry.fraction) + 1e-6;
        let by_albedo = min(div(diffuse, diffuse + specular), MAX_PROBABILITY);

        let SurfaceInteraction { position, shading_normal, .. } = entry.surface;
        let context = LightSampleContext { position, bsdf_proxy: BsdfProxy::diffuse(shading_normal) };
        let [light_u, light_v, ..] = self.sampler.get_bounce_pair(self.bounce() + 1);
        let Some(pick) = scene.lights.pick(&context, [light_u, light_v]) else { return by_albedo };
        let Some(light) = sample_picked_light(scene, &pick, position) else { return by_albedo };
        let basis = Mat3::basis_around(shading_normal);
        let [wo, wi] = [basis.apply(-self.direction), basis.apply(light.direction)];
        if min(wo.z, wi.z) <= 0.0 {
            return by_albedo;
        }
        let scattered = diffuse * FRAC_1_PI;
        let by_light = div(scattered, mad(specular, entry.ggx.reflection_pdf(wo, wi), scattered));
        min(max(by_light, MIN_SHARE_IN_HIGHLIGHT * by_albedo), by_albedo)
    }

    /// Moves the path to where its walk has left, given the hit of the walk's last ray. Returns the hit to shade there, or
    /// `None` if the path is absorbed.
    #[inline(always)]
    pub fn end_walk(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        walk: &RandomWalk,
        entry: Hit,
        exit: Option<Hit>,
    ) -> Option<Hit> {
        self.throughput = walk.throughput;
        self.from = PrimitiveId::SUBSURFACE;
        let Some(exit) = exit.filter(|_| walk.has_left()) else { return self.is_alive().then_some(entry) };
        self.travel(scene, frame, entry.t);
        // Shading takes the side that a ray arrives on, so give it one that meets the exit head on from outside.
        let ray = walk.ray();
        let (local, ..) = LocalInteraction::from_hit(scene, &exit, ray.origin.into(), ray.direction.into());
        let surface = local.to_world(&scene.instances.get(exit.instance).transform, ray.direction.into());
        self.origin = surface.spawn_origin(true);
        self.direction = surface.normal;
        Some(Hit { t: dot(surface.position - self.origin, surface.normal), ..exit })
    }

    /// `None` where shading would do without the layers.
    #[inline(always)]
    fn enter_surface(&self, scene: &Scene, frame: &Frame, hit: &Hit) -> Option<Entry> {
        let (mut local, material, vertex_color, uv) =
            LocalInteraction::from_hit(scene, hit, self.origin, self.direction);
        let record = || scene.materials.get(material);
        if record().has_medium() && !self.is_in_front(scene, hit, &local) {
            return None;
        }
        let vertex_normal = local.shading_normal;
        let context = self.texture_context(scene, frame, hit, material, uv);
        let mut inputs = MaterialInputs::UNTEXTURED;
        if record().mapped != 0 {
            inputs = context.evaluate(&mut local, !Input::Emission.bit());
        }
        let Bsdf::Layered(mut layered) = record().bsdf else { return None };
        layered.base.color = mul(layered.base.color, mul(vertex_color, inputs.color));
        let layered = context.layered(layered, &inputs, &local, vertex_normal);
        Some(Entry {
            surface: self.surface(&local, &scene.instances.get(hit.instance).transform),
            fraction: layered.subsurface,
            color: layered.bsdf.base.color,
            ggx: layered.bsdf.base.ggx,
        })
    }

    /// Refracts the ray at a microfacet.
    #[inline(always)]
    fn entry_direction(&self, entry: &Entry, ior: f32, [u, v]: [u32; 2]) -> Vec3 {
        let basis = Mat3::basis_around(entry.surface.shading_normal);
        let wo = basis.apply(-self.direction);
        let normal = entry.ggx.sample_normal(vec3(wo.x, wo.y, max(wo.z, 1e-6)), [to_unit_float(u), to_unit_float(v)]);
        let glass = Glass::new(max(ior, 1.01), splat(1.0), Ggx::SMOOTH);
        let (_, refracted) = split_at_glass(&glass, -self.direction, basis.apply_transposed(normal));
        select(dot(refracted, entry.surface.normal) < 0.0, refracted, -entry.surface.normal)
    }
}
