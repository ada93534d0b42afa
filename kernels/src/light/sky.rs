//! The sky: a constant colour, or an importance-sampled environment map.

use super::{DISTANT, LightSample};
use crate::NONE;
use crate::distribution::DiscreteDistribution;
use crate::features::Feature;
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::texture::{Texture, TextureMap, Textures};
use bytemuck::Zeroable;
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
    /// A blurred copy for the background, or else the same texture.
    pub blurred_texture: u32,
    /// Rotation about +Y, in turns.
    pub rotation: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sky<'a> {
    /// The marginal CDF over the image's rows, then each row's conditional CDF over its texels.
    pub cdf: Buffer<'a, u32>,
    pub settings: SkySettings,
    /// Probability that light sampling picks the sky. If it is zero, `cdf` may be empty.
    pub probability: f32,
}

/// A sampled point of the sky's image, in `[0, 1]^2`.
#[derive(Clone, Copy, Zeroable)]
pub struct SkyPoint {
    x: f32,
    y: f32,
    texel_probability: f32,
}

impl Sky<'_> {
    /// The sky as the background shows it with [`Frame::BACKGROUND_BLUR`](crate::frame::Frame::BACKGROUND_BLUR). It is never
    /// sampled.
    #[inline(always)]
    pub(crate) fn blurred(self) -> Self {
        Self {
            settings: SkySettings { texture: self.settings.blurred_texture, ..self.settings },
            probability: 0.0,
            ..self
        }
    }

    /// A direction's point in the image, and the sine of its polar angle.
    #[inline(always)]
    fn project(&self, direction: Vec3) -> ([f32; 2], f32) {
        let sin_theta = sqrt(mad(direction.x, direction.x, direction.z * direction.z));
        let x = mad(atan2(direction.x, -direction.z), 1.0 / TAU, 0.5 + self.settings.rotation);
        ([x - floor(x), atan2(sin_theta, direction.y) * FRAC_1_PI], sin_theta)
    }

    /// Prefetches what [`Self::evaluate`] reads.
    #[inline(always)]
    pub fn prefetch(&self, textures: &Textures, direction: Vec3) {
        if self.settings.texture != NONE {
            let texture = textures.all.get(self.settings.texture);
            let (point, _) = self.project(direction);
            let [column, row] = texel_at(&texture, point);
            self.cdf.prefetch(self.conditional(&texture, row).first + column);
            texture.prefetch(point);
        }
    }

    /// The radiance from a direction, and its light sampling pdf: `P(sky) * P(texel) / texel solid angle`.
    #[inline(always)]
    pub fn evaluate(&self, textures: &Textures, direction: Vec3) -> (Rgb, f32) {
        if !Feature::EnvironmentMap.is_on() || self.settings.texture == NONE {
            return (self.settings.color, 0.0);
        }
        let texture = textures.all.get(self.settings.texture);
        let ([x, y], sin_theta) = self.project(direction);
        let mut pdf = 0.0;
        if self.probability > 0.0 {
            let [column, row] = texel_at(&texture, [x, y]);
            let texel_probability =
                self.marginal(&texture).probability(row) * self.conditional(&texture, row).probability(column);
            pdf = div(self.probability * texel_probability, texel_solid_angle(&texture, sin_theta));
        }
        (self.radiance(textures, &texture, x, y), pdf)
    }

    /// Samples the first `len` of `N` points, each from a pair of random numbers, and prefetches their texels.
    #[inline(always)]
    pub fn sample_points<const N: usize>(
        &self,
        textures: &Textures,
        [for_rows, for_columns]: &[[u32; N]; 2],
        len: usize,
    ) -> [SkyPoint; N] {
        let texture = textures.all.get(self.settings.texture);
        let len = len.min(N);
        let mut rows = [0; N];
        self.marginal(&texture).search(&mut rows[..len], for_rows);
        let mut positions = rows.map(|row| self.conditional(&texture, row).first);
        self.conditional(&texture, 0).search(&mut positions[..len], for_columns);

        let mut points = [SkyPoint::zeroed(); N];
        for index in 0..len {
            let row = self.marginal(&texture).sample_at(rows[index], for_rows[index]);
            let column = self.conditional(&texture, row.index).sample_at(positions[index], for_columns[index]);
            let x = div(column.index as f32 + column.u_remapped, texture.width as f32);
            let y = div(row.index as f32 + row.u_remapped, texture.height as f32);
            texture.prefetch([x, y]);
            points[index] = SkyPoint { x, y, texel_probability: row.probability * column.probability };
        }
        points
    }

    #[inline(always)]
    pub(crate) fn sample_at(&self, textures: &Textures, SkyPoint { x, y, texel_probability }: SkyPoint) -> LightSample {
        let texture = textures.all.get(self.settings.texture);
        let (sin_theta, cos_theta) = sin_cos_turns(0.5 * y);
        let (sin_phi, cos_phi) = sin_cos_turns(x - 0.5 - self.settings.rotation);
        let pdf = div(texel_probability, texel_solid_angle(&texture, sin_theta));
        LightSample {
            direction: vec3(sin_theta * sin_phi, cos_theta, -sin_theta * cos_phi),
            end: DISTANT,
            value: self.radiance(textures, &texture, x, y) * rcp(pdf),
            pdf,
            primitive: PrimitiveId::NONE,
        }
    }

    #[inline(always)]
    fn radiance(&self, textures: &Textures, texture: &Texture, x: f32, y: f32) -> Rgb {
        // Wrap in longitude, but clamp at the poles.
        let half_texel = div(0.5, texture.height as f32);
        mul(
            self.settings.color,
            textures.bilinear(&TextureMap::NONE, texture, 0, [x, clamp(y, half_texel, 1.0 - half_texel)]),
        )
    }

    #[inline(always)]
    fn marginal(&self, texture: &Texture) -> DiscreteDistribution<'_> {
        DiscreteDistribution { cdf: self.cdf, first: 0, count: texture.height }
    }

    #[inline(always)]
    fn conditional(&self, texture: &Texture, row: u32) -> DiscreteDistribution<'_> {
        DiscreteDistribution {
            cdf: self.cdf,
            first: texture.height + 1 + row * (texture.width + 1),
            count: texture.width,
        }
    }
}

#[inline(always)]
fn texel_at(texture: &Texture, [x, y]: [f32; 2]) -> [u32; 2] {
    [floor_index(x * texture.width as f32, texture.width), floor_index(y * texture.height as f32, texture.height)]
}

/// `2 pi^2 sin(theta) / (width * height)`.
#[inline(always)]
fn texel_solid_angle(texture: &Texture, sin_theta: f32) -> f32 {
    div(TAU * PI * max(sin_theta, 1e-6), texture.width as f32 * texture.height as f32)
}
