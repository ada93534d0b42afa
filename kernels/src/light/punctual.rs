//! Point lights, spot lights and suns.

use super::{DISTANT, LightHit, LightSample};
use crate::features::Feature;
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::texture::{TextureMap, Textures};
use crate::{NONE, warp};
use core::f32::consts::{FRAC_1_PI, PI, TAU};

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct PointLight {
    pub position: Vec3,
    pub intensity: Rgb,
    /// `1 / range`, or 0 for no limit.
    pub inv_range: f32,
    /// Above 0 it is a sphere of uniform radiance, which rays find and pass through.
    pub radius: f32,
    /// [`Self::SOFT_FALLOFF`] and [`SpotLight::SMOOTH`].
    pub flags: u32,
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
    /// A photometric profile, or [`NONE`]: an image whose rows go from `direction` to its opposite, and whose columns go
    /// around it, starting at `up`.
    pub ies: u32,
    /// The textures' up: a unit vector perpendicular to `direction`.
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
    /// If 0, camera rays miss its disc.
    pub is_seen_by_camera: u32,
}

#[inline(always)]
fn delta_sample(direction: Vec3, end: Vec3, value: Rgb) -> LightSample {
    LightSample { direction, end, value, pdf: f32::INFINITY, primitive: PrimitiveId::NONE }
}

impl PointLight {
    /// In place of its sphere, each point sees a disc of the same radius that faces it, as in Blender. Then
    /// `E = pi L r^2 / (d^2 + r^2)`, which does not jump at `d = r`.
    pub const SOFT_FALLOFF: u32 = 1;

    #[inline(always)]
    fn has_soft_falloff(&self) -> bool {
        self.flags & Self::SOFT_FALLOFF != 0
    }

    #[inline(always)]
    pub fn is_sphere(&self) -> bool {
        Feature::AdvancedLights.is_on() && self.radius > 0.0
    }

    /// `L = I / (pi r^2)`.
    #[inline(always)]
    pub(super) fn radiance(&self) -> Rgb {
        self.intensity * rcp(PI * self.radius * self.radius)
    }

    /// `max(1 - (d / range)^4, 0)^2`, or 1 if the light has no range.
    #[inline(always)]
    fn window(&self, distance2: f32) -> f32 {
        if !Feature::AdvancedLights.is_on() {
            return 1.0;
        }
        let relative_distance2 = distance2 * self.inv_range * self.inv_range;
        let window = max(1.0 - relative_distance2 * relative_distance2, 0.0);
        window * window
    }

    /// The square of `h` in `sin(theta_max) = r / h`: the distance to a sphere's centre, or to a disc's rim.
    #[inline(always)]
    fn hypotenuse2(&self, distance2: f32) -> f32 {
        if self.has_soft_falloff() { mad(self.radius, self.radius, distance2) } else { distance2 }
    }

    /// `1 - cos(theta_max)` of the cone that the light subtends. From inside a sphere it is 2: all directions.
    #[inline(always)]
    fn cone_height(&self, distance2: f32) -> f32 {
        let sin2 = div(self.radius * self.radius, self.hypotenuse2(distance2));
        if sin2 < 1.0 { div(sin2, 1.0 + sqrt(1.0 - sin2)) } else { 2.0 }
    }

    /// The light along a ray, and whether the ray's line passes through it.
    #[inline(always)]
    fn light_along(&self, origin: Vec3, direction: Vec3) -> (LightHit, bool) {
        let radius2 = self.radius * self.radius;
        let to_centre = self.position - origin;
        let distance2 = dot(to_centre, to_centre);
        let along = dot(to_centre, direction);
        let across = scale_add(direction, -along, to_centre);
        let across2 = dot(across, across);
        let half_chord = sqrt(max(radius2 - across2, 0.0));
        let to_sphere = if distance2 > radius2 { along - half_chord } else { along + half_chord };
        let hit = LightHit {
            distance: if self.has_soft_falloff() { div(distance2, along) } else { to_sphere },
            radiance: self.radiance() * self.window(distance2),
            pdf: rcp(TAU * self.cone_height(distance2)),
        };
        (hit, across2 < radius2 * div(distance2, self.hypotenuse2(distance2)))
    }

    /// For a point, `Li = I / d^2`. A sphere is sampled over the cone that it subtends.
    #[inline(always)]
    pub(crate) fn sample(&self, from: Vec3, u: [f32; 2]) -> LightSample {
        let to_light = self.position - from;
        let distance2 = dot(to_light, to_light);
        let inverse_distance = rsqrt(distance2);
        if self.is_sphere() {
            let in_cone = warp::spherical_cap(u, self.cone_height(distance2));
            let direction = Mat3::basis_around(to_light * inverse_distance).apply_transposed(in_cone);
            let (LightHit { distance, radiance, pdf }, _) = self.light_along(from, direction);
            let end = scale_add(direction, distance, from);
            return LightSample { direction, end, value: radiance * rcp(pdf), pdf, primitive: PrimitiveId::NONE };
        }
        let falloff = inverse_distance * inverse_distance * self.window(distance2);
        delta_sample(to_light * inverse_distance, self.position, self.intensity * falloff)
    }

