//! The error of a tracer, a film or a post-processing device.

/// The reason why a tracer can no longer render.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct TracerError(pub String);
