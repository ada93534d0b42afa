//! The texels that faces cover: the surface that each represents, and which of them are connected on it.

use crate::level::Object;
use crate::occluders::{Anchor, OcclusionTester};
use crate::raster::{AtlasTriangle, Point};
use crate::{Layout, Level};
use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::math::{Vec3, vec3};
use tandem_kernels::texels::TexelPiece;
use tandem_tiles::TexelData;

/// However much a chart is stretched, a texel's length is clamped to this multiple of the side of a square of equal
/// area.
const MAX_STRETCH: f64 = 3.0;

/// A direction along a texel's own axes: an index into the first four [`crate::raster::NEIGHBOUR_OFFSETS`].
pub type Heading = u8;

pub struct Texel {
    /// Index among the texels of all atlases.
    pub atlas_index: u32,
    pub chart: u32,
    /// Fraction of the texel's area that its chart covers.
    pub coverage: f32,
    pub anchor: Anchor,
    /// The world-space point where bilinear filtering gives this texel alone. It may be off the surface.
    centre: Vec3,
    /// World-space vectors to the next texel along the atlas's X and Y.
    axes: [Vec3; 2],
    /// The first texel of its horizontal run and of its vertical run. A run ends at a gap or a wall.
    runs: [u32; 2],
    piece_count: u32,
}

impl Texel {
    /// The world-space point that is this many texels from its centre, along the atlas's X and Y.
    pub fn point(&self, [x, y]: [f32; 2]) -> Vec3 {
        self.centre + self.axes[0] * x + self.axes[1] * y
    }

    /// The inverse of [`Self::point`], for the nearest point of its plane.
    pub fn coordinates(&self, point: Vec3) -> [f32; 2] {
        let [first, second, offset] =
            [self.axes[0], self.axes[1], point - self.centre].map(|vector| vector.cast::<f64>());
        let normal = first.cross(&second);
        [offset.cross(&second), first.cross(&offset)].map(|area| (area.dot(&normal) / normal.norm_squared()) as f32)
    }

    /// The world-space vector to the next texel in that heading.
    pub fn step(&self, heading: Heading) -> Vec3 {
        let axis = self.axes[usize::from(heading % 2)];
        if heading < 2 { axis } else { -axis }
    }
}

pub type TexelTree = RTree<GeomWithData<[f32; 3], u32>>;

pub struct TexelGrid {
    /// In Morton order, for ray coherence.
    pub texels: Vec<Texel>,
    pub data: TexelData,
    size: u32,
    /// Maps an atlas index to an index in `texels`, or to [`NONE`].
    texel_indices: Vec<u32>,
}

/// The overlap of one face with one texel. Sorts by atlas, then in Morton order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fragment {
    atlas: u32,
    morton_code: u32,
    face: u32,
    texel: [u16; 2],
}

fn fragments(layout: &Layout) -> Vec<Fragment> {
    let spread = |bits: u32| {
        [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)]
            .into_iter()
            .fold(bits, |bits, (shift, mask)| (bits | bits << shift) & mask)
    };
    let face_fragments = |(face, atlas): (usize, u32)| {
        AtlasTriangle::new(layout.corners[face]).texels(layout.size).map(move |([x, y], _)| Fragment {
            atlas,
            morton_code: spread(x) | spread(y) << 1,
            face: face as u32,
            texel: [x as u16, y as u16],
        })
    };
    let faces = (0..layout.charts.len()).into_par_iter().filter_map(|face| Some((face, layout.atlas_of(face)?)));
    let mut fragments: Vec<_> = faces.flat_map_iter(face_fragments).collect();
    fragments.par_sort_unstable();
    fragments
}

/// A face, with the mapping from atlas coordinates to those of a [`TexelPiece`].
struct ChartFace<'a> {
    object: &'a Object,
    triangle: u32,
    atlas_triangle: AtlasTriangle,
}

impl<'a> ChartFace<'a> {
    fn new(level: &'a Level, layout: &Layout, face: u32) -> Self {
        let (object, triangle) = level.locate_face(face);
        Self { object, triangle, atlas_triangle: AtlasTriangle::new(layout.corners[face as usize]) }
    }

