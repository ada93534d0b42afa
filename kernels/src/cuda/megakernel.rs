//! All steps in one kernel, with a path in each lane's registers. Lanes whose rays have ended are shaded, and given new
//! paths, while the others' walks wait where they are.

use super::queue::WorkFetcher;
use super::traverse::{Stack, traverse_until};
use crate::launch::{BounceQueues, Wave};
use crate::math::splat;
use crate::path::{HasRay, Path};
use tandem_bvh::compressed::{LocalStack, RegisterQuery, TraversalState};
use tandem_intrinsics::simt::{WARP_SIZE, Warp};

/// With no more lanes than this still walking, the others are shaded.
const SHADE_AT: u32 = 16;

/// Traces the stage's paths to their ends or, if it `starts_paths`, the whole wave.
///
/// # Safety
/// Any number of blocks. Of the stage it needs the counts and, unless it starts them, the paths.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn finish_paths(wave: Wave, stage: BounceQueues, starts_paths: u32) {
    let mut walk = TraversalState::finished();
    let mut deep = LocalStack::default();
    let mut rays = 0;
    // While a shadow ray is traced the path waits, alive or not. A lane that is not busy has neither.
    let mut path = Path::generate(&wave.frame, [0; 2], 0);
    let mut radiance = splat(0.0);
    let mut is_busy = false;
    let mut errand = RegisterQuery::new(path.ray(), path.filter().query(&wave.scene).with_procedurals(false), false);
    // SAFETY: the votes are outside the lanes' branches, and the loop ends on one. The dealer names only paths of the
    // wave or the queue, each to one lane.
    unsafe {
        let warp = Warp::full();
        let mut stack = Stack::new(&mut deep);
        let progress = &raw mut (*stage.counts).paths;
        let mut dealer =
            if starts_paths != 0 { WorkFetcher::new(progress, wave.paths) } else { WorkFetcher::for_queue(progress) };
        loop {
            let is_free = walk.is_done();
            let mut has_shadow_ray = false;
            let has_arrived = is_free && is_busy && !errand.is_any_hit;
            if has_arrived {
                let shaded = wave.shade(&mut path, &errand.hit);
                let connection = shaded.shadow_ray.unwrap_or_default();
                errand = RegisterQuery::new(
                    connection.ray,
                    connection.filter.query(&wave.scene).with_procedurals(false),
                    shaded.shadow_ray.is_some(),
                );
                has_shadow_ray = shaded.has_shadow_ray;
                radiance = connection.radiance;
                walk = TraversalState::finished();
                is_busy = errand.is_any_hit || path.is_alive();
            } else if is_free && is_busy {
                if !walk.has_hit() {
                    wave.accumulate(path.pixel, radiance);
                }
                errand.is_any_hit = false;
                is_busy = path.is_alive();
            }
            rays += warp.vote(has_arrived).count() + warp.vote(has_shadow_ray).count();

            if let (Some(number), false) = (dealer.fetch(warp, warp.vote(!is_busy)), is_busy)
                && let Some(new) =
                    if starts_paths != 0 { wave.start_path(number) } else { Some(stage.paths.get(number)) }
            {
                path = new;
                is_busy = true;
            }
            if is_free && is_busy {
                if !errand.is_any_hit {
                    errand =
                        RegisterQuery::new(path.ray(), path.filter().query(&wave.scene).with_procedurals(false), false);
                }
                walk.restart(&wave.bvh, errand.ray.t_max);
            }
            let busy = warp.vote(is_busy).count();
            if busy == 0 && dealer.is_empty() {
                return warp.reduce_add(wave.ray_count, rays);
            }
            traverse_until(warp, busy * SHADE_AT / WARP_SIZE, &wave.bvh, &mut errand, &mut walk, &mut stack);
        }
    }
}
