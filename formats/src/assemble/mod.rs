//! Builds a [`World`] from a scene file or a standalone model.

mod animation;
mod default_camera;
mod default_lighting;
mod grids;
mod hierarchy;
mod instancers;
mod lights;
mod live;
mod materials;
mod meshes;
mod nodes;
mod procedural;
mod shader_graphs;
mod shapes;
mod standalone;
mod uv_coverage;

use crate::asset::Importer;
use crate::images::{self, TextureRequests};
use crate::scene_file::{LineIndex, Source};
use crate::{AssetCache, Diagnostic, LoadOptions};
use materials::fix_texture;
use meshes::MeshRequests;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_world::description::{Input, MaterialDesc, SkyDesc};
use tandem_world::geometry::text::GlyphKey;
use tandem_world::math::splat;
use tandem_world::outline::TextureFixup;
use tandem_world::procedural::ProceduralShape;
use tandem_world::procedural::grammar::RuleSet;
use tandem_world::settings::Settings;
use tandem_world::view::CameraSource;
use tandem_world::{World, skies};

pub use live::{NeedsReload, apply_changes, apply_edit};
pub use standalone::{ImportOptions, from_asset, model, starting_scene, unlit_model};

/// A world under construction. Files and costly geometry are queued until `read_files`, so that a scene over the memory
/// budget is rejected before much work is done.
struct WorldBuilder<'a> {
    world: World,
    mesh_requests: MeshRequests,
    model_requests: Vec<hierarchy::ModelRequest>,
    unused_meshes: Vec<u32>,
    rules: RuleSet,
    /// Expanded rules, keyed by rule index and depth.
    rule_cache: HashMap<(usize, u32), ProceduralShape>,
    height_fields: Vec<procedural::PendingHeightField>,
    fonts: HashMap<PathBuf, Arc<[u8]>>,
    ies_textures: HashMap<PathBuf, u32>,
    grid_textures: HashMap<String, u32>,
    /// Keyed by the graph's address and its use.
    graph_textures: HashMap<(usize, u32), u32>,
    pending_graphs: Vec<shader_graphs::PendingGraph>,
    memory_limit: Option<u64>,
    /// Total glyphs in all text shapes so far.
    glyph_count: usize,
    /// Glyphs whose shared meshes have been charged to the memory budget.
    counted_glyphs: HashSet<GlyphKey>,
    importer: Importer<'a>,
    /// The warnings about assets' materials so far. Models that share an MTL file all have its warnings.
    material_warnings: HashSet<Diagnostic>,
    instancers: Vec<instancers::Instancer>,
    /// Total scattered copies and mosaic tiles so far.
    instance_count: u64,
    images: TextureRequests,
    /// `Adjusted` materials by name.
    adjustments: BTreeMap<String, materials::PendingAdjustment>,
    /// The first model's material of each name that an `Adjusted` is a copy of, once it has been read.
    copied_materials: HashMap<String, Option<MaterialDesc>>,
    /// The scene's materials that it has not referred to so far, and where each is defined.
    unused_materials: RefCell<BTreeMap<String, Diagnostic>>,
    textures: HashMap<String, materials::NamedTexture>,
    /// MTL materials whose bump map may really be a normal map, and the strength to use if it is.
    ambiguous_bump_maps: Vec<(u32, f32)>,
    /// The sky, and the index that its environment map will have if that is loaded from files.
    sky: Option<(SkyDesc, Option<u32>)>,
    sky_background: Option<u32>,
    cache: &'a AssetCache,
    warnings: &'a mut Vec<Diagnostic>,
}