    #[inline(always)]
    pub(super) fn intersect(&self, origin: Vec3, direction: Vec3) -> Option<LightHit> {
        let (hit, is_in_line) = self.light_along(origin, direction);
        (is_in_line & (hit.distance > 0.0)).then_some(hit)
    }
}

impl SpotLight {
    /// Between `inner` and `outer`, intensity falls by a smoothstep of the angle's cosine, as in Blender.
    pub const SMOOTH: u32 = 2;

    /// The angle from its axis to the light that goes against `to_light`.
    #[inline(always)]
    fn angle(&self, to_light: Vec3) -> f32 {
        let perpendicular = cross(to_light, self.direction);
        atan2(sqrt(dot(perpendicular, perpendicular)), -dot(to_light, self.direction))
    }

    /// What the cone lets through at this angle, or `None` outside it.
    #[inline(always)]
    fn falloff(&self, angle: f32) -> Option<f32> {
        let fading = || {
            if !Feature::AdvancedLights.is_on() || self.point.flags & Self::SMOOTH == 0 {
                return div(self.outer - angle, self.outer - self.inner);
            }
            // `1 - cos` in a form that keeps its precision in a narrow cone.
            let haversine = |angle: f32| {
                let (sin, _) = sin_cos_turns(angle * (0.5 / TAU));
                sin * sin
            };
            let edge = haversine(self.outer);
            let t = clamp(div(edge - haversine(angle), edge - haversine(self.inner)), 0.0, 1.0);
            t * t * mad(t, -2.0, 3.0)
        };
        (angle < self.outer).then(|| if angle > self.inner { fading() } else { 1.0 })
    }

    /// What the cone and the profiles let through against `to_light`.
    #[inline(always)]
    fn filter(&self, textures: &Textures, to_light: Vec3) -> Option<Rgb> {
        let angle = self.angle(to_light);
        let mut filter = splat(self.falloff(angle)?);
        let has_textures = u32::from(self.profile != NONE) | u32::from(self.ies != NONE) << 1;
        // A loop, so that the texture lookup is inlined only once.
        for is_ies in set_bits(if Feature::AdvancedLights.is_on() { has_textures } else { 0 }) {
            let texture = textures.all.get(if is_ies == 0 { self.profile } else { self.ies });
            let clamp_to_texels =
                |coordinate: f32, size: u32| clamp(coordinate, div(0.5, size as f32), 1.0 - div(0.5, size as f32));
            let right = -dot(to_light, cross(self.direction, self.up));
            let up = -dot(to_light, self.up);
            let mut point = [atan2(-right, up) * (1.0 / TAU), angle * FRAC_1_PI];
            if is_ies == 0 {
                // The texture's height spans the outer cone.
                let (sin, cos) = sin_cos_turns(self.outer * (1.0 / TAU));
                let scale = div(0.5 * cos, -sin * dot(to_light, self.direction));
                let x = div(right * scale * texture.height as f32, texture.width as f32);
                filter *= f32::from(x.abs() < 0.5);
                point = [clamp_to_texels(0.5 + x, texture.width), 0.5 - up * scale];
            }
            let point = [point[0], clamp_to_texels(point[1], texture.height)];
            filter = mul(filter, textures.bilinear(&TextureMap::NONE, &texture, 0, point));
        }
        Some(filter)
    }

    #[inline(always)]
    pub(crate) fn sample(&self, textures: &Textures, from: Vec3, u: [f32; 2]) -> Option<LightSample> {
        let sample = self.point.sample(from, u);
        Some(LightSample { value: mul(sample.value, self.filter(textures, sample.direction)?), ..sample })
    }

    /// Like [`Self::sample`], without the profiles.
    #[inline(always)]
    pub(crate) fn sample_cone(&self, from: Vec3, u: [f32; 2]) -> Option<LightSample> {
        let sample = self.point.sample(from, u);
        Some(LightSample { value: sample.value * self.falloff(self.angle(sample.direction))?, ..sample })
    }

    #[inline(always)]
    pub(super) fn intersect(&self, textures: &Textures, origin: Vec3, direction: Vec3) -> Option<LightHit> {
        let hit = self.point.intersect(origin, direction)?;
        Some(LightHit { radiance: mul(hit.radiance, self.filter(textures, direction)?), ..hit })
    }
}

impl SunLight {
    /// Radiance times solid angle, `L * 2 pi h = E / (1 - h / 2)`, where `h = 1 - cos(angular radius)`.
    #[inline(always)]
    fn integrated_radiance(&self) -> Rgb {
        self.irradiance * rcp(1.0 - 0.5 * self.one_minus_cos_max)
    }

    #[inline(always)]
    pub(super) fn radiance(&self) -> Rgb {
        self.integrated_radiance() * rcp(TAU * self.one_minus_cos_max)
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
        (0.5 * dot(chord, chord) < self.one_minus_cos_max).then(|| (self.radiance(), pdf))
    }
}
