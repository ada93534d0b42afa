//! Finds the media that a camera ray starts in, where a near plane or an orthographic film cuts through glass.

use super::Path;
use crate::frame::Frame;
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::query::SceneQuery;
use crate::scene::Scene;
use crate::surface::{LocalInteraction, material_at};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};

/// Max surfaces between the film's centre and a ray's origin. Any further ones are ignored.
const MAX_CROSSINGS: u32 = 256;

/// Ignores the triangles that bound no medium. Other shapes are left to the caller.
struct BoundaryQuery<'a>(SceneQuery<'a>);

impl Intersector for BoundaryQuery<'_> {
    #[inline(always)]
    fn enter_instance(&self, index: u32, ray: &Ray) -> InstanceEntry {
        self.0.enter_instance(index, ray)
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        let scene = self.0.scene;
        !self.0.filter.excludes(hit) && scene.materials.get(material_at(scene, hit)).has_medium()
    }
}

/// Calls `visit` with the material of each boundary of a medium from `start` to `end`, and whether it is entered.
#[inline(always)]
pub fn for_each_boundary(
    scene: &Scene,
    bvh: &impl Traversal,
    start: Vec3,
    end: Vec3,
    mut visit: impl FnMut(u32, bool),
) {
    let direction = normalize(end - start);
    let mut origin = start;
    let mut from = PrimitiveId::NONE;
    for _ in 0..MAX_CROSSINGS {
        let t_max = dot(end - origin, direction);
        // It is NaN if the two points are the same.
        if t_max.is_nan() || t_max <= 0.0 {
            return;
        }
        let ray = Ray { origin: origin.into(), direction: direction.into(), t_max };
        let query = BoundaryQuery(SceneQuery::deterministic(scene, from));
        let plane = query.0.intersect_planes(&ray);
        let Some(hit) = bvh.trace::<false>(&ray.clipped_to(plane), &query).or(plane) else { return };
        let (local, material, ..) = LocalInteraction::from_hit(scene, &hit, origin, direction);
        let surface = local.to_world(&scene.instances.get(hit.instance).transform, direction);
        if scene.materials.get(material).has_medium() {
            visit(material, surface.is_front());
        }
        origin = surface.spawn_origin(true);
        from = PrimitiveId::of(&hit);
    }
}

impl Path {
    /// For a new camera path in a frame with [`Frame::FILM_CUTS_MEDIA`]. Its media are those of the film's centre, so
    /// this applies the boundaries between there and its origin.
    #[inline(always)]
    pub fn find_start_media(&mut self, scene: &Scene, frame: &Frame, bvh: &impl Traversal) {
        let media = &mut self.media;
        for_each_boundary(
            scene,
            bvh,
            frame.film_centre(),
            self.origin,
            #[inline(always)]
            |material, is_entering| *media = media.cross(&scene.materials, material, is_entering).0,
        );
    }
}
