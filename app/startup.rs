//! Start-up that the window, the benchmark and headless rendering share: from the flags to a world and open devices.

use crate::flags::Setup;
use crate::stats::Stats;
use crate::{allocator, console};
use anyhow::{Result, anyhow, bail};
use std::path::Path;
use std::time::{Duration, Instant};
use tandem_formats::asset_cache::FileStamps;
use tandem_formats::{Diagnostic, LoadOptions};
use tandem_kernels::frame::Frame;
use tandem_renderer::{DeviceStats, Devices};
use tandem_world::World;
use tandem_world::settings::{PostSettings, SettingsOverride};

pub const BUILT_IN_SCENE: &str = include_str!("../scenes/dusk.ron");

/// A committed world, and all that is needed to start rendering it.
pub struct RenderContext {
    pub world: World,
    pub devices: Devices,
    /// The frame settings, with the camera at the start time.
    pub frame: Frame,
    pub post_settings: PostSettings,
    pub stats: Stats,
}

/// A scene that has been loaded but not committed. Its input files are known, so the outputs can be checked before any
/// more work is done.
pub struct LoadedScene {
    pub world: World,
    /// The files that were read.
    pub files: FileStamps,
    overrides: SettingsOverride,
    load_time: Duration,
}

impl LoadedScene {
    pub fn load(setup: &Setup) -> Result<Self> {
        let started = Instant::now();
        let overrides = setup.style.overrides()?;
        let load_options = setup.load_options();
        let world = load_world(setup.scene.as_deref(), &load_options)?;
        Ok(Self { world, files: load_options.cache.files(), overrides, load_time: started.elapsed() })
    }
}

/// Loads a scene or a model, or the built-in scene if there is no `file`, and prints the warnings.
pub fn load_world(file: Option<&Path>, load_options: &LoadOptions) -> Result<World> {
    let mut warnings = Vec::new();
    let world = match file {
        Some(file) => tandem_formats::load(file, load_options, &mut warnings),
        None => tandem_formats::parse(Path::new("built-in scene"), BUILT_IN_SCENE, load_options, &mut warnings),
    }?;
    print_warnings(&warnings);
    Ok(world)
}

pub fn print_warnings(warnings: &[Diagnostic]) {
    for warning in warnings {
        console::eprint(&format!("warning: {warning}"));
    }
}

/// Where the image goes. The window defaults to the real-time preset.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Window,
    File,
}

/// Applies the flags on top of the scene's own settings.
pub fn apply_flags(
    setup: &Setup,
    overrides: SettingsOverride,
    world: &mut World,
    destination: Destination,
) -> Result<(Frame, PostSettings)> {
    let is_for_window = destination == Destination::Window;
    // The window only starts at the bookmark, and keeps the scene's camera to return to.
    let mut find = |name: &str| if is_for_window { world.bookmark(name).is_some() } else { world.use_bookmark(name) };
    if let Some(name) = &setup.camera
        && !find(name)
    {
        let names = Vec::from_iter(world.bookmarks().map(|(name, _)| format!("`{name}`"))).join(", ");
        bail!(
            "the scene has no camera or bookmark `{name}`; it has {}",
            if names.is_empty() { "none" } else { &names }
        );
    }
    world.settings.uses_guiding &= !setup.no_guiding;
    let settings = world.settings;
    let merged = overrides.over(&world.overrides).over(&SettingsOverride::real_time(is_for_window));
    let size = setup.size.unwrap_or(settings.size);
    let bounces = setup.bounces.unwrap_or(settings.bounces);
    let mut frame = Frame::new(world.view(size).camera(), size, bounces, setup.seed);
    let post_settings = world.apply_overrides(&merged, &mut frame);
    Ok((frame, post_settings))
}

impl RenderContext {
    /// Opens the devices, evaluates the scene's animation at `time`, and builds its BVHs.
    pub fn new(
        setup: &Setup,
        LoadedScene { mut world, overrides, load_time, .. }: LoadedScene,
        time: f64,
    ) -> Result<Self> {
        let devices = setup.open_devices(setup.machine.device.clone().unwrap_or(world.settings.device.into()))?;
        if devices.committer.has_gpu {
            world.check_memory_for_gpu().map_err(|error| anyhow!("{error}; --device cpu needs less"))?;
        }

        let started = Instant::now();
        world.set_time(time);
        let (frame, post_settings) = apply_flags(setup, overrides, &mut world, Destination::File)?;
        devices.committer.commit(&mut world);
        allocator::release_free_memory();
        let stats = Stats { load: load_time, build: started.elapsed(), ..Stats::default() };
        Ok(Self { world, devices, frame, post_settings, stats })
    }
}

/// Formats the ray rate and each device's fraction of the tiles, as in `41.5 Mrays/s, cuda:0 90% cpu 10%`.
pub fn describe_throughput(device_stats: &[DeviceStats], time: Duration) -> String {
    let (tiles, rays) = DeviceStats::total(device_stats);
    let describe_device =
        |device: &DeviceStats| format!(" {} {:.0}%", device.name, 100.0 * device.tiles as f64 / tiles.max(1) as f64);
    format!(
        "{:.1} Mrays/s,{}",
        rays as f64 * 1e-6 / time.as_secs_f64().max(1e-9),
        device_stats.iter().map(describe_device).collect::<String>()
    )
}
