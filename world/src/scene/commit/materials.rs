//! Turns material descriptions into the kernels' records.

use crate::arena::Arena;
use crate::description::material::{VertexAlpha, sampler};
use crate::description::{Input, MaterialDesc, MaterialKind, TextureBinding};
use crate::math::splat;
use std::f32::consts::PI;
use tandem_kernels::material::{
    self as kernel, Bsdf, Coat, Diffuse, Ggx, Layered, Material, Medium, Metal, Mirror, Principled, Sheen, Subsurface,
    ThinFilm,
};
use tandem_kernels::texture::{Format, TextureMap};
use tandem_tiles::TextureData;

/// The kernels' texture slot for each input that has one. Opacity is apart from these, since traversal reads it.
const TEXTURE_SLOTS: [(Input, kernel::Input); kernel::Input::COUNT] = [
    (Input::Color, kernel::Input::Color),
    (Input::Roughness, kernel::Input::Roughness),
    (Input::Metallic, kernel::Input::Metallic),
    (Input::Specular, kernel::Input::Specular),
    (Input::Transmission, kernel::Input::Transmission),
    (Input::Emission, kernel::Input::Emission),
    (Input::Normal, kernel::Input::Normal),
    (Input::Bump, kernel::Input::Bump),
    (Input::Lightmap, kernel::Input::Lightmap),
    (Input::LightmapDirection, kernel::Input::LightmapDirection),
    (Input::SpecularColor, kernel::Input::SpecularColor),
    (Input::Anisotropy, kernel::Input::Anisotropy),
    (Input::AnisotropyRotation, kernel::Input::AnisotropyRotation),
    (Input::AnisotropyDirection, kernel::Input::AnisotropyDirection),
    (Input::Coat, kernel::Input::Coat),
    (Input::CoatColor, kernel::Input::CoatColor),
    (Input::CoatRoughness, kernel::Input::CoatRoughness),
    (Input::CoatNormal, kernel::Input::CoatNormal),
    (Input::Sheen, kernel::Input::Sheen),
    (Input::SheenRoughness, kernel::Input::SheenRoughness),
    (Input::Iridescence, kernel::Input::Iridescence),
    (Input::IridescenceThickness, kernel::Input::IridescenceThickness),
    (Input::DiffuseTransmission, kernel::Input::DiffuseTransmission),
    (Input::DiffuseTransmissionColor, kernel::Input::DiffuseTransmissionColor),
    (Input::Ior, kernel::Input::Ior),
    (Input::CoatIor, kernel::Input::CoatIor),
    (Input::IridescenceIor, kernel::Input::IridescenceIor),
    (Input::Dispersion, kernel::Input::Dispersion),
    (Input::Subsurface, kernel::Input::Subsurface),
];

