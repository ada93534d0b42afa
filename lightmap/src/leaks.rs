//! Mends the light of the texels that [walls](crate::walls) stand on.

use crate::grid::{AROUND, Grid, Texel};
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, luminance, splat};

/// A texel that is so many times as bright as its neighbour behind a wall would show there.
const LEAK: f32 = 24.0;
/// In texels: how far light is carried in under what buries them.
const FILL_DEPTH: u32 = 3;

/// Each buried one gets the light of those around it.
pub fn fill_buried(grid: &Grid, mut light: Vec<Rgb>) -> Vec<Rgb> {
    let mut is_known = Vec::from_iter(grid.texels.iter().map(|texel| !texel.anchor.is_buried));
    for _ in 0..FILL_DEPTH {
        let fill = |(own, texel): (usize, &Texel)| {
            let known = || AROUND.into_iter().filter_map(|step| grid.beside(texel, step)).filter(|&it| is_known[it]);
            known().next()?;
            // By their brightness, since one that is black may be buried too deep for that to have been seen.
            let add = |(sum, total): (Rgb, f32), it: usize| {
                (sum + light[it] * luminance(light[it]).sqrt(), total + luminance(light[it]).sqrt())
            };
            let (sum, total) = known().fold((splat(0.0), f32::MIN_POSITIVE), add);
            let beside_walls = known().filter(|&it| grid.texels[it].anchor.is_near_wall).map(|it| light[it]);
            Some((own, unless_it_leaks(sum / total, beside_walls)))
        };
        let filled: Vec<_> =
            grid.texels.par_iter().enumerate().filter(|&(own, _)| !is_known[own]).filter_map(fill).collect();
        filled.into_iter().for_each(|(own, value)| (light[own], is_known[own]) = (value, true));
    }
    light
}

fn unless_it_leaks(own: Rgb, others: impl Iterator<Item = Rgb>) -> Rgb {
    let darkest = others.min_by(|a, b| luminance(*a).total_cmp(&luminance(*b)));
    darkest.filter(|&other| LEAK * luminance(other) < luminance(own)).unwrap_or(own)
}

/// A wall that is thinner than a texel has neighbours on its two sides, and filtering mixes them. A little too much shadow
/// on the bright side shows less than light on the dark one.
pub fn stop_leaks(grid: &Grid, light: &[Rgb]) -> Vec<Rgb> {
    let darken = |from: &[Rgb], counts: &(dyn Fn(&Texel, [i32; 2], usize) -> bool + Sync)| {
        let darkened = |(texel, &own): (&Texel, &Rgb)| {
            let around = AROUND.into_iter().filter(|_| texel.anchor.is_near_wall);
            let others = around.filter_map(|step| grid.beside(texel, step).filter(|&it| counts(texel, step, it)));
            unless_it_leaks(own, others.map(|it| from[it]))
        };
        grid.texels.par_iter().zip(from).map(darkened).collect::<Vec<_>>()
    };
    let is_open_by_wall = |it: usize| grid.texels[it].anchor.is_near_wall && !grid.texels[it].anchor.is_buried;
    let once = darken(light, &|texel, step, it| is_open_by_wall(it) && grid.reach(texel, step).is_none());
    // A texel within such a wall that has got the light of its bright side has hidden the wall from its neighbours.
    darken(&once, &|_, _, it| {
        (grid.texels[it].anchor.is_moved || grid.texels[it].anchor.is_buried) && once[it] != light[it]
    })
}
