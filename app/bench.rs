//! `tandem bench`: the same frames on every machine, pipelined as a game's are.

use crate::flags::Bench;
use crate::sequence::{claim_frames, numbered};
use crate::session::{LoadedScene, Session, describe_work};
use crate::timings::Timings;
use crate::{console, encode};
use anyhow::{Context, Result, ensure};
use nalgebra::{Rotation3, Unit};
use serde_json::{Value, json};
use std::f64::consts::{PI, TAU};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_output::Guard;
use tandem_renderer::{Committer, Layers, Pace, Painter, Request, Tally, Times};
use tandem_world::style::Treatment;
use tandem_world::{View, World, limits};

/// Drawn before each path and not counted, for the splitter and the budget to learn from.
const WARM_UP: u32 = 3;
/// The scene's time from one frame to the next, in seconds.
const STEP: f64 = 1.0 / 30.0;

#[derive(Clone, Copy)]
enum CameraPath {
    /// The scene's own, between these times.
    Own([f64; 2]),
    /// Half-way to what is in focus.
    Dolly,
    /// To either side.
    Pan,
    /// About what is in focus, a little way each way.
    Orbit,
}

impl CameraPath {
    fn name(self) -> &'static str {
        match self {
            Self::Own(_) => "scene",
            Self::Dolly => "dolly",
            Self::Pan => "pan",
            Self::Orbit => "orbit",
        }
    }

    /// `along` runs from 0 to 1.
    fn view(self, home: View, along: f64) -> Option<View> {
        let swing = |most: f64| Rotation3::from_axis_angle(&Unit::new_unchecked(home.up), most * (TAU * along).sin());
        let to_focus = home.focus_distance * home.forward;
        match self {
            Self::Own(_) => None,
            Self::Dolly => Some(View { position: home.position + 0.5 * along * to_focus, ..home }),
            Self::Pan => Some(View { forward: swing(PI / 4.0) * home.forward, ..home }),
            Self::Orbit => {
                let turn = swing(PI / 24.0);
                Some(View {
                    position: home.position + to_focus - turn * to_focus,
                    forward: turn * home.forward,
                    ..home
                })
            }
        }
    }
}

struct Rig {
    world: World,
    committer: Committer,
    painter: Painter,
    frame: Frame,
    treatment: Treatment,
    home: View,
    pace: Pace,
    frames: u32,
    file: Option<PathBuf>,
    guard: Guard,
}

/// Over the frames of one path.
#[derive(Default)]
struct Lap {
    timings: Timings,
    stages: Times,
    tallies: Vec<Tally>,
}

impl Rig {
    fn start_frame(&mut self, path: CameraPath, number: u32) {
        let (counted, started) = (f64::from(number) - f64::from(WARM_UP), Instant::now());
        let along = counted / f64::from(self.frames);
        self.world.set_time(match path {
            CameraPath::Own([first, last]) => first + along * (last - first),
            _ => counted * STEP,
        });
        let view = path.view(self.home, along).unwrap_or_else(|| self.world.view(self.frame.size()));
        let (camera, snapshot) = (self.world.look_from(view), self.committer.commit(&mut self.world));
        // The seed makes each frame new, even where a path stands still.
        let frame = Frame { camera, seed: self.frame.seed.wrapping_add(number), ..self.frame };
        let (commit_time, layers) = (started.elapsed(), Layers::default());
        self.painter.start(Request {
            number: number.into(),
            snapshot,
            commit_time,
            frame,
            treatment: self.treatment.clone(),
            layers,
            pace: self.pace,
            is_cut: number == 0,
        });
    }

    fn fly(&mut self, path: CameraPath) -> Result<Lap> {
        let (mut lap, mut shown, count) = (Lap::default(), Instant::now(), WARM_UP + self.frames);
        self.start_frame(path, 0);
        for number in 0..count {
            if number + 1 < count {
                self.start_frame(path, number + 1);
            }
            let picture = self.painter.collect(Duration::MAX).context("a frame was lost")??;
            let interval = std::mem::replace(&mut shown, Instant::now()).elapsed();
            if number >= WARM_UP {
                lap.timings.record(interval, &picture);
                lap.stages += picture.times;
                Tally::add(&mut lap.tallies, &picture.tallies);
                if let Some(file) = &self.file {
                    let bytes = encode::shown(&picture, picture.full_size)?;
                    self.guard.allow(&numbered(file, number - WARM_UP), "--save")?.write(&bytes)?;
                }
            }
        }
        Ok(lap)
    }
}

