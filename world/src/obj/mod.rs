//! Wavefront OBJ and MTL reader. obj-rs parses the geometry, after `normalise` has rewritten it into the subset that
//! obj-rs accepts.

mod geometry;
mod mtl;
mod normalise;
mod shading;
mod statements;
mod triangulate;

pub use geometry::Geometry;
pub use mtl::{Library, MtlCache};
pub use triangulate::{area_vector, triangulate};

use crate::diagnostic::RepeatedWarnings;
use crate::memory::MemoryBudget;
use crate::{Diagnostic, text_file};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};

pub struct Model {
    pub path: PathBuf,
    /// The triangles' materials are indices into `material_refs`.
    pub geometry: Geometry,
    /// The `usemtl` names that faces use. `None` stands for faces with no material.
    pub material_refs: Vec<Option<SourceText>>,
    /// The `mtllib` statements.
    libraries: Vec<SourceText>,
}

/// A name or a statement's arguments, and the line where it first appears.
#[derive(Clone)]
pub struct SourceText {
    pub text: String,
    pub line: usize,
}

/// Memory that the parser and the mesh need for each number or face corner in the file.
const BYTES_PER_WORD: usize = 32;

pub fn read(path: &Path, memory: &MemoryBudget, warnings: &mut Vec<Diagnostic>) -> Result<Model, Diagnostic> {
    let text = text_file::read(path, memory)?;
    let words = text.as_bytes().array_windows().filter(|&&[before, after]| (before <= b' ') & (after > b' ')).count();
    let needed = (2 * text.len() + BYTES_PER_WORD * words) as u64;
    memory.check(needed, "this model").map_err(|why| Diagnostic::in_file(path, why))?;
    let mut issues = RepeatedWarnings::default();
    let (sender, chunks) = channel();
    // The producer runs first and never blocks, so this cannot deadlock on a single thread.
    let (file, raw) = rayon::join(
        || normalise::normalise(path, &text, &mut issues, sender),
        || ::obj::raw::parse_obj(BufReader::new(ChunkReader { chunks, current: Cursor::default() })),
    );
    let file = file?;
    let raw = raw.map_err(|error| Diagnostic::in_file(path, error))?;
    if file.faces.is_empty() {
        return Err(Diagnostic::in_file(path, "the model has no faces; points, lines and curves are not drawn"));
    }
    let geometry = Geometry::build(path, &text, &raw, &file, &mut issues)?;
    issues.report(path, warnings);
    Ok(Model { path: path.into(), geometry, material_refs: file.material_refs, libraries: file.libraries })
}

/// Reads chunks of text from another thread as one stream.
struct ChunkReader {
    chunks: Receiver<String>,
    current: Cursor<String>,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty()
            && let Ok(chunk) = self.chunks.recv()
        {
            self.current = Cursor::new(chunk);
        }
        self.current.read(buffer)
    }
}
