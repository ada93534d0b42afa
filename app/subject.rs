//! All that must be the same for samples to belong to one picture, as checkpoints and parts record it.

use crate::flags::Flags;
use crate::headless::Studio;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tandem_kernels::frame::{Filter, Frame, Mode};
use tandem_world::store::Files;
use twox_hash::XxHash64;

/// Passes bytes on, and hashes them.
pub struct Hashed<T>(pub T, pub XxHash64);

impl<T: Write> Write for Hashed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.write(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn hash(mut from: impl Read) -> io::Result<u64> {
    let mut sink = Hashed(io::sink(), XxHash64::with_seed(0));
    io::copy(&mut from, &mut sink).map(|_| sink.1.finish())
}

/// Identifies a file by its content, on any machine and under any name. `None` unless it is a regular file.
pub fn fingerprint(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    Some(format!("{:016x}", hash(file).ok()?))
}

/// Of what the files hold and, but for the scene's own, of their names. They may be in any folder.
pub fn hash_scene(scene: Option<&Path>, files: &Files) -> Result<String> {
    let paths = files.keys().map(PathBuf::as_path).filter(|&path| Some(path) != scene).chain(scene);
    let of_file = |path: &Path| {
        let name = path.file_name().filter(|_| Some(path) != scene).unwrap_or_default().as_encoded_bytes();
        File::open(path)
            .and_then(|file| hash(name.chain(file)))
            .with_context(|| format!("{}: cannot be read", path.display()))
    };
    let mut hashes = paths.map(of_file).collect::<Result<Vec<_>>>()?;
    hashes.sort_unstable();
    hashes.dedup();
    Ok(format!("{:016x}", hash(&*Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)))?))
}

/// `flag` is what asks for it.
pub fn of(flags: &Flags, files: &Files, studio: &Studio, flag: &str) -> Result<Value> {
    let (frame, settings, treatment) = (studio.stage.frame, studio.stage.world.settings, &studio.treatment);
    let mode = match frame.mode {
        Mode::Paths => json!("paths"),
        Mode::Occlusion(reach) => json!(format!("occlusion within {reach}")),
        Mode::Whitted => json!("whitted"),
        Mode::Cached | Mode::Probes => bail!("{flag} does not work with --mode cached"),
    };
    Ok(json!({
        "scene": hash_scene(flags.setup.scene.as_deref(), files)?,
        "--camera": flags.setup.camera,
        "--size": frame.size(),
        "--bounces": frame.bounces,
        "--seed": flags.setup.seed,
        "--at": flags.shot.at.to_string(),
        "--shutter": studio.open_for.to_string(),
        "--no-guiding": (!settings.is_guided).then_some(true),
        "--no-relief": !settings.has_relief,
        "--texture-memory": settings.texture_memory,
        "--mode": mode,
        "--filter": if frame.filter == Filter::Box { "box" } else { "blackman-harris" },
        "--mipmaps": frame.has(Frame::MIPMAPS),
        "--caustic-blur": frame.has(Frame::CAUSTIC_BLUR),
        "--transparent": treatment.is_transparent,
        "--denoise": treatment.denoises,
        "--outlier-rejection": treatment.rejects_outliers,
        "--discs": treatment.draws_discs,
        "--noise": treatment.noise.map(|noise| noise.to_string()),
        "--layers": [studio.order.layers.depth, studio.order.layers.surfaces],
    }))
}

/// The error says how the first differs.
pub fn compare(found: &Value, expected: &Value) -> Result<()> {
    for (name, own) in expected.as_object().into_iter().flatten() {
        ensure!(
            *own == found[name] || name != "scene",
            "it is of another scene, or one of the scene's files has changed"
        );
        let is_switch = own.is_boolean() || found[name].is_boolean() || own[0].is_boolean();
        ensure!(*own == found[name] || !is_switch, "it differs in {name}");
        ensure!(*own == found[name], "it has {name} {}, not {own}", found[name]);
    }
    Ok(())
}
