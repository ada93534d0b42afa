//! Rasterises triangles by exact clipping against texels, so that even the thinnest sliver covers some.

use nalgebra::{Matrix2, Vector2};

/// Offsets of a texel's eight neighbours, the four edge neighbours first.
pub const NEIGHBOUR_OFFSETS: [[i32; 2]; 8] = [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];

pub type Point = Vector2<f64>;

/// Smaller coverage is rounding error and is dropped. It is scaled by the triangle's width, if that is under a texel.
const MIN_AREA: f64 = 1e-3;

/// A convex polygon. A triangle clipped to a square has up to seven vertices.
#[derive(Clone, Copy)]
pub struct Polygon {
    points: [Point; 8],
    len: usize,
}

/// A triangle in atlas space, in texels.
pub struct AtlasTriangle(Polygon);

impl Polygon {
    /// Sutherland-Hodgman clip that keeps the points with `sign * (point[axis] - position) >= 0`.
    fn clip(&self, axis: usize, position: f64, sign: f64) -> Self {
        let mut clipped = Self { len: 0, ..*self };
        for index in 0..self.len {
            let [from, to] = [index, (index + 1) % self.len].map(|index| self.points[index]);
            let [before, after] = [from, to].map(|point| sign * (point[axis] - position));
            let crossing = (before * after < 0.0).then(|| from.lerp(&to, before / (before - after)));
            for point in
                (before >= 0.0).then_some(from).into_iter().chain(crossing).take(clipped.points.len() - clipped.len)
            {
                clipped.points[clipped.len] = point;
                clipped.len += 1;
            }
        }
        clipped
    }

    fn clip_to_cell(&self, axis: usize, cell: u32) -> Self {
        self.clip(axis, cell.into(), 1.0).clip(axis, f64::from(cell) + 1.0, -1.0)
    }

    fn cells(&self, axis: usize, size: u32) -> std::ops::Range<u32> {
        let coordinates = self.points[..self.len].iter().map(|point| point[axis]);
        coordinates.clone().fold(f64::MAX, f64::min) as u32..size.min(coordinates.fold(0.0, f64::max).ceil() as u32)
    }

    /// A triangle fan: each triangle as a corner and two edges, with its area.
    pub fn fan(&self) -> impl Iterator<Item = ([Point; 3], f64)> {
        (2..self.len).map(|last| {
            let [first, second] = [last - 1, last].map(|index| self.points[index] - self.points[0]);
            ([self.points[0], first, second], 0.5 * first.perp(&second).abs())
        })
    }

    pub fn area(&self) -> f64 {
        self.fan().map(|(_, area)| area).sum()
    }

    pub fn centroid(&self) -> Point {
        let moment = |([corner, first, second], area): ([Point; 3], f64)| (corner + (first + second) / 3.0) * area;
        self.fan().map(moment).sum::<Point>() / self.area()
    }
}

impl AtlasTriangle {
    pub fn new(corners: [[f32; 2]; 3]) -> Self {
        Self(Polygon { points: std::array::from_fn(|corner| Vector2::from(corners[corner % 3]).cast()), len: 3 })
    }

    pub fn area(&self) -> f64 {
        self.0.area()
    }

    pub fn clip_to_texel(&self, [x, y]: [u32; 2]) -> Polygon {
        self.0.clip_to_cell(1, y).clip_to_cell(0, x)
    }

    /// Each texel that the triangle overlaps, with the covered area.
    pub fn texels(&self, size: u32) -> impl Iterator<Item = ([u32; 2], f64)> + use<> {
        let polygon = self.0;
        let area = self.area();
        let [a, b, c, ..] = self.0.points;
        let width = 2.0 * area / (b - a).norm().max((c - b).norm()).max((a - c).norm());
        let min_area = (MIN_AREA * width.min(1.0)).min(0.2 * area);
        let in_row = move |y| {
            let row = polygon.clip_to_cell(1, y);
            row.cells(0, size).map(move |x| ([x, y], row.clip_to_cell(0, x).area()))
        };
        polygon.cells(1, if area > 0.0 { size } else { 0 }).flat_map(in_row).filter(move |&(_, area)| area > min_area)
    }

    /// The first corner, and the matrix that maps an offset from it to barycentric `(u, v)`. The triangle must not be
    /// degenerate.
    pub fn to_barycentric(&self) -> (Point, Matrix2<f64>) {
        let [a, b, c, ..] = self.0.points;
        (a, Matrix2::from_columns(&[b - a, c - a]).try_inverse().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_kernels::sampler::{hash, to_unit_float};

    #[test]
    fn coverage_sums_to_the_area_even_for_slivers() {
        for seed in 0..300 {
            let [a, b, far] =
                [0, 2, 4].map(|offset| [0, 1].map(|axis| 1.0 + 14.0 * to_unit_float(hash(8 * seed + offset + axis))));
            let thinness = [1.0, 1e-2, 1e-4][seed as usize % 3];
            let triangle = AtlasTriangle::new([a, b, [0, 1].map(|axis| b[axis] + thinness * (far[axis] - b[axis]))]);
            let total: f64 = triangle.texels(16).map(|(texel, _)| triangle.clip_to_texel(texel).area()).sum();
            assert!(
                total > 0.0 && (total / triangle.area() - 1.0).abs() < 0.01,
                "{seed}: {total} of {}",
                triangle.area()
            );
        }
        assert_eq!(AtlasTriangle::new([[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]]).texels(16).count(), 0);
    }
}
