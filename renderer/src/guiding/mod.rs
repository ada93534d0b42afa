//! Trains path guiding for one view, from a training pass on the CPU: a small image whose paths are recorded.
//!
//! The guiding field depends only on the scene, the frame and the training size, so the final image is the same on any
//! device and with any number of threads.

mod directional;
mod fit;
mod histogram;
mod kd_tree;
mod lights;
mod training;

use crate::device::HostContext;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{GuidingData, HostScene, JobResourceData, PhotonData, Snapshot, TexelData};
use training::TrainingPass;

/// Sets the training budget, within the limits below.
const IMAGE_PATHS_PER_TRAINING_PATH: u64 = 12;
/// Samples per training pixel. With fewer the field is too noisy to help, and more gain little for their memory.
const MIN_SAMPLES: u32 = 32;
const MAX_SAMPLES: u32 = 96;
/// Guiding costs more than it saves unless the relative variance per sample reaches one of these: that of scattered
/// light, or that of all light.
const MIN_SCATTERED_VARIANCE: f32 = 0.35;
const MIN_VARIANCE: f32 = 2.0;

/// The fit squares radiance, which must not overflow or underflow an `f32`.
const VALID_BRIGHTNESS: Range<f32> = 1e-12..1e12;

/// Trains in two stages: the first quarter of the samples gives a coarse field, which guides the rest.
pub struct GuidingTrainer {
    training: TrainingPass,
    samples: u32,
    field: GuidingData,
    /// The texels to train on, in a lightmap bake.
    texels: TexelData,
    photons: PhotonData,
    is_done: bool,
}

impl GuidingTrainer {
    /// `None` if guiding does not apply to the frame, or if too few samples are expected to repay the training.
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
            photons: PhotonData::default(),
            is_done: false,
        }
    }

    /// Trains on an evenly spaced subset of `texels` instead of on camera rays.
    pub fn for_texels(self, texels: &TexelData) -> Self {
        Self {
            texels: texels.select((0..training::PIXELS).map(|pixel| pixel * texels.count() / training::PIXELS)),
            ..self
        }
    }

    pub fn with_photons(self, photons: PhotonData) -> Self {
        Self { photons, ..self }
    }

    /// Trains until done, or until `is_interrupted`, which is polled between batches of paths.
    pub fn train(&mut self, context: &HostContext, snapshot: &Arc<Snapshot>, is_interrupted: impl Fn() -> bool + Sync) {
        context.pool.install(|| {
            while !self.is_done {
                let is_coarse = self.field.cells.is_empty();
                let samples = if is_coarse { self.samples / 4 } else { self.samples };
                let resources = JobResourceData {
                    guiding: self.field.clone(),
                    texels: self.texels.clone(),
                    photons: self.photons.clone(),
                    ..JobResourceData::default()
                };
                let host_scene = HostScene::with_resources(snapshot, &resources);
                if !self.training.extend_to(samples, context.instructions, &host_scene, &is_interrupted) {
                    return;
                }
                let image = self.training.image_stats();
                let is_valid = VALID_BRIGHTNESS.contains(&image.brightness_floor) && image.variance.is_finite();
                let is_noisy = image.scattered_variance >= MIN_SCATTERED_VARIANCE || image.variance >= MIN_VARIANCE;
                if is_valid && (!is_coarse || is_noisy) {
                    self.field = fit::fit_field(&self.training.batches, &image);
                }
                self.is_done = !is_coarse || self.field.cells.is_empty();
            }
            self.training.batches = Vec::new();
            self.photons = PhotonData::default();
        });
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Empty until the first stage ends, and for good if guiding would not help.
    pub fn field(&self) -> &GuidingData {
        &self.field
    }

    pub fn rays(&self) -> u64 {
        self.training.rays
    }
}
