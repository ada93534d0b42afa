//! The blobs that the server holds for one client, and the arrays decoded from them.

use super::memory::{Lease, MemoryBudget};
use super::refusal::{Checked, corrupt, ensure};
use crate::blob::{Compressed, Digest};
use crate::parallel;
use crate::wire::{ArrayRef, ChunkIndex};
use serde::de::DeserializeOwned;
use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::shared_array;

pub struct BlobStore {
    pub memory: Arc<MemoryBudget>,
    blobs: HashMap<Digest, StoredBlob>,
    /// Set while an offered scene is arriving. Other blobs are small updates, which will not be sent again.
    pub is_caching: bool,
}

struct StoredBlob {
    blob: Compressed,
    _lease: Lease,
    /// Arrays decoded with this blob as their chunk index. The same bytes may decode to several types.
    arrays: Vec<(Box<dyn Any + Send + Sync>, Arc<Lease>)>,
}

/// Keeps the arrays of a scene or job counted against the budget, even after their blobs are released.
pub type Leases = Vec<Arc<Lease>>;

impl BlobStore {
    pub fn new(memory: Arc<MemoryBudget>) -> Self {
        Self { memory, blobs: HashMap::new(), is_caching: false }
    }

    fn insert(&mut self, digest: Digest, blob: Compressed) -> Checked {
        let _lease = self.memory.lease(blob.memory_size())?;
        self.blobs.entry(digest).or_insert(StoredBlob { blob, _lease, arrays: Vec::new() });
        Ok(())
    }

    /// Pins the offered blobs that are cached. Returns for each whether it must still be sent.
    pub fn handle_offer(&mut self, digests: &[Digest]) -> Checked<Vec<bool>> {
        self.is_caching = true;
        let is_wanted = |digest| {
            self.memory.cached_blob(digest).map_or(Ok(true), |blob| self.insert(*digest, blob).map(|()| false))
        };
        digests.iter().map(is_wanted).collect()
    }

    pub fn add(&mut self, blob: Compressed) -> Checked {
        let digest = Digest::of(&blob.decompress().ok_or_else(|| corrupt("a blob is damaged or too large"))?);
        if self.is_caching {
            self.memory.cache_blob(digest, blob.clone());
        }
        self.insert(digest, blob)
    }

    pub fn release(&mut self, digests: &[Digest]) {
        for digest in digests {
            self.blobs.remove(digest);
        }
    }

    fn bytes(&self, digest: &Digest) -> Checked<Vec<u8>> {
        self.blobs.get(digest).and_then(|stored| stored.blob.decompress()).ok_or_else(|| corrupt("a blob is missing"))
    }

    pub fn array<T: Copy + Send + Sync + DeserializeOwned + 'static>(
        &mut self,
        array: ArrayRef,
        leases: &mut Leases,
    ) -> Checked<Arc<[T]>> {
        self.array_of(array, leases, |value: T| value)
    }

    /// Decodes an array. Returns the same allocation as last time while its chunk index is still stored.
    pub fn array_of<W: DeserializeOwned + 'static, T: Copy + Send + Sync + 'static>(
        &mut self,
        array: ArrayRef,
        leases: &mut Leases,
        convert: impl Fn(W) -> T + Sync,
    ) -> Checked<Arc<[T]>> {
        type Decoded<W, T> = (Arc<[T]>, std::marker::PhantomData<fn(W)>);
        let Some(digest) = array else { return Ok(Arc::default()) };
        let mut cached = self.blobs.get(&digest).into_iter().flat_map(|stored| &stored.arrays);
        if let Some(((values, _), lease)) =
            cached.find_map(|(decoded, lease)| Some((decoded.downcast_ref::<Decoded<W, T>>()?, lease)))
        {
            leases.push(lease.clone());
            return Ok(values.clone());
        }
        let (len, chunk_len, chunks) = self.index(&digest)?;
        // The decoded chunks briefly coexist with the final array, so lease twice the size.
        let lease = Arc::new(self.memory.lease(len * size_of::<T>())?);
        let _scratch_lease = self.memory.lease(len * size_of::<T>())?;
        let decode = |chunk_index: usize| {
            let bytes = self.bytes(&chunks[chunk_index])?;
            let mut reader = postcard::Deserializer::from_bytes(&bytes);
            let mut values = Vec::with_capacity(chunk_len.min(len - chunk_index * chunk_len));
            for _ in 0..chunk_len.min(len - chunk_index * chunk_len) {
                values.push(convert(
                    W::deserialize(&mut reader).map_err(|_| corrupt("an array has a value that makes no sense"))?,
                ));
            }
            Ok(values)
        };
        let chunks: Vec<Vec<T>> = parallel::map(chunks.len(), 8, decode).into_iter().collect::<Checked<_>>()?;
        let values = shared_array(len, |element| chunks[element / chunk_len][element % chunk_len]);
        let decoded: Decoded<W, T> = (values.clone(), std::marker::PhantomData);
        leases.push(lease.clone());
        self.blobs.entry(digest).and_modify(|stored| stored.arrays.push((Box::new(decoded), lease)));
        Ok(values)
    }

    fn index(&self, digest: &Digest) -> Checked<(usize, usize, Vec<Digest>)> {
        let ChunkIndex { len, chunk_len, chunks } =
            postcard::from_bytes(&self.bytes(digest)?).map_err(|_| corrupt("an index makes no sense"))?;
        ensure(
            chunk_len > 0 && len < 1 << 31 && chunks.len() == len.div_ceil(chunk_len) as usize,
            "an index has the wrong length",
        )?;
        Ok((len as usize, chunk_len as usize, chunks))
    }
}
