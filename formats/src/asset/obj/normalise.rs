//! Rewrites an OBJ file into the plain `v`, `vt`, `vn` and `f` statements that obj-rs accepts, since it panics on or
//! rejects many ordinary files. Also keeps what obj-rs would lose: line numbers, vertex colours and names.

use super::SourceText;
use super::statements::{Statement, statements};
use crate::Diagnostic;
use crate::diagnostic::{RepeatedWarnings, quoted};
use std::cell::LazyCell;
use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::mpsc::Sender;
use tandem_world::limits;

const CHUNK_BYTES: usize = 1 << 16;

/// The keywords for positions, UVs and normals, in the order of a face corner's indices.
pub const ATTRIBUTES: [&str; 3] = ["v", "vt", "vn"];

/// Valid statements that do not affect how faces render.
const IGNORED: &[&str] = &[
    "o",
    "g",
    "vp",
    "vc",
    "vw",
    "t",
    "mg",
    "lod",
    "bevel",
    "c_interp",
    "d_interp",
    "usemap",
    "maplib",
    "shadow_obj",
    "trace_obj",
];
const FREE_FORM: &[&str] = &[
    "cstype", "deg", "bmat", "step", "curv", "curv2", "surf", "parm", "trim", "hole", "scrv", "sp", "end", "con",
    "ctech", "stech",
];

#[derive(Default)]
pub struct Normalised {
    pub faces: Vec<Face>,
    /// Indexed by position. Ends at the last position that has a colour.
    pub colors: Vec<Option<[f32; 3]>>,
    pub material_refs: Vec<Option<SourceText>>,
    pub libraries: Vec<SourceText>,
}

pub struct Face {
    pub line: usize,
    /// An index into `material_refs`.
    pub material: u32,
    /// 0 means flat shading.
    pub smoothing_group: u32,
}

struct Normaliser<'a, F> {
    out: Normalised,
    /// Rewritten statements that have not been sent yet. Invalid numbers have become NaN, and every index is positive
    /// and in range.
    chunk: String,
    /// obj-rs rejects a face that precedes its vertices, so such a face and all later ones are sent at the end.
    deferred_faces: String,
    issues: &'a mut RepeatedWarnings,
    /// The number of positions, UVs and normals so far.
    counts: [usize; 3],
    /// The same counts for the whole file. Computed only if a face has a forward reference.
    totals: LazyCell<[usize; 3], F>,
    corners: Vec<[Option<usize>; 3]>,
    triangles: usize,
}

