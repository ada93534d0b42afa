//! The node hierarchy. Every node always knows its place in the world, and whether it is shown.

use crate::Affine;
use crate::arena::{Arena, Handle};
use nalgebra::Vector3;
use tandem_kernels::instance::Shape;
use tandem_kernels::procedural::SolidKind;

#[derive(Default)]
pub struct SceneGraph {
    pub nodes: Arena<Node>,
}

pub struct Node {
    pub parent: Option<u32>,
    pub children: Vec<u32>,
    /// Relative to the parent.
    pub local: Affine,
    pub to_world: Affine,
    pub is_visible: bool,
    /// It is visible, and so are all above it.
    pub is_shown: bool,
    pub renderable: Option<Renderable>,
    /// Its number, if it is one of many that only its parent knows of.
    pub instancer_index: Option<u32>,
    /// A mesh that stands in for the body once that has burst, and its place in the world.
    pub debris: Option<Box<(u32, Affine)>>,
}

/// What a node shows.
#[derive(Clone, Copy, PartialEq)]
pub struct Renderable {
    pub shape: Shape,
    /// Scales the shape, but not the node's children: a sphere's radius, or a quad's size.
    pub size: Vector3<f64>,
    /// As in an `Instance`.
    pub material: u32,
}

impl Renderable {
    pub fn of_mesh(mesh: u32, material: u32) -> Self {
        Self { shape: Shape::Mesh(mesh), size: Vector3::repeat(1.0), material }
    }

    pub fn sphere(radius: f64, material: u32) -> Self {
        Self { shape: Shape::Sphere, size: Vector3::repeat(radius), material }
    }

    /// `size` is half of its own, or its radius.
    pub fn solid(form: SolidKind, size: Vector3<f64>, material: u32) -> Self {
        Self { shape: Shape::Solid(form.into()), size, material }
    }

    pub fn plane(material: u32) -> Self {
        Self { shape: Shape::Plane, size: Vector3::repeat(1.0), material }
    }

    pub fn quad(unit_mesh: u32, [x, z]: [f64; 2], material: u32) -> Self {
        // Its thickness matters only to ray offsets, which come out least with the lesser side.
        Self { shape: Shape::Mesh(unit_mesh), size: Vector3::new(x, x.min(z), z), material }
    }
}

impl Node {
    /// What it would show, and the map from that shape to the world.
    #[inline]
    pub fn placed_renderable(&self) -> Option<(Renderable, Affine)> {
        let renderable = self.renderable?;
        Some(match self.debris.as_deref() {
            Some(&(mesh, to_world)) => (Renderable::of_mesh(mesh, renderable.material), to_world),
            None => (renderable, self.to_world.prescaled(renderable.size)),
        })
    }
}

impl SceneGraph {
    pub fn add(
        &mut self,
        parent: Option<u32>,
        local: Affine,
        is_visible: bool,
        renderable: Option<Renderable>,
    ) -> Handle {
        let node = Node {
            parent,
            children: Vec::new(),
            local,
            to_world: local,
            is_visible,
            is_shown: false,
            renderable,
            instancer_index: None,
            debris: None,
        };
        let handle = self.nodes.insert(node);
        if let Some(parent) = parent {
            self.nodes[parent].children.push(handle.index);
        }
        self.update_from_parent(handle.index);
        handle
    }

    /// Removes a node and all below it, and gives their indices.
    pub fn remove(&mut self, node: u32) -> Vec<u32> {
        self.detach(node);
        let subtree = self.subtree(node);
        subtree.iter().for_each(|&descendant| _ = self.nodes.remove(descendant));
        subtree
    }

    fn detach(&mut self, node: u32) {
        if let Some(parent) = self.nodes[node].parent.take() {
            self.nodes[parent].children.retain(|&child| child != node);
        }
    }

    /// The parent must not be of the node's family. Says whether that changed what is shown, as do the other setters.
    pub fn set_parent(&mut self, node: u32, parent: Option<u32>) -> bool {
        if self.nodes[node].parent == parent {
            return false;
        }
        self.detach(node);
        self.nodes[node].parent = parent;
        if let Some(parent) = parent {
            self.nodes[parent].children.push(node);
        }
        self.update_subtree(node)
    }

    /// A node and all below it, parents first.
    pub fn subtree(&self, node: u32) -> Vec<u32> {
        let (mut subtree, mut next) = (vec![node], 0);
        while let Some(&descendant) = subtree.get(next) {
            subtree.extend(&self.nodes[descendant].children);
            next += 1;
        }
        subtree
    }

    pub fn set_local(&mut self, node: u32, local: Affine) -> bool {
        std::mem::replace(&mut self.nodes[node].local, local) != local && self.update_subtree(node)
    }

    pub fn set_visible(&mut self, node: u32, is_visible: bool) -> bool {
        std::mem::replace(&mut self.nodes[node].is_visible, is_visible) != is_visible && self.update_subtree(node)
    }

    /// Says whether the node is shown, or was.
    fn update_subtree(&mut self, node: u32) -> bool {
        let was_shown = self.nodes[node].is_shown;
        if self.nodes[node].children.is_empty() {
            self.update_from_parent(node);
        } else {
            self.subtree(node).into_iter().for_each(|descendant| self.update_from_parent(descendant));
        }
        was_shown || self.nodes[node].is_shown
    }

    pub fn update_from_parent(&mut self, index: u32) {
        let node = &self.nodes[index];
        let inherited = match node.parent.map(|parent| &self.nodes[parent]) {
            Some(parent) => (parent.to_world * node.local, parent.is_shown && node.is_visible),
            None => (node.local, node.is_visible),
        };
        let node = &mut self.nodes[index];
        (node.to_world, node.is_shown) = inherited;
    }
}
