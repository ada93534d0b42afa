//! A glowing sphere or ellipsoid, sampled over the cone that it fills in its own space, where it is round.

use super::LightSample;
use crate::instance::Instance;
use crate::math::*;
use crate::query::Primitive;
use crate::scene::Scene;
use crate::warp;
use core::f32::consts::TAU;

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
    div(sin2, 1.0 + sqrt(max(1.0 - sin2, 0.0)))
}

/// The solid angle in the world that a sample stands for, if the instance stretches its direction by `stretch`.
#[inline(always)]
fn solid_angle(instance: &Instance, cap_height: f32, stretch: f32) -> f32 {
    TAU * cap_height * div(instance.determinant, stretch * stretch * stretch)
}

#[inline(always)]
pub(super) fn pdf(instance: &Instance, from: Vec3, direction: Vec3) -> f32 {
    let (from, direction) = (instance.local_point(from), instance.pose.to_local.apply(direction));
    rcp(solid_angle(instance, cap_height(dot(from, from)), rsqrt(dot(direction, direction))))
}

impl SphereLight {
    #[inline(always)]
    pub(super) fn sample(&self, scene: &Scene, from: Vec3, u: [f32; 2]) -> Option<LightSample> {
        let instance = scene.instances.get(self.instance);
        let local = instance.local_point(from);
        let squared = dot(local, local);
        if squared <= 1.0 {
            return None;
        }
        let (height, inverse_distance) = (cap_height(squared), rsqrt(squared));
        let in_cone = warp::spherical_cap(u, height);
        let sin2 = mad(in_cone.x, in_cone.x, in_cone.y * in_cone.y);
        let reach = squared * inverse_distance * in_cone.z - sqrt(max(1.0 - squared * sin2, 0.0));
        let towards =
            instance.pose.to_world.apply(Rows::basis_around(local * -inverse_distance).apply_transposed(in_cone));
        let stretch = sqrt(dot(towards, towards));
        let solid_angle = solid_angle(&instance, height, stretch);
        Some(LightSample {
            direction: towards * rcp(stretch),
            end: scale_add(towards, reach, from),
            value: self.radiance * solid_angle,
            pdf: rcp(solid_angle),
            primitive: Primitive { instance: self.instance, triangle: 0 },
        })
    }
}
