//! Sampling an emissive triangle by its texture. The triangle is divided into `n * n` congruent cells, and one of those is
//! picked by the texture's mean over it.

use crate::distribution::DiscreteDistribution;
use crate::math::*;
use crate::warp;
use tandem_intrinsics::Buffer;

/// The cells of a triangle that has `side` of them along each edge. Those that point the way that the triangle does fill
/// one half of a square grid, and the others, turned half around, the rest.
#[derive(Clone, Copy)]
pub struct TriangleCells {
    pub side: u32,
}

impl TriangleCells {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.side * self.side
    }

    /// The barycentrics of a uniformly sampled point in a cell.
    #[inline(always)]
    pub fn point_in(self, cell: u32, u: [f32; 2]) -> [f32; 2] {
        let [column, row] = [cell % self.side.max(1), cell / self.side.max(1)];
        let [x, y] = warp::uniform_triangle(u);
        let scale = rcp(self.side as f32);
        let [x, y] = [(column as f32 + x) * scale, (row as f32 + y) * scale];
        if column + row < self.side { [x, y] } else { [1.0 - x, 1.0 - y] }
    }

    #[inline(always)]
    pub fn cell_at(self, [u, v]: [f32; 2]) -> u32 {
        let [x, y] = [u * self.side as f32, v * self.side as f32];
        let [column, row] = [floor_index(x, self.side), floor_index(y, self.side)];
        let is_turned = (x + y > (column + row + 1) as f32) & (column + row + 1 < self.side);
        let cell = row * self.side + column;
        if is_turned { self.count() - 1 - cell } else { cell }
    }
}

/// One triangle's distribution.
#[derive(Clone, Copy)]
pub struct EmissionMap<'a> {
    cells: TriangleCells,
    distribution: DiscreteDistribution<'a>,
}

impl<'a> EmissionMap<'a> {
    /// At `start`, `tables` holds the cells' `side`, and then their CDF.
    #[inline(always)]
    pub(super) fn at(tables: Buffer<'a, u32>, start: u32) -> Self {
        let cells = TriangleCells { side: tables.get(start) };
        Self { cells, distribution: DiscreteDistribution { cdf: tables, first: start + 1, count: cells.count() } }
    }

    /// Returns barycentrics, and their pdf relative to a uniform one.
    #[inline(always)]
    pub(super) fn sample(&self, [u, v]: [f32; 2]) -> ([f32; 2], f32) {
        let cell = self.distribution.sample((min(u, 1.0 - f32::EPSILON) * u32::MAX as f32) as u32);
        (self.cells.point_in(cell.index, [cell.u_remapped, v]), cell.probability * self.cells.count() as f32)
    }

    #[inline(always)]
    pub(super) fn relative_pdf(&self, barycentrics: [f32; 2]) -> f32 {
        self.distribution.probability(self.cells.cell_at(barycentrics)) * self.cells.count() as f32
    }
}
