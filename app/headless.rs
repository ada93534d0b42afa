//! Rendering to files.

use crate::console;
use crate::encode::PictureFile;
use crate::flags::Flags;
use crate::output;
use crate::sequence::{Shutter, numbered};
use crate::session::{self, Session, Stats, describe_work};
use crate::style::Denoise;
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::Frame;
use tandem_renderer::{Committer, Exposure, Oidn, Tally};
use tandem_tiles::{Snapshot, Stop};
use tandem_world::{World, limits};

const DEFAULT_SPP: u32 = 64;
/// With a noise to reach.
const DEFAULT_MOST_SPP: u32 = 4096;
const QUICK_PIXELS: usize = 1 << 21;
const BAR_STEPS: u64 = 10_000;

/// The world, which is posed for the next block of samples while this one is traced.
struct Stage {
    world: World,
    committer: Committer,
    size: [u32; 2],
}

impl Stage {
    fn pose(&mut self, time: f64) -> (Arc<Snapshot>, Camera) {
        if time != self.world.time() {
            self.world.set_time(time);
        }
        (self.committer.commit(&mut self.world), self.world.view(self.size).camera())
    }
}

struct Studio<'a> {
    flags: &'a Flags,
    stage: Stage,
    exposure: Exposure,
    /// Where a picture is finished.
    spp: u32,
    is_guided: bool,
    denoiser: Option<Oidn>,
    shutter: Shutter,
    stats: Stats,
    stop: Stop,
}

pub fn render(flags: &Flags, file: &PictureFile) -> Result<()> {
    let numbers = flags.frames.clone().unwrap_or(0..1);
    let file_of = |number| if flags.frames.is_some() { file.at(numbered(file.path(), number)) } else { file.clone() };
    let first = file_of(numbers.start);
    if let Some(stats) = flags.stats.as_deref().map(output::resolve) {
        let name = stats.file_name().unwrap_or_default().to_string_lossy();
        let suspects = name.split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        for file in suspects.chain([numbers.start]).filter(|number| numbers.contains(number)).map(file_of) {
            let path = file.path();
            ensure!(stats != output::resolve(path), "{}: --screenshot and --stats name the same file", path.display());
        }
    }
    output::check_writable(first.path())?;
    flags.stats.as_deref().map_or(Ok(()), output::check_writable)?;

    let mut studio = Studio::open(flags, file)?;
    let (first_frame, fps) = (*studio.exposure.frame(), flags.fps.unwrap_or(studio.stage.world.settings.fps));
    let time_of = |number: u32| flags.at + f64::from(number) / fps;
    let bar = ProgressBar::new(BAR_STEPS * numbers.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}, {eta} left")?);
    bar.set_message("0 spp");
    bar.enable_steady_tick(Duration::from_millis(250));
    for number in numbers.clone() {
        // Noise that stayed put from frame to frame would look like dirt on the lens.
        studio.exposure.restart(Frame { seed: first_frame.seed.wrapping_add(number), ..first_frame });
        let (file, done) = (file_of(number), u64::from(number - numbers.start) * BAR_STEPS);
        let next = (number + 1 < numbers.end).then(|| time_of(number + 1));
        let (time, summary) = studio.expose(time_of(number), next, |progress, summary| {
            bar.set_position(done + (progress * BAR_STEPS as f64) as u64);
            bar.set_message(summary);
        })?;
        // A sequence with a half-drawn frame in it would pass for whole.
        if studio.stop.is_requested() && numbers.len() > 1 && studio.progress(time) < 1.0 {
            bar.suspend(|| console::say(&format!("interrupted; --frames {number}..{} are left", numbers.end)));
            break;
        }
        file.save(studio.exposure.develop(studio.denoiser.as_ref())?, first_frame.size(), &flags.layers)?;
        let outcome = if studio.progress(time) < 1.0 { "interrupted; saved" } else { "saved" };
        let line = format!("{outcome} {} after {:.1} s: {summary}", file.path().display(), time.as_secs_f64());
        bar.suspend(|| console::say(&line));
    }
    bar.finish_and_clear();
    let stats = Stats {
        spp: studio.exposure.samples(),
        tallies: studio.exposure.tallies().into(),
        survey_rays: studio.exposure.survey_rays(),
        ..studio.stats
    };
    session::write_stats(flags.stats.as_deref(), &stats.to_json())
}

