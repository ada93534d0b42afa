//! Gives a mesh an inside, by turning its flipped faces round and capping its holes.

use super::{MeshGeometry, Triangle, Vertex};
use crate::math::Vec3;
use std::collections::{BTreeMap, HashMap};

/// A cap bulges by this fraction of its hole's width, so that it never coincides with a face or with another cap.
const BULGE: f32 = 0.005;

/// What closes a mesh. It holds for as long as the mesh has the same triangles, however it deforms.
pub struct Repair {
    /// The mesh's triangles, each wound as its neighbours are.
    triangles: Vec<Triangle>,
    /// Closed loops of edges that have a face on one side only, as vertex indices in those faces' order.
    holes: Vec<Vec<u32>>,
}

/// One face's use of an edge.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HalfEdge {
    /// The lower index comes first.
    vertices: [u32; 2],
    face: usize,
    /// Whether the face passes from the lower index to the higher.
    is_rising: bool,
}

impl Repair {
    /// `None` if the mesh is closed already. Vertices at the same position count as one.
    pub fn find(vertices: &[Vertex], mut triangles: Vec<Triangle>) -> Option<Self> {
        let mut first_at = HashMap::new();
        // Adding zero turns -0 into 0.
        let key = |vertex: &Vertex| <[u32; 3]>::from(vertex.position.map(|x| (x + 0.0).to_bits()));
        let welded =
            Vec::from_iter((0..).zip(vertices).map(|(index, vertex)| *first_at.entry(key(vertex)).or_insert(index)));

        // A face that is stored twice counts once. Its lowest vertex comes first, so that its copies are equal.
        let face_of = |triangle: &Triangle| {
            let [a, b, c] = triangle.vertices.map(|vertex| welded[vertex as usize]);
            [a, b, c].min([b, c, a]).min([c, a, b])
        };
        let mut faces = Vec::from_iter(triangles.iter().map(face_of).filter(|[a, b, c]| a != b && b != c && c != a));
        faces.sort_unstable();
        faces.dedup();

        let edges = sorted_half_edges(&faces);
        let is_flipped = find_flipped(faces.len(), &edges);
        let holes = find_holes(&edges, &is_flipped);
        if holes.is_empty() && !is_flipped.contains(&true) {
            return None;
        }
        for triangle in &mut triangles {
            if faces.binary_search(&face_of(triangle)).is_ok_and(|face| is_flipped[face]) {
                triangle.vertices.reverse();
            }
        }
        Some(Self { triangles, holes })
    }

    /// The triangles, and a fan from the rim of each hole to its centre. The result is never shaded, so only its
    /// positions are meaningful.
    pub fn apply(&self, vertices: &[Vertex]) -> MeshGeometry {
        let mut vertices = vertices.to_vec();
        let mut triangles = self.triangles.clone();
        for (index, rim) in self.holes.iter().enumerate() {
            let position = |vertex: u32| vertices[vertex as usize].position;
            let edges = || rim.iter().zip(rim.iter().cycle().skip(1)).map(|(&from, &to)| [from, to]);
            let centre = rim.iter().map(|&vertex| position(vertex) / rim.len() as f32).sum::<Vec3>();
            let area: Vec3 = edges().map(|[from, to]| (position(from) - centre).cross(&(position(to) - centre))).sum();
            // Where more than two faces meet, the same hole can occur twice in a row. This keeps its caps apart.
            let height = BULGE * (1 + index % 2) as f32 * area.norm().sqrt();
            let apex = centre - height * area.try_normalize(0.0).unwrap_or_default();
            let first = triangles[0];
            let apex_index = vertices.len() as u32;
            triangles.extend(edges().map(|[from, to]| Triangle { vertices: [to, from, apex_index], ..first }));
            let is_finite = apex.iter().all(|x| x.is_finite());
            vertices.push(Vertex { position: if is_finite { apex } else { centre }, ..vertices[0] });
        }
        MeshGeometry { triangles: triangles.into(), vertices: vertices.into(), ..MeshGeometry::default() }
    }
}

/// The uses of each edge come together.
fn sorted_half_edges(faces: &[[u32; 3]]) -> Vec<HalfEdge> {
    let mut edges = Vec::with_capacity(3 * faces.len());
    for (face, &[a, b, c]) in faces.iter().enumerate() {
        for [from, to] in [[a, b], [b, c], [c, a]] {
            edges.push(HalfEdge { vertices: [from.min(to), from.max(to)], face, is_rising: from < to });
        }
    }
    edges.sort_unstable();
    edges
}

/// For each face, whether it is wound against most of its connected surface. Faces that agree pass their shared edge in
/// opposite directions. An edge with more than two faces does not connect them.
fn find_flipped(face_count: usize, edges: &[HalfEdge]) -> Vec<bool> {
    let pairs = || edges.chunk_by(|a, b| a.vertices == b.vertices).filter_map(|uses| uses.as_array::<2>());
    let mut is_flipped = vec![false; face_count];
    if pairs().all(|[a, b]| a.is_rising != b.is_rising) {
        return is_flipped;
    }
    let mut neighbours = vec![Vec::new(); face_count];
    for [a, b] in pairs() {
        let disagree = a.is_rising == b.is_rising;
        neighbours[a.face].push((b.face, disagree));
        neighbours[b.face].push((a.face, disagree));
    }

    let mut is_visited = vec![false; face_count];
    for seed in 0..face_count {
        if std::mem::replace(&mut is_visited[seed], true) {
            continue;
        }
        let mut surface = vec![seed];
        let mut next = 0;
        while let Some(&face) = surface.get(next) {
            for &(neighbour, disagree) in &neighbours[face] {
                if !std::mem::replace(&mut is_visited[neighbour], true) {
                    is_flipped[neighbour] = is_flipped[face] != disagree;
                    surface.push(neighbour);
                }
            }
            next += 1;
        }
        if 2 * surface.iter().filter(|&&face| is_flipped[face]).count() > surface.len() {
            for face in surface {
                is_flipped[face] = !is_flipped[face];
            }
        }
    }
    is_flipped
}

/// The holes that are left once the flipped faces are turned round.
fn find_holes(edges: &[HalfEdge], is_flipped: &[bool]) -> Vec<Vec<u32>> {
    let mut successors = BTreeMap::<u32, Vec<u32>>::new();
    for uses in edges.chunk_by(|a, b| a.vertices == b.vertices) {
        let [low, high] = uses[0].vertices;
        // Uses in opposite directions cancel.
        let excess: i32 = uses.iter().map(|edge| if edge.is_rising != is_flipped[edge.face] { 1 } else { -1 }).sum();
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
                holes.push(std::mem::replace(&mut rim, vec![start]));
            } else {
                rim.push(next);
            }
        }
    }
    holes
}
