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
use crate::part::Extent;
use crate::sequence::numbered;
use crate::session::{self, Session};
use crate::style::Denoise;
use crate::{console, output, subject};
use anyhow::{Context, Result, ensure};
use checkpoint::Keeper;
use partial::Cut;
use std::time::Duration;
use tandem_world::store::Files;

pub fn render(flags: &Flags, file: &PictureFile) -> Result<()> {
    let numbers = flags.shot.frames.clone().unwrap_or(0..1);
    let file_of =
        |number| if flags.shot.frames.is_some() { file.at(numbered(file.path(), number)) } else { file.clone() };
    let first = file_of(numbers.start);
    if let Some(stats) = flags.stats.as_deref().map(output::resolve) {
        let name = stats.file_name().unwrap_or_default().to_string_lossy();
        let suspects = name.split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        for file in suspects.chain([numbers.start]).filter(|number| numbers.contains(number)).map(file_of) {
            let path = file.path();
            ensure!(stats != output::resolve(path), "{}: --screenshot and --stats name the same file", path.display());
        }
    }
    let others = [Some(first.path()), flags.stats.as_deref(), flags.setup.scene.as_deref()];
    if let Some(path) = &flags.checkpoint {
        let is_taken = others.into_iter().flatten().any(|other| output::resolve(other) == output::resolve(path));
        ensure!(!is_taken, "{}: --checkpoint needs a file of its own", path.display());
        Checkpoint::check(path, flags.resume)?;
    }
    let is_part = flags.samples.is_some() || flags.region.is_some();
    ensure!(
        !is_part || file.is_exr(),
        "{}: --samples and --region write an .exr, for `tandem merge`",
        file.path().display()
    );
    output::check_writable(first.path())?;
    flags.stats.as_deref().map_or(Ok(()), output::check_writable)?;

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
    let session = Session::start(&flags.setup, flags.shot.at)?;
    if let Some(hash) = &flags.scene_hash {
        let is_same = *hash == subject::hash_scene(flags.setup.scene.as_deref(), &session.files)?;
        ensure!(is_same, "the scene, or one of its files, has changed since the job was submitted");
    }
    if session.treatment.is_transparent && !file.has_alpha() {
        console::say(&format!(
            "warning: {}: this format has no alpha, so the background is black",
            file.path().display()
        ));
    }
    let (size, fps, files) =
        (session.frame.size(), flags.shot.fps.unwrap_or(session.world.settings.fps), session.files.clone());
    let mut studio = Studio::open(session, order, console::catch_ctrl_c()?)?;
    if let Some(path) = &flags.checkpoint {
        studio.checkpoint = Some(Keeper::new(path, flags, &files, &studio)?);
    }
    let cut = is_part.then(|| cut(flags, &files, &mut studio)).transpose()?;
    let time_of = |number: u32| flags.shot.at + f64::from(number) / fps;
    let bar = console::progress_bar(numbers.len() as u64, "0 spp")?;
    for number in numbers.clone() {
        let (file, done) = (file_of(number), u64::from(number - numbers.start) * BAR_STEPS);
        let next = (number + 1 < numbers.end).then(|| time_of(number + 1));
        let report = |progress: f64, summary: String| {
            bar.set_position(done + (progress * BAR_STEPS as f64) as u64);
            bar.set_message(summary);
        };
        let announce = |outcome: &str, time: Duration, summary: &str| {
            bar.suspend(|| {
                console::say(&format!(
                    "{outcome} {} after {:.1} s: {summary}",
                    file.path().display(),
                    time.as_secs_f64()
                ))
            });
        };
        if let Some(cut) = &cut {
            let part = studio.shoot_part(cut, number, time_of(number), &report)?;
            let (part, time, summary) = part.context("interrupted; a part is saved only if it is whole")?;
            part.save(file.path())?;
            announce("saved", time, &summary);
            continue;
        }
        let shot = studio.shoot(number, time_of(number), next, &report)?;
        // A sequence with a half-drawn frame in it would pass for whole.
        if numbers.len() > 1 && !shot.is_finished {
            bar.suspend(|| console::say(&format!("interrupted; --frames {number}..{} are left", numbers.end)));
            break;
        }
        file.save(&shot.picture, size, &flags.shot.layers)?;
        announce(if shot.is_finished { "saved" } else { "interrupted; saved" }, shot.time, &shot.summary);
    }
    bar.finish_and_clear();
    session::write_stats(flags.stats.as_deref(), &studio.into_stats().to_json())
}

fn cut(flags: &Flags, files: &Files, studio: &mut Studio) -> Result<Cut> {
    let [columns, rows] = flags.region.clone().unwrap_or(studio.stage.frame.size().map(|side| 0..side));
    let extent = Extent([columns, rows, flags.samples.clone().unwrap_or(0..studio.spp)]);
    studio.confine(&extent)?;
    let spp = (flags.shot.spp.is_some() || flags.samples.is_none() || studio.open_for > 0.0).then_some(studio.spp);
    Ok(Cut { extent, subject: subject::of(flags, files, studio, "a part")?, spp })
}
