//! The caustic photon map: light that small, bright lights send by way of mirrors and glass.
//!
//! A *caster* is a BSDF that has only sharp lobes, and a *receiver* is any other. Photons carry the paths `light,
//! caster+, receiver` of the lights that the map [covers](PhotonMap::covers), and the path tracer drops just those.
//!
//! Each photon is splatted over a disc of its own. Every pass of samples has a new map with smaller discs, so the image
//! converges: Knaus and Zwicker, "Progressive Photon Mapping: A Probabilistic Approach" (2011).

use crate::features::Feature;
use crate::math::*;
use crate::threaded_bvh::{ThreadedNode, for_each_item};
use core::f32::consts::FRAC_2_PI;
use tandem_intrinsics::Buffer;

/// A photon does not light a surface whose normal has a lower cosine with its own than this.
const MIN_NORMAL_COS: f32 = 0.5;
/// Nor does it light a point that is further from its plane than this, in radii.
const MAX_PLANE_DISTANCE: f32 = 0.3;

/// Where a photon is. It is apart from the [`Photon`], since most lookups read no more than this.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct PhotonDisc {
    pub centre: Vec3,
    /// `1 / radius^2`.
    pub inv_radius2: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Photon {
    /// The geometric normal, on the side that the photon came from.
    pub normal: Vec3,
    /// The bounces on its way that count towards a path's limit.
    pub bounces: u32,
    pub flux: Rgb,
    /// The distance from the last caster.
    pub distance: f32,
    /// A unit vector back towards that caster.
    pub direction: Vec3,
    /// The probability that a lookup counts it, which its flux is divided by. Where the photons are faint, most lookups
    /// can then end early.
    pub probability: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct PhotonMap<'a> {
    pub nodes: Buffer<'a, ThreadedNode>,
    /// Parallel to `photons`.
    pub discs: Buffer<'a, PhotonDisc>,
    pub photons: Buffer<'a, Photon>,
    pub settings: PhotonSettings,
}

/// The default is for a job with no photon map.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct PhotonSettings {
    /// Lights with a higher radiance than this, as luminance, emit photons. Paths find the others easily enough.
    pub min_radiance: f32,
    /// The probability of a lookup at each receiver after a path's first. It is 0 if there is no map.
    pub indirect_probability: f32,
}

impl PhotonSettings {
    #[inline(always)]
    pub fn is_present(&self) -> bool {
        Feature::Caustics.is_on() && self.indirect_probability > 0.0
    }
}

/// One photon, standing for all those around a point.
#[derive(Clone, Copy)]
pub struct PhotonSample {
    pub direction: Vec3,
    /// The sum over all the photons.
    pub irradiance: Rgb,
    /// The same amount of light, in the colour of the photon that was picked.
    pub irradiance_in_picked_color: Rgb,
    /// The angle that its disc subtends from the last caster.
    pub angular_radius: f32,
}

/// A point that photons are gathered at.
pub struct PhotonQuery {
    pub position: Vec3,
    pub normal: Vec3,
    /// Whether light that arrives from behind counts too.
    pub is_two_sided: bool,
    pub max_bounces: u32,
    /// Only photons whose probability is above this random number count.
    pub u_roulette: f32,
}

impl PhotonMap<'_> {
    pub const NONE: Self = Self {
        nodes: Buffer::EMPTY,
        discs: Buffer::EMPTY,
        photons: Buffer::EMPTY,
        settings: PhotonSettings { min_radiance: 0.0, indirect_probability: 0.0 },
    };

    /// Whether the photons carry the caustics of a light with this radiance, as luminance.
    #[inline(always)]
    pub fn covers(&self, radiance: f32) -> bool {
        radiance > self.settings.min_radiance
    }

    /// Estimates the irradiance with the Epanechnikov kernel: `E = sum of flux * 2 (1 - d^2 / r^2) / (pi r^2)`. One
    /// photon is picked in proportion to its term, so that the BSDF is evaluated only once.
    #[inline(always)]
    pub fn sample(&self, query: &PhotonQuery, mut u: f32) -> Option<PhotonSample> {
        let mut sum = splat(0.0);
        let mut total = 0.0;
        let mut picked = 0;
        for_each_item(
            self.nodes,
            #[inline(always)]
            |node| node.contains(query.position) & (query.u_roulette < node.max_probability),
            #[inline(always)]
            |index| {
                let disc = self.discs.get(index);
                let offset = query.position - disc.centre;
                let falloff = 1.0 - dot(offset, offset) * disc.inv_radius2;
                if falloff <= 0.0 {
                    return;
                }
                let photon = self.photons.get(index);
                let cos = dot(photon.normal, query.normal);
                let height = dot(offset, photon.normal);
                let is_same_surface = (if query.is_two_sided { cos.abs() } else { cos } > MIN_NORMAL_COS)
                    & (height * height * disc.inv_radius2 < MAX_PLANE_DISTANCE * MAX_PLANE_DISTANCE);
                let counts = (photon.bounces <= query.max_bounces) & (query.u_roulette < photon.probability);
                let term = photon.flux * (FRAC_2_PI * falloff * disc.inv_radius2);
                let weight = mean(term);
                if is_same_surface & counts & (weight > 0.0) {
                    sum += term;
                    // Reservoir sampling, with one random number that is rescaled at each step.
                    total += weight;
                    let probability = div(weight, total);
                    let is_picked = u < probability;
                    picked = if is_picked { index } else { picked };
                    let (start, width) = if is_picked { (0.0, probability) } else { (probability, 1.0 - probability) };
                    u = min(div(u - start, width), 1.0 - f32::EPSILON);
                }
            },
        );
        if total == 0.0 {
            return None;
        }
        let photon = self.photons.get(picked);
        Some(PhotonSample {
            direction: photon.direction,
            irradiance: sum,
            irradiance_in_picked_color: photon.flux * div(total, mean(photon.flux)),
            angular_radius: div(rsqrt(self.discs.get(picked).inv_radius2), photon.distance),
        })
    }
}
