//! 3D text: shapes a string and extrudes its glyphs into a solid mesh. The baseline is the X axis, and the text faces
//! +Z.

mod extrude;
mod layout;

pub use layout::{GlyphKey, Layout};

use crate::description::{ParamSet, shape};
use crate::limits;
use layout::Glyph;
use lyon_tessellation::math::{Point, Vector, point, vector};
use lyon_tessellation::path::builder::WithSvg;
use lyon_tessellation::path::{BuilderImpl, Path};
use rustybuzz::ttf_parser::{GlyphId, OutlineBuilder};
use rustybuzz::{Direction, Face, GlyphInfo, GlyphPosition, UnicodeBuffer};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use unicode_bidi::ParagraphBidiInfo;
use unicode_script::{Script, UnicodeScript};

const MAX_POINTS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Align {
    Left,
    #[default]
    #[serde(alias = "Center")]
    Centre,
    Right,
}

#[derive(Clone, Copy, Debug)]
pub struct TextDesc<'a> {
    pub text: &'a str,
    /// The bytes of a TrueType or OpenType file. Defaults to Ubuntu Light.
    pub font: Option<&'a [u8]>,
    /// The em size.
    pub size: f32,
    /// Extrusion depth. Defaults to a fifth of `size`.
    pub depth: Option<f32>,
    pub bevel: f32,
    pub align: Align,
}

impl<'a> TextDesc<'a> {
    /// `params` are those of a `Text` shape.
    pub fn new(text: &'a str, font: Option<&'a [u8]>, params: &ParamSet, align: Align) -> Self {
        Self {
            text,
            font,
            size: params.scalar(&shape::TEXT_SIZE) as f32,
            depth: params.given(&shape::TEXT_DEPTH).map(|depth| depth.scalar() as f32),
            bevel: params.scalar(&shape::BEVEL) as f32,
            align,
        }
    }
}

/// Collects glyph outlines into a path, in ems.
struct OutlineSink {
    path: WithSvg<BuilderImpl>,
    /// The current glyph's position, in font units.
    offset: Vector,
    scale: f32,
    point_count: usize,
}

impl OutlineSink {
    fn new(face: &Face) -> Self {
        let scale = (face.units_per_em() as f32).recip();
        Self { path: Path::builder().with_svg(), offset: Vector::zero(), scale, point_count: 0 }
    }

    fn map_point(&mut self, x: f32, y: f32) -> Point {
        const MAX_COORDINATE: f32 = 1e5;
        self.point_count += 1;
        ((point(x, y) + self.offset) * self.scale)
            .clamp(point(-MAX_COORDINATE, -MAX_COORDINATE), point(MAX_COORDINATE, MAX_COORDINATE))
    }
}

impl OutlineBuilder for OutlineSink {
    fn move_to(&mut self, x: f32, y: f32) {
        let to = self.map_point(x, y);
        self.path.move_to(to);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let to = self.map_point(x, y);
        self.path.line_to(to);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let control = self.map_point(x1, y1);
        let to = self.map_point(x, y);
        self.path.quadratic_bezier_to(control, to);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let first = self.map_point(x1, y1);
        let second = self.map_point(x2, y2);
        let to = self.map_point(x, y);
        self.path.cubic_bezier_to(first, second, to);
    }

    fn close(&mut self) {
        self.path.close();
    }
}

/// Splits part of a line into runs of one script, since each script is shaped by its own rules. Spaces and combining
/// marks do not end a run.
fn split_by_script(line: &str, part: Range<usize>) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = part.start;
    let mut current = None;
    for (offset, character) in line[part.clone()].char_indices() {
        let script = character.script();
        if !matches!(script, Script::Common | Script::Inherited | Script::Unknown)
            && current.replace(script).is_some_and(|before| before != script)
        {
            runs.push(std::mem::replace(&mut start, part.start + offset)..start);
        }
    }
    runs.push(start..part.end);
    runs
}

/// Shapes a line of bidirectional text, and returns its glyphs in left-to-right visual order.
fn shape(face: &Face, line: &str) -> Vec<(GlyphInfo, GlyphPosition)> {
    if line.is_empty() {
        return Vec::new();
    }
    let (levels, runs) = ParagraphBidiInfo::new(line, None).visual_runs(0..line.len());
    let glyphs = |run: Range<usize>| {
        let mut buffer = UnicodeBuffer::new();
        buffer.set_direction(if levels[run.start].is_rtl() { Direction::RightToLeft } else { Direction::LeftToRight });
        for (offset, character) in line[run.clone()].char_indices() {
            buffer.add(character, (run.start + offset) as u32);
        }
        let shaped = rustybuzz::shape(face, &[], buffer);
        Vec::from_iter(shaped.glyph_infos().iter().copied().zip(shaped.glyph_positions().iter().copied()))
    };
    let in_visual_order = |run: Range<usize>| {
        let mut parts = split_by_script(line, run.clone());
        if levels[run.start].is_rtl() {
            parts.reverse();
        }
        parts
    };
    runs.into_iter().flat_map(in_visual_order).flat_map(glyphs).collect()
}

