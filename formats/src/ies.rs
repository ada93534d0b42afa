//! Loads photometric profiles in the IES LM-63 format, with the type C angles that architectural lamps use.

use crate::diagnostic::quoted;
use crate::{Diagnostic, text_file};
use std::path::Path;
use tandem_world::math::splat;
use tandem_world::memory::MemoryBudget;
use tandem_world::texture::{Format, TextureData};

/// The size of the image, which has a texel for each 3 degrees around the axis and each half degree from it.
const SIZE: [u32; 2] = [120, 360];
const MAX_ANGLES: f64 = 10_000.0;

/// The numbers that follow the `TILT=` line.
struct Numbers<'a, I> {
    path: &'a Path,
    /// Each word with its line.
    words: I,
    line: usize,
}

impl<'a, I: Iterator<Item = (usize, &'a str)>> Numbers<'a, I> {
    fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::at_line(self.path, self.line, message)
    }

    fn next(&mut self, what: &str) -> Result<f64, Diagnostic> {
        let Some((line, word)) = self.words.next() else {
            return Err(self.error(format!("the file ends before {what}")));
        };
        self.line = line;
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.error(format!("expected a number for {what}, found {}", quoted(word))))
    }

    fn list(&mut self, count: usize, what: &str) -> Result<Vec<f64>, Diagnostic> {
        (0..count).map(|_| self.next(what)).collect()
    }

    fn count(&mut self, what: &str) -> Result<usize, Diagnostic> {
        let count = self.next(what)?;
        if count.fract() != 0.0 || !(1.0..=MAX_ANGLES).contains(&count) {
            return Err(self.error(format!("{what} must be a whole number from 1 to {MAX_ANGLES}, not {count}")));
        }
        Ok(count as usize)
    }

    fn angles(&mut self, count: usize, what: &str, max: f64) -> Result<Vec<f64>, Diagnostic> {
        let angles = self.list(count, what)?;
        if !angles.is_sorted() || angles[0] < 0.0 || angles[count - 1] > max {
            return Err(self.error(format!("{what} must rise from 0 to at most {max}")));
        }
        Ok(angles)
    }
}

struct Profile {
    /// In degrees: from straight down, and around the vertical.
    vertical: Vec<f64>,
    horizontal: Vec<f64>,
    /// For each horizontal angle, a value for each vertical one.
    candelas: Vec<f64>,
}

/// Interpolates the values at `angles`, and holds the first and the last beyond them.
fn interpolate(angles: &[f64], angle: f64, value: impl Fn(usize) -> f64) -> f64 {
    let above = angles.partition_point(|&known| known <= angle);
    if above == 0 || above == angles.len() {
        return value(above.saturating_sub(1));
    }
    let t = (angle - angles[above - 1]) / (angles[above] - angles[above - 1]);
    (1.0 - t) * value(above - 1) + t * value(above)
}

impl Profile {
    fn parse(path: &Path, text: &str) -> Result<Self, Diagnostic> {
        let mut lines = (1..).zip(text.lines());
        let tilt = lines.find_map(|(line, text)| {
            let (key, value) = text.split_once('=')?;
            key.trim().eq_ignore_ascii_case("TILT").then_some((line, value.trim()))
        });
        let (line, tilt) =
            tilt.ok_or_else(|| Diagnostic::in_file(path, "this is not an IES file: it has no `TILT=` line"))?;
        let words = lines.flat_map(|(line, text)| {
            text.split(|c: char| c.is_whitespace() || c == ',')
                .filter(|word| !word.is_empty())
                .map(move |word| (line, word))
        });
        let mut numbers = Numbers { path, words, line };
        // How the lamp dims when it is tilted does not change the shape of its light.
        if tilt.eq_ignore_ascii_case("INCLUDE") {
            numbers.next("the lamp's geometry")?;
            let pairs = numbers.count("the number of tilt angles")?;
            numbers.list(2 * pairs, "the tilt factors")?;
        }

        numbers.list(3, "the lamps' lumens")?;
        let vertical_count = numbers.count("the number of vertical angles")?;
        let horizontal_count = numbers.count("the number of horizontal angles")?;
        if numbers.next("the photometric type")? != 1.0 {
            return Err(numbers.error("only type C photometry (type 1) can be read"));
        }
        numbers.list(7, "the lamp's size and power")?;
        let vertical = numbers.angles(vertical_count, "the vertical angles", 180.0)?;
        let horizontal = numbers.angles(horizontal_count, "the horizontal angles", 360.0)?;
        let candelas = numbers.list(vertical_count * horizontal_count, "the intensities")?;
        // Some files end with a remark, but a further number means that the counts or the separators were misread.
        if numbers.next("").is_ok() {
            return Err(numbers.error("there are more intensities than the numbers of angles call for"));
        }
        if !candelas.iter().any(|&candela| candela > 0.0) {
            return Err(numbers.error("the lamp gives no light in any direction"));
        }
        Ok(Self { vertical, horizontal, candelas })
    }

