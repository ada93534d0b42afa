//! `--screenshot`: renders a picture, a sequence, a video or a part to files, with no window.

mod frames;

use crate::console::{self, Bar, describe_work};
use crate::flags::{Flags, OutputFile};
use crate::stats::{self, StatsFile};
use crate::variations::{self, Variation, VariationLoader};
use crate::{allocator, signals, startup};
use anyhow::{Result, ensure};
use frames::{FrameWriter, Outcome};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tandem::{Monitor, Scene, Still, Work};
use tandem_api::internal;
use tandem_formats::picture::Format;
use tandem_formats::video::frame_count;
use tandem_output::Guard;
use tandem_renderer::device_stats;
use tandem_world::settings::Settings;

const FLAG: &str = "--screenshot";

/// What the variations of one run share.
struct Run<'a> {
    flags: &'a Flags,
    file: &'a OutputFile,
    /// The layer that overrides the scene's settings.
    settings: Settings,
    bar: Bar,
    monitor: Monitor,
    is_catching_signals: bool,
    /// These are totals.
    work: Work,
    /// `None` if there is no noise target.
    has_reached_noise_target: Option<bool>,
}

fn is_part(flags: &Flags) -> bool {
    flags.samples.is_some() || flags.region.is_some()
}

/// Returns the library's settings for these flags.
fn still(flags: &Flags, path: &Path, settings: Settings) -> Still {
    let shot = &flags.shot;
    let mut frame = internal::frame(settings).seed(flags.setup.seed);
    if let Some(samples) = shot.spp {
        frame = frame.samples(samples);
    }
    let mut still =
        Still::new(frame).for_file(path).layers(&shot.layers).open_image_denoise(flags.setup.render.may_use_oidn());
    if let Some(bits) = shot.bits {
        still = still.bits(bits);
    }
    if let Some(limit) = shot.time {
        still = still.time(limit);
    }
    if let Some(samples) = shot.frame_spp {
        still = still.batch_samples(samples);
    }
    if let Some(seconds) = shot.shutter {
        still = still.shutter(seconds);
    }
    if let Some(fps) = shot.fps {
        still = still.fps(fps);
    }
    if let Some(path) = &flags.checkpoint {
        still = still.checkpoint(path);
    }
    if let Some(samples) = flags.samples.clone() {
        still = still.part(samples);
    }
    if let Some([columns, rows]) = flags.region.clone() {
        still = still.region(columns, rows);
    }
    still
}

fn monitor(bar: &Bar) -> Monitor {
    let [progress_bar, note_bar, warning_bar] = [bar; 3].map(Bar::clone);
    Monitor::new()
        .on_progress(move |progress| progress_bar.update(progress.fraction, describe_work(&progress.work, "spp")))
        .on_note(move |note| note_bar.suspend(|| console::note(note)))
        .on_warning(move |warning| warning_bar.suspend(|| console::warn(warning)))
}

fn check_format(flags: &Flags, file: &OutputFile) -> Result<()> {
    let is_exr = matches!(file, OutputFile::Picture(file) if file.format == Format::Exr);
    let path = file.path().display();
    ensure!(!is_part(flags) || is_exr, "{path}: --samples and --region write an .exr, for `tandem merge`");
    let OutputFile::Picture(file) = file else { return Ok(()) };
    startup::check_layers(file, &flags.shot)?;
    // A part passes its bits on to the merge, whose format is not known yet.
    if is_part(flags) { Ok(()) } else { startup::check_bits(file, &flags.shot) }
}

pub fn run(flags: &Flags, file: &OutputFile) -> Result<()> {
    check_format(flags, file)?;
    let variations = variations::list(&flags.vary, file.path())?;
    // A value may name a file that only a later variation reads.
    let values = flags.vary.iter().flat_map(|flag| flag.alternatives()).map(|value| PathBuf::from(value.value()));
    let flag_inputs = Vec::from_iter(flags.setup.input_files().cloned().chain(values));
    let mut loader = VariationLoader::new(&flags.setup);
    let mut run = Run::new(flags, file)?;
    let mut load_time = Duration::ZERO;
    let mut stats_file = StatsFile::default();
    let mut outcome = Outcome::Complete;

    for (index, variation) in variations.iter().enumerate() {
        let started = Instant::now();
        let mut scene = loader.load(variation)?;
        load_time += started.elapsed();
        let mut guard = startup::guard(&scene, flag_inputs.iter());
        stats_file = StatsFile::claim(flags.stats.as_deref(), &mut guard)?;
        let frames = run.frames_of(&scene)?;
        // The first checks the files of all, so that a bad name is found before any work is done.
        let checked = if index == 0 { &variations[..] } else { &variations[index..=index] };
        for Variation { path, .. } in checked {
            let numbers = frames.clone().filter(|_| matches!(file, OutputFile::Picture(_)));
            startup::claim_pictures(&mut guard, path, numbers, flags.stats.as_deref().as_slice(), FLAG)?;
        }
        startup::claim_checkpoint(&mut guard, flags.checkpoint.as_deref(), flags.resume)?;
        outcome = run.render(&mut scene, &variation.path, frames, guard)?;
        if !matches!(outcome, Outcome::Complete) {
            break;
        }
        if index + 1 < variations.len() {
            loader.keep_bvhs_of(scene);
        }
    }

    let is_complete = matches!(outcome, Outcome::Complete);
    let mut stats = stats::work_to_json(&run.work, load_time);
    if let Some(has_reached) = run.has_reached_noise_target {
        stats["noise_reached"] = (is_complete && has_reached).into();
    }
    if !flags.vary.is_empty() {
        stats["files_read"] = loader.files_read().into();
        stats["bvh_builds"] = loader.bvh_builds.into();
    }
    stats["complete"] = is_complete.into();
    stats_file.write(&stats)?;
    match outcome {
        Outcome::Complete => Ok(()),
        Outcome::Incomplete(error) => Err(error),
    }
}

