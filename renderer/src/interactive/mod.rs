//! Interactive rendering. A view that has changed is rendered at the quality that the frame budget allows. A static
//! view is then refined progressively at full resolution, over that preview, in time slices short enough not to delay
//! the next change.

mod background_denoiser;
mod budget;
mod display_image;
mod progressive;
mod restir;
mod session;
mod timings;

pub use display_image::{DisplayImage, FrameTimes, nearest_index, resize_nearest};
pub use session::InteractiveSession;
pub use timings::{Timings, TimingsSummary};

use crate::caustics::PhotonBudget;
use crate::device::{Devices, stats};
use crate::error::Error;
use crate::film::AovSet;
use crate::pipeline::{CacheUpdate, FilmLayout, FilmLocation, Pipeline, PostImages, TracePasses};
use crate::post::{
    Denoiser, HistoryPolicy, Oidn, PostInputs, PostSettings, TemporalSettings, detail_filter, is_gbuffer_finished,
};
use crate::setup::{self, ChangeTracker, MotionTracker, SceneChange};
use budget::{FrameBudget, FrameLimits, FramePlan};
use progressive::Progressive;
use restir::RestirState;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Mode, PixelFilter};
use tandem_kernels::math::Vec3;
use tandem_kernels::post::UpsampleLight;
use tandem_tiles::{Job, PreviousPoseData, Snapshot, StopToken, ToneData};

/// Render time between backups of a device film, and so about the most work that is lost with a GPU.
const BACKUP_INTERVAL: Duration = Duration::from_secs(5);
/// Max factor of temporal upscaling, per axis. More would cost more than tracing.
const MAX_UPSCALE: u32 = 2;
/// A frame gets a detail G-buffer if its width and height would otherwise be divided by this or more.
const MIN_DETAIL_DIVISOR: f64 = 2.0;
/// Fraction of the way that auto-exposure moves towards its target on each moving frame.
const ADAPTATION_RATE: f32 = 0.1;
/// A photon map of this size takes about one time slice to build.
const PHOTONS_PER_THREAD: u32 = 1 << 15;
/// A new frame with no more samples than this is probably a game's, and gets a quick photon map.
const MAX_BRIEF_SAMPLES: u32 = 4;

#[derive(Clone)]
pub struct FrameRequest {
    /// Returned with the image, to identify it.
    pub number: u64,
    pub snapshot: Arc<Snapshot>,
    /// Time taken to commit the snapshot, for the statistics.
    pub commit_time: Duration,
    /// At full resolution.
    pub frame: Frame,
    pub post_settings: PostSettings,
    pub aovs: AovSet,
    pub pacing: FramePacing,
    /// A camera cut: no history from earlier frames is valid.
    pub is_cut: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct FramePacing {
    /// Target frame time. Without one, every frame is rendered completely and at full resolution.
    pub budget: Option<Duration>,
    /// Samples per frame. The default is as many as the budget allows, or one without a budget.
    pub samples: Option<u32>,
    /// A static view is finished once it has this many samples.
    pub max_samples: u32,
    /// It is also finished after this much render time, once it has any samples.
    pub max_time: Option<Duration>,
    /// Whether a static view may train path guiding.
    pub is_guided: bool,
    /// Whether a static view's frame may overrun the budget, since a request for another view will interrupt it.
    pub is_interruptible: bool,
}

/// The state of an interactive render that persists from frame to frame.
pub struct InteractiveRender {
    pipeline: Pipeline,
    pub backup_interval: Duration,
    /// The result of the queued post-processing passes, if it is to be displayed.
    pending_images: Option<PostImages>,
    budget: FrameBudget,
    /// Identifies what `image` shows.
    view_key: Option<ViewKey>,
    image: DisplayImage,
    /// `None` while the image is only a preview.
    progressive: Option<Progressive>,
    /// Number of distinct views so far, which varies the seed and the jitter.
    view_count: u32,
    change_tracker: ChangeTracker,
    /// How the scene had changed when the current view began.
    change: SceneChange,
    motion: MotionTracker,
    /// Denoises still views, in place of the built-in denoiser.
    pub still_denoiser: Option<Oidn>,
    restir: RestirState,
}

/// All that an image depends on.
struct ViewKey {
    snapshot: Weak<Snapshot>,
    frame: Frame,
    post_settings: PostSettings,
    aovs: AovSet,
}

impl ViewKey {
    fn of(FrameRequest { snapshot, frame, post_settings, aovs, .. }: &FrameRequest) -> Self {
        Self { snapshot: Arc::downgrade(snapshot), frame: *frame, post_settings: post_settings.clone(), aovs: *aovs }
    }

