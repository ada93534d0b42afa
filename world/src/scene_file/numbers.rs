//! Numeric types that are range-checked during parsing, while the line number is still known.

use crate::limits::MAGNITUDE;
use nalgebra::Vector3;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tandem_kernels::math::Rgb;
use tandem_kernels::procedural::Terrain;

/// Parses a finite number within the limits that satisfies `is_valid`. `expected` describes the valid range in the
/// error.
fn checked<'de, D: Deserializer<'de>>(
    deserializer: D,
    is_valid: fn(f64) -> bool,
    expected: &str,
) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        value if !value.is_finite() => Err(D::Error::custom(format!("{value} is not a finite number"))),
        value if value.abs() > MAGNITUDE => {
            Err(D::Error::custom(format!("{value:e} is past the limit of {MAGNITUDE:e}")))
        }
        value if !is_valid(value) => Err(D::Error::custom(format!("expected {expected}, found {value}"))),
        value => Ok(value),
    }
}

macro_rules! reals {
    ($($name:ident: $is_valid:expr, $expected:literal;)+) => {$(
        #[derive(Clone, Copy, Default)]
        pub struct $name(pub f64);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                checked(deserializer, $is_valid, $expected).map(Self)
            }
        }
    )+};
}

reals! {
    Real: |_| true, "a number";
    NonNegative: |x| x >= 0.0, "a number of 0 or more";
    Positive: |x| x as f32 > 0.0, "a number above 0";
    Scale: |x| x != 0.0, "a scale other than 0";
    Roughness: |x| (0.0..=1.0).contains(&x), "a roughness from 0 to 1";
    Fraction: |x| (0.0..=1.0).contains(&x), "a number from 0 to 1";
    Elevation: |x| (-90.0..=90.0).contains(&x), "an elevation from -90 to 90 degrees";
    Stops: |x| crate::settings::EXPOSURE.contains(&(x as f32)), "from -60 to 60 stops";
    Noise: |x| crate::settings::NOISE.contains(&(x as f32)), "a noise from 0.00001 to 1";
    Haze: |x| (0.0..=100.0).contains(&x), "a haze from 0 to 100";
    Ior: |x| (0.01..=100.0).contains(&x), "an index of refraction from 0.01 to 100";
    Fov: |x| x > 0.0 && x < 180.0, "a field of view between 0 and 180 degrees";
    Span: |x| x >= 1e-9, "a number of 1e-9 or more";
    Fps: |x| crate::limits::FPS.contains(&x), "from 0.001 to 100000 frames a second";
    Relief: |x| (0.0..=Terrain::MAX_RELIEF).contains(&(x as f32)), "a relief from 0 to 0.24";
    Jitter: |x| (0.0..=Terrain::MAX_JITTER).contains(&(x as f32)), "a jitter from 0 to 1000";
    Hills: |x| x > 0.0 && x <= 1000.0, "a number above 0, up to 1000";
    HalfAngle: |x| (0.0..=180.0).contains(&x), "an angle from 0 to 180 degrees";
}

pub type Triple = [Real; 3];
pub type Color = [NonNegative; 3];

pub fn vector(triple: Triple) -> Vector3<f64> {
    triple.map(|Real(value)| value).into()
}

pub fn color(channels: Color) -> Rgb {
    channels.map(|NonNegative(value)| value as f32).into()
}

/// An integer in `MIN..=MAX`.
#[derive(Clone, Copy)]
pub struct Count<const MIN: u32, const MAX: u32>(pub u32);

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            value if value.fract() == 0.0 && (MIN.into()..=MAX.into()).contains(&value) => Ok(Self(value as u32)),
            value => Err(D::Error::custom(format!("expected a whole number from {MIN} to {MAX}, found {value}"))),
        }
    }
}
