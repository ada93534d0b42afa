//! AOVs (the G-buffer): what the camera sees apart from lighting, for the denoiser, AOV output and alpha.

use super::flags::{PASSES_PANES, REFLECTED};
use super::{HasRay, Path};
use crate::NONE;
use crate::frame::{Frame, Layer};
use crate::indexed_enum::indexed_enum;
use crate::instance::Shape;
use crate::material::{Bsdf, Glass, SmoothGlass};
use crate::math::*;
use crate::scene::{PreviousPose, Scene};
use crate::surface::{SurfaceInteraction, is_shadow_catcher};
use crate::thin_glass;
use bytemuck::{Pod, Zeroable};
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
        /// `(1 / depth, is specular or in a volume, opacity)`. Depth continues through flat mirrors, to the virtual image.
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

/// What an AOV ray finds.
pub struct VisibleHit {
    pub(super) hit: Option<Hit>,
    /// The transmittance of the thin glass and the volumes before that.
    pub(super) tint: Rgb,
    pub(super) has_crossed_glass: bool,
}

/// What an AOV path carries from one ray to the next, besides the [`Path`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AovState {
    pub rays: u32,
    flags: u32,
    depth: f32,
    depth_rate: f32,
    /// With [`Self::HIDDEN`], its length is the fraction of the normal that is a volume's.
    normal: Vec3,
}

impl AovState {
    const MINOR_PASS: u32 = 1;
    const HAS_MINOR_LOBE: u32 = 2;
    const OPAQUE: u32 = 4;
    /// Depth keeps accumulating until the path hits something other than a flat mirror.
    const DISTORTED: u32 = 8;
    const DONE: u32 = 16;
    /// The path has crossed a volume, whose light does not follow the motion vectors.
    const VEILED: u32 = 32;
    /// The depth and the normal are a volume's, at least in part.
    const HIDDEN: u32 = 64;

    /// The most rays that one lobe's path has.
    #[inline(always)]
    pub fn max_rays(frame: &Frame) -> u32 {
        frame.max_bounces.min(MAX_SPECULAR_BOUNCES) + 2
    }

    /// For a pixel that is outside the image.
    pub const NONE: Self = Self { rays: 0, flags: Self::DONE, depth: 0.0, depth_rate: 0.0, normal: splat(0.0) };

    /// For a new camera path, which is to follow `first_lobe` at its first surface and the dominant lobe at the others.
    #[inline(always)]
    pub fn new(frame: &Frame, path: &Path, first_lobe: AovLobe) -> Self {
        Self {
            rays: 0,
            flags: if first_lobe == AovLobe::Minor { Self::MINOR_PASS } else { 0 },
            depth: frame.camera.near,
            depth_rate: frame.camera.depth_rate(path.direction),
            normal: splat(0.0),
        }
    }

    #[inline(always)]
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    fn set_if(&mut self, condition: bool, flag: u32) {
        self.flags |= if condition { flag } else { 0 };
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.has(Self::DONE)
    }

    /// Whether the next ray is one that the dominant lobe's path has had already.
    #[inline(always)]
    pub(super) fn repeats_first_ray(&self) -> bool {
        self.rays == 0 && self.has(Self::MINOR_PASS)
    }

    /// Records a volume on the next ray, which hides this fraction of what is behind it. `distance` blends the two.
    #[inline(always)]
    pub(super) fn cross_volume(&mut self, hiding: f32, distance: f32, normal: Vec3) {
        self.flags |= Self::VEILED;
        if hiding > 0.0 && !self.has(Self::DISTORTED) {
            self.depth = mad(distance, self.depth_rate, self.depth);
            self.normal = normal * hiding;
            self.flags |= Self::HIDDEN | Self::DISTORTED;
        }
    }

    /// Whether the first surface has a significant minor lobe that is yet to be followed. If so, trace a fresh copy of the
    /// path with [`AovLobe::Minor`], to add that lobe's albedo.
    #[inline(always)]
    pub fn needs_minor_lobe(&self) -> bool {
        self.has(Self::HAS_MINOR_LOBE) && !self.has(Self::MINOR_PASS)
    }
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

    /// Traces an AOV ray, unless its `known_hit` is given, and crosses the thin glass before the hit. Alpha needs the exact
    /// transmittance. Unless `IS_EXACT`, a thin wall that looks opaque becomes the hit. Inlined late, like `shade_aov`.
    #[cfg_attr(target_arch = "nvptx64", inline)]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(always))]
    pub fn find_visible<const IS_EXACT: bool>(
        &self,
        scene: &Scene,
        bvh: &impl Traversal,
        known_hit: Option<Option<Hit>>,
    ) -> VisibleHit {
        let hit = match known_hit {
            Some(hit) => hit,
            None => self.filter().query(scene).trace::<false>(bvh, self.ray()),
        };
        let mut visible = VisibleHit { hit, tint: splat(1.0), has_crossed_glass: false };
        if scene.has_sheets() {
            thin_glass::for_each_crossing::<IS_EXACT>(
                scene,
                bvh,
                Ray { t_max: hit.map_or(f32::MAX, |hit| hit.t), ..self.ray() },
                self.filter(),
                #[inline(always)]
                |sheet| {
                    let stops = !IS_EXACT && sheet.is_opaque;
                    if stops {
                        visible.hit = Some(sheet.hit);
                    } else {
                        visible.tint = mul(visible.tint, sheet.tint) * (1.0 - sheet.reflectance);
                        visible.has_crossed_glass = true;
                    }
                    !stops
                },
            );
        }
        visible
    }