    /// The first and the last horizontal angle say which symmetry completes the circle.
    fn intensity(&self, vertical: f64, horizontal: f64) -> f64 {
        if vertical < self.vertical[0] || vertical > self.vertical[self.vertical.len() - 1] {
            return 0.0;
        }
        let in_plane = |plane: usize| {
            interpolate(&self.vertical, vertical, |index| self.candelas[plane * self.vertical.len() + index].max(0.0))
        };
        let last_plane = self.horizontal.len() - 1;
        let [first, last] = [self.horizontal[0], self.horizontal[last_plane]];
        let mirrored = |angle: f64, about: f64| about - (angle - about).abs();
        let horizontal = match [first, last] {
            [90.0, 270.0] => 90.0 + mirrored((horizontal - 90.0).rem_euclid(360.0), 180.0),
            [_, ..=90.0] => mirrored(mirrored(horizontal, 180.0), 90.0),
            [_, ..=180.0] => mirrored(horizontal, 180.0),
            _ if horizontal > last => {
                return interpolate(&[last, 360.0], horizontal, |end| in_plane(if end == 0 { last_plane } else { 0 }));
            }
            _ => horizontal,
        };
        interpolate(&self.horizontal, horizontal, in_plane)
    }
}

/// Returns the profile as a spot light's image, scaled to a peak of 1.
pub fn load(path: &Path, memory: &MemoryBudget) -> Result<TextureData, Diagnostic> {
    let profile = Profile::parse(path, &text_file::read(path, memory)?)?;
    let peak = profile.candelas.iter().copied().fold(0.0, f64::max);
    let [width, height] = if profile.horizontal.len() == 1 { [1, SIZE[1]] } else { SIZE };
    Ok(TextureData::from_fn([width, height], Format::Float, |x, y| {
        let angle = |index: u32, count: u32, span: f64| span * (f64::from(index) + 0.5) / f64::from(count);
        splat((profile.intensity(angle(y, height, 180.0), angle(x, width, 360.0)) / peak) as f32)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(horizontal: &str, candelas: &str) -> Result<Profile, String> {
        let planes = horizontal.split(' ').count();
        let text =
            format!("Tilted downlight\nTILT=NONE\n1 900 1 2 {planes} 1 2 0 0 0\n1 1 9\n0 90\n{horizontal}\n{candelas}");
        Profile::parse(Path::new("a.ies"), &text).map_err(|error| error.to_string())
    }

    #[test]
    fn each_symmetry_completes_the_circle() {
        let around = |horizontal| {
            let profile = parse(horizontal, if horizontal == "0" { "8, 0" } else { "8, 0\n4, 0" }).unwrap();
            [0.0, 90.0, 180.0, 270.0].map(|angle| profile.intensity(45.0, angle))
        };
        assert_eq!(around("0"), [4.0; 4]);
        assert_eq!(around("0 90"), [4.0, 2.0, 4.0, 2.0]);
        assert_eq!(around("0 180"), [4.0, 3.0, 2.0, 3.0]);
        assert_eq!(around("90 270"), [3.0, 4.0, 3.0, 2.0]);
        assert_eq!(around("0 360"), [4.0, 3.5, 3.0, 2.5]);
        assert_eq!(parse("0", "8 8").unwrap().intensity(91.0, 0.0), 0.0);
    }

    #[test]
    fn an_error_names_its_line() {
        let error = |horizontal, candelas| parse(horizontal, candelas).err().unwrap();
        assert_eq!(error("0", "8"), "a.ies:7: the file ends before the intensities");
        assert_eq!(error("0", "8\nNaN"), "a.ies:8: expected a number for the intensities, found `NaN`");
        assert_eq!(error("90 0", "1 1 1 1"), "a.ies:6: the horizontal angles must rise from 0 to at most 360");
        assert_eq!(error("0", "8,5 4,5"), "a.ies:7: there are more intensities than the numbers of angles call for");
        assert_eq!(error("0", "0 0"), "a.ies:7: the lamp gives no light in any direction");
    }
}
