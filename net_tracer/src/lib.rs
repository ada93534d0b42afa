//! Internal to tandem: a tracer on another machine, and the server that it talks to. `docs/remote.md` has the protocol.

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

/// Takes one line about a connection.
pub type Notify = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

#[cfg(test)]
mod tests;
