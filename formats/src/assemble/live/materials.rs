//! Live edits of materials.

use super::{NeedsReload, Outcome, can_be_framed_again, parse, require};
use crate::AssetCache;
use crate::assemble::materials::with_metal;
use crate::document::{DocPath, Element};
use crate::scene_file as file;
use tandem_world::World;
use tandem_world::description::material::Adjustment;
use tandem_world::description::{MaterialDesc, MaterialKind};
use tandem_world::glyphs::suits_instancing;
use tandem_world::outline::MaterialSource;

/// Updates the scene's material of this name, or else all the models' materials of this name.
pub fn update_material(world: &mut World, scene: Element, name: &str, cache: &AssetCache) -> Outcome {
    let entry = scene.get(&DocPath::of("materials").key(name));
    let entry: Option<file::Material> = entry.map(|entry| parse(entry.text())).transpose()?;
    let is_scene_material = world.named_materials.contains_key(name);

    let mut edited = Vec::new();
    for (&index, _) in world.outline.materials.iter().filter(|(_, other)| *other == name) {
        let source = world.outline.material_sources.get(&index).ok_or(NeedsReload)?;
        let mut desc = match (&entry, is_scene_material) {
            (Some(entry), true) if !entry.is_adjustment && source.base_name.is_none() => scene_material(entry, source)?,
            (Some(entry), _) if entry.is_adjustment && entry.base_name.is_some() == is_scene_material => {
                adjusted_material(entry, source)?
            }
            (None, false) if source.texture_names.is_empty() => source.base.clone(),
            // A scene material has been added or removed, which changes the indices of materials and textures.
            _ => return Err(NeedsReload),
        };
        for fixup in &source.fixups {
            fixup.apply(&mut desc);
        }
        require(!changes_what_was_loaded(world, index, &desc))?;
        edited.push((index, desc));
    }
    require(!edited.is_empty())?;

    if edited.iter().any(|(index, desc)| desc.emits() != world.materials[*index].emits()) {
        let warns_if_black = world.scene_lights.is_empty() && scene.field("sky").is_none();
        require(!warns_if_black && can_be_framed_again(world))?;
        return replace_emitters(world, edited, cache);
    }
    replace(world, edited);
    Ok(())
}

/// Gives `desc` the textures that were bound when it was loaded.
fn with_textures_of(loaded: &MaterialDesc, mut desc: MaterialDesc) -> MaterialDesc {
    for (input, binding) in loaded.textures() {
        desc.set_texture(input, Some(*binding));
        // A value that has no field, such as a bump map's height, comes from the texture's entry.
        if !desc.kind.slot(input).has_field
            && let Some(value) = loaded.given(input)
        {
            desc.set(input, value);
        }
    }
    desc
}

fn scene_material(entry: &file::Material, source: &MaterialSource) -> Outcome<MaterialDesc> {
    require(entry.texture_names == source.texture_names)?;
    let desc = with_textures_of(&source.base, with_metal(entry.desc.clone(), entry.metal).map_err(|_| NeedsReload)?);
    // There is a warning for a material that gains energy.
    require(desc.gains_energy() == source.base.gains_energy())?;
    Ok(desc)
}

fn adjusted_material(entry: &file::Material, source: &MaterialSource) -> Outcome<MaterialDesc> {
    require(entry.texture_names == source.texture_names && entry.base_name == source.base_name)?;
    let mut overrides = entry.desc.clone();
    if let Some(loaded) = &source.adjustment {
        overrides = with_textures_of(&loaded.overrides, overrides);
    }
    Ok(Adjustment { overrides, removed_textures: entry.removed_textures.clone() }.apply(source.base.clone()))
}

/// Whether loading would have built other geometry, or reported something else, with `new` in place of this material.
fn changes_what_was_loaded(world: &World, index: u32, new: &MaterialDesc) -> bool {
    let old = &world.materials[index];
    let uses = &world.outline.material_uses;
    let differs = |property: fn(&MaterialDesc) -> bool| property(old) != property(new);
    let is_volume = |desc: &MaterialDesc| desc.kind == MaterialKind::Volume;
    // Which textures it has decides the tangents, and which missing textures matter.
    let has_other_textures = !old.textures().eq(new.textures()) || old.tangent_uv_set() != new.tangent_uv_set();
    has_other_textures
        || (uses.mosaics.contains(&index) && old != new)
        || (uses.long_texts.contains(&index) && differs(suits_instancing))
        || (uses.has_rules_or_landscapes
            && (differs(MaterialDesc::has_medium) || differs(MaterialDesc::is_thin_glass) || differs(is_volume)))
}

fn replace(world: &mut World, materials: Vec<(u32, MaterialDesc)>) {
    for (index, desc) in materials {
        world.replace_material(index, desc);
    }
}

/// Replaces materials that start or stop emitting, if the scene's lights then stay within the limits.
fn replace_emitters(world: &mut World, materials: Vec<(u32, MaterialDesc)>, cache: &AssetCache) -> Outcome {
    let old = Vec::from_iter(materials.iter().map(|&(index, _)| (index, world.materials[index].clone())));
    replace(world, materials);
    // The budget still holds the lights of the load. Counting those twice can only cause a needless reload.
    if world.check_limits(world.outline.file_node_count, &cache.memory).is_err() {
        replace(world, old);
        return Err(NeedsReload);
    }
    world.forget_measurements();
    Ok(())
}