/// Streams the rewritten text to `chunks`, so that obj-rs can parse it concurrently.
pub fn normalise(
    path: &Path,
    text: &str,
    issues: &mut RepeatedWarnings,
    chunks: Sender<String>,
) -> Result<Normalised, Diagnostic> {
    let totals = LazyCell::new(|| ATTRIBUTES.map(|attribute| attribute_statements(text, attribute).count()));
    let mut state = Normaliser {
        out: Normalised::default(),
        chunk: String::new(),
        deferred_faces: String::new(),
        issues,
        counts: [0; 3],
        totals,
        corners: Vec::new(),
        triangles: 0,
    };
    let mut slots = HashMap::new();
    let mut groups = HashMap::new();
    let mut material_ref = None::<SourceText>;
    let mut slot = None;
    let mut smoothing_group = 0;
    let mut first_point_line = None;
    for statement in statements(text) {
        if state.chunk.len() > CHUNK_BYTES {
            // Sending fails only if the parser has stopped, and then its error is the one to report.
            let _ = chunks.send(std::mem::take(&mut state.chunk));
        }
        let line = statement.line;
        let is = |keyword: &&str| statement.keyword.eq_ignore_ascii_case(keyword);
        if let Some(attribute) = ATTRIBUTES.iter().position(is) {
            state.add_vertex(attribute, &statement).map_err(|why| Diagnostic::at_line(path, line, why))?;
        } else if is(&"f") || is(&"fo") {
            if state.add_face(&statement).map_err(|why| Diagnostic::at_line(path, line, why))? {
                let material = *slot.get_or_insert_with(|| {
                    *slots.entry(material_ref.as_ref().map(|material_ref| material_ref.text.clone())).or_insert_with(
                        || {
                            state.out.material_refs.push(material_ref.clone());
                            state.out.material_refs.len() as u32 - 1
                        },
                    )
                });
                state.out.faces.push(Face { line, material, smoothing_group });
            }
        } else if is(&"usemtl") {
            // Blender writes `(null)` or `None` for no material, but defines `None` in its MTL.
            let name = Some(statement.material_name()).filter(|name| !matches!(name.as_str(), "" | "(null)"));
            material_ref = name.map(|name| SourceText { text: name, line });
            slot = None;
        } else if is(&"s") {
            let name = statement.words().next().unwrap_or("off").to_lowercase();
            let next = groups.len() as u32 + 1;
            smoothing_group =
                if matches!(name.as_str(), "off" | "0" | "null") { 0 } else { *groups.entry(name).or_insert(next) };
        } else if is(&"mtllib") {
            state.out.libraries.push(SourceText { text: statement.name().into(), line });
        } else if is(&"l") {
            state.issues.add("a line, which is not drawn", || line);
        } else if is(&"p") {
            first_point_line.get_or_insert(line);
        } else if FREE_FORM.iter().any(is) {
            state.issues.add("free-form curves and surfaces are not drawn; export them as polygons", || line);
        } else if !IGNORED.iter().any(is) {
            // Skipping a vertex would silently shift every later index.
            if is_misspelt_geometry(statement.keyword) {
                return Err(Diagnostic::at_line(
                    path,
                    line,
                    format!("unknown statement {}; is it a misspelt v, vt, vn or f?", quoted(statement.keyword)),
                ));
            }
            state.issues.add_with_word("unknown statement, skipped", line, statement.keyword);
        }
    }
    if let Some(line) = first_point_line.filter(|_| !state.out.faces.is_empty()) {
        state.issues.add("points, which are drawn only if the file has no faces", || line);
    }
    let _ = (chunks.send(state.chunk), chunks.send(state.deferred_faces));
    Ok(state.out)
}

/// The statements for one of the [`ATTRIBUTES`].
pub fn attribute_statements<'a>(text: &'a str, attribute: &'a str) -> impl Iterator<Item = Statement<'a>> {
    statements(text).filter(move |statement| statement.keyword.eq_ignore_ascii_case(attribute))
}

/// Detects typos such as `vv`, or `f1` with its space missing.
fn is_misspelt_geometry(keyword: &str) -> bool {
    let letters = keyword.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default();
    letters.len() <= 3 && letters.contains(['v', 'V', 'f', 'F'])
}

/// Whether `word` is a decimal number in Rust's syntax. Much faster than parsing it.
fn is_number(word: &str) -> bool {
    fn unsigned(text: &[u8]) -> &[u8] {
        if let [b'+' | b'-', rest @ ..] = text { rest } else { text }
    }
    let text = unsigned(word.as_bytes());
    let mut has_digit = false;
    let mut has_point = false;
    for (index, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => has_digit = true,
            b'.' if !has_point => has_point = true,
            b'e' | b'E' => {
                let exponent = unsigned(&text[index + 1..]);
                return has_digit && !exponent.is_empty() && exponent.iter().all(u8::is_ascii_digit);
            }
            _ => return false,
        }
    }
    has_digit
}

