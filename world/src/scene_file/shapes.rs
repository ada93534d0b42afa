//! The scene format's shapes.

use super::numbers::*;
use super::{Located, Named, Part};
use crate::limits;
use serde::Deserialize;
use tandem_kernels::procedural::{Grammar, HeightField, Solid, Terrain};

pub type Seed = Count<0, { u32::MAX }>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Shape<'a> {
    Model {
        file: String,
        clip: Option<String>,
        #[serde(default, borrow)]
        parts: Named<'a, Part>,
    },
    Mesh {
        file: String,
        subdivide: Option<Count<0, 32>>,
    },
    Sphere {
        radius: Option<Positive>,
    },
    Quad {
        size: Option<[Positive; 2]>,
        cells: Option<[Count<1, { limits::QUAD_CELLS }>; 2]>,
    },
    Plane,
    Box {
        size: Option<[Positive; 3]>,
    },
    Cylinder {
        radius: Option<Positive>,
        height: Option<Positive>,
    },
    Cone {
        radius: Option<Positive>,
        height: Option<Positive>,
    },
    Disc {
        radius: Option<Positive>,
    },
    Prism {
        sides: Option<Count<3, { Solid::MAX_SIDES }>>,
        radius: Option<Positive>,
        height: Option<Positive>,
    },
    Torus {
        radius: Option<Positive>,
        tube: Option<Positive>,
    },
    HeightField {
        size: Option<[Positive; 3]>,
        file: Option<String>,
        noise: Option<HeightNoise>,
    },
    Blend {
        parts: Vec<Located<'a, Lump<'a>>>,
        smoothness: Option<NonNegative>,
    },
    Landscape {
        depth: Count<0, { Terrain::MAX_DEPTH }>,
        size: Option<Positive>,
        seed: Option<Seed>,
        relief: Option<Relief>,
        jitter: Option<Jitter>,
        #[serde(default)]
        materials: Vec<Located<'a, Band>>,
    },
    Rule {
        name: String,
        depth: Option<Count<0, { Grammar::MAX_NESTING - 1 }>>,
        seed: Option<Seed>,
    },
    Text {
        text: String,
        font: Option<String>,
        size: Option<Positive>,
        depth: Option<Positive>,
        bevel: Option<NonNegative>,
        #[serde(default)]
        align: crate::text::Align,
    },
    Mosaic {
        file: String,
        width: Option<Positive>,
        columns: Option<Count<1, 4096>>,
        tile: Option<Located<'a, Shape<'a>>>,
        gap: Option<Fraction>,
        #[serde(default)]
        relief: Real,
        photos: Option<String>,
    },
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeightNoise {
    pub cells: Option<Count<1, { HeightField::MAX_CELLS }>>,
    pub hills: Option<Hills>,
    pub octaves: Option<super::Octaves>,
    pub seed: Option<Seed>,
}

/// One primitive of a `Blend`, which is rendered as an SDF.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lump<'a> {
    #[serde(borrow)]
    pub shape: Shape<'a>,
    #[serde(default)]
    pub position: Triple,
    #[serde(default)]
    pub rotation: Triple,
    #[serde(default)]
    pub rounding: NonNegative,
    pub smoothness: Option<NonNegative>,
    #[serde(default)]
    pub mode: Combination,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Combination {
    #[default]
    Add,
    Cut,
    Intersect,
}

/// A material that a `Landscape` uses within a range of heights.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Band {
    pub material: String,
    pub share: Option<Positive>,
    pub above: Option<Real>,
    pub below: Option<Real>,
}

/// A grammar rule. It expands to `copies`, or to `end` when the depth runs out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleText<'a> {
    #[serde(borrow)]
    pub copies: Vec<Located<'a, Copy<'a>>>,
    #[serde(default)]
    pub end: Vec<Located<'a, Copy<'a>>>,
}

/// One transformed shape or rule in a rule's expansion.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy<'a> {
    #[serde(borrow)]
    pub shape: Shape<'a>,
    pub material: Option<String>,
    #[serde(default)]
    pub position: Triple,
    #[serde(default)]
    pub rotation: Triple,
    pub scale: Option<[Scale; 3]>,
    pub chance: Option<Fraction>,
    pub when: Option<[Fraction; 2]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scatter<'a> {
    #[serde(borrow)]
    pub shape: Located<'a, Shape<'a>>,
    pub material: Option<String>,
    pub count: Count<0, { limits::INSTANCES }>,
    pub seed: Option<Seed>,
    pub scale: Option<[Positive; 2]>,
    #[serde(default)]
    pub lift: Real,
    #[serde(default)]
    pub upright: bool,
    pub steepest: Option<HalfAngle>,
}
