//! `tandem bake`.

use crate::checkpoint::Checkpoint;
use crate::console::{self, BAR_STEPS};
use crate::flags::{Machine, Memory, parse_moment, parse_seconds};
use crate::network::Remotes;
use crate::session::{self, describe_work};
use crate::signals::{self, Interrupted};
use crate::stats::{Stats, StatsFile};
use crate::style::within;
use crate::subject;
use anyhow::{Result, anyhow, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tandem_lightmap::{Bake, Contents, Error, Format, Layout, Level, Lighting, Settings, is_baked_name, limits};
use tandem_output::{Guard, Output, resolve};
use tandem_renderer::Devices;
use tandem_world::{Loading, World, scene_at};

#[derive(Args)]
pub struct Flags {
    /// A .ron scene, or a model to light
    #[arg(value_parser = PathBufValueParser::new().map(scene_at))]
    scene: PathBuf,

    /// The folder for the atlases and the .glb, which `tandem DIR` then shows
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Texels along each side of an atlas
    #[arg(long, value_name = "N", default_value_t = Settings::default().size, value_parser = parse_size)]
    size: u32,

    /// Texels for each unit of length, over as many atlases as that takes [default: what fills one]
    #[arg(long, value_name = "N", value_parser = within(limits::DENSITY))]
    density: Option<f32>,

    /// Texels of margin around each chart
    #[arg(long, value_name = "N", default_value_t = Settings::default().padding, value_parser = value_parser!(u32).range(1..=i64::from(*limits::PADDING.end())))]
    padding: u32,

    /// Keep the models' own second set of UVs
    #[arg(long)]
    keep_uvs: bool,

    /// Of an object that the camera sees from behind, bake the back
    #[arg(long)]
    face_camera: bool,

    /// What to bake
    #[arg(long, default_value = "full")]
    light: Light,

    /// How far occlusion reaches [default: by the scene's size]
    #[arg(long, value_name = "DISTANCE", value_parser = within(1e-9..=1e12))]
    reach: Option<f32>,

    /// Also write where the light comes from, for normal maps
    #[arg(long)]
    directional: bool,

    /// Be quick and rough: interpolate the indirect light, and pack less tightly
    #[arg(long, conflicts_with = "checkpoint")]
    preview: bool,

    /// Leave the noise in
    #[arg(long)]
    no_denoise: bool,

    /// Of the lightmaps
    #[arg(long, default_value = "exr", value_parser = ["exr", "hdr"])]
    format: String,

    /// Stop at this many samples for each texel [default: 32]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(tandem_world::limits::SPP)))]
    spp: Option<u32>,

    /// Stop after tracing for this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    time: Option<Duration>,

    /// Scattering events on a path, the texel's own included: 1 is direct light [default: the scene's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(tandem_world::limits::BOUNCES)))]
    bounces: Option<u32>,

    /// The scene's time
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_moment)]
    at: f64,

    /// Seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Do not learn where the light comes from
    #[arg(long)]
    no_guiding: bool,

    /// Save the bake's state to this file every few seconds, or minutes if it is large
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// Go on from that checkpoint, if it is there
    #[arg(long, requires = "checkpoint")]
    resume: bool,

    /// Write times, rays and how full the atlases are as JSON, at the end
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,

    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    remotes: Remotes,

    #[command(flatten)]
    memory: Memory,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Light {
    /// Direct and indirect light
    Full,
    /// All but the direct light of points, spots and suns, for an engine that draws that itself
    Mixed,
    /// Only light that has bounced
    Indirect,
    /// Ambient occlusion
    Occlusion,
}

fn parse_size(text: &str) -> Result<u32, String> {
    let side = text.split_once(['x', 'X', '×']).filter(|(width, height)| width == height).map_or(text, |sides| sides.0);
    let size = side.parse().ok().filter(|size| limits::SIZE.contains(size));
    size.ok_or_else(|| {
        format!("expected the side of a square, from {} to {}", limits::SIZE.start(), limits::SIZE.end())
    })
}

