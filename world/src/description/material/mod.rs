//! Materials: their kinds, their inputs, and the textures bound to those.

mod adjustment;
mod binding;
mod input;

pub use adjustment::Adjustment;
pub(crate) use binding::sampler;
pub use binding::{TextureBinding, TextureKind, Wrap};
pub use input::{Input, Slot};
pub use tandem_kernels::material::dielectric_f0;

use super::LightGroup;
use super::param::{Param, Value};
use crate::math::{Rgb, splat};
use tandem_kernels::material::Material;

pub const DEFAULT_GREY: f32 = 0.8;
/// A higher reflectance than this is that of a specular-glossiness metal.
const MAX_DIELECTRIC_F0: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaterialKind {
    /// A specular layer over a diffuse base, blended with metal and with glass.
    Principled,
    Diffuse,
    Metal,
    Glass,
    /// A sheet of glass modelled as one face. It does not refract, and lets shadow rays through.
    ThinGlass,
    Mirror,
    /// Emits, and reflects nothing.
    Emissive,
    /// Diffuse, but with a transparent background the camera sees only the shadows on it.
    ShadowCatcher,
    /// A participating medium that fills its shape, whose surface is not seen.
    Volume,
}

impl MaterialKind {
    pub const ALL: [Self; 9] = {
        use MaterialKind::*;
        [Principled, Diffuse, Metal, Glass, ThinGlass, Mirror, Emissive, ShadowCatcher, Volume]
    };

    /// Its name in a scene file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Principled => "Principled",
            Self::Diffuse => "Diffuse",
            Self::Metal => "Metal",
            Self::Glass => "Glass",
            Self::ThinGlass => "ThinGlass",
            Self::Mirror => "Mirror",
            Self::Emissive => "Emissive",
            Self::ShadowCatcher => "ShadowCatcher",
            Self::Volume => "Volume",
        }
    }

    /// The inputs that users can set on it.
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        use Input::*;
        let own: &[Input] = match self {
            Self::Principled => &[Color, Metallic, Roughness, Ior, Transmission, Absorption, Priority],
            Self::Diffuse | Self::Mirror | Self::ShadowCatcher => &[Color],
            Self::Metal => &[Eta, K, Roughness],
            Self::Glass => &[Ior, Roughness, Absorption, Priority],
            Self::ThinGlass => &[Color, Ior],
            Self::Emissive => &[],
            Self::Volume => &[Absorption, Scattering, ScatteringAnisotropy, Density, Falloff, Emission, Temperature],
        };
        let common: &[Input] =
            if matches!(self, Self::ThinGlass | Self::Volume) { &[] } else { &[Emission, Opacity, Normal, Bump] };
        let layers: &[Input] = match self {
            Self::Principled => &Input::LAYERS,
            Self::Glass => &[Dispersion, Scattering, ScatteringAnisotropy],
            _ => &[],
        };
        own.iter().chain(common).chain(layers).map(move |&input| self.slot(input))
    }

    /// The input with this kind's exceptions to its usual name, default and texture.
    pub fn slot(self, input: Input) -> Slot {
        let mut slot = input.slot();
        match (self, input) {
            (Self::Metal | Self::Glass, Input::Roughness) => slot.param = slot.param.or(0.0),
            (Self::Glass | Self::ThinGlass, Input::Color) => slot.param = slot.param.or(1.0),
            (Self::Mirror, Input::Color) => {
                slot.param = slot.param.or(1.0);
                slot.texture_field = None;
            }
            (Self::ShadowCatcher, Input::Color) | (Self::ThinGlass, Input::Ior) | (Self::Volume, Input::Emission) => {
                slot.texture_field = None
            }
            (Self::Volume, Input::ScatteringAnisotropy) => slot.param.name = "anisotropy",
            (Self::Emissive, Input::Emission) => {
                slot.param = Param { name: "radiance", ..slot.param.required() };
                slot.texture_field = Some("texture");
            }
            _ => {}
        }
        slot
    }
}

/// What becomes of the product of a vertex alpha and the opacity's texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VertexAlpha {
    Blend,
    /// The surface is cut away where it is below this.
    Cutoff(f32),
}

