use crate::medium;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{Job, Snapshot};
use tandem_world::style::Treatment;

pub fn is_direct_exact(job: &Job) -> bool {
    job.snapshot.lights.is_exact() && job.frame.camera.aperture == 0.0 && !matches!(job.frame.mode, Mode::Occlusion(_))
}

/// The frame as it is traced. Discs stand in for the lens, and only a view that has just changed may be resampled.
pub fn traced(snapshot: &Arc<Snapshot>, mut frame: Frame, treatment: &Treatment) -> Frame {
    if treatment.draws_discs {
        frame.camera.aperture = 0.0;
    }
    Frame {
        medium: medium::around(snapshot, frame.camera.position),
        effects: frame.effects & !Frame::RESAMPLING,
        ..frame
    }
}
