//! The film and post-processor of an interactive render. They live on a GPU if there is one, with a backup of the
//! radiance on the host to resume from if that GPU is lost.

use crate::film::HostContext;
use crate::post::{self, HostPostDevice, PostInputs, PostProcessor, TemporalSettings};
use crate::scheduler::{DeviceScheduler, Target};
use crate::{AovSet, DisplayImage, Error};
use std::sync::Arc;
use std::time::Duration;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::math::Vec3;
use tandem_kernels::post::Image;
use tandem_tiles::{Job, PostDevice, ToneData, TracerError};
use tandem_world::settings::PostSettings;

pub struct InteractiveFilm {
    host: HostPostDevice,
    /// Samples per pixel in the host's backup. `Some` exactly while the film is on a device.
    backup_samples: Option<u32>,
    post: PostProcessor,
    /// Output of the queued post-processing passes, if it is to be displayed.
    pending_image: Option<Image>,
    has_gbuffer: bool,
}

impl InteractiveFilm {
    pub fn new(context: &HostContext) -> Self {
        Self {
            host: HostPostDevice::new(context),
            backup_samples: None,
            post: PostProcessor::default(),
            pending_image: None,
            has_gbuffer: false,
        }
    }

    /// Starts a new image. The film stays on the host if radiance or G-buffer AOVs are requested, since the sums would
    /// have to be read back anyway.
    pub fn restart(
        &mut self,
        scheduler: &mut DeviceScheduler,
        frame: &Frame,
        aovs: AovSet,
        post_settings: &PostSettings,
        is_cut: bool,
    ) -> Result<(), Error> {
        self.has_gbuffer = aovs.gbuffer || post::needs_gbuffer(post_settings);
        let aov = post::radiance_aov(post_settings);
        self.host.radiance.aov = aov;
        self.host.radiance.restart(frame);
        let was_on_device = self.backup_samples.is_some() && scheduler.has_film();
        let device_count = scheduler.device_count();
        self.backup_samples =
            (!aovs.radiance && !aovs.gbuffer && scheduler.open_film(frame, aov, self.has_gbuffer)?).then_some(0);
        if self.has_gbuffer && self.backup_samples.is_none() {
            self.host.gbuffer.restart(frame);
        }
        let has_device_changed =
            was_on_device != self.backup_samples.is_some() || device_count != scheduler.device_count();
        let discards = is_cut || has_device_changed || (!post_settings.denoise && !post_settings.auto_exposure);
        self.post.begin_view(if discards { post::HistoryPolicy::Discard } else { post::HistoryPolicy::Keep });
        self.pending_image = None;
        Ok(())
    }

    pub fn has_gbuffer(&self) -> bool {
        self.has_gbuffer
    }

    pub fn render(&mut self, scheduler: &mut DeviceScheduler, job: &Job) -> Result<(), Error> {
        scheduler
            .render(
                job,
                if self.backup_samples.is_some() { Target::Device } else { Target::Host(self.host.film(job.layer)) },
            )
            .map(drop)
    }

    /// Tone maps the job's tiles without other post-processing. The readback may be left pending in `image`.
    pub fn tone_map_tiles(
        &mut self,
        scheduler: &mut DeviceScheduler,
        job: &Job,
        tone: &ToneData,
        image: &mut DisplayImage,
    ) -> Result<(), Error> {
        let is_partial = job.tiles.len() < job.frame.tile_count() as usize;
        if self.backup_samples.is_none() || is_partial {
            finish_readback(scheduler, image)?;
        }
        if self.backup_samples.is_some() {
            image.readback = scheduler.with_film(|film| film.resolve(job.tiles.clone(), job.samples.end, tone))?;
            return if is_partial { finish_readback(scheduler, image) } else { Ok(()) };
        }
        self.host.radiance.tone_map(job.tiles.clone(), image.display_mut(), tone);
        if !image.radiance.is_empty() {
            self.host.radiance.resolve(
                job.tiles.clone(),
                0,
                Arc::make_mut(&mut image.radiance).as_mut_slice(),
                |mean| mean,
            );
        }
        Ok(())
    }

    /// Updates the image's albedo and normal for the job's tiles.
    pub fn resolve_gbuffer(&self, job: &Job, image: &mut DisplayImage) {
        let normalized = |normal: [f32; 3]| Vec3::from(normal).try_normalize(1e-6).unwrap_or_default().into();
        let film = &self.host.gbuffer;
        let tiles = job.tiles.clone();
        film.resolve(tiles.clone(), 0, Arc::make_mut(&mut image.albedo).as_mut_slice(), |albedo| {
            albedo.map(|channel| channel.min(1.0))
        });
        film.resolve(tiles, 1, Arc::make_mut(&mut image.normal).as_mut_slice(), normalized);
    }

