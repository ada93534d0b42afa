//! The material record: a material's parameters and texture maps, before they are evaluated at a hit.

use super::{Bsdf, Ggx, Glass, ThinFilm};
use crate::NONE;
use crate::indexed_enum::indexed_enum;
use crate::math::*;
use crate::texture::TextureMap;
use core::mem::offset_of;
use tandem_intrinsics::Buffer;

indexed_enum! {
    /// The material inputs that a texture map can drive.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Input {
        Color,
        Roughness,
        Metallic,
        Specular,
        Transmission,
        Emission,
        /// Tangent-space normal map.
        Normal,
        /// Height map, for bump mapping.
        Bump,
        /// Baked irradiance, read with the mesh's second UVs and multiplied by the map's `scale[0]`.
        Lightmap,
        /// The baked mean light direction `d`, stored as `d / 2 + 0.5` and read with the second UVs.
        LightmapDirection,
        SpecularColor,
        Anisotropy,
        AnisotropyRotation,
        /// A tangent-space direction `d`, stored in red and green as `d / 2 + 0.5`.
        AnisotropyDirection,
        Coat,
        CoatColor,
        CoatRoughness,
        CoatNormal,
        Sheen,
        SheenRoughness,
        Iridescence,
        IridescenceThickness,
        DiffuseTransmission,
        DiffuseTransmissionColor,
        /// A map of an index of refraction takes it from 1, at black, to its value, at white.
        Ior,
        CoatIor,
        IridescenceIor,
        Dispersion,
        Subsurface,
    }
}

impl Input {
    /// The mask of all inputs.
    pub const ALL_BITS: u32 = (1 << Self::COUNT) - 1;
    /// The mask of the inputs that every kind of BSDF reads when it is shaded.
    pub const BASE_BITS: u32 = Self::Color.bit()
        | Self::Roughness.bit()
        | Self::Metallic.bit()
        | Self::Specular.bit()
        | Self::Transmission.bit()
        | Self::Emission.bit()
        | Self::MEDIUM_BITS
        | Self::NORMAL_BITS;
    /// The mask of the inputs that vary a medium's index of refraction.
    pub const MEDIUM_BITS: u32 = Self::Ior.bit() | Self::Dispersion.bit();
    /// The mask of the inputs that only a [layered](super::Layered) BSDF has.
    pub const LAYER_BITS: u32 = Self::ALL_BITS & !(Self::BASE_BITS | Self::BAKED_BITS);
    /// The mask of the inputs that perturb the shading normal.
    pub const NORMAL_BITS: u32 = Self::Normal.bit() | Self::Bump.bit();
    /// The mask of the inputs whose maps give directions in tangent space, other than by bump mapping.
    pub const TANGENT_BITS: u32 =
        Self::Normal.bit() | Self::CoatNormal.bit() | Self::AnisotropyDirection.bit() | Self::AnisotropyRotation.bit();
    /// The mask of the inputs that hold baked light, and are read with the mesh's second UVs.
    pub const BAKED_BITS: u32 = Self::Lightmap.bit() | Self::LightmapDirection.bit();

    #[inline(always)]
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// The homogeneous interior of a dielectric.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Medium {
    /// Absorption coefficient, per unit of distance.
    pub absorption: Rgb,
    pub ior: f32,
    /// Where media overlap, the higher priority wins. Two with priority 0 do not nest: each is taken to border on air.
    pub priority: u32,
    /// Scattering coefficient, and the phase function's `g`.
    pub scattering: Rgb,
    pub anisotropy: f32,
}

impl Medium {
    pub const AIR: Self =
        Self { absorption: splat(0.0), ior: 1.0, priority: 0, scattering: splat(0.0), anisotropy: 0.0 };

    #[inline(always)]
    pub fn scatters(&self) -> bool {
        max_component(self.scattering) > 0.0
    }
}

/// The medium of a random walk. Its albedo follows from the surface's colour.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Subsurface {
    pub extinction: Rgb,
    pub anisotropy: f32,
}

