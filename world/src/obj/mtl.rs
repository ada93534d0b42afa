//! Material libraries. obj-rs is not used here: it panics on or refuses statements that most exporters write.

use super::statements::statements;
use super::{Mention, Model};
use crate::images::{Role, Wanted};
use crate::materials::{DEFAULT_GREY, MAKES_ENERGY, makes_energy, missing_texture};
use crate::problem::{Recurring, quoted};
use crate::{Problem, files, limits, text};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Glass, Material, Mirror};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

/// Besides those that start with `map_`. Most have no effect here, but any other is likely a typo.
const KEYWORDS: &str =
    "ka kd ks ke kt km ni ns tf tr d illum sharpness bump disp decal refl norm pr pm ps pc pcr aniso anisor";

/// All the MTL files of one model.
#[derive(Default)]
pub struct Library {
    entries: HashMap<String, Entry>,
    /// A file was not found, which has been said once and explains any material that is not here.
    is_incomplete: bool,
}

/// One `newmtl`. Its statements are checked only if a face uses it.
struct Entry {
    file: PathBuf,
    /// By keyword, in lower case.
    statements: HashMap<String, Mention>,
}

/// The names on an `mtllib` line: all of it if that is a file, or else the pieces that end in `.mtl`.
fn library_names(folder: &Path, line: &str) -> Vec<String> {
    if files::find_exported(folder, line).is_some() {
        return vec![line.into()];
    }
    let (unescaped, mut names, mut name) = (line.replace("\\ ", " "), Vec::new(), Vec::new());
    for word in unescaped.split_ascii_whitespace() {
        name.push(word);
        if word.trim_end_matches('"').to_lowercase().ends_with(".mtl") {
            names.push(std::mem::take(&mut name).join(" "));
        }
    }
    names.extend((!name.is_empty()).then(|| name.join(" ")));
    names
}

impl Library {
    pub fn read(model: &Model, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        let (folder, mut library, mut paths) = (files::folder_of(&model.path), Self::default(), Vec::new());
        let mut missing = Vec::new();
        for Mention { name, line } in &model.libraries {
            for name in library_names(folder, name) {
                match files::find_exported(folder, &name) {
                    Some(path) if paths.contains(&path) => {}
                    Some(path) => paths.push(path),
                    None => missing.push((name, *line)),
                }
            }
        }
        // A model that was renamed together with its MTL still has the old name inside.
        let mut remedy = "its materials are drawn grey".into();
        if paths.is_empty()
            && let Some(namesake) =
                model.path.with_extension("mtl").file_name().and_then(|name| files::find(folder, name.to_str()?))
        {
            remedy = format!("using {} instead", namesake.display());
            paths.push(namesake);
        }
        for (name, line) in missing {
            warnings.push(Problem::at(
                &model.path,
                line,
                format!("cannot find the material library {}; {remedy}", quoted(&name)),
            ));
            library.is_incomplete = true;
        }
        paths.into_iter().try_for_each(|path| library.add_file(path, warnings))?;
        Ok(library)
    }

    /// Of two entries with one name, the first counts.
    fn add_file(&mut self, file: PathBuf, warnings: &mut Vec<Problem>) -> Result<(), Problem> {
        let mut faults = Recurring::default();
        let mut entries: Vec<(String, Entry)> = Vec::new();
        for statement in statements(&text::read(&file)?) {
            let keyword = statement.keyword.to_lowercase();
            if keyword == "newmtl" {
                entries.push((statement.material_name(), Entry { file: file.clone(), statements: HashMap::new() }));
            } else if !keyword.starts_with("map_") && !KEYWORDS.split(' ').any(|known| known == keyword) {
                faults.note_word("unknown statement, skipped", statement.line, statement.keyword);
            } else if let None | Some("xyz" | "spectral") = statement.words().next() {
                faults.note_word(
                    "a statement with no value or a colour that is not RGB, skipped",
                    statement.line,
                    statement.keyword,
                );
            } else if let Some((_, entry)) = entries.last_mut() {
                let name = if keyword.starts_with("map_") { statement.name() } else { statement.arguments().trim() };
                entry.statements.insert(keyword, Mention { name: name.into(), line: statement.line });
            }
        }
        faults.report(&file, warnings);
        for (name, entry) in entries {
            self.entries.entry(name).or_insert(entry);
        }
        Ok(())
    }

