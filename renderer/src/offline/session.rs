//! Renders one image after another, each until it reaches its sample count, its noise target or its time limit.

use super::batches::BatchKind;
use super::detail;
use super::device_film::FilmFate;
use super::history::Histories;
use super::mattes::RaySchedule;
use super::overview::Overview;
use super::shutter::Shutter;
use super::{
    Bands, CheckpointPosition, CheckpointWriter, Compositing, OfflineRender, Outputs, PassImages, Previewer,
    RenderOutput, UnfinishedImage,
};
use crate::caustics::PhotonBudget;
use crate::device::stats::{self, DeviceStats};
use crate::device::{Committer, Devices};
use crate::error::Error;
use crate::film::HostFilm;
use crate::pipeline::Preparation;
use crate::post::{BandPosition, Oidn, PostSettings};
use crate::setup::kernel_frame;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_tiles::{Snapshot, StopToken};
use tandem_world::World;
use tandem_world::settings::Settings;

#[derive(Default)]
pub struct OfflineOptions {
    /// Fully layered: the scene's own settings are not consulted.
    pub settings: Settings,
    pub seed: u64,
    pub outputs: Outputs,
    pub compositing: Compositing,
    /// The tracing time of each image.
    pub time_limit: Option<Duration>,
    /// Samples per pixel in each batch. The default suits the devices.
    pub batch_samples: Option<u32>,
    /// Replaces the built-in denoiser.
    pub denoiser: Option<Oidn>,
    /// Every pixel gets at least one sample, even if the render is stopped.
    pub finishes_first_sample: bool,
    pub stop: StopToken,
}

/// One image of a sequence.
#[derive(Clone, Copy)]
pub struct Shot {
    /// Varies the seed, since noise that stays fixed from frame to frame looks like dirt on the lens.
    pub number: u32,
    /// The scene time at which the shutter opens.
    pub time: f64,
    /// The time of the next image, if there is one. The scene is committed for it while this one is traced.
    pub next_time: Option<f64>,
}

/// An image in progress. The samples of its current band are in the session, so only one may exist at a time.
pub struct ImageState {
    pub(super) shot: Shot,
    pub(super) position: CheckpointPosition,
    /// The sample indices to render: all of them, unless this is a part.
    pub(super) sample_range: Range<u32>,
    finished_bands: RenderOutput,
    overview: Overview,
    /// The part of `position.elapsed` that was restored from a checkpoint.
    resumed_time: Duration,
    /// The session's totals when this image was begun.
    stats_before: Vec<DeviceStats>,
    training_rays_before: u64,
    build_time_before: Duration,
}

/// The work done on an image so far.
pub struct ImageProgress {
    /// From 0 to 1.
    pub fraction: f64,
    pub samples: u32,
    /// Tracing time since this image was begun or resumed.
    pub trace_time: Duration,
    /// Tracing time before it was resumed.
    pub resumed_time: Duration,
    /// Each device's work during `trace_time`.
    pub device_stats: Vec<DeviceStats>,
    pub training_rays: u64,
    pub build_time: Duration,
}

pub struct RenderResult {
    /// `None` if the render was stopped before it had any samples.
    pub image: Option<UnfinishedImage>,
    /// False if it was stopped, or lost its last device.
    pub is_finished: bool,
    /// With a noise target: the fraction of the tiles that have not reached it.
    pub noisy_fraction: f64,
    pub progress: ImageProgress,
}

/// Renders images of one world to completion. Every call must be given that world.
pub struct OfflineSession {
    pub(super) options: OfflineOptions,
    post_settings: PostSettings,
    /// The frame of the whole image, not of a band.
    frame: Frame,
    pub(super) bands: Bands,
    pub(super) shutter: Shutter,
    pub(super) committer: Committer,
    pub(super) render: OfflineRender,
    pub(super) build_time: Duration,
    pub(super) trace_time: Duration,
    pub(super) device_error: Option<Error>,
    /// Whether an [`UnfinishedImage`] may take its film along, at the cost of a second one.
    pub may_defer_post_processing: bool,
    pub previewer: Option<Box<dyn Previewer>>,
    /// What has been prepared for the next image.
    pub(super) prepared: Option<(Shot, Preparation)>,
    histories: Histories,
    /// The films of the [`UnfinishedImage`]s that have been finished.
    spare_films: (Sender<HostFilm>, Receiver<HostFilm>),
}

/// Evaluates the animation at `time`, and returns the snapshot and `frame` with the camera of that time.
pub(super) fn commit_at(world: &mut World, committer: &Committer, frame: Frame, time: f64) -> (Arc<Snapshot>, Frame) {
    if time != world.time() {
        world.set_time(time);
    }
    let camera = world.rebase_for_view(world.view(frame.size()));
    (committer.commit(world), Frame { camera, ..frame })
}

