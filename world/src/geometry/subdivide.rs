//! Loop subdivision (Loop 1987). Vertices are welded by position, so UV seams do not crack open.

use crate::geometry::{MeshGeometry, smooth_normals};
use crate::limits;
use crate::memory::{Cost, MemoryBudget};
use rayon::prelude::*;
use std::f32::consts::TAU;
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::scene::{Triangle, Vertex};

/// Two topologies with the same triangles in the same order: `faces` index the welded `points`, and `corners` index the
/// unwelded `vertices` and `colors`.
struct ControlMesh {
    points: Vec<Vec3>,
    faces: Vec<[u32; 3]>,
    /// Only their UVs are maintained; positions and normals are filled in at the end.
    vertices: Vec<Vertex>,
    colors: Vec<Vec3>,
    alphas: Vec<f32>,
    corners: Vec<[u32; 3]>,
}

/// Gives each distinct key an id, and returns the id of every input. Calls `on_group` once per id, in order, with the
/// key and its `(key, input index)` occurrences.
pub(super) fn assign_ids<K: Ord + Copy + Send>(
    keys: impl Iterator<Item = K>,
    mut on_group: impl FnMut(K, &[(K, u32)]),
) -> Vec<u32> {
    let mut sorted: Vec<_> = keys.zip(0u32..).collect();
    sorted.par_sort_unstable();
    let mut ids = vec![0; sorted.len()];
    for (id, run) in (0..).zip(sorted.chunk_by(|a, b| a.0 == b.0)) {
        for &(_, index) in run {
            ids[index as usize] = id;
        }
        on_group(run[0].0, run);
    }
    ids
}

/// The distinct positions, and each vertex's index among them.
pub(super) fn weld(vertices: &[Vertex]) -> (Vec<Vec3>, Vec<u32>) {
    let mut points = Vec::new();
    // Adding 0.0 turns -0.0 into +0.0, so that the two weld.
    let keys = vertices.iter().map(|vertex| <[f32; 3]>::from(vertex.position).map(|x| (x + 0.0).to_bits()));
    let indices = assign_ids(keys, |key, _| points.push(key.map(f32::from_bits).into()));
    (points, indices)
}

/// The edge opposite each corner, with its lower index first.
fn edges(triangles: &[[u32; 3]]) -> impl Iterator<Item = [u32; 2]> {
    triangles.iter().flat_map(|&[a, b, c]| [[b, c], [c, a], [a, b]]).map(|[a, b]| [a.min(b), a.max(b)])
}

