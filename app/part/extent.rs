use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;

/// Columns, rows and samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent(pub [Range<u32>; 3]);

impl Extent {
    pub fn volume(&self) -> u64 {
        self.0.iter().map(|range| range.len() as u64).product()
    }

    pub fn overlap(&self, other: &Self) -> Option<Self> {
        let shared = |axis: usize| self.0[axis].start.max(other.0[axis].start)..self.0[axis].end.min(other.0[axis].end);
        Some(Self([0, 1, 2].map(shared))).filter(|shared| shared.volume() > 0)
    }

    /// What is left of it, in pieces.
    pub fn without(mut self, other: &Self) -> Vec<Self> {
        let Some(Self(shared)) = self.overlap(other) else { return vec![self] };
        let mut pieces = Vec::new();
        for (axis, cut) in shared.into_iter().enumerate().rev() {
            for side in [self.0[axis].start..cut.start, cut.end..self.0[axis].end] {
                let mut piece = self.clone();
                piece.0[axis] = side;
                pieces.extend((piece.volume() > 0).then_some(piece));
            }
            self.0[axis] = cut;
        }
        pieces
    }
}

/// As the flags that render it.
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
    fn the_pieces_and_the_overlap_make_up_the_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [whole, cut] = [(); 2].map(|()| Extent([(); 3].map(|()| random.u32(0..4)..random.u32(4..8))));
            let pieces = Vec::from_iter(whole.clone().without(&cut).into_iter().chain(whole.overlap(&cut)));
            assert_eq!(pieces.iter().map(Extent::volume).sum::<u64>(), whole.volume());
            for (at, piece) in pieces.iter().enumerate() {
                assert!(
                    piece.overlap(&whole).as_ref() == Some(piece)
                        && pieces[..at].iter().all(|it| it.overlap(piece).is_none())
                );
            }
        }
    }
}
