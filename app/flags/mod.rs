//! The command line: every flag, and its translation into the library's options. No command is run from here.

#[cfg(feature = "bake")]
mod bake;
mod commands;
mod devices;
mod parse;
mod render;
mod setup;

#[cfg(feature = "bake")]
pub use bake::Bake;
pub use commands::{Bench, Bridge, CompareApis, Farm, Import, Merge, Serve};
pub use devices::Machine;
#[cfg(feature = "network")]
pub use devices::{read_certificate, read_token};
pub use parse::{OutputFile, PictureFile};
pub use setup::{Loading, Setup, Shot};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use parse::{output_file, parse_fps, parse_region, parse_samples, scene_path, within};
use std::ops::Range;
use std::path::PathBuf;
use tandem_formats::edits::Assignment;

/// A real-time path tracer in which GPUs and all CPU cores draw one picture together.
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

    /// Render to a file, with no window: .png, .tif, .jpg and .tga are tone mapped; .exr and .pfm hold linear radiance; .mp4, .webm and .gif are videos
    #[arg(long, value_name = "FILE", value_parser = output_file())]
    pub screenshot: Option<OutputFile>,

    /// Render once for each value, as in 'materials.paint.color=#c00;#06c'. Each {} in the file's name stands for a value
    #[arg(long, value_name = "PATH=A;B", requires = "screenshot", conflicts_with = "checkpoint", help_heading = setup::EDITS)]
    pub vary: Vec<Assignment>,

    #[command(flatten)]
    pub shot: Shot,

    /// Render only these samples, to a partial .exr for `tandem merge`: 0..64 (without 64)
    #[arg(long, value_name = "A..B", requires = "screenshot", conflicts_with_all = ["time", "checkpoint", "noise"], value_parser = parse_samples)]
    pub samples: Option<Range<u32>>,

    /// Render only these pixels, to a partial .exr: the size, and the top left corner, as in 640x360+0+360
    #[arg(long, value_name = "WxH+X+Y", requires = "screenshot", conflicts_with_all = ["time", "checkpoint", "noise"], value_parser = parse_region)]
    pub region: Option<[Range<u32>; 2]>,

    /// For a task of the farm: the hash of the scene that it was submitted for
    #[arg(long, hide = true, requires = "screenshot")]
    pub scene_hash: Option<String>,

    /// The frame rate that the window holds while anything moves [default: 30]
    #[arg(long, value_name = "N", conflicts_with = "screenshot", value_parser = parse_fps)]
    pub target_fps: Option<f64>,

    /// Save the render's state to this file every few seconds, or minutes if it is large
    #[arg(long, value_name = "FILE", requires = "screenshot", conflicts_with = "frames")]
    pub checkpoint: Option<PathBuf>,

    /// Resume from that checkpoint, if it exists
    #[arg(long, requires = "checkpoint")]
    pub resume: bool,

    /// Open the window with only the picture in it
    #[arg(long, conflicts_with = "screenshot")]
    pub no_panels: bool,

    /// UI scale, such as 2 on a high-DPI screen [default: as the desktop says]
    #[arg(long, value_name = "FACTOR", conflicts_with = "screenshot", value_parser = within(0.5..=4.0))]
    pub ui_scale: Option<f32>,

    /// Write times, rays and each device's tiles as JSON, at the end
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    /// List the CPU and the GPUs
    #[arg(long)]
    pub list_devices: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Count and measure what is in a scene or model
    Info {
        #[arg(value_parser = scene_path())]
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,

        #[command(flatten)]
        loading: Loading,
    },
    /// Write a scene that shows a model, to start from
    Import(Import),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Manual,
    /// Fly fixed camera paths with no window, and print how long the frames and their stages take
    Bench(Box<Bench>),
    /// Time CUDA and Vulkan on each NVIDIA card, and have --device auto use the faster from then on
    CompareApis(CompareApis),
    /// Bake a scene's light into lightmaps, and write them with a .glb for a game engine
    #[cfg(feature = "bake")]
    Bake(Box<Bake>),
    /// Offer this machine's devices to others, which name it with --remote
    Serve(Serve),
    /// Join the partial .exr files of --samples and --region into a picture
    Merge(Merge),
    /// Render a picture or an animation as jobs of a Slurm cluster
    Farm(Box<Farm>),
    /// Render for the Blender add-on
    #[command(hide = true)]
    Bridge(Bridge),
}

impl Flags {
    /// Exits on bad flags.
    pub fn from_command_line() -> Self {
        let flags = Self::parse();
        if let Err(why) = flags.check_frame_flags() {
            Self::command().error(ErrorKind::ArgumentConflict, why).exit();
        }
        flags
    }

    /// These rules depend on the kind of the output file, so clap's attributes cannot state them.
    fn check_frame_flags(&self) -> Result<(), &'static str> {
        let shot = if let Some(Command::Farm(farm)) = &self.command { &farm.shot } else { &self.shot };
        let is_video = matches!(self.screenshot, Some(OutputFile::Video(_)));
        let is_sequence = shot.frames.is_some() || is_video || self.setup.edits.turntable.is_some();
        if shot.fps.is_some() && !is_sequence {
            Err("--fps needs --frames, --turntable or a video")
        } else if self.checkpoint.is_some() && is_sequence {
            Err("--checkpoint is for one picture, not for a video or a turntable")
        } else {
            Ok(())
        }
    }

    #[cfg(feature = "window")]
    pub fn opens_window(&self) -> bool {
        self.command.is_none() && self.screenshot.is_none() && !self.list_devices
    }

    pub fn is_strict(&self) -> bool {
        match &self.command {
            Some(Command::Bench(bench)) => bench.setup.loading.strict,
            #[cfg(feature = "bake")]
            Some(Command::Bake(bake)) => bake.loading.strict,
            Some(Command::Farm(farm)) => farm.setup.loading.strict,
            _ => self.setup.loading.strict,
        }
    }

    /// The scene, if this process is the one that reads it. A farm's is read by its jobs.
    pub fn local_scene_mut(&mut self) -> Option<&mut PathBuf> {
        match &mut self.command {
            None => self.setup.scene.as_mut(),
            Some(Command::Info { file, .. }) => Some(file),
            Some(Command::Bench(bench)) => bench.setup.scene.as_mut(),
            Some(Command::CompareApis(compare)) => compare.scene.as_mut(),
            #[cfg(feature = "bake")]
            Some(Command::Bake(bake)) => Some(&mut bake.scene),
            Some(_) => None,
        }
    }

    pub fn machine(&self) -> &Machine {
        match &self.command {
            Some(Command::Bench(bench)) => &bench.setup.machine,
            #[cfg(feature = "bake")]
            Some(Command::Bake(bake)) => &bake.machine,
            Some(Command::Serve(serve)) => &serve.machine,
            Some(Command::Bridge(bridge)) => &bridge.machine,
            _ => &self.setup.machine,
        }
    }
}