    fn piece(&self, [corner, first, second]: [Point; 3], flag: u32, probability: f64) -> TexelPiece {
        let (origin, to_barycentric) = self.atlas_triangle.to_barycentric();
        let barycentrics = [corner - origin, first, second].map(|step| (to_barycentric * step).cast::<f32>());
        let ([corner, first, second], triangle) = if let Shape::Mesh(_) = self.object.instance.shape {
            (barycentrics.map(|uv| vec3(uv.x, uv.y, 0.0)), self.triangle)
        } else {
            let [a, b, c] = self.object.corners(self.triangle).map(|corner| corner.position);
            let [corner, first, second] = barycentrics.map(|uv| (b - a) * uv.x + (c - a) * uv.y);
            ([a + corner, first, second], 0)
        };
        TexelPiece {
            corner,
            edges: [first, second],
            instance: self.object.index,
            triangle: triangle | flag | if self.object.is_flipped(self.triangle) { TexelPiece::BACK } else { 0 },
            probability: probability as f32,
        }
    }

    /// The point of the face's plane that has these atlas coordinates, in world space.
    fn position(&self, point: Point) -> Vec3 {
        let (origin, to_barycentric) = self.atlas_triangle.to_barycentric();
        let sides = nalgebra::Matrix3x2::from_columns(&self.object.edges(self.triangle));
        self.object.positions(self.triangle)[0] + (sides * to_barycentric * (point - origin)).cast()
    }

    /// The world-space sides of a texel.
    fn texel_axes(&self) -> [Vec3; 2] {
        let sides = nalgebra::Matrix3x2::from_columns(&self.object.edges(self.triangle));
        let steps = sides * self.atlas_triangle.to_barycentric().1;
        let square_side = (self.object.area(self.triangle) / self.atlas_triangle.area()).sqrt();
        [0, 1].map(|axis| steps.column(axis).cap_magnitude(MAX_STRETCH * square_side).cast())
    }
}

/// Builds one texel, and appends its pieces to `all_pieces`. If a model's own charts share the texel, the chart with
/// the largest fragment gets it.
fn build_texel(
    level: &Level,
    layout: &Layout,
    occluders: &OcclusionTester,
    fragments: &[Fragment],
    all_pieces: &mut Vec<TexelPiece>,
) -> Texel {
    let texel = fragments[0].texel.map(u32::from);
    let part = |&Fragment { face, .. }: &Fragment| {
        let chart_face = ChartFace::new(level, layout, face);
        (layout.charts[face as usize], chart_face.atlas_triangle.clip_to_texel(texel), chart_face)
    };
    let parts = Vec::from_iter(fragments.iter().map(part));
    let (chart, largest, chart_face) = parts.iter().fold(&parts[0], |a, b| if b.1.area() > a.1.area() { b } else { a });
    let in_chart = || parts.iter().filter(|part| part.0 == *chart);
    let coverage: f64 = in_chart().map(|part| part.1.area()).sum();
    let mut pieces = Vec::new();
    if largest.area() > 1.0 - 1e-6 {
        pieces.push(chart_face.piece(
            [nalgebra::Vector2::from(texel).cast(), Point::x(), Point::y()],
            TexelPiece::PARALLELOGRAM,
            1.0,
        ));
    } else {
        for (_, polygon, chart_face) in in_chart() {
            let fan = polygon.fan().filter(|&(_, area)| area > 1e-6 * coverage);
            pieces.extend(fan.map(|(triangle, area)| chart_face.piece(triangle, 0, area / coverage)));
        }
    }
    let centroid = chart_face.piece([largest.centroid(), Point::zeros(), Point::zeros()], 0, 1.0);
    let axes = chart_face.texel_axes();
    let anchor = occluders.place_samples(
        *chart,
        centroid,
        axes[0].normalize() * axes[0].norm().max(axes[1].norm()),
        &mut pieces,
    );
    let centre = chart_face.position(nalgebra::Vector2::from(texel).cast().add_scalar(0.5));
    all_pieces.extend(&pieces);
    let atlas_index = layout.atlas_index(fragments[0].atlas, texel);
    let piece_count = pieces.len() as u32;
    Texel {
        atlas_index,
        chart: *chart,
        coverage: coverage.min(1.0) as f32,
        anchor,
        centre,
        axes,
        runs: [0; 2],
        piece_count,
    }
}

