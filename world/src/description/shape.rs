//! Shapes. Each is centred on the origin, with its axis along +Y.

use super::param::{Desc, Kind, Param, Range};
use crate::limits;
use tandem_kernels::procedural::{Grammar, HeightField, Solid, Terrain};

pub const RADIUS: Param = Param::scalar("radius", Range::POSITIVE).or(1.0);
pub const HEIGHT: Param = Param::scalar("height", Range::POSITIVE).or(1.0);
pub const BOX_SIZE: Param = Param::vector("size", Range::POSITIVE).or(1.0);
pub const SIDES: Param = Param::scalar("sides", Range::integers(3, Solid::MAX_SIDES)).or(6.0);
/// A torus's minor radius. The default is [`DEFAULT_TUBE_FRACTION`] of its [`RADIUS`].
pub const TUBE: Param = Param::scalar("tube", Range::POSITIVE);
pub const DEFAULT_TUBE_FRACTION: f64 = 0.25;
pub const QUAD_SIZE: Param = Param::pair("size", Range::POSITIVE).or(1.0);
pub const QUAD_CELLS: Param = Param::pair("cells", Range::integers(1, limits::QUAD_CELLS)).or(1.0);
/// Levels of subdivision.
pub const SUBDIVIDE: Param = Param::scalar("subdivide", Range::integers(0, 32)).or(0.0);
/// Whether that is Catmull-Clark subdivision, rather than Loop's.
pub const CATMULL_CLARK: Param = Param::switch("catmull_clark");
pub const SEED: Param = Param::scalar("seed", Range::SEED).or(0.0);

pub const HEIGHT_FIELD_SIZE: Param = Param::vector("size", Range::POSITIVE).or_vector([1.0, 0.2, 1.0]);
pub const NOISE_CELLS: Param = Param::scalar("cells", Range::integers(1, HeightField::MAX_CELLS)).or(512.0);
/// About how many hills there are across the field.
pub const HILLS: Param =
    Param::scalar("hills", Range::new(Range::POSITIVE.min, 1000.0, "a number above 0, up to 1000")).or(3.0);
pub const OCTAVES: Param = Param::scalar("octaves", Range::integers(1, limits::OCTAVES)).or(7.0);
/// The parameters of a height field's fractal noise.
pub const NOISE_PARAMS: &[Param] = &[NOISE_CELLS, HILLS, OCTAVES, SEED];

/// The distance over which the parts of a blend merge.
pub const SMOOTHNESS: Param = Param::scalar("smoothness", Range::NON_NEGATIVE).or(0.0);

/// A landscape has `2^depth` cells each way.
pub const LANDSCAPE_DEPTH: Param = Param::scalar("depth", Range::integers(0, Terrain::MAX_DEPTH)).required();
/// By default each cell is one unit wide.
pub const LANDSCAPE_SIZE: Param = Param::scalar("size", Range::POSITIVE);
pub const RELIEF: Param =
    Param::scalar("relief", Range::new(0.0, Terrain::MAX_RELIEF as f64, "a relief from 0 to 0.24")).or(0.1);
pub const JITTER: Param =
    Param::scalar("jitter", Range::new(0.0, Terrain::MAX_JITTER as f64, "a jitter from 0 to 1000")).or(0.5);

/// How many times a recursive rule expands.
pub const RULE_DEPTH: Param = Param::scalar("depth", Range::integers(0, Grammar::MAX_NESTING - 1)).or(3.0);

/// The em size.
pub const TEXT_SIZE: Param = Param::scalar("size", Range::POSITIVE).or(1.0);
/// By default a fifth of the size.
pub const TEXT_DEPTH: Param = Param::scalar("depth", Range::POSITIVE);
pub const BEVEL: Param = Param::scalar("bevel", Range::NON_NEGATIVE).or(0.0);

pub const MOSAIC_WIDTH: Param = Param::scalar("width", Range::POSITIVE).or(1.0);
pub const COLUMNS: Param = Param::scalar("columns", Range::integers(1, 4096)).or(48.0);
/// Between a mosaic's tiles, as a fraction of a tile's side.
pub const GAP: Param = Param::scalar("gap", Range::FRACTION).or(0.06);
/// How far a white tile is raised, in tile sides.
pub const MOSAIC_RELIEF: Param = Param::scalar("relief", Range::ANY).or(0.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShapeKind {
    /// The node hierarchy of an asset.
    Model,
    Mesh,
    Sphere,
    Quad,
    Plane,
    Box,
    Cylinder,
    Cone,
    Disc,
    Prism,
    Torus,
    HeightField,
    /// A smooth union of signed distance fields.
    Blend,
    /// A fractal terrain of prisms.
    Landscape,
    /// The expansion of a rule of a shape grammar.
    Rule,
    Text,
    Mosaic,
}

impl Kind for ShapeKind {
    const ALL: &[Self] = {
        use ShapeKind::*;
        &[
            Model,
            Mesh,
            Sphere,
            Quad,
            Plane,
            Box,
            Cylinder,
            Cone,
            Disc,
            Prism,
            Torus,
            HeightField,
            Blend,
            Landscape,
            Rule,
            Text,
            Mosaic,
        ]
    };

    fn name(self) -> &'static str {
        match self {
            Self::Model => "Model",
            Self::Mesh => "Mesh",
            Self::Sphere => "Sphere",
            Self::Quad => "Quad",
            Self::Plane => "Plane",
            Self::Box => "Box",
            Self::Cylinder => "Cylinder",
            Self::Cone => "Cone",
            Self::Disc => "Disc",
            Self::Prism => "Prism",
            Self::Torus => "Torus",
            Self::HeightField => "HeightField",
            Self::Blend => "Blend",
            Self::Landscape => "Landscape",
            Self::Rule => "Rule",
            Self::Text => "Text",
            Self::Mosaic => "Mosaic",
        }
    }

    fn params(self) -> &'static [Param] {
        match self {
            Self::Model | Self::Plane => &[],
            Self::Mesh => &[SUBDIVIDE, CATMULL_CLARK],
            Self::Sphere | Self::Disc => &[RADIUS],
            Self::Quad => &[QUAD_SIZE, QUAD_CELLS],
            Self::Box => &[BOX_SIZE],
            Self::Cylinder | Self::Cone => &[RADIUS, HEIGHT],
            Self::Prism => &[SIDES, RADIUS, HEIGHT],
            Self::Torus => &[RADIUS, TUBE],
            Self::HeightField => &[HEIGHT_FIELD_SIZE],
            Self::Blend => &[SMOOTHNESS],
            Self::Landscape => &[LANDSCAPE_DEPTH, LANDSCAPE_SIZE, SEED, RELIEF, JITTER],
            Self::Rule => &[RULE_DEPTH, SEED],
            Self::Text => &[TEXT_SIZE, TEXT_DEPTH, BEVEL],
            Self::Mosaic => &[MOSAIC_WIDTH, COLUMNS, GAP, MOSAIC_RELIEF],
        }
    }
}

/// A shape's numbers. What else it needs, such as a file or a list of parts, is passed beside it.
pub type ShapeDesc = Desc<ShapeKind>;

impl ShapeDesc {
    pub fn quad_cells(&self) -> [u32; 2] {
        self.params.pair(&QUAD_CELLS).map(|cells| cells as u32)
    }
}
