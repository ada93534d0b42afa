//! Materials, and the textures that they lay.

use super::buffers::{Target, resolve};
use super::{Outcome, Reader, extension, get, number, numbers};
use crate::asset::{amount, share};
use crate::images::{Picture, Role};
use crate::materials::{DEFAULT_GREY, drop_map, missing_texture, role_of};
use gltf::json::material::{AlphaMode, PbrBaseColorFactor, PbrMetallicRoughness, StrengthFactor};
use gltf::json::texture::WrappingMode;
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index};
use serde_json::{Value, json};
use std::sync::Arc;
use tandem_kernels::material::{Bsdf, Input, Material, Medium};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

/// What a material asks of the meshes that use it.
#[derive(Clone, Copy, Default)]
pub struct Finish {
    /// Its maps share one set of UVs. They cannot be turned, so the UVs are.
    pub layout: Option<Layout>,
    pub shines_both_ways: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub set: u32,
    rotation: f32,
    /// Applied before the rotation, if there is one.
    scale: [f32; 2],
}

impl Layout {
    pub const PLAIN: Self = Self { set: 0, rotation: 0.0, scale: [1.0; 2] };

    /// In the file `v` runs down.
    pub fn apply(&self, [u, v]: [f32; 2]) -> [f32; 2] {
        let ((sin, cos), [u, v]) = (self.rotation.sin_cos(), [u * self.scale[0], v * self.scale[1]]);
        [cos * u + sin * v, 1.0 - (cos * v - sin * u)]
    }
}

/// For a primitive that names none. The format's own is a rough metal, which no author means.
pub fn unspecified() -> json::Material {
    let pbr_metallic_roughness = PbrMetallicRoughness {
        base_color_factor: PbrBaseColorFactor(DEFAULT_GREY.push(1.0).into()),
        metallic_factor: StrengthFactor(0.0),
        roughness_factor: StrengthFactor(0.5),
        ..Default::default()
    };
    json::Material { name: Some("default".into()), double_sided: true, pbr_metallic_roughness, ..Default::default() }
}

