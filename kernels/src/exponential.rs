//! The exponential distribution, in forms that stay accurate in very thin media.

use crate::math::*;
use core::f32::consts::LN_2;

/// Below this magnitude the closed forms lose their digits, and a Taylor series takes over.
const SERIES_LIMIT: f32 = 0.1;

/// `(1 - exp(-x)) / x`: the mean of `exp(-t)` for `t` from 0 to `x`.
#[inline(always)]
pub fn mean_decay(x: f32) -> f32 {
    if x.abs() < SERIES_LIMIT {
        mad(mad(mad(-1.0 / 24.0, x, 1.0 / 6.0), x, -0.5), x, 1.0)
    } else {
        div(1.0 - exp(-x), x)
    }
}

/// `-ln(1 - x) / x`, for `x` below 1.
#[inline(always)]
pub fn log_ratio(x: f32) -> f32 {
    if x.abs() < SERIES_LIMIT {
        mad(mad(mad(mad(0.2, x, 0.25), x, 1.0 / 3.0), x, 0.5), x, 1.0)
    } else {
        div(-LN_2 * log2(max(1.0 - x, 1e-10)), x)
    }
}

/// Samples a free flight, as an optical depth.
#[inline(always)]
pub fn sample_optical_depth(u: f32) -> f32 {
    u * log_ratio(u)
}

/// `exp(-coefficient * length)` in each channel.
#[inline(always)]
pub fn transmittance(coefficient: Rgb, length: f32) -> Rgb {
    vec3(exp(-coefficient.x * length), exp(-coefficient.y * length), exp(-coefficient.z * length))
}

/// The distribution from 0 to `length` whose pdf is proportional to `exp(-rate * x)`. The rate may be 0.
#[derive(Clone, Copy)]
pub struct TruncatedExponential {
    pub rate: f32,
    pub length: f32,
}

impl TruncatedExponential {
    #[inline(always)]
    fn integral(self) -> f32 {
        self.length * mean_decay(self.rate * self.length)
    }

    #[inline(always)]
    pub fn sample(self, u: f32) -> f32 {
        let target = u * self.integral();
        min(target * log_ratio(self.rate * target), self.length)
    }

    #[inline(always)]
    pub fn pdf(self, x: f32) -> f32 {
        div(exp(-self.rate * x), self.integral())
    }
}
