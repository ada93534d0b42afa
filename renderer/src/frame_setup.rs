//! Frame setup shared by offline and interactive rendering.

use crate::medium;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{Job, Snapshot};
use tandem_world::settings::PostSettings;

/// Whether one shadow ray gives a pixel's exact direct light, which then needs no denoising.
pub fn is_direct_noise_free(job: &Job) -> bool {
    job.snapshot.lights.is_noise_free()
        && job.frame.camera.lens_radius == 0.0
        && !matches!(job.frame.mode, Mode::Occlusion(_))
}

/// Adapts a requested frame for the tracers: finds the camera's medium, and uses a pinhole if splatting adds the depth
/// of field afterwards. Clears the ReSTIR flag, which is set again only for a view that has just changed.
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
