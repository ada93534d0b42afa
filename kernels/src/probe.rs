//! Single rays that ask what is there, with no chance in the answer: for depth, picking and game logic.

use crate::frame::Frame;
use crate::math::*;
use crate::query::{Primitive, Query};
use crate::scene::Scene;
use crate::surface::Surface;
use tandem_bvh::{Hit, Ray, Traversal};

/// The nearest surface that is at least half opaque.
#[inline(always)]
pub fn first_hit(scene: &Scene, trees: &impl Traversal, ray: Ray) -> Option<Hit> {
    Query { scene, from: Primitive::NONE, to: Primitive::NONE, salt: None }.trace::<false>(trees, ray)
}

/// Along the view axis, through the centres of the pixel and the lens. The sky is infinitely far.
#[inline(always)]
pub fn depth(scene: &Scene, trees: &impl Traversal, frame: &Frame, pixel: [u32; 2]) -> f32 {
    let (origin, direction) = frame.camera.ray(frame.film_point(pixel, [0.5; 2]), [0.5; 2]);
    let hit = first_hit(scene, trees, Ray { origin: origin.into(), direction: direction.into(), far: f32::MAX });
    hit.map_or(f32::INFINITY, |hit| hit.t * dot(direction, frame.camera.axes.0[2]))
}

/// The point that was hit, the true normal on the ray's side, and whether that is the front.
pub fn locate(scene: &Scene, ray: &Ray, hit: &Hit) -> (Vec3, Vec3, bool) {
    let surface = Surface::at(scene, &scene.instances.get(hit.instance), hit, ray.origin.into(), ray.direction.into());
    (surface.position, surface.normal, surface.is_front)
}
