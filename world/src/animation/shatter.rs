//! Breaks a surface into solid shards: it is cut by random planes, and each piece is given a back and a rim.

use super::dice::Dice;
use crate::mesh::Surfaces;
use nalgebra::Vector3;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use tandem_kernels::math::{Rgb, Vec3, splat};
use tandem_kernels::scene::{Triangle, Vertex};

/// Of the side of a square with a mean piece's area, or a 50th of the whole if there are fewer pieces.
const THICKNESS: f64 = 0.12;

pub struct Shards {
    pub surfaces: Surfaces,
    pub pieces: Vec<Piece>,
}

pub struct Piece {
    pub vertices: Range<usize>,
    pub centre: Vector3<f64>,
    /// The sum of its outer faces' normals, by area.
    pub facing: Vector3<f64>,
}

#[derive(Clone, Copy)]
struct Corner {
    vertex: Vertex,
    color: Rgb,
}

#[derive(Clone, Copy)]
struct Face {
    corners: [Corner; 3],
    material: u32,
}

impl Corner {
    fn point(&self) -> Vector3<f64> {
        self.vertex.position.cast()
    }

    /// Adding zero makes both zeros one.
    fn place(&self) -> [u32; 3] {
        self.vertex.position.map(|x| (x + 0.0).to_bits()).into()
    }

