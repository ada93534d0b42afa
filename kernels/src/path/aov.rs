//! AOVs (the G-buffer): what the camera sees apart from lighting, for the denoiser, AOV output and alpha.

use super::{HasRay, Path, PathVertex, ShadowRay};
use crate::features::Feature;
use crate::frame::{Frame, Layer};
use crate::guiding::GuidingCell;
use crate::indexed_enum::indexed_enum;
use crate::instance::{PrimitiveId, Shape};
use crate::light::LightSample;
use crate::material::{Bsdf, Diffuse, Material, SmoothGlass};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction, material_at};
use crate::thin_glass;
use tandem_bvh::{Hit, Ray, Traversal};

/// Max mirror and glass bounces that an AOV ray follows.
const MAX_SPECULAR_BOUNCES: u32 = 6;
/// Surfaces with a lower GGX alpha than this count as specular.
const MAX_SPECULAR_ALPHA: f32 = 0.011;

indexed_enum! {
    /// The planes of the G-buffer [`Layer`]. Rays continue through mirrors and glass, so that the
    /// denoiser keeps the edges and textures seen in them.
    #[derive(Clone, Copy)]
    pub enum Aov {
        /// Includes emission that is seen through mirrors and glass.
        Albedo,
        Normal,
        /// Directly visible emission.
        Emission,
        /// World-space offset from the point to its position in the previous frame.
        Motion,
        /// `(1 / depth, is specular, is opaque)`. Depth continues through flat mirrors, to the virtual image.
        Geometry,
        /// For a shadow catcher: `(1, unoccluded luminance, occluded part of that)`.
        Shadow,
    }
}

const _: () = assert!(Layer::GBuffer.planes() as usize == Aov::COUNT);

/// Which of reflection and refraction an AOV ray follows at glass.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum AovLobe {
    /// The stronger one.
    Dominant,
    Minor,
}

/// The result of [`Path::trace_aovs`].
pub struct AovOutcome {
    pub rays: u32,
    /// Whether the first surface has a significant minor lobe that is yet to be followed. If so, trace a fresh copy of the
    /// path with [`AovLobe::Minor`], to add that lobe's albedo.
    pub needs_minor_lobe: bool,
}

/// What one segment of an AOV path hit.
#[derive(Default)]
struct AovHit {
    emission: Rgb,
    albedo: Rgb,
    normal: Vec3,
    /// `min(F, 1 - F)` for glass: the weight of the weaker of reflection and refraction.
    minor_weight: f32,
    is_surface: bool,
    is_specular: bool,
    is_flat: bool,
}

#[inline(always)]
fn is_shadow_catcher(scene: &Scene, hit: &Hit) -> bool {
    scene.materials.get(material_at(scene, hit)).has_flag(Material::SHADOW_CATCHER)
}

impl Path {
    /// Continues the ray at a specular surface, along `lobe`. Returns the minor
    /// lobe's weight, or `None` if the surface is not specular.
    #[inline(always)]
    fn follow_specular(&mut self, surface: &SurfaceInteraction, bsdf: &Bsdf, lobe: AovLobe) -> Option<f32> {
        let normal = surface.shading_normal;
        let view = -self.direction;
        let cos = max(dot(view, normal), 1e-6);
        let mut direction = reflect(view, normal);
        let mut refracts = false;
        let mut minor_weight = 0.0;
        let weight = match *bsdf {
            Bsdf::Mirror(mirror) => mirror.color,
            Bsdf::Metal(metal) if metal.ggx.alpha() < MAX_SPECULAR_ALPHA => metal.reflectance(cos),
            Bsdf::Principled(principled)
                if principled.metallic > 0.9 && principled.ggx.alpha() < MAX_SPECULAR_ALPHA =>
            {
                principled.color
            }
            Bsdf::Glass(glass) | Bsdf::SmoothGlass(SmoothGlass(glass)) if glass.ggx.alpha() < MAX_SPECULAR_ALPHA => {
                let (reflectance, cos_t) = glass.fresnel(cos);
                let inv_eta = rcp(glass.ior);
                refracts = (reflectance > 0.5) == (lobe == AovLobe::Minor);
                minor_weight = min(reflectance, 1.0 - reflectance);
                if refracts {
                    direction = normalize(scale_add(normal, mad(cos, inv_eta, -cos_t), view * -inv_eta));
                    self.media = glass.far_media;
                }
                select(refracts, glass.tint * (1.0 - reflectance), splat(reflectance))
            }
            _ => return None,
        };
        self.origin = surface.spawn_origin(refracts);
        self.direction = direction;
        self.throughput = mul(self.throughput, weight);
        Some(minor_weight)
    }

