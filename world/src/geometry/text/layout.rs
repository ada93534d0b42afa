//! Shaped text, whose memory cost is known before its meshes are built.

use super::extrude;
use crate::geometry::MeshGeometry;
use crate::memory::Cost;
use lyon_tessellation::math::Point;
use lyon_tessellation::path::Path;
use lyon_tessellation::path::iterator::PathIterator;
use lyon_tessellation::{BuffersBuilder, FillOptions, FillTessellator, FillVertex, VertexBuffers};

/// Max error when flattening curves, in ems.
const TOLERANCE: f32 = 4e-4;

pub struct Layout {
    /// The outline of the whole text, in ems.
    pub(super) outline: Path,
    /// The distinct glyphs that have an outline.
    pub(super) glyphs: Vec<Glyph>,
    /// How error messages refer to the font.
    pub(super) font_name: String,
    pub(super) size: f32,
    pub(super) depth: f32,
    pub(super) bevel: f32,
}

pub struct Glyph {
    pub(super) id: u16,
    pub(super) outline: Path,
    /// The position of each occurrence, in the text's object space.
    pub positions: Vec<[f32; 2]>,
}

/// Identifies a glyph's mesh, so that texts can share it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GlyphKey {
    font_name: String,
    id: u16,
    /// The bit patterns of the size, depth and bevel.
    dimensions: [u32; 3],
}

impl Glyph {
    fn point_count(&self) -> usize {
        self.outline.iter().flattened(TOLERANCE).count()
    }
}

impl Layout {
    pub fn glyph_count(&self) -> usize {
        self.glyphs.iter().map(|glyph| glyph.positions.len()).sum()
    }

    fn cost_of(&self, points: usize) -> Cost {
        let [triangles, vertices] = extrude::estimate_size(points, self.bevel);
        Cost::mesh(triangles, vertices)
    }

    pub fn mesh_cost(&self) -> Cost {
        self.cost_of(self.glyphs.iter().map(|glyph| glyph.point_count() * glyph.positions.len()).sum())
    }

    /// The distinct glyphs, each with its key.
    pub fn glyphs(&self) -> impl Iterator<Item = (GlyphKey, &Glyph)> {
        let dimensions = [self.size, self.depth, self.bevel].map(f32::to_bits);
        self.glyphs
            .iter()
            .map(move |glyph| (GlyphKey { font_name: self.font_name.clone(), id: glyph.id, dimensions }, glyph))
    }

    pub fn glyph_cost(&self, glyph: &Glyph) -> Cost {
        self.cost_of(glyph.point_count())
    }

    /// Memory cost of the glyph instances and of this layout, not counting the glyph meshes.
    pub fn instances_cost(&self) -> Cost {
        Cost::nodes(self.glyph_count()) + Cost::bytes((4 * size_of::<Point>() * self.outline.iter().count()) as u64)
    }

    /// The whole text as one closed mesh, with overlapping glyphs merged.
    pub fn mesh(&self) -> Result<MeshGeometry, String> {
        let geometry = self.extrude(&self.outline)?;
        if geometry.triangles.is_empty() {
            return Err(format!("{} has no outlines for this text", self.font_name));
        }
        Ok(geometry)
    }

    pub fn glyph_mesh(&self, glyph: &Glyph) -> Result<MeshGeometry, String> {
        self.extrude(&glyph.outline)
    }

    fn extrude(&self, outline: &Path) -> Result<MeshGeometry, String> {
        let mut triangulation = VertexBuffers::<Point, u32>::new();
        let mut output = BuffersBuilder::new(&mut triangulation, |vertex: FillVertex| vertex.position() * self.size);
        let options = FillOptions::non_zero().with_tolerance(TOLERANCE);
        let filled = FillTessellator::new().tessellate_path(outline, &options, &mut output);
        filled.map_err(|error| format!("{} has outlines that cannot be filled: {error}", self.font_name))?;
        extrude::extrude(
            &triangulation.vertices,
            triangulation.indices.as_chunks().0,
            self.depth,
            self.bevel,
            self.size,
        )
    }
}
