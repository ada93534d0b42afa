//! A scene file's materials and textures, with their defaults.

use super::Assembly;
use super::adjust::Values;
use crate::Problem;
use crate::images::Role;
use crate::materials::{DEFAULT_GREY, MAKES_ENERGY, makes_energy, missing_texture, role_of, usual_pattern};
use crate::memory::Cost;
use crate::problem::quoted;
use crate::scene_file::{self as file, Color, Count, Ior, Located, Source, color};
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Input, Material, Medium, Metal, Mirror};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::{Format, Map, Pattern};
use tandem_tiles::TextureData;

/// A texture as the scene's `textures` has it. An image is read only if a material uses it, in the way that this does.
#[derive(Clone)]
pub struct Laid {
    /// `None` for a pattern, whose index is in the map already.
    file: Option<String>,
    map: Map,
    relief: Option<f32>,
}

impl Assembly<'_> {
    pub(super) fn add_texture<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Texture>,
    ) -> Result<(), Problem> {
        let (format, colors, scale, relief, octaves, distortion) = match source.parse(located)? {
            file::Texture::Image { file, scale, offset, channel, triplanar, relief } => {
                let (scale, offset) =
                    (scale.map_or([1.0; 2], |it| it.map(|it| it.0 as f32)), offset.map(|it| it.0 as f32));
                let map = Map { scale, offset, channel: channel as u32, is_triplanar: triplanar.into(), ..Map::NONE };
                source.record(&file);
                let laid = Laid { file: Some(file), map, relief: relief.map(|it| it.0 as f32) };
                return self.name_texture(name, laid).map_err(|why| source.problem(located, why));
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
        let usual = usual_pattern(format);
        let pattern = Pattern {
            colors: colors.map_or(usual.colors, |colors| colors.map(color)),
            octaves: octaves.map_or(usual.octaves, |it| it.0),
            distortion: distortion.map_or(usual.distortion, |it| it.0 as f32),
        };
        let map = Map {
            scale: [scale.map_or(1.0, |it| it.0 as f32); 2],
            ..Map::of(self.images.add(TextureData::pattern(format, &pattern)))
        };
        let laid = Laid { file: None, map, relief: relief.map(|it| it.0 as f32) };
        self.name_texture(name, laid).map_err(|why| source.problem(located, why))
    }

    fn name_texture(&mut self, name: &str, laid: Laid) -> Result<(), String> {
        self.textures
            .insert(name.into(), laid)
            .map_or(Ok(()), |_| Err(format!("there is already a texture named {}", quoted(name))))
    }

    pub(super) fn add_material<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Material>,
    ) -> Result<(), Problem> {
        let fault = |why: &str| source.problem(located, why);
        if self.world.named_materials.contains_key(name) || self.adjustments.contains_key(name) {
            return Err(fault(&format!("there is already a material named {}", quoted(name))));
        }
        let mut written = source.parse(located)?;
        if let file::Material::Adjusted { color: tint, metallic, roughness, ior, transmission, emission, opacity } =
            written
        {
            let [metallic, transmission, opacity] =
                [metallic, transmission, opacity].map(|it| it.map(|it| it.0 as f32));
            let (roughness, ior) = (roughness.map(|it| it.0 as f32), ior.map(|it| it.0 as f32));
            let values = Values {
                color: tint.map(color),
                metallic,
                roughness,
                ior,
                transmission,
                emission: emission.map(color),
                opacity,
            };
            self.adjustments
                .insert(name.into(), (values, Some(fault("no model has a material of this name to adjust"))));
            return Ok(());
        }
        let mut blank = Material::new(Bsdf::Black);
        for (input, name) in textures_of(&mut written) {
            if matches!(input, Some(Input::Normals | Input::Heights)) && !self.world.settings.has_relief {
                source.record(&name);
                continue;
            }
            let plain = || Laid { file: Some(name.clone()), map: Map::NONE, relief: None };
            let Laid { file, mut map, relief } = self.textures.get(&name).cloned().unwrap_or_else(plain);
            match (input, &file) {
                (None, _) if file.is_none() || map.is_triplanar != 0 => {
                    return Err(fault("an opacity is an image that is laid by UVs"));
                }
                (None, _) if map.channel != 0 => {
                    return Err(fault("an opacity is its image's alpha or grey level, not a `channel`"));
                }
                (Some(Input::Normals), None) => {
                    return Err(fault("a pattern has no normals; it can be a `bump_texture`"));
                }
                (_, None) => {}
                (_, Some(file)) => match source.find_exported(file) {
                    Some(path) => map.texture = self.images.index_of(path, input.map_or(Role::Opacity, role_of)),
                    None => self.warnings.push(fault(&missing_texture(file))),
                },
            }
            *input.map_or(&mut blank.opacity_map, |input| &mut blank.maps[input as usize]) = map;
            if let (Some(input @ (Input::Normals | Input::Heights)), Some(relief)) = (input, relief) {
                blank.relief[usize::from(input == Input::Heights)] = relief;
            }
        }
        let Material { maps, opacity_map, relief, .. } = blank;
        let material = Material {
            maps,
            opacity_map,
            relief,
            ..material(written, |input| blank.map(input).is_some()).map_err(fault)?
        };
        if makes_energy(&material) {
            self.warnings.push(fault(MAKES_ENERGY));
        }
        source.reserve(located, Cost::materials(1), "this material")?;
        let handle = self.world.materials.insert(material);
        self.world.named_materials.insert(name.into(), handle);
        self.world.outline.materials.insert(handle.index, name.into());
        Ok(())
    }

    /// The index of a model's material: the scene's of that name, or else what `read` gives, as the scene adjusts it.
    pub(super) fn model_material(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<Option<Material>, Problem>,
    ) -> Result<Option<u32>, Problem> {
        if let Some(own) = self.world.named_materials.get(name) {
            return Ok(Some(own.index));
        }
        let Some(mut material) = read(self)? else { return Ok(None) };
        if let Some((values, unused)) = self.adjustments.get_mut(name) {
            (material, *unused) = (values.apply(material), None);
        }
        let index = self.world.materials.insert(material).index;
        self.world.outline.materials.insert(index, name.into());
        Ok(Some(index))
    }
}

