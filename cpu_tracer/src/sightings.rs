//! A frame that is denoised gets two jobs with the same camera rays. The first leaves their hits here for the second.

use std::mem::swap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tandem_bvh::Hit;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Job, Snapshot};

/// Larger frames are not drawn in real time, and would take much memory.
const MOST_PIXELS: usize = 1 << 20;

/// By tile, for one sample, in the order of its blocks.
#[derive(Default)]
pub struct Sightings {
    subject: Option<(Weak<Snapshot>, Frame, u32)>,
    tiles: Vec<Mutex<Vec<Option<Hit>>>>,
}

impl Sightings {
    /// Says whether the job is to write or read them.
    pub fn suit(this: &mut Arc<Self>, job: &Job) -> bool {
        let frame = Frame { effects: job.frame.effects & !(Frame::SPLIT | Frame::RESAMPLING), ..job.frame };
        if job.samples.len() != 1 || frame.pixel_count() > MOST_PIXELS || job.layer == Layer::Depth {
            return false;
        }
        if job.layer != Layer::Surfaces {
            let is_alike = |known: &(Weak<_>, _, _)| {
                (known.0.as_ptr(), known.1, known.2) == (Arc::as_ptr(&job.snapshot), frame, job.samples.start)
            };
            return this.subject.as_ref().is_some_and(is_alike);
        }
        let Some(this) = Arc::get_mut(this) else { return false };
        this.subject = Some((Arc::downgrade(&job.snapshot), frame, job.samples.start));
        this.tiles.resize_with(frame.tile_count() as usize, Mutex::default);
        this.tiles.iter_mut().flat_map(Mutex::get_mut).for_each(Vec::clear);
        true
    }

    pub fn exchange(&self, tile: u32, hits: &mut Vec<Option<Hit>>) {
        swap(&mut *self.tiles[tile as usize].lock().unwrap_or_else(PoisonError::into_inner), hits);
    }
}
