//! The nearest of glTF's materials to each of ours, and the pictures that they need.

use super::images;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::io;
use tandem_kernels::NONE;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::math::{Rgb, splat, times, vec3};
use tandem_kernels::texture::Map;
use tandem_tiles::{SRGB_CODES, Snapshot};
use tandem_world::images::rough_mean;

/// Of our textures, by index.
#[derive(Clone, Copy, PartialEq)]
pub enum Picture {
    Color {
        color: u32,
        opacity: u32,
    },
    /// For red, green and blue: a texture and its channel. Without one, it is 1.
    Numbers([(u32, u32); 3]),
    /// Normals, from heights with that much relief.
    Slopes {
        heights: (u32, u32),
        relief: f32,
    },
}

impl Picture {
    pub fn encode(&self, snapshot: &Snapshot) -> io::Result<Vec<u8>> {
        let sources = match *self {
            Self::Color { color, opacity } => [color, opacity, NONE],
            Self::Numbers(channels) => channels.map(|(texture, _)| texture),
            Self::Slopes { heights: (texture, _), .. } => [texture, NONE, NONE],
        };
        let images = sources.map(|texture| snapshot.textures.get(texture as usize));
        let [width, height] = images.iter().flatten().fold([1; 2], |[x, y], it| [it.width.max(x), it.height.max(y)]);
        let texel = |source: usize, x: u32, y: u32| {
            let nearest =
                |at: u32, own: u32, all: u32| (u64::from(at % all) * u64::from(own) / u64::from(all)) as usize;
            images[source].map_or(splat(1.0), |it| {
                it.texel(nearest(y, it.height, height) * it.width as usize + nearest(x, it.width, width))
            })
        };
        let (codes, has_alpha) = (&**SRGB_CODES, matches!(*self, Self::Color { opacity, .. } if opacity != NONE));
        images::png([width, height], has_alpha, |x, y| match *self {
            Self::Color { .. } => {
                let code = |linear: f32| codes[(linear.min(1.0) * (codes.len() - 1) as f32 + 0.5) as usize];
                texel(0, x, y).map(code).push(texel(1, x, y).x).into()
            }
            Self::Numbers(channels) => Rgb::from_fn(|at, _| texel(at, x, y)[channels[at].1 as usize]).push(1.0).into(),
            Self::Slopes { heights: (_, channel), relief } => {
                let [left, right, above, below] = [(x + width - 1, y), (x + 1, y), (x, y + height - 1), (x, y + 1)]
                    .map(|(x, y)| 0.5 * relief * texel(0, x, y)[channel as usize]);
                let normal = vec3((left - right) * width as f32, (below - above) * height as f32, 1.0).normalize();
                normal.map(|part| 0.5 + 0.5 * part).push(1.0).into()
            }
        })
    }
}

pub struct Materials<'a> {
    snapshot: &'a Snapshot,
    pub pictures: Vec<Picture>,
    pub textures: Vec<Value>,
    pub samplers: Vec<Value>,
    pub extensions: BTreeSet<&'static str>,
    /// Whether any map was not an image that is laid by UVs.
    pub has_flattened: bool,
}

fn index_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn shares(color: Rgb) -> Vec<f32> {
    color.iter().map(|channel| channel.clamp(0.0, 1.0)).collect()
}

