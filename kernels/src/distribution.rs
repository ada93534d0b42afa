//! Discrete choices by binary search, which unlike an alias table keeps the samples stratified.

use crate::math::div;
use tandem_intrinsics::Buffer;

/// Probabilities are whole numbers out of this, so that they stay exact however many there are.
pub const TOTAL: u32 = 1 << 31;

/// `count + 1` running totals, from 0 to [`TOTAL`], that start at `first` in `totals`.
#[derive(Clone, Copy)]
pub struct Distribution {
    pub totals: Buffer<u32>,
    pub first: u32,
    pub count: u32,
}

pub struct Choice {
    pub index: u32,
    pub probability: f32,
    /// Where within the choice's share the random number fell, from 0 to 1, for use as a new one.
    pub remainder: f32,
}

impl Distribution {
    #[inline(always)]
    pub fn choose(&self, random: u32) -> Choice {
        let target = random >> 1;
        let (mut at, mut left) = (self.first, self.count);
        while left > 1 {
            let half = left / 2;
            at = core::hint::select_unpredictable(self.totals.get(at + half) <= target, at + half, at);
            left -= half;
        }
        let start = self.totals.get(at);
        let share = (self.totals.get(at + 1) - start) as f32;
        Choice {
            index: at - self.first,
            probability: share * (1.0 / TOTAL as f32),
            remainder: div((target - start) as f32 + 0.5, share),
        }
    }

    #[inline(always)]
    pub fn probability(&self, index: u32) -> f32 {
        let at = self.first + index;
        (self.totals.get(at + 1) - self.totals.get(at)) as f32 * (1.0 / TOTAL as f32)
    }
}
