//! Validates textures and materials.

use super::{Checked, ensure, is_valid_index};
use crate::{Snapshot, TextureData};
use tandem_kernels::NONE;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::texture::{Format, Pattern, TextureMap};

const MAX_SIDE: u32 = 1 << 16;
const MAX_TEXELS: usize = 1 << 29;
const MAX_OCTAVES: u32 = 16;

/// A texture with no texels is a placeholder. It is valid, but nothing may refer to it.
pub fn texture(
    texture @ &TextureData { ref words, width, height, format, levels, .. }: &TextureData,
    snapshot: &Snapshot,
) -> Checked {
    if format == Format::Graph {
        ensure([width, height, levels] == [1; 3], "a shader graph is malformed")?;
        return super::shader_graphs::graph(words, snapshot);
    }
    if format == Format::Grid {
        ensure([width, height, levels] == [1; 3], "a grid is malformed")?;
        return super::volumes::grid(words);
    }
    if format.is_pattern() {
        let has_valid_layout = [width, height, levels] == [1; 3] && words.len() == Pattern::WORDS;
        return ensure(
            has_valid_layout && words[Pattern::OCTAVES_WORD as usize] <= MAX_OCTAVES,
            "a pattern is malformed",
        );
    }
    ensure(width.max(height) <= MAX_SIDE && (1..=17).contains(&levels), "a texture is too large")?;
    let capacity = (4 * words.len() / TextureData::texel_bytes(format)).min(MAX_TEXELS);
    let fits = |level: u32| {
        let first =
            if level == 0 { Some(0) } else { words.len().checked_sub(level as usize).map(|index| words[index]) };
        let [width, height] = [width, height].map(|side| (side >> level).max(1) as usize);
        first.is_some_and(|first| first as usize + width * height <= capacity)
    };
    ensure(texture.texel_count() == 0 || (0..levels).all(fits), "a texture has too few texels")
}

pub fn find_texture(snapshot: &Snapshot, texture: u32) -> Option<&TextureData> {
    snapshot.textures.get(texture as usize).filter(|texture| texture.texel_count() > 0)
}

pub fn is_image_or_none(snapshot: &Snapshot, texture: u32) -> bool {
    texture == NONE || find_texture(snapshot, texture).is_some_and(|texture| texture.format.is_image())
}

pub fn material(material: &Material, snapshot: &Snapshot) -> Checked {
    let is_present = |texture| find_texture(snapshot, texture).is_some_and(|texture| texture.format != Format::Grid);
    let are_present = material.maps.iter().all(|map| !map.is_some() || is_present(map.texture));
    ensure(are_present, "a texture is missing")?;
    let is_graph = |texture| find_texture(snapshot, texture).is_some_and(|texture| texture.format == Format::Graph);
    let is_mapped_as_it_must = |map: &TextureMap| is_graph(map.texture) == (map.projection == TextureMap::GRAPH);
    let has_graphs = material.maps.iter().any(|map| is_graph(map.texture));
    ensure(
        material.maps.iter().all(is_mapped_as_it_must)
            && has_graphs == material.has_flag(Material::GRAPHS)
            && (material.opacity_graph == NONE || is_graph(material.opacity_graph)),
        "a material's shader graphs are malformed",
    )?;
    let needs_image = |input: &Input| input.bit() & Input::BAKED_BITS != 0;
    let baked_maps = Input::ALL.into_iter().filter(needs_image).map(|input| material.map(input));
    for map in baked_maps.chain([material.opacity_map]) {
        ensure(is_image_or_none(snapshot, map.texture), "an opacity map or a lightmap is not an image")?;
    }
    let mapped = material.inputs_with_maps();
    let is_plain = mapped & !Input::Color.bit() == 0 && is_image_or_none(snapshot, material.map(Input::Color).texture);
    ensure(
        material.mapped == mapped && (is_plain || material.has_flag(Material::ADVANCED_TEXTURES)),
        "a material's flags do not match its maps",
    )?;
    ensure(!matches!(material.bsdf, Bsdf::SmoothGlass(_)), "only shading makes smooth glass")?;
    let Bsdf::Glass(glass) = material.bsdf else { return Ok(()) };
    ensure(
        glass.far_media.0.iter().all(|&medium| medium == NONE || is_valid_index(medium, &snapshot.materials)),
        "a medium is out of range",
    )
}
