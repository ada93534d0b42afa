//! Converts OBJ polygons, which index each attribute separately, to an indexed triangle mesh.

use super::normalise::{ATTRIBUTES, Face, Normalised, attribute_statements};
use crate::Diagnostic;
use crate::diagnostic::{RepeatedWarnings, quoted};
use nalgebra::Vector3;
use obj::raw::object::{Polygon, RawObj};
use std::path::Path;
use tandem_world::description::material::DEFAULT_GREY;
use tandem_world::geometry::points::Point;
use tandem_world::geometry::{MeshGeometry, Polygons, SourceMesh, Triangle, Vertex, near_origin, triangulate};
use tandem_world::limits::{self, is_within_limits};
use tandem_world::math::{Rgb, Vec3, area_vector, splat, srgb_to_linear};

/// In place of an index.
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Geometry {
    pub triangles: Vec<Triangle>,
    pub vertices: Vec<Vertex>,
    pub colors: Vec<Rgb>,
    degenerate_triangles: u64,
    polygons: Polygons,
    /// What the positions are relative to.
    pub origin: Vector3<f64>,
    /// The file's `v` statements. `None` where one is invalid.
    pub positions: Vec<Option<Vec3>>,
    /// The index into `positions` of each vertex.
    pub position_indices: Vec<u32>,
}

/// The file's vertex attributes. `None` where one is invalid.
struct Attributes {
    origin: Vector3<f64>,
    positions: Vec<Option<Vec3>>,
    uvs: Vec<Option<[f32; 2]>>,
    normals: Vec<Option<Vec3>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Normal {
    Flat,
    Explicit(u32),
    /// An index into the normal sums, which has one entry for each position and smoothing group.
    Averaged(u32),
}

/// Assigns an index to each distinct (position, key) pair. Few keys share a position, so a linked list per position is
/// faster than a hash map.
struct Welder<K> {
    heads: Vec<u32>,
    /// List nodes: position, key, and the previous entry with the same position.
    entries: Vec<(u32, K, u32)>,
}

impl<K: Copy + PartialEq> Welder<K> {
    /// An unbounded search would be quadratic at the hub of a large fan. A miss only costs a duplicate vertex.
    const MAX_SEARCH: usize = 64;

    fn new(positions: usize) -> Self {
        Self { heads: vec![NONE; positions], entries: Vec::new() }
    }

    fn index(&mut self, position: usize, key: K) -> u32 {
        let mut entry = self.heads[position];
        for _ in 0..Self::MAX_SEARCH {
            match self.entries.get(entry as usize) {
                Some(&(_, known, _)) if known == key => return entry,
                Some(&(.., previous)) => entry = previous,
                None => break,
            }
        }
        self.entries.push((position as u32, key, self.heads[position]));
        self.heads[position] = self.entries.len() as u32 - 1;
        self.heads[position]
    }
}

impl Attributes {
    fn new(text: &str, raw: &RawObj, issues: &mut RepeatedWarnings) -> Self {
        let checked = |vector: Vec3| vector.iter().all(is_within_limits).then_some(vector);
        let mut attributes = Self {
            origin: Vector3::zeros(),
            positions: raw.positions.iter().map(|&(x, y, z, _)| checked(Vec3::new(x, y, z))).collect(),
            uvs: raw
                .tex_coords
                .iter()
                .map(|&(u, v, _)| (is_within_limits(&u) && is_within_limits(&v)).then_some([u, v]))
                .collect(),
            normals: raw.normals.iter().map(|&(x, y, z)| checked(Vec3::new(x, y, z))?.try_normalize(1e-18)).collect(),
        };
        attributes.move_to_near_origin(text);
        let mut warn_invalid = |attribute: usize, message, invalid: &mut dyn Iterator<Item = bool>| {
            for (index, _) in invalid.enumerate().filter(|entry| entry.1) {
                issues.add(message, || {
                    attribute_statements(text, ATTRIBUTES[attribute]).nth(index).map_or(0, |statement| statement.line)
                });
            }
        };
        // If a face does use a bad position, loading fails and this warning is never shown.
        warn_invalid(
            0,
            "a vertex that is not three finite numbers, but that no face uses",
            &mut attributes.positions.iter().map(Option::is_none),
        );
        warn_invalid(
            1,
            "a UV that is not finite numbers, taken as 0 0",
            &mut attributes.uvs.iter().map(Option::is_none),
        );
        warn_invalid(
            2,
            "a normal that is zero or not finite numbers, replaced by its face's",
            &mut attributes.normals.iter().map(Option::is_none),
        );
        attributes
    }

