//! Steadies a denoised sequence: blends each frame's illumination with that of the frames before, wherever they differ
//! by no more than noise.

use super::{GBuffer, Image, Moments, PixelKernel, Reproject, unrolled};
use crate::math::*;

/// A denoised frame, and the history that it may be blended with.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FramePair {
    pub color: Image,
    pub gbuffer: Image,
    /// Output of [`Reproject`], whose sample counts are counts of frames.
    pub reprojected: Image,
}

impl FramePair {
    const HISTORY: usize = Reproject::PARTS[0];

    /// The frame's illumination, the history's, and the history's length.
    #[inline(always)]
    fn read(&self, pixel: [i32; 2]) -> (Rgb, Rgb, f32) {
        let albedo = GBuffer::safe_albedo(&self.gbuffer, pixel);
        let reflected = self.color.get_vec3(0, pixel) - self.gbuffer.get_vec3(GBuffer::EMISSION, pixel);
        (
            vec3(div(reflected.x, albedo.x), div(reflected.y, albedo.y), div(reflected.z, albedo.z)),
            self.reprojected.get_vec3(Self::HISTORY, pixel),
            self.reprojected.get(Self::HISTORY + Moments::SAMPLES, pixel),
        )
    }
}

/// Outputs the change since the history in luminance and in red minus blue, and the variance of the frame's luminance
/// before it was denoised.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FrameChange {
    pub frames: FramePair,
    /// A [`TemporalGradient`](super::TemporalGradient) of the noisy illumination, without a history.
    pub noise: Image,
}

impl PixelKernel<3> for FrameChange {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let (light, history, length) = self.frames.read(pixel);
        let change = (light - history) * f32::from(length > 0.0);
        [luminance(change), 0.25 * (change.x - change.z), self.noise.get(1, pixel)]
    }
}

/// Outputs the blended radiance (planes 0-2), then the next frame's history: its illumination and its length.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlendFrames {
    pub frames: FramePair,
    /// The [`FrameChange`], then its [`PoolGradient`](super::PoolGradient)s over larger and larger areas.
    pub pools: [Image; 4],
    /// For each pool: the variance of one pixel over the squared change at which the history starts to be dropped. At twice
    /// that change, none is left.
    pub sensitivities: [f32; 4],
    /// Max frames of history where nothing moves, and elsewhere. Each reprojection blurs the light a little.
    pub max_frames: [f32; 2],
}

impl BlendFrames {
    pub const HISTORY: usize = 3;
    /// Motion of this many pixels per frame counts in full.
    const FULL_MOTION: f32 = 0.25;
}

impl PixelKernel<7> for BlendFrames {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 7] {
        let FramePair { gbuffer, reprojected, .. } = &self.frames;
        let mut excess = 0.0;
        unrolled!(pool in [0, 1, 2, 3], [0 1 2 3] => {
            let change = self.pools[pool].get_vec3(0, pixel);
            // A single pixel's variance is too uncertain.
            let variance = self.pools[if pool == 0 { 1 } else { pool }].get(2, pixel);
            let squared_change = max(change.x * change.x, change.y * change.y);
            excess = max(div(self.sensitivities[pool] * squared_change, max(variance, 1e-30)), excess);
        });
        let confidence = clamp(2.0 - sqrt(excess), 0.0, 1.0);

        let motion_along = |axis: usize| reprojected.get(Reproject::MOTION + axis, pixel).abs() * gbuffer.size()[axis];
        let motion = min((motion_along(0) + motion_along(1)) * (1.0 / Self::FULL_MOTION), 1.0);
        // Reflections do not quite follow the motion vectors.
        let moving_limit = self.max_frames[1] * mad(-0.75, gbuffer.get(GBuffer::SPECULAR, pixel), 1.0);
        let (light, history, length) = self.frames.read(pixel);
        let length = 1.0 + min(length, mix(self.max_frames[0], moving_limit, motion) * confidence * confidence);
        let light = lerp(history, light, rcp(length));
        let color = mul(light, GBuffer::safe_albedo(gbuffer, pixel)) + gbuffer.get_vec3(GBuffer::EMISSION, pixel);
        [max(color.x, 0.0), max(color.y, 0.0), max(color.z, 0.0), light.x, light.y, light.z, length]
    }
}
