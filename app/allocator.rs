//! Keeps glibc's allocator from holding memory that the program has no use for. Elsewhere these do nothing.

/// glibc gives each thread an arena of its own, which reserves 64 MiB of address space and keeps what is freed in it.
pub fn limit_arenas(count: i32) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a parameter of the allocator, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, count);
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    let _ = count;
}

/// For after loading, which frees about a third as much as it keeps, and after a server's client has left.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only releases pages that no allocation uses.
    unsafe {
        libc::malloc_trim(0);
    }
}
