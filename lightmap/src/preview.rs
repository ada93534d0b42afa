//! An irradiance cache on texels, for previews. Dart throwing picks some texels as probes, and the rest are
//! interpolated.

use crate::grid::TexelGrid;
use crate::rays::RayCaster;
use tandem_kernels::irradiance_cache::Probe;
use tandem_kernels::math::splat;
use tandem_kernels::sampler::hash;
use tandem_renderer::{MIN_PROBE_COVERAGE, probe_inverse_radius};

/// Min and max radius of a probe, in texels.
const RADIUS_RANGE: [f32; 2] = [4.0, 24.0];

/// Each probe, with the index of its texel.
pub struct Probes(Vec<(usize, Probe)>);

/// The texels that a probe influences, with their weights.
fn covered_texels<'a>(
    grid: &'a TexelGrid,
    &(centre, probe): &(usize, Probe),
) -> impl Iterator<Item = (usize, f32)> + 'a {
    let texel = &grid.texels[centre];
    let radius = (probe.inv_radius * texel.anchor.width).recip().min(RADIUS_RANGE[1]) as i32;
    let square = (-radius..=radius).flat_map(move |y| (-radius..=radius).map(move |x| [x, y]));
    square.filter_map(move |step| {
        let index = grid.connected_neighbour(texel, step)?;
        let anchor = &grid.texels[index].anchor;
        Some((index, if index == centre { 1.0 } else { probe.weight(anchor.position, anchor.normal).max(0.0) }))
    })
}

impl Probes {
    pub fn place(grid: &TexelGrid, rays: &RayCaster) -> Self {
        let mut candidates = Vec::from_iter(0..grid.texels.len());
        let mut weights = vec![0.0; grid.texels.len()];
        candidates.sort_unstable_by_key(|&texel| hash(texel as u32));
        let mut probes = Vec::new();
        for texel in candidates {
            if weights[texel] < MIN_PROBE_COVERAGE {
                let anchor = &grid.texels[texel].anchor;
                let position = anchor.position;
                let normal = anchor.normal;
                let radii = RADIUS_RANGE.map(|radius| radius * anchor.width);
                let inverse_radius = probe_inverse_radius(rays.instructions, &rays.host_scene, position, normal, radii);
                let probe = (
                    texel,
                    Probe { position, inv_radius: inverse_radius, normal, radiance: splat(0.0), padding: [0; 2] },
                );
                for (texel, weight) in covered_texels(grid, &probe) {
                    weights[texel] += weight;
                }
                probes.push(probe);
            }
        }
        probes.sort_unstable_by_key(|&(texel, _)| texel);
        Self(probes)
    }

    pub fn texels(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&(texel, _)| texel)
    }

    /// Interpolates per-probe values to every texel.
    pub fn interpolate<const N: usize>(
        &self,
        grid: &TexelGrid,
        values: impl Iterator<Item = [f32; N]>,
    ) -> Vec<[f32; N]> {
        let mut sums = vec![[0.0; N]; grid.texels.len()];
        let mut weights = vec![0.0; grid.texels.len()];
        for (probe, values) in self.0.iter().zip(values) {
            for (texel, weight) in covered_texels(grid, probe) {
                sums[texel].iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                weights[texel] += weight;
            }
        }
        sums.iter().zip(weights).map(|(sums, weight)| sums.map(|sum| sum / weight)).collect()
    }
}
