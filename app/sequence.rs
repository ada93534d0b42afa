//! Image sequences: frame ranges, numbered file names, and the shutter times of motion blur.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};
use tandem_output::Guard;

/// The shutter interval is divided into time slices, each of which needs its own snapshot. Slices get more than one
/// sample only when there can still be at least this many.
const TARGET_SLICES: u32 = 256;
const MAX_SAMPLES_PER_SLICE: u32 = 64;

pub fn parse_frames(text: &str) -> Result<Range<u32>, &'static str> {
    let parse_number = |text: &str| text.trim().parse::<u32>().ok();
    let range = match text.split_once("..") {
        None => parse_number(text).and_then(|only| Some(only..only.checked_add(1)?)),
        Some((first, end)) => {
            let end =
                end.strip_prefix('=').map_or_else(|| parse_number(end), |last| parse_number(last)?.checked_add(1));
            parse_number(first).zip(end).map(|(first, end)| first..end)
        }
    };
    let range = range.ok_or("expected frame numbers: 0..48 (without 48), 1..=48 (with it), or 12")?;
    if range.is_empty() { Err("there is no frame in this range; its end is not included") } else { Ok(range) }
}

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
) -> Result<(), tandem_output::Error> {
    guard.claim(&frame_path(pattern, frames.start), flag)?;
    let folder = Path::new(".").join(pattern).with_file_name(".");
    let existing = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let others = other_outputs.iter().filter_map(|path| tandem_output::resolve(path).file_name().map(Into::into));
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

/// Assigns each sample a time in the shutter interval, stratified into equal time slices.
pub struct Shutter {
    /// How long the shutter is open, in seconds.
    duration: f64,
    slice_count: u64,
    samples_per_slice: u32,
    /// The step between successive slices: coprime to `slice_count` and near `slice_count / φ`, so that a render that
    /// stops early still covers the interval evenly.
    stride: u64,
}

impl Shutter {
    /// Set `may_stop_early` if the render is likely to end before it reaches `samples`.
    pub fn new(duration: f64, samples: u32, may_stop_early: bool) -> Self {
        let samples_per_slice = match duration {
            0.0 => u32::MAX,
            _ if may_stop_early => 1,
            _ => (samples / TARGET_SLICES).clamp(1, MAX_SAMPLES_PER_SLICE),
        };
        let slice_count = u64::from(samples.div_ceil(samples_per_slice));
        let is_coprime = |&stride: &u64| {
            let (mut a, mut b) = (stride, slice_count);
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let golden = (slice_count as f64 / std::f64::consts::GOLDEN_RATIO).round() as u64;
        Self { duration, slice_count, samples_per_slice, stride: (golden..=slice_count).find(is_coprime).unwrap_or(1) }
    }

    /// Returns a sample's time after the shutter opens, and the number of samples left in its slice, including itself.
    pub fn slice_of(&self, sample: u32) -> (f64, u32) {
        let slice = u64::from(sample / self.samples_per_slice) * self.stride % self.slice_count;
        (
            self.duration * (slice as f64 + 0.5) / self.slice_count as f64,
            self.samples_per_slice - sample % self.samples_per_slice,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frame_ranges_and_file_names() {
        assert_eq!(["0..48", "1..=48", "12"].map(|text| parse_frames(text).unwrap()), [0..48, 1..49, 12..13]);
        assert!(
            ["", "3..3", "5..2", "..4", "-1..2", "1...3", "4294967295"].iter().all(|text| parse_frames(text).is_err())
        );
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

    #[test]
    fn a_shutter_takes_one_slice_from_each_stratum() {
        for samples in (1..300).chain([1000, 4096]) {
            let shutter = Shutter::new(2.0, samples, false);
            let mut times = Vec::new();
            times.extend((0..samples).map(|sample| shutter.slice_of(sample).0));
            times.dedup();
            times.sort_by(f64::total_cmp);
            assert!(
                (0..)
                    .zip(&times)
                    .all(|(index, time)| (time * times.len() as f64 / 2.0 - f64::from(index) - 0.5).abs() < 1e-9)
            );
        }
    }
}
