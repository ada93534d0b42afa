//! `tandem bench`: renders the same frames on every machine, pipelined as in a game, and reports their times.

use crate::flags::Bench;
use crate::{allocator, console, startup, stats};
use anyhow::{Context, Result, anyhow, ensure};
use nalgebra::{Rotation3, Unit};
use serde_json::{Value, json};
use std::f64::consts::{PI, TAU};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tandem::Monitor;
use tandem_api::internal;
use tandem_kernels::frame::Frame;
use tandem_output::Guard;
use tandem_output::{claim_frames, frame_path};
use tandem_renderer::device_stats::{self, describe_throughput};
use tandem_renderer::{
    AovSet, Committer, DeviceStats, FramePacing, FrameRequest, FrameTimes, InteractiveSession, PostSettings, Timings,
    kernel_frame,
};
use tandem_world::{View, World, limits};

/// Untimed frames before each path, which let the splitter and the frame budget settle.
const WARM_UP_FRAMES: u32 = 3;
/// Scene time between frames, in seconds.
const TIME_STEP: f64 = 1.0 / 30.0;

#[derive(Clone, Copy)]
enum CameraPath {
    /// The scene's camera animation, between these times.
    Scene([f64; 2]),
    /// Moves half-way to the focus point.
    Dolly,
    /// Turns 45 degrees to each side.
    Pan,
    /// Orbits the focus point by 7.5 degrees each way.
    Orbit,
}

impl CameraPath {
    fn name(self) -> &'static str {
        match self {
            Self::Scene(_) => "scene",
            Self::Dolly => "dolly",
            Self::Pan => "pan",
            Self::Orbit => "orbit",
        }
    }

    /// Returns the view at `t`, from 0 to 1, or `None` to use the scene's camera.
    fn view(self, start_view: View, t: f64) -> Option<View> {
        let swing = |amplitude: f64| {
            Rotation3::from_axis_angle(&Unit::new_unchecked(start_view.up), amplitude * (TAU * t).sin())
        };
        let to_focus = start_view.focus_distance * start_view.forward;
        match self {
            Self::Scene(_) => None,
            Self::Dolly => Some(View { position: start_view.position + 0.5 * t * to_focus, ..start_view }),
            Self::Pan => Some(View { forward: swing(PI / 4.0) * start_view.forward, ..start_view }),
            Self::Orbit => {
                let rotation = swing(PI / 24.0);
                Some(View {
                    position: start_view.position + to_focus - rotation * to_focus,
                    forward: rotation * start_view.forward,
                    ..start_view
                })
            }
        }
    }
}

struct Benchmark<'a> {
    world: &'a mut World,
    committer: Committer,
    session: InteractiveSession,
    frame: Frame,
    post_settings: PostSettings,
    start_view: View,
    pacing: FramePacing,
    frame_count: u32,
    save_pattern: Option<PathBuf>,
    guard: Guard,
}

/// Statistics accumulated over the frames of one camera path.
#[derive(Default)]
struct PathStats {
    timings: Timings,
    stages: FrameTimes,
    device_stats: Vec<DeviceStats>,
}

impl Benchmark<'_> {
    fn start_frame(&mut self, path: CameraPath, number: u32) {
        let timed_index = f64::from(number) - f64::from(WARM_UP_FRAMES);
        let started = Instant::now();
        let t = timed_index / f64::from(self.frame_count);
        self.world.set_time(match path {
            CameraPath::Scene([first, last]) => first + t * (last - first),
            _ => timed_index * TIME_STEP,
        });
        let view = path.view(self.start_view, t).unwrap_or_else(|| self.world.view(self.frame.size()));
        let camera = self.world.rebase_for_view(view);
        let snapshot = self.committer.commit(self.world);
        // A new seed makes every frame a new image, even where the path stands still.
        let frame = Frame { camera, seed: self.frame.seed.wrapping_add(number), ..self.frame };
        let commit_time = started.elapsed();
        let aovs = AovSet::default();
        self.session.submit(FrameRequest {
            number: number.into(),
            snapshot,
            commit_time,
            frame,
            post_settings: self.post_settings.clone(),
            aovs,
            pacing: self.pacing,
            is_cut: number == 0,
        });
    }

    fn run_path(&mut self, path: CameraPath) -> Result<PathStats> {
        let mut path_stats = PathStats::default();
        let mut last_shown = Instant::now();
        let count = WARM_UP_FRAMES + self.frame_count;
        self.start_frame(path, 0);
        for number in 0..count {
            if number + 1 < count {
                self.start_frame(path, number + 1);
            }
            let image = self.session.receive(Duration::MAX).context("a frame was lost")??;
            let interval = std::mem::replace(&mut last_shown, Instant::now()).elapsed();
            if number >= WARM_UP_FRAMES {
                path_stats.timings.record(interval, &image);
                path_stats.stages += image.times;
                device_stats::add(&mut path_stats.device_stats, &image.device_stats);
                if let Some(save_pattern) = &self.save_pattern {
                    let output = self.guard.allow(&frame_path(save_pattern, number - WARM_UP_FRAMES), "--save")?;
                    internal::write_png(&image, image.full_size, &output)?;
                }
            }
        }
        Ok(path_stats)
    }
}

