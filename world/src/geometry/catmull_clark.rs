//! Catmull-Clark subdivision (1978), for meshes of quads. Vertices are welded by position, so UV seams do not crack open.

use super::subdivide::{assign_ids, weld};
use super::{MeshGeometry, SourceMesh, Triangle, Vertex};
use crate::math::Vec3;
use std::ops::Range;

/// Polygons that index the corners of both topologies: the welded `points`, and the unwelded `vertices`.
struct ControlMesh {
    faces: Vec<Face>,
    point_indices: Vec<u32>,
    vertex_indices: Vec<u32>,
    points: Vec<Vec3>,
    vertices: Vec<Attributes>,
}

struct Face {
    corners: Range<usize>,
    material: u32,
}

/// What is interpolated linearly: the UV, the colour and the alpha.
type Attributes = nalgebra::SVector<f32, 6>;

/// The sums over the faces and the edges around a point.
#[derive(Clone, Copy, Default)]
struct OneRing {
    face_points: Vec3,
    faces: u32,
    neighbours: Vec3,
    edges: u32,
    along_creases: Vec3,
    creases: u32,
}

impl OneRing {
    /// At valence `n`: `((n - 2) point + mean neighbour + mean face point) / n`.
    fn smooth(&self, point: Vec3) -> Vec3 {
        match self.creases {
            0 | 1 if self.edges >= 2 => {
                let valence = self.edges as f32;
                (point * (valence - 2.0) + self.neighbours / valence + self.face_points / self.faces as f32) / valence
            }
            2 => 0.75 * point + 0.125 * self.along_creases,
            // A corner, where three or more creases meet, stays in place.
            _ => point,
        }
    }
}

/// The edge that leaves each corner, with its lower index first.
fn edges<'a>(faces: &'a [Face], indices: &'a [u32]) -> impl Iterator<Item = [u32; 2]> {
    faces.iter().flat_map(|face| {
        let corners = &indices[face.corners.clone()];
        corners.iter().zip(corners.iter().cycle().skip(1)).map(|(&a, &b)| [a.min(b), a.max(b)])
    })
}

fn centres<const N: usize>(
    faces: &[Face],
    indices: &[u32],
    values: &[nalgebra::SVector<f32, N>],
) -> Vec<nalgebra::SVector<f32, N>> {
    let centre = |face: &Face| {
        let corners = indices[face.corners.clone()].iter().map(|&index| values[index as usize]);
        corners.sum::<nalgebra::SVector<f32, N>>() / face.corners.len() as f32
    };
    faces.iter().map(centre).collect()
}

/// Makes a quad of each corner. The new indices are the old ones, then those of the edges, then those of the faces.
fn split_faces(faces: &[Face], indices: &[u32], edge_ids: &[u32], [first_edge, first_face]: [usize; 2]) -> Vec<u32> {
    let mut quads = Vec::with_capacity(4 * indices.len());
    for (index, face) in faces.iter().enumerate() {
        let mut previous = face.corners.end - 1;
        for corner in face.corners.clone() {
            let edge = |corner: usize| first_edge as u32 + edge_ids[corner];
            quads.extend([indices[corner], edge(corner), (first_face + index) as u32, edge(previous)]);
            previous = corner;
        }
    }
    quads
}

impl ControlMesh {
    fn new(mesh: &SourceMesh) -> Self {
        let geometry = &mesh.geometry;
        let mut faces = Vec::new();
        let mut vertex_indices = Vec::new();
        mesh.for_each_face(|corners, material| {
            faces.push(Face { corners: vertex_indices.len()..vertex_indices.len() + corners.len(), material });
            vertex_indices.extend_from_slice(corners);
        });
        let (points, welded) = weld(&geometry.vertices);
        let attributes = |(index, vertex): (usize, &Vertex)| {
            let color = geometry.colors.get(index).copied().unwrap_or_default();
            let alpha = geometry.alphas.get(index).copied().unwrap_or_default();
            Attributes::from([vertex.uv[0], vertex.uv[1], color.x, color.y, color.z, alpha])
        };
        let vertices = geometry.vertices.iter().enumerate().map(attributes).collect();
        let point_indices = vertex_indices.iter().map(|&vertex| welded[vertex as usize]).collect();
        Self { faces, point_indices, vertex_indices, points, vertices }
    }

