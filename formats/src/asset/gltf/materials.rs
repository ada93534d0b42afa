//! glTF materials and their textures.

use super::buffers::{UriTarget, resolve};
use super::{ReadResult, Reader, extension, get, number, numbers};
use crate::asset::uv_sets::UvSets;
use crate::asset::{AssetMaterial, clamp_non_negative, saturate};
use crate::diagnostic::{missing_texture_warning, quoted};
use crate::images::{ImageSource, Role};
use gltf::json::material::{AlphaMode, PbrBaseColorFactor, PbrMetallicRoughness, StrengthFactor};
use gltf::json::texture::{MagFilter, WrappingMode};
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index};
use serde_json::{Value, json};
use std::sync::Arc;
use tandem_world::description::material::{DEFAULT_GREY, VertexAlpha};
use tandem_world::description::{Input, MaterialDesc, MaterialKind, TextureBinding, Wrap};
use tandem_world::math::{Rgb, splat};

/// What a material requires of the meshes that use it.
#[derive(Clone)]
pub struct MeshRequirements {
    /// The material's name, for warnings.
    name: String,
    pub uv_sets: UvSets<u32>,
    pub needs_tangents: bool,
    pub emits_both_sides: bool,
}

/// The extensions that give a texture an image in another format. A file that has a fallback for one is read with that,
/// since it has lost no more.
const IMAGE_EXTENSIONS: [&str; 3] = ["EXT_texture_webp", "KHR_texture_basisu", "MSFT_texture_dds"];

/// The material for primitives that have none. glTF's own default is a rough metal, which authors never intend.
pub fn default_material() -> json::Material {
    let pbr_metallic_roughness = PbrMetallicRoughness {
        base_color_factor: PbrBaseColorFactor(splat(DEFAULT_GREY).push(1.0).into()),
        metallic_factor: StrengthFactor(0.0),
        roughness_factor: StrengthFactor(0.5),
        ..Default::default()
    };
    json::Material { name: Some("default".into()), double_sided: true, pbr_metallic_roughness, ..Default::default() }
}

