//! From a scene file, or a bare model, to a [`World`].

mod bare;
mod models;
mod nodes;
mod values;

use crate::images::{Role, Wanted};
use crate::materials::{DEFAULT_GREY, MAKES_ENERGY, makes_energy, missing_texture};
use crate::problem::quoted;
use crate::scene_file::{self as file, Located, Source, color};
use crate::{Problem, Settings, World, files, images};
use models::Models;
use std::collections::HashMap;
use std::path::Path;
use tandem_kernels::NONE;
use tandem_kernels::light::SkyLook;
use tandem_kernels::material::{Bsdf, Diffuse, Material};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

pub use bare::model;

/// The indices of the two materials that every world starts with.
const PLAIN: u32 = 0;
const VERTEX_COLORED: u32 = 1;

/// A world whose files have been named but not yet read.
struct Draft<'a> {
    world: World,
    named_materials: HashMap<String, u32>,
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
        draft.world.view = Some(values::view(source.parse(camera)?).map_err(|why| source.problem(camera, why))?);
    }
    if let Some(sky) = &scene.sky {
        draft.set_sky(source, sky)?;
    }
    for (name, material) in &scene.materials.0 {
        draft.add_material(source, name, material)?;
    }
    let shapes = draft.add_nodes(source, &scene.nodes)?;
    for light in &scene.lights {
        draft.world.lights.push(values::light(source.parse(light)?).map_err(|why| source.problem(light, why))?);
    }
    let world = draft.read_files()?;
    nodes::check_placement(&world).map_err(|(node, why)| source.problem(shapes[&node], why))?;
    if world.lights.is_empty() && scene.sky.is_none() && !world.has_emitters() {
        warnings.push(Problem::in_file(path, "the scene has no sky, light or glowing material, so it is black"));
    }
    Ok(world)
}

impl<'a> Draft<'a> {
    fn new(render: file::Render, warnings: &'a mut Vec<Problem>) -> Self {
        let settings = Settings {
            size: render.size.map_or([1280, 720], |size| size.0),
            spp: render.spp.map(|spp| spp.0),
            bounces: render.bounces.map_or(8, |bounces| bounces.0),
            device: render.device,
        };
        let diffuse = |color| Material::new(Bsdf::Diffuse(Diffuse { color }));
        let world = World {
            settings,
            view: None,
            nodes: Vec::new(),
            meshes: Vec::new(),
            materials: vec![diffuse(DEFAULT_GREY), Material { uses_vertex_colors: 1, ..diffuse(splat(1.0)) }],
            textures: Vec::new(),
            sky: SkyLook { color: splat(0.0), texture: NONE, rotation: 0.0 },
            lights: Vec::new(),
        };
        Self {
            world,
            named_materials: HashMap::new(),
            models: Models::default(),
            images: Wanted::default(),
            gradient: None,
            warnings,
        }
    }

    fn set_sky<'s>(&mut self, source: Source<'s>, located: &Located<'s, file::Sky>) -> Result<(), Problem> {
        let sky = &mut self.world.sky;
        match source.parse(located)? {
            file::Sky::Uniform { color: uniform } => sky.color = color(uniform),
            file::Sky::Gradient { zenith, horizon, ground } => {
                (sky.color, self.gradient) =
                    (splat(1.0), Some([zenith, horizon, ground.unwrap_or(horizon)].map(color)));
            }
            file::Sky::Image { file, strength, rotation } => {
                let missing = || source.problem(located, format!("cannot find the sky image {}", quoted(&file)));
                let path = files::find(files::folder_of(source.path), &file).ok_or_else(missing)?;
                *sky = SkyLook {
                    color: splat(strength.map_or(1.0, |strength| strength.0 as f32)),
                    texture: self.images.index_of(path, Role::Sky),
                    rotation: (rotation.0 / 360.0).rem_euclid(1.0) as f32,
                };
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
        if self.named_materials.insert(name.into(), self.world.materials.len() as u32).is_some() {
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
        self.world.materials.push(material);
        Ok(())
    }

    fn read_files(mut self) -> Result<World, Problem> {
        self.read_models()?;
        self.world.textures = self.images.load(self.warnings)?;
        if let Some(colors) = self.gradient {
            let rows = values::gradient(colors);
            self.world.sky.texture = self.world.textures.len() as u32;
            self.world.textures.push(images::from_floats(1, rows.len() as u32, rows.into_flattened()));
        }
        Ok(self.world)
    }
}
