//! The builders' view of a mesh.

use super::simd_aabb::PaddedVertices;

/// The triangles to build a BVH over. Builds are memory-bound, so they prefetch what they will read next.
pub trait TriangleSoup: Sync + Copy {
    fn vertices(&self, triangle: u32) -> PaddedVertices;

    /// `_triangle` may be out of range.
    fn prefetch_triangle(&self, _triangle: u32) {}

    fn prefetch_vertices(&self, _triangle: u32) {}
}

impl<F: Fn(u32) -> PaddedVertices + Sync + Copy> TriangleSoup for F {
    fn vertices(&self, triangle: u32) -> PaddedVertices {
        self(triangle)
    }
}

/// Prefetches a cache line. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU supports it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
