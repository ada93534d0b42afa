//! A cache of primary hits. A denoised frame runs two jobs with the same camera rays: the G-buffer pass stores its hits
//! here, and the radiance job reuses them.

use std::mem::swap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tandem_bvh::Hit;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Job, Snapshot};

/// Larger frames are not cached: they are not rendered in real time, and would take much memory.
const MAX_PIXELS: usize = 1 << 20;

/// The primary hits of one sample, per tile, in the order of the tile's blocks.
#[derive(Default)]
pub struct PrimaryHitCache {
    /// The snapshot, frame and sample index that the hits belong to.
    view_key: Option<(Weak<Snapshot>, Frame, u32)>,
    tiles: Vec<Mutex<Vec<Option<Hit>>>>,
}

impl PrimaryHitCache {
    /// Returns whether the job should use the cache: a G-buffer job resets and fills it, and a matching radiance job
    /// reads it.
    pub fn prepare_for(this: &mut Arc<Self>, job: &Job) -> bool {
        let frame = Frame { effects: job.frame.effects & !(Frame::SPLIT | Frame::RESTIR), ..job.frame };
        if job.samples.len() != 1 || frame.pixel_count() > MAX_PIXELS || job.layer == Layer::Depth {
            return false;
        }
        if job.layer != Layer::GBuffer {
            let is_same_view = |key: &(Weak<_>, _, _)| {
                (key.0.as_ptr(), key.1, key.2) == (Arc::as_ptr(&job.snapshot), frame, job.samples.start)
            };
            return this.view_key.as_ref().is_some_and(is_same_view);
        }
        let Some(this) = Arc::get_mut(this) else { return false };
        this.view_key = Some((Arc::downgrade(&job.snapshot), frame, job.samples.start));
        this.tiles.resize_with(frame.tile_count() as usize, Mutex::default);
        for hits in this.tiles.iter_mut().flat_map(Mutex::get_mut) {
            hits.clear();
        }
        true
    }

    pub fn swap_hits(&self, tile: u32, hits: &mut Vec<Option<Hit>>) {
        swap(&mut *self.tiles[tile as usize].lock().unwrap_or_else(PoisonError::into_inner), hits);
    }
}
