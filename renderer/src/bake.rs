//! Runs the tracers on lightmap texels instead of pixels.

use crate::film::{HostContext, HostFilm};
use crate::guiding::GuidingTrainer;
use crate::scheduler::{DeviceScheduler, Target};
use crate::{DeviceStats, Devices, Error};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_tiles::{GuidingData, Job, JobResourceData, Snapshot, StopToken, TexelData};

/// The devices, film and guiding field of one lightmap bake.
pub struct BakeSession {
    scheduler: DeviceScheduler,
    snapshot: Arc<Snapshot>,
    film: HostFilm,
    context: HostContext,
    guiding: GuidingData,
    training_rays: u64,
}

/// A frame that is one tile wide and tall enough for all the texels.
fn texel_frame(texels: &TexelData, frame: &Frame) -> Frame {
    let height = TILE_SIZE * texels.count().div_ceil(TILE_PIXELS) as u32;
    Frame { width: TILE_SIZE, height, effects: frame.effects | Frame::TEXELS, ..*frame }
}

impl BakeSession {
    /// `aov` must be split or directional radiance.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, aov: Layer) -> Result<Self, Error> {
        let context = devices.host_context.clone();
        let mut scheduler = DeviceScheduler::new(devices);
        scheduler.prepare(snapshot)?;
        let snapshot = snapshot.clone();
        let film = HostFilm::new(&context, aov);
        Ok(Self { scheduler, snapshot, film, context, guiding: GuidingData::default(), training_rays: 0 })
    }

    pub fn host_context(&self) -> &HostContext {
        &self.context
    }

    /// Trains path guiding, if `expected_samples` is enough to repay the cost.
    pub fn train_guiding(&mut self, frame: &Frame, texels: &TexelData, expected_samples: u32, stop: &StopToken) {
        if let Some(trainer) = GuidingTrainer::new_if_worthwhile(&texel_frame(texels, frame), expected_samples) {
            let mut trainer = trainer.for_texels(texels);
            trainer.train(&self.context, &self.snapshot, || stop.is_requested());
            self.guiding = trainer.field().clone();
            self.training_rays = trainer.rays();
        }
    }

    /// Renders `samples` of `tiles`, which must not be empty. Returns the sums of these samples alone, per tile and
    /// plane, or `None` if stopped. The entries of other tiles are meaningless.
    pub fn render(
        &mut self,
        frame: &Frame,
        texels: &TexelData,
        tiles: &[u32],
        samples: Range<u32>,
        stop: &StopToken,
    ) -> Result<Option<&[TileSums]>, Error> {
        let resources = JobResourceData {
            texels: texels.clone(),
            guiding: self.guiding.clone(),
            tile_map: tiles.into(),
            ..JobResourceData::default()
        };
        let job = Job {
            resources,
            samples,
            tiles: 0..tiles.len() as u32,
            ..Job::new(&self.snapshot, texel_frame(texels, frame), stop)
        };
        self.film.restart(&job.frame);
        let is_complete = self.scheduler.render(&job.with_layer(self.film.aov), Target::Host(&mut self.film))?;
        Ok(is_complete.then(|| &self.film.sums[..self.film.samples.len()]))
    }

    pub fn device_stats(&self) -> &[DeviceStats] {
        self.scheduler.device_stats()
    }

    /// Rays traced to train path guiding. They are not in any device's stats.
    pub fn training_rays(&self) -> u64 {
        self.training_rays
    }
}
