//! Glass within glass: Schmidt and Budge, "Simple Nested Dielectrics in Ray Traced Images" (2002).

use super::{Material, Medium};
use crate::NONE;
use crate::features::Feature;
use crate::math::*;
use tandem_intrinsics::Buffer;

/// The materials that a ray is inside, and then [`NONE`]. The first is the one that counts: of those with the highest
/// priority, the last to be entered. A fourth pushes out the least.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Media(pub [u32; 3]);

impl Media {
    pub const AIR: Self = Self([NONE; 3]);

    #[inline(always)]
    pub fn is_air(&self) -> bool {
        self.0[0] == NONE
    }

    #[inline(always)]
    pub fn choose(is_first: bool, Self(first): Self, Self(second): Self) -> Self {
        let part = |at: usize| if is_first { first[at] } else { second[at] };
        Self([part(0), part(1), part(2)])
    }

    /// What is left of light after this distance.
    #[inline(always)]
    pub fn attenuate(&self, materials: &Buffer<Material>, light: Rgb, distance: f32) -> Rgb {
        if !Feature::Glass.is_on() || self.is_air() {
            return light;
        }
        let depth = materials.get(self.0[0]).medium.absorption * -distance;
        if largest(-depth) == 0.0 { light } else { times(light, vec3(exp(depth.x), exp(depth.y), exp(depth.z))) }
    }

    /// What lies beyond a surface of that material, and the index of refraction there over that here.
    #[inline(always)]
    pub fn cross(self, materials: &Buffer<Material>, material: u32, is_entering: bool) -> (Self, f32) {
        let medium = |index: u32| if index == NONE { Medium::AIR } else { materials.get(index).medium };
        let (own, [first, second, third]) = (materials.get(material).medium, self.0);
        if !Feature::Nesting.is_on() || own.priority | medium(first).priority == 0 {
            return if is_entering { (Self([material, NONE, NONE]), own.ior) } else { (Self::AIR, rcp(own.ior)) };
        }
        let beyond = match is_entering {
            true if own.priority >= medium(first).priority => [material, first, second],
            true if own.priority >= medium(second).priority => [first, material, second],
            true => [first, second, material],
            false if first == material => [second, third, NONE],
            false if second == material => [first, third, NONE],
            false if third == material => [first, second, NONE],
            // It was never entered, so it is open, or the camera is in more than one.
            false if own.priority >= medium(first).priority => return (self, div(medium(first).ior, own.ior)),
            false => self.0,
        };
        (Self(beyond), div(medium(beyond[0]).ior, medium(first).ior))
    }
}
