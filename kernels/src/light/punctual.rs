//! Lights that are not surfaces.

use super::{DISTANT, LightSample};
use crate::features::Feature;
use crate::math::*;
use crate::query::Primitive;
use crate::texture::{Map, Textures};
use crate::{NONE, warp};
use core::f32::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Point {
    pub position: Vec3,
    pub intensity: Rgb,
    /// One over the distance at which it has faded out, or 0.
    pub fade: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Spot {
    pub point: Point,
    /// A unit vector along the beam.
    pub direction: Vec3,
    /// Half-angles in radians, between which the light fades.
    pub inner: f32,
    pub outer: f32,
    /// An image that it casts, like a slide, or [`NONE`]. `up` is a unit vector at right angles to the beam.
    pub profile: u32,
    pub up: Vec3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Sun {
    /// The unit vector along which the light travels.
    pub direction: Vec3,
    pub irradiance: Rgb,
    /// One minus the cosine of its angular radius. At 0 no ray can hit it.
    pub cap: f32,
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
        let mut falloff = inverse_distance * inverse_distance;
        if Feature::FancyLights.is_on() && self.fade > 0.0 {
            let reach = dot(towards, towards) * self.fade * self.fade;
            let window = max(1.0 - reach * reach, 0.0);
            falloff *= window * window;
        }
        unhittable(towards * inverse_distance, self.position, self.intensity * falloff)
    }
}

impl Spot {
    #[inline(always)]
    pub(super) fn sample(&self, textures: &Textures, from: Vec3) -> Option<LightSample> {
        let mut sample = self.point.sample(from);
        let sideways = cross(sample.direction, self.direction);
        let angle = atan2(sqrt(dot(sideways, sideways)), -dot(sample.direction, self.direction));
        if angle > self.inner {
            sample.value *= div(self.outer - angle, self.outer - self.inner);
        }
        if Feature::FancyLights.is_on() && self.profile != NONE && angle < self.outer {
            // The image's height spans the outer cone.
            let (texture, (sin, cos)) = (textures.all.get(self.profile), sin_cos_turns(self.outer * (1.0 / TAU)));
            let scale = div(0.5 * cos, sin * dot(sample.direction, self.direction));
            let right = dot(sample.direction, cross(self.direction, self.up)) * scale;
            let (x, y) =
                (div(right * texture.height as f32, texture.width as f32), dot(sample.direction, self.up) * scale);
            let within = |along: f32, size: u32| clamp(along, div(0.5, size as f32), 1.0 - div(0.5, size as f32));
            let color = textures.bilinear(
                &Map::NONE,
                &texture,
                0,
                [within(0.5 + x, texture.width), within(0.5 - y, texture.height)],
            );
            sample.value = times(sample.value, color) * f32::from(x.abs() < 0.5);
        }
        (angle < self.outer).then_some(sample)
    }
}

impl Sun {
    /// Its radiance times the solid angle that it fills.
    #[inline(always)]
    fn flux(&self) -> Rgb {
        self.irradiance * rcp(1.0 - 0.5 * self.cap)
    }

    #[inline(always)]
    pub(super) fn sample(&self, u: [f32; 2]) -> LightSample {
        let centre = unhittable(-self.direction, DISTANT, self.irradiance);
        if !Feature::FancyLights.is_on() || self.cap == 0.0 {
            return centre;
        }
        let direction = Rows::basis_around(-self.direction).apply_transposed(warp::spherical_cap(u, self.cap));
        LightSample { direction, value: self.flux(), pdf: rcp(TAU * self.cap), ..centre }
    }

    /// The radiance from a direction that is on its disc, and the density of `sample` there.
    #[inline(always)]
    pub(crate) fn evaluate(&self, direction: Vec3) -> Option<(Rgb, f32)> {
        let (chord, pdf) = (direction + self.direction, rcp(TAU * self.cap));
        (0.5 * dot(chord, chord) < self.cap).then(|| (self.flux() * pdf, pdf))
    }
}
