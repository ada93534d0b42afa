//! Builds a scene file's materials and textures, filling in their defaults.

use super::WorldBuilder;
use super::adjust::MaterialOverrides;
use crate::Diagnostic;
use crate::diagnostic::quoted;
use crate::images::Role;
use crate::materials::{
    DEFAULT_GREY, ENERGY_GAIN_WARNING, default_pattern, gains_energy, missing_texture_warning, role_of,
};
use crate::memory::Cost;
use crate::scene_file::{self as file, Color, Count, Ior, Located, Source, color};
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Input, Material, Medium, Metal, Mirror};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::{Format, Pattern, TextureMap};
use tandem_tiles::TextureData;

/// An entry of the scene's `textures`. An image is loaded only if a material uses it, and is decoded for that use.
#[derive(Clone)]
pub struct TextureBinding {
    /// `None` for a procedural pattern, whose texture index is already in `map`.
    file: Option<String>,
    map: TextureMap,
    /// Normal map strength or bump height.
    strength: Option<f32>,
}

impl WorldBuilder<'_> {
    pub(super) fn add_texture<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Texture>,
    ) -> Result<(), Diagnostic> {
        let (format, colors, scale, relief, octaves, distortion) = match source.parse(located)? {
            file::Texture::Image { file, scale, offset, channel, triplanar, relief } => {
                let scale = scale.map_or([1.0; 2], |it| it.map(|it| it.0 as f32));
                let offset = offset.map(|it| it.0 as f32);
                let map = TextureMap {
                    scale,
                    offset,
                    channel: channel as u32,
                    is_triplanar: triplanar.into(),
                    ..TextureMap::NONE
                };
                source.record_input(&file);
                let binding = TextureBinding { file: Some(file), map, strength: relief.map(|it| it.0 as f32) };
                return self.register_texture(name, binding).map_err(|why| source.problem(located, why));
            }
            file::Texture::Checker { colors, scale, relief } => (Format::Checker, colors, scale, relief, None, None),
            file::Texture::Turbulence { colors, scale, relief, octaves } => {
                (Format::Turbulence, colors, scale, relief, octaves, None)
            }
            file::Texture::Marble { colors, scale, relief, octaves, distortion } => {
                (Format::Marble, colors, scale, relief, octaves, distortion)
            }
            file::Texture::Wood { colors, scale, relief, octaves, distortion } => {
                (Format::Wood, colors, scale, relief, octaves, distortion)
            }
        };
        let default = default_pattern(format);
        let pattern = Pattern {
            colors: colors.map_or(default.colors, |colors| colors.map(color)),
            octaves: octaves.map_or(default.octaves, |it| it.0),
            distortion: distortion.map_or(default.distortion, |it| it.0 as f32),
        };
        let map = TextureMap {
            scale: [scale.map_or(1.0, |it| it.0 as f32); 2],
            ..TextureMap::of(self.images.add(TextureData::pattern(format, &pattern)))
        };
        let binding = TextureBinding { file: None, map, strength: relief.map(|it| it.0 as f32) };
        self.register_texture(name, binding).map_err(|why| source.problem(located, why))
    }

    fn register_texture(&mut self, name: &str, binding: TextureBinding) -> Result<(), String> {
        self.textures
            .insert(name.into(), binding)
            .map_or(Ok(()), |_| Err(format!("there is already a texture named {}", quoted(name))))
    }

    /// Adds a named scene material and requests its textures. An `Adjusted` material is only recorded, for
    /// `model_material`.
    pub(super) fn add_material<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Material>,
    ) -> Result<(), Diagnostic> {
        let error = |why: &str| source.problem(located, why);
        if self.world.named_materials.contains_key(name) || self.adjustments.contains_key(name) {
            return Err(error(&format!("there is already a material named {}", quoted(name))));
        }
        let mut desc = source.parse(located)?;
        if let file::Material::Adjusted { color: tint, metallic, roughness, ior, transmission, emission, opacity } =
            desc
        {
            let [metallic, transmission, opacity] =
                [metallic, transmission, opacity].map(|it| it.map(|it| it.0 as f32));
            let roughness = roughness.map(|it| it.0 as f32);
            let ior = ior.map(|it| it.0 as f32);
            let overrides = MaterialOverrides {
                color: tint.map(color),
                metallic,
                roughness,
                ior,
                transmission,
                emission: emission.map(color),
                opacity,
            };
            self.adjustments
                .insert(name.into(), (overrides, Some(error("no model has a material of this name to adjust"))));
            return Ok(());
        }
        let mut textured = Material::new(Bsdf::Black);
        for (input, name) in take_textures(&mut desc) {
            if matches!(input, Some(Input::Normal | Input::Bump)) && !self.world.settings.normal_maps() {
                source.record_input(&name);
                continue;
            }
            let from_file = || TextureBinding { file: Some(name.clone()), map: TextureMap::NONE, strength: None };
            let TextureBinding { file, mut map, strength } =
                self.textures.get(&name).cloned().unwrap_or_else(from_file);
            match (input, &file) {
                (None, _) if file.is_none() || map.is_triplanar != 0 => {
                    return Err(error("an opacity is an image that is laid by UVs"));
                }
                (None, _) if map.channel != 0 => {
                    return Err(error("an opacity is its image's alpha or grey level, not a `channel`"));
                }
                (Some(Input::Normal), None) => {
                    return Err(error("a pattern has no normals; it can be a `bump_texture`"));
                }
                (_, None) => {}
                (_, Some(file)) => match source.find_exported(file) {
                    Some(path) => map.texture = self.images.index_of(path, input.map_or(Role::Opacity, role_of)),
                    None => self.warnings.push(error(&missing_texture_warning(file))),
                },
            }
            *input.map_or(&mut textured.opacity_map, |input| &mut textured.maps[input as usize]) = map;
            match (input, strength) {
                (Some(Input::Normal), Some(strength)) => textured.normal_strength = strength,
                (Some(Input::Bump), Some(height)) => textured.bump_height = height,
                _ => {}
            }
        }
        let Material { maps, opacity_map, normal_strength, bump_height, .. } = textured;
        let material = Material {
            maps,
            opacity_map,
            normal_strength,
            bump_height,
            ..convert_material(desc, |input| textured.map(input).is_some()).map_err(error)?
        };
        if gains_energy(&material) {
            self.warnings.push(error(ENERGY_GAIN_WARNING));
        }
        source.reserve(located, Cost::materials(1), "this material")?;
        let handle = self.world.materials.insert(material);
        self.world.named_materials.insert(name.into(), handle);
        self.world.outline.materials.insert(handle.index, name.into());
        Ok(())
    }

    /// The world index for a model's material. A scene material of the same name takes priority. Otherwise `read`
    /// supplies it, and any `Adjusted` overrides are applied.
    pub(super) fn model_material(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<Option<Material>, Diagnostic>,
    ) -> Result<Option<u32>, Diagnostic> {
        if let Some(scene_material) = self.world.named_materials.get(name) {
            return Ok(Some(scene_material.index));
        }
        let Some(mut material) = read(self)? else { return Ok(None) };
        if let Some((overrides, unused_warning)) = self.adjustments.get_mut(name) {
            material = overrides.apply(material);
            *unused_warning = None;
        }
        let index = self.world.materials.insert(material).index;
        self.world.outline.materials.insert(index, name.into());
        Ok(Some(index))
    }
}

