//! Shading a ray's hit or miss: adds emitted light with its MIS weight, and builds the BSDF from the material's
//! textures.

use super::bake::lookup_lightmap;
use super::{GLASS_BOUNCE, HasRay, Path, add_radiance, mis_weight};
use crate::features::Feature;
use crate::frame::{Frame, Mode};
use crate::instance::{Instance, PrimitiveId};
use crate::light::tree::LightSampleContext;
use crate::material::{Bsdf, BsdfFlags, Bxdf, DELTA_PDF, Ggx, Input, Material, Mirror, SmoothGlass};
use crate::material_inputs::{MaterialInputs, TextureEvalContext};
use crate::math::*;
use crate::sampler::{hash, to_unit_float};
use crate::scene::Scene;
use crate::surface::LocalInteraction;
use crate::thin_glass;
use tandem_bvh::{Hit, Ray, Traversal};

/// A bounce sampled with a lower pdf than this counts as diffuse.
const DIFFUSE_PDF_THRESHOLD: f32 = 4.0;
/// Spread angle of the ray cone after a diffuse bounce, in radians.
const DIFFUSE_SPREAD: f32 = 0.05;
/// Minimum GGX alpha after a diffuse bounce, with [`Frame::CAUSTIC_BLUR`].
const CAUSTIC_BLUR_ALPHA: f32 = 0.16;
/// Spread of a camera ray's cone, in pixels. It is below 1 because jittering the samples already filters.
const CAMERA_SPREAD: f32 = 0.5;

impl Path {
    /// Takes the ray through the thin glass in front of `hit`. Each sheet reflects it with probability equal to its
    /// reflectance, or else tints the throughput. Returns the hit on the sheet that reflects, if any.
    #[inline(always)]
    pub fn cross_thin_glass(&mut self, scene: &Scene, bvh: &impl Traversal, hit: Option<Hit>) -> Option<Hit> {
        let mut u = self.sampler.get_1d(!self.bounce);
        let mut reflected_at = None;
        let ray = Ray { t_max: hit.map_or(f32::MAX, |hit| hit.t), ..self.ray() };
        thin_glass::for_each_crossing::<true>(
            scene,
            bvh,
            ray,
            self.from,
            #[inline(always)]
            |sheet| {
                if u < sheet.reflectance {
                    reflected_at = Some(sheet.hit);
                } else {
                    u = div(u - sheet.reflectance, 1.0 - sheet.reflectance);
                    self.throughput = mul(self.throughput, sheet.tint);
                    self.from = PrimitiveId::THIN_GLASS;
                }
                reflected_at.is_none()
            },
        );
        reflected_at
    }

