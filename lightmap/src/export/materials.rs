//! Converts materials to their closest glTF equivalents, and lists the images that they need.

use super::images;
use gltf::json::extensions;
use gltf::json::material::{AlphaMode, EmissiveFactor, NormalTexture, PbrBaseColorFactor, StrengthFactor};
use gltf::json::texture::{Info, Sampler, WrappingMode};
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index, Root};
use serde_json::{Map, Value, json};
use std::io;
use tandem_kernels::NONE;
use tandem_tiles::{SRGB_CODES, Snapshot};
use tandem_world::description::material::dielectric_f0;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, TextureBinding, Wrap};
use tandem_world::math::{Rgb, splat, vec3};
use tandem_world::texture::approximate_mean;

/// How to build one exported image. Textures are indices into the snapshot.
#[derive(Clone, Copy, PartialEq)]
pub enum ImageSource {
    Color {
        color: u32,
        opacity: u32,
    },
    /// A `(texture, channel)` for each of red, green and blue. A missing texture gives 1.
    Channels([(u32, u32); 3]),
    /// One channel of a texture in all four channels, since each extension reads a different one.
    Scalar((u32, u32)),
    /// A normal map derived from a height map.
    NormalsFromHeights {
        heights: (u32, u32),
        bump_scale: f32,
    },
}

impl ImageSource {
    pub fn encode(&self, snapshot: &Snapshot) -> io::Result<Vec<u8>> {
        let sources = match *self {
            Self::Color { color, opacity } => [color, opacity, NONE],
            Self::Channels(channels) => channels.map(|(texture, _)| texture),
            Self::Scalar((texture, _)) | Self::NormalsFromHeights { heights: (texture, _), .. } => {
                [texture, NONE, NONE]
            }
        };
        let images = sources.map(|texture| snapshot.textures.get(texture as usize));
        let [width, height] =
            images.iter().flatten().fold([1; 2], |[x, y], image| [image.width.max(x), image.height.max(y)]);
        let texel = |source: usize, x: u32, y: u32| {
            let nearest = |coordinate: u32, source_size: u32, output_size: u32| {
                (u64::from(coordinate % output_size) * u64::from(source_size) / u64::from(output_size)) as usize
            };
            images[source].map_or(splat(1.0), |image| {
                image.texel(nearest(y, image.height, height) * image.width as usize + nearest(x, image.width, width))
            })
        };
        let srgb_table = &**SRGB_CODES;
        let has_alpha =
            matches!(*self, Self::Color { opacity, .. } if opacity != NONE) || matches!(self, Self::Scalar(_));
        images::png([width, height], has_alpha, |x, y| match *self {
            Self::Color { .. } => {
                let to_srgb =
                    |linear: f32| srgb_table[(linear.min(1.0) * (srgb_table.len() - 1) as f32 + 0.5) as usize];
                texel(0, x, y).map(to_srgb).push(texel(1, x, y).x).into()
            }
            Self::Channels(channels) => {
                Rgb::from_fn(|channel, _| texel(channel, x, y)[channels[channel].1 as usize]).push(1.0).into()
            }
            Self::Scalar((_, channel)) => [texel(0, x, y)[channel as usize]; 4],
            Self::NormalsFromHeights { heights: (_, channel), bump_scale } => {
                let [left, right, above, below] = [(x + width - 1, y), (x + 1, y), (x, y + height - 1), (x, y + 1)]
                    .map(|(x, y)| 0.5 * bump_scale * texel(0, x, y)[channel as usize]);
                let normal = vec3((left - right) * width as f32, (below - above) * height as f32, 1.0).normalize();
                normal.map(|component| 0.5 + 0.5 * component).push(1.0).into()
            }
        })
    }
}

/// An input, and the names of its factor and its texture.
type Property = (Input, &'static str, &'static str);

