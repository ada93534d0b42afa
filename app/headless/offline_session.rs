//! Offline rendering: renders one image after another, each until it reaches its sample count or its time limit.

use super::bands::Bands;
use super::checkpoint::CheckpointWriter;
use crate::console;
use crate::encode::ExtraLayer;
use crate::sequence::Shutter;
use crate::startup::{RenderContext, describe_throughput};
use crate::stats::Stats;
use anyhow::{Context, Result};
use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{AovSet, Committer, DeviceStats, OfflineRender, Oidn, Overview, RenderOutput};
use tandem_tiles::{Snapshot, StopToken};
use tandem_world::settings::PostSettings;
use tandem_world::{World, limits};

const DEFAULT_SPP: u32 = 64;
/// The default cap on samples per pixel when there is a noise target.
const DEFAULT_ADAPTIVE_SPP: u32 = 4096;
/// An image of up to this many pixels still gets its first samples after a stop request.
const MAX_QUICK_PIXELS: usize = 1 << 21;

/// Options for an offline render. Those that are unset come from the scene.
#[derive(Default)]
pub struct OfflineOptions {
    pub aovs: AovSet,
    /// The `--layers` that were requested, from which `aovs` is derived.
    pub extra_layers: Vec<ExtraLayer>,
    pub spp: Option<u32>,
    pub time: Option<Duration>,
    pub frame_spp: Option<u32>,
    pub shutter: Option<f64>,
    pub may_use_oidn: bool,
    pub outlier_rejection: Option<bool>,
    /// Every pixel gets at least one sample, even if the render is stopped.
    pub finishes_first_sample: bool,
    pub is_part: bool,
}

/// The world, which is evaluated and committed for the next batch of samples while the current batch is traced.
pub struct AnimatedScene {
    pub world: World,
    committer: Committer,
    /// The frame of the whole image, not of a band.
    pub frame: Frame,
}

impl AnimatedScene {
    pub(super) fn commit_at(&mut self, time: f64) -> (Arc<Snapshot>, Frame) {
        if time != self.world.time() {
            self.world.set_time(time);
        }
        let camera = self.world.rebase_for_view(self.world.view(self.frame.size()));
        (self.committer.commit(&mut self.world), Frame { camera, ..self.frame })
    }
}

/// The progress of one image.
#[derive(Default)]
pub(super) struct RenderProgress {
    /// The finished bands.
    pub image: RenderOutput,
    pub band: u32,
    /// Render time over all bands, including the current one.
    pub elapsed: Duration,
    /// Set with a time limit, once the first band is done: every other band gets as many samples as it did.
    pub target_spp: Option<u32>,
}

pub struct RenderResult {
    /// `None` if the render was stopped before it had any samples.
    pub image: Option<RenderOutput>,
    pub is_finished: bool,
    /// With a noise target: the fraction of the tiles that have not reached it.
    pub noisy_fraction: f64,
    pub time: Duration,
    pub summary: String,
}

/// Renders images to completion, for files.
pub struct OfflineSession {
    pub options: OfflineOptions,
    pub scene: AnimatedScene,
    pub post_settings: PostSettings,
    pub(super) bands: Bands,
    pub(super) checkpoint: Option<CheckpointWriter>,
    pub(super) render: OfflineRender,
    /// The sample indices that this session renders: all of them, unless it renders a part.
    pub(super) sample_range: Range<u32>,
    /// The samples per pixel of the finished image.
    pub(super) spp: u32,
    /// In seconds. It is 0 without motion blur.
    pub shutter_duration: f64,
    denoiser: Option<Oidn>,
    shutter: Shutter,
    pub(super) stats: Stats,
    stop: StopToken,
    /// Set when the last device is lost. No more samples are added, but those so far can still be saved.
    pub device_error: Option<tandem_renderer::Error>,
}

/// Receives the fraction that is complete, and a status line.
pub(super) type ProgressCallback<'a> = &'a dyn Fn(f64, String);

