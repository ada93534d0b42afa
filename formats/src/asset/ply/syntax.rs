//! A PLY file's header, and the numbers in its body.

use crate::diagnostic::quoted;

const KEYWORDS: [&str; 4] = ["format", "element", "property", "end_header"];

/// A scalar type and its size in bytes.
#[derive(Clone, Copy)]
pub enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

pub struct Property {
    pub name: String,
    /// The type of the length prefix, if the property is a list.
    pub length_type: Option<Scalar>,
    pub scalar: Scalar,
}

pub struct Element {
    pub name: String,
    pub count: u64,
    pub properties: Vec<Property>,
}

pub enum Body<'a> {
    Text {
        /// The remaining words, each with its line number.
        words: Box<dyn Iterator<Item = (usize, &'a str)> + 'a>,
        /// The line of the last word read.
        line: usize,
    },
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
    pub fn white(self) -> f32 {
        match self {
            Self::Float(_) => 1.0,
            Self::Unsigned(2) => 65_535.0,
            _ => 255.0,
        }
    }
}

impl Body<'_> {
    pub fn number(&mut self, scalar: Scalar) -> Result<f64, String> {
        const TRUNCATED: &str = "the file ends too soon";
        match self {
            Self::Text { words, line } => {
                let word;
                (*line, word) = words.next().ok_or(TRUNCATED)?;
                // Some scanners write their locale's decimal comma.
                let number = word.parse().or_else(|_| word.replace(',', ".").parse());
                number.map_err(|_| format!("expected a number, found {}", quoted(word)))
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

    pub fn index(&mut self, scalar: Scalar) -> Result<u32, String> {
        let number = self.number(scalar)?;
        Some(number as u32)
            .filter(|&integer| f64::from(integer) == number)
            .ok_or_else(|| format!("{number} is not a count or an index"))
    }
}

fn resembles_declaration(words: &[&str]) -> bool {
    let first = words[0].to_lowercase();
    KEYWORDS.iter().any(|keyword| strsim::osa_distance(&first, keyword) <= 2)
        || first.parse::<f64>().is_ok()
        || words.iter().any(|word| Scalar::from_name(word).is_ok())
}

/// Returns the elements, and whether the body is big-endian. An error includes its line.
pub fn parse_header<'a>(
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
            // Old versions of Blender leave out the word `comment`. Skipping a misspelt declaration would misread the body.
            (words, _) if !resembles_declaration(words) => {}
            _ => return Err((line, format!("unexpected {} in the header", quoted(content.trim())))),
        }
        last_line = line;
    }
    Err((last_line, "there is no `end_header`".into()))
}
