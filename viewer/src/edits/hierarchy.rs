//! Duplicates, deletes, groups and reparents nodes and lights.

use super::{BROKEN_TEXT, Editing, unused_name};
use crate::selection::{Item, StoredItem};
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use tandem_formats::document::{DocPath, format_string};
use tandem_world::World;

/// The list in which `parent`, or else the scene, holds this kind of item.
fn list_for(item: Item, parent: Option<&DocPath>) -> DocPath {
    match (item, parent) {
        (Item::Node(_), None) => DocPath::of("nodes"),
        (Item::Node(_), Some(parent)) => parent.field("children"),
        (Item::Light(_), None) => DocPath::of("lights"),
        (Item::Light(_), Some(parent)) => parent.field("lights"),
    }
}

/// The names that the scene's own nodes and lights are listed by.
pub(super) fn names_in(world: &World) -> HashSet<String> {
    let nodes = (0..world.outline.file_node_count).map(Item::Node);
    let lights = (0..world.outline.lights.len() as u32).map(Item::Light);
    nodes.chain(lights).map(|item| item.name(world).to_string()).collect()
}

impl Editing<'_> {
    fn refuse_parts(&self, items: &[Item], verb: &str) -> Result<()> {
        ensure!(!items.is_empty(), "select something to {verb}");
        let has_parts = items.iter().any(|item| item.owner(self.world).is_some());
        ensure!(!has_parts, "a part stays in its model; select the whole model to {verb} it");
        Ok(())
    }

    /// Returns the copies.
    pub fn duplicate(&mut self, items: &[Item]) -> Result<Vec<StoredItem>> {
        self.refuse_parts(items, "duplicate")?;
        let mut names = names_in(self.world);
        let mut copies = Vec::new();
        for &item in items {
            let path = item.path(self.world);
            let original = self.get(&path).context(BROKEN_TEXT)?.text_with_comments();
            let copy = self.append(&path.parent(), &original)?;
            let name = unused_name(item.name(self.world), |name| names.contains(name));
            self.set(&copy.field("name"), &format_string(&name))?;
            names.insert(name);
            copies.push(StoredItem::like(item, copy));
        }
        Ok(copies)
    }

    /// A model's part cannot be removed from its file, so it is hidden.
    pub fn delete(&mut self, items: &[Item]) -> Result<()> {
        let mut paths = Vec::from_iter(items.iter().map(|item| (item.path(self.world), item.owner(self.world))));
        // From the last to the first, so that the paths that are left stay valid.
        paths.sort();
        for (path, owner) in paths.iter().rev() {
            match owner {
                Some(_) => self.set(&path.field("visible"), "false")?,
                None => self.remove(path)?,
            }
        }
        Ok(())
    }

    /// Puts the items in a new node beside the first, and returns that.
    pub fn group(&mut self, items: &[Item]) -> Result<StoredItem> {
        self.refuse_parts(items, "group")?;
        let parent = items[0].parent(self.world);
        self.keep_world_transforms(items, parent)?;
        let names = names_in(self.world);
        let name = format_string(&unused_name("group", |name| names.contains(name)));
        let parent_path = parent.map(|parent| Item::Node(parent).path(self.world));
        let group = self.append(&list_for(Item::Node(0), parent_path.as_ref()), &format!("(name: {name})"))?;
        let moved = self.move_under(items, Some(&group))?;
        Ok(StoredItem::node(moved[0].path.parent().parent()))
    }

    /// Makes the items children of `parent`, or else of the scene, and leaves them where they are in the world.
    pub fn reparent(&mut self, items: &[Item], parent: Option<u32>) -> Result<Vec<StoredItem>> {
        self.refuse_parts(items, "move")?;
        if let Some(parent) = parent.map(Item::Node) {
            ensure!(parent.owner(self.world).is_none(), "a model's part cannot have children of the scene's");
            let mut lineage = parent.ancestors(self.world).map(Item::Node).chain([parent]);
            ensure!(!lineage.any(|node| items.contains(&node)), "a node cannot be put inside itself");
        }
        self.keep_world_transforms(items, parent)?;
        self.move_under(items, parent.map(|parent| Item::Node(parent).path(self.world)).as_ref())
    }

    fn move_under(&mut self, items: &[Item], parent: Option<&DocPath>) -> Result<Vec<StoredItem>> {
        let moves = Vec::from_iter(items.iter().map(|&item| (item.path(self.world), list_for(item, parent))));
        let paths = self.text.move_items(&moves).context(BROKEN_TEXT)?;
        Ok(items.iter().zip(paths).map(|(&item, path)| StoredItem::like(item, path)).collect())
    }
}
