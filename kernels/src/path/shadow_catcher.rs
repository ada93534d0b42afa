//! Estimates the shadow on a shadow catcher, for a transparent background.

use super::{HasRay, Path, PathVertex, ShadowRay};
use crate::frame::Frame;
use crate::guiding::GuidingCell;
use crate::light::LightSample;
use crate::material::{Bsdf, Diffuse};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::LocalInteraction;
use tandem_bvh::{Hit, Traversal};

/// The two rays that sample a shadow catcher's shadow.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum CatcherRay {
    ToLight,
    /// It is cosine-weighted, and counts only in directions that light sampling never picks.
    ToSky,
}

impl Path {
    /// One ray's share of [`Aov::Shadow`](super::Aov::Shadow), where the path's own ray hits a shadow catcher.
    #[inline(always)]
    pub fn sample_shadow_catcher(
        mut self,
        scene: &Scene,
        bvh: &impl Traversal,
        frame: &Frame,
        hit: &Hit,
        kind: CatcherRay,
    ) -> Vec3 {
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
        let mut ray = match kind {
            CatcherRay::ToLight => {
                let light = self.pick_light(scene, &vertex).map_or(
                    LightSample::NONE,
                    #[inline(always)]
                    |pick| self.sample_light(scene, &vertex, &pick),
                );
                self.make_shadow_ray(&vertex, &LightSample { pdf: f32::INFINITY, ..light })
            }
            CatcherRay::ToSky => {
                let scatter_sample = self.sample_direction::<false>(&vertex, None);
                self.scatter(1.0, &vertex, &scatter_sample, 0);
                let (sky, sky_pdf) =
                    scene.lights.sky.evaluate(&scene.textures, scene.lights.sky.locate(self.direction));
                let radiance = mul(sky, self.throughput) * f32::from(sky_pdf == 0.0);
                ShadowRay { ray: self.ray(), filter: self.filter(), radiance, pixel: 0 }
            }
        };

        let unoccluded = if ray.is_below_horizon() { 0.0 } else { luminance(ray.radiance) };
        if unoccluded == 0.0 || ray.filter.query(scene).trace::<true>(bvh, ray.ray).is_some() {
            ray.radiance = splat(0.0);
        } else {
            ray.attenuate(scene, bvh);
        }
        vec3(f32::from(kind == CatcherRay::ToLight), unoccluded, unoccluded - luminance(ray.radiance)) * transmittance
    }
}