impl Reader<'_> {
    /// Converts a material and its extensions, and appends it to the asset.
    pub(super) fn add_material(&mut self, source: &json::Material) -> ReadResult<MeshRequirements> {
        let pbr = &source.pbr_metallic_roughness;
        let name = source.name.clone().unwrap_or_default();
        let mut requirements = MeshRequirements {
            name: name.clone(),
            uv_sets: UvSets::new(1),
            needs_tangents: false,
            emits_both_sides: false,
        };
        let mut base = pbr.base_color_factor.0;
        let mut base_texture = json!(pbr.base_color_texture);
        let mut packed = json!(pbr.metallic_roughness_texture);
        let spec_gloss = extension!(source, "KHR_materials_pbrSpecularGlossiness");
        if !spec_gloss.is_null() {
            base = numbers(&spec_gloss["diffuseFactor"], 1.0);
            base_texture = spec_gloss["diffuseTexture"].clone();
            packed = Value::Null;
        }
        let [red, green, blue, alpha] = base.map(saturate);
        let color = Rgb::new(red, green, blue);
        let color_map = self.texture_binding(&base_texture, Role::Color, &mut requirements)?;

        let strength = number(&extension!(source, "KHR_materials_emissive_strength")["emissiveStrength"], 1.0);
        let emissive = json!(source.emissive_texture);
        let normals = json!(source.normal_texture);
        let mut material = MaterialDesc::new(MaterialKind::Principled)
            .with(Input::Color, color)
            .with(Input::Metallic, saturate(pbr.metallic_factor.0))
            .with(Input::Roughness, saturate(pbr.roughness_factor.0))
            .with(Input::Emission, source.emissive_factor.0.map(|channel| clamp_non_negative(channel * strength)))
            .with(Input::Normal, number(&normals["scale"], 1.0))
            .with_texture(Input::Color, color_map);
        for (input, texture, channel) in [
            (Input::Normal, &normals, 0),
            (Input::Roughness, &packed, 1),
            (Input::Metallic, &packed, 2),
            (Input::Emission, &emissive, 0),
        ] {
            match self.texture_binding(texture, Role::of(input), &mut requirements)? {
                Some(binding) => material.set_texture(input, Some(TextureBinding { channel, ..binding })),
                None if !texture.is_null() => material.drop_missing_texture(input),
                None => {}
            }
        }
        self.add_layers(source, &mut material, &mut requirements)?;
        if !extension!(source, "KHR_materials_unlit").is_null() {
            material = MaterialDesc::new(MaterialKind::Emissive)
                .with(Input::Emission, color)
                .with_texture(Input::Emission, color_map);
        }
        self.add_lightmaps(source, &mut material)?;
        let cutoff = source.alpha_cutoff.map_or(0.5, |cutoff| cutoff.0);
        match source.alpha_mode {
            Valid(AlphaMode::Mask) if color_map.is_none() || alpha < cutoff => {
                material.set(Input::Opacity, f32::from(alpha >= cutoff));
            }
            Valid(AlphaMode::Mask) => {
                let role = Role::Alpha { threshold: Some((255.0 * saturate(cutoff / alpha)).ceil() as u8) };
                material.set_texture(Input::Opacity, self.texture_binding(&base_texture, role, &mut requirements)?);
            }
            Valid(AlphaMode::Blend) => {
                material.set(Input::Opacity, alpha);
                if color_map.is_some() {
                    let role = Role::Alpha { threshold: None };
                    material.set_texture(Input::Opacity, self.texture_binding(&base_texture, role, &mut requirements)?);
                }
            }
            _ => {}
        }
        material.is_one_sided = !source.double_sided && !material.transmits();
        let emits_both_sides = source.double_sided && material.emits();
        let needs_tangents = material.tangent_uv_set().is_some();
        self.asset.materials.push(AssetMaterial::new(name, material));
        Ok(MeshRequirements { needs_tangents, emits_both_sides, ..requirements })
    }

    /// Lets a material's opacity follow the vertex alphas of a primitive that has them. Returns whether it does.
    pub(super) fn use_vertex_alpha(&mut self, index: usize) -> bool {
        let (Some(source), Ok(Some(material))) =
            (self.root.materials.get(index), &mut self.asset.materials[index].desc)
        else {
            return false;
        };
        match source.alpha_mode {
            Valid(AlphaMode::Blend) => material.vertex_alpha = Some(VertexAlpha::Blend),
            Valid(AlphaMode::Mask) => {
                let cutoff = source.alpha_cutoff.map_or(0.5, |cutoff| cutoff.0);
                let cutoff = saturate(cutoff / source.pbr_metallic_roughness.base_color_factor.0[3]);
                material.vertex_alpha = (cutoff > 0.0).then_some(VertexAlpha::Cutoff(cutoff));
                // The threshold is now for the product, not for the texture alone.
                if let Some(binding) = material.texture(Input::Opacity).filter(|_| cutoff > 0.0) {
                    self.asset.images[binding.texture as usize].1 = Role::Alpha { threshold: None };
                }
            }
            _ => {}
        }
        material.vertex_alpha.is_some()
    }

    /// Adds the lightmaps that `tandem bake` recorded in the material's `extras`.
    fn add_lightmaps(&mut self, source: &json::Material, material: &mut MaterialDesc) -> ReadResult {
        let extras = source.extras.as_ref().and_then(|text| serde_json::from_str::<Value>(text.get()).ok());
        let Some(lightmaps) = extras.as_ref().map(|extras| &extras["tandem"]) else { return Ok(()) };
        material.set(Input::Lightmap, clamp_non_negative(number(&lightmaps["intensity"], 1.0)));
        for (input, key) in [(Input::Lightmap, "lightmap"), (Input::LightmapDirection, "direction")] {
            let Some(name) = lightmaps[key].as_str() else { continue };
            let UriTarget::File(Some(file)) = resolve(self.path, name, &self.cache.resolver)? else {
                self.warn(missing_texture_warning(name));
                continue;
            };
            let binding = self.asset.add_image(file.into(), Role::of(input));
            material.set_texture(input, Some(TextureBinding { wrap: [Wrap::Clamp; 2], ..binding }));
        }
        Ok(())
    }

    /// Converts a `textureInfo` object.  `None` if it is null, or its image is missing.
    pub(super) fn texture_binding(
        &mut self,
        info: &Value,
        role: Role,
        requirements: &mut MeshRequirements,
    ) -> ReadResult<Option<TextureBinding>> {
        let Some(index) = info["index"].as_u64() else { return Ok(None) };
        let texture = get(&self.root.textures, Index::new(index as u32), "texture")?;
        let others = IMAGE_EXTENSIONS.iter().filter_map(|&name| extension!(texture, name)["source"].as_u64());
        let mut sources = [texture.source].into_iter().chain(others.map(|index| Index::new(index as u32)));
        let Some(source) = sources.find(|source| source.value() < self.root.images.len()) else {
            self.warn_of_material(requirements, "a texture has no image that can be read; drawing without it");
            return Ok(None);
        };
        let Some(image) = self.image_source(source, requirements)? else { return Ok(None) };
        let transform = &info["extensions"]["KHR_texture_transform"];
        let set = transform["texCoord"].as_u64().or(info["texCoord"].as_u64()).unwrap_or(0) as u32;
        let rotation = number(&transform["rotation"], 0.0);
        let [left, top] = numbers(&transform["offset"], 0.0);
        let scale = numbers(&transform["scale"], 1.0);
        let Some(uv_set) = requirements.uv_sets.index_of(set) else {
            self.warn_of_material(requirements, "it reads too many UV sets; drawing without a texture");
            return Ok(None);
        };
        let sampler = texture.sampler.map(|sampler| get(&self.root.samplers, sampler, "sampler")).transpose()?;
        let wrap_of = |mode| match mode {
            Valid(WrappingMode::ClampToEdge) => Wrap::Clamp,
            Valid(WrappingMode::MirroredRepeat) => Wrap::Mirror,
            _ => Wrap::Repeat,
        };
        let wrap = sampler.map_or([Wrap::Repeat; 2], |sampler| [sampler.wrap_s, sampler.wrap_t].map(wrap_of));
        let is_nearest = sampler.is_some_and(|sampler| sampler.mag_filter == Some(Valid(MagFilter::Nearest)));
        // In glTF, `v` points down.
        let (sin, cos) = rotation.sin_cos();
        let offset = [left + sin * scale[1], 1.0 - cos * scale[1] - top];
        let rotation = rotation.to_degrees();
        Ok(Some(TextureBinding {
            scale,
            rotation,
            offset,
            uv_set,
            wrap,
            is_nearest,
            ..self.asset.add_image(image, role)
        }))
    }

    fn warn_of_material(&mut self, requirements: &MeshRequirements, message: &str) {
        self.warn(format!("material {}: {message}", quoted(&requirements.name)));
    }

    /// Locates an image. Warns and returns `None` if it is missing.
    fn image_source(
        &mut self,
        index: Index<json::Image>,
        requirements: &MeshRequirements,
    ) -> ReadResult<Option<ImageSource>> {
        let file = self.path;
        let embedded = |bytes: Arc<[u8]>| Some(ImageSource::embedded(file, index.value(), bytes));
        if let Some(bytes) = self.asset.embedded.get(&index.value()) {
            return Ok(embedded(bytes.clone()));
        }
        let image = get(&self.root.images, index, "image")?;
        let uri = image.uri.as_deref().unwrap_or_default();
        let bytes: Arc<[u8]> = match image.buffer_view {
            Some(view) => {
                let (bytes, _) = self.buffers.view(view)?;
                self.buffers.charge_bytes(bytes.len() as u64)?;
                bytes.into()
            }
            None => match resolve(self.path, uri, &self.cache.resolver)? {
                UriTarget::Bytes(bytes) => bytes.into(),
                UriTarget::File(Some(file)) => return Ok(Some(file.into())),
                UriTarget::File(None) => {
                    self.warn_of_material(requirements, &missing_texture_warning(uri));
                    return Ok(None);
                }
            },
        };
        self.asset.embedded.insert(index.value(), bytes.clone());
        Ok(embedded(bytes))
    }
}