    /// Whether the request adds samples to this image. An AOV that is no longer requested is still updated, in case it
    /// is requested again.
    fn is_continued_by(&self, request: &FrameRequest) -> bool {
        !request.is_cut
            && self.snapshot.as_ptr() == Arc::as_ptr(&request.snapshot)
            && self.frame == request.frame
            && self.post_settings == request.post_settings
            && self.aovs.contains(request.aovs)
    }
}

/// How far a round of post-processing goes.
#[derive(Clone, Copy, PartialEq)]
enum PostResult {
    MomentsOnly,
    Displayed,
}

/// A request, with the values derived from it that the rendering steps share.
struct FrameTask<'a> {
    /// For one sample at full resolution.
    job: Job,
    request: &'a FrameRequest,
    aovs: AovSet,
    is_new: bool,
}

/// What a restarted image shows until its tiles are rendered.
#[derive(Clone, Copy, PartialEq)]
enum InitialPixels {
    Zeroed,
    /// The previous image, resized.
    Resized,
}

/// Subpixel jitter from Roberts's R2 sequence, of which any prefix is well distributed.
fn jitter(index: u32) -> [f32; 2] {
    [3_242_174_889_u32, 2_447_445_414].map(|step| tandem_kernels::sampler::to_unit_float(index.wrapping_mul(step)))
}

impl InteractiveRender {
    pub fn new(devices: Devices) -> Self {
        Self {
            pipeline: Pipeline::new(devices),
            backup_interval: BACKUP_INTERVAL,
            pending_images: None,
            budget: FrameBudget::default(),
            view_key: None,
            image: DisplayImage::default(),
            progressive: None,
            view_count: 0,
            change_tracker: ChangeTracker::default(),
            change: SceneChange::default(),
            motion: MotionTracker::default(),
            still_denoiser: None,
            restir: RestirState::default(),
        }
    }

    /// Renders one frame. If `stop` interrupts it, the image is incomplete and is not refined later. If
    /// `has_next_request` returns true, the readback may be left pending, to overlap with the next frame.
    pub fn render(
        &mut self,
        request: &FrameRequest,
        stop: &StopToken,
        has_next_request: impl Fn() -> bool,
    ) -> Result<DisplayImage, Error> {
        let stats_before = self.pipeline.scheduler.device_stats().to_vec();
        let mut is_new = false;
        loop {
            is_new |= self.render_once(request, stop)?;
            let started = Instant::now();
            if !has_next_request() {
                self.finish_readback()?;
            }
            self.image.times.post += started.elapsed();
            if !self.recover(request)? {
                break;
            }
        }
        let device_stats = stats::since(self.pipeline.scheduler.device_stats(), &stats_before);
        let tile_owners = self.pipeline.scheduler.tile_owners.clone();
        Ok(DisplayImage {
            number: request.number,
            full_size: request.frame.size(),
            is_new,
            device_stats,
            tile_owners,
            ..self.image.clone()
        })
    }

    /// Returns whether the image is new. Must be called again if the device film is lost meanwhile.
    fn render_once(&mut self, request: &FrameRequest, stop: &StopToken) -> Result<bool, Error> {
        let started = Instant::now();
        let FrameRequest { snapshot, frame, post_settings, pacing, .. } = request;
        let kept_aovs = self.view_key.take().filter(|key| key.is_continued_by(request)).map(|key| key.aovs);
        let is_new = kept_aovs.is_none();
        let aovs = kept_aovs.unwrap_or(request.aovs);
        self.pipeline.scheduler.prepare(snapshot)?;
        self.image.times =
            FrameTimes { commit: request.commit_time, upload: started.elapsed(), ..FrameTimes::default() };
        if request.is_cut {
            self.budget.on_camera_cut();
            self.restir.on_camera_cut();
        }
        if request.is_cut || frame.mode != Mode::Cached {
            self.pipeline.clear_irradiance_cache();
        }
        if is_new {
            self.progressive = None;
            self.view_count = self.view_count.wrapping_add(1);
            self.change = self.change_tracker.update(snapshot);
            self.motion.start_frame();
        }
        self.pipeline.photon_budget = self.photon_budget(request, is_new);
        let task = FrameTask {
            job: Job {
                is_for_display: !aovs.radiance,
                ..Job::new(snapshot, setup::frame_for_tracing(snapshot, *frame, post_settings), stop)
            },
            request,
            aovs,
            is_new,
        };
        match pacing.budget {
            Some(time) if is_new => {
                let limits = FrameLimits {
                    samples: pacing.samples,
                    max_samples: pacing.max_samples,
                    min_detail_divisor: self.min_detail_divisor(request),
                };
                self.render_preview(&task, self.budget.plan(time, frame.size(), limits))?
            }
            _ => self.refine(&task)?,
        }
        if !stop.is_requested() {
            self.view_key = Some(ViewKey { aovs, ..ViewKey::of(request) });
        }
        Ok(is_new)
    }

