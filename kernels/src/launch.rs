//! Arguments of the GPU kernels. All pointers are device pointers.

use crate::frame::Frame;
use crate::path::{GuidingRecord, Path, ShadowRay};
use crate::scene::Scene;
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use tandem_bvh::Hit;
use tandem_bvh::compressed::SceneBvh;

/// Threads per block, for every kernel.
pub const BLOCK_THREADS: u32 = 128;
/// The kinds of material that `sort_paths` tells apart, with misses as one.
pub const SHADING_CLASSES: u32 = 5;

/// A batch of paths that are traced together: a range of samples for a range of tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wave {
    pub scene: Scene<'static>,
    pub bvh: SceneBvh<'static>,
    pub frame: Frame,
    pub first_tile: u32,
    pub first_sample: u32,
    /// Pixels in the tiles, including any outside the image.
    pub pixels: u32,
    /// `pixels * samples`.
    pub paths: u32,
    /// Planes in the layer being rendered.
    pub planes: u32,
    /// Per-path accumulators, indexed by `[sample][tile][plane][pixel]` and initially zero. No two paths share one, so
    /// the sums do not depend on GPU scheduling.
    pub radiance: *mut [f32; 3],
    pub ray_count: *mut u64,
    /// 1 if an infinite plane is thin glass. Any ray may then cross a sheet that traversal does not see.
    pub has_sheet_planes: u32,
    /// The address of the scene's acceleration structure, for the kernels that use ray queries.
    pub hardware_tlas: u64,
}

/// The wavefront queues for one bounce. Each has capacity for all of the wave's paths.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BounceQueues {
    /// Counters for this bounce and for the next, initially zero.
    pub counts: *mut BounceCounters,
    pub next_counts: *mut BounceCounters,
    pub paths: Queue<Path>,
    /// Parallel to `paths`.
    pub hits: Queue<PackedHit>,
    pub shadow_rays: Queue<ShadowRay>,
    pub next_paths: Queue<Path>,
    pub lists: IndexLists,
    pub recorder: VertexRecorder,
}

/// A list of indices into a queue for each shading class. Each has room for `capacity`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IndexLists {
    pub start: *mut u32,
    pub capacity: u32,
}

const _: () = assert!(IndexLists::SHEET_FLAGS < SHADING_CLASSES);

impl IndexLists {
    /// During traversal, this list holds a flag for each ray instead.
    pub const SHEET_FLAGS: u32 = 2;

    /// Before the paths are sorted and after they are shaded, two of the lists have the rays that may cross thin glass.
    #[inline(always)]
    pub const fn of_sheets(is_shadow_ray: bool) -> u32 {
        is_shadow_ray as u32
    }
}

/// Where a training wave's guided vertices are appended. Both pointers are null if they are not.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VertexRecorder {
    pub vertices: *mut RecordedVertex,
    pub count: *mut u32,
}

impl VertexRecorder {
    pub const OFF: Self = Self { vertices: core::ptr::null_mut(), count: core::ptr::null_mut() };
    /// Only the first bounces are recorded, which bounds the number of vertices.
    pub const BOUNCES: u32 = 8;
}

/// A guided vertex. It gets two accumulators of its own, after those of the wave's paths: one for its shadow ray, and one
/// that its path uses from then on.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RecordedVertex {
    pub scatter: GuidingRecord,
    /// The accumulator that the path has used up to here.
    pub previous: u32,
    /// 0 or 1.
    pub has_shadow_ray: u32,
    pub padding: u32,
}

impl RecordedVertex {
    #[inline(always)]
    pub fn first_accumulator(paths: u32, vertex: u32) -> u32 {
        paths + 2 * vertex
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct BounceCounters {
    pub paths: QueueCounters,
    pub shadow_rays: QueueCounters,
    pub class_sizes: [u32; SHADING_CLASSES as usize],
}

/// How many records have been pushed to a queue, and how many fetched. Aligned to a cache line of its own, since every
/// warp updates it atomically.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct QueueCounters {
    pub queued: u32,
    pub taken: u32,
    /// How many of them are in [their list](IndexLists::of_sheets).
    pub crossing_sheets: u32,
}

/// What a launch of `trace_thin_glass` does.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum SheetPass {
    /// Replaces each path's hit with the sheet that reflects it, if any.
    FindReflections,
    /// Also tints the paths.
    Paths,
    ShadowRays,
}

/// A `Hit` as stored in a queue. `t` is infinite for a miss.
#[derive(Clone, Copy, Pod, Zeroable)]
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

/// What a camera path has found beyond clear glass. Each field is 0 or 1.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct BackgroundView {
    /// Whether the path is still on its way through glass.
    pub has_ray: u32,
    pub is_seen: u32,
    pub has_crossed_glass: u32,
}

/// A queue of records made of 32-bit words, in AoSoA layout: each group of 32 records stores their first 16 bytes, then
/// their next 16, and so on. So a warp's loads coalesce, and a kernel pays nothing for fields that it does not read.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Queue<T> {
    pub(crate) start: *mut [u32; 4],
    records: PhantomData<T>,
}

impl<T> Queue<T> {
    pub const RECORD_BYTES: usize = size_of::<T>().next_multiple_of(16);

    /// Offset of a record's first 16 bytes, in 16-byte units. Each further 16 bytes are 32 units on.
    #[inline(always)]
    pub const fn offset(index: u32) -> u32 {
        index / 32 * 32 * (Self::RECORD_BYTES / 16) as u32 + index % 32
    }

    /// The same memory, as a queue of records that are no larger.
    pub fn reused_for<U>(self) -> Queue<U> {
        const { assert!(Queue::<U>::RECORD_BYTES <= Self::RECORD_BYTES) };
        Queue { start: self.start, records: PhantomData }
    }

    pub fn from_address(address: u64) -> Self {
        Self { start: address as *mut _, records: PhantomData }
    }
}
