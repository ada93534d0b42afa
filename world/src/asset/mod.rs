//! Loads models into a common form: glTF and FBX with their hierarchies, PLY and STL as a single mesh. OBJ has its own
//! module.

mod fbx;
mod gltf;
mod mesh;
mod ply;
mod stl;

pub use mesh::{AssetMesh, MeshBuilder};

use crate::animation::channels::{Channel, Trs};
use crate::images::{ImageSource, Role};
use crate::memory::Cost;
use crate::{Affine, AssetCache, Diagnostic, files, limits};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::light::LightKind;
use tandem_kernels::material::Material;

/// Formats that hold a single mesh.
pub const MESH_EXTENSIONS: [&str; 3] = ["obj", "ply", "stl"];
/// Formats that hold a node hierarchy.
pub const MODEL_EXTENSIONS: [&str; 3] = ["gltf", "glb", "fbx"];

/// A loaded model. Every index is in range, and every number is within the limits.
#[derive(Default)]
pub struct Asset {
    /// Triangles index `materials`, and the materials' texture maps index `images`.
    pub meshes: Vec<AssetMesh>,
    pub materials: Vec<(String, Material)>,
    pub images: Vec<(ImageSource, Role)>,
    /// Encoded images embedded in the file, keyed by their index in it.
    embedded: HashMap<usize, Arc<[u8]>>,
    /// Parents come before their children. Names are unique.
    pub nodes: Vec<Node>,
    pub clips: Vec<Clip>,
    /// Other files that were read, such as glTF buffers.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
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
    /// Each skin joint's node index and inverse bind matrix.
    pub joints: Arc<[(usize, Affine)]>,
    /// One weight for each of the mesh's morph targets.
    pub weights: Vec<f32>,
    pub light: Option<LightKind>,
    /// Vertical field of view in degrees, and aspect ratio. The camera looks along −Z.
    pub camera: Option<(f64, Option<f64>)>,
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
    /// Morph target weights, starting at this target.
    Weights(usize),
}

pub struct Clip {
    pub name: String,
    pub channels: Vec<(usize, Property, Arc<Channel>)>,
}

/// Peak memory for reading a PLY or STL file, as a multiple of its size.
pub const MESH_FILE_MEMORY_FACTOR: u64 = 6;

pub fn read(path: &Path, cache: &AssetCache) -> Result<Asset, Diagnostic> {
    let check_mesh_file = || files::check_memory(path, MESH_FILE_MEMORY_FACTOR, &cache.memory);
    let mut asset = match files::extension(path).as_str() {
        "ply" => check_mesh_file().and_then(|()| ply::read(path, &cache.resolver))?,
        "stl" => check_mesh_file().and_then(|()| stl::read(path))?,
        "fbx" => fbx::read(path, cache)?,
        _ => gltf::read(path, cache)?,
    };
    make_names_unique(asset.nodes.iter_mut().map(|node| &mut node.name), "node");
    make_names_unique(asset.materials.iter_mut().map(|(name, _)| name), "material");
    make_names_unique(asset.clips.iter_mut().map(|clip| &mut clip.name), "clip");
    Ok(asset)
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
    /// Wraps a single mesh, with one default material named after the file.
    fn from_mesh(path: &Path, mesh: AssetMesh) -> Result<Self, Diagnostic> {
        if mesh.geometry.triangles.is_empty() && mesh.degenerate_triangles == 0 {
            return Err(Diagnostic::in_file(path, "the model has no faces; points and lines are not drawn"));
        }
        let material = crate::materials::default_material(!mesh.geometry.colors.is_empty());
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { meshes: vec![mesh], materials: vec![(name, material)], ..Self::default() })
    }

    /// Memory for the asset and its meshes, which all instances share.
    pub fn cost(&self) -> Cost {
        let mut cost = Cost::array(&self.nodes) + Cost::materials(self.materials.len());
        for mesh in &self.meshes {
            cost = cost + Cost::geometry(&mesh.geometry) + Cost::array(&mesh.influences);
            cost = mesh.morph_targets.iter().fold(cost, |cost, target| cost + Cost::array(target));
        }
        self.embedded.values().fold(cost, |cost, bytes| cost + Cost::array(bytes))
    }

    /// Additional memory for each instance of the model.
    pub fn instance_cost(&self) -> Cost {
        let animated = self.clips.iter().flat_map(|clip| &clip.channels).map(|&(node, ..)| node);
        let mut cost = Cost::nodes(self.nodes.len()) + Cost::animations(HashSet::<_>::from_iter(animated).len());
        for node in &self.nodes {
            cost = cost + Cost::array(node.name.as_bytes()) + Cost::lights(node.light.iter().len());
            if node.is_deformed()
                && let Some(mesh) = node.mesh
            {
                let surfaces = &self.meshes[mesh].geometry;
                cost = cost + Cost::animated_mesh(surfaces.triangles.len(), surfaces.vertices.len());
                cost = cost + Cost::animations(1) + Cost::array(&node.joints) + Cost::array(&node.weights);
            }
        }
        cost
    }

    fn warn(&mut self, path: &Path, message: String) {
        const MAX_WARNINGS: usize = 32;
        let warning = Diagnostic::in_file(path, message);
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn add_image(&mut self, image: ImageSource, role: Role) -> u32 {
        self.images.push((image, role));
        self.images.len() as u32 - 1
    }
}

/// Corrects the spot half-angles, in degrees, that Blender exports. It writes `inner = outer * (1 - blend)`, but
/// renders `cos(inner) = lerp(cos(outer), 1, blend)`.
fn blender_spot_angles([inner, outer]: [f64; 2]) -> [f64; 2] {
    let blend = 1.0 - inner / outer.max(1e-9);
    let cos_outer = outer.to_radians().cos();
    [(cos_outer + blend * (1.0 - cos_outer)).min(1.0).acos().to_degrees().min(outer), outer]
}

fn is_within_limits(value: &f32) -> bool {
    value.abs() <= limits::MAGNITUDE as f32
}

/// Clamps to `[0, 1]`. NaN becomes 0.
fn saturate(value: f32) -> f32 {
    clamp_non_negative(value).min(1.0)
}

/// Clamps to `[0, limits::MAGNITUDE]`. NaN becomes 0.
fn clamp_non_negative(value: f32) -> f32 {
    if value > 0.0 { value.min(limits::MAGNITUDE as f32) } else { 0.0 }
}