    fn towards(&self, other: &Self, along: f32) -> Self {
        let (a, b) = (self.vertex, other.vertex);
        let mix = |a: Vec3, b: Vec3| a + (b - a) * along;
        let uv = [0, 1].map(|i| a.uv[i] + (b.uv[i] - a.uv[i]) * along);
        let vertex = Vertex { position: mix(a.position, b.position), normal: mix(a.normal, b.normal), uv };
        Self { vertex, color: mix(self.color, other.color) }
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

pub fn shatter(whole: &Surfaces, pieces: u32, dice: Dice) -> Shards {
    let corner = |index: u32| Corner {
        vertex: whole.vertices[index as usize],
        color: whole.colors.get(index as usize).copied().unwrap_or_default(),
    };
    let face = |triangle: &Triangle| Face { corners: triangle.vertices.map(corner), material: triangle.material };
    let faces: Vec<_> = whole.triangles.iter().map(face).filter(|face| face.area_vector().norm() > 0.0).collect();
    let thickness = THICKNESS * (area(&faces) / f64::from(pieces.max(50))).sqrt();
    let parts = split(faces, pieces, dice);
    let solids: Vec<_> = parts.par_iter().map(|faces| Solid::new(faces, thickness)).collect();

    let (mut triangles, mut corners, mut pieces) = (Vec::new(), Vec::<Corner>::new(), Vec::new());
    for (solid, faces) in solids.into_iter().zip(&parts) {
        let first = corners.len();
        let moved =
            |triangle: Triangle| Triangle { vertices: triangle.vertices.map(|at| at + first as u32), ..triangle };
        triangles.extend(solid.triangles.into_iter().map(moved));
        let centre = solid.corners.iter().map(Corner::point).sum::<Vector3<f64>>() / solid.corners.len() as f64;
        corners.extend(solid.corners);
        pieces.push(Piece {
            vertices: first..corners.len(),
            centre,
            facing: faces.iter().map(Face::area_vector).sum(),
        });
    }
    let colors = corners.iter().map(|corner| corner.color).filter(|_| !whole.colors.is_empty()).collect();
    let vertices = corners.iter().map(|corner| corner.vertex).collect();
    Shards { surfaces: Surfaces { triangles: triangles.into(), vertices, colors, ..Surfaces::default() }, pieces }
}

/// None of the parts is empty.
fn split(faces: Vec<Face>, pieces: u32, mut dice: Dice) -> Vec<Vec<Face>> {
    if pieces <= 1 || faces.is_empty() {
        return Vec::from_iter(Some(faces).filter(|faces| !faces.is_empty()));
    }
    let (point, normal) = choose_plane(&faces, &mut dice);
    let mut sides = [Vec::new(), Vec::new()];
    faces.into_iter().for_each(|face| cut(face, |corner| (corner.point() - point).dot(&normal), &mut sides));
    let [below, above] = sides;
    let share = area(&below) / (area(&below) + area(&above));
    let early = ((share * f64::from(pieces)).round() as u32).clamp(1, pieces - 1);
    let other_dice = dice.fork();
    let (mut parts, rest) = rayon::join(|| split(below, early, dice), || split(above, pieces - early, other_dice));
    parts.extend(rest);
    parts
}

/// Half-way between two points of the surface, the furthest apart of a few, which keeps the pieces compact.
fn choose_plane(faces: &[Face], dice: &mut Dice) -> (Vector3<f64>, Vector3<f64>) {
    let mut total = 0.0;
    let totals: Vec<_> = (faces.iter().map(|face| face.area_vector().norm()))
        .map(|area| {
            total += area;
            total
        })
        .collect();
    let mut point = || {
        let target = dice.number() * total;
        let [a, b, c] = faces[totals.partition_point(|&sum| sum < target)].corners.map(|corner| corner.point());
        a.lerp(&b.lerp(&c, dice.number()), dice.number().sqrt())
    };
    let pairs = [(); 4].map(|()| (point(), point())).map(|(a, b)| (0.5 * (a + b), b - a));
    pairs.into_iter().fold(pairs[0], |best, pair| if pair.1.norm() > best.1.norm() { pair } else { best })
}

/// Adds the parts of a face that are below and above a plane to those sides.
fn cut(face: Face, height: impl Fn(&Corner) -> f64, sides: &mut [Vec<Face>; 2]) {
    let side = |corner: &Corner| usize::from(height(corner) > 0.0);
    let [a, b, c] = face.corners;
    let [lone, b, c] = match (side(&a) == side(&b), side(&a) == side(&c)) {
        (true, true) => return sides[side(&a)].push(face),
        (true, false) => [c, a, b],
        (false, true) => [b, c, a],
        (false, false) => [a, b, c],
    };
    // Always measured from below, so that both faces of an edge get the very same point.
    let crossing = |other: &Corner| {
        let (from, to) = if side(other) == 1 { (&lone, other) } else { (other, &lone) };
        from.towards(to, (height(from) / (height(from) - height(to))) as f32)
    };
    let (ab, ac) = (crossing(&b), crossing(&c));
    for (side, corners) in [(side(&lone), [lone, ab, ac]), (side(&b), [ab, b, c]), (side(&b), [ab, c, ac])] {
        let [a, b, c] = corners.map(|corner| corner.place());
        sides[side].extend((a != b && b != c && c != a).then_some(Face { corners, ..face }));
    }
}

#[derive(Default)]
struct Solid {
    triangles: Vec<Triangle>,
    corners: Vec<Corner>,
    known: HashMap<[u32; 8], u32>,
}

impl Solid {
    fn new(faces: &[Face], thickness: f64) -> Self {
        let edges_of = |face: &Face| [0, 1, 2].map(|at| [face.corners[at], face.corners[(at + 1) % 3]]);
        let (mut outwards, mut edges) = (HashMap::<_, Vector3<f64>>::new(), HashSet::new());
        for face in faces {
            for [from, to] in edges_of(face) {
                *outwards.entry(from.place()).or_default() += face.area_vector();
                edges.insert([from.place(), to.place()]);
            }
        }
        let behind = |corner: Corner| {
            let inwards = outwards[&corner.place()].try_normalize(0.0).unwrap_or_default() * -thickness;
            let (position, normal) = ((corner.point() + inwards).cast(), -corner.vertex.normal);
            Corner { vertex: Vertex { position, normal, ..corner.vertex }, ..corner }
        };
        let flat = |corner: Corner| Corner { vertex: Vertex { normal: splat(0.0), ..corner.vertex }, ..corner };
        let mut solid = Self::default();
        for face @ &Face { corners: [a, b, c], material } in faces {
            solid.add([a, b, c], material);
            solid.add([c, b, a].map(behind), material);
            for [from, to] in
                edges_of(face).into_iter().filter(|[from, to]| !edges.contains(&[to.place(), from.place()]))
            {
                solid.add([to, from, behind(from)].map(flat), material);
                solid.add([to, behind(from), behind(to)].map(flat), material);
            }
        }
        Self { known: HashMap::new(), ..solid }
    }

    fn add(&mut self, corners: [Corner; 3], material: u32) {
        let vertices = corners.map(|corner| {
            let Vertex { position: at, normal, uv: [u, v] } = corner.vertex;
            let key = [at.x, at.y, at.z, normal.x, normal.y, normal.z, u, v].map(f32::to_bits);
            *self.known.entry(key).or_insert_with(|| {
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
    use crate::shapes;

    #[test]
    fn shards_are_closed_and_together_are_the_whole_surface() {
        for (whole, expected_area) in [(shapes::grid([1, 1], 0), 1.0), (shapes::sphere(0), 12.54)] {
            let Shards { surfaces, pieces } = shatter(&whole, 200, Dice::new(1));
            assert_eq!(pieces.len(), 200);
            let (mut edges, mut volume) = (HashMap::<_, i32>::new(), 0.0);
            for triangle in surfaces.triangles.iter() {
                let piece = pieces.partition_point(|piece| piece.vertices.end <= triangle.vertices[0] as usize);
                let corners @ [a, b, c] = triangle.vertices.map(|at| surfaces.vertices[at as usize].position);
                let places = corners.map(|corner| <[u32; 3]>::from(corner.map(|x| (x + 0.0).to_bits())));
                for at in 0..3 {
                    *edges.entry((piece, places[at], places[(at + 1) % 3])).or_default() += 1;
                    *edges.entry((piece, places[(at + 1) % 3], places[at])).or_default() -= 1;
                }
                volume += f64::from(a.cross(&b).dot(&c)) / 6.0;
            }
            assert!(edges.values().all(|&balance| balance == 0));
            let expected = expected_area * THICKNESS * (expected_area / 200.0f64).sqrt();
            assert!((volume / expected - 1.0).abs() < 0.05, "{volume}, not {expected}");
        }
    }
}
