//! Participating media that fill shapes.
//!
//! A ray keeps no record of the volumes that it is in. It finds its intervals in each of them anew, and their
//! coefficients add up. So volumes may overlap and nest in any way, and a ray may start anywhere.

mod blackbody;
pub(crate) mod field;
pub mod grid;

pub use blackbody::blackbody_color;
pub use field::Field;

use crate::math::*;
use crate::threaded_bvh::ThreadedNode;
use tandem_intrinsics::Buffer;

/// A medium, placed in an instance. Its coefficients are per unit of distance, where the density is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Volume {
    /// The shape's bounds, in world space.
    pub min: Vec3,
    pub instance: u32,
    pub max: Vec3,
    /// On a mesh, only the faces of this material bound it.
    pub material: u32,
    pub absorption: Rgb,
    /// The kinds of ray that do not see it, as [`Instance::HIDDEN`](crate::instance::Instance::HIDDEN) flags.
    pub hidden: u32,
    pub scattering: Rgb,
    /// The phase function's `g`.
    pub anisotropy: f32,
    /// The unit vector along which height is measured from the instance's origin, or zero if the height has no effect.
    pub up: Vec3,
    /// Above the origin, the density falls by a factor of `e` over this height. At 0 there is none there.
    pub falloff: f32,
    /// Radiance per unit of distance.
    pub emission: Rgb,
    /// In kelvins, where `heat` is 1. If it is above 0, the emission is a black body's rather than following the density.
    pub temperature: f32,
    pub density: Field,
    pub heat: Field,
    /// The value of `density` up to which the volume is thin. It is huge if the volume is even, or thin everywhere.
    pub thin_density: f32,
    /// If the shape is a mesh with holes, a copy of its faces that has none. Otherwise [`NONE`](crate::NONE).
    pub closed_mesh: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Volumes<'a> {
    pub all: Buffer<'a, Volume>,
    /// The BVH over `all`.
    pub nodes: Buffer<'a, ThreadedNode>,
}

impl Volume {
    /// The distance at which an unbounded volume ends. Squared distances stay finite up to here.
    pub const MAX_DISTANCE: f32 = 1e15;
    /// A volume ends this many times its `falloff` above its origin, where its density is 1e-7.
    pub const FALLOFF_HEIGHTS: f32 = 16.0;

    /// The fraction of the direct light that `Path::sample_in_scattering` finds, where `density` has this value. Collisions
    /// find the rest. That method has to guess the transmittance, which fails in the dense parts of an uneven volume.
    #[inline(always)]
    pub(crate) fn thin_fraction(&self, density: f32) -> f32 {
        let ratio = div(density, self.thin_density);
        rcp(mad(ratio, ratio, 1.0))
    }

    /// A guess at the mean density of its thin parts. Too low a guess only wastes samples.
    #[inline(always)]
    pub(crate) fn mean_thin_density(&self) -> f32 {
        min(self.density.mean, 0.25 * self.thin_density)
    }

    /// The field that its emission varies with.
    #[inline(always)]
    pub(crate) fn emission_field(&self) -> Field {
        Field::select(self.temperature > 0.0, self.heat, self.density)
    }

    /// The radiance that it emits per unit of distance, where that field has this value.
    #[inline(always)]
    pub(crate) fn emission_at(&self, value: f32) -> Rgb {
        if self.temperature > 0.0 {
            // The Stefan-Boltzmann law.
            let squared = value * value;
            mul(self.emission, blackbody_color(self.temperature * value)) * (squared * squared)
        } else {
            self.emission * value
        }
    }
}
