//! Exchanges images with a denoiser that works in host memory.

use super::Pipeline;
use crate::error::Error;
use crate::post::{DenoiserInputs, PostInputs, PostProcessor, Surfaces};
use std::time::Duration;
use tandem_kernels::post::{GBuffer, Image};
use tandem_tiles::{PostDevice, TracerError};

type Pixels = Vec<[f32; 3]>;

/// Added to both terms of a ratio of albedos, so that it does not amplify the noise of nearly black pixels.
const ALBEDO_BIAS: f32 = 0.05;

/// Interleaves three planes of one of the device's images.
fn read_rgb(device: &mut dyn PostDevice, image: Image, first_plane: usize) -> Result<Pixels, TracerError> {
    let mut plane = vec![0.0; image.width as usize * image.height as usize];
    let mut pixels = vec![[0.0; 3]; plane.len()];
    for channel in 0..3 {
        // SAFETY: the callers' images are the device's own, and have these planes.
        unsafe { device.read_floats(image.skip_planes(first_plane + channel).start, &mut plane)? };
        for (pixel, &value) in pixels.iter_mut().zip(&plane) {
            pixel[channel] = value;
        }
    }
    Ok(pixels)
}

/// Denoisers expect emission to count as albedo.
pub(super) fn add_emission(albedo: &mut [[f32; 3]], emission: &[[f32; 3]]) {
    for (albedo, emission) in albedo.iter_mut().zip(emission) {
        *albedo = [0, 1, 2].map(|channel| (albedo[channel] + emission[channel]).min(1.0));
    }
}

impl Pipeline {
    /// Runs the queued passes, and copies out what the denoiser takes.
    pub(super) fn read_denoiser_inputs(
        &mut self,
        color: Image,
        surfaces: Surfaces,
    ) -> Result<Option<DenoiserInputs>, Error> {
        self.run_passes(Duration::MAX)?;
        self.with_post_device(|_, device| {
            let mut color = read_rgb(device, color, 0)?;
            let mut albedo = read_rgb(device, surfaces.detail, GBuffer::ALBEDO)?;
            let emission = read_rgb(device, surfaces.detail, GBuffer::EMISSION)?;
            if surfaces.has_detail() {
                // As if the samples had had the detail's albedo and emission.
                let own_albedo = read_rgb(device, surfaces.gbuffer, GBuffer::ALBEDO)?;
                let own_emission = read_rgb(device, surfaces.gbuffer, GBuffer::EMISSION)?;
                for (index, value) in color.as_flattened_mut().iter_mut().enumerate() {
                    let of = |pixels: &Pixels| pixels.as_flattened()[index];
                    let reflected = (*value - of(&own_emission)).max(0.0);
                    let albedo_ratio = (of(&albedo) + ALBEDO_BIAS) / (of(&own_albedo) + ALBEDO_BIAS);
                    *value = reflected * albedo_ratio + of(&emission);
                }
            }
            add_emission(&mut albedo, &emission);
            let normal = read_rgb(device, surfaces.detail, GBuffer::NORMAL)?;
            Ok(DenoiserInputs { size: [surfaces.detail.width, surfaces.detail.height], color, albedo, normal })
        })
    }

    /// The latest moments' inputs for a denoiser that runs apart from the pipeline. If the G-buffer is no longer traced,
    /// the albedo and the normal are those of `earlier`. No passes may be queued but those of the moments.
    pub fn export_for_denoiser(
        &mut self,
        inputs: &PostInputs,
        earlier: Option<DenoiserInputs>,
    ) -> Result<Option<DenoiserInputs>, Error> {
        self.check_inputs(inputs);
        let Some(signals) = self.signals else { return Ok(None) };
        if !inputs.reads_gbuffer() {
            let Some(earlier) = earlier else { return Ok(None) };
            self.run_passes(Duration::MAX)?;
            let color = self.with_post_device(|_, device| read_rgb(device, signals.color, 0))?;
            return Ok(color.map(|color| DenoiserInputs { color, ..earlier }));
        }
        let surfaces = self.with_post_device(|post, device| {
            let surfaces = post.resolve_surfaces(device, inputs)?;
            post.blur_defocused(device, inputs, surfaces)
        })?;
        let Some(surfaces) = surfaces else { return Ok(None) };
        self.read_denoiser_inputs(signals.color, surfaces)
    }

    /// Copies a denoised image of the film's size to the device that has the film.
    pub(super) fn import_denoised(&mut self, pixels: &[[f32; 3]]) -> Result<Option<Image>, Error> {
        let size = self.size;
        assert_eq!(pixels.len(), size[0] as usize * size[1] as usize);
        self.with_post_device(|_, device| {
            let image = PostProcessor::allocate(device, ("externally denoised", 0), size, 3)?;
            for channel in 0..3 {
                let plane = Vec::from_iter(pixels.iter().map(|pixel| pixel[channel]));
                // SAFETY: the image has just been allocated with this plane, at this size.
                unsafe { device.write_floats(&plane, image.skip_planes(channel).start)? };
            }
            Ok(image)
        })
    }
}
