//! The sequence of passes that every kind of render goes through:
//!
//! 1. [`Pipeline::train_guiding`], once per image.
//! 2. [`Pipeline::trace`], once per batch of samples: the irradiance cache, depth, the G-buffer, and radiance
//!    with its photon maps.
//! 3. [`Pipeline::update_moments`], if the settings need each pixel's variance.
//! 4. [`Pipeline::enqueue_image`]: denoising, depth of field, upscaling, exposure, bloom and tone mapping. Where only
//!    tone mapping is needed, [`Pipeline::tone_map_tiles`] runs that pass alone, on just the tiles that changed.
//!
//! The film is on the host or on a GPU. This module hides which, and falls back to the host if that GPU is lost.

mod detail;
mod external_denoiser;
mod film_transfer;
mod post_processing;
mod preparation;

pub use preparation::Preparation;

use crate::caustics::{Caustics, MapRequest, PhotonBudget};
use crate::device::{DeviceScheduler, Devices, HostContext, Target};
use crate::error::Error;
use crate::film::{AovSet, HostFilm};
use crate::guiding::GuidingTrainer;
use crate::irradiance_cache::IrradianceCache;
use crate::post::{HistoryPolicy, PostProcessor, PostSettings, Signals};
use crate::setup::SceneChange;
use film_transfer::HostMoments;
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, Mode};
use tandem_kernels::post::Image;
use tandem_tiles::{Film, IrradianceCacheData, Job, JobResourceData, PhotonData, PreviousPoseData, TracerError};

/// Where a film should be.
#[derive(Clone, Copy, PartialEq)]
pub enum FilmLocation {
    Host,
    /// On the largest GPU if there is one, so that only display pixels are read back.
    PreferDevice,
}

/// What a film holds.
#[derive(Clone, Copy)]
pub struct FilmLayout {
    /// The kind of radiance.
    pub layer: Layer,
    pub has_gbuffer: bool,
    pub has_depth: bool,
    pub location: FilmLocation,
}

/// The optional passes of one call to [`Pipeline::trace`]. The film must have room for them.
#[derive(Default)]
pub struct TracePasses {
    /// Set for the first job of each sweep over the image. It applies only in [`Mode::Cached`].
    pub cache_update: Option<CacheUpdate>,
    pub depth: bool,
    pub gbuffer: bool,
    /// For the G-buffer's motion vectors. Empty if nothing has moved.
    pub previous_pose: PreviousPoseData,
}

pub struct CacheUpdate {
    pub change: SceneChange,
    /// The samples per pixel that the image is expected to get.
    pub expected_samples: u32,
}

pub struct Traced {
    /// Whether every tile got every sample. Only a stop request or the loss of the device film prevents that.
    pub is_complete: bool,
    /// Time spent on depth and the G-buffer.
    pub aov_time: Duration,
    /// Time spent on radiance, including the irradiance cache.
    pub radiance_time: Duration,
}

/// The results of [`Pipeline::enqueue_image`]. They hold their pixels once the queued passes have run.
#[derive(Clone, Copy)]
pub struct PostImages {
    /// Linear radiance, just before tone mapping.
    pub color: Image,
    /// [`Image::NONE`] if it was not needed.
    pub gbuffer: Image,
    pub alpha: Option<Image>,
    /// For [`Pipeline::read_history`], if the inputs had a history.
    pub history: Option<[Image; 2]>,
}

/// Approximate peak memory use of a pipeline during tracing and post-processing.
pub fn bytes_per_pixel(settings: &PostSettings, aovs: AovSet) -> usize {
    let costs = [
        (true, 50),
        (aovs.depth, 20),
        (settings.bloom > 0.0 || settings.auto_exposure, 40),
        (aovs.gbuffer || settings.needs_gbuffer(), 270),
        (settings.needs_moments(), 100),
        (settings.denoise, 250),
    ];
    costs.into_iter().filter(|&(is_needed, _)| is_needed).map(|(_, bytes)| bytes).sum()
}

