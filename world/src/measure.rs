//! How much there is in a world, and how large it is.

use crate::World;
use nalgebra::{Affine3, Point3};
use tandem_bvh::Aabb;
use tandem_kernels::instance::Shape;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// Counted for each instance, as are those with no area.
    pub triangles: u64,
    pub degenerate_triangles: u64,
    pub stored_triangles: u64,
    pub instances: usize,
    pub meshes: usize,
    pub textures: usize,
    /// Exactly around the faces and spheres. Planes have no bounds.
    pub bounds: Aabb,
}

fn around_mapped(points: impl IntoIterator<Item = [f32; 3]>, map: &Affine3<f64>) -> Aabb {
    Aabb::around(points.into_iter().map(|point| (map * Point3::from(point).cast::<f64>()).cast::<f32>().into()))
}

impl World {
    /// A quick box around a shape in the world; loose if it is a mesh and turned.
    pub(crate) fn rough_bounds(&self, shape: Shape, map: &Affine3<f64>) -> Aabb {
        match shape {
            Shape::Mesh(mesh) => match self.meshes[mesh as usize].bounds {
                bounds if bounds.is_empty() => bounds,
                bounds => around_mapped(bounds.corners(), map),
            },
            Shape::Sphere => {
                let matrix = map.matrix();
                let end = |sign: f64| {
                    [0, 1, 2].map(|i| (matrix[(i, 3)] + sign * matrix.fixed_view::<1, 3>(i, 0).norm()) as f32)
                };
                Aabb { min: end(-1.0), max: end(1.0) }
            }
            Shape::Plane => Aabb::EMPTY,
        }
    }

    pub fn summary(&self) -> Summary {
        let bodies = self.bodies();
        let mut summary = Summary {
            triangles: 0,
            degenerate_triangles: 0,
            stored_triangles: self.meshes.iter().map(|mesh| mesh.triangles.len() as u64).sum(),
            instances: bodies.len(),
            meshes: self.meshes.len(),
            textures: self.textures.len(),
            bounds: Aabb::EMPTY,
        };
        for (_, body, map) in bodies {
            let mut bounds = self.rough_bounds(body.shape, &map);
            if let Shape::Mesh(mesh) = body.shape {
                let mesh = &self.meshes[mesh as usize];
                summary.triangles += mesh.triangles.len() as u64;
                summary.degenerate_triangles += mesh.degenerate_triangles;
                if summary.bounds.union(bounds) != summary.bounds {
                    bounds = around_mapped(mesh.vertices.iter().map(|vertex| vertex.position.into()), &map);
                }
            }
            summary.bounds = summary.bounds.union(bounds);
        }
        summary
    }

    /// Never empty, nor a single point.
    pub(crate) fn bounds_to_view(&self) -> Aabb {
        let bounds = self.summary().bounds;
        if bounds.is_empty() || bounds.min == bounds.max { Aabb { min: [-1.0; 3], max: [1.0; 3] } } else { bounds }
    }

    /// Half the diagonal of what there is to look at. Flat shapes count only if there are no others, since a floor
    /// is often made vast.
    pub fn radius(&self) -> f32 {
        let (mut all, mut solid) = (Aabb::EMPTY, Aabb::EMPTY);
        for (_, body, map) in self.bodies() {
            let bounds = self.rough_bounds(body.shape, &map);
            all = all.union(bounds);
            if !matches!(body.shape, Shape::Mesh(mesh) if self.meshes[mesh as usize].bounds.extent().contains(&0.0)) {
                solid = solid.union(bounds);
            }
        }
        let radius = |bounds: Aabb| 0.5 * nalgebra::Vector3::from(bounds.extent()).norm();
        [solid, all].map(radius).into_iter().find(|radius| radius.is_normal()).unwrap_or(1.0)
    }
}
