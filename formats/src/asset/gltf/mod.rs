//! glTF 2.0 reader. The `gltf` crate parses the JSON, but its accessors trust the file's indices and lengths, so this
//! module does its own checked lookups.

mod animations;
mod buffers;
mod document;
mod draco;
mod layers;
mod materials;
mod meshes;
mod meshopt;
mod nodes;
mod walls;

use super::Asset;
use crate::diagnostic::quoted;
use crate::{AssetCache, Diagnostic, files, text_file};
use document::{KNOWN_EXTENSIONS, Supplement};
use gltf::json::{self, Index, Root};
use serde_json::Value;
use std::borrow::Cow;
use std::path::Path;

type ReadResult<T = ()> = Result<T, String>;

struct Reader<'a> {
    path: &'a Path,
    cache: &'a AssetCache,
    root: &'a Root,
    supplement: &'a Supplement,
    buffers: buffers::Buffers<'a>,
    /// Major and minor version of Blender's exporter, if it wrote the file.
    blender_version: Option<[u32; 2]>,
    /// The index of the chosen variant of the materials.
    variant: Option<u64>,
    asset: Asset,
}

/// The JSON of an object's named extension, or null.
macro_rules! extension {
    ($owner:expr, $name:expr) => {
        $owner.extensions.as_ref().and_then(|all| all.others.get($name)).unwrap_or(&serde_json::Value::Null)
    };
}
use extension;

fn get<'a, T>(list: &'a [T], index: Index<T>, kind: &str) -> ReadResult<&'a T> {
    list.get(index.value()).ok_or_else(|| format!("there is no {kind} {index}"))
}

fn number(value: &Value, default: f32) -> f32 {
    value.as_f64().map(|number| number as f32).filter(super::is_within_limits).unwrap_or(default)
}

fn numbers<const N: usize>(value: &Value, default: f32) -> [f32; N] {
    std::array::from_fn(|index| number(&value[index], default))
}

fn valid<T: Clone>(checked: &json::validation::Checked<T>, what: &str) -> ReadResult<T> {
    if let json::validation::Checked::Valid(value) = checked {
        Ok(value.clone())
    } else {
        Err(format!("unknown {what}"))
    }
}

/// Upper bound on the memory of one parsed JSON object.
const BYTES_PER_OBJECT: usize = 512;

pub fn read(path: &Path, cache: &AssetCache, variant: Option<&str>) -> Result<Asset, Diagnostic> {
    files::check_memory(path, 2, &cache.memory)?;
    let bytes = files::read(path)?;
    let file_error = |why: String| Diagnostic::in_file(path, why);
    let (text, blob) = match bytes.first_chunk::<12>() {
        // The crate subtracts the 12-byte header from this length without checking for underflow.
        Some(&[b'g', b'l', b'T', b'F', .., 0..12, 0, 0, 0]) => {
            return Err(file_error("its header gives no length".into()));
        }
        Some([b'g', b'l', b'T', b'F', ..]) => {
            let glb = gltf::Glb::from_slice(&bytes).map_err(|error| file_error(format!("broken .glb: {error}")))?;
            (text_file::decode(path, &glb.json)?.into_owned().into(), glb.bin)
        }
        _ => (text_file::decode(path, &bytes)?, None::<Cow<_>>),
    };
    let bytes_used = bytes.len() + 2 * text.len() + BYTES_PER_OBJECT * text.matches('{').count();
    cache.memory.check(bytes_used as u64, "this model").map_err(file_error)?;
    let (root, supplement) = document::parse(path, &text, blob.is_some())?;
    for uri in root.images.iter().filter_map(|image| image.uri.as_deref()).filter(|uri| !uri.starts_with("data:")) {
        // Resolving the file records it as an input, even if no material uses it.
        buffers::find_file(path, uri, &cache.resolver);
    }
    let generator = root.asset.generator.as_deref().unwrap_or_default();
    let version = generator
        .strip_prefix("Khronos glTF Blender I/O v")
        .map(|version| version.split('.').map_while(|it| it.parse().ok()));
    let blender_version = version.and_then(|mut parts| Some([parts.next()?, parts.next()?]));
    let mut asset = Asset::default();
    for name in root.extensions_used.iter().filter(|name| !KNOWN_EXTENSIONS.contains(&name.as_str())) {
        asset.warn(path, format!("the extension {} is ignored", quoted(name)));
    }
    let variants = extension!(root, "KHR_materials_variants")["variants"].as_array().into_iter().flatten();
    asset.variants = variants.map(|variant| variant["name"].as_str().unwrap_or_default().into()).collect();
    let variant = asset.variants.iter().position(|name| Some(name.as_str()) == variant).map(|index| index as u64);
    let buffers = buffers::Buffers::read(path, &root, blob, &mut asset.files, cache, bytes_used as u64)?;
    let mut reader =
        Reader { path, cache, root: &root, supplement: &supplement, buffers, blender_version, variant, asset };
    reader.read_all().map_err(file_error)?;
    Ok(reader.asset)
}

impl Reader<'_> {
    fn read_all(&mut self) -> ReadResult {
        let mut requirements = Vec::new();
        for (index, material) in self.root.materials.iter().chain([&materials::default_material()]).enumerate() {
            requirements.push(self.add_material(material).map_err(|why| format!("material {index}: {why}"))?);
        }
        for (index, mesh) in self.root.meshes.iter().enumerate() {
            self.add_mesh(mesh, &requirements).map_err(|why| format!("mesh {index}: {why}"))?;
        }
        self.choose_walls();
        let node_indices = self.add_nodes()?;
        for index in 0..self.root.animations.len() {
            self.add_clip(index, &node_indices).map_err(|why| format!("animation {index}: {why}"))?;
        }
        Ok(())
    }

    fn warn(&mut self, message: impl Into<String>) {
        self.asset.warn(self.path, message.into());
    }
}
