//! The cache of indirect light, on texels: darts pick a few as probes, and the rest are interpolated from those.

use crate::grid::Grid;
use crate::walls::Walls;
use tandem_kernels::cache::Probe;
use tandem_kernels::math::splat;
use tandem_kernels::sampler::hash;
use tandem_renderer::{COVERED, tightness};

/// The least and the most that a probe covers, in texels.
const RADIUS: [f32; 2] = [4.0, 24.0];

pub struct Probes(Vec<(usize, Probe)>);

/// The texels that a probe on this one counts for, and by how much.
fn covered<'a>(grid: &'a Grid, &(own, probe): &(usize, Probe)) -> impl Iterator<Item = (usize, f32)> + 'a {
    let texel = &grid.texels[own];
    let radius = (probe.tightness * texel.anchor.width).recip().min(RADIUS[1]) as i32;
    let square = (-radius..=radius).flat_map(move |y| (-radius..=radius).map(move |x| [x, y]));
    square.filter_map(move |step| {
        let number = grid.reach(texel, step)?;
        let anchor = &grid.texels[number].anchor;
        Some((number, if number == own { 1.0 } else { probe.weight(anchor.position, anchor.normal).max(0.0) }))
    })
}

impl Probes {
    pub fn lay(grid: &Grid, walls: &Walls) -> Self {
        let (mut darts, mut weights) = (Vec::from_iter(0..grid.texels.len()), vec![0.0; grid.texels.len()]);
        darts.sort_unstable_by_key(|&texel| hash(texel as u32));
        let mut probes = Vec::new();
        for texel in darts {
            if weights[texel] < COVERED {
                let anchor = &grid.texels[texel].anchor;
                let (position, normal, radii) = (anchor.position, anchor.normal, RADIUS.map(|it| it * anchor.width));
                let tightness = tightness(walls.instructions, &walls.host, position, normal, radii);
                let probe = (texel, Probe { position, tightness, normal, light: splat(0.0), padding: [0; 2] });
                covered(grid, &probe).for_each(|(texel, weight)| weights[texel] += weight);
                probes.push(probe);
            }
        }
        probes.sort_unstable_by_key(|&(texel, _)| texel);
        Self(probes)
    }

    pub fn texels(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&(texel, _)| texel)
    }

    /// From numbers for each probe to those for each texel.
    pub fn interpolate<const N: usize>(&self, grid: &Grid, values: impl Iterator<Item = [f32; N]>) -> Vec<[f32; N]> {
        let (mut sums, mut weights) = (vec![[0.0; N]; grid.texels.len()], vec![0.0; grid.texels.len()]);
        for (probe, values) in self.0.iter().zip(values) {
            for (texel, weight) in covered(grid, probe) {
                sums[texel].iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                weights[texel] += weight;
            }
        }
        sums.iter().zip(weights).map(|(sums, weight)| sums.map(|sum| sum / weight)).collect()
    }
}
