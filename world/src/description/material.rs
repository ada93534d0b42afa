//! Materials: their kinds, their inputs, and the textures bound to those.

use super::param::{Param, ParamType, Range, Value};
use crate::math::{Rgb, splat};

pub const DEFAULT_GREY: f32 = 0.8;

/// A property of a material. It may have a value, a texture that multiplies the value, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Color,
    Metallic,
    Roughness,
    Ior,
    /// The specular layer's reflectance at normal incidence (F0). By default it follows from the [`Self::Ior`].
    Specular,
    /// The fraction of the non-metallic part that is glass.
    Transmission,
    /// The absorption coefficient inside glass, per unit of distance.
    Absorption,
    /// Where dielectrics overlap, the higher priority fills the overlap.
    Priority,
    /// The real and imaginary parts of a conductor's index of refraction.
    Eta,
    K,
    /// Radiance emitted from the front face.
    Emission,
    Opacity,
    /// A tangent-space normal map. The value scales its slopes.
    Normal,
    /// A height map. The value is the height of white, relative to the map's width.
    Bump,
    /// Baked irradiance, read with the second UVs. The value multiplies it.
    Lightmap,
    /// The baked mean direction of the light.
    LightmapDirection,
}

impl Input {
    /// Its name, range and default, and the name of its texture, on most kinds of material.
    fn slot(self) -> Slot {
        const ROUGHNESS: Range = Range::new(0.0, 1.0, "a roughness from 0 to 1");
        const IOR: Range = Range::new(0.01, 100.0, "an index of refraction from 0.01 to 100");
        let fraction = |name| Param::scalar(name, Range::FRACTION);
        let value = |param| Slot { input: self, param, has_field: true, texture_field: None };
        let textured = |param, texture_field| Slot { texture_field: Some(texture_field), ..value(param) };
        let texture_only = |param, texture_field| Slot { has_field: false, ..textured(param, texture_field) };
        let imported = |param| Slot { has_field: false, ..value(param) };
        match self {
            Self::Color => textured(Param::color("color").or(DEFAULT_GREY.into()), "texture"),
            Self::Metallic => textured(fraction("metallic").or(0.0), "metallic_texture"),
            Self::Roughness => textured(Param::scalar("roughness", ROUGHNESS).or(0.5), "roughness_texture"),
            Self::Ior => value(Param::scalar("ior", IOR).or(1.5)),
            Self::Specular => texture_only(fraction("specular"), "specular_texture"),
            Self::Transmission => textured(fraction("transmission").or(0.0), "transmission_texture"),
            Self::Absorption => value(Param::color("absorption").or(0.0)),
            Self::Priority => value(Param::scalar("priority", Range::integers(0, 1000)).or(0.0)),
            Self::Eta => value(Param::color("eta")),
            Self::K => value(Param::color("k")),
            Self::Emission => textured(Param::color("emission").or(0.0), "emission_texture"),
            Self::Opacity => textured(fraction("opacity").or(1.0), "opacity_texture"),
            Self::Normal => texture_only(Param::scalar("normal_strength", Range::ANY).or(1.0), "normal_texture"),
            Self::Bump => texture_only(Param::scalar("bump_height", Range::ANY).or(0.01), "bump_texture"),
            Self::Lightmap => imported(Param::scalar("lightmap", Range::NON_NEGATIVE).or(1.0)),
            Self::LightmapDirection => imported(Param::scalar("lightmap_direction", Range::ANY)),
        }
    }

    /// Whether its texture holds colours, and so is decoded from sRGB.
    pub fn is_color(self) -> bool {
        self == Self::Lightmap || self.slot().param.param_type == ParamType::Color
    }
}

/// An input, as one kind of material offers it.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub input: Input,
    pub param: Param,
    /// Whether a scene file gives the value in a field of the material, named like `param`.
    pub has_field: bool,
    /// The field that names its texture, if it takes one.
    pub texture_field: Option<&'static str>,
}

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
}

