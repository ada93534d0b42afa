use super::{DISTANT, LightSample};
use crate::NONE;
use crate::distribution::Distribution;
use crate::features::Feature;
use crate::math::*;
use crate::query::Primitive;
use crate::texture::{Map, Texture, Textures};
use core::f32::consts::{FRAC_1_PI, PI, TAU};
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SkyLook {
    /// The radiance, or what multiplies the texture.
    pub color: Rgb,
    /// An equirectangular image, or [`NONE`].
    pub texture: u32,
    /// About +Y, in turns.
    pub rotation: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sky {
    /// A [`Distribution`] over the image's rows, then one over each row's texels.
    pub totals: Buffer<u32>,
    pub look: SkyLook,
    /// The chance that the sky is the light chosen. If that is zero, `totals` may be empty.
    pub probability: f32,
}

impl Sky {
    /// The radiance from a direction, and the density with which lights are sampled there.
    #[inline(always)]
    pub fn evaluate(&self, textures: &Textures, direction: Vec3) -> (Rgb, f32) {
        if !Feature::SkyImage.is_on() || self.look.texture == NONE {
            return (self.look.color, 0.0);
        }
        let texture = textures.all.get(self.look.texture);
        let sin = sqrt(mad(direction.x, direction.x, direction.z * direction.z));
        let x = mad(atan2(direction.x, -direction.z), 1.0 / TAU, 0.5 + self.look.rotation);
        let (x, y) = (x - floor(x), atan2(sin, direction.y) * FRAC_1_PI);
        let mut pdf = 0.0;
        if self.probability > 0.0 {
            let column = ((x * texture.width as f32) as u32).min(texture.width - 1);
            let row = ((y * texture.height as f32) as u32).min(texture.height - 1);
            let chance = self.rows(&texture).probability(row) * self.columns(&texture, row).probability(column);
            pdf = div(self.probability * chance, solid_angle(&texture, sin));
        }
        (self.radiance(textures, &texture, x, y), pdf)
    }

    #[inline(always)]
    pub(super) fn sample(&self, textures: &Textures, random: [u32; 2]) -> Option<LightSample> {
        let texture = textures.all.get(self.look.texture);
        let row = self.rows(&texture).choose(random[0]);
        let column = self.columns(&texture, row.index).choose(random[1]);
        let x = div(column.index as f32 + column.remainder, texture.width as f32);
        let y = div(row.index as f32 + row.remainder, texture.height as f32);
        let (sin, cos) = sin_cos_turns(0.5 * y);
        let (east, north) = sin_cos_turns(x - 0.5 - self.look.rotation);
        let pdf = div(row.probability * column.probability, solid_angle(&texture, sin));
        Some(LightSample {
            direction: vec3(sin * east, cos, -sin * north),
            end: DISTANT,
            value: self.radiance(textures, &texture, x, y) * rcp(pdf),
            pdf,
            primitive: Primitive::NONE,
        })
    }

    #[inline(always)]
    fn radiance(&self, textures: &Textures, texture: &Texture, x: f32, y: f32) -> Rgb {
        // The image wraps around the horizon, but not from pole to pole.
        let edge = div(0.5, texture.height as f32);
        times(self.look.color, textures.bilinear(&Map::NONE, texture, 0, [x, clamp(y, edge, 1.0 - edge)]))
    }

    #[inline(always)]
    fn rows(&self, texture: &Texture) -> Distribution {
        Distribution { totals: self.totals, first: 0, count: texture.height }
    }

    #[inline(always)]
    fn columns(&self, texture: &Texture, row: u32) -> Distribution {
        Distribution {
            totals: self.totals,
            first: texture.height + 1 + row * (texture.width + 1),
            count: texture.width,
        }
    }
}

/// Of a texel, where the angle from the pole has the sine `sin`.
#[inline(always)]
fn solid_angle(texture: &Texture, sin: f32) -> f32 {
    div(TAU * PI * max(sin, 1e-6), texture.width as f32 * texture.height as f32)
}
