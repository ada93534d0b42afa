//! The caller's numbers, held to the limits of a scene file.

use crate::{Error, Result};
use nalgebra::Vector3;
use std::fmt::LowerExp;
use std::ops::RangeInclusive;
use tandem_kernels::math::Rgb;
use tandem_world::limits;

pub const MOST: f32 = limits::MAGNITUDE as f32;
pub const ANY: RangeInclusive<f32> = -MOST..=MOST;
pub const NOT_NEGATIVE: RangeInclusive<f32> = 0.0..=MOST;
pub const LENGTH: RangeInclusive<f32> = *limits::SCALE.start() as f32..=*limits::SCALE.end() as f32;

pub fn number(what: &str, value: f32, range: RangeInclusive<f32>) -> Result<f64> {
    numbers(what, &[value], range).map(|()| value.into())
}

#[inline]
pub fn numbers(what: &str, values: &[f32], range: RangeInclusive<f32>) -> Result<()> {
    let is_within = |&value: &f32| (value >= *range.start()) & (value <= *range.end());
    // With no early exit, this is a vector loop.
    if values.iter().fold(true, |all, value| all & is_within(value)) {
        return Ok(());
    }
    Err(out_of_range(what, values.iter().copied().find(|value| !is_within(value)).unwrap_or_default(), range))
}

pub fn out_of_range<T: Copy + Into<f64> + LowerExp + ToString>(
    what: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Error {
    let shown =
        |x: T| if x.into() == 0.0 || (1e-3..1e8).contains(&x.into().abs()) { x.to_string() } else { format!("{x:e}") };
    Error::invalid(format!(
        "{what} must be from {} to {}, not {}",
        shown(*range.start()),
        shown(*range.end()),
        shown(value)
    ))
}

pub fn count(what: &str, value: u32, range: RangeInclusive<u32>) -> Result<u32> {
    if range.contains(&value) { Ok(value) } else { Err(out_of_range(what, value, range)) }
}

pub fn vector(what: &str, value: [f32; 3]) -> Result<Vector3<f64>> {
    numbers(what, &value, ANY).map(|()| Vector3::from(value).cast())
}

pub fn color(what: &str, value: [f32; 3]) -> Result<Rgb> {
    numbers(what, &value, NOT_NEGATIVE).map(|()| value.into())
}

pub fn length(what: &str, found: usize, needed: usize) -> Result<()> {
    if found == needed { Ok(()) } else { Err(Error::invalid(format!("expected {needed} {what}, found {found}"))) }
}

/// Gives the number of pixels.
pub fn size(size: [u32; 2]) -> Result<usize> {
    limits::check_image_size(size).map(|()| size[0] as usize * size[1] as usize).map_err(Error::invalid)
}
