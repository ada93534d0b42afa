//! Turns a PLY file's vertices and faces into a mesh.

use super::syntax::{Body, Element, Property};
use crate::asset::{point_cloud, saturate};
use nalgebra::Vector3;
use tandem_world::geometry::points::Point;
use tandem_world::geometry::{MeshBuilder, SourceMesh, near_origin};
use tandem_world::limits;
use tandem_world::math::{Rgb, srgb_to_linear};
use tandem_world::memory::MemoryBudget;

/// The accepted names for each number of a record.
const FIELDS: [&[&str]; 13] = [
    &["x"],
    &["y"],
    &["z"],
    &["nx", "normal_x"],
    &["ny", "normal_y"],
    &["nz", "normal_z"],
    &["s", "u", "texture_u", "texture_s"],
    &["t", "v", "texture_v", "texture_t"],
    &["red", "diffuse_red", "r", "f_dc_0"],
    &["green", "diffuse_green", "g", "f_dc_1"],
    &["blue", "diffuse_blue", "b", "f_dc_2"],
    &["alpha", "diffuse_alpha"],
    &["texnumber"],
];
// Indices into `FIELDS`.
const U: usize = 6;
const RED: usize = 8;
const ALPHA: usize = 11;
const TEXTURE: usize = 12;

/// The -1 that ends a triangle strip.
const STRIP_END: u32 = u32::MAX;
/// A Gaussian splat stores its colour, less a half, as the coefficient of this constant spherical harmonic.
const SPHERICAL_HARMONIC_0: f64 = 0.282_094_8;

/// One record of an element.
#[derive(Clone, Default)]
struct Record {
    /// Indexed like [`FIELDS`].
    numbers: [f64; FIELDS.len()],
    /// In sRGB, relative to the white of its type.
    color: Option<Rgb>,
    alpha: Option<f32>,
    corners: Vec<u32>,
    /// `u` and `v` for each corner.
    corner_uvs: Vec<f32>,
}

struct SourceVertex {
    position: Vector3<f64>,
    normal: [f32; 3],
    uv: [f32; 2],
}

#[derive(Default)]
pub struct Contents {
    pub has_uvs: bool,
    has_faces: bool,
    texture_count: usize,
    vertices: Vec<SourceVertex>,
    colors: Vec<Rgb>,
    alphas: Vec<f32>,
    /// It gets its vertices once they have all been read, since their origin depends on them all.
    mesh: MeshBuilder,
    /// Faces that precede the vertices.
    deferred_faces: Vec<Record>,
}

impl Record {
    fn read(&mut self, element: &Element, fields: &[Option<usize>], body: &mut Body) -> Result<(), String> {
        self.corners.clear();
        self.corner_uvs.clear();
        for (Property { name, length_type, scalar }, field) in element.properties.iter().zip(fields) {
            let Some(length_type) = *length_type else {
                let number = body.number(*scalar)?;
                match *field {
                    Some(field @ RED..ALPHA) if name.starts_with("f_dc") => {
                        self.numbers[field] = (0.5 + SPHERICAL_HARMONIC_0 * number).min(1.0)
                    }
                    Some(field @ RED..=ALPHA) => self.numbers[field] = number / f64::from(scalar.white()),
                    Some(field) => self.numbers[field] = number,
                    None => {}
                }
                continue;
            };
            for _ in 0..body.index(length_type)? {
                match name.as_str() {
                    "vertex_indices" if element.name == "tristrips" => {
                        let index = body.number(*scalar)?;
                        self.corners.push(if index < 0.0 { STRIP_END } else { index as u32 })
                    }
                    "vertex_indices" | "vertex_index" if element.name == "face" => {
                        self.corners.push(body.index(*scalar)?)
                    }
                    "texcoord" => self.corner_uvs.push(body.number(*scalar)? as f32),
                    _ => _ = body.number(*scalar)?,
                }
            }
        }
        self.color = fields.contains(&Some(RED)).then(|| Rgb::from_fn(|index, _| self.numbers[RED + index] as f32));
        self.alpha = fields.contains(&Some(ALPHA)).then(|| self.numbers[ALPHA] as f32);
        Ok(())
    }
}

