//! Models in any format but OBJ, read into one form: glTF and FBX with their hierarchies, PLY and STL as one mesh.

mod fbx;
mod gltf;
mod part;
mod ply;
mod stl;

pub use part::{Builder, Part};

use crate::animation::rig::{Channel, Pose};
use crate::images::{Picture, Role};
use crate::memory::Cost;
use crate::{Placement, Problem, Store, files, limits};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::light::Source;
use tandem_kernels::material::Material;

/// The extensions of files that are one mesh, and of those that are a hierarchy.
pub const MESHES: [&str; 3] = ["obj", "ply", "stl"];
pub const MODELS: [&str; 3] = ["gltf", "glb", "fbx"];

/// Every index in it is in range, and every number is within the limits.
#[derive(Default)]
pub struct Asset {
    /// Their triangles' materials are indices into `materials`, whose maps' textures are indices into `images`.
    pub parts: Vec<Part>,
    pub materials: Vec<(String, Material)>,
    pub images: Vec<(Picture, Role)>,
    /// The bytes of the images that are within the file, by their numbers there.
    embedded: HashMap<usize, Arc<[u8]>>,
    /// Parents come first. No two have one name.
    pub nodes: Vec<Node>,
    pub clips: Vec<Clip>,
    /// Read besides its own.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub parent: Option<usize>,
    pub pose: Pose,
    /// Holds instead, if nothing animates it.
    pub matrix: Option<Placement>,
    pub is_hidden: bool,
    pub part: Option<usize>,
    /// For each of the part's joints: its node, and the map from the mesh to that node's space.
    pub joints: Arc<[(usize, Placement)]>,
    /// One for each of the part's targets.
    pub weights: Vec<f32>,
    pub light: Option<Source>,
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
pub const MESH_FILE_FACTOR: u64 = 6;

pub fn read(path: &Path, store: &Store) -> Result<Asset, Problem> {
    let check_mesh_file = || files::check_memory(path, MESH_FILE_FACTOR, &store.memory);
    let mut asset = match files::extension(path).as_str() {
        "ply" => check_mesh_file().and_then(|()| ply::read(path, &store.finder))?,
        "stl" => check_mesh_file().and_then(|()| stl::read(path))?,
        "fbx" => fbx::read(path, store)?,
        _ => gltf::read(path, store)?,
    };
    name_apart(asset.nodes.iter_mut().map(|node| &mut node.name), "node");
    name_apart(asset.materials.iter_mut().map(|(name, _)| name), "material");
    name_apart(asset.clips.iter_mut().map(|clip| &mut clip.name), "clip");
    Ok(asset)
}

/// One that has no name, or an earlier one's, gets its number as well.
fn name_apart<'a>(names: impl Iterator<Item = &'a mut String>, kind: &str) {
    let mut taken = HashSet::new();
    for (number, name) in names.enumerate() {
        while name.is_empty() || !taken.insert(name.clone()) {
            *name = format!("{} {number}", if name.is_empty() { kind } else { name.as_str() });
        }
    }
}

impl Asset {
    /// Of a file that is one mesh, with one material that has the file's name.
    fn of_part(path: &Path, part: Part) -> Result<Self, Problem> {
        if part.surfaces.triangles.is_empty() && part.degenerate_triangles == 0 {
            return Err(Problem::in_file(path, "the model has no faces; points and lines are not drawn"));
        }
        let material = crate::materials::usual(!part.surfaces.colors.is_empty());
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { parts: vec![part], materials: vec![(name, material)], ..Self::default() })
    }

    /// Of the asset itself and of its meshes, however often it is shown.
    pub fn cost(&self) -> Cost {
        let mut cost = Cost::array(&self.nodes) + Cost::materials(self.materials.len());
        for part in &self.parts {
            cost = cost + Cost::surfaces(&part.surfaces) + Cost::array(&part.influences);
            cost = part.targets.iter().fold(cost, |cost, target| cost + Cost::array(target));
        }
        self.embedded.values().fold(cost, |cost, bytes| cost + Cost::array(bytes))
    }

    /// Of each further node of a scene that shows it.
    pub fn instance_cost(&self) -> Cost {
        let keyed = self.clips.iter().flat_map(|clip| &clip.channels).map(|&(node, ..)| node);
        let mut cost = Cost::nodes(self.nodes.len()) + Cost::motions(HashSet::<_>::from_iter(keyed).len());
        for node in &self.nodes {
            cost = cost + Cost::array(node.name.as_bytes()) + Cost::lights(node.light.iter().len());
            if let Some(part) = node.part.filter(|_| node.is_deformed()) {
                let surfaces = &self.parts[part].surfaces;
                cost = cost + Cost::animated_mesh(surfaces.triangles.len(), surfaces.vertices.len());
                cost = cost + Cost::motions(1) + Cost::array(&node.joints) + Cost::array(&node.weights);
            }
        }
        cost
    }

    fn warn(&mut self, path: &Path, message: String) {
        const MOST: usize = 32;
        let warning = Problem::in_file(path, message);
        if self.warnings.len() < MOST && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn add_image(&mut self, picture: Picture, role: Role) -> u32 {
        self.images.push((picture, role));
        self.images.len() as u32 - 1
    }
}

/// The half-angles, in degrees, of the spot that Blender has written so. Its blend is a share of the cosines, not the angles.
fn blenders_cone([inner, outer]: [f64; 2]) -> [f64; 2] {
    let (blend, edge) = (1.0 - inner / outer.max(1e-9), outer.to_radians().cos());
    [(edge + blend * (1.0 - edge)).min(1.0).acos().to_degrees().min(outer), outer]
}

fn is_sound(number: &f32) -> bool {
    number.abs() <= limits::MAGNITUDE as f32
}

/// From 0 to 1, whatever the file says.
fn share(number: f32) -> f32 {
    amount(number).min(1.0)
}

fn amount(number: f32) -> f32 {
    if number > 0.0 { number.min(limits::MAGNITUDE as f32) } else { 0.0 }
}