/// Returns Open Image Denoise, if it is wanted and is installed.
pub fn find_denoiser(post_settings: &PostSettings, may_use_oidn: bool) -> Result<Option<Oidn>> {
    if !post_settings.denoise || !may_use_oidn {
        return Ok(None);
    }
    let denoiser = Oidn::find().map_err(anyhow::Error::msg)?;
    console::note(if denoiser.is_some() {
        "denoising with Open Image Denoise"
    } else {
        "Open Image Denoise is not installed; using the built-in denoiser"
    });
    Ok(denoiser)
}

pub fn default_spp(world: &World, post_settings: &PostSettings) -> u32 {
    world.settings.spp.unwrap_or(if post_settings.noise_threshold.is_some() {
        DEFAULT_ADAPTIVE_SPP
    } else {
        DEFAULT_SPP
    })
}

impl OfflineSession {
    pub fn new(
        RenderContext { mut world, devices, frame, mut post_settings, mut stats, .. }: RenderContext,
        options: OfflineOptions,
        stop: StopToken,
    ) -> Result<Self> {
        // A part is denoised when it is merged, and must not depend on what is installed on this machine.
        let denoiser = find_denoiser(&post_settings, options.may_use_oidn && !options.is_part)?;
        if post_settings.denoise && denoiser.is_none() && !(options.is_part && options.may_use_oidn) {
            // Without outlier rejection, the built-in denoiser would smear each firefly into a blotch.
            post_settings.outlier_rejection =
                options.outlier_rejection.or(world.overrides.outlier_rejection) != Some(false);
        }
        let settings = world.settings;
        let committer = devices.committer.clone();
        let started = Instant::now();
        let bands = Bands::new(&frame, &post_settings, options.aovs);
        let description = format_args!("a picture of {}x{}", frame.width, frame.height);
        world
            .memory_budget()
            .check(bands.peak_bytes(&frame, &post_settings, options.aovs), description)
            .map_err(anyhow::Error::msg)?;
        let mut render = OfflineRender::new(devices, &world.commit(), frame.band(bands.traced_rows(0)))?;
        render.configure(post_settings.clone(), options.aovs);
        stats.build += started.elapsed();
        let spp = options.spp.or(options.time.map(|_| limits::SPP)).unwrap_or(default_spp(&world, &post_settings));
        let shutter_duration = if world.duration() > 0.0 { options.shutter.unwrap_or(settings.shutter) } else { 0.0 };
        let shutter =
            Shutter::new(shutter_duration, spp, options.time.is_some() || post_settings.noise_threshold.is_some());
        let scene = AnimatedScene { world, committer, frame };
        let checkpoint = None;
        Ok(Self {
            options,
            scene,
            post_settings,
            bands,
            checkpoint,
            render,
            sample_range: 0..spp,
            spp,
            shutter_duration,
            denoiser,
            shutter,
            stats,
            stop,
            device_error: None,
        })
    }

    pub fn into_stats(self) -> Stats {
        Stats {
            device_stats: self.render.device_stats().into(),
            training_rays: self.render.training_rays(),
            ..self.stats
        }
    }

    pub(super) fn frame(&self, number: u32) -> Frame {
        // Vary the seed, since noise that stays fixed from frame to frame looks like dirt on the lens.
        Frame { seed: self.scene.frame.seed.wrapping_add(number), ..self.scene.frame }
    }

