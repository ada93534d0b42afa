//! From triangles in a plane to a closed solid. Its walls stand on the edges that only one triangle has, so it is closed
//! whatever the outlines were: with holes, or running through each other.

use crate::asset::Builder;
use crate::{PLAIN, Surfaces};
use lyon_tessellation::math::{Point, Vector, vector};
use std::collections::BTreeSet;
use std::f32::consts::FRAC_PI_2;

const BEVEL_STEPS: u32 = 3;
/// Walls that meet at less than about 35° are shaded as one.
const SMOOTH_COSINE: f32 = 0.82;
/// Of the bevel: the furthest that a sharp corner juts out.
const LONGEST_MITRE: f32 = 2.0;

/// The bevel is added around the outline, so that no thin stroke is lost to it. A texture is `size` wide.
pub fn extrude(
    points: &[Point],
    triangles: &[[u32; 3]],
    depth: f32,
    bevel: f32,
    size: f32,
) -> Result<Surfaces, String> {
    let at = |index: u32| points[index as usize];
    let area: f32 = triangles.iter().map(|&[a, b, c]| (at(b) - at(a)).cross(at(c) - at(a))).sum();
    let triangles = Vec::from_iter(triangles.iter().map(|&[a, b, c]| if area > 0.0 { [a, b, c] } else { [a, c, b] }));
    let mut rim = BTreeSet::new();
    for [from, to] in triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]) {
        if !rim.remove(&[to, from]) {
            rim.insert([from, to]);
        }
    }
    let outwards =
        |[from, to]: [u32; 2]| vector(at(to).y - at(from).y, at(from).x - at(to).x).try_normalize().unwrap_or_default();
    // At each point: of the wall that ends there, and of the one that starts.
    let mut normals = vec![[Vector::zero(); 2]; points.len()];
    rim.iter().for_each(|&edge| {
        (normals[edge[1] as usize][0], normals[edge[0] as usize][1]) = (outwards(edge), outwards(edge))
    });

    let mut mesh = Builder::default();
    let mut add_face = |corners: &[(Point, f32, [f32; 3])]| {
        let first = mesh.vertices.len() as u32;
        corners.iter().try_for_each(|&(Point { x, y, .. }, z, normal)| {
            mesh.add_vertex([x, y, z], normal, [x / size, y / size])
        })?;
        (2..corners.len() as u32).try_for_each(|last| mesh.add_face(&[first, first + last - 1, first + last], PLAIN))
    };
    for &[a, b, c] in &triangles {
        add_face(&[a, b, c].map(|corner| (at(corner), 0.5 * depth, [0.0; 3])))?;
        add_face(&[a, c, b].map(|corner| (at(corner), -0.5 * depth, [0.0; 3])))?;
    }
    // From the front to the back: how far each ring has turned towards the side, and which half it is in.
    let steps = if bevel > 0.0 { BEVEL_STEPS } else { 0 };
    let turns = (0..=steps)
        .map(|step| if step == steps { (1.0, 0.0) } else { (FRAC_PI_2 * step as f32 / steps as f32).sin_cos() });
    let rings = Vec::from_iter(turns.clone().map(|turn| (turn, 1.0)).chain(turns.rev().map(|turn| (turn, -1.0f32))));
    for edge @ [from, to] in rim {
        let corner = |point: u32, ((sin, cos), half): ((f32, f32), f32)| {
            let [before, after] = normals[point as usize];
            let mitre = ((before + after) / (1.0 + before.dot(after)).max(1e-6)).with_max_length(LONGEST_MITRE);
            let side = if before.dot(after) > SMOOTH_COSINE { mitre.normalize() } else { outwards(edge) } * sin;
            (
                at(point) + mitre * (bevel * sin),
                half * (0.5 * depth - bevel * (1.0 - cos)),
                [side.x, side.y, half * cos],
            )
        };
        for &[near, far] in rings.array_windows() {
            add_face(&[corner(from, near), corner(from, far), corner(to, far), corner(to, near)])?;
        }
    }
    Ok(mesh.finish().surfaces)
}
