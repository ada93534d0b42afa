//! Post-processing of an offline render, and the convergence test of adaptive sampling.

use super::OfflineRender;
use crate::post::{self, PostInputs, PostProcessor};
use crate::{Error, Oidn};
use std::ops::Range;
use std::time::Duration;
use tandem_kernels::frame::TILE_PIXELS;
use tandem_kernels::math::{luminance, vec3};
use tandem_kernels::post::{GBuffer, Image, Moments};
use tandem_world::settings::PostSettings;

/// Min samples before a tile can count as converged. With fewer, it may not yet have found its rare, bright paths.
const MIN_ADAPTIVE_SAMPLES: u32 = 32;
/// Added to a pixel's luminance in the error estimate, so that near-black pixels do not dominate. Relative to display
/// white.
const LUMINANCE_FLOOR: f32 = 0.01;

/// The final buffers of an offline render, row-major from the top left. Those not requested are empty.
#[derive(Default)]
pub struct RenderOutput {
    /// Premultiplied by alpha.
    pub radiance: Vec<[f32; 3]>,
    /// Tone-mapped sRGB, as `0xTTRRGGBB`, where `TT = 255 - alpha`. Filled only if `radiance` is not requested.
    pub display: Vec<u32>,
    pub alpha: Vec<f32>,
    pub albedo: Vec<[f32; 3]>,
    pub normal: Vec<[f32; 3]>,
    pub depth: Vec<f32>,
    /// Node index plus one, or 0 for none.
    pub ids: Vec<u32>,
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
    }
}

impl OfflineRender {
    /// Adds the last batch to the running moments, and updates the list of unconverged tiles.
    pub(super) fn update_convergence(&mut self) -> Result<(), Error> {
        let inputs = PostInputs {
            is_direct_noise_free: self.is_direct_noise_free,
            settings: &self.post_settings,
            frame: self.frame,
            samples: self.samples,
            temporal: None,
            adaptation_rate: 1.0,
        };
        let moments = self.moments.insert(self.post.update_moments(&mut self.host, &inputs)?).color;
        self.post.run_passes(&mut self.host, Duration::MAX)?;
        let Some(threshold) = self.post_settings.noise_threshold else { return Ok(()) };
        if self.samples < MIN_ADAPTIVE_SAMPLES {
            return Ok(());
        }
        if self.post_settings.auto_exposure {
            let post_settings = &PostSettings { bloom: 0.0, is_transparent: false, ..self.post_settings.clone() };
            self.post.bloom_and_tone_map(
                &mut self.host,
                &PostInputs { settings: post_settings, ..inputs },
                moments,
                Image::NONE,
            )?;
            self.post.run_passes(&mut self.host, Duration::MAX)?;
        }
        let [red, green, blue, variance] = [0, 1, 2, Moments::VARIANCE].map(|plane| self.host.plane(moments, plane));
        let gain = (self.post_settings.tone.exposure + self.metered_stops()).exp2();
        // A display shows roughly `sqrt(L)`, whose variance is `var(L) / (4 L)`. Above white, use the relative variance
        // `var(L) / (4 L^2)`.
        let display_variance = |[x, y]: [u32; 2]| {
            let index = y as usize * self.frame.width as usize + x as usize;
            let brightness = gain * luminance(vec3(red[index], green[index], blue[index])) + LUMINANCE_FLOOR;
            if variance[index] < 0.0 {
                f32::INFINITY
            } else {
                gain * gain * variance[index] / (4.0 * brightness * brightness.max(1.0))
            }
        };
        let is_noisy = |&tile: &u32| {
            let pixels = (0..TILE_PIXELS as u32).filter_map(|pixel_index| self.frame.pixel(tile, pixel_index));
            pixels.map(|pixel| display_variance(pixel) - threshold * threshold).sum::<f32>() > 0.0
        };
        self.active_tiles = Some(match &self.active_tiles {
            Some(tiles) => tiles.iter().copied().filter(is_noisy).collect(),
            None => (0..self.frame.tile_count()).filter(is_noisy).collect(),
        });
        Ok(())
    }

    /// Resolves and post-processes the film. If `denoiser` is given, it replaces the built-in one.
    pub fn post_process(&mut self, denoiser: Option<&Oidn>) -> Result<RenderOutput, Error> {
        let mut output = RenderOutput::default();
        let tiles = 0..self.frame.tile_count();
        let pixels = self.frame.pixel_count();
        if self.aovs.depth {
            output.depth = vec![f32::INFINITY; pixels];
            output.ids = vec![0; pixels];
            self.depth.resolve(tiles.clone(), 0, &mut output.depth, |[depth, ..]| depth);
            self.depth.resolve(tiles.clone(), 0, &mut output.ids, |[_, id, _]| id as u32);
        }
        if !post::is_needed(&self.post_settings) && !self.aovs.gbuffer {
            if self.aovs.radiance {
                return Ok(RenderOutput { radiance: self.radiance(), ..output });
            }
            output.display = vec![0; pixels];
            self.host.radiance.tone_map(tiles, &mut output.display, &self.post_settings.tone);
            return Ok(output);
        }

        let post = &mut self.post;
        let device = &mut self.host;
        let post_settings = &self.post_settings;
        let mut gbuffer = Image::NONE;
        let inputs = PostInputs {
            is_direct_noise_free: self.is_direct_noise_free,
            settings: post_settings,
            frame: self.frame,
            samples: self.samples,
            temporal: None,
            adaptation_rate: 1.0,
        };
        let mut signals = self.moments.map_or_else(|| post.update_moments(device, &inputs), Ok)?;
        if self.aovs.gbuffer {
            gbuffer = post.resolve_gbuffer(device, &inputs)?;
            post.run_passes(device, Duration::MAX)?;
            output.albedo = device.read_rgb(gbuffer, GBuffer::ALBEDO);
            output.normal = device.read_rgb(gbuffer, GBuffer::NORMAL);
            for (albedo, emission) in output.albedo.iter_mut().zip(device.read_rgb(gbuffer, GBuffer::EMISSION)) {
                *albedo = [0, 1, 2].map(|channel| (albedo[channel] + emission[channel]).min(1.0));
            }
        }
        let denoiser = if post_settings.denoise { denoiser } else { None };
        if let Some(denoiser) = denoiser {
            let mut radiance = device.read_rgb(signals.color, 0);
            let size = inputs.frame.size();
            denoiser
                .denoise(
                    size,
                    [&mut radiance, &mut output.albedo, &mut output.normal],
                    self.context.pool.current_num_threads(),
                )
                .map_err(|reason| Error(format!("Open Image Denoise has failed: {reason}")))?;
            signals.color = PostProcessor::allocate(device, ("denoised elsewhere", 0), size, 3)?;
            device.write_rgb(signals.color, &radiance);
        }
        let color = post.reconstruct(device, &inputs, signals, gbuffer, denoiser.is_some())?;
        let color = post.bloom_and_tone_map(device, &inputs, color, gbuffer)?;
        post.run_passes(device, Duration::MAX)?;
        output.alpha = post.alpha.map_or(Vec::new(), |alpha| device.plane(alpha, 0).into());
        if self.aovs.radiance {
            output.radiance = device.read_rgb(color, 0);
        } else {
            output.display = vec![0; pixels];
            PostProcessor::read_back(device, color)?.copy_to(&mut output.display)?;
        }
        Ok(output)
    }
}
