//! Internal to tandem: compiles the kernels to PTX, and tells whether the committed PTX is up to date.
//!
//! Every function must be called with the repository's root as the working directory.

mod compile;
mod hash;
mod stamp;

pub use compile::compile;
pub use hash::{SOURCES, hash_sources};
pub use stamp::Stamp;

pub const COMMITTED_PTX: &str = "kernels/kernels.ptx";
