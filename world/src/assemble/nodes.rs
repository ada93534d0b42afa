//! The node hierarchy.

use super::{Draft, PLAIN};
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source, too_deep, vector};
use crate::{Body, Node, Problem, World, files, limits};
use nalgebra::{Affine3, Rotation3, Vector3};
use std::collections::HashMap;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;

/// Where the shape of each node that has one was written.
type Shapes<'n, 's> = HashMap<usize, &'n Located<'s, file::Shape>>;

impl Draft<'_> {
    pub(super) fn add_nodes<'n, 's>(
        &mut self,
        source: Source<'s>,
        roots: &'n [file::Node<'s>],
    ) -> Result<Shapes<'n, 's>, Problem> {
        let mut shapes = Shapes::new();
        let mut pending: Vec<_> = roots.iter().rev().map(|node| (node, None, 1)).collect();
        while let Some((node, parent, depth)) = pending.pop() {
            let index = self.world.nodes.len();
            let material = node.material.as_ref().map(|name| self.material_named(source, name)).transpose()?;
            let mut body = None;
            if let Some(shape) = &node.shape {
                if depth > limits::NESTING {
                    return Err(source.problem(shape, too_deep()));
                }
                body = Some(self.body(source, shape, material)?);
                shapes.insert(index, shape);
            } else if let Some(name) = &node.material {
                self.warnings
                    .push(source.problem(name, "this node has no shape, and children do not inherit its material"));
            }
            self.world.nodes.push(Node { parent, transform: transform(node), body });
            pending.extend(node.children.iter().rev().map(|child| (child, Some(index), depth + 1)));
        }
        Ok(shapes)
    }

    fn material_named<'s>(&self, source: Source<'s>, located: &Located<'s, String>) -> Result<u32, Problem> {
        let name = source.parse(located)?;
        self.named_materials.get(&name).copied().ok_or_else(|| {
            let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
            let nearest =
                self.named_materials.keys().map(|known| (distance(known), known)).min().filter(|near| near.0 <= 2);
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
        let plain = Body { shape: Shape::Plane, size: Vector3::repeat(1.0), material: material.unwrap_or(PLAIN) };
        Ok(match source.parse(located)? {
            file::Shape::Plane => plain,
            file::Shape::Sphere { radius } => {
                Body { shape: Shape::Sphere, size: Vector3::repeat(radius.map_or(1.0, |radius| radius.0)), ..plain }
            }
            file::Shape::Quad { size } => {
                let [x, z] = size.map_or([1.0; 2], |size| size.map(|side| side.0));
                // Its thickness matters only to ray offsets, which come out least with the lesser side.
                Body {
                    shape: Shape::Mesh(self.models.index_of(None, false)),
                    size: Vector3::new(x, x.min(z), z),
                    ..plain
                }
            }
            file::Shape::Mesh { file } => {
                let mesh = self.models.index_by_name(files::folder_of(source.path), &file, material.is_none());
                let mesh = mesh.map_err(|why| source.problem(located, why))?;
                Body { shape: Shape::Mesh(mesh), material: material.unwrap_or(NONE), ..plain }
            }
        })
    }
}

fn transform(node: &file::Node) -> Affine3<f64> {
    let angles = vector(node.rotation).map(f64::to_radians);
    let scale = node.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0));
    let turned = Rotation3::from_euler_angles(angles.x, angles.y, angles.z).to_homogeneous();
    Affine3::from_matrix_unchecked(
        turned.prepend_nonuniform_scaling(&scale.into()).append_translation(&vector(node.position)),
    )
}

/// Checks the limits that depend on the whole hierarchy. An error names the node at fault.
pub fn check_placement(world: &World) -> Result<(), (usize, String)> {
    let mut glowing = 0;
    for (node, body, map) in world.bodies() {
        let linear = map.matrix().fixed_view::<3, 3>(0, 0).into_owned();
        let (least, most) = (*limits::SCALE.start(), *limits::SCALE.end());
        if !linear.try_inverse().is_some_and(|inverse| linear.amax() <= most && inverse.amax() <= 1.0 / least) {
            return Err((
                node,
                format!("with its parents, this shape is scaled past the limits of {least:e} to {most:e}"),
            ));
        }
        let bounds = world.rough_bounds(body.shape, &map);
        let reach = if bounds.is_empty() { map.matrix().column(3).amax() } else { bounds.magnitude().into() };
        if reach > limits::MAGNITUDE {
            return Err((
                node,
                format!("this shape reaches past the limit of {:e} from the origin", limits::MAGNITUDE),
            ));
        }
        if let Shape::Mesh(mesh) = body.shape {
            glowing += world.glowing_triangles(mesh, &body).count();
            if glowing > limits::TRIANGLES {
                return Err((node, format!("the scene is past the limit of {} glowing triangles", limits::TRIANGLES)));
            }
        }
    }
    Ok(())
}
