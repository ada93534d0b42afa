//! Lights without a size.

use super::{DISTANT, LightSample};
use crate::math::*;
use crate::query::Primitive;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Point {
    pub position: Vec3,
    pub intensity: Rgb,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Spot {
    pub point: Point,
    /// A unit vector along the beam.
    pub direction: Vec3,
    /// Half-angles in radians, between which the light fades.
    pub inner: f32,
    pub outer: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Sun {
    /// The unit vector along which the light travels.
    pub direction: Vec3,
    pub irradiance: Rgb,
}

#[inline(always)]
fn unhittable(direction: Vec3, end: Vec3, value: Rgb) -> LightSample {
    LightSample { direction, end, value, pdf: f32::INFINITY, primitive: Primitive::NONE }
}

impl Point {
    #[inline(always)]
    pub(super) fn sample(&self, from: Vec3) -> LightSample {
        let towards = self.position - from;
        let inverse_distance = rsqrt(dot(towards, towards));
        let falloff = inverse_distance * inverse_distance;
        unhittable(towards * inverse_distance, self.position, self.intensity * falloff)
    }
}

impl Spot {
    #[inline(always)]
    pub(super) fn sample(&self, from: Vec3) -> Option<LightSample> {
        let mut sample = self.point.sample(from);
        let sideways = cross(sample.direction, self.direction);
        let angle = atan2(sqrt(dot(sideways, sideways)), -dot(sample.direction, self.direction));
        if angle > self.inner {
            sample.value *= div(self.outer - angle, self.outer - self.inner);
        }
        (angle < self.outer).then_some(sample)
    }
}

impl Sun {
    #[inline(always)]
    pub(super) fn sample(&self) -> LightSample {
        unhittable(-self.direction, DISTANT, self.irradiance)
    }
}
