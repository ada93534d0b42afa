//! Trains path guiding for one view, from a training pass: a small image whose paths are recorded. A GPU traces it if
//! there is one, and the host fits the field.
//!
//! The guiding field depends only on the scene, the frame, the training size and the device that traces the pass. So the
//! final image is the same with any number of threads, and however its tiles are split.

mod directional;
mod fit;
mod histogram;
mod kd_tree;
mod lights;
mod recorded;
mod training;

pub use training::SAMPLE_STEP;

use crate::device::HostContext;
use fit::FieldFitter;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Mode};
use tandem_tiles::{
    GuidingData, HostScene, Job, JobResourceData, PhotonData, Recording, Snapshot, StopToken, TexelData,
};
use training::{ImageStats, TrainingPass};

/// Sets the size of the first round, within the limits below.
const IMAGE_PATHS_PER_TRAINING_PATH: u64 = 12;
/// Samples per training pixel in a round. With fewer the field is too noisy to help, and more take too much memory.
const MIN_SAMPLES: u32 = 32;
const MAX_SAMPLES: u32 = 96;
/// A long render adds rounds until they have one in this many of the image's paths. With a GPU it takes fewer, because the
/// host fits the field no faster.
const LONG_TRAINING_DIVISOR: u64 = 64;
const GPU_LONG_TRAINING_DIVISOR: u64 = 256;
const MAX_ROUNDS: u64 = 16;
/// A view that stays longer than expected is trained again, once it is worth this many times the training.
const RETRAINING_RATIO: u32 = 3;
/// Guiding costs more than it saves unless the relative variance per sample reaches one of these: that of scattered
/// light, or that of all light.
const MIN_SCATTERED_VARIANCE: f32 = 0.35;
const MIN_VARIANCE: f32 = 2.0;
/// Less will do where scattered light has this share of the variance, as in a closed room.
const ROOM_SCATTERED_SHARE: f32 = 0.55;
const MIN_ROOM_SCATTERED_VARIANCE: f32 = 0.2;

/// The fit squares radiance, which must not overflow or underflow an `f32`.
const VALID_BRIGHTNESS: Range<f32> = 1e-12..1e12;

/// Has a device trace the first samples of a job, in steps of [`SAMPLE_STEP`]. `None` leaves them to the host.
pub type Recorder<'a> = &'a mut dyn FnMut(&Job) -> Option<Box<dyn Recording>>;

fn repays_guiding(&ImageStats { variance, scattered_variance, .. }: &ImageStats) -> bool {
    let is_like_room = scattered_variance >= ROOM_SCATTERED_SHARE * variance;
    let min_scattered_variance = if is_like_room { MIN_ROOM_SCATTERED_VARIANCE } else { MIN_SCATTERED_VARIANCE };
    scattered_variance >= min_scattered_variance || variance >= MIN_VARIANCE
}

/// The first quarter of the first round gives a coarse field, which guides the rest of it. Each further round is guided by
/// all before it.
pub struct GuidingTrainer {
    training: TrainingPass,
    /// Samples per round.
    samples: u32,
    rounds: u32,
    rounds_done: u32,
    fitter: Option<FieldFitter>,
    field: GuidingData,
    /// The texels to train on, in a lightmap bake.
    texels: TexelData,
    photons: PhotonData,
}

impl GuidingTrainer {
    /// `None` if guiding does not apply to the frame, or if too few samples are expected to repay the training.
    pub fn new_if_worthwhile(frame: &Frame, expected_samples: u32, has_gpu: bool) -> Option<Self> {
        let paths_per_training_pixel =
            frame.pixel_count() as u64 * u64::from(expected_samples) / training::PIXELS as u64;
        let samples = (paths_per_training_pixel / IMAGE_PATHS_PER_TRAINING_PATH).min(MAX_SAMPLES.into()) as u32;
        let divisor = if has_gpu { GPU_LONG_TRAINING_DIVISOR } else { LONG_TRAINING_DIVISOR };
        let rounds = paths_per_training_pixel / divisor / u64::from(MAX_SAMPLES);
        (2 * samples >= MIN_SAMPLES && frame.max_bounces > 0 && frame.mode == Mode::Paths)
            .then(|| Self::new(frame, samples.max(MIN_SAMPLES), rounds.clamp(1, MAX_ROUNDS) as u32))
    }

