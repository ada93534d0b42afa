//! Shading a ray's hit or miss: adds the light that it finds, evaluates the material's textures, and counts the bounce.

use super::bake::lookup_lightmap;
use super::flags::{AFTER_MEDIUM, AFTER_MURKY_GLASS, DIFFUSE_PDF_THRESHOLD, FREE_BOUNCE};
use super::{HasRay, Path, add_radiance};
use crate::camera::Projection;
use crate::features::Feature;
use crate::frame::{Frame, Mode};
use crate::instance::{Instance, PrimitiveId};
use crate::light::SkyLocation;
use crate::material::{Bsdf, BsdfFlags, Bxdf, DELTA_PDF, Ggx, Input, Material, SmoothGlass};
use crate::material_inputs::{MaterialInputs, TangentMaps, TextureEvalContext};
use crate::math::*;
use crate::sampler::{hash, to_unit_float};
use crate::scene::Scene;
use crate::surface::{LocalInteraction, is_shadow_catcher};
use tandem_bvh::Hit;

/// Spread angle of the ray cone after a diffuse bounce, in radians.
const DIFFUSE_SPREAD: f32 = 0.05;
/// Minimum GGX alpha after a diffuse bounce, with [`Frame::CAUSTIC_BLUR`].
const CAUSTIC_BLUR_ALPHA: f32 = 0.16;
/// Minimum GGX alpha of rough glass, for a path that has been trapped in it.
const TRAPPED_ALPHA: f32 = 0.4;
/// Spread of a camera ray's cone, in pixels. It is below 1 because jittering the samples already filters.
const CAMERA_SPREAD: f32 = 0.5;

/// Combined with the bounce, it is the sampler dimension of the random number that shader graphs read.
const GRAPH_DIMENSION: u32 = 1 << 23;

/// A hit on a surface, with its material's textures evaluated.
pub struct TexturedHit {
    pub(super) hit: Hit,
    pub(super) local: LocalInteraction,
    pub(super) material: u32,
    pub(super) uv: [f32; 2],
    /// The shading normal before normal and bump maps.
    pub(super) vertex_normal: Vec3,
    /// Its colour includes the vertex colour.
    pub(super) inputs: MaterialInputs,
    pub(super) has_advanced_textures: bool,
    /// See [`TextureEvalContext::defers_tangent_maps`].
    pub(super) defers_tangent_maps: bool,
}

impl Path {
    /// Adds the light emitted at the hit (or by the sky, on a miss) to `sum`. Returns the interaction and its BSDF, or
    /// `None` if the path ends here. Unless `IS_FULL`, it does without layers, dispersion and MIS, as AOVs can. That
    /// spares a GPU their code.
    #[inline(always)]
    pub fn shade_hit<const IS_FULL: bool>(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        hit: Option<Hit>,
        sum: &mut Rgb,
    ) -> Option<(LocalInteraction, Bsdf)> {
        let hit = self.reach_surface::<IS_FULL, false>(
            scene,
            frame,
            hit,
            #[inline(always)]
            |path| path.sky_location(scene),
            sum,
        )?;
        let bsdf = if IS_FULL && self.meets_layers(scene, &hit) {
            self.layered_bsdf(scene, frame, &hit)
        } else {
            self.plain_bsdf::<IS_FULL>(scene, &hit)?
        };
        self.make_vertex::<IS_FULL>(scene, frame, hit, bsdf, sum)
    }

