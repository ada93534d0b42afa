//! Tone maps a finished image to 16 bits, on the host.

use super::RenderOutput;
use rayon::prelude::*;
use tandem_kernels::tonemap::unpremultiply;
use tandem_tiles::{HostMemory, linear_to_srgb};

/// Pixels per parallel task.
const CHUNK: usize = 4096;

impl RenderOutput {
    /// The radiance as interleaved sRGB codes. Without an alpha channel, it is composited over black.
    ///
    /// It differs from `display` only in precision: the sRGB curve is exact, not a table, and nothing is dithered.
    pub fn to_16_bit(&self, has_alpha_channel: bool) -> Vec<u16> {
        let channels = if has_alpha_channel { 4 } else { 3 };
        let mut codes = vec![0; channels * self.radiance.len()];
        codes.par_chunks_mut(channels * CHUNK).enumerate().for_each(|(chunk, codes)| {
            let mut memory = HostMemory::default();
            // SAFETY: only the host reads `tone_mapper`, and `memory` outlives it.
            let Ok(tone_mapper) = unsafe { self.tone.bind(&mut memory) };
            for (index, pixel) in (chunk * CHUNK..).zip(codes.chunks_mut(channels)) {
                let coverage = self.alpha.get(index).copied().unwrap_or(1.0);
                let (color, alpha) = unpremultiply(self.radiance[index].into(), coverage, tone_mapper.gain);
                let graded =
                    tone_mapper.grade([[color.x], [color.y], [color.z]], |value| linear_to_srgb(value.min(1.0)));
                let scale = if has_alpha_channel { 1.0 } else { alpha };
                let values = graded.map(|[value]| value.min(1.0) * scale);
                for (code, value) in pixel.iter_mut().zip(values.into_iter().chain([alpha])) {
                    *code = (value * f32::from(u16::MAX)).round() as u16;
                }
            }
        });
        codes
    }
}
