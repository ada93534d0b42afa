//! A mesh as it was authored, and the builder that validates and triangulates it.

use super::points::PointCount;
use super::{Influence, MeshGeometry, MorphTarget, Triangle, TriangleTangents, Vertex, tangents, triangulate};
use crate::limits::{self, is_within_limits};
use crate::math::{Rgb, area_vector, splat};
use nalgebra::Vector3;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct SourceMesh {
    pub geometry: MeshGeometry,
    /// What its positions are relative to: see [`near_origin`](super::near_origin).
    pub origin: Vector3<f64>,
    pub degenerate_triangles: u64,
    pub points: PointCount,
    pub polygons: Arc<Polygons>,
    /// Joint weights for each vertex. Empty if the mesh is not skinned.
    pub influences: Arc<[Influence]>,
    pub morph_targets: Arc<[MorphTarget]>,
}

/// The faces that have more than three corners, which Catmull-Clark subdivision needs whole.
#[derive(Default)]
pub struct Polygons {
    /// The triangles that each became, and its number of corners.
    faces: Vec<(Range<u32>, u32)>,
    corners: Vec<u32>,
}

impl Polygons {
    pub fn add(&mut self, corners: &[u32], triangles: Range<usize>) {
        if corners.len() > 3 && !triangles.is_empty() {
            self.faces.push((triangles.start as u32..triangles.end as u32, corners.len() as u32));
            self.corners.extend_from_slice(corners);
        }
    }
}

impl SourceMesh {
    /// Calls `visit` with the vertex indices and the material of each face, as it was before triangulation.
    pub fn for_each_face(&self, mut visit: impl FnMut(&[u32], u32)) {
        let mut polygons = self.polygons.faces.iter().peekable();
        let mut corners = &self.polygons.corners[..];
        let mut index = 0;
        while let Some(triangle) = self.geometry.triangles.get(index as usize) {
            if let Some((triangles, count)) = polygons.next_if(|(triangles, _)| triangles.start == index) {
                visit(corners.split_off(..*count as usize).unwrap_or_default(), triangle.material);
                index = triangles.end;
            } else {
                visit(&triangle.vertices, triangle.material);
                index += 1;
            }
        }
    }
}

/// Builds a [`SourceMesh`]. Only some of its vertices need have an attribute: the others get white, zero or no joints.
#[derive(Default)]
pub struct MeshBuilder {
    pub origin: Vector3<f64>,
    pub vertices: Vec<Vertex>,
    colors: Vec<Rgb>,
    alphas: Vec<f32>,
    extra_uv_sets: Vec<Vec<[f32; 2]>>,
    tangents: Vec<[f32; 4]>,
    pub influences: Vec<Influence>,
    pub morph_targets: Vec<MorphTarget>,
    pub triangles: Vec<Triangle>,
    polygons: Polygons,
    pub(super) points: PointCount,
    degenerate_triangles: u64,
}

/// Sets an attribute from vertex `first` on. Without any values it stays absent.
fn set_from<T: Clone>(attribute: &mut Vec<T>, first: usize, values: impl IntoIterator<Item = T>, default: T) {
    for (vertex, value) in (first..).zip(values) {
        attribute.resize(vertex, default.clone());
        attribute.push(value);
    }
}

/// Gives an attribute a value for each of `count` vertices, unless it is absent.
fn padded<T: Clone>(mut attribute: Vec<T>, count: usize, default: T) -> Vec<T> {
    attribute.resize(if attribute.is_empty() { 0 } else { count }, default);
    attribute
}

impl MeshBuilder {
    /// Adds a vertex. An invalid position is an error, while an invalid normal or UV becomes zero.
    pub fn add_vertex(&mut self, position: [f32; 3], normal: [f32; 3], uv: [f32; 2]) -> Result<(), String> {
        if !position.iter().all(is_within_limits) {
            return Err(format!(
                "the position {position:?} is not finite, or is past the limit of {:e}",
                limits::MAGNITUDE
            ));
        }
        if self.vertices.len() >= 3 * limits::TRIANGLES {
            return Err(too_many_triangles());
        }
        let normal = Vector3::from(normal).try_normalize(1e-18).filter(|normal| normal.iter().all(is_within_limits));
        let uv = if uv.iter().all(is_within_limits) { uv } else { [0.0; 2] };
        self.vertices.push(Vertex { position: position.into(), normal: normal.unwrap_or_default(), uv });
        Ok(())
    }

    /// Sets vertex colours, from vertex `first` on. Like the other attributes, they must be set in order of vertex.
    pub fn set_colors(&mut self, first: usize, colors: impl IntoIterator<Item = Rgb>) {
        set_from(&mut self.colors, first, colors, splat(1.0));
    }

    pub fn set_alphas(&mut self, first: usize, alphas: impl IntoIterator<Item = f32>) {
        set_from(&mut self.alphas, first, alphas, 1.0);
    }

