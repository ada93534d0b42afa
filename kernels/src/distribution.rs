//! Discrete choices by binary search, which unlike an alias table keeps the samples stratified.

use crate::math::div;
use tandem_intrinsics::Buffer;

/// Probabilities are whole numbers out of this, so that they stay exact however many there are.
pub const CDF_TOTAL: u32 = 1 << 31;

/// `count + 1` running totals, from 0 to [`CDF_TOTAL`], that start at `first` in `totals`.
#[derive(Clone, Copy)]
pub struct DiscreteDistribution {
    pub cdf: Buffer<u32>,
    pub first: u32,
    pub count: u32,
}

pub struct DiscreteSample {
    pub index: u32,
    pub probability: f32,
    /// Where within the choice's share the random number fell, from 0 to 1, for use as a new one.
    pub u_remapped: f32,
}

impl DiscreteDistribution {
    #[inline(always)]
    pub fn sample(&self, random: u32) -> DiscreteSample {
        let target = random >> 1;
        let (mut position, mut remaining) = (self.first, self.count);
        while remaining > 1 {
            let half = remaining / 2;
            position =
                core::hint::select_unpredictable(self.cdf.get(position + half) <= target, position + half, position);
            remaining -= half;
        }
        let start = self.cdf.get(position);
        let width = (self.cdf.get(position + 1) - start) as f32;
        DiscreteSample {
            index: position - self.first,
            probability: width * (1.0 / CDF_TOTAL as f32),
            u_remapped: div((target - start) as f32 + 0.5, width),
        }
    }

    #[inline(always)]
    pub fn probability(&self, index: u32) -> f32 {
        let position = self.first + index;
        (self.cdf.get(position + 1) - self.cdf.get(position)) as f32 * (1.0 / CDF_TOTAL as f32)
    }
}
