//! The sRGB transfer function, and tables of it.

use std::sync::{Arc, LazyLock};
use tandem_kernels::tonemap::SRGB_TABLE_SIZE;

pub fn srgb_to_linear(encoded: f32) -> f32 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

pub fn linear_to_srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

/// The linear value of each 8-bit code.
pub fn srgb_table() -> &'static [f32; 256] {
    static TABLE: LazyLock<[f32; 256]> =
        LazyLock::new(|| std::array::from_fn(|code| srgb_to_linear(code as f32 / 255.0)));
    &TABLE
}

/// The sRGB encoding, from 0 to 1, of [`SRGB_TABLE_SIZE`] evenly spaced linear values.
pub static SRGB_CODES: LazyLock<Arc<[f32]>> = LazyLock::new(|| {
    (0..SRGB_TABLE_SIZE).map(|step| linear_to_srgb(step as f32 / (SRGB_TABLE_SIZE - 1) as f32)).collect()
});
