//! How a snapshot differs from the one before, as far as that bears on keeping old light.

use std::sync::{Arc, Weak};
use tandem_kernels::instance::Instance;
use tandem_kernels::math::luminance;
use tandem_tiles::Snapshot;

/// Light may lag so far behind a lamp that is turned up or down.
pub const MOST_LAG: f32 = 0.05;
/// Frames of light that are kept while only the camera moves, and while the scene changes.
const STILL_MEMORY: f32 = 16.0;
const MOVING_MEMORY: f32 = 10.0;

/// What is kept of a snapshot. All of it would keep its meshes from being refitted in place.
#[derive(Default)]
pub struct Trace {
    snapshot: Weak<Snapshot>,
    instances: Arc<[Instance]>,
    /// Of the near lights, the suns and the sky.
    strengths: [f32; 3],
}

#[derive(Clone, Default)]
pub struct Change {
    pub is_any: bool,
    /// The frames of old light that may be kept.
    pub memory: f32,
    /// The instances before, if they were others.
    pub past: Arc<[Instance]>,
}

impl Trace {
    pub fn advance(&mut self, snapshot: &Arc<Snapshot>) -> Change {
        let [near, suns] = snapshot.lights.strengths;
        let (strengths, instances) = ([near, suns, luminance(snapshot.sky.color)], snapshot.instances.clone());
        let old = std::mem::replace(self, Self { snapshot: Arc::downgrade(snapshot), instances, strengths });
        let is_any = !old.snapshot.ptr_eq(&self.snapshot);
        let step =
            old.strengths.iter().zip(strengths).map(|(old, new)| (new - old).abs() / new.max(*old)).fold(0.0, f32::max);
        Change {
            is_any,
            memory: (MOST_LAG / step).min(if is_any { MOVING_MEMORY } else { STILL_MEMORY }),
            past: if Arc::ptr_eq(&old.instances, &self.instances) { Arc::default() } else { old.instances },
        }
    }
}
