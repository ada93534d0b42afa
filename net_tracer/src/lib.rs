//! Internal to tandem: the remote tracer, and the server that it connects to. `docs/remote.md` describes the protocol.

mod auth;
mod blob;
mod client;
mod parallel;
mod server;
mod tile_codec;
mod wire;

pub use auth::tls::SelfSigned;
pub use client::{Credentials, RemoteTracer};
pub use server::{Server, ServerConfig};

/// Callback for one-line messages about a connection.
pub type Notify = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

#[cfg(test)]
mod tests;
