//! Command-line flags and their parsers.

use crate::console;
use crate::encode::{ExtraLayer, ImageFile};
use crate::farm::Farm;
use crate::merge::Merge;
use crate::network::{Remotes, Serve};
use crate::render_flags::RenderFlags;
use crate::sequence::parse_frames;
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, value_parser};
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tandem_formats::{LoadOptions, resolve_scene_path};
use tandem_output::Guard;
use tandem_renderer::{DeviceChoice, Devices, Hardware, InstructionSet};
use tandem_world::limits;

/// A real-time path tracer in which CUDA GPUs and all CPU cores draw one picture together.
#[derive(Parser)]
#[command(
    name = "tandem",
    version,
    after_help = "In the window, H lists the keys.",
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true
)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub setup: Setup,

    /// Render to a file, with no window: .png, .jpg and .tga are tone mapped; .exr and .pfm hold linear radiance
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(ImageFile::new))]
    pub screenshot: Option<ImageFile>,

    #[command(flatten)]
    pub shot: Shot,

    /// Render only these samples, to a partial .exr for `tandem merge`: 0..64 (without 64)
    #[arg(long, value_name = "A..B", requires = "screenshot", conflicts_with_all = ["time", "checkpoint", "noise"], value_parser = parse_samples)]
    pub samples: Option<Range<u32>>,

    /// Likewise, only these pixels: the size, and the top left corner, as in 640x360+0+360
    #[arg(long, value_name = "WxH+X+Y", requires = "screenshot", conflicts_with_all = ["time", "checkpoint", "noise"], value_parser = parse_region)]
    pub region: Option<[Range<u32>; 2]>,

    /// For a task of the farm: the hash of the scene that it was submitted for
    #[arg(long, hide = true, requires = "screenshot")]
    pub scene_hash: Option<String>,

    /// Frames a second that the window holds while anything moves [default: 30]
    #[arg(long, value_name = "N", conflicts_with = "screenshot", value_parser = parse_fps)]
    pub target_fps: Option<f64>,

    /// Save the render's state to this file every few seconds, or minutes if it is large
    #[arg(long, value_name = "FILE", requires = "screenshot", conflicts_with = "frames")]
    pub checkpoint: Option<PathBuf>,

    /// Go on from that checkpoint, if it is there
    #[arg(long, requires = "checkpoint")]
    pub resume: bool,

    /// Open the window with only the picture in it
    #[arg(long, conflicts_with = "screenshot")]
    pub no_panels: bool,

    /// How large the panels are drawn, such as 2 on a dense screen [default: as the desktop says]
    #[arg(long, value_name = "FACTOR", conflicts_with = "screenshot", value_parser = crate::render_flags::within(0.5..=4.0))]
    pub ui_scale: Option<f32>,

    /// Write times, rays and each device's tiles as JSON, at the end
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    /// List the CPU and the GPUs
    #[arg(long)]
    pub list_devices: bool,
}

// The frames to render, and when to stop rendering each.
#[derive(Args)]
pub struct Shot {
    /// Put these in the .exr file too: any of albedo, normal, depth and id
    #[arg(long, value_name = "LIST", requires = "screenshot", value_delimiter = ',', hide_possible_values = true)]
    pub layers: Vec<ExtraLayer>,

    /// Render these frames of the animation to numbered files: 0..48 (without 48), 1..=48 (with it), or 12
    #[arg(long, value_name = "A..B", requires = "screenshot", value_parser = parse_frames)]
    pub frames: Option<Range<u32>>,

    /// Frames in a second of the animation [default: 24]
    #[arg(long, value_name = "N", requires = "frames", value_parser = parse_fps)]
    pub fps: Option<f64>,

    /// Blur what moves in this long after each picture's time
    #[arg(long, value_name = "SECONDS", requires = "screenshot", value_parser = parse_scene_time)]
    pub shutter: Option<f64>,

    /// The scene's time in the picture, in frame 0, or when the window opens
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_scene_time)]
    pub at: f64,

    /// Stop at this many samples per pixel
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::SPP)))]
    pub spp: Option<u32>,

    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub time: Option<Duration>,

    /// Samples per pixel in each frame [default: as many as keep it responsive]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::SPP)))]
    pub frame_spp: Option<u32>,
}