    /// Shades the hit, and [continues](Self::follow_specular) if it is specular. A GPU inlines it late, so that it adds
    /// no loop-carried values.
    #[cfg_attr(target_arch = "nvptx64", inline)]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    fn shade_aov(&mut self, scene: &Scene, frame: &Frame, hit: Option<Hit>, lobe: AovLobe) -> AovHit {
        let mut aov = AovHit::default();
        let Some((local, bsdf)) = self.shade_hit::<false>(scene, frame, hit, &mut aov.emission) else { return aov };
        let instance = scene.instances.get(self.instance());
        let surface = self.surface(&local, &instance.transform);
        let minor_weight = self.follow_specular(&surface, &bsdf, lobe);
        let distorts = !matches!(instance.shape, Shape::Mesh(_) | Shape::Plane) || bsdf.as_glass().is_some();
        AovHit {
            albedo: bsdf.albedo(),
            normal: surface.shading_normal,
            minor_weight: minor_weight.unwrap_or(0.0),
            is_surface: true,
            is_specular: minor_weight.is_some(),
            is_flat: !distorts && dot(surface.normal, surface.shading_normal) > 0.999_99,
            ..aov
        }
    }

    /// Tints the throughput by the thin glass before `hit`, and returns whether there was any. A thin wall that looks
    /// opaque becomes the hit. Inlined late, like `shade_aov`.
    #[cfg_attr(target_arch = "nvptx64", inline)]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    fn tint_by_thin_glass(&mut self, scene: &Scene, bvh: &impl Traversal, hit: &mut Option<Hit>) -> bool {
        let ray = Ray { t_max: hit.map_or(f32::MAX, |hit| hit.t), ..self.ray() };
        let mut has_crossed = false;
        thin_glass::for_each_crossing::<false>(
            scene,
            bvh,
            ray,
            self.from,
            #[inline(always)]
            |sheet| {
                if sheet.is_opaque {
                    *hit = Some(sheet.hit);
                } else {
                    self.throughput = mul(self.throughput, sheet.tint) * (1.0 - sheet.reflectance);
                    has_crossed = true;
                }
                !sheet.is_opaque
            },
        );
        if has_crossed {
            self.from = PrimitiveId::THIN_GLASS;
        }
        has_crossed
    }

    /// Traces a new camera path through specular surfaces, along `first_lobe` at the first and the dominant lobe at the
    /// others, and passes its AOVs to `add`. `primary_hit` is the first ray's result, if that is already known.
    #[inline(always)]
    pub fn trace_aovs(
        mut self,
        scene: &Scene,
        bvh: &impl Traversal,
        frame: &Frame,
        mut primary_hit: Option<Option<Hit>>,
        first_lobe: AovLobe,
        mut add: impl FnMut(Aov, Vec3),
    ) -> AovOutcome {
        let is_minor_pass = first_lobe == AovLobe::Minor;
        let frame = Frame { max_bounces: frame.max_bounces.min(MAX_SPECULAR_BOUNCES) + 1, glass_bounces: 0, ..*frame };
        let mut rays = 0;
        let cos_axis = dot(self.direction, frame.camera.axes.0[2]);
        let mut normal = splat(0.0);
        let mut has_minor_lobe = false;
        let mut is_opaque = false;
        // Depth keeps accumulating while the path has hit only flat mirrors.
        let mut is_flat = true;
        let mut depth = 0.0;
        loop {
            let mut hit = match primary_hit.take() {
                Some(hit) => hit,
                None => self.filter().query(scene).trace::<false>(bvh, self.ray()),
            };
            if Feature::ThinGlass.is_on() && scene.has_thin_glass != 0 {
                is_opaque |= self.tint_by_thin_glass(scene, bvh, &mut hit);
            }
            rays += 1;
            depth += if is_flat { hit.map_or(f32::INFINITY, |hit| hit.t * cos_axis) } else { 0.0 };
            if let (1, Some(hit), false) = (rays, &hit, is_minor_pass) {
                if frame.has(Frame::TRANSPARENT) && !is_opaque && is_shadow_catcher(scene, hit) {
                    return AovOutcome { rays, needs_minor_lobe: false };
                }
                if hit.instance < scene.resources.previous_instances.len() {
                    add(Aov::Motion, self.motion(scene, hit));
                }
                is_opaque = true;
            }

            let is_direct = (rays == 1) & (mean(self.throughput) >= 1.0);
            let lobe = if rays == 1 { first_lobe } else { AovLobe::Dominant };
            let aov = self.shade_aov(scene, &frame, hit, lobe);
            if max_component(aov.emission) > 0.0 && lobe == AovLobe::Dominant {
                add(if is_direct { Aov::Emission } else { Aov::Albedo }, aov.emission);
            }
            if !aov.is_surface {
                break;
            } else if !aov.is_specular {
                add(Aov::Albedo, mul(self.throughput, aov.albedo));
                normal = aov.normal;
                break;
            }
            is_flat &= aov.is_flat;
            if rays == 1 {
                has_minor_lobe = aov.minor_weight > 0.01;
                normal = aov.normal;
            }
        }
        if !is_minor_pass {
            add(Aov::Normal, normal);
            add(Aov::Geometry, vec3(rcp(max(depth, 1e-12)), f32::from(rays > 1), f32::from(is_opaque)));
        }
        AovOutcome { rays, needs_minor_lobe: has_minor_lobe && !is_minor_pass }
    }

    #[inline(always)]
    fn motion(&self, scene: &Scene, hit: &Hit) -> Vec3 {
        let current = scene.instances.get(hit.instance);
        let previous = scene.resources.previous_instances.get(hit.instance);
        let local = current.local_point(scale_add(self.direction, hit.t, self.origin));
        let motion = previous.transform.to_world.apply(local) - current.transform.to_world.apply(local)
            + (previous.transform.position - current.transform.position);
        select(previous.determinant > 0.0, motion, splat(0.0))
    }

    /// A new camera path's sample of [`Aov::Shadow`], for a transparent frame. It takes one light sample and one
    /// cosine-weighted sky sample; the latter counts only in directions that light sampling never picks.
    #[inline(always)]
    pub fn sample_shadow_catcher(mut self, scene: &Scene, bvh: &impl Traversal, hit: Option<Hit>) -> Vec3 {
        let Some(hit) = &hit.filter(|hit| is_shadow_catcher(scene, hit)) else { return splat(0.0) };
        let (mut local, material, ..) = LocalInteraction::from_hit(scene, hit, self.origin, self.direction);
        self.bounce = 1;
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
            if Feature::ThinGlass.is_on() && scene.has_thin_glass != 0 && !is_blocked {
                transmitted.cross_thin_glass(scene, bvh);
            }
            let unoccluded = luminance(ray.radiance);
            shadow += vec3(
                0.0,
                unoccluded,
                if is_blocked { unoccluded } else { unoccluded - luminance(transmitted.radiance) },
            );
        }
        shadow
    }
}