    /// Adds the light emitted at the hit (or by the sky, on a miss) to `sum`. Returns the interaction and its BSDF, or
    /// `None` if the path ends here. AOVs do without layers and dispersion, which spares a GPU their code.
    #[inline(always)]
    pub fn shade_hit<const WITH_LAYERS: bool>(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        hit: Option<Hit>,
        sum: &mut Rgb,
    ) -> Option<(LocalInteraction, Bsdf)> {
        let is_background_hidden =
            frame.has(Frame::TRANSPARENT) && self.bounce == 0 && self.from.instance == crate::NONE;
        let is_excluded = |effect: u32| frame.has(effect) && self.bounce == 1;
        let skips_emission = is_excluded(Frame::INDIRECT_ONLY);
        let skips_suns = is_excluded(Frame::PUNCTUAL_INDIRECT_ONLY);
        let Some(hit) = hit else {
            if !is_background_hidden && !skips_emission {
                self.shade_miss(scene, skips_suns, sum);
            }
            return None;
        };
        // The material and the instance are fetched at each use: a copy held across a branch would be spilled whole.
        let (mut local, material, vertex_color, uv) =
            LocalInteraction::from_hit(scene, &hit, self.origin, self.direction);
        let record = || scene.materials.get(material);
        if is_background_hidden && record().has_flag(Material::SHADOW_CATCHER) {
            return None;
        }
        self.throughput = self.media.attenuate(&scene.materials, self.throughput, hit.t);
        if frame.has(Frame::MIPMAPS | Frame::CAUSTIC_BLUR | Frame::SPLIT) {
            self.propagate_cone(frame, hit.t);
        }
        let mut inputs = MaterialInputs::UNTEXTURED;
        let vertex_normal = local.shading_normal;
        let direction = self.direction;
        let cone_width = if frame.has(Frame::MIPMAPS) { self.cone_width.abs() } else { 0.0 };
        let random_seed = self.filter().alpha_seed;
        let context = || {
            let u_level = to_unit_float(hash(hash(random_seed) ^ 0x9e37_79b9));
            TextureEvalContext { scene, hit: &hit, material, uv, direction, cone_width, u_level }
        };
        let has_advanced_textures = Feature::AdvancedTextures.is_on()
            && record().mapped != 0
            && (record().has_flag(Material::ADVANCED_TEXTURES) || cone_width > 0.0);
        if has_advanced_textures {
            // Skip normal and bump maps after a diffuse bounce, where the wide cone would filter them away.
            let skipped = if cone_width > 0.0 && self.cone_width < 0.0 { Input::NORMAL_BITS } else { 0 };
            let unused = if WITH_LAYERS { 0 } else { Input::Specular.bit() };
            inputs = context().evaluate(&mut local, !(skipped | unused));
        } else if Feature::Textures.is_on() && record().mapped != 0 {
            inputs.color = scene.textures.look_up(&record().map(Input::Color), uv);
        }
        let to_local = || scene.instances.get(hit.instance).transform.to_local;
        if record().emits() && !skips_emission && local.is_front_facing(&to_local(), direction) {
            let instance = scene.instances.get(hit.instance);
            let light_context = LightSampleContext { position: self.origin, bsdf_proxy: self.bsdf_proxy };
            let needs_mis = Feature::LocalLights.is_on() && self.pdf != DELTA_PDF;
            let light_pdf = if needs_mis { scene.lights.pdf(&instance, &hit, &light_context, direction) } else { 0.0 };
            let radiance = mul(record().emission, inputs.emission_with(&record(), vertex_color));
            add_radiance(sum, self.mis_contribution(radiance, light_pdf));
        }

        let mut bsdf = record().bsdf;
        bsdf.tint(mul(vertex_color, inputs.color));
        let mut transmission = record().transmission;
        if let Bsdf::Layered(layered) = bsdf
            && Feature::Layered.is_on()
        {
            // The layers are on the outside of a solid.
            let is_solid = record().has_medium();
            if !WITH_LAYERS || (is_solid && !local.is_front_facing(&to_local(), direction)) {
                bsdf = Bsdf::Principled(layered.without_layers());
                transmission = if is_solid { transmission } else { 0.0 };
            }
        }
        match &mut bsdf {
            Bsdf::Black => return None,
            // Thin glass is only shaded when `cross_thin_glass` has chosen reflection.
            Bsdf::Glass(_) if Feature::ThinGlass.is_on() && record().has_flag(Material::THIN_GLASS) => {
                bsdf = Bsdf::Mirror(Mirror { color: splat(1.0) });
            }
            Bsdf::Glass(glass) if has_advanced_textures => {
                glass.ggx = glass.ggx.scaled(inputs.roughness);
            }
            Bsdf::Metal(metal) if has_advanced_textures => metal.ggx = metal.ggx.scaled(inputs.roughness),
            &mut Bsdf::Principled(principled) if Feature::Principled.is_on() => {
                bsdf = inputs.resolve_principled(
                    principled,
                    transmission,
                    #[inline(always)]
                    || self.lobe_sample(),
                );
            }
            &mut Bsdf::Layered(layered) if WITH_LAYERS && Feature::Layered.is_on() => {
                let layered = context().layered(layered, &inputs, &local, vertex_normal);
                bsdf = self.resolve_layered(&layered, record().has_medium());
            }
            // Neither can get here. Saying so removes their code from a GPU's kernels.
            Bsdf::Layered(_) | Bsdf::SmoothGlass(_) => return None,
            _ => {}
        }
        // A lightmap already holds all the light that arrives here, so the path ends.
        if has_advanced_textures
            && record().mapped & Input::Lightmap.bit() != 0
            && !frame.has(Frame::TEXELS)
            && bsdf.flags().contains(BsdfFlags::DIFFUSE)
            && let Some(baked) = lookup_lightmap(scene, &hit, material, &local)
        {
            add_radiance(sum, mul(mul(self.throughput, bsdf.diffuse_color()), baked));
            return None;
        }
        if let (true, Bsdf::Glass(glass)) = (Feature::Glass.is_on(), &mut bsdf) {
            let is_entering = local.is_front_facing(&to_local(), direction);
            let is_boundary = self.resolve_media(scene, glass, material, is_entering);
            if WITH_LAYERS && Feature::Layered.is_on() && is_boundary && record().dispersion > 0.0 {
                self.disperse(glass, record().medium.ior, record().dispersion, is_entering);
            }
        }
        if frame.has(Frame::TEXTBOOK) {
            bsdf.map_roughness(Ggx::single_scattering);
        }
        if frame.has(Frame::CAUSTIC_BLUR) && self.cone_width < 0.0 {
            bsdf.regularize(CAUSTIC_BLUR_ALPHA);
        }
        if frame.uses_fast_modes() {
            if matches!(frame.mode, Mode::Whitted) && self.pdf != DELTA_PDF {
                return None;
            }
            bsdf.simplify(frame.mode);
        }
        if let Bsdf::Glass(glass) = bsdf
            && Feature::Glass.is_on()
            && (!Feature::RoughGlass.is_on() || glass.is_specular())
        {
            bsdf = Bsdf::SmoothGlass(SmoothGlass(glass));
        }

        let is_free = Feature::Glass.is_on()
            && record().has_medium()
            && self.bounce > 0
            && self.bounce / GLASS_BOUNCE < frame.glass_bounces;
        self.bounce += if is_free { GLASS_BOUNCE } else { 1 };
        self.leave(scene, &hit, &mut local);
        (self.counted_bounces() <= frame.max_bounces).then_some((local, bsdf))
    }

