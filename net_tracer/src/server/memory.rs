//! The server's memory budget, shared by all clients, and the caches that use what is left of it.

use super::scene::Meshes;
use crate::blob::{Compressed, Digest};
use lru::LruCache;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tonic::Status;

pub struct MemoryBudget {
    limit: usize,
    leased: AtomicUsize,
    /// Blobs of scenes that may be sent again, and their total size. It gets the budget that is not leased.
    cache: Mutex<(LruCache<Digest, Compressed>, usize)>,
    /// The meshes and BVHs of the last client to leave. They are evicted when a lease needs the space.
    retained_meshes: Mutex<Meshes>,
}

/// A reservation of bytes, released on drop.
pub struct Lease(Arc<MemoryBudget>, usize);

/// A cached blob outlives the client's buffers around it, and stops the allocator from releasing the pages at its ends.
/// So even the smallest costs a page.
fn cached_size(blob: &Compressed) -> usize {
    const PAGE: usize = 4096;
    blob.memory_size() + PAGE
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            leased: AtomicUsize::new(0),
            cache: Mutex::new((LruCache::unbounded(), 0)),
            retained_meshes: Mutex::default(),
        })
    }

    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease, Status> {
        let grow = |leased: usize| leased.checked_add(bytes).filter(|&sum| sum <= self.limit);
        let refusal = |_| format!("it would take more than the server's --memory of {} MiB", self.limit >> 20);
        let try_lease = || self.leased.fetch_update(Relaxed, Relaxed, grow);
        let evict_and_retry = |_| {
            self.swap_meshes(Meshes::new());
            try_lease()
        };
        try_lease().or_else(evict_and_retry).map_err(refusal).map_err(Status::resource_exhausted)?;
        self.trim_cache();
        Ok(Lease(self.clone(), bytes))
    }

    pub fn swap_meshes(&self, meshes: Meshes) -> Meshes {
        std::mem::replace(&mut self.retained_meshes.lock().unwrap_or_else(PoisonError::into_inner), meshes)
    }

    fn cache(&self) -> MutexGuard<'_, (LruCache<Digest, Compressed>, usize)> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trim_cache(&self) {
        let (blobs, size) = &mut *self.cache();
        while *size > self.limit - self.leased.load(Relaxed)
            && let Some((_, blob)) = blobs.pop_lru()
        {
            *size -= cached_size(&blob);
        }
    }

    pub fn cache_blob(&self, digest: Digest, blob: Compressed) {
        {
            let (blobs, size) = &mut *self.cache();
            *size += cached_size(&blob);
            *size -= blobs.put(digest, blob).map_or(0, |old| cached_size(&old));
        }
        self.trim_cache();
    }

    pub fn cached_blob(&self, digest: &Digest) -> Option<Compressed> {
        self.cache().0.get(digest).cloned()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leased.fetch_sub(self.1, Relaxed);
    }
}
