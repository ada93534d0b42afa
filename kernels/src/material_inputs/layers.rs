//! Builds a layered BSDF at a hit, from the material's record and its maps.

use super::{MaterialInputs, TextureEvalContext, TextureSpace};
use crate::features::Feature;
use crate::material::{Input, Layered, Material, ThinFilm};
use crate::math::*;
use crate::surface::{LocalInteraction, SurfaceInteraction, facing_normal};
use crate::texture::MapUsage;

/// Upper bound on the probability of following the transmitted light, so that the reflections are not too rare.
const MAX_TRANSMISSION_PROBABILITY: f32 = 0.9;
/// The layers' inputs that affect what passes a clear thin wall.
const CLEAR_WALL_BITS: u32 = Input::SpecularColor.bit()
    | Input::Coat.bit()
    | Input::CoatColor.bit()
    | Input::CoatIor.bit()
    | Input::Iridescence.bit()
    | Input::IridescenceIor.bit()
    | Input::IridescenceThickness.bit();

/// A layered BSDF at a hit.
pub struct LayeredHit {
    /// It is yet to be given to [`orient_layers`].
    pub bsdf: Layered,
    pub transmission: SeparateTransmission,
    /// The fraction of the light that enters the random walk, which the BSDF's own lobes also leave out.
    pub subsurface: Rgb,
}

/// The light that a layered BSDF's own lobes leave out, because it refracts into a solid or passes straight through a
/// clear thin wall.
#[derive(Clone, Copy)]
pub struct SeparateTransmission {
    /// Its fraction of the light. The glass or the sheet that it passes then tints it by the base colour.
    pub fraction: Rgb,
}

impl SeparateTransmission {
    pub const NONE: Self = Self { fraction: splat(0.0) };

    /// The probability with which a path should follow it.
    #[inline(always)]
    pub fn probability(&self) -> f32 {
        min(max_component(self.fraction), MAX_TRANSMISSION_PROBABILITY)
    }

    /// What passes straight through [thin glass](Material::THIN_GLASS), or `None` where that is frosted. `bsdf` has had
    /// its maps applied, but has no film yet.
    #[inline(always)]
    pub fn through_clear_wall(bsdf: &Layered, film: &ThinFilm, cos: f32) -> Option<Self> {
        (bsdf.thin_ggx.alpha() < Material::MAX_CLEAR_ALPHA)
            .then_some(Self { fraction: bsdf.transmitted_when_clear(film, cos) })
    }
}

impl MaterialInputs {
    /// Like [`Self::apply`], for the base of a layered material with this `transmission` and `ior`.
    #[inline(always)]
    pub fn apply_to_layered(&self, bsdf: &mut Layered, transmission: f32, ior: f32) {
        if self.ior_factor < 1.0 {
            bsdf.change_ior(ior, self.mapped_ior(ior));
        }
        bsdf.base = self.apply(bsdf.base);
        bsdf.transmission = min(transmission * self.transmission, 1.0);
        bsdf.thin_ggx = bsdf.thin_ggx.scaled(self.roughness);
    }
}

/// The layers' inputs that are not simply multiplied into the BSDF.
struct LayerInputs {
    coat_perturbation: Vec3,
    anisotropy_direction: [f32; 2],
    anisotropy_rotation: f32,
    film: ThinFilm,
}

/// Turns a direction in tangent space from `dp/du` towards `dp/dv`.
#[inline(always)]
pub(super) fn rotate([x, y]: [f32; 2], turns: f32) -> [f32; 2] {
    let (sin, cos) = if turns == 0.0 { (0.0, 1.0) } else { sin_cos_turns(turns) };
    [cos * x - sin * y, sin * x + cos * y]
}

/// Fits a [`LayeredHit`]'s tangent to the shading normal, and moves its normals from world space into the shading frame. It is
/// pure arithmetic, and so is left for the steps that a CPU vectorises.
#[inline(always)]
pub fn orient_layers(bsdf: &mut Layered, surface: &SurfaceInteraction, direction: Vec3) {
    let normal = surface.shading_normal;
    let tangent = scale_add(normal, -dot(bsdf.tangent, normal), bsdf.tangent);
    // A mesh without UVs has no tangents.
    let has_tangent = (bsdf.anisotropy > 0.0) & (dot(tangent, tangent) > 1e-8);
    bsdf.tangent = select(has_tangent, tangent, Mat3::basis_around(normal).0[0]);
    let basis = Mat3::basis_with_tangent(normal, bsdf.tangent);
    bsdf.geometric_normal = basis.apply(surface.normal);
    bsdf.coat.normal = basis.apply(facing_normal(bsdf.coat.normal, surface.normal, direction));
}

