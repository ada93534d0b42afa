//! Checkpoint files, from which a render or a bake resumes after its process was killed. `docs/architecture.md`
//! describes the format.

use crate::error::{Error, Result};
use crate::fingerprint::{self, HashingWriter};
use crate::monitor::Monitor;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use tandem_output::{Guard, Output};
use tandem_world::World;

const DAMAGED: &str = "it is damaged";
const SIGNATURE: &[u8] = b"tandem checkpoint\n";
const VERSION: u64 = 1;
const MAX_HEADER_BYTES: u64 = 1 << 16;
/// The min time between writes.
const MIN_INTERVAL: Duration = Duration::from_secs(3);
/// The interval is also at least this many times as long as the last write took, which bounds the overhead.
const INTERVAL_PER_WRITE_TIME: u32 = 30;

pub struct Checkpoint {
    output: Output,
    /// Must match the file's for its samples to belong to this render.
    fingerprint: Value,
    next_write: Instant,
    monitor: Monitor,
}

/// A verified checkpoint, read as far as the start of its arrays.
pub struct Stored {
    pub header: Value,
    pub arrays: BufReader<File>,
}

/// Whether there is a checkpoint at `path`. Any other file there is an error, since it must not be overwritten.
pub fn exists(path: &Path) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    if !path.is_file() {
        return Err(Error::in_file(path, "is not a regular file"));
    }
    let mut signature = Vec::new();
    File::open(path)
        .and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut signature))
        .map_err(|error| Error::in_file(path, format!("cannot be read: {error}")))?;
    if signature == SIGNATURE { Ok(true) } else { Err(Error::in_file(path, "is not a checkpoint")) }
}

impl Checkpoint {
    /// Fails if the file cannot be written, is one of the world's inputs, or is something other than a checkpoint.
    pub fn new(path: &Path, world: &World, fingerprint: Value, monitor: &Monitor) -> Result<Self> {
        let output = Guard::protecting(world.input_files()).claim(path, "a checkpoint").map_err(Error::file)?;
        exists(path)?;
        Ok(Self { output, fingerprint, next_write: Instant::now() + MIN_INTERVAL, monitor: monitor.clone() })
    }

    pub fn is_write_due(&self) -> bool {
        Instant::now() >= self.next_write
    }

    /// Writes the checkpoint, and schedules the next write. A failure is only a warning, so the render continues.
    pub fn save(&mut self, mut header: Value, write_arrays: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
        let started = Instant::now();
        header["version"] = json!(VERSION);
        header["subject"] = self.fingerprint.clone();
        let written = self.output.write_with(|out| {
            let mut out = HashingWriter::new(out);
            out.write_all(SIGNATURE)?;
            writeln!(out, "{header}")?;
            write_arrays(&mut out)?;
            let hash = out.hash();
            out.writer.write_all(&hash.to_le_bytes())
        });
        if let Err(error) = written {
            self.monitor.warn(&error.to_string());
        }
        self.next_write = Instant::now() + (INTERVAL_PER_WRITE_TIME * started.elapsed()).max(MIN_INTERVAL);
    }

    /// Opens and verifies the file. Returns `None` if there is none yet.
    pub fn open(&self) -> Result<Option<Stored>> {
        if !self.output.path().exists() {
            return Ok(None);
        }
        self.read_and_verify().map(Some).map_err(|error| self.resume_error(error))
    }

    fn read_and_verify(&self) -> io::Result<Stored> {
        let damaged = || io::Error::other(DAMAGED);
        let mut reader = BufReader::new(File::open(self.output.path())?);
        let mut line = Vec::new();
        reader.seek_relative(SIGNATURE.len() as i64)?;
        reader.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)?;
        let header: Value = serde_json::from_slice(&line).map_err(|_| damaged())?;
        let version = header["version"].as_u64().ok_or_else(damaged)?;
        if version != VERSION {
            let message = format!("it is of version {version}, and this tandem reads only version {VERSION}");
            return Err(io::Error::other(message));
        }

        let mut file = File::open(self.output.path())?;
        let mut stored_hash = [0; 8];
        let length = file.metadata()?.len().saturating_sub(stored_hash.len() as u64);
        let actual_hash = fingerprint::hash_reader(Read::by_ref(&mut file).take(length))?;
        if file.read_exact(&mut stored_hash).is_err() || u64::from_le_bytes(stored_hash) != actual_hash {
            return Err(damaged());
        }
        fingerprint::check_match(&header["subject"], &self.fingerprint).map_err(io::Error::other)?;
        Ok(Stored { header, arrays: reader })
    }

    /// The error for an invalid header or invalid arrays.
    pub fn damaged_error(&self) -> Error {
        self.resume_error(DAMAGED)
    }

    fn resume_error(&self, reason: impl std::fmt::Display) -> Error {
        Error::in_file(self.output.path(), format!("cannot be resumed: {reason}"))
    }
}
