//! Sorts a bounce's paths by the kind of material that they have hit, so that a warp shades one kind.

use super::queue::queue_len;
use crate::launch::{BounceQueues, SHADING_CLASSES, Wave};
use crate::material::Bsdf;
use crate::path::Collision;
use crate::scene::Scene;
use crate::surface::material_at;
use tandem_bvh::Hit;
use tandem_intrinsics::load_read_only;
use tandem_intrinsics::simt::{WARP_SIZE, Warp, thread_index};

/// Below [`SHADING_CLASSES`]. The slowest come first, so that a launch ends with short warps.
#[inline(always)]
fn shading_class(scene: &Scene, hit: Option<Hit>) -> u32 {
    let Some(hit) = hit else { return 4 };
    let material = scene.materials.get(material_at(scene, &hit));
    match material.bsdf {
        Bsdf::Layered(_) => 0,
        _ if material.has_medium() => 1,
        Bsdf::Principled(_) => 2,
        _ => 3,
    }
}

/// Lists each path in its class. Those that have collided in a medium are in none.
///
/// # Safety
/// Launch one thread per path of the wave, straight before `shade_paths`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn sort_paths(wave: Wave, queues: BounceQueues) {
    // SAFETY: a warp either returns as a whole, or all its lanes reach the votes. Each queued path has a hit, and each
    // list has room for all paths.
    unsafe {
        let index = thread_index();
        let count = queue_len(&raw mut (*queues.counts).paths);
        if index / WARP_SIZE * WARP_SIZE >= count {
            return;
        }
        let mut class = SHADING_CLASSES;
        if index < count {
            let hit = Hit::from(queues.hits.get(index));
            if !(wave.scene.has_media() && Collision::of(&hit).is_some()) {
                class = shading_class(&wave.scene, wave.closest_with_planes(&queues.paths.get(index), &hit));
            }
        }
        for list in 0..SHADING_CLASSES {
            let counter = (&raw mut (*queues.counts).class_sizes).cast::<u32>().add(list as usize);
            queues.lists.append(list, Warp::full(), counter, index, class == list);
        }
    }
}

impl BounceQueues {
    /// The index of the path at this position in the sorted order, unless that is past the end.
    ///
    /// # Safety
    /// `sort_paths` must have run.
    #[inline(always)]
    pub(super) unsafe fn sorted_path(&self, mut position: u32) -> Option<u32> {
        // SAFETY: guaranteed by the caller.
        let sizes = unsafe { load_read_only(&raw const (*self.counts).class_sizes) };
        let mut class = 0;
        for (list, size) in (0..).zip(sizes) {
            if (class == list) & (position >= size) {
                position -= size;
                class += 1;
            }
        }
        // SAFETY: the position is within that list.
        (class < SHADING_CLASSES).then(|| unsafe { self.lists.get(class, position) })
    }
}
