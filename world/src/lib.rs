//! Internal to tandem: the scene graph, the files that it is read from, and its commit to flat buffers.

mod affine;
mod animation;
mod arena;
mod assemble;
mod asset;
pub mod asset_cache;
mod commit;
mod diagnostic;
pub mod document;
mod edit;
mod files;
mod graph;
pub mod images;
mod instancer;
pub mod limits;
pub mod lut;
pub mod materials;
mod measure;
pub mod memory;
mod mesh;
mod obj;
pub mod outline;
mod path_resolver;
mod procedural;
pub mod punctual;
mod scene_file;
pub mod settings;
pub mod shapes;
pub mod skies;
mod subdivide;
pub mod text;
mod text_file;
mod view;

pub use affine::Affine;
pub use animation::debris::FractureParams;
pub use arena::Handle;
pub use assemble::{ImportOptions, starting_scene};
pub use asset_cache::AssetCache;
pub use commit::{BvhCache, BvhUpgrade, InstanceOwner};
pub use diagnostic::Diagnostic;
pub use edit::{EditError, Playback, ShapeDesc};
pub use measure::Summary;
pub use mesh::{MeshGeometry, smooth_normals};
pub use scene_file::Device;
pub use view::{CameraParams, DEFAULT_FOV, View};

use animation::NodeAnimation;
use animation::camera::CameraPath;
use arena::Arena;
use commit::CommitState;
use graph::{Renderable, SceneGraph};
use mesh::Mesh;
use punctual::PunctualLight;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::SkySettings;
use tandem_kernels::material::Material;
use tandem_kernels::math::splat;
use tandem_tiles::TextureData;
use view::CameraSource;

/// The indices of the materials that every world starts with.
pub const DEFAULT_MATERIAL: u32 = 0;
pub const VERTEX_COLOR_MATERIAL: u32 = 1;
const BUILT_IN_MATERIALS: u32 = 2;

pub struct World {
    pub settings: RenderSettings,
    pub overrides: settings::SettingsOverride,
    /// As it was when it was first needed.
    initial_radius: OnceLock<f32>,
    /// The first that there is of these three is the camera. The last is what to frame, and whether head on.
    camera_path: Option<CameraPath>,
    camera: Option<CameraSource>,
    auto_framing: OnceLock<(Aabb, bool)>,
    lens_override: Option<view::LensOverride>,
    bookmarks: Vec<(String, CameraSource)>,
    /// Empty unless it was loaded for an editor.
    pub outline: outline::Outline,
    graph: SceneGraph,
    meshes: Arena<Mesh>,
    procedurals: Vec<procedural::ProceduralShape>,
    /// The nodes that show one.
    terrains: Vec<Handle>,
    origin: nalgebra::Vector3<f64>,
    /// The meshes that all quads share, by their numbers of cells.
    quad_meshes: HashMap<[u32; 2], u32>,
    materials: Arena<Material>,
    textures: Arena<TextureData>,
    has_mipmaps: bool,
    punctual_lights: Arena<PunctualLight>,
    sky: SkySettings,
    /// Nothing else knows the sky's texture, so it goes when the sky does. It may have been made from `procedural_sky`.
    owns_sky_texture: bool,
    procedural_sky: Option<skies::ProceduralSky>,
    named_nodes: HashMap<String, Handle>,
    named_materials: HashMap<String, Handle>,
    /// By node.
    animations: BTreeMap<u32, NodeAnimation>,
    /// The meshes that all instanced texts share.
    glyph_meshes: HashMap<text::GlyphKey, u32>,
    /// By node.
    instanced_texts: HashMap<u32, instancer::glyphs::InstancedText>,
    time: f64,
    commit_state: CommitState,
    /// In bytes, if it is not the system's.
    memory_limit: Option<u64>,
    is_for_bake: bool,
    input_files: BTreeSet<PathBuf>,
}

/// How the scene asks to be drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RenderSettings {
    pub size: [u32; 2],
    pub spp: Option<u32>,
    pub bounces: u32,
    pub device: Device,
    pub fps: f64,
    /// In seconds.
    pub shutter: f64,
    pub uses_guiding: bool,
    /// These two are as they were while it was loaded.
    pub uses_normal_maps: bool,
    pub texture_memory: u32,
}

