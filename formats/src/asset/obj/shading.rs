//! Converts an MTL entry to a material.

use super::mtl::{Entry, parse_number};
use super::{Model, SourceText};
use crate::asset::{Asset, AssetMaterial};
use crate::diagnostic::{ENERGY_GAIN_WARNING, missing_texture_warning, quoted};
use crate::images::{ImageSource, Role};
use crate::path_resolver::PathResolver;
use crate::{Diagnostic, files};
use tandem_world::description::{Input, MaterialDesc, MaterialKind, TextureBinding, Wrap};
use tandem_world::math::splat;

/// The keywords for each input's texture map, in order of priority. Blender writes a roughness map as `map_Ns`.
const MAP_KEYWORDS: [(Input, &[&str]); 11] = [
    (Input::Color, &["map_kd"]),
    (Input::Emission, &["map_ke"]),
    (Input::Roughness, &["map_pr", "map_ns"]),
    (Input::Metallic, &["map_pm"]),
    (Input::Specular, &["map_ks"]),
    (Input::Sheen, &["map_ps"]),
    (Input::Coat, &["map_pc"]),
    (Input::CoatRoughness, &["map_pcr"]),
    (Input::Normal, &["norm", "map_norm"]),
    (Input::Bump, &["map_bump", "bump"]),
    (Input::Opacity, &["map_d"]),
];
/// The reflectance at normal incidence (F0) for a `Ks` of 1. Blender writes 0.5 for an ordinary dielectric.
const SPECULAR_SCALE: f32 = 0.08;

/// What converting one entry needs, and where its images and warnings go.
pub(super) struct MaterialReader<'a> {
    pub model: &'a Model,
    pub resolver: &'a PathResolver,
    pub asset: &'a mut Asset,
    pub material: &'a mut AssetMaterial,
    pub reads_normal_maps: bool,
}

impl MaterialReader<'_> {
    /// Adds the texture of the first of `keywords` that the entry has. Also returns its `-bm` factor.
    fn texture(
        &mut self,
        entry: &Entry,
        keywords: &[&str],
        role: Role,
    ) -> Result<Option<(TextureBinding, f32)>, Diagnostic> {
        let Some(SourceText { text, line }) = keywords.iter().find_map(|&keyword| entry.statements.get(keyword)) else {
            return Ok(None);
        };
        let (mapping, factor, name) =
            texture_options(text).map_err(|why| Diagnostic::at_line(&entry.file, *line, why))?;
        let Some(image) = entry.find_texture(name, self.model, self.resolver) else {
            self.material.warnings.push(Diagnostic::at_line(&entry.file, *line, missing_texture_warning(name)));
            return Ok(None);
        };
        Ok(Some((mapping.with_texture(self.asset.add_image(image, role).texture), factor)))
    }
}

