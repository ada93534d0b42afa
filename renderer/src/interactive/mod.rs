//! Interactive rendering. A view that has changed is rendered at the quality that the frame budget allows. A static
//! view is then refined progressively at full resolution, over that preview, in time slices short enough not to delay
//! the next change.

mod film;
mod progressive;
mod restir;

use crate::budget::{FrameBudget, FramePlan};
use crate::change::{ChangeTracker, SceneChange};
use crate::display_image::{AovSet, DisplayImage, FrameTimes, resize_nearest};
use crate::film::{HostContext, HostFilm};
use crate::irradiance_cache::IrradianceCache;
use crate::post::{self, PostInputs, TemporalSettings};
use crate::scheduler::{DeviceScheduler, Target};
use crate::{DeviceStats, Devices, Error, frame_setup};
use film::{InteractiveFilm, finish_readback, is_gbuffer_unneeded};
use progressive::Progressive;
use restir::RestirState;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, Mode, PixelFilter};
use tandem_tiles::{Job, Snapshot, StopToken};
use tandem_world::settings::PostSettings;

/// Render time between backups of a device film, and so about the most work that is lost with a GPU.
const BACKUP_INTERVAL: Duration = Duration::from_secs(5);
/// Max factor of temporal upscaling, per axis. More would cost more than tracing.
const MAX_UPSCALE: u32 = 2;
/// Fraction of the way that auto-exposure moves towards its target on each moving frame.
const ADAPTATION_RATE: f32 = 0.1;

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
}

/// The state of an interactive render that persists from frame to frame.
pub struct InteractiveRender {
    pub scheduler: DeviceScheduler,
    context: HostContext,
    film: InteractiveFilm,
    pub backup_interval: Duration,
    depth: HostFilm,
    budget: FrameBudget,
    /// Identifies what `image` shows.
    view_key: Option<(Weak<Snapshot>, Frame, PostSettings, AovSet)>,
    image: DisplayImage,
    /// `None` while the image is only a preview.
    progressive: Option<Progressive>,
    /// Number of distinct views so far, which varies the seed and the jitter.
    view_count: u32,
    change_tracker: ChangeTracker,
    /// How the scene had changed when the current view began.
    change: SceneChange,
    restir: RestirState,
    irradiance_cache: IrradianceCache,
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
        let context = devices.host_context.clone();
        let scheduler = DeviceScheduler::new(devices);
        let film = InteractiveFilm::new(&context);
        let depth = HostFilm::new(&context, Layer::Depth);
        let irradiance_cache = IrradianceCache::new(&context);
        let backup_interval = BACKUP_INTERVAL;
        Self {
            scheduler,
            context,
            film,
            backup_interval,
            depth,
            budget: FrameBudget::default(),
            view_key: None,
            image: DisplayImage::default(),
            progressive: None,
            view_count: 0,
            change_tracker: ChangeTracker::default(),
            change: SceneChange::default(),
            restir: RestirState::default(),
            irradiance_cache,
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
        let stats_before = self.scheduler.device_stats().to_vec();
        let mut is_new = false;
        loop {
            is_new |= self.render_once(request, stop)?;
            let started = Instant::now();
            if !has_next_request() {
                finish_readback(&mut self.scheduler, &mut self.image)?;
            }
            self.image.times.post += started.elapsed();
            match (
                self.film.recover(&self.scheduler, &request.frame, &request.post_settings.tone, &mut self.image),
                &mut self.progressive,
            ) {
                (None, _) => break,
                (Some(samples), Some(progressive)) => progressive.rewind_to(samples),
                (Some(_), None) => self.view_key = None,
            }
        }
        let device_stats = DeviceStats::since(self.scheduler.device_stats(), &stats_before);
        let tile_owners = self.scheduler.tile_owners.clone();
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
        // An AOV that is no longer requested is still updated, in case it is requested again.
        let is_same_view = |key: &(Weak<_>, Frame, PostSettings, AovSet)| {
            let is_equal = key.0.as_ptr() == Arc::as_ptr(snapshot) && (&key.1, &key.2) == (frame, post_settings);
            is_equal && key.3.contains(request.aovs) && !request.is_cut
        };
        let kept_aovs = self.view_key.take().filter(is_same_view).map(|(.., aovs)| aovs);
        let is_new = kept_aovs.is_none();
        let aovs = kept_aovs.unwrap_or(request.aovs);
        self.scheduler.prepare(snapshot)?;
        self.image.times =
            FrameTimes { commit: request.commit_time, upload: started.elapsed(), ..FrameTimes::default() };
        if request.is_cut {
            self.budget.on_camera_cut();
            self.restir.on_camera_cut();
        }
        if request.is_cut || frame.mode != Mode::Cached {
            self.irradiance_cache.clear();
        }
        if is_new {
            self.progressive = None;
            self.view_count = self.view_count.wrapping_add(1);
            self.change = self.change_tracker.update(snapshot);
        }
        let task = FrameTask {
            job: Job {
                is_for_display: !aovs.radiance,
                ..Job::new(snapshot, frame_setup::frame_for_tracing(snapshot, *frame, post_settings), stop)
            },
            request,
            aovs,
            is_new,
        };
        match pacing.budget {
            Some(time) if is_new => {
                self.render_preview(&task, self.budget.plan(time, frame.size(), pacing.samples, pacing.max_samples))?
            }
            _ => self.refine(&task)?,
        }
        if !stop.is_requested() {
            self.view_key = Some((Arc::downgrade(snapshot), *frame, post_settings.clone(), aovs));
        }
        Ok(is_new)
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
        self.start_pass(task, &mut job)?;
        let is_direct_noise_free = frame_setup::is_direct_noise_free(&job);
        self.trace_tiles(task, job)?;
        if post::is_needed(post_settings) {
            let output_size = [full.width.min(MAX_UPSCALE * width), full.height.min(MAX_UPSCALE * height)];
            let temporal = TemporalSettings {
                output_size,
                max_history_samples: self.change.history_frames * plan.samples as f32,
                has_scene_changed: self.change.has_changed,
            };
            let frame = Frame { camera: task.request.frame.camera, ..frame };
            let inputs = PostInputs {
                is_direct_noise_free,
                settings: post_settings,
                frame,
                samples: plan.samples,
                temporal: Some(temporal),
                adaptation_rate: ADAPTATION_RATE,
            };
            self.post_process(Some((&inputs, true)), Duration::MAX)?;
        }
        self.image.samples = plan.samples;
        self.image.is_finished = false;
        self.budget.record(plan.work(), self.image.times.serial_time());
        Ok(())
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
            finish_readback(&mut self.scheduler, &mut self.image)?;
            self.image.display_mut();
        }
        self.film.restart(&mut self.scheduler, frame, *aovs, &request.post_settings, *is_new && request.is_cut)?;
        if aovs.depth {
            self.depth.restart(frame);
        }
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