/// Owns the devices, the film, and all that is learnt about an image while it is rendered.
///
/// It keeps `post` consistent with the film, which is what makes running the passes sound: queued passes are dropped
/// before the film changes, and all of `post`'s images are forgotten when the film moves to another device.
pub struct Pipeline {
    /// Callers may read its statistics and upload snapshots. All rendering goes through this module.
    pub scheduler: DeviceScheduler,
    /// Applies to all tracing from the time that it is set.
    pub photon_budget: PhotonBudget,
    context: HostContext,
    /// The film or, while that is on a device, its backup.
    host: HostFilm,
    /// Samples per pixel in that backup. `Some` exactly while the film is on a device.
    backup_samples: Option<u32>,
    host_moments: HostMoments,
    layout: FilmLayout,
    /// The film's width and height.
    size: [u32; 2],
    /// That of the detail G-buffer, if this image has one.
    detail_size: Option<[u32; 2]>,
    post: PostProcessor,
    /// The latest result of `update_moments` for this image.
    signals: Option<Signals>,
    irradiance_cache: IrradianceCache,
    irradiance_cache_data: IrradianceCacheData,
    caustics: Caustics,
    trainer: Option<GuidingTrainer>,
    training_rays: u64,
}

/// # The film
impl Pipeline {
    pub fn new(devices: Devices) -> Self {
        let context = devices.host_context.clone();
        Self::with_scheduler(DeviceScheduler::new(devices), context)
    }

    fn with_scheduler(scheduler: DeviceScheduler, context: HostContext) -> Self {
        Self {
            scheduler,
            host_moments: HostMoments::default(),
            host: HostFilm::new(&context),
            backup_samples: None,
            layout: FilmLayout {
                layer: Layer::Radiance,
                has_gbuffer: false,
                has_depth: false,
                location: FilmLocation::Host,
            },
            size: [0; 2],
            detail_size: None,
            post: PostProcessor::default(),
            signals: None,
            irradiance_cache: IrradianceCache::new(&context),
            irradiance_cache_data: IrradianceCacheData::default(),
            photon_budget: PhotonBudget::Full,
            caustics: Caustics::default(),
            trainer: None,
            training_rays: 0,
            context,
        }
    }

    pub fn host_context(&self) -> &HostContext {
        &self.context
    }

    /// Starts a new image: clears the film, and forgets the guiding field.
    pub fn restart(&mut self, frame: &Frame, layout: FilmLayout, history: HistoryPolicy) -> Result<(), Error> {
        self.trainer = None;
        self.restart_film(frame, layout, history)
    }

    /// Like [`Self::restart`], but keeps the guiding field.
    pub fn restart_film(&mut self, frame: &Frame, layout: FilmLayout, history: HistoryPolicy) -> Result<(), Error> {
        let was_on_device = self.is_on_device();
        let was_lost = self.is_film_lost();
        let device_count = self.scheduler.device_count();
        // Reset first, so that an early return cannot leave images of the old film behind.
        let mut post = std::mem::take(&mut self.post);
        self.signals = None;
        self.layout = layout;
        self.size = frame.size();
        self.detail_size = None;

        let is_on_device = layout.location == FilmLocation::PreferDevice
            && self.scheduler.open_film(frame, layout.layer, layout.has_gbuffer, true)?;
        self.backup_samples = is_on_device.then_some(0);
        self.host.restart(frame, layout.layer, layout.has_gbuffer && !is_on_device)?;
        if layout.has_depth {
            self.host.depth.restart(frame);
        }

        let has_moved = was_lost || was_on_device != is_on_device || device_count != self.scheduler.device_count();
        if !has_moved {
            post.begin_view(history);
            self.post = post;
        }
        Ok(())
    }

    pub fn layout(&self) -> FilmLayout {
        self.layout
    }

    pub fn is_on_device(&self) -> bool {
        self.backup_samples.is_some()
    }

    pub fn is_film_lost(&self) -> bool {
        self.is_on_device() && !self.scheduler.has_film()
    }

    pub fn host_film(&self) -> &HostFilm {
        &self.host
    }

    pub fn host_film_mut(&mut self) -> &mut HostFilm {
        self.abandon_passes();
        &mut self.host
    }

    /// Call this before the film changes, since queued passes point into it.
    fn abandon_passes(&mut self) {
        if self.post.is_busy() {
            self.post = PostProcessor::default();
            self.signals = None;
        }
    }

    /// Copies a device film to the host. Every pixel must have exactly `samples` samples.
    pub fn back_up(&mut self, frame: &Frame, samples: u32) -> Result<(), Error> {
        if self.is_on_device()
            && let Some(sums) = self.scheduler.with_film(|film| film.read())?
        {
            self.host.restart(frame, self.layout.layer, false)?;
            self.host.add(self.layout.layer, &Vec::from_iter((0..).zip(&sums)), 0..samples)?;
            self.backup_samples = Some(samples);
        }
        Ok(())
    }

    /// If the device film has been lost, switches to the host's backup and returns its sample count.
    pub fn recover(&mut self, frame: &Frame) -> Option<u32> {
        if !self.is_film_lost() {
            return None;
        }
        self.post = PostProcessor::default();
        self.signals = None;
        if self.layout.has_gbuffer {
            self.host.gbuffer.restart(frame);
        }
        self.backup_samples.take()
    }

