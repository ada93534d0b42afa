//! Blurs an environment map, for use as a background.

use std::f32::consts::PI;
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

/// The result has this many texels for each standard deviation, so that its bilinear filter does not show.
const TEXELS_PER_SIGMA: f32 = 3.0;
const MAX_HEIGHT: f32 = 1024.0;

/// A separable Gaussian, whose full width at half its height is `degrees`. Along a row it widens towards the poles.
pub fn blurred(image: &TextureData, degrees: f32) -> TextureData {
    let sigma = degrees.to_radians() / 2.355;
    let height = (TEXELS_PER_SIGMA * PI / sigma).clamp(64.0, MAX_HEIGHT) as u32;
    let mut source = image.clone();
    while source.height > 2 * height && source.width > 1 {
        source = source.downsampled();
    }

    // Reads `count` texels, which span `angle`, around the position `fraction` of the way along them.
    let convolve = |fraction: f32, count: u32, angle: f32, texel: &dyn Fn(i32) -> Rgb| {
        let centre = fraction * count as f32 - 0.5;
        let texel_sigma = (sigma * count as f32 / angle).clamp(0.5, count as f32);
        let reach = (3.0 * texel_sigma).min(0.5 * count as f32 + 1.0);
        let mut sum = splat(0.0);
        let mut total_weight = 0.0;
        for index in (centre - reach).ceil() as i32..=(centre + reach) as i32 {
            let weight = (-0.5 * ((index as f32 - centre) / texel_sigma).powi(2)).exp();
            sum += weight * texel(index);
            total_weight += weight;
        }
        sum / total_weight
    };
    let latitude = |row: u32| (row as f32 + 0.5) / height as f32;
    let columns = TextureData::from_fn([source.width, height], Format::Float, |x, y| {
        let texel = |row: i32| {
            source.texel(row.clamp(0, source.height as i32 - 1) as usize * source.width as usize + x as usize)
        };
        convolve(latitude(y), source.height, PI, &texel)
    });
    let width = if source.width == 1 { 1 } else { 2 * height };
    TextureData::from_fn([width, height], Format::Float, |x, y| {
        let texel = |column: i32| {
            columns.texel((y * columns.width) as usize + column.rem_euclid(columns.width as i32) as usize)
        };
        convolve((x as f32 + 0.5) / width as f32, columns.width, 2.0 * PI * (PI * latitude(y)).sin(), &texel)
    })
}
