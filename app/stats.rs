//! The JSON statistics that `--stats` writes.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::time::Duration;
use tandem::{DeviceStats, Work};
use tandem_output::{Guard, Output};
use tandem_renderer::{TimingsSummary, device_stats};

/// An existing file that is larger than this is not a statistics file.
const MAX_BYTES: u64 = 1 << 20;

/// The statistics that every command reports.
pub fn work_to_json(work: &Work, load_time: Duration) -> Value {
    let device_json = |device: &DeviceStats| json!({"name": device.name, "tiles": device.tiles, "rays": device.rays});
    json!({
        "spp": work.samples,
        "load_seconds": load_time.as_secs_f64(),
        "build_seconds": work.build_time.as_secs_f64(),
        "render_seconds": work.trace_time.as_secs_f64(),
        "rays": work.training_rays + device_stats::total_rays(&work.devices),
        "devices": Vec::from_iter(work.devices.iter().map(device_json)),
    })
}

pub fn timings_to_json(timings: &TimingsSummary) -> Value {
    let milliseconds = |interval: Duration| 1e3 * interval.as_secs_f64();
    json!({
        "frames": timings.frames,
        "frame_ms": {
            "p50": milliseconds(timings.median_interval),
            "p95": milliseconds(timings.p95_interval),
            "p99": milliseconds(timings.p99_interval),
            "max": milliseconds(timings.max_interval),
        },
        "on_time": timings.on_time,
        "size": timings.median_size,
        "spp": timings.median_samples,
        "survival": (1e3 * f64::from(timings.median_survival)).round() / 1e3,
    })
}

/// The output of `--stats`. It overwrites only earlier statistics or an empty file.
#[derive(Default)]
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