/// The first property of each is the layer's weight.
const LAYER_EXTENSIONS: [(&str, &[Property]); 6] = [
    ("KHR_materials_anisotropy", &[(Input::Anisotropy, "anisotropyStrength", "")]),
    (
        "KHR_materials_clearcoat",
        &[
            (Input::Coat, "clearcoatFactor", "clearcoatTexture"),
            (Input::CoatRoughness, "clearcoatRoughnessFactor", "clearcoatRoughnessTexture"),
        ],
    ),
    (
        "KHR_materials_diffuse_transmission",
        &[
            (Input::DiffuseTransmission, "diffuseTransmissionFactor", "diffuseTransmissionTexture"),
            (Input::DiffuseTransmissionColor, "diffuseTransmissionColorFactor", "diffuseTransmissionColorTexture"),
        ],
    ),
    ("KHR_materials_dispersion", &[(Input::Dispersion, "dispersion", "")]),
    (
        "KHR_materials_iridescence",
        &[
            (Input::Iridescence, "iridescenceFactor", "iridescenceTexture"),
            (Input::IridescenceIor, "iridescenceIor", ""),
            (Input::IridescenceMinThickness, "iridescenceThicknessMinimum", ""),
            (Input::IridescenceThickness, "iridescenceThicknessMaximum", "iridescenceThicknessTexture"),
        ],
    ),
    (
        "KHR_materials_sheen",
        &[
            (Input::Sheen, "sheenColorFactor", "sheenColorTexture"),
            (Input::SheenRoughness, "sheenRoughnessFactor", "sheenRoughnessTexture"),
        ],
    ),
];

pub struct MaterialConverter<'a> {
    snapshot: &'a Snapshot,
    pub images: Vec<ImageSource>,
    /// The wrap modes of each sampler, and whether its filter is nearest.
    samplers: Vec<([Wrap; 2], bool)>,
    /// The image and the sampler of each texture.
    textures: Vec<(u32, u32)>,
    extensions: Vec<&'static str>,
    /// Whether any texture was replaced by its mean.
    pub has_flattened: bool,
}

/// What glTF can keep of an input's texture.
#[derive(Clone, Copy)]
struct Exported {
    binding: Option<TextureBinding>,
    /// The mean of a texture that glTF cannot represent, to be multiplied into the factor. Otherwise 1.
    factor: Rgb,
    channel: u32,
}

impl Exported {
    fn texture(&self) -> u32 {
        self.binding.map_or(NONE, |binding| binding.texture)
    }

    fn texture_channel(&self) -> (u32, u32) {
        self.binding.map_or((NONE, 0), |binding| (binding.texture, binding.channel))
    }

    fn scalar(&self, value: f32) -> f32 {
        (value * self.factor[self.channel as usize]).clamp(0.0, 1.0)
    }
}

/// Whether glTF has a texture for this input. The strength of anisotropy shares one with its direction.
fn has_gltf_texture(source: &MaterialDesc, input: Input) -> bool {
    if input == Input::Anisotropy {
        return source.has_texture(Input::AnisotropyDirection);
    }
    let mut properties = LAYER_EXTENSIONS.iter().flat_map(|(_, properties)| *properties);
    input != Input::Ior && !properties.any(|&(listed, _, texture)| listed == input && texture.is_empty())
}

/// The factor to write for a scalar input, which includes the mean of a texture that is not exported.
fn scalar_factor(source: &MaterialDesc, input: Input, exported: &Exported) -> f32 {
    source.scalar_at_texel(input, exported.scalar(1.0))
}

fn find_or_insert<T: PartialEq>(list: &mut Vec<T>, item: T) -> u32 {
    let index = list.iter().position(|existing| *existing == item).unwrap_or(list.len());
    if index == list.len() {
        list.push(item);
    }
    index as u32
}

fn saturated(color: Rgb) -> Rgb {
    color.map(|channel| channel.clamp(0.0, 1.0))
}

