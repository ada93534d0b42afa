//! Which passes a picture gets, in which order, and on which shelves. They are queued, so that a slow machine can run
//! them a few at a time.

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

/// Times a display's white. No sample that is dimmer is an outlier.
const MIN_OUTLIER: f32 = 16.0;
/// The pyramid ends with a picture that is no larger.
const PYRAMID_TOP_SIZE: u32 = 16;
/// Of each level of the glow, that comes from the wider ones.
pub const BLOOM_SPREAD: f32 = 0.6;
/// A band of a picture makes so many levels of its glow itself.
pub const BAND_BLOOM_LEVELS: usize = 4;
/// With fewer samples than each of these, a denoised alpha is smoothed once more.
const ALPHA_FILTER_SAMPLES: [u32; 2] = [256, 32];
const DISPLAY_SLOT: Slot = ("print", 0);
/// Images of a round's size that last only a few passes take turns on three shelves, each with room for the largest.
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

/// If not, any run of tiles can be tone mapped on its own.
pub fn is_needed(settings: &PostSettings) -> bool {
    needs_gbuffer(settings) || settings.bloom > 0.0 || settings.auto_exposure
}

/// All its images are on one bench, which every call must be given, and whose film must not change while it is busy.
#[derive(Default)]
pub struct PostProcessor {
    queue: VecDeque<(Pass, Image)>,
    /// Of this view: the last tallies; and the last round, once that has run and until then.
    moments: MomentBuffers,
    current: Option<FrameHistory>,
    pending: Option<FrameHistory>,
    /// The last round of the view before.
    history: Option<FrameHistory>,
    exposure: PingPong,
    pending_exposure: Option<PingPong>,
    /// Of the last round.
    pub alpha: Option<Image>,
    /// For a band of a picture: the glow's wider levels, which come from all of that.
    pub wide_bloom: Option<Image>,
}

/// An image that is made from the last one, on the other of two shelves.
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

/// The whole light's tally and the direct light's. Each is made from its last on the spare shelf, and frees its own.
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

    /// Free until the next tally.
    fn spare_slot(&self) -> Slot {
        ("tally", self.spare)
    }
}

/// The mean radiance, with what else [`Moments`] makes if need be; and if it is split, its direct part.
#[derive(Clone, Copy)]
pub struct Signals {
    pub color: Image,
    pub direct: Image,
}

/// One picture from the film as it stands.
#[derive(Clone, Copy)]
pub struct PostInputs<'a> {
    pub settings: &'a PostSettings,
    /// With the camera's own lens, even if discs stand in for that.
    pub frame: Frame,
    /// Of each pixel, where the film keeps no count.
    pub samples: u32,
    /// It has no noise, and is best left as it is.
    pub is_direct_noise_free: bool,
    /// `None` for a picture that stands alone.
    pub temporal: Option<TemporalSettings>,
    /// The share of the way to the right exposure that it goes.
    pub adaptation_rate: f32,
}

impl PostProcessor {
    /// The film has been restarted, for a view that follows the last unless it `is_cut`.
    pub fn begin_view(&mut self, is_cut: bool) {
        self.queue.clear();
        self.history = self.current.take().or(self.history).filter(|_| !is_cut);
        (self.moments, self.pending, self.pending_exposure) = Default::default();
        self.exposure.last.take_if(|_| is_cut);
    }

