//! Subsurface scattering, by a random walk inside the instance that a ray has hit: Chiang et al., "Practical and
//! Controllable Subsurface Scattering for Production Path Tracing" (2016).
//!
//! The walk runs before shading, and replaces the path's hit with the point where it leaves. That is shaded as white and
//! diffuse, so the whole walk counts as one bounce.

use super::Path;
use super::aov::split_at_glass;
use crate::exponential::{sample_optical_depth, transmittance};
use crate::frame::Frame;
use crate::instance::PrimitiveId;
use crate::material::dispersion::pick_channel;
use crate::material::{Bsdf, Ggx, Glass, HenyeyGreenstein, Input, Material};
use crate::material_inputs::MaterialInputs;
use crate::math::*;
use crate::sampler::{RandomStream, to_unit_float};
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction, material_at};
use crate::tracking::boundary::{Boundary, MIN_SEPARATION};
use crate::volume::Volume;
use tandem_bvh::{Hit, Ray, Traversal};

/// Sets a bounce's sampler dimensions apart from its others.
const SUBSURFACE_DIMENSION: u32 = 1 << 28;
/// Upper bound on the probability of the walk, so that the reflections are not too rare.
const MAX_PROBABILITY: f32 = 0.9;
/// A walk that takes more steps than these leaves where it entered, so that its light is not lost.
const MAX_STEPS: u32 = 256;
const MAX_STEPS_IF_OPEN: u32 = 16;
/// The walk plays Russian roulette below this throughput.
const ROULETTE_WEIGHT: f32 = 0.5;

/// The point at which a random walk starts, and the material's values there.
struct Entry {
    surface: SurfaceInteraction,
    /// The fraction of the light that the layers let in.
    fraction: Rgb,
    /// The fraction of that which should come out again, from a thick slab.
    color: Rgb,
    ggx: Ggx,
}

/// How a walk ends.
struct Exit {
    weight: Rgb,
    /// The last ray and its hit, or `None` to leave at the entry.
    crossing: Option<(Ray, Hit)>,
}

/// The single-scattering albedo with which a thick slab has this colour: van de Hulst's formula, as inverted by Kulla and
/// Conty, "Revisiting Physically Based Shading at Imageworks" (2017).
#[inline(always)]
fn single_scattering_albedo(color: f32, anisotropy: f32) -> f32 {
    let color = clamp(color, 0.0, 1.0);
    let s = mad(4.208_63, color, 4.097_12) - sqrt(mad(mad(17.712_6, color, 41.680_8), color, 9.592_17));
    clamp(div(mad(-s, s, 1.0), mad(-anisotropy * s, s, 1.0)), 0.0, 1.0)
}

impl Path {
    /// Whether the path has just left a random walk, at its hit.
    #[inline(always)]
    pub(super) fn is_leaving_subsurface(&self, scene: &Scene) -> bool {
        scene.has_subsurface() && self.from.instance == PrimitiveId::SUBSURFACE.instance
    }

