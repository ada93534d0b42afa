//! Rendering to files.

mod bands;
mod checkpoint;
mod partial;
mod studio;

pub use studio::{Order, Studio, find_denoiser, usual_spp};

use crate::checkpoint::Checkpoint;
use crate::console::BAR_STEPS;
use crate::encode::PictureFile;
use crate::flags::Flags;
use crate::part::{Extent, InputFile};
use crate::sequence::{claim_frames, numbered};
use crate::session::{LoadedScene, Session};
use crate::signals::{self, Interrupted};
use crate::stats::StatsFile;
use crate::style::Denoise;
use crate::{console, subject};
use anyhow::{Result, anyhow, ensure};
use checkpoint::Keeper;
use indicatif::ProgressBar;
use partial::Cut;
use std::time::Duration;
use tandem_output::{Guard, Output};
use tandem_world::store::Files;

const FLAG: &str = "--screenshot";

/// One run of `--screenshot`, whose files have been checked.
struct Run<'a> {
    flags: &'a Flags,
    file: &'a PictureFile,
    guard: Guard,
    studio: Studio,
    /// If it renders parts.
    cut: Option<Cut>,
    bar: ProgressBar,
    has_missed_noise: bool,
}

/// What became of the picture that was in hand when the run was cut short.
struct CutShort(String);

pub fn render(flags: &Flags, file: &PictureFile) -> Result<()> {
    let is_part = flags.samples.is_some() || flags.region.is_some();
    ensure!(
        !is_part || file.is_exr(),
        "{}: --samples and --region write an .exr, for `tandem merge`",
        file.path().display()
    );
    let order = Order {
        layers: file.layers(&flags.shot.layers)?,
        extra: flags.shot.layers.clone(),
        spp: flags.shot.spp,
        time: flags.shot.time,
        frame_spp: flags.shot.frame_spp,
        shutter: flags.shot.shutter,
        may_use_oidn: flags.setup.style.denoise != Some(Denoise::Builtin),
        outlier_rejection: flags.setup.style.outlier_rejection,
        leaves_no_gap: false,
        is_part,
    };

    let scene = LoadedScene::load(&flags.setup)?;
    let files = scene.files.clone();
    let mut guard = flags.setup.guard(scene.world.input_files());
    let (stats_file, checkpoint) = claim_outputs(flags, file, &mut guard)?;
    if let Some(hash) = &flags.scene_hash {
        let is_same = *hash == subject::hash_scene(flags.setup.scene.as_deref(), &files)?;
        ensure!(is_same, "the scene, or one of its files, has changed since the job was submitted");
    }

    let session = Session::start(&flags.setup, scene, flags.shot.at)?;
    if session.treatment.is_transparent && !file.has_alpha() {
        console::say(&format!(
            "warning: {}: this format has no alpha, so the background is black",
            file.path().display()
        ));
    }
    let mut studio = Studio::open(session, order, signals::catch()?)?;
    if let Some(output) = checkpoint {
        studio.checkpoint = Some(Keeper::new(output, flags, &files, &studio)?);
    }
    let cut = is_part.then(|| cut(flags, &files, &mut studio)).transpose()?;
    let bar = console::progress_bar(flags.shot.frames.as_ref().map_or(1, |frames| frames.len() as u64), "0 spp")?;
    let mut run = Run { flags, file, guard, studio, cut, bar, has_missed_noise: false };
    let outcome = run.draw_frames();
    run.bar.finish_and_clear();
    let cut_short = outcome?;

    let device_error = run.studio.device_error.take();
    let has_noise_target = run.studio.treatment.noise.is_some();
    let mut stats = run.studio.into_stats().to_json();
    if has_noise_target {
        stats["noise_reached"] = (cut_short.is_none() && !run.has_missed_noise).into();
    }
    stats["complete"] = cut_short.is_none().into();
    stats_file.write(&stats)?;
    match (cut_short, device_error) {
        (None, _) => Ok(()),
        (Some(CutShort(what)), Some(error)) => Err(anyhow!("{error}; {what}")),
        (Some(CutShort(what)), None) => Err(Interrupted(what).into()),
    }
}