impl TextureEvalContext<'_> {
    /// Multiplies `bsdf` by the maps of those of the layers' inputs that are in `mask`, and its dielectric's reflectance
    /// by `specular`.
    #[inline(always)]
    fn apply_layer_maps(&self, space: &TextureSpace, bsdf: &mut Layered, specular: f32, mask: u32) -> LayerInputs {
        let record = || self.scene.materials.get(self.material);
        let mut inputs = LayerInputs {
            coat_perturbation: splat(0.0),
            anisotropy_direction: [1.0, 0.0],
            anisotropy_rotation: record().anisotropy_rotation,
            film: record().film,
        };
        for input in set_bits(record().mapped & mask & self.immediate_inputs() & Input::LAYER_BITS) {
            // `mask` is a constant, so the other inputs are compiled out.
            let is = |other: Input| mask & other.bit() != 0 && input == other as u32;
            let usage = if is(Input::CoatNormal) { MapUsage::Normal } else { MapUsage::Color };
            // SAFETY: the mask has bits only for inputs.
            let (value, scalar) = unsafe { self.read_map(input, space, usage) };
            let fraction = clamp(scalar, 0.0, 1.0);
            let factor = |other: Input| if is(other) { fraction } else { 1.0 };
            let tint = |other: Input, color: &mut Rgb| *color = select(is(other), mul(*color, value), *color);

            tint(Input::SpecularColor, &mut bsdf.fresnel.dielectric);
            tint(Input::CoatColor, &mut bsdf.coat.color);
            tint(Input::Sheen, &mut bsdf.sheen.color);
            tint(Input::DiffuseTransmissionColor, &mut bsdf.diffuse_transmission_color);
            bsdf.anisotropy *= factor(Input::Anisotropy);
            bsdf.coat.weight *= factor(Input::Coat);
            bsdf.coat.ggx = bsdf.coat.ggx.scaled(factor(Input::CoatRoughness));
            bsdf.coat.ior = mix(1.0, bsdf.coat.ior, factor(Input::CoatIor));
            bsdf.sheen.roughness *= factor(Input::SheenRoughness);
            bsdf.diffuse_transmission *= factor(Input::DiffuseTransmission);
            bsdf.subsurface *= factor(Input::Subsurface);
            inputs.anisotropy_rotation *= factor(Input::AnisotropyRotation);
            inputs.film.weight *= factor(Input::Iridescence);
            inputs.film.ior = mix(1.0, inputs.film.ior, factor(Input::IridescenceIor));
            if is(Input::IridescenceThickness) {
                inputs.film.thickness = mix(inputs.film.min_thickness, inputs.film.thickness, fraction);
            }
            if is(Input::AnisotropyDirection) {
                inputs.anisotropy_direction = [value.x - 0.5, value.y - 0.5];
            }
            if is(Input::CoatNormal) {
                inputs.coat_perturbation = value * record().coat_normal_strength;
            }
        }
        bsdf.set_dielectric_f0(vec_min(bsdf.fresnel.dielectric, splat(1.0)) * specular);
        inputs
    }

    /// Applies the layers' maps that a ray needs to cross a clear thin wall. Returns the film there.
    #[inline(always)]
    pub fn apply_clear_wall_maps(&self, bsdf: &mut Layered, inputs: &MaterialInputs, space: &TextureSpace) -> ThinFilm {
        self.apply_layer_maps(space, bsdf, inputs.specular, CLEAR_WALL_BITS).film
    }

    /// Completes `bsdf`, a record's BSDF whose base colour is final. `inputs` have been evaluated into `local`, and
    /// `vertex_normal` is its shading normal from before that: the coat does not follow the base's normal map.
    #[inline(always)]
    pub fn layered(
        &self,
        mut bsdf: Layered,
        inputs: &MaterialInputs,
        local: &LocalInteraction,
        vertex_normal: Vec3,
    ) -> LayeredHit {
        let record = || self.scene.materials.get(self.material);
        let transform = self.scene.instances.get(self.hit.instance).transform;
        inputs.apply_to_layered(&mut bsdf, record().transmission, record().medium.ior);
        let mut coat_local = LocalInteraction { shading_normal: vertex_normal, ..*local };
        let has_coat_map = record().mapped & self.immediate_inputs() & Input::CoatNormal.bit() != 0;
        let needs_tangent = (bsdf.anisotropy > 0.0) & !self.defers_tangent_maps;
        let space = self.texture_space_or_uv(&coat_local, has_coat_map | needs_tangent);
        let layer_inputs = self.apply_layer_maps(&space, &mut bsdf, inputs.specular, Input::LAYER_BITS);

        let mut clear_transmission = None;
        if Feature::ThinGlass.is_on() && record().has_flag(Material::THIN_GLASS) {
            // This must match what the crossing found, which ignores normal maps.
            let normal = coat_local.to_world(&transform, self.direction).shading_normal;
            let cos = clamp(-dot(normal, self.direction), 1e-6, 1.0);
            clear_transmission = SeparateTransmission::through_clear_wall(&bsdf, &layer_inputs.film, cos);
        }
        bsdf.has_thin_lobe = f32::from(record().has_flag(Material::THIN_WALLED) && clear_transmission.is_none());

        bsdf.fresnel.metal = bsdf.base.color;
        if needs_tangent {
            let direction = rotate(layer_inputs.anisotropy_direction, layer_inputs.anisotropy_rotation);
            bsdf.tangent = space.world_tangent(direction, &transform);
        }
        if has_coat_map {
            coat_local.shading_normal = space.perturbed_normal(layer_inputs.coat_perturbation);
        }
        bsdf.coat.normal = transform.to_local.apply_transposed(coat_local.shading_normal);

        let transmission = clear_transmission.unwrap_or(SeparateTransmission::NONE);
        let mut hit = LayeredHit { bsdf, transmission, subsurface: splat(0.0) };
        let has_film = layer_inputs.film.weight > 0.0 && layer_inputs.film.thickness > 0.0;
        let has_medium = Feature::Glass.is_on() && record().has_medium();
        // The rest depends on the view, and most materials have none of it.
        if has_film | has_medium | (bsdf.subsurface > 0.0) {
            let surface = local.to_world(&transform, self.direction);
            let cos = clamp(-dot(surface.shading_normal, self.direction), 1e-6, 1.0);
            if has_film {
                hit.bsdf.add_film(&layer_inputs.film, cos);
            }
            let mut oriented = hit.bsdf;
            orient_layers(&mut oriented, &surface, self.direction);
            let wo = Mat3::basis_with_tangent(surface.shading_normal, oriented.tangent).apply(-self.direction);
            let wo = vec3(wo.x, wo.y, cos);
            if has_medium {
                hit.transmission.fraction = oriented.transmitted(wo);
            }
            hit.subsurface = oriented.entering_subsurface(wo);
        }
        hit
    }
}
