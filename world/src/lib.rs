//! Internal to tandem: the scene graph, its file formats, and the commit that flattens it into a snapshot for the
//! tracers.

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
pub use settings::Device;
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

/// Indices of the built-in materials that every world starts with.
pub const DEFAULT_MATERIAL: u32 = 0;
pub const VERTEX_COLOR_MATERIAL: u32 = 1;
const BUILT_IN_MATERIALS: u32 = 2;

/// An editable, animated scene. [`World::commit`] flattens it into an immutable snapshot for rendering.
pub struct World {
    /// The layer of settings that the scene asks for.
    pub settings: settings::Settings,
    /// The scene's radius, cached at first use so that it stays fixed while things move.
    initial_radius: OnceLock<f32>,
    /// The active camera is the first that is set of `camera_path`, `camera` and `auto_framing`.
    camera_path: Option<CameraPath>,
    camera: Option<CameraSource>,
    /// The bounds that the default camera frames, and whether it faces them head on.
    auto_framing: OnceLock<(Aabb, bool)>,
    lens_override: Option<view::LensOverride>,
    bookmarks: Vec<(String, CameraSource)>,
    /// Maps nodes, lights and materials back to the scene file. Empty unless the world was loaded for the editor.
    pub outline: outline::Outline,
    graph: SceneGraph,
    meshes: Arena<Mesh>,
    procedurals: Vec<procedural::ProceduralShape>,
    /// The nodes whose shape is a fractal terrain.
    terrains: Vec<Handle>,
    /// The floating origin that snapshots are relative to.
    origin: nalgebra::Vector3<f64>,
    /// The unit meshes shared by all quads, keyed by grid resolution.
    quad_meshes: HashMap<[u32; 2], u32>,
    materials: Arena<Material>,
    textures: Arena<TextureData>,
    has_mipmaps: bool,
    punctual_lights: Arena<PunctualLight>,
    sky: SkySettings,
    /// Whether the sky's texture has no other user, and so is removed when the sky is replaced.
    owns_sky_texture: bool,
    /// The parameters that the sky's texture was generated from, if it is procedural.
    procedural_sky: Option<skies::ProceduralSky>,
    named_nodes: HashMap<String, Handle>,
    named_materials: HashMap<String, Handle>,
    /// Keyed by node index.
    animations: BTreeMap<u32, NodeAnimation>,
    /// The glyph meshes shared by all instanced texts.
    glyph_meshes: HashMap<text::GlyphKey, u32>,
    /// Keyed by node index.
    instanced_texts: HashMap<u32, instancer::glyphs::InstancedText>,
    time: f64,
    commit_state: CommitState,
    /// In bytes. `None` means the system's limit.
    memory_limit: Option<u64>,
    is_for_bake: bool,
    input_files: BTreeSet<PathBuf>,
}

/// Options for loading a scene. They override the scene file's own settings.
#[derive(Clone, Default)]
pub struct LoadOptions {
    /// Whether normal and bump maps are read.
    pub normal_maps: Option<bool>,
    /// Texture budget, in MiB.
    pub texture_memory: Option<u32>,
    /// Memory budget for the whole scene, in bytes. Defaults to what the process may use.
    pub memory_limit: Option<u64>,
    /// Bytes of that budget held by another scene that is still open.
    pub memory_in_use: u64,
    /// Loading for a lightmap bake. Its checkpoint stores UVs per face, so fracture must not merge faces: shards keep
    /// the ones they had in checkpoint version 1.
    pub is_for_bake: bool,
    pub cache: Arc<AssetCache>,
}

impl LoadOptions {
    fn run(&self, path: &Path, load: impl FnOnce() -> Result<World, Diagnostic>) -> Result<World, Diagnostic> {
        let world = self.cache.load(path, self.memory_limit, self.memory_in_use, load)?;
        Ok(World { memory_limit: self.memory_limit, input_files: self.cache.input_files(), ..world })
    }
}

/// Name of the scene file in a bake's output folder.
pub const BAKED_SCENE: &str = "baked.ron";

/// Resolves a bake's output folder to the scene file in it. Any other path is returned unchanged.
pub fn resolve_scene_path(path: PathBuf) -> PathBuf {
    let baked = path.join(BAKED_SCENE);
    if baked.is_file() { baked } else { path }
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
            settings: settings::Settings::default(),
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
    /// Loads a `.ron` scene, or a model file with default lighting. Recoverable errors go into `warnings`.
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

    /// Parses `text` as a scene. `path` is used to resolve relative file names and in diagnostics.
    pub fn parse(path: &Path, text: &str, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        Self::parse_with(path, text, &LoadOptions::default(), warnings)
    }

    pub fn parse_with(
        path: &Path,
        text: &str,
        options: &LoadOptions,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        // The parser recurses once per level of nodes and the caller's stack may be small, so use a thread with a large
        // one.
        let parser = std::thread::Builder::new().stack_size(64 << 20);
        std::thread::scope(|scope| {
            match parser.spawn_scoped(scope, || options.run(path, || assemble::scene(path, text, options, warnings))) {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => Err(Diagnostic::in_file(path, format!("cannot start a thread to read it: {error}"))),
            }
        })
    }

    /// Absolute paths of the scene file and of every file that it references, whether or not they were read.
    pub fn input_files(&self) -> &BTreeSet<PathBuf> {
        &self.input_files
    }

    pub fn has_sky_image(&self) -> bool {
        self.sky.texture != NONE
    }

    /// Records a file that the caller has read into this world.
    pub fn add_input_file(&mut self, file: &Path) {
        if let Ok(absolute) = std::path::absolute(file) {
            self.input_files.insert(absolute);
        }
    }

    /// The scene's camera at the current time. Without one, a default camera for an image of `size`, which frames the
    /// scene's bounds as they were at the first call.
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

    /// The named cameras at the current time: the scene file's bookmarks, then the cameras of its models.
    pub fn bookmarks(&self) -> impl Iterator<Item = (&str, View)> {
        self.bookmarks.iter().filter_map(|(name, source)| Some((name.as_str(), source.view(&self.graph)?)))
    }

    pub fn bookmark(&self, name: &str) -> Option<View> {
        self.bookmarks().find(|(bookmark_name, _)| *bookmark_name == name).map(|(_, view)| view)
    }

    /// Makes the named bookmark the active camera. Returns whether it exists.
    pub fn use_bookmark(&mut self, name: &str) -> bool {
        let found = self.bookmarks.iter().find(|(bookmark_name, _)| bookmark_name == name).map(|&(_, source)| source);
        if found.is_some() {
            self.camera = found;
            self.camera_path = None;
            self.lens_override = None;
        }
        found.is_some()
    }

    /// The times of the camera's first and last keyframes.
    pub fn camera_key_range(&self) -> Option<[f64; 2]> {
        self.camera_path.as_ref().map(|path| [path.position.timing.first, path.position.timing.last])
    }

    /// An interior view, for a building that [`World::view`] would show only from outside.
    pub fn view_from_inside(&self) -> View {
        View::inside(self.framing_bounds())
    }

    /// `[node names, material names]`, each keyed by index.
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

    /// Each shown node's renderable with its object-to-world transform, skipping those with a degenerate scale.
    fn shown_renderables(&self) -> impl Iterator<Item = (Renderable, Affine)> {
        let renderables =
            self.graph.nodes.values().filter(|node| node.is_shown).filter_map(|node| node.placed_renderable());
        renderables.filter(|(_, to_world)| to_world.inverse_linear().is_some())
    }

    /// Indices of the materials that a renderable uses.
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
