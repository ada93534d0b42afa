//! The texels that faces cover: which surface each stands for, and which of them are neighbours on it.

use crate::level::Object;
use crate::raster::{Flat, Point};
use crate::walls::{Anchor, Walls};
use crate::{Layout, Level};
use rayon::prelude::*;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::math::{Vec3, vec3};
use tandem_kernels::texels::Piece;
use tandem_tiles::TexelData;

/// However a face is stretched in its chart, its texels count as no more than this many times as long as square ones.
const MOST_STRETCH: f64 = 3.0;

pub struct Texel {
    /// As the layout numbers them.
    pub place: u32,
    pub chart: u32,
    /// Of its area.
    pub coverage: f32,
    pub anchor: Anchor,
    /// The first texels of its row and its column that no gap or wall parts it from.
    runs: [u32; 2],
    pieces: u32,
}

pub struct Grid {
    /// Neighbours mostly follow each other, so that their rays do too.
    pub texels: Vec<Texel>,
    pub data: TexelData,
    size: u32,
    /// By place, or [`NONE`].
    numbers: Vec<u32>,
}

/// A face in a texel. They sort by atlas, and then in Morton's order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fragment {
    atlas: u32,
    order: u32,
    face: u32,
    texel: [u16; 2],
}

fn fragments(layout: &Layout) -> Vec<Fragment> {
    let spread = |bits: u32| {
        [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)]
            .into_iter()
            .fold(bits, |bits, (shift, mask)| (bits | bits << shift) & mask)
    };
    let of_face = |(face, atlas): (usize, u32)| {
        Flat::new(layout.corners[face]).texels(layout.size).map(move |([x, y], _)| Fragment {
            atlas,
            order: spread(x) | spread(y) << 1,
            face: face as u32,
            texel: [x as u16, y as u16],
        })
    };
    let faces = (0..layout.charts.len()).into_par_iter().filter_map(|face| Some((face, layout.atlas_of(face)?)));
    let mut all: Vec<_> = faces.flat_map_iter(of_face).collect();
    all.par_sort_unstable();
    all
}

/// A face, with the way from its atlas to the coordinates of a [`Piece`].
struct Facet<'a> {
    object: &'a Object,
    triangle: u32,
    flat: Flat,
}

impl<'a> Facet<'a> {
    fn new(level: &'a Level, layout: &Layout, face: u32) -> Self {
        let (object, triangle) = level.object_with(face);
        Self { object, triangle, flat: Flat::new(layout.corners[face as usize]) }
    }

    fn piece(&self, [corner, first, second]: [Point; 3], flag: u32, share: f64) -> Piece {
        let (origin, to_weights) = self.flat.to_weights();
        let weights = [corner - origin, first, second].map(|step| (to_weights * step).cast::<f32>());
        let ([corner, first, second], triangle) = if let Shape::Mesh(_) = self.object.instance.shape {
            (weights.map(|it| vec3(it.x, it.y, 0.0)), self.triangle)
        } else {
            let [a, b, c] = self.object.corners(self.triangle).map(|corner| corner.position);
            let [corner, first, second] = weights.map(|it| (b - a) * it.x + (c - a) * it.y);
            ([a + corner, first, second], 0)
        };
        Piece {
            corner,
            sides: [first, second],
            instance: self.object.index,
            triangle: triangle | flag | if self.object.is_turned { Piece::BACK } else { 0 },
            share: share as f32,
        }
    }

    /// A step along a row of the atlas, in the world, and as long as a texel's longer side.
    fn step(&self) -> Vec3 {
        let (sides, to_weights) =
            (nalgebra::Matrix3x2::from_columns(&self.object.sides(self.triangle)), self.flat.to_weights().1);
        let (steps, square) = (sides * to_weights, (self.object.area(self.triangle) / self.flat.area()).sqrt());
        let length = steps.column(0).norm().max(steps.column(1).norm()).min(MOST_STRETCH * square);
        (steps.column(0).normalize() * length).cast()
    }
}

