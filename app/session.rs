//! What the window, the benchmark and a headless render have in common: from the flags to a world and devices.

use crate::flags::Setup;
use crate::stats::Stats;
use crate::{allocator, console};
use anyhow::{Result, anyhow, bail};
use std::path::Path;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{Devices, Tally};
use tandem_world::store::Files;
use tandem_world::style::{Style, Treatment};
use tandem_world::{Loading, Problem, World};

pub const BUILT_IN_SCENE: &str = include_str!("../scenes/dusk.ron");

pub struct Session {
    pub world: World,
    pub devices: Devices,
    /// With the camera at the start.
    pub frame: Frame,
    pub treatment: Treatment,
    pub stats: Stats,
}

/// A scene that has been read. Its input files are known, so outputs can be checked before any more work is done.
pub struct LoadedScene {
    pub world: World,
    /// Those that were read.
    pub files: Files,
    style: Style,
    load_time: Duration,
}

impl LoadedScene {
    pub fn load(setup: &Setup) -> Result<Self> {
        let started = Instant::now();
        let style = setup.style.style()?;
        let loading = setup.loading();
        let world = load_world(setup.scene.as_deref(), &loading)?;
        Ok(Self { world, files: loading.store.files(), style, load_time: started.elapsed() })
    }
}

/// Reads a scene or model, or the built-in scene, and prints the warnings.
pub fn load_world(file: Option<&Path>, loading: &Loading) -> Result<World> {
    let mut warnings = Vec::new();
    let world = match file {
        Some(file) => World::load_with(file, loading, &mut warnings),
        None => World::parse_with(Path::new("built-in scene"), BUILT_IN_SCENE, loading, &mut warnings),
    }?;
    warn(&warnings);
    Ok(world)
}

pub fn warn(warnings: &[Problem]) {
    warnings.iter().for_each(|warning| console::say(&format!("warning: {warning}")));
}

/// Lays the flags over the scene's own choices.
pub fn set_up(setup: &Setup, asked: Style, world: &mut World, is_for_window: bool) -> Result<(Frame, Treatment)> {
    // A window only starts there, and keeps the scene's camera to go back to.
    let mut find = |name: &str| if is_for_window { world.bookmark(name).is_some() } else { world.use_bookmark(name) };
    if let Some(name) = setup.camera.as_ref().filter(|name| !find(name)) {
        let known = Vec::from_iter(world.bookmarks().map(|(name, _)| format!("`{name}`"))).join(", ");
        bail!(
            "the scene has no camera or bookmark `{name}`; it has {}",
            if known.is_empty() { "none" } else { &known }
        );
    }
    world.settings.is_guided &= !setup.no_guiding;
    let (settings, style) = (world.settings, asked.over(&world.style).over(&Style::real_time(is_for_window)));
    let (size, bounces) = (setup.size.unwrap_or(settings.size), setup.bounces.unwrap_or(settings.bounces));
    let mut frame = Frame::new(world.view(size).camera(), size, bounces, setup.seed);
    let treatment = world.apply_style(&style, &mut frame);
    Ok((frame, treatment))
}

impl Session {
    /// Opens the devices, poses the scene at `time` and builds its trees.
    pub fn start(
        setup: &Setup,
        LoadedScene { mut world, style, load_time, .. }: LoadedScene,
        time: f64,
    ) -> Result<Self> {
        let devices = setup.open_devices(setup.machine.device.clone().unwrap_or(world.settings.device.into()))?;
        if devices.committer.has_gpu {
            world.check_memory_for_gpu().map_err(|why| anyhow!("{why}; --device cpu needs less"))?;
        }

        let started = Instant::now();
        world.set_time(time);
        let (frame, treatment) = set_up(setup, style, &mut world, false)?;
        devices.committer.commit(&mut world);
        allocator::return_free_memory();
        let stats = Stats { load: load_time, build: started.elapsed(), ..Stats::default() };
        Ok(Self { world, devices, frame, treatment, stats })
    }
}

/// Such as `41.5 Mrays/s, cuda:0 90% cpu 10%`: the speed, and each device's share of the tiles.
pub fn describe_work(tallies: &[Tally], time: Duration) -> String {
    let (tiles, rays) = Tally::total(tallies);
    let share = |tally: &Tally| format!(" {} {:.0}%", tally.name, 100.0 * tally.tiles as f64 / tiles.max(1) as f64);
    format!(
        "{:.1} Mrays/s,{}",
        rays as f64 * 1e-6 / time.as_secs_f64().max(1e-9),
        tallies.iter().map(share).collect::<String>()
    )
}
