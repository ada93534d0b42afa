//! The node hierarchy. Every node always knows its place in the world, and whether it is shown.

use crate::Placement;
use crate::arena::{Arena, Handle};
use nalgebra::Vector3;
use tandem_kernels::figure::Form;
use tandem_kernels::instance::Shape;

#[derive(Default)]
pub struct Graph {
    pub nodes: Arena<Node>,
}

pub struct Node {
    pub parent: Option<u32>,
    pub children: Vec<u32>,
    /// Relative to the parent.
    pub local: Placement,
    pub to_world: Placement,
    pub is_visible: bool,
    /// It is visible, and so are all above it.
    pub is_shown: bool,
    pub body: Option<Body>,
    /// Its number, if it is one of many that only its parent knows of.
    pub speck: Option<u32>,
    /// A mesh that stands in for the body once that has burst, and its place in the world.
    pub debris: Option<Box<(u32, Placement)>>,
}

/// What a node shows.
#[derive(Clone, Copy, PartialEq)]
pub struct Body {
    pub shape: Shape,
    /// Scales the shape, but not the node's children: a sphere's radius, or a quad's size.
    pub size: Vector3<f64>,
    /// As in an `Instance`.
    pub material: u32,
}

impl Body {
    pub fn of_mesh(mesh: u32, material: u32) -> Self {
        Self { shape: Shape::Mesh(mesh), size: Vector3::repeat(1.0), material }
    }

    pub fn sphere(radius: f64, material: u32) -> Self {
        Self { shape: Shape::Sphere, size: Vector3::repeat(radius), material }
    }

    /// `size` is half of its own, or its radius.
    pub fn solid(form: Form, size: Vector3<f64>, material: u32) -> Self {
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
    pub fn placed_body(&self) -> Option<(Body, Placement)> {
        let body = self.body?;
        Some(match self.debris.as_deref() {
            Some(&(mesh, placement)) => (Body::of_mesh(mesh, body.material), placement),
            None => (body, self.to_world.sized(body.size)),
        })
    }
}

impl Graph {
    pub fn add(&mut self, parent: Option<u32>, local: Placement, is_visible: bool, body: Option<Body>) -> Handle {
        let node = Node {
            parent,
            children: Vec::new(),
            local,
            to_world: local,
            is_visible,
            is_shown: false,
            body,
            speck: None,
            debris: None,
        };
        let handle = self.nodes.insert(node);
        if let Some(parent) = parent {
            self.nodes[parent].children.push(handle.index);
        }
        self.inherit(handle.index);
        handle
    }

    /// Removes a node and all below it, and gives their indices.
    pub fn remove(&mut self, node: u32) -> Vec<u32> {
        self.detach(node);
        let family = self.family(node);
        family.iter().for_each(|&member| _ = self.nodes.remove(member));
        family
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
        self.pass_down(node)
    }

    /// A node and all below it, parents first.
    pub fn family(&self, node: u32) -> Vec<u32> {
        let (mut family, mut next) = (vec![node], 0);
        while let Some(&member) = family.get(next) {
            family.extend(&self.nodes[member].children);
            next += 1;
        }
        family
    }

    pub fn set_local(&mut self, node: u32, local: Placement) -> bool {
        std::mem::replace(&mut self.nodes[node].local, local) != local && self.pass_down(node)
    }

    pub fn set_visible(&mut self, node: u32, is_visible: bool) -> bool {
        std::mem::replace(&mut self.nodes[node].is_visible, is_visible) != is_visible && self.pass_down(node)
    }

    /// Says whether the node is shown, or was.
    fn pass_down(&mut self, node: u32) -> bool {
        let was_shown = self.nodes[node].is_shown;
        if self.nodes[node].children.is_empty() {
            self.inherit(node);
        } else {
            self.family(node).into_iter().for_each(|member| self.inherit(member));
        }
        was_shown || self.nodes[node].is_shown
    }

    pub fn inherit(&mut self, index: u32) {
        let node = &self.nodes[index];
        let inherited = match node.parent.map(|parent| &self.nodes[parent]) {
            Some(parent) => (parent.to_world * node.local, parent.is_shown && node.is_visible),
            None => (node.local, node.is_visible),
        };
        let node = &mut self.nodes[index];
        (node.to_world, node.is_shown) = inherited;
    }
}