pub fn run(flags: &Bench) -> Result<()> {
    let scene = LoadedScene::load(&flags.setup)?;
    let mut guard = flags.setup.guard(scene.world.input_files());
    if let Some(pattern) = &flags.save {
        ensure!(pattern.extension().is_some_and(|it| it.eq_ignore_ascii_case("png")), "--save writes only .png files");
        claim_frames(&mut guard, pattern, 0..flags.frames, &[], "--save")?;
    }
    let Session { world, devices, frame, treatment, stats, .. } = Session::start(&flags.setup, scene, 0.0)?;
    Painter::check_memory(&world, frame.size(), &treatment, Layers::default()).map_err(anyhow::Error::msg)?;
    let budget = flags.target_fps.map(|fps| Duration::from_secs_f64(1.0 / fps));
    let pace = Pace { budget, samples: flags.frame_spp, most_samples: limits::SPP, most_time: None, is_guided: false };
    let own = world.camera_keys().map(CameraPath::Own);
    let (committer, home) = (devices.committer.clone(), world.view(frame.size()));
    let mut rig = Rig {
        world,
        committer,
        painter: Painter::new(devices)?,
        frame,
        treatment,
        home,
        pace,
        frames: flags.frames,
        file: flags.save.clone(),
        guard,
    };

    let mut reports = Vec::new();
    ensure!(own.is_some() || flags.path.as_deref() != Some("scene"), "the scene's camera has no keys to fly");
    let all = own.into_iter().chain([CameraPath::Dolly, CameraPath::Pan, CameraPath::Orbit]);
    for path in all.filter(|path| flags.path.as_ref().is_none_or(|name| name == path.name())) {
        let lap = rig.fly(path)?;
        let report = report(path, &lap, flags.frames, budget);
        if !flags.json {
            print(&report, &describe_work(&lap.tallies, lap.stages.trace + lap.stages.surfaces))?;
        }
        reports.push(report);
    }
    if flags.json {
        let (load, build) = (stats.load.as_secs_f64(), stats.build.as_secs_f64());
        let (size, fps) = (frame.size(), flags.target_fps);
        let all =
            json!({"size": size, "target_fps": fps, "load_seconds": load, "build_seconds": build, "paths": reports});
        console::print(&format!("{all:#}"))?;
    }
    Ok(())
}

fn report(path: CameraPath, Lap { timings, stages, tallies }: &Lap, frames: u32, budget: Option<Duration>) -> Value {
    let mean = |time: Duration| 1e3 * time.as_secs_f64() / f64::from(frames);
    let (tiles, rays) = Tally::total(tallies);
    let share =
        |tally: &Tally| json!({"name": tally.name, "share": tally.tiles as f64 / tiles as f64, "rays": tally.rays});
    let mut report = timings.to_json(budget);
    report["path"] = path.name().into();
    report["stage_ms"] = json!({
        "commit": mean(stages.commit),
        "upload": mean(stages.upload),
        "trace": mean(stages.trace),
        "surfaces": mean(stages.surfaces),
        "develop": mean(stages.develop),
    });
    report["rays_per_second"] = json!(rays as f64 / (stages.trace + stages.surfaces).as_secs_f64());
    report["devices"] = tallies.iter().map(share).collect();
    report
}

fn print(report: &Value, work: &str) -> Result<()> {
    let times = |group: &str| {
        let entries = report[group].as_object().into_iter().flatten();
        entries
            .map(|(name, time)| format!("{name} {:.2}", time.as_f64().unwrap_or_default()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (path, size) = (report["path"].as_str().unwrap_or_default(), &report["size"]);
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
