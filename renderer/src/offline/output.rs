//! The finished buffers of an offline render, and the post-processing that fills them.

use super::light_passes::normalize;
use super::{OfflineRender, PassImages};
use crate::error::Error;
use crate::film::AovSet;
use crate::post::Oidn;
use std::ops::Range;
use std::time::Duration;
use tandem_kernels::post::GBuffer;
use tandem_tiles::ToneData;

/// The buffers that an offline render is to produce.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outputs {
    /// Tone-mapped pixels.
    pub display: bool,
    pub aovs: AovSet,
}

/// The final buffers of an offline render, row-major from the top left. Those not requested are empty.
#[derive(Default)]
pub struct RenderOutput {
    /// Premultiplied by alpha.
    pub radiance: Vec<[f32; 3]>,
    /// Tone-mapped sRGB, as `0xTTRRGGBB`, where `TT = 255 - alpha`.
    pub display: Vec<u32>,
    pub alpha: Vec<f32>,
    pub albedo: Vec<[f32; 3]>,
    pub normal: Vec<[f32; 3]>,
    pub depth: Vec<f32>,
    /// Node index plus one, or 0 for none.
    pub ids: Vec<u32>,
    pub passes: PassImages,
    /// How `radiance` is tone mapped. It includes auto-exposure if the render
    /// [asked for that](super::Compositing::tone_maps_later).
    pub tone: ToneData,
}

impl RenderOutput {
    /// Appends a range of `other`'s pixels. `total` is the final pixel count, for which space is reserved.
    pub fn append(&mut self, other: &Self, pixels: Range<usize>, total: usize) {
        macro_rules! each {
            ($($layer:ident),+) => {$(
                if let Some(values) = other.$layer.get(pixels.clone()) {
                    self.$layer.reserve_exact(total - self.$layer.len());
                    self.$layer.extend_from_slice(values);
                }
            )+};
        }
        each!(radiance, display, alpha, albedo, normal, depth, ids);
        self.passes.append(&other.passes, pixels, total);
        self.tone = other.tone.clone();
    }
}

impl OfflineRender {
    /// Resolves and post-processes the film. If `denoiser` is given, it replaces the built-in one.
    pub fn post_process(&mut self, denoiser: Option<&Oidn>) -> Result<RenderOutput, Error> {
        if let Some(output) = self.image.output.take() {
            return Ok(output);
        }
        // The light passes come first, since each frees its memory.
        let mut light = self.post_process_light_passes(denoiser)?;
        let mut output = self.try_post_process(denoiser)?.expect("a film on the host cannot be lost");
        if self.post_settings.auto_exposure {
            output.tone.exposure += self.pipeline.metered_stops();
        }
        let (groups, components) = light.split_at_mut(self.compositing.light_groups.len());
        for set in [groups, components].into_iter().filter(|set| !set.is_empty()) {
            normalize(set, &output.radiance);
        }
        output.passes = PassImages { light, mattes: self.passes.coverage.ranks() };
        Ok(output)
    }

    /// `None` if the film is on a GPU, and that is lost.
    pub(super) fn try_post_process(&mut self, denoiser: Option<&Oidn>) -> Result<Option<RenderOutput>, Error> {
        let Outputs { display, aovs } = self.outputs;
        let tiles = 0..self.image.frame.tile_count();
        let pixels = self.image.frame.pixel_count();
        let mut output = RenderOutput { tone: self.post_settings.tone.clone(), ..RenderOutput::default() };
        if aovs.depth {
            let depth = &self.pipeline.host_film().depth;
            output.depth = vec![f32::INFINITY; pixels];
            output.ids = vec![0; pixels];
            depth.resolve(tiles.clone(), 0, &mut output.depth, |[depth, ..]| depth);
            depth.resolve(tiles.clone(), 0, &mut output.ids, |[_, id, _]| id as u32);
        }

        let mut readback = None;
        let mut history = None;
        if self.post_settings.needs_passes() || aovs.gbuffer {
            if let Some(history) = &mut self.image.history {
                history.receive(&self.image.frame);
            }
            let inputs = self.image.post_inputs(&self.post_settings);
            if self.pipeline.signals().is_none() {
                self.pipeline.update_moments(&inputs)?;
            }
            let Some(images) = self.pipeline.enqueue_image(&inputs, denoiser.into())? else { return Ok(None) };
            self.pipeline.run_passes(Duration::MAX)?;
            if display {
                readback = self.pipeline.read_back(&images)?;
            }
            history = self.pipeline.read_history(&self.image.frame, &images)?;
            let Some(images) = self.pipeline.fetch_images(images, aovs)? else { return Ok(None) };
            let film = self.pipeline.host_film();
            if let Some(alpha) = images.alpha {
                output.alpha = film.plane(alpha, 0).into();
            }
            if aovs.gbuffer {
                output.albedo = self.pipeline.read_albedo(images.gbuffer);
                output.normal = film.read_rgb(images.gbuffer, GBuffer::NORMAL);
            }
            if aovs.radiance {
                output.radiance = film.read_rgb(images.color, 0);
            }
        } else {
            if aovs.radiance {
                output.radiance = self.radiance();
            }
            if display {
                readback = self.pipeline.tone_map_tiles(tiles, self.image.samples, &self.post_settings.tone)?;
            }
        }
        if let Some(readback) = readback {
            output.display = vec![0; pixels];
            if let Err(error) = readback.copy_to(&mut output.display) {
                return self.pipeline.lose_film(error).map(|()| None);
            }
        }
        if let (Some(link), Some(history)) = (self.image.history.take(), history) {
            link.send(history);
        }
        Ok(Some(output))
    }
}
