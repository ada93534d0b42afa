use crate::medium;
use tandem_kernels::frame::Frame;
use tandem_tiles::Snapshot;
use tandem_world::style::Treatment;

/// The frame as it is traced. Discs stand in for the lens, and only a view that has just changed may be resampled.
pub fn traced(snapshot: &Snapshot, mut frame: Frame, treatment: &Treatment) -> Frame {
    if treatment.draws_discs {
        frame.camera.aperture = 0.0;
    }
    Frame {
        medium: medium::around(snapshot, frame.camera.position),
        effects: frame.effects & !Frame::RESAMPLING,
        ..frame
    }
}
