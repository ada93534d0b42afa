//! Height fields.

use rayon::prelude::*;
use tandem_kernels::figure::{Bounds, HeightField, Kind};
use tandem_kernels::math::vec3;
use tandem_kernels::sampler::{hash, unit};
use tandem_kernels::texture::noise;
use tandem_tiles::{FigureData, TextureData};

/// Around its heights, for rounding.
const MARGIN: f32 = 1e-5;

/// Each pixel is a corner, at the height of its first channel.
pub fn from_image(image: &TextureData) -> Result<FigureData, String> {
    let (most, size) = (HeightField::MOST_CELLS + 1, [image.width, image.height]);
    if size.iter().any(|side| !(2..=most).contains(side)) {
        return Err(format!("a height field needs from 2 to {most} pixels each way, not {}x{}", size[0], size[1]));
    }
    let heights = (0..image.texel_count()).into_par_iter().map(|at| image.texel(at).x).collect();
    Ok(with_pyramid(HeightField { columns: size[0] - 1, rows: size[1] - 1 }, heights))
}

/// From 0 to 1, with about so many `hills` across.
pub fn from_noise(cells: u32, hills: f32, octaves: u32, seed: u32) -> FigureData {
    let height = |at: u32| {
        let point = vec3((at % (cells + 1)) as f32, 0.0, (at / (cells + 1)) as f32) * (hills / cells as f32);
        let layer = |octave: u32| vec3(0.0, 4096.0 * unit(hash(hash(seed) ^ octave)), 0.0);
        (0..octaves)
            .map(|octave| noise(point * (1 << octave) as f32 + layer(octave), octave) / (1 << octave) as f32)
            .sum()
    };
    let mut heights: Vec<f32> = (0..(cells + 1).pow(2)).into_par_iter().map(height).collect();
    let [low, high] = range(heights.iter().map(|&height| [height; 2]));
    heights.iter_mut().for_each(|height| *height = (*height - low) / (high - low).max(f32::MIN_POSITIVE));
    with_pyramid(HeightField { columns: cells, rows: cells }, heights)
}

fn range(ranges: impl Iterator<Item = [f32; 2]>) -> [f32; 2] {
    ranges.fold([f32::MAX, f32::MIN], |all, own| [all[0].min(own[0]), all[1].max(own[1])])
}

fn with_pyramid(field: HeightField, mut heights: Vec<f32>) -> FigureData {
    let mut levels: Vec<Vec<[f32; 2]>> = Vec::new();
    for level in 1..=field.top() {
        let [columns, rows] = field.nodes(level);
        // The first level is made of three corners each way, and the others of two nodes.
        let ([width, height], reach) =
            if level == 1 { ([field.columns + 1, field.rows + 1], 3) } else { (field.nodes(level - 1), 2) };
        let below = |at: u32| levels.last().map_or_else(|| [heights[at as usize]; 2], |last| last[at as usize]);
        let node = |node: u32| {
            let (left, near) = (node % columns * 2, node / columns * 2);
            range(
                (near..height.min(near + reach))
                    .flat_map(|z| (left..width.min(left + reach)).map(move |x| z * width + x))
                    .map(below),
            )
        };
        levels.push((0..columns * rows).into_par_iter().map(node).collect());
    }
    let [low, high] = range(heights.iter().map(|&height| [height; 2]));
    let margin = MARGIN * (1.0 + low.abs().max(high.abs()));
    heights.extend(levels.iter().rev().flatten().flat_map(|&[low, high]| [low - margin, high + margin]));
    let bounds = Bounds { min: vec3(-0.5, low - margin, -0.5), max: vec3(0.5, high + margin, 0.5) };
    FigureData { heights: heights.into(), ..FigureData::new(Kind::HeightField(field), bounds) }
}
