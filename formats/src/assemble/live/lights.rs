//! Live edits of lights and the sky.

use super::{NeedsReload, Outcome, parse, require};
use crate::document::Element;
use crate::scene_file as file;
use tandem_world::description::{Kind, LightDesc, SkyKind};
use tandem_world::{SceneLight, World};

/// Updates the light at `index` in the `lights` of a node, or of the scene.
pub fn update_light(world: &mut World, node: Option<u32>, index: usize, field: &str, element: Element) -> Outcome {
    let light = world.outline.lights.iter().position(|item| item.node == node && item.index == Some(index));
    let light = light.ok_or(NeedsReload)? as u32;
    let file::Light { desc, .. } = parse(element.text())?;
    // The other fields name a file, or add beams that count against the memory budget.
    require(desc.kind.params().iter().any(|param| param.name == field))?;
    desc.check().map_err(|_| NeedsReload)?;
    let LightDesc { profile, ies, .. } = world.scene_lights[light].desc;
    world.replace_light(light, SceneLight { node, desc: desc.with_textures(profile, ies) });
    Ok(())
}

pub fn update_sky(world: &mut World, scene: Element) -> Outcome {
    // Adding or removing the sky also decides whether a model's sky is used, and whether the scene is black.
    let loaded_files = world.outline.sky_files.as_ref().ok_or(NeedsReload)?;
    let file::Sky { desc, mut files, background, light_group } = parse(scene.field("sky").ok_or(NeedsReload)?.text())?;
    files.extend(background);
    let reads_files = matches!(desc.kind, SkyKind::Image | SkyKind::Cube);
    require(files == *loaded_files && (!reads_files || desc.kind == world.sky().kind))?;
    world.update_sky(desc);
    world.sky_light_group = light_group;
    Ok(())
}
