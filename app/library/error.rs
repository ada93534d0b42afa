use std::fmt;
use tandem_world::{Diagnostic, EditError};

/// The result of whatever can fail in tandem.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, in one line for a person and as an [`ErrorKind`] for a program. An edit that fails changes
/// nothing.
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

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file is missing or malformed, or cannot be written. The message names it, and the line.
    File,
    /// The handle's object has been removed, or it is another scene's.
    StaleHandle,
    /// What was to be removed is still needed by something else.
    InUse,
    /// An argument is out of range, or the call makes no sense as things stand.
    Invalid,
    /// The devices that were asked for cannot be used, or the last one has failed.
    Device,
    /// The caller stopped the work before there was a result.
    Stopped,
}

impl Error {
    /// Which kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    // These are not `From`, which would put the internal types in the public API.

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Invalid, message: message.to_string() }
    }

    pub(crate) fn file(error: Diagnostic) -> Self {
        Self { kind: ErrorKind::File, message: error.to_string() }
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
