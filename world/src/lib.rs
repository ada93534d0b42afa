//! Internal to tandem: the scene graph, the files that it is read from, and its commit to flat buffers.

mod animation;
mod arena;
mod assemble;
mod asset;
mod commit;
pub mod document;
mod edit;
mod figures;
mod files;
mod finder;
mod graph;
pub mod images;
pub mod lamps;
pub mod lettering;
pub mod limits;
pub mod lut;
pub mod materials;
mod measure;
pub mod memory;
mod mesh;
mod obj;
pub mod outline;
mod placement;
mod problem;
mod scene_file;
pub mod shapes;
pub mod skies;
mod specks;
pub mod store;
pub mod style;
mod subdivide;
mod text;
mod view;

pub use animation::debris::Burst;
pub use arena::Handle;
pub use assemble::{Placing, starting_scene};
pub use commit::{Heirlooms, Showing, Upgrade};
pub use edit::{Control, EditError, Form};
pub use measure::Summary;
pub use mesh::{Surfaces, smooth_normals};
pub use placement::Placement;
pub use problem::Problem;
pub use scene_file::Device;
pub use store::Store;
pub use view::{Aim, DEFAULT_FOV, View};

use animation::Motion;
use animation::camera::CameraPath;
use arena::Arena;
use commit::Changes;
use graph::{Body, Graph};
use lamps::Lamp;
use mesh::Mesh;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::SkyLook;
use tandem_kernels::material::Material;
use tandem_kernels::math::splat;
use tandem_tiles::TextureData;
use view::Viewpoint;

/// The indices of the materials that every world starts with.
pub const PLAIN: u32 = 0;
pub const VERTEX_COLORED: u32 = 1;
const BUILT_IN_MATERIALS: u32 = 2;

pub struct World {
    pub settings: Settings,
    pub style: style::Style,
    /// As it was when it was first needed.
    first_radius: OnceLock<f32>,
    /// The first that there is of these three is the camera. The last is what to frame, and whether head on.
    camera_path: Option<CameraPath>,
    view: Option<Viewpoint>,
    framed: OnceLock<(Aabb, bool)>,
    lens: Option<view::Lens>,
    bookmarks: Vec<(String, Viewpoint)>,
    /// Empty unless it was loaded for an editor.
    pub outline: outline::Outline,
    graph: Graph,
    meshes: Arena<Mesh>,
    figures: Vec<figures::Figure>,
    /// The nodes that show one.
    landscapes: Vec<Handle>,
    origin: nalgebra::Vector3<f64>,
    /// The meshes that all quads share, by their numbers of cells.
    quads: HashMap<[u32; 2], u32>,
    materials: Arena<Material>,
    textures: Arena<TextureData>,
    has_mipmaps: bool,
    lamps: Arena<Lamp>,
    sky: SkyLook,
    /// Nothing else knows the sky's texture, so it goes when the sky does. It may have been made from `sky_recipe`.
    sky_is_private: bool,
    sky_recipe: Option<skies::Recipe>,
    named_nodes: HashMap<String, Handle>,
    named_materials: HashMap<String, Handle>,
    /// By node.
    motions: BTreeMap<u32, Motion>,
    /// The meshes that all instanced texts share.
    glyph_meshes: HashMap<lettering::GlyphKey, u32>,
    /// By node.
    instanced_texts: HashMap<u32, specks::glyphs::InstancedText>,
    time: f64,
    changes: Changes,
    /// In bytes, if it is not the system's.
    memory_limit: Option<u64>,
    is_for_bake: bool,
    input_files: BTreeSet<PathBuf>,
}

/// How the scene asks to be drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub size: [u32; 2],
    pub spp: Option<u32>,
    pub bounces: u32,
    pub device: Device,
    pub fps: f64,
    /// In seconds.
    pub shutter: f64,
    pub is_guided: bool,
    /// These two are as they were while it was loaded.
    pub has_relief: bool,
    pub texture_memory: u32,
}

