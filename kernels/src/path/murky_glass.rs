//! How a path leaves glass that it has scattered in, such as milk. Light sampling cannot find a lamp through a smooth
//! surface, so the surface is roughened after one scattering event, and is Lambertian after more. By then the light is
//! diffuse, so that hardly shows.
//!
//! The surface is the one that borders on air: for milk in a cup, the outside of the cup. It is a receiver like any other
//! rough surface, so photons bring it the light that comes through further glass.

use super::Path;
use super::aov::split_at_glass;
use super::flags::AFTER_MURKY_GLASS;
use crate::material::{Bsdf, Diffuse, Glass, Mirror};
use crate::math::*;
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction};
use tandem_bvh::Hit;

/// Sets a bounce's sampler dimension apart from its others.
const EXIT_DIMENSION: u32 = 1 << 19;
/// Minimum GGX alpha of the surface after one scattering event.
const EXIT_ALPHA: f32 = 0.4;

impl Path {
    /// Adapts the BSDF at a hit, for a path that is [`AFTER_MURKY_GLASS`]. It keeps that flag while it meets only casters
    /// inside glass.
    #[inline(always)]
    pub(super) fn adapt_to_murky_glass(&mut self, scene: &Scene, hit: &Hit, local: &LocalInteraction, bsdf: &mut Bsdf) {
        match bsdf {
            _ if self.media.is_air() => self.bounce_and_flags &= !AFTER_MURKY_GLASS,
            Bsdf::Glass(glass) if glass.far_media.is_air() => {
                if self.free_bounces() > 1 {
                    let surface = self.surface(local, &scene.instances.get(hit.instance).transform);
                    *bsdf = self.leave_diffusely(glass, &surface);
                } else {
                    glass.ggx = glass.ggx.with_min_alpha(EXIT_ALPHA);
                }
            }
            _ if bsdf.casts_caustics() => {}
            _ => self.bounce_and_flags &= !AFTER_MURKY_GLASS,
        }
    }

    /// Whether a particle's hit on `material` is where a path may leave murky glass, and so gather photons.
    #[inline(always)]
    pub(super) fn is_at_murky_exit(&self, scene: &Scene, hit: &Hit, material: u32) -> bool {
        let record = || scene.materials.get(material);
        // Glass with no priority always borders on air.
        scene.has_murky_glass()
            && record().has_medium()
            && (self.media.is_air() || record().medium.priority == 0)
            && self.is_in_front(scene, hit, &LocalInteraction::from_hit(scene, hit, self.origin, self.direction).0)
    }

    /// Picks reflection or refraction as smooth glass does. Refraction moves the path to the outside of a diffuse surface.
    #[inline(always)]
    fn leave_diffusely(&mut self, glass: &Glass, surface: &SurfaceInteraction) -> Bsdf {
        let (reflectance, _) = split_at_glass(glass, -self.direction, surface.shading_normal);
        if self.sampler.get_1d(!self.bounce() ^ EXIT_DIMENSION) < reflectance {
            return Bsdf::Mirror(Mirror { color: splat(1.0) });
        }
        // Shading takes the side that the ray arrives on.
        self.direction = -self.direction;
        self.media = glass.far_media;
        self.throughput *= rcp(glass.ior * glass.ior);
        self.roulette.multiply_scale(glass.ior * glass.ior);
        Bsdf::Diffuse(Diffuse { color: glass.tint })
    }
}
