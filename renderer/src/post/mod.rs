//! Post-processing: chooses an image's passes, their order and their buffers. Passes are queued, so that a
//! slow machine can run a few at a time.

mod denoise;
mod display;
mod external;
mod oidn;
mod sequence;
mod settings;
mod still;
mod surfaces;

pub use denoise::{TemporalSettings, detail_filter};
pub use display::tone_map_tiles;
pub use external::{Denoiser, DenoiserInputs};
pub use oidn::Oidn;
pub use sequence::ImageHistory;
pub use settings::PostSettings;
pub use surfaces::{BandPosition, Surfaces};

use denoise::FrameHistory;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_kernels::post::*;
use tandem_tiles::{PostDevice, Readback, Slot, TracerError};

type PostResult<T = Image> = Result<T, TracerError>;

/// Samples below this multiple of display white are never rejected as outliers.
const MIN_OUTLIER: f32 = 16.0;
/// Downsampling stops once neither side is larger than this.
const PYRAMID_TOP_SIZE: u32 = 16;
/// Weight of the coarser levels in each level of the bloom pyramid.
pub const BLOOM_SPREAD: f32 = 0.6;
/// Bloom levels that a band of a large image computes from its own pixels.
pub const BAND_BLOOM_LEVELS: usize = 4;
const DISPLAY_SLOT: Slot = ("display", 0);
/// Planes in each of the three transient buffers, which short-lived images at the traced resolution share. It is enough
/// for the largest.
const TRANSIENT_PLANES: usize = 5;

/// Whether a new view may reuse the previous view's temporal history and exposure.
#[derive(Clone, Copy, PartialEq)]
pub enum HistoryPolicy {
    Keep,
    Discard,
}

/// Whether [`PostProcessor::reconstruct`] removes noise.
#[derive(Clone, Copy, PartialEq)]
pub enum ImageFilter {
    /// The denoiser, splatting or outlier removal, as the settings ask.
    BuiltIn,
    /// The image has been denoised elsewhere, or has converged.
    Skip,
}

/// Queues and runs post-processing passes, and owns the temporal history.
///
/// Its images are addresses on one device. Nothing reads them until [`Self::run_passes`], whose contract keeps them valid.
#[derive(Default)]
pub struct PostProcessor {
    queue: VecDeque<(Pass, Image)>,
    /// The current view's running moments.
    moments: MomentBuffers,
    /// The current view's latest result whose passes have all run.
    current: Option<FrameHistory>,
    /// The result whose passes are still queued.
    pending: Option<FrameHistory>,
    /// The previous view's final result.
    history: Option<FrameHistory>,
    exposure: PingPong,
    pending_exposure: Option<PingPong>,
    /// Alpha of the latest result, if the film is transparent.
    alpha: Option<Image>,
    /// When rendering a band: the coarse bloom levels, computed from the whole image.
    wide_bloom: Option<Image>,
}

/// Two buffers that alternate, for an image that is computed from its previous value.
#[derive(Clone, Copy, Default)]
struct PingPong {
    last: Option<Image>,
    next: usize,
}

impl PingPong {
    fn advanced(self, image: Image) -> Self {
        Self { last: Some(image), next: 1 - self.next }
    }
}

/// Running moments of the total and the direct light, in three buffers. An update writes to the spare buffer, and the
/// one that it reads becomes the spare.
struct MomentBuffers {
    last: [Option<Image>; 2],
    slots: [usize; 2],
    spare: usize,
}

impl Default for MomentBuffers {
    fn default() -> Self {
        Self { last: [None; 2], slots: [0, 1], spare: 2 }
    }
}

impl MomentBuffers {
    fn next_slot(&mut self, index: usize) -> Slot {
        if self.last[index].is_some() {
            std::mem::swap(&mut self.slots[index], &mut self.spare);
        }
        ("moments", self.slots[index])
    }
}

/// Mean radiance and, if it is split, its direct part. Both also have the planes of [`Moments`] when moments are
/// needed.
#[derive(Clone, Copy)]
pub struct Signals {
    pub color: Image,
    pub direct: Image,
}

impl Signals {
    /// The images that hold the running moments: those of all light and, when denoising, those of direct light.
    pub fn moment_images(self, settings: &PostSettings) -> Vec<Image> {
        if settings.denoise { vec![self.color, self.direct] } else { vec![self.color] }
    }
}

