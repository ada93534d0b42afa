//! The colour of a black body, cheap enough to evaluate at every step through a flame.

use crate::math::*;

/// Linear sRGB with a luminance of 1. By Wien's approximation, the ratios of the channels are exponential in the inverse
/// temperature. The constants are fitted from 1,000 to 10,000 K.
#[inline(always)]
pub fn blackbody_color(kelvin: f32) -> Rgb {
    let mireds_from_white = div(1e6, max(kelvin, 100.0)) - 154.0;
    let green = mad(0.98, exp(-0.0034 * mireds_from_white), -0.04);
    let blue = mad(1.05, exp(-0.0089 * mireds_from_white), -0.05);
    let color = vec3(1.0, max(green, 0.0), max(blue, 0.0));
    color * rcp(luminance(color))
}
