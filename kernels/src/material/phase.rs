//! The phase function of participating media.

use crate::math::*;
use core::f32::consts::PI;

/// Henyey and Greenstein's phase function. `g` is the mean cosine of the deflection, so it is positive for forward
/// scattering.
#[derive(Clone, Copy, Debug)]
pub struct HenyeyGreenstein {
    pub g: f32,
}

impl HenyeyGreenstein {
    /// Its value, which is also its pdf. `cos` is between the directions of travel before and after scattering.
    #[inline(always)]
    pub fn evaluate(self, cos: f32) -> f32 {
        let g = self.g;
        let denominator = max(mad(g, mad(-2.0, cos, g), 1.0), 1e-6);
        div(mad(-g, g, 1.0) * (0.25 / PI), denominator * sqrt(denominator))
    }

    /// Samples the new direction of a ray that travels along `direction`.
    #[inline(always)]
    pub fn sample(self, direction: Vec3, [u, v]: [f32; 2]) -> Vec3 {
        // The inverse CDF, arranged so that it does not divide by `g`.
        let g = self.g;
        let isotropic = mad(u, 2.0, -1.0);
        let shifted = div(isotropic + g, mad(g, isotropic, 1.0));
        let cos = clamp(mad(0.5 * g, mad(-shifted, shifted, 1.0), shifted), -1.0, 1.0);
        let sin = sqrt(max(mad(-cos, cos, 1.0), 0.0));
        let (sin_phi, cos_phi) = sin_cos_turns(v);
        let local = vec3(sin * cos_phi, sin * sin_phi, cos);
        select(g == 0.0, local, normalize(Mat3::basis_around(direction).apply_transposed(local)))
    }
}
