//! The node hierarchy.

use super::Draft;
use super::models::Origin;
use crate::graph::Body;
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source, too_deep, vector};
use crate::{PLAIN, Placement, Problem, World, files, limits};
use nalgebra::Vector3;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;

impl Draft<'_> {
    /// Gives the nodes as they were written, by index.
    pub(super) fn add_nodes<'n, 's>(
        &mut self,
        source: Source<'s>,
        roots: &'n [file::Node<'s>],
    ) -> Result<Vec<&'n file::Node<'s>>, Problem> {
        let mut written = Vec::new();
        let mut pending: Vec<_> = roots.iter().rev().map(|node| (node, None, 1)).collect();
        while let Some((node, parent, depth)) = pending.pop() {
            let material = node.material.as_ref().map(|name| self.material_named(source, name)).transpose()?;
            let mut body = None;
            if let Some(shape) = &node.shape {
                if depth > limits::NESTING {
                    return Err(source.problem(shape, too_deep()));
                }
                body = Some(self.body(source, shape, material)?);
            } else if let Some(name) = &node.material {
                self.warnings
                    .push(source.problem(name, "this node has no shape, and children do not inherit its material"));
            }
            let [position, rotation, scale] = parts(node);
            let local = Placement::from_parts(position, rotation, scale);
            let handle = self.world.graph.add(parent, local, node.visible.unwrap_or(true), body);
            if let Some(name) = &node.name {
                self.world.named_nodes.entry(name.clone()).or_insert(handle);
            }
            self.add_lights(source, Some(handle.index), &node.lights)?;
            written.push(node);
            pending.extend(node.children.iter().rev().map(|child| (child, Some(handle.index), depth + 1)));
        }
        Ok(written)
    }

    fn material_named<'s>(&self, source: Source<'s>, located: &Located<'s, String>) -> Result<u32, Problem> {
        let name = source.parse(located)?;
        self.world.named_materials.get(&name).map(|named| named.index).ok_or_else(|| {
            let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
            let nearest = self
                .world
                .named_materials
                .keys()
                .map(|known| (distance(known), known))
                .min()
                .filter(|near| near.0 <= 2);
            let hint = nearest.map_or(String::new(), |(_, known)| format!("; did you mean {}?", quoted(known)));
            source.problem(located, format!("unknown material {}{hint}", quoted(&name)))
        })
    }

    fn body<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape>,
        material: Option<u32>,
    ) -> Result<Body, Problem> {
        let plain = material.unwrap_or(PLAIN);
        Ok(match source.parse(located)? {
            file::Shape::Plane => Body::plane(plain),
            file::Shape::Sphere { radius } => Body::sphere(radius.map_or(1.0, |radius| radius.0), plain),
            file::Shape::Quad { size, cells } => {
                let cells = cells.map_or([1; 2], |cells| cells.map(|count| count.0));
                let size = size.map_or([1.0; 2], |size| size.map(|side| side.0));
                Body::quad(self.models.index_of(Origin::Quad { cells }, false), size, plain)
            }
            file::Shape::Mesh { file, subdivide } => {
                let (folder, key) = (files::folder_of(source.path), (file, subdivide.map_or(0, |levels| levels.0)));
                let mesh =
                    self.models.index_by_name(folder, key, material.is_none(), |why| source.problem(located, why))?;
                Body::of_mesh(mesh, material.unwrap_or(NONE))
            }
        })
    }
}

/// Position, rotation and scale.
pub fn parts(node: &file::Node) -> [Vector3<f64>; 3] {
    [
        vector(node.position),
        vector(node.rotation),
        node.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0)).into(),
    ]
}

/// Checks the limits that depend on the whole hierarchy. An error names the node at fault.
pub fn check_placement(world: &World) -> Result<(), (u32, String)> {
    let mut glowing = 0;
    for (node, (body, map)) in world.graph.nodes.iter().filter_map(|(index, node)| Some((index, node.placed_body()?))) {
        let (least, most) = (*limits::SCALE.start(), *limits::SCALE.end());
        if map.inverse().is_none() {
            return Err((
                node,
                format!("with its parents, this shape is scaled past the limits of {least:e} to {most:e}"),
            ));
        }
        if !limits::is_within_reach(&map, &world.rough_bounds(body.shape, &map)) {
            return Err((
                node,
                format!("this shape reaches past the limit of {:e} from the origin", limits::MAGNITUDE),
            ));
        }
        if let (Shape::Mesh(mesh), true) = (body.shape, world.materials_of(&body).any(Material::emits)) {
            glowing += world.glowing_triangles(mesh, body.material).count();
            if glowing > limits::TRIANGLES {
                return Err((node, format!("the scene is past the limit of {} glowing triangles", limits::TRIANGLES)));
            }
        }
    }
    Ok(())
}
