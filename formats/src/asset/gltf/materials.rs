//! glTF materials and their textures.

use super::buffers::{UriTarget, resolve};
use super::{ReadResult, Reader, extension, get, number, numbers};
use crate::asset::{AssetMaterial, clamp_non_negative, saturate};
use crate::diagnostic::missing_texture_warning;
use crate::images::{ImageSource, Role};
use gltf::json::material::{AlphaMode, PbrBaseColorFactor, PbrMetallicRoughness, StrengthFactor};
use gltf::json::texture::WrappingMode;
use gltf::json::validation::Checked::Valid;
use gltf::json::{self, Index};
use serde_json::{Value, json};
use std::sync::Arc;
use tandem_world::description::material::DEFAULT_GREY;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, TextureBinding, Wrap};
use tandem_world::math::{Rgb, splat};

/// What a material requires of the meshes that use it.
#[derive(Clone, Copy, Default)]
pub struct MeshRequirements {
    /// Its texture maps share the mesh's first UVs, unless they read its second as they are. A map has no rotation, so that
    /// is baked into the first.
    pub uv_layout: Option<UvLayout>,
    pub emits_both_sides: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct UvLayout {
    pub set: u32,
    rotation: f32,
    /// Applied before the rotation, if there is one.
    scale: [f32; 2],
}

impl UvLayout {
    pub const IDENTITY: Self = Self { set: 0, rotation: 0.0, scale: [1.0; 2] };

    /// Transforms a UV and flips `v`, which points down in glTF.
    pub fn apply(&self, [u, v]: [f32; 2]) -> [f32; 2] {
        let (sin, cos) = self.rotation.sin_cos();
        let [u, v] = [u * self.scale[0], v * self.scale[1]];
        [cos * u + sin * v, 1.0 - (cos * v - sin * u)]
    }
}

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
        let mut requirements = MeshRequirements::default();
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
        self.asset.materials.push(AssetMaterial::new(source.name.clone().unwrap_or_default(), material));
        Ok(MeshRequirements { emits_both_sides, ..requirements })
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
        let Some(image) = self.image_source(texture.source)? else { return Ok(None) };
        let transform = &info["extensions"]["KHR_texture_transform"];
        let set = transform["texCoord"].as_u64().or(info["texCoord"].as_u64()).unwrap_or(0) as u32;
        let rotation = number(&transform["rotation"], 0.0);
        let [left, top] = numbers(&transform["offset"], 0.0);
        let scale = numbers(&transform["scale"], 1.0);
        let (pre_scale, scale) = if rotation == 0.0 { ([1.0; 2], scale) } else { (scale, [1.0; 2]) };
        let uv_layout = UvLayout { set, rotation, scale: pre_scale };
        let differs = *requirements.uv_layout.get_or_insert(uv_layout) != uv_layout;
        let uses_second_uvs = differs && set == 1 && rotation == 0.0;
        if differs && !uses_second_uvs {
            self.warn("a material's textures differ in their UV set or rotation; all get the first one's");
        }
        let sampler = texture.sampler.map(|sampler| get(&self.root.samplers, sampler, "sampler")).transpose()?;
        let wrap_of = |mode| match mode {
            Valid(WrappingMode::ClampToEdge) => Wrap::Clamp,
            Valid(WrappingMode::MirroredRepeat) => Wrap::Mirror,
            _ => Wrap::Repeat,
        };
        let wrap = sampler.map_or([Wrap::Repeat; 2], |sampler| [sampler.wrap_s, sampler.wrap_t].map(wrap_of));
        let offset = [left, 1.0 - scale[1] - top];
        Ok(Some(TextureBinding { scale, offset, wrap, uses_second_uvs, ..self.asset.add_image(image, role) }))
    }

    /// Locates an image. Warns and returns `None` if it is missing.
    fn image_source(&mut self, index: Index<json::Image>) -> ReadResult<Option<ImageSource>> {
        let file = self.path;
        let embedded =
            |bytes: Arc<[u8]>| Some(ImageSource { file: file.into(), embedded: Some((index.value(), bytes)) });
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
                self.buffers.charge_bytes(bytes.len() as u64)?;
                bytes.into()
            }
            None => match resolve(self.path, uri, &self.cache.resolver)? {
                UriTarget::Bytes(bytes) => bytes.into(),
                UriTarget::File(Some(file)) => return Ok(Some(file.into())),
                UriTarget::File(None) => {
                    self.warn(missing_texture_warning(uri));
                    return Ok(None);
                }
            },
        };
        self.asset.embedded.insert(index.value(), bytes.clone());
        Ok(embedded(bytes))
    }
}
