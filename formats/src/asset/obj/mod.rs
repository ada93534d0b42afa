//! Wavefront OBJ and MTL reader. obj-rs parses the geometry, after `normalise` has rewritten it into the subset that
//! obj-rs accepts.

mod geometry;
mod mtl;
mod normalise;
mod shading;
mod statements;

pub use geometry::Geometry;
pub use mtl::MtlCache;

use super::{Asset, AssetMaterial, Importer, point_cloud};

use crate::diagnostic::RepeatedWarnings;
use crate::{Diagnostic, text_file};
use mtl::Library;
use normalise::Normalised;
use shading::MaterialReader;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use tandem_world::geometry::SourceMesh;
use tandem_world::memory::MemoryBudget;

#[derive(Clone)]
struct Model {
    path: PathBuf,
    /// The triangles' materials are indices into `material_refs`.
    mesh: SourceMesh,
    /// The `usemtl` names that faces use. `None` stands for faces with no material.
    material_refs: Vec<Option<SourceText>>,
    /// The `mtllib` statements.
    libraries: Vec<SourceText>,
    warnings: Vec<Diagnostic>,
}

/// A name or a statement's arguments, and the line where it first appears.
#[derive(Clone)]
pub struct SourceText {
    pub text: String,
    pub line: usize,
}

/// Memory that the parser and the mesh need for each number or face corner in the file.
const BYTES_PER_WORD: usize = 32;

pub(super) fn read(path: &Path, importer: &Importer) -> Result<Asset, Diagnostic> {
    let &Importer { cache, ref mtl_cache, reads_normal_maps } = importer;
    let mut model = cache.get_or_load(format!("{path:?}"), &[path], |_| {
        let mut warnings = Vec::new();
        let (geometry, mut file) = parse(path, &cache.memory, &mut warnings)?;
        let mesh = if file.faces.is_empty() {
            file.material_refs.push(None);
            point_cloud(geometry.points(&file), geometry.origin, &cache.memory)
                .map_err(|why| Diagnostic::in_file(path, why))?
        } else {
            geometry.into_mesh()
        };
        let Normalised { material_refs, libraries, .. } = file;
        Ok::<_, Diagnostic>(Model { path: path.into(), mesh, material_refs, libraries, warnings })
    })?;
    let mut asset = Asset {
        meshes: vec![std::mem::take(&mut model.mesh)],
        warnings: std::mem::take(&mut model.warnings),
        ..Asset::default()
    };
    let library = Library::read(&model, cache, mtl_cache, &mut asset);
    for material_ref in &model.material_refs {
        let mut material =
            AssetMaterial { name: None, desc: Ok(None), warnings: Vec::new(), bump_as_normal_strength: None };
        if let Some(material_ref) = material_ref {
            material.name = Some(material_ref.text.clone());
            let mut reader = MaterialReader {
                model: &model,
                resolver: &cache.resolver,
                asset: &mut asset,
                material: &mut material,
                reads_normal_maps,
            };
            material.desc = library
                .as_ref()
                .map_err(Diagnostic::clone)
                .and_then(|library| library.convert(material_ref, &mut reader));
        }
        asset.materials.push(material);
    }
    Ok(asset)
}

/// Reads only the geometry, which keeps the order of the file's positions.
pub fn read_geometry(path: &Path, memory: &MemoryBudget) -> Result<Geometry, Diagnostic> {
    Ok(parse(path, memory, &mut Vec::new())?.0)
}

fn parse(
    path: &Path,
    memory: &MemoryBudget,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(Geometry, Normalised), Diagnostic> {
    let bytes = text_file::read_bytes(path, memory)?;
    let text = text_file::decode(path, &bytes)?;
    let needed = (2 * text.len() + BYTES_PER_WORD * approximate_word_count(&text)) as u64;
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
    // A file that has UVs or anything amiss is more likely to be cut short than to be a point cloud.
    let is_point_cloud = !raw.positions.is_empty() && raw.tex_coords.is_empty() && issues.is_empty();
    if file.faces.is_empty() && !is_point_cloud {
        return Err(Diagnostic::in_file(path, "the model has no faces; lines and curves are not drawn"));
    }
    let geometry = Geometry::build(path, &text, &raw, &file, &mut issues)?;
    issues.report(path, warnings);
    // Every face is an allocation, and freeing them need not hold up the load.
    rayon::spawn(move || drop(raw));
    Ok((geometry, file))
}

/// Counts in chunks whose count fits a byte, which vectorises well. Misses the words that start a chunk.
fn approximate_word_count(text: &str) -> usize {
    let starts_word = |(&before, &after): (&u8, &u8)| u8::from((before <= b' ') & (after > b' '));
    let count = |chunk: &[u8]| usize::from(chunk.iter().zip(&chunk[1..]).map(starts_word).sum::<u8>());
    text.as_bytes().chunks(257).map(count).sum()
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
