//! The nodes and lights that are selected.

use tandem_formats::document::DocPath;
use tandem_formats::outline;
use tandem_world::World;
use tandem_world::description::LightKind;

/// A node or a light, by its index in the displayed world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Node(u32),
    Light(u32),
}

pub fn light_kind_name(kind: LightKind) -> &'static str {
    match kind {
        LightKind::Sun => "sun",
        LightKind::Spot => "spot light",
        LightKind::Point => "point light",
        LightKind::Rectangle => "softbox",
        LightKind::Disc => "disc light",
    }
}

impl Item {
    pub fn node(self) -> Option<u32> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    pub fn path(self, world: &World) -> DocPath {
        match self {
            Self::Node(node) => outline::doc_path_of_node(world, node),
            Self::Light(light) => outline::doc_path_of_light(world, light),
        }
    }

    pub fn name(self, world: &World) -> &str {
        match self {
            Self::Node(node) => &world.outline.nodes[node as usize].name,
            Self::Light(light) => {
                let name = world.outline.lights[light as usize].name.as_deref();
                name.unwrap_or(light_kind_name(world.scene_lights[light].desc.kind))
            }
        }
    }

    pub fn parent(self, world: &World) -> Option<u32> {
        match self {
            Self::Node(node) => world.parent_of(node),
            Self::Light(light) => world.outline.lights[light as usize].node,
        }
    }

    pub fn ancestors(self, world: &World) -> impl Iterator<Item = u32> {
        std::iter::successors(self.parent(world), |&node| world.parent_of(node))
    }

    /// A model's light has no entry in the text, and is edited through the part that holds it.
    pub fn editable(self, world: &World) -> Self {
        match (self, self.parent(world)) {
            (Self::Light(light), Some(part)) if world.outline.lights[light as usize].is_from_model() => {
                Self::Node(part)
            }
            _ => self,
        }
    }

    /// The scene's node whose model this is a part of.
    pub fn owner(self, world: &World) -> Option<u32> {
        world.outline.nodes[self.editable(world).node()? as usize].owner
    }

    pub fn is_visible(self, world: &World) -> bool {
        match self.editable(world) {
            Self::Node(node) => world.is_node_visible(node),
            Self::Light(light) => world.outline.lights[light as usize].is_visible,
        }
    }
}

#[derive(Default)]
pub struct Selection {
    /// The last is the active one, which the panels show.
    items: Vec<Item>,
    /// Those of the active node, or of all its model's parts.
    materials: Vec<u32>,
    /// The one of them that has been clicked or chosen.
    chosen_material: Option<u32>,
}

/// A selection in terms of the scene's text, which outlasts a reload.
#[derive(Default)]
pub struct StoredSelection {
    pub items: Vec<StoredItem>,
    pub material: Option<String>,
}

pub struct StoredItem {
    pub path: DocPath,
    pub is_light: bool,
    /// If it is given, an item of another name is not the same one.
    pub name: Option<String>,
}

impl StoredItem {
    pub fn node(path: DocPath) -> Self {
        Self { path, is_light: false, name: None }
    }

    pub fn light(path: DocPath) -> Self {
        Self { path, is_light: true, name: None }
    }

    /// The same kind of item as `item`.
    pub fn like(item: Item, path: DocPath) -> Self {
        if item.node().is_some() { Self::node(path) } else { Self::light(path) }
    }

    fn find(&self, world: &World) -> Option<Item> {
        let item = if self.is_light {
            Item::Light(outline::light_at(world, &self.path)?)
        } else {
            Item::Node(outline::node_at(world, &self.path)?)
        };
        self.name.as_ref().is_none_or(|name| name == item.name(world)).then_some(item)
    }
}

impl From<Vec<StoredItem>> for StoredSelection {
    fn from(items: Vec<StoredItem>) -> Self {
        Self { items, material: None }
    }
}

impl StoredSelection {
    pub fn restore(&self, world: &World) -> Selection {
        let mut selection = Selection::new(self.items.iter().filter_map(|item| item.find(world)).collect(), world);
        let is_stored = |material: &u32| world.outline.materials.get(material) == self.material.as_ref();
        selection.chosen_material = selection.materials.iter().copied().find(is_stored);
        selection
    }
}

fn materials_of(world: &World, node: u32) -> Vec<u32> {
    let parts = world.outline.nodes.iter().zip(0..).filter(|(item, _)| item.owner == Some(node)).map(|(_, part)| part);
    let of_shapes = [node].into_iter().chain(parts).flat_map(|node| world.materials_of_node(node));
    let mut materials = Vec::from_iter(of_shapes.chain(world.materials_of_instances(node).iter().copied()));
    let mut seen = std::collections::HashSet::new();
    materials.retain(|&material| seen.insert(material));
    materials
}

impl Selection {
    pub fn new(items: Vec<Item>, world: &World) -> Self {
        let materials = items.last().and_then(|item| item.node()).map_or(Vec::new(), |node| materials_of(world, node));
        Self { items, materials, chosen_material: None }
    }

    /// With `item` added, or without it if it is selected already.
    pub fn toggled(&self, item: Item, world: &World) -> Self {
        let others = self.items.iter().copied().filter(|&other| other != item);
        Self::new(others.chain((!self.contains(item)).then_some(item)).collect(), world)
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn contains(&self, item: Item) -> bool {
        self.items.contains(&item)
    }

    pub fn active(&self) -> Option<Item> {
        self.items.last().copied()
    }

    /// The editable items that are not inside another selected one.
    pub fn outermost(&self, world: &World) -> Vec<Item> {
        let editable = Vec::from_iter(self.items.iter().map(|item| item.editable(world)));
        let mut outermost = Vec::new();
        for &item in &editable {
            if !outermost.contains(&item) && !item.ancestors(world).any(|node| editable.contains(&Item::Node(node))) {
                outermost.push(item);
            }
        }
        outermost
    }

    pub fn materials(&self) -> &[u32] {
        &self.materials
    }

    pub fn material(&self) -> Option<u32> {
        self.chosen_material.filter(|chosen| self.materials.contains(chosen)).or(self.materials.first().copied())
    }

    pub fn choose_material(&mut self, material: u32) {
        self.chosen_material = Some(material);
    }

    pub fn store(&self, world: &World) -> StoredSelection {
        let store = |&item: &Item| StoredItem {
            name: Some(item.name(world).into()),
            ..StoredItem::like(item, item.path(world))
        };
        let material = self.material().and_then(|material| world.outline.materials.get(&material).cloned());
        StoredSelection { items: self.items.iter().map(store).collect(), material }
    }
}
