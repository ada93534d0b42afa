//! Finds the nodes and lights of a world in its scene file's text.

use crate::document::DocPath;
use tandem_world::World;
use tandem_world::outline::LightItem;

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
    let LightItem { node, index } = world.outline.lights[light as usize];
    let container = node.map_or(DocPath::default(), |node| doc_path_of_node(world, node));
    index.map_or(container.clone(), |index| container.field("lights").item(index))
}
