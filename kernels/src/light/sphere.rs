//! Sphere and ellipsoid lights, sampled uniformly over the cone that they subtend in object space, where they are
//! round. An emissive solid is sampled through its bounding ellipsoid, and directions that miss it are rejected. The
//! exception is the [`torus`].

use super::{LightSample, torus};
use crate::features::Feature;
use crate::instance::{Instance, PrimitiveId, Shape};
use crate::math::*;
use crate::procedural::{RaySegment, Solid, SolidKind, decode_normal, encode_normal};
use crate::warp;
use core::f32::consts::TAU;
use tandem_bvh::Hit;
use tandem_intrinsics::Buffer;

/// In object space: nearer hits than this are on the surface that is being shaded.
const SELF_HIT_EPSILON: f32 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SphereLight {
    pub instance: u32,
    pub radiance: Rgb,
}

/// `1 - cos(theta_max)` of the cone that the unit sphere subtends, as `sin^2 / (1 + cos)`, which stays accurate for
/// narrow cones. From inside a bounding ellipsoid it is 2: the whole sphere of directions.
#[inline(always)]
fn one_minus_cos_max(squared_distance: f32) -> f32 {
    let sin2 = rcp(squared_distance);
    let is_inside = Feature::Procedurals.is_on() && squared_distance <= 1.0;
    if is_inside { 2.0 } else { div(sin2, 1.0 + sqrt(max(1.0 - sin2, 0.0))) }
}

/// `1 / pdf` in world space, for a cone with `1 - cos(theta_max) = height` in object space: `2 pi height |det M| /
/// stretch^3`, where `stretch = |M w|` for the unit object-space direction `w`.
#[inline(always)]
fn world_solid_angle(instance: &Instance, height: f32, stretch: f32) -> f32 {
    TAU * height * div(instance.determinant, stretch * stretch * stretch)
}

#[inline(always)]
fn as_torus(instance: &Instance) -> Option<(Solid, f32)> {
    let (Shape::Solid(solid), true) = (instance.shape, Feature::Procedurals.is_on()) else { return None };
    if let SolidKind::Torus(minor_radius) = solid.kind() { Some((solid, minor_radius)) } else { None }
}

/// The solid angle pdf of [`SphereLight::sample`] for the direction from `from` to `hit`.
#[inline(always)]
pub(super) fn pdf(instance: &Instance, hit: &Hit, from: Vec3, direction: Vec3) -> f32 {
    if let Some((_, minor_radius)) = as_torus(instance) {
        let local_direction = instance.transform.to_local.apply(direction);
        let point = scale_add(local_direction, hit.t, instance.local_point(from));
        let stretch = rsqrt(dot(local_direction, local_direction));
        let local_solid_angle =
            torus::solid_angle(minor_radius, point, decode_normal(hit), local_direction * stretch, div(hit.t, stretch));
        return rcp(world_solid_angle(instance, local_solid_angle * (1.0 / TAU), stretch));
    }
    let instance = &instance.bounding_ellipsoid();
    let from = instance.local_point(from);
    let direction = instance.transform.to_local.apply(direction);
    rcp(world_solid_angle(instance, one_minus_cos_max(dot(from, from)), rsqrt(dot(direction, direction))))
}

impl SphereLight {
    /// Returns the sample, and the `u` and `v` that a `Hit` at that point would have.
    #[inline(always)]
    pub(crate) fn sample(
        &self,
        instances: &Buffer<Instance>,
        from: Vec3,
        u: [f32; 2],
    ) -> Option<(LightSample, [f32; 2])> {
        let original = instances.get(self.instance);
        if let Some((solid, minor_radius)) = as_torus(&original) {
            let (local_direction, hit, local_solid_angle) =
                torus::sample(solid, minor_radius, original.local_point(from), u)?;
            let sample = self.make_sample(
                &original,
                from,
                original.transform.to_world.apply(local_direction),
                hit.t,
                local_solid_angle * (1.0 / TAU),
            );
            return Some((sample, encode_normal(hit.normal)));
        }
        let instance = original.bounding_ellipsoid();
        let is_solid = Feature::Procedurals.is_on() && original.shape != Shape::Sphere;
        let local_from = instance.local_point(from);
        let distance2 = dot(local_from, local_from);
        if distance2 <= 1.0 && !is_solid {
            return None;
        }
        let height = one_minus_cos_max(distance2);
        let inverse_distance = rsqrt(distance2);
        let in_cone = warp::spherical_cap(u, height);
        let sin2 = mad(in_cone.x, in_cone.x, in_cone.y * in_cone.y);
        let mut t = distance2 * inverse_distance * in_cone.z - sqrt(max(1.0 - distance2 * sin2, 0.0));
        let world_direction = instance
            .transform
            .to_world
            .apply(Mat3::basis_around(local_from * -inverse_distance).apply_transposed(in_cone));
        let mut hit_uv = [0.0; 2];
        if let (Shape::Solid(solid), true) = (original.shape, is_solid) {
            let origin = original.local_point(from);
            let direction = original.transform.to_local.apply(world_direction);
            let hit = solid.intersect(RaySegment { origin, direction, t_min: SELF_HIT_EPSILON, t_max: f32::MAX })?;
            let is_front = dot(hit.normal, direction) < 0.0;
            if !is_front {
                return None;
            }
            t = hit.t;
            hit_uv = encode_normal(hit.normal);
        }
        Some((self.make_sample(&instance, from, world_direction, t, height), hit_uv))
    }

    /// `direction` is in world space, and has unit length in object space. There, its pdf is `1 / (2 pi height)`.
    #[inline(always)]
    fn make_sample(&self, instance: &Instance, from: Vec3, direction: Vec3, t: f32, height: f32) -> LightSample {
        let stretch = sqrt(dot(direction, direction));
        let solid_angle = world_solid_angle(instance, height, stretch);
        LightSample {
            direction: direction * rcp(stretch),
            end: scale_add(direction, t, from),
            value: self.radiance * solid_angle,
            pdf: rcp(solid_angle),
            primitive: PrimitiveId { instance: self.instance, triangle: 0 },
        }
    }
}