/// Gives the statistics' file and the checkpoint's.
fn claim_outputs(flags: &Flags, file: &PictureFile, guard: &mut Guard) -> Result<(StatsFile, Option<Output>)> {
    let stats = StatsFile::claim(flags.stats.as_deref(), guard)?;
    match flags.shot.frames.clone() {
        Some(frames) => claim_frames(guard, file.path(), frames, flags.stats.as_deref().as_slice(), FLAG)?,
        None => drop(guard.claim(file.path(), FLAG)?),
    }
    let checkpoint = flags.checkpoint.as_deref().map(|path| Checkpoint::claim(path, flags.resume, guard));
    Ok((stats, checkpoint.transpose()?))
}

fn cut(flags: &Flags, files: &Files, studio: &mut Studio) -> Result<Cut> {
    let [columns, rows] = flags.region.clone().unwrap_or(studio.stage.frame.size().map(|side| 0..side));
    let extent = Extent([columns, rows, flags.samples.clone().unwrap_or(0..studio.spp)]);
    studio.confine(&extent)?;
    let inputs = studio.stage.world.input_files().iter().filter_map(|path| InputFile::of(path)).collect();
    Ok(Cut { extent, subject: subject::of(flags, files, studio, "a part")?, inputs })
}

impl Run<'_> {
    fn draw_frames(&mut self) -> Result<Option<CutShort>> {
        let shot = &self.flags.shot;
        let numbers = shot.frames.clone().unwrap_or(0..1);
        let fps = shot.fps.unwrap_or(self.studio.stage.world.settings.fps);
        let time_of = |number: u32| shot.at + f64::from(number) / fps;
        let bar = self.bar.clone();
        for number in numbers.clone() {
            let path = if shot.frames.is_some() { numbered(self.file.path(), number) } else { self.file.path().into() };
            let output = self.guard.allow(&path, FLAG)?;
            let report = |progress: f64, summary: String| {
                bar.set_position(u64::from(number - numbers.start) * BAR_STEPS + (progress * BAR_STEPS as f64) as u64);
                bar.set_message(summary);
            };

            if let Some(cut) = &self.cut {
                let Some((part, time, summary)) = self.studio.shoot_part(cut, number, time_of(number), &report)? else {
                    return Ok(Some(CutShort("a part is saved only if it is whole".into())));
                };
                part.save(&output)?;
                self.say(&describe_saved(&output, time, &summary));
                continue;
            }

            let next = (number + 1 < numbers.end).then(|| time_of(number + 1));
            let drawn = self.studio.shoot(number, time_of(number), next, &report)?;
            // In a sequence, or among a farm's results, a half-drawn picture would pass for a whole one.
            if !drawn.is_finished && (numbers.len() > 1 || self.flags.scene_hash.is_some()) {
                return Ok(Some(CutShort(format!("--frames {number}..{} are left", numbers.end))));
            }
            let Some(picture) = &drawn.picture else {
                return Ok(Some(CutShort("no sample was drawn, so no picture was saved".into())));
            };
            self.file.save(&output, picture, self.studio.stage.frame.size(), &shot.layers)?;
            let saved = describe_saved(&output, drawn.time, &drawn.summary);
            if !drawn.is_finished {
                return Ok(Some(CutShort(saved)));
            }
            self.say(&saved);
            if let Some(noise) = self.studio.treatment.noise
                && drawn.noisy_fraction > 0.0
            {
                self.has_missed_noise = true;
                let percent = (100.0 * drawn.noisy_fraction).ceil().min(100.0);
                let limit = if self.studio.stats.spp < self.studio.spp { "--time" } else { "--spp" };
                self.say(&format!(
                    "warning: {}: stopped short of --noise {noise} in {percent}% of the picture; raise {limit}",
                    path.display()
                ));
            }
        }
        Ok(None)
    }

    fn say(&self, line: &str) {
        self.bar.suspend(|| console::say(line));
    }
}

fn describe_saved(output: &Output, time: Duration, summary: &str) -> String {
    format!("saved {} after {:.1} s: {summary}", output.path().display(), time.as_secs_f64())
}