impl Reader<'_> {
    pub(super) fn add_material(&mut self, source: &json::Material) -> Outcome<Finish> {
        let (pbr, mut finish) = (&source.pbr_metallic_roughness, Finish::default());
        let (mut base, mut base_texture) = (pbr.base_color_factor.0, json!(pbr.base_color_texture));
        let (mut metallic, mut roughness) = (share(pbr.metallic_factor.0), share(pbr.roughness_factor.0));
        let mut packed = json!(pbr.metallic_roughness_texture);
        if let old @ Value::Object(_) = extension!(source, "KHR_materials_pbrSpecularGlossiness") {
            (base, base_texture) = (numbers(&old["diffuseFactor"], 1.0), old["diffuseTexture"].clone());
            let gloss = number(&old["glossinessFactor"], 1.0)
                * if old["specularGlossinessTexture"].is_null() { 1.0 } else { 0.5 };
            (metallic, roughness, packed) = (0.0, 1.0 - share(gloss), Value::Null);
        }
        let [red, green, blue, alpha] = base.map(share);
        let (color, color_map) = (Rgb::new(red, green, blue), self.map(&base_texture, Role::Color, &mut finish)?);

        let (volume, specular) =
            (extension!(source, "KHR_materials_volume"), extension!(source, "KHR_materials_specular"));
        let distance = number(&volume["attenuationDistance"], f32::INFINITY).max(1e-9);
        let absorption =
            numbers(&volume["attenuationColor"], 1.0).map(|left| amount(-left.max(1e-6).ln() / distance)).into();
        let ior = number(&extension!(source, "KHR_materials_ior")["ior"], 1.5).clamp(1.0, 100.0);
        let mut material = Material::principled(color, metallic, roughness, Medium { absorption, ior, priority: 0 });
        if let Bsdf::Principled(surface) = &mut material.bsdf {
            let tint = Rgb::from(numbers(&specular["specularColorFactor"], 1.0)).mean();
            surface.f0 = share(surface.f0 * tint) * share(number(&specular["specularFactor"], 1.0));
        }
        let strength = number(&extension!(source, "KHR_materials_emissive_strength")["emissiveStrength"], 1.0);
        material.emission = source.emissive_factor.0.map(|channel| amount(channel * strength)).into();
        material.maps[Input::Color as usize] = color_map;
        let (emissive, normals) = (json!(source.emissive_texture), json!(source.normal_texture));
        material.relief[0] = number(&normals["scale"], 1.0);
        for (input, texture, channel) in [
            (Input::Normals, &normals, 0),
            (Input::Roughness, &packed, 1),
            (Input::Metallic, &packed, 2),
            (Input::Emission, &emissive, 0),
        ] {
            material.maps[input as usize] = Map { channel, ..self.map(texture, role_of(input), &mut finish)? };
            if !texture.is_null() && !material.map(input).is_some() {
                drop_map(&mut material, input);
            }
        }
        self.add_transmission(source, &mut material, &mut finish)?;
        if !extension!(source, "KHR_materials_unlit").is_null() {
            material = Material { emission: color, ..Material::new(Bsdf::Black) }.with_map(Input::Emission, color_map);
        }

        self.add_lightmaps(source, &mut material)?;

        let cutoff = source.alpha_cutoff.map_or(0.5, |cutoff| cutoff.0);
        match source.alpha_mode {
            _ if material.is(Material::PANE) => {}
            Valid(AlphaMode::Mask) if !color_map.is_some() || alpha < cutoff => {
                material.opacity = f32::from(alpha >= cutoff)
            }
            Valid(AlphaMode::Mask) => {
                let least = (255.0 * share(cutoff / alpha)).ceil() as u8;
                material.opacity_map = self.map(&base_texture, Role::Alpha { least: Some(least) }, &mut finish)?;
            }
            Valid(AlphaMode::Blend) => {
                material.opacity *= alpha;
                if color_map.is_some() {
                    material.opacity_map = self.map(&base_texture, Role::Alpha { least: None }, &mut finish)?;
                }
            }
            _ => {}
        }
        let is_one_sided = !source.double_sided && !material.has_inside() && !material.is(Material::PANE);
        material.flags |= if is_one_sided { Material::ONE_SIDED } else { 0 };
        self.asset.materials.push((source.name.clone().unwrap_or_default(), material));
        Ok(Finish { shines_both_ways: source.double_sided && material.emits(), ..finish })
    }

    /// Without a volume a surface is a thin wall; but Blender leaves the volume out of its solid glass.
    fn add_transmission(&mut self, source: &json::Material, material: &mut Material, finish: &mut Finish) -> Outcome {
        let (own, Bsdf::Principled(surface)) = (extension!(source, "KHR_materials_transmission"), material.bsdf) else {
            return Ok(());
        };
        let (factor, texture) = (share(number(&own["transmissionFactor"], 0.0)), &own["transmissionTexture"]);
        let volume = extension!(source, "KHR_materials_volume");
        let is_solid =
            if volume.is_null() { self.blender.is_some() } else { number(&volume["thicknessFactor"], 0.0) > 0.0 };
        if factor == 0.0 {
            return Ok(());
        }
        if is_solid {
            (material.transmission, material.maps[Input::Transmission as usize]) =
                (factor, self.map(texture, Role::Data, finish)?);
        } else if !texture.is_null() {
            material.opacity_map =
                self.map(texture, Role::Untransmitted { factor: (255.0 * factor).round() as u8 }, finish)?;
        } else if factor * (1.0 - surface.metallic) > 0.9 && material.emission == splat(0.0) {
            *material =
                Material::pane(material.medium.ior, surface.color).with_map(Input::Color, material.map(Input::Color));
        } else {
            material.opacity = 1.0 - factor * (1.0 - surface.metallic);
        }
        Ok(())
    }

    /// Those that a bake has named in the material's extras.
    fn add_lightmaps(&mut self, source: &json::Material, material: &mut Material) -> Outcome {
        let extras = source.extras.as_ref().and_then(|text| serde_json::from_str::<Value>(text.get()).ok());
        let Some(own) = extras.as_ref().map(|extras| &extras["tandem"]) else { return Ok(()) };
        let (scale, wrap) = ([amount(number(&own["intensity"], 1.0)); 2], Map::CLAMP | Map::CLAMP << 2);
        for (input, key) in [(Input::Light, "lightmap"), (Input::LightDirection, "direction")] {
            let Some(name) = own[key].as_str() else { continue };
            let Target::File(Some(file)) = resolve(self.path, name, &self.store.finder)? else {
                self.warn(missing_texture(name));
                continue;
            };
            material.maps[input as usize] =
                Map { scale, wrap, ..Map::of(self.asset.add_image(file.into(), role_of(input))) };
        }
        Ok(())
    }

    /// From a texture's info, or null.
    fn map(&mut self, info: &Value, role: Role, finish: &mut Finish) -> Outcome<Map> {
        let Some(index) = info["index"].as_u64() else { return Ok(Map::NONE) };
        let texture = get(&self.root.textures, Index::new(index as u32), "texture")?;
        let Some(picture) = self.picture(texture.source)? else { return Ok(Map::NONE) };
        let transform = &info["extensions"]["KHR_texture_transform"];
        let set = transform["texCoord"].as_u64().or(info["texCoord"].as_u64()).unwrap_or(0) as u32;
        let (rotation, [left, top], scale) = (
            number(&transform["rotation"], 0.0),
            numbers(&transform["offset"], 0.0),
            numbers(&transform["scale"], 1.0),
        );
        let (before, scale) = if rotation == 0.0 { ([1.0; 2], scale) } else { (scale, [1.0; 2]) };
        let layout = Layout { set, rotation, scale: before };
        if *finish.layout.get_or_insert(layout) != layout {
            self.warn("a material's textures differ in their UV set or rotation; all get the first one's");
        }
        let sampler = texture.sampler.map(|sampler| get(&self.root.samplers, sampler, "sampler")).transpose()?;
        let bits = |mode| match mode {
            Valid(WrappingMode::ClampToEdge) => Map::CLAMP,
            Valid(WrappingMode::MirroredRepeat) => Map::MIRROR,
            _ => 0,
        };
        let wrap = sampler.map_or(0, |sampler| bits(sampler.wrap_s) | bits(sampler.wrap_t) << 2);
        Ok(Map { scale, offset: [left, 1.0 - scale[1] - top], wrap, ..Map::of(self.asset.add_image(picture, role)) })
    }

    /// `None`, with a warning, if it is missing.
    fn picture(&mut self, index: Index<json::Image>) -> Outcome<Option<Picture>> {
        let file = self.path;
        let embedded = |bytes: Arc<[u8]>| Some(Picture { file: file.into(), within: Some((index.value(), bytes)) });
        if let Some(bytes) = self.asset.embedded.get(&index.value()) {
            return Ok(embedded(bytes.clone()));
        }
        let Some(image) = self.root.images.get(index.value()) else {
            self.warn("a texture has no image that can be read; drawing without it");
            return Ok(None);
        };
        let uri = image.uri.as_deref().unwrap_or_default();
        let bytes: Arc<[u8]> = match image.buffer_view {
            Some(view) => {
                let (bytes, _) = self.buffers.view(view)?;
                self.buffers.hold(bytes.len() as u64)?;
                bytes.into()
            }
            None => match resolve(self.path, uri, &self.store.finder)? {
                Target::Bytes(bytes) => bytes.into(),
                Target::File(Some(file)) => return Ok(Some(file.into())),
                Target::File(None) => {
                    self.warn(missing_texture(uri));
                    return Ok(None);
                }
            },
        };
        self.asset.embedded.insert(index.value(), bytes.clone());
        Ok(embedded(bytes))
    }
}
