//! Models in any format but OBJ, read into one form: glTF and FBX with their hierarchies, PLY and STL as one mesh.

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

/// The extensions of files that are one mesh, and of those that are a hierarchy.
pub const MESH_EXTENSIONS: [&str; 3] = ["obj", "ply", "stl"];
pub const MODEL_EXTENSIONS: [&str; 3] = ["gltf", "glb", "fbx"];

/// Every index in it is in range, and every number is within the limits.
#[derive(Default)]
pub struct Asset {
    /// Their triangles' materials are indices into `materials`, whose maps' textures are indices into `images`.
    pub meshes: Vec<AssetMesh>,
    pub materials: Vec<(String, Material)>,
    pub images: Vec<(ImageSource, Role)>,
    /// The bytes of the images that are within the file, by their numbers there.
    embedded: HashMap<usize, Arc<[u8]>>,
    /// Parents come first. No two have one name.
    pub nodes: Vec<Node>,
    pub clips: Vec<Clip>,
    /// Read besides its own.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub parent: Option<usize>,
    pub pose: Trs,
    /// Holds instead, if nothing animates it.
    pub matrix: Option<Affine>,
    pub is_hidden: bool,
    pub mesh: Option<usize>,
    /// For each of the part's joints: its node, and the map from the mesh to that node's space.
    pub joints: Arc<[(usize, Affine)]>,
    /// One for each of the part's targets.
    pub weights: Vec<f32>,
    pub light: Option<LightKind>,
    /// The vertical field of view in degrees, and the width over the height. It looks along −Z.
    pub camera: Option<(f64, Option<f64>)>,
}

impl Node {
    /// By a skin or by morph targets.
    pub fn is_deformed(&self) -> bool {
        !self.joints.is_empty() || !self.weights.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Property {
    Position,
    Rotation,
    Scale,
    /// Of the targets from this one on.
    Weights(usize),
}

pub struct Clip {
    pub name: String,
    pub channels: Vec<(usize, Property, Arc<Channel>)>,
}

/// What reading a PLY or STL file takes at most, in times its size.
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

/// One that has no name, or an earlier one's, gets its number as well.
fn make_names_unique<'a>(names: impl Iterator<Item = &'a mut String>, kind: &str) {
    let mut taken = HashSet::new();
    for (index, name) in names.enumerate() {
        while name.is_empty() || !taken.insert(name.clone()) {
            *name = format!("{} {index}", if name.is_empty() { kind } else { name.as_str() });
        }
    }
}

impl Asset {
    /// Of a file that is one mesh, with one material that has the file's name.
    fn from_mesh(path: &Path, mesh: AssetMesh) -> Result<Self, Diagnostic> {
        if mesh.geometry.triangles.is_empty() && mesh.degenerate_triangles == 0 {
            return Err(Diagnostic::in_file(path, "the model has no faces; points and lines are not drawn"));
        }
        let material = crate::materials::default_material(!mesh.geometry.colors.is_empty());
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { meshes: vec![mesh], materials: vec![(name, material)], ..Self::default() })
    }

    /// Of the asset itself and of its meshes, however often it is shown.
    pub fn cost(&self) -> Cost {
        let mut cost = Cost::array(&self.nodes) + Cost::materials(self.materials.len());
        for mesh in &self.meshes {
            cost = cost + Cost::geometry(&mesh.geometry) + Cost::array(&mesh.influences);
            cost = mesh.morph_targets.iter().fold(cost, |cost, target| cost + Cost::array(target));
        }
        self.embedded.values().fold(cost, |cost, bytes| cost + Cost::array(bytes))
    }

    /// Of each further node of a scene that shows it.
    pub fn instance_cost(&self) -> Cost {
        let animated = self.clips.iter().flat_map(|clip| &clip.channels).map(|&(node, ..)| node);
        let mut cost = Cost::nodes(self.nodes.len()) + Cost::animations(HashSet::<_>::from_iter(animated).len());
        for node in &self.nodes {
            cost = cost + Cost::array(node.name.as_bytes()) + Cost::lights(node.light.iter().len());
            if let Some(mesh) = node.mesh.filter(|_| node.is_deformed()) {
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

/// The half-angles, in degrees, of the spot that Blender has written so. Its blend is a share of the cosines, not the angles.
fn blender_spot_angles([inner, outer]: [f64; 2]) -> [f64; 2] {
    let (blend, cos_outer) = (1.0 - inner / outer.max(1e-9), outer.to_radians().cos());
    [(cos_outer + blend * (1.0 - cos_outer)).min(1.0).acos().to_degrees().min(outer), outer]
}

fn is_within_limits(value: &f32) -> bool {
    value.abs() <= limits::MAGNITUDE as f32
}

/// From 0 to 1, whatever the file says.
fn saturate(value: f32) -> f32 {
    clamp_non_negative(value).min(1.0)
}

fn clamp_non_negative(value: f32) -> f32 {
    if value > 0.0 { value.min(limits::MAGNITUDE as f32) } else { 0.0 }
}