    /// `None`, with a warning, if the library has no such material.
    pub fn material(
        &self,
        model: &Model,
        used: &Mention,
        images: &mut Wanted,
        warnings: &mut Vec<Problem>,
    ) -> Result<Option<Material>, Problem> {
        let Some(entry) = self.entries.get(&used.name) else {
            if !self.is_incomplete {
                warnings.push(Problem::at(
                    &model.path,
                    used.line,
                    format!("no MTL defines the material {}; it is drawn grey", quoted(&used.name)),
                ));
            }
            return Ok(None);
        };
        let color_map = entry.map("map_kd", Role::Color, model, images, warnings)?;
        let opacity_map = entry.map("map_d", Role::Opacity, model, images, warnings)?;
        // Maya writes a `Kd` of zero where a texture stands in for it.
        let color = match entry.color("kd")? {
            Some(color) if color.max() > 0.0 || !color_map.is_some() => color,
            _ if color_map.is_some() => splat(1.0),
            _ => DEFAULT_GREY,
        };
        let mut material = Material { color_map, opacity_map, ..Material::new(entry.bsdf(color)?) };
        material.emission = entry.color("ke")?.unwrap_or(splat(0.0));
        if !material.emits() && matches!(used.name.as_bytes(), [b'e', b'm', b'm', b'0'..=b'9']) {
            (material.emission, material.bsdf) = (10.0 * color, Bsdf::Black);
        }
        if let (true, Some(kd)) = (makes_energy(&material), entry.statements.get("kd")) {
            warnings.push(Problem::at(&entry.file, kd.line, MAKES_ENERGY));
        }
        // Exporters disagree on which way `d` and `Tr` count, so "wholly invisible" nearly always means opaque.
        let opacity = entry.number("d")?.or(entry.number("tr")?.map(|transparency| 1.0 - transparency));
        if !matches!(material.bsdf, Bsdf::Glass(_)) && !opacity_map.is_some() {
            material.opacity = opacity.filter(|&opacity| opacity > 0.0).map_or(1.0, |opacity| opacity.min(1.0));
        }
        Ok(Some(material))
    }
}

fn parse_number(word: &str) -> Option<f32> {
    word.parse().ok().filter(|value: &f32| value.abs() <= limits::MAGNITUDE as f32)
}

impl Entry {
    /// `illum` 3 and 5 ask for ray-traced reflection, and 6 and 7 for refraction.
    fn bsdf(&self, color: Rgb) -> Result<Bsdf, Problem> {
        let model = self.number("illum")?.map(|model| model as u32);
        if let Some(3 | 5) = model
            && let Some(specular) = self.color("ks")?.filter(|specular| specular.max() > color.max())
        {
            return Ok(Bsdf::Mirror(Mirror { color: specular }));
        }
        if let Some(6 | 7) = model
            && let Some(ior) = self.number("ni")?.filter(|&ior| ior > 1.0)
        {
            return Ok(Bsdf::Glass(Glass { ior, absorption: splat(0.0), ggx: Ggx::with_roughness(0.0) }));
        }
        Ok(Bsdf::Diffuse(Diffuse { color }))
    }

    fn parse<T>(
        &self,
        keyword: &str,
        expected: &str,
        parse: impl Fn(&[&str]) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let Some(Mention { name: text, line }) = self.statements.get(keyword) else { return Ok(None) };
        let value = parse(&text.split_ascii_whitespace().collect::<Vec<_>>());
        value
            .map(Some)
            .ok_or_else(|| Problem::at(&self.file, *line, format!("expected {expected}, found {}", quoted(text))))
    }

    fn number(&self, keyword: &str) -> Result<Option<f32>, Problem> {
        self.parse(keyword, "a finite number", |words| match words {
            // Some exporters write `Tr` as a colour.
            ["-halo", word] | [word] | [word, _, _] => parse_number(word),
            _ => None,
        })
    }

    fn color(&self, keyword: &str) -> Result<Option<Rgb>, Problem> {
        let channel = |word: &str| parse_number(word).map(|value| value.max(0.0));
        self.parse(keyword, "a colour of one or three finite numbers", |words| match *words {
            [grey] => channel(grey).map(splat),
            [red, green, blue] | [red, green, blue, _] => {
                Some(Rgb::new(channel(red)?, channel(green)?, channel(blue)?))
            }
            _ => None,
        })
    }

    fn map(
        &self,
        keyword: &str,
        role: Role,
        model: &Model,
        images: &mut Wanted,
        warnings: &mut Vec<Problem>,
    ) -> Result<Map, Problem> {
        let Some(Mention { name: text, line }) = self.statements.get(keyword) else { return Ok(Map::NONE) };
        let (map, name) = texture_options(text).map_err(|why| Problem::at(&self.file, *line, why))?;
        let path =
            [&self.file, &model.path].into_iter().find_map(|file| files::find_exported(files::folder_of(file), name));
        Ok(match path {
            Some(path) => Map { texture: images.index_of(path, role), ..map },
            None => {
                warnings.push(Problem::at(&self.file, *line, missing_texture(name)));
                Map::NONE
            }
        })
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}

/// The placement that the options of a `map_` statement give, and the file name after them.
fn texture_options(mut text: &str) -> Result<(Map, &str), String> {
    let mut map = Map::NONE;
    loop {
        let (option, mut rest) = split_word(text);
        let most_numbers = match option {
            "-s" | "-o" | "-t" => 3,
            "-mm" => 2,
            "-bm" | "-boost" | "-texres" | "-blendu" | "-blendv" | "-cc" | "-clamp" | "-imfchan" | "-type"
            | "-colorspace" => {
                text = split_word(rest).1;
                continue;
            }
            _ => return Ok((map, text)),
        };
        let mut numbers = Vec::new();
        while let (word, after) = split_word(rest)
            && numbers.len() < most_numbers
            && word.parse::<f32>().is_ok()
        {
            numbers.push(parse_number(word).ok_or_else(|| format!("{} is not a finite number", quoted(word)))?);
            rest = after;
        }
        match option {
            _ if numbers.is_empty() => return Err(format!("expected a number after `{option}`")),
            "-s" => map.scale.iter_mut().zip(numbers).for_each(|(scale, number)| *scale = number),
            "-o" => map.offset.iter_mut().zip(numbers).for_each(|(offset, number)| *offset = number),
            _ => {}
        }
        text = rest;
    }
}