/// The inputs for post-processing the film's current contents once.
#[derive(Clone, Copy)]
pub struct PostInputs<'a> {
    pub settings: &'a PostSettings,
    /// Has the camera's real aperture, even if the frame was traced with a pinhole.
    pub frame: Frame,
    /// Samples per pixel, for a film that has no per-tile counts.
    pub samples: u32,
    /// If set, direct light is not filtered.
    pub is_direct_noise_free: bool,
    /// `None` for a standalone image.
    pub temporal: Option<TemporalSettings>,
    /// Fraction of the way that auto-exposure moves towards its target.
    pub adaptation_rate: f32,
    pub band: Option<BandPosition>,
    /// For a denoised image of a sequence.
    pub history: Option<&'a ImageHistory>,
}

impl PostInputs<'_> {
    /// Whether an interactive view has so many samples that it is shown without denoising.
    pub fn has_denoiser_faded_out(&self) -> bool {
        self.settings.denoise && self.temporal.is_some() && TemporalSettings::has_faded_out(self.samples)
    }

    /// Whether the film's G-buffer, if it has one, is resolved. An offline render takes its AOVs from the result.
    pub fn reads_gbuffer(&self) -> bool {
        self.temporal.is_none() || (self.settings.needs_gbuffer() && !is_gbuffer_finished(self.settings, self.samples))
    }
}

/// Whether an interactive view with this many samples can stop tracing its G-buffer: the denoiser has faded out, and no
/// other pass reads it.
pub fn is_gbuffer_finished(settings: &PostSettings, samples: u32) -> bool {
    let has_other_reader =
        settings.is_transparent || settings.splatting || (settings.outlier_rejection && !settings.denoise);
    TemporalSettings::has_faded_out(samples) && !has_other_reader
}

impl PostProcessor {
    /// Starts a new view. Call this after the film has been restarted.
    pub fn begin_view(&mut self, policy: HistoryPolicy) {
        self.queue.clear();
        self.history = self.current.take().or(self.history);
        self.moments = MomentBuffers::default();
        self.pending = None;
        self.pending_exposure = None;
        self.alpha = None;
        self.wide_bloom = None;
        if policy == HistoryPolicy::Discard {
            self.history = None;
            self.exposure.last = None;
        }
    }

    /// A one-pixel image: the stops that auto-exposure added to the latest result.
    pub fn exposure_stops(&self) -> Option<Image> {
        self.exposure.last
    }

    pub fn alpha(&self) -> Option<Image> {
        self.alpha
    }