impl Flags {
    fn settings(&self) -> Result<Settings> {
        ensure!(self.reach.is_none() || self.light == Light::Occlusion, "--reach is only for --light occlusion");
        Ok(Settings {
            size: self.size,
            density: self.density,
            padding: self.padding,
            keeps_uvs: self.keep_uvs,
            faces_camera: self.face_camera,
            lighting: match self.light {
                Light::Full => Lighting::Full,
                Light::Mixed => Lighting::Mixed,
                Light::Indirect => Lighting::Indirect,
                Light::Occlusion => Lighting::Occlusion(self.reach.unwrap_or(0.0)),
            },
            is_directional: self.directional,
            is_preview: self.preview,
            denoises: !self.no_denoise,
            is_guided: !self.no_guiding,
            samples: self.spp,
            time: self.time,
            bounces: self.bounces,
            seed: self.seed,
        })
    }

    /// Of a checkpoint.
    fn subject(&self, world: &World, loading: &Loading) -> Result<Value> {
        Ok(json!({
            "scene": subject::hash_scene(Some(&self.scene), &loading.store.files())?,
            "being of a bake": true,
            "--size": self.size,
            "--density": self.density.map(|it| it.to_string()),
            "--padding": self.padding,
            "--keep-uvs": self.keep_uvs,
            "--face-camera": self.face_camera,
            "--light": self.light.to_possible_value().map(|it| it.get_name().to_owned()),
            "--reach": self.reach.map(|it| it.to_string()),
            "--directional": self.directional,
            "--bounces": self.bounces.unwrap_or(world.settings.bounces),
            "--at": self.at.to_string(),
            "--seed": self.seed,
        }))
    }

    fn contents(&self, world: &World, atlases: u32) -> Contents {
        let format = if self.format == "hdr" { Format::Hdr } else { Format::Exr };
        Contents { atlases, format, is_directional: self.directional, has_sky_image: world.has_sky_image() }
    }

    /// Gives the statistics' file and the checkpoint's, which may be in the bake's folder.
    fn claim_other_outputs(&self, guard: &mut Guard) -> Result<(StatsFile, Option<Output>)> {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
        for (flag, path) in [("--stats", &self.stats), ("--checkpoint", &self.checkpoint)] {
            let Some(path) = path else { continue };
            let refusal = || anyhow!("{}: {flag} needs a file of its own", path.display());
            ensure!(!absolute(&self.out).starts_with(absolute(path)), refusal());
            if absolute(path).parent() == Some(&absolute(&self.out)) {
                std::fs::create_dir_all(&self.out)?;
            }
            let resolved = resolve(path);
            let has_baked_name = resolved.file_name().and_then(|name| name.to_str()).is_some_and(is_baked_name);
            ensure!(!(has_baked_name && resolved.parent() == Some(&resolve(&self.out))), refusal());
        }
        let stats = StatsFile::claim(self.stats.as_deref(), guard)?;
        let checkpoint = self.checkpoint.as_deref().map(|path| Checkpoint::claim(path, self.resume, guard));
        Ok((stats, checkpoint.transpose()?))
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Unbakeable(why) => anyhow!("{}: {why}", self.scene.display()),
            other => other.into(),
        }
    }

    fn warn(&self, warnings: Vec<String>) {
        warnings.iter().for_each(|warning| console::say(&format!("warning: {}: {warning}", self.scene.display())));
    }
}

/// Unwraps the world, or takes its layout and its samples from the checkpoint.
fn start(
    flags: &Flags,
    settings: Settings,
    world: &mut World,
    devices: Devices,
    checkpoint: Option<&Checkpoint>,
) -> Result<Bake> {
    let mut warnings = Vec::new();
    let level = Level::of(world, &devices, &settings, &mut warnings).map_err(|error| flags.explain(error))?;
    flags.warn(warnings);
    if let Some(checkpoint) = checkpoint
        && let Some((header, mut from)) = checkpoint.open()?
    {
        let layout = Layout::restore(&mut from, &level, settings.size).map_err(|_| checkpoint.damaged())?;
        let mut bake = Bake::new(world, level, layout, settings, devices)?;
        bake.restore(&mut from).map_err(|_| checkpoint.damaged())?;
        bake.spent = Duration::from_millis(header["milliseconds"].as_u64().ok_or_else(|| checkpoint.damaged())?);
        return Ok(bake);
    }
    let (bar, mut warnings) = (console::progress_bar(1, "unwrapping")?, Vec::new());
    let watch = |share: f64| {
        bar.set_position((share * BAR_STEPS as f64) as u64);
        true
    };
    let layout = Layout::unwrap(&level, &settings, &watch, &mut warnings);
    bar.suspend(|| flags.warn(warnings));
    let bake = layout.and_then(|layout| Bake::new(world, level, layout, settings, devices));
    bar.finish_and_clear();
    bake.map_err(|error| flags.explain(error))
}

