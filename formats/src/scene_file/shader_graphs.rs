//! The nodes of a shader graph, as documented in `docs/shader-graphs.md`.

use super::Wrap;
use super::numbers::{Count, Real, Triple};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tandem_world::{limits, shader_graph};

/// A number, a vector, or the name of an earlier node.
pub enum Operand {
    Constant([f32; 3]),
    Name(String),
}

impl Default for Operand {
    fn default() -> Self {
        Self::Constant([0.0; 3])
    }
}

impl<'de> Deserialize<'de> for Operand {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OperandVisitor)
    }
}

struct OperandVisitor;

impl<'de> Visitor<'de> for OperandVisitor {
    type Value = Operand;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a number, three numbers, or a node's name in quotes")
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Operand, E> {
        let Real(number) = Real::deserialize(number.into_deserializer())?;
        Ok(Operand::Constant([number as f32; 3]))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Operand, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Operand, E> {
        self.visit_f64(number as f64)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, numbers: A) -> Result<Operand, A::Error> {
        Ok(Operand::Constant(Triple::deserialize(SeqAccessDeserializer::new(numbers))?.map(|Real(value)| value as f32)))
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Operand, E> {
        Ok(Operand::Name(name.into()))
    }
}

pub type Dimensions = Count<1, 4>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum GraphNode {
    Position,
    WorldPosition,
    Origin,
    Normal,
    GeometricNormal,
    Tangent,
    Bitangent,
    Direction,
    Distance,
    Random,
    Uv(Count<0, { limits::UV_SETS as u32 - 1 }>),
    VertexColor,
    VertexAlpha,
    Attribute(Count<0, 3>),

    Constant(Operand),
    Vector(Operand, Operand, Operand),
    X(Operand),
    Y(Operand),
    Z(Operand),
    Add(Operand, Operand),
    Subtract(Operand, Operand),
    Multiply(Operand, Operand),
    Divide(Operand, Operand),
    Min(Operand, Operand),
    Max(Operand, Operand),
    Less(Operand, Operand),
    Atan2(Operand, Operand),
    Select(Operand, Operand, Operand),
    Mix(Operand, Operand, Operand),
    Floor(Operand),
    Sqrt(Operand),
    Log(Operand),
    Exp(Operand),
    Sin(Operand),
    Cos(Operand),

    Dot(Operand, Operand),
    Cross(Operand, Operand),
    Normalize(Operand),
    ToWorld(Operand),
    ToObject(Operand),
    NormalToWorld(Operand),
    NormalToObject(Operand),
    Gradient(Operand),

    Table {
        at: Operand,
        values: Vec<Triple>,
        #[serde(default)]
        nearest: bool,
    },
    Image {
        file: String,
        at: Operand,
        #[serde(default)]
        read: ImageData,
        #[serde(default)]
        wrap: [Wrap; 2],
        #[serde(default)]
        nearest: bool,
    },
    Noise {
        at: Operand,
        #[serde(default)]
        w: Operand,
        dimensions: Option<Dimensions>,
    },
    Hash {
        at: Operand,
        #[serde(default)]
        w: Operand,
        dimensions: Option<Dimensions>,
    },
    BrickHash(Operand, Operand),
    Voronoi {
        at: Operand,
        #[serde(default)]
        w: Operand,
        dimensions: Option<Dimensions>,
        #[serde(default)]
        feature: VoronoiFeature,
        #[serde(default)]
        metric: VoronoiMetric,
        #[serde(default)]
        output: VoronoiOutput,
        #[serde(default)]
        lookup3: bool,
        randomness: Option<Operand>,
        smoothness: Option<Operand>,
        exponent: Option<Operand>,
    },
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum ImageData {
    #[default]
    Color,
    Premultiplied,
    Data,
    Alpha,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum VoronoiFeature {
    #[default]
    F1,
    F2,
    SmoothF1,
    Edge,
    Radius,
}

impl From<VoronoiFeature> for shader_graph::VoronoiFeature {
    fn from(feature: VoronoiFeature) -> Self {
        match feature {
            VoronoiFeature::F1 => Self::F1,
            VoronoiFeature::F2 => Self::F2,
            VoronoiFeature::SmoothF1 => Self::SmoothF1,
            VoronoiFeature::Edge => Self::Edge,
            VoronoiFeature::Radius => Self::Radius,
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum VoronoiMetric {
    #[default]
    Euclidean,
    Manhattan,
    Chebyshev,
    Minkowski,
}

impl From<VoronoiMetric> for shader_graph::VoronoiMetric {
    fn from(metric: VoronoiMetric) -> Self {
        match metric {
            VoronoiMetric::Euclidean => Self::Euclidean,
            VoronoiMetric::Manhattan => Self::Manhattan,
            VoronoiMetric::Chebyshev => Self::Chebyshev,
            VoronoiMetric::Minkowski => Self::Minkowski,
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum VoronoiOutput {
    #[default]
    Distance,
    Color,
    Position,
    W,
}