impl TextDesc<'_> {
    /// Lays out the lines, with kerning and ligatures. Returns the whole outline and the distinct glyphs.
    fn outlines(&self, face: &Face) -> Result<(Path, Vec<Glyph>), String> {
        let mut sink = OutlineSink::new(face);
        let scale = sink.scale;
        let mut distinct = BTreeMap::new();
        let leading = f32::from(face.ascender()) - f32::from(face.descender()) + f32::from(face.line_gap());
        // The bevel lies outside the outline, so add letter spacing for it.
        let bevel_spacing = 2.0 * self.bevel / (self.size * scale);
        let advance = |position: &GlyphPosition| {
            position.x_advance as f32 + if position.x_advance > 0 { bevel_spacing } else { 0.0 }
        };
        for (line_index, line) in self.text.lines().enumerate() {
            let glyphs = shape(face, line);
            let width: f32 = glyphs.iter().map(|(_, position)| advance(position)).sum();
            let mut cursor = vector(-0.5 * width * f32::from(self.align as u8), -leading * line_index as f32);
            for (glyph, position) in &glyphs {
                if glyph.glyph_id == 0 {
                    let mut cluster = line.get(glyph.cluster as usize..).unwrap_or_default().chars();
                    let character =
                        cluster.find(|&character| face.glyph_index(character).is_none()).unwrap_or_default();
                    return Err(format!("has no glyph for {character:?} (U+{:04X})", u32::from(character)));
                }
                sink.offset = cursor + vector(position.x_offset as f32, position.y_offset as f32);
                let id = GlyphId(glyph.glyph_id as u16);
                if face.outline_glyph(id, &mut sink).is_some() {
                    let entry = distinct.entry(id).or_insert_with(|| {
                        let mut sink = OutlineSink::new(face);
                        face.outline_glyph(id, &mut sink);
                        Glyph { id: id.0, outline: sink.path.build(), positions: Vec::new() }
                    });
                    entry.positions.push((sink.offset * scale * self.size).into());
                }
                cursor.x += advance(position);
                if sink.point_count > MAX_POINTS {
                    return Err(format!("gives this text more than the limit of {MAX_POINTS} points"));
                }
            }
        }
        Ok((sink.path.build(), distinct.into_values().collect()))
    }

    /// Validates and shapes the text. `font_name` is used in error messages.
    pub fn lay_out(&self, font_name: &str) -> Result<Layout, String> {
        let depth = self.depth.unwrap_or(0.2 * self.size);
        if self.text.chars().count() > limits::TEXT_CHARACTERS {
            return Err(format!("the text is past the limit of {} characters", limits::TEXT_CHARACTERS));
        } else if self.text.trim().is_empty() {
            return Err("the text has no letters".into());
        } else if 2.0 * self.bevel > depth {
            return Err(format!("a bevel of {} needs a depth of at least {}", self.bevel, 2.0 * self.bevel));
        }
        let face = rustybuzz::ttf_parser::Face::parse(self.font.unwrap_or(epaint_default_fonts::UBUNTU_LIGHT), 0);
        let face =
            face.map_err(|error| format!("{font_name} is not a TrueType or OpenType font that can be read: {error}"))?;
        // The shaper trusts some font tables, and can panic on a damaged font.
        let outlines = catch_unwind(AssertUnwindSafe(|| self.outlines(&Face::from_face(face))));
        let (outline, glyphs) =
            outlines.unwrap_or_else(|_| Err("is damaged".into())).map_err(|error| format!("{font_name} {error}"))?;
        Ok(Layout { outline, glyphs, font_name: font_name.into(), size: self.size, depth, bevel: self.bevel })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn runs_end_where_the_script_changes() {
        let line = "e\u{301} שלום, سلام 1";
        let runs = super::split_by_script(line, 0..line.len()).into_iter().map(|run| &line[run]);
        assert_eq!(Vec::from_iter(runs), ["e\u{301} ", "שלום, ", "سلام 1"]);
    }
}
