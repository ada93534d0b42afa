//! `tandem bake`: bakes a scene's lightmaps into a folder.

use crate::console::{self, Bar, describe_work};
use crate::flags::Bake;
use crate::stats::{self, StatsFile};
use crate::{signals, startup};
use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use std::path::Path;
use std::time::{Duration, Instant};
use tandem::{ErrorKind, Lightmaps, Monitor, Progress, Stage};
use tandem_api::internal;
use tandem_lightmap::{Contents, Format, is_baked_name};
use tandem_output::{Guard, resolve};

/// Reserves the statistics file and the checkpoint file, which may be inside the bake's folder.
fn claim_other_outputs(flags: &Bake, guard: &mut Guard) -> Result<StatsFile> {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
    for (flag, path) in [("--stats", &flags.stats), ("--checkpoint", &flags.checkpoint)] {
        let Some(path) = path else { continue };
        let conflict_error = || anyhow!("{}: {flag} needs a file of its own", path.display());
        ensure!(!absolute(&flags.out).starts_with(absolute(path)), conflict_error());
        if absolute(path).parent() == Some(&absolute(&flags.out)) {
            std::fs::create_dir_all(&flags.out)?;
        }
        let resolved = resolve(path);
        let has_baked_name = resolved.file_name().and_then(|name| name.to_str()).is_some_and(is_baked_name);
        ensure!(!(has_baked_name && resolved.parent() == Some(&resolve(&flags.out))), conflict_error());
    }
    let stats = StatsFile::claim(flags.stats.as_deref(), guard)?;
    startup::claim_checkpoint(guard, flags.checkpoint.as_deref(), flags.resume)?;
    Ok(stats)
}

fn warn(scene: &Path, warning: &str) {
    console::warn(format_args!("{}: {warning}", scene.display()));
}

fn monitor(bar: &Bar, scene: &Path) -> Monitor {
    let [progress_bar, note_bar, warning_bar] = [bar; 3].map(Bar::clone);
    let scene = scene.to_path_buf();
    let show_progress = move |progress: &Progress| match progress.stage {
        Stage::Unwrapping => progress_bar.update(progress.fraction, "unwrapping".into()),
        Stage::Tracing => progress_bar.update(progress.fraction, describe_work(&progress.work, "samples")),
        _ => progress_bar.update(1.0, "probes and filters".into()),
    };
    Monitor::new()
        .on_progress(show_progress)
        .on_note(move |note| note_bar.suspend(|| console::note(note)))
        .on_warning(move |warning| warning_bar.suspend(|| warn(&scene, warning)))
}

pub fn run(flags: &Bake) -> Result<()> {
    let bar = Bar::new()?;
    let result = bake_and_save(flags, &bar);
    bar.clear();
    console::eprint(&result?);
    Ok(())
}

/// Returns a line that says what was saved.
fn bake_and_save(flags: &Bake, bar: &Bar) -> Result<String> {
    let started = Instant::now();
    let bake = flags.settings()?;
    let mut scene = startup::load_scene(Some(&flags.scene), &internal::for_bake(flags.loading.loader()))?;
    let load_time = started.elapsed();

    let mut guard = startup::guard(&scene, flags.remotes.input_files());
    let mut contents = Contents {
        atlases: 1,
        format: if flags.format == "hdr" { Format::Hdr } else { Format::Exr },
        is_directional: flags.directional,
        has_sky_image: internal::world(&scene).has_sky_image(),
        reflection_probes: None,
    };
    contents.check_folder(&flags.out, &guard)?;
    let stats_file = claim_other_outputs(flags, &mut guard)?;

    let monitor = monitor(bar, &flags.scene);
    let options = startup::choose_devices(flags.machine.options(&flags.remotes)?, &flags.machine, &scene);
    scene.set_time(flags.at)?;
    let baker = bake.start(&mut scene, options.monitor(&monitor)).map_err(|error| match error.kind() {
        ErrorKind::Invalid => anyhow!("{}: {error}", flags.scene.display()),
        _ => error.into(),
    })?;
    contents.atlases = baker.count();
    contents.reflection_probes = internal::reflection_probe_count(&baker);
    contents.check_folder(&flags.out, &guard)?;
    // Until now there is nothing to save, and the unwrapper can be slow to stop, so a signal simply kills the process.
    signals::on_signal(move || monitor.cancel())?;
    let mut lightmaps = baker
        .finish()
        .map_err(|cause| signals::incomplete_error(&cause, "no light was baked, so nothing was saved".into()))?;

    let known_warnings = lightmaps.warnings().len();
    let saved = match contents.format {
        Format::Exr => lightmaps.save(&flags.out),
        Format::Hdr => lightmaps.save_hdr(&flags.out),
    };
    for warning in &lightmaps.warnings()[known_warnings..] {
        bar.suspend(|| warn(&flags.scene, warning));
    }
    saved?;

    let mut stats = stats::work_to_json(lightmaps.work(), load_time);
    stats["atlases"] = json!(lightmaps.count());
    stats["charts"] = json!(lightmaps.charts());
    stats["filled"] = json!(lightmaps.fill());
    stats["density"] = json!(lightmaps.density());
    stats["complete"] = lightmaps.interruption().is_none().into();
    stats_file.write(&stats)?;
    let message = describe_saved(&lightmaps, &flags.out, started.elapsed());
    match lightmaps.interruption() {
        Some(cause) => Err(signals::incomplete_error(cause, message)),
        None => Ok(message),
    }
}

fn describe_saved(lightmaps: &Lightmaps, folder: &Path, time: Duration) -> String {
    let count = lightmaps.count();
    let size = lightmaps.size();
    let density = lightmaps.density();
    // Three significant digits.
    let decimals = (2.0 - density.log10().floor()).clamp(0.0, 12.0) as usize;
    format!(
        "saved {} after {:.1} s: {count} {} of {size}x{size}, {:.0}% filled at {density:.decimals$} texels a unit; {}",
        folder.display(),
        time.as_secs_f64(),
        if count == 1 { "atlas" } else { "atlases" },
        100.0 * lightmaps.fill(),
        describe_work(lightmaps.work(), "samples"),
    )
}
