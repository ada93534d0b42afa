//! Validates the caller's numbers against the same limits as a scene file's.

use crate::{Error, Result};
use nalgebra::Vector3;
use std::fmt::LowerExp;
use std::ops::RangeInclusive;
use tandem_world::limits;
use tandem_world::math::Rgb;

pub const MAX_MAGNITUDE: f32 = limits::MAGNITUDE as f32;
pub const ANY: RangeInclusive<f32> = -MAX_MAGNITUDE..=MAX_MAGNITUDE;
pub const NON_NEGATIVE: RangeInclusive<f32> = 0.0..=MAX_MAGNITUDE;
pub const LENGTH: RangeInclusive<f32> = *limits::SCALE.start() as f32..=*limits::SCALE.end() as f32;

pub fn number(name: &str, value: f32, range: RangeInclusive<f32>) -> Result<f64> {
    numbers(name, &[value], range).map(|()| value.into())
}

#[inline]
pub fn numbers(name: &str, values: &[f32], range: RangeInclusive<f32>) -> Result<()> {
    let is_in_range = |&value: &f32| (value >= *range.start()) & (value <= *range.end());
    // Unlike `all`, a fold has no early exit, so it vectorises.
    if values.iter().fold(true, |all, value| all & is_in_range(value)) {
        return Ok(());
    }
    Err(out_of_range(name, values.iter().copied().find(|value| !is_in_range(value)).unwrap_or_default(), range))
}

pub fn out_of_range<T: Copy + Into<f64> + LowerExp + ToString>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Error {
    let display =
        |x: T| if x.into() == 0.0 || (1e-3..1e8).contains(&x.into().abs()) { x.to_string() } else { format!("{x:e}") };
    Error::invalid(format!(
        "{name} must be from {} to {}, not {}",
        display(*range.start()),
        display(*range.end()),
        display(value)
    ))
}

pub fn count(name: &str, value: u32, range: RangeInclusive<u32>) -> Result<u32> {
    if range.contains(&value) { Ok(value) } else { Err(out_of_range(name, value, range)) }
}

pub fn vector(name: &str, value: [f32; 3]) -> Result<Vector3<f64>> {
    numbers(name, &value, ANY).map(|()| Vector3::from(value).cast())
}

pub fn color(name: &str, value: [f32; 3]) -> Result<Rgb> {
    numbers(name, &value, NON_NEGATIVE).map(|()| value.into())
}

pub fn length(name: &str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(Error::invalid(format!("expected {expected} {name}, found {actual}"))) }
}

/// Validates an image size, and returns its number of pixels.
pub fn size(size: [u32; 2]) -> Result<usize> {
    limits::check_image_size(size).map(|()| size[0] as usize * size[1] as usize).map_err(Error::invalid)
}
