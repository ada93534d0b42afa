//! The CUDA entry points: two ways to schedule the steps of a path, and the film.
//!
//! Every kernel is launched in blocks of [`BLOCK_THREADS`], with arguments as `launch.rs` describes them and a scene
//! whose indices are in range. That, and what each adds, is what their `# Safety` sections ask.

mod film;
mod megakernel;
mod panes;
mod queue;
mod surfaces;
mod traverse;
mod wavefront;

pub use film::OwnPixel;

use crate::frame::{Frame, Mode, TILE_PIXELS, TILE_SIZE};
use crate::launch::{BLOCK_THREADS, Wave};
use crate::math::*;
use crate::path::{Connection, HasRay, Path, gather};
use tandem_bvh::Hit;
use tandem_intrinsics::simt::{Scratch, WARP, add};
use tandem_intrinsics::trap;

const TILE: u32 = TILE_PIXELS as u32;
const _: () = assert!(BLOCK_THREADS.is_multiple_of(WARP) && BLOCK_THREADS <= Scratch::MOST_THREADS && TILE_SIZE == 16);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    trap()
}

/// What a path has left to do after a bounce, besides going on.
struct Shaded {
    connection: Option<Connection>,
    /// Also if a plane has already blocked it.
    has_shadow_ray: bool,
}

impl Wave {
    /// A path's pixel, if that is in the picture, and its place in `light`. A warp gets 8 by 4 pixels, whose rays stay
    /// closer than those of 16 by 2.
    #[inline(always)]
    fn locate(&self, path: u32) -> (Option<[u32; 2]>, u32) {
        let (warp, lane) = (path % TILE / WARP, path % WARP);
        let within = (warp / 2 * 4 + lane / 8) * TILE_SIZE + warp % 2 * 8 + lane % 8;
        (
            self.frame.pixel(self.scene.aids.tile(self.first_tile + path % self.pixels.max(1) / TILE), within),
            path / TILE * self.planes * TILE + within,
        )
    }

    #[inline]
    fn start_path(&self, number: u32) -> Option<Path> {
        let (pixel, place) = self.locate(number);
        let mut path = Path::generate(&self.frame, pixel?, self.first_sample + number / self.pixels.max(1));
        if self.frame.takes_shortcuts() && matches!(self.frame.mode, Mode::Probes) {
            path.leave_probe(&self.scene, pixel?);
        }
        path.pixel = place;
        Some(path)
    }

    /// # Safety
    /// `place` must be one that `locate` gave.
    #[inline(always)]
    unsafe fn add_light(&self, place: u32, radiance: Rgb) {
        let mut sound = splat(0.0);
        gather(&mut sound, radiance);
        if largest(sound) > 0.0 {
            for channel in 0..3 {
                // SAFETY: the caller's promise.
                unsafe { add(self.light.add(place as usize).cast::<f32>().add(channel), sound[channel]) };
            }
        }
    }

    /// `hit` is what the trees gave, infinitely far for a miss. Planes are tested here, where all lanes have a ray at once.
    #[inline(always)]
    fn with_planes(&self, path: &Path, hit: &Hit) -> Option<Hit> {
        let plane = path.sieve().over(&self.scene).meet_planes(&path.ray());
        if hit.t < path.ray().up_to(plane).far { Some(*hit) } else { plane }
    }

    /// # Safety
    /// The path must be one of this wave's.
    #[inline]
    unsafe fn shade(&self, path: &mut Path, hit: &Hit) -> Shaded {
        let (hit, mut found) = (self.with_planes(path, hit), splat(0.0));
        let tile = self.first_tile + path.pixel / TILE / self.planes.max(1) % (self.pixels / TILE).max(1);
        let slot = self.scene.aids.tile(tile) * TILE + path.pixel % TILE;
        // Its planes may change in the bounce.
        let place = path.pixel;
        let connection = path.advance(&self.scene, &self.frame, hit, slot, &mut found);
        let mut connection = connection.map(|it| if self.frame.has(Frame::SPLIT) { path.sort(it) } else { it });
        if self.frame.has(Frame::DIRECTIONAL) {
            let sorted = path.sort_by_direction(connection.unwrap_or_default());
            connection = connection.and(Some(sorted));
        }
        // SAFETY: the caller's promise.
        unsafe { self.add_light(place, found) };
        Shaded {
            has_shadow_ray: connection.is_some(),
            connection: connection.filter(|it| it.sieve.over(&self.scene).meet_planes(&it.ray).is_none()),
        }
    }
}