    /// `set` counts from 1, the set after the vertices' own.
    pub fn set_uvs(&mut self, set: usize, first: usize, uvs: impl IntoIterator<Item = [f32; 2]>) {
        self.extra_uv_sets.resize(self.extra_uv_sets.len().max(set), Vec::new());
        let checked = uvs.into_iter().map(|uv| if uv.iter().all(is_within_limits) { uv } else { [0.0; 2] });
        set_from(&mut self.extra_uv_sets[set - 1], first, checked, [0.0; 2]);
    }

    /// Each is a direction and a handedness, as in glTF.
    pub fn set_tangents(&mut self, first: usize, tangents: impl IntoIterator<Item = [f32; 4]>) {
        set_from(&mut self.tangents, first, tangents, [0.0; 4]);
    }

    /// The vertex that a face names.
    pub fn vertex(&self, index: u32) -> Result<Vertex, String> {
        let found = self.vertices.get(index as usize).copied();
        found.ok_or_else(|| format!("a face names vertex {index}, and there are only {}", self.vertices.len()))
    }

    fn corner(&self, index: u32) -> Result<Vector3<f64>, String> {
        Ok(self.vertex(index)?.position.cast())
    }

    /// Triangulates and adds a polygon. Degenerate triangles are counted and dropped.
    pub fn add_face(&mut self, corners: &[u32], material: u32) -> Result<(), String> {
        let before = self.triangles.len();
        match *corners {
            [] | [_] | [_, _] => return Ok(()),
            [a, b, c] if area_vector([self.corner(a)?, self.corner(b)?, self.corner(c)?]) == Vector3::zeros() => {}
            [a, b, c] => self.triangles.push(Triangle { vertices: [a, b, c], material }),
            _ if corners.len() > limits::FACE_CORNERS => {
                return Err(format!("a face is past the limit of {} corners", limits::FACE_CORNERS));
            }
            _ => {
                let points = corners.iter().map(|&corner| self.corner(corner));
                let mut triangles = Vec::new();
                triangulate(&points.collect::<Result<Vec<_>, _>>()?, &mut triangles);
                self.triangles.extend(
                    triangles
                        .iter()
                        .map(|triangle| Triangle { vertices: triangle.map(|index| corners[index]), material }),
                );
                self.polygons.add(corners, before..self.triangles.len());
            }
        }
        self.degenerate_triangles += (corners.len() - 2 - (self.triangles.len() - before)) as u64;
        if self.triangles.len() > limits::TRIANGLES { Err(too_many_triangles()) } else { Ok(()) }
    }

    /// Guesses whether the triangles from `first` on form a closed surface, by whether their area vectors cancel.
    pub fn is_closed(&self, first: usize) -> bool {
        let area = |triangle: &Triangle| {
            area_vector(triangle.vertices.map(|index| self.vertices[index as usize].position.cast()))
        };
        let areas = self.triangles[first..].iter().map(area);
        areas.clone().sum::<Vector3<f64>>().norm() < 1e-3 * areas.map(|area| area.norm()).sum::<f64>()
    }

    /// Makes the triangles from `first` on emit from both sides by adding reversed copies, since emitters are
    /// one-sided. A closed surface is left alone.
    pub fn add_back_faces(&mut self, first: usize) {
        if self.is_closed(first) {
            return;
        }
        for index in first..self.triangles.len() {
            let Triangle { vertices: [a, b, c], material } = self.triangles[index];
            self.triangles.push(Triangle { vertices: [a, c, b], material });
        }
    }

    fn triangle_tangents(&self, triangle: &Triangle) -> TriangleTangents {
        let stored = triangle.vertices.map(|vertex| self.tangents.get(vertex as usize).copied().unwrap_or_default());
        let vertices = triangle.vertices.map(|vertex| &self.vertices[vertex as usize]);
        tangents::encode(vertices, stored.map(|[x, y, z, _]| Vector3::new(x, y, z)), stored[0][3])
    }

    pub fn finish(mut self) -> SourceMesh {
        let count = self.vertices.len();
        let with_tangents = if self.tangents.is_empty() { &[] } else { &self.triangles[..] };
        let tangents = with_tangents.iter().map(|triangle| self.triangle_tangents(triangle)).collect();
        while self.extra_uv_sets.pop_if(|uvs| uvs.is_empty()).is_some() {}
        for uvs in &mut self.extra_uv_sets {
            uvs.resize(count, [0.0; 2]);
        }
        SourceMesh {
            geometry: MeshGeometry {
                triangles: self.triangles.into(),
                vertices: self.vertices.into(),
                colors: padded(self.colors, count, splat(1.0)).into(),
                alphas: padded(self.alphas, count, 1.0).into(),
                extra_uvs: self.extra_uv_sets.concat().into(),
                tangents,
            },
            origin: self.origin,
            degenerate_triangles: self.degenerate_triangles,
            points: self.points,
            polygons: self.polygons.into(),
            influences: padded(self.influences, count, Influence::default()).into(),
            morph_targets: self.morph_targets.into(),
        }
    }
}

pub fn too_many_triangles() -> String {
    format!("a mesh is past the limit of {} triangles", limits::TRIANGLES)
}