pub fn material_record(desc: &MaterialDesc, textures: &Arena<TextureData>) -> Material {
    if desc.kind == MaterialKind::Volume {
        // The rest of it is in the record of each of its instances.
        return surface(desc);
    }
    let texture_map = |binding: &TextureBinding| texture_map(binding, &textures[binding.texture]);
    let mut record = Material {
        emission: desc.color(Input::Emission),
        normal_strength: desc.scalar(Input::Normal),
        bump_height: desc.scalar(Input::Bump),
        opacity_map: desc.texture(Input::Opacity).map_or(TextureMap::NONE, texture_map),
        opacity: if desc.is_thin_glass() { 0.0 } else { desc.scalar(Input::Opacity) },
        sheet_opacity: if desc.is_thin_glass() { desc.scalar(Input::Opacity) } else { 1.0 },
        dispersion: desc.scalar(Input::Dispersion),
        ..surface(desc)
    };
    for (input, slot) in TEXTURE_SLOTS {
        if let Some(binding) = desc.texture(input) {
            record = record.with_map(slot, texture_map(binding));
            record.mapped |= slot.bit();
        }
    }
    if record.opacity_map.projection == TextureMap::GRAPH {
        record.opacity_graph = std::mem::replace(&mut record.opacity_map, TextureMap::NONE).texture;
    }
    if record.maps.iter().any(|map| map.projection == TextureMap::GRAPH) {
        record.flags |= Material::GRAPHS | Material::PROJECTED_MAPS;
    }
    if desc.has_texture(Input::Lightmap) {
        record.maps[kernel::Input::Lightmap as usize].scale = [desc.scalar(Input::Lightmap); 2];
    }
    if desc.textures().any(|(_, binding)| binding.is_triplanar || textures[binding.texture].format.is_pattern()) {
        record.flags |= Material::PROJECTED_MAPS;
    }
    let [roughness, metallic] = [kernel::Input::Roughness, kernel::Input::Metallic].map(|input| record.map(input));
    if roughness.is_some()
        && roughness.projection != TextureMap::GRAPH
        && metallic == (TextureMap { channel: metallic.channel, ..roughness })
    {
        record.flags |= Material::PACKED_METALLIC;
    }
    if desc.uses_vertex_colors {
        record.flags |= Material::VERTEX_COLORS;
    }
    if let Some(vertex_alpha) = desc.vertex_alpha {
        record.flags |= Material::VERTEX_ALPHA;
        record.alpha_cutoff = if let VertexAlpha::Cutoff(cutoff) = vertex_alpha { cutoff } else { 0.0 };
    }
    if desc.scalar(Input::UnscaledRadiance) > 0.0 {
        record.flags |= Material::UNSCALED_RADIANCE;
    }
    if desc.is_one_sided {
        record.flags |= Material::ONE_SIDED;
    }
    let is_basic = |(input, binding): (Input, &TextureBinding)| match input {
        Input::Opacity => true,
        Input::Color => textures[binding.texture].format.is_basic() && texture_map(binding).is_basic(),
        _ => false,
    };
    if !desc.textures().all(is_basic) || record.has_vertex_emission() {
        record.flags |= Material::ADVANCED_TEXTURES;
    }
    if record.can_defer_tangent_maps() {
        record.flags |= Material::DEFERRABLE_TANGENT_MAPS;
    }
    record
}

/// The record's BSDF and medium.
fn surface(desc: &MaterialDesc) -> Material {
    let color = desc.color(Input::Color);
    let roughness = desc.scalar(Input::Roughness);
    let ggx = Ggx::with_roughness(roughness);
    let medium = Medium {
        ior: desc.scalar(Input::Ior),
        absorption: desc.color(Input::Absorption),
        priority: desc.scalar(Input::Priority) as u32,
        scattering: desc.color(Input::Scattering),
        anisotropy: desc.scalar(Input::ScatteringAnisotropy),
    };
    match desc.kind {
        MaterialKind::Principled => {
            let base = Principled::new(color, desc.scalar(Input::Metallic), ggx, desc.scalar(Input::Reflectance));
            let material = if desc.has_layers() {
                layered(desc, base)
            } else {
                let f0 = (base.f0 * desc.color(Input::SpecularColor).x).min(1.0);
                Material::new(Principled { f0, ..base }.with_specular_weight(desc.scalar(Input::Specular)).into())
            };
            Material { medium, transmission: desc.scalar(Input::Transmission), ..material }
        }
        MaterialKind::Diffuse => Material::new(Bsdf::Diffuse(Diffuse { color })),
        MaterialKind::ShadowCatcher => {
            Material { flags: Material::SHADOW_CATCHER, ..Material::new(Bsdf::Diffuse(Diffuse { color })) }
        }
        MaterialKind::Metal => {
            Material::new(Bsdf::Metal(Metal { eta: desc.color(Input::Eta), k: desc.color(Input::K), ggx }))
        }
        MaterialKind::Glass => Material::glass(medium, roughness, color),
        MaterialKind::ThinGlass => Material::thin_glass(medium.ior, color),
        MaterialKind::Mirror => Material::new(Bsdf::Mirror(Mirror { color })),
        MaterialKind::Emissive => Material::new(Bsdf::Black),
        MaterialKind::Volume => Material { flags: Material::VOLUME, opacity: 0.0, ..Material::new(Bsdf::Black) },
    }
}