    /// The first step of [`Self::shade_hit`]: adds the light that the ray finds, and evaluates the surface's textures.
    /// `sky_location` is called for a ray that sees the sky. If `MAY_DEFER`, the caller must apply the hit's
    /// [`deferred_maps`](Self::deferred_maps).
    #[inline(always)]
    pub fn reach_surface<const IS_FULL: bool, const MAY_DEFER: bool>(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        hit: Option<Hit>,
        sky_location: impl FnOnce(&Self) -> SkyLocation,
        sum: &mut Rgb,
    ) -> Option<TexturedHit> {
        let hit = self.clip_at_far_plane(frame, hit);
        let skips_emission =
            self.is_direct_excluded(frame, Frame::INDIRECT_ONLY) || (IS_FULL && self.is_leaving_subsurface(scene));
        if !skips_emission {
            self.add_analytic_lights::<IS_FULL>(scene, frame, hit.map_or(f32::MAX, |hit| hit.t), sum);
        }
        let is_see_through = frame.has(Frame::TRANSPARENT) && self.sees_background();
        let hit = match hit {
            Some(hit) if !(is_see_through && is_shadow_catcher(scene, &hit)) => hit,
            _ => {
                if !skips_emission {
                    self.shade_miss(scene, frame, sky_location(self), sum);
                }
                return None;
            }
        };
        // The material and the instance are fetched at each use: a copy held across a branch would be spilled whole.
        let (mut local, material, vertex_color, uv) =
            LocalInteraction::from_hit(scene, &hit, self.origin, self.direction);
        let materials = &scene.materials;

        self.travel(scene, frame, hit.t);
        let mut inputs = MaterialInputs::UNTEXTURED;
        let vertex_normal = local.shading_normal;
        let is_filtered = frame.has(Frame::MIPMAPS) && self.cone_width != 0.0;
        let has_advanced_textures = Feature::AdvancedTextures.is_on()
            && materials.get(material).mapped != 0
            && (materials.get(material).has_flag(Material::ADVANCED_TEXTURES) || is_filtered);
        let defers_tangent_maps =
            MAY_DEFER && materials.get(material).has_flag(Material::DEFERRABLE_TANGENT_MAPS) && !is_filtered;
        if has_advanced_textures {
            // Skip normal and bump maps after a diffuse bounce, where the wide cone would filter them away.
            let skipped = if is_filtered && self.cone_width < 0.0 { Input::NORMAL_BITS } else { 0 };
            let unused = match (IS_FULL, Feature::Layered.is_on()) {
                (true, true) => 0,
                (true, false) => Input::MEDIUM_BITS,
                (false, _) => Input::MEDIUM_BITS | Input::Specular.bit(),
            };
            let context =
                TextureEvalContext { defers_tangent_maps, ..self.texture_context(scene, frame, &hit, material, uv) };
            inputs = context.evaluate(&mut local, !(skipped | unused));
        } else if Feature::Textures.is_on() && materials.get(material).mapped != 0 {
            inputs.color = scene.textures.look_up(&materials.get(material).map(Input::Color), uv);
        }
        if materials.get(material).emits() && !skips_emission && self.is_in_front(scene, &hit, &local) {
            let texture = inputs.emission_with(&materials.get(material), vertex_color);
            self.add_surface_emission::<IS_FULL>(scene, &hit, materials.get(material).emission, texture, sum);
        }
        inputs.color = mul(vertex_color, inputs.color);
        Some(TexturedHit {
            hit,
            local,
            material,
            uv,
            vertex_normal,
            inputs,
            has_advanced_textures,
            defers_tangent_maps,
        })
    }

    #[inline(always)]
    pub(super) fn clip_at_far_plane(&self, frame: &Frame, hit: Option<Hit>) -> Option<Hit> {
        hit.filter(|hit| {
            !(frame.has(Frame::FAR_PLANE) && self.bounce() == 0 && frame.camera.clips(self.direction, hit.t))
        })
    }

    /// The maps that [`Self::reach_surface`] has left out, if any.
    #[inline(always)]
    pub fn deferred_maps(&self, scene: &Scene, hit: &TexturedHit) -> Option<TangentMaps> {
        if !hit.defers_tangent_maps {
            return None;
        }
        let context = TextureEvalContext::new(scene, &hit.hit, hit.material, hit.uv, self.direction);
        Some(context.fetch_tangent_maps(hit.local.point))
    }

