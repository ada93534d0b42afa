//! Alpha for a transparent background: how much of it shows through clear glass and volumes.

use super::aov::{Aov, VisibleHit, split_at_glass};
use super::flags::PASSES_PANES;
use super::{HasRay, Path, TexturedHit};
use crate::frame::Frame;
use crate::math::*;
use crate::query::RayFilter;
use crate::scene::Scene;
use crate::surface::{is_shadow_catcher, material_at};
use crate::tracking::volume_transmittance;
use tandem_bvh::{Hit, Ray, Traversal};

/// How one step of [`Path::see_through_glass`] ends.
pub enum SeeThrough {
    /// The path has a new ray to trace.
    Refracted,
    Opaque,
    /// The path has left the scene, or its ray has this hit on a shadow catcher.
    Background {
        catcher: Option<Hit>,
        has_crossed_glass: bool,
    },
}

impl Path {
    /// Takes a camera path through the clear glass that its ray has found.
    #[inline(always)]
    pub fn see_through_glass(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        VisibleHit { hit, tint, has_crossed_glass }: VisibleHit,
    ) -> SeeThrough {
        self.throughput = mul(self.throughput, tint);
        let hit = self.clip_at_far_plane(frame, hit);
        let Some(glass_hit) = hit.filter(|hit| !is_shadow_catcher(scene, hit)) else {
            return SeeThrough::Background { catcher: hit, has_crossed_glass: has_crossed_glass || self.bounce() > 0 };
        };
        if self.refract(scene, frame, glass_hit).is_some() { SeeThrough::Refracted } else { SeeThrough::Opaque }
    }

    /// For a path that has reached the background: takes what glass and volumes let through off the opacity, since the other
    /// AOVs count them as opaque. Its colour is left out: see `shade_miss`.
    ///
    /// Up to its last refraction, the volumes are those on the straight line from `camera`. Finding them along each ray
    /// would take more registers than a GPU has.
    #[inline(always)]
    pub fn reveal_background(
        &mut self,
        scene: &Scene,
        bvh: &impl Traversal,
        camera: Vec3,
        catcher: Option<Hit>,
        mut is_covered: bool,
        add: impl FnOnce(Aov, Vec3),
    ) {
        self.throughput = self.media.transmit(&scene.materials, self.throughput, f32::MAX);
        let legs = if self.bounce() > 0 { 0b11 } else { 0b01 };
        for is_before_glass in set_bits(if scene.has_volumes() { legs } else { 0 }) {
            let ray = match is_before_glass {
                0 => self.ray().clipped_to(catcher),
                _ => Ray { origin: camera.into(), direction: (self.origin - camera).into(), t_max: 1.0 },
            };
            let filter = RayFilter::new(self.from, self.from, self.ray_kind(), self.sampler.hash_seed(is_before_glass));
            if let Some(transmittance) = volume_transmittance(scene, bvh, &ray, &filter) {
                self.throughput = mul(self.throughput, transmittance);
                is_covered = true;
            }
        }
        if is_covered {
            add(Aov::Geometry, vec3(0.0, 0.0, -min_component(self.throughput)));
        }
    }

    /// `None` unless the hit is on clear glass that the ray gets through.
    #[inline(always)]
    fn refract(&mut self, scene: &Scene, frame: &Frame, hit: Hit) -> Option<()> {
        if !scene.materials.get(material_at(scene, &hit)).has_medium() {
            return None;
        }
        self.throughput = self.media.unscattered(&scene.materials, self.throughput, hit.t);
        let hit = self.reach_surface::<false, false>(
            scene,
            &Frame { effects: 0, ..*frame },
            Some(hit),
            #[inline(always)]
            |path| path.sky_location(scene),
            &mut splat(0.0),
        )?;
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
