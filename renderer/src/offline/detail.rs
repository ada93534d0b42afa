//! The detail G-buffer of a denoised image with few samples. Its edges, textures, background and shadow catchers then
//! look as if it had several times as many.

use super::shutter::Shutter;
use super::{AovPlane, ImageState, OfflineRender, OfflineSession};
use crate::error::Error;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Instant;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Job, Snapshot, StopToken};
use tandem_world::World;

/// The detail has this many times the image's samples, within [`SAMPLES`].
const SAMPLE_RATIO: u32 = 4;
const SAMPLES: RangeInclusive<u32> = 16..=64;
/// Its sums and its resolved image.
pub(super) const BYTES_PER_PIXEL: u64 = 140;
/// What the names of its planes start with, in a part.
pub(super) const PLANE_PREFIX: &str = "detail_";

/// `None` if the image's own G-buffer is nearly as good.
fn detail_samples(image_samples: u32) -> Option<u32> {
    let samples = image_samples.saturating_mul(SAMPLE_RATIO).clamp(*SAMPLES.start(), *SAMPLES.end());
    (samples >= 2 * image_samples).then_some(samples)
}

impl OfflineSession {
    /// The samples per pixel of each image's detail, if it has one.
    pub(super) fn detail_samples(&self) -> Option<u32> {
        let samples = detail_samples(self.spp()).filter(|_| self.post_settings().denoise)?;
        // Each sample is at one time, and with fewer a moving edge would show as separate copies.
        Some(if self.shutter.duration > 0.0 { *SAMPLES.end() } else { samples })
    }

    /// Traces the current band's detail, if it should have one and has none. An image that is stopped does without.
    pub(super) fn trace_detail(&mut self, world: &mut World, state: &ImageState) {
        let Some(samples) = self.detail_samples() else { return };
        if self.render.pipeline.has_detail() || self.device_error.is_some() {
            return;
        }
        let started = Instant::now();
        let rows = self.bands.traced_rows(state.position.band);
        let stop = self.options.stop.clone();
        let shutter = Shutter::new(self.shutter.duration, samples, false);
        self.render.pipeline.start_detail(&self.frame().band(rows.clone()));
        let mut first = 0;
        while first < samples {
            let end = samples.min(first.saturating_add(shutter.samples_left_in_slice(first)));
            // One time for all pixels will do, since there are more of these samples.
            let time = state.shot.time + shutter.time_of_slice(first);
            // Its seed is the same in every image of a sequence, so that what stands still stays the same.
            let (snapshot, frame) = self.commit_at(world, time);
            let traced = self.render.add_detail(&snapshot, frame.band(rows.clone()), first..end, &stop);
            if !matches!(traced, Ok(true)) {
                self.device_error = traced.err();
                break;
            }
            first = end;
        }
        self.trace_time += started.elapsed();
    }
}

impl OfflineRender {
    fn add_detail(
        &mut self,
        snapshot: &Arc<Snapshot>,
        frame: Frame,
        samples: Range<u32>,
        stop: &StopToken,
    ) -> Result<bool, Error> {
        let frame = Frame { seed: frame.seed, ..self.frame_for_tracing(snapshot, frame.camera) };
        let mut job = Job { samples, ..Job::new(snapshot, frame, stop) };
        self.restrict_to_active_tiles(&mut job);
        job.resources.previous_pose = self.previous_pose(snapshot);
        self.pipeline.trace_detail(&job)
    }

    /// Appends a rectangle of the means of each of the detail's planes, if there is one.
    pub fn append_detail_planes(&self, rectangle: &[Range<u32>; 2], planes: &mut Vec<AovPlane>) {
        if !self.pipeline.has_detail() {
            return;
        }
        let names = super::planes::plane_names_of(Layer::GBuffer);
        if planes.is_empty() {
            planes.extend(names.iter().map(|name| (format!("{PLANE_PREFIX}{name}"), Vec::new())));
        }
        for (plane, (_, pixels)) in planes.iter_mut().enumerate() {
            self.pipeline.host_film().detail.append_means(plane, rectangle, pixels);
        }
    }

    /// Takes a row of one channel of a part's detail.
    pub(super) fn add_detail_means(&mut self, name: &str, channel: usize, [left, y]: [u32; 2], means: &[f32]) {
        let names = super::planes::plane_names_of(Layer::GBuffer);
        let Some(plane) = names.iter().position(|&candidate| candidate == name) else { return };
        if self.image.merged_detail_values == 0 {
            self.pipeline.host_film_mut().detail.restart(&self.image.frame);
        }
        self.image.merged_detail_values += means.len();
        let buffer = &mut self.pipeline.host_film_mut().detail;
        for (x, &mean) in (left..).zip(means) {
            let (first, offset) = buffer.locate(x, y);
            buffer.sums_mut()[first + plane][offset][channel] = mean;
        }
    }

    /// Call this after the last part of an image. It gets a detail if the parts have had one for every pixel.
    pub fn finish_merge(&mut self) {
        let frame = self.image.frame;
        let is_complete = self.image.merged_detail_values == 3 * Layer::GBuffer.planes() as usize * frame.pixel_count();
        let Some(samples) = detail_samples(self.image.samples).filter(|_| is_complete) else { return };
        self.pipeline.start_detail(&frame);
        let buffer = &mut self.pipeline.host_film_mut().detail;
        buffer.samples.fill(samples);
        for sum in buffer.sums_mut().as_flattened_mut().as_flattened_mut() {
            *sum *= samples as f32;
        }
    }
}
