//! The GPU entry points: kernels that schedule the steps of a path, and the film kernels.
//!
//! Every kernel must be launched in blocks of whole warps and at most [`BLOCK_THREADS`], with arguments as described in
//! `launch.rs` and a scene whose indices are in range. Each kernel's `# Safety` section adds to these requirements.

mod aov;
mod film;
mod hardware_bvh;
mod media;
mod queue;
mod sort;
mod thin_glass;
mod trace;
mod training;
mod traverse;
mod wavefront;

use crate::frame::{Frame, Mode, TILE_PIXELS, TILE_SIZE};
use crate::launch::{BLOCK_THREADS, VertexRecorder, Wave};
use crate::math::*;
use crate::path::{HasRay, Path, ShadowRay, add_radiance};
use crate::surface::SurfaceInteraction;
use tandem_bvh::Hit;
use tandem_intrinsics::simt::{SharedScratch, WARP_SIZE, add};
use tandem_intrinsics::trap;

const TILE: u32 = TILE_PIXELS as u32;
const _: () =
    assert!(BLOCK_THREADS.is_multiple_of(WARP_SIZE) && BLOCK_THREADS <= SharedScratch::MAX_THREADS && TILE_SIZE == 16);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    trap()
}

impl Wave {
    /// Returns a path's pixel, if it is inside the image, and its index in `radiance`. A warp covers 8x4 pixels, whose
    /// rays are more coherent than those of 16x2.
    #[inline(always)]
    fn locate(&self, path: u32) -> (Option<[u32; 2]>, u32) {
        let warp = path % TILE / WARP_SIZE;
        let lane = path % WARP_SIZE;
        let index_in_tile = (warp / 2 * 4 + lane / 8) * TILE_SIZE + warp % 2 * 8 + lane % 8;
        (
            self.frame
                .pixel(self.scene.resources.tile(self.first_tile + path % self.pixels.max(1) / TILE), index_in_tile),
            path / TILE * self.planes * TILE + index_in_tile,
        )
    }

    #[inline]
    fn start_path(&self, path_index: u32) -> Option<Path> {
        let (pixel, accumulator) = self.locate(path_index);
        let pixel = pixel.filter(|&pixel| self.frame.subset.contains(pixel))?;
        let mut path = Path::generate(&self.frame, pixel, self.first_sample + path_index / self.pixels.max(1));
        if self.frame.uses_fast_modes() && matches!(self.frame.mode, Mode::Probes) {
            path.start_at_probe(&self.scene, &self.frame, pixel);
        }
        path.pixel = accumulator;
        Some(path)
    }

    /// Adds finite radiance, which may be negative, to a path's accumulator.
    ///
    /// # Safety
    /// `accumulator` must come from `locate`, or belong to a recorded vertex.
    #[inline(always)]
    unsafe fn accumulate(&self, accumulator: u32, radiance: Rgb) {
        let mut finite = splat(0.0);
        add_radiance(&mut finite, radiance);
        if max_component(abs(finite)) > 0.0 {
            for channel in 0..3 {
                // SAFETY: guaranteed by the caller.
                unsafe { add(self.radiance.add(accumulator as usize).cast::<f32>().add(channel), finite[channel]) };
            }
        }
    }

    /// The closer of the BVH's `hit` (infinitely far for a miss) and the infinite planes. Planes are tested while
    /// shading, where all lanes are active.
    #[inline(always)]
    fn closest_with_planes(&self, path: &Path, hit: &Hit) -> Option<Hit> {
        let plane = path.filter().query(&self.scene).intersect_planes(&path.ray());
        if hit.t < path.ray().clipped_to(plane).t_max { Some(*hit) } else { plane }
    }

    /// Advances a path by one bounce.
    ///
    /// # Safety
    /// The path must belong to this wave, and the recorder must have room for its vertex.
    #[inline]
    unsafe fn shade(
        &self,
        path: &mut Path,
        hit: &Hit,
        recorder: &VertexRecorder,
    ) -> Option<(ShadowRay, SurfaceInteraction)> {
        let hit = self.closest_with_planes(path, hit);
        let mut emitted = splat(0.0);
        let tile = self.first_tile + path.pixel / TILE / self.planes.max(1) % (self.pixels / TILE).max(1);
        let pixel_index = self.scene.resources.tile(tile) * TILE + path.pixel % TILE;

        let previous = path.pixel;
        // Afterwards, the bounce count would not tell this from a path that has missed at its second vertex.
        let chooses_plane = self.frame.has(Frame::DIRECTIONAL) && path.is_before_texel(&self.frame);
        let mut own_accumulators = None;
        let connection = path.advance(
            &self.scene,
            &self.frame,
            hit,
            pixel_index,
            &mut emitted,
            #[inline(always)]
            |record, has_shadow_ray| {
                // SAFETY: guaranteed by the caller.
                own_accumulators = unsafe { recorder.record(self, record, previous, has_shadow_ray) }
            },
        );
        let surface = connection.map(|(_, surface)| surface);
        let mut shadow_ray =
            connection.map(|(ray, _)| if self.frame.has(Frame::SPLIT) { path.route_direct(ray) } else { ray });
        if chooses_plane {
            let routed = path.route_by_direction(shadow_ray.unwrap_or_default());
            shadow_ray = shadow_ray.and(Some(routed));
        }
        // SAFETY: guaranteed by the caller.
        unsafe { self.accumulate(path.pixel, emitted) };
        if let Some(first) = own_accumulators {
            shadow_ray = shadow_ray.map(|ray| ShadowRay { pixel: first, ..ray });
            path.pixel = first + 1;
        }
        shadow_ray.zip(surface)
    }
}