/// Builds the world that the scene file `text` describes.
pub fn scene(
    path: &Path,
    text: &str,
    options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<World, Diagnostic> {
    let source = Source { path, text, lines: &LineIndex::of(text), cache: &options.cache };
    let scene = source.scene()?;
    let settings = source.settings(&scene.render, scene.film.as_ref())?;
    let mut builder = WorldBuilder::new(&settings, options, warnings);
    if let Some(camera) = &scene.camera {
        let setup = animation::CameraSetup::new(source.parse(camera)?).map_err(|why| source.error(camera, why))?;
        setup.install(&mut builder.world);
    }
    for (name, located) in &scene.bookmarks.0 {
        let view = animation::static_view(source.parse(located)?).map_err(|why| source.error(located, why))?;
        builder.world.bookmarks.push((name.clone(), CameraSource::Fixed(view)));
    }
    for (name, texture) in &scene.textures.0 {
        builder.add_texture(source, name, texture)?;
    }
    if let Some(sky) = &scene.sky {
        builder.set_sky(source, sky)?;
    }
    for (name, material) in &scene.materials.0 {
        builder.add_material(source, name, material)?;
    }
    builder.add_rules(source, &scene.rules)?;
    builder.world.outline.material_uses.has_rules_or_landscapes = !scene.rules.0.is_empty();
    let file_nodes = builder.add_nodes(source, &scene.nodes)?;
    builder.world.outline.file_node_count = file_nodes.len() as u32;
    builder.add_lights(source, None, &scene.lights)?;
    let instancers = std::mem::take(&mut builder.instancers);
    let mut world = builder.read_files(path)?;
    instancers::instantiate(&mut world, instancers)?;
    world.check_limits(file_nodes.len() as u32, &options.cache.memory).map_err(|(node, why)| {
        // A model's nodes come after the scene's and have no line, so report the nearest ancestor that has one.
        let mut ancestors = std::iter::successors(Some(node), |&node| world.graph.nodes[node].parent);
        match ancestors.find_map(|node| file_nodes.get(node as usize)?.shape.as_ref()) {
            Some(shape) => source.error(shape, why),
            None => Diagnostic::in_file(path, why),
        }
    })?;
    world.generate_tangents();
    let animated = Vec::from_iter((0..).zip(file_nodes).filter(|(_, node)| animation::is_animated(node)));
    animation::reserve_memory(&world, source, &animated)?;
    for (index, node) in animated {
        animation::add_animation(&mut world, source, index, node, &options.cache)?;
    }
    world.set_time(0.0);
    world.choose_home();
    if !world.animations.is_empty() {
        // Fix the automatic framing now, so that it does not depend on which frame is rendered first.
        world.view([1, 1]);
    }
    if world.scene_lights.is_empty() && scene.sky.is_none() && !world.has_emitters() {
        warnings.push(Diagnostic::in_file(path, "the scene has no sky, light or emissive material, so it is black"));
    }
    Ok(world)
}

impl<'a> WorldBuilder<'a> {
    fn new(settings: &Settings, options: &'a LoadOptions, warnings: &'a mut Vec<Diagnostic>) -> Self {
        let mut world = World::default();
        world.is_for_bake = options.is_for_bake;
        world.variant.clone_from(&options.variant);
        let from_options = Settings {
            normal_maps: options.normal_maps,
            texture_memory: options.texture_memory,
            ..Settings::default()
        };
        world.settings = from_options.over(settings);
        let cache = &options.cache;
        let importer = Importer::new(cache, world.settings.normal_maps());
        Self {
            world,
            mesh_requests: MeshRequests::default(),
            model_requests: Vec::new(),
            unused_meshes: Vec::new(),
            rules: RuleSet::default(),
            rule_cache: HashMap::new(),
            height_fields: Vec::new(),
            fonts: HashMap::new(),
            ies_textures: HashMap::new(),
            grid_textures: HashMap::new(),
            graph_textures: HashMap::new(),
            pending_graphs: Vec::new(),
            memory_limit: options.memory_limit,
            glyph_count: 0,
            counted_glyphs: HashSet::new(),
            importer,
            material_warnings: HashSet::new(),
            instancers: Vec::new(),
            instance_count: 0,
            images: TextureRequests::default(),
            adjustments: BTreeMap::new(),
            copied_materials: HashMap::new(),
            unused_materials: RefCell::default(),
            textures: HashMap::new(),
            ambiguous_bump_maps: Vec::new(),
            sky: None,
            sky_background: None,
            cache,
            warnings,
        }
    }

    /// Loads all queued meshes, models, height fields and textures, and finishes the world.
    fn read_files(mut self, path: &Path) -> Result<World, Diagnostic> {
        self.read_meshes()?;
        self.read_models(path)?;
        self.make_height_fields()?;
        self.finish_adjustments();
        self.warn_of_unmatched_materials();
        for mesh in self.unused_meshes {
            self.world.meshes.remove(mesh);
        }
        let udims = self.images.udims();
        let textures = self.images.load(self.world.settings.texture_memory(), self.cache, self.warnings)?;
        for (index, strength) in self.ambiguous_bump_maps {
            if let Some(bump) = self.world.materials[index].texture(Input::Bump)
                && textures[bump.texture as usize].as_ref().is_some_and(images::looks_like_normal_map)
            {
                fix_texture(&mut self.world, index, TextureFixup::BumpIsNormalMap { strength });
            }
        }
        for index in 0..self.world.materials.slot_count() {
            let bindings = self.world.materials[index].textures();
            let missing = bindings.filter(|(_, binding)| textures[binding.texture as usize].is_none());
            for input in Vec::from_iter(missing.map(|(input, _)| input)) {
                fix_texture(&mut self.world, index, TextureFixup::Missing(input));
            }
        }
        // A white texture keeps the index of one that is missing, which a light's profile may refer to.
        let or_white = |texture: Option<_>| texture.unwrap_or_else(|| images::constant(splat(1.0)));
        let mut textures = Vec::from_iter(textures.into_iter().map(or_white));
        for graph in self.pending_graphs {
            graph.finish(&mut textures, self.cache)?;
        }
        for texture in textures {
            self.world.textures.insert(texture);
        }
        self.warnings.extend(uv_coverage::warnings(&self.world, &udims, path));
        self.warnings.extend(shader_graphs::opacity_warnings(&self.world, path));
        match self.sky {
            Some((sky, Some(texture))) => self.world.set_sky_with_own_texture(sky, texture),
            Some((sky, None)) => {
                let generate = |_: &mut _| Ok::<_, Infallible>(skies::generate(&sky));
                match self.cache.get_or_load(format!("{sky:?}"), &[], generate) {
                    Ok(Some(image)) => self.world.set_sky_with_image(sky, image),
                    Ok(None) => self.world.set_sky(sky),
                }
            }
            None => {}
        }
        self.world.sky_background = self.sky_background;
        Ok(self.world)
    }
}
