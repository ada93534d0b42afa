//! Builds height fields and their min-max pyramids (Tevs, Ihrke and Seidel 2008).

use super::ProceduralShape;
use crate::description::{ParamSet, shape};
use rayon::prelude::*;
use tandem_kernels::math::vec3;
use tandem_kernels::procedural::{Bounds, HeightField, ProceduralKind};
use tandem_kernels::sampler::{hash, to_unit_float};
use tandem_kernels::texture::noise;
use tandem_tiles::{ProceduralData, TextureData};

/// Relative padding of the height ranges, against rounding error.
const MARGIN: f32 = 1e-5;

/// Each pixel becomes a grid vertex, with its first channel as the height.
pub fn from_image(image: &TextureData) -> Result<ProceduralShape, String> {
    let max_side = HeightField::MAX_CELLS + 1;
    let size = [image.width, image.height];
    if size.iter().any(|side| !(2..=max_side).contains(side)) {
        return Err(format!("a height field needs from 2 to {max_side} pixels each way, not {}x{}", size[0], size[1]));
    }
    let heights = (0..image.texel_count()).into_par_iter().map(|index| image.texel(index).x).collect();
    Ok(with_heights(size.map(|side| side - 1), heights))
}

/// Fractal noise (fBm) normalised to `[0, 1]`. See [`shape::NOISE_PARAMS`].
pub fn from_noise(params: &ParamSet) -> ProceduralShape {
    let cells = params.integer(&shape::NOISE_CELLS);
    let hills = params.scalar(&shape::HILLS) as f32;
    let octaves = params.integer(&shape::OCTAVES);
    let seed = params.integer(&shape::SEED);
    let height = |index: u32| {
        let point = vec3((index % (cells + 1)) as f32, 0.0, (index / (cells + 1)) as f32) * (hills / cells as f32);
        let octave_offset = |octave: u32| vec3(0.0, 4096.0 * to_unit_float(hash(hash(seed) ^ octave)), 0.0);
        (0..octaves)
            .map(|octave| noise(point * (1 << octave) as f32 + octave_offset(octave), octave) / (1 << octave) as f32)
            .sum()
    };
    let mut heights: Vec<f32> = (0..(cells + 1).pow(2)).into_par_iter().map(height).collect();
    let [low, high] = min_max(heights.iter().map(|&height| [height; 2]));
    for height in &mut heights {
        *height = (*height - low) / (high - low).max(f32::MIN_POSITIVE);
    }
    with_heights([cells; 2], heights)
}

fn min_max(ranges: impl Iterator<Item = [f32; 2]>) -> [f32; 2] {
    ranges.fold([f32::MAX, f32::MIN], |total, range| [total[0].min(range[0]), total[1].max(range[1])])
}

/// `heights` has a value for each grid vertex. The min-max pyramid is appended to it, coarsest level first.
pub(super) fn with_heights([columns, rows]: [u32; 2], mut heights: Vec<f32>) -> ProceduralShape {
    let field = HeightField { columns, rows };
    let mut levels: Vec<Vec<[f32; 2]>> = Vec::new();
    for level in 1..=field.root_level() {
        let [columns, rows] = field.nodes(level);
        // A node of level 1 covers 3×3 vertices, and a node of any other level 2×2 nodes of the level below.
        let ([width, height], footprint) =
            if level == 1 { ([field.columns + 1, field.rows + 1], 3) } else { (field.nodes(level - 1), 2) };
        let child_range =
            |index: u32| levels.last().map_or_else(|| [heights[index as usize]; 2], |last| last[index as usize]);
        let node = |node: u32| {
            let left = node % columns * 2;
            let top = node / columns * 2;
            min_max(
                (top..height.min(top + footprint))
                    .flat_map(|z| (left..width.min(left + footprint)).map(move |x| z * width + x))
                    .map(child_range),
            )
        };
        levels.push((0..columns * rows).into_par_iter().map(node).collect());
    }
    let [low, high] = min_max(heights.iter().map(|&height| [height; 2]));
    let margin = MARGIN * (1.0 + low.abs().max(high.abs()));
    heights.extend(levels.iter().rev().flatten().flat_map(|&[low, high]| [low - margin, high + margin]));
    let bounds = Bounds { min: vec3(-0.5, low - margin, -0.5), max: vec3(0.5, high + margin, 0.5) };
    let data = ProceduralData::new(ProceduralKind::HeightField(field), bounds);
    ProceduralShape::new(ProceduralData { heights: heights.into(), ..data }, f64::from(columns * rows))
}
