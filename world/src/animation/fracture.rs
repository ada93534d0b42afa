//! Fractures a surface into solid shards: it is cut recursively by random planes, and each piece is extruded inwards
//! into a closed shell.

use super::rng::Rng;
use crate::geometry::MeshGeometry;
use crate::memory::Cost;
use nalgebra::Vector3;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tandem_kernels::math::{Rgb, Vec3, splat};
use tandem_kernels::scene::{Triangle, Vertex};

/// Shard thickness relative to `sqrt(area / max(pieces, 50))`, the side of a mean piece.
const THICKNESS: f64 = 0.12;
/// Up to this many shards take little memory even without merging their faces.
const MAX_UNMERGED_PIECES: u32 = 500;
/// If cutting yields more faces than this plus 8 per input triangle, it restarts with [`Merging::AfterEachCut`].
const MAX_FACES: usize = 3_000_000;

pub struct Shards {
    pub geometry: MeshGeometry,
    pub pieces: Vec<Piece>,
}

pub struct Piece {
    pub vertices: Range<usize>,
    pub centre: Vector3<f64>,
    /// The area-weighted sum of the normals of its outer faces.
    pub area_vector: Vector3<f64>,
}

#[derive(Clone, Copy)]
struct Corner {
    vertex: Vertex,
    color: Rgb,
    /// Whether it came from cutting a diagonal, so that it is not a true corner of its polygon.
    is_collinear: bool,
}

/// Cutting turns each input triangle into convex polygons. A face is one triangle of such a polygon.
#[derive(Clone, Copy)]
struct Face {
    corners: [Corner; 3],
    material: u32,
    /// Index of the input triangle.
    source: u32,
    /// For the edge that starts at each corner: whether it is interior to the polygon.
    is_diagonal: [bool; 3],
}

impl Corner {
    fn point(&self) -> Vector3<f64> {
        self.vertex.position.cast()
    }

    /// The position's bits, for hashing. Adding 0.0 turns -0.0 into +0.0.
    fn position_key(&self) -> [u32; 3] {
        self.vertex.position.map(|x| (x + 0.0).to_bits()).into()
    }

    fn lerp(&self, other: &Self, t: f32) -> Self {
        let (a, b) = (self.vertex, other.vertex);
        let mix = |a: Vec3, b: Vec3| a + (b - a) * t;
        let uv = [0, 1].map(|i| a.uv[i] + (b.uv[i] - a.uv[i]) * t);
        let vertex = Vertex { position: mix(a.position, b.position), normal: mix(a.normal, b.normal), uv };
        Self { vertex, color: mix(self.color, other.color), is_collinear: false }
    }
}

impl Face {
    fn area_vector(&self) -> Vector3<f64> {
        let [a, b, c] = self.corners.map(|corner| corner.point());
        0.5 * (b - a).cross(&(c - a))
    }
}

fn area(faces: &[Face]) -> f64 {
    faces.iter().map(|face| face.area_vector().norm()).sum()
}

/// Estimated memory cost of running [`fracture`] on a mesh with this many triangles.
pub fn cost(triangles: usize, pieces: u32) -> Cost {
    const TRIANGLES_PER_PIECE: usize = 20;
    const SCRATCH_PER_TRIANGLE: u64 = 4 * size_of::<Face>() as u64;
    // The cuts cross about this many triangles, and each crossing adds faces and part of a rim.
    let crossings = 4 * (triangles * pieces as usize).isqrt();
    let total = 2 * triangles + 6 * crossings + TRIANGLES_PER_PIECE * pieces as usize;
    Cost::animated_mesh(total, total - triangles)
        + Cost { resident: 0, scratch: SCRATCH_PER_TRIANGLE * triangles as u64 }
}

