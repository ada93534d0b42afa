//! The post-processing pipeline: chooses an image's passes, their order and their buffers. Passes are queued, so that a
//! slow machine can run a few at a time.

mod denoise;
mod host;
pub mod oidn;

pub use denoise::TemporalSettings;
pub use host::HostPostDevice;

use denoise::FrameHistory;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::post::*;
use tandem_tiles::{PostDevice, Readback, Slot, TracerError};
use tandem_world::settings::PostSettings;

type PostResult<T = Image> = Result<T, TracerError>;

/// Samples below this multiple of display white are never rejected as outliers.
const MIN_OUTLIER: f32 = 16.0;
/// Downsampling stops once neither side is larger than this.
const PYRAMID_TOP_SIZE: u32 = 16;
/// Weight of the coarser levels in each level of the bloom pyramid.
pub const BLOOM_SPREAD: f32 = 0.6;
/// Bloom levels that a band of a large image computes from its own pixels.
pub const BAND_BLOOM_LEVELS: usize = 4;
/// When denoising, alpha gets one filter pass for each of these that exceeds the sample count.
const ALPHA_FILTER_SAMPLES: [u32; 2] = [256, 32];
const DISPLAY_SLOT: Slot = ("print", 0);
/// Planes in each of the three transient buffers, which short-lived images at the traced resolution share. It is enough
/// for the largest.
const TRANSIENT_PLANES: usize = 5;

pub fn needs_gbuffer(settings: &PostSettings) -> bool {
    settings.denoise || settings.splatting || settings.is_transparent || settings.outlier_rejection
}

pub fn radiance_aov(settings: &PostSettings) -> Layer {
    if settings.denoise { Layer::Split } else { Layer::Radiance }
}

pub fn needs_moments(settings: &PostSettings) -> bool {
    settings.denoise || settings.outlier_rejection || settings.noise_threshold.is_some()
}

/// Whether any whole-image pass is needed. If not, tiles can be tone mapped independently.
pub fn is_needed(settings: &PostSettings) -> bool {
    needs_gbuffer(settings) || settings.bloom > 0.0 || settings.auto_exposure
}

/// Whether a new view may reuse the previous view's temporal history and exposure.
#[derive(Clone, Copy, PartialEq)]
pub enum HistoryPolicy {
    Keep,
    Discard,
}

/// Queues and runs post-processing passes, and owns the temporal history.
///
/// All of its images are on one device, which every call must be given. That device's film must not change while
/// passes are queued.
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
    pub alpha: Option<Image>,
    /// When rendering a band: the coarse bloom levels, computed from the whole image.
    pub wide_bloom: Option<Image>,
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
        ("tally", self.slots[index])
    }

    /// Usable as scratch space until the next update.
    fn spare_slot(&self) -> Slot {
        ("tally", self.spare)
    }
}

/// Mean radiance and, if it is split, its direct part. Both also have the planes of [`Moments`] when moments are
/// needed.
#[derive(Clone, Copy)]
pub struct Signals {
    pub color: Image,
    pub direct: Image,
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
}

impl PostProcessor {
    /// Starts a new view. Call this after the film has been restarted.
    pub fn begin_view(&mut self, policy: HistoryPolicy) {
        self.queue.clear();
        self.history = self.current.take().or(self.history);
        (self.moments, self.pending, self.pending_exposure) = Default::default();
        if policy == HistoryPolicy::Discard {
            self.history = None;
            self.exposure.last = None;
        }
    }

    /// A one-pixel image: the stops that auto-exposure added to the latest result.
    pub fn exposure_stops(&self) -> Option<Image> {
        self.exposure.last
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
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
        assert!(pass.planes() <= TRANSIENT_PLANES, "the shelf would move from under the passes that are queued");
        Self::allocate(device, ("draft", index), size, TRANSIENT_PLANES)?;
        self.enqueue(device, ("draft", index), size, pass)
    }

