//! Reads and writes text files: UTF-8, or UTF-16 with a byte order mark, with any line endings.

use crate::{Diagnostic, files};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use std::borrow::Cow;
use std::path::Path;
use tandem_world::memory::MemoryBudget;

/// Reads a file's bytes, if there is memory for them and for their text.
pub fn read_bytes(path: &Path, memory: &MemoryBudget) -> Result<Vec<u8>, Diagnostic> {
    files::check_memory(path, 2, memory)?;
    files::read(path)
}

/// Reads and decodes a file. That copies it, so a large one is better left to [`read_bytes`] and [`decode`].
pub fn read(path: &Path, memory: &MemoryBudget) -> Result<String, Diagnostic> {
    decode(path, &read_bytes(path, memory)?).map(Cow::into_owned)
}

/// Decodes text, and normalises its line endings to LF. Bytes that are not valid become U+FFFD. Exporters put them in
/// comments and names, so they are no error in themselves.
pub fn decode<'a>(path: &Path, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    // DOS ends a file with Ctrl-Z, and some programs pad it with zeros, which a line break may follow.
    const PADDING: [char; 2] = ['\0', '\x1a'];
    // Non-breaking spaces come from pasted text, and stray byte order marks from concatenated files.
    const SPACES: [char; 2] = ['\u{a0}', '\u{feff}'];

    let (mut text, _, _) = UTF_8.decode(bytes);
    let content = text.trim_end_matches(|character| PADDING.contains(&character) || "\r\n".contains(character));
    if let Some(padding) = text[content.len()..].find(PADDING) {
        text = text[..content.len() + padding].to_owned().into();
    }
    if text.contains('\r') {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if !text.is_ascii() && text.contains(SPACES) {
        text = text.replace(SPACES, " ").into();
    }
    match text.find('\0') {
        Some(offset) => Err(Diagnostic::at_line(
            path,
            line_at(&text, offset),
            "this is not text in UTF-8, or in UTF-16 with a byte order mark",
        )),
        None => Ok(text),
    }
}

/// Encodes text from [`decode`] with the encoding and line endings of `original`. Fails if decoding lost any of that
/// file's characters, since saving over it would then lose them for good.
pub fn encode_like(text: &str, original: &[u8]) -> Result<Vec<u8>, &'static str> {
    let (original_text, encoding, is_lossy) = UTF_8.decode(original);
    if is_lossy {
        return Err("it is not UTF-8, so some of its characters would be lost; convert it, or save under a new name");
    }
    let line_ending = ["\r\n", "\r"].into_iter().find(|ending| original_text.contains(ending)).unwrap_or("\n");
    let mut text = text.replace('\n', line_ending);
    if Encoding::for_bom(original).is_some() {
        text.insert(0, '\u{feff}');
    }
    Ok(if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into()
    })
}

/// The 1-based number of the line that contains the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
}