/// A GPU reads it 16 bytes at a time, so the fields that traversal needs come first, and the maps are aligned.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Material {
    /// Radiance emitted from the front face.
    pub emission: Rgb,
    pub flags: u32,
    pub opacity_map: TextureMap,
    /// Multiplied by `opacity_map`. A ray passes through with probability `1 - opacity`. It is 0 for thin glass.
    pub opacity: f32,
    /// The opacity of thin glass.
    pub sheet_opacity: f32,
    /// Mask of the [`Input`]s that have a map. Set by the scene commit.
    pub mapped: u32,
    /// The fraction of a principled material's dielectric part that is glass.
    pub transmission: f32,
    pub bsdf: Bsdf,
    pub maps: [TextureMap; Input::COUNT],
    pub medium: Medium,
    /// Scales the slopes of the normal map.
    pub normal_strength: f32,
    /// The height of white in the bump map, relative to the map's width.
    pub bump_height: f32,
    pub coat_normal_strength: f32,
    /// Turns the direction of anisotropy from `dp/du` towards `dp/dv`, in turns.
    pub anisotropy_rotation: f32,
    pub film: ThinFilm,
    /// 20 over the Abbe number of the medium.
    pub dispersion: f32,
    /// If above 0, with [`Self::VERTEX_ALPHA`]: the product of the map and the vertex alpha is 1 from here on, and 0 below.
    pub alpha_cutoff: f32,
    pub subsurface: Subsurface,
    /// A shader graph that multiplies the opacity on meshes, or [`NONE`].
    pub opacity_graph: u32,
}

impl Material {
    pub const VERTEX_COLORS: u32 = 1;
    /// Light passes straight through it. Its `opacity` is 0, which hides it from normal traversal, and its `bsdf` is glass,
    /// or layered and thin-walled.
    pub const THIN_GLASS: u32 = 2;
    /// With a transparent background, the camera sees only the shadows that fall on it.
    pub const SHADOW_CATCHER: u32 = 4;
    /// The material has a map other than a UV-mapped colour image in a basic format. Set by the scene commit.
    pub const ADVANCED_TEXTURES: u32 = 8;
    /// Back faces are culled for camera rays only, so it still casts shadows.
    pub const ONE_SIDED: u32 = 16;
    /// A layered material whose `transmission` is through a sheet, which has no medium behind it.
    pub const THIN_WALLED: u32 = 32;
    /// A mesh's vertex alphas multiply its opacity.
    pub const VERTEX_ALPHA: u32 = 64;
    /// It bounds a [`Volume`](crate::volume::Volume). Its `opacity` is 0.
    pub const VOLUME: u32 = 128;
    /// A layered material with subsurface scattering.
    pub const SUBSURFACE: u32 = 256;
    /// The material has a map that does not use UVs: a pattern, a triplanar image or a shader graph.
    pub const PROJECTED_MAPS: u32 = 512;
    /// The roughness and metallic maps differ only in their channel, as glTF's do, so one lookup gives both.
    pub const PACKED_METALLIC: u32 = 1024;
    /// Caches [`Self::can_defer_tangent_maps`].
    pub const DEFERRABLE_TANGENT_MAPS: u32 = 2048;
    /// One of its `maps` is a shader graph.
    pub const GRAPHS: u32 = 4096;
    /// Refraction at its surface does not scale radiance by `1 / eta^2`.
    pub const UNSCALED_RADIANCE: u32 = 8192;

    /// A thin wall that transmits with a lower GGX alpha than this is clear rather than frosted.
    pub const MAX_CLEAR_ALPHA: f32 = 0.011;

