//! The editable scene, and the commit that flattens it into a snapshot.

mod animate;
mod camera;
mod check;
mod commit;
mod edit;
pub mod glyphs;
mod grid_sequences;
mod in_view;
mod instancers;
mod matte_names;
mod measure;
mod memory;
pub mod outline;
mod own_light;
mod procedural;
mod tangents;

pub use commit::{BvhCache, BvhUpgrade, InstanceOwner, LightGroupSnapshot, light_bounds, light_power};
pub use edit::{EditError, NodeShape, Playback};
pub use grid_sequences::GridSequence;
pub use matte_names::MatteNames;
pub use measure::Summary;
pub use own_light::Illumination;

use crate::Affine;
use crate::animation::NodeAnimation;
use crate::animation::camera::CameraPath;
use crate::arena::{Arena, Handle};
use crate::description::{LightDesc, LightGroup, MaterialDesc, SkyDesc};
use crate::geometry::text::GlyphKey;
use crate::geometry::{DEFAULT_MATERIAL, Mesh, tessellate};
use crate::graph::{OWN_MATERIALS, Renderable, SceneGraph};
use crate::procedural::ProceduralShape;
use crate::settings::Settings;
use crate::view::{CameraSource, LensOverride};
use commit::CommitState;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tandem_bvh::Aabb;
use tandem_kernels::instance::Shape;
use tandem_tiles::TextureData;

/// An editable, animated scene. [`World::commit`] flattens it into an immutable snapshot for rendering.
///
/// A loader fills in the public fields directly. After the first commit, use the editing methods instead: they record
/// what the next commit has to rebuild.
pub struct World {
    /// The layer of settings that the scene asks for.
    pub settings: Settings,
    /// The scene's radius, cached at first use so that it stays fixed while things move.
    initial_radius: OnceLock<f32>,
    /// The active camera is the first that is set of `camera_path`, `camera` and `auto_framing`.
    pub camera_path: Option<CameraPath>,
    pub camera: Option<CameraSource>,
    /// The bounds that the default camera frames, relative to `home`, and whether it faces them head on.
    auto_framing: OnceLock<(Aabb, bool)>,
    pub lens_override: Option<LensOverride>,
    pub bookmarks: Vec<(String, CameraSource)>,
    /// Maps nodes, lights and materials back to the scene file. Empty unless the world was loaded for the editor.
    pub outline: outline::Outline,
    pub graph: SceneGraph,
    pub meshes: Arena<Mesh>,
    procedurals: Arena<ProceduralShape>,
    /// The nodes whose shape is a fractal terrain.
    terrains: Vec<Handle>,
    /// The floating origin that snapshots are relative to.
    origin: nalgebra::Vector3<f64>,
    /// The floating origin's position unless a terrain moves it. It is zero except in a scene at map coordinates.
    home: nalgebra::Vector3<f64>,
    /// The unit meshes shared by all quads, keyed by grid resolution.
    quad_meshes: HashMap<[u32; 2], u32>,
    pub materials: Arena<MaterialDesc>,
    pub textures: Arena<TextureData>,
    has_mipmaps: bool,
    pub scene_lights: Arena<SceneLight>,
    sky: SkyDesc,
    pub sky_light_group: Option<LightGroup>,
    /// The sky's equirectangular environment map, unless it is uniform.
    sky_texture: Option<u32>,
    /// Whether that texture has no other user, and so is removed when the sky is replaced.
    owns_sky_texture: bool,
    /// An image that the camera sees in place of the environment map.
    pub sky_background: Option<u32>,
    /// How far the sky is blurred as a background, in degrees.
    background_blur: f32,
    pub named_nodes: HashMap<String, Handle>,
    /// Keyed by node index. Several nodes may have one name, and a model's nodes are named after their owner too.
    pub node_names: HashMap<u32, String>,
    pub named_materials: HashMap<String, Handle>,
    /// Keyed by node index.
    pub animations: BTreeMap<u32, NodeAnimation>,
    /// The glyph meshes shared by all instanced texts.
    glyph_meshes: HashMap<GlyphKey, u32>,
    /// Keyed by node index.
    instanced_texts: HashMap<u32, glyphs::InstancedText>,
    grid_sequences: grid_sequences::GridSequences,
    time: f64,
    commit_state: CommitState,
    /// In bytes. `None` means the system's limit.
    pub memory_limit: Option<u64>,
    pub is_for_bake: bool,
    /// The variant of its models' materials that it was loaded with, if that overrides the scene file.
    pub variant: Option<String>,
    pub input_files: BTreeSet<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct SceneLight {
    /// The node that the light is attached to, if any. The light inherits its transform and visibility.
    pub node: Option<u32>,
    pub desc: LightDesc,
}

impl Default for World {
    fn default() -> Self {
        let mut materials = Arena::default();
        materials.insert(MaterialDesc::grey());
        materials.insert(MaterialDesc::vertex_colored());
        Self {
            settings: Settings::default(),
            initial_radius: OnceLock::new(),
            camera_path: None,
            camera: None,
            auto_framing: OnceLock::new(),
            lens_override: None,
            bookmarks: Vec::new(),
            outline: outline::Outline::default(),
            graph: SceneGraph::default(),
            meshes: Arena::default(),
            procedurals: Arena::default(),
            terrains: Vec::new(),
            origin: nalgebra::Vector3::zeros(),
            home: nalgebra::Vector3::zeros(),
            quad_meshes: HashMap::new(),
            materials,
            textures: Arena::default(),
            has_mipmaps: false,
            scene_lights: Arena::default(),
            sky: SkyDesc::black(),
            sky_light_group: None,
            sky_texture: None,
            owns_sky_texture: false,
            sky_background: None,
            background_blur: 0.0,
            named_nodes: HashMap::new(),
            node_names: HashMap::new(),
            named_materials: HashMap::new(),
            animations: BTreeMap::new(),
            glyph_meshes: HashMap::new(),
            instanced_texts: HashMap::new(),
            grid_sequences: Default::default(),
            time: 0.0,
            commit_state: CommitState::default(),
            memory_limit: None,
            is_for_bake: false,
            variant: None,
            input_files: BTreeSet::new(),
        }
    }
}

impl World {
    /// Absolute paths of the scene file and of every file that it references, whether or not they were read.
    pub fn input_files(&self) -> &BTreeSet<PathBuf> {
        &self.input_files
    }

