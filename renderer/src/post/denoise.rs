//! The real-time denoiser: temporal accumulation, SVGF's à-trous filter (Schied et al. 2017) and temporal upscaling.

use super::{PostInputs, PostProcessor, PostResult, Signals, Surfaces};
use tandem_kernels::frame::{Frame, PixelFilter};
use tandem_kernels::post::*;
use tandem_tiles::PostDevice;

/// Indices of the two lighting components, which are denoised separately.
pub(super) const INDIRECT: usize = 0;
pub(super) const DIRECT: usize = 1;
/// Luminance edge-stopping tolerance of [`Atrous`], per component and à-trous iteration. The step doubles each
/// iteration.
const TOLERANCES: [&[f32]; 2] = [&[32.0, 18.0, 10.0, 5.0, 3.0], &[8.0, 5.0, 3.0, 2.0]];
/// See [`Atrous`] for these three. A moving view's G-buffer is coarse, so its edges are soft.
const SHORT_HISTORY_TOLERANCE: f32 = 8.0;
const EDGES: EdgeTolerance = EdgeTolerance { normal_sharpness: 3.0, depth_slope: 2.0, depth_fraction: 0.04 };
const KERNEL: [f32; 2] = [0.7, 0.5];
/// Reprojection blurs shadow edges, so direct light is always tested for change, per pixel and over 3x3 pixels, even if
/// only the camera moves.
const DIRECT_CHANGE_WEIGHTS: [f32; 2] = [1.0, 20.0];
/// Weight of a sample at a pixel's centre, relative to the history's weight of 1.
const TAA_SAMPLE_WEIGHT: f32 = 0.7;
/// Between these sample counts, a static interactive view fades from the denoised image to the raw one.
const FADE_OUT_SAMPLES: [u32; 2] = [32, 512];

/// How an interactive frame reuses the previous one.
#[derive(Clone, Copy)]
pub struct TemporalSettings {
    /// The resolution to upscale to.
    pub output_size: [u32; 2],
    /// Cap on the history's effective sample count.
    pub max_history_samples: f32,
    pub has_scene_changed: bool,
}

impl TemporalSettings {
    pub fn has_faded_out(samples: u32) -> bool {
        samples >= FADE_OUT_SAMPLES[1]
    }
}

/// The pixel filter of a frame's detail G-buffer, whose samples then include the frame's own.
pub fn detail_filter(filter: PixelFilter) -> PixelFilter {
    let PixelFilter::Fixed(jitter) = filter else { return filter };
    PixelFilter::Fixed(jitter.map(|offset| (offset * UpsampleLight::SCALE as f32).fract()))
}

/// The buffers that one view leaves for the next to reproject.
#[derive(Clone, Copy)]
pub(super) struct FrameHistory {
    pub set: usize,
    frame: Frame,
    gbuffer: Image,
    lighting: [Image; 2],
    output: Image,
}

#[derive(Clone, Copy)]
pub(super) struct Denoised {
    pub color: Image,
    gbuffer: Image,
    lighting: [Image; 2],
    reprojected: Image,
}

impl PostProcessor {
    /// Queues the denoiser's passes: reproject, demodulate, accumulate, filter and remodulate.
    pub(super) fn denoise(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        Signals { color, direct }: Signals,
        surfaces @ Surfaces { gbuffer, detail, .. }: Surfaces,
    ) -> PostResult<Denoised> {
        let frame = inputs.frame;
        let size = inputs.frame.size();
        let mut reprojected = Image::NONE;
        let temporal = if self.history.is_some() { inputs.temporal } else { None };
        if temporal.is_some()
            && let Some(history) = self.history
        {
            let pass = Reproject {
                frame,
                gbuffer,
                previous_frame: history.frame,
                previous_gbuffer: history.gbuffer,
                histories: history.lighting,
            };
            reprojected = self.enqueue(device, ("reprojected", 0), size, pass)?;
        }
        // Each component ends in the transient buffer with its index. Buffer 2 holds the intermediate results.
        let [mut accumulated, mut lighting] = [[Image::NONE; 2]; 2];
        for (component, weights) in [(INDIRECT, [1.0, -1.0]), (DIRECT, [0.0, 1.0])] {
            lighting[component] =
                self.enqueue_transient(device, component, size, Demodulate { color, direct, gbuffer, weights })?;
            if component == DIRECT && inputs.is_direct_noise_free {
                break;
            }
            let history = temporal.map(|temporal| (reprojected.skip_planes(Reproject::PARTS[component]), temporal));
            accumulated[component] =
                self.accumulate(device, inputs, component, lighting[component], gbuffer, history)?;
            let passes = TOLERANCES[component].iter().enumerate().map(|(level, &tolerance)| Atrous {
                light: Image::NONE,
                gbuffer,
                step: 1 << level,
                tolerance,
                short_history_tolerance: SHORT_HISTORY_TOLERANCE,
                edges: EDGES,
                kernel: KERNEL,
            });
            lighting[component] = self.filter(device, component, accumulated[component], passes)?;
        }
        let color = if surfaces.has_detail() {
            let pass = UpsampleLight { lights: lighting, gbuffer, detail };
            self.enqueue(device, ("upsampled light", 0), [detail.width, detail.height], pass)?
        } else {
            let [start, end, now] =
                [FADE_OUT_SAMPLES[0], FADE_OUT_SAMPLES[1], inputs.samples].map(|samples| (samples as f32).sqrt());
            let unfiltered_weight = ((now - start) / (end - start)).clamp(0.0, 1.0);
            let pass = Remodulate { lights: lighting, second_weight: 1.0, gbuffer, color, unfiltered_weight };
            self.enqueue_transient(device, 2, size, pass)?
        };
        Ok(Denoised { color, gbuffer, lighting: accumulated, reprojected })
    }

