//! Builds a scene file's lights and sky.

use super::WorldBuilder;
use crate::Diagnostic;
use crate::diagnostic::quoted;
use crate::images::{self, Role};
use crate::memory::Cost;
use crate::outline::LightItem;
use crate::punctual::{self, PunctualLight};
use crate::scene_file::{self as file, Located, Source, color, vector};
use crate::skies::{self, Daylight, ProceduralSky};
use tandem_kernels::NONE;
use tandem_kernels::light::{self, SkySettings};
use tandem_kernels::math::splat;

impl WorldBuilder<'_> {
    pub(super) fn add_lights<'s>(
        &mut self,
        source: Source<'s>,
        node: Option<u32>,
        lights: &[Located<'s, file::Light>],
    ) -> Result<(), Diagnostic> {
        for (index, located) in lights.iter().enumerate() {
            let light = source.parse(located)?;
            let mut profile = NONE;
            if let file::Light::Spot { profile: Some(name), .. } = &light {
                let path = source.find_exported(name);
                let path =
                    path.ok_or_else(|| source.problem(located, format!("cannot find the profile {}", quoted(name))))?;
                profile = self.images.index_of(path, Role::Color);
            }
            let sources = light_sources(light, profile).map_err(|why| source.problem(located, why))?;
            source.reserve(located, Cost::lights(sources.len()), "this light")?;
            self.world.punctual_lights.insert(PunctualLight { node, sources });
            self.world.outline.lights.push(LightItem { node, index: Some(index) });
        }
        Ok(())
    }

    pub(super) fn set_sky<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Sky>,
    ) -> Result<(), Diagnostic> {
        let error = |why: String| source.problem(located, why);
        let (texture, strength, rotation) = match source.parse(located)? {
            file::Sky::Uniform { color: uniform } => {
                self.world.sky.color = color(uniform);
                return Ok(());
            }
            file::Sky::Gradient { zenith, horizon, ground } => {
                self.sky = Some(ProceduralSky::Gradient([zenith, horizon, ground.unwrap_or(horizon)].map(color)));
                return Ok(());
            }
            file::Sky::Daylight { elevation, azimuth, haze, ground, strength, sun_size } => {
                let defaults = Daylight::DEFAULT;
                self.sky = Some(ProceduralSky::Daylight(Daylight {
                    elevation: elevation.map_or(defaults.elevation, |it| it.0 as f32),
                    azimuth: azimuth.0.rem_euclid(360.0) as f32,
                    haze: haze.map_or(defaults.haze, |it| it.0 as f32),
                    ground: ground.map_or(defaults.ground, color),
                    strength: strength.map_or(defaults.strength, |it| it.0 as f32),
                    sun_size: sun_size.map_or(defaults.sun_size, |it| it.0 as f32),
                }));
                return Ok(());
            }
            file::Sky::Image { file, strength, rotation } => {
                (self.images.index_of(source.find(located, "sky image", &file)?, Role::Sky), strength, rotation)
            }
            file::Sky::Cube { files, strength, rotation } => {
                if files.len() != 6 {
                    return Err(error(format!("a cube has 6 faces (+X, -X, +Y, -Y, +Z, -Z), not {}", files.len())));
                }
                let paths = files
                    .iter()
                    .map(|name| source.find(located, "cube's face", name))
                    .collect::<Result<Vec<_>, _>>()?;
                let faces = paths.iter().map(|path| images::estimate(path, Role::Sky));
                let (pixels, face) = faces.max_by_key(|(_, cost)| cost.resident).unwrap_or_default();
                // The panorama has 8 times the pixels of a face, and the 6 faces are in memory while it is built.
                let panorama = Cost { resident: 8 * face.resident, scratch: 14 * face.resident };
                source.reserve(located, panorama + Cost::sky_distribution(8 * pixels), "this sky")?;
                let stitch = |_: &mut _| {
                    let memory = &self.cache.memory;
                    let faces = memory.map(&paths, |_| face.scratch, |path| images::load(path, Role::Sky, memory));
                    let faces = faces.into_iter().collect::<Result<Vec<_>, _>>()?;
                    skies::from_cube_map(std::array::from_fn(|face| &faces[face])).map_err(error)
                };
                let cube = self.cache.get_or_load(
                    format!("{paths:?}"),
                    &Vec::from_iter(paths.iter().map(|it| it.as_path())),
                    stitch,
                )?;
                (self.images.add(cube), strength, rotation)
            }
        };
        let color = splat(strength.map_or(1.0, |strength| strength.0 as f32));
        self.world.sky = SkySettings { color, texture, rotation: (rotation.0 / 360.0).rem_euclid(1.0) as f32 };
        self.world.owns_sky_texture = true;
        Ok(())
    }
}

/// Converts a scene light to light sources: one for each beam of a spot, otherwise just one.
fn light_sources(light: file::Light, profile: u32) -> Result<Vec<light::LightKind>, &'static str> {
    match light {
        file::Light::Point { position, intensity, range } => {
            Ok(vec![light::LightKind::Point(punctual::point(vector(position), color(intensity), range.map(|it| it.0)))])
        }
        file::Light::Sun { direction, irradiance, size } => {
            Ok(vec![punctual::sun(vector(direction), color(irradiance), size.0)?])
        }
        file::Light::Spot { direction: None, beams, .. } if beams.is_empty() => {
            Err("a spot needs a `direction`, or `beams`")
        }
        file::Light::Spot { position, direction, intensity, inner, outer, range, profile: _, beams } => {
            let main_beam =
                direction.map(|direction| file::Beam { direction, intensity: None, inner: None, outer: None });
            let spot = |beam: file::Beam| {
                let point =
                    punctual::point(vector(position), color(beam.intensity.unwrap_or(intensity)), range.map(|it| it.0));
                let inner = if beam.outer.is_some() { beam.inner } else { beam.inner.or(inner) };
                let outer = beam.outer.or(outer).map_or(45.0, |angle| angle.0);
                punctual::spot(
                    point,
                    vector(beam.direction),
                    [inner.map_or(0.75 * outer, |angle| angle.0), outer],
                    profile,
                )
            };
            main_beam.into_iter().chain(beams).map(spot).collect()
        }
    }
}
