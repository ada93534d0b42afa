//! Point lights, spot lights and suns.

use super::{DISTANT, LightSample};
use crate::features::Feature;
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::texture::{TextureMap, Textures};
use crate::{NONE, warp};
use core::f32::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct PointLight {
    pub position: Vec3,
    pub intensity: Rgb,
    /// `1 / range`, or 0 for no limit.
    pub inv_range: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SpotLight {
    pub point: PointLight,
    /// A unit vector along the beam.
    pub direction: Vec3,
    /// Inner and outer half-angles in radians. Intensity falls linearly with the angle between them.
    pub inner: f32,
    pub outer: f32,
    /// A projected texture (gobo), or [`NONE`].
    pub profile: u32,
    /// The texture's up: a unit vector perpendicular to `direction`.
    pub up: Vec3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SunLight {
    /// The unit vector along which the light travels.
    pub direction: Vec3,
    pub irradiance: Rgb,
    /// `1 - cos(angular radius)`. At 0 the sun is a delta light.
    pub one_minus_cos_max: f32,
}

#[inline(always)]
fn delta_sample(direction: Vec3, end: Vec3, value: Rgb) -> LightSample {
    LightSample { direction, end, value, pdf: f32::INFINITY, primitive: PrimitiveId::NONE }
}

impl PointLight {
    /// `Li = I / d^2`, windowed by `max(1 - (d / range)^4, 0)^2` if the light has a range.
    #[inline(always)]
    pub(crate) fn sample(&self, from: Vec3) -> LightSample {
        let to_light = self.position - from;
        let inverse_distance = rsqrt(dot(to_light, to_light));
        let mut falloff = inverse_distance * inverse_distance;
        if Feature::AdvancedLights.is_on() && self.inv_range > 0.0 {
            let relative_distance2 = dot(to_light, to_light) * self.inv_range * self.inv_range;
            let window = max(1.0 - relative_distance2 * relative_distance2, 0.0);
            falloff *= window * window;
        }
        delta_sample(to_light * inverse_distance, self.position, self.intensity * falloff)
    }
}

impl SpotLight {
    #[inline(always)]
    pub(crate) fn sample(&self, textures: &Textures, from: Vec3) -> Option<LightSample> {
        let mut sample = self.point.sample(from);
        let perpendicular = cross(sample.direction, self.direction);
        let angle = atan2(sqrt(dot(perpendicular, perpendicular)), -dot(sample.direction, self.direction));
        if angle > self.inner {
            sample.value *= div(self.outer - angle, self.outer - self.inner);
        }
        if Feature::AdvancedLights.is_on() && self.profile != NONE && angle < self.outer {
            // The texture's height spans the outer cone.
            let texture = textures.all.get(self.profile);
            let (sin, cos) = sin_cos_turns(self.outer * (1.0 / TAU));
            let scale = div(0.5 * cos, sin * dot(sample.direction, self.direction));
            let right = dot(sample.direction, cross(self.direction, self.up)) * scale;
            let x = div(right * texture.height as f32, texture.width as f32);
            let y = dot(sample.direction, self.up) * scale;
            let clamp_to_texels =
                |coordinate: f32, size: u32| clamp(coordinate, div(0.5, size as f32), 1.0 - div(0.5, size as f32));
            let color = textures.bilinear(
                &TextureMap::NONE,
                &texture,
                0,
                [clamp_to_texels(0.5 + x, texture.width), clamp_to_texels(0.5 - y, texture.height)],
            );
            sample.value = mul(sample.value, color) * f32::from(x.abs() < 0.5);
        }
        (angle < self.outer).then_some(sample)
    }
}

impl SunLight {
    /// Radiance times solid angle, `L * 2 pi h = E / (1 - h / 2)`, where `h = 1 - cos(angular radius)`.
    #[inline(always)]
    fn integrated_radiance(&self) -> Rgb {
        self.irradiance * rcp(1.0 - 0.5 * self.one_minus_cos_max)
    }

    #[inline(always)]
    pub(crate) fn sample(&self, u: [f32; 2]) -> LightSample {
        let centre = delta_sample(-self.direction, DISTANT, self.irradiance);
        if !Feature::AdvancedLights.is_on() || self.one_minus_cos_max == 0.0 {
            return centre;
        }
        let direction =
            Mat3::basis_around(-self.direction).apply_transposed(warp::spherical_cap(u, self.one_minus_cos_max));
        LightSample { direction, value: self.integrated_radiance(), pdf: rcp(TAU * self.one_minus_cos_max), ..centre }
    }

    /// The radiance and the pdf of `sample` for a direction, or `None` if it is outside the sun's disc.
    #[inline(always)]
    pub(crate) fn evaluate(&self, direction: Vec3) -> Option<(Rgb, f32)> {
        let chord = direction + self.direction;
        let pdf = rcp(TAU * self.one_minus_cos_max);
        (0.5 * dot(chord, chord) < self.one_minus_cos_max).then(|| (self.integrated_radiance() * pdf, pdf))
    }
}
