//! Editing a world through handles. Descriptions are checked here; other numbers must be within the limits. An edit that fails, or that
//! sets the value already there, changes nothing.

mod lights;
mod materials;
mod meshes;
mod nodes;

use crate::Handle;
use crate::arena::Arena;
use crate::description::ShapeDesc;
use crate::procedural::ProceduralShape;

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
pub enum NodeShape {
    Mesh(Handle),
    /// A quad, a plane or an analytic shape, which its parameters describe in full.
    Simple(ShapeDesc),
    /// A procedural shape, and what it was built from.
    Procedural(ShapeDesc, ProceduralShape),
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
