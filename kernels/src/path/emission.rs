//! The light that a path's ray finds: emissive surfaces, analytic lights, the sky, and the background that may replace it.

use super::flags::DISPERSED;
use super::{HasRay, Path, add_radiance, mis_weight};
use crate::features::Feature;
use crate::frame::Frame;
use crate::light::tree::LightSampleContext;
use crate::light::{AreaLight, LightKind, Lights, SkyLocation};
use crate::material::DELTA_PDF;
use crate::math::*;
use crate::scene::Scene;
use bytemuck::Zeroable;
use tandem_bvh::{Hit, Ray};

impl Path {
    /// The BSDF sampling half of the MIS estimator: `beta * Le * p_bsdf^2 / (p_bsdf^2 + p_light^2)`.
    #[inline(always)]
    fn mis_contribution(&self, radiance: Rgb, light_pdf: f32) -> Rgb {
        mul(self.throughput, radiance) * mis_weight(self.pdf, light_pdf)
    }

    #[inline(always)]
    pub(super) fn light_context(&self) -> LightSampleContext {
        LightSampleContext { position: self.origin, bsdf_proxy: self.bsdf_proxy }
    }

    /// Whether photons carry the light of this radiance in place of the path.
    #[inline(always)]
    fn leaves_to_photons(&self, scene: &Scene, radiance: f32) -> bool {
        self.is_caustic(scene) && scene.resources.photons.covers(radiance)
    }

    /// Whether an indirect-only bake leaves out what the path's ray finds, by `effect`.
    #[inline(always)]
    pub(super) fn is_direct_excluded(&self, frame: &Frame, effect: u32) -> bool {
        frame.has(effect) && self.bounce() == 1
    }

    /// Adds the light of an emissive surface: the material's `emission`, times its `texture` at the hit. AOVs, whose rays
    /// are all specular, do without MIS.
    #[inline(always)]
    pub(super) fn add_surface_emission<const IS_FULL: bool>(
        &self,
        scene: &Scene,
        hit: &Hit,
        emission: Rgb,
        texture: Rgb,
        sum: &mut Rgb,
    ) {
        let instance = scene.instances.get(hit.instance);
        if IS_FULL && self.leaves_to_photons(scene, luminance(emission)) && Lights::samples_shape(instance.shape) {
            return;
        }
        let needs_mis = IS_FULL && Feature::LocalLights.is_on() && self.pdf != DELTA_PDF;
        let light_pdf =
            if needs_mis { scene.lights.pdf(&instance, hit, &self.light_context(), self.direction) } else { 0.0 };
        add_radiance(sum, self.mis_contribution(mul(emission, texture), light_pdf));
    }

    /// Adds the light of the analytic lights that the ray passes through before `t_max`.
    #[inline(always)]
    pub(super) fn add_analytic_lights<const IS_FULL: bool>(
        &self,
        scene: &Scene,
        frame: &Frame,
        t_max: f32,
        sum: &mut Rgb,
    ) {
        // Among media, each light needs its own transmittance. `sample_ray_emission` finds that.
        if !(IS_FULL && scene.has_media()) {
            self.for_each_analytic_light::<IS_FULL>(
                scene,
                frame,
                t_max,
                #[inline(always)]
                |t, radiance| add_radiance(sum, self.media.attenuate(&scene.materials, radiance, t)),
            );
        }
    }

    /// Calls `visit` with the distance to each of those lights, and what it adds to the pixel through a vacuum.
    #[inline(always)]
    pub(super) fn for_each_analytic_light<const IS_FULL: bool>(
        &self,
        scene: &Scene,
        frame: &Frame,
        t_max: f32,
        mut visit: impl FnMut(f32, Rgb),
    ) {
        if !(Feature::AdvancedLights.is_on() && Feature::LocalLights.is_on()) || scene.lights.analytic.is_empty() {
            return;
        }
        scene.lights.for_each_analytic::<IS_FULL>(
            &scene.textures,
            &Ray { t_max, ..self.ray() },
            #[inline(always)]
            |analytic, hit| {
                let light = || scene.lights.all.get(analytic.light).0;
                let is_hidden = match light() {
                    LightKind::Area(area) => self.bounce() == 0 && area.flags & AreaLight::SEEN_BY_CAMERA == 0,
                    _ => self.bounce() == 0 || self.is_direct_excluded(frame, Frame::PUNCTUAL_INDIRECT_ONLY),
                };
                if is_hidden || (IS_FULL && self.leaves_to_photons(scene, light().nominal_radiance())) {
                    return;
                }
                let mut light_pdf = 0.0;
                if IS_FULL && self.pdf != DELTA_PDF {
                    light_pdf = hit.pdf * scene.lights.pick_probability(&self.light_context(), analytic.tree_slot).1;
                }
                visit(hit.distance, self.mis_contribution(hit.radiance, light_pdf));
            },
        );
    }

    /// The point of the sky's image that the ray is heading for. It is zero if the sky has no image.
    #[inline(always)]
    pub(super) fn sky_location(&self, scene: &Scene) -> SkyLocation {
        if scene.lights.sky.has_image() { scene.lights.sky.locate(self.direction) } else { SkyLocation::zeroed() }
    }

    /// Adds the radiance of the sky and the suns, or of the background, along a ray that hit nothing.
    #[inline(always)]
    pub(super) fn shade_miss(&mut self, scene: &Scene, frame: &Frame, location: SkyLocation, sum: &mut Rgb) {
        self.throughput = self.media.attenuate(&scene.materials, self.throughput, f32::MAX);
        let is_background = frame.has(Frame::BACKGROUNDS) && self.sees_background();
        if is_background && frame.has(Frame::TRANSPARENT) {
            // Alpha stands for the grey part of what glass lets through. The rest keeps the colour of tinted glass.
            let colored = self.throughput - splat(min_component(self.throughput));
            self.throughput = select(self.has_any(DISPERSED), splat(0.0), colored);
            if !self.is_alive() {
                return;
            }
        }
        if is_background && frame.has(Frame::BACKGROUND_COLOR) {
            return add_radiance(sum, mul(self.throughput, frame.background));
        }
        let is_blurred = is_background && frame.has(Frame::BACKGROUND_BLUR);
        let needs_pdf = self.pdf != DELTA_PDF || self.is_caustic(scene);
        let sky = if needs_pdf { scene.lights.sky } else { scene.lights.sky.unsampled() };
        let sky = if is_blurred { sky.blurred() } else { sky };
        let mut add_light = |radiance: Rgb, light_pdf: f32| {
            if !(self.leaves_to_photons(scene, luminance(radiance)) && light_pdf > 0.0) {
                add_radiance(sum, self.mis_contribution(radiance, light_pdf));
            }
        };
        let (radiance, light_pdf) = sky.evaluate(&scene.textures, location);
        add_light(radiance, light_pdf);
        // A sharp sun would look wrong in a blurred sky.
        if !is_blurred && !self.is_direct_excluded(frame, Frame::PUNCTUAL_INDIRECT_ONLY) {
            scene.lights.for_each_sun(self.direction, self.bounce() == 0, add_light);
        }
    }
}
