//! The host's copy of what a job brings besides its snapshot.

use crate::Memory;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::frame::{Frame, TILE_PIXELS};
use tandem_kernels::guiding::{GuidingCell, GuidingField, KdNode};
use tandem_kernels::instance::Instance;
use tandem_kernels::irradiance_cache::{IrradianceCache, Probe};
use tandem_kernels::light::{Light, Reservoir, RestirBuffers};
use tandem_kernels::scene::JobResources;
use tandem_kernels::texels::{TexelPiece, Texels};

/// As `JobResources` documents them. Every index in it must be in range. The default is no aid.
#[derive(Clone, Default)]
pub struct JobResourceData {
    pub guiding: GuidingData,
    pub irradiance_cache: IrradianceCacheData,
    pub texels: TexelData,
    pub previous_instances: Arc<[Instance]>,
    pub previous_lights: Arc<[Light]>,
    pub tile_map: Arc<[u32]>,
    pub reservoir_history: Option<ReservoirHistory>,
}

#[derive(Clone, Default)]
pub struct GuidingData {
    pub nodes: Arc<[KdNode]>,
    pub cells: Arc<[GuidingCell]>,
    pub direction_tables: Arc<[u32]>,
}

#[derive(Clone, Default)]
pub struct IrradianceCacheData {
    pub probes: Arc<[Probe]>,
    pub bucket_starts: Arc<[u32]>,
    pub probe_indices: Arc<[u32]>,
}

#[derive(Clone, Default)]
pub struct TexelData {
    pub pieces: Arc<[TexelPiece]>,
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
pub struct ReservoirHistory {
    /// Counts frames, from 2 on. One that follows a gap has no past.
    pub frame_index: u32,
    pub previous_frame: Frame,
    pub max_candidates: u32,
}

impl ReservoirHistory {
    pub fn reservoir_count(frame: &Frame) -> usize {
        frame.tile_count() as usize * TILE_PIXELS
    }

    /// Which store this frame writes.
    pub fn write_index(&self) -> usize {
        self.frame_index as usize % 2
    }

    /// # Safety
    /// Each store is an address and a length in the device's memory, and the one whose turn it is has room for the
    /// job's frame. Nothing else may use them until the job is done.
    pub unsafe fn bind(&self, buffers: [(*mut Reservoir, usize); 2], restir: RestirBuffers) -> RestirBuffers {
        let ((previous, len), needed) = (buffers[1 - self.write_index()], Self::reservoir_count(&self.previous_frame));
        // SAFETY: the caller's promise.
        let previous = if len >= needed { unsafe { Buffer::new(previous, needed as u32) } } else { Buffer::EMPTY };
        let Self { frame_index, previous_frame, max_candidates } = *self;
        RestirBuffers {
            previous,
            previous_frame,
            max_candidates,
            next: buffers[self.write_index()].0,
            stamp: frame_index,
            ..restir
        }
    }
}

impl JobResourceData {
    /// The tile that one of a job's tile numbers stands for.
    pub fn tile(&self, number: u32) -> u32 {
        self.tile_map.get(number as usize).copied().unwrap_or(number)
    }

    /// All but the reservoirs, which are the tracer's.
    ///
    /// # Safety
    /// They must be read only by that device, and only until `memory` is dropped or has others bound.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<JobResources, M::Error> {
        // SAFETY: no slot is named twice, and the caller makes the rest of the promise that `place` needs.
        unsafe {
            Ok(JobResources {
                guiding: GuidingField {
                    nodes: memory.bind(("guide splits", 0), &self.guiding.nodes)?,
                    cells: memory.bind(("guide cells", 0), &self.guiding.cells)?,
                    direction_tables: memory.bind(("guide lotteries", 0), &self.guiding.direction_tables)?,
                },
                irradiance_cache: IrradianceCache {
                    probes: memory.bind(("probes", 0), &self.irradiance_cache.probes)?,
                    bucket_starts: memory.bind(("bucket starts", 0), &self.irradiance_cache.bucket_starts)?,
                    probe_indices: memory.bind(("bucket members", 0), &self.irradiance_cache.probe_indices)?,
                },
                texels: Texels {
                    pieces: memory.bind(("texel pieces", 0), &self.texels.pieces)?,
                    piece_starts: memory.bind(("texel starts", 0), &self.texels.starts)?,
                },
                restir: RestirBuffers {
                    previous_lights: memory.bind(("past lights", 0), &self.previous_lights)?,
                    ..RestirBuffers::NONE
                },
                previous_instances: memory.bind(("past instances", 0), &self.previous_instances)?,
                tile_map: memory.bind(("picks", 0), &self.tile_map)?,
            })
        }
    }
}
