//! Offline rendering, for images that are written to files.

mod checkpoint;
mod output;
mod overview;
mod planes;

pub use output::RenderOutput;
pub use overview::Overview;
pub use planes::AovPlane;

use crate::change::ChangeTracker;
use crate::film::{HostContext, HostFilm};
use crate::guiding::GuidingTrainer;
use crate::irradiance_cache::IrradianceCache;
use crate::post::{self, HostPostDevice, PostProcessor, Signals};
use crate::scheduler::{DeviceScheduler, MAX_BATCH_SAMPLES, Target};
use crate::{AovSet, DeviceStats, Devices, Error, frame_setup};
use std::sync::Arc;
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::{Frame, Layer, Mode};
use tandem_tiles::{Job, Snapshot, StopToken};
use tandem_world::settings::PostSettings;

/// Max samples per batch with outlier rejection, so that a single outlier still stands out.
const MAX_OUTLIER_BATCH: u32 = 8;

/// Accumulates the samples of one image. Batches may use different snapshots, which is how motion blur is rendered.
pub struct OfflineRender {
    scheduler: DeviceScheduler,
    /// The film is on the host, so losing a GPU loses no samples. The cost is only one readback per batch.
    host: HostPostDevice,
    depth: HostFilm,
    post: PostProcessor,
    /// The latest running moments, if the post settings need them.
    moments: Option<Signals>,
    is_direct_noise_free: bool,
    frame: Frame,
    post_settings: PostSettings,
    aovs: AovSet,
    /// Samples rendered so far, starting at `first_sample`.
    samples: u32,
    /// Nonzero only in a part of a distributed render.
    first_sample: u32,
    is_partial: bool,
    /// The tiles that still get samples: the unconverged ones, or those of a part. `None` means all.
    active_tiles: Option<Arc<[u32]>>,
    irradiance_cache: IrradianceCache,
    change_tracker: ChangeTracker,
    context: HostContext,
    /// Path guiding for the current image.
    trainer: Option<GuidingTrainer>,
    /// Rays traced to train path guiding, over all images.
    training_rays: u64,
}

