//! Works out the smallest change to a text that sets or removes a value, in the style of the text around it.

use super::format::format_string;
use super::index::Element;
use super::layout::{indent_at, reindent, starts_line};
use super::path::Step;
use super::scan;
use std::ops::Range;

/// Replaces a range of a text.
pub struct Splice {
    pub range: Range<usize>,
    pub replacement: String,
}

fn named(step: &Step, value: String) -> String {
    match step {
        Step::Field(name) => format!("{name}: {value}"),
        Step::UserField(name) => format!("{name}: {value}"),
        Step::Key(key) => format!("{}: {value}", format_string(key)),
        Step::Item(_) => value,
    }
}

/// Wraps `value` in a new container for each of `steps`.
fn nested(steps: &[Step], value: &str) -> String {
    let mut text = value.to_string();
    for step in steps.iter().rev() {
        let member = named(step, text);
        text = match step {
            Step::Field(_) | Step::UserField(_) => format!("({member})"),
            Step::Key(_) => format!("{{{member}}}"),
            Step::Item(_) => format!("[{member}]"),
        };
    }
    text
}

impl Splice {
    /// Sets the value that is the `missing` steps below `found`, adding its parents. `None` if `found` cannot have
    /// members.
    pub fn setting(text: &str, found: Element, missing: &[Step], value: &str) -> Option<Self> {
        match missing.split_first() {
            Some((step, deeper)) if found.text() != "None" => {
                Self::appending(text, found, named(step, nested(deeper, value)))
            }
            _ => {
                let replacement = reindent(&nested(missing, value), "", indent_at(text, found.range().start));
                Some(Self { range: found.range(), replacement })
            }
        }
    }

    /// Puts a new item before one of a list's.
    pub fn inserting(text: &str, next: Element, value: &str) -> Self {
        let offset = next.range().start;
        let separator = if starts_line(text, offset) { format!("\n{}", indent_at(text, offset)) } else { " ".into() };
        Self { range: offset..offset, replacement: format!("{value},{separator}") }
    }

    /// The new member gets its own line if the closing bracket has one.
    fn appending(text: &str, container: Element, member: String) -> Option<Self> {
        let closing = container.range().start + container.text().strip_suffix([')', ']', '}'])?.len();
        let last_end = container.members().next_back().map(|last| last.range().end);
        let line_start = text[..closing].trim_end_matches([' ', '\t']).len();
        let has_own_line = text[..line_start].ends_with('\n');
        let has_comma = last_end.is_none_or(|end| text[end..].trim_start().starts_with(','));
        let (offset, replacement) = match last_end {
            _ if has_own_line && has_comma => {
                let indent = &text[line_start..closing];
                let one_level = if container.text().contains("\n\t") { "\t" } else { "    " };
                let indent = format!("{indent}{one_level}");
                (line_start, format!("{indent}{},\n", reindent(&member, "", &indent)))
            }
            Some(end) => (end, format!(", {}", reindent(&member, "", indent_at(text, end)))),
            None => (closing, reindent(&member, "", indent_at(text, closing))),
        };
        Some(Self { range: offset..offset, replacement })
    }

    /// Removes a member with its comma, and its line if that leaves it blank. `None` if a comment separates the member
    /// from its comma.
    pub fn removing(text: &str, member: Element) -> Option<Self> {
        let Range { mut start, end } = member.range_with_name();
        let mut after = &text[end..];
        match after.trim_start().strip_prefix(',') {
            Some(past_comma) => after = past_comma,
            None if scan::starts_with_comma(after) => return None,
            // The last member takes the comma before it.
            None => start = text[..start].trim_end_matches(' ').strip_suffix(',').map_or(start, str::len),
        }
        after = after.trim_start_matches(' ');
        let before = text[..start].trim_end_matches([' ', '\t']);
        if before.ends_with('\n')
            && let Some(next_line) = after.strip_prefix('\n')
        {
            start = before.len();
            after = next_line;
        }
        Some(Self { range: start..text.len() - after.len(), replacement: String::new() })
    }

    /// Turns `old` into `new`, leaving out what they have in common at both ends.
    pub fn between(old: &str, new: &str) -> Self {
        let common_prefix = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let start = old.floor_char_boundary(common_prefix);
        let reversed = old[start..].bytes().rev().zip(new[start..].bytes().rev());
        let common_suffix = reversed.take_while(|(a, b)| a == b).count();
        let end = old.ceil_char_boundary(old.len() - common_suffix);
        Self { range: start..end, replacement: new[start..new.len() - (old.len() - end)].into() }
    }
}
