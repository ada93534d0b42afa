//! The library's error type.

use std::fmt;
use tandem_world::EditError;

/// The result of a fallible tandem call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that a call failed: a one-line message for people, and an [`ErrorKind`] for programs. A failed edit
/// leaves the scene unchanged.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let ball = scene.add_node(Node::sphere(1.0))?;
/// scene.remove_node(ball)?;
/// let error = scene.set_visible(ball, false).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::StaleHandle);
/// assert_eq!(error.to_string(), "the node has been removed, or is another scene's");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file is missing, is malformed or cannot be written. The message names the file and, where there is one, the
    /// line.
    File,
    /// The handle refers to an object that has been removed, or that belongs to another scene.
    StaleHandle,
    /// The object cannot be removed, because something else still uses it.
    InUse,
    /// An argument is out of range, or the call is not valid in the current state.
    Invalid,
    /// The requested devices are unavailable, or the last device has failed.
    Device,
    /// The caller cancelled the work before it was finished.
    Stopped,
}

impl Error {
    /// Returns the error's category.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    // These are not `From` impls, which would leak the internal error types into the public API.

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Invalid, message: message.to_string() }
    }

    pub(crate) fn stopped(message: &str) -> Self {
        Self { kind: ErrorKind::Stopped, message: message.into() }
    }

    /// `error` must name the file.
    pub(crate) fn file(error: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::File, message: error.to_string() }
    }

    #[cfg(feature = "formats")]
    pub(crate) fn in_file(path: &std::path::Path, reason: impl fmt::Display) -> Self {
        Self::file(format_args!("{}: {reason}", path.display()))
    }

    pub(crate) fn device(error: tandem_renderer::Error) -> Self {
        Self { kind: ErrorKind::Device, message: error.to_string() }
    }

    #[cfg(feature = "bake")]
    pub(crate) fn bake(error: tandem_lightmap::Error) -> Self {
        let kind = match error {
            tandem_lightmap::Error::Unbakeable(_) => ErrorKind::Invalid,
            tandem_lightmap::Error::Stopped => ErrorKind::Stopped,
            tandem_lightmap::Error::Device(_) => ErrorKind::Device,
            tandem_lightmap::Error::File(_) => ErrorKind::File,
        };
        Self { kind, message: error.to_string() }
    }

    pub(crate) fn edit(error: EditError) -> Self {
        let kind = match error {
            EditError::Stale(_) => ErrorKind::StaleHandle,
            EditError::InUse(..) => ErrorKind::InUse,
            EditError::Invalid(_) => ErrorKind::Invalid,
        };
        Self { kind, message: error.to_string() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
