//! The host's side of ReSTIR DI (Bitterli et al. 2020): what a frame needs to know about the previous one.

use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_kernels::light::{Light, LightKind};
use tandem_tiles::{Job, ReservoirHistory};

/// With fewer local lights, the light tree alone samples about as well.
const MIN_LIGHTS: usize = 32;
/// Cap on a reservoir's candidate count `M`. A higher cap lowers the noise of a frame, but correlates it in space and
/// time. Correlated noise passes through a denoiser as blotches, and boils when lights rotate.
const MAX_CANDIDATES: u32 = 12;
/// The cap when denoising, or when many lights rotate.
const REDUCED_CANDIDATES: u32 = 1;

/// The last frame that used ReSTIR, and its lights.
#[derive(Default)]
pub struct RestirState {
    frame_count: u32,
    previous: Option<(Frame, Arc<[Light]>)>,
}

impl RestirState {
    pub fn on_camera_cut(&mut self) {
        self.previous = None;
    }

    /// Enables ReSTIR for `job`, if the scene has enough local lights.
    pub fn prepare(&mut self, job: &mut Job, is_denoised: bool) {
        let table = &job.snapshot.lights;
        if table.all.len() < table.cdf.len() + MIN_LIGHTS {
            return;
        }
        // Adding or removing a light renumbers the others, which invalidates the reservoirs.
        let previous = self
            .previous
            .replace((job.frame, table.all.clone()))
            .filter(|previous| previous.1.len() == table.all.len());
        let (prev_frame, prev_lights) = previous.unwrap_or((Frame::NONE, Arc::default()));
        if !Arc::ptr_eq(&prev_lights, &table.all) {
            job.resources.previous_lights = prev_lights;
        }
        self.frame_count = self.frame_count.wrapping_add(1);
        let max_candidates = if is_denoised || many_have_rotated(&job.resources.previous_lights, &table.all) {
            REDUCED_CANDIDATES
        } else {
            MAX_CANDIDATES
        };
        job.resources.reservoir_history = Some(ReservoirHistory {
            frame_index: self.frame_count.wrapping_add(1),
            previous_frame: prev_frame,
            max_candidates,
        });
        job.frame.effects |= Frame::RESTIR;
    }
}

/// Whether over a quarter of the lights have rotated, estimated from up to 64 of them.
fn many_have_rotated(previous: &[Light], current: &[Light]) -> bool {
    let sampled = previous.iter().zip(current).step_by(current.len() / 64 + 1);
    let has_rotated = |(previous, current): &(&Light, &Light)| match (previous.0, current.0) {
        (LightKind::Triangle(previous), LightKind::Triangle(current)) => previous.normal.dot(&current.normal) < 0.9995,
        _ => false,
    };
    4 * sampled.clone().filter(has_rotated).count() > sampled.count()
}
