//! glTF 2.0. The `gltf` crate parses it. Its readers trust a file's indices and lengths, so those are looked up here.

mod animations;
mod buffers;
mod materials;
mod meshes;
mod nodes;

use super::Asset;
use crate::problem::quoted;
use crate::{Problem, Store, files, text};
use gltf::json::{self, Index, Root};
use serde_json::Value;
use std::borrow::Cow;
use std::path::Path;

/// Those that are read, and those that a picture can do without. An extension that is required must be among them.
const KNOWN: [&str; 13] = [
    "EXT_mesh_gpu_instancing",
    "KHR_lights_punctual",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    "KHR_xmp_json_ld",
];

type Outcome<T = ()> = Result<T, String>;

struct Reader<'a> {
    path: &'a Path,
    store: &'a Store,
    root: &'a Root,
    buffers: buffers::Buffers<'a>,
    /// The version of Blender's exporter, if that wrote it.
    blender: Option<[u32; 2]>,
    asset: Asset,
}

/// What an extension of something says, or null.
macro_rules! extension {
    ($owner:expr, $name:expr) => {
        $owner.extensions.as_ref().and_then(|all| all.others.get($name)).unwrap_or(&serde_json::Value::Null)
    };
}
use extension;

fn get<'a, T>(list: &'a [T], index: Index<T>, kind: &str) -> Outcome<&'a T> {
    list.get(index.value()).ok_or_else(|| format!("there is no {kind} {index}"))
}

fn number(value: &Value, usual: f32) -> f32 {
    value.as_f64().map(|number| number as f32).filter(super::is_sound).unwrap_or(usual)
}

fn numbers<const N: usize>(value: &Value, usual: f32) -> [f32; N] {
    std::array::from_fn(|at| number(&value[at], usual))
}

fn valid<T: Copy>(checked: &json::validation::Checked<T>, what: &str) -> Outcome<T> {
    if let json::validation::Checked::Valid(value) = checked { Ok(*value) } else { Err(format!("unknown {what}")) }
}

/// What a parsed JSON object takes at most.
const BYTES_PER_OBJECT: usize = 512;

pub fn read(path: &Path, store: &Store) -> Result<Asset, Problem> {
    files::check_memory(path, 2, &store.memory)?;
    let (bytes, fault) = (files::read(path)?, |why: String| Problem::in_file(path, why));
    let (text, blob) = match bytes.first_chunk::<12>() {
        // The crate takes 12 from this length unchecked.
        Some(&[b'g', b'l', b'T', b'F', .., 0..12, 0, 0, 0]) => return Err(fault("its header gives no length".into())),
        Some([b'g', b'l', b'T', b'F', ..]) => {
            let glb = gltf::Glb::from_slice(&bytes).map_err(|error| fault(format!("broken .glb: {error}")))?;
            (text::decode(path, glb.json.into())?, glb.bin)
        }
        _ => (text::decode(path, bytes.clone())?, None::<Cow<_>>),
    };
    let held = bytes.len() + 2 * text.len() + BYTES_PER_OBJECT * text.matches('{').count();
    store.memory.check(held as u64, "this model").map_err(fault)?;
    let root = parse(path, &text, blob.is_some())?;
    for uri in root.images.iter().filter_map(|image| image.uri.as_deref()).filter(|uri| !uri.starts_with("data:")) {
        // This records it as an input, even if no material reads it.
        buffers::find_file(path, uri, &store.finder);
    }
    let generator = root.asset.generator.as_deref().unwrap_or_default();
    let version = generator
        .strip_prefix("Khronos glTF Blender I/O v")
        .map(|version| version.split('.').map_while(|it| it.parse().ok()));
    let blender = version.and_then(|mut parts| Some([parts.next()?, parts.next()?]));
    let mut asset = Asset::default();
    for name in root.extensions_used.iter().filter(|name| !KNOWN.contains(&name.as_str())) {
        asset.warn(path, format!("the extension {} is ignored", quoted(name)));
    }
    let buffers = buffers::Buffers::read(path, &root, blob, &mut asset.files, store, held as u64)?;
    let mut reader = Reader { path, store, root: &root, buffers, blender, asset };
    reader.read_all().map_err(fault)?;
    Ok(reader.asset)
}

/// What it needs is looked at first, since an unknown version or extension may well break the rest.
fn parse(path: &Path, text: &str, is_binary: bool) -> Result<Root, Problem> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Needs {
        asset: Value,
        #[serde(default)]
        extensions_required: Vec<String>,
    }
    let broken = |error: serde_json::Error| Problem {
        line: (!is_binary).then_some(error.line()),
        ..Problem::in_file(path, format!("not valid glTF: {error}"))
    };
    let needs: Needs = serde_json::from_str(text).map_err(broken)?;
    if !needs.asset["version"].as_str().is_some_and(|version| version.starts_with('2')) {
        return Err(Problem::in_file(
            path,
            format!("is of glTF version {}, and only 2 is read", needs.asset["version"]),
        ));
    }
    if let Some(name) = needs.extensions_required.iter().find(|name| !KNOWN.contains(&name.as_str())) {
        return Err(Problem::in_file(
            path,
            format!("needs the extension {}, which is not supported; export it without", quoted(name)),
        ));
    }
    serde_json::from_str(text).map_err(broken)
}

impl Reader<'_> {
    fn read_all(&mut self) -> Outcome {
        let mut finishes = Vec::new();
        for (index, material) in self.root.materials.iter().chain([&materials::unspecified()]).enumerate() {
            finishes.push(self.add_material(material).map_err(|why| format!("material {index}: {why}"))?);
        }
        for (index, mesh) in self.root.meshes.iter().enumerate() {
            self.add_mesh(mesh, &finishes).map_err(|why| format!("mesh {index}: {why}"))?;
        }
        let places = self.add_nodes()?;
        for (index, animation) in self.root.animations.iter().enumerate() {
            self.add_clip(animation, &places).map_err(|why| format!("animation {index}: {why}"))?;
        }
        Ok(())
    }

    fn warn(&mut self, message: impl Into<String>) {
        self.asset.warn(self.path, message.into());
    }
}