pub fn run(flags: &Bench) -> Result<()> {
    let setup = &flags.setup;
    let started = Instant::now();
    let settings = setup.settings()?;
    let mut scene = startup::load_setup(setup, &setup.loader_with_edits())?;
    let load_time = started.elapsed();
    let mut guard = startup::guard(&scene, setup.input_files());
    if let Some(pattern) = &flags.save {
        ensure!(
            pattern.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")),
            "--save writes only .png files"
        );
        claim_frames(&mut guard, pattern, 0..flags.frames, &[], "--save")?;
    }
    let options = startup::choose_devices(setup.machine.options(&setup.remotes)?, &setup.machine, &scene);
    let devices = internal::open_devices(&options.monitor(&Monitor::new().on_note(console::note)), None)?;
    let world = internal::world_mut(&mut scene);
    if devices.committer.has_gpu {
        world.check_memory_for_gpu().map_err(|error| anyhow!("{error}; --device cpu needs less"))?;
    }

    let started = Instant::now();
    world.set_time(0.0);
    let settings = settings.over_scene(&world.settings);
    let frame = kernel_frame(world, &settings, world.view(settings.size()).camera(), setup.seed);
    let post_settings = PostSettings::new(&settings);
    devices.committer.commit(world);
    allocator::release_free_memory();
    let build_time = started.elapsed();
    InteractiveSession::check_memory(world, frame.size(), &post_settings, AovSet::default())
        .map_err(anyhow::Error::msg)?;
    let budget = flags.target_fps.map(|fps| Duration::from_secs_f64(1.0 / fps));
    let pacing = FramePacing {
        budget,
        samples: flags.frame_spp,
        max_samples: limits::SPP,
        max_time: None,
        is_guided: false,
        is_interruptible: false,
    };
    let scene_path = world.camera_key_range().map(CameraPath::Scene);
    let committer = devices.committer.clone();
    let start_view = world.view(frame.size());
    let mut benchmark = Benchmark {
        world,
        committer,
        session: InteractiveSession::new(devices, None)?,
        frame,
        post_settings,
        start_view,
        pacing,
        frame_count: flags.frames,
        save_pattern: flags.save.clone(),
        guard,
    };

    let mut reports = Vec::new();
    ensure!(scene_path.is_some() || flags.path.as_deref() != Some("scene"), "the scene's camera has no keys to fly");
    let paths = scene_path.into_iter().chain([CameraPath::Dolly, CameraPath::Pan, CameraPath::Orbit]);
    for path in paths.filter(|path| flags.path.as_ref().is_none_or(|name| name == path.name())) {
        let path_stats = benchmark.run_path(path)?;
        let report = path_report(path, &path_stats, flags.frames, budget);
        if !flags.json {
            print_report(
                &report,
                &describe_throughput(&path_stats.device_stats, path_stats.stages.trace + path_stats.stages.gbuffer),
            )?;
        }
        reports.push(report);
    }
    if flags.json {
        let load = load_time.as_secs_f64();
        let build = build_time.as_secs_f64();
        let size = frame.size();
        let fps = flags.target_fps;
        let summary =
            json!({"size": size, "target_fps": fps, "load_seconds": load, "build_seconds": build, "paths": reports});
        console::print(&format!("{summary:#}"))?;
    }
    Ok(())
}

fn path_report(
    path: CameraPath,
    PathStats { timings, stages, device_stats }: &PathStats,
    frame_count: u32,
    budget: Option<Duration>,
) -> Value {
    let mean_ms = |time: Duration| 1e3 * time.as_secs_f64() / f64::from(frame_count);
    let tiles = device_stats::total_tiles(device_stats);
    let rays = device_stats::total_rays(device_stats);
    let device_json = |device: &DeviceStats| json!({"name": device.name, "share": device.tiles as f64 / tiles as f64, "rays": device.rays});
    let mut report = stats::timings_to_json(&timings.summary(budget));
    report["path"] = path.name().into();
    report["stage_ms"] = json!({
        "commit": mean_ms(stages.commit),
        "upload": mean_ms(stages.upload),
        "trace": mean_ms(stages.trace),
        "surfaces": mean_ms(stages.gbuffer),
        "develop": mean_ms(stages.post),
    });
    report["rays_per_second"] = json!(rays as f64 / (stages.trace + stages.gbuffer).as_secs_f64());
    report["devices"] = device_stats.iter().map(device_json).collect();
    report
}

fn print_report(report: &Value, work: &str) -> Result<()> {
    let times = |group: &str| {
        let entries = report[group].as_object().into_iter().flatten();
        entries
            .map(|(name, time)| format!("{name} {:.2}", time.as_f64().unwrap_or_default()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let path = report["path"].as_str().unwrap_or_default();
    let size = &report["size"];
    let mut text = format!("{path}: {} frames at {}x{} and {} spp", report["frames"], size[0], size[1], report["spp"]);
    if let Some(survival) = report["survival"].as_f64().filter(|&survival| survival < 1.0) {
        text += &format!(", {:.0}% of paths bouncing", 100.0 * survival);
    }
    if let Some(on_time) = report["on_time"].as_f64() {
        text += &format!(", {:.1}% on time", 100.0 * on_time);
    }
    console::print(&format!(
        "{text}\n  frame, ms  {}\n  stage, ms  {}\n  work       {work}",
        times("frame_ms"),
        times("stage_ms")
    ))
}
