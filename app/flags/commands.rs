//! The flags of the subcommands.

use super::devices::{Machine, Remotes};
use super::parse::{
    PictureFile, bits, count, parse_address, parse_fps, parse_size, parse_unit, picture_file, scene_path,
};
use super::setup::{Loading, Setup, Shot};
use clap::{Args, value_parser};
use std::ffi::OsString;
use std::path::PathBuf;
use tandem_world::settings;

const SLURM: &str = "Slurm";

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    pub setup: Setup,

    /// Frames on each camera path
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub frames: u32,

    /// Samples per pixel in each frame [default: 1, or with a target as many as fit]
    #[arg(long, value_name = "N", value_parser = count(settings::SPP))]
    pub frame_spp: Option<u32>,

    /// Hold this frame rate as the window does, rather than render every frame at full size
    #[arg(long, value_name = "N", value_parser = parse_fps)]
    pub target_fps: Option<f64>,

    /// Run only this camera path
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
pub struct Bridge {
    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    pub remotes: Remotes,
}

#[derive(Args)]
pub struct Import {
    /// A .gltf, .glb, .fbx, .obj, .ply or .stl file, or a .blend file for Blender to export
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
    pub loading: Loading,
}

#[derive(Args)]
pub struct Serve {
    /// Any address but loopback needs a token. Port 0 picks one that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7878", value_parser = parse_address)]
    pub listen: String,

    /// A file with the token that clients must have [default: the variable TANDEM_TOKEN, or on loopback one that only you can read]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,

    /// Use the key and certificate in this file, not new ones. If it is not there it is made, with a .crt for the clients
    #[arg(long, value_name = "FILE")]
    pub tls: Option<PathBuf>,

    /// Max clients at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=256))]
    pub clients: u16,

    /// The memory limit for all clients' scenes and the cache
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = value_parser!(u32).range(1..))]
    pub memory: u32,

    #[command(flatten)]
    pub machine: Machine,
}

#[derive(Args)]
pub struct Merge {
    /// The parts, in any order. Together they must have each sample of each pixel once
    #[arg(required = true)]
    pub parts: Vec<PathBuf>,

    /// The picture, in any format that --screenshot takes
    #[arg(long, value_name = "FILE", value_parser = picture_file())]
    pub out: PictureFile,

    /// Bits per channel [default: the parts' --bits, or else as for --screenshot]
    #[arg(long, value_name = "N", value_parser = bits())]
    pub bits: Option<u32>,
}

#[derive(Args)]
pub struct Farm {
    /// The picture, or with --frames the pattern of their names, as for --screenshot
    #[arg(id = "screenshot", long = "out", alias = "screenshot", value_name = "FILE", value_parser = picture_file())]
    pub out: PictureFile,

    /// Jobs that share each picture's samples [default: 8, or with --frames 1]
    #[arg(long, value_name = "N", help_heading = SLURM, value_parser = value_parser!(u32).range(1..=1000))]
    pub parts: Option<u32>,

    /// GPUs for each job. --threads is its CPUs
    #[arg(long, value_name = "N", help_heading = SLURM, value_parser = value_parser!(u32).range(1..))]
    pub gpus: Option<u32>,

    /// One more argument for sbatch, as in --sbatch=--partition=long. It may be given several times
    #[arg(long, value_name = "ARGUMENT", help_heading = SLURM, allow_hyphen_values = true)]
    pub sbatch: Vec<OsString>,

    /// Give the merges these arguments in place of --sbatch, and no GPUs, as in --merge-sbatch=--partition=cpu
    #[arg(long, value_name = "ARGUMENT", help_heading = SLURM, allow_hyphen_values = true)]
    pub merge_sbatch: Vec<OsString>,

    /// Print the scripts, and submit nothing
    #[arg(long, help_heading = SLURM)]
    pub dry_run: bool,

    /// Submit the jobs, and do not stay to watch them
    #[arg(long, help_heading = SLURM)]
    pub no_wait: bool,

    #[command(flatten)]
    pub setup: Setup,

    #[command(flatten)]
    pub shot: Shot,
}

#[derive(Args)]
pub struct CompareApis {
    /// A scene or a model like those that you render [default: a built-in scene]
    #[arg(value_parser = scene_path())]
    pub scene: Option<PathBuf>,

    /// Size of the picture that is timed
    #[arg(long, value_name = "WxH", default_value = "1920x1080", value_parser = parse_size)]
    pub size: [u32; 2],

    /// Its samples per pixel
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = count(settings::SPP))]
    pub spp: u32,
}
