//! Extrudes a planar triangulation into a closed solid. Walls are built on the boundary edges (those with only one
//! triangle), so the result is watertight even if the outlines have holes or overlap.

use crate::geometry::{DEFAULT_MATERIAL, MeshBuilder, MeshGeometry};
use lyon_tessellation::math::{Point, Vector, vector};
use std::collections::BTreeSet;
use std::f32::consts::FRAC_PI_2;

const BEVEL_STEPS: u32 = 3;
/// Walls that meet at less than about 35° are smooth shaded.
const SMOOTH_COSINE: f32 = 0.82;
/// How far a sharp corner may stick out, in bevel widths.
const MITRE_LIMIT: f32 = 2.0;

/// Estimated `[triangle count, vertex count]` for outlines with this many points.
pub fn estimate_size(points: usize, bevel: f32) -> [usize; 2] {
    let rings = if bevel > 0.0 { 2 * (BEVEL_STEPS as usize + 1) } else { 2 };
    // Assume that a quarter of the points are sharp corners, which have two vertices in each ring.
    [2 * rings * points, 2 * points + rings * points * 5 / 4]
}

/// The bevel is added outside the outline, so that it cannot swallow thin strokes. One UV unit spans `size`.
pub fn extrude(
    points: &[Point],
    triangles: &[[u32; 3]],
    depth: f32,
    bevel: f32,
    size: f32,
) -> Result<MeshGeometry, String> {
    let point_at = |index: u32| points[index as usize];
    let area: f32 =
        triangles.iter().map(|&[a, b, c]| (point_at(b) - point_at(a)).cross(point_at(c) - point_at(a))).sum();
    let triangles = Vec::from_iter(triangles.iter().map(|&[a, b, c]| if area > 0.0 { [a, b, c] } else { [a, c, b] }));
    let mut boundary = BTreeSet::new();
    for [from, to] in triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]) {
        if !boundary.remove(&[to, from]) {
            boundary.insert([from, to]);
        }
    }
    let edge_normal = |[from, to]: [u32; 2]| {
        vector(point_at(to).y - point_at(from).y, point_at(from).x - point_at(to).x).try_normalize().unwrap_or_default()
    };
    // For each point, the normals of its `[incoming, outgoing]` boundary edges.
    let mut normals = vec![[Vector::zero(); 2]; points.len()];
    for &edge in &boundary {
        normals[edge[1] as usize][0] = edge_normal(edge);
        normals[edge[0] as usize][1] = edge_normal(edge);
    }

    let mut mesh = MeshBuilder::default();
    let add_vertex = |mesh: &mut MeshBuilder, Point { x, y, .. }: Point, z: f32, normal: [f32; 3]| {
        mesh.add_vertex([x, y, z], normal, [x / size, y / size])
    };
    for &point in points {
        add_vertex(&mut mesh, point, 0.5 * depth, [0.0; 3])?;
        add_vertex(&mut mesh, point, -0.5 * depth, [0.0; 3])?;
    }
    for &[a, b, c] in &triangles {
        mesh.add_face(&[a, b, c].map(|point| 2 * point), DEFAULT_MATERIAL)?;
        mesh.add_face(&[a, c, b].map(|point| 2 * point + 1), DEFAULT_MATERIAL)?;
    }

    // The rings of the wall, front to back: `(sin, cos)` of the bevel angle, and +1 or -1 for the front or back half.
    let steps = if bevel > 0.0 { BEVEL_STEPS } else { 0 };
    let angles = (0..=steps)
        .map(|step| if step == steps { (1.0, 0.0) } else { (FRAC_PI_2 * step as f32 / steps as f32).sin_cos() });
    let rings =
        Vec::from_iter(angles.clone().map(|angle| (angle, 1.0)).chain(angles.rev().map(|angle| (angle, -1.0f32))));
    // A column has one vertex per ring. Walls that meet smoothly share their column.
    let mut shared_columns = vec![None; points.len()];
    for edge in boundary {
        let mut add_column = |point: u32| -> Result<u32, String> {
            let [before, after] = normals[point as usize];
            let is_smooth = before.dot(after) > SMOOTH_COSINE;
            if let Some(first) = shared_columns[point as usize] {
                return Ok(first);
            }
            let first = mesh.vertices.len() as u32;
            let mitre = ((before + after) / (1.0 + before.dot(after)).max(1e-6)).with_max_length(MITRE_LIMIT);
            let side = if is_smooth { mitre.normalize() } else { edge_normal(edge) };
            for &((sin, cos), half) in &rings {
                let z = half * (0.5 * depth - bevel * (1.0 - cos));
                add_vertex(
                    &mut mesh,
                    point_at(point) + mitre * (bevel * sin),
                    z,
                    [side.x * sin, side.y * sin, half * cos],
                )?;
            }
            shared_columns[point as usize] = is_smooth.then_some(first);
            Ok(first)
        };
        let from = add_column(edge[0])?;
        let to = add_column(edge[1])?;
        for ring in 0..rings.len() as u32 - 1 {
            mesh.add_face(&[from + ring, from + ring + 1, to + ring + 1], DEFAULT_MATERIAL)?;
            mesh.add_face(&[from + ring, to + ring + 1, to + ring], DEFAULT_MATERIAL)?;
        }
    }
    Ok(mesh.finish().geometry)
}