/// Cuts `intact` into at most `pieces` shards. With `may_merge`, a fracture into many pieces merges coplanar faces to
/// save memory, which does not change the trajectories.
pub fn fracture(intact: &MeshGeometry, pieces: u32, seed: u32, may_merge: bool) -> Shards {
    let corner = |index: u32| Corner {
        vertex: intact.vertices[index as usize],
        color: intact.colors.get(index as usize).copied().unwrap_or_default(),
        is_collinear: false,
    };
    let face = |(source, triangle): (u32, &Triangle)| Face {
        corners: triangle.vertices.map(corner),
        material: triangle.material,
        source,
        is_diagonal: [false; 3],
    };
    let faces =
        || Vec::from_iter((0..).zip(&*intact.triangles).map(face).filter(|face| face.area_vector().norm() > 0.0));
    let thickness = THICKNESS * (area(&faces()) / f64::from(pieces.max(50))).sqrt();
    let split = |merging: Merging, max_faces: usize| {
        let splitter = Splitter { thickness, merging, max_faces, face_count: AtomicUsize::new(0) };
        splitter.split(faces(), pieces, Rng::new(seed))
    };
    let merging = if may_merge && pieces > MAX_UNMERGED_PIECES { Merging::InShards } else { Merging::Never };
    let shards = split(merging, MAX_FACES + 8 * intact.triangles.len())
        .or_else(|| split(Merging::AfterEachCut, usize::MAX))
        .expect("no burst has that many faces");

    let mut triangles = Vec::with_capacity(shards.iter().map(|shard| shard.mesh.triangles.len()).sum());
    let mut vertices = Vec::with_capacity(shards.iter().map(|shard| shard.mesh.corners.len()).sum());
    let mut colors = Vec::new();
    let mut pieces = Vec::with_capacity(shards.len());
    for Shard { mesh, centre, area_vector } in shards {
        let first = vertices.len();
        let reindex =
            |triangle: Triangle| Triangle { vertices: triangle.vertices.map(|index| index + first as u32), ..triangle };
        triangles.extend(mesh.triangles.into_iter().map(reindex));
        vertices.extend(mesh.corners.iter().map(|corner| corner.vertex));
        if !intact.colors.is_empty() {
            colors.extend(mesh.corners.iter().map(|corner| corner.color));
        }
        pieces.push(Piece { vertices: first..vertices.len(), centre, area_vector });
    }
    let geometry = MeshGeometry {
        triangles: triangles.into(),
        vertices: vertices.into(),
        colors: colors.into(),
        ..MeshGeometry::default()
    };
    Shards { geometry, pieces }
}

struct Shard {
    mesh: ShardMesh,
    centre: Vector3<f64>,
    area_vector: Vector3<f64>,
}

/// When the faces of each polygon are merged. Cutting planes are sampled from the faces, so merging before the last cut
/// gives different shards, and a saved scene must fracture the same way in every release.
#[derive(Clone, Copy, PartialEq)]
enum Merging {
    Never,
    /// Once, in each finished shard.
    InShards,
    /// For long, thin triangles, whose faces would otherwise multiply with each cut.
    AfterEachCut,
}

struct Splitter {
    thickness: f64,
    merging: Merging,
    max_faces: usize,
    /// Faces in all shards so far, before merging.
    face_count: AtomicUsize,
}

impl Splitter {
    /// Cuts recursively. Faces from the same input triangle stay adjacent, and no shard is empty. Returns `None` if
    /// `max_faces` is exceeded.
    fn split(&self, mut faces: Vec<Face>, pieces: u32, mut rng: Rng) -> Option<Vec<Shard>> {
        if self.merging == Merging::AfterEachCut {
            faces = merge(&faces);
        }
        let added = if pieces <= 1 { faces.len() } else { 0 };
        if self.face_count.fetch_add(added, Relaxed) + added > self.max_faces {
            return None;
        }
        if faces.is_empty() {
            return Some(Vec::new());
        }
        if pieces <= 1 {
            return Some(vec![self.shard(&faces)]);
        }

        let (point, normal) = choose_plane(&faces, &mut rng);
        let mut sides = [Vec::new(), Vec::new()];
        for face in faces {
            cut(face, |corner| (corner.point() - point).dot(&normal), &mut sides);
        }
        let [below, above] = sides;
        let fraction = area(&below) / (area(&below) + area(&above));
        let pieces_below = ((fraction * f64::from(pieces)).round() as u32).clamp(1, pieces - 1);
        let forked_rng = rng.fork();
        let (first, second) = rayon::join(
            || self.split(below, pieces_below, rng),
            || self.split(above, pieces - pieces_below, forked_rng),
        );
        let mut shards = first?;
        shards.extend(second?);
        Some(shards)
    }

    fn shard(&self, faces: &[Face]) -> Shard {
        let mut mesh = ShardMesh::new(faces, self.thickness);
        // The centre determines the trajectory, so compute it before merging faces.
        let centre = mesh.corners.iter().map(Corner::point).sum::<Vector3<f64>>() / mesh.corners.len() as f64;
        if self.merging == Merging::InShards {
            mesh = ShardMesh::new(&merge(faces), self.thickness);
        }
        Shard { mesh, centre, area_vector: faces.iter().map(Face::area_vector).sum() }
    }
}

