//! Importers. Each reads a model into the same form, an [`Asset`].

mod fbx;
mod gltf;
pub(crate) mod obj;
mod ply;
mod stl;
pub(crate) mod tmesh;
mod uv_sets;

use crate::images::{ImageSource, Role};
use crate::{AssetCache, Diagnostic, files};
use nalgebra::Vector3;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_world::Affine;
use tandem_world::animation::NodeAnimation;
use tandem_world::animation::channels::{Channel, Trs};
use tandem_world::description::Range;
use tandem_world::description::material::VertexAlpha;
use tandem_world::description::{Input, LightDesc, MaterialDesc, ShapeDesc, SkyDesc, TextureBinding};
use tandem_world::geometry::points::{self, Point};
use tandem_world::geometry::{MeshBuilder, SourceMesh};
use tandem_world::limits::{self, is_within_limits};
use tandem_world::memory::{Cost, MemoryBudget};
use tandem_world::view::{DEFAULT_FOV, Frustum, Projection};

/// Formats that hold a single mesh.
pub const MESH_EXTENSIONS: [&str; 4] = ["obj", "ply", "stl", "tmesh"];
/// Formats that hold a node hierarchy.
pub const MODEL_EXTENSIONS: [&str; 3] = ["gltf", "glb", "fbx"];

/// Anything from one mesh to a whole scene. Every index is in range, and every number is within the limits.
#[derive(Clone, Default)]
pub struct Asset {
    /// Triangles index `materials`, and the materials' texture maps index `images`.
    pub meshes: Vec<SourceMesh>,
    pub materials: Vec<AssetMaterial>,
    /// How many at the end of `materials` the importer has made up, so that users are not told of them.
    pub unlisted_materials: usize,
    pub images: Vec<(ImageSource, Role)>,
    /// Encoded images embedded in the file, keyed by their index in it.
    embedded: HashMap<usize, Arc<[u8]>>,
    /// Parents come before their children. Names are unique.
    pub nodes: Vec<Node>,
    pub clips: Vec<Clip>,
    /// The names of the variants of its materials.
    pub variants: Vec<String>,
    /// A uniform or procedural sky, which is used unless a scene file sets its own.
    pub sky: Option<SkyDesc>,
    /// Other files that were read, such as glTF buffers.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
    /// Files and warnings that concern only the materials, and so count only if one of those is used.
    pub material_files: Vec<PathBuf>,
    pub material_warnings: Vec<Diagnostic>,
}

/// A scene may replace a model's material, so what is wrong with one is reported only if it is used.
#[derive(Clone)]
pub struct AssetMaterial {
    /// `None` stands for faces that have no material, and cannot be replaced by name.
    pub name: Option<String>,
    /// `None` if the file does not define it.
    pub desc: Result<Option<MaterialDesc>, Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Set if its bump map may really be a normal map, to the strength that it then has.
    pub bump_as_normal_strength: Option<f32>,
}

impl AssetMaterial {
    pub fn new(name: impl Into<String>, desc: MaterialDesc) -> Self {
        Self { name: Some(name.into()), desc: Ok(Some(desc)), warnings: Vec::new(), bump_as_normal_strength: None }
    }
}

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub parent: Option<usize>,
    pub pose: Trs,
    /// Used instead of `pose`, unless the node is animated.
    pub matrix: Option<Affine>,
    pub is_hidden: bool,
    pub mesh: Option<usize>,
    /// A quad, a plane or an analytic shape in place of a mesh, and the index of its material.
    pub shape: Option<(ShapeDesc, usize)>,
    /// Each skin joint's node index and inverse bind matrix.
    pub joints: Arc<[(usize, Affine)]>,
    /// If the skin also follows this node: its transform from the asset's first node when the skin was bound.
    pub bind_transform: Option<Affine>,
    /// One weight for each of the mesh's morph targets.
    pub weights: Vec<f32>,
    pub light: Option<LightDesc>,
    pub camera: Option<Camera>,
}

/// A model's camera, which looks along its node's −Z.
#[derive(Clone, Copy)]
pub struct Camera {
    /// Vertical, in degrees.
    pub fov: f64,
    pub aspect: Option<f64>,
    pub frustum: Frustum,
}

impl Camera {
    pub fn orthographic([width, height]: [f64; 2], near: f64) -> Self {
        let frustum =
            Frustum { projection: Projection::Orthographic, height: Some(height), near, ..Frustum::default() };
        Self { fov: DEFAULT_FOV, aspect: Some(width / height), frustum }
    }

