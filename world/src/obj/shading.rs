//! What the statements of an MTL entry mean.

use super::mtl::{Entry, parse_number};
use super::{Mention, Model};
use crate::finder::Finder;
use crate::images::{Role, Wanted};
use crate::materials::{DEFAULT_GREY, MAKES_ENERGY, makes_energy, missing_texture, role_of};
use crate::problem::quoted;
use crate::{Problem, files};
use std::path::PathBuf;
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Input, Material, Medium, Mirror, Principled};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

/// The first of an input's statements that is there counts. Blender writes a roughness as `map_Ns`.
const STATEMENTS: [(Input, &[&str]); 7] = [
    (Input::Color, &["map_kd"]),
    (Input::Emission, &["map_ke"]),
    (Input::Roughness, &["map_pr", "map_ns"]),
    (Input::Metallic, &["map_pm"]),
    (Input::Specular, &["map_ks"]),
    (Input::Normals, &["norm", "map_norm"]),
    (Input::Heights, &["map_bump", "bump"]),
];
/// What a `Ks` of 1 reflects head on. Blender writes 0.5 for an ordinary coat.
const SPECULAR_SCALE: f32 = 0.08;

pub struct Maps<'a> {
    pub model: &'a Model,
    pub finder: &'a Finder,
    pub images: &'a mut Wanted,
    pub warnings: &'a mut Vec<Problem>,
}

impl Maps<'_> {
    /// With the factor that `-bm` gives.
    fn named(&mut self, entry: &Entry, keywords: &[&str], role: Role) -> Result<(Map, f32), Problem> {
        let Some(Mention { name: text, line }) = keywords.iter().find_map(|&it| entry.statements.get(it)) else {
            return Ok((Map::NONE, 1.0));
        };
        let (map, factor, name) = texture_options(text).map_err(|why| Problem::at(&entry.file, *line, why))?;
        let Some(path) = entry.find_texture(name, self.model, self.finder) else {
            self.warnings.push(Problem::at(&entry.file, *line, missing_texture(name)));
            return Ok((Map::NONE, 1.0));
        };
        Ok((Map { texture: self.images.index_of(path, role), ..map }, factor))
    }
}

impl Entry {
    fn find_texture(&self, name: &str, model: &Model, finder: &Finder) -> Option<PathBuf> {
        [&self.file, &model.path].into_iter().find_map(|file| finder.find_exported(files::folder_of(file), name))
    }

    /// Has the finder record the file that a statement with these arguments names.
    pub fn record_texture(&self, arguments: &str, model: &Model, finder: &Finder) {
        if let Ok((_, _, name)) = texture_options(arguments) {
            self.find_texture(name, model, finder);
        }
    }

