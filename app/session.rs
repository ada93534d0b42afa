//! What the window and a headless render have in common: from the flags to a renderer, and the statistics at the end.

use crate::flags::Flags;
use crate::{console, output};
use anyhow::Result;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{DeviceChoice, Renderer};
use tandem_tiles::Stop;
use tandem_world::{Device, World};

const BUILT_IN_SCENE: &str = include_str!("../scenes/dusk.ron");

pub struct Session {
    pub renderer: Renderer,
    /// Where a picture is finished.
    spp: u32,
    time_limit: Option<Duration>,
    frame_spp: Option<u32>,
    stats_file: Option<PathBuf>,
    load_time: Duration,
    build_time: Duration,
    render_time: Duration,
    /// The part of `render_time` that went into the present picture.
    picture_time: Duration,
}

/// Reads a scene or model, or the built-in scene, and prints the warnings.
pub fn load_world(file: Option<&Path>) -> Result<World> {
    let mut warnings = Vec::new();
    let world = match file {
        Some(file) => World::load(file, &mut warnings),
        None => World::parse(Path::new("built-in scene"), BUILT_IN_SCENE, &mut warnings),
    }?;
    warnings.iter().for_each(|warning| console::say(&format!("warning: {warning}")));
    Ok(world)
}

impl Session {
    /// `default_spp` counts if neither the flags nor the scene say when to stop.
    pub fn start(flags: &Flags, default_spp: u32) -> Result<(Self, World)> {
        flags.stats.as_deref().map_or(Ok(()), output::check_writable)?;
        let started = Instant::now();
        let world = load_world(flags.scene.as_deref())?;
        let load_time = started.elapsed();

        let settings = world.settings;
        let choice = flags.device.unwrap_or(match settings.device {
            Device::Auto => DeviceChoice::Auto,
            Device::Cpu => DeviceChoice::Cpu,
            Device::Cuda => DeviceChoice::Cuda(None),
            Device::Hybrid => DeviceChoice::Hybrid,
        });
        let devices = flags.hardware().open(choice, console::note)?;

        let started = Instant::now();
        let size @ [width, height] = flags.size.unwrap_or(settings.size);
        let seed = flags.seed as u32 ^ tandem_kernels::sampler::hash((flags.seed >> 32) as u32);
        let frame = Frame {
            camera: world.view(size).camera(),
            width,
            height,
            bounces: flags.bounces.unwrap_or(settings.bounces),
            seed,
            absorption: Default::default(),
        };
        let renderer = Renderer::new(devices, Arc::new(world.commit()), frame, console::note)?;
        let session = Self {
            renderer,
            spp: flags.spp.or(flags.time.map(|_| tandem_world::limits::SPP)).or(settings.spp).unwrap_or(default_spp),
            time_limit: flags.time,
            frame_spp: flags.frame_spp,
            stats_file: flags.stats.clone(),
            load_time,
            build_time: started.elapsed(),
            render_time: Duration::ZERO,
            picture_time: Duration::ZERO,
        };
        Ok((session, world))
    }

    #[cfg(feature = "window")]
    pub fn restart(&mut self, frame: Frame) {
        self.renderer.restart(frame);
        self.picture_time = Duration::ZERO;
    }

    /// The samples per pixel for the next frame, where the caller would like `wanted`; 0 if the picture is finished.
    pub fn next_frame(&self, wanted: u32) -> u32 {
        let done = self.renderer.samples();
        let in_time = self.time_limit.filter(|_| done > 0).map_or(u32::MAX, |limit| {
            (limit.saturating_sub(self.picture_time).div_duration_f64(self.picture_time) * f64::from(done)).round()
                as u32
        });
        self.frame_spp.unwrap_or(wanted).min(self.spp - done).min(in_time)
    }

    /// As [`Renderer::add_samples`].
    pub fn draw(&mut self, samples: u32, stop: &Stop) -> Result<bool> {
        let started = Instant::now();
        let is_whole = self.renderer.add_samples(samples, stop)?;
        let time = started.elapsed();
        self.render_time += time;
        self.picture_time += time;
        Ok(is_whole)
    }

    /// How much of the picture is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let by_time = self.time_limit.map_or(0.0, |limit| self.picture_time.div_duration_f64(limit));
        by_time.max(f64::from(self.renderer.samples()) / f64::from(self.spp)).min(1.0)
    }

    pub fn render_time(&self) -> Duration {
        self.render_time
    }

    pub fn write_stats(&self) -> Result<()> {
        let Some(file) = &self.stats_file else { return Ok(()) };
        let tallies = self.renderer.tallies();
        let devices = tallies.iter().map(|tally| json!({"name": tally.name, "tiles": tally.tiles, "rays": tally.rays}));
        let stats = json!({
            "spp": self.renderer.samples(),
            "load_seconds": self.load_time.as_secs_f64(),
            "build_seconds": self.build_time.as_secs_f64(),
            "render_seconds": self.render_time.as_secs_f64(),
            "rays": tallies.iter().map(|tally| tally.rays).sum::<u64>(),
            "devices": devices.collect::<Vec<_>>(),
        });
        output::write_whole(file, format!("{stats:#}\n").as_bytes())
    }
}

/// Such as `41.5 Mrays/s, cuda:0 90% cpu 10%`: the speed, and each device's share of the tiles.
pub fn describe_work(tallies: &[tandem_renderer::Tally], time: Duration) -> String {
    let (rays, tiles) = tallies.iter().fold((0, 0), |(rays, tiles), tally| (rays + tally.rays, tiles + tally.tiles));
    let share = |tally: &tandem_renderer::Tally| {
        format!(" {} {:.0}%", tally.name, 100.0 * tally.tiles as f64 / tiles.max(1) as f64)
    };
    format!(
        "{:.1} Mrays/s,{}",
        rays as f64 * 1e-6 / time.as_secs_f64().max(1e-9),
        tallies.iter().map(share).collect::<String>()
    )
}