    /// obj-rs has rounded the positions to `f32`, so those at map coordinates are read again.
    fn move_to_near_origin(&mut self, text: &str) {
        self.origin = near_origin(self.positions.iter().flatten().map(|position| position.cast()));
        if self.origin == Vector3::zeros() {
            return;
        }
        for (position, statement) in self.positions.iter_mut().zip(attribute_statements(text, "v")) {
            if let Some(position) = position {
                let precise = statement.words().map(|word| word.parse().unwrap_or(0.0));
                *position = (Vector3::from_iterator(precise) - self.origin).cast();
            }
        }
    }
}

/// Collects each corner's position, UV and normal indices.
fn read_corners(polygon: &Polygon, corners: &mut Vec<(usize, Option<usize>, Option<usize>)>) {
    corners.clear();
    match polygon {
        Polygon::P(all) => corners.extend(all.iter().map(|&position| (position, None, None))),
        Polygon::PT(all) => corners.extend(all.iter().map(|&(position, uv)| (position, Some(uv), None))),
        Polygon::PN(all) => corners.extend(all.iter().map(|&(position, normal)| (position, None, Some(normal)))),
        Polygon::PTN(all) => {
            corners.extend(all.iter().map(|&(position, uv, normal)| (position, Some(uv), Some(normal))))
        }
    }
}

fn bad_position(path: &Path, text: &str, position: usize, face: &Face) -> Diagnostic {
    let (line, arguments) = attribute_statements(text, "v")
        .nth(position)
        .map_or((face.line, String::new()), |v| (v.line, quoted(v.arguments().trim())));
    let limit = limits::MAGNITUDE;
    let face = face.line;
    Diagnostic::at_line(
        path,
        line,
        format!(
            "the vertex {arguments} is not three finite numbers within {limit:e}, and the face on line {face} uses it"
        ),
    )
}

impl Geometry {
    /// Triangulates the faces, welds their corners into vertices, and computes normals for smoothing groups.
    pub(super) fn build(
        path: &Path,
        text: &str,
        raw: &RawObj,
        file: &Normalised,
        issues: &mut RepeatedWarnings,
    ) -> Result<Self, Diagnostic> {
        let attributes = Attributes::new(text, raw, issues);
        let mut geometry = Self::default();
        let mut vertices = Welder::new(raw.positions.len());
        let mut smoothed = Welder::new(raw.positions.len());
        let mut normal_sums: Vec<Vector3<f64>> = Vec::new();
        let mut corners = Vec::new();
        let mut points = Vec::new();
        let mut indices = Vec::new();
        let mut triangles = Vec::new();
        for (polygon, face) in raw.polygons.iter().zip(&file.faces) {
            read_corners(polygon, &mut corners);
            let has_normals =
                corners.iter().all(|corner| corner.2.is_some_and(|normal| attributes.normals[normal].is_some()));
            points.clear();
            indices.clear();
            for &(position, uv, normal) in &corners {
                points.push(
                    attributes.positions[position].ok_or_else(|| bad_position(path, text, position, face))?.cast(),
                );
                let normal = match (normal, face.smoothing_group) {
                    (Some(normal), _) if has_normals => Normal::Explicit(normal as u32),
                    (_, 0) => Normal::Flat,
                    (_, group) => Normal::Averaged(smoothed.index(position, group)),
                };
                indices.push(vertices.index(position, (uv.map(|uv| uv as u32), normal)));
            }

            triangulate(&points, &mut triangles);
            geometry.degenerate_triangles += (corners.len() - 2 - triangles.len()) as u64;
            if triangles.is_empty() {
                issues.add("a face with no area, skipped", || face.line);
            }
            geometry.polygons.add(&indices, geometry.triangles.len()..geometry.triangles.len() + triangles.len());
            normal_sums.resize(smoothed.entries.len(), Vector3::zeros());
            for &triangle @ [a, b, c] in &triangles {
                geometry
                    .triangles
                    .push(Triangle { vertices: triangle.map(|corner| indices[corner]), material: face.material });
                for rotated in [[a, b, c], [b, c, a], [c, a, b]] {
                    if let (_, Normal::Averaged(sum)) = vertices.entries[indices[rotated[0]] as usize].1 {
                        normal_sums[sum as usize] += weighted_normal(rotated.map(|corner| points[corner]));
                    }
                }
            }
        }

        let vertex = |&(position, (uv, normal), _): &(u32, (Option<u32>, Normal), u32)| Vertex {
            position: attributes.positions[position as usize].unwrap_or(splat(0.0)),
            uv: uv.and_then(|uv| attributes.uvs[uv as usize]).unwrap_or_default(),
            normal: match normal {
                Normal::Flat => None,
                Normal::Explicit(index) => attributes.normals[index as usize],
                Normal::Averaged(sum) => normal_sums[sum as usize].try_normalize(1e-9).map(|unit| unit.cast()),
            }
            .unwrap_or(splat(0.0)),
        };
        geometry.vertices = vertices.entries.iter().map(vertex).collect();
        geometry.colors = vertex_colors(&file.colors, vertices.entries.iter().map(|entry| entry.0 as usize));
        geometry.position_indices = vertices.entries.iter().map(|entry| entry.0).collect();
        geometry.positions = attributes.positions;
        geometry.origin = attributes.origin;
        Ok(geometry)
    }

