//! Numeric types that are range-checked during parsing, while the line number is still known.

use super::described::{Number, ValueVisitor};
use nalgebra::Vector3;
use serde::de::{DeserializeSeed, Error};
use serde::{Deserialize, Deserializer};
use tandem_world::description::{Param, Range};
use tandem_world::math::Rgb;

macro_rules! reals {
    ($($name:ident: $range:expr;)+) => {$(
        #[derive(Clone, Copy, Default)]
        pub struct $name(pub f64);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Number($range).deserialize(deserializer).map(Self)
            }
        }
    )+};
}

reals! {
    Real: Range::ANY;
    NonNegative: Range::NON_NEGATIVE;
    Positive: Range::POSITIVE;
    Fraction: Range::FRACTION;
    Span: Range::SPAN;
    HalfAngle: Range::HALF_ANGLE;
    Fov: tandem_world::view::FOV;
    FocalLength: tandem_world::view::FOCAL_LENGTH;
    FStop: tandem_world::view::F_STOP;
    Shift: tandem_world::view::SHIFT;
    LightmapScale: Range::new(0.0, tandem_world::limits::LIGHTMAP_SCALE as f64, "a number from 0 to 100");
}

/// Any number but zero.
#[derive(Clone, Copy)]
pub struct Scale(pub f64);

impl<'de> Deserialize<'de> for Scale {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Real::deserialize(deserializer)? {
            Real(0.0) => Err(D::Error::custom("expected a scale other than 0, found 0")),
            Real(scale) => Ok(Self(scale)),
        }
    }
}

pub type Triple = [Real; 3];

#[derive(Clone, Copy)]
pub struct Color(Rgb);

impl<'de> Deserialize<'de> for Color {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = ValueVisitor(&Param::color("color").required()).deserialize(deserializer)?;
        value.map(|value| Self(value.color())).ok_or_else(|| D::Error::custom("expected a colour"))
    }
}

pub fn vector(triple: Triple) -> Vector3<f64> {
    triple.map(|Real(value)| value).into()
}

pub fn color(Color(rgb): Color) -> Rgb {
    rgb
}

/// An integer in `MIN..=MAX`.
#[derive(Clone, Copy)]
pub struct Count<const MIN: u32, const MAX: u32>(pub u32);

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Number(Range::integers(MIN, MAX)).deserialize(deserializer)? as u32))
    }
}