    fn min_detail_divisor(&self, FrameRequest { frame, post_settings, .. }: &FrameRequest) -> f64 {
        let scheduler = &self.pipeline.scheduler;
        // Depth of field at the higher resolution would cost more than the rest of the frame.
        if !post_settings.denoise || frame.camera.lens_radius > 0.0 {
            f64::INFINITY
        } else if scheduler.has_cpu() && scheduler.device_count() == 1 {
            MIN_DETAIL_DIVISOR
        } else {
            // The detail passes through the host, so it must be small.
            2.0 * MIN_DETAIL_DIVISOR
        }
    }

    fn photon_budget(&self, FrameRequest { pacing, frame, .. }: &FrameRequest, is_new: bool) -> PhotonBudget {
        // Unlike `is_new`, this also holds when a lost film makes the image start again.
        let is_first_pass = self.progressive.as_ref().is_none_or(Progressive::is_at_start);
        match pacing.budget {
            Some(_) if is_new => PhotonBudget::Preview,
            Some(_) => {
                // The CPU builds the maps, so they must not keep a faster device waiting.
                let samples_per_batch = self.pipeline.scheduler.batch_size() / frame.pixel_count() as u64;
                PhotonBudget::Responsive {
                    max_photons: PHOTONS_PER_THREAD
                        * self.pipeline.host_context().pool.current_num_threads().min(32) as u32,
                    min_pass_samples: (samples_per_batch / 2).clamp(1, 8) as u32,
                }
            }
            None if is_first_pass && pacing.samples.unwrap_or(1) <= MAX_BRIEF_SAMPLES => PhotonBudget::Brief,
            None => PhotonBudget::Full,
        }
    }

    /// Renders a changed view in one go, at the resolution and sample count of `plan`.
    fn render_preview(&mut self, task: &FrameTask, plan: FramePlan) -> Result<(), Error> {
        let mut full = task.job.frame;
        let [width, height] = plan.size;
        let mut post_settings = task.request.post_settings.clone();
        if post_settings.denoise {
            // One lens sample per pixel would make the G-buffer itself noisy, so trace a pinhole and splat the depth of
            // field.
            post_settings.splatting = true;
            full.camera.lens_radius = 0.0;
        }
        let post_settings = &post_settings;
        let pixel_aspect = (full.width as f32 / width as f32) / (full.height as f32 / height as f32);
        // The eye averages noise that changes every frame, whereas a fixed pattern looks like dirt on the screen.
        let seed = full.seed.wrapping_add(self.view_count);
        let filter = if post_settings.denoise && plan.samples == 1 {
            PixelFilter::Fixed(jitter(self.view_count))
        } else {
            full.filter
        };
        let frame = Frame { width, height, pixel_aspect, first_hit_survival: plan.survival, seed, filter, ..full };
        self.start_image(task, &frame, InitialPixels::Zeroed)?;
        let mut job = Job { frame, tiles: 0..frame.tile_count(), samples: 0..plan.samples, ..task.job.clone() };
        self.attach_restir(task, &mut job);
        self.trace_tiles(task, &job)?;
        let [surface_width, surface_height] = if plan.has_detail { self.trace_detail(&job)? } else { plan.size };
        if post_settings.needs_passes() {
            let output_size =
                [full.width.min(MAX_UPSCALE * surface_width), full.height.min(MAX_UPSCALE * surface_height)];
            let temporal = TemporalSettings {
                output_size,
                max_history_samples: self.change.history_frames * plan.samples as f32,
                has_scene_changed: self.change.has_changed,
            };
            let frame = Frame { camera: task.request.frame.camera, ..frame };
            let inputs = PostInputs {
                is_direct_noise_free: setup::is_direct_noise_free(&job.snapshot, &job.frame),
                settings: post_settings,
                frame,
                samples: plan.samples,
                temporal: Some(temporal),
                adaptation_rate: ADAPTATION_RATE,
                band: None,
                history: None,
            };
            self.enqueue_post(&inputs, PostResult::Displayed)?;
            self.run_post(Duration::MAX)?;
        }
        self.image.samples = plan.samples;
        self.image.is_finished = false;
        self.budget.record(plan.work(), self.image.times.serial_time());
        Ok(())
    }

