//! The command line.

use crate::output::PictureFile;
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Parser, Subcommand, value_parser};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use tandem_renderer::{DeviceChoice, Hardware, InstructionSet};
use tandem_world::limits;

const MOST_THREADS: i64 = 4096;

const KEYS: &str = "In the window:
  W A S D, Q E    move; down and up (Shift: faster; wheel: set the speed)
  arrows, drag    look around
  I               go inside: to the middle of the model
  R               back to the start
  P or F12        save a screenshot
  Esc             quit";

/// A real-time path tracer in which CUDA GPUs and all CPU cores draw one picture together.
#[derive(Parser)]
#[command(version, after_help = KEYS, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// A .ron scene, or an .obj model to frame and light [default: a built-in scene]
    pub scene: Option<PathBuf>,

    /// Render to a file, with no window: .png, .jpg and .tga are tone mapped; .exr and .pfm hold linear radiance
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(PictureFile::new))]
    pub screenshot: Option<PictureFile>,

    /// auto (every usable device), cpu, cuda (all GPUs and no CPU), cuda:N or hybrid
    #[arg(long)]
    pub device: Option<DeviceChoice>,

    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,

    /// Size of the picture or window
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    pub size: Option<[u32; 2]>,

    /// Stop at this many samples per pixel
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::SPP)))]
    pub spp: Option<u32>,

    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub time: Option<Duration>,

    /// Samples per pixel in each frame [default: as many as keep it responsive]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(limits::SPP)))]
    pub frame_spp: Option<u32>,

    /// Scattering events on a path: 0 shows only emitters and sky, 1 is direct light
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=i64::from(limits::BOUNCES)))]
    pub bounces: Option<u32>,

    /// Seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Write times, rays and each device's tiles as JSON, at the end
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    /// Use the CPU path that runs on any processor, not AVX2
    #[arg(long)]
    portable: bool,

    /// List the CPU and the GPUs
    #[arg(long)]
    pub list_devices: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Count and measure what is in a scene or model
    Info {
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Flags {
    pub fn hardware(&self) -> Hardware {
        let asked = self.threads.and_then(|threads| NonZeroUsize::new(threads.into()));
        Hardware {
            threads: asked.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            instructions: if self.portable { InstructionSet::Portable } else { InstructionSet::detect() },
            ptx: include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")),
        }
    }
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let sides =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]));
    let size = sides.ok_or("expected a width and a height, such as 1280x720")?;
    limits::check_image_size(size).map(|()| size)
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}
