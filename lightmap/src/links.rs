//! Links each texel to its neighbours on the surface, across the borders of charts and meshes. No link crosses a wall
//! or a crease.

use crate::denoise::{Neighbourhood, Tap, Taps};
use crate::grid::{Heading, Texel, TexelGrid, TexelTree};
use crate::level::CREASE_COSINE;
use crate::raster::NEIGHBOUR_OFFSETS;
use crate::rays::RayCaster;
use rayon::prelude::*;
use tandem_kernels::NONE;

/// Texels whose widths differ by a greater factor are neither filtered nor stitched together.
pub const MAX_WIDTH_RATIO: f32 = 6.0;
/// How many of the texels around a point are considered for a link.
const CANDIDATES: usize = 12;
/// How far from the point such a texel may be: in all, and above or below the surface. In texels.
const MAX_DISTANCE: f32 = 1.25;
const MAX_HEIGHT: f32 = 0.4;
/// The height of the ray between two texels, in texels. It clears the bulge of a curved surface.
const RAY_HEIGHT: f32 = 0.15;
/// Normal edge-stopping weight: `dot(n1, n2)^NORMAL_EXPONENT`.
const NORMAL_EXPONENT: i32 = 12;

#[derive(Clone, Copy)]
pub struct Link {
    pub texel: u32,
    /// The heading in which to go on from there, since charts are rotated in the atlas.
    pub heading: Heading,
}

impl Link {
    const NONE: Self = Self { texel: NONE, heading: 0 };
}

/// For each texel and heading, the texel that is a fixed number of steps away.
pub struct Links<'a> {
    pub grid: &'a TexelGrid,
    links: Vec<[Link; 4]>,
}

impl<'a> Links<'a> {
    /// The links of one step.
    pub fn new(grid: &'a TexelGrid, rays: &RayCaster) -> Self {
        let in_chart = |texel: &Texel| {
            [0, 1, 2, 3].map(|heading| {
                let neighbour = grid.connected_neighbour(texel, NEIGHBOUR_OFFSETS[usize::from(heading)]);
                neighbour.map_or(Link::NONE, |index| Link { texel: index as u32, heading })
            })
        };
        let mut links: Vec<_> = grid.texels.par_iter().map(in_chart).collect();

        let is_on_border =
            |&texel: &usize| !grid.texels[texel].anchor.is_buried && links[texel].iter().any(|link| link.texel == NONE);
        let border = grid.tree_of((0..links.len()).filter(is_on_border));
        links.par_iter_mut().zip(&grid.texels).filter(|(_, texel)| !texel.anchor.is_buried).for_each(
            |(links, texel)| {
                for (heading, link) in (0..).zip(links).filter(|(_, link)| link.texel == NONE) {
                    *link = link_across_border(grid, rays, &border, texel, heading).unwrap_or(Link::NONE);
                }
            },
        );
        Self { grid, links }
    }

    pub fn follow(&self, texel: u32, heading: Heading) -> Option<Link> {
        Some(self.links[texel as usize][usize::from(heading)]).filter(|link| link.texel != NONE)
    }

    /// The heading at the end of `link` that corresponds to `side` at `from`. `side` is at a right angle to the link.
    pub fn carry(&self, from: u32, side: Heading, link: Link) -> Heading {
        let left = (link.heading + 1) % 4;
        let [start, end] = [from, link.texel].map(|index| &self.grid.texels[index as usize]);
        if start.step(side).dot(&end.step(left)) >= 0.0 { left } else { (left + 2) % 4 }
    }
}

/// Finds the texel where the surface goes on beyond the border of `texel`'s chart.
fn link_across_border(
    grid: &TexelGrid,
    rays: &RayCaster,
    border: &TexelTree,
    texel: &Texel,
    heading: Heading,
) -> Option<Link> {
    let from = &texel.anchor;
    let step = texel.step(heading);
    let target = from.position + step;
    if !target.iter().all(|value| value.is_finite()) {
        return None;
    }
    let continues_surface = |other: &Texel| {
        let to = &other.anchor;
        let offset = to.position - from.position;
        let [narrow, wide] = [from.width.min(to.width), from.width.max(to.width)];
        from.normal.dot(&to.normal) > CREASE_COSINE
            && wide < MAX_WIDTH_RATIO * narrow
            && (to.position - target).norm() < MAX_DISTANCE * wide
            && offset.dot(&step) > 0.5 * offset.norm() * step.norm()
            && 0.5 * offset.dot(&(from.normal + to.normal)).abs() < MAX_HEIGHT * narrow
            && rays.is_clear(
                from.position + from.normal * (RAY_HEIGHT * narrow),
                to.position + to.normal * (RAY_HEIGHT * narrow),
            )
    };
    let mut candidates = border.nearest_neighbor_iter(target.into()).take(CANDIDATES).map(|point| point.data);
    let index = candidates.find(|&index| continues_surface(&grid.texels[index as usize]))?;
    let alignment = |heading: Heading| grid.texels[index as usize].step(heading).normalize().dot(&step);
    let heading = (0..4).max_by(|&a, &b| alignment(a).total_cmp(&alignment(b)))?;
    Some(Link { texel: index, heading })
}

impl Neighbourhood for Links<'_> {
    fn taps(&self, centre: usize) -> Taps {
        let texels = &self.grid.texels;
        let tap = |link: Link, weight: f32| {
            let cosine = texels[link.texel as usize].anchor.normal.dot(&texels[centre].anchor.normal);
            Tap { index: link.texel as usize, weight: weight * cosine.max(0.0).powi(NORMAL_EXPONENT) }
        };
        let around_corner = |first: Heading, second: Heading| {
            let corner = self.follow(centre as u32, first)?;
            self.follow(corner.texel, self.carry(centre as u32, second, corner))
        };
        let straight = |heading: Heading| Some(tap(self.follow(centre as u32, heading)?, 0.5));
        let diagonal = |a, b| Some(tap(around_corner(a, b).or_else(|| around_corner(b, a))?, 0.25));
        [
            [straight(0), straight(2)],
            [straight(1), straight(3)],
            [diagonal(0, 1), diagonal(2, 3)],
            [diagonal(0, 3), diagonal(2, 1)],
        ]
    }

    fn doubled(&self) -> Self {
        let twice = |link: Link| {
            if link.texel == NONE { link } else { self.follow(link.texel, link.heading).unwrap_or(Link::NONE) }
        };
        Self { grid: self.grid, links: self.links.par_iter().map(|links| links.map(twice)).collect() }
    }
}