    /// Traces the surfaces of a job's view at a higher resolution, and returns that.
    fn trace_detail(&mut self, job: &Job) -> Result<[u32; 2], Error> {
        let started = Instant::now();
        let [width, height] = job.frame.size().map(|side| side * UpsampleLight::SCALE);
        let effects = job.frame.effects & !Frame::RESTIR;
        let frame = Frame { width, height, effects, filter: detail_filter(job.frame.filter), ..job.frame };
        self.pipeline.start_detail(&frame);
        self.pipeline.trace_detail(&Job::new(&job.snapshot, frame, &job.stop))?;
        self.image.times.gbuffer += started.elapsed();
        Ok(frame.size())
    }

    /// Clears the films, and resizes the image's buffers for `frame`.
    fn start_image(
        &mut self,
        FrameTask { request, aovs, is_new, .. }: &FrameTask,
        frame: &Frame,
        initial: InitialPixels,
    ) -> Result<(), Error> {
        fn resize<P: Copy + Default>(
            buffer: &mut Arc<Vec<P>>,
            from: Option<[u32; 2]>,
            frame: &Frame,
            is_requested: bool,
        ) {
            let mut pixels = vec![P::default(); if is_requested { frame.pixel_count() } else { 0 }];
            if let (Some(from), true) = (from, is_requested) {
                resize_nearest(buffer, from, &mut pixels, frame.size(), |pixel| pixel);
            }
            *buffer = Arc::new(pixels);
        }
        let keeps_pixels = initial == InitialPixels::Resized;
        let started = Instant::now();
        if keeps_pixels {
            self.finish_readback()?;
            self.image.display_mut();
        }
        let post_settings = &request.post_settings;
        let layout = FilmLayout {
            layer: post_settings.radiance_layer(),
            has_gbuffer: aovs.gbuffer || post_settings.needs_gbuffer(),
            has_depth: aovs.depth,
            // For these AOVs the sums would have to be read back anyway.
            location: if aovs.radiance || aovs.gbuffer { FilmLocation::Host } else { FilmLocation::PreferDevice },
        };
        let is_cut = *is_new && request.is_cut;
        let uses_history = post_settings.denoise || post_settings.auto_exposure;
        let history = if uses_history && !is_cut { HistoryPolicy::Keep } else { HistoryPolicy::Discard };
        self.pending_images = None;
        self.pipeline.restart(frame, layout, history)?;
        let image = &mut self.image;
        let traced_size = keeps_pixels.then_some(image.size);
        let display_size = keeps_pixels.then_some(image.display_size);
        resize(&mut image.display, display_size, frame, keeps_pixels);
        resize(&mut image.radiance, display_size, frame, aovs.radiance);
        resize(&mut image.depth, traced_size, frame, aovs.depth);
        resize(&mut image.albedo, traced_size, frame, aovs.gbuffer);
        resize(&mut image.normal, traced_size, frame, aovs.gbuffer);
        image.size = frame.size();
        image.display_size = frame.size();
        image.survival = frame.first_hit_survival;
        image.readback = None;
        image.times.post += started.elapsed();
        Ok(())
    }

    /// Enables ReSTIR for the first job of a new view.
    fn attach_restir(&mut self, task: &FrameTask, job: &mut Job) {
        if task.is_new && task.request.frame.has(Frame::RESTIR) {
            self.restir.prepare(job, task.request.post_settings.denoise);
        }
    }

