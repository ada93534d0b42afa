//! Makes the two sides of each seam agree under bilinear filtering, with the least change to the texels: after Iwanicki,
//! "Lighting Technology of The Last of Us" (2013).

use crate::grid::Grid;
use crate::level::Object;
use crate::{Layout, Level};
use nalgebra::Vector2;
use rayon::prelude::*;
use tandem_kernels::NONE;

/// Where shading normals part by more than about 4°, a step in the light is right.
const SMOOTH_COSINE: f32 = 0.9975;
const SAMPLES_IN_A_TEXEL: f32 = 4.0;
/// What a step along one texel of a seam costs, and what changing a texel does that no face covers, beside 1 for a whole one.
const STIFFNESS: f32 = 1500.0;
const LEAST_COST: f32 = 0.1;
/// A step of much more than this share of the light is left: there the light itself changes within a texel.
const TRUE_STEP: f64 = 0.3;
/// A texel gives way no more readily than one that is so many times as bright.
const MOST_SCALE: f64 = 2.0;
const MOST_ITERATIONS: u32 = 100;

/// At one point of a seam: the texels of one side, and those of the other with negative weights.
struct Stitch {
    taps: [(u32, f32); 8],
    cost: f32,
}

pub struct Seams {
    /// Their texels are indices of these two.
    stitches: Vec<Stitch>,
    places: Vec<u32>,
    costs: Vec<f32>,
}

fn stitches(layout: &Layout, object: &Object) -> Vec<Stitch> {
    let mut all = Vec::new();
    for joint in object.joints().iter().filter(|joint| joint.cosine > SMOOTH_COSINE) {
        let sides @ [first, second] = layout.ends(object, joint);
        if first.0.max(second.0) == NONE || first == second {
            continue;
        }
        let sides = sides.map(|(chart, ends)| (layout.atlases[chart as usize], ends.map(Vector2::from)));
        let length = sides.iter().map(|(_, [from, to])| (to - from).norm()).fold(0.0, f32::max);
        let count = (SAMPLES_IN_A_TEXEL * length).ceil();
        for share in (0..count as u32).map(|index| (index as f32 + 0.5) / count) {
            let taps = std::array::from_fn(|tap| {
                let (atlas, [from, to]) = sides[tap / 4];
                let point = from.lerp(&to, share).map(|along| (along - 0.5).clamp(0.0, (layout.size - 1) as f32));
                let [(x, across), (y, down)] = [(point.x, tap & 1), (point.y, tap >> 1 & 1)].map(|(along, side)| {
                    let weight = if side == 0 { 1.0 - along.fract() } else { along.fract() };
                    ((along as u32 + side as u32).min(layout.size - 1), weight)
                });
                (layout.place(atlas, [x, y]), across * down * if tap < 4 { 1.0 } else { -1.0 })
            });
            all.push(Stitch { taps, cost: STIFFNESS * length / count });
        }
    }
    all
}

impl Seams {
    pub fn find(level: &Level, layout: &Layout, grid: &Grid) -> Self {
        let mut stitches: Vec<_> = level.objects.par_iter().flat_map_iter(|object| stitches(layout, object)).collect();
        let (mut numbers, mut places) = (vec![NONE; layout.texel_count()], Vec::new());
        for (place, _) in stitches.iter_mut().flat_map(|stitch| &mut stitch.taps) {
            if numbers[*place as usize] == NONE {
                numbers[*place as usize] = places.len() as u32;
                places.push(*place);
            }
            *place = numbers[*place as usize];
        }
        let mut costs = vec![LEAST_COST; places.len()];
        for texel in &grid.texels {
            costs
                .get_mut(numbers[texel.place as usize] as usize)
                .into_iter()
                .for_each(|cost| *cost = texel.coverage.max(*cost));
        }
        Self { stitches, places, costs }
    }

    /// If it `is_light`, steps and changes count relative to the values, so that black stays black.
    pub fn stitch(&self, atlases: &mut [tandem_kernels::math::Vec3], is_light: bool) {
        let solve = |channel: usize| {
            self.solve(
                &Vec::from_iter(self.places.iter().map(|&it| f64::from(atlases[it as usize][channel]))),
                is_light,
            )
        };
        let channels: Vec<_> = (0..3).into_par_iter().map(solve).collect();
        for (channel, values) in channels.into_iter().enumerate() {
            self.places.iter().zip(values).for_each(|(&place, value)| atlases[place as usize][channel] = value as f32);
        }
    }

    /// Conjugate gradients on the normal equations, with Jacobi's preconditioner.
    fn solve(&self, values: &[f64], is_light: bool) -> Vec<f64> {
        let taps = |stitch: &Stitch| stitch.taps.map(|(texel, weight)| (texel as usize, f64::from(weight)));
        let level = |stitch: &Stitch| match is_light {
            true => taps(stitch).iter().map(|&(texel, weight)| 0.5 * weight.abs() * values[texel]).sum(),
            false => 1.0,
        };
        // The two sides of a seam give way alike, so that they meet at their mean.
        let mut scales = vec![f64::from(!is_light); values.len()];
        for (stitch, level) in self.stitches.iter().filter(|_| is_light).map(|stitch| (stitch, level(stitch))) {
            for (texel, _) in taps(stitch) {
                scales[texel] = scales[texel].max(level.min(MOST_SCALE * values[texel]));
            }
        }
        let (mut residual, mut rows) = (vec![0.0; values.len()], Vec::new());
        let mut diagonal = Vec::from_iter(self.costs.iter().map(|&it| f64::from(it)));
        for (stitch, level) in self.stitches.iter().map(|it| (it, level(it))).filter(|&(_, level)| level > 0.0) {
            let step = taps(stitch).iter().map(|&(texel, weight)| weight * values[texel]).sum::<f64>() / level;
            let factor = (f64::from(stitch.cost) * (-(step / TRUE_STEP).powi(2)).exp()).sqrt();
            let row = taps(stitch).map(|(texel, weight)| (texel, factor * weight * scales[texel] / level));
            for (texel, weight) in row {
                (residual[texel], diagonal[texel]) =
                    (residual[texel] - weight * factor * step, diagonal[texel] + weight * weight);
            }
            rows.push(row.map(|(texel, weight)| (texel as u32, weight as f32)));
        }
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let eased =
            |residual: &[f64]| Vec::from_iter(residual.iter().zip(&diagonal).map(|(it, diagonal)| it / diagonal));
        let (mut change, mut direction) = (vec![0.0; values.len()], eased(&residual));
        let mut error = dot(&residual, &direction);
        let enough = 1e-6 * error;
        for _ in 0..MOST_ITERATIONS {
            if error <= enough {
                break;
            }
            let mut image = Vec::from_iter(direction.iter().zip(&self.costs).map(|(it, &cost)| it * f64::from(cost)));
            for row in &rows {
                let step: f64 = row.iter().map(|&(texel, weight)| f64::from(weight) * direction[texel as usize]).sum();
                row.iter().for_each(|&(texel, weight)| image[texel as usize] += f64::from(weight) * step);
            }
            let length = error / dot(&direction, &image);
            change.iter_mut().zip(&direction).for_each(|(it, direction)| *it += length * direction);
            residual.iter_mut().zip(&image).for_each(|(it, image)| *it -= length * image);
            let next = eased(&residual);
            let growth = dot(&residual, &next) / error;
            direction.iter_mut().zip(next).for_each(|(it, next)| *it = next + growth * *it);
            error *= growth;
        }
        let least = if is_light { 0.0 } else { -1.0 };
        (0..values.len()).map(|texel| (values[texel] + change[texel] * scales[texel]).max(least)).collect()
    }
}
