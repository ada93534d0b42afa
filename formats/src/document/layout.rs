//! The indentation of a value, and the comments that belong to it.

use crate::scene_file::leaves_string_open;
use std::ops::Range;

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The white space at the start of the line that has `offset`.
pub fn indent_at(text: &str, offset: usize) -> &str {
    let line = &text[line_start(text, offset)..offset];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn starts_line(text: &str, offset: usize) -> bool {
    line_start(text, offset) + indent_at(text, offset).len() == offset
}

/// Replaces the indentation of all lines but the first, unless that would change a string.
pub fn reindent(value: &str, old: &str, new: &str) -> String {
    if value.lines().any(leaves_string_open) {
        return value.into();
    }
    value.replace(&format!("\n{old}"), &format!("\n{new}"))
}

/// The whole lines of a list's item, from the comments directly above it. `None` if it shares a line with other values.
pub fn own_lines(text: &str, value: Range<usize>) -> Option<Range<usize>> {
    let rest_of_line = text[value.end..].split_inclusive('\n').next()?;
    let after_comma = rest_of_line.trim_start().trim_start_matches(',').trim();
    if !starts_line(text, value.start) || !(after_comma.is_empty() || after_comma.starts_with("//")) {
        return None;
    }
    let first_line = line_start(text, value.start);
    let lines_above = text[..first_line].split_inclusive('\n').rev();
    let comment_length: usize = lines_above.take_while(|line| line.trim_start().starts_with("//")).map(str::len).sum();
    Some(first_line - comment_length..value.end + rest_of_line.len())
}

/// A value without its indentation, after the comments that are above it and beside it.
pub fn with_comments(text: &str, value: Range<usize>) -> String {
    let mut comments = String::new();
    if let Some(lines) = own_lines(text, value.clone()) {
        for line in text[lines.start..value.start].lines().chain([&text[value.end..lines.end]]) {
            if let Some(start) = line.find("//") {
                comments += line[start..].trim_end();
                comments.push('\n');
            }
        }
    }
    comments + &reindent(&text[value.clone()], indent_at(text, value.start), "")
}