    /// Queues the passes that resolve the film and, if needed, add its new samples to the running moments.
    pub fn update_moments(&mut self, device: &mut dyn PostDevice, inputs: &PostInputs) -> PostResult<Signals> {
        let settings = inputs.settings;
        let size = inputs.frame.size();
        let tiles = device.tiles(radiance_aov(settings), inputs.samples)?;
        let white = (-settings.tone.exposure).exp2();
        let min_outlier = if settings.outlier_rejection { MIN_OUTLIER * white } else { f32::INFINITY };
        let mut update = |index: usize, part: RadiancePart| {
            let film = self.enqueue_transient(device, 0, size, ReadFilm { tiles, part })?;
            if !needs_moments(settings) && !settings.splatting {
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

    /// Allocates the moment images of a render that resumes from a checkpoint. The caller must fill them.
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

    pub fn resolve_gbuffer(&mut self, device: &mut dyn PostDevice, inputs: &PostInputs) -> PostResult {
        let tiles = device.tiles(Layer::GBuffer, inputs.samples)?;
        self.enqueue(device, ("guides", self.history_set(inputs)), inputs.frame.size(), GBuffer(tiles))
    }

    /// Picks a set of buffers that the history is not in. Low-resolution frames avoid set 0, so that on a slow machine
    /// the full-size frames between them always find it free, and no other set grows to full size.
    fn history_set(&self, inputs: &PostInputs) -> usize {
        let is_small = inputs.temporal.is_some_and(|temporal| 2 * temporal.output_size[0] > 3 * inputs.frame.width);
        let first = usize::from(is_small);
        first + usize::from(self.history.is_some_and(|history| history.set == first))
    }

    /// Queues denoising, splatting or outlier removal, unless `skip_filter` is set; then depth of field and temporal
    /// upscaling.
    pub fn reconstruct(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        signals @ Signals { mut color, direct }: Signals,
        gbuffer: Image,
        skip_filter: bool,
    ) -> PostResult {
        let PostInputs { settings, frame, .. } = inputs;
        let size = inputs.frame.size();
        let mut filtered = None;
        if settings.denoise && !skip_filter {
            let denoised = self.denoise(device, inputs, signals, gbuffer)?;
            color = denoised.color;
            filtered = Some(denoised);
        } else if (settings.splatting || settings.outlier_rejection) && !skip_filter {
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
            let coc_scale = frame.camera.lens_radius * 0.5 * frame.height as f32 / frame.camera.tan_half_fov;
            let inv_focus_distance = frame.camera.focus_distance.recip();
            color =
                self.enqueue_transient(device, 0, size, Defocus { color, gbuffer, inv_focus_distance, coc_scale })?;
        }
        match filtered.zip(inputs.temporal) {
            Some((denoised, temporal)) => self.upscale(device, inputs, temporal, color, denoised),
            None => Ok(color),
        }
    }

    /// Queues auto-exposure, bloom, alpha filtering and tone mapping. Returns the linear radiance, with bloom, that is
    /// tone mapped.
    pub fn bloom_and_tone_map(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        mut color: Image,
        gbuffer: Image,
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
            let half = size_of(smallest).map(|history_set| history_set.div_ceil(2));
            smallest = self.enqueue(device, ("shrunk", pyramid.len()), half, Downsample(smallest))?;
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
            exposure = self.enqueue(device, ("meter", self.exposure.next), [1, 1], pass)?;
            self.pending_exposure = Some(self.exposure.advanced(exposure));
        }
        if settings.bloom > 0.0 {
            for (level, finer) in pyramid.into_iter().enumerate().rev() {
                let weight = if level == 0 { settings.bloom } else { BLOOM_SPREAD };
                smallest = self.enqueue(
                    device,
                    ("grown", level),
                    size_of(finer),
                    Upsample { fine: finer, coarse: smallest, coarse_weight: weight },
                )?;
                color = smallest;
            }
        }
        self.alpha = if settings.is_transparent { Some(gbuffer.skip_planes(GBuffer::ALPHA)) } else { None };
        let steps = if settings.denoise {
            ALPHA_FILTER_SAMPLES.iter().filter(|&&limit| inputs.samples < limit).count()
        } else {
            0
        };
        for step in 0..steps {
            let Some(alpha) = self.alpha else { break };
            self.alpha = Some(self.enqueue(
                device,
                ("matte", step),
                size_of(gbuffer),
                AlphaFilter { alpha, gbuffer, step: 1 << step },
            )?);
        }
        let alpha = self.alpha.unwrap_or(Image::NONE);
        let tone_map_pass = Tonemap { color, alpha, exposure, tone_mapper: device.tone(&settings.tone)? };
        self.enqueue(device, DISPLAY_SLOT, size_of(color), tone_map_pass).map(|_| color)
    }

    /// Runs queued passes until `time` has elapsed, but at least one.
    pub fn run_passes(&mut self, device: &mut dyn PostDevice, time: Duration) -> PostResult<()> {
        let started = Instant::now();
        while let Some((pass, image)) = self.queue.pop_front() {
            // SAFETY: the methods above give each pass the inputs that it requires, all on this device, and `enqueue`
            // has allocated its output in a slot that none of those inputs uses.
            unsafe { device.run(&pass, image)? };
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
        device.read_back(DISPLAY_SLOT, [color.width, color.height])
    }
}
