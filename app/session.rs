//! What the window, the benchmark and a headless render have in common: from the flags to a world and devices, and
//! the statistics at the end.

use crate::flags::Setup;
use crate::{console, output};
use anyhow::Result;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{Devices, Tally};
use tandem_world::style::{Style, Treatment};
use tandem_world::{Loading, World};

const BUILT_IN_SCENE: &str = include_str!("../scenes/dusk.ron");

pub struct Session {
    pub world: World,
    pub devices: Devices,
    /// With the camera at the start.
    pub frame: Frame,
    pub treatment: Treatment,
    pub stats: Stats,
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
pub fn load_world(file: Option<&Path>, loading: Loading) -> Result<World> {
    let mut warnings = Vec::new();
    let world = match file {
        Some(file) => World::load_with(file, loading, &mut warnings),
        None => World::parse(Path::new("built-in scene"), BUILT_IN_SCENE, &mut warnings),
    }?;
    warnings.iter().for_each(|warning| console::say(&format!("warning: {warning}")));
    Ok(world)
}

/// Loading and building free about a third as much as they keep, which glibc would hold on to.
fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only releases pages that no allocation uses.
    unsafe {
        libc::malloc_trim(0);
    }
}

impl Session {
    /// Loads the scene, poses it at `time` and builds its trees, once `prepare` has had its say.
    pub fn start(setup: &Setup, time: f64, is_for_window: bool, prepare: impl FnOnce(&mut World)) -> Result<Self> {
        let started = Instant::now();
        let asked = setup.style.style()?;
        let mut world = load_world(setup.scene.as_deref(), setup.loading())?;
        world.settings.is_guided &= !setup.no_guiding;
        let (load, settings) = (started.elapsed(), world.settings);
        let devices =
            setup.hardware().open(setup.device.clone().unwrap_or(settings.device.into()), Arc::new(console::note))?;

        let started = Instant::now();
        world.set_time(time);
        prepare(&mut world);
        let style = asked.over(&world.style).over(&Style::real_time(is_for_window));
        let (size, bounces) = (setup.size.unwrap_or(settings.size), setup.bounces.unwrap_or(settings.bounces));
        let mut frame = Frame::new(world.view(size).camera(), size, bounces, setup.seed);
        let treatment = world.apply_style(&style, &mut frame);
        devices.committer.commit(&mut world);
        return_free_memory();
        Ok(Self {
            world,
            devices,
            frame,
            treatment,
            stats: Stats { load, build: started.elapsed(), ..Stats::default() },
        })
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
