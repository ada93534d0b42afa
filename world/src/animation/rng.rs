//! The random number generator for fracture.

use nalgebra::Vector3;
use tandem_kernels::sampler::{hash, to_unit_float};

/// A hashed Weyl sequence. Its output must stay the same in every release, so that a saved scene always fractures the
/// same way.
pub struct Rng(u32);

impl Rng {
    pub fn new(seed: u32) -> Self {
        Self(hash(seed))
    }

    pub fn fork(&mut self) -> Self {
        Self::new(self.next_u32())
    }

    fn next_u32(&mut self) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9);
        hash(self.0)
    }

    /// A uniform sample in `[0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        to_unit_float(self.next_u32()).into()
    }

    /// A uniform sample on the unit sphere.
    pub fn unit_vector(&mut self) -> Vector3<f64> {
        let height = 2.0 * self.uniform() - 1.0;
        let (sin, cos) = (std::f64::consts::TAU * self.uniform()).sin_cos();
        let radius = (1.0 - height * height).sqrt();
        Vector3::new(radius * cos, height, radius * sin)
    }
}
