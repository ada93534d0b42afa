//! Clearcoat: a layer of lacquer with a roughness, a tint and a normal of its own.

use super::ggx::schlick_weight;
use super::{BsdfEval, Ggx, Principled, dielectric_f0};
use crate::math::*;
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Coat {
    /// The fraction of the surface that it covers.
    pub weight: f32,
    /// What it transmits, in and out again, at normal incidence.
    pub color: Rgb,
    pub ggx: Ggx,
    pub ior: f32,
    /// In the shading frame.
    pub normal: Vec3,
}

impl Coat {
    pub const NONE: Self =
        Self { weight: 0.0, color: splat(1.0), ggx: Ggx::SMOOTH, ior: 1.5, normal: vec3(0.0, 0.0, 1.0) };

    /// The coat's own shading frame, and `wo` in it.
    #[inline(always)]
    fn frame(&self, wo: Vec3) -> (Mat3, Vec3) {
        let basis = Mat3::basis_around(self.normal);
        let wo = basis.apply(wo);
        (basis, vec3(wo.x, wo.y, max(wo.z, 1e-6)))
    }

    /// The reflectance at normal and at grazing incidence.
    #[inline(always)]
    fn fresnel_range(&self) -> [f32; 2] {
        let f0 = dielectric_f0(self.ior);
        [f0, Principled::default_f90(f0)]
    }

    /// The fraction of the light that it reflects.
    #[inline(always)]
    pub(super) fn albedo(&self, wo: Vec3) -> f32 {
        let [f0, f90] = self.fresnel_range();
        self.weight * self.ggx.glossy_microfacets().albedo(self.frame(wo).1).with_fresnel(f0, f90)
    }

    /// What it lets through if it is smooth, in and out again. A quick stand-in for [`Self::albedo`] and [`Self::tint`].
    #[inline(always)]
    pub(super) fn smooth_transmittance(&self, cos: f32) -> Rgb {
        let [f0, f90] = self.fresnel_range();
        lerp(splat(1.0), self.color * (1.0 - mix(f0, f90, schlick_weight(cos))), self.weight)
    }

    /// What absorption leaves of the light from below. A refracted path at an angle is longer, so the tint deepens.
    #[inline(always)]
    pub(super) fn tint(&self, wo: Vec3) -> Rgb {
        if max_component(abs(self.color - splat(1.0))) == 0.0 {
            return splat(1.0);
        }
        let cos = dot(wo, self.normal);
        let length = rsqrt(max(1.0 - div(1.0 - cos * cos, self.ior * self.ior), 1e-4));
        let color = vec_min(self.color, splat(1.0));
        lerp(splat(1.0), vec3(pow(color.x, length), pow(color.y, length), pow(color.z, length)), self.weight)
    }

    /// Returns a direction, and whether it is above the coat.
    #[inline(always)]
    pub(super) fn sample(&self, wo: Vec3, u: [f32; 2]) -> (Vec3, bool) {
        let (basis, wo) = self.frame(wo);
        let wi = reflect(wo, self.ggx.glossy_microfacets().sample_visible_normal(wo, u));
        (basis.apply_transposed(wi), wi.z > 0.0)
    }

    #[inline(always)]
    pub(super) fn evaluate(&self, wo: Vec3, wi: Vec3) -> BsdfEval {
        let (basis, wo) = self.frame(wo);
        let wi = basis.apply(wi);
        if wi.z <= 0.0 {
            return BsdfEval::NONE;
        }
        let [f0, f90] = self.fresnel_range();
        let reflection = self.ggx.glossy_microfacets().reflection(wo, wi, normalize(wo + wi));
        let weight = self.weight * reflection.weight(mix(f0, f90, schlick_weight(reflection.cos)));
        BsdfEval { value: splat(weight * reflection.pdf), pdf: reflection.pdf }
    }
}
