//! The sky: a constant colour, or an importance-sampled environment map.
//!
//! A texel is picked by its luminance above a threshold, and a point around it by a tent filter. The pdf is then bilinear
//! in the same texels as the radiance, so a sun that is only a few texels wide adds no noise.

use super::{DISTANT, LightSample};
use crate::NONE;
use crate::distribution::{DiscreteDistribution, DiscreteSample};
use crate::features::Feature;
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::texture::{Texture, Textures, neighbours};
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::{FRAC_1_PI, PI, TAU};
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SkySettings {
    /// The radiance, or a multiplier for the texture.
    pub color: Rgb,
    /// An equirectangular image, or [`NONE`].
    pub texture: u32,
    /// The image for the background: a blurred copy, a separate one, or else the same texture.
    pub blurred_texture: u32,
    /// Rotation about +Y, in turns.
    pub rotation: f32,
    /// The texture is sampled by its luminance above this.
    pub threshold: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sky<'a> {
    /// The marginal CDF over the image's columns, then each column's conditional CDF over its texels. Then for each row,
    /// as an `f32`, the probability of one of its texels per unit of luminance above the threshold.
    pub cdf: Buffer<'a, u32>,
    pub settings: SkySettings,
    /// Probability that light sampling picks the sky. If it is zero, `cdf` may be empty.
    pub probability: f32,
}

/// A sampled point of the sky's image, in `[0, 1]^2`.
pub type SkyPoint = [f32; 2];

/// A direction's point in the sky's image, and the sine of its polar angle.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SkyLocation {
    point: SkyPoint,
    sin_theta: f32,
}

