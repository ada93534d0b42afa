//! Ranges of pixels and samples, and set operations on them.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;

/// A box of samples: the ranges of columns, rows and sample indices, in that order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent(pub [Range<u32>; 3]);

impl Extent {
    pub fn sample_range(&self) -> &Range<u32> {
        &self.0[2]
    }

    pub fn volume(&self) -> u64 {
        self.0.iter().map(|range| range.len() as u64).product()
    }

    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let intersect_axis =
            |axis: usize| self.0[axis].start.max(other.0[axis].start)..self.0[axis].end.min(other.0[axis].end);
        Some(Self([0, 1, 2].map(intersect_axis))).filter(|common| common.volume() > 0)
    }

    /// Returns what is left after removing `other`, as disjoint boxes.
    pub fn subtract(mut self, other: &Self) -> Vec<Self> {
        let Some(Self(common)) = self.intersection(other) else { return vec![self] };
        let mut pieces = Vec::new();
        for (axis, cut) in common.into_iter().enumerate().rev() {
            for side in [self.0[axis].start..cut.start, cut.end..self.0[axis].end] {
                let mut piece = self.clone();
                piece.0[axis] = side;
                if piece.volume() > 0 {
                    pieces.push(piece);
                }
            }
            self.0[axis] = cut;
        }
        pieces
    }
}

/// Formats the extent as the flags that would render it.
impl fmt::Display for Extent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self([columns, rows, samples]) = self;
        write!(out, "--samples {samples:?} --region {}x{}+{}+{}", columns.len(), rows.len(), columns.start, rows.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn difference_and_intersection_partition_the_extent() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [whole, cut] = [(); 2].map(|()| Extent([(); 3].map(|()| random.u32(0..4)..random.u32(4..8))));
            let pieces = Vec::from_iter(whole.clone().subtract(&cut).into_iter().chain(whole.intersection(&cut)));
            assert_eq!(pieces.iter().map(Extent::volume).sum::<u64>(), whole.volume());
            for (index, piece) in pieces.iter().enumerate() {
                assert!(
                    piece.intersection(&whole).as_ref() == Some(piece)
                        && pieces[..index].iter().all(|other| other.intersection(piece).is_none())
                );
            }
        }
    }
}
