//! Learns a guide for one view, from a survey of it on the CPU: a small picture whose paths are kept. The guide depends
//! only on the scene, the frame and the survey's size, so every device and any number of threads draw the same picture.

mod directional;
mod fit;
mod kd_tree;
mod training;

use crate::film::HostContext;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{GuidingData, HostScene, JobResourceData, Snapshot, TexelData};
use training::TrainingPass;

/// A survey has one path for so many of the picture's, within the limits below.
const IMAGE_PATHS_PER_TRAINING_PATH: u64 = 12;
/// Per pixel of the survey. With fewer a guide is too noisy to help, and more gain little for their memory.
const MIN_SAMPLES: u32 = 32;
const MAX_SAMPLES: u32 = 96;
/// Where scattered light leaves less relative variance than this in a sample, a guide costs more than it saves.
const MIN_SCATTERED_VARIANCE: f32 = 0.35;

/// The fit squares light, which must stay within a float's range.
const VALID_BRIGHTNESS: Range<f32> = 1e-12..1e12;

/// The first quarter of the survey gives a rough guide, which the rest follows.
pub struct GuidingTrainer {
    training: TrainingPass,
    samples: u32,
    field: GuidingData,
    /// Those of the survey, if it is for a bake.
    texels: TexelData,
    is_done: bool,
}

impl GuidingTrainer {
    /// `None` if so few samples are to come that a guide would not repay its survey.
    pub fn new_if_worthwhile(frame: &Frame, expected_samples: u32) -> Option<Self> {
        let paths = frame.pixel_count() as u64 * u64::from(expected_samples);
        let samples = (paths / IMAGE_PATHS_PER_TRAINING_PATH / training::PIXELS as u64).min(MAX_SAMPLES.into()) as u32;
        (2 * samples >= MIN_SAMPLES && frame.max_bounces > 0 && frame.mode == Mode::Paths)
            .then(|| Self::new(frame, samples.max(MIN_SAMPLES)))
    }

    pub fn new(frame: &Frame, samples: u32) -> Self {
        Self {
            training: TrainingPass::new(frame),
            samples,
            field: GuidingData::default(),
            texels: TexelData::default(),
            is_done: false,
        }
    }

    /// Surveys an even spread of these.
    pub fn for_texels(self, texels: &TexelData) -> Self {
        Self {
            texels: texels.select((0..training::PIXELS).map(|pixel| pixel * texels.count() / training::PIXELS)),
            ..self
        }
    }

    /// Works until it is done or, which it asks between batches of paths, `is_interrupted`.
    pub fn train(&mut self, context: &HostContext, snapshot: &Arc<Snapshot>, is_interrupted: impl Fn() -> bool + Sync) {
        context.pool.install(|| {
            while !self.is_done {
                let is_coarse = self.field.cells.is_empty();
                let samples = if is_coarse { self.samples / 4 } else { self.samples };
                let resources = JobResourceData {
                    guiding: self.field.clone(),
                    texels: self.texels.clone(),
                    ..JobResourceData::default()
                };
                let host_scene = HostScene::with_resources(snapshot, &resources);
                if !self.training.extend_to(samples, context.instructions, &host_scene, &is_interrupted) {
                    return;
                }
                let image = self.training.image_stats();
                let is_valid = VALID_BRIGHTNESS.contains(&image.brightness_floor) && image.variance.is_finite();
                if is_valid && (!is_coarse || image.scattered_variance >= MIN_SCATTERED_VARIANCE) {
                    self.field = fit::fit_field(&self.training.batches, &image);
                }
                self.is_done = !is_coarse || self.field.cells.is_empty();
            }
            self.training.batches = Vec::new();
        });
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// It guides nothing at first, and for good if that is best.
    pub fn field(&self) -> &GuidingData {
        &self.field
    }

    pub fn rays(&self) -> u64 {
        self.training.rays
    }
}
