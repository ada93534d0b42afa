//! The host's copy of a job's resources: everything it needs besides its snapshot.

use crate::Memory;
use std::sync::Arc;
use tandem_intrinsics::{Buffer, OutputBuffer};
use tandem_kernels::frame::{Frame, TILE_PIXELS};
use tandem_kernels::guiding::{GuidingCell, GuidingField, KdNode};
use tandem_kernels::instance::Instance;
use tandem_kernels::irradiance_cache::{IrradianceCache, Probe};
use tandem_kernels::light::{Light, Reservoir, RestirBuffers};
use tandem_kernels::math::Vec3;
use tandem_kernels::photon_map::{Photon, PhotonDisc, PhotonMap, PhotonSettings};
use tandem_kernels::scene::{JobResources, PreviousPose};
use tandem_kernels::texels::{TexelPiece, Texels};
use tandem_kernels::threaded_bvh::ThreadedNode;

/// The host's copy of `JobResources`, which documents the fields. Every index must be in range. The default is empty.
#[derive(Clone, Default)]
pub struct JobResourceData {
    pub guiding: GuidingData,
    pub irradiance_cache: IrradianceCacheData,
    pub photons: PhotonData,
    pub texels: TexelData,
    pub previous_pose: PreviousPoseData,
    pub previous_lights: Arc<[Light]>,
    pub tile_map: Arc<[u32]>,
    pub reservoir_history: Option<ReservoirHistory>,
}

/// The host's copy of the previous frame's pose.
#[derive(Clone, Default)]
pub struct PreviousPoseData {
    pub instances: Arc<[Instance]>,
    pub positions: Arc<[Vec3]>,
    pub mesh_starts: Arc<[u32]>,
}

/// The host's copy of the path guiding field.
#[derive(Clone, Default)]
pub struct GuidingData {
    pub nodes: Arc<[KdNode]>,
    pub cells: Arc<[GuidingCell]>,
    pub direction_tables: Arc<[u32]>,
}

/// The host's copy of the irradiance cache.
#[derive(Clone, Default)]
pub struct IrradianceCacheData {
    pub probes: Arc<[Probe]>,
    pub bucket_starts: Arc<[u32]>,
    pub probe_indices: Arc<[u32]>,
}

/// The host's copy of the photon map.
#[derive(Clone, Default)]
pub struct PhotonData {
    pub nodes: Arc<[ThreadedNode]>,
    pub discs: Arc<[PhotonDisc]>,
    pub photons: Arc<[Photon]>,
    pub settings: PhotonSettings,
}

impl PhotonData {
    /// The map, for the CPU to read.
    pub fn on_host(&self) -> PhotonMap<'_> {
        PhotonMap {
            nodes: Buffer::from_slice(&self.nodes),
            discs: Buffer::from_slice(&self.discs),
            photons: Buffer::from_slice(&self.photons),
            settings: self.settings,
        }
    }
}

/// The host's copy of a lightmap's texels.
#[derive(Clone, Default)]
pub struct TexelData {
    pub pieces: Arc<[TexelPiece]>,
    pub piece_starts: Arc<[u32]>,
}

impl TexelData {
    pub fn count(&self) -> usize {
        self.piece_starts.len().saturating_sub(1)
    }

    /// A copy with only the texels at these indices.
    pub fn select(&self, texels: impl Iterator<Item = usize>) -> Self {
        let mut pieces = Vec::new();
        let mut piece_starts = vec![0];
        for texel in texels {
            pieces.extend(&self.pieces[self.piece_starts[texel] as usize..self.piece_starts[texel + 1] as usize]);
            piece_starts.push(pieces.len() as u32);
        }
        Self { pieces: pieces.into(), piece_starts: piece_starts.into() }
    }
}

/// Asks a tracer to keep ReSTIR reservoirs between frames. The tracer has two buffers, initially zero, which frames
/// write alternately.
#[derive(Clone, Copy)]
pub struct ReservoirHistory {
    /// A frame counter, starting at 2. A frame that follows a gap has no history.
    pub frame_index: u32,
    pub previous_frame: Frame,
    /// Cap on the number of candidates, `M`, that a reused reservoir may count for.
    pub max_candidates: u32,
}

