//! STL reader, for binary and ASCII. Faces are flat shaded, and oriented by their winding rather than the stored
//! normal.

use super::Asset;
use crate::diagnostic::quoted;
use crate::{Diagnostic, files, text_file};
use nalgebra::Vector3;
use std::path::Path;
use tandem_world::description::material::DEFAULT_GREY;
use tandem_world::geometry::{MeshBuilder, near_origin};
use tandem_world::math::{Rgb, splat, srgb_to_linear};

const HEADER_BYTES: usize = 84;
const FACET_BYTES: usize = 50;

pub fn read(path: &Path) -> Result<Asset, Diagnostic> {
    let bytes = files::read(path)?;
    let declared = bytes.get(80..).and_then(<[u8]>::first_chunk).map(|&count| u32::from_le_bytes(count) as usize);
    // Many binary files also start with "solid", so test the facet count instead. Text read as a count always exceeds
    // the file's length.
    match declared.filter(|count| HEADER_BYTES + count * FACET_BYTES <= bytes.len()) {
        Some(count) => read_binary(path, &bytes, count),
        None => read_text(path, &bytes),
    }
}

/// A facet's spare 16 bits may hold a colour, in one of two ways that the header tells apart.
#[derive(Clone, Copy)]
enum ColorConvention {
    /// Red is in the lowest five bits. If the top bit is set, the facet has the colour that the header gives.
    Magics(Rgb),
    /// Blue is in the lowest five bits. Only a facet whose top bit is set has a colour.
    VisCam,
}

impl ColorConvention {
    fn of(header: &[u8]) -> Self {
        let color = header.array_windows().find_map(|window: &[u8; 9]| window.strip_prefix(b"COLOR="));
        color.map_or(Self::VisCam, |rgb| {
            Self::Magics(Rgb::from_fn(|channel, _| srgb_to_linear(f32::from(rgb[channel]) / 255.0)))
        })
    }

    fn color(self, facet: &[u8; FACET_BYTES]) -> Option<Rgb> {
        let bits = u16::from_le_bytes([facet[48], facet[49]]);
        let channel = |shift: u16| srgb_to_linear(f32::from(bits >> shift & 31) / 31.0);
        match (self, bits >> 15) {
            (Self::Magics(_), 0) if bits != 0 => Some([0, 5, 10].map(channel).into()),
            // Programs that know of no colours write 0, and may keep the header.
            (Self::Magics(whole), _) => Some(whole),
            (Self::VisCam, 1) => Some([10, 5, 0].map(channel).into()),
            (Self::VisCam, _) => None,
        }
    }
}

fn read_binary(path: &Path, bytes: &[u8], count: usize) -> Result<Asset, Diagnostic> {
    let facets = &bytes[HEADER_BYTES..].as_chunks::<FACET_BYTES>().0[..count];
    let corners = |facet: &[u8; FACET_BYTES]| {
        let number = |index: usize| f64::from(f32::from_le_bytes(facet.as_chunks().0[index]));
        [3, 6, 9].map(|first| Vector3::from_fn(|axis, _| number(first + axis)))
    };
    let convention = ColorConvention::of(&bytes[..HEADER_BYTES]);
    let has_colors = facets.iter().any(|facet| convention.color(facet).is_some());
    let mut mesh = MeshBuilder::default();
    mesh.origin = near_origin(facets.iter().flat_map(corners));
    for (index, facet) in facets.iter().enumerate() {
        add_facet(&mut mesh, &corners(facet))
            .map_err(|why| Diagnostic::in_file(path, format!("facet {}: {why}", index + 1)))?;
        if has_colors {
            mesh.set_colors(3 * index, [convention.color(facet).unwrap_or(splat(DEFAULT_GREY)); 3]);
        }
    }
    let mut asset = Asset::from_mesh(path, mesh.finish(), Vec::new())?;
    if let room @ 1.. = (bytes.len() - HEADER_BYTES) / FACET_BYTES - count {
        asset.warn(path, format!("its header counts {count} facets, but there is room for {room} more"));
    }
    Ok(asset)
}

fn parse_vertex<'a>(words: impl Iterator<Item = &'a str>) -> Option<Vector3<f64>> {
    let numbers: Vec<f64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    <[f64; 3]>::try_from(numbers).ok().map(Vector3::from)
}

fn read_text(path: &Path, bytes: &[u8]) -> Result<Asset, Diagnostic> {
    let not_stl = || Diagnostic::in_file(path, "is cut short, or is not an STL file");
    let text = text_file::decode(path, bytes).map_err(|_| not_stl())?;
    let mut mesh = MeshBuilder::default();
    mesh.origin = near_origin(text.lines().filter_map(|line| parse_vertex(line.split_whitespace().skip(1))));
    let mut corners = Vec::new();
    let mut last_line = 1;
    for (line, content) in (1..).zip(text.lines()) {
        let words: Vec<_> = content.split_whitespace().collect();
        let Some(keyword) = words.first() else { continue };
        match keyword.to_ascii_lowercase().as_str() {
            "vertex" => {
                let why = || format!("expected three numbers, found {}", quoted(content.trim()));
                corners.push(
                    parse_vertex(words[1..].iter().copied()).ok_or_else(|| Diagnostic::at_line(path, line, why()))?,
                );
            }
            "endloop" if corners.len() < 3 => {
                return Err(Diagnostic::at_line(path, line, "a facet has under three vertices"));
            }
            "endloop" => add_facet(&mut mesh, &std::mem::take(&mut corners))
                .map_err(|why| Diagnostic::at_line(path, line, why))?,
            "solid" | "facet" | "outer" | "endfacet" | "endsolid" | "color" if corners.is_empty() => {}
            _ => return Err(Diagnostic::at_line(path, line, format!("unexpected {}", quoted(keyword)))),
        }
        last_line = line;
    }
    if !corners.is_empty() {
        return Err(Diagnostic::at_line(path, last_line, "it ends within a facet"));
    }
    let mut asset = Asset::from_mesh(path, mesh.finish(), Vec::new())?;
    if !text.lines().nth(last_line - 1).is_some_and(|line| line.trim().to_ascii_lowercase().starts_with("endsolid")) {
        asset.warn(path, "there is no `endsolid`, so it may be cut short".into());
    }
    Ok(asset)
}

fn add_facet(mesh: &mut MeshBuilder, corners: &[Vector3<f64>]) -> Result<(), String> {
    let first = mesh.vertices.len() as u32;
    for corner in corners {
        mesh.add_vertex((corner - mesh.origin).cast().into(), [0.0; 3], [0.0; 2])?;
    }
    mesh.add_face(&Vec::from_iter(first..mesh.vertices.len() as u32), 0)
}
