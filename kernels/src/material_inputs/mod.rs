//! Evaluates a material's inputs at a hit: its texture maps, including normal and bump maps, and their effect on the BSDF.

mod graph;
mod layers;
mod tangent_maps;
mod texture_space;

pub use layers::{SeparateTransmission, orient_layers};
pub use tangent_maps::TangentMaps;
pub use texture_space::TextureSpace;

use crate::features::Feature;
use crate::material::{Bsdf, Glass, Input, Material, Principled};
use crate::math::*;
use crate::scene::Scene;
use crate::shader_graph::Surface;
use crate::surface::{self, LocalInteraction};
use crate::texture::{MapUsage, TextureLookup, TextureMap};
use graph::GraphLookup;
use tandem_bvh::Hit;

/// Texture values at a hit. Each multiplies the material parameter of the same name.
pub struct MaterialInputs {
    pub color: Rgb,
    pub roughness: f32,
    pub metallic: f32,
    pub specular: f32,
    pub transmission: f32,
    pub emission: Rgb,
    /// This one multiplies `ior - 1`.
    pub ior_factor: f32,
    pub dispersion: f32,
}

/// What texture evaluation needs to know about a hit, besides its [`LocalInteraction`].
pub struct TextureEvalContext<'a> {
    pub scene: &'a Scene<'a>,
    pub hit: &'a Hit,
    pub material: u32,
    pub uv: [f32; 2],
    pub direction: Vec3,
    /// Width of the ray cone at the hit; 0 selects the finest mip level.
    pub cone_width: f32,
    /// Uniform random number that picks between the two nearest mip levels, and that shader graphs can read.
    pub u_level: f32,
    /// Whether the maps of [`Input::TANGENT_BITS`] and the anisotropy's direction are left to [`TangentMaps`].
    pub defers_tangent_maps: bool,
}

impl MaterialInputs {
    pub const UNTEXTURED: Self = Self {
        color: splat(1.0),
        roughness: 1.0,
        metallic: 1.0,
        specular: 1.0,
        transmission: 1.0,
        emission: splat(1.0),
        ior_factor: 1.0,
        dispersion: 1.0,
    };

    /// Evaluates a single input at a hit, at the finest mip level. The emission includes any vertex colour.
    #[inline(always)]
    pub fn evaluate_one(input: Input, scene: &Scene, hit: &Hit, origin: Vec3, direction: Vec3) -> Self {
        let (mut local, material, vertex_color, uv) = LocalInteraction::from_hit(scene, hit, origin, direction);
        let context = TextureEvalContext::new(scene, hit, material, uv, direction);
        let inputs = context.evaluate(&mut local, input.bit());
        Self { emission: inputs.emission_with(&scene.materials.get(material), vertex_color), ..inputs }
    }

    /// The factor for the material's emission.
    #[inline(always)]
    pub fn emission_with(&self, material: &Material, vertex_color: Rgb) -> Rgb {
        let has_vertex_emission = Feature::AdvancedTextures.is_on() && material.has_vertex_emission();
        select(has_vertex_emission, mul(self.emission, vertex_color), self.emission)
    }

    /// The material's index of refraction at this hit.
    #[inline(always)]
    pub fn mapped_ior(&self, ior: f32) -> f32 {
        mix(1.0, ior, clamp(self.ior_factor, 0.0, 1.0))
    }

    /// Applies the inputs other than the colour to the metallic-roughness part of a material.
    #[inline(always)]
    pub fn apply(&self, principled: Principled) -> Principled {
        let ggx = principled.ggx.scaled(self.roughness);
        let metallic = min(principled.metallic * self.metallic, 1.0);
        Principled { ggx, metallic, ..principled.with_specular_weight(self.specular) }
    }

    /// Applies the inputs to a principled material, and picks its glass lobe with probability `(1 - metallic) *
    /// transmission`, or else its opaque lobes. `u_lobe` supplies the random number for that, if one is needed.
    #[inline(always)]
    pub fn resolve_principled(&self, principled: Principled, transmission: f32, u_lobe: impl FnOnce() -> f32) -> Bsdf {
        let principled = self.apply(principled);
        let glass_probability = (1.0 - principled.metallic) * min(transmission * self.transmission, 1.0);
        if glass_probability > 0.0 && u_lobe() < glass_probability {
            return Bsdf::Glass(solid_glass(&principled));
        }
        let metallic = min(div(principled.metallic, 1.0 - glass_probability), 1.0);
        Bsdf::Principled(Principled { metallic, ..principled })
    }
}

/// The glass of a principled material, before its index of refraction is known. A ray crosses two surfaces, so each tints
/// by `sqrt(color)`.
#[inline(always)]
pub(crate) fn solid_glass(&Principled { color, ggx, .. }: &Principled) -> Glass {
    Glass::new(1.0, vec3(sqrt(color.x), sqrt(color.y), sqrt(color.z)), ggx)
}

impl<'a> TextureEvalContext<'a> {
    /// A context that reads every map, at the finest mip level.
    #[inline(always)]
    pub fn new(scene: &'a Scene, hit: &'a Hit, material: u32, uv: [f32; 2], direction: Vec3) -> Self {
        Self { scene, hit, material, uv, direction, cone_width: 0.0, u_level: 0.0, defers_tangent_maps: false }
    }

