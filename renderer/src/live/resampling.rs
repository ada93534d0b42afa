//! What a frame has to know of the last, to resample its lights.

use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_kernels::light::{Light, Source};
use tandem_tiles::{Job, Recall};

/// Among fewer, the tree picks about as well.
const LEAST_LIGHTS: usize = 32;
/// That a reservoir stands for. More leave less noise in a frame, but that is alike in neighbours and from frame to
/// frame. It gets past a denoiser as blotches, and lamps that tumble make it boil.
const MOST_CANDIDATES: u32 = 12;
const FEW_CANDIDATES: u32 = 1;

/// The last frame that was resampled.
#[derive(Default)]
pub struct Resampling {
    frames: u32,
    past: Option<(Frame, Arc<[Light]>)>,
}

impl Resampling {
    pub fn cut(&mut self) {
        self.past = None;
    }

    pub fn prepare(&mut self, job: &mut Job, is_denoised: bool) {
        let table = &job.snapshot.lights;
        if table.all.len() < table.totals.len() + LEAST_LIGHTS {
            return;
        }
        // With a light more or less, the others have new numbers.
        let past = self.past.replace((job.frame, table.all.clone())).filter(|past| past.1.len() == table.all.len());
        let (past_frame, past_lights) = past.unwrap_or((Frame::NONE, Arc::default()));
        if !Arc::ptr_eq(&past_lights, &table.all) {
            job.aids.past_lights = past_lights;
        }
        self.frames = self.frames.wrapping_add(1);
        let most_candidates =
            if is_denoised || tumble(&job.aids.past_lights, &table.all) { FEW_CANDIDATES } else { MOST_CANDIDATES };
        job.aids.recall = Some(Recall { stamp: self.frames.wrapping_add(1), past_frame, most_candidates });
        job.frame.effects |= Frame::RESAMPLING;
    }
}

/// Whether over a quarter of the lights have turned, going by some of them.
fn tumble(past: &[Light], now: &[Light]) -> bool {
    let some = past.iter().zip(now).step_by(now.len() / 64 + 1);
    let has_turned = |(past, now): &(&Light, &Light)| match (past.0, now.0) {
        (Source::Triangle(past), Source::Triangle(now)) => past.normal.dot(&now.normal) < 0.9995,
        _ => false,
    };
    4 * some.clone().filter(has_turned).count() > some.count()
}