/// What is to hold while files are read, whatever the scene says.
#[derive(Clone, Default)]
pub struct LoadOptions {
    /// Whether normal and bump maps are read.
    pub normal_maps: Option<bool>,
    /// In MiB.
    pub texture_memory: Option<u32>,
    /// In bytes, for the whole scene. The default is what the process may have.
    pub memory_limit: Option<u64>,
    /// Bytes of that limit that another scene holds meanwhile.
    pub memory_in_use: u64,
    /// A bake's checkpoint has UVs for each face. So for a bake, shards keep the faces that version 1 gave them.
    pub is_for_bake: bool,
    pub cache: Arc<AssetCache>,
}

impl LoadOptions {
    fn run(&self, path: &Path, load: impl FnOnce() -> Result<World, Diagnostic>) -> Result<World, Diagnostic> {
        let world = self.cache.load(path, self.memory_limit, self.memory_in_use, load)?;
        Ok(World { memory_limit: self.memory_limit, input_files: self.cache.input_files(), ..world })
    }
}

/// In the folder of a bake.
pub const BAKED_SCENE: &str = "baked.ron";

/// The folder of a bake stands for its scene.
pub fn resolve_scene_path(path: PathBuf) -> PathBuf {
    Some(path.join(BAKED_SCENE)).filter(|scene| scene.is_file()).unwrap_or(path)
}

pub fn model_extensions() -> impl Iterator<Item = &'static str> {
    asset::MESH_EXTENSIONS.into_iter().chain(asset::MODEL_EXTENSIONS)
}

impl Default for World {
    fn default() -> Self {
        let mut materials = Arena::default();
        materials.insert(materials::default_material(false));
        materials.insert(materials::default_material(true));
        Self {
            settings: RenderSettings {
                size: [1280, 720],
                spp: None,
                bounces: 8,
                device: Device::Auto,
                fps: 24.0,
                shutter: 0.0,
                uses_guiding: true,
                uses_normal_maps: true,
                texture_memory: 4096,
            },
            overrides: settings::SettingsOverride::default(),
            initial_radius: OnceLock::new(),
            camera_path: None,
            camera: None,
            auto_framing: OnceLock::new(),
            lens_override: None,
            bookmarks: Vec::new(),
            outline: outline::Outline::default(),
            graph: SceneGraph::default(),
            meshes: Arena::default(),
            procedurals: Vec::new(),
            terrains: Vec::new(),
            origin: nalgebra::Vector3::zeros(),
            quad_meshes: HashMap::new(),
            materials,
            textures: Arena::default(),
            has_mipmaps: false,
            punctual_lights: Arena::default(),
            sky: SkySettings { color: splat(0.0), texture: NONE, rotation: 0.0 },
            owns_sky_texture: false,
            procedural_sky: None,
            named_nodes: HashMap::new(),
            named_materials: HashMap::new(),
            animations: BTreeMap::new(),
            glyph_meshes: HashMap::new(),
            instanced_texts: HashMap::new(),
            time: 0.0,
            commit_state: CommitState::default(),
            memory_limit: None,
            is_for_bake: false,
            input_files: BTreeSet::new(),
        }
    }
}

impl World {
    /// Reads a `.ron` scene, or a model, which it lights. Faults that have a sensible default go into `warnings`.
    pub fn load(path: &Path, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        Self::load_with(path, &LoadOptions::default(), warnings)
    }

    pub fn load_with(path: &Path, options: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        match files::extension(path).as_str() {
            "ron" => {
                options.cache.memory.reset(options.memory_limit, options.memory_in_use);
                Self::parse_with(path, &text_file::read(path, &options.cache.memory)?, options, warnings)
            }
            kind if model_extensions().any(|it| it == kind) => {
                options.run(path, || assemble::model(path, options, warnings))
            }
            _ if path.is_dir() => {
                Err(Diagnostic::in_file(path, format!("is a folder, and has no {BAKED_SCENE} from a bake")))
            }
            _ if !path.exists() => Err(Diagnostic::in_file(path, "no such file")),
            _ => Err(Diagnostic::in_file(
                path,
                "not a kind of file that tandem opens: expected a .ron scene, or an .obj, .gltf, .glb, .fbx, .ply or .stl model",
            )),
        }
    }

    /// Reads a scene as if `text` were in the file `path`.
    pub fn parse(path: &Path, text: &str, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        Self::parse_with(path, text, &LoadOptions::default(), warnings)
    }

    pub fn parse_with(
        path: &Path,
        text: &str,
        options: &LoadOptions,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        // Parsing recurses for each level of nodes, and the caller's stack may be small.
        let parser = std::thread::Builder::new().stack_size(64 << 20);
        std::thread::scope(|scope| {
            match parser.spawn_scoped(scope, || options.run(path, || assemble::scene(path, text, options, warnings))) {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => Err(Diagnostic::in_file(path, format!("cannot start a thread to read it: {error}"))),
            }
        })
    }

