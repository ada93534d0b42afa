//! Parsers for the flags' values.

use clap::builder::{PathBufValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tandem_formats::edits::TURNTABLE_SECONDS;
use tandem_formats::picture::Format;
use tandem_formats::video::VideoFormat;
use tandem_world::limits;
use tandem_world::settings::{BACKGROUND, Choice};

/// An output path whose extension names a picture format.
#[derive(Clone)]
pub struct PictureFile {
    pub path: PathBuf,
    pub format: Format,
}

pub fn picture_file() -> impl TypedValueParser<Value = PictureFile> {
    PathBufValueParser::new().try_map(|path| Format::of(&path).map(|format| PictureFile { path, format }))
}

/// What `--screenshot` writes.
#[derive(Clone)]
pub enum OutputFile {
    Picture(PictureFile),
    Video(PathBuf),
}

impl OutputFile {
    pub fn path(&self) -> &Path {
        match self {
            Self::Picture(PictureFile { path, .. }) | Self::Video(path) => path,
        }
    }
}

pub fn output_file() -> impl TypedValueParser<Value = OutputFile> {
    PathBufValueParser::new().try_map(|path| match Format::of(&path) {
        Ok(format) => Ok(OutputFile::Picture(PictureFile { path, format })),
        Err(_) if VideoFormat::of(&path).is_some() => Ok(OutputFile::Video(path)),
        Err(why) => Err(format!("{why}, or for a video .mp4, .webm or .gif")),
    })
}

pub fn bits() -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(["8", "16", "32"]).try_map(|text| text.parse::<u32>())
}

/// Accepts a bake's folder in place of the scene file in it.
pub fn scene_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(tandem_formats::resolve_scene_path)
}

/// Accepts the names of a choice, and `(alias, name)` pairs.
pub fn choice<T: Choice + Send + Sync>(aliases: &'static [(&str, &str)]) -> impl TypedValueParser<Value = T> {
    let possible_value = |name: &'static str| {
        PossibleValue::new(name).aliases(aliases.iter().filter(|(_, of)| *of == name).map(|&(alias, _)| alias))
    };
    PossibleValuesParser::new(T::NAMED.iter().map(|&(name, _)| possible_value(name))).try_map(move |text| {
        let text = text.to_ascii_lowercase();
        let name = aliases.iter().find(|(alias, _)| *alias == text).map_or(text.as_str(), |&(_, name)| name);
        T::from_name(name).ok_or("unknown name")
    })
}

/// Accepts whole numbers in this range.
pub fn count(range: RangeInclusive<u32>) -> impl TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(i64::from(*range.start())..=i64::from(*range.end()))
}

/// Accepts numbers in this range.
pub fn within(range: RangeInclusive<f32>) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

/// Accepts a grey, three channels, or a hex colour.
pub fn parse_color(text: &str) -> Result<[f32; 3], String> {
    if text.starts_with('#') {
        return Ok(tandem_formats::parse_hex_color(text)?.map(|channel| channel as f32));
    }
    let channels = text.split(',').map(|channel| within(BACKGROUND)(channel.trim()));
    match channels.collect::<Result<Vec<_>, _>>()?[..] {
        [grey] => Ok([grey; 3]),
        [red, green, blue] => Ok([red, green, blue]),
        _ => Err("expected one number, or three such as 0.8,0.7,0.6".into()),
    }
}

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

pub fn parse_address(text: &str) -> Result<String, &'static str> {
    let is_host = |host: &str| {
        let is_name = host.chars().all(|character| character.is_ascii_alphanumeric() || ".-_".contains(character));
        (is_name && !host.is_empty()) || text.parse::<std::net::SocketAddrV6>().is_ok()
    };
    let is_address = text.rsplit_once(':').is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
    is_address.then(|| text.into()).ok_or("expected a host and a port, such as render1:7878 or [::1]:7878")
}

pub fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let sides =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]));
    let size = sides.ok_or("expected a width and a height, such as 1280x720")?;
    limits::check_image_size(size).map(|()| size)
}

pub fn parse_samples(text: &str) -> Result<Range<u32>, String> {
    let range = parse_frames(text).ok().filter(|range| range.end <= limits::SPP && text.contains(".."));
    range.ok_or_else(|| {
        format!("expected some of the samples from 0 to {}, such as 0..64, which is without 64", limits::SPP)
    })
}

pub fn parse_region(text: &str) -> Result<[Range<u32>; 2], &'static str> {
    let numbers: Option<Vec<u16>> = text.split(['x', 'X', '×', '+']).map(|number| number.parse::<u16>().ok()).collect();
    match numbers.as_deref() {
        Some(&[width @ 1..=u16::MAX, height @ 1..=u16::MAX, x, y]) if text.matches('+').count() == 2 => {
            Ok([(x, width), (y, height)].map(|(start, length)| start.into()..u32::from(start) + u32::from(length)))
        }
        _ => Err("expected a size and its top left corner in pixels, such as 640x360+0+360"),
    }
}

pub fn parse_unit(text: &str) -> Result<f64, &'static str> {
    const UNITS: [(&str, f64); 6] =
        [("mm", 0.001), ("cm", 0.01), ("m", 1.0), ("km", 1000.0), ("in", 0.0254), ("ft", 0.3048)];
    let metres =
        UNITS.iter().find(|unit| unit.0.eq_ignore_ascii_case(text)).map(|unit| unit.1).or_else(|| parse_number(text));
    metres
        .filter(|metres| limits::SCALE.contains(metres))
        .ok_or("expected mm, cm, m, km, in, ft, or a length in metres")
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

/// Parses a number, or a fraction such as `1/48` or `30000/1001`.
fn parse_number(text: &str) -> Option<f64> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some(numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?)
}

pub fn parse_scene_time(text: &str) -> Result<f64, &'static str> {
    let seconds = parse_number(text).filter(|seconds| (0.0..=limits::MAGNITUDE).contains(seconds));
    seconds.ok_or("expected seconds from 0 to 1e12, such as 0.5 or 1/48")
}

pub fn parse_turntable(text: &str) -> Result<f64, String> {
    let (min, max) = TURNTABLE_SECONDS.into_inner();
    let seconds = parse_number(text).filter(|seconds| TURNTABLE_SECONDS.contains(seconds));
    seconds.ok_or_else(|| format!("expected from {min} to {max} seconds"))
}

pub fn parse_fps(text: &str) -> Result<f64, &'static str> {
    parse_number(text).filter(|rate| limits::FPS.contains(rate)).ok_or("expected from 0.001 to 100000 frames a second")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frame_ranges() {
        assert_eq!(["0..48", "1..=48", "12"].map(|text| parse_frames(text).unwrap()), [0..48, 1..49, 12..13]);
        assert!(
            ["", "3..3", "5..2", "..4", "-1..2", "1...3", "4294967295"].iter().all(|text| parse_frames(text).is_err())
        );
    }
}