impl OfflineSession {
    /// Commits the world at its current time, and uploads it. The film is allocated with the first image.
    pub fn new(devices: Devices, world: &mut World, options: OfflineOptions) -> Result<Self, Error> {
        let started = Instant::now();
        let settings = &options.settings;
        let frame = kernel_frame(world, settings, world.view(settings.size()).camera(), options.seed);
        let post_settings = PostSettings::new(settings);
        let committer = devices.committer.clone();
        if let (Some(denoiser), Some(ordinal)) = (&options.denoiser, devices.first_gpu()) {
            denoiser.prefer_gpu(ordinal);
        }
        let mut render = OfflineRender::new(devices, &committer.commit(world), Frame { width: 1, height: 1, ..frame })?;
        render.compositing = options.compositing.clone();
        render.configure(post_settings.clone(), options.outputs)?;

        let shutter_duration = if world.duration() > 0.0 { settings.shutter() } else { 0.0 };
        if shutter_duration > 0.0 {
            render.pipeline.photon_budget = PhotonBudget::Brief;
        }
        if committer.has_gpu {
            render.pipeline.build_photon_maps_ahead(settings.offline_spp());
        }
        let may_stop_early = options.time_limit.is_some() || settings.noise.is_some();
        render.matte_rays =
            RaySchedule::new(settings.offline_spp(), settings.denoise(), shutter_duration > 0.0, may_stop_early);
        Ok(Self {
            bands: Bands::new(&frame, &post_settings, options.outputs.aovs, &options.compositing),
            shutter: Shutter::new(shutter_duration, settings.offline_spp(), may_stop_early),
            options,
            post_settings,
            frame,
            committer,
            render,
            build_time: started.elapsed(),
            trace_time: Duration::ZERO,
            device_error: None,
            may_defer_post_processing: false,
            previewer: None,
            prepared: None,
            histories: Histories::default(),
            spare_films: mpsc::channel(),
        })
    }

    pub fn options(&self) -> &OfflineOptions {
        &self.options
    }

    pub fn post_settings(&self) -> &PostSettings {
        &self.post_settings
    }

