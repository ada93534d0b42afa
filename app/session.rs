//! What the window, the benchmark and a headless render have in common: from the flags to a world and devices, and
//! the statistics at the end.

use crate::flags::Setup;
use crate::{console, output};
use anyhow::{Result, bail};
use serde_json::{Value, json};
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
    /// That the scene has read.
    pub files: Files,
}

#[derive(Default)]
pub struct Stats {
    pub spp: u32,
    pub load: Duration,
    pub build: Duration,
    pub render: Duration,
    pub tallies: Vec<Tally>,
    pub survey_rays: u64,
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

/// Loading and building free about a third as much as they keep, which glibc would hold on to.
pub fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only releases pages that no allocation uses.
    unsafe {
        libc::malloc_trim(0);
    }
}

impl Session {
    /// Loads the scene, poses it at `time` and builds its trees.
    pub fn start(setup: &Setup, time: f64) -> Result<Self> {
        let (started, asked, loading) = (Instant::now(), setup.style.style()?, setup.loading());
        let mut world = load_world(setup.scene.as_deref(), &loading)?;
        let (load, choice) = (started.elapsed(), setup.machine.device.clone().unwrap_or(world.settings.device.into()));
        let devices = setup.open_devices(choice)?;

        let started = Instant::now();
        world.set_time(time);
        let (frame, treatment) = set_up(setup, asked, &mut world, false)?;
        devices.committer.commit(&mut world);
        return_free_memory();
        let stats = Stats { load, build: started.elapsed(), ..Stats::default() };
        Ok(Self { world, devices, frame, treatment, stats, files: loading.store.files() })
    }
}

impl Stats {
    pub fn to_json(&self) -> Value {
        let devices =
            self.tallies.iter().map(|tally| json!({"name": tally.name, "tiles": tally.tiles, "rays": tally.rays}));
        json!({
            "spp": self.spp,
            "load_seconds": self.load.as_secs_f64(),
            "build_seconds": self.build.as_secs_f64(),
            "render_seconds": self.render.as_secs_f64(),
            "rays": self.survey_rays + Tally::total(&self.tallies).1,
            "devices": devices.collect::<Vec<_>>(),
        })
    }
}

pub fn write_stats(file: Option<&Path>, stats: &Value) -> Result<()> {
    file.map_or(Ok(()), |file| output::write_whole(file, format!("{stats:#}\n").as_bytes()))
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