/// Removes the texture names from `material`, each with the input that it drives (`None` for opacity).
fn take_textures(material: &mut file::Material) -> Vec<(Option<Input>, String)> {
    use Input::*;
    use file::Material as M;
    let mut named = Vec::new();
    let mut take =
        |input: Option<Input>, name: &mut Option<String>| named.extend(name.take().map(|name| (input, name)));
    if let M::Diffuse { texture, .. } | M::ThinGlass { texture, .. } | M::Principled { texture, .. } = material {
        take(Some(Color), texture);
    }
    if let M::Emissive { texture, .. } | M::Principled { emission_texture: texture, .. } = material {
        take(Some(Emission), texture);
    }
    if let M::Metal { roughness_texture, .. }
    | M::Glass { roughness_texture, .. }
    | M::Principled { roughness_texture, .. } = material
    {
        take(Some(Roughness), roughness_texture);
    }
    if let M::Diffuse { normal_texture, bump_texture, .. }
    | M::Mirror { normal_texture, bump_texture, .. }
    | M::Metal { normal_texture, bump_texture, .. }
    | M::Glass { normal_texture, bump_texture, .. }
    | M::Principled { normal_texture, bump_texture, .. } = material
    {
        take(Some(Normal), normal_texture);
        take(Some(Bump), bump_texture);
    }
    if let M::Principled { metallic_texture, specular_texture, transmission_texture, opacity_texture, .. } = material {
        take(Some(Metallic), metallic_texture);
        take(Some(Specular), specular_texture);
        take(Some(Transmission), transmission_texture);
        take(None, opacity_texture);
    }
    named
}

