//! Normal maps and anisotropy in two steps, for a CPU: a fetch for each hit, and then arithmetic that vectorises.
//!
//! The result is that of [`TextureEvalContext::evaluate`] and [`TextureEvalContext::layered`], which leave these maps out
//! if the context [defers](TextureEvalContext::defers_tangent_maps) them.

use super::layers::rotate;
use super::texture_space::SurfaceTangents;
use super::{TextureEvalContext, TextureSpace};
use crate::instance::InstanceTransform;
use crate::material::{Input, Layered};
use crate::math::*;
use crate::surface::LocalInteraction;
use crate::texture::{MapUsage, normal_map_slopes};
use bytemuck::{Pod, Zeroable};

/// The tangents at a hit, and the values of the maps that are given in terms of them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TangentMaps {
    /// Which of [`Input::Normal`], [`Input::CoatNormal`] and [`Input::Anisotropy`] apply.
    pub inputs: u32,
    tangents: SurfaceTangents,
    /// Along `dp/du` and `dp/dv`, like the next two.
    slopes: [f32; 2],
    coat_slopes: [f32; 2],
    anisotropy_direction: [f32; 2],
}

impl TextureEvalContext<'_> {
    /// The material must [allow it](crate::material::Material::can_defer_tangent_maps). `point` is in object space.
    #[inline(always)]
    pub fn fetch_tangent_maps(&self, point: Vec3) -> TangentMaps {
        let record = || self.scene.materials.get(self.material);
        let is_anisotropic = record().is_anisotropic();
        let space = TextureSpace::at_uv(self.uv);
        let mut maps = TangentMaps {
            inputs: record().mapped & (Input::Normal.bit() | Input::CoatNormal.bit())
                | if is_anisotropic { Input::Anisotropy.bit() } else { 0 },
            tangents: self.surface_tangents::<false>(point),
            anisotropy_direction: [1.0, 0.0],
            ..TangentMaps::zeroed()
        };
        let mut turns = record().anisotropy_rotation;
        for input in set_bits(record().mapped & Input::TANGENT_BITS) {
            // SAFETY: `mapped` has bits only for inputs.
            let (value, scalar) = unsafe { self.read_map(input, &space, MapUsage::Color) };
            // A map that is mirrored turns its slopes round.
            let slopes = |input: Input, strength: f32| {
                let [x, y] = normal_map_slopes(value);
                let [scale_u, scale_v] = record().map(input).scale;
                [x * strength * 1f32.copysign(scale_u), y * strength * 1f32.copysign(scale_v)]
            };
            if input == Input::Normal as u32 {
                maps.slopes = slopes(Input::Normal, record().normal_strength);
            } else if input == Input::CoatNormal as u32 {
                maps.coat_slopes = slopes(Input::CoatNormal, record().coat_normal_strength);
            } else if input == Input::AnisotropyDirection as u32 {
                maps.anisotropy_direction = [value.x - 0.5, value.y - 0.5];
            } else {
                turns *= clamp(scalar, 0.0, 1.0);
            }
        }
        maps.anisotropy_direction = rotate(maps.anisotropy_direction, turns);
        maps
    }
}

/// The directions that [`TangentMaps`] give.
pub struct MappedDirections {
    /// For the [`LocalInteraction`].
    shading_normal: Vec3,
    inputs: u32,
    /// Both in world space.
    coat_normal: Vec3,
    tangent: Vec3,
}

impl TangentMaps {
    /// `direction` is that of the ray.
    #[inline(always)]
    pub fn resolve(
        &self,
        local: &LocalInteraction,
        transform: &InstanceTransform,
        direction: Vec3,
    ) -> MappedDirections {
        let space = TextureSpace::new(local, &self.tangents, transform, direction);
        let [dpdu, dpdv] = space.lookup.tangents;
        let right = space.lookup.orthonormalize(dpdu);
        let up = space.lookup.orthonormalize(dpdv);
        let normal = space.perturbed_normal(scale_add(right, self.slopes[0], up * self.slopes[1]));
        let coat_normal = space.perturbed_normal(scale_add(right, self.coat_slopes[0], up * self.coat_slopes[1]));
        MappedDirections {
            shading_normal: select(self.inputs & Input::Normal.bit() != 0, normal, local.shading_normal),
            inputs: self.inputs,
            coat_normal: transform.to_local.apply_transposed(coat_normal),
            tangent: space.world_tangent(self.anisotropy_direction, transform),
        }
    }
}

impl MappedDirections {
    #[inline(always)]
    pub fn apply_to_interaction(&self, local: &mut LocalInteraction) {
        local.shading_normal = self.shading_normal;
    }

    #[inline(always)]
    pub fn apply_to_layers(&self, bsdf: &mut Layered) {
        bsdf.coat.normal = select(self.inputs & Input::CoatNormal.bit() != 0, self.coat_normal, bsdf.coat.normal);
        bsdf.tangent = select(self.inputs & Input::Anisotropy.bit() != 0, self.tangent, bsdf.tangent);
    }
}
