//! Builds a [`World`] from a scene file or a standalone model.

pub mod adjust;
mod animation;
mod hierarchy;
mod instancers;
mod lights;
mod materials;
mod meshes;
mod nodes;
mod procedural;
mod settings;
mod shapes;
mod standalone;

use crate::images::{self, TextureRequests};
use crate::obj::MtlCache;
use crate::procedural::grammar::RuleSet;
use crate::scene_file::{LineIndex, Source};
use crate::settings::Settings;
use crate::skies::ProceduralSky;
use crate::text::GlyphKey;
use crate::view::CameraSource;
use crate::{AssetCache, Diagnostic, LoadOptions, World};
use meshes::MeshRequests;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::material::Input;
use tandem_kernels::math::splat;
use tandem_tiles::ProceduralData;

pub use standalone::{ImportOptions, model, starting_scene, unlit_model};

/// A world under construction. Files and costly geometry are queued until `read_files`, so that a scene over the memory
/// budget is rejected before much work is done.
struct WorldBuilder<'a> {
    world: World,
    mesh_requests: MeshRequests,
    model_requests: Vec<hierarchy::ModelRequest>,
    unused_meshes: Vec<u32>,
    rules: RuleSet,
    /// Expanded rules with their primitive counts, keyed by rule index and depth.
    rule_cache: HashMap<(usize, u32), (ProceduralData, f64)>,
    height_fields: Vec<procedural::PendingHeightField>,
    fonts: HashMap<PathBuf, Arc<[u8]>>,
    /// Total glyphs in all text shapes so far.
    glyph_count: usize,
    /// Glyphs whose shared meshes have been charged to the memory budget.
    counted_glyphs: HashSet<GlyphKey>,
    mtl_cache: MtlCache,
    instancers: Vec<instancers::Instancer>,
    /// Total scattered copies and mosaic tiles so far.
    instance_count: u64,
    images: TextureRequests,
    /// `Adjusted` materials by name, each with the warning to report if no model uses it.
    adjustments: BTreeMap<String, (adjust::MaterialOverrides, Option<Diagnostic>)>,
    textures: HashMap<String, materials::TextureBinding>,
    /// MTL materials whose bump map may really be a normal map, and the strength to use if it is.
    ambiguous_bump_maps: Vec<(u32, f32)>,
    sky: Option<ProceduralSky>,
    cache: &'a AssetCache,
    warnings: &'a mut Vec<Diagnostic>,
}