impl TexelGrid {
    pub fn new(level: &Level, layout: &Layout, occluders: &OcclusionTester) -> Self {
        let add = |(mut texels, mut pieces): (Vec<Texel>, Vec<TexelPiece>), fragments: &[Fragment]| {
            texels.push(build_texel(level, layout, occluders, fragments, &mut pieces));
            (texels, pieces)
        };
        let (texels, pieces): (Vec<_>, Vec<_>) = fragments(layout)
            .par_chunk_by(|a, b| (a.atlas, a.morton_code) == (b.atlas, b.morton_code))
            .fold(Default::default, add)
            .unzip();
        let texels = Vec::from_iter(texels.into_iter().flatten());
        let ends = texels.iter().scan(0, |end, texel| {
            *end += texel.piece_count;
            Some(*end)
        });
        let data = TexelData { pieces: pieces.concat().into(), piece_starts: [0].into_iter().chain(ends).collect() };
        drop(pieces);
        let mut texel_indices = vec![NONE; layout.texel_count()];
        for (index, texel) in (0..).zip(&texels) {
            texel_indices[texel.atlas_index as usize] = index;
        }
        let mut grid = Self { texels, data, size: layout.size, texel_indices };
        grid.find_runs(occluders);
        grid
    }

    fn find_runs(&mut self, occluders: &OcclusionTester) {
        let connected_before = |texel: &Texel| {
            [[-1, 0], [0, -1]].map(|step| {
                self.neighbour(texel, step).filter(|&neighbour| {
                    occluders.are_connected(texel.chart, &texel.anchor, &self.texels[neighbour].anchor)
                })
            })
        };
        let links: Vec<_> = self.texels.par_iter().map(connected_before).collect();
        // In Morton order, a texel's left and upper neighbours come before it.
        for (index, links) in links.into_iter().enumerate() {
            self.texels[index].runs =
                [0, 1].map(|axis| links[axis].map_or(index as u32, |neighbour| self.texels[neighbour].runs[axis]));
        }
    }

    /// Indexes these texels by the positions of their anchors.
    pub fn tree_of(&self, texels: impl Iterator<Item = usize>) -> TexelTree {
        let point = |texel: usize| GeomWithData::new(self.texels[texel].anchor.position.into(), texel as u32);
        RTree::bulk_load(texels.filter(|&texel| self.texels[texel].anchor.is_finite()).map(point).collect())
    }

    /// A texel's column and row in its atlas.
    pub fn atlas_position(&self, texel: &Texel) -> [usize; 2] {
        [texel.atlas_index % self.size, texel.atlas_index / self.size % self.size].map(|coordinate| coordinate as usize)
    }

    /// The atlas index at an offset from `atlas_index`, if it is within the same atlas.
    #[inline]
    pub fn offset_atlas_index(&self, atlas_index: u32, [dx, dy]: [i32; 2]) -> Option<u32> {
        let [x, y] = [atlas_index % self.size, atlas_index / self.size % self.size];
        let is_within = x.wrapping_add_signed(dx).max(y.wrapping_add_signed(dy)) < self.size;
        is_within.then(|| atlas_index.wrapping_add_signed(dy * self.size as i32 + dx))
    }

    /// Index of the texel at offset `step`, if it is in the same chart.
    pub fn neighbour(&self, texel: &Texel, step: [i32; 2]) -> Option<usize> {
        let index = self.texel_indices[self.offset_atlas_index(texel.atlas_index, step)? as usize] as usize;
        self.texels.get(index).is_some_and(|other| other.chart == texel.chart).then_some(index)
    }

    /// Like [`Self::neighbour`], but also requires an L-shaped path, row first or column first, that crosses no gap or
    /// wall.
    pub fn connected_neighbour(&self, texel: &Texel, step @ [dx, dy]: [i32; 2]) -> Option<usize> {
        self.neighbour(texel, step).filter(|&index| {
            let connects_via = |step: [i32; 2], first: usize| {
                let corner = self.neighbour(texel, step).map(|corner| self.texels[corner].runs);
                corner.is_some_and(|runs| {
                    runs[first] == texel.runs[first] && runs[1 - first] == self.texels[index].runs[1 - first]
                })
            };
            connects_via([dx, 0], 0) || connects_via([0, dy], 1)
        })
    }
}
