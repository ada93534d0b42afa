//! A path's scale for Russian roulette, and its count of diffuse bounces. Sharing a word keeps a path at 112 bytes.

use bytemuck::{Pod, Zeroable};

/// The scale is only a heuristic, so the count can have the lowest byte of its mantissa.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RouletteState(u32);

const COUNT_MASK: u32 = 0xff;

impl RouletteState {
    pub const START: Self = Self(1f32.to_bits());

    /// Multiplies the throughput for Russian roulette, like pbrt's `etaScale`. It cancels the `1 / eta^2` of refraction
    /// and the guiding pdf ratio, since neither makes a path less important.
    #[inline(always)]
    pub fn scale(self) -> f32 {
        f32::from_bits(self.0 & !COUNT_MASK)
    }

    #[inline(always)]
    pub fn multiply_scale(&mut self, factor: f32) {
        self.0 = (self.scale() * factor).to_bits() & !COUNT_MASK | self.0 & COUNT_MASK;
    }

    /// It starts again at 0 after 255, which only a path without a limit reaches.
    #[inline(always)]
    pub fn diffuse_bounces(self) -> u32 {
        self.0 & COUNT_MASK
    }

    #[inline(always)]
    pub fn count_bounce(&mut self, is_diffuse: bool) {
        self.0 = self.0 & !COUNT_MASK | self.0.wrapping_add(is_diffuse.into()) & COUNT_MASK;
    }
}
