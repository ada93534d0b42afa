//! How a GPU schedules the steps.

use super::{Path, gather};
use crate::frame::Frame;
use crate::math::*;
use crate::scene::Scene;
use core::ops::Range;
use tandem_bvh::Traversal;

/// The sum of a pixel's samples, in order, and the number of rays traced. The loop starts the next path as soon as one
/// ends, so that the lanes of a warp stay together.
#[inline(always)]
pub fn sum_pixel(
    scene: &Scene,
    trees: &impl Traversal,
    frame: &Frame,
    pixel: [u32; 2],
    samples: Range<u32>,
) -> (Rgb, u32) {
    let (mut sum, mut rays, mut sample) = (splat(0.0), 0, samples.start);
    let mut path = Path::generate(frame, pixel, sample);
    while sample < samples.end {
        let hit = path.sieve().over(scene).trace::<false>(trees, path.ray());
        let mut goes_on = false;
        rays += 1;
        if let Some((patch, bsdf)) = path.arrive(scene, frame, hit, &mut sum) {
            let surface = path.surface(&patch, &scene.instances.get(path.instance()).pose);
            if let Some(connection) = path.shade(scene, frame, surface, bsdf, path.roll()) {
                if connection.sieve.over(scene).trace::<true>(trees, connection.ray).is_none() {
                    gather(&mut sum, connection.radiance);
                }
                rays += 1;
            }
            goes_on = path.is_alive();
        }
        if !goes_on {
            sample += 1;
            if sample < samples.end {
                path = Path::generate(frame, pixel, sample);
            }
        }
    }
    (sum, rays)
}
