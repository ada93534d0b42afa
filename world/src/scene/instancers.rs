//! Instancers: nodes that hold many small objects, such as particles, scattered copies, mosaic tiles or glyphs. Each
//! object is a hidden child node, so it is an ordinary instance and can be emissive.

use super::World;
use super::edit::EditResult;
use crate::geometry::DEFAULT_MATERIAL;
use crate::graph::Renderable;
use crate::{Affine, Handle};
use nalgebra::Vector3;
use std::mem::replace;

impl World {
    /// The instancer that generated `node`, or `node` itself if it is an ordinary node.
    pub fn owner_of(&self, node: u32) -> u32 {
        self.graph.nodes.get(node).and_then(|it| it.instancer_index.and(it.parent)).unwrap_or(node)
    }

    /// Replaces the instances of the instancer `owner`, reusing its existing child nodes.
    pub fn set_instances(&mut self, owner: u32, instances: impl IntoIterator<Item = (Affine, Renderable)>) {
        let graph = &mut self.graph;
        let old = Vec::from_iter(
            graph.nodes[owner].children.iter().copied().filter(|&it| graph.nodes[it].instancer_index.is_some()),
        );
        let mut old = old.into_iter();
        let mut has_changed = false;
        for (index, (local, renderable)) in (0..).zip(instances) {
            let child = old.next().unwrap_or_else(|| graph.add(Some(owner), local, None).index);
            let node = &mut graph.nodes[child];
            node.instancer_index = Some(index);
            if (replace(&mut node.local, local), node.renderable.replace(renderable)) != (local, Some(renderable)) {
                graph.update_from_parent(child);
                has_changed = true;
            }
        }
        if old.len() > 0 {
            for child in old {
                graph.nodes.remove(child);
            }
            let mut children = std::mem::take(&mut graph.nodes[owner].children);
            children.retain(|&child| graph.nodes.get(child).is_some());
            graph.nodes[owner].children = children;
            has_changed = true;
        }
        if has_changed {
            self.commit_state.invalidate_instances();
        }
    }

    /// Replaces the node's particles: spheres given as `(centre, radius, material)`.
    pub fn set_particles(
        &mut self,
        node: Handle,
        particles: impl Iterator<Item = ([f32; 3], f32, Option<Handle>)>,
    ) -> EditResult {
        let to_instance = |(centre, radius, material): ([f32; 3], f32, Option<Handle>)| {
            let material = material.map_or(Ok(DEFAULT_MATERIAL), |material| self.material_index(material))?;
            Ok((
                Affine { position: Vector3::from(centre).cast(), ..Affine::IDENTITY },
                Renderable::sphere(radius.into(), material),
            ))
        };
        let node = self.node_index(node)?;
        let instances = particles.map(to_instance).collect::<EditResult<Vec<_>>>()?;
        self.merge_glyphs(node)?;
        self.set_instances(node, instances);
        Ok(())
    }
}