impl<'a> Studio<'a> {
    fn open(flags: &'a Flags, file: &PictureFile) -> Result<Self> {
        let layers = file.layers(&flags.layers)?;
        let Session { mut world, devices, frame, mut treatment, mut stats } =
            Session::start(&flags.setup, flags.at, false, |_| {})?;
        let (settings, committer, started) = (world.settings, devices.committer.clone(), Instant::now());
        let mut exposure = Exposure::new(devices, &world.commit(), frame)?;
        if treatment.is_transparent && !file.has_alpha() {
            console::say(&format!(
                "warning: {}: this format has no alpha, so the background is black",
                file.path().display()
            ));
        }
        let mut denoiser = None;
        if treatment.denoises && flags.setup.style.denoise != Some(Denoise::Builtin) {
            denoiser = Oidn::find().map_err(anyhow::Error::msg)?;
            console::note(if denoiser.is_some() {
                "denoising with Open Image Denoise"
            } else {
                "Open Image Denoise is not installed; using the built-in denoiser"
            });
        }
        if treatment.denoises && denoiser.is_none() {
            // Ours would spread each firefly into a blotch.
            treatment.rejects_outliers =
                flags.setup.style.outlier_rejection.or(world.style.outlier_rejection) != Some(false);
        }
        let usual_spp = if treatment.noise.is_some() { DEFAULT_MOST_SPP } else { settings.spp.unwrap_or(DEFAULT_SPP) };
        let may_end_early = flags.time.is_some() || treatment.noise.is_some();
        exposure.treat(treatment, layers);
        stats.build += started.elapsed();
        let spp = flags.spp.or(flags.time.map(|_| limits::SPP)).unwrap_or(usual_spp);
        let open_for = if world.duration() > 0.0 { flags.shutter.unwrap_or(settings.shutter) } else { 0.0 };
        let shutter = Shutter::new(open_for, spp, may_end_early);
        // A guide is of one moment, and adds noise to the others.
        let is_guided = settings.is_guided && open_for == 0.0;
        let stage = Stage { world, committer, size: frame.size() };
        Ok(Self { flags, stage, exposure, spp, is_guided, denoiser, shutter, stats, stop: console::catch_ctrl_c()? })
    }

    /// Draws the picture whose shutter opens at `opening`, and gives the time that took and a summary.
    fn expose(&mut self, opening: f64, next: Option<f64>, report: impl Fn(f64, String)) -> Result<(Duration, String)> {
        let (before, mut spent) = (self.exposure.tallies().to_vec(), Duration::ZERO);
        loop {
            let done = self.exposure.samples();
            let work = Tally::since(self.exposure.tallies(), &before);
            let summary = format!("{done} spp, {}", describe_work(&work, spent));
            let (delay, in_slice) = self.shutter.slice_of(done);
            let count =
                self.samples_left(spent).min(in_slice).min(self.flags.frame_spp.unwrap_or(self.exposure.next_block()));
            if count == 0 || self.stop.is_requested() {
                return Ok((spent, summary));
            }
            if done > 0 {
                report(self.progress(spent), summary);
            }

            let started = Instant::now();
            let (snapshot, camera) = self.stage.pose(opening + delay);
            self.stats.build += started.elapsed();
            let coming =
                if done + count < self.spp { Some((opening, done + count)) } else { next.map(|next| (next, 0)) };
            let coming = coming.map(|(opening, sample)| opening + self.shutter.slice_of(sample).0);
            let started = Instant::now();
            let stop = self.learn(&snapshot, camera, spent);
            let stage = &mut self.stage;
            thread::scope(|scope| {
                if let Some(time) = coming.filter(|&time| time != opening + delay) {
                    thread::Builder::new()
                        .spawn_scoped(scope, move || stage.pose(time))
                        .context("cannot start a thread")?;
                }
                anyhow::Ok(self.exposure.add_samples(&snapshot, camera, count, &stop)?)
            })?;
            spent += started.elapsed();
            self.stats.render += started.elapsed();
        }
    }

    /// Learns a guide if one is due, and gives what may stop the next samples.
    fn learn(&mut self, snapshot: &Arc<Snapshot>, camera: Camera, spent: Duration) -> Stop {
        let (is_blank, started) = (self.exposure.samples() == 0, Instant::now());
        // Until the first samples have been timed, there is no telling how many fit a time limit.
        if self.is_guided && !(is_blank && self.flags.time.is_some()) {
            let is_late = || self.flags.time.is_some_and(|limit| started.elapsed() > limit / 4);
            self.exposure.learn(snapshot, camera, self.samples_left(spent), || self.stop.is_requested() || is_late());
        }
        // One who interrupts the survey still gets a picture, if a sample of it is quickly drawn.
        let is_owed = is_blank && self.stop.is_requested() && self.exposure.frame().pixel_count() <= QUICK_PIXELS;
        if is_owed { Stop::default() } else { self.stop.clone() }
    }

    /// That the picture is to get yet, going by the time that it has had.
    fn samples_left(&self, spent: Duration) -> u32 {
        if self.exposure.is_clean() {
            return 0;
        }
        let done = self.exposure.samples();
        let in_time = |limit: Duration| (limit.saturating_sub(spent).div_duration_f64(spent) * f64::from(done)).round();
        (self.spp - done).min(self.flags.time.filter(|_| done > 0).map_or(u32::MAX, |limit| in_time(limit) as u32))
    }

    /// From 0 to 1, which it is only when the picture is finished.
    fn progress(&self, spent: Duration) -> f64 {
        let done = f64::from(self.exposure.samples());
        done / (done + f64::from(self.samples_left(spent)))
    }
}
