//! How the renderer reports failures.

use tandem_tiles::TracerError;

/// No device is left to render with, or a denoiser has failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl From<TracerError> for Error {
    fn from(TracerError(message): TracerError) -> Self {
        Self(message)
    }
}

impl From<Error> for TracerError {
    fn from(Error(message): Error) -> Self {
        Self(message)
    }
}

/// Callback for one-line warnings about failures that rendering survives.
pub type Notify = std::sync::Arc<dyn Fn(&str) + Send + Sync>;