    fn new(frame: &Frame, samples: u32, rounds: u32) -> Self {
        Self {
            training: TrainingPass::new(frame),
            samples,
            rounds,
            rounds_done: 0,
            fitter: None,
            field: GuidingData::default(),
            texels: TexelData::default(),
            photons: PhotonData::default(),
        }
    }

    /// Whether it would learn enough more than `earlier`, for the same view, to replace that.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        let is_larger = self.samples * self.rounds >= RETRAINING_RATIO * earlier.samples * earlier.rounds;
        is_larger && earlier.is_done() && !earlier.field.cells.is_empty()
    }

    /// Takes an earlier field in place of the coarse one.
    pub fn starting_from(self, field: GuidingData) -> Self {
        Self { field, ..self }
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
    pub fn train(
        &mut self,
        context: &HostContext,
        snapshot: &Arc<Snapshot>,
        record: Recorder,
        is_interrupted: impl Fn() -> bool + Sync,
    ) {
        while !self.is_done() {
            let is_coarse = self.field.cells.is_empty();
            let samples = if is_coarse { self.samples / 4 } else { self.samples * (self.rounds_done + 1) };
            let resources = JobResourceData {
                guiding: self.field.clone(),
                texels: self.texels.clone(),
                photons: self.photons.clone(),
                ..JobResourceData::default()
            };
            let job = Job { resources, ..Job::new(snapshot, self.training.frame, &StopToken::default()) };
            while let Some(samples) = self.training.whole_samples_until(samples)
                // If the device fails, its next job reports that.
                && let Some(Ok(paths)) = record(&Job { samples, ..job.clone() }).map(Recording::fetch)
            {
                self.training.rays += paths.rays;
                for batch in context.pool.install(|| recorded::batches(&paths)) {
                    self.training.add(batch);
                }
            }
            let is_traced = context.pool.install(|| {
                let host_scene = HostScene::with_resources(snapshot, &job.resources);
                self.training.extend_to(samples, context.instructions, &host_scene, &is_interrupted)
            });
            if !is_traced {
                return;
            }
            context.pool.install(|| if is_coarse { self.fit_coarse_field() } else { self.fit_round() });
            if is_interrupted() && !self.is_done() {
                return;
            }
        }
        self.fitter = None;
        self.training.batches = Vec::new();
        self.photons = PhotonData::default();
    }

    /// `None` if the image cannot be fitted.
    fn image_stats(&self) -> Option<ImageStats> {
        let image = self.training.image_stats();
        (VALID_BRIGHTNESS.contains(&image.brightness_floor) && image.variance.is_finite()).then_some(image)
    }

    /// Ends the training if guiding would not help.
    fn fit_coarse_field(&mut self) {
        let batches = &self.training.batches;
        if let Some(image) = self.image_stats().filter(repays_guiding)
            && let Some(mut fitter) = FieldFitter::new(batches, &image, 1)
        {
            self.field = fitter.fit(batches, &image);
        } else {
            self.rounds_done = self.rounds;
        }
    }

    fn fit_round(&mut self) {
        let batches = std::mem::take(&mut self.training.batches);
        self.rounds_done += 1;
        let Some(image) = self.image_stats() else { return };
        self.fitter = self.fitter.take().or_else(|| FieldFitter::new(&batches, &image, self.rounds));
        if let Some(fitter) = &mut self.fitter {
            self.field = fitter.fit(&batches, &image);
        }
    }

    pub fn is_done(&self) -> bool {
        self.rounds_done == self.rounds
    }

    /// Empty until the coarse field is fitted, and for good if guiding would not help.
    pub fn field(&self) -> &GuidingData {
        &self.field
    }

    pub fn rays(&self) -> u64 {
        self.training.rays
    }
}
