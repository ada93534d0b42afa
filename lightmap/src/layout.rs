//! The lightmap UV layout: where each face lies in the atlases.

use crate::level::{Object, SharedEdge};
use crate::raster::AtlasTriangle;
use crate::{Level, limits};
use std::io::{self, Read, Write};
use tandem_kernels::NONE;
use tandem_renderer::arrays::{read_array, read_array_into, write_array};

pub struct Layout {
    /// Width and height of an atlas, in texels.
    pub size: u32,
    /// Each face's corners, in texels from the top left.
    pub(crate) corners: Vec<[[f32; 2]; 3]>,
    /// Each face's chart, or [`NONE`] if it has no lightmap.
    pub(crate) charts: Vec<u32>,
    /// Each chart's atlas.
    pub(crate) atlases: Vec<u32>,
}

impl Layout {
    pub fn atlas_count(&self) -> u32 {
        self.atlases.iter().max().map_or(0, |last| last + 1)
    }

    pub fn chart_count(&self) -> usize {
        self.atlases.len()
    }

    pub fn atlas_of(&self, face: usize) -> Option<u32> {
        self.atlases.get(self.charts[face] as usize).copied()
    }

    /// A face's UVs in `[0, 1]`, with the origin at the top left.
    pub fn uvs(&self, face: usize) -> [[f32; 2]; 3] {
        self.corners[face].map(|corner| corner.map(|coordinate| coordinate / self.size as f32))
    }

    /// Total area of the charts, in texels.
    pub fn area(&self) -> f64 {
        self.charted_faces().map(|face| AtlasTriangle::new(self.corners[face]).area()).sum()
    }

    /// The density of the average texel, in texels per world unit, without its node's scale.
    pub fn density(&self, level: &Level) -> f64 {
        let mut sum = 0.0;
        for face in self.charted_faces() {
            let (object, triangle) = level.locate_face(face as u32);
            let texels = AtlasTriangle::new(self.corners[face]).area();
            let density = (texels / object.area(triangle)).sqrt() / f64::from(object.lightmap_scale);
            if density.is_finite() {
                sum += texels * density;
            }
        }
        sum / self.area()
    }

    pub(crate) fn charted_faces(&self) -> impl Iterator<Item = usize> {
        (0..self.charts.len()).filter(|&face| self.charts[face] != NONE)
    }

    /// Total over all atlases.
    pub fn texel_count(&self) -> usize {
        self.atlas_count() as usize * (self.size * self.size) as usize
    }

    /// Row-major index among the texels of all atlases.
    pub(crate) fn atlas_index(&self, atlas: u32, [x, y]: [u32; 2]) -> u32 {
        (atlas * self.size + y) * self.size + x
    }

    /// For each face on the edge: its chart, and the atlas coordinates of the edge's endpoints.
    pub(crate) fn edge_endpoints(&self, object: &Object, edge: &SharedEdge) -> [(u32, [[f32; 2]; 2]); 2] {
        edge.sides.map(|(triangle, corners)| {
            let face = (object.first_face + triangle) as usize;
            (self.charts[face], corners.map(|corner| self.corners[face][corner]))
        })
    }

    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        write_array(writer, &self.corners)?;
        write_array(writer, &self.charts)?;
        write_array(writer, &self.atlases)
    }

    pub fn restore(reader: &mut dyn Read, level: &Level, size: u32) -> io::Result<Self> {
        let mut corners = vec![[[0.0; 2]; 3]; level.face_count()];
        let mut charts = vec![0; level.face_count()];
        read_array_into(reader, &mut corners)?;
        read_array_into(reader, &mut charts)?;
        let atlases: Vec<u32> = read_array(reader, charts.len())?;
        let is_valid =
            corners.as_flattened().as_flattened().iter().all(|coordinate| (0.0..=size as f32).contains(coordinate))
                && charts.iter().all(|&chart| chart == NONE || (chart as usize) < atlases.len())
                && atlases.iter().all(|&atlas| atlas < limits::max_atlases(size));
        if is_valid { Ok(Self { size, corners, charts, atlases }) } else { Err(io::ErrorKind::InvalidData.into()) }
    }
}