pub fn run(flags: &Flags) -> Result<()> {
    let (started, loading) = (Instant::now(), Loading { is_for_bake: true, ..flags.memory.loading() });
    let settings = flags.settings()?;
    let mut world = session::load_world(Some(&flags.scene), &loading)?;
    let load = started.elapsed();
    let mut guard = Guard::protecting(world.input_files().iter().chain(flags.remotes.input_files()));
    flags.contents(&world, 1).check_folder(&flags.out, &guard)?;
    let (stats_file, checkpoint) = flags.claim_other_outputs(&mut guard)?;
    let new_checkpoint = |output| anyhow::Ok(Checkpoint::new(output, flags.resume, flags.subject(&world, &loading)?));
    let mut checkpoint = checkpoint.map(new_checkpoint).transpose()?;
    let choice = flags.machine.device.clone().unwrap_or(world.settings.device.into());
    let devices = flags.machine.open_devices(choice, &flags.remotes)?;
    world.set_time(flags.at);
    let mut bake = start(flags, settings, &mut world, devices, checkpoint.as_ref())?;
    let contents = flags.contents(&world, bake.atlas_count());
    contents.check_folder(&flags.out, &guard)?;
    // Until here there is nothing to save, and the unwrapper may be slow to stop, so a signal just ends the program.
    let stop = signals::catch()?;
    if bake.samples() > 0 {
        console::note(&format!("going on from {} samples", bake.samples()));
    }

    let (build, earlier, bar) = (started.elapsed() - load, bake.spent, console::progress_bar(1, "0 samples")?);
    let summary = |bake: &Bake| {
        format!("{} samples, {}", bake.samples(), describe_work(bake.oven().tallies(), bake.spent - earlier))
    };
    let device_error = loop {
        let advanced = bake.advance(&stop);
        let goes_on = matches!(advanced, Ok(true));
        let header = json!({"milliseconds": bake.spent.as_millis() as u64});
        checkpoint.iter_mut().for_each(|checkpoint| checkpoint.keep(!goes_on, header.clone(), |out| bake.save(out)));
        if !goes_on {
            break advanced.err();
        }
        bar.set_position((bake.progress() * BAR_STEPS as f64) as u64);
        bar.set_message(summary(&bake));
    };
    let cut_short = |what: String| match &device_error {
        Some(error) => anyhow!("{error}; {what}"),
        None => Interrupted(what).into(),
    };
    if bake.samples() == 0 {
        bar.finish_and_clear();
        return Err(cut_short("no light was baked, so nothing was saved".into()));
    }
    bar.set_message("saving");
    let is_complete = bake.samples_left() == 0;
    let summary = summary(&bake);
    let (tallies, survey_rays) = (bake.oven().tallies().into(), bake.oven().survey_rays());
    let mut stats =
        Stats { spp: bake.samples(), load, build, render: bake.spent - earlier, tallies, survey_rays }.to_json();
    let mut warnings = Vec::new();
    let saved =
        bake.finish().and_then(|baked| baked.save(&flags.out, contents.format, &guard, &mut warnings).map(|()| baked));
    bar.finish_and_clear();
    flags.warn(warnings);

    let baked = saved?;
    let (count, size, density) = (baked.layout.atlas_count(), baked.layout.size, baked.density());
    let decimals = (2.0 - density.log10().floor()).clamp(0.0, 12.0) as usize;
    let filled = baked.layout.area() / baked.layout.texel_count() as f64;
    let saved = format!(
        "saved {} after {:.1} s: {count} {} of {size}x{size}, {:.0}% filled at {density:.decimals$} texels a unit; {summary}",
        flags.out.display(),
        started.elapsed().as_secs_f64(),
        if count == 1 { "atlas" } else { "atlases" },
        100.0 * filled,
    );
    (stats["atlases"], stats["charts"]) = (json!(count), json!(baked.layout.chart_count()));
    (stats["filled"], stats["density"]) = (json!(filled), json!(density));
    stats["complete"] = is_complete.into();
    stats_file.write(&stats)?;
    if !is_complete {
        return Err(cut_short(saved));
    }
    console::say(&saved);
    Ok(())
}
