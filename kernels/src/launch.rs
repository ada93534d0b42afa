//! What the host hands to the CUDA kernels. All addresses are in the GPU's memory.

use crate::frame::Frame;
use crate::path::{Path, ShadowRay};
use crate::scene::Scene;
use crate::tonemap::ToneMapper;
use core::marker::PhantomData;
use tandem_bvh::Hit;
use tandem_bvh::compressed::SceneBvh;
use tandem_intrinsics::Buffer;

/// Threads in each block of every kernel.
pub const BLOCK_THREADS: u32 = 128;

/// Some samples of a run of tiles, traced together.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wave {
    pub scene: Scene,
    pub bvh: SceneBvh,
    pub frame: Frame,
    pub first_tile: u32,
    pub first_sample: u32,
    /// Of the tiles, in the picture or not; and that times the samples.
    pub pixels: u32,
    pub paths: u32,
    /// Of its layer.
    pub planes: u32,
    /// What each path has gathered, by sample, tile, plane and pixel; zero at first. No two paths add to one place, so the
    /// sums do not depend on the order in which the GPU gets to them.
    pub radiance: *mut [f32; 3],
    pub ray_count: *mut u64,
}

/// The queues of one bounce of a wave. Each has room for all of its paths.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BounceQueues {
    /// This bounce's and the next one's; zero at first.
    pub counts: *mut BounceCounters,
    pub next_counts: *mut BounceCounters,
    pub paths: Queue<Path>,
    /// In the order of the paths.
    pub hits: Queue<PackedHit>,
    pub shadow_rays: Queue<ShadowRay>,
    pub next_paths: Queue<Path>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct BounceCounters {
    pub paths: QueueCounters,
    pub shadow_rays: QueueCounters,
}

/// Of a queue. Both have a cache line to themselves, since every warp adds to them.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct QueueCounters {
    pub queued: u32,
    pub taken: u32,
}

/// A `Hit` in a queue. For a miss `t` is infinite.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PackedHit {
    pub t: f32,
    pub u: f32,
    pub v: f32,
    pub triangle: u32,
    pub instance: u32,
    /// 0 or 1.
    pub is_front: u32,
}

impl From<Hit> for PackedHit {
    #[inline(always)]
    fn from(Hit { t, u, v, triangle, instance, is_front }: Hit) -> Self {
        Self { t, u, v, triangle, instance, is_front: is_front.into() }
    }
}

impl From<PackedHit> for Hit {
    #[inline(always)]
    fn from(PackedHit { t, u, v, triangle, instance, is_front }: PackedHit) -> Self {
        Self { t, u, v, triangle, instance, is_front: is_front != 0 }
    }
}

/// Records of nothing but 32-bit numbers, as a structure of arrays for each 32 of them: their first 16 bytes, then
/// their next, and so on. So a warp's loads are whole lines, and a part that a kernel ignores costs it nothing.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Queue<T> {
    pub(crate) start: *mut [u32; 4],
    records: PhantomData<T>,
}

impl<T> Queue<T> {
    pub const RECORD_BYTES: usize = size_of::<T>().next_multiple_of(16);

    /// Where a record starts, in steps of 16 bytes. Its next 16 are 32 steps on.
    #[inline(always)]
    pub const fn offset(index: u32) -> u32 {
        index / 32 * 32 * (Self::RECORD_BYTES / 16) as u32 + index % 32
    }

    pub fn from_address(address: u64) -> Self {
        Self { start: address as *mut _, records: PhantomData }
    }
}

/// A run of a film's tiles, to be tone mapped.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TonemapJob {
    pub frame: Frame,
    pub first_tile: u32,
    /// That each of them has.
    pub samples: u32,
    /// Of the whole picture, by tile and pixel.
    pub sums: Buffer<f32>,
    pub tone_mapper: ToneMapper,
}
