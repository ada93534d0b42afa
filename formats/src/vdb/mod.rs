//! Reads scalar grids from OpenVDB files. The one crate for this, vdb-rs, panics on rotated grids and allocates whatever a
//! file asks for.

mod archive;
mod stream;
mod tree;

use crate::diagnostic::quoted;
use crate::{Diagnostic, files};
use archive::GridEntry;
use nalgebra::Vector3;
use std::path::Path;
use stream::Stream;
use tandem_world::grid::{Domain, GridSource};
use tandem_world::memory::MemoryBudget;
use tandem_world::texture::TextureData;

/// Which of a file's grids to read.
#[derive(Clone, Debug)]
pub enum GridChoice {
    Named(String),
    /// The first of these that the file has, or else its only scalar grid.
    Usual(&'static [&'static str]),
}

impl GridChoice {
    fn find<'a>(&self, entries: &'a [GridEntry]) -> Result<&'a GridEntry, String> {
        let named = |name: &str| entries.iter().find(|entry| entry.name == name);
        let scalars = Vec::from_iter(entries.iter().filter(|entry| entry.value_bytes.is_some()));
        let (found, wanted) = match self {
            Self::Named(name) => (named(name), name.as_str()),
            Self::Usual(names) => {
                let only = scalars.first().copied().filter(|_| scalars.len() == 1);
                (names.iter().find_map(|name| named(name)).or(only), names[0])
            }
        };
        let names = Vec::from_iter(entries.iter().take(20).map(|entry| quoted(&entry.name)));
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        found.ok_or_else(|| format!("there is no grid named {}; it has {names}", quoted(wanted)))
    }
}

fn with_file<T>(path: &Path, read: impl FnOnce(&mut Stream) -> Result<T, String>) -> Result<T, Diagnostic> {
    let file = files::open(path)?;
    Stream::new(file).and_then(|mut stream| read(&mut stream)).map_err(|why| Diagnostic::in_file(path, why))
}

pub fn union(a: Domain, b: Domain) -> Domain {
    [a[0].inf(&b[0]), a[1].sup(&b[1])]
}

/// The bounds of all the file's scalar grids, so that those stay aligned when they are fitted. It reads only their headers,
/// and checks that the chosen one is there. `None` if they are all empty.
pub fn read_domain(path: &Path, choice: &GridChoice) -> Result<Option<Domain>, Diagnostic> {
    with_file(path, |stream| {
        let entries = archive::read_entries(stream)?;
        choice.find(&entries)?;
        let mut domain = None;
        for entry in entries.iter().filter(|entry| entry.value_bytes.is_some()) {
            let header = entry.read_header(stream)?;
            let Some([low, high]) = header.bounds else { continue };
            for corner in 0..8 {
                let voxel = Vector3::from_fn(|axis, _| match corner >> axis & 1 {
                    0 => f64::from(low[axis]) - 0.5,
                    _ => f64::from(high[axis]) + 0.5,
                });
                let point = [header.transform.transform_point(voxel); 2];
                domain = Some(union(domain.unwrap_or(point), point));
            }
        }
        Ok(domain)
    })
}

pub fn read(
    path: &Path,
    choice: &GridChoice,
    domain: Option<Domain>,
    memory: &MemoryBudget,
) -> Result<TextureData, Diagnostic> {
    with_file(path, |stream| {
        let entries = archive::read_entries(stream)?;
        let entry = choice.find(&entries)?;
        let mut read_grid = || {
            let header = entry.read_header(stream)?;
            let parts = tree::read(stream, &header, memory)?;
            GridSource { parts, transform: header.transform }.build(domain, memory)
        };
        read_grid().map_err(|why| format!("grid {}: {why}", quoted(&entry.name)))
    })
}
