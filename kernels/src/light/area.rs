//! Rectangular and elliptical area lights. They are not geometry: rays find their light, and pass through them.

use super::{LightHit, LightSample};
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::warp;
use core::f32::consts::PI;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct AreaLight {
    pub centre: Vec3,
    /// Its right and up, and the normal that it shines along. They are orthonormal.
    pub axes: Mat3,
    pub half_size: [f32; 2],
    /// Along the normal.
    pub radiance: Rgb,
    /// `1 / tan(spread / 2)`, which is 0 for a Lambertian light.
    pub inv_tan_spread: f32,
    /// [`Self::DISC`] and [`Self::SEEN_BY_CAMERA`].
    pub flags: u32,
}

/// The part of a light that is sampled from some point, in the light's plane.
struct SampledRegion {
    centre: [f32; 2],
    half_size: [f32; 2],
    is_disc: bool,
}

impl SampledRegion {
    #[inline(always)]
    fn area(&self) -> f32 {
        self.half_size[0] * self.half_size[1] * if self.is_disc { PI } else { 4.0 }
    }
}

impl AreaLight {
    pub const DISC: u32 = 1;
    pub const SEEN_BY_CAMERA: u32 = 2;

    pub fn area(&self) -> f32 {
        SampledRegion { centre: [0.0; 2], half_size: self.half_size, is_disc: self.flags & Self::DISC != 0 }.area()
    }

    /// With a narrow spread, only the part of the light around the foot of `from` can reach it. `from` is in the light's
    /// space.
    #[inline(always)]
    fn sampled_region(&self, from: Vec3) -> SampledRegion {
        let reach = div(from.z, max(self.inv_tan_spread, 1e-12));
        let clip = |foot: f32, half: f32| [max(foot - reach, -half), min(foot + reach, half)];
        let [left, right] = clip(from.x, self.half_size[0]);
        let [bottom, top] = clip(from.y, self.half_size[1]);
        let half_size = [0.5 * max(right - left, 0.0), 0.5 * max(top - bottom, 0.0)];
        let is_whole = (half_size[0] == self.half_size[0]) & (half_size[1] == self.half_size[1]);
        let is_disc = is_whole & (self.flags & Self::DISC != 0);
        SampledRegion { centre: [0.5 * (left + right), 0.5 * (bottom + top)], half_size, is_disc }
    }

    /// The light that the point `[x, y]` sends to `from`, both in the light's space. A softbox's grid gives `L = radiance
    /// * (1 - tan(theta) / tan(spread / 2))`, as in Cycles.
    #[inline(always)]
    fn light_from(&self, [x, y]: [f32; 2], from: Vec3) -> Option<LightHit> {
        let [u, v] = [div(x, self.half_size[0]), div(y, self.half_size[1])];
        let extent2 = if self.flags & Self::DISC != 0 { mad(u, u, v * v) } else { max(u * u, v * v) };
        let sideways2 = mad(from.x - x, from.x - x, (from.y - y) * (from.y - y));
        let distance = sqrt(mad(from.z, from.z, sideways2));
        let falloff = 1.0 - div(sqrt(sideways2), from.z) * self.inv_tan_spread;
        let pdf = div(distance * distance, self.sampled_region(from).area()) * div(distance, from.z);
        ((from.z > 0.0) & (extent2 <= 1.0) & (falloff > 0.0)).then_some(LightHit {
            distance,
            radiance: self.radiance * falloff,
            pdf,
        })
    }

    #[inline(always)]
    pub(crate) fn sample(&self, from: Vec3, [u, v]: [f32; 2]) -> Option<LightSample> {
        let local = self.axes.apply(from - self.centre);
        let region = self.sampled_region(local);
        let [u, v] =
            if region.is_disc { warp::concentric_disc([u, v]) } else { [mad(u, 2.0, -1.0), mad(v, 2.0, -1.0)] };
        let point = [mad(u, region.half_size[0], region.centre[0]), mad(v, region.half_size[1], region.centre[1])];
        let LightHit { distance, radiance, pdf } = self.light_from(point, local)?;
        // Shadow rays end a little in front, so that a light that lies on a wall or a ceiling is not hidden by it.
        let clearance = min(8.0 * f32::EPSILON * (max_component(abs(self.centre)) + distance), 0.5 * local.z);
        Some(LightSample {
            direction: self.axes.apply_transposed(vec3(point[0], point[1], 0.0) - local) * rcp(distance),
            end: self.centre + self.axes.apply_transposed(vec3(point[0], point[1], clearance)),
            value: radiance * rcp(pdf),
            pdf,
            primitive: PrimitiveId::NONE,
        })
    }

    #[inline(always)]
    pub(super) fn intersect(&self, origin: Vec3, direction: Vec3) -> Option<LightHit> {
        let local = self.axes.apply(origin - self.centre);
        let direction = self.axes.apply(direction);
        let point = scale_add(direction, -div(local.z, direction.z), local);
        self.light_from([point.x, point.y], local).filter(|_| direction.z < 0.0)
    }
}