    /// Renders the job's tiles, and tone maps them unless the post-processor will.
    fn trace_tiles(&mut self, task: &FrameTask, job: &Job) -> Result<(), Error> {
        let post_settings = &task.request.post_settings;
        let change = if task.is_new { self.change.clone() } else { SceneChange::default() };
        let has_new_depth = task.aovs.depth && job.samples.start == 0;
        let is_first_of_pass = job.tiles.start == 0;
        let passes = TracePasses {
            depth: has_new_depth,
            gbuffer: self.pipeline.layout().has_gbuffer && !is_gbuffer_finished(post_settings, job.samples.start),
            previous_pose: if task.is_new && post_settings.denoise {
                self.motion.update(&job.snapshot)
            } else {
                PreviousPoseData::default()
            },
            cache_update: is_first_of_pass.then(|| CacheUpdate { change, expected_samples: job.samples.len() as u32 }),
        };
        let traced = self.pipeline.trace(job, passes)?;

        let started = Instant::now();
        if !post_settings.needs_passes() {
            self.tone_map_tiles(job, &post_settings.tone)?;
        }
        let film = self.pipeline.host_film();
        let image = &mut self.image;
        let tiles = || job.tiles.clone();
        if task.aovs.radiance && !post_settings.needs_passes() {
            film.radiance.resolve(tiles(), 0, Arc::make_mut(&mut image.radiance).as_mut_slice(), |mean| mean);
        }
        if task.aovs.gbuffer {
            let clamped = |albedo: [f32; 3]| albedo.map(|channel| channel.min(1.0));
            let normalized = |normal: [f32; 3]| Vec3::from(normal).try_normalize(1e-6).unwrap_or_default().into();
            film.gbuffer.resolve(tiles(), 0, Arc::make_mut(&mut image.albedo).as_mut_slice(), clamped);
            film.gbuffer.resolve(tiles(), 1, Arc::make_mut(&mut image.normal).as_mut_slice(), normalized);
        }
        if has_new_depth {
            film.depth.resolve(tiles(), 0, Arc::make_mut(&mut image.depth).as_mut_slice(), |[depth, ..]| depth);
        }
        image.times += FrameTimes {
            gbuffer: traced.aov_time,
            trace: traced.radiance_time,
            post: started.elapsed(),
            ..FrameTimes::default()
        };
        Ok(())
    }

    /// Updates the display pixels of the job's tiles. A GPU's readback of the whole image is left pending.
    fn tone_map_tiles(&mut self, job: &Job, tone: &ToneData) -> Result<(), Error> {
        let is_whole_image = job.tiles.len() == job.frame.tile_count() as usize;
        let may_overlap = is_whole_image && self.pipeline.is_on_device();
        if !may_overlap {
            self.finish_readback()?;
        }
        self.image.readback = self.pipeline.tone_map_tiles(job.tiles.clone(), job.samples.end, tone)?;
        if may_overlap { Ok(()) } else { self.finish_readback() }
    }

    /// Queues the passes that add the new samples to the moments, and those that produce an image if one is due.
    fn enqueue_post(&mut self, inputs: &PostInputs, result: PostResult) -> Result<(), Error> {
        let started = Instant::now();
        self.pipeline.update_moments(inputs)?;
        self.pending_images = match result {
            PostResult::Displayed => self.pipeline.enqueue_image(inputs, Denoiser::BuiltIn)?,
            PostResult::MomentsOnly => None,
        };
        self.image.times.post += started.elapsed();
        Ok(())
    }

    /// Runs queued passes for about `time`. If they complete an image on a GPU, its readback is left pending.
    fn run_post(&mut self, time: Duration) -> Result<(), Error> {
        let started = Instant::now();
        self.pipeline.run_passes(time)?;
        if !self.pipeline.has_queued_passes()
            && let Some(images) = self.pending_images.take()
        {
            self.image.display_size = [images.color.width, images.color.height];
            self.image.display = Arc::default();
            self.image.readback = self.pipeline.read_back(&images)?;
            if !self.image.radiance.is_empty() {
                self.image.radiance = Arc::new(self.pipeline.host_film().read_rgb(images.color, 0));
            }
            if !self.pipeline.is_on_device() {
                self.finish_readback()?;
            }
        }
        self.image.times.post += started.elapsed();
        Ok(())
    }

    fn finish_readback(&mut self) -> Result<(), Error> {
        self.image.finish_readback().or_else(|error| self.pipeline.lose_film(error))
    }

    /// If the device film has been lost, goes back to the host's backup. Returns whether it was lost.
    fn recover(&mut self, request: &FrameRequest) -> Result<bool, Error> {
        let Some(samples) = self.pipeline.recover(&request.frame) else { return Ok(false) };
        self.pending_images = None;
        self.image.readback = None;
        self.image.display_mut();
        if samples > 0 {
            let tiles = 0..request.frame.tile_count();
            self.image.readback = self.pipeline.tone_map_tiles(tiles, samples, &request.post_settings.tone)?;
            self.finish_readback()?;
        }
        match &mut self.progressive {
            Some(progressive) => progressive.rewind_to(samples),
            None => self.view_key = None,
        }
        Ok(true)
    }
}
