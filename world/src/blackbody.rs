//! The colour of a black body.

use crate::math::Rgb;
use nalgebra::{Matrix3, Vector3};
use tandem_kernels::math::luminance;

/// `h c / k`, in nanometre kelvins.
const SECOND_RADIATION_CONSTANT: f64 = 1.438_777e7;

/// The CIE 1931 colour matching functions at a wavelength in nanometres, as fitted by Wyman, Sloan and Shirley, "Simple
/// Analytic Approximations to the CIE XYZ Color Matching Functions" (2013).
fn matching_functions(wavelength: f64) -> Vector3<f64> {
    let lobe = |peak: f64, width_below: f64, width_above: f64| {
        let width = if wavelength < peak { width_below } else { width_above };
        (-0.5 * ((wavelength - peak) / width).powi(2)).exp()
    };
    Vector3::new(
        1.056 * lobe(599.8, 37.9, 31.0) + 0.362 * lobe(442.0, 16.0, 26.7) - 0.065 * lobe(501.1, 20.4, 26.2),
        0.821 * lobe(568.8, 46.9, 40.5) + 0.286 * lobe(530.9, 16.3, 31.1),
        1.217 * lobe(437.0, 11.8, 36.0) + 0.681 * lobe(459.0, 26.0, 13.8),
    )
}

/// Linear sRGB with a luminance of 1. The reddest are clipped to the gamut.
pub fn color(kelvin: f64) -> Rgb {
    let planck = |wavelength: f64| wavelength.powi(-5) / (SECOND_RADIATION_CONSTANT / (wavelength * kelvin)).exp_m1();
    let wavelengths = (380..=780).step_by(5).map(f64::from);
    let xyz: Vector3<f64> = wavelengths.map(|wavelength| matching_functions(wavelength) * planck(wavelength)).sum();
    let to_srgb = Matrix3::new(3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570);
    let color = (to_srgb * xyz / xyz.y).map(|channel| channel.max(0.0) as f32);
    color / luminance(color)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tungsten_has_the_colour_of_illuminant_a_and_6500_kelvin_is_near_white() {
        assert!((color(2856.0) - Rgb::new(1.845, 0.826, 0.233)).amax() < 0.02, "{}", color(2856.0));
        assert!((color(6500.0) - Rgb::repeat(1.0)).amax() < 0.06);
    }

    #[test]
    fn the_kernels_fit_follows_it() {
        for kelvin in [1200.0, 2000.0, 3000.0, 6500.0, 10_000.0] {
            let error = tandem_kernels::volume::blackbody_color(kelvin) - super::color(kelvin.into());
            assert!(error.amax() < 0.06 * super::color(kelvin.into()).max(), "{kelvin}: {error}");
        }
    }
}
