//! Places a point along a ray through a medium, for one local light: within the part of the ray that the light shines on,
//! and by the inverse square of the distance to it.

use super::LightKind;
use crate::features::Feature;
use crate::instance::Instance;
use crate::math::*;
use core::f32::consts::TAU;
use tandem_bvh::Ray;
use tandem_intrinsics::Buffer;

/// A part of a ray that subtends less than this angle at a light is lit evenly enough.
const MIN_ANGLE: f32 = 0.01;
/// A wider spot is not clipped to its cone, in radians.
const MAX_CONE_ANGLE: f32 = 1.5;

/// Roughly where a local light is, and a cone that holds all its light.
#[derive(Clone, Copy)]
pub struct LightExtent {
    centre: Vec3,
    radius: f32,
    apex: Vec3,
    /// Zero for a light that shines everywhere.
    axis: Vec3,
    /// The cosine of the cone's half-angle. At 0 the cone is a half-space.
    cos: f32,
}

/// Uniform in the angle at the light, so its pdf is proportional to the inverse square of the distance.
#[derive(Clone, Copy)]
pub struct Equiangular {
    /// The distance along the ray to its nearest approach to the light, and the distance to the light there.
    pub nearest: f32,
    separation: f32,
    angles: [f32; 2],
}

impl Equiangular {
    #[inline(always)]
    pub fn sample(&self, u: f32) -> f32 {
        let (sin, cos) = sin_cos_turns(mix(self.angles[0], self.angles[1], u) * (1.0 / TAU));
        mad(self.separation, div(sin, max(cos, 1e-7)), self.nearest)
    }

    #[inline(always)]
    pub fn pdf(&self, t: f32) -> f32 {
        let along = t - self.nearest;
        div(self.separation, (self.angles[1] - self.angles[0]) * mad(along, along, self.separation * self.separation))
    }
}

impl LightExtent {
    /// `None` for a distant light.
    #[inline(always)]
    pub fn of(light: LightKind, instances: &Buffer<Instance>) -> Option<Self> {
        if !Feature::LocalLights.is_on() {
            return None;
        }
        let facing = |centre: Vec3, radius: f32, axis: Vec3| Self { centre, radius, apex: centre, axis, cos: 0.0 };
        Some(match light {
            LightKind::Triangle(triangle) => {
                let centre = scale_add(triangle.edges[0] + triangle.edges[1], 1.0 / 3.0, triangle.corner);
                facing(centre, 0.5 * sqrt(triangle.area), triangle.normal)
            }
            LightKind::Area(area) => facing(area.centre, sqrt(area.half_size[0] * area.half_size[1]), area.axes.0[2]),
            LightKind::Sphere(sphere) => {
                let transform = instances.get(sphere.instance).transform;
                facing(transform.position, max_component(abs(transform.to_world.0[0])), splat(0.0))
            }
            LightKind::Point(point) => facing(point.position, point.radius, splat(0.0)),
            LightKind::Spot(spot) => {
                let everywhere = facing(spot.point.position, spot.point.radius, splat(0.0));
                let (sin, cos) = sin_cos_turns(spot.outer * (1.0 / TAU));
                // With its apex this far back, the cone holds the light's whole sphere.
                let apex = scale_add(spot.direction, -div(spot.point.radius, max(sin, 1e-6)), spot.point.position);
                let axis = select(spot.outer < MAX_CONE_ANGLE, spot.direction, splat(0.0));
                Self { apex, axis, cos: if spot.outer < MAX_CONE_ANGLE { cos } else { 0.0 }, ..everywhere }
            }
            LightKind::Sun(_) | LightKind::Sky => return None,
        })
    }

    /// The range of distances at which the ray is inside the cone. It may be empty.
    #[inline(always)]
    pub fn lit_range(&self, ray: &Ray) -> [f32; 2] {
        if dot(self.axis, self.axis) == 0.0 {
            return [0.0, f32::MAX];
        }
        // Distances are from the nearest approach to the apex, which keeps the quadratic accurate.
        let direction = Vec3::from(ray.direction);
        let nearest = dot(self.apex - Vec3::from(ray.origin), direction);
        let offset = scale_add(direction, nearest, Vec3::from(ray.origin) - self.apex);
        let height = dot(offset, self.axis);
        let rise = dot(direction, self.axis);
        let beyond = |t: f32| if rise.is_sign_positive() { [t, f32::MAX] } else { [f32::MIN, t] };
        let [mut start, mut end] = beyond(-div(height, max(rise.abs(), 1e-20).copysign(rise)));

        let cos2 = self.cos * self.cos;
        let a = mad(rise, rise, -cos2);
        // A ray that is parallel to the cone's side is clipped only to the half-space.
        if self.cos > 0.0 && a.abs() > 1e-4 {
            let b = height * rise;
            let discriminant = mad(b, b, -a * mad(height, height, -cos2 * dot(offset, offset)));
            let half_width = div(sqrt(max(discriminant, 0.0)), a.abs());
            let middle = -div(b, a);
            let [from, to] = if a < 0.0 {
                [middle - half_width, middle + half_width]
            } else {
                beyond(middle + half_width.copysign(rise))
            };
            start = max(start, from);
            end = min(end, to);
        }
        [nearest + start, nearest + end]
    }

    /// `None` if the light is too far from this range of distances to matter.
    #[inline(always)]
    pub fn equiangular(&self, ray: &Ray, [start, end]: [f32; 2]) -> Option<Equiangular> {
        let to_light = self.centre - Vec3::from(ray.origin);
        let nearest = dot(to_light, ray.direction.into());
        let offset = scale_add(ray.direction.into(), -nearest, to_light);
        let separation = max(sqrt(mad(self.radius, self.radius, dot(offset, offset))), 1e-4 * nearest.abs());
        let angles = [atan2(start - nearest, separation), atan2(end - nearest, separation)];
        (separation > 0.0 && angles[1] - angles[0] > MIN_ANGLE).then_some(Equiangular { nearest, separation, angles })
    }
}