    /// Makes the next rays ignore the hit. Those that ignore a whole flat mesh need not start clear of its triangles' error.
    #[inline(always)]
    pub(super) fn leave(&mut self, scene: &Scene, hit: &Hit, local: &mut LocalInteraction) {
        let is_flat = scene.instances.get(hit.instance).has(Instance::FLAT);
        self.from = if is_flat { PrimitiveId::all_of(hit.instance) } else { PrimitiveId::of(hit) };
        local.error_scale *= f32::from(!is_flat);
    }

    /// Adds the radiance of the sky and the suns along a ray that hit nothing.
    #[inline(always)]
    fn shade_miss(&self, scene: &Scene, skips_suns: bool, sum: &mut Rgb) {
        let mut add_light = |radiance: Rgb, light_pdf: f32| {
            add_radiance(
                sum,
                self.mis_contribution(self.media.attenuate(&scene.materials, radiance, f32::MAX), light_pdf),
            );
        };
        let (radiance, light_pdf) = scene.lights.sky.evaluate(&scene.textures, self.direction);
        add_light(radiance, light_pdf);
        if !skips_suns {
            scene.lights.for_each_sun(self.direction, add_light);
        }
    }

    /// Widens the ray cone over `distance`, ignoring surface curvature: Akenine-Möller et al., "Texture Level of Detail
    /// Strategies for Real-Time Ray Tracing" (2019).
    #[inline(always)]
    fn propagate_cone(&mut self, frame: &Frame, distance: f32) {
        let is_diffuse = self.cone_width < 0.0 || self.pdf < DIFFUSE_PDF_THRESHOLD;
        let pixel_spread = div(2.0 * CAMERA_SPREAD * frame.camera.tan_half_fov, frame.height as f32);
        let width = mad(distance, if is_diffuse { DIFFUSE_SPREAD } else { pixel_spread }, self.cone_width.abs());
        self.cone_width = if is_diffuse { -width } else { width };
    }

    /// The BSDF sampling half of the MIS estimator: `beta * Le * p_bsdf^2 / (p_bsdf^2 + p_light^2)`.
    #[inline(always)]
    fn mis_contribution(&self, radiance: Rgb, light_pdf: f32) -> Rgb {
        mul(self.throughput, radiance) * mis_weight(self.pdf, light_pdf)
    }
}
