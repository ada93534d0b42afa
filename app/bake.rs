//! `tandem bake`: bakes a scene's lightmaps into a folder.

use crate::checkpoint::Checkpoint;
use crate::console::{self, BAR_STEPS};
use crate::fingerprint;
use crate::flags::{Machine, Memory, parse_scene_time, parse_seconds};
use crate::network::Remotes;
use crate::render_flags::within;
use crate::signals::{self, Interrupted};
use crate::startup::{self, describe_throughput};
use crate::stats::{Stats, StatsFile};
use anyhow::{Result, anyhow, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tandem_formats::{LoadOptions, resolve_scene_path};
use tandem_lightmap::{Bake, Contents, Error, Format, Layout, Level, Lighting, Settings, is_baked_name, limits};
use tandem_output::{Guard, Output, resolve};
use tandem_renderer::Devices;
use tandem_world::World;

#[derive(Args)]
pub struct Flags {
    /// A .ron scene, or a model to light
    #[arg(value_parser = PathBufValueParser::new().map(resolve_scene_path))]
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

    /// File format of the lightmaps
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
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_scene_time)]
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

    /// Returns the fingerprint that a checkpoint must match.
    fn fingerprint(&self, world: &World, load_options: &LoadOptions) -> Result<Value> {
        Ok(json!({
            "scene": fingerprint::hash_scene(Some(&self.scene), &load_options.cache.files())?,
            "being of a bake": true,
            "--size": self.size,
            "--density": self.density.map(|density| density.to_string()),
            "--padding": self.padding,
            "--keep-uvs": self.keep_uvs,
            "--face-camera": self.face_camera,
            "--light": self.light.to_possible_value().map(|value| value.get_name().to_owned()),
            "--reach": self.reach.map(|distance| distance.to_string()),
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

    /// Reserves the statistics file and the checkpoint file, which may be inside the bake's folder.
    fn claim_other_outputs(&self, guard: &mut Guard) -> Result<(StatsFile, Option<Output>)> {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
        for (flag, path) in [("--stats", &self.stats), ("--checkpoint", &self.checkpoint)] {
            let Some(path) = path else { continue };
            let conflict_error = || anyhow!("{}: {flag} needs a file of its own", path.display());
            ensure!(!absolute(&self.out).starts_with(absolute(path)), conflict_error());
            if absolute(path).parent() == Some(&absolute(&self.out)) {
                std::fs::create_dir_all(&self.out)?;
            }
            let resolved = resolve(path);
            let has_baked_name = resolved.file_name().and_then(|name| name.to_str()).is_some_and(is_baked_name);
            ensure!(!(has_baked_name && resolved.parent() == Some(&resolve(&self.out))), conflict_error());
        }
        let stats = StatsFile::claim(self.stats.as_deref(), guard)?;
        let checkpoint = self.checkpoint.as_deref().map(|path| Checkpoint::claim(path, self.resume, guard));
        Ok((stats, checkpoint.transpose()?))
    }

    fn add_scene_path(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Unbakeable(reason) => anyhow!("{}: {reason}", self.scene.display()),
            other => other.into(),
        }
    }

    fn warn(&self, warnings: Vec<String>) {
        for warning in warnings {
            console::eprint(&format!("warning: {}: {warning}", self.scene.display()));
        }
    }
}

/// Unwraps the scene, or restores its UV layout and samples from the checkpoint.
fn start_or_resume(
    flags: &Flags,
    settings: Settings,
    world: &mut World,
    devices: Devices,
    checkpoint: Option<&Checkpoint>,
) -> Result<Bake> {
    let mut warnings = Vec::new();
    let level = Level::of(world, &devices, &settings, &mut warnings).map_err(|error| flags.add_scene_path(error))?;
    flags.warn(warnings);
    if let Some(checkpoint) = checkpoint
        && let Some((header, mut reader)) = checkpoint.open()?
    {
        let layout = Layout::restore(&mut reader, &level, settings.size).map_err(|_| checkpoint.damaged_error())?;
        let mut bake = Bake::new(world, level, layout, settings, devices)?;
        bake.restore(&mut reader).map_err(|_| checkpoint.damaged_error())?;
        bake.elapsed =
            Duration::from_millis(header["milliseconds"].as_u64().ok_or_else(|| checkpoint.damaged_error())?);
        return Ok(bake);
    }
    let bar = console::progress_bar(1, "unwrapping")?;
    let mut warnings = Vec::new();
    let on_progress = |fraction: f64| {
        bar.set_position((fraction * BAR_STEPS as f64) as u64);
        true
    };
    let layout = Layout::unwrap(&level, &settings, &on_progress, &mut warnings);
    bar.suspend(|| flags.warn(warnings));
    let bake = layout.and_then(|layout| Bake::new(world, level, layout, settings, devices));
    bar.finish_and_clear();
    bake.map_err(|error| flags.add_scene_path(error))
}

pub fn run(flags: &Flags) -> Result<()> {
    let started = Instant::now();
    let load_options = LoadOptions { is_for_bake: true, ..flags.memory.load_options() };
    let settings = flags.settings()?;
    let mut world = startup::load_world(Some(&flags.scene), &load_options)?;
    let load_time = started.elapsed();
    let mut guard = Guard::protecting(world.input_files().iter().chain(flags.remotes.input_files()));
    flags.contents(&world, 1).check_folder(&flags.out, &guard)?;
    let (stats_file, checkpoint) = flags.claim_other_outputs(&mut guard)?;
    let new_checkpoint =
        |output| anyhow::Ok(Checkpoint::new(output, flags.resume, flags.fingerprint(&world, &load_options)?));
    let mut checkpoint = checkpoint.map(new_checkpoint).transpose()?;
    let choice = flags.machine.device.clone().unwrap_or(world.settings.device.into());
    let devices = flags.machine.open_devices(choice, &flags.remotes)?;
    world.set_time(flags.at);
    let mut bake = start_or_resume(flags, settings, &mut world, devices, checkpoint.as_ref())?;
    let contents = flags.contents(&world, bake.atlas_count());
    contents.check_folder(&flags.out, &guard)?;
    // Until now there is nothing to save, and the unwrapper can be slow to stop, so a signal simply kills the process.
    let stop = signals::install_handlers()?;
    if bake.samples() > 0 {
        console::note(&format!("going on from {} samples", bake.samples()));
    }

    let build_time = started.elapsed() - load_time;
    let resumed_time = bake.elapsed;
    let bar = console::progress_bar(1, "0 samples")?;
    let summary = |bake: &Bake| {
        format!(
            "{} samples, {}",
            bake.samples(),
            describe_throughput(bake.session().device_stats(), bake.elapsed - resumed_time)
        )
    };
    let device_error = loop {
        let advanced = bake.render_pass(&stop);
        let should_continue = matches!(advanced, Ok(true));
        if let Some(checkpoint) = &mut checkpoint
            && (!should_continue || checkpoint.is_write_due())
        {
            let header = json!({"milliseconds": bake.elapsed.as_millis() as u64});
            checkpoint.write(header, |out| bake.save(out));
        }
        if !should_continue {
            break advanced.err();
        }
        bar.set_position((bake.progress() * BAR_STEPS as f64) as u64);
        bar.set_message(summary(&bake));
    };
    let incomplete_error = |message: String| match &device_error {
        Some(error) => anyhow!("{error}; {message}"),
        None => Interrupted(message).into(),
    };
    if bake.samples() == 0 {
        bar.finish_and_clear();
        return Err(incomplete_error("no light was baked, so nothing was saved".into()));
    }
    bar.set_message("saving");
    let is_complete = bake.samples_left() == 0;
    let summary = summary(&bake);
    let device_stats = bake.session().device_stats().into();
    let training_rays = bake.session().training_rays();
    let mut stats = Stats {
        spp: bake.samples(),
        load: load_time,
        build: build_time,
        render: bake.elapsed - resumed_time,
        device_stats,
        training_rays,
    }
    .to_json();
    let mut warnings = Vec::new();
    let saved =
        bake.finish().and_then(|baked| baked.save(&flags.out, contents.format, &guard, &mut warnings).map(|()| baked));
    bar.finish_and_clear();
    flags.warn(warnings);

    let baked = saved?;
    let count = baked.layout.atlas_count();
    let size = baked.layout.size;
    let density = baked.density();
    let decimals = (2.0 - density.log10().floor()).clamp(0.0, 12.0) as usize;
    let fill_fraction = baked.layout.area() / baked.layout.texel_count() as f64;
    let message = format!(
        "saved {} after {:.1} s: {count} {} of {size}x{size}, {:.0}% filled at {density:.decimals$} texels a unit; {summary}",
        flags.out.display(),
        started.elapsed().as_secs_f64(),
        if count == 1 { "atlas" } else { "atlases" },
        100.0 * fill_fraction,
    );
    stats["atlases"] = json!(count);
    stats["charts"] = json!(baked.layout.chart_count());
    stats["filled"] = json!(fill_fraction);
    stats["density"] = json!(density);
    stats["complete"] = is_complete.into();
    stats_file.write(&stats)?;
    if !is_complete {
        return Err(incomplete_error(message));
    }
    console::eprint(&message);
    Ok(())
}
