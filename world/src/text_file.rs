//! Reads and writes text files in UTF-8, UTF-16 or Latin-1, with any line endings.

use crate::memory::MemoryBudget;
use crate::{Diagnostic, files};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use std::path::Path;

/// Reads and decodes a file, normalising its line endings to LF.
pub fn read(path: &Path, memory: &MemoryBudget) -> Result<String, Diagnostic> {
    files::check_memory(path, 2, memory)?;
    decode(path, files::read(path)?)
}

pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<String, Diagnostic> {
    let mut text = decode_bytes(bytes);
    // DOS ends a file with Ctrl-Z, and some programs pad it with zeros.
    text.truncate(text.trim_end_matches(['\0', '\x1a']).len());
    if text.contains('\r') {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.is_ascii() {
        // Non-breaking spaces come from pasted text, and stray byte order marks from concatenated files.
        text = text.replace(['\u{a0}', '\u{feff}'], " ");
    }
    match text.find('\0') {
        Some(offset) => {
            Err(Diagnostic::at_line(path, line_at(&text, offset), "this is not text in UTF-8, UTF-16 or Latin-1"))
        }
        None => Ok(text),
    }
}

fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, _)), _) => encoding,
        (None, [1..=255, 0, ..]) => UTF_16LE,
        (None, [0, 1..=255, ..]) => UTF_16BE,
        (None, _) => UTF_8,
    }
}

/// Re-encodes text from [`decode`] with the encoding and line endings of `original`.
pub fn encode_like(text: &str, original: &[u8]) -> Vec<u8> {
    let original_text = decode_bytes(original.into());
    let encoding = encoding_of(original);
    let mut text =
        text.replace('\n', ["\r\n", "\r"].into_iter().find(|ending| original_text.contains(ending)).unwrap_or("\n"));
    if Encoding::for_bom(original).is_some() {
        // `decode` turned a UTF-8 byte order mark into a space, so remove that again.
        let content = if encoding == UTF_8 { text.strip_prefix(' ').unwrap_or(&text) } else { text.as_str() };
        text = format!("\u{feff}{content}");
    }
    match WINDOWS_1252.encode(&text) {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        (latin, _, false) if str::from_utf8(original).is_err() => latin.into(),
        _ => text.into(),
    }
}

fn decode_bytes(bytes: Vec<u8>) -> String {
    let encoding = encoding_of(&bytes);
    if encoding != UTF_8 {
        return encoding.decode(&bytes).0.into_owned();
    }
    // Fall back to Latin-1 only for the invalid bytes: a file may have Latin-1 in a comment and UTF-8 in a name.
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::with_capacity(error.as_bytes().len());
        for chunk in error.as_bytes().utf8_chunks() {
            text += chunk.valid();
            text += &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0;
        }
        text
    })
}

/// The 1-based number of the line that contains the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
}