    /// Absolute paths of the scene's own file and of all that it names, whether or not they were read.
    pub fn input_files(&self) -> &BTreeSet<PathBuf> {
        &self.input_files
    }

    pub fn has_sky_image(&self) -> bool {
        self.sky.texture != NONE
    }

    /// For a file that the caller has read into this world.
    pub fn add_input_file(&mut self, file: &Path) {
        self.input_files.extend(std::path::absolute(file));
    }

    /// The scene's camera at the present time, or else one that frames, in a picture of this size, what was there
    /// when this was first asked.
    pub fn view(&self, size: [u32; 2]) -> View {
        let view = self
            .camera_path
            .as_ref()
            .and_then(|path| path.view(self.time))
            .or_else(|| self.camera?.view(&self.graph))
            .unwrap_or_else(|| {
                let (bounds, head_on) = *self.auto_framing.get_or_init(|| (self.framing_bounds(), self.has_emitters()));
                View::framing(bounds, size, head_on)
            });
        self.lens_override.map_or(view, |lens| lens.apply(view))
    }

    /// The scene's own, and then its models' cameras, at the present time.
    pub fn bookmarks(&self) -> impl Iterator<Item = (&str, View)> {
        self.bookmarks.iter().filter_map(|(name, source)| Some((name.as_str(), source.view(&self.graph)?)))
    }

    pub fn bookmark(&self, name: &str) -> Option<View> {
        self.bookmarks().find(|(bookmark_name, _)| *bookmark_name == name).map(|(_, view)| view)
    }

    /// Makes that bookmark the camera, and says whether there is one.
    pub fn use_bookmark(&mut self, name: &str) -> bool {
        let found = self.bookmarks.iter().find(|(bookmark_name, _)| bookmark_name == name).map(|&(_, source)| source);
        found.inspect(|_| (self.camera, self.camera_path, self.lens_override) = (found, None, None)).is_some()
    }

    /// The times of the camera's first and last keys.
    pub fn camera_key_range(&self) -> Option<[f64; 2]> {
        self.camera_path.as_ref().map(|path| [path.position.timing.first, path.position.timing.last])
    }

    /// A view from within, for a building that [`World::view`] shows only the outside of.
    pub fn view_from_inside(&self) -> View {
        View::inside(self.framing_bounds())
    }

    /// Of nodes and of materials, each by its index.
    pub fn names(&self) -> [BTreeMap<u32, &str>; 2] {
        [&self.named_nodes, &self.named_materials].map(|named| {
            let by_name = BTreeMap::from_iter(named.iter().map(|(name, handle)| (name.as_str(), handle.index)));
            by_name.into_iter().map(|(name, index)| (index, name)).collect()
        })
    }

    fn quad_mesh(&mut self, cells: [u32; 2]) -> u32 {
        *self
            .quad_meshes
            .entry(cells)
            .or_insert_with(|| self.meshes.insert(Mesh::new(shapes::grid(cells, DEFAULT_MATERIAL))).index)
    }

    /// What each node shows, and the map from that shape to the world.
    fn shown_renderables(&self) -> impl Iterator<Item = (Renderable, Affine)> {
        let renderables =
            self.graph.nodes.values().filter(|node| node.is_shown).filter_map(|node| node.placed_renderable());
        renderables.filter(|(_, to_world)| to_world.inverse_linear().is_some())
    }

    /// Of the materials that a body shows.
    fn material_indices<'a>(&'a self, renderable: &'a Renderable) -> impl Iterator<Item = u32> {
        let shape_materials: &[u32] = match renderable.shape {
            Shape::Mesh(mesh) if renderable.material == NONE => &self.meshes[mesh].materials,
            Shape::Procedural(procedural) => &self.procedurals[procedural as usize].materials,
            _ => &[],
        };
        shape_materials.iter().copied().chain((renderable.material != NONE).then_some(renderable.material))
    }

    fn materials_of<'a>(&'a self, renderable: &'a Renderable) -> impl Iterator<Item = &'a Material> {
        self.material_indices(renderable).map(|index| &self.materials[index])
    }

    fn has_emitters(&self) -> bool {
        self.graph
            .nodes
            .values()
            .flat_map(|node| &node.renderable)
            .any(|renderable| self.materials_of(renderable).any(Material::emits))
    }
}
