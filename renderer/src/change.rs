//! How a snapshot differs from the one before, as far as that bears on keeping old light.

use std::sync::{Arc, Weak};
use tandem_kernels::instance::Instance;
use tandem_kernels::math::luminance;
use tandem_tiles::Snapshot;

/// Light may lag so far behind a lamp that is turned up or down.
pub const MAX_LIGHT_LAG: f32 = 0.05;
/// Frames of light that are kept while only the camera moves, and while the scene changes.
const STATIC_HISTORY_FRAMES: f32 = 16.0;
const DYNAMIC_HISTORY_FRAMES: f32 = 10.0;

/// What is kept of a snapshot. All of it would keep its meshes from being refitted in place.
#[derive(Default)]
pub struct ChangeTracker {
    snapshot: Weak<Snapshot>,
    instances: Arc<[Instance]>,
    /// Of the near lights, the suns and the sky.
    intensities: [f32; 3],
}

#[derive(Clone, Default)]
pub struct SceneChange {
    pub has_changed: bool,
    /// The frames of old light that may be kept.
    pub history_frames: f32,
    /// The instances before, if they were others.
    pub prev_instances: Arc<[Instance]>,
}

impl ChangeTracker {
    pub fn update(&mut self, snapshot: &Arc<Snapshot>) -> SceneChange {
        let [local, suns] = snapshot.lights.strengths;
        let (intensities, instances) = ([local, suns, luminance(snapshot.sky.color)], snapshot.instances.clone());
        let old = std::mem::replace(self, Self { snapshot: Arc::downgrade(snapshot), instances, intensities });
        let has_changed = !old.snapshot.ptr_eq(&self.snapshot);
        let relative_change = old
            .intensities
            .iter()
            .zip(intensities)
            .map(|(old, new)| (new - old).abs() / new.max(*old))
            .fold(0.0, f32::max);
        SceneChange {
            has_changed,
            history_frames: (MAX_LIGHT_LAG / relative_change).min(if has_changed {
                DYNAMIC_HISTORY_FRAMES
            } else {
                STATIC_HISTORY_FRAMES
            }),
            prev_instances: if Arc::ptr_eq(&old.instances, &self.instances) { Arc::default() } else { old.instances },
        }
    }
}
