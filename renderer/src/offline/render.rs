//! Accumulates the samples of one offline image, or of one band of it.

use super::compositing::{Compositing, PassFilms};
use super::device_film::{BACKUP_INTERVAL, DeviceFilmUse};
use super::history::HistoryLink;
use super::mattes::{Coverage, RaySchedule};
use super::{Outputs, RenderOutput};
use crate::device::stats::DeviceStats;
use crate::device::{Devices, MAX_BATCH_SAMPLES};
use crate::error::Error;
use crate::film::{AovBuffer, AovSet, HostFilm};
use crate::pipeline::{self, CacheUpdate, FilmLayout, FilmLocation, Pipeline, TracePasses};
use crate::post::{BandPosition, HistoryPolicy, PostInputs, PostSettings};
use crate::setup::{self, ChangeTracker, MotionTracker};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::{Frame, Mode, PixelSubset};
use tandem_tiles::{Job, PreviousPoseData, Snapshot, StopToken, TexelData};
use tandem_world::LightGroupSnapshot;

/// Max samples per batch with outlier rejection, so that a single outlier still stands out.
const MAX_OUTLIER_BATCH: u32 = 8;
/// The irradiance cache is lit for at least this many samples per pixel, however small the first batch is.
const MIN_EXPECTED_SAMPLES: u32 = 16;

/// Accumulates the samples of one image. Batches may use different snapshots, which is how motion blur is rendered.
pub struct OfflineRender {
    pub(super) pipeline: Pipeline,
    pub(super) post_settings: PostSettings,
    pub(super) outputs: Outputs,
    pub(super) image: Accumulation,
    change_tracker: ChangeTracker,
    pub(super) motion: MotionTracker,
    /// The film as it was before the current sample, if the last device could be lost during that.
    rollback: Option<[AovBuffer; 3]>,
    pub(super) device_film_use: DeviceFilmUse,
    pub(crate) backup_interval: Duration,
    pub(super) last_backup: Instant,
    /// It applies from the next restart on.
    pub compositing: Compositing,
    pub(super) passes: PassFilms,
    pub(super) matte_rays: RaySchedule,
    /// The latest snapshot, and its version for each light group.
    pub(super) light_group_snapshots: (Weak<Snapshot>, Vec<LightGroupSnapshot>),
    pub(super) light_group_training_rays: u64,
    /// Set for a light pass that traces no G-buffer, and so stores none.
    pub(super) borrows_gbuffer: bool,
}

/// What the film holds so far.
pub(super) struct Accumulation {
    pub frame: Frame,
    /// Samples rendered so far, starting at `first_sample`.
    pub samples: u32,
    /// Nonzero only in a part of a distributed render.
    pub first_sample: u32,
    pub is_partial: bool,
    /// The tiles that still get samples: the unconverged ones, or those of a part. `None` means all.
    pub active_tiles: Option<Arc<[u32]>>,
    pub is_direct_noise_free: bool,
    /// The finished image, if a GPU has post-processed it. The film on the host is then out of date.
    pub output: Option<RenderOutput>,
    /// The pixels that the next batch traces. Unless that is all of them, it has one sample, which counts once the last
    /// subset has it.
    pub subset: PixelSubset,
    pub band: Option<BandPosition>,
    /// For a denoised image of a sequence.
    pub history: Option<HistoryLink>,
    /// In a merge: how many numbers of the detail G-buffer the parts have brought.
    pub merged_detail_values: usize,
}

impl Accumulation {
    fn new(frame: Frame) -> Self {
        Self {
            frame,
            samples: 0,
            first_sample: 0,
            is_partial: false,
            active_tiles: None,
            is_direct_noise_free: false,
            output: None,
            subset: PixelSubset::ALL,
            band: None,
            history: None,
            merged_detail_values: 0,
        }
    }

    pub fn post_inputs<'a>(&'a self, settings: &'a PostSettings) -> PostInputs<'a> {
        PostInputs {
            settings,
            frame: self.frame,
            samples: self.samples,
            is_direct_noise_free: self.is_direct_noise_free,
            temporal: None,
            adaptation_rate: 1.0,
            band: self.band,
            history: self.history.as_ref().and_then(HistoryLink::received),
        }
    }
}

