//! Finds the nodes and lights of a world in its scene file's text.

use crate::document::{DocPath, Step};
use tandem_world::World;
use tandem_world::outline::{LightItem, NodeItem};

pub use crate::scene_file::ADJUSTED;

/// The path of the value that holds the node's `position`, `rotation`, `scale`, `visible` and `material`.
pub fn doc_path_of_node(world: &World, node: u32) -> DocPath {
    let item = &world.outline.nodes[node as usize];
    match (item.owner, world.parent_of(node)) {
        (Some(owner), _) => doc_path_of_node(world, owner).field("shape").field("parts").key(&item.name),
        (None, Some(parent)) => doc_path_of_node(world, parent).field("children").item(item.index),
        (None, None) => DocPath::of("nodes").item(item.index),
    }
}

/// A model's light has no entry in the text, so this gives the path of the part that it is attached to.
pub fn doc_path_of_light(world: &World, light: u32) -> DocPath {
    let LightItem { node, index, .. } = world.outline.lights[light as usize];
    let container = node.map_or(DocPath::default(), |node| doc_path_of_node(world, node));
    index.map_or(container.clone(), |index| container.field("lights").item(index))
}

/// The innermost node that `steps` lead into, if any, and the steps that remain. `None` if the world lacks that node.
pub(crate) fn enclosing_node<'s>(world: &World, steps: &'s [Step]) -> Option<(Option<u32>, &'s [Step])> {
    let [Step::Field("nodes"), Step::Item(index), rest @ ..] = steps else { return Some((None, steps)) };
    let mut node = *world.outline.roots.get(*index)?;
    let mut remaining = rest;
    while let [Step::Field("children"), Step::Item(index), rest @ ..] = remaining {
        // A model's nodes come after the children that the file lists.
        node = *world.children_of(node).get(*index).filter(|&&child| child < world.outline.file_node_count)?;
        remaining = rest;
    }
    Some((Some(node), remaining))
}

/// The inverse of [`doc_path_of_node`].
pub fn node_at(world: &World, path: &DocPath) -> Option<u32> {
    match enclosing_node(world, path.steps())? {
        (node, []) => node,
        (Some(owner), [Step::Field("shape"), Step::Field("parts"), Step::Key(name)]) => part_named(world, owner, name),
        _ => None,
    }
}

/// The node of this name in the model that `owner` refers to.
pub(crate) fn part_named(world: &World, owner: u32, name: &str) -> Option<u32> {
    let is_the_part = |item: &NodeItem| item.owner == Some(owner) && item.name == name;
    world.outline.nodes.iter().position(is_the_part).map(|node| node as u32)
}

/// The inverse of [`doc_path_of_light`].
pub fn light_at(world: &World, path: &DocPath) -> Option<u32> {
    let (node, index) = match enclosing_node(world, path.steps())? {
        (node, [Step::Field("lights"), Step::Item(index)]) => (node, Some(*index)),
        _ => (Some(node_at(world, path)?), None),
    };
    world.outline.lights.iter().position(|item| item.node == node && item.index == index).map(|light| light as u32)
}
