//! The numbered file names of an image sequence.

use crate::{Error, Guard, resolve};
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Splits a file name pattern into the prefix, the frame number's width, and the suffix.
fn split_pattern(path: &Path) -> (OsString, usize, OsString) {
    let stem = path.file_stem().unwrap_or_default();
    let (prefix, width, suffix) = match stem.to_str().and_then(|stem| Some((stem, find_placeholder(stem)?))) {
        Some((stem, (span, width))) => (stem[..span.start].into(), width, &stem[span.end..]),
        None => (OsString::from_iter([stem, "-".as_ref()]), 4, ""),
    };
    (prefix, width, OsString::from_iter([suffix.as_ref(), ".".as_ref(), path.extension().unwrap_or_default()]))
}

/// Returns the path of one frame. The number replaces the last run of `#` in the file name, or else `%04d`, or else is
/// appended to the stem.
pub fn frame_path(path: &Path, number: u32) -> PathBuf {
    let (prefix, width, suffix) = split_pattern(path);
    path.with_file_name(OsString::from_iter([prefix, format!("{number:0width$}").into(), suffix]))
}

/// Returns the frame number in a file name, assuming that the name follows `pattern`.
fn frame_number_in(pattern: &Path, name: &OsStr) -> Option<u32> {
    let (prefix, _, suffix) = split_pattern(pattern);
    let digits = name.as_encoded_bytes().get(prefix.len()..name.len().checked_sub(suffix.len())?)?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Checks that every frame's file may be written, before any is rendered. A range may have billions of frames, so this
/// looks only at those whose files exist or are among the `other_outputs`.
pub fn claim_frames(
    guard: &mut Guard,
    pattern: &Path,
    frames: Range<u32>,
    other_outputs: &[&Path],
    flag: &'static str,
) -> Result<(), Error> {
    guard.claim(&frame_path(pattern, frames.start), flag)?;
    let folder = Path::new(".").join(pattern).with_file_name(".");
    let existing = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let others = other_outputs.iter().filter_map(|path| resolve(path).file_name().map(Into::into));
    for number in existing.chain(others).filter_map(|name| frame_number_in(pattern, &name)) {
        if frames.contains(&number) {
            guard.allow(&frame_path(pattern, number), flag)?;
        }
    }
    Ok(())
}

/// Returns the span of the frame number's placeholder, and the number of digits that it asks for.
fn find_placeholder(stem: &str) -> Option<(Range<usize>, usize)> {
    if let Some(last) = stem.rfind('#') {
        let first = stem[..last].trim_end_matches('#').len();
        return Some((first..last + 1, (last + 1 - first).min(u8::MAX.into())));
    }
    let start = stem.rfind('%')?;
    let (width, _) = stem[start + 1..].split_once('d')?;
    Some((start..start + width.len() + 2, if width.is_empty() { 0 } else { width.parse::<u8>().ok()?.into() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_gives_each_frame_a_name_that_gives_back_its_number() {
        for (pattern, name) in [
            ("#/a.png", "#/a-0007.png"),
            ("#1_###x.exr", "#1_007x.exr"),
            ("f%05d.png", "f00007.png"),
            ("%d.png", "7.png"),
            ("50% done.v2.png", "50% done.v2-0007.png"),
        ] {
            assert_eq!(frame_path(pattern.as_ref(), 7), Path::new(name));
            assert_eq!(frame_number_in(pattern.as_ref(), Path::new(name).file_name().unwrap()), Some(7));
        }
    }
}
