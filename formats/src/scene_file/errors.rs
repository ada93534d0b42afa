//! Rewords ron's parse errors so that they say how to fix the file.

use crate::diagnostic::{quoted, too_deep};
use ron::Error;
use ron::error::SpannedError;

/// Returns the 1-based line within `text`, and the message.
pub fn explain(text: &str, SpannedError { code, span }: &SpannedError) -> (usize, String) {
    // An unclosed string runs on to the next quote, so the parser reports its error lines too late.
    if let Some(line) = text.lines().take(span.end.line).position(leaves_string_open) {
        return (line + 1, "a string is not closed on this line".into());
    }
    let line = text.lines().nth(span.end.line - 1).unwrap_or_default();
    let context: String = line.chars().skip(span.end.col.saturating_sub(20)).take(32).collect();
    let near = if context.trim().is_empty() { String::new() } else { format!(", near {}", quoted(context.trim())) };
    let message = match code {
        Error::ExceededRecursionLimit => too_deep(),
        Error::UnexpectedChar('#') => format!("a hex colour goes in quotes, as in \"#ff8800\"{near}"),
        Error::InvalidEscape(_) => format!(r"a backslash in a string must be doubled; write \\ or / in a path{near}"),
        Error::ExpectedStructLike => format!("expected round brackets, as in `(1, 2, 3)` or `Sphere()`{near}"),
        Error::TrailingCharacters => format!("unexpected text after the end of the value{near}"),
        Error::Message(_)
        | Error::NoSuchEnumVariant { .. }
        | Error::NoSuchStructField { .. }
        | Error::MissingStructField { .. } => code.to_string(),
        _ => format!("{code}{near}"),
    };
    (span.end.line, message)
}

pub fn leaves_string_open(line: &str) -> bool {
    let mut characters = line.chars().peekable();
    let mut is_open = false;
    while let Some(character) = characters.next() {
        match character {
            '"' => is_open = !is_open,
            '\\' if is_open => drop(characters.next()),
            '/' if !is_open && matches!(characters.peek(), Some('/' | '*')) => break,
            _ => {}
        }
    }
    is_open
}