/// The factor that brings channels to the range 0 to 1, given the highest of them. Some programs write 0 to 255 whatever
/// the type: as a float that is far above white, and in 16 bits all but black.
fn channel_scale(highest: f32) -> f32 {
    const BYTE_IN_16_BITS: f32 = 255.0 / 65_535.0;
    if highest > 2.0 {
        1.0 / 255.0
    } else if highest <= BYTE_IN_16_BITS && highest != 1.0 / 255.0 {
        1.0 / BYTE_IN_16_BITS
    } else {
        1.0
    }
}

fn to_linear(color: Rgb, scale: f32) -> Rgb {
    color.map(|channel| srgb_to_linear(saturate(channel * scale)))
}

/// Moves the vertices that no face uses onto one that is used, so that they do not count towards the bounds.
fn gather_unused_vertices(mesh: &mut MeshBuilder) {
    let Some(first) = mesh.triangles.first() else { return };
    let position = mesh.vertices[first.vertices[0] as usize].position;
    let mut is_used = vec![false; mesh.vertices.len()];
    for vertex in mesh.triangles.iter().flat_map(|triangle| triangle.vertices) {
        is_used[vertex as usize] = true;
    }
    for (vertex, _) in mesh.vertices.iter_mut().zip(is_used).filter(|&(_, is_used)| !is_used) {
        vertex.position = position;
    }
}

impl Contents {
    pub fn new(elements: &[Element], texture_count: usize) -> Self {
        let is_face = |element: &Element| matches!(element.name.as_str(), "face" | "tristrips") && element.count > 0;
        let is_uv = |property: &Property| property.name == "texcoord" || FIELDS[U].contains(&property.name.as_str());
        let has_uvs = elements.iter().flat_map(|element| &element.properties).any(is_uv);
        Self { has_uvs, has_faces: elements.iter().any(is_face), texture_count, ..Self::default() }
    }

    /// Reads all records of an element. An error includes the record's index.
    pub fn read(&mut self, element: &Element, body: &mut Body) -> Result<(), (u64, String)> {
        let field_of = |property: &Property| FIELDS.iter().position(|names| names.contains(&property.name.as_str()));
        let fields = Vec::from_iter(element.properties.iter().map(field_of));
        let is_vertex = element.name == "vertex";
        if is_vertex && !(0..3).all(|axis| fields.contains(&Some(axis))) {
            return Err((0, "it needs `x`, `y` and `z`".into()));
        }
        let mut record = Record::default();
        for index in 0..element.count {
            let added = record.read(element, &fields, body).and_then(|()| match element.name.as_str() {
                "vertex" => self.add_vertex(&record),
                "face" => self.add_face(&record),
                "tristrips" => self.add_strips(&record.corners),
                _ => Ok(()),
            });
            added.map_err(|why| (index, why))?;
        }
        if is_vertex {
            self.store_vertices().map_err(|why| (0, why))?;
        }
        Ok(())
    }

    fn add_vertex(&mut self, record: &Record) -> Result<(), String> {
        let [x, y, z, nx, ny, nz, u, v, ..] = record.numbers;
        // A point cloud may mark a missing point as not a number.
        if self.has_faces && ![x, y, z].iter().all(|coordinate| coordinate.abs() <= limits::MAGNITUDE) {
            return Err(format!(
                "the position {:?} is not finite, or is past the limit of {:e}",
                [x, y, z],
                limits::MAGNITUDE
            ));
        }
        let normal = [nx, ny, nz].map(|number| number as f32);
        self.vertices.push(SourceVertex { position: Vector3::new(x, y, z), normal, uv: [u as f32, v as f32] });
        self.colors.extend(record.color);
        self.alphas.extend(record.alpha);
        Ok(())
    }