    /// Attaches the irradiance cache and the ReSTIR history to the first job of a pass over the image.
    fn start_pass(&mut self, task: &FrameTask, job: &mut Job) -> Result<(), Error> {
        let started = Instant::now();
        if job.frame.mode == Mode::Cached {
            let change = if task.is_new { self.change.clone() } else { SceneChange::default() };
            job.resources.irradiance_cache =
                self.irradiance_cache.update(&mut self.scheduler, job, &change, job.samples.len() as u32)?;
        }
        if task.is_new && task.request.frame.has(Frame::RESTIR) {
            self.restir.prepare(job, task.request.post_settings.denoise);
        }
        self.image.times.trace += started.elapsed();
        Ok(())
    }

    /// Renders the job's tiles, and tone maps them unless the post-processor will.
    fn trace_tiles(
        &mut self,
        FrameTask { request: FrameRequest { post_settings, .. }, aovs, is_new, .. }: &FrameTask,
        job: Job,
    ) -> Result<(), Error> {
        let started = Instant::now();
        let has_new_depth = aovs.depth && job.samples.start == 0;
        let aov_job = |aov| Job { layer: aov, resources: Default::default(), ..job.clone() };
        if has_new_depth {
            self.scheduler.render(&Job { samples: 0..1, ..aov_job(Layer::Depth) }, Target::Host(&mut self.depth))?;
        }
        let radiance_job = job.clone().with_layer(post::radiance_aov(post_settings));
        if self.film.has_gbuffer() && !is_gbuffer_unneeded(post_settings, job.samples.start) {
            let mut gbuffer_job = aov_job(Layer::GBuffer);
            gbuffer_job.resources.previous_instances =
                if *is_new { self.change.prev_instances.clone() } else { Arc::default() };
            self.scheduler.announce_next(&radiance_job);
            self.film.render(&mut self.scheduler, &gbuffer_job)?;
        }
        let gbuffer_end = Instant::now();
        self.film.render(&mut self.scheduler, &radiance_job)?;
        let image = &mut self.image;
        let trace_end = Instant::now();
        if !post::is_needed(post_settings) {
            self.film.tone_map_tiles(&mut self.scheduler, &job, &post_settings.tone, image)?;
        }
        if aovs.gbuffer {
            self.film.resolve_gbuffer(&job, image);
        }
        if has_new_depth {
            self.depth.resolve(job.tiles, 0, Arc::make_mut(&mut image.depth).as_mut_slice(), |[depth, ..]| depth);
        }
        image.times += FrameTimes {
            gbuffer: gbuffer_end - started,
            trace: trace_end - gbuffer_end,
            post: trace_end.elapsed(),
            ..FrameTimes::default()
        };
        Ok(())
    }

    /// Queues post-processing for `inputs`, whose flag says whether to display the result, then runs passes for about
    /// `time`.
    fn post_process(&mut self, inputs: Option<(&PostInputs, bool)>, time: Duration) -> Result<(), Error> {
        let started = Instant::now();
        if let Some((inputs, is_shown)) = inputs {
            self.film.enqueue_post(&mut self.scheduler, inputs, is_shown)?;
        }
        self.film.run_post(&mut self.scheduler, time, &mut self.image)?;
        self.image.times.post += started.elapsed();
        Ok(())
    }
}
