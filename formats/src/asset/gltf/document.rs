//! Parses a glTF file's JSON, and checks its version and extensions.

use crate::Diagnostic;
use crate::diagnostic::quoted;
use gltf::json::Root;
use serde::Deserialize;
use serde_json::{Value, json};
use std::path::Path;

/// Extensions that are supported or safe to ignore. A file that requires any other is rejected.
pub const KNOWN_EXTENSIONS: &[&str] = &[
    "CESIUM_RTC",
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_webp",
    "KHR_animation_pointer",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
    "KHR_texture_basisu",
    "KHR_texture_transform",
    "KHR_xmp",
    "KHR_xmp_json_ld",
    "MSFT_texture_dds",
];

/// What the `gltf` crate does not keep, or rounds to `f32`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Supplement {
    asset: Value,
    #[serde(default)]
    extensions_required: Vec<String>,
    #[serde(default)]
    pub nodes: Vec<PreciseNode>,
    #[serde(default)]
    pub animations: Vec<Animation>,
}

#[derive(Deserialize)]
pub struct PreciseNode {
    pub translation: Option<[f64; 3]>,
    pub matrix: Option<[f64; 16]>,
}

#[derive(Deserialize)]
pub struct Animation {
    pub channels: Vec<Channel>,
}

#[derive(Deserialize)]
pub struct Channel {
    pub target: Target,
}

#[derive(Deserialize)]
pub struct Target {
    pub node: Option<usize>,
    pub path: String,
    #[serde(default)]
    pub extensions: Value,
}

/// The version and the required extensions are checked first, since an unknown one may make the rest fail to parse.
pub fn parse(path: &Path, text: &str, is_binary: bool) -> Result<(Root, Supplement), Diagnostic> {
    #[derive(Deserialize)]
    struct Versioned {
        asset: Value,
    }
    let syntax_error = |error: serde_json::Error| Diagnostic {
        line: Some(error.line()).filter(|&line| line > 0 && !is_binary),
        ..Diagnostic::in_file(path, format!("not valid glTF: {error}"))
    };
    let check_version = |asset: &Value| match &asset["version"] {
        Value::String(version) if version.starts_with('2') => Ok(()),
        version => Err(Diagnostic::in_file(path, format!("is of glTF version {version}, and only 2 is read"))),
    };
    let supplement: Supplement = serde_json::from_str(text).or_else(|error| {
        check_version(&serde_json::from_str::<Versioned>(text).map_err(syntax_error)?.asset)?;
        Err(syntax_error(error))
    })?;
    check_version(&supplement.asset)?;
    if let Some(name) = supplement.extensions_required.iter().find(|name| !KNOWN_EXTENSIONS.contains(&name.as_str())) {
        let why = format!("needs the extension {}, which is not supported; export it without", quoted(name));
        return Err(Diagnostic::in_file(path, why));
    }
    let root = serde_json::from_str(text).or_else(|error| match with_optional_fields(text) {
        Some(completed) => serde_json::from_value(completed),
        None => Err(error),
    });
    Ok((root.map_err(syntax_error)?, supplement))
}

/// Adds the fields that the crate requires and the specification does not. `None` if none was missing.
fn with_optional_fields(text: &str) -> Option<Value> {
    fn list<'a>(owner: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        owner.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
    }
    let mut root: Value = serde_json::from_str(text).ok()?;
    let mut was_incomplete = false;
    let mut complete = |object: Option<&mut Value>, key: &str, default: Value| {
        if let Some(object) = object.and_then(Value::as_object_mut).filter(|object| !object.contains_key(key)) {
            object.insert(key.into(), default);
            was_incomplete = true;
        }
    };
    for scene in list(&mut root, "scenes") {
        complete(Some(scene), "nodes", json!([]));
    }
    for channel in list(&mut root, "animations").flat_map(|animation| list(animation, "channels")) {
        // Targets are read from the supplement, so any node will do.
        complete(channel.get_mut("target"), "node", json!(0));
    }
    was_incomplete.then_some(root)
}
