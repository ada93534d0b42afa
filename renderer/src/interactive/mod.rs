//! Frames for a screen. A view that has changed is drawn as well as the budget allows. One that stays is drawn again
//! at full size, over that picture, in slices that are each short enough not to hold up the next change.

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

/// About the most work on a still picture that is lost with a GPU.
const BACKUP_INTERVAL: Duration = Duration::from_secs(5);
/// The most by which the denoiser multiplies the width and height. More would cost more than tracing.
const MAX_UPSCALE: u32 = 2;
/// The share of the way to the right exposure that each moving frame goes.
const ADAPTATION_RATE: f32 = 0.1;

#[derive(Clone)]
pub struct FrameRequest {
    /// Comes back with the picture.
    pub number: u64,
    pub snapshot: Arc<Snapshot>,
    /// How long the snapshot took, for the statistics.
    pub commit_time: Duration,
    /// At full size.
    pub frame: Frame,
    pub post_settings: PostSettings,
    pub aovs: AovSet,
    pub pacing: FramePacing,
    /// Nothing of the frames before holds for this one.
    pub is_cut: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct FramePacing {
    /// What a frame may take. Without it, every frame is whole and at full size.
    pub budget: Option<Duration>,
    /// In each frame. Without it, as many as the budget allows, or else one.
    pub samples: Option<u32>,
    /// A still picture is finished when it has this many samples, or has had this much time and has any.
    pub max_samples: u32,
    pub max_time: Option<Duration>,
    /// Whether a still picture may learn a guide.
    pub is_guided: bool,
}

pub struct InteractiveRender {
    pub scheduler: DeviceScheduler,
    context: HostContext,
    film: InteractiveFilm,
    pub backup_interval: Duration,
    depth: HostFilm,
    budget: FrameBudget,
    /// What `picture` shows.
    view_key: Option<(Weak<Snapshot>, Frame, PostSettings, AovSet)>,
    image: DisplayImage,
    /// `None` while the picture is only a quick one.
    progressive: Option<Progressive>,
    /// Counts the views; and how the scene had changed at the last.
    view_count: u32,
    change_tracker: ChangeTracker,
    change: SceneChange,
    restir: RestirState,
    irradiance_cache: IrradianceCache,
}

/// A request, as the steps of drawing it need it.
struct FrameTask<'a> {
    /// At full size, for one sample.
    job: Job,
    request: &'a FrameRequest,
    aovs: AovSet,
    is_new: bool,
}

/// Roberts's sequence, which is even however many of its points are taken.
fn jitter(index: u32) -> [f32; 2] {
    [3_242_174_889_u32, 2_447_445_414].map(|step| tandem_kernels::sampler::to_unit_float(index.wrapping_mul(step)))
}

impl InteractiveRender {
    pub fn new(devices: Devices) -> Self {
        let (context, scheduler) = (devices.host_context.clone(), DeviceScheduler::new(devices));
        let (film, depth, irradiance_cache) =
            (InteractiveFilm::new(&context), HostFilm::new(&context, Layer::Depth), IrradianceCache::new(&context));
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

    /// If `stop` cuts it short, the picture is unfinished and is not built upon. If it `has_next_request` at once by another,
    /// its pixels may be left on their way.
    pub fn render(
        &mut self,
        request: &FrameRequest,
        stop: &StopToken,
        has_next_request: impl Fn() -> bool,
    ) -> Result<DisplayImage, Error> {
        let (stats_before, mut is_new) = (self.scheduler.device_stats().to_vec(), false);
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

    /// Says whether the picture is a new one. If the film is lost meanwhile, it has to be called again.
    fn render_once(&mut self, request: &FrameRequest, stop: &StopToken) -> Result<bool, Error> {
        let started = Instant::now();
        let FrameRequest { snapshot, frame, post_settings, pacing, .. } = request;
        // A layer that is no longer asked for is kept up, in case it is again.
        let is_same_view = |key: &(Weak<_>, Frame, PostSettings, AovSet)| {
            let is_equal = key.0.as_ptr() == Arc::as_ptr(snapshot) && (&key.1, &key.2) == (frame, post_settings);
            is_equal && key.3.contains(request.aovs) && !request.is_cut
        };
        let kept_aovs = self.view_key.take().filter(is_same_view).map(|(.., aovs)| aovs);
        let (is_new, aovs) = (kept_aovs.is_none(), kept_aovs.unwrap_or(request.aovs));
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
            (self.progressive, self.view_count, self.change) =
                (None, self.view_count.wrapping_add(1), self.change_tracker.update(snapshot));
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

    fn render_preview(&mut self, task: &FrameTask, plan: FramePlan) -> Result<(), Error> {
        let (mut full, [width, height], mut post_settings) =
            (task.job.frame, plan.size, task.request.post_settings.clone());
        if post_settings.denoise {
            // One sample of a lens leaves noise in the surfaces themselves, so discs stand in for it.
            (post_settings.splatting, full.camera.lens_radius) = (true, 0.0);
        }
        let post_settings = &post_settings;
        let pixel_aspect = (full.width as f32 / width as f32) / (full.height as f32 / height as f32);
        // With new noise on each frame the eye averages it, where a fixed pattern would look like dirt on the screen.
        let seed = full.seed.wrapping_add(self.view_count);
        let filter = if post_settings.denoise && plan.samples == 1 {
            PixelFilter::Fixed(jitter(self.view_count))
        } else {
            full.filter
        };
        let frame = Frame { width, height, pixel_aspect, first_hit_survival: plan.survival, seed, filter, ..full };
        self.start_image(task, &frame, false)?;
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
        (self.image.samples, self.image.is_finished) = (plan.samples, false);
        self.budget.record(plan.work(), self.image.times.serial_time());
        Ok(())
    }

    /// Empties the films. The picture becomes black or, if it `keeps_pixels`, is stretched to the frame's size.
    fn start_image(
        &mut self,
        FrameTask { request, aovs, is_new, .. }: &FrameTask,
        frame: &Frame,
        keeps_pixels: bool,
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
        let (traced_size, display_size) =
            (keeps_pixels.then_some(image.size), keeps_pixels.then_some(image.display_size));
        resize(&mut image.display, display_size, frame, keeps_pixels);
        resize(&mut image.radiance, display_size, frame, aovs.radiance);
        resize(&mut image.depth, traced_size, frame, aovs.depth);
        resize(&mut image.albedo, traced_size, frame, aovs.gbuffer);
        resize(&mut image.normal, traced_size, frame, aovs.gbuffer);
        (image.size, image.display_size, image.survival, image.readback) =
            (frame.size(), frame.size(), frame.first_hit_survival, None);
        image.times.post += started.elapsed();
        Ok(())
    }

    /// Gives the aids to the first job of a pass over the picture.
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

    /// Draws the job's tiles, and shows them unless that is left to the darkroom.
    fn trace_tiles(
        &mut self,
        FrameTask { request: FrameRequest { post_settings, .. }, aovs, is_new, .. }: &FrameTask,
        job: Job,
    ) -> Result<(), Error> {
        let (started, has_new_depth) = (Instant::now(), aovs.depth && job.samples.start == 0);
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
        let (image, trace_end) = (&mut self.image, Instant::now());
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

    /// Hands the darkroom a round, with whether that is to be shown, and lets it work for about so long.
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
