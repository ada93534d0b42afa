//! Headless rendering to image files, for `--screenshot`.

mod bands;
mod checkpoint;
mod offline_session;
mod partial;

pub use offline_session::{OfflineOptions, OfflineSession, default_spp, find_denoiser};

use crate::checkpoint::Checkpoint;
use crate::console::BAR_STEPS;
use crate::encode::ImageFile;
use crate::flags::Flags;
use crate::part::{Extent, InputFile};
use crate::render_flags::Denoise;
use crate::sequence::{claim_frames, frame_path};
use crate::signals::{self, Interrupted};
use crate::startup::{LoadedScene, RenderContext};
use crate::stats::StatsFile;
use crate::{console, fingerprint};
use anyhow::{Result, anyhow, ensure};
use checkpoint::CheckpointWriter;
use indicatif::ProgressBar;
use partial::PartSpec;
use std::time::Duration;
use tandem_formats::asset_cache::FileStamps;
use tandem_output::{Guard, Output};

const FLAG: &str = "--screenshot";

/// One `--screenshot` run, whose output files have been checked.
struct Run<'a> {
    flags: &'a Flags,
    file: &'a ImageFile,
    guard: Guard,
    session: OfflineSession,
    /// Set when rendering one part of a distributed render.
    part_spec: Option<PartSpec>,
    bar: ProgressBar,
    has_missed_noise_target: bool,
}

/// A run that was stopped early, with a message about what became of the current image.
struct Incomplete(String);

pub fn render(flags: &Flags, file: &ImageFile) -> Result<()> {
    let is_part = flags.samples.is_some() || flags.region.is_some();
    ensure!(
        !is_part || file.is_exr(),
        "{}: --samples and --region write an .exr, for `tandem merge`",
        file.path().display()
    );
    let options = OfflineOptions {
        aovs: file.required_aovs(&flags.shot.layers)?,
        extra_layers: flags.shot.layers.clone(),
        spp: flags.shot.spp,
        time: flags.shot.time,
        frame_spp: flags.shot.frame_spp,
        shutter: flags.shot.shutter,
        may_use_oidn: flags.setup.style.denoise != Some(Denoise::Builtin),
        outlier_rejection: flags.setup.style.outlier_rejection,
        finishes_first_sample: false,
        is_part,
    };

    let scene = LoadedScene::load(&flags.setup)?;
    let files = scene.files.clone();
    let mut guard = flags.setup.guard(scene.world.input_files());
    let (stats_file, checkpoint) = claim_outputs(flags, file, &mut guard)?;
    if let Some(hash) = &flags.scene_hash {
        let is_same = *hash == fingerprint::hash_scene(flags.setup.scene.as_deref(), &files)?;
        ensure!(is_same, "the scene, or one of its files, has changed since the job was submitted");
    }

    let context = RenderContext::new(&flags.setup, scene, flags.shot.at)?;
    if context.post_settings.is_transparent && !file.has_alpha() {
        console::eprint(&format!(
            "warning: {}: this format has no alpha, so the background is black",
            file.path().display()
        ));
    }
    let mut session = OfflineSession::new(context, options, signals::install_handlers()?)?;
    if let Some(output) = checkpoint {
        session.checkpoint = Some(CheckpointWriter::new(output, flags, &files, &session)?);
    }
    let part_spec = is_part.then(|| prepare_part(flags, &files, &mut session)).transpose()?;
    let bar = console::progress_bar(flags.shot.frames.as_ref().map_or(1, |frames| frames.len() as u64), "0 spp")?;
    let mut run = Run { flags, file, guard, session, part_spec, bar, has_missed_noise_target: false };
    let outcome = run.render_frames();
    run.bar.finish_and_clear();
    let incomplete = outcome?;

    let device_error = run.session.device_error.take();
    let has_noise_target = run.session.post_settings.noise_threshold.is_some();
    let mut stats = run.session.into_stats().to_json();
    if has_noise_target {
        stats["noise_reached"] = (incomplete.is_none() && !run.has_missed_noise_target).into();
    }
    stats["complete"] = incomplete.is_none().into();
    stats_file.write(&stats)?;
    match (incomplete, device_error) {
        (None, _) => Ok(()),
        (Some(Incomplete(message)), Some(error)) => Err(anyhow!("{error}; {message}")),
        (Some(Incomplete(message)), None) => Err(Interrupted(message).into()),
    }
}

