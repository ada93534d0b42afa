//! Turns material descriptions into the kernels' records.

use crate::arena::Arena;
use crate::description::{Input, MaterialDesc, MaterialKind, TextureBinding, Wrap};
use tandem_kernels::material::{self as kernel, Bsdf, Diffuse, Ggx, Material, Medium, Metal, Mirror, Principled};
use tandem_kernels::texture::TextureMap;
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
];

pub fn material_record(desc: &MaterialDesc, textures: &Arena<TextureData>) -> Material {
    let mut record = Material {
        emission: desc.color(Input::Emission),
        normal_strength: desc.scalar(Input::Normal),
        bump_height: desc.scalar(Input::Bump),
        opacity_map: desc.texture(Input::Opacity).map_or(TextureMap::NONE, texture_map),
        ..surface(desc)
    };
    record.opacity *= desc.scalar(Input::Opacity);
    for (input, slot) in TEXTURE_SLOTS {
        if let Some(binding) = desc.texture(input) {
            record = record.with_map(slot, texture_map(binding));
            record.mapped |= slot.bit();
        }
    }
    if desc.has_texture(Input::Lightmap) {
        record.maps[kernel::Input::Lightmap as usize].scale = [desc.scalar(Input::Lightmap); 2];
    }
    if desc.uses_vertex_colors {
        record.flags |= Material::VERTEX_COLORS;
    }
    if desc.is_one_sided {
        record.flags |= Material::ONE_SIDED;
    }
    let is_basic = |(input, binding): (Input, &TextureBinding)| match input {
        Input::Opacity => true,
        Input::Color => {
            textures[binding.texture].format.is_basic() && !binding.is_triplanar && binding.wrap == [Wrap::Repeat; 2]
        }
        _ => false,
    };
    if !desc.textures().all(is_basic) {
        record.flags |= Material::ADVANCED_TEXTURES;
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
    };
    match desc.kind {
        MaterialKind::Principled => {
            let metallic = desc.scalar(Input::Metallic);
            let bsdf = Bsdf::Principled(Principled { color, metallic, ggx, f0: desc.scalar(Input::Specular) });
            Material { medium, transmission: desc.scalar(Input::Transmission), ..Material::new(bsdf) }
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
    }
}

fn texture_map(binding: &TextureBinding) -> TextureMap {
    let [wrap_u, wrap_v] = binding.wrap.map(|wrap| match wrap {
        Wrap::Repeat => 0,
        Wrap::Clamp => TextureMap::CLAMP,
        Wrap::Mirror => TextureMap::MIRROR,
    });
    TextureMap {
        texture: binding.texture,
        scale: binding.scale,
        offset: binding.offset,
        channel: binding.channel,
        is_triplanar: binding.is_triplanar.into(),
        wrap: wrap_u | wrap_v << 2,
    }
}
