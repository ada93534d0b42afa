//! The scene format's shapes.

use super::described::{Fields, ReadField, Variants, parse_enum, parse_params, read_param};
use super::numbers::*;
use super::{Located, Named, Part};
use serde::de::MapAccess;
use serde::{Deserialize, Deserializer};
use std::sync::LazyLock;
use tandem_world::description::shape::NOISE_PARAMS;
use tandem_world::description::{Kind, ParamSet, ShapeDesc, ShapeKind};
use tandem_world::geometry::text::Align;
use tandem_world::limits;
use tandem_world::procedural::sdf::Combination;

pub type Seed = Count<0, { u32::MAX }>;

/// A shape's parameters, and the other fields that some kinds have.
pub struct Shape<'a> {
    pub desc: ShapeDesc,
    /// A model, a mesh, or the image of a height field or a mosaic.
    pub file: Option<String>,
    pub clip: Option<String>,
    pub variant: Option<String>,
    pub model_parts: Named<'a, Part>,
    pub noise: Option<HeightNoise>,
    pub blend_parts: Vec<Located<'a, BlendPart<'a>>>,
    pub bands: Vec<Located<'a, Band>>,
    pub rule: String,
    pub text: String,
    pub font: Option<String>,
    pub align: Align,
    pub tile: Option<Located<'a, Shape<'a>>>,
    pub photos: Option<String>,
}

static VARIANTS: LazyLock<Variants> = LazyLock::new(|| {
    let fields = |&kind| {
        let (required, optional): (&[_], &[_]) = match kind {
            ShapeKind::Model => (&["file"], &["clip", "variant", "parts"]),
            ShapeKind::Mesh => (&["file"], &[]),
            ShapeKind::HeightField => (&[], &["file", "noise"]),
            ShapeKind::Blend => (&["parts"], &[]),
            ShapeKind::Landscape => (&[], &["materials"]),
            ShapeKind::Rule => (&["name"], &[]),
            ShapeKind::Text => (&["text"], &["font", "align"]),
            ShapeKind::Mosaic => (&["file"], &["tile", "photos"]),
            _ => (&[], &[]),
        };
        Fields::of(kind).required(required).optional(optional)
    };
    ShapeKind::ALL.iter().map(fields).collect()
});

impl<'de: 'a, 'a> Deserialize<'de> for Shape<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_enum(deserializer, "Shape", &VARIANTS, |variant| Self {
            desc: ShapeDesc::new(ShapeKind::ALL[variant]),
            file: None,
            clip: None,
            variant: None,
            model_parts: Named::default(),
            noise: None,
            blend_parts: Vec::new(),
            bands: Vec::new(),
            rule: String::new(),
            text: String::new(),
            font: None,
            align: Align::default(),
            tile: None,
            photos: None,
        })
    }
}

impl<'de: 'a, 'a> ReadField<'de> for Shape<'a> {
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match (name, self.desc.kind) {
            ("file", ShapeKind::HeightField) => self.file = map.next_value()?,
            ("file", _) => self.file = Some(map.next_value()?),
            ("variant", _) => self.variant = map.next_value()?,
            ("clip", _) => self.clip = map.next_value()?,
            ("parts", ShapeKind::Model) => self.model_parts = map.next_value()?,
            ("parts", _) => self.blend_parts = map.next_value()?,
            ("noise", _) => self.noise = map.next_value()?,
            ("materials", _) => self.bands = map.next_value()?,
            ("name", _) => self.rule = map.next_value()?,
            ("text", _) => self.text = map.next_value()?,
            ("font", _) => self.font = map.next_value()?,
            ("align", _) => self.align = map.next_value()?,
            ("tile", _) => self.tile = map.next_value()?,
            ("photos", _) => self.photos = map.next_value()?,
            (_, kind) => read_param(kind.params(), name, map, &mut self.desc.params)?,
        }
        Ok(())
    }
}

impl Shape<'_> {
    /// The `file` of a kind that requires one.
    pub fn file_name(&self) -> &str {
        self.file.as_deref().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct HeightNoise(pub ParamSet);

impl<'de> Deserialize<'de> for HeightNoise {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static FIELDS: LazyLock<Fields> = LazyLock::new(|| Fields::new("HeightNoise", NOISE_PARAMS));
        parse_params(deserializer, &FIELDS, NOISE_PARAMS).map(Self)
    }
}

/// One primitive of a `Blend`, which is rendered as an SDF.
#[derive(Deserialize)]
// RON lets a file write the name of a struct, so that name is part of the format.
#[serde(deny_unknown_fields, rename = "Lump")]
pub struct BlendPart<'a> {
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
