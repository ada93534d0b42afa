//! From a scene file, or a bare model, to a [`World`].

mod bare;
mod models;
mod motions;
mod nodes;
mod values;

use crate::images::{Role, Wanted};
use crate::lamps::Lamp;
use crate::materials::{MAKES_ENERGY, makes_energy, missing_texture};
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source, color};
use crate::{Problem, World, files};
use models::Models;
use std::path::Path;
use tandem_kernels::light::SkyLook;
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

pub use bare::{model, unlit_model};

/// A world whose files have been named but not yet read.
struct Draft<'a> {
    world: World,
    models: Models,
    images: Wanted,
    /// From the zenith, by the horizon, to the ground.
    gradient: Option<[Rgb; 3]>,
    warnings: &'a mut Vec<Problem>,
}

pub fn scene(path: &Path, text: &str, warnings: &mut Vec<Problem>) -> Result<World, Problem> {
    let source = Source { path, text };
    let scene = source.scene()?;
    let mut draft = Draft::new(scene.render, warnings);
    if let Some(camera) = &scene.camera {
        motions::set_camera(&mut draft.world, source.parse(camera)?).map_err(|why| source.problem(camera, why))?;
    }
    if let Some(sky) = &scene.sky {
        draft.set_sky(source, sky)?;
    }
    for (name, material) in &scene.materials.0 {
        draft.add_material(source, name, material)?;
    }
    let written = draft.add_nodes(source, &scene.nodes)?;
    draft.add_lights(source, None, &scene.lights)?;
    let mut world = draft.read_files()?;
    nodes::check_placement(&world).map_err(|(node, why)| match &written[node as usize].shape {
        Some(shape) => source.problem(shape, why),
        None => Problem::in_file(path, why),
    })?;
    for (index, node) in (0..).zip(written).filter(|(_, node)| motions::is_animated(node)) {
        motions::add_motion(&mut world, source, index, node)?;
    }
    if !world.motions.is_empty() {
        world.set_time(0.0);
        // What is framed must not depend on which frame is drawn first.
        world.view([1, 1]);
    }
    if world.lamps.len() == 0 && scene.sky.is_none() && !world.has_emitters() {
        warnings.push(Problem::in_file(path, "the scene has no sky, light or glowing material, so it is black"));
    }
    Ok(world)
}

impl<'a> Draft<'a> {
    fn new(render: file::Render, warnings: &'a mut Vec<Problem>) -> Self {
        let mut world = World::default();
        let settings = &mut world.settings;
        settings.size = render.size.map_or(settings.size, |size| size.0);
        settings.spp = render.spp.map(|spp| spp.0);
        settings.bounces = render.bounces.map_or(settings.bounces, |bounces| bounces.0);
        settings.device = render.device;
        settings.fps = render.fps.map_or(settings.fps, |fps| fps.0);
        settings.shutter = render.shutter.map_or(settings.shutter, |shutter| shutter.0);
        settings.is_guided = render.guiding.unwrap_or(settings.is_guided);
        Self { world, models: Models::default(), images: Wanted::default(), gradient: None, warnings }
    }

    fn add_lights<'s>(
        &mut self,
        source: Source<'s>,
        node: Option<u32>,
        lights: &[Located<'s, file::Light>],
    ) -> Result<(), Problem> {
        for light in lights {
            let source = values::light(source.parse(light)?).map_err(|why| source.problem(light, why))?;
            self.world.lamps.insert(Lamp { node, source });
        }
        Ok(())
    }

    fn set_sky<'s>(&mut self, source: Source<'s>, located: &Located<'s, file::Sky>) -> Result<(), Problem> {
        let sky = &mut self.world.sky;
        match source.parse(located)? {
            file::Sky::Uniform { color: uniform } => sky.color = color(uniform),
            file::Sky::Gradient { zenith, horizon, ground } => {
                self.gradient = Some([zenith, horizon, ground.unwrap_or(horizon)].map(color));
            }
            file::Sky::Image { file, strength, rotation } => {
                let missing = || source.problem(located, format!("cannot find the sky image {}", quoted(&file)));
                let path = files::find(files::folder_of(source.path), &file).ok_or_else(missing)?;
                *sky = SkyLook {
                    color: splat(strength.map_or(1.0, |strength| strength.0 as f32)),
                    texture: self.images.index_of(path, Role::Sky),
                    rotation: (rotation.0 / 360.0).rem_euclid(1.0) as f32,
                };
                self.world.sky_is_private = true;
            }
        }
        Ok(())
    }

    fn add_material<'s>(
        &mut self,
        source: Source<'s>,
        name: &str,
        located: &Located<'s, file::Material>,
    ) -> Result<(), Problem> {
        if self.world.named_materials.contains_key(name) {
            return Err(source.problem(located, format!("there is already a material named {}", quoted(name))));
        }
        let texture = |name: &str| match files::find_exported(files::folder_of(source.path), name) {
            Some(path) => Map::of(self.images.index_of(path, Role::Color)),
            None => {
                self.warnings.push(source.problem(located, missing_texture(name)));
                Map::NONE
            }
        };
        let material = values::material(source.parse(located)?, texture);
        if makes_energy(&material) {
            self.warnings.push(source.problem(located, MAKES_ENERGY));
        }
        self.world.named_materials.insert(name.into(), self.world.materials.insert(material));
        Ok(())
    }

    fn read_files(mut self) -> Result<World, Problem> {
        self.read_models()?;
        for texture in self.images.load(self.warnings)? {
            self.world.textures.insert(texture);
        }
        if let Some(colors) = self.gradient {
            self.world.set_gradient_sky(colors);
        }
        Ok(self.world)
    }
}
