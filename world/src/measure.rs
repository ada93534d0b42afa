//! How much there is in a world, and how large it is.

use crate::{Placement, World};
use tandem_bvh::Aabb;
use tandem_kernels::instance::Shape;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// Counted for each instance, as are those with no area.
    pub triangles: u64,
    pub degenerate_triangles: u64,
    pub stored_triangles: u64,
    /// Triangles, exact shapes, and all that figures stand for.
    pub primitives: u64,
    pub instances: usize,
    pub meshes: usize,
    pub textures: usize,
    /// Exactly around the faces and spheres, and loosely around other shapes. Planes have no bounds.
    pub bounds: Aabb,
}

impl World {
    /// A quick box around a shape in the world; loose if it is a mesh and turned.
    #[inline]
    pub(crate) fn rough_bounds(&self, shape: Shape, map: &Placement) -> Aabb {
        match shape {
            Shape::Mesh(mesh) if !self.meshes[mesh].bounds.is_empty() => map.around_box(self.meshes[mesh].bounds),
            Shape::Sphere => map.around_unit_sphere(),
            Shape::Solid(solid) => map.around_box(Aabb { min: (-solid.reach()).into(), max: solid.reach().into() }),
            Shape::Figure(figure) => map.around_box(self.figures[figure as usize].bounds),
            _ => Aabb::EMPTY,
        }
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary {
            triangles: 0,
            degenerate_triangles: 0,
            stored_triangles: self.meshes.values().map(|mesh| mesh.data().triangles.len() as u64).sum(),
            primitives: 0,
            instances: 0,
            meshes: self.meshes.len(),
            textures: self.textures.len() - usize::from(self.sky_recipe.is_some()),
            bounds: Aabb::EMPTY,
        };
        for (body, map) in self.shown_bodies() {
            let mut bounds = self.rough_bounds(body.shape, &map);
            if let Shape::Mesh(mesh) = body.shape {
                let mesh = &self.meshes[mesh];
                summary.triangles += mesh.data().triangles.len() as u64;
                summary.degenerate_triangles += mesh.degenerate_triangles;
                if summary.bounds.union(bounds) != summary.bounds {
                    let points = mesh.data().vertices.iter().map(|vertex| map.apply(vertex.position.cast()));
                    bounds = Aabb::around(points.map(|point| point.cast::<f32>().into()));
                }
            }
            summary.primitives = summary.primitives.saturating_add(match body.shape {
                Shape::Mesh(mesh) => self.meshes[mesh].data().triangles.len() as u64,
                Shape::Figure(figure) => self.figures[figure as usize].primitives.round() as u64,
                _ => 1,
            });
            (summary.instances, summary.bounds) = (summary.instances + 1, summary.bounds.union(bounds));
        }
        summary
    }

    /// Never empty, nor a single point.
    pub fn bounds_to_view(&self) -> Aabb {
        let bounds = self.summary().bounds;
        if bounds.is_empty() || bounds.min == bounds.max { Aabb { min: [-1.0; 3], max: [1.0; 3] } } else { bounds }
    }

    /// Half the diagonal of what there is to look at. Flat shapes count only if there are no others, since a floor
    /// is often made vast.
    pub fn radius(&self) -> f32 {
        self.radius_of(self.shown_bodies().map(|(body, map)| (body.shape, self.rough_bounds(body.shape, &map))))
    }

    pub(crate) fn radius_of(&self, shapes: impl Iterator<Item = (Shape, Aabb)>) -> f32 {
        let (mut all, mut solid) = (Aabb::EMPTY, Aabb::EMPTY);
        for (shape, bounds) in shapes {
            all = all.union(bounds);
            if !matches!(shape, Shape::Mesh(mesh) if self.meshes[mesh].bounds.extent().contains(&0.0)) {
                solid = solid.union(bounds);
            }
        }
        let radius = |bounds: Aabb| 0.5 * nalgebra::Vector3::from(bounds.extent()).norm();
        [solid, all].map(radius).into_iter().find(|radius| radius.is_normal()).unwrap_or(1.0)
    }
}