#[derive(Args, Clone, Default)]
pub struct Machine {
    /// auto (every usable device), cpu, cuda (all GPUs and no CPU), hybrid, none, or a list such as cuda:0,cuda:2 or cpu,cuda:1
    #[arg(long)]
    pub device: Option<DeviceChoice>,

    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(limits::THREADS)))]
    pub threads: Option<u16>,

    /// Use the CPU path that runs on any processor, not AVX2
    #[arg(long)]
    pub portable: bool,
}

#[derive(Args, Clone)]
pub struct Memory {
    /// Refuse a scene that needs more than this many MiB [default: what the system lets this process have]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    memory: Option<u32>,
}

impl Memory {
    pub fn load_options(&self) -> LoadOptions {
        LoadOptions { memory_limit: self.memory.map(|mebibytes| u64::from(mebibytes) << 20), ..LoadOptions::default() }
    }
}

// The scene, the devices and the render settings. Clap would show a doc comment here as the program's description.
#[derive(Args, Clone)]
pub struct Setup {
    /// A .ron scene, the folder of a bake, or a model to frame and light: .gltf, .glb, .fbx, .obj, .ply or .stl [default: a built-in scene]
    #[arg(value_parser = PathBufValueParser::new().map(resolve_scene_path))]
    pub scene: Option<PathBuf>,

    /// Look from this bookmark of the scene, or camera of its model
    #[arg(long, value_name = "NAME")]
    pub camera: Option<String>,

    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    pub remotes: Remotes,

    /// Size of the picture or window
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    pub size: Option<[u32; 2]>,

    /// Scattering events on a path: 0 shows only emitters and sky, 1 is direct light
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=i64::from(limits::BOUNCES)))]
    pub bounces: Option<u32>,

    /// Seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Do not learn where a still picture's light comes from, which takes CPU time and, indoors, leaves less noise
    #[arg(long)]
    pub no_guiding: bool,

    /// Do not read normal and bump maps, which is quicker
    #[arg(long)]
    pub no_relief: bool,

    /// Scale the largest textures down until all fit in this many MiB [default: 4096]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    pub texture_memory: Option<u32>,

    #[command(flatten)]
    pub memory: Memory,

    #[command(flatten)]
    pub style: RenderFlags,
}

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    pub setup: Setup,

    /// Frames on each path
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub frames: u32,

    /// Samples per pixel in each frame [default: 1, or with a target as many as fit]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::SPP)))]
    pub frame_spp: Option<u32>,

    /// Hold this rate as the window does, rather than draw every frame at full size
    #[arg(long, value_name = "N", value_parser = parse_fps)]
    pub target_fps: Option<f64>,

    /// Fly only this path
    #[arg(long, value_parser = ["scene", "dolly", "pan", "orbit"])]
    pub path: Option<String>,

    /// Write that path's frames to numbered .png files, which takes time of its own
    #[arg(long, value_name = "FILE", requires = "path")]
    pub save: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Import {
    /// A .gltf, .glb, .fbx, .obj, .ply or .stl file
    pub model: PathBuf,

    /// The scene to write, which must not be there yet [default: the model's name, with .ron]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,

    /// What the model is measured in: mm, cm, m, km, in, ft, or a length in metres
    #[arg(long, default_value = "m", value_parser = parse_unit)]
    pub units: f64,

    /// The model has +Z up, as from CAD or a scanner
    #[arg(long)]
    pub z_up: bool,

    #[command(flatten)]
    pub memory: Memory,
}

#[derive(Subcommand)]
pub enum Command {
    /// Count and measure what is in a scene or model
    Info {
        #[arg(value_parser = PathBufValueParser::new().map(resolve_scene_path))]
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,

        #[command(flatten)]
        memory: Memory,
    },
    /// Write a scene that shows a model, to start from
    Import(Import),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Manual,
    /// Fly fixed camera paths with no window, and print how long the frames and their stages take
    Bench(Box<Bench>),
    /// Bake a scene's light into lightmaps, and write them with a .glb for a game engine
    #[cfg(feature = "bake")]
    Bake(Box<crate::bake::Flags>),
    /// Offer this machine's devices to others, which name it with --remote
    Serve(Serve),
    /// Join the partial .exr files of --samples and --region into a picture
    Merge(Merge),
    /// Render a picture or an animation as jobs of a Slurm cluster
    Farm(Box<Farm>),
}

