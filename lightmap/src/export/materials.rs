//! Converts materials to their closest glTF equivalents, and lists the images that they need.

use super::images;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::io;
use tandem_kernels::NONE;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::math::{Rgb, mul, splat, vec3};
use tandem_kernels::texture::TextureMap;
use tandem_tiles::{SRGB_CODES, Snapshot};
use tandem_world::images::approximate_mean;

/// How to build one exported image. Textures are indices into the snapshot.
#[derive(Clone, Copy, PartialEq)]
pub enum ImageSource {
    Color {
        color: u32,
        opacity: u32,
    },
    /// A `(texture, channel)` for each of red, green and blue. A missing texture gives 1.
    Channels([(u32, u32); 3]),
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
            Self::NormalsFromHeights { heights: (texture, _), .. } => [texture, NONE, NONE],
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
        let has_alpha = matches!(*self, Self::Color { opacity, .. } if opacity != NONE);
        images::png([width, height], has_alpha, |x, y| match *self {
            Self::Color { .. } => {
                let to_srgb =
                    |linear: f32| srgb_table[(linear.min(1.0) * (srgb_table.len() - 1) as f32 + 0.5) as usize];
                texel(0, x, y).map(to_srgb).push(texel(1, x, y).x).into()
            }
            Self::Channels(channels) => {
                Rgb::from_fn(|channel, _| texel(channel, x, y)[channels[channel].1 as usize]).push(1.0).into()
            }
            Self::NormalsFromHeights { heights: (_, channel), bump_scale } => {
                let [left, right, above, below] = [(x + width - 1, y), (x + 1, y), (x, y + height - 1), (x, y + 1)]
                    .map(|(x, y)| 0.5 * bump_scale * texel(0, x, y)[channel as usize]);
                let normal = vec3((left - right) * width as f32, (below - above) * height as f32, 1.0).normalize();
                normal.map(|component| 0.5 + 0.5 * component).push(1.0).into()
            }
        })
    }
}

pub struct MaterialConverter<'a> {
    snapshot: &'a Snapshot,
    pub images: Vec<ImageSource>,
    pub textures: Vec<Value>,
    pub samplers: Vec<Value>,
    pub extensions: BTreeSet<&'static str>,
    /// Whether any pattern or triplanar map was replaced by its mean.
    pub has_flattened: bool,
}

fn find_or_insert<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|existing| *existing == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn clamped_factors(color: Rgb) -> Vec<f32> {
    color.iter().map(|channel| channel.clamp(0.0, 1.0)).collect()
}