impl MaterialKind {
    pub const ALL: [Self; 8] = {
        use MaterialKind::*;
        [Principled, Diffuse, Metal, Glass, ThinGlass, Mirror, Emissive, ShadowCatcher]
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
        }
    }

    /// The inputs that users can set on it.
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        use Input::*;
        let own: &[Input] = match self {
            Self::Principled => &[Color, Metallic, Roughness, Ior, Specular, Transmission, Absorption, Priority],
            Self::Diffuse | Self::Mirror | Self::ShadowCatcher => &[Color],
            Self::Metal => &[Eta, K, Roughness],
            Self::Glass => &[Ior, Roughness, Absorption, Priority],
            Self::ThinGlass => &[Color, Ior],
            Self::Emissive => &[],
        };
        let common: &[Input] = if self == Self::ThinGlass { &[] } else { &[Emission, Opacity, Normal, Bump] };
        own.iter().chain(common).map(move |&input| self.slot(input))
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
            (Self::ShadowCatcher, Input::Color) => slot.texture_field = None,
            (Self::Emissive, Input::Emission) => {
                slot.param = Param { name: "radiance", ..slot.param.required() };
                slot.texture_field = Some("texture");
            }
            _ => {}
        }
        slot
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Wrap {
    #[default]
    Repeat,
    Clamp,
    Mirror,
}

/// A texture, and how it is mapped onto a surface. An image is read at `uv * scale + offset`, and a pattern is scaled by
/// `scale[0]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextureBinding<T = u32> {
    pub texture: T,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    /// The channel that a scalar input reads: 0, 1 or 2 for red, green or blue.
    pub channel: u32,
    /// Whether it is projected along the three object-space axes, instead of by UVs.
    pub is_triplanar: bool,
    /// For `u` and `v`.
    pub wrap: [Wrap; 2],
}

impl<T> TextureBinding<T> {
    pub fn new(texture: T) -> Self {
        Self { texture, scale: [1.0; 2], offset: [0.0; 2], channel: 0, is_triplanar: false, wrap: [Wrap::Repeat; 2] }
    }

    /// The same mapping of another texture.
    pub fn with_texture<U>(&self, texture: U) -> TextureBinding<U> {
        let &Self { scale, offset, channel, is_triplanar, wrap, .. } = self;
        TextureBinding { texture, scale, offset, channel, is_triplanar, wrap }
    }

    /// Checks that it can drive `input`.
    pub fn check(&self, input: Input, is_pattern: bool) -> Result<(), String> {
        for number in [self.scale, self.offset].as_flattened() {
            Range::ANY.check(f64::from(*number)).map_err(|why| format!("a texture's scale or offset: {why}"))?;
        }
        Range::integers(0, 2).check(self.channel.into()).map_err(|why| format!("`channel`: {why}"))?;
        match input {
            Input::Opacity if is_pattern || self.is_triplanar => {
                Err("an opacity is an image that is laid by UVs".into())
            }
            Input::Opacity if self.channel != 0 => {
                Err("an opacity is its image's alpha or grey level, not a `channel`".into())
            }
            Input::Normal if is_pattern => Err("a pattern has no normals; it can be a `bump_texture`".into()),
            _ => Ok(()),
        }
    }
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
    /// Whether camera rays cull its back faces. It still casts shadows.
    pub is_one_sided: bool,
}

fn insert_sorted<V>(list: &mut Vec<(Input, V)>, input: Input, value: V) {
    match list.binary_search_by_key(&input, |&(key, _)| key) {
        Ok(index) => list[index].1 = value,
        Err(index) => list.insert(index, (input, value)),
    }
}

/// Fresnel reflectance at normal incidence against air: `F0 = ((ior - 1) / (ior + 1))^2`.
pub fn dielectric_f0(ior: f32) -> f32 {
    let amplitude = (ior - 1.0) / (ior + 1.0);
    amplitude * amplitude
}

impl<T> MaterialDesc<T> {
    pub fn new(kind: MaterialKind) -> Self {
        Self { kind, values: Vec::new(), textures: Vec::new(), uses_vertex_colors: false, is_one_sided: false }
    }