    /// Reports that a readback has failed, which counts as the loss of the device film.
    pub fn lose_film(&mut self, error: TracerError) -> Result<(), Error> {
        self.scheduler.with_film(|_| Err::<(), _>(error)).map(drop)
    }
}

/// # Tracing
impl Pipeline {
    /// Rays traced for path guiding and photon maps since creation. They are not in any device's stats.
    pub fn training_rays(&self) -> u64 {
        self.training_rays + self.caustics.rays()
    }

    /// Makes sure that the next image does not depend on the last one's photon map.
    pub fn clear_photon_map(&mut self) {
        self.caustics.forget_map();
    }

    pub fn clear_irradiance_cache(&mut self) {
        self.irradiance_cache.clear();
        self.irradiance_cache_data = IrradianceCacheData::default();
    }

    /// Adds the job's samples to the film. The job's layer, guiding field, irradiance cache and photon maps are set here.
    pub fn trace(&mut self, job: &Job, passes: TracePasses) -> Result<Traced, Error> {
        self.abandon_passes();
        let started = Instant::now();
        let mut radiance_job = job.clone().with_layer(self.layout.layer);
        if let Some(trainer) = &self.trainer {
            radiance_job.resources.guiding = trainer.field().clone();
        }
        if job.frame.mode == Mode::Cached {
            if let Some(CacheUpdate { change, expected_samples }) = &passes.cache_update {
                self.irradiance_cache_data =
                    self.irradiance_cache.update(&mut self.scheduler, job, change, *expected_samples)?;
            }
            radiance_job.resources.irradiance_cache = self.irradiance_cache_data.clone();
        }

        self.attach_photons(job, &mut radiance_job, job.samples.start);

        let aovs_started = Instant::now();
        let aov_job = |layer: Layer| {
            let resources = JobResourceData { tile_map: job.resources.tile_map.clone(), ..JobResourceData::default() };
            Job { layer, resources, ..job.clone() }
        };
        if passes.depth {
            self.scheduler.render(&Job { samples: 0..1, ..aov_job(Layer::Depth) }, Target::Host(&mut self.host))?;
        }
        if passes.gbuffer {
            let mut gbuffer_job = aov_job(Layer::GBuffer);
            gbuffer_job.resources.previous_pose = passes.previous_pose;
            self.scheduler.announce_next(&radiance_job);
            self.render_to_film(&gbuffer_job)?;
        }
        let aov_time = aovs_started.elapsed();

        let mut is_complete = self.render_to_film(&radiance_job)?;
        while is_complete && radiance_job.samples.end < job.samples.end {
            let first_sample = radiance_job.samples.end;
            self.attach_photons(job, &mut radiance_job, first_sample);
            is_complete = self.render_to_film(&radiance_job)?;
        }
        Ok(Traced { is_complete, aov_time, radiance_time: started.elapsed() - aov_time })
    }

    /// Waits until the devices could start the job's radiance. Returns false if the job is stopped first.
    pub fn wait_for_devices(&mut self, job: Job) -> Result<bool, Error> {
        let mut radiance_job = job.clone().with_layer(self.layout.layer);
        self.attach_photons(&job, &mut radiance_job, job.samples.start);
        self.scheduler.wait_for_any_worker(&radiance_job)
    }

    /// The end of the samples that share a photon map with `sample`.
    pub fn end_of_photon_map(&mut self, job: &Job, sample: u32) -> u32 {
        let mut part = Job { samples: sample..u32::MAX, ..job.clone() };
        self.attach_photons(&part.clone(), &mut part, sample);
        part.samples.end
    }

    /// Narrows `part` to those of the job's samples, from `first_sample` on, that share a photon map, and gives it that map.
    fn attach_photons(&mut self, job: &Job, part: &mut Job, first_sample: u32) {
        // Free the last map before the next is built.
        part.resources.photons = PhotonData::default();
        let request = MapRequest {
            snapshot: &job.snapshot,
            frame: &job.frame,
            texels: &job.resources.texels,
            budget: self.photon_budget,
        };
        let (photons, end) = self.caustics.map_for(&self.context, &request, first_sample);
        part.resources.photons = photons;
        part.samples = first_sample..end.min(job.samples.end);
    }

    fn render_to_film(&mut self, job: &Job) -> Result<bool, Error> {
        let target = if self.is_on_device() { Target::Device } else { Target::Host(&mut self.host) };
        self.scheduler.render(job, target)
    }
}
