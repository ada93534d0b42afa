//! Converts an MTL entry to a material.

use super::mtl::{Entry, parse_number};
use super::{Model, SourceText};
use crate::diagnostic::quoted;
use crate::images::{Role, TextureRequests};
use crate::materials::{DEFAULT_GREY, ENERGY_GAIN_WARNING, gains_energy, missing_texture_warning, role_of};
use crate::path_resolver::PathResolver;
use crate::{Diagnostic, files};
use std::path::PathBuf;
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Input, Material, Medium, Mirror, Principled};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::TextureMap;

/// The keywords for each input's texture map, in order of priority. Blender writes a roughness map as `map_Ns`.
const MAP_KEYWORDS: [(Input, &[&str]); 7] = [
    (Input::Color, &["map_kd"]),
    (Input::Emission, &["map_ke"]),
    (Input::Roughness, &["map_pr", "map_ns"]),
    (Input::Metallic, &["map_pm"]),
    (Input::Specular, &["map_ks"]),
    (Input::Normal, &["norm", "map_norm"]),
    (Input::Bump, &["map_bump", "bump"]),
];
/// The reflectance at normal incidence (F0) for a `Ks` of 1. Blender writes 0.5 for an ordinary dielectric.
const SPECULAR_SCALE: f32 = 0.08;

pub struct MapLoader<'a> {
    pub model: &'a Model,
    pub resolver: &'a PathResolver,
    pub images: &'a mut TextureRequests,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl MapLoader<'_> {
    /// Requests the texture of the first of `keywords` that the entry has. Also returns its `-bm` factor.
    fn load(&mut self, entry: &Entry, keywords: &[&str], role: Role) -> Result<(TextureMap, f32), Diagnostic> {
        let Some(SourceText { text, line }) = keywords.iter().find_map(|&it| entry.statements.get(it)) else {
            return Ok((TextureMap::NONE, 1.0));
        };
        let (map, factor, name) = texture_options(text).map_err(|why| Diagnostic::at_line(&entry.file, *line, why))?;
        let Some(path) = entry.find_texture(name, self.model, self.resolver) else {
            self.warnings.push(Diagnostic::at_line(&entry.file, *line, missing_texture_warning(name)));
            return Ok((TextureMap::NONE, 1.0));
        };
        Ok((TextureMap { texture: self.images.index_of(path, role), ..map }, factor))
    }
}

impl Entry {
    fn find_texture(&self, name: &str, model: &Model, resolver: &PathResolver) -> Option<PathBuf> {
        [&self.file, &model.path].into_iter().find_map(|file| resolver.find_exported(files::folder_of(file), name))
    }

    /// Records the file in a map statement's arguments as an input.
    pub fn record_texture(&self, arguments: &str, model: &Model, resolver: &PathResolver) {
        if let Ok((_, _, name)) = texture_options(arguments) {
            self.find_texture(name, model, resolver);
        }
    }