    fn refine_points(&mut self) {
        let Self { faces, point_indices, points, .. } = &*self;
        let face_points = centres(faces, point_indices, points);
        let corner_faces =
            Vec::from_iter(faces.iter().enumerate().flat_map(|(index, face)| face.corners.clone().map(move |_| index)));
        let mut rings = vec![OneRing::default(); points.len()];
        for (&point, &face) in point_indices.iter().zip(&corner_faces) {
            rings[point as usize].face_points += face_points[face];
            rings[point as usize].faces += 1;
        }
        let mut edge_points = Vec::new();
        let edge_ids = assign_ids(edges(faces, point_indices), |ends, occurrences| {
            let [a, b] = ends.map(|end| points[end as usize]);
            let is_crease = occurrences.len() != 2;
            let beside = |side: usize| face_points[corner_faces[occurrences[side].1 as usize]];
            edge_points.push(if is_crease { 0.5 * (a + b) } else { 0.25 * (a + b + beside(0) + beside(1)) });
            for (end, other) in ends.into_iter().zip([b, a]) {
                let ring = &mut rings[end as usize];
                ring.neighbours += other;
                ring.edges += 1;
                if is_crease {
                    ring.along_creases += other;
                    ring.creases += 1;
                }
            }
        });
        let indices = split_faces(faces, point_indices, &edge_ids, [points.len(), points.len() + edge_points.len()]);
        let moved = points.iter().zip(rings).map(|(&point, ring)| ring.smooth(point));
        self.points = moved.chain(edge_points).chain(face_points).collect();
        self.point_indices = indices;
    }

    fn refine_vertices(&mut self) {
        let Self { faces, vertex_indices, vertices, .. } = self;
        let face_centres = centres(faces, vertex_indices, vertices);
        let first_edge = vertices.len();
        let edge_ids = assign_ids(edges(faces, vertex_indices), |[a, b], _| {
            vertices.push(0.5 * (vertices[a as usize] + vertices[b as usize]));
        });
        *vertex_indices = split_faces(faces, vertex_indices, &edge_ids, [first_edge, vertices.len()]);
        vertices.extend(face_centres);
    }

    fn refine(&mut self) {
        self.refine_points();
        self.refine_vertices();
        let quad = |corner: usize, material: u32| Face { corners: 4 * corner..4 * corner + 4, material };
        let quads = self.faces.iter().flat_map(|face| face.corners.clone().map(|corner| quad(corner, face.material)));
        self.faces = quads.collect();
    }
}

/// The number of triangles after one level.
pub fn first_level_triangles(mesh: &SourceMesh) -> usize {
    let mut count = 0;
    mesh.for_each_face(|corners, _| count += 2 * corners.len());
    count
}

/// Subdivides `levels` times, which must be at least 1, and computes smooth normals. Boundary and non-manifold edges are
/// creases.
pub fn subdivide(mesh: &SourceMesh, levels: u32) -> MeshGeometry {
    let mut control_mesh = ControlMesh::new(mesh);
    for _ in 0..levels {
        control_mesh.refine();
    }
    let ControlMesh { faces, point_indices, vertex_indices, points, vertices: attributes } = control_mesh;
    let mut normals = vec![nalgebra::Vector3::<f64>::zeros(); points.len()];
    for quad in point_indices.as_chunks::<4>().0 {
        let [a, b, c, d] = quad.map(|point| points[point as usize].cast::<f64>());
        for &point in quad {
            normals[point as usize] += (c - a).cross(&(d - b));
        }
    }
    // A vertex that no face uses must not enlarge the bounds.
    let unused = point_indices.first().map_or(Vec3::zeros(), |&point| points[point as usize]);
    let mut vertices = Vec::from_iter(attributes.iter().map(|it| Vertex {
        position: unused,
        normal: Vec3::zeros(),
        uv: [it[0], it[1]],
    }));
    for (&vertex, &point) in vertex_indices.iter().zip(&point_indices) {
        vertices[vertex as usize].position = points[point as usize];
        vertices[vertex as usize].normal = normals[point as usize].try_normalize(0.0).unwrap_or_default().cast();
    }
    let split = |(face, &[a, b, c, d]): (&Face, &[u32; 4])| {
        [[a, b, c], [a, c, d]].map(|vertices| Triangle { vertices, material: face.material })
    };
    let kept = |is_absent: bool| if is_absent { &[] } else { &attributes[..] };
    MeshGeometry {
        triangles: faces.iter().zip(vertex_indices.as_chunks().0).flat_map(split).collect(),
        vertices: vertices.into(),
        colors: kept(mesh.geometry.colors.is_empty()).iter().map(|it| Vec3::new(it[2], it[3], it[4])).collect(),
        alphas: kept(mesh.geometry.alphas.is_empty()).iter().map(|it| it[5]).collect(),
        ..MeshGeometry::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::MeshBuilder;

    #[test]
    fn unwelded_cube_converges_to_its_limit_surface() {
        let mut cube = MeshBuilder::default();
        for face in [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]] {
            let first = cube.vertices.len() as u32;
            for corner in face {
                let position = [4, 2, 1].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 });
                cube.add_vertex(position, [0.0; 3], [0.0; 2]).unwrap();
            }
            cube.add_face(&Vec::from_iter(first..first + 4), first / 4).unwrap();
        }
        let cube = cube.finish();
        let fine = subdivide(&cube, 5);
        assert_eq!((first_level_triangles(&cube), fine.triangles.len()), (48, 48 << 8));
        assert_eq!(fine.triangles.last().unwrap().material, 5);
        // The limit mask takes a corner halfway to the centre.
        assert!((fine.vertices[0].position + Vec3::repeat(0.5)).amax() < 1e-3);
        assert!(fine.vertices.iter().all(|vertex| vertex.normal.dot(&vertex.position.normalize()) > 0.99));
    }
}