    /// Picks between a walk under the surface at `hit` and the material's other lobes, and weights the throughput for that.
    /// Returns the hit to shade, or `None` if the walk has absorbed the path.
    #[inline(always)]
    pub fn scatter_under_surface(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        bvh: &impl Traversal,
        hit: Hit,
    ) -> Option<Hit> {
        let material = material_at(scene, &hit);
        if !scene.materials.get(material).has_flag(Material::SUBSURFACE) || self.counted_bounces() >= frame.max_bounces
        {
            return Some(hit);
        }
        let Some(entry) = self.enter_surface(scene, frame, &hit) else { return Some(hit) };
        let diffuse = max_component(mul(entry.fraction, entry.color));
        let probability = min(div(diffuse, diffuse + 1.0 - max_component(entry.fraction) + 1e-6), MAX_PROBABILITY);
        if self.sampler.get_1d(self.bounce() | SUBSURFACE_DIMENSION) >= probability {
            self.throughput *= rcp(1.0 - probability);
            return Some(hit);
        }
        self.throughput = mul(self.throughput, entry.fraction) * rcp(probability);

        let Exit { weight, crossing } = self.walk(scene, bvh, &hit, material, &entry);
        self.throughput = mul(self.throughput, weight);
        self.from = PrimitiveId::SUBSURFACE;
        let Some((ray, exit)) = crossing else { return self.is_alive().then_some(hit) };
        self.throughput = self.media.attenuate(&scene.materials, self.throughput, hit.t);
        if frame.has(Frame::MIPMAPS | Frame::CAUSTIC_BLUR | Frame::SPLIT) {
            self.propagate_cone(frame, hit.t);
        }
        // Shading takes the side that a ray arrives on, so give it one that meets the exit head on from outside.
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

    /// Each step's length follows one channel, with MIS between them.
    ///
    /// If nothing lies behind the entry, the mesh is open and walks would get lost. Such a walk is short and absorbs
    /// nothing, and takes the surface's colour as it is.
    #[inline(always)]
    fn walk(&self, scene: &Scene, bvh: &impl Traversal, hit: &Hit, material: u32, entry: &Entry) -> Exit {
        let record = || scene.materials.get(material);
        let extinction = record().subsurface.extinction;
        let phase = HenyeyGreenstein { g: record().subsurface.anisotropy };
        let invert = |color: f32| single_scattering_albedo(color, phase.g);
        let mut albedo = vec3(invert(entry.color.x), invert(entry.color.y), invert(entry.color.z));
        let includes = |material: u32| scene.materials.get(material).has_flag(Material::SUBSURFACE);
        let mut boundary = Boundary { scene, instance: hit.instance, includes, from: PrimitiveId::of(hit), t_min: 0.0 };
        let mut random = RandomStream::new(self.sampler.hash_seed(self.bounce() | SUBSURFACE_DIMENSION));
        let mut origin = entry.surface.spawn_origin(true);
        let [u, v, u_length, u_hero] = self.sampler.get_2d_pair(self.bounce() | SUBSURFACE_DIMENSION);
        let mut direction = self.entry_direction(entry, record().medium.ior, [u, v]);
        let mut weight = splat(1.0);
        let mut max_steps = MAX_STEPS;
        // The number of the mesh's shells that the walk is inside, which is above 1 where it intersects itself.
        let mut depth = 1;
        let mut steps = 0;
        while steps < max_steps {
            let is_first = steps == 0;
            steps += 1;
            let importance = mul(self.throughput, weight);
            let mut next = |first: u32| if is_first { to_unit_float(first) } else { random.next_f32() };
            let (hero, _) = pick_channel(importance, next(u_hero));
            let length = div(sample_optical_depth(next(u_length)), component(extinction, hero));
            let t_max = if is_first { Volume::MAX_DISTANCE } else { length };
            let ray = Ray { origin: origin.into(), direction: direction.into(), t_max };
            let crossing = boundary.next_crossing(bvh, &ray);
            let crossing_within = crossing.filter(|crossing| crossing.t < length);

            let distance = crossing_within.map_or(length, |crossing| crossing.t);
            let mut value = transmittance(extinction, distance);
            value = select(crossing_within.is_some(), value, mul(value, extinction));
            weight = mul(weight, value) * div(3.0 * mean(importance), dot(importance, value));
            if is_first && crossing.is_none() {
                weight = mul(weight, entry.color);
                albedo = splat(1.0);
                max_steps = MAX_STEPS_IF_OPEN;
            }

            boundary.from = PrimitiveId::NONE;
            if let Some(crossing) = crossing_within {
                depth += if crossing.is_front == entry.surface.is_front() { 1 } else { -1 };
                if depth == 0 {
                    return Exit { weight, crossing: Some((ray, crossing)) };
                }
                boundary.from = PrimitiveId::of(&crossing);
                origin = scale_add(direction, distance * (1.0 + MIN_SEPARATION), origin);
                continue;
            }
            origin = scale_add(direction, distance, origin);
            direction = phase.sample(direction, [random.next_f32(), random.next_f32()]);
            weight = mul(weight, albedo);
            let survival = max_component(mul(self.throughput, weight)) * self.roulette_scale * (1.0 / ROULETTE_WEIGHT);
            if survival < 1.0 {
                if random.next_f32() >= survival {
                    return Exit { weight: splat(0.0), crossing: None };
                }
                weight *= rcp(survival);
            }
        }
        Exit { weight, crossing: None }
    }
}
