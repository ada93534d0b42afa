//! The pipeline's post-processing. These methods return `None`, or do nothing, if the device film is lost.

use super::external_denoiser::add_emission;
use super::{Pipeline, PostImages};
use crate::error::Error;
use crate::post::{
    self, Denoiser, ImageFilter, ImageHistory, PostInputs, PostProcessor, PostSettings, Signals, Surfaces,
};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tandem_kernels::frame::Frame;
use tandem_kernels::post::{GBuffer, Image};
use tandem_tiles::{PostDevice, Readback, StopToken, ToneData, TracerError};

impl Pipeline {
    pub(super) fn with_post_device<T>(
        &mut self,
        work: impl FnOnce(&mut PostProcessor, &mut dyn PostDevice) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        if self.is_on_device() {
            return self.scheduler.with_post_device(|device| work(&mut self.post, device));
        }
        Ok(Some(work(&mut self.post, &mut self.host)?))
    }

    /// Panics unless passes for `inputs` may be queued now. Otherwise they could read outside their images.
    pub(super) fn check_inputs(&self, inputs: &PostInputs) {
        let settings = inputs.settings;
        let fits_film = inputs.frame.size() == self.size
            && settings.radiance_layer() == self.layout.layer
            && (self.layout.has_gbuffer || !settings.needs_gbuffer());
        assert!(fits_film, "the film was started for another frame or other settings");
        assert!(!self.post.has_queued_image(), "the last image's passes have not run");
    }

    /// Tone maps tiles of `samples` samples with no other post-processing, and starts reading them back.
    pub fn tone_map_tiles(
        &mut self,
        tiles: Range<u32>,
        samples: u32,
        tone: &ToneData,
    ) -> Result<Option<Arc<dyn Readback>>, Error> {
        self.abandon_passes();
        let frame = Frame { width: self.size[0], height: self.size[1], ..Frame::NONE };
        let layer = self.layout.layer;
        // SAFETY: the film was started with this size and layer, and the queue has just been emptied.
        self.with_post_device(|_, device| unsafe { post::tone_map_tiles(device, &frame, layer, tiles, samples, tone) })
    }

    /// Queues the passes that resolve the film and add its new samples to each pixel's running moments.
    pub fn update_moments(&mut self, inputs: &PostInputs) -> Result<(), Error> {
        self.abandon_passes();
        self.check_inputs(inputs);
        self.signals = self.with_post_device(|post, device| post.update_moments(device, inputs))?;
        Ok(())
    }

    /// The latest result of [`Self::update_moments`] for this image.
    pub fn signals(&self) -> Option<Signals> {
        self.signals
    }

    /// Allocates the moments of a render that resumes from a checkpoint, on the host. The caller must fill them.
    pub fn allocate_moments(&mut self, settings: &PostSettings, size: [u32; 2]) -> Result<Signals, Error> {
        assert!(!self.is_on_device(), "only a film on the host is checkpointed");
        let signals = self.post.allocate_for_resume(&mut self.host, settings, size)?;
        Ok(*self.signals.insert(signals))
    }

    /// Queues the passes that turn the latest moments into display pixels.
    pub fn enqueue_image(&mut self, inputs: &PostInputs, denoiser: Denoiser) -> Result<Option<PostImages>, Error> {
        self.check_inputs(inputs);
        let Some(noisy) = self.signals else { return Ok(None) };
        let Some((gbuffer, surfaces)) = self.enqueue_surfaces(inputs)? else { return Ok(None) };
        let mut signals = noisy;
        let mut filter = if inputs.has_denoiser_faded_out() { ImageFilter::Skip } else { ImageFilter::BuiltIn };
        if inputs.settings.denoise && !matches!(denoiser, Denoiser::BuiltIn) {
            let Some(denoised) = self.denoise_externally(denoiser, noisy.color, surfaces)? else { return Ok(None) };
            signals.color = denoised;
            filter = ImageFilter::Skip;
        }
        self.with_post_device(|post, device| {
            let mut color = post.reconstruct(device, inputs, signals, surfaces, filter)?;
            let mut next_history = None;
            if let Some(history) = inputs.history {
                let (blended, images) = post.blend_with_history(device, inputs, history, noisy, color, surfaces)?;
                color = blended;
                next_history = Some(images);
            }
            let color = post.bloom_and_tone_map(device, inputs, color, surfaces.coverage)?;
            Ok(PostImages { color, gbuffer, alpha: post.alpha(), history: next_history })
        })
    }

