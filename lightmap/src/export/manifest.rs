//! Records which files in a folder a bake wrote. Only those may be replaced or removed.

use super::probes::{self, PROBES_FILE};
use super::{MODEL_FILE, NOTICE, SKY_FILE, is_baked_name};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use tandem_formats::BAKED_SCENE;
use twox_hash::XxHash64;

pub const MANIFEST_FILE: &str = "baked.json";
const FILES_KEY: &str = "written_by_tandem_bake";

/// Maps each file name to the content hashes that a bake may have left there. There are two while a file is being
/// replaced.
#[derive(Clone, Default)]
pub struct Manifest(BTreeMap<String, BTreeSet<String>>);

fn hash(name: &str, bytes: &[u8]) -> String {
    let hash = if name == BAKED_SCENE {
        // Version control may change a text file's line endings.
        XxHash64::oneshot(0, &Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != b'\r')))
    } else {
        XxHash64::oneshot(0, bytes)
    };
    format!("{hash:016x}")
}

fn read_file(path: &Path) -> Option<Vec<u8>> {
    tandem_formats::document::read(path).ok()
}

impl Manifest {
    pub fn of_file(name: &str, bytes: &[u8]) -> Self {
        Self([(name.into(), [hash(name, bytes)].into())].into())
    }

    /// `None` if the folder has a file with the manifest's name that is not a manifest.
    pub fn read(folder: &Path) -> Option<Self> {
        let path = folder.join(MANIFEST_FILE);
        if path.symlink_metadata().is_err() {
            return Some(Self::infer(folder));
        }
        let mut json: Value = serde_json::from_slice(&read_file(&path)?).ok()?;
        let mut files: BTreeMap<String, _> = serde_json::from_value(json.get_mut(FILES_KEY)?.take()).ok()?;
        files.retain(|name, _| is_baked_name(name));
        Some(Self(files))
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", json!({"version": 1, FILES_KEY: self.0}))
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (name, hashes) in other.0 {
            self.0.entry(name).or_default().extend(hashes);
        }
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether the file exists and is unchanged since a bake wrote it.
    pub fn owns(&self, folder: &Path, name: &str) -> bool {
        let Some(hashes) = self.0.get(name) else { return false };
        read_file(&folder.join(name)).is_some_and(|bytes| hashes.contains(&hash(name, &bytes)))
    }

    /// Reconstructs a missing manifest. A baked scene, `.glb` and list of probes identify themselves as such, and name
    /// the other files.
    fn infer(folder: &Path) -> Self {
        let mut names = BTreeSet::new();
        let scene = fs::read_to_string(folder.join(BAKED_SCENE)).unwrap_or_default();
        if is_baked_scene(&scene) {
            names.insert(BAKED_SCENE.to_string());
            if scene.contains(SKY_FILE) {
                names.insert(SKY_FILE.into());
            }
        }
        if let Some(atlases) = atlases_of_baked_model(&folder.join(MODEL_FILE)) {
            names.insert(MODEL_FILE.into());
            names.extend(atlases.into_iter().filter(|name| is_baked_name(name)));
        }

        if let Some(count) = read_file(&folder.join(PROBES_FILE)).and_then(|bytes| probes::count_reflections(&bytes)) {
            names.extend(probes::names(count));
        }

        let mut manifest = Self::default();
        for name in &names {
            let Some(bytes) = read_file(&folder.join(name)) else { continue };
            let is_image = image::guess_format(&bytes).is_ok() || ktx2::Reader::new(&bytes).is_ok();
            if is_image || [BAKED_SCENE, MODEL_FILE, PROBES_FILE].contains(&name.as_str()) {
                manifest = manifest.merged(Self::of_file(name, &bytes));
            }
        }
        manifest
    }
}

/// Whether the text has exactly the lines that a bake writes.
fn is_baked_scene(text: &str) -> bool {
    let starts = [NOTICE, "Scene(", "version:", "camera:", "render:", "film:", "sky:", "nodes:", ")"];
    text.lines().count() == starts.len() && text.lines().zip(starts).all(|(line, start)| line.trim().starts_with(start))
}

/// The atlas files that a `.glb` refers to. `None` unless a bake wrote it.
fn atlases_of_baked_model(path: &Path) -> Option<Vec<String>> {
    let read_json = || -> io::Result<Value> {
        let mut file = File::open(path)?;
        let mut header = [[0; 4]; 5];
        file.read_exact(header.as_flattened_mut())?;
        let json_length = u32::from_le_bytes(header[3]);
        Ok(serde_json::from_reader(io::BufReader::new(file.take(json_length.into())))?)
    };
    let root = path.is_file().then(read_json)?.ok()?;
    if !root["asset"]["generator"].as_str()?.starts_with("tandem ") {
        return None;
    }
    let extras = root["materials"].as_array()?.iter().map(|material| &material["extras"]["tandem"]);
    let names = extras.flat_map(|extras| [&extras["lightmap"], &extras["direction"]]);
    Some(names.filter_map(Value::as_str).map(Into::into).collect())
}
