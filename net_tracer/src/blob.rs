//! Content-addressed blobs, which are sent compressed.

use serde::{Deserialize, Serialize};
use std::io::Write;
use std::sync::Arc;

/// Max uncompressed size of a blob or any other compressed payload.
pub const MAX_BYTES: usize = 2 << 20;
/// The fastest Zstandard level that still has entropy coding, which is all that helps with noisy floats.
const ZSTD_LEVEL: i32 = 1;

/// A SHA-256 hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
        Self(std::array::from_fn(|index| hash.as_ref()[index]))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "serde_bytes::ByteBuf", into = "serde_bytes::ByteBuf")]
pub struct Compressed(Arc<[u8]>);

impl Compressed {
    pub fn of(bytes: &[u8]) -> Self {
        Self(zstd::bulk::compress(bytes, ZSTD_LEVEL).expect("the level is valid").into())
    }

    /// Flushes after each part, so that each gets its own entropy tables.
    pub fn of_parts(parts: &[Vec<u8>]) -> Self {
        let compress = || {
            let mut encoder = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL)?;
            encoder.set_pledged_src_size(Some(parts.iter().map(|part| part.len() as u64).sum()))?;
            parts.iter().try_for_each(|part| encoder.write_all(part).and_then(|()| encoder.flush()))?;
            encoder.finish()
        };
        Self(compress().expect("the level is valid, and a vector has room").into())
    }

    /// `None` if the data is corrupt or would exceed `MAX_BYTES`.
    pub fn decompress(&self) -> Option<Vec<u8>> {
        let size = zstd::zstd_safe::get_frame_content_size(&self.0).ok()?.filter(|&size| size <= MAX_BYTES as u64)?;
        zstd::bulk::decompress(&self.0, size as usize).ok()
    }

    /// Size in bytes, including an allowance for bookkeeping.
    pub fn memory_size(&self) -> usize {
        self.0.len() + 256
    }
}

impl From<serde_bytes::ByteBuf> for Compressed {
    fn from(bytes: serde_bytes::ByteBuf) -> Self {
        Self(bytes.into_vec().into())
    }
}

impl From<Compressed> for serde_bytes::ByteBuf {
    fn from(Compressed(bytes): Compressed) -> Self {
        bytes.to_vec().into()
    }
}
