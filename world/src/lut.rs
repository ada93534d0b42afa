//! Colour grades in the `.cube` format, as Adobe and Resolve write it.

use crate::memory::MemoryBudget;
use crate::problem::quoted;
use crate::{Problem, text};
use std::path::Path;
use tandem_kernels::math::{Rgb, splat};
use tandem_tiles::Lut;

const MOST_ENTRIES: usize = 65_536;
const MOST_SIDE: usize = 256;
/// Of the cube that stands for a curve, or for a cube over another domain.
const BAKED_SIDE: usize = 65;

/// A curve for each channel, or a cube.
struct Table {
    size: usize,
    domain: [Rgb; 2],
}

impl Table {
    /// For each channel, the entry below a colour and how far it is to the next.
    fn locate(&self, color: Rgb) -> [(usize, f32); 3] {
        let [low, high] = self.domain;
        std::array::from_fn(|channel| {
            let place = ((color - low)[channel] / (high - low)[channel]).clamp(0.0, 1.0) * (self.size - 1) as f32;
            let below = (place as usize).min(self.size - 2);
            (below, place - below as f32)
        })
    }

    fn shape(&self, entries: &[Rgb], color: Rgb) -> Rgb {
        let places = self.locate(color);
        Rgb::from_fn(|channel, _| {
            entries[places[channel].0].lerp(&entries[places[channel].0 + 1], places[channel].1)[channel]
        })
    }

    fn grade(&self, entries: &[Rgb], color: Rgb) -> Rgb {
        let [(red, right), (green, up), (blue, back)] = self.locate(color);
        let at = |green: usize, blue: usize| (blue * self.size + green) * self.size + red;
        let row = |green, blue| entries[at(green, blue)].lerp(&entries[at(green, blue) + 1], right);
        let layer = |blue| row(green, blue).lerp(&row(green + 1, blue), up);
        layer(blue).lerp(&layer(blue + 1), back)
    }
}

fn numbers<const N: usize>(words: &[&str]) -> Result<[f32; N], String> {
    let parsed: Option<Vec<_>> =
        words.iter().map(|word| word.parse().ok().filter(|it: &f32| it.abs() < 1e12)).collect();
    parsed
        .and_then(|all| all.try_into().ok())
        .ok_or_else(|| format!("expected {N} finite numbers, found {}", quoted(&words.join(" "))))
}

pub fn load(path: &Path) -> Result<Lut, Problem> {
    const UNIT: [Rgb; 2] = [splat(0.0), splat(1.0)];
    let ([mut curve, mut cube], mut entries) = ([0; 2].map(|size| Table { size, domain: UNIT }), Vec::new());
    let (text, mut last) = (text::read(path, &MemoryBudget::default())?, 1);
    for (line, content) in (1..).zip(text.lines()) {
        let words: Vec<_> = content.split('#').next().unwrap_or_default().split_whitespace().collect();
        let Some((keyword, rest)) = words.split_first() else { continue };
        let size = |most: usize| match rest {
            [word]
                if let Ok(size @ 2..) = word.parse()
                    && size <= most =>
            {
                Ok(size)
            }
            _ => Err(format!("expected a size from 2 to {most}, found {}", quoted(&rest.join(" ")))),
        };
        let mut read = || {
            match keyword.to_ascii_uppercase().as_str() {
                "TITLE" | "LUT_IN_VIDEO_RANGE" | "LUT_OUT_VIDEO_RANGE" => {}
                "LUT_1D_SIZE" => curve.size = size(MOST_ENTRIES)?,
                "LUT_3D_SIZE" => cube.size = size(MOST_SIDE)?,
                "DOMAIN_MIN" => [curve.domain[0], cube.domain[0]] = [numbers::<3>(rest)?.into(); 2],
                "DOMAIN_MAX" => [curve.domain[1], cube.domain[1]] = [numbers::<3>(rest)?.into(); 2],
                "LUT_1D_INPUT_RANGE" => curve.domain = numbers(rest)?.map(splat),
                "LUT_3D_INPUT_RANGE" => cube.domain = numbers(rest)?.map(splat),
                _ if keyword.parse::<f32>().is_err() && keyword.starts_with(char::is_alphabetic) => {
                    return Err(format!("unknown keyword {}", quoted(keyword)));
                }
                _ if curve.size + cube.size == 0 => {
                    return Err("there is no LUT_3D_SIZE before the first colour".into());
                }
                _ if entries.len() >= curve.size + cube.size.pow(3) => {
                    return Err(format!("the size calls for only {} colours", entries.len()));
                }
                _ => entries.push(Rgb::from(numbers::<3>(&words)?)),
            }
            Ok(())
        };
        read().map_err(|why: String| Problem::at(path, line, why))?;
        last = line;
    }
    let needed = curve.size + cube.size.pow(3);
    if needed == 0 || entries.len() != needed {
        let why = format!("it ends after {} of {needed} colours", entries.len());
        return Err(Problem::at(path, last, if needed == 0 { "there is no LUT_3D_SIZE" } else { &why }));
    }
    if [&curve, &cube].iter().any(|table| (table.domain[1] - table.domain[0]).min() <= 0.0) {
        return Err(Problem::in_file(path, "its domain's maximum is not above its minimum"));
    }
    if curve.size == 0 && cube.domain == UNIT {
        return Ok(Lut { side: cube.size as u32, colors: entries.into() });
    }
    let bake = |index: usize| {
        let color = Rgb::from_fn(|channel, _| {
            (index / BAKED_SIDE.pow(channel as u32) % BAKED_SIDE) as f32 / (BAKED_SIDE - 1) as f32
        });
        let shaped = if curve.size > 0 { curve.shape(&entries, color) } else { color };
        if cube.size > 0 { cube.grade(&entries[curve.size..], shaped) } else { shaped }
    };
    Ok(Lut { side: BAKED_SIDE as u32, colors: (0..BAKED_SIDE.pow(3)).map(bake).collect() })
}
