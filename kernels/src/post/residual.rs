//! Gives back what denoising should not have taken: detail that stands out from the noise, and the energy of outliers.

use super::{GBuffer, Image, Moments, PixelKernel, centre, unrolled};
use crate::math::*;

/// The images that the residual, `noisy - denoised`, is computed from.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResidualInputs {
    /// Output of [`Moments`], for all light. The residual includes its outliers.
    pub noisy: Image,
    /// Output of [`Regression`](super::Regression).
    pub fit: Image,
    pub gbuffer: Image,
}

impl ResidualInputs {
    /// What outlier rejection has taken from the pixel's mean. [`Moments`] holds the sum.
    #[inline(always)]
    fn outliers(&self, pixel: [i32; 2]) -> Rgb {
        self.noisy.get_vec3(Moments::REJECTED, pixel) * rcp(max(self.noisy.get(Moments::SAMPLES, pixel), 1.0))
    }

    /// The denoised reflected light, and the residual.
    #[inline(always)]
    fn split(&self, pixel: [i32; 2]) -> (Rgb, Rgb) {
        let denoised = mul(self.fit.get_vec3(3, pixel), GBuffer::safe_albedo(&self.gbuffer, pixel));
        let noisy = self.noisy.get_vec3(0, pixel) + self.outliers(pixel);
        (denoised, noisy - self.gbuffer.get_vec3(GBuffer::EMISSION, pixel) - denoised)
    }
}

/// Outputs the residual's squared luminance, and the variance that noise alone would give it. Plane 2 is unused.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResidualPower {
    pub inputs: ResidualInputs,
    /// The unfiltered illumination of both components, with its variance.
    pub lights: [Image; 2],
    /// This fraction of the squared luminance is added to the variance: a few samples that have all missed a light agree
    /// with each other, and yet are wrong.
    pub variance_floor: f32,
}

impl PixelKernel<3> for ResidualPower {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let (denoised, residual) = self.inputs.split(pixel);
        let [denoised, residual] = [luminance(denoised), luminance(residual)];
        let outliers = luminance(self.inputs.outliers(pixel));
        let albedo = luminance(GBuffer::safe_albedo(&self.inputs.gbuffer, pixel));
        let variance = |component: usize| max(self.lights[component].get(Moments::VARIANCE, pixel), 0.0);
        let unmeasured = mad(outliers, outliers, self.variance_floor * denoised * denoised);
        [residual * residual, mad(variance(0) + variance(1), albedo * albedo, unmeasured), 0.0]
    }
}

/// Adds back the fraction `max(1 - variance / residual^2, 0)` of the residual, as the James-Stein estimator does. So the
/// denoised image converges to the true one.
///
/// Outputs three images of reflected light: that result for `detail` (planes 0-2), the same for the light's own G-buffer
/// ([`Self::DENOISED`]), and the unfiltered light with its outliers ([`Self::UNFILTERED`]).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestoreDetail {
    pub inputs: ResidualInputs,
    pub detail: Image,
    /// A local mean of [`ResidualPower`].
    pub power: Image,
    /// The true variance over the estimate, which takes stratified samples for independent ones.
    pub variance_scale: f32,
}

impl RestoreDetail {
    pub const DENOISED: usize = 3;
    pub const UNFILTERED: usize = 6;
}

impl PixelKernel<9> for RestoreDetail {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 9] {
        let (denoised, residual) = self.inputs.split(pixel);
        let noise_fraction = div(self.variance_scale * self.power.get(1, pixel), max(self.power.get(0, pixel), 1e-30));
        let restore = |light: Rgb| vec_max(scale_add(residual, max(1.0 - noise_fraction, 0.0), light), splat(0.0));
        let detailed = restore(mul(self.inputs.fit.get_vec3(0, pixel), GBuffer::safe_albedo(&self.detail, pixel)));
        let matched = restore(denoised);
        let unfiltered = denoised + residual;
        [detailed.x, detailed.y, detailed.z, matched.x, matched.y, matched.z, unfiltered.x, unfiltered.y, unfiltered.z]
    }
}

/// Scales reflected light by a smooth gain that gives each region its unfiltered brightness, and adds the emission.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestoreEnergy {
    pub reflected: Image,
    pub detail: Image,
    /// The other two images of [`RestoreDetail`], downsampled by `1 / scale`.
    pub denoised: Image,
    pub unfiltered: Image,
    pub scale: f32,
}

impl PixelKernel<3> for RestoreEnergy {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let [x, y] = centre(pixel);
        let mut gain = splat(0.0);
        unrolled!((tap, weight) in self.denoised.bilinear_taps([x * self.scale, y * self.scale]), [0 1 2 3] => {
            let ratio = |channel| div(max(self.unfiltered.get(channel, tap), 1e-20), max(self.denoised.get(channel, tap), 1e-20));
            gain = scale_add(vec_min(vec3(ratio(0), ratio(1), ratio(2)), splat(1e6)), weight, gain);
        });
        (mul(self.reflected.get_vec3(0, pixel), gain) + self.detail.get_vec3(GBuffer::EMISSION, pixel)).into()
    }
}