    fn has(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|&keyword| self.statements.contains_key(keyword))
    }

    /// If its bump map may really hold normals, this also gives the strength that they would have.
    pub fn material(&self, name: &str, has_relief: bool, maps: &mut Maps) -> Result<(Material, Option<f32>), Problem> {
        let is_pbr = self.has(&["pr", "pm", "map_pr", "map_pm"]);
        let is_phong = !matches!(self.number("illum")?, Some(0.0 | 1.0))
            && (self.has(&["map_ks"]) || self.color("ks")?.is_some_and(|specular| specular.max() > 0.0));
        let (mut found, mut factors) = (Material::new(Bsdf::Black), [1.0; Input::COUNT]);
        for (input, keywords) in STATEMENTS {
            let is_wanted = match input {
                Input::Color | Input::Emission => true,
                Input::Normals => has_relief,
                Input::Heights => has_relief && !found.map(Input::Normals).is_some(),
                _ => is_pbr || is_phong,
            };
            if is_wanted {
                (found.maps[input as usize], factors[input as usize]) = maps.named(self, keywords, role_of(input))?;
            }
        }
        // Maya writes a colour of zero where a texture stands in for it.
        let tint = |keyword: &str, input: Input, usual: Rgb| {
            Ok::<_, Problem>(match self.color(keyword)? {
                Some(color) if color.max() > 0.0 || !found.map(input).is_some() => color,
                _ if found.map(input).is_some() => splat(1.0),
                _ => usual,
            })
        };
        let (color, [slope, height]) = (tint("kd", Input::Color, DEFAULT_GREY)?, found.relief);
        let mut material = Material {
            maps: found.maps,
            opacity_map: maps.named(self, &["map_d"], Role::Opacity)?.0,
            emission: tint("ke", Input::Emission, splat(0.0))?,
            relief: [slope * factors[Input::Normals as usize], height * factors[Input::Heights as usize]],
            ..self.surface(color, is_pbr, is_phong, |input| found.map(input).is_some())?
        };
        if !material.emits() && matches!(name.as_bytes(), [b'e', b'm', b'm', b'0'..=b'9']) {
            (material.emission, material.bsdf) = (10.0 * color, Bsdf::Black);
        }
        if let (true, Some(kd)) = (makes_energy(&material), self.statements.get("kd")) {
            maps.warnings.push(Problem::at(&self.file, kd.line, MAKES_ENERGY));
        }
        // Exporters disagree on which way `d` and `Tr` count, so "wholly invisible" nearly always means opaque.
        let opacity = self.number("d")?.or(self.number("tr")?.map(|transparency| 1.0 - transparency));
        if !material.has_inside() && !material.opacity_map.is_some() {
            material.opacity = opacity.filter(|&opacity| opacity > 0.0).map_or(1.0, |opacity| opacity.min(1.0));
        }
        Ok((material, material.map(Input::Heights).is_some().then_some(factors[Input::Heights as usize])))
    }

    /// `illum` 3 and 5 ask for ray-traced reflection, 6 and 7 for refraction, and 4 and 9 for transparency.
    fn surface(
        &self,
        color: Rgb,
        is_pbr: bool,
        is_phong: bool,
        is_mapped: impl Fn(Input) -> bool,
    ) -> Result<Material, Problem> {
        let model = self.number("illum")?.map(|model| model as u32);
        if !is_pbr && !is_phong && !matches!(model, Some(6 | 7)) {
            return Ok(Material::new(Bsdf::Diffuse(Diffuse { color })));
        }
        let ior = self.number("ni")?.filter(|&ior| ior > 1.0);
        let medium = Medium { ior: ior.unwrap_or(1.5).min(100.0), ..Medium::AIR };
        let share = |keyword: &str, input: Input| {
            Ok::<_, Problem>(if is_mapped(input) {
                Some(1.0)
            } else {
                self.number(keyword)?.map(|it| it.clamp(0.0, 1.0))
            })
        };
        // A Blinn-Phong lobe of that exponent is as wide.
        let by_exponent = self.number("ns")?.map(|exponent| (2.0 / (exponent.max(0.0) + 2.0)).powf(0.25));
        let roughness = share("pr", Input::Roughness)?.or(by_exponent).unwrap_or(0.5);
        if is_pbr {
            let filter = self.color("tf")?.filter(|_| matches!(model, Some(4 | 6 | 7 | 9)));
            let surface = Material::principled(color, share("pm", Input::Metallic)?.unwrap_or(0.0), roughness, medium);
            return Ok(Material { transmission: filter.map_or(0.0, |filter| filter.mean().min(1.0)), ..surface });
        }
        let specular = self.color("ks")?.filter(|specular| specular.max() > 0.0).unwrap_or(splat(1.0));
        Ok(match model {
            Some(6 | 7) if ior.is_some() => Material::glass(medium, 0.0, splat(1.0)),
            _ if !is_phong => Material::new(Bsdf::Diffuse(Diffuse { color })),
            Some(3 | 5) if specular.max() > color.max() => Material::new(Bsdf::Mirror(Mirror { color: specular })),
            // Only a metal's highlight has a colour.
            _ if specular.max() > (2.0 * color.max()).max(1.1 * specular.min()) && !is_mapped(Input::Specular) => {
                Material::principled((specular + color).inf(&splat(1.0)), 1.0, roughness, medium)
            }
            _ => {
                let (ggx, f0) = (Ggx::with_roughness(roughness), SPECULAR_SCALE * specular.max().min(1.0));
                Material::new(Bsdf::Principled(Principled { color, metallic: 0.0, ggx, f0 }))
            }
        })
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}

/// The placement that the options of a `map_` statement give, the factor of `-bm`, and the file name after them.
fn texture_options(mut text: &str) -> Result<(Map, f32, &str), String> {
    let (mut map, mut factor) = (Map::NONE, 1.0);
    loop {
        let (option, mut rest) = split_word(text);
        let most_numbers = match option {
            "-s" | "-o" | "-t" => 3,
            "-mm" => 2,
            "-bm" => 1,
            "-boost" | "-texres" | "-blendu" | "-blendv" | "-cc" | "-clamp" | "-imfchan" | "-type" | "-colorspace" => {
                let value;
                (value, text) = split_word(rest);
                if option == "-imfchan" {
                    map.channel = "rgb".find(value).unwrap_or(0) as u32;
                }
                continue;
            }
            _ => return Ok((map, factor, text)),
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
            "-bm" => factor = numbers[0],
            _ => {}
        }
        text = rest;
    }
}