impl<F: FnOnce() -> [usize; 3]> Normaliser<'_, F> {
    fn add_vertex(&mut self, attribute: usize, statement: &Statement) -> Result<(), String> {
        let mut words = statement.words();
        let out = &mut self.out;
        // A UV may omit its second coordinate.
        let defaults: &[&str] = if attribute == 1 { &["NaN", "0"] } else { &["NaN"; 3] };
        self.chunk += ATTRIBUTES[attribute];
        for default in defaults {
            self.chunk.push(' ');
            self.chunk += words.next().map_or(default, |word| if is_number(word) { word } else { "NaN" });
        }
        self.chunk.push('\n');
        if let Some(word) = words.clone().find(|word| is_misspelt_geometry(word) && word.parse::<f32>().is_err()) {
            return Err(format!("{} after the numbers; is a line break missing?", quoted(word)));
        }
        if let (0, Some(red), Some(green), Some(blue)) = (attribute, words.next(), words.next(), words.next()) {
            // Some scanners write a colour, though not a position, in their locale's notation.
            let color = [red, green, blue]
                .map(|word| word.parse().or_else(|_| word.replace(',', ".").parse()).unwrap_or(f32::NAN));
            out.colors.resize(self.counts[0], None);
            out.colors.push(Some(color).filter(|color| color.iter().all(|channel| channel.is_finite())));
        }
        self.counts[attribute] += 1;
        Ok(())
    }

    /// Resolves an index, which may be negative (relative), to a 1-based one. `None` if it is out of range.
    fn resolve(&self, attribute: usize, token: &str) -> Option<usize> {
        let index = token.parse::<isize>().ok()?;
        let count = self.counts[attribute];
        let distance = index.unsigned_abs();
        match index {
            ..0 => (count + 1).checked_sub(distance).filter(|&index| index > 0),
            0 => None,
            _ => (distance <= count || distance <= self.totals[attribute]).then_some(distance),
        }
    }

    /// Validates and rewrites a face. Returns false if it is skipped for having fewer than three corners.
    fn add_face(&mut self, statement: &Statement) -> Result<bool, String> {
        self.corners.clear();
        let mut is_verbatim = true;
        for word in statement.words() {
            let mut corner = [None; 3];
            for (attribute, token) in word.splitn(3, '/').enumerate().filter(|(_, token)| !token.is_empty()) {
                corner[attribute] = self.resolve(attribute, token);
                match (attribute, corner[attribute]) {
                    (1, None) => {
                        self.issues.add("a face names a UV that does not exist, and gets none", || statement.line)
                    }
                    (2, None) => self
                        .issues
                        .add("a face names a normal that does not exist, and gets its own", || statement.line),
                    _ => {}
                }
                is_verbatim &= corner[attribute].is_some() && !token.starts_with('-');
            }
            if corner[0].is_none() {
                return Err(format!(
                    "the face's corner {} names no vertex: the file has {}, counted from 1",
                    quoted(word),
                    self.totals[0]
                ));
            }
            is_verbatim &= !word.ends_with('/');
            self.corners.push(corner);
        }
        if self.corners.len() < 3 {
            self.issues.add("a face with fewer than three corners, skipped", || statement.line);
            return Ok(false);
        }
        self.triangles += self.corners.len() - 2;
        if self.corners.len() > limits::FACE_CORNERS {
            return Err(format!("the face is past the limit of {} corners", limits::FACE_CORNERS));
        } else if self.triangles > limits::TRIANGLES {
            return Err(format!("the model is past the limit of {} triangles", limits::TRIANGLES));
        }

        // obj-rs needs all corners in the same form, so UVs and normals are kept only if every corner has them.
        let corner_counts =
            [1, 2].map(|attribute| self.corners.iter().filter(|corner| corner[attribute].is_some()).count());
        let [has_uvs, has_normals] = corner_counts.map(|count| count == self.corners.len());
        let looks_ahead =
            self.corners.iter().any(|corner| corner.iter().zip(self.counts).any(|(&index, count)| index > Some(count)));
        let text =
            if looks_ahead || !self.deferred_faces.is_empty() { &mut self.deferred_faces } else { &mut self.chunk };
        text.push('f');
        if is_verbatim && corner_counts.iter().all(|&count| count == 0 || count == self.corners.len()) {
            *text += statement.arguments();
        } else {
            for [position, uv, normal] in self.corners.iter().map(|corner| corner.map(Option::unwrap_or_default)) {
                let _ = match (has_uvs, has_normals) {
                    (false, false) => write!(text, " {position}"),
                    (true, false) => write!(text, " {position}/{uv}"),
                    (false, true) => write!(text, " {position}//{normal}"),
                    (true, true) => write!(text, " {position}/{uv}/{normal}"),
                };
            }
        }
        text.push('\n');
        Ok(true)
    }
}