/// What is to hold while files are read, whatever the scene says.
#[derive(Clone, Default)]
pub struct Loading {
    /// Whether normal and bump maps are read.
    pub relief: Option<bool>,
    /// In MiB.
    pub texture_memory: Option<u32>,
    /// In bytes, for the whole scene. The default is what the process may have.
    pub memory_limit: Option<u64>,
    /// Bytes of that limit that another scene holds meanwhile.
    pub memory_in_use: u64,
    /// A bake's checkpoint has UVs for each face. So for a bake, shards keep the faces that version 1 gave them.
    pub is_for_bake: bool,
    pub store: Arc<Store>,
}

impl Loading {
    fn run(&self, path: &Path, load: impl FnOnce() -> Result<World, Problem>) -> Result<World, Problem> {
        let world = self.store.load(path, self.memory_limit, self.memory_in_use, load)?;
        Ok(World { memory_limit: self.memory_limit, input_files: self.store.input_files(), ..world })
    }
}

/// In the folder of a bake.
pub const BAKED_SCENE: &str = "baked.ron";

/// The folder of a bake stands for its scene.
pub fn scene_at(path: PathBuf) -> PathBuf {
    Some(path.join(BAKED_SCENE)).filter(|scene| scene.is_file()).unwrap_or(path)
}

pub fn model_extensions() -> impl Iterator<Item = &'static str> {
    asset::MESHES.into_iter().chain(asset::MODELS)
}

impl Default for World {
    fn default() -> Self {
        let mut materials = Arena::default();
        materials.insert(materials::usual(false));
        materials.insert(materials::usual(true));
        Self {
            settings: Settings {
                size: [1280, 720],
                spp: None,
                bounces: 8,
                device: Device::Auto,
                fps: 24.0,
                shutter: 0.0,
                is_guided: true,
                has_relief: true,
                texture_memory: 4096,
            },
            style: style::Style::default(),
            first_radius: OnceLock::new(),
            camera_path: None,
            view: None,
            framed: OnceLock::new(),
            lens: None,
            bookmarks: Vec::new(),
            outline: outline::Outline::default(),
            graph: Graph::default(),
            meshes: Arena::default(),
            figures: Vec::new(),
            landscapes: Vec::new(),
            origin: nalgebra::Vector3::zeros(),
            quads: HashMap::new(),
            materials,
            textures: Arena::default(),
            has_mipmaps: false,
            lamps: Arena::default(),
            sky: SkyLook { color: splat(0.0), texture: NONE, rotation: 0.0 },
            sky_is_private: false,
            sky_recipe: None,
            named_nodes: HashMap::new(),
            named_materials: HashMap::new(),
            motions: BTreeMap::new(),
            glyph_meshes: HashMap::new(),
            instanced_texts: HashMap::new(),
            time: 0.0,
            changes: Changes::default(),
            memory_limit: None,
            is_for_bake: false,
            input_files: BTreeSet::new(),
        }
    }
}

impl World {
    /// Reads a `.ron` scene, or a model, which it lights. Faults that have a sensible default go into `warnings`.
    pub fn load(path: &Path, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        Self::load_with(path, &Loading::default(), warnings)
    }

    pub fn load_with(path: &Path, loading: &Loading, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        match files::extension(path).as_str() {
            "ron" => {
                loading.store.memory.reset(loading.memory_limit, loading.memory_in_use);
                Self::parse_with(path, &text::read(path, &loading.store.memory)?, loading, warnings)
            }
            kind if model_extensions().any(|it| it == kind) => {
                loading.run(path, || assemble::model(path, loading, warnings))
            }
            _ if path.is_dir() => {
                Err(Problem::in_file(path, format!("is a folder, and has no {BAKED_SCENE} from a bake")))
            }
            _ if !path.exists() => Err(Problem::in_file(path, "no such file")),
            _ => Err(Problem::in_file(
                path,
                "not a kind of file that tandem opens: expected a .ron scene, or an .obj, .gltf, .glb, .fbx, .ply or .stl model",
            )),
        }
    }

