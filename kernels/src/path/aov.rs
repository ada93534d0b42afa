//! AOVs (the G-buffer): what the camera sees apart from lighting, for the denoiser, AOV output and alpha.

use super::flags::{PASSES_PANES, REFLECTED};
use super::{HasRay, Path};
use crate::frame::{Frame, Layer};
use crate::indexed_enum::indexed_enum;
use crate::instance::Shape;
use crate::material::{Bsdf, Glass, SmoothGlass};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::{SurfaceInteraction, is_shadow_catcher};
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
        /// `(1 / depth, is specular, opacity)`. Depth continues through flat mirrors, to the virtual image.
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

/// The reflectance of smooth glass, and the refracted direction.
#[inline(always)]
pub(super) fn split_at_glass(glass: &Glass, view: Vec3, normal: Vec3) -> (f32, Vec3) {
    let cos = max(dot(view, normal), 1e-6);
    let (reflectance, cos_t) = glass.fresnel(cos);
    let inv_eta = rcp(glass.ior);
    (reflectance, normalize(scale_add(normal, mad(cos, inv_eta, -cos_t), view * -inv_eta)))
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
                let (reflectance, refracted) = split_at_glass(&glass, view, normal);
                refracts = (reflectance > 0.5) == (lobe == AovLobe::Minor);
                minor_weight = min(reflectance, 1.0 - reflectance);
                if refracts {
                    direction = refracted;
                    self.media = glass.far_media;
                }
                select(refracts, glass.tint * (1.0 - reflectance), splat(reflectance))
            }
            _ => return None,
        };
        self.origin = surface.spawn_origin(refracts);
        // The ray goes on as if the surface were perfectly smooth, which also keeps panes solid.
        self.bounce_and_flags = self.bounce_and_flags & !PASSES_PANES | if refracts { 0 } else { REFLECTED };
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
    pub(super) fn tint_by_thin_glass(&mut self, scene: &Scene, bvh: &impl Traversal, hit: &mut Option<Hit>) -> bool {
        let ray = Ray { t_max: hit.map_or(f32::MAX, |hit| hit.t), ..self.ray() };
        let mut has_crossed = false;
        thin_glass::for_each_crossing::<false>(
            scene,
            bvh,
            ray,
            self.filter(),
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
        let depth_rate = frame.camera.depth_rate(self.direction);
        let mut normal = splat(0.0);
        let mut has_minor_lobe = false;
        let mut is_opaque = false;
        // Depth keeps accumulating while the path has hit only flat mirrors.
        let mut is_flat = true;
        let mut depth = frame.camera.near;
        loop {
            let mut hit = match primary_hit.take() {
                Some(hit) => hit,
                None => self.filter().query(scene).trace::<false>(bvh, self.ray()),
            };
            if scene.has_sheets() {
                is_opaque |= self.tint_by_thin_glass(scene, bvh, &mut hit);
            }
            rays += 1;
            depth += if is_flat { hit.map_or(f32::INFINITY, |hit| hit.t * depth_rate) } else { 0.0 };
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
}