/// `T` refers to a texture: an index, or a handle until the material is added to a world.
#[derive(Clone, Debug, PartialEq)]
pub struct MaterialDesc<T = u32> {
    pub kind: MaterialKind,
    /// Both lists hold only what has been given, sorted by input so that equal materials compare equal.
    values: Vec<(Input, Value)>,
    textures: Vec<(Input, TextureBinding<T>)>,
    /// Whether a mesh's vertex colours multiply the colour.
    pub uses_vertex_colors: bool,
    /// If set, a mesh's vertex alphas multiply the opacity's texture.
    pub vertex_alpha: Option<VertexAlpha>,
    /// Whether camera rays cull its back faces. It still casts shadows.
    pub is_one_sided: bool,
    /// The group of its emission and its baked light.
    pub light_group: Option<LightGroup>,
}

fn insert_sorted<V>(list: &mut Vec<(Input, V)>, input: Input, value: V) {
    match list.binary_search_by_key(&input, |&(key, _)| key) {
        Ok(index) => list[index].1 = value,
        Err(index) => list.insert(index, (input, value)),
    }
}

impl<T> MaterialDesc<T> {
    pub fn new(kind: MaterialKind) -> Self {
        Self {
            kind,
            values: Vec::new(),
            textures: Vec::new(),
            uses_vertex_colors: false,
            vertex_alpha: None,
            is_one_sided: false,
            light_group: None,
        }
    }

    /// The material of faces that specify none, and have no vertex colours.
    pub fn grey() -> Self {
        Self::new(MaterialKind::Diffuse)
    }

    /// The material of faces that specify none, but have vertex colours.
    pub fn vertex_colored() -> Self {
        Self { uses_vertex_colors: true, ..Self::grey().with(Input::Color, 1.0) }
    }

    pub fn with_vertex_alpha(self, vertex_alpha: VertexAlpha) -> Self {
        Self { vertex_alpha: Some(vertex_alpha), ..self }
    }

    pub fn set(&mut self, input: Input, value: impl Into<Value>) {
        insert_sorted(&mut self.values, input, value.into());
    }

    pub fn with(mut self, input: Input, value: impl Into<Value>) -> Self {
        self.set(input, value);
        self
    }

    pub fn unset(&mut self, input: Input) {
        self.values.retain(|&(key, _)| key != input);
    }

    /// Binds a texture, or with `None` unbinds it.
    pub fn set_texture(&mut self, input: Input, binding: Option<TextureBinding<T>>) {
        match binding {
            Some(binding) => insert_sorted(&mut self.textures, input, binding),
            None => self.textures.retain(|&(key, _)| key != input),
        }
    }

    pub fn with_texture(mut self, input: Input, binding: Option<TextureBinding<T>>) -> Self {
        self.set_texture(input, binding);
        self
    }

    /// Does without a texture that could not be loaded. A value of 1 was there only for the texture to multiply, so it
    /// goes back to its default.
    pub fn drop_missing_texture(&mut self, input: Input) {
        self.set_texture(input, None);
        if self.given(input) == Some(Value::splat(1.0)) && self.kind.slot(input).has_field {
            self.unset(input);
        }
    }

    pub fn given(&self, input: Input) -> Option<Value> {
        self.values.iter().find(|&&(key, _)| key == input).map(|&(_, value)| value)
    }

    pub fn given_values(&self) -> impl Iterator<Item = (Input, Value)> {
        self.values.iter().copied()
    }

    pub fn texture(&self, input: Input) -> Option<&TextureBinding<T>> {
        self.textures.iter().find(|&&(key, _)| key == input).map(|(_, binding)| binding)
    }

    pub fn has_texture(&self, input: Input) -> bool {
        self.texture(input).is_some()
    }

    pub fn textures(&self) -> impl Iterator<Item = (Input, &TextureBinding<T>)> {
        self.textures.iter().map(|(input, binding)| (*input, binding))
    }