/// Converts a material's constant parameters. An omitted parameter defaults to 1 if a texture map multiplies it.
fn convert_material(desc: file::Material, is_mapped: impl Fn(Input) -> bool) -> Result<Material, &'static str> {
    let tint = |given: Option<Color>, input, default: Rgb| {
        given.map_or(if is_mapped(input) { splat(1.0) } else { default }, color)
    };
    let scalar = |given: Option<f64>, input, default: f32| {
        given.map_or(if is_mapped(input) { 1.0 } else { default }, |it| it as f32)
    };
    let ior_or_default = |ior: Option<Ior>| ior.map_or(1.5, |ior| ior.0 as f32);
    let medium = |ior, absorption, priority: Option<Count<0, 1000>>| Medium {
        ior: ior_or_default(ior),
        absorption: color(absorption),
        priority: priority.map_or(0, |it| it.0),
    };
    let diffuse = |given| Material::new(Bsdf::Diffuse(Diffuse { color: tint(given, Input::Color, DEFAULT_GREY) }));
    Ok(match desc {
        file::Material::Diffuse { color, .. } => diffuse(color),
        file::Material::Adjusted { .. } => diffuse(None),
        file::Material::ShadowCatcher { color } => Material { flags: Material::SHADOW_CATCHER, ..diffuse(color) },
        file::Material::Emissive { radiance, .. } => {
            Material { emission: color(radiance), ..Material::new(Bsdf::Black) }
        }
        file::Material::Mirror { color, .. } => {
            Material::new(Bsdf::Mirror(Mirror { color: tint(color, Input::Color, splat(1.0)) }))
        }
        file::Material::Metal { name, eta, k, roughness, .. } => {
            let [eta, k] = match (name, eta, k) {
                (Some(name), None, None) => name.complex_ior(),
                (None, Some(eta), Some(k)) => [eta, k].map(color),
                _ => return Err("a metal has either a `name`, such as Gold, or both `eta` and `k`"),
            };
            let ggx = Ggx::with_roughness(scalar(roughness.map(|it| it.0), Input::Roughness, 0.0));
            Material::new(Bsdf::Metal(Metal { eta, k, ggx }))
        }
        file::Material::Glass { ior, absorption, priority, roughness, .. } => {
            let roughness = scalar(roughness.map(|it| it.0), Input::Roughness, 0.0);
            Material::glass(medium(ior, absorption, priority), roughness, splat(1.0))
        }
        file::Material::ThinGlass { ior, color, .. } => {
            Material::thin_glass(ior_or_default(ior), tint(color, Input::Color, splat(1.0)))
        }
        file::Material::Principled {
            color,
            metallic,
            roughness,
            ior,
            transmission,
            absorption,
            priority,
            emission,
            opacity,
            ..
        } => Material {
            transmission: scalar(transmission.map(|it| it.0), Input::Transmission, 0.0),
            emission: tint(emission, Input::Emission, splat(0.0)),
            opacity: opacity.map_or(1.0, |it| it.0 as f32),
            ..Material::principled(
                tint(color, Input::Color, DEFAULT_GREY),
                scalar(metallic.map(|it| it.0), Input::Metallic, 0.0),
                scalar(roughness.map(|it| it.0), Input::Roughness, 0.5),
                medium(ior, absorption, priority),
            )
        },
    })
}