impl Entry {
    fn find_texture(&self, name: &str, model: &Model, resolver: &PathResolver) -> Option<ImageSource> {
        [&self.file, &model.path].into_iter().find_map(|file| ImageSource::find(resolver, files::folder_of(file), name))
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

    pub fn convert(&self, name: &str, reader: &mut MaterialReader) -> Result<MaterialDesc, Diagnostic> {
        let is_pbr = self.has(&["pr", "pm", "map_pr", "map_pm"]) || self.has_layers()?;
        let is_phong = !matches!(self.number("illum")?, Some(0.0 | 1.0))
            && (self.has(&["map_ks"]) || self.color("ks")?.is_some_and(|specular| specular.max() > 0.0));
        let mut material = MaterialDesc::new(MaterialKind::Diffuse);
        for (input, keywords) in MAP_KEYWORDS {
            let is_used = match input {
                Input::Roughness | Input::Metallic | Input::Specular => is_pbr || is_phong,
                Input::Sheen | Input::Coat | Input::CoatRoughness => is_pbr,
                Input::Normal => reader.reads_normal_maps,
                Input::Bump => reader.reads_normal_maps && !material.has_texture(Input::Normal),
                _ => true,
            };
            if is_used && let Some((binding, factor)) = reader.texture(self, keywords, Role::of(input))? {
                material.set_texture(input, Some(binding));
                if matches!(input, Input::Normal | Input::Bump) {
                    material.set(input, material.scalar(input) * factor);
                }
                if input == Input::Bump {
                    reader.material.bump_as_normal_strength = Some(factor);
                }
            }
        }
        for (keyword, input) in [("kd", Input::Color), ("ke", Input::Emission)] {
            // Maya writes a black colour where a texture replaces it.
            let color = self.color(keyword)?.filter(|color| color.max() > 0.0 || !material.has_texture(input));
            material.set(input, color.unwrap_or(material.color(input)));
        }
        for keyword in ["disp", "map_disp", "decal"] {
            if let Some(SourceText { line, .. }) = self.statements.get(keyword) {
                let why = format!("material {}: its `{keyword}` map is not drawn", quoted(name));
                reader.material.warnings.push(Diagnostic::at_line(&self.file, *line, why));
            }
        }
        let diffuse_color = material.color(Input::Color);
        self.set_surface(&mut material, is_pbr, is_phong)?;
        if is_pbr {
            self.set_layers(&mut material)?;
        }
        // A material named `emm0` to `emm9` is a light, even without `Ke`.
        if !material.emits() && matches!(name.as_bytes(), [b'e', b'm', b'm', b'0'..=b'9']) {
            material.kind = MaterialKind::Emissive;
            material.set(Input::Emission, 10.0 * diffuse_color);
        }
        if material.gains_energy()
            && let Some(kd) = self.statements.get("kd")
        {
            reader.material.warnings.push(Diagnostic::at_line(&self.file, kd.line, ENERGY_GAIN_WARNING));
        }
        // Exporters disagree on the direction of `d` and `Tr`, so an opacity of 0 nearly always means opaque.
        let opacity = self.number("d")?.or(self.number("tr")?.map(|transparency| 1.0 - transparency));
        if let Some(opacity) = opacity
            && opacity > 0.0
            && !material.has_medium()
            && !material.has_texture(Input::Opacity)
        {
            material.set(Input::Opacity, opacity.min(1.0));
        }
        Ok(material)
    }

    /// Some exporters write these as 0 for every material, which does not make it physically based.
    fn has_layers(&self) -> Result<bool, Diagnostic> {
        let mut has_layers = self.has(&["map_ps", "map_pc"]);
        for keyword in ["ps", "pc", "aniso"] {
            has_layers |= self.color(keyword)?.is_some_and(|weight| weight.max() > 0.0);
        }
        Ok(has_layers)
    }

    /// Reads the sheen, the clearcoat and the anisotropy of the PBR extension. A texture replaces the value.
    fn set_layers(&self, material: &mut MaterialDesc) -> Result<(), Diagnostic> {
        if let Some(sheen) = self.color("ps")?
            && !material.has_texture(Input::Sheen)
        {
            material.set(Input::Sheen, sheen.inf(&splat(1.0)));
        }
        for (keyword, input, scale) in [
            ("pc", Input::Coat, 1.0),
            ("pcr", Input::CoatRoughness, 1.0),
            ("aniso", Input::Anisotropy, 1.0),
            ("anisor", Input::AnisotropyRotation, 360.0),
        ] {
            if let Some(value) = self.number(keyword)?
                && !material.has_texture(input)
            {
                material.set(input, input.clamp(scale * value));
            }
        }
        Ok(())
    }

    /// Chooses the kind of material. `illum` 3 and 5 request ray-traced reflection, 6 and 7 refraction, and 4 and 9
    /// transparency.
    fn set_surface(&self, material: &mut MaterialDesc, is_pbr: bool, is_phong: bool) -> Result<(), Diagnostic> {
        let illum = self.number("illum")?.map(|illum| illum as u32);
        if !is_pbr && !is_phong && !matches!(illum, Some(6 | 7)) {
            return Ok(());
        }
        let ior = self.number("ni")?.filter(|&ior| ior > 1.0).map(|ior| ior.min(100.0));
        // A texture replaces the value.
        let fraction = |keyword: &str, input: Input| {
            if material.has_texture(input) {
                return Ok(Some(1.0));
            }
            Ok::<_, Diagnostic>(self.number(keyword)?.map(|value| value.clamp(0.0, 1.0)))
        };
        // Match the width of the Blinn-Phong lobe: `alpha = sqrt(2 / (Ns + 2))`, and `roughness = sqrt(alpha)`.
        let phong_roughness = self.number("ns")?.map(|exponent| (2.0 / (exponent.max(0.0) + 2.0)).powf(0.25));
        let roughness = (Input::Roughness, fraction("pr", Input::Roughness)?.or(phong_roughness));
        let color = material.color(Input::Color);
        let specular = if is_pbr { None } else { self.color("ks")? };
        let specular = specular.filter(|specular| specular.max() > 0.0).unwrap_or(splat(1.0));
        let (kind, color, scalars) = match illum {
            _ if is_pbr => {
                let filter = if matches!(illum, Some(4 | 6 | 7 | 9)) { self.color("tf")? } else { None };
                let transmission = (Input::Transmission, filter.map(|filter| filter.mean().min(1.0)));
                let metallic = (Input::Metallic, fraction("pm", Input::Metallic)?);
                (MaterialKind::Principled, color, vec![roughness, metallic, transmission, (Input::Ior, ior)])
            }
            Some(6 | 7) if ior.is_some() => {
                (MaterialKind::Glass, splat(1.0), vec![(Input::Roughness, Some(0.0)), (Input::Ior, ior)])
            }
            _ if !is_phong => return Ok(()),
            Some(3 | 5) if specular.max() > color.max() => (MaterialKind::Mirror, specular, Vec::new()),
            // A strong, coloured highlight means a metal.
            _ if specular.max() > (2.0 * color.max()).max(1.1 * specular.min())
                && !material.has_texture(Input::Specular) =>
            {
                let scalars = vec![roughness, (Input::Metallic, Some(1.0)), (Input::Ior, ior)];
                (MaterialKind::Principled, (specular + color).inf(&splat(1.0)), scalars)
            }
            _ => {
                let f0 = SPECULAR_SCALE * specular.max().min(1.0);
                (MaterialKind::Principled, color, vec![roughness, (Input::Reflectance, Some(f0))])
            }
        };
        material.kind = kind;
        material.set(Input::Color, color);
        for (input, value) in scalars {
            if let Some(value) = value {
                material.set(input, value);
            }
        }
        Ok(())
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}

/// Parses the options of a `map_` statement. Returns the UV transform and channel, the `-bm` factor, and the file name.
fn texture_options(mut text: &str) -> Result<(TextureBinding<()>, f32, &str), String> {
    let mut map = TextureBinding::new(());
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
                match option {
                    "-imfchan" => map.channel = "rgb".find(value).unwrap_or(0) as u32,
                    "-clamp" if value.eq_ignore_ascii_case("on") => map.wrap = [Wrap::Clamp; 2],
                    _ => {}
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
