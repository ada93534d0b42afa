//! ufbx maps each program's materials onto one set of physical inputs.

use crate::asset::{Asset, amount, is_sound, share};
use crate::files;
use crate::finder::Finder;
use crate::images::{Picture, Role};
use crate::materials::{DEFAULT_GREY, missing_texture, role_of};
use std::path::{Path, PathBuf};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Medium};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

pub fn add(asset: &mut Asset, path: &Path, finder: &Finder, source: &ufbx::Material) {
    let (pbr, mut maps) = (&source.pbr, [Map::NONE; Input::COUNT]);
    for (input, from) in [
        (Input::Color, &pbr.base_color),
        (Input::Roughness, &pbr.roughness),
        (Input::Metallic, &pbr.metalness),
        (Input::Emission, &pbr.emission_color),
        (Input::Normals, &pbr.normal_map),
    ] {
        maps[input as usize] = map(asset, path, finder, from, role_of(input));
    }
    // A texture takes a value's place.
    let is_mapped = |input: Input| maps[input as usize].is_some();
    let given =
        |from: &ufbx::MaterialMap, usual: f32| if from.has_value { amount(from.value_vec4.x as f32) } else { usual };
    let number = |input, from, usual| if is_mapped(input) { 1.0 } else { share(given(from, usual)) };
    let color = |input, from: &ufbx::MaterialMap, usual: Rgb| match from.value_vec4 {
        _ if is_mapped(input) => splat(1.0),
        ufbx::Vec4 { x, y, z, .. } if from.has_value => [x, y, z].map(|channel| amount(channel as f32)).into(),
        _ => usual,
    };
    let base = (color(Input::Color, &pbr.base_color, DEFAULT_GREY) * given(&pbr.base_factor, 1.0)).map(share);
    let medium = Medium { ior: given(&pbr.specular_ior, 1.5).clamp(1.0, 100.0), ..Medium::AIR };
    let (metallic, roughness) =
        (number(Input::Metallic, &pbr.metalness, 0.0), number(Input::Roughness, &pbr.roughness, 0.5));
    let surface = match source.shader_type {
        ufbx::ShaderType::FbxLambert => Material::new(Bsdf::Diffuse(Diffuse { color: base })),
        _ => Material::principled(base, metallic, roughness, medium),
    };
    let has_glass = source.features.pbr.enabled && source.shader_type != ufbx::ShaderType::BlenderPhong;
    let cutout = [&pbr.opacity, &source.fbx.transparency_color, &source.fbx.transparency_factor]
        .into_iter()
        .find(|from| from.texture.is_some());
    let material = Material {
        maps,
        emission: (color(Input::Emission, &pbr.emission_color, splat(0.0)) * given(&pbr.emission_factor, 1.0))
            .map(amount),
        transmission: if has_glass { share(given(&pbr.transmission_factor, 0.0)) } else { 0.0 },
        // As in an MTL, "wholly invisible" nearly always means opaque.
        opacity: Some(share(given(&pbr.opacity, 1.0))).filter(|&opacity| opacity > 0.0).unwrap_or(1.0),
        opacity_map: cutout.map_or(Map::NONE, |from| map(asset, path, finder, from, Role::Opacity)),
        ..surface
    };
    asset.materials.push((source.element.name.to_string(), material));
}

pub fn find_file(model: &Path, texture: &ufbx::Texture, finder: &Finder) -> Option<PathBuf> {
    let names = [&texture.relative_filename, &texture.absolute_filename, &texture.filename];
    names.iter().find_map(|name| finder.find_exported(files::folder_of(model), name))
}

fn map(asset: &mut Asset, path: &Path, finder: &Finder, from: &ufbx::MaterialMap, role: Role) -> Map {
    let Some(texture) = from.texture.as_deref().and_then(|texture| texture.file_textures.first()) else {
        return Map::NONE;
    };
    let picture = if texture.content.is_empty() {
        let Some(file) = find_file(path, texture, finder) else {
            asset.warn(path, missing_texture(&texture.relative_filename));
            return Map::NONE;
        };
        file.into()
    } else {
        let number = texture.element.typed_id as usize;
        let bytes = asset.embedded.entry(number).or_insert_with(|| texture.content[..].into());
        Picture { file: path.into(), within: Some((number, bytes.clone())) }
    };
    let [scale, offset] =
        [texture.uv_transform.scale, texture.uv_transform.translation].map(|it| [it.x as f32, it.y as f32]);
    let [u, v] =
        [texture.wrap_u, texture.wrap_v].map(|mode| if mode == ufbx::WrapMode::Clamp { Map::CLAMP } else { 0 });
    let plain = Map { wrap: u | v << 2, ..Map::of(asset.add_image(picture, role)) };
    if texture.has_uv_transform && scale.iter().chain(&offset).all(is_sound) {
        Map { scale, offset, ..plain }
    } else {
        plain
    }
}
