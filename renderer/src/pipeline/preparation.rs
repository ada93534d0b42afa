//! What an image learns before its first sample: its first photon map, and its guiding field.

use super::Pipeline;
use crate::caustics::{Caustics, MapRequest, PhotonBudget};
use crate::device::HostContext;
use crate::guiding::{GuidingTrainer, Recorder, SAMPLE_STEP};
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Job, Recording, Snapshot, TexelData};
use tandem_world::settings::Settings;

/// An image's first photon map and its guiding field, made on another thread for a pipeline with a GPU to
/// [adopt](Pipeline::adopt).
pub struct Preparation {
    caustics: Caustics,
    trainer: Option<GuidingTrainer>,
}

impl Preparation {
    pub fn new(
        context: &HostContext,
        snapshot: &Arc<Snapshot>,
        frame: &Frame,
        settings: &Settings,
        record: Recorder,
        is_interrupted: impl Fn() -> bool + Sync,
    ) -> Self {
        let mut caustics = Caustics::default();
        caustics.builds_ahead_until = settings.offline_spp();
        let request = MapRequest { snapshot, frame, texels: &TexelData::default(), budget: PhotonBudget::Full };
        let (photons, _) = caustics.map_for(context, &request, 0);
        let trainer =
            GuidingTrainer::new_if_worthwhile(frame, settings.offline_spp(), true).filter(|_| settings.guiding());
        let mut trainer = trainer.map(|trainer| trainer.with_photons(photons));
        if let Some(trainer) = &mut trainer {
            trainer.train(context, snapshot, record, is_interrupted);
        }
        Self { caustics, trainer }
    }
}

impl Pipeline {
    /// Builds each photon map during the pass before, for an image of this many samples.
    pub fn build_photon_maps_ahead(&mut self, samples: u32) {
        self.caustics.builds_ahead_until = samples;
    }

    /// Call this straight after a restart, for the image that it was made for.
    pub fn adopt(&mut self, Preparation { caustics, trainer }: Preparation) {
        self.training_rays += self.caustics.rays() + trainer.as_ref().map_or(0, GuidingTrainer::rays);
        self.caustics = caustics;
        self.trainer = trainer;
    }

    /// Schedules path guiding for this image, unless `expected_samples` is too few to repay the training, or not much
    /// more than it was last planned for. A lightmap passes its `texels`, to train on those in place of camera rays.
    pub fn plan_guiding(&mut self, snapshot: &Arc<Snapshot>, frame: &Frame, texels: &TexelData, expected_samples: u32) {
        if let Some(mut trainer) = GuidingTrainer::new_if_worthwhile(frame, expected_samples, self.scheduler.has_gpu())
            && self.trainer.as_ref().is_none_or(|earlier| trainer.supersedes(earlier))
        {
            if let Some(earlier) = &self.trainer {
                trainer = trainer.starting_from(earlier.field().clone());
            }
            let request = MapRequest { snapshot, frame, texels, budget: self.photon_budget };
            let latest_photons = self.caustics.latest_map(snapshot).cloned();
            let trainer = trainer
                .with_photons(latest_photons.unwrap_or_else(|| self.caustics.map_for(&self.context, &request, 0).0));
            self.trainer = Some(if frame.has(Frame::TEXELS) { trainer.for_texels(texels) } else { trainer });
        }
    }

    pub fn has_planned_guiding(&self) -> bool {
        self.trainer.is_some()
    }

    pub fn needs_training(&self) -> bool {
        self.trainer.as_ref().is_some_and(|trainer| !trainer.is_done())
    }

    /// Trains the planned guiding field until it is done or `is_interrupted`. A later call continues.
    pub fn train_guiding(&mut self, snapshot: &Arc<Snapshot>, is_interrupted: impl Fn() -> bool + Sync) {
        let Some(mut trainer) = self.trainer.take() else { return };
        let rays_before = trainer.rays();
        let context = self.context.clone();
        trainer.train(&context, snapshot, &mut |job| self.record_paths(job, &is_interrupted), &is_interrupted);
        self.training_rays += trainer.rays() - rays_before;
        self.trainer = Some(trainer);
    }

    /// Has a GPU trace a job of the training pass. `None` if none can.
    pub fn record_paths(&mut self, job: &Job, is_interrupted: impl Fn() -> bool) -> Option<Box<dyn Recording>> {
        self.scheduler.record_paths(job, SAMPLE_STEP, self.layout.layer, is_interrupted)
    }
}
