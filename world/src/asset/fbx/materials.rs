//! FBX materials. ufbx maps each exporter's shading model to one set of PBR inputs.

use crate::asset::{Asset, clamp_non_negative, is_within_limits, saturate};
use crate::files;
use crate::images::{ImageSource, Role};
use crate::materials::{DEFAULT_GREY, missing_texture_warning, role_of};
use crate::path_resolver::PathResolver;
use std::path::{Path, PathBuf};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Medium};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::TextureMap;

pub fn add(asset: &mut Asset, path: &Path, resolver: &PathResolver, source: &ufbx::Material) {
    let pbr = &source.pbr;
    let mut maps = [TextureMap::NONE; Input::COUNT];
    for (input, property) in [
        (Input::Color, &pbr.base_color),
        (Input::Roughness, &pbr.roughness),
        (Input::Metallic, &pbr.metalness),
        (Input::Emission, &pbr.emission_color),
        (Input::Normal, &pbr.normal_map),
    ] {
        maps[input as usize] = texture_map(asset, path, resolver, property, role_of(input));
    }
    // In FBX a texture replaces the constant instead of multiplying it.
    let is_mapped = |input: Input| maps[input as usize].is_some();
    let value_or = |property: &ufbx::MaterialMap, default: f32| {
        if property.has_value { clamp_non_negative(property.value_vec4.x as f32) } else { default }
    };
    let scalar = |input, property, default| if is_mapped(input) { 1.0 } else { saturate(value_or(property, default)) };
    let color = |input, property: &ufbx::MaterialMap, default: Rgb| match property.value_vec4 {
        _ if is_mapped(input) => splat(1.0),
        ufbx::Vec4 { x, y, z, .. } if property.has_value => {
            [x, y, z].map(|channel| clamp_non_negative(channel as f32)).into()
        }
        _ => default,
    };
    let base = (color(Input::Color, &pbr.base_color, DEFAULT_GREY) * value_or(&pbr.base_factor, 1.0)).map(saturate);
    let medium = Medium { ior: value_or(&pbr.specular_ior, 1.5).clamp(1.0, 100.0), ..Medium::AIR };
    let metallic = scalar(Input::Metallic, &pbr.metalness, 0.0);
    let roughness = scalar(Input::Roughness, &pbr.roughness, 0.5);
    let surface = match source.shader_type {
        ufbx::ShaderType::FbxLambert => Material::new(Bsdf::Diffuse(Diffuse { color: base })),
        _ => Material::principled(base, metallic, roughness, medium),
    };
    let has_glass = source.features.pbr.enabled && source.shader_type != ufbx::ShaderType::BlenderPhong;
    let cutout = [&pbr.opacity, &source.fbx.transparency_color, &source.fbx.transparency_factor]
        .into_iter()
        .find(|property| property.texture.is_some());
    let material = Material {
        maps,
        emission: (color(Input::Emission, &pbr.emission_color, splat(0.0)) * value_or(&pbr.emission_factor, 1.0))
            .map(clamp_non_negative),
        transmission: if has_glass { saturate(value_or(&pbr.transmission_factor, 0.0)) } else { 0.0 },
        // As in MTL, an opacity of 0 nearly always means opaque.
        opacity: Some(saturate(value_or(&pbr.opacity, 1.0))).filter(|&opacity| opacity > 0.0).unwrap_or(1.0),
        opacity_map: cutout
            .map_or(TextureMap::NONE, |property| texture_map(asset, path, resolver, property, Role::Opacity)),
        ..surface
    };
    asset.materials.push((source.element.name.to_string(), material));
}

pub fn find_file(model: &Path, texture: &ufbx::Texture, resolver: &PathResolver) -> Option<PathBuf> {
    let names = [&texture.relative_filename, &texture.absolute_filename, &texture.filename];
    names.iter().find_map(|name| resolver.find_exported(files::folder_of(model), name))
}

fn texture_map(
    asset: &mut Asset,
    path: &Path,
    resolver: &PathResolver,
    property: &ufbx::MaterialMap,
    role: Role,
) -> TextureMap {
    let Some(texture) = property.texture.as_deref().and_then(|texture| texture.file_textures.first()) else {
        return TextureMap::NONE;
    };
    let image = if texture.content.is_empty() {
        let Some(file) = find_file(path, texture, resolver) else {
            asset.warn(path, missing_texture_warning(&texture.relative_filename));
            return TextureMap::NONE;
        };
        file.into()
    } else {
        let index = texture.element.typed_id as usize;
        let bytes = asset.embedded.entry(index).or_insert_with(|| texture.content[..].into());
        ImageSource { file: path.into(), embedded: Some((index, bytes.clone())) }
    };
    let [scale, offset] =
        [texture.uv_transform.scale, texture.uv_transform.translation].map(|it| [it.x as f32, it.y as f32]);
    let [u, v] =
        [texture.wrap_u, texture.wrap_v].map(|mode| if mode == ufbx::WrapMode::Clamp { TextureMap::CLAMP } else { 0 });
    let untransformed = TextureMap { wrap: u | v << 2, ..TextureMap::of(asset.add_image(image, role)) };
    if texture.has_uv_transform && scale.iter().chain(&offset).all(is_within_limits) {
        TextureMap { scale, offset, ..untransformed }
    } else {
        untransformed
    }
}
