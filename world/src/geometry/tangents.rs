//! Tangents for normal maps: stored ones, or those of MikkTSpace (Mikkelsen, "Simulation of Wrinkled Surfaces
//! Revisited", 2008), which is what nearly all normal maps are baked with.

use super::{MeshGeometry, Triangle, TriangleTangents, Vertex};
use crate::math::Vec3;
use foldhash::fast::FixedState;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use tandem_kernels::math::atan2;

/// Expresses a triangle's tangents in terms of its edges. `handedness` is 1 if the bitangent is `normal × tangent`, and
/// -1 if it is the opposite. The result is [`TriangleTangents::NONE`] if any of it is degenerate.
pub fn encode(vertices: [&Vertex; 3], tangents: [Vec3; 3], handedness: f32) -> TriangleTangents {
    let [a, b, c] = vertices.map(|vertex| vertex.position);
    // Scaled, so that products of the edges neither overflow nor underflow.
    let size = (b - a).amax().max((c - a).amax());
    let [edge1, edge2] = [(b - a) / size, (c - a) / size];
    let face_normal = edge1.cross(&edge2);
    let normal_of =
        |vertex: &Vertex| if vertex.normal == Vec3::zeros() { face_normal.normalize() } else { vertex.normal };
    let mut corners = [[0.0; 2]; 3];
    for corner in 0..3 {
        let normal = normal_of(vertices[corner]);
        let tangent = tangents[corner] - normal * normal.dot(&tangents[corner]);
        // Cramer's rule, for `unit tangent = x edge1 + y edge2 + z normal`.
        let scale = (tangent.norm() * face_normal.dot(&normal) * size).recip();
        corners[corner] = [tangent.cross(&edge2).dot(&normal) * scale, edge1.cross(&tangent).dot(&normal) * scale];
    }
    let handedness = handedness.signum() * normal_of(vertices[0]).dot(&face_normal).signum();
    let is_valid = corners.as_flattened().iter().all(|number| number.is_finite()) && handedness.is_finite();
    if is_valid { TriangleTangents { corners, handedness, padding: 0.0 } } else { TriangleTangents::NONE }
}

/// The same tangents, for the triangle in a mirrored mesh, whose last two corners have been swapped.
pub fn mirrored(tangents: TriangleTangents) -> TriangleTangents {
    let [a, b, c] = tangents.corners.map(|[x, y]| [y, x]);
    TriangleTangents { corners: [a, c, b], handedness: -tangents.handedness, ..tangents }
}

/// A triangle's share of the tangents at its corners.
struct Contribution {
    /// `dp/du` in each corner's tangent plane, with the corner's angle as its length.
    tangents: [Vec3; 3],
    is_mirrored: bool,
}

impl Contribution {
    fn of(vertices: [&Vertex; 3], [a, b, c]: [[f32; 2]; 3]) -> Option<Self> {
        let positions = vertices.map(|vertex| vertex.position);
        let [edge1, edge2] = [positions[1] - positions[0], positions[2] - positions[0]];
        let uv_area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
        if !uv_area.is_normal() {
            return None;
        }
        let dpdu = (edge1 * (c[1] - a[1]) - edge2 * (b[1] - a[1])) * uv_area.signum();
        let mut tangents = [Vec3::zeros(); 3];
        for corner in 0..3 {
            let normal = vertices[corner].normal;
            let project = |vector: Vec3| (vector - normal * normal.dot(&vector)).try_normalize(0.0).unwrap_or_default();
            let next = project(positions[(corner + 1) % 3] - positions[corner]);
            let previous = project(positions[(corner + 2) % 3] - positions[corner]);
            tangents[corner] = project(dpdu) * atan2(next.cross(&previous).norm(), next.dot(&previous));
        }
        Some(Self { tangents, is_mirrored: uv_area < 0.0 })
    }
}

/// Maps each vertex to the first that has the same position, normal and UV.
fn weld(geometry: &MeshGeometry, uv_set: u32) -> Vec<u32> {
    let bits = |vertex: u32| {
        let Vertex { position, normal, .. } = geometry.vertices[vertex as usize];
        let [u, v] = geometry.uv(uv_set, vertex);
        // Adding 0 turns -0 into 0.
        [position.x, position.y, position.z, normal.x, normal.y, normal.z, u, v].map(|number| (number + 0.0).to_bits())
    };
    // Sorting by hash runs on all cores, and misses the cache far less than a hash table.
    let hashed = |vertex: u32| (FixedState::default().hash_one(bits(vertex)), vertex);
    let mut sorted: Vec<_> = (0..geometry.vertices.len() as u32).into_par_iter().map(hashed).collect();
    sorted.par_sort_unstable();
    let mut welded = Vec::from_iter(0..sorted.len() as u32);
    for equal in sorted.chunk_by(|a, b| a.0 == b.0 && bits(a.1) == bits(b.1)) {
        for &(_, vertex) in &equal[1..] {
            welded[vertex as usize] = equal[0].1;
        }
    }
    welded
}

/// The sums of the contributions around each vertex, in one UV set.
struct TangentSums {
    welded: Vec<u32>,
    /// One for each handedness.
    sums: Vec<[Vec3; 2]>,
}