    pub fn set_wide_bloom(&mut self, image: Image) {
        self.wide_bloom = Some(image);
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether the passes of [`Self::bloom_and_tone_map`] are still queued.
    pub fn has_queued_image(&self) -> bool {
        matches!(self.queue.back(), Some((Pass::Tonemap(_), _)))
    }

    /// Allocates an image in `slot`. No queued pass may use that slot at another size.
    pub fn allocate(device: &mut dyn PostDevice, slot: Slot, [width, height]: [u32; 2], planes: usize) -> PostResult {
        let image = Image { width, height, ..Image::NONE };
        let buffer = device.image_buffer(slot, planes * image.stride() + 2 * Image::GUARD)?;
        Ok(Image { start: buffer.wrapping_add(Image::GUARD), ..image })
    }

    /// Queues a pass that writes to `slot`, and returns its output image.
    fn enqueue(
        &mut self,
        device: &mut dyn PostDevice,
        slot: Slot,
        size: [u32; 2],
        pass: impl Into<Pass>,
    ) -> PostResult {
        let pass = pass.into();
        let image = Self::allocate(device, slot, size, pass.planes())?;
        self.queue.push_back((pass, image));
        Ok(image)
    }

    /// Queues a pass that overwrites transient buffer `index`.
    fn enqueue_transient(
        &mut self,
        device: &mut dyn PostDevice,
        index: usize,
        size: [u32; 2],
        pass: impl Into<Pass>,
    ) -> PostResult {
        let pass = pass.into();
        assert!(
            pass.planes() <= TRANSIENT_PLANES,
            "a transient buffer must not be reallocated while passes are queued"
        );
        Self::allocate(device, ("transient", index), size, TRANSIENT_PLANES)?;
        self.enqueue(device, ("transient", index), size, pass)
    }

    /// Queues a pass that overwrites the moments' spare buffer, which is free until their next update.
    fn enqueue_in_spare_moments(
        &mut self,
        device: &mut dyn PostDevice,
        size: [u32; 2],
        pass: impl Into<Pass>,
    ) -> PostResult {
        let pass = pass.into();
        assert!(
            pass.planes() <= Moments::PLANES,
            "a queued pass may still read the buffer, so it must not be reallocated"
        );
        let slot = ("moments", self.moments.spare);
        Self::allocate(device, slot, size, Moments::PLANES)?;
        self.enqueue(device, slot, size, pass)
    }

    /// Queues the passes that resolve the film and, if needed, add its new samples to the running moments.
    pub fn update_moments(&mut self, device: &mut dyn PostDevice, inputs: &PostInputs) -> PostResult<Signals> {
        let settings = inputs.settings;
        let size = inputs.frame.size();
        // SAFETY: only `run_passes` reads the tiles, and its caller guarantees that they are still valid.
        let tiles = unsafe { device.tiles(settings.radiance_layer(), inputs.samples) }?;
        let white = (-settings.tone.exposure).exp2();
        let min_outlier = if settings.outlier_rejection { MIN_OUTLIER * white } else { f32::INFINITY };
        let mut update = |index: usize, part: RadiancePart| {
            let film = self.enqueue_transient(device, 0, size, ReadFilm { tiles, part })?;
            if !settings.needs_moments() && !settings.splatting {
                return Ok(film);
            }
            let previous = self.moments.last[index].unwrap_or(Image::NONE);
            let slot = self.moments.next_slot(index);
            let image = self.enqueue(device, slot, size, Moments { film, previous, min_outlier })?;
            Ok(*self.moments.last[index].insert(image))
        };
        if settings.denoise {
            return Ok(Signals { color: update(0, RadiancePart::Total)?, direct: update(1, RadiancePart::Direct)? });
        }
        update(0, RadiancePart::Unsplit).map(|color| Signals { color, direct: color })
    }

    /// Allocates the moment images of a render that resumes from a checkpoint or another device. The caller must fill them.
    pub fn allocate_for_resume(
        &mut self,
        device: &mut dyn PostDevice,
        settings: &PostSettings,
        size: [u32; 2],
    ) -> PostResult<Signals> {
        let mut allocate_moments = |index: usize| {
            let image = Self::allocate(device, self.moments.next_slot(index), size, Moments::PLANES)?;
            PostResult::Ok(*self.moments.last[index].insert(image))
        };
        let color = allocate_moments(0)?;
        Ok(Signals { color, direct: if settings.denoise { allocate_moments(1)? } else { color } })
    }

    /// Picks a set of buffers that the history is not in. Low-resolution frames avoid set 0, so that on a slow machine
    /// the full-size frames between them always find it free, and no other set grows to full size.
    fn history_set(&self, inputs: &PostInputs) -> usize {
        let is_small = inputs.temporal.is_some_and(|temporal| 2 * temporal.output_size[0] > 3 * inputs.frame.width);
        let first = usize::from(is_small);
        first + usize::from(self.history.is_some_and(|history| history.set == first))
    }

    /// Queues denoising, splatting or outlier removal, as `filter` says; then depth of field and temporal
    /// upscaling.
    pub fn reconstruct(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        signals @ Signals { mut color, direct }: Signals,
        surfaces @ Surfaces { gbuffer, .. }: Surfaces,
        filter: ImageFilter,
    ) -> PostResult {
        let PostInputs { settings, frame, .. } = inputs;
        let size = inputs.frame.size();
        let mut filtered = None;
        if settings.denoise && filter == ImageFilter::BuiltIn && inputs.temporal.is_none() {
            color = self.denoise_still(device, inputs, signals, surfaces)?;
        } else if settings.denoise && filter == ImageFilter::BuiltIn {
            let denoised = self.denoise(device, inputs, signals, surfaces)?;
            color = denoised.color;
            filtered = Some(denoised);
        } else if (settings.splatting || settings.outlier_rejection) && filter == ImageFilter::BuiltIn {
            // Subtracting visible emission and adding it back also restores a small light that was rejected as an
            // outlier.
            let mut light =
                self.enqueue_transient(device, 0, size, Demodulate { color, direct, gbuffer, weights: [1.0, 0.0] })?;
            if settings.splatting {
                let splats = self.enqueue_transient(device, 1, size, SplatSetup { light, gbuffer })?;
                light = self.enqueue_transient(device, 0, size, Splat { splats, gbuffer })?;
            }
            color = self.enqueue_transient(
                device,
                2,
                size,
                Remodulate { lights: [light; 2], second_weight: 0.0, gbuffer, color, unfiltered_weight: 0.0 },
            )?;
        }
        if settings.splatting && frame.camera.lens_radius > 0.0 {
            let (inv_focus_distance, coc_scale) = surfaces::lens_of(frame);
            color =
                self.enqueue_transient(device, 0, size, Defocus { color, gbuffer, inv_focus_distance, coc_scale })?;
        }
        match filtered.zip(inputs.temporal) {
            Some((denoised, temporal)) => self.upscale(device, inputs, temporal, color, denoised),
            None => Ok(color),
        }
    }

    /// Queues auto-exposure, bloom, alpha and tone mapping. Returns the linear radiance, with bloom, that is
    /// tone mapped.
    pub fn bloom_and_tone_map(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        mut color: Image,
        coverage: Image,
    ) -> PostResult {
        let settings = inputs.settings;
        let size_of = |image: Image| [image.width, image.height];
        let mut pyramid = Vec::new();
        let mut smallest = color;
        let wide_bloom = self.wide_bloom;
        let needs_level = |levels: usize, smallest: Image| match wide_bloom {
            Some(_) => levels < BAND_BLOOM_LEVELS,
            None => {
                (settings.bloom > 0.0 || settings.auto_exposure)
                    && smallest.width.max(smallest.height) > PYRAMID_TOP_SIZE
            }
        };
        while needs_level(pyramid.len(), smallest) {
            pyramid.push(smallest);
            let half = size_of(smallest).map(|side| side.div_ceil(2));
            smallest = self.enqueue(device, ("downsampled", pyramid.len()), half, Downsample(smallest))?;
        }
        let mut smallest = wide_bloom.unwrap_or(smallest);
        let mut exposure = Image::NONE;
        if settings.auto_exposure {
            let pass = AutoExposure {
                image: smallest,
                previous: self.exposure.last.unwrap_or(Image::NONE),
                rate: inputs.adaptation_rate,
                transparency: settings.is_transparent.into(),
            };
            exposure = self.enqueue(device, ("exposure", self.exposure.next), [1, 1], pass)?;
            self.pending_exposure = Some(self.exposure.advanced(exposure));
        }
        if settings.bloom > 0.0 {
            for (level, finer) in pyramid.into_iter().enumerate().rev() {
                let weight = if level == 0 { settings.bloom } else { BLOOM_SPREAD };
                smallest = self.enqueue(
                    device,
                    ("upsampled", level),
                    size_of(finer),
                    Upsample { fine: finer, coarse: smallest, coarse_weight: weight },
                )?;
                color = smallest;
            }
        }
        self.alpha = if settings.is_transparent { Some(self.resolve_alpha(device, inputs, coverage)?) } else { None };
        let alpha = self.alpha.unwrap_or(Image::NONE);
        // SAFETY: only `run_passes` reads the tables, and its caller guarantees that they are still valid.
        let tone_mapper = unsafe { device.tone(&settings.tone) }?;
        let tone_map_pass =
            Tonemap { input: TonemapInput::Processed(ProcessedImage { color, alpha, exposure }), tone_mapper };
        self.enqueue(device, DISPLAY_SLOT, size_of(color), tone_map_pass).map(|_| color)
    }

    /// Runs queued passes until `time` has elapsed, but at least one.
    ///
    /// # Safety
    /// Every earlier call on this post-processor must have been given this same `device`, and only images that those
    /// calls returned for the current view, with the frame that the film was started with. Since the oldest queued pass
    /// was queued, the film must not have changed, and no method here may have been called twice.
    pub unsafe fn run_passes(&mut self, device: &mut dyn PostDevice, time: Duration) -> PostResult<()> {
        let started = Instant::now();
        while let Some((pass, image)) = self.queue.pop_front() {
            // SAFETY: the methods above give each pass the inputs that it requires, and the caller guarantees that they
            // are still valid on this device. `enqueue` has allocated the output in a slot that none of them uses.
            unsafe { device.run(&pass, image.into())? };
            if self.is_busy() && started.elapsed() >= time {
                return Ok(());
            }
        }
        self.current = self.pending.take().or(self.current);
        self.exposure = self.pending_exposure.take().unwrap_or(self.exposure);
        Ok(())
    }

    /// Starts reading back the display pixels for the result of `bloom_and_tone_map`. The queue must be empty.
    pub fn read_back(device: &mut dyn PostDevice, color: Image) -> PostResult<Arc<dyn Readback>> {
        let all_pixels = 0..color.width as usize * color.height as usize;
        device.read_back(DISPLAY_SLOT, vec![all_pixels])
    }
}
