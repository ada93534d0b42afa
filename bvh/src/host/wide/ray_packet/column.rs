//! One column of a packet's SoA layout.

use super::PACKET_SIZE;
use crate::host::wide::Simd;
use crate::host::wide::vector::Vector;

/// A value for each ray.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Column(pub [f32; PACKET_SIZE]);

impl Column {
    pub const ZERO: Self = Self([0.0; PACKET_SIZE]);

    /// The group that starts at ray `first`.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, first: usize) -> S::Vector {
        simd.load(&self.0[first.min(PACKET_SIZE - S::LANES)..])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, first: usize, values: S::Vector) {
        values.store(&mut self.0[first.min(PACKET_SIZE - S::LANES)..]);
    }

    #[inline(always)]
    pub fn max<S: Simd>(&self, simd: S) -> f32 {
        let mut high = self.load(simd, 0);
        for first in groups::<S>() {
            high = high.max(self.load(simd, first));
        }
        -(simd.splat(0.0) - high).min_lane()
    }

    /// Gives the inactive rays the value of an active one, and returns the range. It is NaN unless all are finite.
    #[inline(always)]
    pub fn fill_inactive<S: Simd>(&mut self, simd: S, active: u64) -> [f32; 2] {
        let filler = simd.splat(self.0[active.trailing_zeros() as usize % PACKET_SIZE]);
        let mut low = filler;
        let mut sum = simd.splat(0.0);
        for first in groups::<S>() {
            let values = S::Vector::select((active >> first) as u32, self.load(simd, first), filler);
            self.store::<S>(first, values);
            low = low.min(values);
            sum = values.mad(simd.splat(0.0), sum);
        }
        // Each value times 0 is 0 if it is finite, and NaN if not.
        let is_finite = sum.le(simd.splat(0.0)).count_ones() as usize == S::LANES;
        if is_finite { [low.min_lane(), self.max(simd)] } else { [f32::NAN; 2] }
    }
}

/// The first ray of each group.
#[inline(always)]
pub fn groups<S: Simd>() -> impl Iterator<Item = usize> {
    (0..PACKET_SIZE / S::LANES).map(|group| group * S::LANES)
}
