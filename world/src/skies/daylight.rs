//! Sunlight that the air scatters: Nishita et al., "Display of the Earth Taking into Account Atmospheric Scattering"
//! (1993), with the constants of Hillaire (2020). Lengths are in kilometres.

use crate::lamps;
use std::f32::consts::PI;
use tandem_kernels::light::{Source, Sun};
use tandem_kernels::math::{Rgb, Vec3, splat, times, vec3};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

const GROUND: f32 = 6360.0;
const TOP: f32 = 6460.0;
const VIEWER: Vec3 = vec3(0.0, GROUND + 0.1, 0.0);
/// At sea level; for ozone, where it is densest.
const RAYLEIGH: Rgb = vec3(5.802e-3, 13.558e-3, 33.1e-3);
const MIE: f32 = 3.996e-3;
const MIE_EXTINCTION: f32 = 4.44e-3;
const OZONE: Rgb = vec3(0.65e-3, 1.881e-3, 0.085e-3);
const MIE_ANISOTROPY: f32 = 0.8;
/// Above the air. White paper under a high sun is then about 1.
const SUNLIGHT: f32 = 3.5;
/// Stands in for light that is scattered more than once, which is about as much again and comes from all round.
const AMBIENT_PHASE: f32 = 0.8 / (4.0 * PI);

/// Angles are in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Daylight {
    pub elevation: f32,
    /// From −Z towards +X.
    pub azimuth: f32,
    /// Times the dust of a clear day.
    pub haze: f32,
    pub ground: Rgb,
    pub strength: f32,
    pub sun_size: f32,
}

/// To the ground, and whether the ray ends there; or else to the top of the air.
fn reach(from: Vec3, direction: Vec3) -> (f32, bool) {
    let (along, height) = (from.dot(&direction), from.norm());
    let squared = |radius: f32| along * along - (height - radius) * (height + radius);
    let is_grounded = along < 0.0 && squared(GROUND) > 0.0;
    (if is_grounded { -squared(GROUND).sqrt() } else { squared(TOP).max(0.0).sqrt() } - along, is_grounded)
}

/// The middle and the length of each step. They grow with the distance, as the air thins.
fn steps(length: f32, count: u32) -> impl Iterator<Item = (f32, f32)> {
    let at = move |step: f32| length * (step / count as f32).powi(2);
    (0..count).map(move |step| (at(step as f32 + 0.5), at(step as f32 + 1.0) - at(step as f32)))
}

impl Daylight {
    pub const DEFAULT: Self =
        Self { elevation: 45.0, azimuth: 0.0, haze: 1.0, ground: splat(0.2), strength: 1.0, sun_size: 0.53 };

    /// Rayleigh's scattering, Mie's, and the extinction.
    fn air(&self, point: Vec3) -> (Rgb, f32, Rgb) {
        let height = (point.norm() - GROUND).max(0.0);
        let (gas, dust) = (RAYLEIGH * (-height / 8.0).exp(), self.haze * (-height / 1.2).exp());
        let ozone = OZONE * (1.0 - (height - 25.0).abs() / 15.0).max(0.0);
        (gas, MIE * dust, (gas + ozone).add_scalar(MIE_EXTINCTION * dust))
    }

    fn sunlight_at(&self, point: Vec3, to_sun: Vec3) -> Rgb {
        let (length, false) = reach(point, to_sun) else { return splat(0.0) };
        let depth: Rgb = steps(length, 12).map(|(at, step)| self.air(point + at * to_sun).2 * step).sum();
        depth.map(|depth| SUNLIGHT * (-depth).exp())
    }

    fn towards_sun(&self, azimuth: f32) -> Vec3 {
        let ((up, level), (east, north)) = (self.elevation.to_radians().sin_cos(), azimuth.to_radians().sin_cos());
        vec3(level * east, up, -level * north)
    }

    fn radiance(&self, direction: Vec3, to_sun: Vec3) -> Rgb {
        let (cos, g) = (direction.dot(&to_sun), MIE_ANISOTROPY);
        let gas_phase = 3.0 / (16.0 * PI) * (1.0 + cos * cos) + AMBIENT_PHASE;
        let dust_phase = (1.0 - g * g) / (4.0 * PI * (1.0 + g * g - 2.0 * g * cos).powf(1.5)) + AMBIENT_PHASE;
        let (mut sum, mut passed) = (splat(0.0), splat(1.0));
        for (at, step) in steps(reach(VIEWER, direction).0, 20) {
            let (gas, dust, extinction) = self.air(VIEWER + at * direction);
            let scattered = (gas * gas_phase).add_scalar(dust * dust_phase);
            let lit = times(scattered, self.sunlight_at(VIEWER + at * direction, to_sun));
            let seen = extinction.map(|rate| -(-rate * step).exp_m1() / rate.max(1e-30));
            sum += times(times(lit, seen), passed);
            passed = times(passed, extinction.map(|rate| (-rate * step).exp()));
        }
        sum
    }

    /// With the sun at an azimuth of 0, and without its disc.
    pub(crate) fn image(&self) -> TextureData {
        let to_sun = self.towards_sun(0.0);
        let overhead = self.radiance(vec3(0.6, 0.5, 0.2).normalize(), to_sun);
        let ground = times(self.ground, self.sunlight_at(VIEWER, to_sun) * (to_sun.y.max(0.0) / PI) + overhead);
        super::panorama([128, 256], Format::Float, |direction| {
            let sky = self.radiance(vec3(direction.x, direction.y.max(0.0), direction.z).normalize(), to_sun);
            // The ground fades into the haze.
            ground.lerp(&sky, (1.0 + direction.y.min(0.0)).powi(40))
        })
    }

    pub(crate) fn sun(&self) -> Source {
        let to_sun = self.towards_sun(self.azimuth);
        let irradiance = self.strength * self.sunlight_at(VIEWER, to_sun);
        Source::Sun(Sun { direction: -to_sun, irradiance, cap: lamps::cap(self.sun_size.into()) })
    }
}
