//! FBX reader, built on ufbx, which converts to metres with +Y up.

mod animations;
mod caches;
mod deformers;
mod materials;
mod meshes;
mod nodes;
mod textures;

use super::uv_sets::UvSets;
use super::{Asset, Clip};
use crate::{AssetCache, Diagnostic, files, text_file};
use nalgebra::{Matrix3, Vector3};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use tandem_world::memory::Bytes;
use tandem_world::{Affine, limits};
use textures::UvSetRef;

const BINARY_MAGIC: &[u8] = b"Kaydara FBX Binary";
/// ufbx may allocate `BASE_MEMORY_LIMIT + MEMORY_PER_FILE_BYTE * file size` bytes for a file.
const BASE_MEMORY_LIMIT: usize = 256 << 20;
const MEMORY_PER_FILE_BYTE: usize = 200;

fn vector(vector: ufbx::Vec3) -> Vector3<f64> {
    Vector3::new(vector.x, vector.y, vector.z)
}

fn triple(vector: ufbx::Vec3) -> [f32; 3] {
    [vector.x, vector.y, vector.z].map(|number| number as f32)
}

fn quaternion(rotation: ufbx::Quat) -> [f32; 4] {
    [rotation.x, rotation.y, rotation.z, rotation.w].map(|number| number as f32)
}

fn affine(m: &ufbx::Matrix) -> Affine {
    let linear = Matrix3::new(m.m00, m.m01, m.m02, m.m10, m.m11, m.m12, m.m20, m.m21, m.m22);
    Affine { linear, position: Vector3::new(m.m03, m.m13, m.m23) }
}

/// What ufbx may allocate, in bytes.
#[derive(Clone, Copy)]
struct MemoryLimit {
    available: u64,
    for_file: usize,
}

impl MemoryLimit {
    /// A third each for ufbx's two allocators and for the asset built from them.
    fn budget(self) -> usize {
        (self.available / 3).max(1) as usize
    }

    fn allocator(self) -> ufbx::AllocatorOpts {
        ufbx::AllocatorOpts { memory_limit: self.for_file.min(self.budget()), ..Default::default() }
    }

    /// Subdivision and tessellation make much from a small file.
    fn refining_allocator(self) -> ufbx::AllocatorOpts {
        ufbx::AllocatorOpts { memory_limit: self.budget() / 2 + 1, ..Default::default() }
    }

    fn describe(self, error: ufbx::Error) -> String {
        if error.type_ != ufbx::ErrorType::MemoryLimit {
            return format!("not valid FBX: {} {}", error.description, error.info()).trim_end().to_string();
        }
        if self.for_file < self.budget() {
            return "it asks for far more memory than its size warrants".into();
        }
        format!("this model needs more than the {} of memory that are left", Bytes(self.available))
    }
}

struct Reader<'a> {
    path: &'a Path,
    cache: &'a AssetCache,
    scene: &'a ufbx::Scene,
    limit: MemoryLimit,
    /// The memory of the meshes and keys so far.
    bytes_used: u64,
    /// Nodes that no animation may show.
    always_hidden: HashSet<u32>,
    /// The times of the frames of each geometry cache, keyed by its mesh's element id.
    cache_times: HashMap<u32, Vec<f64>>,
    /// Indexed like the asset's materials.
    uv_sets: Vec<UvSets<UvSetRef>>,
    asset: Asset,
}

pub fn read(path: &Path, cache: &AssetCache) -> Result<Asset, Diagnostic> {
    files::check_memory(path, 2, &cache.memory)?;
    let file = files::read(path)?;
    let text = if file.starts_with(BINARY_MAGIC) { None } else { text_file::decode(path, &file).ok() };
    let bytes = text.as_deref().map_or(&file[..], str::as_bytes);
    let for_file = BASE_MEMORY_LIMIT + MEMORY_PER_FILE_BYTE * bytes.len();
    let limit = MemoryLimit { available: cache.memory.available(), for_file };
    let axes = ufbx::CoordinateAxes::right_handed_y_up();
    let options = ufbx::LoadOpts {
        temp_allocator: limit.allocator(),
        result_allocator: limit.allocator(),
        file_format: ufbx::FileFormat::Fbx,
        target_axes: axes,
        target_camera_axes: axes,
        target_light_axes: axes,
        target_unit_meters: 1.0,
        space_conversion: ufbx::SpaceConversion::AdjustTransforms,
        geometry_transform_handling: ufbx::GeometryTransformHandling::HelperNodes,
        inherit_mode_handling: ufbx::InheritModeHandling::Compensate,
        use_blender_pbr_material: true,
        clean_skin_weights: true,
        node_depth_limit: limits::NESTING as u32,
        ..Default::default()
    };
    let scene = ufbx::load_memory(bytes, options).map_err(|error| Diagnostic::in_file(path, limit.describe(error)))?;
    let always_hidden = nodes::always_hidden(&scene);
    let mut reader = Reader {
        path,
        cache,
        scene: &scene,
        limit,
        bytes_used: 0,
        always_hidden,
        cache_times: HashMap::new(),
        uv_sets: Vec::new(),
        asset: Asset::default(),
    };
    reader.read_all().map_err(|why| Diagnostic::in_file(path, why))?;
    Ok(reader.asset)
}

impl Reader<'_> {
    fn read_all(&mut self) -> Result<(), String> {
        for texture in &self.scene.textures {
            // Resolving the file records it as an input, even if no material uses it.
            self.find_image(texture);
        }
        self.add_materials();
        self.add_nodes()?;
        if self.scene.anim_stacks.is_empty() && !self.cache_times.is_empty() {
            self.asset.clips.push(Clip { name: "cache".into(), duration: 0.0, channels: self.cache_channels(0.0)? });
        }
        self.scene.anim_stacks.iter().try_for_each(|stack| self.add_clip(stack))
    }

    fn is_from_blender(&self) -> bool {
        matches!(self.scene.metadata.exporter, ufbx::Exporter::BlenderBinary | ufbx::Exporter::BlenderAscii)
    }

    /// Adds to the memory used, and checks the total against the budget.
    fn reserve(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes_used += bytes as u64;
        self.cache.memory.check(self.bytes_used, "this model")
    }

    fn warn(&mut self, message: String) {
        self.asset.warn(self.path, message);
    }
}
