//! Fills the room between charts from their borders, for filtering and for mip maps.

use crate::Layout;
use crate::grid::{AROUND, Grid};
use tandem_kernels::math::{Vec3, splat};

/// Gives all atlases whole, from a value for each of the grid's texels.
pub fn dilate(grid: &Grid, layout: &Layout, values: &[Vec3]) -> Vec<Vec3> {
    // How many steps each is from a chart.
    let (mut atlases, mut rings) = (vec![splat(0.0); layout.texel_count()], vec![u16::MAX; layout.texel_count()]);
    let mut front = Vec::from_iter(grid.texels.iter().map(|texel| texel.place));
    front.iter().zip(values).for_each(|(&place, &value)| (atlases[place as usize], rings[place as usize]) = (value, 0));
    for ring in 1..=layout.size as u16 {
        for place in std::mem::take(&mut front)
            .into_iter()
            .flat_map(|place| AROUND.map(|it| grid.place_beside(place, it)))
            .flatten()
        {
            if rings[place as usize] == u16::MAX {
                rings[place as usize] = ring;
                front.push(place);
            }
        }
        for &place in &front {
            let mean = |steps: &[[i32; 2]]| {
                let known = steps
                    .iter()
                    .filter_map(|&step| grid.place_beside(place, step))
                    .filter(|&it| rings[it as usize] < ring);
                let (sum, count) =
                    known.fold((splat(0.0), 0.0), |(sum, count), it| (sum + atlases[it as usize], count + 1.0));
                (count > 0.0).then(|| sum / count)
            };
            atlases[place as usize] = AROUND.chunks(4).find_map(mean).unwrap_or_default();
        }
    }
    atlases
}
