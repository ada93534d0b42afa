//! Checkpoint files, from which a render or a bake resumes after its process was killed. `docs/architecture.md`
//! describes the format.

use crate::console;
use crate::fingerprint::{self, HashingWriter, hash};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use tandem_output::{Guard, Output};
use twox_hash::XxHash64;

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
    should_resume: bool,
    /// Must match the file's for its samples to belong to this render.
    fingerprint: Value,
    next_write: Instant,
}

impl Checkpoint {
    /// Reserves the output. An existing file is accepted only if it is a checkpoint and is being resumed.
    pub fn claim(path: &Path, should_resume: bool, guard: &mut Guard) -> Result<Output> {
        let output = guard.claim(path, "--checkpoint")?;
        let name = path.display();
        if path.exists() {
            let mut signature = Vec::new();
            ensure!(path.is_file(), "{name}: is not a regular file");
            File::open(path)
                .and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut signature))
                .with_context(|| format!("{name}: cannot be read"))?;
            ensure!(signature == SIGNATURE, "{name}: is not a checkpoint");
            ensure!(
                should_resume,
                "{name}: there is a checkpoint already; add --resume to go on from it, or delete it"
            );
        }
        Ok(output)
    }

    pub fn new(output: Output, should_resume: bool, fingerprint: Value) -> Self {
        Self { output, should_resume, fingerprint, next_write: Instant::now() + MIN_INTERVAL }
    }

    pub fn is_write_due(&self) -> bool {
        Instant::now() >= self.next_write
    }

    /// Writes the checkpoint, and schedules the next write. A failure is only a warning, so the render continues.
    pub fn write(&mut self, mut header: Value, write_arrays: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let started = Instant::now();
        header["version"] = json!(VERSION);
        header["subject"] = self.fingerprint.clone();
        let written = self.output.write_with(|out| {
            let mut out = HashingWriter(out, XxHash64::with_seed(0));
            out.write_all(SIGNATURE)?;
            writeln!(out, "{header}")?;
            write_arrays(&mut out)?;
            out.0.write_all(&out.1.finish().to_le_bytes())
        });
        if let Err(error) = written {
            console::eprint(&format!("warning: {error:#}"));
        }
        self.next_write = Instant::now() + (INTERVAL_PER_WRITE_TIME * started.elapsed()).max(MIN_INTERVAL);
    }

    /// Verifies the file, and returns its header and a reader at the start of its arrays. Returns `None` if there is
    /// nothing to resume from.
    pub fn open(&self) -> Result<Option<(Value, impl Read + use<>)>> {
        if !self.should_resume {
            return Ok(None);
        }
        if !self.output.path().exists() {
            console::note(&format!("{} is not there yet; starting afresh", self.output.path().display()));
            return Ok(None);
        }
        let read = || {
            let mut reader = BufReader::new(File::open(self.output.path())?);
            let mut line = Vec::new();
            reader.seek_relative(SIGNATURE.len() as i64)?;
            reader.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)?;
            let header: Value = serde_json::from_slice(&line).ok().context(DAMAGED)?;
            let version = header["version"].as_u64().context(DAMAGED)?;
            ensure!(version == VERSION, "it is of version {version}, and this tandem reads only version {VERSION}");
            let mut file = File::open(self.output.path())?;
            let mut stored_hash = [0; 8];
            let length = file.metadata()?.len().saturating_sub(8);
            let actual_hash = hash(Read::by_ref(&mut file).take(length))?;
            ensure!(
                file.read_exact(&mut stored_hash).is_ok() && u64::from_le_bytes(stored_hash) == actual_hash,
                DAMAGED
            );
            fingerprint::check_match(&header["subject"], &self.fingerprint)?;
            Ok(Some((header, reader)))
        };
        read().map_err(|error| self.resume_error(error))
    }

    /// The error for an invalid header or invalid arrays.
    pub fn damaged_error(&self) -> anyhow::Error {
        self.resume_error(anyhow!(DAMAGED))
    }

    fn resume_error(&self, error: anyhow::Error) -> anyhow::Error {
        error.context(format!("{}: cannot be resumed", self.output.path().display()))
    }
}
