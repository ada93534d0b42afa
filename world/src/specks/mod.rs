//! Many small things as one node: particles, scattered copies, a mosaic's tiles and a long text's glyphs. They are children
//! that nothing else knows of, so each is an instance like any other, and may glow.

pub mod glyphs;
pub mod mosaic;
pub mod scatter;

use crate::edit::Edit;
use crate::graph::Body;
use crate::{Handle, PLAIN, Placement, World};
use nalgebra::Vector3;
use std::mem::replace;

impl World {
    /// The node itself, unless it is a speck.
    pub fn owner_of(&self, node: u32) -> u32 {
        self.graph.nodes.get(node).and_then(|it| it.speck.and(it.parent)).unwrap_or(node)
    }

    /// In place of those that it has.
    pub(crate) fn set_specks(&mut self, owner: u32, specks: impl IntoIterator<Item = (Placement, Body)>) {
        let graph = &mut self.graph;
        let old =
            Vec::from_iter(graph.nodes[owner].children.iter().copied().filter(|&it| graph.nodes[it].speck.is_some()));
        let (mut old, mut has_changed) = (old.into_iter(), false);
        for (number, (local, body)) in (0..).zip(specks) {
            let speck = old.next().unwrap_or_else(|| graph.add(Some(owner), local, true, None).index);
            let node = &mut graph.nodes[speck];
            node.speck = Some(number);
            if (replace(&mut node.local, local), node.body.replace(body)) != (local, Some(body)) {
                graph.inherit(speck);
                has_changed = true;
            }
        }
        if old.len() > 0 {
            old.for_each(|speck| _ = graph.nodes.remove(speck));
            let mut children = std::mem::take(&mut graph.nodes[owner].children);
            children.retain(|&child| graph.nodes.get(child).is_some());
            (graph.nodes[owner].children, has_changed) = (children, true);
        }
        if has_changed {
            self.changes.mark_nodes();
        }
    }

    /// Each is a centre, a radius and a material.
    pub fn set_particles(
        &mut self,
        node: Handle,
        particles: impl Iterator<Item = ([f32; 3], f32, Option<Handle>)>,
    ) -> Edit {
        let speck = |(centre, radius, material): ([f32; 3], f32, Option<Handle>)| {
            let material = material.map_or(Ok(PLAIN), |material| self.material_index(material))?;
            Ok((
                Placement { position: Vector3::from(centre).cast(), ..Placement::IDENTITY },
                Body::sphere(radius.into(), material),
            ))
        };
        let (node, specks) = (self.node_index(node)?, particles.map(speck).collect::<Edit<Vec<_>>>()?);
        self.join_glyphs(node)?;
        self.set_specks(node, specks);
        Ok(())
    }
}
