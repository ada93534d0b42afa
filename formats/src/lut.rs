//! Loads colour grading LUTs in the `.cube` format, as written by Adobe's tools and DaVinci Resolve.

use crate::diagnostic::quoted;
use crate::{Diagnostic, text_file};
use std::path::Path;
use tandem_world::math::{Rgb, splat};
use tandem_world::memory::MemoryBudget;
use tandem_world::texture::Lut;

const MAX_1D_SIZE: usize = 65_536;
const MAX_3D_SIZE: usize = 256;
/// Size of the 3D LUT that a file is resampled to if it has a 1D LUT, or a domain other than `[0, 1]`.
const RESAMPLED_SIZE: usize = 65;

/// The size and input domain of a 1D (per-channel) or 3D LUT. A size of 0 means that the file has none.
struct Table {
    size: usize,
    domain: [Rgb; 2],
}

impl Table {
    /// For each channel, the index of the entry below `color` and the interpolation weight of the next.
    fn locate(&self, color: Rgb) -> [(usize, f32); 3] {
        let [low, high] = self.domain;
        std::array::from_fn(|channel| {
            let position = ((color - low)[channel] / (high - low)[channel]).clamp(0.0, 1.0) * (self.size - 1) as f32;
            let below = (position as usize).min(self.size - 2);
            (below, position - below as f32)
        })
    }

    fn sample_1d(&self, entries: &[Rgb], color: Rgb) -> Rgb {
        let cells = self.locate(color);
        Rgb::from_fn(|channel, _| {
            entries[cells[channel].0].lerp(&entries[cells[channel].0 + 1], cells[channel].1)[channel]
        })
    }

    fn sample_3d(&self, entries: &[Rgb], color: Rgb) -> Rgb {
        let [(red, t_red), (green, t_green), (blue, t_blue)] = self.locate(color);
        let index = |green: usize, blue: usize| (blue * self.size + green) * self.size + red;
        let row = |green, blue| entries[index(green, blue)].lerp(&entries[index(green, blue) + 1], t_red);
        let layer = |blue| row(green, blue).lerp(&row(green + 1, blue), t_green);
        layer(blue).lerp(&layer(blue + 1), t_blue)
    }
}

fn parse_numbers<const N: usize>(words: &[&str]) -> Result<[f32; N], String> {
    let parsed: Option<Vec<_>> =
        words.iter().map(|word| word.parse().ok().filter(|it: &f32| it.abs() < 1e12)).collect();
    parsed
        .and_then(|values| values.try_into().ok())
        .ok_or_else(|| format!("expected {N} finite numbers, found {}", quoted(&words.join(" "))))
}

/// Parses a `.cube` file into a single 3D LUT over `[0, 1]`. A 1D LUT is applied first, as a shaper.
pub fn load(path: &Path) -> Result<Lut, Diagnostic> {
    const UNIT: [Rgb; 2] = [splat(0.0), splat(1.0)];
    let [mut curve, mut cube] = [0; 2].map(|size| Table { size, domain: UNIT });
    let mut entries = Vec::new();
    let text = text_file::read(path, &MemoryBudget::default())?;
    let mut last_line = 1;
    for (line, content) in (1..).zip(text.lines()) {
        let words: Vec<_> = content.split('#').next().unwrap_or_default().split_whitespace().collect();
        let Some((keyword, rest)) = words.split_first() else { continue };
        let size = |max_size: usize| match rest {
            [word]
                if let Ok(size @ 2..) = word.parse()
                    && size <= max_size =>
            {
                Ok(size)
            }
            _ => Err(format!("expected a size from 2 to {max_size}, found {}", quoted(&rest.join(" ")))),
        };
        let mut read = || {
            match keyword.to_ascii_uppercase().as_str() {
                "TITLE" | "LUT_IN_VIDEO_RANGE" | "LUT_OUT_VIDEO_RANGE" => {}
                "LUT_1D_SIZE" => curve.size = size(MAX_1D_SIZE)?,
                "LUT_3D_SIZE" => cube.size = size(MAX_3D_SIZE)?,
                "DOMAIN_MIN" => [curve.domain[0], cube.domain[0]] = [parse_numbers::<3>(rest)?.into(); 2],
                "DOMAIN_MAX" => [curve.domain[1], cube.domain[1]] = [parse_numbers::<3>(rest)?.into(); 2],
                "LUT_1D_INPUT_RANGE" => curve.domain = parse_numbers(rest)?.map(splat),
                "LUT_3D_INPUT_RANGE" => cube.domain = parse_numbers(rest)?.map(splat),
                _ if keyword.parse::<f32>().is_err() && keyword.starts_with(char::is_alphabetic) => {
                    return Err(format!("unknown keyword {}", quoted(keyword)));
                }
                _ if curve.size + cube.size == 0 => {
                    return Err("there is no LUT_3D_SIZE before the first colour".into());
                }
                _ if entries.len() >= curve.size + cube.size.pow(3) => {
                    return Err(format!("the size calls for only {} colours", entries.len()));
                }
                _ => entries.push(Rgb::from(parse_numbers::<3>(&words)?)),
            }
            Ok(())
        };
        read().map_err(|message: String| Diagnostic::at_line(path, line, message))?;
        last_line = line;
    }
    let needed = curve.size + cube.size.pow(3);
    if needed == 0 || entries.len() != needed {
        let message = format!("it ends after {} of {needed} colours", entries.len());
        return Err(Diagnostic::at_line(
            path,
            last_line,
            if needed == 0 { "there is no LUT_3D_SIZE" } else { &message },
        ));
    }
    if [&curve, &cube].iter().any(|table| (table.domain[1] - table.domain[0]).min() <= 0.0) {
        return Err(Diagnostic::in_file(path, "its domain's maximum is not above its minimum"));
    }
    if curve.size == 0 && cube.domain == UNIT {
        return Ok(Lut { side: cube.size as u32, colors: entries.into() });
    }
    let resample = |index: usize| {
        let color = Rgb::from_fn(|channel, _| {
            (index / RESAMPLED_SIZE.pow(channel as u32) % RESAMPLED_SIZE) as f32 / (RESAMPLED_SIZE - 1) as f32
        });
        let shaped = if curve.size > 0 { curve.sample_1d(&entries, color) } else { color };
        if cube.size > 0 { cube.sample_3d(&entries[curve.size..], shaped) } else { shaped }
    };
    Ok(Lut { side: RESAMPLED_SIZE as u32, colors: (0..RESAMPLED_SIZE.pow(3)).map(resample).collect() })
}
