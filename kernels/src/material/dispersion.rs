//! Dispersion: an index of refraction that varies with the wavelength.
//!
//! A path carries RGB until it meets dispersive glass. There it keeps one channel, and takes a wavelength from that
//! channel's band. The bands overlap, so that a spectrum is continuous.

use crate::math::*;
use crate::warp;

/// The centre of the red, green and blue bands, and how far each reaches to either side, in nanometres.
const BAND_CENTRES: Vec3 = vec3(615.0, 540.0, 460.0);
const BAND_RADIUS: f32 = 70.0;

/// Picks a channel in proportion to `throughput`. Returns it, and the throughput that is left. A path that has only one
/// channel keeps it.
#[inline(always)]
pub fn pick_channel(throughput: Rgb, u: f32) -> (u32, Rgb) {
    let total = throughput.x + throughput.y + throughput.z;
    let target = u * total;
    let is_past_red = (target >= throughput.x) & (throughput.y + throughput.z > 0.0);
    let is_past_green = is_past_red & (target >= throughput.x + throughput.y) & (throughput.z > 0.0);
    let channel = u32::from(is_past_red) + u32::from(is_past_green);
    (channel, vec3(f32::from(channel == 0), f32::from(channel == 1), f32::from(channel == 2)) * total)
}

/// The index of refraction at a wavelength of the channel's band, chosen by `u`. `ior` is the index for yellow light,
/// and `dispersion` is 20 over the Abbe number. This is Cauchy's equation, as glTF specifies it.
#[inline(always)]
pub fn dispersed_ior(ior: f32, dispersion: f32, channel: u32, u: f32) -> f32 {
    let wavelength = mad(warp::tent(u), BAND_RADIUS, component(BAND_CENTRES, channel));
    let spread = (ior - 1.0) * dispersion * (1.0 / 20.0);
    max(mad(spread, div(523_655.0, wavelength * wavelength) - 1.5168, ior), min(ior, 1.0))
}