impl<'a> MaterialConverter<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (images, textures, samplers, extensions) = Default::default();
        Self { snapshot, images, textures, samplers, extensions, has_flattened: false }
    }

    /// Returns `(map, 1)` if glTF can represent the map, and otherwise no map and its mean, to be multiplied into the
    /// factor.
    fn map_or_mean(&mut self, map: TextureMap) -> (TextureMap, Rgb) {
        let Some(texture) = self.snapshot.textures.get(map.texture as usize) else { return (map, splat(1.0)) };
        let mean = match (texture.format.is_pattern(), map.is_triplanar) {
            (true, _) => 0.5 * (texture.texel(0) + texture.texel(1)),
            (false, 1..) => approximate_mean(texture, |texel| texel),
            (false, 0) => return (map, splat(1.0)),
        };
        self.has_flattened = true;
        (TextureMap::NONE, mean)
    }

    fn add_extension(&mut self, owner: &mut Value, extension: &'static str, value: Value) {
        self.extensions.insert(extension);
        owner["extensions"][extension] = value;
    }

    /// Sets `owner[name]` to a texture of `image`, with the wrap mode and UV transform of the first map that is set.
    /// Does nothing if none is.
    fn set_texture(&mut self, owner: &mut Value, name: &str, image: ImageSource, maps: &[TextureMap]) {
        let Some(map) = maps.iter().find(|map| map.is_some()) else { return };
        let [wrap_s, wrap_t] = [map.wrap & 3, map.wrap >> 2].map(|wrap| match wrap {
            TextureMap::CLAMP => 33071,
            TextureMap::MIRROR => 33648,
            _ => 10497,
        });
        let sampler = find_or_insert(&mut self.samplers, json!({"wrapS": wrap_s, "wrapT": wrap_t}));
        let texture = json!({"source": find_or_insert(&mut self.images, image), "sampler": sampler});
        owner[name] = json!({"index": find_or_insert(&mut self.textures, texture)});
        if (map.scale, map.offset) != (TextureMap::NONE.scale, TextureMap::NONE.offset) {
            let offset = [map.offset[0], 1.0 - map.scale[1] - map.offset[1]];
            self.add_extension(
                &mut owner[name],
                "KHR_texture_transform",
                json!({"scale": map.scale, "offset": offset}),
            );
        }
    }

    pub fn convert(&mut self, source: &Material) -> Value {
        let default_f0 = ((source.medium.ior - 1.0) / (source.medium.ior + 1.0)).powi(2);
        let (color, metallic, alpha, specular, transmission) = match source.bsdf {
            Bsdf::Black | Bsdf::Diffuse(_) => (source.bsdf.albedo(), 0.0, 1.0, 0.0, 0.0),
            Bsdf::Mirror(mirror) => (mirror.color, 1.0, 0.0, 1.0, 0.0),
            Bsdf::Metal(metal) => (source.bsdf.albedo(), 1.0, metal.ggx.alpha(), 1.0, 0.0),
            Bsdf::Glass(glass) => (glass.tint, 0.0, glass.ggx.alpha(), 1.0, 1.0),
            Bsdf::Principled(principled) => (
                principled.color,
                principled.metallic,
                principled.ggx.alpha(),
                principled.f0 / default_f0.max(1e-9),
                source.transmission,
            ),
        };
        let [color_map, roughness_map, metallic_map, transmission_map] =
            [Input::Color, Input::Roughness, Input::Metallic, Input::Transmission]
                .map(|input| self.map_or_mean(source.map(input)));
        let factor = |value: f32, (map, mean): (TextureMap, Rgb)| (value * mean[map.channel as usize]).clamp(0.0, 1.0);
        let channel = |(map, _): (TextureMap, Rgb)| (map.texture, map.channel);
        let (opacity, opacity_map) = if source.has_flag(Material::THIN_GLASS) {
            (1.0, TextureMap::NONE)
        } else {
            (source.opacity, source.opacity_map)
        };
        let mut pbr = json!({
            "baseColorFactor": ([clamped_factors(mul(color, color_map.1)), vec![opacity]].concat()),
            "metallicFactor": factor(metallic, metallic_map),
            "roughnessFactor": factor(alpha.sqrt(), roughness_map),
        });
        let image = ImageSource::Color { color: color_map.0.texture, opacity: opacity_map.texture };
        self.set_texture(&mut pbr, "baseColorTexture", image, &[color_map.0, opacity_map]);
        let image = ImageSource::Channels([(NONE, 0), channel(roughness_map), channel(metallic_map)]);
        self.set_texture(&mut pbr, "metallicRoughnessTexture", image, &[roughness_map.0, metallic_map.0]);
        // A pure emitter must not emit from its back, and a volume's boundary must be single-sided.
        let is_double_sided =
            !source.has_flag(Material::ONE_SIDED) && source.bsdf != Bsdf::Black && !source.has_medium();
        let mut material = json!({"pbrMetallicRoughness": pbr, "doubleSided": is_double_sided});
        if opacity < 1.0 || opacity_map.is_some() {
            material["alphaMode"] = if opacity < 1.0 { "BLEND" } else { "MASK" }.into();
        }
        if specular < 0.999 {
            self.add_extension(&mut material, "KHR_materials_specular", json!({"specularFactor": specular}));
        }
        if specular > 0.0 && metallic < 1.0 && source.medium.ior != 1.5 {
            self.add_extension(&mut material, "KHR_materials_ior", json!({"ior": source.medium.ior.max(1.0)}));
        }
        if transmission > 0.0 {
            let mut values = json!({"transmissionFactor": factor(transmission, transmission_map)});
            self.set_texture(
                &mut values,
                "transmissionTexture",
                ImageSource::Channels([channel(transmission_map); 3]),
                &[transmission_map.0],
            );
            self.add_extension(&mut material, "KHR_materials_transmission", values);
        }
        self.add_volume(source, &mut material);
        self.add_emission(source, &mut material);
        self.add_normal_map(source, &mut material);
        material
    }

    fn add_volume(&mut self, source: &Material, material: &mut Value) {
        if source.has_medium() {
            let distance = source.medium.absorption.max().max(1e-6).recip();
            let transmittance =
                clamped_factors(source.medium.absorption.map(|absorption| (-absorption * distance).exp()));
            let volume =
                json!({"thicknessFactor": 1, "attenuationDistance": distance, "attenuationColor": transmittance});
            self.add_extension(material, "KHR_materials_volume", volume);
        }
    }

    fn add_emission(&mut self, source: &Material, material: &mut Value) {
        if source.emits() {
            let (map, mean) = self.map_or_mean(source.map(Input::Emission));
            let strength = mul(source.emission, mean).max().max(1.0);
            material["emissiveFactor"] = clamped_factors(mul(source.emission, mean) / strength).into();
            self.set_texture(
                material,
                "emissiveTexture",
                ImageSource::Color { color: map.texture, opacity: NONE },
                &[map],
            );
            if strength > 1.0 {
                self.add_extension(material, "KHR_materials_emissive_strength", json!({"emissiveStrength": strength}));
            }
        }
    }

    fn add_normal_map(&mut self, source: &Material, material: &mut Value) {
        let [normals, heights] = [Input::Normal, Input::Bump].map(|input| self.map_or_mean(source.map(input)).0);
        if normals.is_some() {
            self.set_texture(
                material,
                "normalTexture",
                ImageSource::Channels([0, 1, 2].map(|channel| (normals.texture, channel))),
                &[normals],
            );
            material["normalTexture"]["scale"] = source.normal_strength.into();
        } else {
            let image = ImageSource::NormalsFromHeights {
                heights: (heights.texture, heights.channel),
                bump_scale: source.bump_height,
            };
            self.set_texture(material, "normalTexture", image, &[heights]);
        }
    }
}
