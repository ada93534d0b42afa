//! Wavefront OBJ and MTL. obj-rs parses the geometry, from text that `normalise` has made fit for it.

mod geometry;
mod mtl;
mod normalise;
mod statements;
mod triangulate;

pub use geometry::Geometry;
pub use mtl::Library;

use crate::problem::Recurring;
use crate::{Problem, text};
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct Model {
    pub path: PathBuf,
    /// Its triangles' materials are indices into `uses`.
    pub geometry: Geometry,
    /// The materials that faces ask for; `None` for faces that ask for none.
    pub uses: Vec<Option<Mention>>,
    /// The `mtllib` statements.
    libraries: Vec<Mention>,
}

/// A name, and the line where it first appears.
#[derive(Clone)]
pub struct Mention {
    pub name: String,
    pub line: usize,
}

pub fn read(path: &Path, warnings: &mut Vec<Problem>) -> Result<Model, Problem> {
    let text = text::read(path)?;
    let mut faults = Recurring::default();
    let mut file = normalise::normalise(path, &text, &mut faults)?;
    if file.faces.is_empty() {
        return Err(Problem::in_file(path, "the model has no faces; points, lines and curves are not drawn"));
    }
    let (vertex_text, face_text) = (std::mem::take(&mut file.vertex_text), std::mem::take(&mut file.face_text));
    let raw = ::obj::raw::parse_obj(vertex_text.as_bytes().chain(face_text.as_bytes()))
        .map_err(|error| Problem::in_file(path, error))?;
    drop((vertex_text, face_text));
    let geometry = Geometry::build(path, &text, &raw, &file, &mut faults)?;
    faults.report(path, warnings);
    Ok(Model { path: path.into(), geometry, uses: file.uses, libraries: file.libraries })
}
