//! A file from which a picture or a bake goes on after its program was killed. `docs/architecture.md` has the format.

use crate::console;
use crate::subject::{self, Hashed, hash};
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
const LONGEST_HEADER: u64 = 1 << 16;
/// It is written no more often than this, and for no more than one part in so many of the time.
const LEAST_INTERVAL: Duration = Duration::from_secs(3);
const PARTS: u32 = 30;

pub struct Checkpoint {
    output: Output,
    is_resumed: bool,
    /// All that must be the same for its samples to belong to the work.
    subject: Value,
    due: Instant,
}

impl Checkpoint {
    /// It replaces no file but a checkpoint, and that only to go on from it.
    pub fn claim(path: &Path, is_resumed: bool, guard: &mut Guard) -> Result<Output> {
        let output = guard.claim(path, "--checkpoint")?;
        let name = path.display();
        if path.exists() {
            let mut start = Vec::new();
            ensure!(path.is_file(), "{name}: is not a regular file");
            File::open(path)
                .and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut start))
                .with_context(|| format!("{name}: cannot be read"))?;
            ensure!(start == SIGNATURE, "{name}: is not a checkpoint");
            ensure!(is_resumed, "{name}: there is a checkpoint already; add --resume to go on from it, or delete it");
        }
        Ok(output)
    }

    pub fn new(output: Output, is_resumed: bool, subject: Value) -> Self {
        Self { output, is_resumed, subject, due: Instant::now() + LEAST_INTERVAL }
    }

    /// Writes it, if that is due. If that fails the work still goes on.
    pub fn keep(&mut self, is_end: bool, mut header: Value, arrays: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let started = Instant::now();
        if !is_end && started < self.due {
            return;
        }
        (header["version"], header["subject"]) = (json!(VERSION), self.subject.clone());
        let written = self.output.write_with(|out| {
            let mut out = Hashed(out, XxHash64::with_seed(0));
            out.write_all(SIGNATURE)?;
            writeln!(out, "{header}")?;
            arrays(&mut out)?;
            out.0.write_all(&out.1.finish().to_le_bytes())
        });
        if let Err(error) = written {
            console::say(&format!("warning: {error:#}"));
        }
        self.due = Instant::now() + (PARTS * started.elapsed()).max(LEAST_INTERVAL);
    }

    /// Its header and its arrays, if there is anything to go on from.
    pub fn open(&self) -> Result<Option<(Value, impl Read + use<>)>> {
        if !self.is_resumed || !self.output.path().exists() {
            self.is_resumed
                .then(|| console::note(&format!("{} is not there yet; starting afresh", self.output.path().display())));
            return Ok(None);
        }
        let read = || {
            let (mut from, mut line) = (BufReader::new(File::open(self.output.path())?), Vec::new());
            from.seek_relative(SIGNATURE.len() as i64)?;
            from.by_ref().take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
            let header: Value = serde_json::from_slice(&line).ok().context(DAMAGED)?;
            let version = header["version"].as_u64().context(DAMAGED)?;
            ensure!(version == VERSION, "it is of version {version}, and this tandem reads only version {VERSION}");
            let (mut whole, mut sum) = (File::open(self.output.path())?, [0; 8]);
            let length = whole.metadata()?.len().saturating_sub(8);
            let found = hash(Read::by_ref(&mut whole).take(length))?;
            ensure!(whole.read_exact(&mut sum).is_ok() && u64::from_le_bytes(sum) == found, DAMAGED);
            subject::compare(&header["subject"], &self.subject)?;
            Ok(Some((header, from)))
        };
        read().map_err(|why| self.refusal(why))
    }

    /// For a header or arrays that make no sense.
    pub fn damaged(&self) -> anyhow::Error {
        self.refusal(anyhow!(DAMAGED))
    }

    fn refusal(&self, why: anyhow::Error) -> anyhow::Error {
        why.context(format!("{}: cannot be resumed", self.output.path().display()))
    }
}