    /// The last step of [`Self::shade_hit`]: adapts the BSDF to the path and the frame, and counts the bounce.
    #[inline(always)]
    pub fn make_vertex<const IS_FULL: bool>(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        TexturedHit { hit, mut local, material, inputs, has_advanced_textures, .. }: TexturedHit,
        mut bsdf: Bsdf,
        sum: &mut Rgb,
    ) -> Option<(LocalInteraction, Bsdf)> {
        let record = || scene.materials.get(material);
        // A lightmap already holds all the light that arrives here, so the path ends.
        if Feature::AdvancedTextures.is_on()
            && has_advanced_textures
            && record().mapped & Input::Lightmap.bit() != 0
            && !frame.has(Frame::TEXELS)
            && bsdf.flags().contains(BsdfFlags::DIFFUSE)
            && let Some(baked) = lookup_lightmap(scene, &hit, material, &local)
        {
            add_radiance(sum, mul(mul(self.throughput, bsdf.diffuse_color()), baked));
            return None;
        }
        if let (true, Bsdf::Glass(glass)) = (Feature::Glass.is_on(), &mut bsdf) {
            let is_entering = self.is_in_front(scene, &hit, &local);
            let is_boundary = self.resolve_media(scene, glass, material, is_entering);
            glass.tint *= if record().has_flag(Material::UNSCALED_RADIANCE) { glass.ior * glass.ior } else { 1.0 };
            if IS_FULL && Feature::Layered.is_on() {
                if Feature::NestedDielectrics.is_on() {
                    self.map_neighbour_ior(scene, glass, material, inputs.ior_factor, is_boundary);
                }
                if is_boundary && record().has_varying_ior() {
                    self.vary_ior(glass, record().medium.ior, record().dispersion, &inputs, is_entering);
                }
            }
        }
        if IS_FULL && scene.has_murky_glass() && self.has_any(AFTER_MURKY_GLASS) {
            self.adapt_to_murky_glass(scene, &hit, &local, &mut bsdf);
        }
        self.flag_vertex(scene, frame, &bsdf);
        if let (true, Bsdf::Glass(glass)) = (IS_FULL && Feature::RoughGlass.is_on(), &mut bsdf)
            && self.is_trapped(frame)
            && !glass.is_specular()
        {
            glass.ggx = glass.ggx.with_min_alpha(TRAPPED_ALPHA);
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

        self.leave(scene, &hit, &mut local);
        self.count_bounce(scene, frame, material).then_some((local, bsdf))
    }

    /// Whether the path is inside glass, and has used over half of its free bounces. Slight roughness turns light into
    /// directions of total internal reflection, and may take hundreds of bounces to turn it out again.
    #[inline(always)]
    fn is_trapped(&self, frame: &Frame) -> bool {
        2 * self.free_bounces() > frame.glass_bounces && !self.media.is_air()
    }

    /// Returns whether the path may scatter at this vertex.
    #[inline(always)]
    pub(super) fn count_bounce(&mut self, scene: &Scene, frame: &Frame, material: u32) -> bool {
        // Reflections back into murky glass belong to the scattering inside, even where other glass has no free bounces.
        let flag = if frame.glass_bounces > 0 { AFTER_MEDIUM } else { AFTER_MURKY_GLASS };
        let shares_with_media = scene.has_media() && self.has_any(flag);
        let is_free = Feature::Glass.is_on()
            && self.free_bounces() < if shares_with_media { Frame::MAX_MEDIUM_BOUNCES } else { frame.glass_bounces }
            && self.bounce() > 0
            && scene.materials.get(material).has_medium();
        self.bounce_and_flags += if is_free { FREE_BOUNCE } else { 1 };
        (self.counted_bounces() <= frame.max_bounces) & self.has_diffuse_bounces_left(frame)
    }

    #[inline(always)]
    pub(super) fn is_in_front(&self, scene: &Scene, hit: &Hit, local: &LocalInteraction) -> bool {
        local.is_front_facing(&scene.instances.get(hit.instance).transform.to_local, self.direction)
    }

    #[inline(always)]
    pub(super) fn texture_context<'a>(
        &self,
        scene: &'a Scene,
        frame: &Frame,
        hit: &'a Hit,
        material: u32,
        uv: [f32; 2],
    ) -> TextureEvalContext<'a> {
        let cone_width = if frame.has(Frame::MIPMAPS) { self.cone_width.abs() } else { 0.0 };
        // A graph may pick a lobe with this number, so it is worth stratifying.
        let u_level = if Feature::Graphs.is_on() && scene.materials.get(material).has_flag(Material::GRAPHS) {
            self.sampler.get_1d(!self.bounce() ^ GRAPH_DIMENSION)
        } else {
            to_unit_float(hash(hash(self.filter().alpha_seed()) ^ 0x9e37_79b9))
        };
        TextureEvalContext { cone_width, u_level, ..TextureEvalContext::new(scene, hit, material, uv, self.direction) }
    }

    /// Makes the next rays ignore the hit. Those that ignore a whole flat mesh need not start clear of its triangles' error.
    #[inline(always)]
    pub(super) fn leave(&mut self, scene: &Scene, hit: &Hit, local: &mut LocalInteraction) {
        let is_flat = scene.instances.get(hit.instance).has(Instance::FLAT);
        self.from = if is_flat { PrimitiveId::all_of(hit.instance) } else { PrimitiveId::of(hit) };
        local.error_scale *= f32::from(!is_flat);
    }

    /// Applies what `distance` along the ray does to the path: absorption in glass, and a wider ray cone.
    #[inline(always)]
    pub(super) fn travel(&mut self, scene: &Scene, frame: &Frame, distance: f32) {
        self.throughput = self.media.attenuate(&scene.materials, self.throughput, distance);
        if frame.has(Frame::MIPMAPS | Frame::CAUSTIC_BLUR | Frame::SPLIT) {
            self.propagate_cone(frame, distance);
        }
    }

    /// Widens the ray cone over `distance`, ignoring surface curvature: Akenine-Möller et al., "Texture Level of Detail
    /// Strategies for Real-Time Ray Tracing" (2019).
    #[inline(always)]
    fn propagate_cone(&mut self, frame: &Frame, distance: f32) {
        let is_diffuse = self.cone_width < 0.0 || self.pdf < DIFFUSE_PDF_THRESHOLD;
        let half_height = frame.camera.half_height_at(distance);
        let growth = if is_diffuse {
            distance * DIFFUSE_SPREAD
        } else {
            div(2.0 * CAMERA_SPREAD * half_height, frame.height as f32)
        };
        let is_parallel = frame.camera.is(Projection::Orthographic) && !is_diffuse;
        let width = if is_parallel { growth } else { self.cone_width.abs() + growth };
        self.cone_width = if is_diffuse { -width } else { width };
    }
}
