//! Denoises texels with Open Image Denoise's lightmap filter.
//!
//! That filter takes a plain image, in which an atlas's charts would bleed into each other. So each connected region
//! of a chart is copied to a patch of its own, with an apron of the texels that lie around it on the surface. Where
//! aprons overlap other regions the results are cross-faded, which leaves no step at a joint.

use crate::denoise::{Signal, blur};
use crate::grid::Heading;
use crate::groups;
use crate::links::Links;
use crate::raster::NEIGHBOUR_OFFSETS;
use rayon::prelude::*;
use std::collections::VecDeque;
use tandem_kernels::math::{Rgb, luminance, splat};
use tandem_kernels::sampler::hash;
use tandem_renderer::Oidn;

/// The width of a patch's apron, in texels.
const APRON: usize = 8;
/// A region must be this many texels across on average. A thinner one gives the network too little to go on.
const MIN_THICKNESS: usize = 10;
/// It must also fill this much of its patch, which bounds the cost.
const MIN_FILL: f32 = 0.125;
/// Patches are packed into images of about this width and height.
const PAGE_SIZE: usize = 1024;
/// The weight of the built-in result, relative to 1 for a patch's own texels. It is kept where no patch reaches.
const FALLBACK_WEIGHT: f32 = 0.05;
/// The result stays within this many standard deviations of the built-in one. So texels without noise are unchanged,
/// and a dark room gets nothing from a bright one.
const MAX_DEVIATIONS: f32 = 0.5;

/// The texel that a pixel of a patch shows.
#[derive(Clone, Copy)]
struct Cell {
    texel: u32,
    /// The texel's headings that run along the patch's X and Y.
    headings: [Heading; 2],
    /// 1 in the region, fading to 0 across the apron.
    weight: f32,
    /// Whether the surface has ended, so that the texel only stands in for what is not there.
    is_repeated: bool,
}

struct Patch<'a> {
    region: &'a [u32],
    size: [usize; 2],
    cells: Vec<Cell>,
    /// The region's typical luminance. It is divided out, since the filter has one exposure for a whole image.
    scale: f32,
}

/// The regions of charts that no wall divides.
fn regions(links: &Links) -> Vec<Vec<u32>> {
    let grid = links.grid;
    let pairs = (0..).zip(&grid.texels).flat_map(|(index, texel)| {
        let neighbours = [[1, 0], [0, 1]].map(|step| grid.connected_neighbour(texel, step));
        neighbours.into_iter().flatten().map(move |neighbour| [index, neighbour as u32])
    });
    groups::members(&groups::group(grid.texels.len(), pairs))
}

impl Cell {
    /// The cell that is one pixel further on, in a direction of the patch.
    fn next(mut self, links: &Links, direction: usize) -> Self {
        let axis = direction % 2;
        let turn = if direction < 2 { 0 } else { 2 };
        let Some(link) = links.follow(self.texel, (self.headings[axis] + turn) % 4) else {
            return Self { weight: 0.0, is_repeated: true, ..self };
        };
        self.headings[1 - axis] = links.carry(self.texel, self.headings[1 - axis], link);
        self.headings[axis] = (link.heading + turn) % 4;
        Self { texel: link.texel, weight: (self.weight - 1.0 / APRON as f32).max(0.0), ..self }
    }
}

impl<'a> Patch<'a> {
    fn new(links: &Links, region: &'a [u32], smooth: &[Rgb]) -> Option<Self> {
        let place = |texel: u32| links.grid.atlas_position(&links.grid.texels[texel as usize]);
        let mut low = [usize::MAX; 2];
        let mut high = [0; 2];
        for position in region.iter().map(|&texel| place(texel)) {
            low = [0, 1].map(|axis| low[axis].min(position[axis]));
            high = [0, 1].map(|axis| high[axis].max(position[axis]));
        }
        let size @ [width, height] = [0, 1].map(|axis| high[axis] - low[axis] + 1 + 2 * APRON);
        let mean_root =
            region.iter().map(|&texel| luminance(smooth[texel as usize]).sqrt()).sum::<f32>() / region.len() as f32;
        let scale = mean_root * mean_root;
        let is_thin = region.len() < MIN_THICKNESS * (width.max(height) - 2 * APRON);
        if is_thin || (region.len() as f32) < MIN_FILL * (width * height) as f32 || !scale.is_normal() {
            return None;
        }

        // Grow the region breadth first, until it fills the patch.
        let mut cells = vec![None; width * height];
        let mut frontier = VecDeque::new();
        for &texel in region {
            let [x, y] = [0, 1].map(|axis| place(texel)[axis] - low[axis] + APRON);
            let cell = Cell { texel, headings: [0, 1], weight: 1.0, is_repeated: false };
            cells[y * width + x] = Some(cell);
            frontier.push_back(([x, y], cell));
        }
        while let Some((position, cell)) = frontier.pop_front() {
            for (direction, step) in NEIGHBOUR_OFFSETS[..4].iter().enumerate() {
                let [x, y] = [0, 1].map(|axis| position[axis].wrapping_add_signed(step[axis] as isize));
                if x < width && y < height && cells[y * width + x].is_none() {
                    let next = cell.next(links, direction);
                    cells[y * width + x] = Some(next);
                    frontier.push_back(([x, y], next));
                }
            }
        }
        Some(Self { region, size, cells: cells.into_iter().flatten().collect(), scale })
    }

