//! Lightmaps: starting a bake's paths at texels, and looking up baked light at a hit.

use super::{Path, ShadowRay};
use crate::frame::{Frame, TILE_PIXELS};
use crate::light::{LightKind, LightPick};
use crate::material::{Bsdf, Diffuse, Input, MediumStack};
use crate::math::*;
use crate::sampler::to_unit_float;
use crate::scene::Scene;
use crate::surface::{self, LocalInteraction};
use crate::texels::sample_basis_index;
use core::f32::consts::FRAC_1_PI;
use tandem_bvh::Hit;

/// Lower bound on `n . mean_direction` when relighting a normal map, so that grazing or uniform light does not
/// exaggerate it.
const MIN_LIGHT_COS: f32 = 0.25;

impl Path {
    /// Whether this is a bake's new path, which has no camera ray to trace and needs [`Self::start_at_texel`].
    #[inline(always)]
    pub fn is_before_texel(&self, frame: &Frame) -> bool {
        frame.has(Frame::TEXELS) && self.bounce() == 0
    }

    /// Replaces `shade_hit` at a bake's first vertex: samples a point of the texel, as a white diffuse surface seen
    /// head on.
    #[inline(always)]
    pub fn start_at_texel(&mut self, scene: &Scene, frame: &Frame, texel: u32) -> (LocalInteraction, Bsdf) {
        let [u, v, ..] = self.sampler.get_2d_pair(0);
        let (piece, point) = scene.resources.texels.sample(texel, [to_unit_float(u), to_unit_float(v)]);
        let (local, direction) = piece.interaction(scene, point);
        self.direction = direction;
        self.from = piece.primitive();
        self.media = MediumStack::AIR;
        self.bounce_and_flags = 1 | Self::flags_after_diffuse(frame);
        self.cone_width = 1e-20;
        (local, Bsdf::Diffuse(Diffuse { color: splat(1.0) }))
    }

    /// Whether an indirect-only bake excludes this light's direct contribution to the texel.
    #[inline(always)]
    pub(super) fn excludes_light(&self, scene: &Scene, frame: &Frame, pick: &LightPick) -> bool {
        let is_punctual = || {
            matches!(scene.lights.all.get(pick.light).0, LightKind::Point(_) | LightKind::Spot(_) | LightKind::Sun(_))
        };
        self.bounce() == 1
            && (frame.has(Frame::INDIRECT_ONLY) || (frame.has(Frame::PUNCTUAL_INDIRECT_ONLY) && is_punctual()))
    }

    /// For [`Frame::DIRECTIONAL`], after the first bounce: routes the shadow ray and the rest of the path to the planes
    /// of a basis vector, each sampled by its own direction.
    #[inline(always)]
    pub fn route_by_direction(&mut self, shadow_ray: ShadowRay) -> ShadowRay {
        let [.., u_light, u_path] = self.sampler.get_2d_pair(0);
        let stride = if self.bounce() == 1 { 2 * TILE_PIXELS as u32 } else { 0 };
        let to_light = normalize(shadow_ray.ray.direction.into());
        self.pixel = self.pixel.wrapping_add(stride * sample_basis_index(self.direction, to_unit_float(u_path)));
        ShadowRay {
            pixel: shadow_ray.pixel.wrapping_add(stride * sample_basis_index(to_light, to_unit_float(u_light))),
            ..shadow_ray
        }
    }
}

/// The radiance that a white diffuse surface reflects at a hit, `E / pi`, from the material's lightmap. With a normal
/// or bump map and a direction map, that is scaled by `1 + (n_mapped . d - n . d) / max(n . d, MIN_LIGHT_COS)`, where
/// `d` is the mean light direction.
#[inline(always)]
pub(super) fn lookup_lightmap(scene: &Scene, hit: &Hit, material: u32, local: &LocalInteraction) -> Option<Rgb> {
    let lightmap_uv = surface::extra_uv(scene, hit, 1)?;
    let record = || scene.materials.get(material);
    let has_normal_map = record().mapped & Input::NORMAL_BITS != 0;
    let has_direction = has_normal_map && record().map(Input::LightmapDirection).is_some();
    let mut light = splat(FRAC_1_PI * record().map(Input::Lightmap).scale[0]);
    // A loop, so that the texture lookup is inlined only once.
    for is_direction in set_bits(1 | u32::from(has_direction) << 1) {
        let map =
            if is_direction == 0 { record().map(Input::Lightmap) } else { record().map(Input::LightmapDirection) };
        let value =
            scene.textures.bilinear(&map, &scene.textures.all.get(map.texture), 0, [lightmap_uv[0], -lightmap_uv[1]]);
        if is_direction == 0 {
            light = mul(light, value);
            continue;
        }
        let to_local = scene.instances.get(hit.instance).transform.to_local;
        let mean_direction = scale_add(value, 2.0, splat(-1.0));
        let unmapped_normal = LocalInteraction::from_hit(scene, hit, splat(0.0), splat(0.0)).0.shading_normal;
        let geometric_normal = local.normal_and_size().0;
        let cosine = |normal: Vec3| {
            let normal = select(
                max_component(abs(normal)) > 0.0,
                normal * 1f32.copysign(dot(normal, geometric_normal)),
                geometric_normal,
            );
            dot(normalize(to_local.apply_transposed(normal)), mean_direction)
        };
        light *= max(
            1.0 + div(
                cosine(local.shading_normal) - cosine(unmapped_normal),
                max(cosine(unmapped_normal), MIN_LIGHT_COS),
            ),
            0.0,
        );
    }
    Some(light)
}