    /// The same material, with each texture replaced by what `convert` makes of it.
    pub fn try_map_textures<U, E>(
        &self,
        mut convert: impl FnMut(Input, &TextureBinding<T>) -> Result<U, E>,
    ) -> Result<MaterialDesc<U>, E> {
        let mut textures = Vec::new();
        for (input, binding) in self.textures() {
            textures.push((input, binding.with_texture(convert(input, binding)?)));
        }
        let &Self { kind, uses_vertex_colors, vertex_alpha, is_one_sided, .. } = self;
        Ok(MaterialDesc {
            kind,
            values: self.values.clone(),
            textures,
            uses_vertex_colors,
            vertex_alpha,
            is_one_sided,
            light_group: self.light_group.clone(),
        })
    }

    pub fn map_textures<U>(&self, mut convert: impl FnMut(&T) -> U) -> MaterialDesc<U> {
        let Ok(mapped) =
            self.try_map_textures(|_, binding| Ok::<_, std::convert::Infallible>(convert(&binding.texture)));
        mapped
    }

    /// The value as given. Otherwise it is 1 under a texture, which then shows as it is, and else the default.
    pub fn value(&self, input: Input) -> Value {
        if let Some(value) = self.given(input) {
            return value;
        }
        if input == Input::Reflectance {
            return dielectric_f0(self.scalar(Input::Ior)).into();
        }
        // A grid on its own should be seen.
        if input == Input::Scattering
            && self.has_texture(Input::Density)
            && self.given(Input::Absorption).is_none()
            && !self.emits()
        {
            return Value::splat(1.0);
        }
        if input == Input::Emission && self.scalar(Input::Temperature) > 0.0 {
            return Value::splat(1.0);
        }
        let slot = self.kind.slot(input);
        if slot.has_field && self.has_texture(input) {
            input.value_under_texture()
        } else {
            slot.param.default.unwrap_or(Value::splat(0.0))
        }
    }

    pub fn scalar(&self, input: Input) -> f32 {
        self.value(input).scalar() as f32
    }

    /// A scalar input's value where its texture is `texel`.
    pub fn scalar_at_texel(&self, input: Input, texel: f32) -> f32 {
        let at_black = match input {
            Input::IridescenceThickness => self.scalar(Input::IridescenceMinThickness),
            _ => input.value_at_black(),
        };
        at_black * (1.0 - texel) + self.scalar(input) * texel
    }

    pub fn color(&self, input: Input) -> Rgb {
        self.value(input).color()
    }

    pub fn emits(&self) -> bool {
        self.color(Input::Emission).max() > 0.0
    }

    /// Whether rays pass through it at random.
    pub fn is_cutout(&self) -> bool {
        self.scalar(Input::Opacity) < 1.0
            || self.has_texture(Input::Opacity)
            || self.vertex_alpha.is_some()
            || self.kind == MaterialKind::Volume
    }

    /// Whether light that it transmits passes a sheet, rather than entering a solid.
    pub fn is_thin_walled(&self) -> bool {
        self.kind == MaterialKind::ThinGlass || self.scalar(Input::ThinWalled) > 0.0
    }

    /// Whether light may pass straight through it, shadow rays included. It may not if the wall emits, since light
    /// sampling has to find it, or has sheen.
    pub fn is_thin_glass(&self) -> bool {
        let is_clear = self.transmission_roughness().powi(2) < Material::MAX_CLEAR_ALPHA;
        self.kind == MaterialKind::ThinGlass
            || (self.is_thin_walled()
                && self.scalar(Input::Transmission) > 0.0
                && (is_clear || self.has_texture(Input::Roughness))
                && self.color(Input::Sheen).max() == 0.0
                && !self.emits())
    }

    /// The roughness with which a thin wall blurs what is behind it. Matched indices blur nothing.
    pub fn transmission_roughness(&self) -> f32 {
        self.scalar(Input::Roughness) * (2.0 * self.scalar(Input::Ior) - 2.0).clamp(0.0, 1.0)
    }

    /// Whether light passes through it at all, as glass or diffusely.
    pub fn transmits(&self) -> bool {
        self.has_medium()
            || self.kind == MaterialKind::ThinGlass
            || self.scalar(Input::Transmission) + self.scalar(Input::DiffuseTransmission) > 0.0
    }