impl OfflineRender {
    /// Uploads the snapshot to each device, and starts an empty image.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, frame: Frame) -> Result<Self, Error> {
        let context = devices.host_context.clone();
        let mut scheduler = DeviceScheduler::new(devices);
        scheduler.prepare(snapshot)?;
        let host = HostPostDevice::new(&context);
        let depth = HostFilm::new(&context, Layer::Depth);
        let irradiance_cache = IrradianceCache::new(&context);
        let mut render = Self {
            scheduler,
            host,
            depth,
            post: PostProcessor::default(),
            moments: None,
            is_direct_noise_free: false,
            frame,
            post_settings: PostSettings::default(),
            aovs: AovSet::default(),
            samples: 0,
            first_sample: 0,
            is_partial: false,
            active_tiles: None,
            irradiance_cache,
            change_tracker: ChangeTracker::default(),
            context,
            trainer: None,
            training_rays: 0,
        };
        render.restart(frame);
        Ok(render)
    }

    /// Sets the post settings and AOVs of this and later images, and restarts the current one.
    pub fn configure(&mut self, post_settings: PostSettings, aovs: AovSet) {
        self.aovs = AovSet { gbuffer: aovs.gbuffer || post::needs_gbuffer(&post_settings), ..aovs };
        self.post_settings = post_settings;
        self.host.radiance.aov = post::radiance_aov(&self.post_settings);
        self.restart(self.frame);
    }

    pub fn restart(&mut self, frame: Frame) {
        self.host.radiance.restart(&frame);
        if self.aovs.gbuffer {
            self.host.gbuffer.restart(&frame);
        }
        if self.aovs.depth {
            self.depth.restart(&frame);
        }
        self.post.begin_view(post::HistoryPolicy::Discard);
        self.post.wide_bloom = None;
        self.irradiance_cache.clear();
        self.first_sample = 0;
        self.is_partial = false;
        self.frame = frame;
        self.samples = 0;
        self.trainer = None;
        self.moments = None;
        self.active_tiles = None;
    }

    /// Whether every tile has reached the noise threshold.
    pub fn is_converged(&self) -> bool {
        self.active_tiles.as_ref().is_some_and(|tiles| tiles.is_empty())
    }

    /// Fraction of the tiles not known to have reached the noise threshold.
    pub fn unconverged_fraction(&self) -> f64 {
        self.active_tiles.as_ref().map_or(1.0, |tiles| tiles.len() as f64 / f64::from(self.frame.tile_count()))
    }

    /// Whether no tile has any samples.
    pub fn is_blank(&self) -> bool {
        self.host.radiance.samples.iter().all(|&samples| samples == 0)
    }

    /// Approximate peak memory use during tracing and post-processing.
    pub fn bytes_per_pixel(post_settings: &PostSettings, aovs: AovSet) -> usize {
        let has_gbuffer = aovs.gbuffer || post::needs_gbuffer(post_settings);
        let costs = [
            (true, 50),
            (aovs.depth, 20),
            (post_settings.bloom > 0.0 || post_settings.auto_exposure, 40),
            (has_gbuffer, 270),
            (post::needs_moments(post_settings), 100),
            (post_settings.denoise, 250),
        ];
        costs.into_iter().filter(|cost| cost.0).map(|cost| cost.1).sum()
    }

    /// The stops that auto-exposure added in the last post-processing.
    fn metered_stops(&self) -> f32 {
        self.post.exposure_stops().map_or(0.0, |stops| self.host.plane(stops, 0)[0])
    }

    /// Determines whether the direct light is noise-free, without rendering. `add_samples` also does so.
    pub fn detect_noise_free_direct(&mut self, snapshot: &Arc<Snapshot>) {
        let frame = frame_setup::frame_for_tracing(snapshot, self.frame, &self.post_settings);
        self.is_direct_noise_free =
            frame_setup::is_direct_noise_free(&Job::new(snapshot, frame, &StopToken::default()));
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// Samples that every pixel has, except in converged tiles.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Totals since creation, including devices that were lost.
    pub fn device_stats(&self) -> &[DeviceStats] {
        self.scheduler.device_stats()
    }

    /// Samples per pixel for the next batch. It depends on neither timing nor thread count, so the sums always round
    /// the same way. The first batches are small, so that the splitter can measure the devices.
    pub fn next_batch_samples(&self) -> u32 {
        let samples_per_batch = self.scheduler.batch_size() / self.frame.pixel_count() as u64;
        // Variance is estimated from the differences between batches, so it needs several.
        let max_samples = match (post::needs_moments(&self.post_settings), self.post_settings.outlier_rejection) {
            // A server joins late, and its load takes a few batches to settle.
            (false, _) if self.scheduler.has_remotes() => self.samples / 4,
            (false, _) => self.samples,
            (true, false) => self.samples / 4,
            (true, true) => (self.samples / 4).min(MAX_OUTLIER_BATCH),
        };
        samples_per_batch.min(max_samples.into()).clamp(1, MAX_BATCH_SAMPLES.into()) as u32
    }

    /// Like [`Self::add_samples`], but if the last device is lost the films are rolled back, so they can still be
    /// checkpointed.
    pub fn add_samples_atomically(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
    ) -> Result<(), Error> {
        let films = [&self.host.radiance, &self.host.gbuffer, &self.depth];
        let backup = (!self.scheduler.has_cpu()).then(|| films.map(HostFilm::clone));
        let result = self.add_samples(snapshot, camera, count, &StopToken::default());
        if let (Err(_), Some(backup)) = (&result, backup) {
            [self.host.radiance, self.host.gbuffer, self.depth] = backup;
        }
        result.map(drop)
    }

    /// Adds `count` samples to every active tile, and returns whether all got them. If `stop` interrupts it, the film
    /// is still valid, but no more samples may be added.
    pub fn add_samples(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
        stop: &StopToken,
    ) -> Result<bool, Error> {
        self.frame.camera = camera;
        let mut job =
            Job::new(snapshot, frame_setup::frame_for_tracing(snapshot, self.frame, &self.post_settings), stop);
        if self.aovs.depth && self.samples == 0 {
            self.scheduler.render(&Job { layer: Layer::Depth, ..job.clone() }, Target::Host(&mut self.depth))?;
        }
        self.is_direct_noise_free = frame_setup::is_direct_noise_free(&job);
        job.samples = self.first_sample + self.samples..self.first_sample + self.samples + count;
        if job.frame.mode == Mode::Cached {
            const MIN_EXPECTED_SAMPLES: u32 = 16;
            job.resources.irradiance_cache = self.irradiance_cache.update(
                &mut self.scheduler,
                &job,
                &self.change_tracker.update(snapshot),
                count.max(MIN_EXPECTED_SAMPLES),
            )?;
        }
        if let Some(tiles) = &self.active_tiles {
            job.tiles = 0..tiles.len() as u32;
            job.resources.tile_map = tiles.clone();
        }
        let mut radiance_job = job.clone().with_layer(self.host.radiance.aov);
        radiance_job.resources.guiding = self.trainer.as_ref().map(GuidingTrainer::field).cloned().unwrap_or_default();
        if self.aovs.gbuffer {
            self.scheduler.announce_next(&radiance_job);
            self.scheduler.render(&Job { layer: Layer::GBuffer, ..job }, Target::Host(&mut self.host.gbuffer))?;
        }
        let is_complete = self.scheduler.render(&radiance_job, Target::Host(&mut self.host.radiance))?;
        self.samples += if is_complete { count } else { 0 };
        if post::needs_moments(&self.post_settings) && !self.is_partial {
            self.update_convergence()?;
        }
        Ok(is_complete)
    }

    /// Trains path guiding for the rest of the image, unless that has been done or `expected_samples` is too few. If
    /// stopped, it keeps what it has learnt so far.
    pub fn train_guiding(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        expected_samples: u32,
        is_stopped: impl Fn() -> bool + Sync,
    ) {
        if self.trainer.is_none()
            && let Some(mut trainer) = GuidingTrainer::new_if_worthwhile(
                &frame_setup::frame_for_tracing(snapshot, Frame { camera, ..self.frame }, &self.post_settings),
                expected_samples,
            )
        {
            trainer.train(&self.context, snapshot, is_stopped);
            self.training_rays += trainer.rays();
            self.trainer = Some(trainer);
        }
    }

    /// Rays traced to train path guiding since creation. They are not in any device's stats.
    pub fn training_rays(&self) -> u64 {
        self.training_rays
    }

    /// Mean radiance, without post-processing. Tiles with no samples are black.
    pub fn radiance(&self) -> Vec<[f32; 3]> {
        let mut image = vec![[0.0; 3]; self.frame.pixel_count()];
        self.host.radiance.resolve(0..self.frame.tile_count(), 0, &mut image, |mean| mean);
        image
    }
}