/// Takes out the textures that it names, each with its input, or `None` for the opacity.
fn textures_of(material: &mut file::Material) -> Vec<(Option<Input>, String)> {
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
        take(Some(Normals), normal_texture);
        take(Some(Heights), bump_texture);
    }
    if let M::Principled { metallic_texture, specular_texture, transmission_texture, opacity_texture, .. } = material {
        take(Some(Metallic), metallic_texture);
        take(Some(Specular), specular_texture);
        take(Some(Transmission), transmission_texture);
        take(None, opacity_texture);
    }
    named
}

/// A value that is left out is 1 where a map multiplies it.
fn material(material: file::Material, is_mapped: impl Fn(Input) -> bool) -> Result<Material, &'static str> {
    let tint = |given: Option<Color>, input, usual: Rgb| {
        given.map_or(if is_mapped(input) { splat(1.0) } else { usual }, color)
    };
    let number = |given: Option<f64>, input, usual: f32| {
        given.map_or(if is_mapped(input) { 1.0 } else { usual }, |it| it as f32)
    };
    let index = |ior: Option<Ior>| ior.map_or(1.5, |ior| ior.0 as f32);
    let medium = |ior, absorption, priority: Option<Count<0, 1000>>| Medium {
        ior: index(ior),
        absorption: color(absorption),
        priority: priority.map_or(0, |it| it.0),
    };
    let diffuse = |given| Material::new(Bsdf::Diffuse(Diffuse { color: tint(given, Input::Color, DEFAULT_GREY) }));
    Ok(match material {
        file::Material::Diffuse { color, .. } => diffuse(color),
        file::Material::Adjusted { .. } => diffuse(None),
        file::Material::ShadowCatcher { color } => Material { flags: Material::CATCHER, ..diffuse(color) },
        file::Material::Emissive { radiance, .. } => {
            Material { emission: color(radiance), ..Material::new(Bsdf::Black) }
        }
        file::Material::Mirror { color, .. } => {
            Material::new(Bsdf::Mirror(Mirror { color: tint(color, Input::Color, splat(1.0)) }))
        }
        file::Material::Metal { name, eta, k, roughness, .. } => {
            let [eta, k] = match (name, eta, k) {
                (Some(name), None, None) => name.index(),
                (None, Some(eta), Some(k)) => [eta, k].map(color),
                _ => return Err("a metal has either a `name`, such as Gold, or both `eta` and `k`"),
            };
            let ggx = Ggx::with_roughness(number(roughness.map(|it| it.0), Input::Roughness, 0.0));
            Material::new(Bsdf::Metal(Metal { eta, k, ggx }))
        }
        file::Material::Glass { ior, absorption, priority, roughness, .. } => {
            let roughness = number(roughness.map(|it| it.0), Input::Roughness, 0.0);
            Material::glass(medium(ior, absorption, priority), roughness, splat(1.0))
        }
        file::Material::ThinGlass { ior, color, .. } => {
            Material::pane(index(ior), tint(color, Input::Color, splat(1.0)))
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
            transmission: number(transmission.map(|it| it.0), Input::Transmission, 0.0),
            emission: tint(emission, Input::Emission, splat(0.0)),
            opacity: opacity.map_or(1.0, |it| it.0 as f32),
            ..Material::principled(
                tint(color, Input::Color, DEFAULT_GREY),
                number(metallic.map(|it| it.0), Input::Metallic, 0.0),
                number(roughness.map(|it| it.0), Input::Roughness, 0.5),
                medium(ior, absorption, priority),
            )
        },
    })
}
