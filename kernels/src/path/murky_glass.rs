//! How a path leaves glass that it has scattered in, such as milk. Light sampling cannot find a lamp through a smooth
//! surface, so the surface is roughened after one scattering event, and is Lambertian after more. By then the light is
//! diffuse, so that hardly shows.

use super::Path;
use super::aov::split_at_glass;
use super::flags::AFTER_MEDIUM;
use crate::frame::Frame;
use crate::material::{Bsdf, Diffuse, Glass, Mirror};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::SurfaceInteraction;

/// Sets a bounce's sampler dimension apart from its others.
const EXIT_DIMENSION: u32 = 1 << 19;

impl Path {
    /// Whether the path has scattered, and is in glass that scatters.
    #[inline(always)]
    pub(super) fn has_scattered_in_glass(&self, scene: &Scene, frame: &Frame) -> bool {
        scene.has_media()
            && self.has_any(AFTER_MEDIUM)
            && !frame.has(Frame::TEXTBOOK)
            && self.media.scattering_medium(&scene.materials).is_some()
    }

    /// Only into air, since shadow rays cannot leave other glass.
    #[inline(always)]
    pub(super) fn can_leave_diffusely(&self, glass: &Glass) -> bool {
        self.free_bounces() > 1 && glass.far_media.is_air()
    }

    /// Picks reflection or refraction as smooth glass does. Refraction moves the path to the outside of a diffuse surface.
    #[inline(always)]
    pub(super) fn leave_diffusely(&mut self, glass: &Glass, surface: &SurfaceInteraction) -> Bsdf {
        let (reflectance, _) = split_at_glass(glass, -self.direction, surface.shading_normal);
        if self.sampler.get_1d(!self.bounce() ^ EXIT_DIMENSION) < reflectance {
            return Bsdf::Mirror(Mirror { color: splat(1.0) });
        }
        // Shading takes the side that the ray arrives on.
        self.direction = -self.direction;
        self.media = glass.far_media;
        self.throughput *= rcp(glass.ior * glass.ior);
        self.roulette_scale *= glass.ior * glass.ior;
        Bsdf::Diffuse(Diffuse { color: glass.tint })
    }
}