impl<'a> MaterialConverter<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            images: Vec::new(),
            samplers: Vec::new(),
            textures: Vec::new(),
            extensions: Vec::new(),
            has_flattened: false,
        }
    }

    /// Adds the samplers, textures and extensions that the materials use.
    pub fn finish(&self, root: &mut Root) {
        for &(wraps, is_nearest) in &self.samplers {
            let [wrap_s, wrap_t] = wraps.map(|wrap| match wrap {
                Wrap::Repeat => Valid(WrappingMode::Repeat),
                Wrap::Clamp => Valid(WrappingMode::ClampToEdge),
                Wrap::Mirror => Valid(WrappingMode::MirroredRepeat),
            });
            let mag_filter = is_nearest.then_some(Valid(json::texture::MagFilter::Nearest));
            root.push(Sampler { wrap_s, wrap_t, mag_filter, ..Sampler::default() });
        }
        for &(image, sampler) in &self.textures {
            let sampler = Some(Index::new(sampler));
            root.push(json::Texture { source: Index::new(image), sampler, name: None, extensions: None, extras: None });
        }
        root.extensions_used = self.extensions.iter().map(|&name| name.into()).collect();
        root.extensions_used.sort();
    }

    fn export(&mut self, source: &MaterialDesc, input: Input) -> Exported {
        let Some(&binding) = source.texture(input) else {
            return Exported { binding: None, factor: splat(1.0), channel: 0 };
        };
        let texture = &self.snapshot.textures[binding.texture as usize];
        let mean = if texture.format.is_pattern() {
            0.5 * (texture.texel(0) + texture.texel(1))
        } else if !texture.format.is_image()
            || binding.is_triplanar
            || binding.uv_set > 0
            || !has_gltf_texture(source, input)
        {
            // The lightmap takes the second UVs.
            approximate_mean(texture, |texel| texel)
        } else {
            return Exported { binding: Some(binding), factor: splat(1.0), channel: binding.channel };
        };
        self.has_flattened = true;
        Exported { binding: None, factor: mean, channel: binding.channel }
    }

    fn add_extension(&mut self, extensions: &mut Map<String, Value>, name: &'static str, value: Value) {
        find_or_insert(&mut self.extensions, name);
        extensions.insert(name.into(), value);
    }

    /// A texture of `image`, with the wrap mode and UV transform of the first of `inputs` that has a binding.
    fn texture_info(&mut self, image: ImageSource, inputs: &[Exported]) -> Option<Info> {
        let binding = inputs.iter().find_map(|input| input.binding)?;
        let texture = (
            find_or_insert(&mut self.images, image),
            find_or_insert(&mut self.samplers, (binding.wrap, binding.is_nearest)),
        );
        let index = Index::new(find_or_insert(&mut self.textures, texture));
        let mut info = Info { index, tex_coord: 0, extensions: None, extras: None };
        let tiles = self.snapshot.textures[binding.texture as usize].tiles;
        let [scale, offset] =
            [binding.scale, binding.offset].map(|pair| [0, 1].map(|axis| pair[axis] / f32::from(tiles[axis])));
        if scale != [1.0; 2] || offset != [0.0; 2] || binding.rotation != 0.0 {
            // In glTF, `v` points down.
            let (sin, cos) = binding.rotation.to_radians().sin_cos();
            let offset = [offset[0] - sin * scale[1], 1.0 - cos * scale[1] - offset[1]];
            let transform = json!({"scale": scale, "rotation": binding.rotation.to_radians(), "offset": offset});
            self.add_extension(&mut info.extensions.get_or_insert_default().others, "KHR_texture_transform", transform);
        }
        Some(info)
    }

    pub fn convert(&mut self, source: &MaterialDesc) -> json::Material {
        let surface = source.clone().into_principled();
        let [color, opacity, roughness, metallic] =
            [Input::Color, Input::Opacity, Input::Roughness, Input::Metallic].map(|input| self.export(source, input));
        let alpha = if source.kind == MaterialKind::Volume { 0.0 } else { source.scalar(Input::Opacity) };
        let mut material = json::Material::default();
        let pbr = &mut material.pbr_metallic_roughness;
        let base_color = saturated(surface.color(Input::Color).component_mul(&color.factor));
        pbr.base_color_factor = PbrBaseColorFactor(base_color.push(alpha).into());
        pbr.metallic_factor = StrengthFactor(metallic.scalar(surface.scalar(Input::Metallic)));
        pbr.roughness_factor = StrengthFactor(roughness.scalar(surface.scalar(Input::Roughness)));
        let image = ImageSource::Color { color: color.texture(), opacity: opacity.texture() };
        pbr.base_color_texture = self.texture_info(image, &[color, opacity]);
        let image = ImageSource::Channels([(NONE, 0), roughness.texture_channel(), metallic.texture_channel()]);
        pbr.metallic_roughness_texture = self.texture_info(image, &[roughness, metallic]);
        // A pure emitter must not emit from its back, and a volume's boundary must be single-sided.
        material.double_sided = !source.is_one_sided && source.kind != MaterialKind::Emissive && !source.has_medium();
        if source.is_cutout() {
            material.alpha_mode = Valid(if alpha < 1.0 { AlphaMode::Blend } else { AlphaMode::Mask });
        }
        let mut others = Map::new();
        self.add_dielectric(source, &surface, &mut others);
        self.add_layers(source, &mut others);
        self.add_emission(source, &mut material, &mut others);
        material.normal_texture = self.normal_texture(source);
        if !others.is_empty() {
            material.extensions = Some(extensions::material::Material { others });
        }
        material
    }

    /// Adds the specular layer, the transmission and the volume. `surface` is `source` as a principled material.
    fn add_dielectric(&mut self, source: &MaterialDesc, surface: &MaterialDesc, extensions: &mut Map<String, Value>) {
        let ior = source.scalar(Input::Ior);
        let specular = match source.kind {
            MaterialKind::Diffuse | MaterialKind::ShadowCatcher | MaterialKind::Emissive => 0.0,
            MaterialKind::Principled => source.scalar(Input::Reflectance) / dielectric_f0(ior).max(1e-9),
            _ => 1.0,
        };
        let mut values = Map::new();
        if source.kind == MaterialKind::Principled {
            self.add_property(source, &mut values, Input::Specular, "specularFactor", "specularTexture");
            self.add_property(source, &mut values, Input::SpecularColor, "specularColorFactor", "specularColorTexture");
        }
        if specular < 0.999 {
            values.insert("specularFactor".into(), json!(specular * source.scalar(Input::Specular)));
        } else if specular > 1.001 {
            values.insert(
                "specularColorFactor".into(),
                json!((source.color(Input::SpecularColor) * specular).as_slice()),
            );
        }
        if !values.is_empty() {
            self.add_extension(extensions, "KHR_materials_specular", values.into());
        }
        let ior = scalar_factor(source, Input::Ior, &self.export(source, Input::Ior));
        if specular > 0.0 && surface.scalar(Input::Metallic) < 1.0 && ior != 1.5 {
            self.add_extension(extensions, "KHR_materials_ior", json!({"ior": ior.max(1.0)}));
        }
        if surface.scalar(Input::Transmission) > 0.0 {
            let transmission = self.export(source, Input::Transmission);
            let mut values = json!({"transmissionFactor": transmission.scalar(surface.scalar(Input::Transmission))});
            let image = ImageSource::Channels([transmission.texture_channel(); 3]);
            if let Some(info) = self.texture_info(image, &[transmission]) {
                values["transmissionTexture"] = json!(info);
            }
            self.add_extension(extensions, "KHR_materials_transmission", values);
        }
        if source.has_medium() {
            let absorption = source.color(Input::Absorption);
            let distance = absorption.max().max(1e-6).recip();
            let transmittance = saturated(absorption.map(|absorption| (-absorption * distance).exp()));
            let volume = json!({"thicknessFactor": 1, "attenuationDistance": distance, "attenuationColor": transmittance.as_slice()});
            self.add_extension(extensions, "KHR_materials_volume", volume);
        }
    }

    /// Adds an input's factor and texture to an extension's values, if the material sets the input.
    fn add_property(
        &mut self,
        source: &MaterialDesc,
        values: &mut Map<String, Value>,
        input: Input,
        factor: &str,
        texture: &str,
    ) {
        if source.given(input).is_none() && !source.has_texture(input) {
            return;
        }
        let exported = self.export(source, input);
        let image = if input.is_color() {
            values.insert(factor.into(), json!(source.color(input).component_mul(&exported.factor).as_slice()));
            ImageSource::Color { color: exported.texture(), opacity: NONE }
        } else {
            values.insert(factor.into(), json!(scalar_factor(source, input, &exported)));
            ImageSource::Scalar(exported.texture_channel())
        };
        if let Some(info) = self.texture_info(image, &[exported]) {
            values.insert(texture.into(), json!(info));
        }
    }

    /// Adds the extensions for the layers that the material has.
    fn add_layers(&mut self, source: &MaterialDesc, extensions: &mut Map<String, Value>) {
        for (name, properties) in LAYER_EXTENSIONS {
            let (weight, ..) = properties[0];
            if source.color(weight).max() == 0.0 {
                continue;
            }
            let mut values = Map::new();
            for &(input, factor, texture) in properties {
                // glTF's defaults differ from ours, so every value is written.
                self.add_property(
                    &source.clone().with(input, source.value(input)),
                    &mut values,
                    input,
                    factor,
                    texture,
                );
            }
            if weight == Input::Anisotropy {
                values
                    .insert("anisotropyRotation".into(), json!(source.scalar(Input::AnisotropyRotation).to_radians()));
                let [strength, direction] =
                    [weight, Input::AnisotropyDirection].map(|input| self.export(source, input));
                values.remove("");
                if direction.binding.is_some() {
                    let channels = [(direction.texture(), 0), (direction.texture(), 1), strength.texture_channel()];
                    values.insert(
                        "anisotropyTexture".into(),
                        json!(self.texture_info(ImageSource::Channels(channels), &[direction])),
                    );
                }
            }
            if weight == Input::Coat {
                let normals = self.export(source, Input::CoatNormal);
                let image = ImageSource::Channels([0, 1, 2].map(|channel| (normals.texture(), channel)));
                if let Some(info) = self.texture_info(image, &[normals]) {
                    let mut info = json!(info);
                    info["scale"] = json!(source.scalar(Input::CoatNormal));
                    values.insert("clearcoatNormalTexture".into(), info);
                }
            }
            self.add_extension(extensions, name, values.into());
        }
    }

    fn add_emission(
        &mut self,
        source: &MaterialDesc,
        material: &mut json::Material,
        extensions: &mut Map<String, Value>,
    ) {
        if !source.emits() {
            return;
        }
        let emission = self.export(source, Input::Emission);
        let radiance = source.color(Input::Emission).component_mul(&emission.factor);
        let strength = radiance.max().max(1.0);
        material.emissive_factor = EmissiveFactor(saturated(radiance / strength).into());
        let image = ImageSource::Color { color: emission.texture(), opacity: NONE };
        material.emissive_texture = self.texture_info(image, &[emission]);
        if strength > 1.0 {
            self.add_extension(extensions, "KHR_materials_emissive_strength", json!({"emissiveStrength": strength}));
        }
    }

    /// glTF has no bump maps, so one is converted to a normal map.
    fn normal_texture(&mut self, source: &MaterialDesc) -> Option<NormalTexture> {
        let [normals, heights] = [Input::Normal, Input::Bump].map(|input| self.export(source, input));
        let (info, scale) = if normals.binding.is_some() {
            let image = ImageSource::Channels([0, 1, 2].map(|channel| (normals.texture(), channel)));
            (self.texture_info(image, &[normals])?, source.scalar(Input::Normal))
        } else {
            let bump_scale = source.scalar(Input::Bump);
            let image = ImageSource::NormalsFromHeights { heights: heights.texture_channel(), bump_scale };
            (self.texture_info(image, &[heights])?, 1.0)
        };
        let extensions = info.extensions.map(|info| extensions::material::NormalTexture { others: info.others });
        Some(NormalTexture { index: info.index, scale, tex_coord: 0, extensions, extras: None })
    }
}
