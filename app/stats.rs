//! The JSON statistics that `--stats` writes.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::time::Duration;
use tandem_output::{Guard, Output};
use tandem_renderer::DeviceStats;

/// An existing file that is larger than this is not a statistics file.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Stats {
    pub spp: u32,
    pub load: Duration,
    pub build: Duration,
    pub render: Duration,
    pub device_stats: Vec<DeviceStats>,
    /// Rays traced to train path guiding, which count towards no device.
    pub training_rays: u64,
}

impl Stats {
    pub fn to_json(&self) -> Value {
        let devices = self
            .device_stats
            .iter()
            .map(|device| json!({"name": device.name, "tiles": device.tiles, "rays": device.rays}));
        json!({
            "spp": self.spp,
            "load_seconds": self.load.as_secs_f64(),
            "build_seconds": self.build.as_secs_f64(),
            "render_seconds": self.render.as_secs_f64(),
            "rays": self.training_rays + DeviceStats::total(&self.device_stats).1,
            "devices": devices.collect::<Vec<_>>(),
        })
    }
}

/// The output of `--stats`. It overwrites only earlier statistics or an empty file.
pub struct StatsFile(Option<Output>);

impl StatsFile {
    /// Reserves the output. Without a path, `write` does nothing.
    pub fn claim(path: Option<&Path>, guard: &mut Guard) -> Result<Self> {
        let file = Self(path.map(|path| guard.claim(path, "--stats")).transpose()?);
        if let Some(path) = path {
            check_replaceable(path)?;
        }
        Ok(file)
    }

    pub fn write(&self, stats: &Value) -> Result<()> {
        let Some(output) = &self.0 else { return Ok(()) };
        // Check again, since another file may have been saved there during a long render.
        check_replaceable(output.path())?;
        Ok(output.write(format!("{stats:#}\n").as_bytes())?)
    }
}

fn check_replaceable(path: &Path) -> Result<()> {
    let has_content = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if !has_content || tandem_output::is_descriptor(path) {
        return Ok(());
    }
    let read = |file: File| serde_json::from_reader(BufReader::new(file.take(MAX_BYTES))).ok();
    let existing: Value = File::open(path).ok().and_then(read).unwrap_or_default();
    ensure!(
        existing["render_seconds"].is_number() && existing["devices"].is_array(),
        "{}: does not hold statistics, so --stats may not replace it",
        path.display()
    );
    Ok(())
}
