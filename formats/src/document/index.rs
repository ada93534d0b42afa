//! A tree of the spans of a text's values. Each level is scanned when it is first read, and an edit updates the tree.

use super::layout;
use super::path::{DocPath, Step};
use super::scan::{self, Member};
use crate::scene_file::{options, parse_hex_color};
use nalgebra::Vector3;
use std::cell::OnceCell;
use std::ops::Range;

/// Its offsets count from the start of its parent, so an edit moves only the spans that follow it at each level.
pub(super) struct Span {
    member: Member,
    members: OnceCell<Vec<Span>>,
}

impl Span {
    fn new(member: Member) -> Self {
        Self { member, members: OnceCell::new() }
    }

    /// `None` if the text is malformed.
    pub fn root(text: &str) -> Option<Self> {
        let value = scan::root(text)?;
        Some(Self::new(Member { name: String::new(), start: value.start, value }))
    }

    /// Follows the replacement of `replaced` by `new_length` bytes, which has resulted in `parent_text`. Returns
    /// `false` if the edit reaches past this value, in which case the span must be discarded.
    pub fn update(&mut self, parent_text: &str, replaced: Range<usize>, new_length: usize) -> bool {
        let value = &mut self.member.value;
        if replaced.start < value.start || replaced.end > value.end {
            return false;
        }
        let shifted = |offset: usize| offset + new_length - replaced.len();
        value.end = shifted(value.end);
        let text = &parent_text[value.clone()];
        let inner = replaced.start - value.start..replaced.end - value.start;

        if let Some(members) = self.members.get_mut() {
            let first = members.partition_point(|span| span.member.value.end < inner.start);
            if let Some((edited, following)) = members[first..].split_first_mut()
                && edited.update(text, inner, new_length)
            {
                for Self { member, .. } in following {
                    member.start = shifted(member.start);
                    member.value = shifted(member.value.start)..shifted(member.value.end);
                }
                return true;
            }
        }
        self.members.take();
        scan::is_one_value(text)
    }
}

/// A value in a scene's text.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    span: &'a Span,
    /// The whole document.
    document: &'a str,
    parent_start: usize,
}

impl<'a> Element<'a> {
    pub(super) fn root(span: &'a Span, document: &'a str) -> Self {
        Self { span, document, parent_start: 0 }
    }

    /// Where the value is in the document.
    pub(super) fn range(self) -> Range<usize> {
        let value = &self.span.member.value;
        self.parent_start + value.start..self.parent_start + value.end
    }

    /// Like [`Self::range`], but including the name.
    pub(super) fn range_with_name(self) -> Range<usize> {
        self.parent_start + self.span.member.start..self.range().end
    }

    pub fn text(self) -> &'a str {
        &self.document[self.range()]
    }

    /// Its text without its indentation, after the comments that are above it and beside it.
    pub fn text_with_comments(self) -> String {
        layout::with_comments(self.document, self.range())
    }

    /// Its field name or key. Empty if it has none.
    pub fn name(self) -> &'a str {
        &self.span.member.name
    }

    /// The enum variant's name: the identifier before the brackets.
    pub fn variant(self) -> &'a str {
        self.text().split(|character: char| !character.is_alphanumeric()).next().unwrap_or_default()
    }

    fn member_spans(self) -> &'a [Span] {
        let scan = || scan::members(self.text()).unwrap_or_default().into_iter().map(Span::new).collect();
        self.span.members.get_or_init(scan)
    }

    fn child(self, span: &'a Span) -> Self {
        Self { span, document: self.document, parent_start: self.range().start }
    }

    /// The members of a struct, map, list or tuple, exactly as they are written.
    pub fn members(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        self.member_spans().iter().map(move |span| self.child(span))
    }

    /// The member that `step` names, exactly as it is written.
    pub(super) fn member(self, step: &Step) -> Option<Self> {
        let spans = self.member_spans();
        let span = match step {
            Step::Item(index) => spans.get(*index),
            Step::Key(key) | Step::UserField(key) => spans.iter().find(|span| span.member.name == *key),
            Step::Field(name) => spans.iter().find(|span| span.member.name == *name),
        };
        Some(self.child(span?))
    }

    /// Strips an enclosing `Some(..)`.
    pub(super) fn unwrap_some(self) -> Self {
        if self.variant() == "Some" { self.members().next().unwrap_or(self) } else { self }
    }

    /// Follows `steps` as far as they exist. Returns the deepest value reached and the remaining steps.
    pub(super) fn descend(mut self, mut steps: &[Step]) -> (Self, &[Step]) {
        while let Some((step, rest)) = steps.split_first()
            && let Some(member) = self.member(step)
        {
            self = member.unwrap_some();
            steps = rest;
        }
        (self, steps)
    }

    /// The value at `path` below this one, unless it is missing or `None`.
    pub fn get(self, path: &DocPath) -> Option<Self> {
        let (found, remaining) = self.descend(path.steps());
        (remaining.is_empty() && found.text() != "None").then_some(found)
    }

    pub fn field(self, name: &'static str) -> Option<Self> {
        self.get(&DocPath::of(name))
    }

    /// Whether it has this field, even as `None`.
    pub fn has_field(self, name: &str) -> bool {
        self.members().any(|member| member.name() == name)
    }

    /// Parses a single number, a tuple of numbers, or a hex colour.
    pub fn numbers(self) -> Option<Vec<f64>> {
        if let Some(code) = self.string() {
            return parse_hex_color(&code).ok().map(Vec::from);
        }
        let parse = |element: Self| options().from_str::<f64>(element.text()).ok();
        match self.members().len() {
            0 => Some(vec![parse(self)?]),
            _ => self.members().map(parse).collect(),
        }
    }

    pub fn vector(self) -> Option<Vector3<f64>> {
        self.numbers().filter(|numbers| numbers.len() == 3).map(Vector3::from_vec)
    }

    pub fn string(self) -> Option<String> {
        options().from_str(self.text()).ok()
    }

    /// Whether this node or camera has keyframes that override `field`.
    pub fn is_keyed(self, field: &'static str) -> bool {
        let keys = self.get(&DocPath::of("animation").field("keys"));
        keys.is_some_and(|keys| keys.members().any(|key| key.field(field).is_some()))
    }
}
