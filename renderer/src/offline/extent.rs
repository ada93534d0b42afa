//! Ranges of pixels and samples, and set operations on them.

use std::ops::Range;

/// A box of samples: a rectangle of pixels, and a range of sample indices in each.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    pub columns: Range<u32>,
    pub rows: Range<u32>,
    pub samples: Range<u32>,
}

impl From<[Range<u32>; 3]> for Extent {
    fn from([columns, rows, samples]: [Range<u32>; 3]) -> Self {
        Self { columns, rows, samples }
    }
}

impl Extent {
    /// Every sample of an image.
    pub fn whole([width, height]: [u32; 2], spp: u32) -> Self {
        Self { columns: 0..width, rows: 0..height, samples: 0..spp }
    }

    /// The columns, the rows and the samples.
    pub fn axes(&self) -> [Range<u32>; 3] {
        [self.columns.clone(), self.rows.clone(), self.samples.clone()]
    }

    pub fn volume(&self) -> u64 {
        self.axes().iter().map(|range| range.len() as u64).product()
    }

    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let intersect = |a: &Range<u32>, b: &Range<u32>| a.start.max(b.start)..a.end.min(b.end);
        let common = Self {
            columns: intersect(&self.columns, &other.columns),
            rows: intersect(&self.rows, &other.rows),
            samples: intersect(&self.samples, &other.samples),
        };
        (common.volume() > 0).then_some(common)
    }

    /// Returns what is left after removing `other`, as disjoint boxes.
    pub fn subtract(self, other: &Self) -> Vec<Self> {
        let Some(common) = self.intersection(other) else { return vec![self] };
        let mut remaining = self.axes();
        let mut pieces = Vec::new();
        for (axis, cut) in common.axes().into_iter().enumerate().rev() {
            for side in [remaining[axis].start..cut.start, cut.end..remaining[axis].end] {
                if !side.is_empty() {
                    let mut piece = remaining.clone();
                    piece[axis] = side;
                    pieces.push(piece.into());
                }
            }
            remaining[axis] = cut;
        }
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn difference_and_intersection_partition_the_extent() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [whole, cut] = [(); 2].map(|()| Extent::from([(); 3].map(|()| random.u32(0..4)..random.u32(4..8))));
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
