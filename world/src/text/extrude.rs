//! From triangles in a plane to a closed solid. Its walls stand on the edges that only one triangle has, so it is closed
//! whatever the outlines were: with holes, or running through each other.

use crate::asset::MeshBuilder;
use crate::{DEFAULT_MATERIAL, MeshGeometry};
use lyon_tessellation::math::{Point, Vector, vector};
use std::collections::BTreeSet;
use std::f32::consts::FRAC_PI_2;

const BEVEL_STEPS: u32 = 3;
/// Walls that meet at less than about 35° are shaded as one.
const SMOOTH_COSINE: f32 = 0.82;
/// Of the bevel: the furthest that a sharp corner juts out.
const MITRE_LIMIT: f32 = 2.0;

/// The triangles and the vertices for outlines with so many points, roughly.
pub fn estimate_size(points: usize, bevel: f32) -> [usize; 2] {
    let rings = if bevel > 0.0 { 2 * (BEVEL_STEPS as usize + 1) } else { 2 };
    // A quarter of the points are taken to be sharp corners, which have two vertices in each ring.
    [2 * rings * points, 2 * points + rings * points * 5 / 4]
}

/// The bevel is added around the outline, so that no thin stroke is lost to it. A texture is `size` wide.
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
    // At each point: of the wall that ends there, and of the one that starts.
    let mut normals = vec![[Vector::zero(); 2]; points.len()];
    boundary.iter().for_each(|&edge| {
        (normals[edge[1] as usize][0], normals[edge[0] as usize][1]) = (edge_normal(edge), edge_normal(edge))
    });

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

    // From the front to the back: how far each ring has turned towards the side, and which half it is in.
    let steps = if bevel > 0.0 { BEVEL_STEPS } else { 0 };
    let angles = (0..=steps)
        .map(|step| if step == steps { (1.0, 0.0) } else { (FRAC_PI_2 * step as f32 / steps as f32).sin_cos() });
    let rings =
        Vec::from_iter(angles.clone().map(|angle| (angle, 1.0)).chain(angles.rev().map(|angle| (angle, -1.0f32))));
    // A column has a vertex in each ring. Two walls share theirs where they meet smoothly.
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
