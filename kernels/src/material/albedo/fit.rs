//! A smooth function of a few variables, as a sum of sigmoids. Unlike a table, it vectorises and reads no memory.

use crate::math::*;

/// `bias + sum of output * s / sqrt(1 + s^2)` over the units, where `s = input . x + bias`.
pub struct Fit<const INPUTS: usize, const UNITS: usize> {
    pub units: [Unit<INPUTS>; UNITS],
    pub bias: f32,
}

pub struct Unit<const INPUTS: usize> {
    pub input: [f32; INPUTS],
    pub bias: f32,
    pub output: f32,
}

impl<const INPUTS: usize, const UNITS: usize> Fit<INPUTS, UNITS> {
    #[inline(always)]
    pub fn at(&self, x: [f32; INPUTS]) -> f32 {
        // The compiler unrolls only short loops, and the loop over paths around them vectorises only if all are.
        const { assert!(UNITS <= 18) };
        self.bias + self.sum::<0>(x) + self.sum::<6>(x) + self.sum::<12>(x)
    }

    /// The sum of up to six units. The loops are over indices, which unroll into constants. On a GPU, loops over
    /// references do not.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "see above")]
    fn sum<const FIRST: usize>(&self, x: [f32; INPUTS]) -> f32 {
        let mut result = -0.0;
        for index in FIRST..UNITS.min(FIRST + 6) {
            let unit = &self.units[index];
            let mut sum = unit.bias;
            for input in 0..INPUTS {
                sum = mad(unit.input[input], x[input], sum);
            }
            result = mad(unit.output * sum, rsqrt(mad(sum, sum, 1.0)), result);
        }
        result
    }
}
