//! Single rays that ask what is there, with no chance in the answer: for depth, picking and game logic.

use crate::frame::Frame;
use crate::math::dot;
use crate::query::{Primitive, Query};
use crate::scene::Scene;
use crate::surface::{Patch, Surface};
use tandem_bvh::{Hit, Ray, Traversal};

/// The nearest surface that is at least half opaque.
#[inline(always)]
pub fn first_hit(scene: &Scene, trees: &impl Traversal, ray: Ray) -> Option<Hit> {
    first_hit_from(scene, trees, ray, Primitive::NONE)
}

/// The same for a ray that leaves a surface, and so also meets the backs that a camera sees through.
#[inline(always)]
pub fn first_hit_from(scene: &Scene, trees: &impl Traversal, ray: Ray, from: Primitive) -> Option<Hit> {
    Query::unsalted(scene, from).trace::<false>(trees, ray)
}

/// Through the centres of the pixel and the lens; and its cosine with the view axis.
#[inline(always)]
pub fn centre_ray(frame: &Frame, pixel: [u32; 2]) -> (Ray, f32) {
    let (origin, direction) = frame.camera.ray(frame.film_point(pixel, [0.5; 2]), [0.5; 2]);
    (Ray { origin: origin.into(), direction: direction.into(), far: f32::MAX }, dot(direction, frame.camera.axes.0[2]))
}

/// A pixel of [`Layer::Depth`](crate::frame::Layer::Depth), from what a `centre_ray` has hit. The depth is along the view
/// axis, and the sky is infinitely far.
#[inline(always)]
pub fn depth(hit: Option<Hit>, slant: f32) -> [f32; 3] {
    hit.map_or([f32::INFINITY, 0.0, 0.0], |hit| [hit.t * slant, (hit.instance + 1) as f32, 0.0])
}

pub fn locate(scene: &Scene, ray: &Ray, hit: &Hit) -> Surface {
    let (origin, direction) = (ray.origin.into(), ray.direction.into());
    Patch::at(scene, hit, origin, direction).0.seen_along(&scene.instances.get(hit.instance).pose, direction)
}