    /// The material of faces that specify none, and have no vertex colours.
    pub fn grey() -> Self {
        Self::new(MaterialKind::Diffuse)
    }

    /// The material of faces that specify none, but have vertex colours.
    pub fn vertex_colored() -> Self {
        Self { uses_vertex_colors: true, ..Self::grey().with(Input::Color, 1.0) }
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
        let &Self { kind, uses_vertex_colors, is_one_sided, .. } = self;
        Ok(MaterialDesc { kind, values: self.values.clone(), textures, uses_vertex_colors, is_one_sided })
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
        if input == Input::Specular {
            return dielectric_f0(self.scalar(Input::Ior)).into();
        }
        let slot = self.kind.slot(input);
        if slot.has_field && self.has_texture(input) {
            Value::splat(1.0)
        } else {
            slot.param.default.unwrap_or(Value::splat(0.0))
        }
    }

    pub fn scalar(&self, input: Input) -> f32 {
        self.value(input).scalar() as f32
    }

    pub fn color(&self, input: Input) -> Rgb {
        self.value(input).color()
    }

    pub fn emits(&self) -> bool {
        self.color(Input::Emission).max() > 0.0
    }

    /// Whether rays pass through it at random.
    pub fn is_cutout(&self) -> bool {
        self.scalar(Input::Opacity) < 1.0 || self.has_texture(Input::Opacity)
    }

    pub fn is_thin_glass(&self) -> bool {
        self.kind == MaterialKind::ThinGlass
    }

    /// Whether a ray can refract into it.
    pub fn has_medium(&self) -> bool {
        match self.kind {
            MaterialKind::Glass => true,
            MaterialKind::Principled => self.scalar(Input::Transmission) > 0.0,
            _ => false,
        }
    }

    /// Whether the albedo exceeds 1. Under a texture that is allowed, since the value may brighten a dark image.
    pub fn gains_energy(&self) -> bool {
        use MaterialKind::*;
        matches!(self.kind, Principled | Diffuse | Mirror | ShadowCatcher)
            && self.color(Input::Color).max() > 1.0
            && !self.has_texture(Input::Color)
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
            Diffuse | ShadowCatcher => (color, 0.0, 1.0, 0.0),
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
            .with(Input::Specular, 0.04f32)
    }

    /// Overrides the values that `adjustment` gives, as a scene file's `Adjusted` does. The textures stay. The material
    /// becomes principled if its kind lacks one of those inputs, except that thin glass stays thin glass.
    pub fn adjusted<U>(mut self, adjustment: &MaterialDesc<U>) -> Self {
        use MaterialKind::*;
        let is_given = |input| adjustment.given(input).is_some();
        let changes_lobes = adjustment
            .given_values()
            .any(|(input, _)| !matches!(input, Input::Color | Input::Emission | Input::Opacity));
        if changes_lobes || is_given(Input::Color) {
            self = match self.kind {
                ThinGlass => self,
                Diffuse | Emissive if !changes_lobes => Self { kind: Diffuse, ..self },
                Mirror if !changes_lobes => self,
                _ => self.into_principled(),
            };
            if is_given(Input::Ior) {
                self.unset(Input::Specular);
            } else if self.scalar(Input::Ior) <= 1.0 {
                // Glass with an index of 1 would be invisible.
                self.set(Input::Specular, self.value(Input::Specular));
                self.unset(Input::Ior);
            }
        }
        for (input, value) in adjustment.given_values() {
            if !self.is_thin_glass() || matches!(input, Input::Color | Input::Ior | Input::Emission) {
                self.set(input, value);
            }
        }
        self.is_one_sided &= !self.has_medium();
        self
    }
}

/// `F0 = ((eta - 1)^2 + k^2) / ((eta + 1)^2 + k^2)`, for each channel.
fn conductor_f0(eta: Rgb, k: Rgb) -> Rgb {
    eta.zip_map(&k, |eta, k| ((eta - 1.0).powi(2) + k * k) / ((eta + 1.0).powi(2) + k * k))
}
