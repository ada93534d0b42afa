//! A scene file's lights and sky.

use super::Assembly;
use crate::Problem;
use crate::images::{self, Role};
use crate::lamps::{self, Lamp};
use crate::memory::Cost;
use crate::outline::LightItem;
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source, color, vector};
use crate::skies::{self, Daylight, Recipe};
use tandem_kernels::NONE;
use tandem_kernels::light::{self, SkyLook};
use tandem_kernels::math::splat;

impl Assembly<'_> {
    pub(super) fn add_lights<'s>(
        &mut self,
        source: Source<'s>,
        node: Option<u32>,
        lights: &[Located<'s, file::Light>],
    ) -> Result<(), Problem> {
        for (number, located) in lights.iter().enumerate() {
            let (light, mut profile) = (source.parse(located)?, NONE);
            if let file::Light::Spot { profile: Some(name), .. } = &light {
                let path = source.find_exported(name);
                let path =
                    path.ok_or_else(|| source.problem(located, format!("cannot find the profile {}", quoted(name))))?;
                profile = self.images.index_of(path, Role::Color);
            }
            let sources = sources(light, profile).map_err(|why| source.problem(located, why))?;
            source.reserve(located, Cost::lights(sources.len()), "this light")?;
            self.world.lamps.insert(Lamp { node, sources });
            self.world.outline.lights.push(LightItem { node, number: Some(number) });
        }
        Ok(())
    }

    pub(super) fn set_sky<'s>(&mut self, source: Source<'s>, located: &Located<'s, file::Sky>) -> Result<(), Problem> {
        let fault = |why: String| source.problem(located, why);
        let (texture, strength, rotation) = match source.parse(located)? {
            file::Sky::Uniform { color: uniform } => {
                self.world.sky.color = color(uniform);
                return Ok(());
            }
            file::Sky::Gradient { zenith, horizon, ground } => {
                self.sky = Some(Recipe::Gradient([zenith, horizon, ground.unwrap_or(horizon)].map(color)));
                return Ok(());
            }
            file::Sky::Daylight { elevation, azimuth, haze, ground, strength, sun_size } => {
                let usual = Daylight::DEFAULT;
                self.sky = Some(Recipe::Daylight(Daylight {
                    elevation: elevation.map_or(usual.elevation, |it| it.0 as f32),
                    azimuth: azimuth.0.rem_euclid(360.0) as f32,
                    haze: haze.map_or(usual.haze, |it| it.0 as f32),
                    ground: ground.map_or(usual.ground, color),
                    strength: strength.map_or(usual.strength, |it| it.0 as f32),
                    sun_size: sun_size.map_or(usual.sun_size, |it| it.0 as f32),
                }));
                return Ok(());
            }
            file::Sky::Image { file, strength, rotation } => {
                (self.images.index_of(source.find(located, "sky image", &file)?, Role::Sky), strength, rotation)
            }
            file::Sky::Cube { files, strength, rotation } => {
                if files.len() != 6 {
                    return Err(fault(format!("a cube has 6 faces (+X, -X, +Y, -Y, +Z, -Z), not {}", files.len())));
                }
                let paths = files
                    .iter()
                    .map(|name| source.find(located, "cube's face", name))
                    .collect::<Result<Vec<_>, _>>()?;
                let faces = paths.iter().map(|path| images::measure(path, Role::Sky));
                let (pixels, face) = faces.max_by_key(|(_, cost)| cost.kept).unwrap_or_default();
                // The panorama has eight times a face's pixels, and is made beside the six faces.
                let panorama = Cost { kept: 8 * face.kept, scratch: 14 * face.kept };
                source.reserve(located, panorama + Cost::sky_distribution(8 * pixels), "this sky")?;
                let stitch = |_: &mut _| {
                    let memory = &self.store.memory;
                    let faces = memory.map(&paths, |_| face.scratch, |path| images::load(path, Role::Sky, memory));
                    let faces = faces.into_iter().collect::<Result<Vec<_>, _>>()?;
                    skies::cube(std::array::from_fn(|face| &faces[face])).map_err(fault)
                };
                let cube = self.store.remember(
                    format!("{paths:?}"),
                    &Vec::from_iter(paths.iter().map(|it| it.as_path())),
                    stitch,
                )?;
                (self.images.add(cube), strength, rotation)
            }
        };
        let color = splat(strength.map_or(1.0, |strength| strength.0 as f32));
        self.world.sky = SkyLook { color, texture, rotation: (rotation.0 / 360.0).rem_euclid(1.0) as f32 };
        self.world.sky_is_private = true;
        Ok(())
    }
}

fn sources(light: file::Light, profile: u32) -> Result<Vec<light::Source>, &'static str> {
    match light {
        file::Light::Point { position, intensity, range } => {
            Ok(vec![light::Source::Point(lamps::point(vector(position), color(intensity), range.map(|it| it.0)))])
        }
        file::Light::Sun { direction, irradiance, size } => {
            Ok(vec![lamps::sun(vector(direction), color(irradiance), size.0)?])
        }
        file::Light::Spot { direction: None, beams, .. } if beams.is_empty() => {
            Err("a spot needs a `direction`, or `beams`")
        }
        file::Light::Spot { position, direction, intensity, inner, outer, range, profile: _, beams } => {
            let own = direction.map(|direction| file::Beam { direction, intensity: None, inner: None, outer: None });
            let spot = |beam: file::Beam| {
                let point =
                    lamps::point(vector(position), color(beam.intensity.unwrap_or(intensity)), range.map(|it| it.0));
                let inner = if beam.outer.is_some() { beam.inner } else { beam.inner.or(inner) };
                let outer = beam.outer.or(outer).map_or(45.0, |angle| angle.0);
                lamps::spot(
                    point,
                    vector(beam.direction),
                    [inner.map_or(0.75 * outer, |angle| angle.0), outer],
                    profile,
                )
            };
            own.into_iter().chain(beams).map(spot).collect()
        }
    }
}
