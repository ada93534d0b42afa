//! The node hierarchy.

use super::Assembly;
use super::hierarchy::{Change, Request};
use super::models::Provenance;
use crate::animation::rig::Nudge;
use crate::graph::Body;
use crate::outline::Item;
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source, color, too_deep, vector};
use crate::{PLAIN, Placement, Problem, World, asset, files, limits};
use nalgebra::Vector3;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;

impl Assembly<'_> {
    /// Gives the nodes as they were written, by index.
    pub(super) fn add_nodes<'n, 's>(
        &mut self,
        source: Source<'s>,
        roots: &'n [file::Node<'s>],
    ) -> Result<Vec<&'n file::Node<'s>>, Problem> {
        let mut written = Vec::new();
        let mut pending: Vec<_> = roots.iter().enumerate().rev().map(|node| (node, None, 1)).collect();
        while let Some(((number, node), parent, depth)) = pending.pop() {
            let material = node
                .material
                .as_ref()
                .map(|name| self.material_named(&source.parse(name)?).map_err(|why| source.problem(name, why)))
                .transpose()?;
            let mut body = None;
            if let Some(shape) = &node.shape {
                if depth > limits::NESTING {
                    return Err(source.problem(shape, too_deep()));
                }
                body = self.body(source, shape, material, written.len() as u32)?;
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
            if self.store.is_keeping() {
                self.world.outline.nodes.push(Item { name: label(source, node), number, owner: None });
            }
            self.add_lights(source, Some(handle.index), &node.lights)?;
            written.push(node);
            pending.extend(node.children.iter().enumerate().rev().map(|child| (child, Some(handle.index), depth + 1)));
        }
        Ok(written)
    }

    fn material_named(&self, name: &String) -> Result<u32, String> {
        self.world.named_materials.get(name).map(|named| named.index).ok_or_else(|| {
            let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
            let nearest = self
                .world
                .named_materials
                .keys()
                .map(|known| (distance(known), known))
                .min()
                .filter(|near| near.0 <= 2);
            let hint = nearest.map_or(String::new(), |(_, known)| format!("; did you mean {}?", quoted(known)));
            format!("unknown material {}{hint}", quoted(name))
        })
    }

    fn change(&self, part: file::Part, mention: Problem) -> Result<Change, Problem> {
        let scale = part.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0));
        let material = part.material.map(|name| self.material_named(&name)).transpose();
        Ok(Change {
            nudge: Nudge(Placement::from_parts(vector(part.position), vector(part.rotation), scale.into())),
            is_visible: part.visible,
            material: material.map_err(|message| Problem { message, ..mention.clone() })?,
            intensity: part.intensity.map(color),
            mention,
        })
    }

    /// A model is no body, but will put nodes below this one.
    fn body<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Shape<'s>>,
        material: Option<u32>,
        node: u32,
    ) -> Result<Option<Body>, Problem> {
        let plain = material.unwrap_or(PLAIN);
        Ok(Some(match source.parse(located)? {
            file::Shape::Model { file, clip, parts } => {
                let fault = |why: &str| source.problem(located, format!("{why} {}", quoted(&file)));
                let path =
                    files::find(files::folder_of(source.path), &file).ok_or_else(|| fault("cannot find the model"))?;
                if !asset::MODELS.contains(&files::extension(&path).as_str()) {
                    return Err(fault("a `Model` is a .gltf, .glb or .fbx file, and the others are a `Mesh`:"));
                }
                let change = |(name, part): (String, _)| {
                    Ok((name, self.change(source.parse(&part)?, source.problem(&part, ""))?))
                };
                let changes = parts.0.into_iter().map(change).collect::<Result<_, Problem>>()?;
                self.hierarchies.push(Request {
                    path,
                    parent: Some(node),
                    material,
                    clip,
                    changes,
                    mention: fault(""),
                });
                return Ok(None);
            }
            file::Shape::Plane => Body::plane(plain),
            file::Shape::Sphere { radius } => Body::sphere(radius.map_or(1.0, |radius| radius.0), plain),
            file::Shape::Quad { size, cells } => {
                let cells = cells.map_or([1; 2], |cells| cells.map(|count| count.0));
                let size = size.map_or([1.0; 2], |size| size.map(|side| side.0));
                Body::quad(self.models.index_of(Provenance::Quad { cells }, false), size, plain)
            }
            file::Shape::Mesh { file, subdivide } => {
                let (folder, key) = (files::folder_of(source.path), (file, subdivide.map_or(0, |levels| levels.0)));
                let mesh =
                    self.models.index_by_name(folder, key, material.is_none(), |why| source.problem(located, why))?;
                Body::of_mesh(mesh, material.unwrap_or(NONE))
            }
        }))
    }
}

/// What an editor calls it.
fn label<'s>(source: Source<'s>, node: &file::Node<'s>) -> String {
    node.name.clone().unwrap_or_else(|| match node.shape.as_ref().and_then(|shape| source.parse(shape).ok()) {
        Some(file::Shape::Mesh { file, .. } | file::Shape::Model { file, .. }) => {
            file.rsplit(['/', '\\']).next().unwrap_or_default().into()
        }
        Some(file::Shape::Sphere { .. }) => "sphere".into(),
        Some(file::Shape::Quad { .. }) => "quad".into(),
        Some(file::Shape::Plane) => "plane".into(),
        None => "group".into(),
    })
}

/// Position, rotation and scale.
pub fn parts(node: &file::Node) -> [Vector3<f64>; 3] {
    [
        vector(node.position),
        vector(node.rotation),
        node.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0)).into(),
    ]
}

/// Checks the limits that depend on the whole hierarchy. The nodes past `own_nodes` are models'. An error names the one at fault.
pub fn check_placement(world: &World, own_nodes: u32) -> Result<(), (u32, String)> {
    let mut glowing = 0;
    for (node, (body, map)) in world.graph.nodes.iter().filter_map(|(index, node)| Some((index, node.placed_body()?))) {
        let (least, most) = (*limits::SCALE.start(), *limits::SCALE.end());
        if map.inverse().is_none() {
            // A model hides a part by scaling it to nothing.
            if world.graph.nodes[node].to_world.linear.determinant() == 0.0 && node >= own_nodes {
                continue;
            }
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
