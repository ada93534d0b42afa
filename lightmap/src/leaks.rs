//! Fixes light and shadow leaks in texels that touch [walls](crate::occluders).

use crate::grid::TexelGrid;
use crate::occluders::Anchor;
use crate::raster::NEIGHBOUR_OFFSETS;
use crate::rays::RayCaster;
use crate::seam_point::SMOOTH_COSINE;
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, Vec3, luminance, splat};

/// A texel this many times brighter than its neighbour behind a wall would visibly bleed into it.
const LEAK_RATIO: f32 = 24.0;
/// A texel in a cavity would leave a visible stain on a neighbour that is this many times brighter.
const STAIN_RATIO: f32 = 6.0;
/// How far light is extended into buried regions, in texels.
const FILL_DEPTH: u32 = 3;
/// Light that gets over or around an obstacle within these distances, in texels, is no leak.
const DETOURS: [f32; 2] = [2.0, 8.0];
/// A crevice is lit from this many of the nearest texels, within this many of their widths.
const CREVICE_SOURCES: usize = 24;
const CREVICE_REACH: f32 = 2.5;
/// Added to a texel's bilinear footprint, for rounding and for charts that are not quite flat. In texels.
const FOOTPRINT_MARGIN: f32 = 0.05;

struct LeakFixer<'a> {
    grid: &'a TexelGrid,
    rays: &'a RayCaster<'a>,
}

pub fn fix_leaks(grid: &TexelGrid, rays: &RayCaster, mut light: Vec<Rgb>) -> Vec<Rgb> {
    let fixer = LeakFixer { grid, rays };
    let is_exposed: Vec<_> = (0..light.len()).into_par_iter().map(|texel| fixer.is_exposed(texel, &light)).collect();
    let mut is_valid = is_exposed.clone();
    fixer.fill_buried(&mut light, &mut is_valid);
    fixer.fill_crevices(&mut light, &is_valid);
    fixer.darken_bright_sides(&light, &is_exposed)
}

fn is_leak(bright: Rgb, dark: Rgb) -> bool {
    LEAK_RATIO * luminance(dark) < luminance(bright)
}

fn darkest(values: impl Iterator<Item = Rgb>) -> Option<Rgb> {
    values.min_by(|a, b| luminance(*a).total_cmp(&luminance(*b)))
}

