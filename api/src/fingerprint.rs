//! Fingerprints: everything that must match for samples to belong to the same image. Checkpoints and parts record one,
//! as JSON whose keys are the program's flags. The keys and values are stored, so they must not change.

use crate::error::{Error, Result};
use serde_json::Value;
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use twox_hash::XxHash64;

/// A writer that hashes the bytes that pass through it.
pub struct HashingWriter<W> {
    pub writer: W,
    hasher: XxHash64,
}

impl<W> HashingWriter<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, hasher: XxHash64::with_seed(0) }
    }

    pub fn hash(&self) -> u64 {
        self.hasher.finish()
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).inspect(|&count| self.hasher.write(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub fn hash_reader(mut reader: impl Read) -> io::Result<u64> {
    let mut sink = HashingWriter::new(io::sink());
    io::copy(&mut reader, &mut sink).map(|_| sink.hash())
}

pub fn hash_bytes(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

/// Hashes a file's content, which identifies it on any machine and under any name. Returns `None` unless it is a
/// readable regular file.
pub fn hash_file(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    Some(format!("{:016x}", hash_reader(file).ok()?))
}

/// Where a scene came from.
#[derive(Default)]
pub struct SceneSource {
    /// The scene file or model.
    pub path: Option<PathBuf>,
    /// The other files that were read.
    pub files: Vec<PathBuf>,
    /// Stands for whatever is in no file.
    pub identity: String,
    /// The bookmark that is in use.
    pub camera: Option<String>,
}

impl SceneSource {
    pub fn require(source: Option<&Self>) -> Result<&Self> {
        source.ok_or_else(|| {
            Error::invalid("a scene that is built in code needs `Scene::set_identity` for a checkpoint or a part")
        })
    }

    /// Hashes the identity, and the contents and names of the files. Their folders, and the name of the scene file
    /// itself, are left out.
    pub fn hash(&self) -> Result<String> {
        let mut hashes = Vec::new();
        let other_files = self.files.iter().filter(|&path| Some(path) != self.path.as_ref());
        for path in other_files.chain(&self.path) {
            let name = if Some(path) == self.path.as_ref() { None } else { path.file_name() };
            let name = name.unwrap_or_default().as_encoded_bytes();
            let hash = File::open(path).and_then(|file| hash_reader(name.chain(file)));
            hashes.push(hash.map_err(|error| Error::in_file(path, format!("cannot be read: {error}")))?);
        }
        if !self.identity.is_empty() {
            hashes.push(hash_bytes(self.identity.as_bytes()));
        }
        hashes.sort_unstable();
        hashes.dedup();
        Ok(format!("{:016x}", hash_bytes(&Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)))))
    }
}

/// Checks that two fingerprints match. The error says how `found` differs.
pub fn check_match(found: &Value, expected: &Value) -> Result<(), String> {
    for (name, value) in expected.as_object().into_iter().flatten() {
        if *value == found[name] {
            continue;
        }
        let is_switch = value.is_boolean() || found[name].is_boolean() || value[0].is_boolean();
        return Err(if name == "scene" {
            "it is of another scene, or one of the scene's files has changed".into()
        } else if is_switch {
            format!("it differs in {name}")
        } else {
            format!("it has {name} {}, not {value}", found[name])
        });
    }
    Ok(())
}