    pub const fn new(bsdf: Bsdf) -> Self {
        Self {
            emission: splat(0.0),
            flags: 0,
            bsdf,
            opacity: 1.0,
            mapped: 0,
            transmission: 0.0,
            maps: [TextureMap::NONE; Input::COUNT],
            opacity_map: TextureMap::NONE,
            medium: Medium::AIR,
            normal_strength: 1.0,
            bump_height: 0.01,
            coat_normal_strength: 1.0,
            anisotropy_rotation: 0.0,
            film: ThinFilm::NONE,
            dispersion: 0.0,
            alpha_cutoff: 0.0,
            sheet_opacity: 1.0,
            subsurface: Subsurface { extinction: splat(1.0), anisotropy: 0.0 },
            opacity_graph: NONE,
        }
    }

    pub fn glass(medium: Medium, roughness: f32, tint: Rgb) -> Self {
        let glass = Glass::new(medium.ior, tint, Ggx::with_roughness(roughness));
        Self { medium, ..Self::new(Bsdf::Glass(glass)) }
    }

    pub fn thin_glass(ior: f32, tint: Rgb) -> Self {
        Self { flags: Self::THIN_GLASS, opacity: 0.0, ..Self::glass(Medium { ior, ..Medium::AIR }, 0.0, tint) }
    }

    pub fn with_map(mut self, input: Input, map: TextureMap) -> Self {
        self.maps[input as usize] = map;
        self
    }

    #[inline(always)]
    pub fn map(&self, input: Input) -> TextureMap {
        self.maps[input as usize]
    }

    /// [`Self::map`] for an input that is known only at run time, without a copy of the record.
    ///
    /// # Safety
    /// `input` must be below [`Input::COUNT`].
    #[inline(always)]
    pub(crate) unsafe fn load_map(materials: &Buffer<Self>, material: u32, input: u32) -> TextureMap {
        let offset = offset_of!(Self, maps) + input as usize * size_of::<TextureMap>();
        // SAFETY: `maps` has an entry for each input.
        unsafe { materials.get_field(material, offset) }
    }

    /// The mask of the inputs that have a map: what `mapped` must hold.
    pub fn inputs_with_maps(&self) -> u32 {
        Input::ALL.into_iter().filter(|&input| self.map(input).is_some()).map(Input::bit).sum()
    }

    /// `mapped`, without a metallic map that the lookup of the roughness gives too.
    #[inline(always)]
    pub(crate) fn looked_up(&self) -> u32 {
        self.mapped & !(Input::Metallic.bit() * u32::from(self.has_flag(Self::PACKED_METALLIC)))
    }

    #[inline(always)]
    pub(crate) fn is_anisotropic(&self) -> bool {
        matches!(self.bsdf, Bsdf::Layered(layered) if layered.anisotropy > 0.0)
    }

    /// Whether it has normal maps or anisotropy that can be left to [`TangentMaps`](crate::material_inputs::TangentMaps):
    /// they are laid plainly by UVs, and nothing needs the mapped normal before the BSDF is sampled.
    pub fn can_defer_tangent_maps(&self) -> bool {
        let is_layered = matches!(self.bsdf, Bsdf::Layered(_));
        let has_normal_maps = self.mapped & (Input::Normal.bit() | Input::CoatNormal.bit()) != 0;
        let is_plain = |input: Input| self.map(input).shear == [0.0; 2];
        let has_plain_maps = is_plain(Input::Normal) && is_plain(Input::CoatNormal);
        let needs_normal_early = self.mapped & (Input::Bump.bit() | Input::BAKED_BITS) != 0
            || self.has_flag(Self::PROJECTED_MAPS | Self::SUBSURFACE | Self::THIN_GLASS)
            || (is_layered && (self.film.weight > 0.0 || self.has_medium()));
        (self.is_anisotropic() || has_normal_maps) && has_plain_maps && !needs_normal_early
    }

