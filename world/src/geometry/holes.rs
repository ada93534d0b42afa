//! Finds the holes in a mesh and closes them, so that it has an inside.

use super::{MeshGeometry, Triangle, Vertex};
use crate::math::Vec3;
use std::collections::{BTreeMap, HashMap};

/// A cap bulges by this fraction of its hole's width, so that it never coincides with a face or with another cap.
const BULGE: f32 = 0.005;

/// A closed loop of edges that have a face on one side only, as vertex indices in those faces' order.
pub struct Hole(Vec<u32>);

/// Vertices at the same position count as one.
pub fn find<'a>(vertices: &[Vertex], triangles: impl Iterator<Item = &'a Triangle>) -> Vec<Hole> {
    let mut first_at = HashMap::new();
    // Adding zero turns -0 into 0.
    let key = |vertex: &Vertex| <[u32; 3]>::from(vertex.position.map(|x| (x + 0.0).to_bits()));
    let welded =
        Vec::from_iter((0..).zip(vertices).map(|(index, vertex)| *first_at.entry(key(vertex)).or_insert(index)));

    // A face that is stored twice counts once. Its lowest vertex comes first, so that its copies are equal.
    let mut faces = Vec::from_iter(triangles.map(|triangle| {
        let [a, b, c] = triangle.vertices.map(|vertex| welded[vertex as usize]);
        [a, b, c].min([b, c, a]).min([c, a, b])
    }));
    faces.sort_unstable();
    faces.dedup();

    // Two faces that meet pass their edge in opposite directions, and cancel.
    let mut edges: Vec<([u32; 2], i32)> = Vec::new();
    for [a, b, c] in faces {
        edges.extend([[a, b], [b, c], [c, a]].map(|[from, to]| ([from.min(to), from.max(to)], to.cmp(&from) as i32)));
    }
    edges.sort_unstable();
    let mut successors = BTreeMap::<u32, Vec<u32>>::new();
    for same in edges.chunk_by(|a, b| a.0 == b.0) {
        let [low, high] = same[0].0;
        let excess: i32 = same.iter().map(|(_, direction)| direction).sum();
        let [from, to] = if excess > 0 { [low, high] } else { [high, low] };
        for _ in 0..excess.abs() {
            successors.entry(from).or_default().push(to);
        }
    }

    // As many of these edges arrive at each vertex as leave it, so following them always leads back to the start.
    let mut holes = Vec::new();
    for start in Vec::from_iter(successors.keys().copied()) {
        let mut rim = vec![start];
        while let Some(next) = rim.last().and_then(|last| successors.get_mut(last)?.pop()) {
            if next == start {
                holes.push(Hole(std::mem::replace(&mut rim, vec![start])));
            } else {
                rim.push(next);
            }
        }
    }
    holes
}

/// The triangles, and a fan from the rim of each hole to its centre. The result is never shaded, so only its
/// positions are meaningful.
pub fn capped(vertices: &[Vertex], mut triangles: Vec<Triangle>, holes: &[Hole]) -> MeshGeometry {
    let mut vertices = vertices.to_vec();
    for (index, Hole(rim)) in holes.iter().enumerate() {
        let position = |vertex: u32| vertices[vertex as usize].position;
        let edges = || rim.iter().zip(rim.iter().cycle().skip(1)).map(|(&from, &to)| [from, to]);
        let centre = rim.iter().map(|&vertex| position(vertex) / rim.len() as f32).sum::<Vec3>();
        let area: Vec3 = edges().map(|[from, to]| (position(from) - centre).cross(&(position(to) - centre))).sum();
        // A flipped face leaves the same hole twice in a row. Alternating heights keep those two caps apart.
        let height = BULGE * (1 + index % 2) as f32 * area.norm().sqrt();
        let apex = centre - height * area.try_normalize(0.0).unwrap_or_default();
        let first = triangles[0];
        triangles.extend(edges().map(|[from, to]| Triangle { vertices: [to, from, vertices.len() as u32], ..first }));
        let is_finite = apex.iter().all(|x| x.is_finite());
        vertices.push(Vertex { position: if is_finite { apex } else { centre }, ..vertices[0] });
    }
    MeshGeometry { triangles: triangles.into(), vertices: vertices.into(), ..MeshGeometry::default() }
}
