//! Sampling a discrete distribution by binary search of its CDF, which unlike an alias table preserves stratification.

use crate::math::div;
use tandem_intrinsics::Buffer;

/// CDFs are in fixed point, with this as 1, so that probabilities stay exact however many entries there are.
pub const CDF_TOTAL: u32 = 1 << 31;

/// A CDF of `count + 1` entries, from 0 to [`CDF_TOTAL`], that starts at index `first` of `cdf`.
#[derive(Clone, Copy)]
pub struct DiscreteDistribution<'a> {
    pub cdf: Buffer<'a, u32>,
    pub first: u32,
    pub count: u32,
}

pub struct DiscreteSample {
    pub index: u32,
    pub probability: f32,
    /// The random number, rescaled from the chosen interval to `[0, 1]` for reuse.
    pub u_remapped: f32,
}

impl DiscreteDistribution<'_> {
    #[inline(always)]
    pub fn sample(&self, random: u32) -> DiscreteSample {
        let mut position = [self.first];
        self.search(&mut position, &[random]);
        self.sample_at(position[0], random)
    }

    /// Searches several CDFs of this one's length, one level at a time so that a CPU overlaps their loads. Each of
    /// `positions` goes from the start of its CDF to the interval that its random number falls in.
    #[inline(always)]
    pub fn search(&self, positions: &mut [u32], randoms: &[u32]) {
        let mut remaining = self.count;
        while remaining > 1 {
            let half = remaining / 2;
            for (position, random) in positions.iter_mut().zip(randoms) {
                let middle = *position + half;
                *position = core::hint::select_unpredictable(self.cdf.get(middle) <= random >> 1, middle, *position);
            }
            remaining -= half;
        }
    }

    /// The sample for a `position` that [`Self::search`] has found.
    #[inline(always)]
    pub fn sample_at(&self, position: u32, random: u32) -> DiscreteSample {
        let target = random >> 1;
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
