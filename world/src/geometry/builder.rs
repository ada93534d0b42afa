//! A mesh as it was authored, and the builder that validates and triangulates it.

use super::{Influence, MeshGeometry, MorphTarget, Triangle, Vertex, triangulate};
use crate::limits::{self, is_within_limits};
use crate::math::{Rgb, area_vector, splat};
use nalgebra::Vector3;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct SourceMesh {
    pub geometry: MeshGeometry,
    pub degenerate_triangles: u64,
    /// Joint weights for each vertex. Empty if the mesh is not skinned.
    pub influences: Arc<[Influence]>,
    pub morph_targets: Arc<[MorphTarget]>,
}

/// Builds a [`SourceMesh`]. Colours, second UVs and influences may be shorter than `vertices`: `finish` pads them with
/// white, zero and no joints.
#[derive(Default)]
pub struct MeshBuilder {
    pub vertices: Vec<Vertex>,
    pub colors: Vec<Rgb>,
    second_uvs: Vec<[f32; 2]>,
    pub influences: Vec<Influence>,
    pub morph_targets: Vec<MorphTarget>,
    pub triangles: Vec<Triangle>,
    degenerate_triangles: u64,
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

    /// Sets the second UV set, starting at vertex `first`.
    pub fn add_second_uvs(&mut self, first: usize, uvs: impl Iterator<Item = [f32; 2]>) {
        for (vertex, uv) in (first..).zip(uvs) {
            self.second_uvs.resize(vertex, [0.0; 2]);
            self.second_uvs.push(if uv.iter().all(is_within_limits) { uv } else { [0.0; 2] });
        }
    }

    fn corner(&self, vertex: u32) -> Result<Vector3<f64>, String> {
        let found = self.vertices.get(vertex as usize).map(|vertex| vertex.position.cast());
        found.ok_or_else(|| format!("a face names vertex {vertex}, and there are only {}", self.vertices.len()))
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

    pub fn finish(mut self) -> SourceMesh {
        let count = self.vertices.len();
        self.colors.resize(if self.colors.is_empty() { 0 } else { count }, splat(1.0));
        self.second_uvs.resize(if self.second_uvs.is_empty() { 0 } else { count }, [0.0; 2]);
        self.influences.resize(if self.influences.is_empty() { 0 } else { count }, Influence::default());
        SourceMesh {
            geometry: MeshGeometry {
                triangles: self.triangles.into(),
                vertices: self.vertices.into(),
                colors: self.colors.into(),
                second_uvs: self.second_uvs.into(),
            },
            degenerate_triangles: self.degenerate_triangles,
            influences: self.influences.into(),
            morph_targets: self.morph_targets.into(),
        }
    }
}

pub fn too_many_triangles() -> String {
    format!("a mesh is past the limit of {} triangles", limits::TRIANGLES)
}
