//! A glowing sphere or ellipsoid, sampled over the cone that it fills in its own space, where it is round. A solid
//! is sampled as the ellipsoid around it, and a direction that misses it gives nothing; or else it is a [`ring`].

use super::{LightSample, ring};
use crate::features::Feature;
use crate::figure::{Form, Line, Solid, fold, normal_of};
use crate::instance::{Instance, Shape};
use crate::math::*;
use crate::query::Primitive;
use crate::scene::Scene;
use crate::warp;
use core::f32::consts::TAU;
use tandem_bvh::Hit;

/// Of a solid's size: what is nearer than this is where the light is asked for.
const OWN_SURFACE: f32 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SphereLight {
    pub instance: u32,
    pub radiance: Rgb,
}

/// One minus the cosine of the cone's half-angle, in a form that is exact for a narrow one.
#[inline(always)]
fn cap_height(squared_distance: f32) -> f32 {
    let sin2 = rcp(squared_distance);
    let is_within = Feature::Figures.is_on() && squared_distance <= 1.0;
    if is_within { 2.0 } else { div(sin2, 1.0 + sqrt(max(1.0 - sin2, 0.0))) }
}

/// The solid angle in the world that a sample stands for, if the instance stretches its direction by `stretch`.
#[inline(always)]
fn solid_angle(instance: &Instance, cap_height: f32, stretch: f32) -> f32 {
    TAU * cap_height * div(instance.determinant, stretch * stretch * stretch)
}

#[inline(always)]
fn as_torus(instance: &Instance) -> Option<(Solid, f32)> {
    let (Shape::Solid(solid), true) = (instance.shape, Feature::Figures.is_on()) else { return None };
    if let Form::Torus(tube) = solid.form() { Some((solid, tube)) } else { None }
}

#[inline(always)]
pub(super) fn pdf(instance: &Instance, hit: &Hit, from: Vec3, direction: Vec3) -> f32 {
    if let Some((_, tube)) = as_torus(instance) {
        let along = instance.pose.to_local.apply(direction);
        let (point, stretch) = (scale_add(along, hit.t, instance.local_point(from)), rsqrt(dot(along, along)));
        let local = ring::solid_angle(tube, point, normal_of(hit), along * stretch, div(hit.t, stretch));
        return rcp(solid_angle(instance, local * (1.0 / TAU), stretch));
    }
    let instance = &instance.hull();
    let (from, direction) = (instance.local_point(from), instance.pose.to_local.apply(direction));
    rcp(solid_angle(instance, cap_height(dot(from, from)), rsqrt(dot(direction, direction))))
}

impl SphereLight {
    /// Also gives the `u` and `v` of a hit there.
    #[inline(always)]
    pub(super) fn sample(&self, scene: &Scene, from: Vec3, u: [f32; 2]) -> Option<(LightSample, [f32; 2])> {
        let own = scene.instances.get(self.instance);
        if let Some((solid, tube)) = as_torus(&own) {
            let (along, found, local) = ring::sample(solid, tube, own.local_point(from), u)?;
            let sample = self.towards(&own, from, own.pose.to_world.apply(along), found.t, local * (1.0 / TAU));
            return Some((sample, fold(found.normal)));
        }
        let (instance, is_solid) = (own.hull(), Feature::Figures.is_on() && own.shape != Shape::Sphere);
        let local = instance.local_point(from);
        let squared = dot(local, local);
        if squared <= 1.0 && !is_solid {
            return None;
        }
        let (height, inverse_distance) = (cap_height(squared), rsqrt(squared));
        let in_cone = warp::spherical_cap(u, height);
        let sin2 = mad(in_cone.x, in_cone.x, in_cone.y * in_cone.y);
        let mut reach = squared * inverse_distance * in_cone.z - sqrt(max(1.0 - squared * sin2, 0.0));
        let towards =
            instance.pose.to_world.apply(Rows::basis_around(local * -inverse_distance).apply_transposed(in_cone));
        let mut weights = [0.0; 2];
        if let (Shape::Solid(solid), true) = (own.shape, is_solid) {
            let (origin, direction) = (own.local_point(from), own.pose.to_local.apply(towards));
            let found = solid.meet(Line { origin, direction, near: OWN_SURFACE, far: f32::MAX })?;
            (dot(found.normal, direction) < 0.0).then_some(())?;
            (reach, weights) = (found.t, fold(found.normal));
        }
        Some((self.towards(&instance, from, towards, reach, height), weights))
    }

    /// `towards` is a unit long in the instance's space, and there it stands for a cap of that `height`.
    #[inline(always)]
    fn towards(&self, instance: &Instance, from: Vec3, towards: Vec3, reach: f32, height: f32) -> LightSample {
        let stretch = sqrt(dot(towards, towards));
        let solid_angle = solid_angle(instance, height, stretch);
        LightSample {
            direction: towards * rcp(stretch),
            end: scale_add(towards, reach, from),
            value: self.radiance * solid_angle,
            pdf: rcp(solid_angle),
            primitive: Primitive { instance: self.instance, triangle: 0 },
        }
    }
}