    /// Renders the frame whose shutter opens at the scene time `shutter_open`. Meanwhile, the scene is committed for
    /// `next_shutter_open`, if there is a next frame.
    pub fn render_frame(
        &mut self,
        number: u32,
        shutter_open: f64,
        next_shutter_open: Option<f64>,
        on_progress: ProgressCallback,
    ) -> Result<RenderResult> {
        let full_frame = self.frame(number);
        let bands = self.bands;
        // Auto-exposure and bloom depend on the whole image, so a banded render takes them from a small version of it.
        let mut overview = Overview::default();
        if bands.count() > 1 && (self.post_settings.auto_exposure || self.post_settings.bloom > 0.0) {
            let (snapshot, frame) = self.scene.commit_at(shutter_open);
            overview = self.render.render_overview(&snapshot, frame, &self.post_settings)?;
        }
        let stats_before = self.render.device_stats().to_vec();
        let mut progress = RenderProgress::default();
        let start_band =
            |render: &mut OfflineRender, band: u32| render.restart(full_frame.band(bands.traced_rows(band)));
        start_band(&mut self.render, 0);
        if let Some(checkpoint) = &self.checkpoint
            && checkpoint.resume(&mut progress, &mut self.render, start_band)?
        {
            self.render.detect_noise_free_direct(&self.scene.commit_at(shutter_open).0);
        }
        let resumed_time = progress.elapsed;
        let mut is_finished = true;
        let summary = |session: &Self, spp: u32, elapsed: Duration| {
            format!(
                "{spp} spp, {}",
                describe_throughput(
                    &DeviceStats::since(session.render.device_stats(), &stats_before),
                    elapsed - resumed_time
                )
            )
        };
        let mut is_blank = progress.band == 0;
        let mut noisy_fraction = 0.0;
        self.stats.spp = 0;
        loop {
            let is_last = progress.band + 1 == bands.count();
            let prefetch_time = if is_last { next_shutter_open } else { None };
            while self.add_batch(&mut progress, shutter_open, prefetch_time)? {
                let done = f64::from(self.render.samples());
                let remaining = f64::from(self.samples_left(&progress));
                let fraction =
                    (f64::from(progress.band) + done / (done + remaining).max(1.0)) / f64::from(bands.count());
                on_progress(fraction, summary(self, self.render.samples(), progress.elapsed));
                let is_end = is_last && remaining == 0.0;
                if let Some(checkpoint) = &mut self.checkpoint
                    && (is_end || checkpoint.is_write_due())
                {
                    checkpoint.write(&progress, &self.render);
                }
            }
            let is_interrupted = self.samples_left(&progress) > 0;
            // Save now: a signal may have arrived since the last batch, or the last device was lost during this one.
            if is_interrupted
                && is_finished
                && let Some(checkpoint) = &mut self.checkpoint
            {
                checkpoint.write(&progress, &self.render);
            }
            is_finished &= !is_interrupted;
            is_blank &= self.render.is_blank();
            noisy_fraction += self.render.unconverged_fraction() * bands.output_rows(progress.band).len() as f64
                / f64::from(full_frame.height);
            self.stats.spp = self.stats.spp.max(self.render.samples());
            self.render.set_wide_bloom(&overview, bands.traced_rows(progress.band).start)?;
            let mut band_image = self.render.post_process(self.denoiser.as_ref())?;
            if !self.options.aovs.gbuffer {
                band_image.albedo = Vec::new();
                band_image.normal = Vec::new();
            }
            if bands.count() == 1 {
                progress.image = band_image;
            } else {
                let output_rows = bands.output_rows(progress.band);
                let first_row = bands.traced_rows(progress.band).start;
                let [from, to] = [output_rows.start, output_rows.end]
                    .map(|row| (row - first_row) as usize * full_frame.width as usize);
                progress.image.append(&band_image, from..to, full_frame.pixel_count());
            }
            if is_last {
                return Ok(RenderResult {
                    summary: summary(self, self.stats.spp, progress.elapsed),
                    image: (!is_blank).then_some(progress.image),
                    is_finished,
                    noisy_fraction,
                    time: progress.elapsed,
                });
            }
            progress.band = progress.band + 1;
            progress.target_spp = progress.target_spp.or(self.options.time.map(|_| self.render.samples().max(1)));
            start_band(&mut self.render, progress.band);
        }
    }