/// Builds the world that the scene file `text` describes.
pub fn scene(
    path: &Path,
    text: &str,
    loading: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<World, Diagnostic> {
    let source = Source { path, text, lines: &LineIndex::of(text), cache: &loading.cache };
    let scene = source.scene()?;
    let settings = settings::read(source, &scene, &loading.cache)?;
    let mut builder = WorldBuilder::new(&settings, loading, warnings);
    if let Some(camera) = &scene.camera {
        animation::set_camera(&mut builder.world, source.parse(camera)?).map_err(|why| source.problem(camera, why))?;
    }
    for (name, located) in &scene.bookmarks.0 {
        let view = animation::static_view(source.parse(located)?).map_err(|why| source.problem(located, why))?;
        builder.world.bookmarks.push((name.clone(), CameraSource::Fixed(view)));
    }
    if let Some(sky) = &scene.sky {
        builder.set_sky(source, sky)?;
    }
    for (name, texture) in &scene.textures.0 {
        builder.add_texture(source, name, texture)?;
    }
    for (name, material) in &scene.materials.0 {
        builder.add_material(source, name, material)?;
    }
    builder.add_rules(source, &scene.rules)?;
    let file_nodes = builder.add_nodes(source, &scene.nodes)?;
    builder.add_lights(source, None, &scene.lights)?;
    let instancers = std::mem::take(&mut builder.instancers);
    let mut world = builder.read_files()?;
    instancers::instantiate(&mut world, instancers)?;
    nodes::check_limits(&world, file_nodes.len() as u32, &loading.cache.memory).map_err(|(node, why)| {
        // A model's nodes come after the scene's and have no line, so report the nearest ancestor that has one.
        let mut ancestors = std::iter::successors(Some(node), |&node| world.graph.nodes[node].parent);
        match ancestors.find_map(|node| file_nodes.get(node as usize)?.shape.as_ref()) {
            Some(shape) => source.problem(shape, why),
            None => Diagnostic::in_file(path, why),
        }
    })?;
    let animated = Vec::from_iter((0..).zip(file_nodes).filter(|(_, node)| animation::is_animated(node)));
    animation::reserve_memory(&world, source, &animated)?;
    for (index, node) in animated {
        animation::add_motion(&mut world, source, index, node, &loading.cache)?;
    }
    if !world.animations.is_empty() {
        world.set_time(0.0);
        // Fix the automatic framing now, so that it does not depend on which frame is rendered first.
        world.view([1, 1]);
    }
    if world.punctual_lights.len() == 0 && scene.sky.is_none() && !world.has_emitters() {
        warnings.push(Diagnostic::in_file(path, "the scene has no sky, light or glowing material, so it is black"));
    }
    Ok(world)
}

impl<'a> WorldBuilder<'a> {
    fn new(settings: &Settings, loading: &'a LoadOptions, warnings: &'a mut Vec<Diagnostic>) -> Self {
        let mut world = World { is_for_bake: loading.is_for_bake, ..World::default() };
        world.settings = Settings {
            normal_maps: loading.normal_maps,
            texture_memory: loading.texture_memory,
            ..Settings::default()
        }
        .over(settings);
        let cache = &loading.cache;
        Self {
            world,
            mesh_requests: MeshRequests::default(),
            model_requests: Vec::new(),
            unused_meshes: Vec::new(),
            rules: RuleSet::default(),
            rule_cache: HashMap::new(),
            height_fields: Vec::new(),
            fonts: HashMap::new(),
            glyph_count: 0,
            counted_glyphs: HashSet::new(),
            mtl_cache: MtlCache::default(),
            instancers: Vec::new(),
            instance_count: 0,
            images: TextureRequests::default(),
            adjustments: BTreeMap::new(),
            textures: HashMap::new(),
            ambiguous_bump_maps: Vec::new(),
            sky: None,
            cache,
            warnings,
        }
    }

    /// Loads all queued meshes, models, height fields and textures, and finishes the world.
    fn read_files(mut self) -> Result<World, Diagnostic> {
        self.read_meshes()?;
        self.read_models()?;
        self.make_height_fields()?;
        for mesh in self.unused_meshes {
            self.world.meshes.remove(mesh);
        }
        self.warnings.extend(self.adjustments.into_values().filter_map(|(_, unused)| unused));
        let textures = self.images.load(self.world.settings.texture_memory(), self.cache, self.warnings)?;
        for (index, strength) in self.ambiguous_bump_maps {
            let material = &mut self.world.materials[index];
            if textures[material.map(Input::Bump).texture as usize].as_ref().is_some_and(images::looks_like_normal_map)
            {
                material.maps.swap(Input::Normal as usize, Input::Bump as usize);
                material.normal_strength = strength;
            }
        }
        for material in self.world.materials.values_mut() {
            for input in Input::ALL {
                if let Some(None) = textures.get(material.map(input).texture as usize) {
                    crate::materials::remove_map(material, input);
                }
            }
        }
        for texture in textures {
            self.world.textures.insert(texture.unwrap_or_else(|| images::constant(splat(1.0))));
        }
        if let Some(recipe) = self.sky {
            let Ok(image) = self.cache.get_or_load(format!("{recipe:?}"), &[], |_| Ok::<_, Infallible>(recipe.image()));
            self.world.set_generated_sky(recipe, image);
        }
        Ok(self.world)
    }
}
