//! A single-scattering sky model: Nishita et al., "Display of the Earth Taking into Account Atmospheric Scattering"
//! (1993), with the constants of Hillaire (2020). Lengths are in kilometres.

use crate::description::{ParamSet, sky};
use std::f32::consts::PI;
use tandem_kernels::math::{Rgb, Vec3, mul, splat, vec3};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

const GROUND_RADIUS: f32 = 6360.0;
const ATMOSPHERE_RADIUS: f32 = 6460.0;
const VIEWER: Vec3 = vec3(0.0, GROUND_RADIUS + 0.1, 0.0);
/// The coefficients are per kilometre at sea level; ozone's is at its peak density.
const RAYLEIGH_SCATTERING: Rgb = vec3(5.802e-3, 13.558e-3, 33.1e-3);
const MIE_SCATTERING: f32 = 3.996e-3;
const MIE_EXTINCTION: f32 = 4.44e-3;
const OZONE_ABSORPTION: Rgb = vec3(0.65e-3, 1.881e-3, 0.085e-3);
const MIE_ANISOTROPY: f32 = 0.8;
/// At the top of the atmosphere. Chosen so that white paper under a high sun has a radiance of about 1.
const SOLAR_IRRADIANCE: f32 = 3.5;
/// An isotropic term added to both phase functions. It approximates multiple scattering, which is about as strong as
/// single scattering.
const AMBIENT_PHASE: f32 = 0.8 / (4.0 * PI);

/// Parameters of the daylight sky. Angles are in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Daylight {
    pub elevation: f32,
    /// Measured from −Z towards +X.
    pub azimuth: f32,
    /// Aerosol (Mie) density, relative to a clear day.
    pub haze: f32,
    pub ground: Rgb,
    pub strength: f32,
    pub sun_size: f32,
}

/// The distance along a ray to the ground or else to the top of the atmosphere, and whether it hits the ground.
fn distance_to_boundary(origin: Vec3, direction: Vec3) -> (f32, bool) {
    let projection = origin.dot(&direction);
    let distance = origin.norm();
    let discriminant = |radius: f32| projection * projection - (distance - radius) * (distance + radius);
    let hits_ground = projection < 0.0 && discriminant(GROUND_RADIUS) > 0.0;
    (
        if hits_ground { -discriminant(GROUND_RADIUS).sqrt() } else { discriminant(ATMOSPHERE_RADIUS).max(0.0).sqrt() }
            - projection,
        hits_ground,
    )
}

/// `(midpoint, length)` of each ray marching step. The spacing is quadratic, since the air thins with distance.
fn march_steps(length: f32, count: u32) -> impl Iterator<Item = (f32, f32)> {
    let distance_at = move |step: f32| length * (step / count as f32).powi(2);
    (0..count)
        .map(move |step| (distance_at(step as f32 + 0.5), distance_at(step as f32 + 1.0) - distance_at(step as f32)))
}

impl Daylight {
    pub fn new(params: &ParamSet) -> Self {
        Self {
            elevation: params.scalar(&sky::ELEVATION) as f32,
            azimuth: params.scalar(&sky::AZIMUTH).rem_euclid(360.0) as f32,
            haze: params.scalar(&sky::HAZE) as f32,
            ground: params.color(&sky::GROUND_ALBEDO),
            strength: params.scalar(&sky::STRENGTH) as f32,
            sun_size: params.scalar(&sky::SUN_SIZE) as f32,
        }
    }

    /// `(Rayleigh scattering, Mie scattering, extinction)` at a point.
    fn coefficients(&self, point: Vec3) -> (Rgb, f32, Rgb) {
        let height = (point.norm() - GROUND_RADIUS).max(0.0);
        let rayleigh = RAYLEIGH_SCATTERING * (-height / 8.0).exp();
        let mie_density = self.haze * (-height / 1.2).exp();
        let ozone = OZONE_ABSORPTION * (1.0 - (height - 25.0).abs() / 15.0).max(0.0);
        (rayleigh, MIE_SCATTERING * mie_density, (rayleigh + ozone).add_scalar(MIE_EXTINCTION * mie_density))
    }

    fn sun_irradiance_at(&self, point: Vec3, to_sun: Vec3) -> Rgb {
        let (length, false) = distance_to_boundary(point, to_sun) else { return splat(0.0) };
        let optical_depth: Rgb =
            march_steps(length, 12).map(|(t, step)| self.coefficients(point + t * to_sun).2 * step).sum();
        optical_depth.map(|optical_depth| SOLAR_IRRADIANCE * (-optical_depth).exp())
    }

    fn sun_direction(&self, azimuth: f32) -> Vec3 {
        let (up, horizontal) = self.elevation.to_radians().sin_cos();
        let (east, north) = azimuth.to_radians().sin_cos();
        vec3(horizontal * east, up, -horizontal * north)
    }

    /// Ray marches the in-scattered radiance from `direction`.
    fn radiance(&self, direction: Vec3, to_sun: Vec3) -> Rgb {
        let cos = direction.dot(&to_sun);
        let g = MIE_ANISOTROPY;
        let rayleigh_phase = 3.0 / (16.0 * PI) * (1.0 + cos * cos) + AMBIENT_PHASE;
        let mie_phase = (1.0 - g * g) / (4.0 * PI * (1.0 + g * g - 2.0 * g * cos).powf(1.5)) + AMBIENT_PHASE;
        let mut sum = splat(0.0);
        let mut transmittance = splat(1.0);
        for (t, step) in march_steps(distance_to_boundary(VIEWER, direction).0, 20) {
            let (rayleigh, mie, extinction) = self.coefficients(VIEWER + t * direction);
            let scattered = (rayleigh * rayleigh_phase).add_scalar(mie * mie_phase);
            let in_scattered = mul(scattered, self.sun_irradiance_at(VIEWER + t * direction, to_sun));
            let integrated_transmittance = extinction.map(|sigma_t| -(-sigma_t * step).exp_m1() / sigma_t.max(1e-30));
            sum += mul(mul(in_scattered, integrated_transmittance), transmittance);
            transmittance = mul(transmittance, extinction.map(|sigma_t| (-sigma_t * step).exp()));
        }
        sum
    }

    /// The environment map, with the sun at azimuth 0 and without the sun's disc.
    pub(crate) fn image(&self) -> TextureData {
        let to_sun = self.sun_direction(0.0);
        let sky_ambient = self.radiance(vec3(0.6, 0.5, 0.2).normalize(), to_sun);
        let ground = mul(self.ground, self.sun_irradiance_at(VIEWER, to_sun) * (to_sun.y.max(0.0) / PI) + sky_ambient);
        super::equirectangular([128, 256], Format::Float, |direction| {
            let sky = self.radiance(vec3(direction.x, direction.y.max(0.0), direction.z).normalize(), to_sun);
            // Fade the ground into the haze at the horizon.
            ground.lerp(&sky, (1.0 + direction.y.min(0.0)).powi(40))
        })
    }

    /// The direction in which sunlight travels, and its irradiance at the viewer.
    pub(crate) fn sun(&self) -> (Vec3, Rgb) {
        let to_sun = self.sun_direction(self.azimuth);
        (-to_sun, self.strength * self.sun_irradiance_at(VIEWER, to_sun))
    }
}