    /// Whether it has anything that the metallic-roughness model lacks.
    pub fn has_layers(&self) -> bool {
        use Input::*;
        let tint = self.color(SpecularColor);
        let is_on = |input| self.color(input).max() > 0.0;
        // Plain glass reflects by its index of refraction alone.
        let scales_specular = self.scalar(Specular) * tint.max() != 1.0 || self.has_texture(Specular);
        self.kind == MaterialKind::Principled
            && ([Anisotropy, Coat, Sheen, Iridescence, DiffuseTransmission, Subsurface].into_iter().any(is_on)
                || tint.min() != tint.max()
                || self.has_texture(SpecularColor)
                || self.has_texture(Ior)
                || self.scalar(Reflectance) * tint.max() > MAX_DIELECTRIC_F0
                || (is_on(Transmission) && (self.is_thin_walled() || scales_specular)))
    }

    /// Whether a ray can refract into it.
    pub fn has_medium(&self) -> bool {
        match self.kind {
            MaterialKind::Glass => true,
            MaterialKind::Principled => self.scalar(Input::Transmission) > 0.0 && !self.is_thin_walled(),
            _ => false,
        }
    }

    /// Whether the albedo exceeds 1. Under a texture that is allowed, since the value may brighten a dark image.
    pub fn gains_energy(&self) -> bool {
        use MaterialKind::*;
        let exceeds_one = |input| self.color(input).max() > 1.0 && !self.has_texture(input);
        match self.kind {
            Principled => [Input::Color, Input::Sheen, Input::DiffuseTransmissionColor].into_iter().any(exceeds_one),
            Diffuse | Mirror | ShadowCatcher => exceeds_one(Input::Color),
            _ => false,
        }
    }

    /// Checks that its kind has every input that is given, and that each is in range.
    pub fn check(&self) -> Result<(), String> {
        let slot_of = |input| self.kind.slots().find(|slot| slot.input == input);
        let lacks = |field| Err(format!("a `{}` material has no `{field}`", self.kind.name()));
        for &(input, value) in &self.values {
            match slot_of(input) {
                Some(slot) => slot.param.check(value)?,
                // Any material may be told that it is opaque, or that it does not emit.
                None if matches!(input, Input::Opacity | Input::Emission)
                    && Some(value) == input.slot().param.default => {}
                None => return lacks(input.slot().param.name),
            }
        }
        for (input, _) in self.textures() {
            if slot_of(input).is_none_or(|slot| slot.texture_field.is_none()) {
                return lacks(input.slot().texture_field.unwrap_or(input.slot().param.name));
            }
        }
        Ok(())
    }

    /// The closest principled material, with the same textures.
    pub fn into_principled(self) -> Self {
        use MaterialKind::*;
        let color = self.color(Input::Color);
        let roughness = self.scalar(Input::Roughness);
        let (color, metallic, roughness, transmission) = match self.kind {
            Principled => return self,
            Diffuse | ShadowCatcher | Volume => (color, 0.0, 1.0, 0.0),
            Emissive => (splat(0.0), 0.0, 1.0, 0.0),
            Mirror => (color, 1.0, 0.0, 0.0),
            Metal => (conductor_f0(self.color(Input::Eta), self.color(Input::K)), 1.0, roughness, 0.0),
            Glass | ThinGlass => (color, 0.0, roughness * f32::from(self.kind == Glass), 1.0),
        };
        Self { kind: Principled, ..self }
            .with(Input::Color, color)
            .with(Input::Metallic, metallic)
            .with(Input::Roughness, roughness)
            .with(Input::Transmission, transmission)
            .with(Input::Reflectance, 0.04f32)
    }
}

/// `F0 = ((eta - 1)^2 + k^2) / ((eta + 1)^2 + k^2)`, for each channel.
fn conductor_f0(eta: Rgb, k: Rgb) -> Rgb {
    eta.zip_map(&k, |eta, k| ((eta - 1.0).powi(2) + k * k) / ((eta + 1.0).powi(2) + k * k))
}
