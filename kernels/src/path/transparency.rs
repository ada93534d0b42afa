//! Alpha for a transparent background: how much of it shows through clear glass, and the shadows on shadow catchers.

use super::aov::split_at_glass;
use super::flags::PASSES_PANES;
use super::{HasRay, Path, PathVertex, ShadowRay};
use crate::frame::Frame;
use crate::guiding::GuidingCell;
use crate::light::LightSample;
use crate::material::{Bsdf, Diffuse};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::{LocalInteraction, is_shadow_catcher, material_at};
use tandem_bvh::{Hit, Traversal};

/// What a camera ray finds behind any clear glass.
pub struct SeeThrough {
    /// The fraction of the background that shows. The ray's colour is left out: see `Path::shade_miss`.
    pub transmittance: f32,
    /// Whether the ray went through any glass, which the other AOVs count as opaque.
    pub has_crossed_glass: bool,
    /// Where the path's ray hits a shadow catcher, if it has ended at one.
    pub shadow_catcher: Option<Hit>,
}

impl SeeThrough {
    /// What to add to [`Aov::Geometry`](super::Aov::Geometry).
    #[inline(always)]
    pub fn opacity_change(&self) -> Vec3 {
        vec3(0.0, 0.0, if self.has_crossed_glass { -self.transmittance } else { 0.0 })
    }
}

impl Path {
    /// Refracts a new camera path through clear glass, until it leaves the scene or meets a shadow catcher. `None` if it
    /// meets anything else. `primary_hit` is the first ray's result, if that is already known.
    #[inline(always)]
    pub fn see_through_glass(
        &mut self,
        scene: &Scene,
        bvh: &impl Traversal,
        frame: &Frame,
        mut primary_hit: Option<Option<Hit>>,
    ) -> Option<SeeThrough> {
        let frame = Frame { effects: 0, ..*frame };
        let mut has_crossed_glass = false;
        loop {
            let mut hit = match primary_hit.take() {
                Some(hit) => hit,
                None => self.filter().query(scene).trace::<false>(bvh, self.ray()),
            };
            if scene.has_sheets() {
                has_crossed_glass |= self.tint_by_thin_glass(scene, bvh, &mut hit);
            }
            let Some(surface_hit) = hit.filter(|hit| !is_shadow_catcher(scene, hit)) else {
                self.throughput = self.media.attenuate(&scene.materials, self.throughput, f32::MAX);
                let transmittance = min_component(self.throughput);
                return Some(SeeThrough { transmittance, has_crossed_glass, shadow_catcher: hit });
            };
            if !scene.materials.get(material_at(scene, &surface_hit)).has_medium() {
                return None;
            }
            let (local, bsdf) = self.shade_hit::<false>(scene, &frame, Some(surface_hit), &mut splat(0.0))?;
            let glass = bsdf.as_glass().filter(|_| bsdf.casts_caustics())?;
            let surface = self.surface(&local, &scene.instances.get(self.instance()).transform);
            let (reflectance, refracted) = split_at_glass(&glass, -self.direction, surface.shading_normal);
            if reflectance >= 1.0 {
                return None;
            }
            self.throughput = mul(self.throughput, glass.tint) * (1.0 - reflectance);
            self.origin = surface.spawn_origin(true);
            self.direction = refracted;
            self.media = glass.far_media;
            self.bounce_and_flags &= !PASSES_PANES;
            has_crossed_glass = true;
        }
    }

    /// A sample of [`Aov::Shadow`](super::Aov::Shadow) where the path's ray hits a shadow catcher. It takes one light sample
    /// and one cosine-weighted sky sample; the latter counts only in directions that light sampling never picks.
    #[inline(always)]
    pub fn sample_shadow_catcher(mut self, scene: &Scene, bvh: &impl Traversal, frame: &Frame, hit: &Hit) -> Vec3 {
        let (mut local, material, ..) = LocalInteraction::from_hit(scene, hit, self.origin, self.direction);
        self.bounce_and_flags = 1 | Self::flags_after_diffuse(frame);
        let transmittance = min_component(core::mem::replace(&mut self.throughput, splat(1.0)));
        self.leave(scene, hit, &mut local);
        let surface = self.surface(&local, &scene.instances.get(hit.instance).transform);
        let bsdf = scene.materials.get(material).bsdf;
        let vertex = PathVertex {
            surface,
            bsdf: Bsdf::Diffuse(Diffuse { color: bsdf.albedo() }),
            samples: self.draw_samples(),
            cell: GuidingCell::NONE,
        };
        let light_sample = match self.pick_light(scene, &vertex) {
            Some(pick) => self.sample_light(scene, &vertex, &pick),
            None => LightSample::NONE,
        };
        let mut light_ray = self.make_shadow_ray(&vertex, &LightSample { pdf: f32::INFINITY, ..light_sample });
        if light_ray.is_below_horizon() {
            light_ray.radiance = splat(0.0);
        }
        let scatter_sample = self.sample_direction(&vertex, 0);
        self.scatter(1.0, &vertex, &scatter_sample, 0);
        let (sky, sky_pdf) = scene.lights.sky.evaluate(&scene.textures, self.direction);
        let radiance = mul(sky, self.throughput) * f32::from(sky_pdf == 0.0);
        let mut shadow = vec3(1.0, 0.0, 0.0);
        for is_sky in set_bits(u32::from(light_ray.has_contribution()) | u32::from(max_component(radiance) > 0.0) << 1)
        {
            let ray = if is_sky == 0 {
                light_ray
            } else {
                ShadowRay { ray: self.ray(), filter: self.filter(), radiance, pixel: 0 }
            };
            let is_blocked = ray.filter.query(scene).trace::<true>(bvh, ray.ray).is_some();
            let mut transmitted = ray;
            if scene.has_sheets() && !is_blocked {
                transmitted.cross_thin_glass(scene, bvh);
            }
            let unoccluded = luminance(ray.radiance);
            shadow += vec3(
                0.0,
                unoccluded,
                if is_blocked { unoccluded } else { unoccluded - luminance(transmitted.radiance) },
            );
        }
        shadow * transmittance
    }
}
