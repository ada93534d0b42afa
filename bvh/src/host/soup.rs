use super::lanes::PaddedCorners;

/// Triangles to build a tree over. Building waits mostly for their memory, so it says what it will want next.
pub trait Soup: Sync + Copy {
    fn corners(&self, triangle: u32) -> PaddedCorners;

    /// The number may be any.
    fn prefetch_triangle(&self, _triangle: u32) {}

    fn prefetch_corners(&self, _triangle: u32) {}
}

impl<F: Fn(u32) -> PaddedCorners + Sync + Copy> Soup for F {
    fn corners(&self, triangle: u32) -> PaddedCorners {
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