    /// Returns the film's own G-buffer, and the surfaces as the denoiser should see them.
    fn enqueue_surfaces(&mut self, inputs: &PostInputs) -> Result<Option<(Image, Surfaces)>, Error> {
        if !self.layout.has_gbuffer || !inputs.reads_gbuffer() {
            return Ok(Some((Image::NONE, Surfaces::NONE)));
        }
        let Some(own) = self.with_post_device(|post, device| post.resolve_surfaces(device, inputs))? else {
            return Ok(None);
        };
        let mut surfaces = self.add_detail(inputs, own)?;
        if let (Some(sharp), true) = (surfaces, inputs.settings.denoise && inputs.temporal.is_none()) {
            surfaces = self.with_post_device(|post, device| post.blur_defocused(device, inputs, sharp))?;
        }
        Ok(surfaces.map(|surfaces| (own.gbuffer, surfaces)))
    }

    fn denoise_externally(
        &mut self,
        denoiser: Denoiser,
        color: Image,
        surfaces: Surfaces,
    ) -> Result<Option<Image>, Error> {
        match denoiser {
            Denoiser::BuiltIn => Ok(Some(color)),
            Denoiser::Finished(pixels) => self.import_denoised(pixels),
            Denoiser::External(external) => {
                let Some(mut inputs) = self.read_denoiser_inputs(color, surfaces)? else { return Ok(None) };
                inputs.denoise(external, self.context.pool.current_num_threads(), &StopToken::default())?;
                self.import_denoised(&inputs.color)
            }
        }
    }

    /// What `images`, whose passes must have run, leave for the next image of their sequence.
    pub fn read_history(&mut self, frame: &Frame, images: &PostImages) -> Result<Option<ImageHistory>, Error> {
        let Some(history) = images.history else { return Ok(None) };
        assert!(frame.size() == self.size && !self.post.is_busy());
        // SAFETY: `enqueue_image` has made the images on this device, for a frame of this size.
        self.with_post_device(|_, device| unsafe { ImageHistory::download(device, frame, history) })
    }

    /// The albedo AOV of a G-buffer on the host.
    pub fn read_albedo(&self, gbuffer: Image) -> Vec<[f32; 3]> {
        let mut albedo = self.host.read_rgb(gbuffer, GBuffer::ALBEDO);
        add_emission(&mut albedo, &self.host.read_rgb(gbuffer, GBuffer::EMISSION));
        albedo
    }

    /// Runs auto-exposure on the latest moments, with no other post-processing.
    pub fn meter_exposure(&mut self, inputs: &PostInputs) -> Result<(), Error> {
        self.check_inputs(inputs);
        let Some(Signals { color, .. }) = self.signals else { return Ok(()) };
        let settings = &PostSettings { bloom: 0.0, is_transparent: false, ..inputs.settings.clone() };
        let inputs = PostInputs { settings, ..*inputs };
        self.with_post_device(|post, device| post.bloom_and_tone_map(device, &inputs, color, Image::NONE))?;
        self.run_passes(Duration::MAX)
    }

    /// The stops that auto-exposure added most recently. The film must be on the host.
    pub fn metered_stops(&self) -> f32 {
        self.post.exposure_stops().map_or(0.0, |stops| self.host.plane(stops, 0)[0])
    }

    /// Supplies the coarse bloom levels of a band, from the whole image. They last until the next restart.
    pub fn set_wide_bloom(&mut self, size: [u32; 2], pixels: &[[f32; 3]]) -> Result<(), Error> {
        assert!(!self.is_on_device(), "only a film on the host is rendered in bands");
        self.abandon_passes();
        let image = PostProcessor::allocate(&mut self.host, ("wide bloom", 0), size, 3)?;
        self.host.write_rgb(image, pixels);
        self.post.set_wide_bloom(image);
        Ok(())
    }

    pub fn has_queued_passes(&self) -> bool {
        self.post.is_busy()
    }

    /// Runs queued passes until `time` has elapsed, but at least one.
    pub fn run_passes(&mut self, time: Duration) -> Result<(), Error> {
        // SAFETY: every image of `post` is on the device that has the film, since `post` is reset whenever the film
        // moves. Every method that changes the film or resolves it again first drops the queued passes, and
        // `check_inputs` has matched each pass to the film.
        self.with_post_device(|post, device| unsafe { post.run_passes(device, time) }).map(drop)
    }

    /// Starts reading back the display pixels of `images`, whose passes must have run.
    pub fn read_back(&mut self, images: &PostImages) -> Result<Option<Arc<dyn Readback>>, Error> {
        self.with_post_device(|_, device| PostProcessor::read_back(device, images.color))
    }
}
