//! The host's copy of what a job brings besides its snapshot.

use crate::Memory;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::cache::{Cache, Probe};
use tandem_kernels::frame::{Frame, TILE_PIXELS};
use tandem_kernels::guide::{Cell, Guide, Split};
use tandem_kernels::instance::Instance;
use tandem_kernels::light::{Light, Reservoir, Reuse};
use tandem_kernels::scene::Aids;
use tandem_kernels::texels::{Piece, Texels};

/// As `Aids` documents them. Every index in it must be in range. The default is no aid.
#[derive(Clone, Default)]
pub struct AidData {
    pub guide: GuideData,
    pub cache: CacheData,
    pub texels: TexelData,
    pub past: Arc<[Instance]>,
    pub past_lights: Arc<[Light]>,
    pub picks: Arc<[u32]>,
    pub recall: Option<Recall>,
}

#[derive(Clone, Default)]
pub struct GuideData {
    pub splits: Arc<[Split]>,
    pub cells: Arc<[Cell]>,
    pub lotteries: Arc<[u32]>,
}

#[derive(Clone, Default)]
pub struct CacheData {
    pub probes: Arc<[Probe]>,
    pub starts: Arc<[u32]>,
    pub members: Arc<[u32]>,
}

#[derive(Clone, Default)]
pub struct TexelData {
    pub pieces: Arc<[Piece]>,
    pub starts: Arc<[u32]>,
}

impl TexelData {
    pub fn count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Those with these numbers.
    pub fn select(&self, texels: impl Iterator<Item = usize>) -> Self {
        let (mut pieces, mut starts) = (Vec::new(), vec![0]);
        for texel in texels {
            pieces.extend(&self.pieces[self.starts[texel] as usize..self.starts[texel + 1] as usize]);
            starts.push(pieces.len() as u32);
        }
        Self { pieces: pieces.into(), starts: starts.into() }
    }
}

/// Asks a tracer to keep reservoirs. It has two stores of them, zero at first, which frames write in turn.
#[derive(Clone, Copy)]
pub struct Recall {
    /// Counts frames, from 2 on. One that follows a gap has no past.
    pub stamp: u32,
    pub past_frame: Frame,
    pub most_candidates: u32,
}

impl Recall {
    pub fn reservoirs_for(frame: &Frame) -> usize {
        frame.tile_count() as usize * TILE_PIXELS
    }

    /// Which store this frame writes.
    pub fn turn(&self) -> usize {
        self.stamp as usize % 2
    }

    /// # Safety
    /// Each store is an address and a length in the device's memory, and the one whose turn it is has room for the
    /// job's frame. Nothing else may use them until the job is done.
    pub unsafe fn bind(&self, stores: [(*mut Reservoir, usize); 2], reuse: Reuse) -> Reuse {
        let ((past, len), needed) = (stores[1 - self.turn()], Self::reservoirs_for(&self.past_frame));
        // SAFETY: the caller's promise.
        let past = if len >= needed { unsafe { Buffer::new(past, needed as u32) } } else { Buffer::EMPTY };
        let Self { stamp, past_frame, most_candidates } = *self;
        Reuse { past, past_frame, most_candidates, next: stores[self.turn()].0, stamp, ..reuse }
    }
}

impl AidData {
    /// The tile that one of a job's tile numbers stands for.
    pub fn tile(&self, number: u32) -> u32 {
        self.picks.get(number as usize).copied().unwrap_or(number)
    }

    /// All but the reservoirs, which are the tracer's.
    ///
    /// # Safety
    /// They must be read only by that device, and only until `memory` is dropped or has others bound.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<Aids, M::Error> {
        // SAFETY: no slot is named twice, and the caller makes the rest of the promise that `place` needs.
        unsafe {
            Ok(Aids {
                guide: Guide {
                    splits: memory.place(("guide splits", 0), &self.guide.splits)?,
                    cells: memory.place(("guide cells", 0), &self.guide.cells)?,
                    lotteries: memory.place(("guide lotteries", 0), &self.guide.lotteries)?,
                },
                cache: Cache {
                    probes: memory.place(("probes", 0), &self.cache.probes)?,
                    starts: memory.place(("bucket starts", 0), &self.cache.starts)?,
                    members: memory.place(("bucket members", 0), &self.cache.members)?,
                },
                texels: Texels {
                    pieces: memory.place(("texel pieces", 0), &self.texels.pieces)?,
                    starts: memory.place(("texel starts", 0), &self.texels.starts)?,
                },
                reuse: Reuse { past_lights: memory.place(("past lights", 0), &self.past_lights)?, ..Reuse::NONE },
                past: memory.place(("past instances", 0), &self.past)?,
                picks: memory.place(("picks", 0), &self.picks)?,
            })
        }
    }
}