    /// Chains à-trous iterations, each of which gets the last one's output as its light. The result is in the transient
    /// buffer with the component's index, and buffer 2 is overwritten.
    pub(super) fn filter(
        &mut self,
        device: &mut dyn PostDevice,
        component: usize,
        mut light: Image,
        passes: impl ExactSizeIterator<Item = Atrous>,
    ) -> PostResult {
        let size = [light.width, light.height];
        for (remaining, pass) in (0..passes.len()).rev().zip(passes) {
            light = self.enqueue_transient(device, [component, 2][remaining % 2], size, Atrous { light, ..pass })?;
        }
        Ok(light)
    }

    /// Returns `gradient`, and its means over 3x3, 9x9 and 27x27 pixels. Only the first `levels` of those are computed.
    pub(super) fn pool_gradient(
        &mut self,
        device: &mut dyn PostDevice,
        gradient: Image,
        levels: usize,
    ) -> PostResult<[Image; 4]> {
        let mut pools = [gradient; 4];
        for level in 1..=levels {
            let pass = PoolGradient { gradient: pools[level - 1], step: 3i32.pow(level as u32 - 1) };
            pools[level] = self.enqueue(device, ("gradient", level), [gradient.width, gradient.height], pass)?;
        }
        Ok(pools)
    }

    /// Temporal accumulation of one component. History is rejected where the change in lighting, averaged over up to
    /// 27x27 pixels, exceeds the noise.
    pub(super) fn accumulate(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        component: usize,
        light: Image,
        gbuffer: Image,
        history: Option<(Image, TemporalSettings)>,
    ) -> PostResult {
        let size = inputs.frame.size();
        let has_changed = history.is_some_and(|(_, settings)| settings.has_scene_changed);
        let (history, max_samples) =
            history.map_or((Image::NONE, 0.0), |(history, temporal)| (history, temporal.max_history_samples));
        let gradient = self.enqueue(device, ("gradient", 0), size, TemporalGradient { light, history })?;
        let pools = self.pool_gradient(device, gradient, if has_changed { 3 } else { 1 })?;
        let mut counts = if has_changed { [0.0, 9.0, 81.0, 729.0] } else { [0.0; 4] };
        if component == DIRECT {
            counts[..2].copy_from_slice(&DIRECT_CHANGE_WEIGHTS);
        }
        self.enqueue(
            device,
            ("light", 2 * self.history_set(inputs) + component),
            size,
            TemporalAccumulate { light, history, gbuffer, pools, counts, max_samples },
        )
    }

    /// Queues temporal upscaling (TAAU), and records the result as the next view's history.
    pub(super) fn upscale(
        &mut self,
        device: &mut dyn PostDevice,
        inputs: &PostInputs,
        temporal: TemporalSettings,
        color: Image,
        denoised: Denoised,
    ) -> PostResult {
        let Denoised { gbuffer, lighting, reprojected, .. } = denoised;
        let frame = inputs.frame;
        let set = self.history_set(inputs);
        let filter = if color.width > frame.width { detail_filter(frame.filter) } else { frame.filter };
        let jitter = if let PixelFilter::Fixed(point) = filter { point } else { [0.5; 2] };
        // When the lighting changes fast, shorten this history too.
        let weight = TAA_SAMPLE_WEIGHT * inputs.samples as f32 * (4.0 / temporal.max_history_samples).clamp(1.0, 50.0);
        let size = temporal.output_size.map(|length| length as f32);
        let compression = inputs.settings.tone.exposure.exp2();
        let [history, bounds, motion] = [Image::NONE; 3];
        let mut pass = TemporalUpscale { size, color, jitter, weight, compression, history, bounds, motion };
        if let Some(history) = self.history {
            pass.bounds = if color.width > frame.width {
                self.enqueue(device, ("upsampled light", 1), [color.width, color.height], ColorBounds(color))?
            } else {
                self.enqueue_in_spare_moments(device, frame.size(), ColorBounds(color))?
            };
            pass.motion =
                self.enqueue(device, ("gradient", 0), frame.size(), ClosestMotion { gbuffer, reprojected })?;
            pass.history = history.output;
        }
        let output = self.enqueue(device, ("upscaled", set), temporal.output_size, pass)?;
        self.pending = Some(FrameHistory { set, frame, gbuffer, lighting, output });
        Ok(output)
    }
}
