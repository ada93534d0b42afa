//! Deterministic single-ray queries, for depth, picking and game logic.

use crate::frame::Frame;

use crate::query::{PrimitiveId, SceneQuery};
use crate::scene::Scene;
use crate::surface::{LocalInteraction, SurfaceInteraction};
use tandem_bvh::{Hit, Ray, Traversal};

/// The nearest hit whose opacity is at least 0.5, or that is thin glass.
#[inline(always)]
pub fn first_hit(scene: &Scene, bvh: &impl Traversal, ray: Ray) -> Option<Hit> {
    first_hit_from(scene, bvh, ray, PrimitiveId::NONE)
}

/// [`first_hit`] for a ray that leaves a surface. Unlike a camera ray, it also hits the backs of one-sided materials.
#[inline(always)]
pub fn first_hit_from(scene: &Scene, bvh: &impl Traversal, ray: Ray, from: PrimitiveId) -> Option<Hit> {
    SceneQuery::deterministic(scene, from).trace::<false>(bvh, ray)
}

/// The ray through the centres of the pixel and the lens.
#[inline(always)]
pub fn centre_ray(frame: &Frame, pixel: [u32; 2]) -> Ray {
    let (origin, direction) = frame.camera_ray(pixel, [0.5; 2], [0.5; 2]);
    Ray { origin: origin.into(), direction: direction.into(), t_max: f32::MAX }
}

/// A pixel of [`Layer::Depth`](crate::frame::Layer::Depth). The depth of a miss is infinite.
#[inline(always)]
pub fn depth(scene: &Scene, bvh: &impl Traversal, frame: &Frame, pixel: [u32; 2]) -> [f32; 3] {
    let ray = centre_ray(frame, pixel);
    let hit = SceneQuery::from_camera(scene).trace::<false>(bvh, ray);
    let Some(hit) = hit.filter(|hit| !frame.camera.clips(ray.direction.into(), hit.t)) else {
        return [f32::INFINITY, 0.0, 0.0];
    };
    [hit.t * frame.camera.depth_rate(ray.direction.into()) + frame.camera.near, (hit.instance + 1) as f32, 0.0]
}

pub fn surface_at(scene: &Scene, ray: &Ray, hit: &Hit) -> SurfaceInteraction {
    let origin = ray.origin.into();
    let direction = ray.direction.into();
    LocalInteraction::from_hit(scene, hit, origin, direction)
        .0
        .to_world(&scene.instances.get(hit.instance).transform, direction)
}