    /// The mask of the inputs that are not deferred.
    #[inline(always)]
    fn immediate_inputs(&self) -> u32 {
        if self.defers_tangent_maps { !Input::TANGENT_BITS } else { !0 }
    }

    /// The value of the map of the input with this index, and the channel of it that a scalar input reads.
    ///
    /// # Safety
    /// The index must be below [`Input::COUNT`].
    #[inline(always)]
    unsafe fn read_map(&self, input: u32, space: &TextureSpace, usage: MapUsage) -> (Vec3, f32) {
        // SAFETY: guaranteed by the caller.
        let map = unsafe { Material::load_map(&self.scene.materials, self.material, input) };
        let [mut u, mut v] = space.lookup.uv;
        if Feature::Graphs.is_on() && map.projection == TextureMap::GRAPH {
            let lookup = GraphLookup {
                surface: Surface::new(self.scene, self.hit, [u, v]),
                textures: self.scene.textures,
                space: *space,
                direction: self.direction,
                u_random: self.u_level,
            };
            let value = lookup.evaluate(map.texture, usage);
            return (value, value.x);
        }
        if map.projection != 0 && map.projection != TextureMap::TRIPLANAR {
            [u, v] = surface::extra_uv(self.scene, self.hit, map.projection.into()).unwrap_or([u, v]);
        }
        let value = self.scene.textures.evaluate(&map, &TextureLookup { uv: [u, v], ..space.lookup }, usage);
        (value, component(value, map.channel.into()))
    }

    /// Evaluates the maps of those of [`Input::BASE_BITS`] that are in `mask`. Normal and bump maps perturb
    /// the shading normal of `local`.
    #[inline(always)]
    pub fn evaluate(&self, local: &mut LocalInteraction, mask: u32) -> MaterialInputs {
        let has_normal_map =
            self.scene.materials.get(self.material).mapped & mask & self.immediate_inputs() & Input::NORMAL_BITS != 0;
        self.evaluate_in(&self.texture_space_or_uv(local, has_normal_map), local, mask)
    }

    /// [`Self::texture_space`], or just its UV if the material's maps need no more. On a GPU the branch would cost registers.
    #[inline(always)]
    fn texture_space_or_uv(&self, local: &LocalInteraction, needs_tangents: bool) -> TextureSpace {
        let is_projected = self.scene.materials.get(self.material).has_flag(Material::PROJECTED_MAPS);
        if cfg!(target_arch = "nvptx64") | needs_tangents | is_projected | (self.cone_width != 0.0) {
            self.texture_space(local)
        } else {
            TextureSpace::at_uv(self.uv)
        }
    }

    /// [`Self::evaluate`], for a caller that has the hit's [texture space](Self::texture_space).
    #[inline(always)]
    pub fn evaluate_in(&self, space: &TextureSpace, local: &mut LocalInteraction, mask: u32) -> MaterialInputs {
        let materials = self.scene.materials;
        let wanted = mask & Input::BASE_BITS;
        // A GPU has no register to spare for this, and finds the texels in its cache anyway.
        let is_packed = cfg!(not(target_arch = "nvptx64"))
            && wanted & Input::Roughness.bit() != 0
            && materials.get(self.material).has_flag(Material::PACKED_METALLIC);
        let looked_up =
            if is_packed { materials.get(self.material).looked_up() } else { materials.get(self.material).mapped };
        let mapped = wanted & looked_up & self.immediate_inputs();
        let mut result = MaterialInputs::UNTEXTURED;
        let mut perturbation = splat(0.0);
        for input in set_bits(mapped) {
            // `wanted` is mostly a constant, so the other inputs are compiled out.
            let is = |other: Input| wanted & other.bit() != 0 && input == other as u32;
            let usage = match (is(Input::Normal), is(Input::Bump)) {
                (true, _) => MapUsage::Normal,
                (_, true) => MapUsage::Bump,
                _ => MapUsage::Color,
            };
            // SAFETY: `mapped` has bits only for inputs.
            let (value, scalar) = unsafe { self.read_map(input, space, usage) };
            let Material { normal_strength, bump_height, .. } = materials.get(self.material);
            if usage != MapUsage::Color {
                perturbation =
                    scale_add(value, if is(Input::Normal) { normal_strength } else { bump_height }, perturbation);
            }
            if is(Input::Roughness) && is_packed {
                result.metallic = component(value, materials.get(self.material).map(Input::Metallic).channel.into());
            }
            let set = |other: Input, old: f32| if is(other) { scalar } else { old };
            result = MaterialInputs {
                color: select(is(Input::Color), value, result.color),
                roughness: set(Input::Roughness, result.roughness),
                metallic: set(Input::Metallic, result.metallic),
                specular: set(Input::Specular, result.specular),
                transmission: set(Input::Transmission, result.transmission),
                emission: select(is(Input::Emission), value, result.emission),
                ior_factor: set(Input::Ior, result.ior_factor),
                dispersion: set(Input::Dispersion, result.dispersion),
            };
        }
        if mapped & Input::NORMAL_BITS != 0 {
            local.shading_normal = space.perturbed_normal(perturbation);
        }
        result
    }
}
