//! Detects scene changes between snapshots, to limit how much temporal history may be reused.

use std::sync::{Arc, Weak};
use tandem_kernels::instance::Instance;
use tandem_kernels::math::luminance;
use tandem_tiles::Snapshot;

/// Max relative error by which accumulated lighting may lag behind a light whose intensity changes.
pub const MAX_LIGHT_LAG: f32 = 0.05;
/// Max frames of history while only the camera moves.
const STATIC_HISTORY_FRAMES: f32 = 16.0;
/// Max frames of history while the scene changes.
const DYNAMIC_HISTORY_FRAMES: f32 = 10.0;

/// A summary of the last snapshot. Holding all of it would prevent its meshes from being refitted in place.
#[derive(Default)]
pub struct ChangeTracker {
    snapshot: Weak<Snapshot>,
    instances: Arc<[Instance]>,
    /// Total intensity of the local lights, the suns and the sky.
    intensities: [f32; 3],
}

#[derive(Clone, Default)]
pub struct SceneChange {
    pub has_changed: bool,
    /// Max frames of lighting history that may be reused.
    pub history_frames: f32,
    /// The previous snapshot's instances; empty if they have not changed.
    pub prev_instances: Arc<[Instance]>,
}

impl ChangeTracker {
    /// Records `snapshot`, and returns how it differs from the previous one.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>) -> SceneChange {
        let intensities = [snapshot.lights.local_power, snapshot.lights.sun_irradiance, luminance(snapshot.sky.color)];
        let instances = snapshot.instances.clone();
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
