//! Fixes light and shadow leaks in texels that touch [walls](crate::occluders).

use crate::grid::{Texel, TexelGrid};
use crate::raster::NEIGHBOUR_OFFSETS;
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, luminance, splat};

/// A texel this many times brighter than its neighbour behind a wall would visibly bleed into it.
const LEAK_RATIO: f32 = 24.0;
/// How far light is extended into buried regions, in texels.
const FILL_DEPTH: u32 = 3;

/// Fills each buried texel from its valid neighbours.
pub fn fill_buried(grid: &TexelGrid, mut light: Vec<Rgb>) -> Vec<Rgb> {
    let mut is_valid = Vec::from_iter(grid.texels.iter().map(|texel| !texel.anchor.is_buried));
    for _ in 0..FILL_DEPTH {
        let fill = |(index, texel): (usize, &Texel)| {
            let valid_neighbours = || {
                NEIGHBOUR_OFFSETS
                    .into_iter()
                    .filter_map(|step| grid.neighbour(texel, step))
                    .filter(|&other| is_valid[other])
            };
            valid_neighbours().next()?;
            // Weight by brightness: a black neighbour may itself be buried, too deeply to have been detected.
            let add = |(sum, total): (Rgb, f32), other: usize| {
                (sum + light[other] * luminance(light[other]).sqrt(), total + luminance(light[other]).sqrt())
            };
            let (sum, total) = valid_neighbours().fold((splat(0.0), f32::MIN_POSITIVE), add);
            let near_walls =
                valid_neighbours().filter(|&other| grid.texels[other].anchor.is_near_wall).map(|other| light[other]);
            Some((index, darken_if_leaking(sum / total, near_walls)))
        };
        let filled: Vec<_> =
            grid.texels.par_iter().enumerate().filter(|&(index, _)| !is_valid[index]).filter_map(fill).collect();
        for (index, value) in filled {
            light[index] = value;
            is_valid[index] = true;
        }
    }
    light
}

fn darken_if_leaking(value: Rgb, others: impl Iterator<Item = Rgb>) -> Rgb {
    let darkest = others.min_by(|a, b| luminance(*a).total_cmp(&luminance(*b)));
    darkest.filter(|&other| LEAK_RATIO * luminance(other) < luminance(value)).unwrap_or(value)
}

/// Bilinear filtering mixes the two sides of a wall that is thinner than a texel. This darkens the bright side, since a
/// little extra shadow there is less visible than light on the dark side.
pub fn stop_leaks(grid: &TexelGrid, light: &[Rgb]) -> Vec<Rgb> {
    let darken = |from: &[Rgb], is_candidate: &(dyn Fn(&Texel, [i32; 2], usize) -> bool + Sync)| {
        let darken_texel = |(texel, &value): (&Texel, &Rgb)| {
            if !texel.anchor.is_near_wall {
                return value;
            }
            let others = NEIGHBOUR_OFFSETS
                .into_iter()
                .filter_map(|step| grid.neighbour(texel, step).filter(|&other| is_candidate(texel, step, other)));
            darken_if_leaking(value, others.map(|other| from[other]))
        };
        grid.texels.par_iter().zip(from).map(darken_texel).collect::<Vec<_>>()
    };
    let is_exposed_near_wall =
        |other: usize| grid.texels[other].anchor.is_near_wall && !grid.texels[other].anchor.is_buried;
    let first_pass = darken(light, &|texel, step, other| {
        is_exposed_near_wall(other) && grid.connected_neighbour(texel, step).is_none()
    });
    // A texel inside such a wall that took the bright side's light hid the wall from its neighbours, so darken those
    // too.
    darken(&first_pass, &|_, _, other| {
        (grid.texels[other].anchor.is_moved || grid.texels[other].anchor.is_buried) && first_pass[other] != light[other]
    })
}