    /// Runs `work` on the device that has the film. `None` if the film is lost.
    fn with_post_device<T>(
        &mut self,
        scheduler: &mut DeviceScheduler,
        work: impl FnOnce(&mut PostProcessor, &mut dyn PostDevice) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        match self.backup_samples {
            Some(_) => scheduler.with_post_device(|device| work(&mut self.post, device)),
            None => Ok(Some(work(&mut self.post, &mut self.host)?)),
        }
    }

    /// Queues the passes that add the new samples to the moments and, if `is_shown`, those that produce an image.
    pub fn enqueue_post(
        &mut self,
        scheduler: &mut DeviceScheduler,
        inputs: &PostInputs,
        is_shown: bool,
    ) -> Result<(), Error> {
        let enqueue = |post: &mut PostProcessor, device: &mut dyn PostDevice| {
            let signals = post.update_moments(device, inputs)?;
            if !is_shown {
                return Ok(None);
            }
            let has_faded_out = inputs.settings.denoise && TemporalSettings::has_faded_out(inputs.samples);
            let reads_gbuffer =
                post::needs_gbuffer(inputs.settings) && !is_gbuffer_unneeded(inputs.settings, inputs.samples);
            let gbuffer = if reads_gbuffer { post.resolve_gbuffer(device, inputs)? } else { Image::NONE };
            let color = post.reconstruct(device, inputs, signals, gbuffer, has_faded_out)?;
            post.bloom_and_tone_map(device, inputs, color, gbuffer).map(Some)
        };
        self.pending_image = self.with_post_device(scheduler, enqueue)?.flatten();
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        self.post.is_busy()
    }

    /// Runs queued passes for about `time`. If they complete an image, its readback may be left pending in `image`.
    pub fn run_post(
        &mut self,
        scheduler: &mut DeviceScheduler,
        time: Duration,
        image: &mut DisplayImage,
    ) -> Result<(), Error> {
        self.with_post_device(scheduler, |post, device| post.run_passes(device, time))?;
        let Some(color) = self.pending_image.take_if(|_| !self.post.is_busy()) else { return Ok(()) };
        image.display_size = [color.width, color.height];
        image.readback = self.with_post_device(scheduler, |_, device| PostProcessor::read_back(device, color))?;
        image.display = Arc::default();
        if !image.radiance.is_empty() {
            image.radiance = Arc::new(self.host.read_rgb(color, 0));
        }
        if self.backup_samples.is_none() { Ok(image.finish_readback()?) } else { Ok(()) }
    }

    /// Copies the device film to the host. Every pixel must have exactly `samples` samples.
    pub fn back_up(&mut self, scheduler: &mut DeviceScheduler, frame: &Frame, samples: u32) -> Result<(), Error> {
        if self.backup_samples.is_some()
            && let Some(tiles) = scheduler.with_film(|film| film.read())?
        {
            self.host.radiance.restart(frame);
            self.host.radiance.add(tiles.iter().enumerate().map(|(index, sums)| (index as u32, sums)), samples);
            self.backup_samples = Some(samples);
        }
        Ok(())
    }

    /// If the device film has been lost, switches to the host's backup and returns its sample count.
    pub fn recover(
        &mut self,
        scheduler: &DeviceScheduler,
        frame: &Frame,
        tone: &ToneData,
        image: &mut DisplayImage,
    ) -> Option<u32> {
        let samples = self.backup_samples.take_if(|_| !scheduler.has_film())?;
        image.readback = None;
        self.post = PostProcessor::default();
        self.pending_image = None;
        if self.has_gbuffer {
            self.host.film(Layer::GBuffer).restart(frame);
        }
        let display = image.display_mut();
        if samples > 0 {
            self.host.radiance.tone_map(0..u32::MAX, display, tone);
        }
        Some(samples)
    }
}

/// True once the denoiser has faded out, unless transparency or splatting still needs the G-buffer.
pub fn is_gbuffer_unneeded(post_settings: &PostSettings, samples: u32) -> bool {
    TemporalSettings::has_faded_out(samples) && !post_settings.is_transparent && !post_settings.splatting
}

/// Waits for the image's pending readback. A failure counts as the loss of the device film.
pub fn finish_readback(scheduler: &mut DeviceScheduler, image: &mut DisplayImage) -> Result<(), Error> {
    image.finish_readback().or_else(|error| scheduler.with_film(|_| Err::<(), _>(error)).map(drop))
}
