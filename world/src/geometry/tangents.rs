//! Tangents for normal maps: stored ones, or those of MikkTSpace (Mikkelsen, "Simulation of Wrinkled Surfaces
//! Revisited", 2008), which is what nearly all normal maps are baked with.

use super::{MeshGeometry, Triangle, TriangleTangents, Vertex};
use crate::math::Vec3;
use foldhash::HashMap;
use rayon::prelude::*;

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
    let corners = [0, 1, 2].map(|corner| {
        let normal = normal_of(vertices[corner]);
        let tangent = (tangents[corner] - normal * normal.dot(&tangents[corner])).normalize();
        // Cramer's rule, for `tangent = x edge1 + y edge2 + z normal`.
        [tangent.cross(&edge2), edge1.cross(&tangent)]
            .map(|cross| cross.dot(&normal) / (face_normal.dot(&normal) * size))
    });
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
        let tangents = [0, 1, 2].map(|corner| {
            let normal = vertices[corner].normal;
            let project = |vector: Vec3| (vector - normal * normal.dot(&vector)).try_normalize(0.0).unwrap_or_default();
            let [next, previous] = [1, 2].map(|step| project(positions[(corner + step) % 3] - positions[corner]));
            project(dpdu) * next.dot(&previous).clamp(-1.0, 1.0).acos()
        });
        Some(Self { tangents, is_mirrored: uv_area < 0.0 })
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
        Some((index, set, Contribution::of(corners_of(index), uvs)?))
    };
    let contributions: Vec<_> = triangles.par_iter().enumerate().filter_map(contribution).collect();
    if contributions.is_empty() {
        return None;
    }

    // Each group has a sum for each handedness. Most corners find theirs through their vertex, without hashing.
    let mut sums: Vec<[Vec3; 2]> = Vec::new();
    let mut groups_by_value = HashMap::default();
    let mut known_groups = vec![None; vertices.len()];
    let mut corner_groups = Vec::with_capacity(contributions.len());
    for &(index, set, Contribution { tangents, is_mirrored }) in &contributions {
        let groups = triangles[index].vertices.map(|vertex| match known_groups[vertex as usize] {
            Some((known_set, group)) if known_set == set => group,
            _ => {
                let Vertex { position, normal, .. } = vertices[vertex as usize];
                let [u, v] = geometry.uv(set, vertex);
                let value = [position.x, position.y, position.z, normal.x, normal.y, normal.z, u, v];
                let count = groups_by_value.len() as u32;
                // Adding 0 turns -0 into 0.
                let group = *groups_by_value.entry(value.map(|number| (number + 0.0).to_bits())).or_insert(count);
                known_groups[vertex as usize] = Some((set, group));
                group
            }
        });
        sums.resize(groups_by_value.len(), Default::default());
        for (group, tangent) in groups.into_iter().zip(tangents) {
            sums[group as usize][usize::from(is_mirrored)] += tangent;
        }
        corner_groups.push(groups);
    }

    let finish = |((index, _, own), groups): (&(usize, u32, Contribution), &[u32; 3])| {
        let corners = corners_of(*index);
        let tangents = [0, 1, 2].map(|corner| {
            let is_flat = corners[corner].normal == Vec3::zeros();
            if is_flat { own.tangents[corner] } else { sums[groups[corner] as usize][usize::from(own.is_mirrored)] }
        });
        encode(corners, tangents, if own.is_mirrored { -1.0 } else { 1.0 })
    };
    let generated: Vec<_> = contributions.par_iter().zip(&corner_groups).map(finish).collect();
    let mut all = Vec::from_iter((0..triangles.len()).map(stored_at));
    for (&(index, ..), tangents) in contributions.iter().zip(generated) {
        all[index] = tangents;
    }
    Some(all)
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