/// Adds its pieces to `all`. Where a model's own charts share a texel, it goes to the one that covers most.
fn texel(level: &Level, layout: &Layout, walls: &Walls, fragments: &[Fragment], all: &mut Vec<Piece>) -> Texel {
    let texel = fragments[0].texel.map(u32::from);
    let part = |&Fragment { face, .. }: &Fragment| {
        let facet = Facet::new(level, layout, face);
        (layout.charts[face as usize], facet.flat.in_texel(texel), facet)
    };
    let parts = Vec::from_iter(fragments.iter().map(part));
    let (chart, largest, facet) = parts.iter().fold(&parts[0], |a, b| if b.1.area() > a.1.area() { b } else { a });
    let own = || parts.iter().filter(|part| part.0 == *chart);
    let coverage: f64 = own().map(|part| part.1.area()).sum();
    let mut pieces = Vec::new();
    if largest.area() > 1.0 - 1e-6 {
        pieces.push(facet.piece(
            [nalgebra::Vector2::from(texel).cast(), Point::x(), Point::y()],
            Piece::PARALLELOGRAM,
            1.0,
        ));
    } else {
        for (_, polygon, facet) in own() {
            let fan = polygon.fan().filter(|&(_, area)| area > 1e-6 * coverage);
            pieces.extend(fan.map(|(triangle, area)| facet.piece(triangle, 0, area / coverage)));
        }
    }
    let centre = facet.piece([largest.centre(), Point::zeros(), Point::zeros()], 0, 1.0);
    let anchor = walls.settle(*chart, centre, facet.step(), &mut pieces);
    all.extend(&pieces);
    let (place, pieces) = (layout.place(fragments[0].atlas, texel), pieces.len() as u32);
    Texel { place, chart: *chart, coverage: coverage.min(1.0) as f32, anchor, runs: [0; 2], pieces }
}

impl Grid {
    pub fn new(level: &Level, layout: &Layout, walls: &Walls) -> Self {
        let add = |(mut texels, mut pieces): (Vec<Texel>, Vec<Piece>), fragments: &[Fragment]| {
            texels.push(texel(level, layout, walls, fragments, &mut pieces));
            (texels, pieces)
        };
        let (texels, pieces): (Vec<_>, Vec<_>) = fragments(layout)
            .par_chunk_by(|a, b| (a.atlas, a.order) == (b.atlas, b.order))
            .fold(Default::default, add)
            .unzip();
        let texels = Vec::from_iter(texels.into_iter().flatten());
        let ends = texels.iter().scan(0, |end, texel| {
            *end += texel.pieces;
            Some(*end)
        });
        let data = TexelData { pieces: pieces.concat().into(), starts: [0].into_iter().chain(ends).collect() };
        drop(pieces);
        let mut numbers = vec![NONE; layout.texel_count()];
        (0..).zip(&texels).for_each(|(number, texel)| numbers[texel.place as usize] = number);
        let mut grid = Self { texels, data, size: layout.size, numbers };
        grid.find_runs(walls);
        grid
    }

    fn find_runs(&mut self, walls: &Walls) {
        let before = |texel: &Texel| {
            [[-1, 0], [0, -1]].map(|step| {
                self.beside(texel, step)
                    .filter(|&it| walls.is_clear(texel.chart, &texel.anchor, &self.texels[it].anchor))
            })
        };
        let links: Vec<_> = self.texels.par_iter().map(before).collect();
        // In Morton's order, those to the left and above come first.
        for (number, links) in links.into_iter().enumerate() {
            self.texels[number].runs =
                [0, 1].map(|axis| links[axis].map_or(number as u32, |it| self.texels[it].runs[axis]));
        }
    }

    /// The place that is so far from this one, if it is in the same atlas.
    #[inline]
    pub fn place_beside(&self, place: u32, [right, down]: [i32; 2]) -> Option<u32> {
        let [x, y] = [place % self.size, place / self.size % self.size];
        let is_within = x.wrapping_add_signed(right).max(y.wrapping_add_signed(down)) < self.size;
        is_within.then(|| place.wrapping_add_signed(down * self.size as i32 + right))
    }

    /// The number of the texel that is so far from this one, if it is of the same chart.
    pub fn beside(&self, texel: &Texel, step: [i32; 2]) -> Option<usize> {
        let number = self.numbers[self.place_beside(texel.place, step)? as usize] as usize;
        self.texels.get(number).is_some_and(|other| other.chart == texel.chart).then_some(number)
    }

    /// Likewise, if it is reached along a row and a column, in either order, with no gap or wall on the way.
    pub fn reach(&self, texel: &Texel, step @ [right, down]: [i32; 2]) -> Option<usize> {
        self.beside(texel, step).filter(|&number| {
            let turns_at = |step: [i32; 2], first: usize| {
                let corner = self.beside(texel, step).map(|corner| self.texels[corner].runs);
                corner.is_some_and(|runs| {
                    runs[first] == texel.runs[first] && runs[1 - first] == self.texels[number].runs[1 - first]
                })
            };
            turns_at([right, 0], 0) || turns_at([0, down], 1)
        })
    }
}

/// The steps to a texel's eight neighbours, those that share a side first.
pub const AROUND: [[i32; 2]; 8] = [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];
