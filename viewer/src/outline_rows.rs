//! The rows of the outliner, which are listed once for each load.

use crate::actions::Selection;
use tandem_world::World;

/// Items past this limit can still be clicked in the viewport.
const MAX_ROWS: usize = 100_000;

pub struct OutlineRow {
    pub item: Selection,
    /// The number of its ancestors.
    pub depth: usize,
}

/// The lights, and then the nodes, depth first.
pub fn list(world: &World) -> Vec<OutlineRow> {
    let lights = 0..world.outline.lights.len().min(MAX_ROWS) as u32;
    let mut rows = Vec::from_iter(lights.map(|light| OutlineRow { item: Selection::Light(light), depth: 0 }));
    let mut pending = Vec::from_iter(world.outline.roots.iter().take(MAX_ROWS).rev().map(|&root| (root, 0)));
    while rows.len() < MAX_ROWS
        && let Some((node, depth)) = pending.pop()
    {
        rows.push(OutlineRow { item: Selection::Node(node, None), depth });
        pending.extend(world.children_of(node).iter().take(MAX_ROWS).rev().map(|&child| (child, depth + 1)));
    }
    rows
}
