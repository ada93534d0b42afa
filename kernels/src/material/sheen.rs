//! Sheen, the soft highlight of cloth: Estevez and Kulla, "Production Friendly Microfacet Sheen BRDF" (2017), which
//! glTF specifies.

use super::albedo::sheen_albedo;
use crate::math::*;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::TAU;

/// Smoother sheen would show only as a thin line along the silhouette.
const MIN_ROUGHNESS: f32 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Sheen {
    pub color: Rgb,
    pub roughness: f32,
}

impl Sheen {
    pub const NONE: Self = Self { color: splat(0.0), roughness: 0.0 };

    #[inline(always)]
    pub(super) fn is_present(&self) -> bool {
        max_component(self.color) > 0.0
    }

    #[inline(always)]
    fn roughness(&self) -> f32 {
        clamp(self.roughness, MIN_ROUGHNESS, 1.0)
    }

    /// The fraction of the light that it reflects in its strongest channel, and so keeps from the layers below.
    #[inline(always)]
    pub(super) fn albedo(&self, wo: Vec3) -> f32 {
        min(max_component(self.color) * sheen_albedo(wo.z, self.roughness()), 1.0)
    }

    /// The paper's fit of Smith's `Lambda` for this distribution.
    #[inline(always)]
    fn lambda(cos: f32, alpha: f32) -> f32 {
        let smoothness = (1.0 - alpha) * (1.0 - alpha);
        let curve = |x: f32| {
            let power = pow(x, mix(0.198_23, 0.168_01, smoothness));
            let fraction = div(mix(21.5473, 25.3245, smoothness), mad(mix(3.829_87, 3.324_35, smoothness), power, 1.0));
            mad(mix(-1.9776, -1.273_93, smoothness), x, fraction + mix(-4.320_54, -4.859_67, smoothness))
        };
        let nearer_half = curve(min(cos, 1.0 - cos));
        exp(if cos < 0.5 { nearer_half } else { 2.0 * curve(0.5) - nearer_half })
    }

    /// `f cos_i`, where `f = color D / (4 cos_o cos_i (1 + Lambda(wo) + Lambda(wi)))` and `D = (2 + 1 / alpha)
    /// sin(theta_m)^(1 / alpha) / (2 pi)`.
    #[inline(always)]
    pub(super) fn value(&self, wo: Vec3, wi: Vec3) -> Rgb {
        let alpha = self.roughness() * self.roughness();
        let wm = normalize(wo + wi);
        let distribution = (2.0 + rcp(alpha)) * pow(mad(wm.x, wm.x, wm.y * wm.y), div(0.5, alpha)) * (1.0 / TAU);
        let masking = 1.0 + Self::lambda(wo.z, alpha) + Self::lambda(wi.z, alpha);
        // The model gains energy at grazing angles, which is taken out again.
        let excess = max(max_component(self.color) * sheen_albedo(wo.z, self.roughness()), 1.0);
        self.color * div(distribution, 4.0 * wo.z * masking * excess)
    }
}
