//! A frame that is denoised gets two jobs with the same camera rays. The first leaves their hits here for the second.

use std::mem::swap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tandem_bvh::Hit;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Job, Snapshot};

/// Larger frames are not drawn in real time, and would take much memory.
const MAX_PIXELS: usize = 1 << 20;

/// By tile, for one sample, in the order of its blocks.
#[derive(Default)]
pub struct PrimaryHitCache {
    view_key: Option<(Weak<Snapshot>, Frame, u32)>,
    tiles: Vec<Mutex<Vec<Option<Hit>>>>,
}

impl PrimaryHitCache {
    /// Says whether the job is to write or read them.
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
        this.tiles.iter_mut().flat_map(Mutex::get_mut).for_each(Vec::clear);
        true
    }

    pub fn swap_hits(&self, tile: u32, hits: &mut Vec<Option<Hit>>) {
        swap(&mut *self.tiles[tile as usize].lock().unwrap_or_else(PoisonError::into_inner), hits);
    }
}