fn merge(faces: &[Face]) -> Vec<Face> {
    faces.chunk_by(|a, b| a.source == b.source).flat_map(retriangulate).collect()
}

/// Retriangulates one polygon as a fan over its true corners. Repeated cuts leave many more triangles than that needs.
fn retriangulate(faces: &[Face]) -> Vec<Face> {
    let mut corners = Vec::from_iter(faces.iter().flat_map(|face| face.corners).filter(|corner| !corner.is_collinear));
    corners.sort_unstable_by_key(Corner::position_key);
    corners.dedup_by_key(|corner| corner.position_key());
    if corners.len() < 3 || corners.len() - 2 >= faces.len() {
        return faces.into();
    }

    let normal = faces.iter().map(Face::area_vector).sum::<Vector3<f64>>().normalize();
    let centroid = corners.iter().map(Corner::point).sum::<Vector3<f64>>() / corners.len() as f64;
    let x_axis = corners[0].point() - centroid;
    let y_axis = normal.cross(&x_axis);
    let angle =
        |corner: &Corner| (corner.point() - centroid).dot(&y_axis).atan2((corner.point() - centroid).dot(&x_axis));
    corners.sort_by(|a, b| angle(a).total_cmp(&angle(b)));
    let last = corners.len() - 1;
    let triangle = |second: usize| Face {
        corners: [corners[0], corners[second], corners[second + 1]],
        is_diagonal: [second > 1, false, second + 1 < last],
        ..faces[0]
    };
    let fan = Vec::from_iter((1..last).map(triangle));

    // Rounding can drop a corner of a sliver, so keep the original faces if the area has changed.
    if (area(&fan) / area(faces) - 1.0).abs() < 0.01 { fan } else { faces.into() }
}

/// Returns the `(point, normal)` of a cutting plane. It bisects the most distant of four random pairs of surface
/// points, which keeps the pieces compact.
fn choose_plane(faces: &[Face], rng: &mut Rng) -> (Vector3<f64>, Vector3<f64>) {
    let mut total = 0.0;
    let mut cdf = Vec::with_capacity(faces.len());
    for face in faces {
        total += face.area_vector().norm();
        cdf.push(total);
    }
    let mut point = || {
        let target = rng.uniform() * total;
        let [a, b, c] = faces[cdf.partition_point(|&sum| sum < target)].corners.map(|corner| corner.point());
        a.lerp(&b.lerp(&c, rng.uniform()), rng.uniform().sqrt())
    };
    let pairs = [(); 4].map(|()| (point(), point())).map(|(a, b)| (0.5 * (a + b), b - a));
    pairs.into_iter().fold(pairs[0], |best, pair| if pair.1.norm() > best.1.norm() { pair } else { best })
}

/// Splits a face by a plane, and appends the parts to `sides`: `[below, above]`.
fn cut(face: Face, signed_distance: impl Fn(&Corner) -> f64, sides: &mut [Vec<Face>; 2]) {
    let side = |corner: &Corner| usize::from(signed_distance(corner) > 0.0);
    let [a, b, c] = face.corners;
    let first = match (side(&a) == side(&b), side(&a) == side(&c)) {
        (true, true) => return sides[side(&a)].push(face),
        (true, false) => 2,
        (false, true) => 1,
        (false, false) => 0,
    };
    // Rotate the corners so that `a` is the one that is alone on its side.
    let [a, b, c] = [0, 1, 2].map(|step| face.corners[(first + step) % 3]);
    let [on_ab, on_bc, on_ca] = [0, 1, 2].map(|step| face.is_diagonal[(first + step) % 3]);
    // Always interpolate from the lower corner, so that both faces of an edge get a bit-identical point.
    let crossing = |other: &Corner, is_collinear: bool| {
        let (from, to) = if side(other) == 1 { (&a, other) } else { (other, &a) };
        Corner {
            is_collinear,
            ..from.lerp(to, (signed_distance(from) / (signed_distance(from) - signed_distance(to))) as f32)
        }
    };
    let ab = crossing(&b, on_ab);
    let ac = crossing(&c, on_ca);
    let parts = [
        (side(&a), [a, ab, ac], [on_ab, false, on_ca]),
        (side(&b), [ab, b, c], [on_ab, on_bc, true]),
        (side(&b), [ab, c, ac], [true, on_ca, false]),
    ];
    for (side, corners, is_diagonal) in parts {
        let [a, b, c] = corners.map(|corner| corner.position_key());
        if a != b && b != c && c != a {
            sides[side].push(Face { corners, is_diagonal, ..face });
        }
    }
}