    fn has(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|&keyword| self.statements.contains_key(keyword))
    }

    /// Converts the entry. If it has a bump map, also returns the strength to use should that turn out to be a normal
    /// map.
    pub fn material(
        &self,
        name: &str,
        loads_normal_maps: bool,
        loader: &mut MapLoader,
    ) -> Result<(Material, Option<f32>), Diagnostic> {
        let is_pbr = self.has(&["pr", "pm", "map_pr", "map_pm"]);
        let is_phong = !matches!(self.number("illum")?, Some(0.0 | 1.0))
            && (self.has(&["map_ks"]) || self.color("ks")?.is_some_and(|specular| specular.max() > 0.0));
        let mut textured = Material::new(Bsdf::Black);
        let mut factors = [1.0; Input::COUNT];
        for (input, keywords) in MAP_KEYWORDS {
            let is_used = match input {
                Input::Color | Input::Emission => true,
                Input::Normal => loads_normal_maps,
                Input::Bump => loads_normal_maps && !textured.map(Input::Normal).is_some(),
                _ => is_pbr || is_phong,
            };
            if is_used {
                (textured.maps[input as usize], factors[input as usize]) =
                    loader.load(self, keywords, role_of(input))?;
            }
        }
        // Maya writes a black colour where a texture replaces it.
        let tint = |keyword: &str, input: Input, default: Rgb| {
            Ok::<_, Diagnostic>(match self.color(keyword)? {
                Some(color) if color.max() > 0.0 || !textured.map(input).is_some() => color,
                _ if textured.map(input).is_some() => splat(1.0),
                _ => default,
            })
        };
        let color = tint("kd", Input::Color, DEFAULT_GREY)?;
        let mut material = Material {
            maps: textured.maps,
            opacity_map: loader.load(self, &["map_d"], Role::Opacity)?.0,
            emission: tint("ke", Input::Emission, splat(0.0))?,
            normal_strength: textured.normal_strength * factors[Input::Normal as usize],
            bump_height: textured.bump_height * factors[Input::Bump as usize],
            ..self.surface(color, is_pbr, is_phong, |input| textured.map(input).is_some())?
        };
        // A material named `emm0` to `emm9` is a light, even without `Ke`.
        if !material.emits() && matches!(name.as_bytes(), [b'e', b'm', b'm', b'0'..=b'9']) {
            material.emission = 10.0 * color;
            material.bsdf = Bsdf::Black;
        }
        if gains_energy(&material)
            && let Some(kd) = self.statements.get("kd")
        {
            loader.warnings.push(Diagnostic::at_line(&self.file, kd.line, ENERGY_GAIN_WARNING));
        }
        // Exporters disagree on the direction of `d` and `Tr`, so an opacity of 0 nearly always means opaque.
        let opacity = self.number("d")?.or(self.number("tr")?.map(|transparency| 1.0 - transparency));
        if !material.has_medium() && !material.opacity_map.is_some() {
            material.opacity = opacity.filter(|&opacity| opacity > 0.0).map_or(1.0, |opacity| opacity.min(1.0));
        }
        Ok((material, material.map(Input::Bump).is_some().then_some(factors[Input::Bump as usize])))
    }

    /// Chooses the BSDF. `illum` 3 and 5 request ray-traced reflection, 6 and 7 refraction, and 4 and 9 transparency.
    fn surface(
        &self,
        color: Rgb,
        is_pbr: bool,
        is_phong: bool,
        is_mapped: impl Fn(Input) -> bool,
    ) -> Result<Material, Diagnostic> {
        let illum = self.number("illum")?.map(|illum| illum as u32);
        if !is_pbr && !is_phong && !matches!(illum, Some(6 | 7)) {
            return Ok(Material::new(Bsdf::Diffuse(Diffuse { color })));
        }
        let ior = self.number("ni")?.filter(|&ior| ior > 1.0);
        let medium = Medium { ior: ior.unwrap_or(1.5).min(100.0), ..Medium::AIR };
        let fraction = |keyword: &str, input: Input| {
            Ok::<_, Diagnostic>(if is_mapped(input) {
                Some(1.0)
            } else {
                self.number(keyword)?.map(|it| it.clamp(0.0, 1.0))
            })
        };
        // Match the width of the Blinn-Phong lobe: `alpha = sqrt(2 / (Ns + 2))`, and `roughness = sqrt(alpha)`.
        let phong_roughness = self.number("ns")?.map(|exponent| (2.0 / (exponent.max(0.0) + 2.0)).powf(0.25));
        let roughness = fraction("pr", Input::Roughness)?.or(phong_roughness).unwrap_or(0.5);
        if is_pbr {
            let filter = self.color("tf")?;
            let transmission = match filter {
                Some(filter) if matches!(illum, Some(4 | 6 | 7 | 9)) => filter.mean().min(1.0),
                _ => 0.0,
            };
            let surface =
                Material::principled(color, fraction("pm", Input::Metallic)?.unwrap_or(0.0), roughness, medium);
            return Ok(Material { transmission, ..surface });
        }
        let specular = self.color("ks")?.filter(|specular| specular.max() > 0.0).unwrap_or(splat(1.0));
        Ok(match illum {
            Some(6 | 7) if ior.is_some() => Material::glass(medium, 0.0, splat(1.0)),
            _ if !is_phong => Material::new(Bsdf::Diffuse(Diffuse { color })),
            Some(3 | 5) if specular.max() > color.max() => Material::new(Bsdf::Mirror(Mirror { color: specular })),
            // A strong, coloured highlight means a metal.
            _ if specular.max() > (2.0 * color.max()).max(1.1 * specular.min()) && !is_mapped(Input::Specular) => {
                Material::principled((specular + color).inf(&splat(1.0)), 1.0, roughness, medium)
            }
            _ => {
                let ggx = Ggx::with_roughness(roughness);
                let f0 = SPECULAR_SCALE * specular.max().min(1.0);
                Material::new(Bsdf::Principled(Principled { color, metallic: 0.0, ggx, f0 }))
            }
        })
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}

/// Parses the options of a `map_` statement. Returns the UV transform and channel, the `-bm` factor, and the file name.
fn texture_options(mut text: &str) -> Result<(TextureMap, f32, &str), String> {
    let mut map = TextureMap::NONE;
    let mut factor = 1.0;
    loop {
        let (option, mut rest) = split_word(text);
        let max_numbers = match option {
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
            && numbers.len() < max_numbers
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
