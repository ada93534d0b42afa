//! The wavefront's steps for thin glass, which only a scene that has some takes.

use super::queue::queued;
use crate::launch::{Stage, Wave};
use tandem_bvh::Hit;
use tandem_intrinsics::simt::thread_index;

/// # Safety
/// A thread for each of the wave's paths, between `trace_paths` and `shade_paths` or, if it `is_for_shadows`, between
/// that and `trace_shadows`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_panes(wave: Wave, stage: Stage, is_for_shadows: u32) {
    let index = thread_index();
    // SAFETY: the caller's promise. A thread reads and writes only its own records, which earlier kernels have written.
    unsafe {
        if is_for_shadows != 0 {
            if index < queued(&raw mut (*stage.counts).connections) {
                let mut connection = stage.connections.get_own(index);
                connection.cross_panes(&wave.scene, &wave.trees);
                stage.connections.set(index, connection);
            }
        } else if index < queued(&raw mut (*stage.counts).paths) {
            let mut path = stage.paths.get_own(index);
            let hit = wave.with_planes(&path, &Hit::from(stage.hits.get_own(index)));
            if let Some(pane) = path.cross_panes(&wave.scene, &wave.trees, hit) {
                stage.hits.set(index, pane.into());
            }
            stage.paths.set(index, path);
        }
    }
}