    /// Reads a scene as if `text` were in the file `path`.
    pub fn parse(path: &Path, text: &str, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        Self::parse_with(path, text, &Loading::default(), warnings)
    }

    pub fn parse_with(
        path: &Path,
        text: &str,
        loading: &Loading,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        // Parsing recurses for each level of nodes, and the caller's stack may be small.
        let parser = std::thread::Builder::new().stack_size(64 << 20);
        std::thread::scope(|scope| {
            match parser.spawn_scoped(scope, || loading.run(path, || assemble::scene(path, text, loading, warnings))) {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => Err(Problem::in_file(path, format!("cannot start a thread to read it: {error}"))),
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
            .or_else(|| self.view?.view(&self.graph))
            .unwrap_or_else(|| {
                let (bounds, head_on) = *self.framed.get_or_init(|| (self.bounds_to_view(), self.has_emitters()));
                View::framing(bounds, size, head_on)
            });
        self.lens.map_or(view, |lens| lens.fitted_to(view))
    }

    /// The scene's own, and then its models' cameras, at the present time.
    pub fn bookmarks(&self) -> impl Iterator<Item = (&str, View)> {
        self.bookmarks.iter().filter_map(|(name, viewpoint)| Some((name.as_str(), viewpoint.view(&self.graph)?)))
    }

    pub fn bookmark(&self, name: &str) -> Option<View> {
        self.bookmarks().find(|(own, _)| *own == name).map(|(_, view)| view)
    }

    /// Makes that bookmark the camera, and says whether there is one.
    pub fn use_bookmark(&mut self, name: &str) -> bool {
        let found = self.bookmarks.iter().find(|(own, _)| own == name).map(|&(_, viewpoint)| viewpoint);
        found.inspect(|_| (self.view, self.camera_path, self.lens) = (found, None, None)).is_some()
    }

    /// The times of the camera's first and last keys.
    pub fn camera_keys(&self) -> Option<[f64; 2]> {
        self.camera_path.as_ref().map(|path| [path.position.timing.first, path.position.timing.last])
    }

    /// A view from within, for a building that [`World::view`] shows only the outside of.
    pub fn view_from_inside(&self) -> View {
        View::inside(self.bounds_to_view())
    }

    /// Of nodes and of materials, each by its index.
    pub fn names(&self) -> [BTreeMap<u32, &str>; 2] {
        [&self.named_nodes, &self.named_materials].map(|named| {
            let in_order = BTreeMap::from_iter(named.iter().map(|(name, handle)| (name.as_str(), handle.index)));
            in_order.into_iter().map(|(name, index)| (index, name)).collect()
        })
    }

    fn quad_mesh(&mut self, cells: [u32; 2]) -> u32 {
        *self.quads.entry(cells).or_insert_with(|| self.meshes.insert(Mesh::new(shapes::grid(cells, PLAIN))).index)
    }

    /// What each node shows, and the map from that shape to the world.
    fn shown_bodies(&self) -> impl Iterator<Item = (Body, Placement)> {
        let placed = self.graph.nodes.values().filter(|node| node.is_shown).filter_map(|node| node.placed_body());
        placed.filter(|(_, map)| map.inverse().is_some())
    }

    /// Of the materials that a body shows.
    fn material_indices<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = u32> {
        let own: &[u32] = match body.shape {
            Shape::Mesh(mesh) if body.material == NONE => &self.meshes[mesh].materials,
            Shape::Figure(figure) => &self.figures[figure as usize].materials,
            _ => &[],
        };
        own.iter().copied().chain((body.material != NONE).then_some(body.material))
    }

    fn materials_of<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = &'a Material> {
        self.material_indices(body).map(|index| &self.materials[index])
    }

    fn has_emitters(&self) -> bool {
        self.graph.nodes.values().flat_map(|node| &node.body).any(|body| self.materials_of(body).any(Material::emits))
    }
}