    pub fn move_origin_to(&mut self, origin: Vector3<f64>) {
        let shift = (std::mem::replace(&mut self.origin, origin) - origin).cast::<f32>();
        let in_vertices = self.vertices.iter_mut().map(|vertex| &mut vertex.position);
        for position in in_vertices.chain(self.positions.iter_mut().flatten()) {
            *position += shift;
        }
    }

    /// For a file with no faces: its positions as a point cloud.
    pub(super) fn points(&self, file: &Normalised) -> Vec<Point> {
        let colors = vertex_colors(&file.colors, 0..self.positions.len());
        let point = |(index, position): (usize, &Option<Vec3>)| {
            Some(Point { position: (*position)?, normal: splat(0.0), color: colors.get(index).copied() })
        };
        self.positions.iter().enumerate().filter_map(point).collect()
    }

    pub fn into_mesh(self) -> SourceMesh {
        let triangles = self.triangles.into();
        let vertices = self.vertices.into();
        let colors = self.colors.into();
        SourceMesh {
            geometry: MeshGeometry { triangles, vertices, colors, ..MeshGeometry::default() },
            origin: self.origin,
            polygons: self.polygons.into(),
            degenerate_triangles: self.degenerate_triangles,
            ..SourceMesh::default()
        }
    }
}

/// The triangle's normal, weighted by its angle at the first corner, so that the sum does not depend on the
/// triangulation.
fn weighted_normal(corners @ [a, b, c]: [Vector3<f64>; 3]) -> Vector3<f64> {
    let area = area_vector(corners);
    area.try_normalize(0.0).map_or(Vector3::zeros(), |normal| normal * area.norm().atan2((b - a).dot(&(c - a))))
}

/// Converts vertex colours to linear. Scanners write sRGB, from 0 to 1 or from 0 to 255.
fn vertex_colors(colors: &[Option<[f32; 3]>], positions: impl Iterator<Item = usize>) -> Vec<Rgb> {
    if colors.is_empty() {
        return Vec::new();
    }
    let white = if colors.iter().flatten().flatten().any(|&channel| channel > 2.0) { 255.0 } else { 1.0 };
    let linear = |color: [f32; 3]| color.map(|channel| srgb_to_linear((channel / white).clamp(0.0, 1.0))).into();
    positions.map(|position| colors.get(position).copied().flatten().map_or(splat(DEFAULT_GREY), linear)).collect()
}