impl ReservoirHistory {
    pub fn reservoir_count(frame: &Frame) -> usize {
        frame.tile_count() as usize * TILE_PIXELS
    }

    /// The index of the buffer that this frame writes.
    pub fn write_index(&self) -> usize {
        self.frame_index as usize % 2
    }

    /// Points `restir` at the tracer's two buffers. One that is too short for its frame is left out.
    ///
    /// # Safety
    /// Each buffer is an address and a length in the device's memory. They must stay valid, and nothing else may use
    /// them, for as long as `restir` or a copy of it is used.
    pub unsafe fn bind(&self, frame: &Frame, buffers: [(*mut Reservoir, usize); 2], restir: &mut RestirBuffers) {
        let (previous, len) = buffers[1 - self.write_index()];
        let needed = Self::reservoir_count(&self.previous_frame);
        if len >= needed {
            // SAFETY: guaranteed by the caller.
            restir.previous = unsafe { Buffer::new(previous, needed as u32) };
        }
        let (next, len) = buffers[self.write_index()];
        let needed = Self::reservoir_count(frame);
        if len >= needed {
            // SAFETY: guaranteed by the caller.
            restir.next = unsafe { OutputBuffer::new(next.cast(), needed as u32) };
        }
        restir.previous_frame = self.previous_frame;
        restir.max_candidates = self.max_candidates;
        restir.stamp = self.frame_index;
    }
}

impl JobResourceData {
    /// Maps one of a job's tile numbers to a tile of the frame.
    pub fn tile(&self, number: u32) -> u32 {
        self.tile_map.get(number as usize).copied().unwrap_or(number)
    }

    /// Binds everything but the reservoirs, which belong to the tracer.
    ///
    /// # Safety
    /// The result must be read only by that device, and only until `memory` is dropped or has other resources bound.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<JobResources<'static>, M::Error> {
        // SAFETY: no slot is used twice, and the caller guarantees the rest of what `Memory::bind` requires.
        unsafe {
            Ok(JobResources {
                guiding: GuidingField {
                    nodes: memory.bind(("guiding nodes", 0), &self.guiding.nodes)?,
                    cells: memory.bind(("guiding cells", 0), &self.guiding.cells)?,
                    direction_tables: memory.bind(("guiding direction tables", 0), &self.guiding.direction_tables)?,
                },
                irradiance_cache: IrradianceCache {
                    probes: memory.bind(("probes", 0), &self.irradiance_cache.probes)?,
                    bucket_starts: memory.bind(("bucket starts", 0), &self.irradiance_cache.bucket_starts)?,
                    probe_indices: memory.bind(("probe indices", 0), &self.irradiance_cache.probe_indices)?,
                },
                photons: PhotonMap {
                    nodes: memory.bind(("photon nodes", 0), &self.photons.nodes)?,
                    discs: memory.bind(("photon discs", 0), &self.photons.discs)?,
                    photons: memory.bind(("photons", 0), &self.photons.photons)?,
                    settings: self.photons.settings,
                },
                texels: Texels {
                    pieces: memory.bind(("texel pieces", 0), &self.texels.pieces)?,
                    piece_starts: memory.bind(("piece starts", 0), &self.texels.piece_starts)?,
                },
                restir: RestirBuffers {
                    previous_lights: memory.bind(("previous lights", 0), &self.previous_lights)?,
                    ..RestirBuffers::NONE
                },
                previous_pose: PreviousPose {
                    instances: memory.bind(("previous instances", 0), &self.previous_pose.instances)?,
                    positions: memory.bind(("previous positions", 0), &self.previous_pose.positions)?,
                    mesh_starts: memory.bind(("previous mesh starts", 0), &self.previous_pose.mesh_starts)?,
                },
                tile_map: memory.bind(("tile map", 0), &self.tile_map)?,
            })
        }
    }
}
