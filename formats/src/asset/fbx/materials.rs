//! FBX materials. ufbx maps each exporter's shading model to one set of PBR inputs.

use crate::asset::{Asset, AssetMaterial, clamp_non_negative, is_within_limits, saturate};
use crate::diagnostic::missing_texture_warning;
use crate::files;
use crate::images::{ImageSource, Role};
use crate::path_resolver::PathResolver;
use std::path::{Path, PathBuf};
use tandem_world::description::{Input, MaterialDesc, MaterialKind, TextureBinding, Wrap};
use tandem_world::math::Rgb;

pub fn add(asset: &mut Asset, path: &Path, resolver: &PathResolver, source: &ufbx::Material) {
    let pbr = &source.pbr;
    let is_lambert = source.shader_type == ufbx::ShaderType::FbxLambert;
    let mut material = MaterialDesc::new(if is_lambert { MaterialKind::Diffuse } else { MaterialKind::Principled });
    let cutouts = [&pbr.opacity, &source.fbx.transparency_color, &source.fbx.transparency_factor];
    let cutout = cutouts.into_iter().find(|property| property.texture.is_some()).unwrap_or(&pbr.opacity);
    for (input, property) in [
        (Input::Color, &pbr.base_color),
        (Input::Roughness, &pbr.roughness),
        (Input::Metallic, &pbr.metalness),
        (Input::Emission, &pbr.emission_color),
        (Input::Normal, &pbr.normal_map),
        (Input::Opacity, cutout),
    ] {
        material.set_texture(input, texture_binding(asset, path, resolver, property, Role::of(input)));
    }
    let scalar =
        |property: &ufbx::MaterialMap| property.has_value.then(|| clamp_non_negative(property.value_vec4.x as f32));
    // In FBX a texture replaces the constant instead of multiplying it.
    let color = |input, property: &ufbx::MaterialMap, factor| {
        let ufbx::Vec4 { x, y, z, .. } = property.value_vec4;
        let color = if property.has_value && !material.has_texture(input) {
            Rgb::from([x, y, z].map(|channel| clamp_non_negative(channel as f32)))
        } else {
            material.color(input)
        };
        color * scalar(factor).unwrap_or(1.0)
    };
    let base_color = color(Input::Color, &pbr.base_color, &pbr.base_factor).map(saturate);
    let emission = color(Input::Emission, &pbr.emission_color, &pbr.emission_factor).map(clamp_non_negative);
    material.set(Input::Color, base_color);
    material.set(Input::Emission, emission);
    for (input, property) in [(Input::Metallic, &pbr.metalness), (Input::Roughness, &pbr.roughness)] {
        if let Some(value) = scalar(property)
            && !material.has_texture(input)
        {
            material.set(input, saturate(value));
        }
    }
    if let Some(ior) = scalar(&pbr.specular_ior)
        && !is_lambert
    {
        material.set(Input::Ior, ior.clamp(1.0, 100.0));
    }
    let is_pbr = source.features.pbr.enabled && source.shader_type != ufbx::ShaderType::BlenderPhong;
    if is_pbr && !is_lambert {
        add_layers(asset, path, resolver, source, &mut material);
    }
    // As in MTL, an opacity of 0 nearly always means opaque.
    if let Some(opacity) = scalar(&pbr.opacity).filter(|&opacity| opacity > 0.0) {
        material.set(Input::Opacity, saturate(opacity));
    }
    asset.materials.push(AssetMaterial::new(source.element.name.to_string(), material));
}