impl<'a> Materials<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (pictures, textures, samplers, extensions) = Default::default();
        Self { snapshot, pictures, textures, samplers, extensions, has_flattened: false }
    }

    /// The map if glTF can have it, and what is to multiply the input's value in its place if not.
    fn split(&mut self, map: Map) -> (Map, Rgb) {
        let Some(texture) = self.snapshot.textures.get(map.texture as usize) else { return (map, splat(1.0)) };
        let mean = match (texture.format.is_pattern(), map.is_triplanar) {
            (true, _) => 0.5 * (texture.texel(0) + texture.texel(1)),
            (false, 1..) => rough_mean(texture, |texel| texel),
            (false, 0) => return (map, splat(1.0)),
        };
        self.has_flattened = true;
        (Map::NONE, mean)
    }

    fn extend(&mut self, owner: &mut Value, extension: &'static str, value: Value) {
        self.extensions.insert(extension);
        owner["extensions"][extension] = value;
    }

    /// Gives the owner that picture, laid as the first of the maps is, if there is any.
    fn lay(&mut self, owner: &mut Value, name: &str, picture: Picture, maps: &[Map]) {
        let Some(map) = maps.iter().find(|map| map.is_some()) else { return };
        let [across, down] = [map.wrap & 3, map.wrap >> 2].map(|wrap| match wrap {
            Map::CLAMP => 33071,
            Map::MIRROR => 33648,
            _ => 10497,
        });
        let sampler = index_in(&mut self.samplers, json!({"wrapS": across, "wrapT": down}));
        let texture = json!({"source": index_in(&mut self.pictures, picture), "sampler": sampler});
        owner[name] = json!({"index": index_in(&mut self.textures, texture)});
        if (map.scale, map.offset) != (Map::NONE.scale, Map::NONE.offset) {
            let offset = [map.offset[0], 1.0 - map.scale[1] - map.offset[1]];
            self.extend(&mut owner[name], "KHR_texture_transform", json!({"scale": map.scale, "offset": offset}));
        }
    }

    pub fn convert(&mut self, own: &Material) -> Value {
        let usual_f0 = ((own.medium.ior - 1.0) / (own.medium.ior + 1.0)).powi(2);
        let (color, metallic, alpha, specular, transmission) = match own.bsdf {
            Bsdf::Black | Bsdf::Diffuse(_) => (own.bsdf.albedo(), 0.0, 1.0, 0.0, 0.0),
            Bsdf::Mirror(mirror) => (mirror.color, 1.0, 0.0, 1.0, 0.0),
            Bsdf::Metal(metal) => (own.bsdf.albedo(), 1.0, metal.ggx.alpha(), 1.0, 0.0),
            Bsdf::Glass(glass) => (glass.tint, 0.0, glass.ggx.alpha(), 1.0, 1.0),
            Bsdf::Principled(it) => {
                (it.color, it.metallic, it.ggx.alpha(), it.f0 / usual_f0.max(1e-9), own.transmission)
            }
        };
        let [color_map, roughness_map, metallic_map, transmission_map] =
            [Input::Color, Input::Roughness, Input::Metallic, Input::Transmission]
                .map(|input| self.split(own.map(input)));
        let number = |value: f32, (map, mean): (Map, Rgb)| (value * mean[map.channel as usize]).clamp(0.0, 1.0);
        let channel = |(map, _): (Map, Rgb)| (map.texture, map.channel);
        let (opacity, opacity_map) =
            if own.is(Material::PANE) { (1.0, Map::NONE) } else { (own.opacity, own.opacity_map) };
        let mut pbr = json!({
            "baseColorFactor": ([shares(times(color, color_map.1)), vec![opacity]].concat()),
            "metallicFactor": number(metallic, metallic_map),
            "roughnessFactor": number(alpha.sqrt(), roughness_map),
        });
        let picture = Picture::Color { color: color_map.0.texture, opacity: opacity_map.texture };
        self.lay(&mut pbr, "baseColorTexture", picture, &[color_map.0, opacity_map]);
        let picture = Picture::Numbers([(NONE, 0), channel(roughness_map), channel(metallic_map)]);
        self.lay(&mut pbr, "metallicRoughnessTexture", picture, &[roughness_map.0, metallic_map.0]);
        // A bare emitter must not glow from behind, and a volume has no back.
        let has_a_back = !own.is(Material::ONE_SIDED) && own.bsdf != Bsdf::Black && !own.has_inside();
        let mut material = json!({"pbrMetallicRoughness": pbr, "doubleSided": has_a_back});
        if opacity < 1.0 || opacity_map.is_some() {
            material["alphaMode"] = if opacity < 1.0 { "BLEND" } else { "MASK" }.into();
        }
        if specular < 0.999 {
            self.extend(&mut material, "KHR_materials_specular", json!({"specularFactor": specular}));
        }
        if specular > 0.0 && metallic < 1.0 && own.medium.ior != 1.5 {
            self.extend(&mut material, "KHR_materials_ior", json!({"ior": own.medium.ior.max(1.0)}));
        }
        if transmission > 0.0 {
            let mut values = json!({"transmissionFactor": number(transmission, transmission_map)});
            self.lay(
                &mut values,
                "transmissionTexture",
                Picture::Numbers([channel(transmission_map); 3]),
                &[transmission_map.0],
            );
            self.extend(&mut material, "KHR_materials_transmission", values);
        }
        self.add_volume(own, &mut material);
        self.add_emission(own, &mut material);
        self.add_relief(own, &mut material);
        material
    }

    fn add_volume(&mut self, own: &Material, material: &mut Value) {
        if own.has_inside() {
            let distance = own.medium.absorption.max().max(1e-6).recip();
            let left = shares(own.medium.absorption.map(|absorption| (-absorption * distance).exp()));
            let volume = json!({"thicknessFactor": 1, "attenuationDistance": distance, "attenuationColor": left});
            self.extend(material, "KHR_materials_volume", volume);
        }
    }

    fn add_emission(&mut self, own: &Material, material: &mut Value) {
        if own.emits() {
            let (map, mean) = self.split(own.map(Input::Emission));
            let strength = times(own.emission, mean).max().max(1.0);
            material["emissiveFactor"] = shares(times(own.emission, mean) / strength).into();
            self.lay(material, "emissiveTexture", Picture::Color { color: map.texture, opacity: NONE }, &[map]);
            if strength > 1.0 {
                self.extend(material, "KHR_materials_emissive_strength", json!({"emissiveStrength": strength}));
            }
        }
    }

    fn add_relief(&mut self, own: &Material, material: &mut Value) {
        let [normals, heights] = [Input::Normals, Input::Heights].map(|input| self.split(own.map(input)).0);
        if normals.is_some() {
            self.lay(
                material,
                "normalTexture",
                Picture::Numbers([0, 1, 2].map(|it| (normals.texture, it))),
                &[normals],
            );
            material["normalTexture"]["scale"] = own.relief[0].into();
        } else {
            let picture = Picture::Slopes { heights: (heights.texture, heights.channel), relief: own.relief[1] };
            self.lay(material, "normalTexture", picture, &[heights]);
        }
    }
}