    pub fn is_valid(&self) -> bool {
        let has_size = self.frustum.height.is_none_or(|height| Range::SPAN.check(height).is_ok());
        self.fov > 0.0 && self.fov < 180.0 && has_size && Range::NON_NEGATIVE.check(self.frustum.near).is_ok()
    }
}

impl Node {
    /// Whether the node has a skin or morph targets.
    pub fn is_deformed(&self) -> bool {
        !self.joints.is_empty() || !self.weights.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Property {
    Position,
    Rotation,
    Scale,
    Visibility,
    /// Morph target weights, starting at this target.
    Weights(usize),
}

#[derive(Clone)]
pub struct Clip {
    pub name: String,
    /// It lasts this long, or until its last key if that is later.
    pub duration: f64,
    pub channels: Vec<(usize, Property, Arc<Channel>)>,
}

/// Peak memory for reading a PLY, STL or `.tmesh` file, as a multiple of its size.
pub const MESH_FILE_MEMORY_FACTOR: u64 = 6;

/// Reads the models of one load, from any number of threads.
pub(crate) struct Importer<'a> {
    cache: &'a AssetCache,
    mtl_cache: obj::MtlCache,
    /// If not, an MTL's normal and bump maps are skipped, along with whatever is wrong with them.
    reads_normal_maps: bool,
}

impl<'a> Importer<'a> {
    pub fn new(cache: &'a AssetCache, reads_normal_maps: bool) -> Self {
        Self { cache, mtl_cache: obj::MtlCache::default(), reads_normal_maps }
    }

    /// A model that has no such `variant` of its materials gets its default ones.
    pub fn read(&self, path: &Path, variant: Option<&str>) -> Result<Arc<Asset>, Diagnostic> {
        let cache = self.cache;
        let extension = files::extension(path);
        if extension == "obj" {
            // It caches only its geometry, so that a change to an MTL file does not read that again.
            return obj::read(path, self).map(Arc::new);
        }
        cache.get_or_load(format!("{path:?} {variant:?}"), &[path], |other_files| {
            let check_mesh_file = || files::check_memory(path, MESH_FILE_MEMORY_FACTOR, &cache.memory);
            let mut asset = match extension.as_str() {
                "ply" => check_mesh_file().and_then(|()| ply::read(path, cache))?,
                "stl" => check_mesh_file().and_then(|()| stl::read(path))?,
                "tmesh" => check_mesh_file().and_then(|()| tmesh::read(path))?,
                "fbx" => fbx::read(path, cache)?,
                _ => gltf::read(path, cache, variant)?,
            };
            make_names_unique(asset.nodes.iter_mut().map(|node| &mut node.name), "node");
            make_names_unique(asset.materials.iter_mut().flat_map(|material| &mut material.name), "material");
            make_names_unique(asset.clips.iter_mut().map(|clip| &mut clip.name), "clip");
            asset.drop_meshes_without_area();
            other_files.clone_from(&asset.files);
            Ok(Arc::new(asset))
        })
    }
}

/// Appends its index to each name that is empty or already taken.
fn make_names_unique<'a>(names: impl Iterator<Item = &'a mut String>, kind: &str) {
    let mut taken = HashSet::new();
    for (index, name) in names.enumerate() {
        while name.is_empty() || !taken.insert(name.clone()) {
            *name = format!("{} {index}", if name.is_empty() { kind } else { name.as_str() });
        }
    }
}

impl Asset {
    /// Wraps a single mesh. It has a material for each of `textures`, or else one, and they are named after the file.
    fn from_mesh(path: &Path, mesh: SourceMesh, textures: Vec<Option<ImageSource>>) -> Result<Self, Diagnostic> {
        if mesh.geometry.triangles.is_empty() && mesh.degenerate_triangles == 0 {
            return Err(Diagnostic::in_file(path, "the model has no faces and no points"));
        }
        let mut plain =
            if mesh.geometry.colors.is_empty() { MaterialDesc::grey() } else { MaterialDesc::vertex_colored() };
        plain.vertex_alpha = (!mesh.geometry.alphas.is_empty()).then_some(VertexAlpha::Blend);
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut asset = Self { meshes: vec![mesh], ..Self::default() };
        for image in if textures.is_empty() { vec![None] } else { textures } {
            // A scan's vertex colours are a coarser copy of its texture.
            let material = image.map_or(plain.clone(), |image| {
                MaterialDesc::grey().with_texture(Input::Color, Some(asset.add_image(image, Role::Color)))
            });
            asset.materials.push(AssetMaterial::new(name.clone(), material));
        }
        Ok(asset)
    }