impl Setup {
    pub fn load_options(&self) -> LoadOptions {
        LoadOptions {
            normal_maps: self.no_relief.then_some(false),
            texture_memory: self.texture_memory,
            ..self.memory.load_options()
        }
    }

    /// Returns a guard that protects the scene's input files, and the input files that the flags name.
    pub fn guard(&self, scene_inputs: &BTreeSet<PathBuf>) -> Guard {
        Guard::protecting(scene_inputs.iter().chain(&self.style.lut).chain(self.remotes.input_files()))
    }

    pub fn open_devices(&self, choice: DeviceChoice) -> anyhow::Result<Devices> {
        self.machine.open_devices(choice, &self.remotes)
    }
}

impl Flags {
    pub fn machine(&self) -> &Machine {
        match &self.command {
            Some(Command::Bench(bench)) => &bench.setup.machine,
            #[cfg(feature = "bake")]
            Some(Command::Bake(bake)) => &bake.machine,
            Some(Command::Serve(serve)) => &serve.machine,
            _ => &self.setup.machine,
        }
    }
}

impl Machine {
    /// Opens the chosen local devices, and connects to the remote ones.
    pub fn open_devices(&self, choice: DeviceChoice, remotes: &Remotes) -> anyhow::Result<Devices> {
        let mut devices = self.hardware().open(choice, Arc::new(console::note))?;
        remotes.connect(&mut devices)?;
        anyhow::ensure!(!devices.names().is_empty(), "--device none needs a --remote to draw with");
        Ok(devices)
    }

    pub fn hardware(&self) -> Hardware {
        let requested = self.threads.and_then(|threads| NonZeroUsize::new(threads.into()));
        Hardware {
            threads: requested.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            instructions: if self.portable { InstructionSet::Portable } else { InstructionSet::detect() },
            ptx: tandem_api::PTX,
        }
    }
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let sides =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]));
    let size = sides.ok_or("expected a width and a height, such as 1280x720")?;
    limits::check_image_size(size).map(|()| size)
}

fn parse_samples(text: &str) -> Result<Range<u32>, String> {
    let range = parse_frames(text).ok().filter(|range| range.end <= limits::SPP && text.contains(".."));
    range.ok_or_else(|| {
        format!("expected some of the samples from 0 to {}, such as 0..64, which is without 64", limits::SPP)
    })
}

fn parse_region(text: &str) -> Result<[Range<u32>; 2], &'static str> {
    let numbers: Option<Vec<u16>> = text.split(['x', 'X', '×', '+']).map(|number| number.parse::<u16>().ok()).collect();
    match numbers.as_deref() {
        Some(&[width @ 1..=u16::MAX, height @ 1..=u16::MAX, x, y]) if text.matches('+').count() == 2 => {
            Ok([(x, width), (y, height)].map(|(start, length)| start.into()..u32::from(start) + u32::from(length)))
        }
        _ => Err("expected a size and its top left corner in pixels, such as 640x360+0+360"),
    }
}

fn parse_unit(text: &str) -> Result<f64, &'static str> {
    const UNITS: [(&str, f64); 6] =
        [("mm", 0.001), ("cm", 0.01), ("m", 1.0), ("km", 1000.0), ("in", 0.0254), ("ft", 0.3048)];
    let metres =
        UNITS.iter().find(|unit| unit.0.eq_ignore_ascii_case(text)).map(|unit| unit.1).or_else(|| parse_number(text));
    metres
        .filter(|metres| limits::SCALE.contains(metres))
        .ok_or("expected mm, cm, m, km, in, ft, or a length in metres")
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

/// Parses a number, or a fraction such as `1/48` or `30000/1001`.
fn parse_number(text: &str) -> Option<f64> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some(numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?)
}

pub fn parse_scene_time(text: &str) -> Result<f64, &'static str> {
    let seconds = parse_number(text).filter(|seconds| (0.0..=limits::MAGNITUDE).contains(seconds));
    seconds.ok_or("expected seconds from 0 to 1e12, such as 0.5 or 1/48")
}

fn parse_fps(text: &str) -> Result<f64, &'static str> {
    parse_number(text).filter(|rate| limits::FPS.contains(rate)).ok_or("expected from 0.001 to 100000 frames a second")
}