/// Reserves all outputs, and returns the statistics file and the checkpoint file.
fn claim_outputs(flags: &Flags, file: &ImageFile, guard: &mut Guard) -> Result<(StatsFile, Option<Output>)> {
    let stats = StatsFile::claim(flags.stats.as_deref(), guard)?;
    match flags.shot.frames.clone() {
        Some(frames) => claim_frames(guard, file.path(), frames, flags.stats.as_deref().as_slice(), FLAG)?,
        None => drop(guard.claim(file.path(), FLAG)?),
    }
    let checkpoint = flags.checkpoint.as_deref().map(|path| Checkpoint::claim(path, flags.resume, guard));
    Ok((stats, checkpoint.transpose()?))
}

/// Restricts the session to the samples and region that the flags select.
fn prepare_part(flags: &Flags, files: &FileStamps, session: &mut OfflineSession) -> Result<PartSpec> {
    let [columns, rows] = flags.region.clone().unwrap_or(session.scene.frame.size().map(|side| 0..side));
    let extent = Extent([columns, rows, flags.samples.clone().unwrap_or(0..session.spp)]);
    session.restrict_to(&extent)?;
    let inputs = session.scene.world.input_files().iter().filter_map(|path| InputFile::new(path)).collect();
    Ok(PartSpec { extent, fingerprint: fingerprint::of_render(flags, files, session, "a part")?, inputs })
}

impl Run<'_> {
    fn render_frames(&mut self) -> Result<Option<Incomplete>> {
        let shot = &self.flags.shot;
        let frame_numbers = shot.frames.clone().unwrap_or(0..1);
        let fps = shot.fps.unwrap_or(self.session.scene.world.settings.fps);
        let time_of = |number: u32| shot.at + f64::from(number) / fps;
        let bar = self.bar.clone();
        for number in frame_numbers.clone() {
            let path =
                if shot.frames.is_some() { frame_path(self.file.path(), number) } else { self.file.path().into() };
            let output = self.guard.allow(&path, FLAG)?;
            let on_progress = |progress: f64, summary: String| {
                bar.set_position(
                    u64::from(number - frame_numbers.start) * BAR_STEPS + (progress * BAR_STEPS as f64) as u64,
                );
                bar.set_message(summary);
            };

            if let Some(part_spec) = &self.part_spec {
                let Some((part, time, summary)) =
                    self.session.render_part(part_spec, number, time_of(number), &on_progress)?
                else {
                    return Ok(Some(Incomplete("a part is saved only if it is whole".into())));
                };
                part.save(&output)?;
                self.eprint(&describe_saved(&output, time, &summary));
                continue;
            }

            let next_time = (number + 1 < frame_numbers.end).then(|| time_of(number + 1));
            let result = self.session.render_frame(number, time_of(number), next_time, &on_progress)?;
            // In a sequence or a farm's output, a half-rendered image would be mistaken for a finished one.
            if !result.is_finished && (frame_numbers.len() > 1 || self.flags.scene_hash.is_some()) {
                return Ok(Some(Incomplete(format!("--frames {number}..{} are left", frame_numbers.end))));
            }
            let Some(image) = &result.image else {
                return Ok(Some(Incomplete("no sample was drawn, so no picture was saved".into())));
            };
            self.file.save(&output, image, self.session.scene.frame.size(), &shot.layers)?;
            let saved = describe_saved(&output, result.time, &result.summary);
            if !result.is_finished {
                return Ok(Some(Incomplete(saved)));
            }
            self.eprint(&saved);
            if let Some(noise) = self.session.post_settings.noise_threshold
                && result.noisy_fraction > 0.0
            {
                self.has_missed_noise_target = true;
                let percent = (100.0 * result.noisy_fraction).ceil().min(100.0);
                let limit = if self.session.stats.spp < self.session.spp { "--time" } else { "--spp" };
                self.eprint(&format!(
                    "warning: {}: stopped short of --noise {noise} in {percent}% of the picture; raise {limit}",
                    path.display()
                ));
            }
        }
        Ok(None)
    }

    fn eprint(&self, line: &str) {
        self.bar.suspend(|| console::eprint(line));
    }
}

fn describe_saved(output: &Output, time: Duration, summary: &str) -> String {
    format!("saved {} after {:.1} s: {summary}", output.path().display(), time.as_secs_f64())
}
