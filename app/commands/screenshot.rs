//! `--screenshot`: renders a picture, a sequence or a part of either to files, with no window.

use crate::console::{self, Bar, describe_work};
use crate::flags::{Flags, PictureFile};
use crate::frame_names::frame_path;
use crate::stats::{self, StatsFile};
use crate::{allocator, signals, startup};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Instant;
use tandem::{Monitor, Picture, Sequence, Still};
use tandem_api::internal::{self, UnfinishedPicture};
use tandem_formats::picture::Format;
use tandem_output::{Guard, Output};
use tandem_world::settings::Settings;

const FLAG: &str = "--screenshot";

/// One run, whose output files have been checked.
struct Run<'a> {
    flags: &'a Flags,
    file: &'a PictureFile,
    guard: Guard,
    bar: Bar,
    noise_target: Option<f32>,
    has_missed_noise_target: AtomicBool,
    monitor: Monitor,
}

/// How a run ended, if not in an error.
enum Outcome {
    Complete,
    /// It was interrupted. This error says why, and what became of the current picture.
    Incomplete(anyhow::Error),
}

fn is_part(flags: &Flags) -> bool {
    flags.samples.is_some() || flags.region.is_some()
}

/// Returns the library's settings for these flags.
fn still(flags: &Flags, file: &PictureFile, settings: Settings) -> Still {
    let shot = &flags.shot;
    let mut frame = internal::frame(settings).seed(flags.setup.seed);
    if let Some(samples) = shot.spp {
        frame = frame.samples(samples);
    }
    let mut still = Still::new(frame)
        .for_file(&file.path)
        .layers(&shot.layers)
        .open_image_denoise(flags.setup.render.may_use_oidn());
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

pub fn run(flags: &Flags, file: &PictureFile) -> Result<()> {
    let setup = &flags.setup;
    let path = file.path.display();
    ensure!(
        !is_part(flags) || file.format == Format::Exr,
        "{path}: --samples and --region write an .exr, for `tandem merge`"
    );
    startup::check_layers(file, &flags.shot)?;
    // A part passes its bits on to the merge, whose format is not known yet.
    if !is_part(flags) {
        startup::check_bits(file, &flags.shot)?;
    }

    let started = Instant::now();
    let settings = setup.settings()?;
    let mut scene = startup::load_setup(setup)?;
    let load_time = started.elapsed();
    let layered = settings.over_scene(&internal::world(&scene).settings);

    let mut guard = startup::guard(&scene, setup.input_files());
    let stats_file = StatsFile::claim(flags.stats.as_deref(), &mut guard)?;
    startup::claim_pictures(&mut guard, file, &flags.shot, flags.stats.as_deref().as_slice(), FLAG)?;
    startup::claim_checkpoint(&mut guard, flags.checkpoint.as_deref(), flags.resume)?;
    if let Some(hash) = &flags.scene_hash {
        let is_same = *hash == internal::scene_hash(&scene)?;
        ensure!(is_same, "the scene, or one of its files, has changed since the job was submitted");
    }
    if let Some(samples) = &flags.samples {
        let spp = flags.shot.spp.unwrap_or(layered.offline_spp());
        ensure!(
            samples.end <= spp,
            "--samples goes past the picture's {spp} samples; give every part the --spp of the whole picture"
        );
    }

    let bar = Bar::new()?;
    let monitor = monitor(&bar);
    let options = startup::choose_devices(setup.machine.options(&setup.remotes)?, &setup.machine, &scene);
    let started = Instant::now();
    scene.set_time(flags.shot.at)?;
    let animation_time = started.elapsed();
    let frames = flags.shot.frames.clone().unwrap_or(0..1);
    let mut sequence = still(flags, file, settings).sequence(&mut scene, options.monitor(&monitor), frames)?;
    // Until now there is nothing to save, so a signal simply kills the process.
    let signalled = monitor.clone();
    signals::on_signal(move || signalled.cancel())?;
    allocator::release_free_memory();

    let run =
        Run { flags, file, guard, bar, noise_target: layered.noise, has_missed_noise_target: false.into(), monitor };
    run.bar.update(0.0, "0 spp".into());
    let outcome = run.save_frames(&mut sequence);
    run.bar.clear();
    let outcome = outcome?;

    let is_complete = matches!(outcome, Outcome::Complete);
    let mut work = sequence.work();
    work.build_time += animation_time;
    let mut stats = stats::work_to_json(&work, load_time);
    if run.noise_target.is_some() {
        stats["noise_reached"] = (is_complete && !run.has_missed_noise_target.into_inner()).into();
    }
    stats["complete"] = is_complete.into();
    stats_file.write(&stats)?;
    match outcome {
        Outcome::Complete => Ok(()),
        Outcome::Incomplete(error) => Err(error),
    }
}

impl Run<'_> {
    /// Another thread finishes and saves each picture, while the next is traced.
    fn save_frames(&self, sequence: &mut Sequence) -> Result<Outcome> {
        // With no queue, at most two pictures are in memory.
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::scope(|scope| {
            let save = || self.save_pictures(receiver).inspect_err(|_| self.monitor.cancel());
            let writer = thread::Builder::new().name("writer".into()).spawn_scoped(scope, save);
            let writer = writer.context("cannot start a thread")?;
            let traced = self.trace_frames(sequence, sender);
            match writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))? {
                Outcome::Complete => traced,
                incomplete => Ok(incomplete),
            }
        })
    }

    fn trace_frames(
        &self,
        sequence: &mut Sequence,
        writer: SyncSender<(UnfinishedPicture, Output)>,
    ) -> Result<Outcome> {
        let shot = &self.flags.shot;
        let frames = shot.frames.clone().unwrap_or(0..1);
        // In a sequence or a farm's output, a half-rendered picture would be mistaken for a finished one.
        let needs_finished_pictures = frames.len() > 1 || self.flags.scene_hash.is_some();
        for number in frames.clone() {
            let path = if shot.frames.is_some() { frame_path(&self.file.path, number) } else { self.file.path.clone() };
            let output = self.guard.allow(&path, FLAG)?;
            let Some(picture) = internal::trace_next(sequence) else { break };
            if let Some(cause) = sequence.interruption()
                && (picture.is_err() || needs_finished_pictures)
            {
                let message = if is_part(self.flags) {
                    "a part is saved only if it is whole".into()
                } else if needs_finished_pictures {
                    format!("--frames {number}..{} are left", frames.end)
                } else {
                    "no sample was drawn, so no picture was saved".into()
                };
                return Ok(Outcome::Incomplete(signals::incomplete_error(cause, message)));
            }
            if writer.send((picture?, output)).is_err() {
                break;
            }
        }
        Ok(Outcome::Complete)
    }

    fn save_pictures(&self, pictures: Receiver<(UnfinishedPicture, Output)>) -> Result<Outcome> {
        for (picture, output) in pictures {
            let picture = picture.finish()?;
            let path = output.path();
            internal::write_picture(&picture, &output)?;
            let work = picture.work();
            let seconds = (work.resumed_time + work.trace_time).as_secs_f64();
            let saved = format!("saved {} after {seconds:.1} s: {}", path.display(), describe_work(work, "spp"));
            if let Some(cause) = picture.interruption() {
                return Ok(Outcome::Incomplete(signals::incomplete_error(cause, saved)));
            }
            self.bar.suspend(|| console::eprint(&saved));
            self.warn_of_noise(&picture, path);
        }
        Ok(Outcome::Complete)
    }

    fn warn_of_noise(&self, picture: &Picture, path: &Path) {
        let Some(noise) = self.noise_target else { return };
        if picture.noisy_fraction() == 0.0 {
            return;
        }
        self.has_missed_noise_target.store(true, Relaxed);
        let shot = &self.flags.shot;
        let is_out_of_time = shot.time.is_some() && shot.spp.is_none_or(|spp| picture.work().samples < spp);
        let limit = if is_out_of_time { "--time" } else { "--spp" };
        let percent = (100.0 * picture.noisy_fraction()).ceil().min(100.0);
        let message = format!("stopped short of --noise {noise} in {percent}% of the picture; raise {limit}");
        self.bar.suspend(|| console::warn(format_args!("{}: {message}", path.display())));
    }
}
