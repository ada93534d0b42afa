//! Makes a point cloud visible, as a mesh with a small shape for each point.

use super::MeshBuilder;
use crate::math::{Rgb, Vec3, vec3};
use crate::memory::Cost;
use rayon::prelude::*;
use tandem_kernels::math::Mat3;

/// The spacing is measured at this many points.
const SPACING_SAMPLES: usize = 63;
/// It is the distance to this nearest neighbour. Shapes of that radius leave few holes in a scanned surface.
const NEIGHBOUR_RANK: usize = 4;
/// In a sparse cloud the points stay apart: the max radius, relative to the cloud's size.
const MAX_RELATIVE_RADIUS: f32 = 0.02;

/// A point with a normal becomes a square that faces that way. Any other becomes a tetrahedron that is shaded as a ball.
pub struct Point {
    pub position: Vec3,
    /// Zero if it has none.
    pub normal: Vec3,
    pub color: Option<Rgb>,
}

/// How many points a mesh shows, and how many of its triangles stand for them.
#[derive(Clone, Copy, Default)]
pub struct PointCount {
    pub points: u64,
    pub triangles: u64,
}

/// An upper bound on the memory of the mesh for `count` points.
pub fn cost(count: usize) -> Cost {
    Cost::mesh(4 * count, 4 * count) + Cost::each(4 * count, size_of::<Rgb>() as u64)
}

fn radius(points: &[Point]) -> f32 {
    let spacing_at = |point: &Point| {
        let mut nearest = [f32::INFINITY; NEIGHBOUR_RANK];
        for other in points {
            let distance2 = (other.position - point.position).norm_squared();
            if distance2 < nearest[NEIGHBOUR_RANK - 1] && distance2 > 0.0 {
                nearest[NEIGHBOUR_RANK - 1] = distance2;
                nearest.sort_by(f32::total_cmp);
            }
        }
        nearest[NEIGHBOUR_RANK - 1].sqrt()
    };
    let samples = points.par_iter().step_by(points.len().div_ceil(SPACING_SAMPLES));
    let mut spacings: Vec<_> = samples.map(spacing_at).collect();
    spacings.sort_by(f32::total_cmp);
    let size = points.iter().map(|point| (point.position - points[0].position).norm()).fold(0.0, f32::max);
    if size > 0.0 { spacings[spacings.len() / 2].min(MAX_RELATIVE_RADIUS * size) } else { MAX_RELATIVE_RADIUS }
}

impl MeshBuilder {
    /// Points that are not finite are left out: scanners write those where they found nothing.
    pub fn add_points(&mut self, mut points: Vec<Point>, material: u32) -> Result<(), String> {
        points.retain(|point| point.position.iter().all(|coordinate| coordinate.is_finite()));
        if points.is_empty() {
            return Ok(());
        }
        let radius = radius(&points);
        let first_triangle = self.triangles.len();
        self.points.points += points.len() as u64;
        for Point { position, normal, color } in points {
            let first = self.vertices.len() as u32;
            let faces: &[[u32; 3]] = if let Some(normal) = normal.try_normalize(1e-18).filter(|it| it.x.is_finite()) {
                let Mat3([right, up, _]) = Mat3::basis_around(normal);
                for corner in [right, up, -right, -up] {
                    self.add_vertex((position + radius * corner).into(), [0.0; 3], [0.0; 2])?;
                }
                &[[0, 1, 2], [0, 2, 3]]
            } else {
                for corner in [vec3(1.0, 1.0, 1.0), vec3(1.0, -1.0, -1.0), vec3(-1.0, 1.0, -1.0), vec3(-1.0, -1.0, 1.0)]
                {
                    let direction = corner.normalize();
                    self.add_vertex((position + radius * direction).into(), direction.into(), [0.0; 2])?;
                }
                &[[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]
            };
            if let Some(color) = color {
                self.set_colors(first as usize, [color; 4]);
            }
            for face in faces {
                self.add_face(&face.map(|corner| first + corner), material)?;
            }
        }
        self.points.triangles += (self.triangles.len() - first_triangle) as u64;
        Ok(())
    }
}
