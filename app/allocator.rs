//! Stops glibc's allocator from holding on to unused memory. These functions do nothing on other platforms.

/// Caps the number of malloc arenas. glibc gives each thread its own, which reserves 64 MiB of address space and keeps
/// the memory that is freed in it.
pub fn limit_arenas(count: i32) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a parameter of the allocator, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, count);
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    let _ = count;
}

/// Returns freed pages to the OS. Call it after loading, which frees about a third as much as it keeps, and after a
/// server's client disconnects.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only releases pages that no allocation uses.
    unsafe {
        libc::malloc_trim(0);
    }
}