/// Reads the transmission and the layers of a physically based material. A texture replaces the constant.
fn add_layers(
    asset: &mut Asset,
    path: &Path,
    resolver: &PathResolver,
    source: &ufbx::Material,
    material: &mut MaterialDesc,
) {
    let pbr = &source.pbr;
    let is_set = |property: &ufbx::MaterialMap| property.texture.is_some() || property.value_vec4.x > 0.0;
    let factor = |property: &ufbx::MaterialMap| if property.has_value { property.value_vec4.x } else { 1.0 };
    let mut properties = vec![
        (Input::Transmission, &pbr.transmission_factor, 1.0),
        (Input::Specular, &pbr.specular_factor, 1.0),
        (Input::SpecularColor, &pbr.specular_color, 1.0),
        (Input::Anisotropy, &pbr.specular_anisotropy, 1.0),
        (Input::AnisotropyRotation, &pbr.specular_rotation, 360.0),
    ];
    if is_set(&pbr.coat_factor) {
        properties.extend([
            (Input::Coat, &pbr.coat_factor, 1.0),
            (Input::CoatColor, &pbr.coat_color, 1.0),
            (Input::CoatRoughness, &pbr.coat_roughness, 1.0),
            (Input::CoatIor, &pbr.coat_ior, 1.0),
        ]);
        material.set_texture(Input::CoatNormal, texture_binding(asset, path, resolver, &pbr.coat_normal, Role::Data));
    }
    if is_set(&pbr.sheen_factor) {
        properties.push((Input::Sheen, &pbr.sheen_color, factor(&pbr.sheen_factor)));
        properties.push((Input::SheenRoughness, &pbr.sheen_roughness, 1.0));
    }
    if is_set(&pbr.thin_film_thickness) && factor(&pbr.thin_film_factor) > 0.0 {
        // OpenPBR, which alone has a weight for its film, gives the thickness in micrometres.
        let to_nanometres = if pbr.thin_film_factor.has_value { 1000.0 } else { 1.0 };
        material.set(Input::Iridescence, Input::Iridescence.clamp(factor(&pbr.thin_film_factor)));
        properties.push((Input::IridescenceThickness, &pbr.thin_film_thickness, to_nanometres));
        if pbr.thin_film_ior.has_value {
            material.set(Input::IridescenceIor, Input::IridescenceIor.clamp(pbr.thin_film_ior.value_vec4.x));
        }
    }
    for (input, property, scale) in properties {
        let ufbx::Vec4 { x, y, z, .. } = property.value_vec4;
        if input != Input::CoatIor {
            material.set_texture(input, texture_binding(asset, path, resolver, property, Role::of(input)));
        }
        if property.has_value && !material.has_texture(input) {
            let value = if input.is_color() && property.value_components > 1 { [x, y, z] } else { [x; 3] };
            material.set(input, input.clamp(value.map(|number| scale * number)));
        }
    }
    if source.features.thin_walled.enabled {
        material.set(Input::ThinWalled, true);
    }
}

pub fn find_file(model: &Path, texture: &ufbx::Texture, resolver: &PathResolver) -> Option<PathBuf> {
    let names = [&texture.relative_filename, &texture.absolute_filename, &texture.filename];
    names.iter().find_map(|name| resolver.find_exported(files::folder_of(model), name))
}

fn texture_binding(
    asset: &mut Asset,
    path: &Path,
    resolver: &PathResolver,
    property: &ufbx::MaterialMap,
    role: Role,
) -> Option<TextureBinding> {
    let texture = property.texture.as_deref()?.file_textures.first()?;
    let image = if texture.content.is_empty() {
        let Some(file) = find_file(path, texture, resolver) else {
            asset.warn(path, missing_texture_warning(&texture.relative_filename));
            return None;
        };
        file.into()
    } else {
        let index = texture.element.typed_id as usize;
        let bytes = asset.embedded.entry(index).or_insert_with(|| texture.content[..].into());
        ImageSource { file: path.into(), embedded: Some((index, bytes.clone())) }
    };
    let [scale, offset] =
        [texture.uv_transform.scale, texture.uv_transform.translation].map(|it| [it.x as f32, it.y as f32]);
    let wrap = [texture.wrap_u, texture.wrap_v]
        .map(|mode| if mode == ufbx::WrapMode::Clamp { Wrap::Clamp } else { Wrap::Repeat });
    let mut binding = TextureBinding { wrap, ..asset.add_image(image, role) };
    if texture.has_uv_transform && scale.iter().chain(&offset).all(is_within_limits) {
        binding.scale = scale;
        binding.offset = offset;
    }
    Some(binding)
}
