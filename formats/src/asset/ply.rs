//! PLY reader, for ASCII and both binary byte orders: positions, normals, UVs, colours and faces.

use super::Asset;
use crate::diagnostic::quoted;
use crate::path_resolver::PathResolver;
use crate::{Diagnostic, files, text_file};
use std::path::Path;
use tandem_world::geometry::MeshBuilder;
use tandem_world::math::srgb_to_linear;

/// The accepted property names for each vertex component.
const VERTEX_PROPERTIES: [&[&str]; 11] = [
    &["x"],
    &["y"],
    &["z"],
    &["nx"],
    &["ny"],
    &["nz"],
    &["s", "u", "texture_u"],
    &["t", "v", "texture_v"],
    &["red", "diffuse_red", "r"],
    &["green", "diffuse_green", "g"],
    &["blue", "diffuse_blue", "b"],
];
const RED: usize = 8;

/// A scalar type and its size in bytes.
#[derive(Clone, Copy)]
enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

struct Property {
    name: String,
    /// The type of the length prefix, if the property is a list.
    length_type: Option<Scalar>,
    scalar: Scalar,
}

struct Element {
    name: String,
    count: u64,
    properties: Vec<Property>,
}

enum Body<'a> {
    /// The remaining tokens with their line numbers, and the line of the last token read.
    Text(Box<dyn Iterator<Item = (usize, &'a str)> + 'a>, usize),
    Binary {
        bytes: &'a [u8],
        is_big_endian: bool,
    },
}

impl Scalar {
    fn from_name(name: &str) -> Result<Self, String> {
        Ok(match name {
            "char" | "int8" => Self::Signed(1),
            "short" | "int16" => Self::Signed(2),
            "int" | "int32" => Self::Signed(4),
            "uchar" | "uint8" => Self::Unsigned(1),
            "ushort" | "uint16" => Self::Unsigned(2),
            "uint" | "uint32" => Self::Unsigned(4),
            "float" | "float32" => Self::Float(4),
            "double" | "float64" => Self::Float(8),
            _ => return Err(format!("unknown type {}", quoted(name))),
        })
    }

    /// The value of a full-intensity colour channel of this type.
    fn white(self) -> f32 {
        match self {
            Self::Float(_) => 1.0,
            Self::Unsigned(2) => 65_535.0,
            _ => 255.0,
        }
    }
}

impl Body<'_> {
    fn number(&mut self, scalar: Scalar) -> Result<f64, String> {
        const TRUNCATED: &str = "the file ends too soon";
        match self {
            Self::Text(words, line) => {
                let word;
                (*line, word) = words.next().ok_or(TRUNCATED)?;
                word.parse().map_err(|_| format!("expected a number, found {}", quoted(word)))
            }
            Self::Binary { bytes, is_big_endian } => {
                let (Scalar::Signed(size) | Scalar::Unsigned(size) | Scalar::Float(size)) = scalar;
                let value_bytes = bytes.split_off(..size).ok_or(TRUNCATED)?;
                let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
                let bits =
                    if *is_big_endian { value_bytes.iter().fold(0, push) } else { value_bytes.iter().rfold(0, push) };
                Ok(match scalar {
                    Scalar::Signed(_) => ((bits << (64 - 8 * size)).cast_signed() >> (64 - 8 * size)) as f64,
                    Scalar::Unsigned(_) => bits as f64,
                    Scalar::Float(4) => f32::from_bits(bits as u32).into(),
                    Scalar::Float(_) => f64::from_bits(bits),
                })
            }
        }
    }

    fn index(&mut self, scalar: Scalar) -> Result<u32, String> {
        let number = self.number(scalar)?;
        Some(number as u32)
            .filter(|&integer| f64::from(integer) == number)
            .ok_or_else(|| format!("{number} is not a count or an index"))
    }
}

pub fn read(path: &Path, resolver: &PathResolver) -> Result<Asset, Diagnostic> {
    const END: &[u8] = b"end_header";
    let mut bytes = files::read(path)?;
    let find = |bytes: &[u8], word: &[u8]| bytes.windows(word.len()).take(1 << 20).position(|window| window == word);
    let mut first_lines = bytes.split(|&byte| byte == b'\n').take(1000).map(<[u8]>::trim_ascii);
    let is_binary =
        first_lines.find(|line| line.starts_with(b"format")).is_some_and(|line| find(line, b"binary_").is_some());
    // Only the header of a binary file is text.
    let mut binary = Vec::new();
    if is_binary && let Some(end) = find(&bytes, END).map(|offset| offset + END.len()) {
        let newline = if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        binary = bytes.split_off(bytes.len().min(end + newline));
    }
    let text = text_file::decode(path, &bytes)?;
    // MeshLab references a texture this way. It is not loaded, but is recorded so that no output overwrites it.
    for line in text.lines().take_while(|line| line.trim() != "end_header") {
        if let Some(name) = line.trim().strip_prefix("comment TextureFile ") {
            resolver.record_exported(files::folder_of(path), name.trim());
        }
    }
    let mut lines = (1..).zip(text.lines());
    let (elements, is_big_endian) =
        parse_header(&mut lines).map_err(|(line, why)| Diagnostic::at_line(path, line, why))?;
    let words = lines.flat_map(|(line, content)| content.split_whitespace().map(move |word| (line, word)));
    let mut body =
        if is_binary { Body::Binary { bytes: &binary, is_big_endian } } else { Body::Text(Box::new(words), 1) };
    let mut mesh = MeshBuilder::default();
    let mut deferred_faces = Vec::new();
    for element in elements.iter().filter(|element| !element.properties.is_empty()) {
        element.read(&mut body, &mut mesh, &mut deferred_faces).map_err(|(record, why)| Diagnostic {
            line: if let Body::Text(_, line) = body { Some(line) } else { None },
            ..Diagnostic::in_file(path, format!("{} {} of {}: {why}", element.name, record + 1, element.count))
        })?;
    }
    for corners in &deferred_faces {
        mesh.add_face(corners, 0).map_err(|why| Diagnostic::in_file(path, why))?;
    }
    let mut asset = Asset::from_mesh(path, mesh.finish())?;
    let mut face_properties =
        elements.iter().filter(|element| element.name == "face").flat_map(|face| &face.properties);
    if face_properties.any(|property| ["texcoord", "red"].contains(&property.name.as_str())) {
        asset.warn(path, "the faces' own colours and UVs are not read; export them for each vertex".into());
    }
    Ok(asset)
}