    pub fn has_sky_image(&self) -> bool {
        self.sky_texture.is_some()
    }

    /// Records a file that the caller has read into this world.
    pub fn add_input_file(&mut self, file: &Path) {
        if let Ok(absolute) = std::path::absolute(file) {
            self.input_files.insert(absolute);
        }
    }

    /// `[node names, material names]`, each keyed by index.
    pub fn names(&self) -> [BTreeMap<u32, &str>; 2] {
        [&self.named_nodes, &self.named_materials].map(|named| {
            let by_name = BTreeMap::from_iter(named.iter().map(|(name, handle)| (name.as_str(), handle.index)));
            by_name.into_iter().map(|(name, index)| (index, name)).collect()
        })
    }

    /// Adds a visible node. Its renderable must be valid in this world.
    pub fn insert_node(&mut self, parent: Option<u32>, local: Affine, renderable: Option<Renderable>) -> Handle {
        let node = self.graph.add(parent, local, renderable);
        if let Some(Renderable { shape: Shape::Procedural(index), .. }) = renderable
            && self.procedurals[index].is_terrain()
        {
            self.terrains.push(node);
        }
        self.commit_state.invalidate_instances();
        node
    }

    /// The mesh of 1 by 1 that all quads with this many cells share.
    pub fn quad_mesh(&mut self, cells: [u32; 2]) -> u32 {
        *self
            .quad_meshes
            .entry(cells)
            .or_insert_with(|| self.meshes.insert(Mesh::new(tessellate::grid(cells, DEFAULT_MATERIAL))).index)
    }

    /// Each shown node's renderable with its object-to-world transform, skipping those with a degenerate scale.
    pub fn shown_renderables(&self) -> impl Iterator<Item = (Renderable, Affine)> {
        let renderables =
            self.graph.nodes.values().filter(|node| node.is_shown).filter_map(|node| node.placed_renderable());
        renderables.filter(|(_, to_world)| to_world.inverse_linear().is_some())
    }

    /// Indices of the materials that a renderable uses.
    pub fn material_indices<'a>(&'a self, renderable: &'a Renderable) -> impl Iterator<Item = u32> {
        let shape_materials: &[u32] = match renderable.shape {
            Shape::Mesh(mesh) if renderable.material == OWN_MATERIALS => &self.meshes[mesh].materials,
            Shape::Procedural(procedural) => &self.procedurals[procedural].materials,
            _ => &[],
        };
        shape_materials.iter().copied().chain((renderable.material != OWN_MATERIALS).then_some(renderable.material))
    }

    pub fn materials_of<'a>(&'a self, renderable: &'a Renderable) -> impl Iterator<Item = &'a MaterialDesc> {
        self.material_indices(renderable).map(|index| &self.materials[index])
    }

    pub fn has_emitters(&self) -> bool {
        self.graph
            .nodes
            .values()
            .flat_map(|node| &node.renderable)
            .any(|renderable| self.materials_of(renderable).any(MaterialDesc::emits))
    }
}