impl LeakFixer<'_> {
    fn anchor(&self, texel: usize) -> &Anchor {
        &self.grid.texels[texel].anchor
    }

    /// The texels around one in its chart, whether or not a wall is in between.
    fn neighbours(&self, texel: usize) -> impl Iterator<Item = usize> {
        NEIGHBOUR_OFFSETS.into_iter().filter_map(move |step| self.grid.neighbour(&self.grid.texels[texel], step))
    }

    /// Whether a texel's light is worth keeping. It is not if it is buried, or in a dark cavity that nobody looks into,
    /// such as the inside of a sofa or the gap behind panelling.
    fn is_exposed(&self, texel: usize, light: &[Rgb]) -> bool {
        let anchor = self.anchor(texel);
        let is_much_brighter = |other: usize| luminance(light[other]) > STAIN_RATIO * luminance(light[texel]);
        let is_in_dark_cavity = || {
            anchor.is_near_wall
                && self.neighbours(texel).any(is_much_brighter)
                && !self.rays.surroundings(anchor.position, anchor.normal, anchor.width).is_open()
        };
        !anchor.is_buried && !is_in_dark_cavity()
    }

    /// Whether a wall parts two texels. A post, a rail or a ledge does not: it only casts a shadow, whose edge may blur
    /// as any other does.
    fn are_parted(&self, first: usize, second: usize) -> bool {
        let [first, second] = [first, second].map(|texel| self.anchor(texel));
        if first.is_buried || second.is_buried {
            return true;
        }
        let [from, to] = [first.position, second.position];
        let Some(side) = first.normal.cross(&(to - from)).try_normalize(0.0) else { return false };
        let is_open = |detour: Vec3| {
            [[from, from + detour], [to, to + detour], [from + detour, to + detour]]
                .into_iter()
                .all(|[start, end]| self.rays.is_clear(start, end))
        };
        let ways = [first.normal, side, -side];
        let mut detours = DETOURS.iter().flat_map(|distance| ways.map(|way| way * (distance * first.width)));
        !self.rays.is_clear(from, to) && !detours.any(is_open)
    }

    /// Fills the texels that are not valid from their valid neighbours.
    fn fill_buried(&self, light: &mut [Rgb], is_valid: &mut [bool]) {
        for _ in 0..FILL_DEPTH {
            let fill = |texel: usize| {
                let valid = || self.neighbours(texel).filter(|&other| is_valid[other]);
                valid().next()?;
                // Weight by brightness: a black neighbour may itself be buried, too deeply to have been detected.
                let mut sum = splat(0.0);
                let mut total = f32::MIN_POSITIVE;
                for other in valid() {
                    let weight = luminance(light[other]).sqrt();
                    sum += light[other] * weight;
                    total += weight;
                }
                // Inside a wall, take the dark side's light.
                let is_behind_wall = |&dark: &usize| {
                    self.anchor(dark).is_near_wall
                        && valid().any(|bright| is_leak(light[bright], light[dark]) && self.are_parted(bright, dark))
                };
                Some((texel, darkest(valid().filter(is_behind_wall).map(|dark| light[dark])).unwrap_or(sum / total)))
            };
            let invalid = (0..light.len()).into_par_iter().filter(|&texel| !is_valid[texel]);
            for (texel, value) in invalid.filter_map(fill).collect::<Vec<_>>() {
                light[texel] = value;
                is_valid[texel] = true;
            }
        }
    }

    /// Gives the texels that are still not valid the darkest light beside them in space. They are in charts that seemed
    /// wholly buried, but may show in a crevice.
    fn fill_crevices(&self, light: &mut [Rgb], is_valid: &[bool]) {
        let sources = (0..light.len()).filter(|&texel| is_valid[texel] && self.anchor(texel).is_near_wall);
        let tree = self.grid.tree_of(sources);
        let darkest_beside = |texel: usize| {
            let position = self.anchor(texel).position;
            let nearest =
                tree.nearest_neighbor_iter(position.into()).take(CREVICE_SOURCES).map(|point| point.data as usize);
            let is_close = |&other: &usize| {
                let anchor = self.anchor(other);
                (anchor.position - position).norm() < CREVICE_REACH * anchor.width
            };
            Some((texel, darkest(nearest.filter(is_close).map(|other| light[other]))?))
        };
        let invalid =
            (0..light.len()).into_par_iter().filter(|&texel| !is_valid[texel] && self.anchor(texel).is_finite());
        for (texel, value) in invalid.filter_map(darkest_beside).collect::<Vec<_>>() {
            light[texel] = light[texel].sup(&value);
        }
    }

    /// Whether bilinear filtering spreads `bright` as far as the surface that `dark` can see.
    fn reaches(&self, bright: usize, dark: usize) -> bool {
        let texel = &self.grid.texels[bright];
        let from = self.anchor(dark).position;
        let mut wall_normal = None;
        [[0.0, 0.0], [1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]].into_iter().any(|corner| {
            // At the anchor's own height above the surface.
            let offset = texel.point(corner) - texel.point(texel.coordinates(from));
            let Some(wall) = self.rays.cast(from, offset, 1.0) else { return true };
            let [x, y] = texel.coordinates(wall.surface.position);
            // The corner between two walls may reach in between the rays.
            let is_second_wall =
                wall_normal.get_or_insert(wall.surface.normal).dot(&wall.surface.normal) < SMOOTH_COSINE;
            x.abs().max(y.abs()) < 1.0 + FOOTPRINT_MARGIN || is_second_wall
        })
    }

    /// Bilinear filtering mixes the two sides of a wall that is thinner than two texels. This darkens the texels that
    /// would show on the dark side, since a little extra shadow on the bright one is less visible.
    fn darken_bright_sides(&self, light: &[Rgb], is_exposed: &[bool]) -> Vec<Rgb> {
        let is_beside_wall = |texel: usize| is_exposed[texel] && self.anchor(texel).is_near_wall;
        let darken = |texel: usize| {
            if !is_beside_wall(texel) {
                return light[texel];
            }
            // The texel in between may have been moved out to the bright side.
            let steps = (-2..=2).flat_map(|y| (-2..=2).map(move |x| [x, y]));
            let others = steps.filter_map(|step| self.grid.neighbour(&self.grid.texels[texel], step));
            let leaks_to = |&dark: &usize| {
                is_beside_wall(dark)
                    && is_leak(light[texel], light[dark])
                    && self.are_parted(texel, dark)
                    && self.reaches(texel, dark)
            };
            darkest(others.filter(leaks_to).map(|dark| light[dark])).unwrap_or(light[texel])
        };
        (0..light.len()).into_par_iter().map(darken).collect()
    }
}
