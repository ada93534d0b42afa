//! The flags that select a scene, and say how much of it to render.

use super::devices::{Machine, Remotes};
use super::parse::{
    bits, choice, count, parse_fps, parse_frames, parse_scene_time, parse_seconds, parse_size, parse_turntable,
    scene_path,
};
use super::render::RenderFlags;
use anyhow::Result;
use clap::{Args, value_parser};
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;
use tandem::{Layer, Loader, Studio};
use tandem_api::internal;
use tandem_formats::edits::{Assignment, Overrides};
use tandem_world::settings::{self, Settings};

pub const EDITS: &str = "Changing the scene";

// The scene, the devices and the render settings. Clap would show a doc comment here as the program's description.
#[derive(Args, Clone)]
pub struct Setup {
    /// A .ron scene, a .blend file, the folder of a bake, or a model to frame and light: .gltf, .glb, .fbx, .obj, .ply or .stl [default: a built-in scene]
    #[arg(value_parser = scene_path())]
    pub scene: Option<PathBuf>,

    /// Look from this bookmark of the scene, or camera of its model
    #[arg(long, value_name = "NAME")]
    pub camera: Option<String>,

    /// Use this variant of a glTF model's materials
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,

    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    pub remotes: Remotes,

    /// Size of the picture or window
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    pub size: Option<[u32; 2]>,

    /// Max scattering events on a path: 0 shows only emitters and sky, 1 is direct light [default: 8, and up to 32 more on glass]
    #[arg(long, value_name = "N", value_parser = count(settings::BOUNCES))]
    pub bounces: Option<u32>,

    /// End a path after this many diffuse reflections, even if --bounces allows more: 1 is direct light
    #[arg(long, value_name = "N", value_parser = count(settings::DIFFUSE_BOUNCES))]
    pub diffuse_bounces: Option<u32>,

    /// Max scattering events in volumes on a path: 1 is single scattering [default: 1024]
    #[arg(long, value_name = "N", value_parser = count(settings::VOLUME_BOUNCES))]
    pub volume_bounces: Option<u32>,

    /// The random seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Turn off path guiding, which takes time to train and reduces noise indoors
    #[arg(long)]
    pub no_guiding: bool,

    /// Transport light as pbrt and Mitsuba do, for comparisons: rough surfaces scatter only once, and lights of no size cast no caustics
    #[arg(long)]
    pub textbook: bool,

    /// Do not read normal and bump maps, which is quicker
    #[arg(long)]
    pub no_relief: bool,

    /// Scale the largest textures down until all fit in this many MiB [default: 4096]
    #[arg(long, value_name = "MIB", value_parser = count(settings::TEXTURE_MEMORY))]
    pub texture_memory: Option<u32>,

    #[command(flatten)]
    pub loading: Loading,

    #[command(flatten)]
    pub render: RenderFlags,

    #[command(flatten)]
    pub edits: Edits,
}

#[derive(Args, Clone)]
pub struct Edits {
    /// Set any field of the scene, as in camera.fov=70 or 'materials.paint.color=#c00'. It may be given several times
    #[arg(long = "set", value_name = "PATH=VALUE", help_heading = EDITS)]
    assignments: Vec<Assignment>,

    /// Put the scene in a studio: a ground, a backdrop and a lighting set-up [default: soft]
    #[arg(long, value_name = "SET-UP", num_args = 0..=1, require_equals = true, default_missing_value = "soft", help_heading = EDITS, value_parser = choice::<Studio>(&[]))]
    studio: Option<Studio>,

    /// Turn the subject once in this time. Without --frames, --screenshot renders the whole turn
    #[arg(long, value_name = "SECONDS", help_heading = EDITS, value_parser = parse_turntable)]
    pub turntable: Option<f64>,
}

// The frames to render, and when to stop rendering each.
#[derive(Args)]
pub struct Shot {
    /// Add these AOVs to the .exr file: any of albedo, normal, depth, id, emitted, direct, indirect, light-groups, crypto-object and crypto-material
    #[arg(long, value_name = "LIST", requires = "screenshot", value_delimiter = ',', value_parser = choice::<Layer>(&[]), hide_possible_values = true)]
    pub layers: Vec<Layer>,

    /// Bits per channel: 16 gives a deep .png or .tif, or an .exr of half floats [default: 8, or 32 for .exr]
    #[arg(long, value_name = "N", requires = "screenshot", value_parser = bits())]
    pub bits: Option<u32>,

    /// Render these frames of the animation to numbered files: 0..48 (without 48), 1..=48 (with it), or 12
    #[arg(long, value_name = "A..B", requires = "screenshot", value_parser = parse_frames)]
    pub frames: Option<Range<u32>>,

    /// Frames per second of the animation [default: 24]
    #[arg(long, value_name = "N", requires = "screenshot", value_parser = parse_fps)]
    pub fps: Option<f64>,

    /// Motion blur: how long the shutter stays open after each picture's time
    #[arg(long, value_name = "SECONDS", requires = "screenshot", value_parser = parse_scene_time)]
    pub shutter: Option<f64>,

    /// The scene's time in the picture, in frame 0, or when the window opens
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_scene_time)]
    pub at: f64,

    /// Stop at this many samples per pixel
    #[arg(long, value_name = "N", value_parser = count(settings::SPP))]
    pub spp: Option<u32>,

    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub time: Option<Duration>,

    /// Samples per pixel in each frame [default: as many as keep it responsive]
    #[arg(long, value_name = "N", value_parser = count(settings::SPP))]
    pub frame_spp: Option<u32>,
}

#[derive(Args, Clone)]
pub struct Loading {
    /// Refuse a scene that needs more than this many MiB [default: what the system lets this process have]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    memory: Option<u32>,

    /// Make warnings errors, such as those for a missing texture or for a part of a model that is not drawn
    #[arg(long)]
    pub strict: bool,
}

impl Loading {
    pub fn loader(&self) -> Loader {
        let loader = Loader::new().strict(self.strict);
        match self.memory {
            Some(mebibytes) => loader.memory(mebibytes),
            None => loader,
        }
    }
}

impl Setup {
    pub fn loader(&self) -> Loader {
        let mut loader = self.loading.loader();
        if self.no_relief {
            loader = loader.relief(false);
        }
        if let Some(name) = &self.variant {
            loader = loader.variant(name);
        }
        if let Some(mebibytes) = self.texture_memory {
            loader = loader.texture_memory(mebibytes);
        }
        loader
    }

    pub fn overrides(&self) -> Overrides {
        let Edits { assignments, studio, turntable } = self.edits.clone();
        Overrides { assignments, studio, turntable, size: self.size, camera: self.camera.clone() }
    }

    pub fn loader_with_edits(&self) -> Loader {
        internal::with_overrides(self.loader(), self.overrides())
    }

    /// Returns the layer of settings that overrides the scene's.
    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            size: self.size,
            bounces: self.bounces,
            diffuse_bounces: self.diffuse_bounces,
            volume_bounces: self.volume_bounces,
            guiding: self.no_guiding.then_some(false),
            textbook: self.textbook.then_some(true),
            ..self.render.settings()?
        })
    }

    /// Returns the files that these flags read, other than the scene's.
    pub fn input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.render.lut.iter().chain(self.remotes.input_files())
    }
}
