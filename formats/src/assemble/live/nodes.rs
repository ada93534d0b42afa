//! Live edits of the transform and visibility of a node, or of a model's part.

use super::{NeedsReload, Outcome, can_be_framed_again, parse, require, with_fields};
use crate::assemble::hierarchy::{part_light, part_offset};
use crate::assemble::nodes::{is_visible, local_transform};
use crate::document::Element;
use crate::outline::part_named;
use crate::scene_file::{self as file, color};
use tandem_world::{Affine, RayVisibility, SceneLight, World};

pub const PLACEMENT_FIELDS: [&str; 7] =
    ["position", "rotation", "scale", "visible", "in_camera", "casts_shadows", "in_reflections"];

pub fn update_node(world: &mut World, node: u32, field: &str, element: Element) -> Outcome {
    require(PLACEMENT_FIELDS.contains(&field))?;
    // The other fields are left out because a node's children may be most of the file.
    let text = with_fields(element, |name| PLACEMENT_FIELDS.contains(&name));
    let parsed: file::Node = parse(&text)?;
    place(world, node, local_transform(&parsed), is_visible(&parsed), parsed.ray_visibility())
}

/// `parts` holds the overrides for the model that the node `owner` refers to.
pub fn update_part(world: &mut World, owner: u32, name: &str, field: &str, parts: Option<Element>) -> Outcome {
    let model_nodes = world.graph.subtree(owner);
    let node = part_named(world, owner, name).ok_or(NeedsReload)?;
    let source = world.outline.parts.get(&node).ok_or(NeedsReload)?.clone();
    // If a part is listed twice, the last entry counts.
    let entry = parts.and_then(|parts| parts.members().rfind(|entry| entry.name() == name));
    let part: file::Part = entry.map(|entry| parse(entry.text())).transpose()?.unwrap_or_default();

    if field == "intensity" {
        let (index, desc) = source.light.ok_or(NeedsReload)?;
        world.replace_light(index, SceneLight { node: Some(node), desc: part_light(desc, part.intensity.map(color)) });
        return Ok(());
    }
    require(PLACEMENT_FIELDS.contains(&field))?;
    // The part may be a joint of a skin anywhere in the model.
    let is_deformed = |node| world.animations.get(node).is_some_and(|animation| animation.deformer.is_some());
    require(!model_nodes.iter().any(is_deformed))?;
    place(
        world,
        node,
        part_offset(&part).apply(source.local),
        part.visible.unwrap_or(source.is_visible),
        part.ray_visibility(),
    )
}

fn place(world: &mut World, node: u32, local: Affine, is_visible: bool, rays: RayVisibility) -> Outcome {
    // The limits are checked in the rest pose, which is not known for a node that animation moves.
    let subtree = world.graph.subtree(node);
    let ancestors = std::iter::successors(world.parent_of(node), |&ancestor| world.parent_of(ancestor));
    let is_animated = ancestors.chain(subtree.iter().copied()).any(|node| world.animations.contains_key(&node));
    require(!is_animated && can_be_framed_again(world))?;

    let handle = world.graph.nodes.handle(node).ok_or(NeedsReload)?;
    let old_local = world.graph.nodes[node].local;
    world.set_transform(handle, local).map_err(|_| NeedsReload)?;
    if subtree.iter().any(|&node| world.check_placement(node, world.outline.file_node_count).is_err()) {
        world.set_transform(handle, old_local).map_err(|_| NeedsReload)?;
        return Err(NeedsReload);
    }
    world.set_visible(handle, is_visible).map_err(|_| NeedsReload)?;
    world.set_ray_visibility(handle, rays).map_err(|_| NeedsReload)?;
    world.forget_measurements();
    Ok(())
}
