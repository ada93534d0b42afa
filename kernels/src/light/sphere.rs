//! A glowing sphere or ellipsoid, sampled over the cone that it fills in its own space, where it is round. A solid
//! is sampled as the ellipsoid around it, and a direction that misses it gives nothing; or else it is a [`ring`].

use super::{LightSample, torus};
use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::math::*;
use crate::procedural::{RaySegment, Solid, SolidKind, decode_normal, encode_normal};
use crate::query::PrimitiveId;
use crate::scene::Scene;
use crate::warp;
use core::f32::consts::TAU;
use tandem_bvh::Hit;

/// Of a solid's size: what is nearer than this is where the light is asked for.
const SELF_HIT_EPSILON: f32 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SphereLight {
    pub instance: u32,
    pub radiance: Rgb,
}

/// One minus the cosine of the cone's half-angle, in a form that is exact for a narrow one.
#[inline(always)]
fn one_minus_cos_max(squared_distance: f32) -> f32 {
    let sin2 = rcp(squared_distance);
    let is_inside = Feature::Procedurals.is_on() && squared_distance <= 1.0;
    if is_inside { 2.0 } else { div(sin2, 1.0 + sqrt(max(1.0 - sin2, 0.0))) }
}

/// The solid angle in the world that a sample stands for, if the instance stretches its direction by `stretch`.
#[inline(always)]
fn world_solid_angle(instance: &Instance, height: f32, stretch: f32) -> f32 {
    TAU * height * div(instance.determinant, stretch * stretch * stretch)
}

#[inline(always)]
fn as_torus(instance: &Instance) -> Option<(Solid, f32)> {
    let (Shape::Solid(solid), true) = (instance.shape, Feature::Procedurals.is_on()) else { return None };
    if let SolidKind::Torus(minor_radius) = solid.kind() { Some((solid, minor_radius)) } else { None }
}

#[inline(always)]
pub(super) fn pdf(instance: &Instance, hit: &Hit, from: Vec3, direction: Vec3) -> f32 {
    if let Some((_, minor_radius)) = as_torus(instance) {
        let local_direction = instance.transform.to_local.apply(direction);
        let (point, stretch) = (
            scale_add(local_direction, hit.t, instance.local_point(from)),
            rsqrt(dot(local_direction, local_direction)),
        );
        let local_solid_angle =
            torus::solid_angle(minor_radius, point, decode_normal(hit), local_direction * stretch, div(hit.t, stretch));
        return rcp(world_solid_angle(instance, local_solid_angle * (1.0 / TAU), stretch));
    }
    let instance = &instance.bounding_ellipsoid();
    let (from, direction) = (instance.local_point(from), instance.transform.to_local.apply(direction));
    rcp(world_solid_angle(instance, one_minus_cos_max(dot(from, from)), rsqrt(dot(direction, direction))))
}

impl SphereLight {
    /// Also gives the `u` and `v` of a hit there.
    #[inline(always)]
    pub(super) fn sample(&self, scene: &Scene, from: Vec3, u: [f32; 2]) -> Option<(LightSample, [f32; 2])> {
        let original = scene.instances.get(self.instance);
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
        let (instance, is_solid) =
            (original.bounding_ellipsoid(), Feature::Procedurals.is_on() && original.shape != Shape::Sphere);
        let local_from = instance.local_point(from);
        let distance2 = dot(local_from, local_from);
        if distance2 <= 1.0 && !is_solid {
            return None;
        }
        let (height, inverse_distance) = (one_minus_cos_max(distance2), rsqrt(distance2));
        let in_cone = warp::spherical_cap(u, height);
        let sin2 = mad(in_cone.x, in_cone.x, in_cone.y * in_cone.y);
        let mut t = distance2 * inverse_distance * in_cone.z - sqrt(max(1.0 - distance2 * sin2, 0.0));
        let world_direction = instance
            .transform
            .to_world
            .apply(Mat3::basis_around(local_from * -inverse_distance).apply_transposed(in_cone));
        let mut hit_uv = [0.0; 2];
        if let (Shape::Solid(solid), true) = (original.shape, is_solid) {
            let (origin, direction) = (original.local_point(from), original.transform.to_local.apply(world_direction));
            let hit = solid.intersect(RaySegment { origin, direction, t_min: SELF_HIT_EPSILON, t_max: f32::MAX })?;
            (dot(hit.normal, direction) < 0.0).then_some(())?;
            (t, hit_uv) = (hit.t, encode_normal(hit.normal));
        }
        Some((self.make_sample(&instance, from, world_direction, t, height), hit_uv))
    }

    /// `towards` is a unit long in the instance's space, and there it stands for a cap of that `height`.
    #[inline(always)]
    fn make_sample(&self, instance: &Instance, from: Vec3, make_sample: Vec3, t: f32, height: f32) -> LightSample {
        let stretch = sqrt(dot(make_sample, make_sample));
        let solid_angle = world_solid_angle(instance, height, stretch);
        LightSample {
            direction: make_sample * rcp(stretch),
            end: scale_add(make_sample, t, from),
            value: self.radiance * solid_angle,
            pdf: rcp(solid_angle),
            primitive: PrimitiveId { instance: self.instance, triangle: 0 },
        }
    }
}