impl Sky<'_> {
    /// The sky as the background shows it with [`Frame::BACKGROUND_BLUR`](crate::frame::Frame::BACKGROUND_BLUR). It is never
    /// sampled.
    #[inline(always)]
    pub(crate) fn blurred(self) -> Self {
        Self { settings: SkySettings { texture: self.settings.blurred_texture, ..self.settings }, ..self.unsampled() }
    }

    /// The sky for a ray that needs no MIS. Its pdf is 0.
    #[inline(always)]
    pub(crate) fn unsampled(self) -> Self {
        Self { probability: 0.0, ..self }
    }

    #[inline(always)]
    pub fn has_image(&self) -> bool {
        Feature::EnvironmentMap.is_on() && self.settings.texture != NONE
    }

    /// Pure arithmetic, which a CPU vectorises.
    #[inline(always)]
    pub fn locate(&self, direction: Vec3) -> SkyLocation {
        let sin_theta = sqrt(mad(direction.x, direction.x, direction.z * direction.z));
        let x = mad(atan2(direction.x, -direction.z), 1.0 / TAU, 0.5 + self.settings.rotation);
        SkyLocation { point: [x - floor(x), atan2(sin_theta, direction.y) * FRAC_1_PI], sin_theta }
    }

    /// Prefetches what [`Self::evaluate`] reads. The sky must have an image.
    #[inline(always)]
    pub fn prefetch(&self, textures: &Textures, SkyLocation { point, .. }: SkyLocation) {
        textures.all.get(self.settings.texture).prefetch(point);
    }

    /// The radiance from a direction, and its light sampling pdf.
    #[inline(always)]
    pub fn evaluate(&self, textures: &Textures, location: SkyLocation) -> (Rgb, f32) {
        if !self.has_image() {
            return (self.settings.color, 0.0);
        }
        let (radiance, pdf) = self.look_up(textures, location);
        (radiance, self.probability * pdf)
    }

    /// The radiance, and the pdf given that the sky is picked: `P(texel) / texel solid angle`, filtered.
    #[inline(always)]
    fn look_up(&self, textures: &Textures, SkyLocation { point: [x, y], sin_theta }: SkyLocation) -> (Rgb, f32) {
        let texture = textures.all.get(self.settings.texture);
        // Wrap in longitude, but clamp at the poles.
        let half_texel = div(0.5, texture.height as f32);
        let (left, right, across) = neighbours(x, texture.width);
        let (top, bottom, down) = neighbours(clamp(y, half_texel, 1.0 - half_texel), texture.height);
        let mut radiance = splat(0.0);
        let mut probability = 0.0;
        for (row, weight) in [(top, 1.0 - down), (bottom, down)] {
            let first = textures.texel::<false>(&texture, row * texture.width + left);
            let second = textures.texel::<false>(&texture, row * texture.width + right);
            radiance = scale_add(lerp(first, second, across), weight, radiance);
            if self.probability > 0.0 {
                let excess = |texel: Rgb| max(luminance(texel) - self.settings.threshold, 0.0);
                let scale = f32::from_bits(self.cdf.get(self.cdf.len() - texture.height + row));
                probability = mad(mix(excess(first), excess(second), across), weight * scale, probability);
            }
        }
        (mul(self.settings.color, radiance), div(probability, texel_solid_angle(&texture, sin_theta)))
    }

    /// Samples the first `len` of `N` points, each from a pair of random numbers, and prefetches their texels.
    #[inline(always)]
    pub fn sample_points<const N: usize>(
        &self,
        textures: &Textures,
        [for_columns, for_rows]: &[[u32; N]; 2],
        len: usize,
    ) -> [SkyPoint; N] {
        let texture = textures.all.get(self.settings.texture);
        let len = len.min(N);
        let mut columns = [0; N];
        self.marginal(&texture).search(&mut columns[..len], for_columns);
        let mut positions = columns.map(|column| self.conditional(&texture, column).first);
        self.conditional(&texture, 0).search(&mut positions[..len], for_rows);

        let mut points = [[0.0; 2]; N];
        for index in 0..len {
            let column = self.marginal(&texture).sample_at(columns[index], for_columns[index]);
            let row = self.conditional(&texture, column.index).sample_at(positions[index], for_rows[index]);
            let jittered = |sample: DiscreteSample| sample.index as i32 as f32 + 0.5 + warp::tent(sample.u_remapped);
            let x = div(jittered(column), texture.width as f32);
            // What falls beyond a pole is mirrored back, which matches the clamped lookup.
            let y = 1.0 - (1.0 - div(jittered(row), texture.height as f32).abs()).abs();
            texture.prefetch([x, y]);
            points[index] = [x, y];
        }
        points
    }

    #[inline(always)]
    pub(crate) fn sample_at(&self, textures: &Textures, point @ [x, y]: SkyPoint) -> LightSample {
        let (sin_theta, cos_theta) = sin_cos_turns(0.5 * y);
        let (sin_phi, cos_phi) = sin_cos_turns(x - 0.5 - self.settings.rotation);
        let (radiance, pdf) = self.look_up(textures, SkyLocation { point, sin_theta });
        LightSample {
            direction: vec3(sin_theta * sin_phi, cos_theta, -sin_theta * cos_phi),
            end: DISTANT,
            value: select(pdf > 0.0, radiance * rcp(pdf), splat(0.0)),
            pdf,
            primitive: PrimitiveId::NONE,
        }
    }

    #[inline(always)]
    fn marginal(&self, texture: &Texture) -> DiscreteDistribution<'_> {
        DiscreteDistribution { cdf: self.cdf, first: 0, count: texture.width }
    }

    #[inline(always)]
    fn conditional(&self, texture: &Texture, column: u32) -> DiscreteDistribution<'_> {
        DiscreteDistribution {
            cdf: self.cdf,
            first: texture.width + 1 + column * (texture.height + 1),
            count: texture.height,
        }
    }
}

/// `2 pi^2 sin(theta) / (width * height)`.
#[inline(always)]
fn texel_solid_angle(texture: &Texture, sin_theta: f32) -> f32 {
    div(TAU * PI * max(sin_theta, 1e-6), texture.width as f32 * texture.height as f32)
}