    /// Removes each flat mesh that its node flattens along another axis, to a line, unless that scale is animated.
    fn drop_meshes_without_area(&mut self) {
        let channels = self.clips.iter().flat_map(|clip| &clip.channels);
        let scaled =
            HashSet::<_>::from_iter(channels.filter(|channel| channel.1 == Property::Scale).map(|channel| channel.0));
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let (Some(mesh), Some(flattened)) = (node.mesh, node.pose.flattened_axis()) else { continue };
            let vertices = &self.meshes[mesh].geometry.vertices;
            let is_flat_along =
                |axis: usize| vertices.iter().all(|vertex| vertex.position[axis] == vertices[0].position[axis]);
            if !scaled.contains(&index)
                && !node.is_deformed()
                && (0..3).any(|axis| axis != flattened && is_flat_along(axis))
            {
                node.mesh = None;
            }
        }
    }

    /// Memory for the asset and its meshes, which all instances share.
    pub fn cost(&self) -> Cost {
        let mut cost = Cost::array(&self.nodes) + Cost::materials(self.materials.len());
        for mesh in &self.meshes {
            cost += mesh.geometry.cost() + Cost::array(&mesh.influences);
            cost = mesh.morph_targets.iter().fold(cost, |cost, target| cost + Cost::array(target));
        }
        self.embedded.values().fold(cost, |cost, bytes| cost + Cost::array(bytes))
    }

    /// Additional memory for each instance of the model.
    pub fn instance_cost(&self) -> Cost {
        let animated = self.clips.iter().flat_map(|clip| &clip.channels).map(|&(node, ..)| node);
        let mut cost = Cost::nodes(self.nodes.len()) + NodeAnimation::cost(HashSet::<_>::from_iter(animated).len());
        for node in &self.nodes {
            cost += Cost::array(node.name.as_bytes()) + Cost::lights(node.light.iter().len());
            if node.is_deformed()
                && let Some(mesh) = node.mesh
            {
                let geometry = &self.meshes[mesh].geometry;
                cost += Cost::animated_mesh(geometry.triangles.len(), geometry.vertices.len());
                cost += NodeAnimation::cost(1) + Cost::array(&node.joints) + Cost::array(&node.weights);
            }
        }
        cost
    }

    fn warn(&mut self, path: &Path, message: String) {
        const MAX_WARNINGS: usize = 32;
        let is_last = self.warnings.len() == MAX_WARNINGS;
        let warning = Diagnostic::in_file(path, message);
        if self.warnings.len() <= MAX_WARNINGS && !self.warnings.contains(&warning) {
            let warning =
                if is_last { warning.with_message("there are more warnings, which are not shown") } else { warning };
            self.warnings.push(warning);
        }
    }

    /// Adds an image, and returns its default mapping.
    fn add_image(&mut self, image: ImageSource, role: Role) -> TextureBinding {
        self.images.push((image, role));
        TextureBinding::new(self.images.len() as u32 - 1)
    }
}

/// The mesh for a file that has only points, which are relative to `origin`.
fn point_cloud(mut points: Vec<Point>, origin: Vector3<f64>, memory: &MemoryBudget) -> Result<SourceMesh, String> {
    if origin != Vector3::zeros() {
        // Scanners write 0 0 0 where they found nothing.
        points.retain(|point| point.position != -origin.cast());
    }
    memory.check(points::cost(points.len()).resident, format_args!("this cloud of {} points", points.len()))?;
    let mut mesh = MeshBuilder::default();
    mesh.origin = origin;
    mesh.add_points(points, 0)?;
    Ok(mesh.finish())
}

/// Corrects the spot half-angles, in degrees, that Blender exports. It writes `inner = outer * (1 - blend)`, but
/// renders `cos(inner) = lerp(cos(outer), 1, blend)`.
fn blender_spot_angles([inner, outer]: [f64; 2]) -> [f64; 2] {
    let blend = 1.0 - inner / outer.max(1e-9);
    let cos_outer = outer.to_radians().cos();
    [(cos_outer + blend * (1.0 - cos_outer)).min(1.0).acos().to_degrees().min(outer), outer]
}

/// Clamps to `[0, 1]`. NaN becomes 0.
fn saturate(value: f32) -> f32 {
    clamp_non_negative(value).min(1.0)
}

/// Clamps to `[0, limits::MAGNITUDE]`. NaN becomes 0.
fn clamp_non_negative(value: f32) -> f32 {
    if value > 0.0 { value.min(limits::MAGNITUDE as f32) } else { 0.0 }
}