    /// Includes the opacity map.
    pub fn all_maps(&mut self) -> impl Iterator<Item = &mut TextureMap> {
        self.maps.iter_mut().chain([&mut self.opacity_map])
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn has_maps(&self) -> bool {
        self.mapped != 0 || self.opacity_map.is_some()
    }

    #[inline(always)]
    pub(crate) fn ignores_tangents(&self) -> bool {
        self.mapped & Input::NORMAL_BITS == 0 && !matches!(self.bsdf, Bsdf::Layered(_))
    }

    #[inline(always)]
    pub fn emits(&self) -> bool {
        max_component(self.emission) > 0.0
    }

    /// Whether vertex colours multiply its emission. They do on an unlit material, which has no other colour.
    #[inline(always)]
    pub fn has_vertex_emission(&self) -> bool {
        self.has_flag(Self::VERTEX_COLORS) && matches!(self.bsdf, Bsdf::Black)
    }

    /// Whether traversal may have to ignore a hit on it.
    pub fn is_cutout(&self) -> bool {
        self.opacity < 1.0
            || self.opacity_map.is_some()
            || self.opacity_graph != NONE
            || self.has_flag(Self::VERTEX_ALPHA)
    }

    /// Whether a ray can refract into it.
    #[inline(always)]
    pub fn has_medium(&self) -> bool {
        let transmits = matches!(self.bsdf, Bsdf::Glass(_)) | (self.transmission > 0.0);
        transmits & !self.has_flag(Self::THIN_GLASS | Self::THIN_WALLED)
    }

    /// Whether its index of refraction depends on the wavelength or on a map.
    #[inline(always)]
    pub fn has_varying_ior(&self) -> bool {
        (self.dispersion > 0.0) | (self.mapped & Input::Ior.bit() != 0)
    }

    /// The roughness of its main lobe before any map applies, if it has a microfacet lobe.
    fn ggx(&self) -> Option<Ggx> {
        match self.bsdf {
            Bsdf::Glass(glass) => Some(glass.ggx),
            Bsdf::Metal(metal) => Some(metal.ggx),
            _ => self.bsdf.as_principled().map(|principled| principled.ggx),
        }
    }

    /// Whether shading may make rough glass of it.
    pub fn has_rough_glass(&self) -> bool {
        self.has_medium() && (self.ggx().is_some_and(|ggx| ggx.alpha() > 0.0) || self.medium.scatters())
    }

    /// Whether shading may give a BSDF that [casts caustics](Bsdf::casts_caustics).
    pub fn may_cast_caustics(&self) -> bool {
        let is_sharp = self.mapped & Input::Roughness.bit() != 0 || self.ggx().is_some_and(Ggx::casts_caustics);
        match self.bsdf {
            Bsdf::Principled(principled) => is_sharp && (principled.is_metal() || self.has_medium()),
            Bsdf::Layered(_) => is_sharp && self.has_medium(),
            Bsdf::Metal(_) | Bsdf::Glass(_) => is_sharp,
            other => other.casts_caustics(),
        }
    }

    /// Whether shading may give a BSDF that does not.
    pub fn may_receive_caustics(&self) -> bool {
        match self.bsdf {
            Bsdf::Black => false,
            Bsdf::Principled(principled) => {
                let is_uniform = self.mapped & (Input::Metallic.bit() | Input::Transmission.bit()) == 0;
                let has_no_base = principled.is_metal() || self.transmission >= 1.0;
                !(is_uniform && has_no_base && principled.ggx.casts_caustics())
            }
            other => !other.casts_caustics(),
        }
    }

    /// Whether it is solid glass that is plain and clear enough for [panes](crate::instance::Instance::PANES).
    pub fn suits_panes(&self) -> bool {
        /// Such a lobe blurs a shadow less than the sun's own size does.
        const MAX_ALPHA: f32 = 0.003;
        let is_all_glass = match self.bsdf {
            Bsdf::Glass(_) => true,
            Bsdf::Principled(principled) => principled.metallic == 0.0 && self.transmission >= 1.0,
            _ => false,
        };
        let is_plain = self.mapped & !Input::Color.bit() == 0 && !self.is_cutout() && !self.emits();
        let is_clear = self.ggx().is_some_and(|ggx| ggx.alpha() <= MAX_ALPHA);
        self.has_medium() && is_all_glass && is_plain && is_clear && self.medium.ior >= 1.0 && !self.medium.scatters()
    }
}