    /// Traces one batch of samples, while another thread commits the scene for the next batch. Returns `false` if no
    /// samples are left, the render was stopped, or the last device was lost.
    pub(super) fn add_batch(
        &mut self,
        progress: &mut RenderProgress,
        shutter_open: f64,
        next_shutter_open: Option<f64>,
    ) -> Result<bool> {
        let done = self.sample_range.start + self.render.samples();
        let (time_offset, left_in_slice) = self.shutter.slice_of(done);
        let count = self
            .samples_left(progress)
            .min(left_in_slice)
            .min(self.options.frame_spp.unwrap_or(self.render.next_batch_samples()));
        if count == 0
            || self.device_error.is_some()
            || (self.stop.is_requested() && !(done == 0 && self.options.finishes_first_sample))
        {
            return Ok(false);
        }
        let started = Instant::now();
        let (snapshot, full_frame) = self.scene.commit_at(shutter_open + time_offset);
        let band_frame = full_frame.band(self.bands.traced_rows(progress.band));
        self.stats.build += started.elapsed();
        let next_sample = if done + count < self.sample_range.end {
            Some((shutter_open, done + count))
        } else {
            next_shutter_open.map(|next_shutter_open| (next_shutter_open, self.sample_range.start))
        };
        let next_time = next_sample.map(|(shutter_open, sample)| shutter_open + self.shutter.slice_of(sample).0);
        let started = Instant::now();
        let stop = self.train_guiding(&snapshot, &band_frame, progress);
        let scene = &mut self.scene;
        let result = thread::scope(|scope| {
            if let Some(time) = next_time.filter(|&time| time != shutter_open + time_offset) {
                thread::Builder::new()
                    .spawn_scoped(scope, move || scene.commit_at(time))
                    .context("cannot start a thread")?;
            }
            anyhow::Ok(if self.checkpoint.is_some() {
                self.render.add_samples_atomically(&snapshot, band_frame.camera, count)
            } else {
                self.render.add_samples(&snapshot, band_frame.camera, count, &stop).map(drop)
            })
        })?;
        self.device_error = result.err();
        progress.elapsed += started.elapsed();
        self.stats.render += started.elapsed();
        Ok(self.device_error.is_none())
    }

    /// Trains path guiding if that is due, and returns the stop signal that the next batch of samples should obey.
    fn train_guiding(&mut self, snapshot: &Arc<Snapshot>, band_frame: &Frame, progress: &RenderProgress) -> StopToken {
        let is_blank = self.render.samples() == 0;
        let started = Instant::now();
        let limit = self.band_time_limit(progress);
        // A checkpoint must hold complete batches, rendered with a fully trained guiding field.
        let stop = if self.checkpoint.is_some() { StopToken::default() } else { self.stop.clone() };
        // The guiding field is valid for one instant, so motion blur rules it out. With a time limit, training waits
        // until the first samples have been timed, since the total is unknown before that.
        if self.scene.world.settings.uses_guiding && self.shutter_duration == 0.0 && !(is_blank && limit.is_some()) {
            let is_late = || limit.is_some_and(|limit| started.elapsed() > limit / 4);
            let remaining_spp =
                if limit.is_some() { self.samples_left(progress) } else { progress.target_spp.unwrap_or(self.spp) };
            self.render.train_guiding(snapshot, band_frame.camera, remaining_spp, || stop.is_requested() || is_late());
        }
        // Interrupting the training still yields an image, if one sample per pixel is quick to render.
        let is_quick = stop.is_requested() && band_frame.pixel_count() <= MAX_QUICK_PIXELS;
        if is_blank && (is_quick || self.options.finishes_first_sample) { StopToken::default() } else { stop }
    }

    fn band_time_limit(&self, progress: &RenderProgress) -> Option<Duration> {
        if progress.target_spp.is_some() {
            return None;
        }
        self.options.time.map(|time| time / self.bands.count())
    }

    /// Samples left for this band. With a time limit, they are estimated from its time so far.
    pub(super) fn samples_left(&self, progress: &RenderProgress) -> u32 {
        let done = self.render.samples();
        let elapsed = progress.elapsed;
        let samples_within =
            |limit: Duration| (limit.saturating_sub(elapsed).div_duration_f64(elapsed) * f64::from(done)).round();
        let affordable_samples = match self.band_time_limit(progress) {
            Some(limit) if done > 0 => samples_within(limit) as u32,
            _ => u32::MAX,
        };
        if self.render.is_converged() {
            0
        } else {
            progress.target_spp.unwrap_or(self.sample_range.len() as u32).saturating_sub(done).min(affordable_samples)
        }
    }
}
