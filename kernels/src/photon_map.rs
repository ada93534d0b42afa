//! The caustic photon map: light that small, bright lights send by way of mirrors and glass.
//!
//! A *caster* is a BSDF that has only sharp lobes, and a *receiver* is any other. Photons carry the paths `light,
//! caster+, receiver` of the lights that the map [covers](PhotonMap::covers), and the path tracer drops just those. The
//! exception is light that a metal [reflects by the tail](crate::material::Bsdf::reflects_by_tail) of its lobe.
//!
//! Each photon is splatted over a disc of its own. Every pass of samples has a new map with smaller discs, so the image
//! converges: Knaus and Zwicker, "Progressive Photon Mapping: A Probabilistic Approach" (2011).

use crate::features::Feature;
use crate::math::*;
use crate::threaded_bvh::{ThreadedNode, for_each_item};
use bytemuck::Zeroable;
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
    /// How bright the photons around it are. A lookup counts it with probability `min(1, rate * brightness)`, so most
    /// lookups end early where the photons are faint.
    pub brightness: f32,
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
    /// The rate of a lookup after a rough bounce, for a throughput of 1. It is 0 if there is no map.
    pub indirect_rate: f32,
}

impl PhotonSettings {
    #[inline(always)]
    pub fn is_present(&self) -> bool {
        Feature::Caustics.is_on() && self.indirect_rate > 0.0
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
#[derive(Clone, Copy, Zeroable)]
pub struct PhotonQuery {
    pub position: Vec3,
    pub normal: Vec3,
    /// 1 if light that arrives from behind counts too, or else 0. A `bool` would not fill a SIMD lane.
    pub is_two_sided: u32,
    pub max_bounces: u32,
    pub roulette: PhotonRoulette,
}

/// Decides which photons a lookup counts.
#[derive(Clone, Copy, Zeroable)]
pub struct PhotonRoulette {
    /// See [`Photon::brightness`].
    pub rate: f32,
    /// Only brighter photons count. It is a random number over the rate.
    pub min_brightness: f32,
}

impl PhotonRoulette {
    pub const ALL: Self = Self { rate: f32::MAX, min_brightness: 0.0 };
}

/// Estimates the irradiance at a point with the Epanechnikov kernel: `E = sum of flux * 2 (1 - d^2 / r^2) / (pi r^2)`. One
/// photon is picked in proportion to its term, so that the BSDF is evaluated only once.
#[derive(Clone, Copy, Zeroable)]
pub struct PhotonGather {
    query: PhotonQuery,
    u_pick: f32,
    sum: Rgb,
    total: f32,
    picked: u32,
}

impl PhotonMap<'_> {
    pub const NONE: Self = Self {
        nodes: Buffer::EMPTY,
        discs: Buffer::EMPTY,
        photons: Buffer::EMPTY,
        settings: PhotonSettings { min_radiance: 0.0, indirect_rate: 0.0 },
    };

    #[inline(always)]
    pub fn max_brightness(&self) -> f32 {
        if self.nodes.is_empty() { 0.0 } else { self.nodes.get(0).max_brightness }
    }

    /// Whether the photons carry the caustics of a light with this radiance, as luminance.
    #[inline(always)]
    pub fn covers(&self, radiance: f32) -> bool {
        radiance > self.settings.min_radiance
    }
}

impl PhotonGather {
    /// No photon counts for it.
    #[inline(always)]
    pub fn idle() -> Self {
        let mut gather = Self::zeroed();
        gather.query.roulette.min_brightness = f32::INFINITY;
        gather
    }

    #[inline(always)]
    pub fn new(query: PhotonQuery, u_pick: f32) -> Self {
        Self { query, u_pick, sum: splat(0.0), total: 0.0, picked: 0 }
    }

    /// Traverses the map, and returns the result.
    #[inline(always)]
    pub fn run(mut self, map: &PhotonMap) -> Option<PhotonSample> {
        let start = self;
        for_each_item(
            map.nodes,
            #[inline(always)]
            |node| start.overlaps(node),
            #[inline(always)]
            |index| {
                let disc = map.discs.get(index);
                if self.is_reached_by(&disc) {
                    self.add(index, &disc, &map.photons.get(index));
                }
            },
        );
        self.result(map)
    }

    /// Whether any photon below the node may count.
    #[inline(always)]
    pub fn overlaps(&self, node: &ThreadedNode) -> bool {
        node.contains(self.query.position) & (self.query.roulette.min_brightness < node.max_brightness)
    }

    /// Whether the photon's disc reaches the point. If not, [`Self::add`] does nothing.
    #[inline(always)]
    pub fn is_reached_by(&self, disc: &PhotonDisc) -> bool {
        let offset = self.query.position - disc.centre;
        dot(offset, offset) * disc.inv_radius2 < 1.0
    }

    /// The pick depends on the order of the photons, which must be that of their indices. This has no branch, so that a
    /// CPU can add one photon to many gathers at once.
    #[inline(always)]
    pub fn add(&mut self, index: u32, disc: &PhotonDisc, photon: &Photon) {
        let query = self.query;
        let offset = query.position - disc.centre;
        let falloff = 1.0 - dot(offset, offset) * disc.inv_radius2;
        let cos = dot(photon.normal, query.normal);
        let height = dot(offset, photon.normal);
        let is_same_surface = ((cos > MIN_NORMAL_COS) | ((cos < -MIN_NORMAL_COS) & (query.is_two_sided != 0)))
            & (height * height * disc.inv_radius2 < MAX_PLANE_DISTANCE * MAX_PLANE_DISTANCE);
        let counts = (photon.bounces <= query.max_bounces) & (query.roulette.min_brightness < photon.brightness);
        let lookup_probability = min(query.roulette.rate * photon.brightness, 1.0);
        let kernel = div(FRAC_2_PI * falloff * disc.inv_radius2, lookup_probability);
        let kernel = if is_same_surface & counts & (falloff > 0.0) { kernel } else { 0.0 };
        let weight = mean(photon.flux) * kernel;
        self.sum += photon.flux * kernel;
        // Reservoir sampling, with one random number that is rescaled at each step.
        self.total += weight;
        let probability = if weight > 0.0 { div(weight, self.total) } else { 0.0 };
        let is_picked = self.u_pick < probability;
        self.picked = if is_picked { index } else { self.picked };
        let (start, width) = if is_picked { (0.0, probability) } else { (probability, 1.0 - probability) };
        self.u_pick = min(div(self.u_pick - start, width), 1.0 - f32::EPSILON);
    }

    #[inline(always)]
    pub fn result(&self, map: &PhotonMap) -> Option<PhotonSample> {
        if self.total == 0.0 {
            return None;
        }
        let photon = map.photons.get(self.picked);
        Some(PhotonSample {
            direction: photon.direction,
            irradiance: self.sum,
            irradiance_in_picked_color: photon.flux * div(self.total, mean(photon.flux)),
            angular_radius: div(rsqrt(map.discs.get(self.picked).inv_radius2), photon.distance),
        })
    }
}
