//! Editing a world through handles. Callers must pass numbers that are within the limits. An edit that fails, or that
//! sets the value already there, changes nothing.

mod lights;
mod materials;
mod meshes;
mod nodes;

use crate::Handle;
use crate::arena::Arena;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("the {0} has been removed, or is another scene's")]
    Stale(&'static str),
    #[error("the {0} cannot be removed while {1} uses it")]
    InUse(&'static str, &'static str),
    #[error("{0}")]
    Invalid(String),
}

pub(crate) type EditResult<T = ()> = Result<T, EditError>;

/// The shape of a new node.
#[derive(Clone, Copy, Debug)]
pub enum ShapeDesc {
    Mesh(Handle),
    Sphere { radius: f64 },
    Quad { size: [f64; 2] },
    Plane,
    Solid { form: tandem_kernels::procedural::SolidKind, size: [f64; 3] },
}

#[derive(Clone, Copy, Debug)]
pub enum Playback {
    Pause,
    Resume,
    Restart,
}

fn find<T>(arena: &Arena<T>, handle: Handle, kind: &'static str) -> EditResult<u32> {
    arena.index_of(handle).ok_or(EditError::Stale(kind))
}