impl<'a> Run<'a> {
    fn new(flags: &'a Flags, file: &'a OutputFile) -> Result<Self> {
        let bar = Bar::new()?;
        Ok(Self {
            flags,
            file,
            settings: flags.setup.settings()?,
            monitor: monitor(&bar),
            bar,
            is_catching_signals: false,
            work: Work::default(),
            has_reached_noise_target: None,
        })
    }

    /// `None` for a single picture.
    fn frames_of(&self, scene: &Scene) -> Result<Option<Range<u32>>> {
        let Flags { shot, setup, .. } = self.flags;
        let world = internal::world(scene);
        let seconds = match (&shot.frames, setup.edits.turntable, self.file) {
            (Some(frames), ..) => return Ok(Some(frames.clone())),
            (None, Some(seconds), _) => seconds,
            (None, None, OutputFile::Video(path)) => {
                let seconds = world.animation_length() - shot.at;
                ensure!(seconds > 0.0, "{}: nothing in the scene moves; add --turntable or --frames", path.display());
                seconds
            }
            (None, None, OutputFile::Picture(_)) => return Ok(None),
        };
        Ok(Some(0..frame_count(seconds, shot.fps.unwrap_or(world.settings.fps()))))
    }

    fn check_farm_task(&self, scene: &Scene, layered: &Settings) -> Result<()> {
        let flags = self.flags;
        if let Some(hash) = &flags.scene_hash {
            let is_same = *hash == internal::scene_hash(scene)?;
            ensure!(is_same, "the scene, or one of its files, has changed since the job was submitted");
        }
        if let Some(samples) = &flags.samples {
            let spp = flags.shot.spp.unwrap_or(layered.offline_spp());
            ensure!(
                samples.end <= spp,
                "--samples goes past the picture's {spp} samples; give every part the --spp of the whole picture"
            );
        }
        Ok(())
    }

    fn render(&mut self, scene: &mut Scene, path: &Path, frames: Option<Range<u32>>, guard: Guard) -> Result<Outcome> {
        let flags = self.flags;
        let setup = &flags.setup;
        let layered = self.settings.over_scene(&internal::world(scene).settings);
        self.check_farm_task(scene, &layered)?;

        let options = startup::choose_devices(setup.machine.options(&setup.remotes)?, &setup.machine, scene);
        let started = Instant::now();
        scene.set_time(flags.shot.at)?;
        self.work.build_time += started.elapsed();
        let still = still(flags, path, self.settings.clone());
        let mut sequence = still.sequence(scene, options.monitor(&self.monitor), frames.clone().unwrap_or(0..1))?;
        let video = match self.file {
            OutputFile::Video(_) => Some(internal::start_video(&sequence, guard.allow(path, FLAG)?)?),
            OutputFile::Picture(_) => None,
        };
        // Until now there is nothing to save, so a signal simply kills the process.
        if !std::mem::replace(&mut self.is_catching_signals, true) {
            let signalled = self.monitor.clone();
            signals::on_signal(move || signalled.cancel())?;
        }
        allocator::release_free_memory();

        let writer = FrameWriter {
            flags,
            path,
            frames,
            guard,
            bar: &self.bar,
            monitor: &self.monitor,
            noise_target: layered.noise,
            has_missed_noise_target: false.into(),
        };
        self.bar.update(0.0, "0 spp".into());
        let outcome = writer.save_frames(&mut sequence, video);
        self.bar.clear();
        if layered.noise.is_some() {
            *self.has_reached_noise_target.get_or_insert(true) &= !writer.has_missed_noise_target.into_inner();
        }
        self.add_work(sequence.work());
        outcome
    }

    fn add_work(&mut self, work: Work) {
        self.work.samples = work.samples;
        self.work.build_time += work.build_time;
        self.work.trace_time += work.trace_time;
        self.work.training_rays += work.training_rays;
        device_stats::add(&mut self.work.devices, &work.devices);
    }
}