fn layered(desc: &MaterialDesc, base: Principled) -> Material {
    let reflectance = |input| desc.color(input).inf(&splat(1.0));
    let specular = desc.scalar(Input::Specular);
    let mut bsdf = Layered {
        anisotropy: desc.scalar(Input::Anisotropy),
        thin_ggx: Ggx::with_roughness(desc.transmission_roughness()),
        diffuse_transmission: desc.scalar(Input::DiffuseTransmission),
        diffuse_transmission_color: reflectance(Input::DiffuseTransmissionColor),
        subsurface: desc.scalar(Input::Subsurface),
        coat: Coat {
            weight: desc.scalar(Input::Coat),
            color: reflectance(Input::CoatColor),
            ggx: Ggx::with_roughness(desc.scalar(Input::CoatRoughness)),
            ior: desc.scalar(Input::CoatIor),
            ..Coat::NONE
        },
        sheen: Sheen { color: reflectance(Input::Sheen), roughness: desc.scalar(Input::SheenRoughness) },
        ..Layered::over(base.with_specular_weight(specular))
    };
    let f0 = desc.color(Input::SpecularColor) * base.f0;
    // A texture may bring a colour above 1 back into range, so shading clamps it then.
    let f0 = if desc.has_texture(Input::SpecularColor) { f0 } else { f0.inf(&splat(1.0)) };
    bsdf.fresnel.dielectric = f0 * specular;

    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    Material {
        flags: flag(desc.is_thin_walled(), Material::THIN_WALLED)
            | flag(desc.is_thin_glass(), Material::THIN_GLASS)
            | flag(bsdf.subsurface > 0.0, Material::SUBSURFACE),
        subsurface: subsurface(desc),
        coat_normal_strength: desc.scalar(Input::CoatNormal),
        anisotropy_rotation: desc.scalar(Input::AnisotropyRotation) / 360.0,
        film: ThinFilm {
            weight: desc.scalar(Input::Iridescence),
            ior: desc.scalar(Input::IridescenceIor),
            thickness: desc.scalar(Input::IridescenceThickness),
            min_thickness: desc.scalar(Input::IridescenceMinThickness),
        },
        ..Material::new(bsdf.into())
    }
}

/// Blender's radius is `4 pi` transport mean free paths.
fn subsurface(desc: &MaterialDesc) -> Subsurface {
    const MIN_RADIUS: f32 = 1e-9;
    let anisotropy = desc.scalar(Input::ScatteringAnisotropy);
    let radius = desc.color(Input::SubsurfaceRadius) * desc.scalar(Input::SubsurfaceScale);
    // A channel with no radius at all would use up the walk's steps without moving.
    let radius = radius.sup(&splat((1e-3 * radius.max()).max(MIN_RADIUS)));
    Subsurface { extinction: radius.map(|radius| 4.0 * PI / (radius * (1.0 - anisotropy))), anisotropy }
}

fn texture_map(binding: &TextureBinding, texture: &TextureData) -> TextureMap {
    if texture.format == Format::Graph {
        return TextureMap { projection: TextureMap::GRAPH, ..TextureMap::of(binding.texture) };
    }
    let (sin, cos) = if texture.format.is_pattern() { (0.0, 1.0) } else { binding.rotation.to_radians().sin_cos() };
    let [scale_u, scale_v] = binding.scale;
    let [columns, rows] = texture.tiles.map(f32::from);
    TextureMap {
        texture: binding.texture,
        scale: [cos * scale_u / columns, cos * scale_v / rows],
        shear: [-sin * scale_v / columns, sin * scale_u / rows],
        offset: [binding.offset[0] / columns, binding.offset[1] / rows],
        channel: binding.channel as u8,
        projection: if binding.is_triplanar { TextureMap::TRIPLANAR } else { binding.uv_set as u8 },
        sampler: sampler(binding.wrap, binding.is_nearest),
    }
}