impl OfflineRender {
    /// Uploads the snapshot to each device, and starts an empty image.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, frame: Frame) -> Result<Self, Error> {
        let mut pipeline = Pipeline::new(devices);
        pipeline.scheduler.prepare(snapshot)?;
        let mut render = Self::with_pipeline(pipeline, frame);
        render.restart(frame)?;
        Ok(render)
    }

    pub(super) fn with_pipeline(pipeline: Pipeline, frame: Frame) -> Self {
        Self {
            pipeline,
            post_settings: PostSettings::default(),
            outputs: Outputs::default(),
            image: Accumulation::new(frame),
            change_tracker: ChangeTracker::default(),
            motion: MotionTracker::default(),
            rollback: None,
            device_film_use: DeviceFilmUse::Never,
            backup_interval: BACKUP_INTERVAL,
            last_backup: Instant::now(),
            compositing: Compositing::default(),
            passes: PassFilms::default(),
            matte_rays: RaySchedule::default(),
            light_group_snapshots: Default::default(),
            light_group_training_rays: 0,
            borrows_gbuffer: false,
        }
    }

    /// Moves the image to a render that can only post-process it. This one gets `spare_film`, and must be restarted.
    pub(super) fn detach(&mut self, spare_film: Option<HostFilm>) -> Self {
        let frame = self.image.frame;
        Self {
            post_settings: self.post_settings.clone(),
            outputs: self.outputs,
            compositing: self.compositing.clone(),
            passes: std::mem::take(&mut self.passes),
            image: std::mem::replace(&mut self.image, Accumulation::new(frame)),
            ..Self::with_pipeline(self.pipeline.detach_film(spare_film), frame)
        }
    }

    /// Sets the post settings and outputs of this and later images, and restarts the current one.
    pub fn configure(&mut self, post_settings: PostSettings, outputs: Outputs) -> Result<(), Error> {
        self.post_settings = post_settings;
        self.outputs = outputs;
        self.restart(self.image.frame)
    }

    pub fn restart(&mut self, frame: Frame) -> Result<(), Error> {
        let layout = FilmLayout {
            layer: self.post_settings.radiance_layer(),
            has_gbuffer: self.outputs.aovs.gbuffer || self.post_settings.needs_gbuffer(),
            has_depth: self.outputs.aovs.depth,
            // The first batch may move it.
            location: FilmLocation::Host,
        };
        self.image = Accumulation::new(frame);
        self.passes.coverage = Coverage::new(frame.size(), self.compositing.mattes.len());
        self.restart_light_passes(frame)?;
        self.pipeline.clear_irradiance_cache();
        self.pipeline.clear_photon_map();
        self.pipeline.restart(&frame, layout, HistoryPolicy::Discard)
    }

    /// Approximate peak memory use during tracing and post-processing.
    pub fn bytes_per_pixel(post_settings: &PostSettings, aovs: AovSet) -> usize {
        pipeline::bytes_per_pixel(post_settings, aovs)
    }

    /// Whether every tile has reached the noise threshold.
    pub fn is_converged(&self) -> bool {
        self.image.active_tiles.as_ref().is_some_and(|tiles| tiles.is_empty())
    }

    /// Fraction of the tiles not known to have reached the noise threshold.
    pub fn unconverged_fraction(&self) -> f64 {
        let Some(tiles) = &self.image.active_tiles else { return 1.0 };
        tiles.len() as f64 / f64::from(self.image.frame.tile_count())
    }

    /// Whether no tile has any samples.
    pub fn is_blank(&self) -> bool {
        self.image.output.is_none() && self.pipeline.host_film().radiance.samples.iter().all(|&samples| samples == 0)
    }

    /// Samples that every pixel has, except in converged tiles.
    pub fn samples(&self) -> u32 {
        self.image.samples
    }

    /// Totals since creation, including devices that were lost.
    pub fn device_stats(&self) -> &[DeviceStats] {
        self.pipeline.scheduler.device_stats()
    }

    /// Rays traced for path guiding and photon maps since creation. They are not in any device's stats.
    pub fn training_rays(&self) -> u64 {
        self.pipeline.training_rays() + self.light_group_training_rays
    }

    pub(super) fn frame_for_tracing(&self, snapshot: &Arc<Snapshot>, camera: Camera) -> Frame {
        setup::frame_for_tracing(snapshot, Frame { camera, ..self.image.frame }, &self.post_settings)
    }

    /// Determines whether the direct light is noise-free, without rendering. `add_samples` also does so.
    pub fn detect_noise_free_direct(&mut self, snapshot: &Arc<Snapshot>) {
        let frame = self.frame_for_tracing(snapshot, self.image.frame.camera);
        self.image.is_direct_noise_free = setup::is_direct_noise_free(snapshot, &frame);
    }

    /// Samples per pixel for the next batch. It depends on neither timing nor thread count, so the sums always round
    /// the same way. The first batches are small, so that the splitter can measure the devices.
    pub fn next_batch_samples(&self) -> u32 {
        let scheduler = &self.pipeline.scheduler;
        let done = self.image.samples;
        let max_samples = if self.post_settings.outlier_rejection {
            (done / 4).min(MAX_OUTLIER_BATCH)
        } else if self.post_settings.needs_moments() || scheduler.has_remotes() {
            // Variance is estimated from the differences between batches, so it needs several. A server joins late,
            // and its load takes a few batches to settle.
            done / 4
        } else {
            done
        };
        max_samples.clamp(1, self.max_batch_samples())
    }

    /// The samples per pixel that keep the devices busy for a fraction of a second.
    fn max_batch_samples(&self) -> u32 {
        let samples = self.pipeline.scheduler.batch_size() / self.image.frame.pixel_count() as u64;
        samples.clamp(1, MAX_BATCH_SAMPLES.into()) as u32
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
        let train = |pipeline: &mut Pipeline, job: &Job| {
            if !pipeline.has_planned_guiding() {
                pipeline.plan_guiding(&job.snapshot, &job.frame, &TexelData::default(), expected_samples);
                pipeline.train_guiding(&job.snapshot, &is_stopped);
            }
        };
        let job = Job::new(snapshot, self.frame_for_tracing(snapshot, camera), &StopToken::default());
        if self.compositing.light_groups.is_empty() {
            train(&mut self.pipeline, &job);
        }
        for group in 0..self.compositing.light_groups.len() {
            self.with_light_group(group, &job, train);
        }
    }

    /// Adds `count` samples to every active tile, and returns whether all got them. If `stop` interrupts it, the film
    /// is still valid, but no more samples may be added. If the GPU that has the film is lost, the image goes back to its
    /// last backup.
    pub fn add_samples(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
        stop: &StopToken,
    ) -> Result<bool, Error> {
        let result = self.before_batch().and_then(|()| {
            let is_complete = if self.pipeline.is_on_device() {
                self.trace_in_steps(snapshot, camera, count, stop)?
            } else {
                self.trace(snapshot, camera, count, stop)?
            };
            if self.post_settings.needs_moments() && !self.image.is_partial && self.image.subset.is_last() {
                self.update_convergence()?;
            }
            Ok(is_complete)
        });
        let was_lost = self.recover();
        result.map(|is_complete| is_complete && !was_lost)
    }

    /// A GPU's film has one sample count for all tiles, so a stop applies only between steps over the whole image.
    fn trace_in_steps(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
        stop: &StopToken,
    ) -> Result<bool, Error> {
        let step = self.max_batch_samples();
        for done in (0..count).step_by(step as usize) {
            let is_stopped = done > 0 && stop.is_requested();
            if is_stopped || !self.trace(snapshot, camera, step.min(count - done), &StopToken::default())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn trace(&mut self, snapshot: &Arc<Snapshot>, camera: Camera, count: u32, stop: &StopToken) -> Result<bool, Error> {
        let mut job = Job::new(snapshot, self.frame_for_tracing(snapshot, camera), stop);
        let image = &mut self.image;
        image.frame.camera = camera;
        image.is_direct_noise_free = setup::is_direct_noise_free(snapshot, &job.frame);
        let first_sample = image.first_sample + image.samples;
        job.samples = first_sample..first_sample + count;
        let subset = image.subset;
        job.frame.subset = subset;
        self.restrict_to_active_tiles(&mut job);

        let layout = self.pipeline.layout();
        let mut passes = TracePasses {
            depth: layout.has_depth && self.image.samples == 0 && subset.index == 0,
            gbuffer: layout.has_gbuffer,
            previous_pose: self.previous_pose(snapshot),
            ..TracePasses::default()
        };
        if job.frame.mode == Mode::Cached {
            let change = self.change_tracker.update(snapshot);
            passes.cache_update = Some(CacheUpdate { change, expected_samples: count.max(MIN_EXPECTED_SAMPLES) });
        }
        let is_complete = if self.passes.light.is_empty() {
            self.pipeline.trace(&job, passes)?.is_complete
        } else {
            self.trace_with_light_passes(&job, passes)?
        };
        if is_complete {
            if subset.index > 0 {
                self.uncount_sample(&job);
            }
            if subset.is_last() {
                self.image.samples += count;
            }
            let context = self.pipeline.host_context();
            self.passes.coverage.add_samples(context, &job, &self.compositing.mattes, self.matte_rays);
        }
        Ok(is_complete)
    }

    pub(super) fn restrict_to_active_tiles(&self, job: &mut Job) {
        if let Some(tiles) = &self.image.active_tiles {
            job.tiles = 0..tiles.len() as u32;
            job.resources.tile_map = tiles.clone();
        }
    }

    pub(super) fn previous_pose(&mut self, snapshot: &Arc<Snapshot>) -> PreviousPoseData {
        if self.image.history.is_some() { self.motion.update(snapshot) } else { PreviousPoseData::default() }
    }

    /// The films count a sample for each job, but the jobs for all subsets of the pixels together have only one.
    fn uncount_sample(&mut self, job: &Job) {
        for pass in &mut self.passes.light {
            pass.render.uncount_sample(job);
        }
        let has_gbuffer = self.pipeline.layout().has_gbuffer && !self.borrows_gbuffer;
        let film = self.pipeline.host_film_mut();
        for buffer in [Some(&mut film.radiance), has_gbuffer.then_some(&mut film.gbuffer)].into_iter().flatten() {
            let planes = buffer.layer.planes() as usize;
            for tile in job.tiles.clone().map(|number| job.resources.tile(number) as usize) {
                for count in &mut buffer.samples[tile * planes..][..planes] {
                    *count -= 1;
                }
            }
        }
    }

    /// Waits until the devices can trace radiance. Returns false if it is stopped first.
    pub fn wait_for_devices(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        stop: &StopToken,
    ) -> Result<bool, Error> {
        let job = Job::new(snapshot, self.frame_for_tracing(snapshot, camera), stop);
        self.pipeline.wait_for_devices(job)
    }

    /// Like [`Self::add_samples`], but if the last device is lost the film is rolled back, so it can still be
    /// checkpointed.
    pub fn add_samples_atomically(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
    ) -> Result<(), Error> {
        let film = self.pipeline.host_film();
        let can_fail = !self.pipeline.scheduler.has_cpu();
        if can_fail && self.image.subset.index == 0 {
            self.rollback = Some([film.radiance.clone(), film.gbuffer.clone(), film.depth.clone()]);
        }
        let result = self.add_samples(snapshot, camera, count, &StopToken::default());
        if result.is_err()
            && let Some(backup) = self.rollback.take()
        {
            let film = self.pipeline.host_film_mut();
            [film.radiance, film.gbuffer, film.depth] = backup;
        }
        if self.image.subset.is_last() {
            self.rollback = None;
        }
        result.map(drop)
    }

    /// Mean radiance, without post-processing. Tiles with no samples are black.
    pub fn radiance(&self) -> Vec<[f32; 3]> {
        let frame = &self.image.frame;
        let mut pixels = vec![[0.0; 3]; frame.pixel_count()];
        self.pipeline.host_film().radiance.resolve(0..frame.tile_count(), 0, &mut pixels, |mean| mean);
        pixels
    }
}
