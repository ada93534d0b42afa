//! Nested dielectrics: Schmidt and Budge, "Simple Nested Dielectrics in Ray Traced Images" (2002).

use super::{Material, Medium};
use crate::NONE;
use crate::exponential::transmittance;
use crate::features::Feature;
use crate::math::*;
use bytemuck::{Pod, Zeroable};
use tandem_intrinsics::Buffer;

/// An entry of a [`MediumStack`] has the material's index in this many low bits. The byte above holds how far the
/// material's map lowered its index of refraction where the ray entered: 0 not at all, and 255 to that of air.
const MATERIAL_BITS: u32 = 24;

#[inline(always)]
fn material_of(entry: u32) -> u32 {
    if Feature::NestedDielectrics.is_on() { entry % (1 << MATERIAL_BITS) } else { entry }
}

/// The materials that a ray is inside, by falling priority and padded with [`NONE`]. The first is the current medium;
/// of equal priorities, the last entered comes first. Entering a fourth evicts the last entry.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct MediumStack(pub [u32; 3]);

impl MediumStack {
    pub const AIR: Self = Self([NONE; 3]);

    #[inline(always)]
    pub fn is_air(&self) -> bool {
        self.0[0] == NONE
    }

    #[inline(always)]
    pub fn select(condition: bool, Self(first): Self, Self(second): Self) -> Self {
        let entry = |index: usize| if condition { first[index] } else { second[index] };
        Self([entry(0), entry(1), entry(2)])
    }

    /// Beer-Lambert attenuation in the current medium: `radiance * exp(-absorption * distance)`.
    #[inline(always)]
    pub fn attenuate(&self, materials: &Buffer<Material>, radiance: Rgb, distance: f32) -> Rgb {
        if !Feature::Glass.is_on() || self.is_air() {
            return radiance;
        }
        let log_transmittance = materials.get(material_of(self.0[0])).medium.absorption * -distance;
        if max_component(-log_transmittance) == 0.0 {
            radiance
        } else {
            mul(radiance, vec3(exp(log_transmittance.x), exp(log_transmittance.y), exp(log_transmittance.z)))
        }
    }

    /// The current medium, if it scatters.
    #[inline(always)]
    pub fn scattering_medium(&self, materials: &Buffer<Material>) -> Option<Medium> {
        if !(Feature::Media.is_on() && Feature::Glass.is_on()) || self.is_air() {
            return None;
        }
        Some(materials.get(material_of(self.0[0])).medium).filter(Medium::scatters)
    }

    /// Like [`Self::attenuate`], for a ray whose collisions are not sampled. It also loses what is scattered.
    #[inline(always)]
    pub fn transmit(&self, materials: &Buffer<Material>, radiance: Rgb, distance: f32) -> Rgb {
        self.unscattered(materials, self.attenuate(materials, radiance, distance), distance)
    }

    /// The part of `radiance` that the current medium does not scatter within `distance`.
    #[inline(always)]
    pub fn unscattered(&self, materials: &Buffer<Material>, radiance: Rgb, distance: f32) -> Rgb {
        match self.scattering_medium(materials) {
            Some(medium) => mul(radiance, transmittance(medium.scattering, distance)),
            None => radiance,
        }
    }

    /// Records the value of the map of the index of refraction, if `material` has just been entered.
    #[inline(always)]
    pub fn with_ior_factor(self, material: u32, factor: f32) -> Self {
        let lowering = mad(clamp(factor, 0.0, 1.0), -255.0, 255.5) as u32;
        let entry =
            |index: usize| self.0[index] | if self.0[index] == material { lowering << MATERIAL_BITS } else { 0 };
        Self([entry(0), entry(1), entry(2)])
    }

    /// The current medium's mapped index of refraction over its nominal one, unless the medium is `crossed`.
    #[inline(always)]
    pub fn neighbour_ior_scale(self, materials: &Buffer<Material>, crossed: u32) -> f32 {
        let material = material_of(self.0[0]);
        let lowering = self.0[0] >> MATERIAL_BITS;
        if self.is_air() || material == crossed || lowering == 0 {
            return 1.0;
        }
        mix(1.0, rcp(materials.get(material).medium.ior), lowering as f32 * (1.0 / 255.0))
    }

    /// Crosses a boundary of `material`. Returns the stack on the far side, and the relative index of refraction (far
    /// side over near side).
    #[inline(always)]
    pub fn cross(self, materials: &Buffer<Material>, material: u32, is_entering: bool) -> (Self, f32) {
        let medium = |entry: u32| if entry == NONE { Medium::AIR } else { materials.get(material_of(entry)).medium };
        let crossed = materials.get(material).medium;
        let [first, second, third] = self.0;
        if !Feature::NestedDielectrics.is_on() || crossed.priority | medium(first).priority == 0 {
            return if is_entering {
                (Self([material, NONE, NONE]), crossed.ior)
            } else {
                (Self::AIR, rcp(crossed.ior))
            };
        }
        let next = match is_entering {
            true if crossed.priority >= medium(first).priority => [material, first, second],
            true if crossed.priority >= medium(second).priority => [first, material, second],
            true => [first, second, material],
            false if material_of(first) == material => [second, third, NONE],
            false if material_of(second) == material => [first, third, NONE],
            false if material_of(third) == material => [first, second, NONE],
            // Leaving a medium that was never entered: the mesh is open, or the camera started inside more than one.
            false if crossed.priority >= medium(first).priority => return (self, div(medium(first).ior, crossed.ior)),
            false => self.0,
        };
        (Self(next), div(medium(next[0]).ior, medium(first).ior))
    }
}
