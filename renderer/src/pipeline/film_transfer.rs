//! Moves an offline image's film between the host and a GPU, in the middle of the image.
//!
//! While the film is on the GPU, the host keeps a backup: the sums and the moments as they were when last copied.

use super::{Pipeline, PostImages};
use crate::error::Error;
use crate::film::{AovBuffer, AovSet, HostFilm};
use crate::post::{PostProcessor, PostSettings, Signals};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::post::{GBuffer, Image, Moments};
use tandem_tiles::{PostDevice, TracerError};

/// The host's post-processor, set aside with the backup of the moments.
#[derive(Default)]
pub(super) struct HostMoments {
    post: PostProcessor,
    signals: Option<Signals>,
}

/// Pairs each image of one set of moments with that of another.
fn moment_pairs(settings: &PostSettings, a: Signals, b: Signals) -> Vec<(Image, Image)> {
    a.moment_images(settings).into_iter().zip(b.moment_images(settings)).collect()
}

/// Copies the first `planes` planes of an image on `device` to one of the same size on the host.
fn download(
    device: &mut dyn PostDevice,
    from: Image,
    host: &mut HostFilm,
    to: Image,
    planes: usize,
) -> Result<(), TracerError> {
    for plane in 0..planes {
        // SAFETY: the callers' images are the device's own, and have these planes.
        unsafe { device.read_floats(from.skip_planes(plane).start, host.plane_mut(to, plane))? };
    }
    Ok(())
}

impl Pipeline {
    fn summed_layers(&self) -> Vec<Layer> {
        [self.layout.layer].into_iter().chain(self.layout.has_gbuffer.then_some(Layer::GBuffer)).collect()
    }

    /// Moves the film to the first GPU, if that is ready for it. Every pixel must have exactly `samples` samples, and any
    /// moments must be up to date.
    pub fn move_film_to_device(&mut self, frame: &Frame, settings: &PostSettings, samples: u32) -> Result<(), Error> {
        self.abandon_passes();
        let layers = self.summed_layers();
        let layout = self.layout;
        if !self.scheduler.open_film(frame, layout.layer, layout.has_gbuffer, settings.needs_passes())? {
            return Ok(());
        }
        let Self { scheduler, host, signals: host_signals, .. } = self;
        if samples > 0 {
            for layer in layers {
                let tiles = Vec::from_iter((0..).zip(host.buffer(layer).sums()));
                scheduler.with_film(|film| film.add(layer, &tiles, 0..samples))?;
            }
        }
        let mut post = PostProcessor::default();
        let uploaded = scheduler.with_post_device(|device| {
            let Some(host_signals) = *host_signals else { return Ok(None) };
            let signals = post.allocate_for_resume(device, settings, frame.size())?;
            for (from, to) in moment_pairs(settings, host_signals, signals) {
                for plane in 0..Moments::PLANES {
                    // SAFETY: the image has just been allocated with these planes, at this size.
                    unsafe { device.write_floats(host.plane(from, plane), to.skip_planes(plane).start)? };
                }
            }
            Ok(Some(signals))
        })?;
        if let Some(signals) = uploaded {
            self.host_moments = HostMoments {
                post: std::mem::replace(&mut self.post, post),
                signals: std::mem::replace(&mut self.signals, signals),
            };
            self.backup_samples = Some(samples);
        }
        Ok(())
    }

    /// Brings the host's backup of the GPU's film up to date, unless the film is lost. Every pixel must have `samples` samples.
    pub fn back_up_with_moments(&mut self, settings: &PostSettings, samples: u32) -> Result<(), Error> {
        let layers = self.summed_layers();
        let Self { scheduler, host, host_moments, backup_samples, signals, size, .. } = self;
        let copied = scheduler.with_post_device(|device| {
            // A failed kernel shows here, before the last backup is overwritten.
            // SAFETY: one float of the film's sums.
            unsafe { device.tiles(layers[0], samples).and_then(|tiles| device.read_floats(tiles.sums, &mut [0.0]))? };
            *backup_samples = Some(0);
            *host_moments = HostMoments::default();
            for &layer in &layers {
                let sums = host.buffer_mut(layer).sums_mut().as_flattened_mut().as_flattened_mut();
                // SAFETY: both films were started for the same frame and layers.
                unsafe { device.tiles(layer, samples).and_then(|tiles| device.read_floats(tiles.sums, sums))? };
            }
            let mut moments = HostMoments::default();
            if let Some(signals) = *signals {
                let copy = moments.post.allocate_for_resume(host, settings, *size)?;
                for (from, to) in moment_pairs(settings, signals, copy) {
                    download(device, from, host, to, Moments::PLANES)?;
                }
                moments.signals = Some(copy);
            }
            *host_moments = moments;
            *backup_samples = Some(samples);
            Ok(())
        });
        copied.map(drop)
    }

    /// Switches from the GPU's film to the host's backup, and returns its samples per pixel. `None` if the film is on the host.
    pub fn move_film_to_host(&mut self) -> Option<u32> {
        let samples = self.backup_samples.take()?;
        HostMoments { post: self.post, signals: self.signals } = std::mem::take(&mut self.host_moments);
        for layer in self.summed_layers() {
            let AovBuffer { samples: counts, .. } = self.host.buffer_mut(layer);
            counts.fill(samples);
        }
        Some(samples)
    }

    /// The post-processed images on the host: all of `images` if the film is there, or else copies of what `aovs` needs.
    /// `None` if the film is lost.
    pub fn fetch_images(&mut self, images: PostImages, aovs: AovSet) -> Result<Option<PostImages>, Error> {
        if !self.is_on_device() {
            return Ok(Some(images));
        }
        let host = &mut self.host;
        self.scheduler.with_post_device(|device| {
            let mut fetch = |index: usize, image: Image, planes: usize| {
                let copy = PostProcessor::allocate(host, ("fetched", index), [image.width, image.height], planes)?;
                download(device, image, host, copy, planes).map(|()| copy)
            };
            Ok(PostImages {
                color: if aovs.radiance { fetch(0, images.color, 3)? } else { Image::NONE },
                // The normal and the albedo come before the emission.
                gbuffer: if aovs.gbuffer { fetch(1, images.gbuffer, GBuffer::EMISSION + 3)? } else { Image::NONE },
                alpha: images.alpha.map(|alpha| fetch(2, alpha, 1)).transpose()?,
                history: None,
            })
        })
    }

    /// Moves a film that is on the host, with its moments, to a pipeline without devices, which can only post-process
    /// it. This one gets `replacement`, and must be restarted.
    pub fn detach_film(&mut self, replacement: Option<HostFilm>) -> Self {
        assert!(!self.is_on_device(), "only a film on the host can be detached");
        let replacement = replacement.unwrap_or_else(|| HostFilm::new(&self.context));
        Self {
            host: std::mem::replace(&mut self.host, replacement),
            post: std::mem::take(&mut self.post),
            signals: self.signals.take(),
            detail_size: self.detail_size.take(),
            layout: self.layout,
            size: self.size,
            ..Self::with_scheduler(self.scheduler.without_devices(), self.context.clone())
        }
    }

    pub fn into_host_film(self) -> HostFilm {
        self.host
    }
}
