//! STL reader, for binary and ASCII. Faces are flat shaded, and oriented by their winding rather than the stored
//! normal.

use super::Asset;
use crate::diagnostic::quoted;
use crate::{Diagnostic, files, text_file};
use std::path::Path;
use tandem_world::geometry::MeshBuilder;

const HEADER_BYTES: usize = 84;
const FACET_BYTES: usize = 50;

pub fn read(path: &Path) -> Result<Asset, Diagnostic> {
    let bytes = files::read(path)?;
    let mut mesh = MeshBuilder::default();
    let declared = bytes.get(80..).and_then(<[u8]>::first_chunk).map(|&count| u32::from_le_bytes(count) as usize);
    // Many binary files also start with "solid", so test the facet count instead. Text read as a count always exceeds
    // the file's length.
    if let Some(count) = declared.filter(|count| HEADER_BYTES + count * FACET_BYTES <= bytes.len()) {
        for (index, facet) in bytes[HEADER_BYTES..].as_chunks::<FACET_BYTES>().0[..count].iter().enumerate() {
            let corners =
                facet[12..48].as_chunks().0.as_chunks().0.iter().map(|point: &[_; 3]| point.map(f32::from_le_bytes));
            add_facet(&mut mesh, corners)
                .map_err(|why| Diagnostic::in_file(path, format!("facet {}: {why}", index + 1)))?;
        }
        let mut asset = Asset::from_mesh(path, mesh.finish())?;
        if let room @ 1.. = (bytes.len() - HEADER_BYTES) / FACET_BYTES - count {
            asset.warn(path, format!("its header counts {count} facets, but there is room for {room} more"));
        }
        return Ok(asset);
    }
    let not_stl = || Diagnostic::in_file(path, "is cut short, or is not an STL file");
    let text = text_file::decode(path, &bytes).map_err(|_| not_stl())?;
    let mut corners = Vec::new();
    let mut last_line = 1;
    for (line, content) in (1..).zip(text.lines()) {
        let words: Vec<_> = content.split_whitespace().collect();
        let Some(keyword) = words.first() else { continue };
        match keyword.to_ascii_lowercase().as_str() {
            "vertex" => {
                let numbers: Option<Vec<f32>> = words[1..].iter().map(|word| word.parse().ok()).collect();
                let why = || format!("expected three numbers, found {}", quoted(content.trim()));
                corners.push(
                    numbers
                        .and_then(|all| all.try_into().ok())
                        .ok_or_else(|| Diagnostic::at_line(path, line, why()))?,
                );
            }
            "endloop" if corners.len() < 3 => {
                return Err(Diagnostic::at_line(path, line, "a facet has under three vertices"));
            }
            "endloop" => add_facet(&mut mesh, corners.drain(..)).map_err(|why| Diagnostic::at_line(path, line, why))?,
            "solid" | "facet" | "outer" | "endfacet" | "endsolid" | "color" if corners.is_empty() => {}
            _ => return Err(Diagnostic::at_line(path, line, format!("unexpected {}", quoted(keyword)))),
        }
        last_line = line;
    }
    if !corners.is_empty() {
        return Err(Diagnostic::at_line(path, last_line, "it ends within a facet"));
    }
    let mut asset = Asset::from_mesh(path, mesh.finish())?;
    if !text.lines().nth(last_line - 1).is_some_and(|line| line.trim().to_ascii_lowercase().starts_with("endsolid")) {
        asset.warn(path, "there is no `endsolid`, so it may be cut short".into());
    }
    Ok(asset)
}

fn add_facet(mesh: &mut MeshBuilder, corners: impl Iterator<Item = [f32; 3]>) -> Result<(), String> {
    let first = mesh.vertices.len() as u32;
    for corner in corners {
        mesh.add_vertex(corner, [0.0; 3], [0.0; 2])?;
    }
    mesh.add_face(&Vec::from_iter(first..mesh.vertices.len() as u32), 0)
}
