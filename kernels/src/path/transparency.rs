//! Alpha for a transparent background: how much of it shows through clear glass.

use super::aov::{Aov, VisibleHit, split_at_glass};
use super::flags::PASSES_PANES;
use super::{Path, TexturedHit};
use crate::frame::Frame;
use crate::math::*;
use crate::scene::Scene;
use crate::surface::{is_shadow_catcher, material_at};
use crate::volume::exponential::transmittance;
use tandem_bvh::Hit;

/// How one step of [`Path::see_through_glass`] ends.
pub enum SeeThrough {
    /// The path has a new ray to trace.
    Refracted,
    Opaque,
    /// The path has left the scene, or its ray has this hit on a shadow catcher.
    Background(Option<Hit>),
}

impl Path {
    /// Takes a camera path through the clear glass that its ray has found. Once it reaches the background, what the glass
    /// lets through is taken off the opacity, since the other AOVs count glass as opaque. Its colour is left out: see
    /// `shade_miss`.
    #[inline(always)]
    pub fn see_through_glass(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        VisibleHit { hit, tint, has_crossed_glass }: VisibleHit,
        add: impl FnOnce(Aov, Vec3),
    ) -> SeeThrough {
        self.throughput = mul(self.throughput, tint);
        let Some(glass_hit) = hit.filter(|hit| !is_shadow_catcher(scene, hit)) else {
            self.throughput = self.media.transmit(&scene.materials, self.throughput, f32::MAX);
            if has_crossed_glass || self.bounce() > 0 {
                add(Aov::Geometry, vec3(0.0, 0.0, -min_component(self.throughput)));
            }
            return SeeThrough::Background(hit);
        };
        if self.refract(scene, frame, glass_hit).is_some() { SeeThrough::Refracted } else { SeeThrough::Opaque }
    }

    /// `None` unless the hit is on clear glass that the ray gets through.
    #[inline(always)]
    fn refract(&mut self, scene: &Scene, frame: &Frame, hit: Hit) -> Option<()> {
        if !scene.materials.get(material_at(scene, &hit)).has_medium() {
            return None;
        }
        if let Some(medium) = self.media.scattering_medium(&scene.materials) {
            self.throughput = mul(self.throughput, transmittance(medium.scattering, hit.t));
        }
        let hit = self.reach_surface::<false>(scene, &Frame { effects: 0, ..*frame }, Some(hit), &mut splat(0.0))?;
        let mut glass = self.plain_bsdf::<false>(scene, &hit)?.as_glass().filter(|glass| glass.ggx.casts_caustics())?;
        let TexturedHit { hit, mut local, material, .. } = hit;
        self.resolve_media(scene, &mut glass, material, self.is_in_front(scene, &hit, &local));
        self.leave(scene, &hit, &mut local);
        let surface = self.surface(&local, &scene.instances.get(self.instance()).transform);
        let (reflectance, refracted) = split_at_glass(&glass, -self.direction, surface.shading_normal);
        self.throughput = mul(self.throughput, glass.tint) * (1.0 - reflectance);
        self.origin = surface.spawn_origin(true);
        self.direction = refracted;
        self.media = glass.far_media;
        self.bounce_and_flags &= !PASSES_PANES;
        (self.count_bounce(scene, frame, material) && self.is_alive()).then_some(())
    }
}
