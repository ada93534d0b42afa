use crate::medium;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{Job, Snapshot};
use tandem_world::settings::PostSettings;

pub fn is_direct_noise_free(job: &Job) -> bool {
    job.snapshot.lights.is_noise_free()
        && job.frame.camera.lens_radius == 0.0
        && !matches!(job.frame.mode, Mode::Occlusion(_))
}

/// The frame as it is traced. Discs stand in for the lens, and only a view that has just changed may be resampled.
pub fn frame_for_tracing(snapshot: &Arc<Snapshot>, mut frame: Frame, post_settings: &PostSettings) -> Frame {
    if post_settings.splatting {
        frame.camera.lens_radius = 0.0;
    }
    Frame {
        medium: medium::enclosing_medium(snapshot, frame.camera.position),
        effects: frame.effects & !Frame::RESTIR,
        ..frame
    }
}
