use super::simd_aabb::PaddedVertices;

/// Triangles to build a tree over. Building waits mostly for their memory, so it says what it will want next.
pub trait TriangleSoup: Sync + Copy {
    fn vertices(&self, triangle: u32) -> PaddedVertices;

    /// The number may be any.
    fn prefetch_triangle(&self, _triangle: u32) {}

    fn prefetch_vertices(&self, _triangle: u32) {}
}

impl<F: Fn(u32) -> PaddedVertices + Sync + Copy> TriangleSoup for F {
    fn vertices(&self, triangle: u32) -> PaddedVertices {
        self(triangle)
    }
}

/// Starts to bring an address, which need not be valid, into the cache.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
