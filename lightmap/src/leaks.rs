//! Mends the light of the texels that [walls](crate::walls) stand on.

use crate::grid::{NEIGHBOUR_OFFSETS, Texel, TexelGrid};
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, luminance, splat};

/// A texel that is so many times as bright as its neighbour behind a wall would show there.
const LEAK_RATIO: f32 = 24.0;
/// In texels: how far light is carried in under what buries them.
const FILL_DEPTH: u32 = 3;

/// Each buried one gets the light of those around it.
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
            // By their brightness, since one that is black may be buried too deep for that to have been seen.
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
        filled.into_iter().for_each(|(index, value)| (light[index], is_valid[index]) = (value, true));
    }
    light
}

fn darken_if_leaking(value: Rgb, others: impl Iterator<Item = Rgb>) -> Rgb {
    let darkest = others.min_by(|a, b| luminance(*a).total_cmp(&luminance(*b)));
    darkest.filter(|&other| LEAK_RATIO * luminance(other) < luminance(value)).unwrap_or(value)
}

/// A wall that is thinner than a texel has neighbours on its two sides, and filtering mixes them. A little too much shadow
/// on the bright side shows less than light on the dark one.
pub fn stop_leaks(grid: &TexelGrid, light: &[Rgb]) -> Vec<Rgb> {
    let darken = |from: &[Rgb], is_candidate: &(dyn Fn(&Texel, [i32; 2], usize) -> bool + Sync)| {
        let darken_texel = |(texel, &value): (&Texel, &Rgb)| {
            let offsets = NEIGHBOUR_OFFSETS.into_iter().filter(|_| texel.anchor.is_near_wall);
            let others = offsets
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
    // A texel within such a wall that has got the light of its bright side has hidden the wall from its neighbours.
    darken(&first_pass, &|_, _, other| {
        (grid.texels[other].anchor.is_moved || grid.texels[other].anchor.is_buried) && first_pass[other] != light[other]
    })
}