    /// What the filter is given for a cell. A repeated texel borrows the noise of a random one: copies of its own would
    /// line up, and pass for detail.
    fn input(&self, pixel: usize, cell: &Cell, noisy: &[Signal], smooth: &[Rgb]) -> Rgb {
        if !cell.is_repeated {
            return noisy[cell.texel as usize].light / self.scale;
        }
        let lender = self.region[hash(pixel as u32) as usize % self.region.len()] as usize;
        let noise = noisy[lender]
            .light
            .zip_map(&smooth[lender], |noisy, smooth| if smooth > 0.0 { noisy / smooth } else { 1.0 });
        smooth[cell.texel as usize].component_mul(&noise) / self.scale
    }

    /// Each cell, with its index in a page of this width.
    fn pixels(&self, [left, top]: [usize; 2], page_width: usize) -> impl Iterator<Item = (usize, &Cell)> {
        let width = self.size[0];
        self.cells
            .iter()
            .enumerate()
            .map(move |(index, cell)| ((top + index / width) * page_width + left + index % width, cell))
    }
}

/// Packs the first of `patches`, which are sorted from the tallest, in rows. Returns the page's size and their corners.
fn pack_page(patches: &[Patch]) -> ([usize; 2], Vec<[usize; 2]>) {
    let mut size = [0; 2];
    let mut corners = Vec::new();
    let [mut x, mut y] = [0; 2];
    for patch in patches {
        if x > 0 && x + patch.size[0] > PAGE_SIZE {
            [x, y] = [0, size[1]];
            if y >= PAGE_SIZE {
                break;
            }
        }
        corners.push([x, y]);
        x += patch.size[0];
        size = [size[0].max(x), size[1].max(y + patch.size[1])];
    }
    (size, corners)
}

/// `smooth` is the built-in denoiser's result for `noisy`.
pub fn denoise(oidn: &Oidn, links: &Links, noisy: &[Signal], smooth: &[Rgb]) -> Result<Vec<Rgb>, String> {
    let regions = regions(links);
    let mut patches: Vec<_> = regions.par_iter().filter_map(|region| Patch::new(links, region, smooth)).collect();
    patches.sort_by_key(|patch| std::cmp::Reverse(patch.size[1]));

    // The weighted sum of each texel's changes from `smooth`, and the sum of the weights.
    let mut sums = vec![(splat(0.0), FALLBACK_WEIGHT); noisy.len()];
    let mut remaining = &patches[..];
    while !remaining.is_empty() {
        let ([width, height], corners) = pack_page(remaining);
        let mut page = vec![[1.0; 3]; width * height];
        for (patch, &corner) in remaining.iter().zip(&corners) {
            for (pixel, cell) in patch.pixels(corner, width) {
                page[pixel] = patch.input(pixel, cell, noisy, smooth).into();
            }
        }
        oidn.denoise_lightmap([width as u32, height as u32], &mut page, rayon::current_num_threads())?;
        for (patch, &corner) in remaining.iter().zip(&corners) {
            for (pixel, cell) in patch.pixels(corner, width).filter(|(_, cell)| cell.weight > 0.0) {
                let (sum, total) = &mut sums[cell.texel as usize];
                *sum += (Rgb::from(page[pixel]) * patch.scale - smooth[cell.texel as usize]) * cell.weight;
                *total += cell.weight;
            }
        }
        remaining = &remaining[corners.len()..];
    }

    let variances = blur(links, &blur(links, &Vec::from_iter(noisy.iter().map(|signal| signal.variance))));
    let limited = |(texel, (sum, total)): (usize, (Rgb, f32))| {
        let change = (sum / total).cap_magnitude(MAX_DEVIATIONS * (3.0 * variances[texel]).sqrt());
        (smooth[texel] + change).map(|channel| channel.max(0.0))
    };
    Ok(sums.into_par_iter().enumerate().map(limited).collect())
}
