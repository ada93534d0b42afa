//! Shows users' text in messages.

/// Quotes text from a file for use in a message: truncated, and with control characters escaped.
pub fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 120;
    let mut shown = String::from('`');
    for character in text.chars().take(MAX_CHARS) {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown + if text.chars().nth(MAX_CHARS).is_some() { "...`" } else { "`" }
}