/// Returns the elements, and whether the body is big-endian. An error includes its line.
fn parse_header<'a>(
    lines: &mut impl Iterator<Item = (usize, &'a str)>,
) -> Result<(Vec<Element>, bool), (usize, String)> {
    let mut elements = Vec::<Element>::new();
    let mut is_big_endian = false;
    let mut last_line = 1;
    if !lines
        .find(|(_, first)| !first.trim().is_empty())
        .is_some_and(|(_, first)| first.trim().eq_ignore_ascii_case("ply"))
    {
        return Err((1, "a PLY file starts with `ply`".into()));
    }
    for (line, content) in lines {
        let scalar = |name: &str| Scalar::from_name(name).map_err(|why| (line, why));
        match (&content.split_whitespace().collect::<Vec<_>>()[..], elements.last_mut()) {
            ([] | ["comment" | "obj_info", ..] | ["format", "ascii" | "binary_little_endian", _], _) => {}
            (["format", "binary_big_endian", _], _) => is_big_endian = true,
            (&["element", name, count], _) if let Ok(count) = count.parse() => {
                elements.push(Element { name: name.into(), count, properties: Vec::new() });
            }
            (&["property", "list", length_type, kind, name], Some(element)) => {
                element.properties.push(Property {
                    name: name.into(),
                    length_type: Some(scalar(length_type)?),
                    scalar: scalar(kind)?,
                });
            }
            (&["property", kind, name], Some(element)) => {
                element.properties.push(Property { name: name.into(), length_type: None, scalar: scalar(kind)? });
            }
            (["end_header"], _) => return Ok((elements, is_big_endian)),
            _ => return Err((line, format!("unexpected {} in the header", quoted(content.trim())))),
        }
        last_line = line;
    }
    Err((last_line, "there is no `end_header`".into()))
}

impl Element {
    /// Reads all records of this element. Faces that precede the vertices go to `deferred_faces`. An error includes the
    /// record's index.
    fn read(
        &self,
        body: &mut Body,
        mesh: &mut MeshBuilder,
        deferred_faces: &mut Vec<Vec<u32>>,
    ) -> Result<(), (u64, String)> {
        let slot =
            |property: &Property| VERTEX_PROPERTIES.iter().position(|names| names.contains(&property.name.as_str()));
        let slots: Vec<_> = self.properties.iter().map(slot).collect();
        let is_vertex = self.name == "vertex";
        if is_vertex && !(0..3).all(|axis| slots.contains(&Some(axis))) {
            return Err((0, "it needs `x`, `y` and `z`".into()));
        }
        let white = slots.iter().position(|&slot| slot == Some(RED)).map(|index| self.properties[index].scalar.white());
        let mut corners = Vec::new();
        let mut read_record = || {
            let mut values = [0.0; VERTEX_PROPERTIES.len()];
            for (Property { name, length_type, scalar }, slot) in self.properties.iter().zip(&slots) {
                match *length_type {
                    Some(length)
                        if self.name == "face" && matches!(name.as_str(), "vertex_indices" | "vertex_index") =>
                    {
                        corners.clear();
                        for _ in 0..body.index(length)? {
                            corners.push(body.index(*scalar)?);
                        }
                        if mesh.vertices.is_empty() {
                            deferred_faces.push(corners.clone());
                        } else {
                            mesh.add_face(&corners, 0)?;
                        }
                    }
                    Some(length) => {
                        for _ in 0..body.index(length)? {
                            body.number(*scalar)?;
                        }
                    }
                    None => {
                        let value = body.number(*scalar)? as f32;
                        if let Some(slot) = *slot {
                            values[slot] = value;
                        }
                    }
                }
            }
            let [x, y, z, nx, ny, nz, u, v, color @ ..] = values;
            if is_vertex {
                if let Some(white) = white {
                    mesh.colors.push(color.map(|it| srgb_to_linear(super::saturate(it / white))).into());
                }
                mesh.add_vertex([x, y, z], [nx, ny, nz], [u, v])?;
            }
            Ok(())
        };
        (0..self.count).try_for_each(|record| read_record().map_err(|why| (record, why)))
    }
}
