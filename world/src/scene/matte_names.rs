//! The names by which a compositor picks objects and materials. They depend on neither the time nor the camera.

use super::World;
use crate::geometry::{DEFAULT_MATERIAL, VERTEX_COLOR_MATERIAL};
use std::borrow::Cow;
use std::collections::BTreeMap;

pub struct MatteNames {
    /// Sorted, and all different.
    pub names: Vec<String>,
    /// For each instance or material: its index in `names` plus one, or 0 if nothing can show it.
    pub ids: Vec<u32>,
}

impl MatteNames {
    fn new<'a>(count: u32, name_of: impl Fn(u32) -> Option<Cow<'a, str>>) -> Self {
        let mut members = BTreeMap::<_, Vec<u32>>::new();
        for index in 0..count {
            if let Some(name) = name_of(index) {
                members.entry(name).or_default().push(index);
            }
        }
        let mut ids = vec![0; count as usize];
        for (id, indices) in (1..).zip(members.values()) {
            for &index in indices {
                ids[index as usize] = id;
            }
        }
        Self { names: members.into_keys().map(Cow::into_owned).collect(), ids }
    }
}

impl World {
    /// The node's own name, or else that of its nearest ancestor that has one.
    pub fn inherited_name(&self, node: u32) -> Option<&str> {
        let mut lineage = std::iter::successors(Some(node), |&node| self.graph.nodes[node].parent);
        lineage.find_map(|node| self.node_names.get(&node)).map(String::as_str)
    }

    /// An instancer's copies count as one object with it.
    pub fn object_matte_names(&self) -> MatteNames {
        MatteNames::new(self.graph.nodes.slot_count(), |node| {
            self.graph.nodes.get(node)?.renderable?;
            Some(self.inherited_name(node).map_or_else(|| format!("node {}", self.owner_of(node)).into(), Cow::from))
        })
    }

    pub fn material_matte_names(&self) -> MatteNames {
        MatteNames::new(self.materials.slot_count(), |material| {
            self.materials.get(material)?;
            Some(match self.outline.materials.get(&material) {
                Some(name) => name.into(),
                None if matches!(material, DEFAULT_MATERIAL | VERTEX_COLOR_MATERIAL) => "default".into(),
                None => format!("material {material}").into(),
            })
        })
    }
}
