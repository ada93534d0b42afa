//! Fingerprints: everything that must match for samples to belong to the same image. Checkpoints and parts record one.

use crate::flags::Flags;
use crate::headless::OfflineSession;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tandem_formats::asset_cache::FileStamps;
use tandem_kernels::frame::{Frame, Mode, PixelFilter};
use twox_hash::XxHash64;

/// A writer that hashes the bytes that pass through it.
pub struct HashingWriter<T>(pub T, pub XxHash64);

impl<T: Write> Write for HashingWriter<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.write(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn hash(mut reader: impl Read) -> io::Result<u64> {
    let mut sink = HashingWriter(io::sink(), XxHash64::with_seed(0));
    io::copy(&mut reader, &mut sink).map(|_| sink.1.finish())
}

/// Hashes a file's content, which identifies it on any machine and under any name. Returns `None` unless it is a
/// readable regular file.
pub fn hash_file(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    Some(format!("{:016x}", hash(file).ok()?))
}

/// Hashes the contents and names of a scene's files. Their folders, and the name of the scene file itself, are left
/// out.
pub fn hash_scene(scene: Option<&Path>, files: &FileStamps) -> Result<String> {
    let paths = files.keys().map(PathBuf::as_path).filter(|&path| Some(path) != scene).chain(scene);
    let hash_one = |path: &Path| {
        let name = if Some(path) == scene { None } else { path.file_name() };
        let name = name.unwrap_or_default().as_encoded_bytes();
        File::open(path)
            .and_then(|file| hash(name.chain(file)))
            .with_context(|| format!("{}: cannot be read", path.display()))
    };
    let mut hashes = paths.map(hash_one).collect::<Result<Vec<_>>>()?;
    hashes.sort_unstable();
    hashes.dedup();
    Ok(format!("{:016x}", hash(&*Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)))?))
}

/// Returns the fingerprint of a render. `flag` names the feature that needs it, for the error message.
pub fn of_render(flags: &Flags, files: &FileStamps, session: &OfflineSession, flag: &str) -> Result<Value> {
    let frame = session.scene.frame;
    let settings = session.scene.world.settings;
    let post_settings = &session.post_settings;
    let mode = match frame.mode {
        Mode::Paths => json!("paths"),
        Mode::Occlusion(distance) => json!(format!("occlusion within {distance}")),
        Mode::Whitted => json!("whitted"),
        Mode::Cached | Mode::Probes => bail!("{flag} does not work with --mode cached"),
    };
    Ok(json!({
        "scene": hash_scene(flags.setup.scene.as_deref(), files)?,
        "--camera": flags.setup.camera,
        "--size": frame.size(),
        "--bounces": frame.max_bounces,
        "--seed": flags.setup.seed,
        "--at": flags.shot.at.to_string(),
        "--shutter": session.shutter_duration.to_string(),
        "--no-guiding": (!settings.uses_guiding).then_some(true),
        "--no-relief": !settings.uses_normal_maps,
        "--texture-memory": settings.texture_memory,
        "--mode": mode,
        "--filter": if frame.filter == PixelFilter::Box { "box" } else { "blackman-harris" },
        "--mipmaps": frame.has(Frame::MIPMAPS),
        "--caustic-blur": frame.has(Frame::CAUSTIC_BLUR),
        "--transparent": post_settings.is_transparent,
        "--denoise": post_settings.denoise,
        "--outlier-rejection": post_settings.outlier_rejection,
        "--discs": post_settings.splatting,
        "--noise": post_settings.noise_threshold.map(|noise| noise.to_string()),
        "--layers": [session.options.aovs.depth, session.options.aovs.gbuffer],
    }))
}

/// Checks that two fingerprints match. The error says how `found` differs.
pub fn check_match(found: &Value, expected: &Value) -> Result<()> {
    for (name, value) in expected.as_object().into_iter().flatten() {
        ensure!(
            *value == found[name] || name != "scene",
            "it is of another scene, or one of the scene's files has changed"
        );
        let is_switch = value.is_boolean() || found[name].is_boolean() || value[0].is_boolean();
        ensure!(*value == found[name] || !is_switch, "it differs in {name}");
        ensure!(*value == found[name], "it has {name} {}, not {value}", found[name]);
    }
    Ok(())
}