    /// The frame of the whole image, with the camera that the session started with.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    pub fn bands(&self) -> Bands {
        self.bands
    }

    /// The samples per pixel of a finished image.
    pub fn spp(&self) -> u32 {
        self.options.settings.offline_spp()
    }

    /// In seconds. It is 0 without motion blur, or if nothing moves.
    pub fn shutter_duration(&self) -> f64 {
        self.shutter.duration
    }

    /// Approximate peak memory use, apart from the scene.
    pub fn peak_bytes(&self) -> u64 {
        let OfflineOptions { outputs, compositing, .. } = &self.options;
        let band_pixels = u64::from(self.frame.width) * self.bands.traced_rows(0).len() as u64;
        let detail_bytes = if self.detail_samples().is_some() { band_pixels * detail::BYTES_PER_PIXEL } else { 0 };
        self.bands.peak_bytes(&self.frame, &self.post_settings, *outputs, compositing) + detail_bytes
    }

    /// Time spent on commits that did not overlap tracing, and on the first upload.
    pub fn build_time(&self) -> Duration {
        self.build_time
    }

    pub fn trace_time(&self) -> Duration {
        self.trace_time
    }

    /// Totals over all images.
    pub fn device_stats(&self) -> &[DeviceStats] {
        self.render.device_stats()
    }

    pub fn training_rays(&self) -> u64 {
        self.render.training_rays()
    }

    /// Set once the last device is lost. No more samples are added, but those so far can still be saved.
    pub fn device_error(&self) -> Option<&Error> {
        self.device_error.as_ref()
    }

    /// Also commits the light groups, so with those only the latest result may be traced.
    pub(super) fn commit_at(&mut self, world: &mut World, time: f64) -> (Arc<Snapshot>, Frame) {
        let (snapshot, frame) = commit_at(world, &self.committer, self.frame, time);
        let groups = &self.options.compositing.light_groups;
        let latest = &mut self.render.light_group_snapshots;
        if !groups.is_empty() && latest.0.as_ptr() != Arc::as_ptr(&snapshot) {
            *latest = (Arc::downgrade(&snapshot), self.committer.pool.install(|| world.commit_light_groups(groups)));
        }
        (snapshot, frame)
    }

    pub(super) fn new_state(&self, shot: Shot) -> ImageState {
        ImageState {
            shot,
            position: CheckpointPosition::default(),
            sample_range: 0..self.spp(),
            finished_bands: RenderOutput::default(),
            overview: Overview::default(),
            resumed_time: Duration::ZERO,
            stats_before: self.device_stats().to_vec(),
            training_rays_before: self.training_rays(),
            build_time_before: self.build_time,
        }
    }

    pub(super) fn frame_of(&self, shot: Shot) -> Frame {
        Frame { seed: self.frame.seed.wrapping_add(shot.number), ..self.frame }
    }

    /// Clears the film for the image's current band, and returns that band's frame.
    pub(super) fn start_band(&mut self, state: &ImageState) -> Result<Frame, Error> {
        let Shot { number, next_time, .. } = state.shot;
        let rows = self.bands.traced_rows(state.position.band);
        let frame = self.frame_of(state.shot).band(rows.clone());
        self.render.restart(frame)?;
        self.render.image.band = Some(BandPosition { first_row: rows.start, image_height: self.frame.height });
        if self.post_settings.denoise {
            self.render.image.history = self.histories.link(state.position.band, number, next_time.is_some());
        }
        Ok(frame)
    }

    /// Starts an image, which [`Self::render`] then completes.
    pub fn begin(&mut self, world: &mut World, shot: Shot) -> Result<ImageState, Error> {
        // Auto-exposure and bloom depend on the whole image, so a banded render takes them from a small version of it.
        let mut overview = Overview::default();
        if self.bands.count() > 1 && (self.post_settings.auto_exposure || self.post_settings.bloom > 0.0) {
            let (snapshot, frame) = self.commit_at(world, shot.time);
            overview = self.render.render_overview(&snapshot, frame, &self.post_settings)?;
        }
        let state = ImageState { overview, ..self.new_state(shot) };
        self.render.motion.start_frame();
        self.start_band(&state)?;
        if let Some((prepared_shot, preparation)) = self.prepared.take()
            && (prepared_shot.number, prepared_shot.time) == (shot.number, shot.time)
        {
            self.render.pipeline.adopt(preparation);
        }
        Ok(state)
    }

    /// Continues an image that has just begun from what a [`CheckpointWriter`] stored, with the same scene and settings.
    /// Returns the samples per pixel that its current band has.
    pub fn restore(
        &mut self,
        world: &mut World,
        state: &mut ImageState,
        position: CheckpointPosition,
        arrays: &mut dyn Read,
    ) -> io::Result<u32> {
        if position.band >= self.bands.count() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        state.position = position;
        state.resumed_time = position.elapsed;
        state.finished_bands = RenderOutput::restore(arrays, self.frame.pixel_count())?;
        self.start_band(state).map_err(io::Error::other)?;
        self.render.restore(arrays)?;
        if self.options.compositing.has_passes() {
            state.finished_bands.passes =
                PassImages::restore(arrays, &self.options.compositing, self.frame.pixel_count())?;
        }
        let (snapshot, _) = self.commit_at(world, state.shot.time);
        self.render.detect_noise_free_direct(&snapshot);
        Ok(self.render.samples())
    }

    /// Renders and post-processes the rest of an image. `on_progress` is called after each batch of samples.
    pub fn render(
        &mut self,
        world: &mut World,
        mut state: ImageState,
        mut checkpoint: Option<&mut dyn CheckpointWriter>,
        on_progress: &dyn Fn(ImageProgress),
    ) -> Result<RenderResult, Error> {
        let mut is_finished = true;
        let mut is_blank = state.position.band == 0;
        let mut noisy_fraction = 0.0;
        let mut max_samples = 0;
        let mut deferred = None;
        // These need each tile's count of samples, or the film on the host between batches.
        let needs_counts = self.post_settings.noise_threshold.is_some() || self.shutter.has_subsets();
        if checkpoint.is_none() && self.bands.count() == 1 && !needs_counts {
            self.render.allow_device_film();
        }
        loop {
            self.render_band(world, &mut state, &mut checkpoint, on_progress);
            while self.leave_device(&mut state) == FilmFate::Lost {
                self.render_band(world, &mut state, &mut checkpoint, on_progress);
            }
            if is_finished && self.samples_left(&state) > 0 {
                is_finished = false;
                // Save now: a stop may have been requested since the last batch, or the last device lost during it.
                if let Some(checkpoint) = &mut checkpoint {
                    self.write_checkpoint(&state, *checkpoint);
                }
            }
            let rows = self.bands.output_rows(state.position.band);
            noisy_fraction += self.render.unconverged_fraction() * rows.len() as f64 / f64::from(self.frame.height);
            is_blank &= self.render.is_blank();
            max_samples = max_samples.max(self.render.samples());
            if self.defers_post_processing(&state) {
                let (sender, receiver) = &self.spare_films;
                let render = self.render.detach(receiver.try_recv().ok());
                deferred = Some(UnfinishedImage::on_host(render, self.options.denoiser.clone(), sender.clone()));
                break;
            }
            self.post_process_band(&mut state)?;
            if self.is_last_band(&state) {
                break;
            }
            state.position.band += 1;
            if self.options.time_limit.is_some() {
                state.position.target_spp.get_or_insert(self.render.samples().max(1));
            }
            self.start_band(&state)?;
        }
        let progress = ImageProgress { samples: max_samples, ..self.progress(&state, 1.0) };
        let image = deferred.unwrap_or_else(|| UnfinishedImage::finished(state.finished_bands));
        Ok(RenderResult { image: (!is_blank).then_some(image), is_finished, noisy_fraction, progress })
    }

    fn leave_device(&mut self, state: &mut ImageState) -> FilmFate {
        let samples = self.render.samples();
        let result = self.render.leave_device(self.options.denoiser.is_some());
        self.refund_lost_time(state, samples);
        result.unwrap_or_else(|error| {
            self.device_error = Some(error);
            FilmFate::Lost
        })
    }

    /// If the image has gone back to a backup since it had `samples_before`, a time limit does not count the time of the
    /// samples that were lost.
    pub(super) fn refund_lost_time(&self, state: &mut ImageState, samples_before: u32) {
        let samples = self.render.samples();
        if samples < samples_before && self.options.time_limit.is_some() {
            state.position.elapsed = state.position.elapsed * samples / samples_before;
        }
    }

    /// Whether the host's post-processing would keep a GPU from the next image.
    fn defers_post_processing(&self, state: &ImageState) -> bool {
        let is_pending = self.render.image.output.is_none() && self.bands.count() == 1;
        self.may_defer_post_processing && is_pending && self.committer.has_gpu && state.shot.next_time.is_some()
    }

    pub(super) fn is_last_band(&self, state: &ImageState) -> bool {
        state.position.band + 1 == self.bands.count()
    }

    fn render_band(
        &mut self,
        world: &mut World,
        state: &mut ImageState,
        checkpoint: &mut Option<&mut dyn CheckpointWriter>,
        on_progress: &dyn Fn(ImageProgress),
    ) {
        self.trace_detail(world, state);
        if let (None, Some(next)) = (&checkpoint, self.shot_to_prepare(state)) {
            return self.trace_while_preparing(world, state, next, on_progress);
        }
        let kind = if checkpoint.is_some() { BatchKind::Atomic } else { BatchKind::Interruptible };
        while self.add_batch(world, state, kind) {
            self.report_progress(state, on_progress);
            let is_end = self.samples_left(state) == 0 && self.is_last_band(state);
            if let Some(checkpoint) = checkpoint
                && (is_end || checkpoint.is_due())
            {
                self.write_checkpoint(state, *checkpoint);
            }
        }
    }

    pub(super) fn report_progress(&self, state: &ImageState, on_progress: &dyn Fn(ImageProgress)) {
        let done = f64::from(self.render.samples());
        let left = f64::from(self.samples_left(state));
        let bands_done = f64::from(state.position.band) + done / (done + left).max(1.0);
        on_progress(self.progress(state, bands_done / f64::from(self.bands.count())));
        self.show_preview(state);
    }

    fn write_checkpoint(&self, state: &ImageState, checkpoint: &mut dyn CheckpointWriter) {
        checkpoint.write(state.position, &|writer| {
            state.finished_bands.save(writer)?;
            self.render.save(writer)?;
            if self.options.compositing.has_passes() {
                state.finished_bands.passes.save(writer)?;
            }
            Ok(())
        });
    }

    /// Post-processes the current band, and appends it to the image without its margins.
    fn post_process_band(&mut self, state: &mut ImageState) -> Result<(), Error> {
        let first_row = self.bands.traced_rows(state.position.band).start;
        self.render.set_wide_bloom(&state.overview, first_row)?;
        let band = self.render.post_process(self.options.denoiser.as_ref())?;
        if self.bands.count() == 1 {
            state.finished_bands = band;
            return Ok(());
        }
        let rows = self.bands.output_rows(state.position.band);
        let offset_of = |row: u32| (row - first_row) as usize * self.frame.width as usize;
        state.finished_bands.append(&band, offset_of(rows.start)..offset_of(rows.end), self.frame.pixel_count());
        Ok(())
    }

    pub(super) fn progress(&self, state: &ImageState, fraction: f64) -> ImageProgress {
        ImageProgress {
            fraction,
            samples: self.render.samples(),
            trace_time: state.position.elapsed - state.resumed_time,
            resumed_time: state.resumed_time,
            device_stats: stats::since(self.device_stats(), &state.stats_before),
            training_rays: self.training_rays() - state.training_rays_before,
            build_time: self.build_time - state.build_time_before,
        }
    }
}