    /// Passes the AOVs of what the path's ray has found to `add`. At a specular surface the path goes on, and
    /// at any other its state is done.
    #[inline(always)]
    pub fn add_aovs(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        state: &mut AovState,
        VisibleHit { hit, tint, has_crossed_glass }: VisibleHit,
        mut add: impl FnMut(Aov, Vec3),
    ) {
        let frame = Frame { max_bounces: AovState::max_rays(frame) - 1, glass_bounces: 0, ..*frame };
        let hit = self.clip_at_far_plane(&frame, hit);
        let is_first = state.rays == 0;
        let is_minor_pass = state.has(AovState::MINOR_PASS);
        self.throughput = mul(self.throughput, tint);
        state.rays += 1;
        state.set_if(has_crossed_glass, AovState::OPAQUE);
        if !state.has(AovState::DISTORTED) {
            state.depth += hit.map_or(f32::INFINITY, |hit| hit.t * state.depth_rate);
        }
        if let (Some(hit), true) = (&hit, is_first && !is_minor_pass) {
            if frame.has(Frame::TRANSPARENT) && !has_crossed_glass && is_shadow_catcher(scene, hit) {
                state.flags |= AovState::DONE;
                return;
            }
            if hit.instance < scene.resources.previous_pose.instances.len() {
                add(Aov::Motion, self.motion(scene, hit));
            }
            state.flags |= AovState::OPAQUE;
        }

        let is_direct = is_first & (mean(self.throughput) >= 1.0);
        let lobe = if is_first && is_minor_pass { AovLobe::Minor } else { AovLobe::Dominant };
        let aov = self.shade_aov(scene, &frame, hit, lobe);
        if max_component(aov.emission) > 0.0 && lobe == AovLobe::Dominant {
            add(if is_direct { Aov::Emission } else { Aov::Albedo }, aov.emission);
        }
        if aov.is_specular {
            state.set_if(!aov.is_flat, AovState::DISTORTED);
            state.set_if(is_first && aov.minor_weight > 0.01, AovState::HAS_MINOR_LOBE);
            state.normal = select(is_first & !state.has(AovState::HIDDEN), aov.normal, state.normal);
            return;
        }
        if aov.is_surface {
            add(Aov::Albedo, mul(self.throughput, aov.albedo));
            let blended = scale_add(aov.normal, 1.0 - sqrt(dot(state.normal, state.normal)), state.normal);
            state.normal = select(state.has(AovState::HIDDEN), normalize(blended), aov.normal);
        }
        if !is_minor_pass {
            add(Aov::Normal, state.normal);
            add(
                Aov::Geometry,
                vec3(
                    rcp(max(state.depth, 1e-12)),
                    f32::from(!is_first | state.has(AovState::VEILED)),
                    f32::from(state.has(AovState::OPAQUE)),
                ),
            );
        }
        state.flags |= AovState::DONE;
    }

    #[inline(always)]
    fn motion(&self, scene: &Scene, hit: &Hit) -> Vec3 {
        let current = scene.instances.get(hit.instance);
        let local = current.local_point(scale_add(self.direction, hit.t, self.origin));
        let previous_local = point_before_deformation(scene, current.shape, hit).unwrap_or(local);
        let previous = scene.resources.previous_pose.instances.get(hit.instance);
        let motion = previous.transform.to_world.apply(previous_local) - current.transform.to_world.apply(local)
            + (previous.transform.position - current.transform.position);
        select(previous.determinant > 0.0, motion, splat(0.0))
    }
}

/// The object-space position that the hit point had in the previous frame, if it is on a mesh that has been deformed.
#[inline(always)]
fn point_before_deformation(scene: &Scene, shape: Shape, hit: &Hit) -> Option<Vec3> {
    let PreviousPose { positions, mesh_starts, .. } = scene.resources.previous_pose;
    let Shape::Mesh(mesh) = shape else { return None };
    if mesh >= mesh_starts.len() || mesh_starts.get(mesh) == NONE {
        return None;
    }
    let [a, b, c] = scene.meshes.get(mesh).triangles.get(hit.triangle).vertices;
    let position = |vertex: u32| positions.get(mesh_starts.get(mesh) + vertex);
    Some(scale_add(position(a), 1.0 - hit.u - hit.v, scale_add(position(b), hit.u, position(c) * hit.v)))
}
