//! Finds the edits that turn one text of a scene into another, for a program that writes the whole scene each time.

use super::nodes::PLACEMENT_FIELDS;
use super::{NeedsReload, Outcome, apply_edit, require};
use crate::AssetCache;
use crate::document::{DocPath, Element, SceneText};
use tandem_world::World;

/// The fields of a light that a live edit of any other leaves as they were loaded.
const LOAD_TIME_LIGHT_FIELDS: [&str; 5] = ["name", "visible", "profile", "ies", "beams"];

/// Updates a world that has been loaded from `old` to `new`. If it fails, the world may have some of the changes, and must
/// be loaded again. The requirements are those of [`apply_edit`].
pub fn apply_changes(world: &mut World, old: &SceneText, new: &SceneText, cache: &AssetCache) -> Outcome {
    let [old_scene, new_scene] = [old.root().ok_or(NeedsReload)?, new.root().ok_or(NeedsReload)?];
    let mut paths = Vec::new();
    for (old, new) in changed_members(old_scene, new_scene)? {
        match new.name() {
            "camera" => paths.push(DocPath::of("camera")),
            "sky" => paths.push(DocPath::of("sky")),
            "materials" => {
                let materials = changed_members(old, new)?;
                paths.extend(materials.map(|(_, material)| DocPath::of("materials").key(material.name())));
            }
            "nodes" => add_node_changes(&DocPath::of("nodes"), old, new, &mut paths)?,
            _ => return Err(NeedsReload),
        }
    }
    paths.iter().try_for_each(|path| apply_edit(world, new, path, cache))
}

/// The pairs of members that differ. Both elements must have members of the same names, in the same order.
fn changed_members<'a>(
    old: Element<'a>,
    new: Element<'a>,
) -> Outcome<impl Iterator<Item = (Element<'a>, Element<'a>)>> {
    require(old.members().map(Element::name).eq(new.members().map(Element::name)))?;
    Ok(old.members().zip(new.members()).filter(|(old, new)| old.text() != new.text()))
}

/// Like [`changed_members`] for lists, with the index of each pair.
fn changed_items<'a>(
    old: Element<'a>,
    new: Element<'a>,
) -> Outcome<impl Iterator<Item = (usize, (Element<'a>, Element<'a>))>> {
    require(old.members().len() == new.members().len())?;
    Ok(old.members().zip(new.members()).enumerate().filter(|(_, (old, new))| old.text() != new.text()))
}

fn add_node_changes(list: &DocPath, old: Element, new: Element, paths: &mut Vec<DocPath>) -> Outcome {
    for (index, (old, new)) in changed_items(old, new)? {
        let node = list.item(index);
        for (old, new) in changed_members(old, new)? {
            match new.name() {
                "children" => add_node_changes(&node.field("children"), old, new, paths)?,
                "lights" => add_light_changes(&node.field("lights"), old, new, paths)?,
                name => {
                    let field = PLACEMENT_FIELDS.into_iter().find(|&field| field == name).ok_or(NeedsReload)?;
                    paths.push(node.field(field));
                }
            }
        }
    }
    Ok(())
}

fn add_light_changes(list: &DocPath, old: Element, new: Element, paths: &mut Vec<DocPath>) -> Outcome {
    for (index, (old, new)) in changed_items(old, new)? {
        require(old.variant() == new.variant())?;
        require(changed_members(old, new)?.all(|(_, field)| !LOAD_TIME_LIGHT_FIELDS.contains(&field.name())))?;
        // An edit of any parameter parses the whole light, and every kind has this one.
        paths.push(list.item(index).field("temperature"));
    }
    Ok(())
}