impl TangentSums {
    fn new(geometry: &MeshGeometry, uv_set: u32) -> Self {
        Self { welded: weld(geometry, uv_set), sums: vec![Default::default(); geometry.vertices.len()] }
    }

    fn add(&mut self, triangle: &Triangle, contribution: &Contribution) {
        for (vertex, tangent) in triangle.vertices.into_iter().zip(contribution.tangents) {
            self.sums[self.welded[vertex as usize] as usize][usize::from(contribution.is_mirrored)] += tangent;
        }
    }

    fn at(&self, vertex: u32, is_mirrored: bool) -> Vec3 {
        self.sums[self.welded[vertex as usize] as usize][usize::from(is_mirrored)]
    }
}

/// Adds MikkTSpace tangents to the triangles that have none, and for which `uv_set_of` gives a UV set. Returns the
/// tangents of all triangles, or `None` if there was nothing to add.
///
/// Corners share a tangent if they have the same position, normal and UV, and their triangles the same handedness.
pub fn generate(
    geometry: &MeshGeometry,
    uv_set_of: impl Fn(&Triangle) -> Option<u32> + Sync,
) -> Option<Vec<TriangleTangents>> {
    let MeshGeometry { triangles, vertices, tangents: stored, .. } = geometry;
    let stored_at = |index: usize| stored.get(index).copied().unwrap_or(TriangleTangents::NONE);
    let corners_of = |index: usize| triangles[index].vertices.map(|vertex| &vertices[vertex as usize]);
    let contribution = |(index, triangle): (usize, &Triangle)| {
        let set = uv_set_of(triangle).filter(|_| !stored_at(index).is_some())?;
        let uvs = triangle.vertices.map(|vertex| geometry.uv(set, vertex));
        Some((set, Contribution::of(corners_of(index), uvs)?))
    };
    if !triangles.iter().enumerate().any(|entry| contribution(entry).is_some()) {
        return None;
    }
    let contributions: Vec<_> = triangles.par_iter().enumerate().map(contribution).collect();

    let mut sums_by_set = BTreeMap::new();
    for (triangle, contribution) in triangles.iter().zip(&contributions) {
        if let Some((set, contribution)) = contribution {
            sums_by_set.entry(*set).or_insert_with(|| TangentSums::new(geometry, *set)).add(triangle, contribution);
        }
    }

    let finish = |(index, contribution): (usize, &Option<(u32, Contribution)>)| {
        let Some((set, own)) = contribution else { return stored_at(index) };
        let corners = corners_of(index);
        let sums = &sums_by_set[set];
        let mut tangents = own.tangents;
        for corner in (0..3).filter(|&corner| corners[corner].normal != Vec3::zeros()) {
            tangents[corner] = sums.at(triangles[index].vertices[corner], own.is_mirrored);
        }
        encode(corners, tangents, if own.is_mirrored { -1.0 } else { 1.0 })
    };
    Some(contributions.par_iter().enumerate().map(finish).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::{smooth_normals, tessellate};
    use std::sync::Arc;

    struct Reference<'a>(&'a MeshGeometry, Vec<[[f32; 4]; 3]>);

    impl Reference<'_> {
        fn vertex(&self, face: usize, corner: usize) -> Vertex {
            self.0.vertices[self.0.triangles[face].vertices[corner] as usize]
        }
    }

    impl bevy_mikktspace::Geometry for Reference<'_> {
        fn num_faces(&self) -> usize {
            self.0.triangles.len()
        }

        fn num_vertices_of_face(&self, _: usize) -> usize {
            3
        }

        fn position(&self, face: usize, corner: usize) -> [f32; 3] {
            self.vertex(face, corner).position.into()
        }

        fn normal(&self, face: usize, corner: usize) -> [f32; 3] {
            self.vertex(face, corner).normal.into()
        }

        fn tex_coord(&self, face: usize, corner: usize) -> [f32; 2] {
            self.vertex(face, corner).uv
        }

        fn set_tangent(&mut self, space: Option<bevy_mikktspace::TangentSpace>, face: usize, corner: usize) {
            self.1[face][corner] = space.unwrap().tangent_encoded();
        }
    }

    #[test]
    fn generated_tangents_match_a_port_of_the_reference_implementation() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut mesh = tessellate::grid([12, 12], 0);
        let vertices = Arc::make_mut(&mut mesh.vertices);
        for vertex in &mut *vertices {
            vertex.position.y = 0.05 * rng.f32();
            // The texture is mirrored down the middle.
            vertex.uv = [(vertex.uv[0] - 0.5).abs() + 0.01 * rng.f32(), vertex.uv[1] + 0.01 * rng.f32()];
        }
        smooth_normals(&mesh.triangles, vertices);
        let mut reference = Reference(&mesh, vec![Default::default(); mesh.triangles.len()]);
        bevy_mikktspace::generate_tangents(&mut reference).unwrap();

        for (face, actual) in generate(&mesh, |_| Some(0)).unwrap().into_iter().enumerate() {
            let vertices = [0, 1, 2].map(|corner| reference.vertex(face, corner));
            for (tangent, [x, y, z, sign]) in actual.at_corners(&vertices).into_iter().zip(reference.1[face]) {
                assert!((tangent - Vec3::new(x, y, z)).norm() < 1e-4 && actual.handedness == sign, "face {face}");
            }
        }
    }
}