    /// One pixel: the stops that the last round's meter has added.
    pub fn exposure_stops(&self) -> Option<Image> {
        self.exposure.last
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Room for an image, which no queued pass may have on that shelf at another size.
    pub fn allocate(device: &mut dyn PostDevice, slot: Slot, [width, height]: [u32; 2], planes: usize) -> PostResult {
        let image = Image { width, height, ..Image::NONE };
        let buffer = device.image_buffer(slot, planes * image.stride() + 2 * Image::GUARD)?;
        Ok(Image { start: buffer.wrapping_add(Image::GUARD), ..image })
    }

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

    /// Makes an image in place of the draft with that number.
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

    /// Takes in the samples since the last call.
    pub fn update_moments(&mut self, device: &mut dyn PostDevice, inputs: &PostInputs) -> PostResult<Signals> {
        let (settings, size) = (inputs.settings, inputs.frame.size());
        let (tiles, white) = (device.tiles(radiance_aov(settings), inputs.samples)?, (-settings.tone.exposure).exp2());
        let min_outlier = if settings.outlier_rejection { MIN_OUTLIER * white } else { f32::INFINITY };
        let mut update = |index: usize, part: RadiancePart| {
            let film = self.enqueue_transient(device, 0, size, ReadFilm { tiles, part })?;
            if !needs_moments(settings) && !settings.splatting {
                return Ok(film);
            }
            let (previous, slot) = (self.moments.last[index].unwrap_or(Image::NONE), self.moments.next_slot(index));
            let image = self.enqueue(device, slot, size, Moments { film, previous, min_outlier })?;
            Ok(*self.moments.last[index].insert(image))
        };
        if settings.denoise {
            return Ok(Signals { color: update(0, RadiancePart::Total)?, direct: update(1, RadiancePart::Direct)? });
        }
        update(0, RadiancePart::Unsplit).map(|color| Signals { color, direct: color })
    }

    /// Room for the tallies of a picture that is taken up again, which the caller is to fill.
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

    /// A set of shelves that the past is not on. Small frames keep off the first, so that on a slow machine the still
    /// pictures between them always find it free, and no other grows to their size.
    fn history_set(&self, inputs: &PostInputs) -> usize {
        let is_small = inputs.temporal.is_some_and(|temporal| 2 * temporal.output_size[0] > 3 * inputs.frame.width);
        let first = usize::from(is_small);
        first + usize::from(self.history.is_some_and(|history| history.set == first))
    }

    /// Denoises it or draws its discs, unless it `skip_filter`; then blurs it as the lens would, and scales it up.
    pub fn reconstruct(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        signals @ Signals { mut color, direct }: Signals,
        gbuffer: Image,
        skip_filter: bool,
    ) -> PostResult {
        let (PostInputs { settings, frame, .. }, size, mut filtered) = (inputs, inputs.frame.size(), None);
        if settings.denoise && !skip_filter {
            let denoised = self.denoise(device, inputs, signals, gbuffer)?;
            (color, filtered) = (denoised.color, Some(denoised));
        } else if (settings.splatting || settings.outlier_rejection) && !skip_filter {
            // Taking off what is seen to glow and adding it again also brings back a small lamp that was rejected.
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

    /// Adds the glow, and makes the pixels for a display. Gives the radiance that those show.
    pub fn bloom_and_tone_map(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        mut color: Image,
        gbuffer: Image,
    ) -> PostResult {
        let (settings, size_of) = (inputs.settings, |image: Image| [image.width, image.height]);
        let (mut pyramid, mut smallest) = (Vec::new(), color);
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
        let (mut smallest, mut exposure) = (wide_bloom.unwrap_or(smallest), Image::NONE);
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
        for (level, finer) in pyramid.into_iter().enumerate().rev().filter(|_| settings.bloom > 0.0) {
            let weight = if level == 0 { settings.bloom } else { BLOOM_SPREAD };
            smallest = self.enqueue(
                device,
                ("grown", level),
                size_of(finer),
                Upsample { fine: finer, coarse: smallest, coarse_weight: weight },
            )?;
            color = smallest;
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

    /// Runs at least one pass, and more until the time is up.
    pub fn run_passes(&mut self, device: &mut dyn PostDevice, time: Duration) -> PostResult<()> {
        let started = Instant::now();
        while let Some((pass, image)) = self.queue.pop_front() {
            // SAFETY: the methods above give each pass the images that it asks for, from this bench, and `make` has
            // found room on a shelf that is none of theirs.
            unsafe { device.run(&pass, image)? };
            if self.is_busy() && started.elapsed() >= time {
                return Ok(());
            }
        }
        self.current = self.pending.take().or(self.current);
        self.exposure = self.pending_exposure.take().unwrap_or(self.exposure);
        Ok(())
    }

    /// Of what `finish` gave, once the work is done.
    pub fn read_back(device: &mut dyn PostDevice, color: Image) -> PostResult<Arc<dyn Readback>> {
        device.read_back(DISPLAY_SLOT, [color.width, color.height])
    }
}