#[derive(Default)]
struct ShardMesh {
    triangles: Vec<Triangle>,
    corners: Vec<Corner>,
    vertex_ids: HashMap<[u32; 8], u32>,
}

impl ShardMesh {
    /// Closes a patch of faces with an offset back and a rim along its boundary edges.
    fn new(faces: &[Face], thickness: f64) -> Self {
        let edges_of = |face: &Face| [0, 1, 2].map(|corner| [face.corners[corner], face.corners[(corner + 1) % 3]]);
        let mut vertex_normals = HashMap::<_, Vector3<f64>>::new();
        let mut edges = HashSet::new();
        for face in faces {
            for [from, to] in edges_of(face) {
                *vertex_normals.entry(from.position_key()).or_default() += face.area_vector();
                edges.insert([from.position_key(), to.position_key()]);
            }
        }
        let extrude = |corner: Corner| {
            let offset = vertex_normals[&corner.position_key()].try_normalize(0.0).unwrap_or_default() * -thickness;
            let position = (corner.point() + offset).cast();
            let normal = -corner.vertex.normal;
            Corner { vertex: Vertex { position, normal, ..corner.vertex }, ..corner }
        };
        let flat_shaded = |corner: Corner| Corner { vertex: Vertex { normal: splat(0.0), ..corner.vertex }, ..corner };
        let mut mesh = Self::default();
        for face @ &Face { corners: [a, b, c], material, .. } in faces {
            mesh.add([a, b, c], material);
            mesh.add([c, b, a].map(extrude), material);
            for [from, to] in edges_of(face)
                .into_iter()
                .filter(|[from, to]| !edges.contains(&[to.position_key(), from.position_key()]))
            {
                mesh.add([to, from, extrude(from)].map(flat_shaded), material);
                mesh.add([to, extrude(from), extrude(to)].map(flat_shaded), material);
            }
        }
        mesh.triangles.shrink_to_fit();
        mesh.corners.shrink_to_fit();
        Self { vertex_ids: HashMap::new(), ..mesh }
    }

    fn add(&mut self, corners: [Corner; 3], material: u32) {
        let vertices = corners.map(|corner| {
            let Vertex { position: p, normal, uv: [u, v] } = corner.vertex;
            let key = [p.x, p.y, p.z, normal.x, normal.y, normal.z, u, v].map(f32::to_bits);
            *self.vertex_ids.entry(key).or_insert_with(|| {
                self.corners.push(corner);
                self.corners.len() as u32 - 1
            })
        });
        self.triangles.push(Triangle { vertices, material });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::tessellate;

    #[test]
    fn a_shard_of_a_flat_face_has_few_triangles() {
        let Shards { geometry, pieces } = fracture(&tessellate::grid([1, 1], 0), 5000, 1, true);
        // The mean cell of random cuts is a quadrilateral, and a prism over that has 12 triangles.
        assert!(geometry.triangles.len() < 15 * pieces.len(), "{}", geometry.triangles.len());
    }

    #[test]
    fn shards_are_watertight_and_cover_the_surface() {
        for (intact, expected_area, count) in [
            (tessellate::grid([1, 1], 0), 1.0, 200),
            (tessellate::sphere(0), 12.54, 200),
            (tessellate::sphere(0), 12.54, 900),
        ] {
            let Shards { geometry, pieces } = fracture(&intact, count, 1, true);
            assert_eq!(pieces.len(), count as usize);
            let mut edges = HashMap::<_, i32>::new();
            let mut volume = 0.0;
            for triangle in geometry.triangles.iter() {
                let piece = pieces.partition_point(|piece| piece.vertices.end <= triangle.vertices[0] as usize);
                let corners @ [a, b, c] = triangle.vertices.map(|index| geometry.vertices[index as usize].position);
                let keys = corners.map(|corner| <[u32; 3]>::from(corner.map(|x| (x + 0.0).to_bits())));
                for corner in 0..3 {
                    *edges.entry((piece, keys[corner], keys[(corner + 1) % 3])).or_default() += 1;
                    *edges.entry((piece, keys[(corner + 1) % 3], keys[corner])).or_default() -= 1;
                }
                volume += f64::from(a.cross(&b).dot(&c)) / 6.0;
            }
            assert!(edges.values().all(|&balance| balance == 0));
            let expected = expected_area * THICKNESS * (expected_area / f64::from(count)).sqrt();
            assert!((volume / expected - 1.0).abs() < 0.05, "{volume}, not {expected}");
        }
    }
}