/// Splits each triangle into four. The midpoint of edge `e` is vertex `first + e`.
fn split_triangles(triangles: &[[u32; 3]], edges: &[u32], first: usize) -> Vec<[u32; 3]> {
    let split = |(&[a, b, c], midpoints): (&[u32; 3], &[u32; 3])| {
        let [bc, ca, ab] = midpoints.map(|edge| first as u32 + edge);
        [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
    };
    triangles.iter().zip(edges.as_chunks().0).flat_map(split).collect()
}

/// `(sum of positions, count)` of a point's neighbours.
#[derive(Clone, Copy, Default)]
struct OneRing {
    all: (Vec3, u32),
    along_creases: (Vec3, u32),
}

impl OneRing {
    /// Loop's vertex rule. For an interior vertex of valence `n`, the neighbours' mean has the weight
    /// `5/8 - (3/8 + cos(2π/n) / 4)²`.
    fn smooth(&self, point: Vec3) -> Vec3 {
        match (self.all, self.along_creases) {
            ((sum, count @ 3..), (_, 0 | 1)) => {
                let weight = 0.625 - (0.375 + 0.25 * (TAU / count as f32).cos()).powi(2);
                point.lerp(&(sum / count as f32), weight)
            }
            (_, (sum, 2)) => point.lerp(&(0.5 * sum), 0.25),
            // A corner, such as where three or more creases meet, stays in place.
            _ => point,
        }
    }
}

impl ControlMesh {
    /// Applies one level of subdivision.
    fn refine(&mut self) {
        let points = &self.points;
        let mut midpoints = Vec::new();
        let mut rings = vec![OneRing::default(); self.points.len()];
        let edge_ids = assign_ids(edges(&self.faces), |ends, occurrences| {
            let [a, b] = ends.map(|end| points[end as usize]);
            let is_crease = occurrences.len() != 2;
            let opposite = |side: usize| points[self.faces.as_flattened()[occurrences[side].1 as usize] as usize];
            midpoints.push(if is_crease {
                0.5 * (a + b)
            } else {
                0.375 * (a + b) + 0.125 * (opposite(0) + opposite(1))
            });
            for (end, other) in ends.into_iter().zip([b, a]) {
                let OneRing { all, along_creases } = &mut rings[end as usize];
                all.0 += other;
                all.1 += 1;
                if is_crease {
                    along_creases.0 += other;
                    along_creases.1 += 1;
                }
            }
        });
        self.faces = split_triangles(&self.faces, &edge_ids, points.len());
        self.points = points.iter().zip(rings).map(|(&point, ring)| ring.smooth(point)).chain(midpoints).collect();

        let first = self.vertices.len();
        let vertices = &mut self.vertices;
        let colors = &mut self.colors;
        let alphas = &mut self.alphas;
        let edge_ids = assign_ids(edges(&self.corners), |ends, _| {
            let [a, b] = ends.map(|end| end as usize);
            let uv = [0, 1].map(|axis| 0.5 * (vertices[a].uv[axis] + vertices[b].uv[axis]));
            vertices.push(Vertex { uv, ..vertices[a] });
            if a < colors.len() {
                let color = 0.5 * (colors[a] + colors[b]);
                colors.push(color);
            }
            if a < alphas.len() {
                alphas.push(0.5 * (alphas[a] + alphas[b]));
            }
        });
        self.corners = split_triangles(&self.corners, &edge_ids, first);
    }
}

/// Checks the subdivided mesh's size against the limits, and reserves it in the memory budget. It has `first_level`
/// triangles after one level, and each further level quadruples them.
pub fn reserve(geometry: &MeshGeometry, first_level: usize, levels: u32, memory: &MemoryBudget) -> Result<(), String> {
    let count = (first_level as u128) << (2 * levels.min(40)) >> 2;
    if count > limits::TRIANGLES as u128 {
        let input_count = geometry.triangles.len();
        let max = limits::TRIANGLES;
        return Err(format!("{input_count} triangles subdivided {levels} times are {count}, past the limit of {max}"));
    }
    // A closed mesh has half as many vertices as triangles. Seams add more, and double with each level.
    let vertices = (count as usize / 2 + (geometry.vertices.len() << levels.min(20))).min(3 * count as usize);
    memory.reserve(Cost::mesh(count as usize, vertices), format_args!("the {count} triangles of this subdivision"))
}

/// Subdivides `levels` times and recomputes the normals. Boundary and non-manifold edges are creases. Call [`reserve`]
/// first.
pub fn subdivide(geometry: &MeshGeometry, levels: u32) -> MeshGeometry {
    let (points, welded) = weld(&geometry.vertices);
    let corners: Vec<_> = geometry.triangles.iter().map(|triangle| triangle.vertices).collect();
    let faces = corners.iter().map(|corners| corners.map(|corner| welded[corner as usize])).collect();
    let mut control_mesh = ControlMesh {
        points,
        faces,
        vertices: geometry.vertices.to_vec(),
        colors: geometry.colors.to_vec(),
        alphas: geometry.alphas.to_vec(),
        corners,
    };
    for _ in 0..levels {
        control_mesh.refine();
    }

    let ControlMesh { points, faces, mut vertices, colors, alphas, corners } = control_mesh;
    let material = |index: usize| geometry.triangles[index >> (2 * levels)].material;
    let triangles = |indices: Vec<[u32; 3]>| {
        Vec::from_iter(
            indices.into_iter().enumerate().map(|(index, vertices)| Triangle { vertices, material: material(index) }),
        )
    };
    let faces = triangles(faces);
    let corners = triangles(corners);
    let mut points: Vec<_> =
        points.into_iter().map(|position| Vertex { position, normal: splat(0.0), uv: [0.0; 2] }).collect();
    smooth_normals(&faces, &mut points);
    for (point, vertex) in
        faces.iter().zip(&corners).flat_map(|(face, corner_face)| face.vertices.into_iter().zip(corner_face.vertices))
    {
        vertices[vertex as usize] = Vertex { uv: vertices[vertex as usize].uv, ..points[point as usize] };
    }
    MeshGeometry {
        triangles: corners.into(),
        vertices: vertices.into(),
        colors: colors.into(),
        alphas: alphas.into(),
        ..MeshGeometry::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::tessellate;
    use tandem_kernels::math::vec3;

    #[test]
    fn unwelded_octahedron_is_welded_and_converges_to_its_limit_surface() {
        let sign = |face: u32, axis: u32| if face >> axis & 1 == 0 { 1.0 } else { -1.0 };
        let corner = |index: u32| Vertex {
            position: Vec3::ith(index as usize % 3, sign(index / 3, index % 3)),
            normal: splat(0.0),
            uv: [index as f32; 2],
        };
        let triangles =
            (0..8).map(|face| Triangle { vertices: [0, 1, 2].map(|offset| 3 * face + offset), material: face });
        let control_mesh = MeshGeometry {
            triangles: triangles.collect(),
            vertices: (0..24).map(corner).collect(),
            ..MeshGeometry::default()
        };
        let fine = subdivide(&control_mesh, 5);
        // At valence 4, Loop's limit mask gives the vertex itself a weight of 24/55.
        assert!((fine.vertices[0].position - vec3(24.0 / 55.0, 0.0, 0.0)).amax() < 1e-3);
        assert!(fine.vertices.iter().all(|vertex| (0.4..0.44).contains(&vertex.position.norm())));
        assert_eq!((fine.triangles.len(), fine.triangles[1023].material, fine.triangles[1024].material), (8192, 0, 1));
        assert!(
            reserve(&control_mesh, 32, 12, &MemoryBudget::default()).unwrap_err().contains("134217728, past the limit")
        );
    }

    #[test]
    fn boundary_depends_only_on_itself_and_attributes_are_interpolated() {
        let mut grid = tessellate::grid([2, 2], 0);
        std::sync::Arc::make_mut(&mut grid.vertices)[4].position.y = 1.0;
        grid.colors = grid.vertices.iter().map(|vertex| splat(vertex.uv[0])).collect();
        let fine = subdivide(&grid, 2);
        for (vertex, color) in fine.vertices.iter().zip(&*fine.colors) {
            let is_border = vertex.uv.iter().any(|&coordinate| coordinate == 0.0 || coordinate == 1.0);
            assert!(color.x == vertex.uv[0] && (!is_border || vertex.position.y == 0.0));
        }
        assert!(fine.vertices.len() == 81 && fine.vertices[4].position.y > 0.5);
    }
}
