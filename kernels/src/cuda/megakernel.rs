//! All steps in one kernel, with a path in each lane's registers. Lanes whose rays have ended are shaded, and given new
//! paths, while the others' walks wait where they are.

use super::queue::Dealer;
use super::traverse::{Stack, walk_until};
use crate::launch::{Stage, Wave};
use crate::math::splat;
use crate::path::{HasRay, Path};
use tandem_bvh::compressed::{Held, LocalStack, Walk};
use tandem_intrinsics::simt::{WARP, Warp};

/// With no more lanes than this still walking, the others are shaded.
const SHADE_AT: u32 = 16;

/// Traces the stage's paths to their ends or, if it `starts_paths`, the whole wave.
///
/// # Safety
/// Any number of blocks. Of the stage it needs the counts and, unless it starts them, the paths.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn finish_paths(wave: Wave, stage: Stage, starts_paths: u32) {
    let (mut walk, mut deep, mut rays) = (Walk::none(), LocalStack::default(), 0);
    // While a shadow ray is traced the path waits, alive or not. A lane that is not busy has neither.
    let (mut path, mut radiance, mut is_busy) = (Path::generate(&wave.frame, [0; 2], 0), splat(0.0), false);
    let mut errand = Held::new(path.ray(), path.sieve().over(&wave.scene).with_figures(false), false);
    // SAFETY: the votes are outside the lanes' branches, and the loop ends on one. The dealer names only paths of the
    // wave or the queue, each to one lane.
    unsafe {
        let (warp, mut stack, progress) = (Warp::whole(), Stack::new(&mut deep), &raw mut (*stage.counts).paths);
        let mut dealer = if starts_paths != 0 { Dealer::new(progress, wave.paths) } else { Dealer::of_queue(progress) };
        loop {
            let (is_free, mut has_shadow_ray) = (walk.is_over(), false);
            let has_arrived = is_free && is_busy && !errand.stops_at_any;
            if has_arrived {
                let shaded = wave.shade(&mut path, &errand.hit);
                let connection = shaded.connection.unwrap_or_default();
                errand = Held::new(
                    connection.ray,
                    connection.sieve.over(&wave.scene).with_figures(false),
                    shaded.connection.is_some(),
                );
                (has_shadow_ray, radiance, walk) = (shaded.has_shadow_ray, connection.radiance, Walk::none());
                is_busy = errand.stops_at_any || path.is_alive();
            } else if is_free && is_busy {
                if !walk.has_hit() {
                    wave.add_light(path.pixel, radiance);
                }
                (errand.stops_at_any, is_busy) = (false, path.is_alive());
            }
            rays += warp.vote(has_arrived).count() + warp.vote(has_shadow_ray).count();

            if let (Some(number), false) = (dealer.deal(warp, warp.vote(!is_busy)), is_busy)
                && let Some(new) =
                    if starts_paths != 0 { wave.start_path(number) } else { Some(stage.paths.get(number)) }
            {
                (path, is_busy) = (new, true);
            }
            if is_free && is_busy {
                if !errand.stops_at_any {
                    errand = Held::new(path.ray(), path.sieve().over(&wave.scene).with_figures(false), false);
                }
                walk.restart(&wave.trees, errand.ray.far);
            }
            let busy = warp.vote(is_busy).count();
            if busy == 0 && dealer.is_empty() {
                return warp.tally(wave.rays, rays);
            }
            walk_until(warp, busy * SHADE_AT / WARP, &wave.trees, &mut errand, &mut walk, &mut stack);
        }
    }
}