    fn store_vertices(&mut self) -> Result<(), String> {
        self.mesh.origin = near_origin(self.vertices.iter().map(|vertex| vertex.position));
        let scale = channel_scale(self.colors.iter().map(|color| color.max()).fold(0.0, f32::max));
        self.colors.iter_mut().for_each(|color| *color = to_linear(*color, scale));
        let scale = channel_scale(self.alphas.iter().copied().fold(0.0, f32::max));
        self.alphas.iter_mut().for_each(|alpha| *alpha = saturate(*alpha * scale));
        // Many programs write an alpha that they do not use, as all 1 or all 0.
        if self.alphas.iter().all(|&alpha| alpha > 0.999) || self.alphas.iter().all(|&alpha| alpha == 0.0) {
            self.alphas.clear();
        }
        if self.has_faces {
            self.mesh.set_colors(0, self.colors.iter().copied());
            self.mesh.set_alphas(0, self.alphas.iter().copied());
            for SourceVertex { position, normal, uv } in std::mem::take(&mut self.vertices) {
                self.mesh.add_vertex((position - self.mesh.origin).cast().into(), normal, uv)?;
            }
        }
        Ok(())
    }

    fn add_face(&mut self, face: &Record) -> Result<(), String> {
        if self.mesh.vertices.is_empty() {
            self.deferred_faces.push(face.clone());
            return Ok(());
        }
        let material = (face.numbers[TEXTURE] as usize).min(self.texture_count.saturating_sub(1)) as u32;
        let has_own_uvs = !face.corner_uvs.is_empty() && face.corner_uvs.len() == 2 * face.corners.len();
        if !has_own_uvs && face.color.is_none() {
            return self.mesh.add_face(&face.corners, material);
        }
        // A face with its own UVs or colour needs its own vertices.
        let first = self.mesh.vertices.len();
        for (corner, &index) in face.corners.iter().enumerate() {
            let vertex = self.mesh.vertex(index)?;
            let uv = if has_own_uvs { face.corner_uvs.as_chunks().0[corner] } else { vertex.uv };
            self.mesh.add_vertex(vertex.position.into(), vertex.normal.into(), uv)?;
            // MeshLab gives faces a plain white when the vertices have the colours.
            let own_color = face.color.map(|color| to_linear(color, channel_scale(color.max().max(1.0))));
            let own_color = own_color.filter(|color| color.min() < 1.0 || self.colors.is_empty());
            self.mesh.set_colors(first + corner, own_color.or(self.colors.get(index as usize).copied()));
            let own_alpha = face.alpha.filter(|&alpha| alpha > 0.0 && alpha < 1.0);
            self.mesh.set_alphas(first + corner, own_alpha.or(self.alphas.get(index as usize).copied()));
        }
        self.mesh.add_face(&Vec::from_iter(first as u32..self.mesh.vertices.len() as u32), material)
    }

    fn add_strips(&mut self, indices: &[u32]) -> Result<(), String> {
        for strip in indices.split(|&index| index == STRIP_END) {
            for (position, &[a, b, c]) in strip.array_windows().enumerate() {
                let corners = if position % 2 == 0 { vec![a, b, c] } else { vec![b, a, c] };
                self.add_face(&Record { corners, ..Record::default() })?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, memory: &MemoryBudget) -> Result<SourceMesh, String> {
        if !self.has_faces {
            let point = |(index, vertex): (usize, &SourceVertex)| Point {
                position: (vertex.position - self.mesh.origin).cast(),
                normal: vertex.normal.into(),
                color: self.colors.get(index).copied(),
            };
            return point_cloud(self.vertices.iter().enumerate().map(point).collect(), self.mesh.origin, memory);
        }
        if self.mesh.vertices.is_empty() {
            return Err("it has faces, but no vertices".into());
        }
        for face in std::mem::take(&mut self.deferred_faces) {
            self.add_face(&face)?;
        }
        gather_unused_vertices(&mut self.mesh);
        Ok(self.mesh.finish())
    }
}
