//! The rows of the outliner, and which of them are folded away or filtered out.

use crate::selection::Item;
use std::collections::{HashMap, HashSet};
use tandem_formats::document::DocPath;
use tandem_world::World;

/// Items past this limit can still be clicked in the viewport.
const MAX_ROWS: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Row {
    pub item: Item,
    /// The number of its ancestors.
    pub depth: usize,
    pub has_children: bool,
    pub is_folded: bool,
}

#[derive(Default)]
pub struct OutlineTree {
    /// Depth first, with each node's lights after its children.
    rows: Vec<Row>,
    /// The rows that the user has folded or unfolded, which outlasts a reload.
    folds: HashMap<DocPath, bool>,
    search: String,
    /// Indices of the rows that are listed.
    listed: Vec<usize>,
}

impl OutlineTree {
    pub fn set_world(&mut self, world: &World) {
        let mut lights = HashMap::<_, Vec<_>>::new();
        for (light, item) in (0..).zip(&world.outline.lights) {
            lights.entry(item.node).or_default().push(Item::Light(light));
        }
        let models: HashSet<u32> = world.outline.nodes.iter().filter_map(|node| node.owner).collect();
        let children_of = |parent: Option<u32>| {
            let nodes = parent.map_or(&world.outline.roots[..], |parent| world.children_of(parent));
            let lights = lights.get(&parent).into_iter().flatten().copied();
            Vec::from_iter(nodes.iter().map(|&node| Item::Node(node)).chain(lights).take(MAX_ROWS))
        };

        self.rows.clear();
        let mut pending = Vec::from_iter(children_of(None).into_iter().rev().map(|item| (item, 0)));
        while self.rows.len() < MAX_ROWS
            && let Some((item, depth)) = pending.pop()
        {
            let children = item.node().map_or(Vec::new(), |node| children_of(Some(node)));
            let has_children = !children.is_empty();
            let is_model = item.node().is_some_and(|node| models.contains(&node));
            let is_folded = has_children && self.folds.get(&item.path(world)).copied().unwrap_or(is_model);
            self.rows.push(Row { item, depth, has_children, is_folded });
            pending.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
        }
        self.relist(world);
    }

    fn relist(&mut self, world: &World) {
        let search = self.search.trim().to_lowercase();
        let mut folded_depth = usize::MAX;
        let is_listed = |&index: &usize| {
            let Row { item, depth, is_folded, .. } = self.rows[index];
            if !search.is_empty() {
                return item.name(world).to_lowercase().contains(&search);
            }
            if depth > folded_depth {
                return false;
            }
            folded_depth = if is_folded { depth } else { usize::MAX };
            true
        };
        self.listed = (0..self.rows.len()).filter(is_listed).collect();
    }

    pub fn listed_count(&self) -> usize {
        self.listed.len()
    }

    /// The results of a search are a flat list.
    pub fn listed_row(&self, position: usize) -> Row {
        let row = self.rows[self.listed[position]];
        if self.search.trim().is_empty() { row } else { Row { depth: 0, has_children: false, ..row } }
    }

    pub fn search(&self) -> &str {
        &self.search
    }

    pub fn set_search(&mut self, search: String, world: &World) {
        self.search = search;
        self.relist(world);
    }

    pub fn set_folded(&mut self, item: Item, is_folded: bool, world: &World) {
        if let Some(row) = self.rows.iter_mut().find(|row| row.item == item && row.is_folded != is_folded) {
            row.is_folded = is_folded;
            self.folds.insert(item.path(world), is_folded);
            self.relist(world);
        }
    }

    /// Unfolds the item's ancestors, and returns its position in the list.
    pub fn reveal(&mut self, item: Item, world: &World) -> Option<usize> {
        for ancestor in item.ancestors(world) {
            self.set_folded(Item::Node(ancestor), false, world);
        }
        self.listed.iter().position(|&index| self.rows[index].item == item)
    }
}
