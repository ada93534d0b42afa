//! From a scene file, or a bare model, to a [`World`].

pub mod adjust;
mod bare;
mod crowds;
mod figures;
mod hierarchy;
mod lights;
mod materials;
mod models;
mod motions;
mod nodes;
mod shapes;
mod style;

use crate::figures::rules::Rules;
use crate::images::{self, Wanted};
use crate::lettering::GlyphKey;
use crate::obj::MtlCache;
use crate::scene_file::{self as file, LineIndex, Source};
use crate::skies::Recipe;
use crate::view::Viewpoint;
use crate::{Loading, Problem, Store, World};
use models::Models;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::material::Input;
use tandem_kernels::math::splat;
use tandem_tiles::FigureData;

pub use bare::{Placing, model, starting_scene, unlit_model};

/// A world whose files have been named but not yet read. What is costly to make waits too, so that a scene that is past
/// the memory budget is refused before much work is done.
struct Assembly<'a> {
    world: World,
    models: Models,
    hierarchies: Vec<hierarchy::Request>,
    unused_meshes: Vec<u32>,
    rules: Rules,
    /// By rule and depth.
    made_rules: HashMap<(usize, u32), (FigureData, f64)>,
    height_fields: Vec<figures::PendingHeights>,
    fonts: HashMap<PathBuf, Arc<[u8]>>,
    /// In all texts so far; and those whose shared meshes have been counted.
    glyph_count: usize,
    counted_glyphs: HashSet<GlyphKey>,
    mtl_cache: MtlCache,
    crowds: Vec<crowds::Crowd>,
    specks: u64,
    images: Wanted,
    /// By name, each with the warning that is due if it is never used.
    adjustments: BTreeMap<String, (adjust::Values, Option<Problem>)>,
    textures: HashMap<String, materials::Laid>,
    /// The materials whose bump maps may turn out to hold normals, and the strength that those would have.
    doubtful_bumps: Vec<(u32, f32)>,
    sky: Option<Recipe>,
    store: &'a Store,
    warnings: &'a mut Vec<Problem>,
}

pub fn scene(path: &Path, text: &str, loading: &Loading, warnings: &mut Vec<Problem>) -> Result<World, Problem> {
    let source = Source { path, text, lines: &LineIndex::of(text), store: &loading.store };
    let scene = source.scene()?;
    let style = style::style(source, &scene, &loading.store)?;
    let mut assembly = Assembly::new(scene.render, loading, warnings);
    assembly.world.style = style;
    if let Some(camera) = &scene.camera {
        motions::set_camera(&mut assembly.world, source.parse(camera)?).map_err(|why| source.problem(camera, why))?;
    }
    for (name, located) in &scene.bookmarks.0 {
        let view = motions::still_view(source.parse(located)?).map_err(|why| source.problem(located, why))?;
        assembly.world.bookmarks.push((name.clone(), Viewpoint::Fixed(view)));
    }
    if let Some(sky) = &scene.sky {
        assembly.set_sky(source, sky)?;
    }
    for (name, texture) in &scene.textures.0 {
        assembly.add_texture(source, name, texture)?;
    }
    for (name, material) in &scene.materials.0 {
        assembly.add_material(source, name, material)?;
    }
    assembly.add_rules(source, &scene.rules)?;
    let written = assembly.add_nodes(source, &scene.nodes)?;
    assembly.add_lights(source, None, &scene.lights)?;
    let crowds = std::mem::take(&mut assembly.crowds);
    let mut world = assembly.read_files()?;
    crowds::lay(&mut world, crowds)?;
    nodes::check_placement(&world, written.len() as u32, &loading.store.memory).map_err(|(node, why)| {
        // A model's nodes come after the scene's.
        let mut lineage = std::iter::successors(Some(node), |&node| world.graph.nodes[node].parent);
        match lineage.find_map(|node| written.get(node as usize)?.shape.as_ref()) {
            Some(shape) => source.problem(shape, why),
            None => Problem::in_file(path, why),
        }
    })?;
    let animated = Vec::from_iter((0..).zip(written).filter(|(_, node)| motions::is_animated(node)));
    motions::reserve_memory(&world, source, &animated)?;
    for (index, node) in animated {
        motions::add_motion(&mut world, source, index, node, &loading.store)?;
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

impl<'a> Assembly<'a> {
    fn new(render: file::Render, loading: &'a Loading, warnings: &'a mut Vec<Problem>) -> Self {
        let mut world = World { is_for_bake: loading.is_for_bake, ..World::default() };
        let settings = &mut world.settings;
        settings.size = render.size.map_or(settings.size, |size| size.0);
        settings.spp = render.spp.map(|spp| spp.0);
        settings.bounces = render.bounces.map_or(settings.bounces, |bounces| bounces.0);
        settings.device = render.device;
        settings.fps = render.fps.map_or(settings.fps, |fps| fps.0);
        settings.shutter = render.shutter.map_or(settings.shutter, |shutter| shutter.0);
        settings.is_guided = render.guiding.unwrap_or(settings.is_guided);
        settings.has_relief = loading.relief.or(render.relief).unwrap_or(settings.has_relief);
        settings.texture_memory =
            loading.texture_memory.or(render.texture_memory.map(|it| it.0)).unwrap_or(settings.texture_memory);
        let store = &loading.store;
        Self {
            world,
            models: Models::default(),
            hierarchies: Vec::new(),
            unused_meshes: Vec::new(),
            rules: Rules::default(),
            made_rules: HashMap::new(),
            height_fields: Vec::new(),
            fonts: HashMap::new(),
            glyph_count: 0,
            counted_glyphs: HashSet::new(),
            mtl_cache: MtlCache::default(),
            crowds: Vec::new(),
            specks: 0,
            images: Wanted::default(),
            adjustments: BTreeMap::new(),
            textures: HashMap::new(),
            doubtful_bumps: Vec::new(),
            sky: None,
            store,
            warnings,
        }
    }

    fn read_files(mut self) -> Result<World, Problem> {
        self.read_meshes()?;
        self.read_hierarchies()?;
        self.make_height_fields()?;
        self.unused_meshes.into_iter().for_each(|mesh| _ = self.world.meshes.remove(mesh));
        self.warnings.extend(self.adjustments.into_values().filter_map(|(_, unused)| unused));
        let textures = self.images.load(self.world.settings.texture_memory, self.store, self.warnings)?;
        for (index, strength) in self.doubtful_bumps {
            let material = &mut self.world.materials[index];
            if textures[material.map(Input::Heights).texture as usize].as_ref().is_some_and(images::holds_normals) {
                material.maps.swap(Input::Normals as usize, Input::Heights as usize);
                material.relief[0] = strength;
            }
        }
        for material in self.world.materials.values_mut() {
            for input in Input::ALL {
                if let Some(None) = textures.get(material.map(input).texture as usize) {
                    crate::materials::drop_map(material, input);
                }
            }
        }
        for texture in textures {
            self.world.textures.insert(texture.unwrap_or_else(|| images::plain(splat(1.0))));
        }
        if let Some(recipe) = self.sky {
            let Ok(image) = self.store.remember(format!("{recipe:?}"), &[], |_| Ok::<_, Infallible>(recipe.image()));
            self.world.set_made_sky(recipe, image);
        }
        Ok(self.world)
    }
}
