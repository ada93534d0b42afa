//! Dilation: fills the gutters between charts from their borders, for bilinear filtering and mip maps.

use crate::Layout;
use crate::grid::TexelGrid;
use crate::raster::NEIGHBOUR_OFFSETS;
use tandem_kernels::math::{Vec3, splat};

/// Expands one value per grid texel into completely filled atlases.
pub fn dilate(grid: &TexelGrid, layout: &Layout, values: &[Vec3]) -> Vec<Vec3> {
    // Each texel's distance from the nearest chart, in steps.
    let mut atlases = vec![splat(0.0); layout.texel_count()];
    let mut distances = vec![u16::MAX; layout.texel_count()];
    let mut frontier = Vec::from_iter(grid.texels.iter().map(|texel| texel.atlas_index));
    for (&index, &value) in frontier.iter().zip(values) {
        atlases[index as usize] = value;
        distances[index as usize] = 0;
    }
    for distance in 1..=layout.size as u16 {
        for index in std::mem::take(&mut frontier)
            .into_iter()
            .flat_map(|index| NEIGHBOUR_OFFSETS.map(|step| grid.offset_atlas_index(index, step)))
            .flatten()
        {
            if distances[index as usize] == u16::MAX {
                distances[index as usize] = distance;
                frontier.push(index);
            }
        }
        for &index in &frontier {
            let mean = |steps: &[[i32; 2]]| {
                let filled = steps
                    .iter()
                    .filter_map(|&step| grid.offset_atlas_index(index, step))
                    .filter(|&neighbour| distances[neighbour as usize] < distance);
                let (sum, count) = filled.fold((splat(0.0), 0.0), |(sum, count), neighbour| {
                    (sum + atlases[neighbour as usize], count + 1.0)
                });
                (count > 0.0).then(|| sum / count)
            };
            atlases[index as usize] = NEIGHBOUR_OFFSETS.chunks(4).find_map(mean).unwrap_or_default();
        }
    }
    atlases
}
