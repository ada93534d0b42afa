//! Pictures for files.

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

/// In a batch in which one outlier is still to stand out.
const MAX_OUTLIER_BATCH: u32 = 8;

/// A picture's samples may be of different snapshots, which is how motion blurs.
pub struct OfflineRender {
    scheduler: DeviceScheduler,
    /// On the host, so that a GPU that is lost takes nothing with it. Its sums come back only once in a batch.
    host: HostPostDevice,
    depth: HostFilm,
    post: PostProcessor,
    /// The last, if the treatment keeps one.
    moments: Option<Signals>,
    is_direct_noise_free: bool,
    frame: Frame,
    post_settings: PostSettings,
    aovs: AovSet,
    /// It has those from the first on. A part of a picture starts at another than 0.
    samples: u32,
    first_sample: u32,
    is_partial: bool,
    /// The tiles that are not yet clean, once any is; or those of a part.
    active_tiles: Option<Arc<[u32]>>,
    irradiance_cache: IrradianceCache,
    change_tracker: ChangeTracker,
    context: HostContext,
    /// Of this picture, and the rays of all surveys.
    trainer: Option<GuidingTrainer>,
    training_rays: u64,
}

impl OfflineRender {
    /// Hands the snapshot to each device, and starts an empty picture.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, frame: Frame) -> Result<Self, Error> {
        let (context, mut scheduler) = (devices.host_context.clone(), DeviceScheduler::new(devices));
        scheduler.prepare(snapshot)?;
        let (host, depth, irradiance_cache) =
            (HostPostDevice::new(&context), HostFilm::new(&context, Layer::Depth), IrradianceCache::new(&context));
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

    /// Says what is to be made of this picture and those after it, and starts it anew.
    pub fn configure(&mut self, post_settings: PostSettings, aovs: AovSet) {
        (self.aovs, self.post_settings) =
            (AovSet { gbuffer: aovs.gbuffer || post::needs_gbuffer(&post_settings), ..aovs }, post_settings);
        self.host.radiance.aov = post::radiance_aov(&self.post_settings);
        self.restart(self.frame);
    }

    pub fn restart(&mut self, frame: Frame) {
        let films = [
            (&mut self.host.radiance, true),
            (&mut self.host.gbuffer, self.aovs.gbuffer),
            (&mut self.depth, self.aovs.depth),
        ];
        films.into_iter().filter(|&(_, is_used)| is_used).for_each(|(film, _)| film.restart(&frame));
        self.post.begin_view(true);
        self.post.wide_bloom = None;
        self.irradiance_cache.clear();
        (self.first_sample, self.is_partial) = (0, false);
        (self.frame, self.samples, self.trainer, self.moments, self.active_tiles) = (frame, 0, None, None, None);
    }

    /// Every tile is as clean as the treatment asks.
    pub fn is_converged(&self) -> bool {
        self.active_tiles.as_ref().is_some_and(|tiles| tiles.is_empty())
    }

    /// The fraction of the tiles that are not known to be that clean.
    pub fn unconverged_fraction(&self) -> f64 {
        self.active_tiles.as_ref().map_or(1.0, |tiles| tiles.len() as f64 / f64::from(self.frame.tile_count()))
    }

    /// No tile has a sample.
    pub fn is_blank(&self) -> bool {
        self.host.radiance.samples.iter().all(|&samples| samples == 0)
    }

    /// About what a picture takes at its most, while it is traced and developed.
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

    /// Those that auto-exposure added when it was last developed.
    fn metered_stops(&self) -> f32 {
        self.post.exposure_stops().map_or(0.0, |stops| self.host.plane(stops, 0)[0])
    }

    /// Whether the direct light has no noise is known from the samples that are added. This finds it without any.
    pub fn detect_noise_free_direct(&mut self, snapshot: &Arc<Snapshot>) {
        let frame = frame_setup::frame_for_tracing(snapshot, self.frame, &self.post_settings);
        self.is_direct_noise_free =
            frame_setup::is_direct_noise_free(&Job::new(snapshot, frame, &StopToken::default()));
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The samples that every pixel has, but for those of clean tiles.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Over its whole life, devices that were lost included.
    pub fn device_stats(&self) -> &[DeviceStats] {
        self.scheduler.device_stats()
    }

    /// The samples per pixel to add next. Neither the clock nor the thread count has a say, so the sums always round
    /// alike. The first blocks are short, for the splitter to learn from.
    pub fn next_batch_samples(&self) -> u32 {
        let samples_per_batch = self.scheduler.batch_size() / self.frame.pixel_count() as u64;
        // The variance is taken from the differences between blocks.
        let max_samples = match (post::needs_moments(&self.post_settings), self.post_settings.outlier_rejection) {
            // A server joins late, and its share takes a few blocks to settle.
            (false, _) if self.scheduler.has_remotes() => self.samples / 4,
            (false, _) => self.samples,
            (true, false) => self.samples / 4,
            (true, true) => (self.samples / 4).min(MAX_OUTLIER_BATCH),
        };
        samples_per_batch.min(max_samples.into()).clamp(1, MAX_BATCH_SAMPLES.into()) as u32
    }

    /// Like [`Self::add_samples`], but if the last device is lost the films are left as they were, fit for a checkpoint.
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

    /// Adds samples to every tile that is not clean, and says whether all got them. If `stop` cut it short, the film
    /// is right as it stands, but no more samples may follow.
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
            (job.tiles, job.resources.tile_map) = (0..tiles.len() as u32, tiles.clone());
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

    /// Learns a guide for the rest of the picture, unless it has one or too few samples are `coming`. If it is
    /// stopped, it makes do with what it has.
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

    /// Over its whole life. They are in no device's tally.
    pub fn training_rays(&self) -> u64 {
        self.training_rays
    }

    /// As it was traced. A tile with no samples is black.
    pub fn radiance(&self) -> Vec<[f32; 3]> {
        let mut image = vec![[0.0; 3]; self.frame.pixel_count()];
        self.host.radiance.resolve(0..self.frame.tile_count(), 0, &mut image, |mean| mean);
        image
    }
}
