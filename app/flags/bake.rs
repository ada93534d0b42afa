//! The flags of `tandem bake`.

use super::devices::{Machine, Remotes};
use super::parse::{count, parse_scene_time, parse_seconds, scene_path, within};
use super::render::Denoise;
use super::setup::Loading;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use std::path::PathBuf;
use std::time::Duration;
use tandem::Lighting;
use tandem_lightmap::{Settings, limits};
use tandem_world::settings;

#[derive(Args)]
pub struct Bake {
    /// A .ron scene, or a model to light
    #[arg(value_parser = scene_path())]
    pub scene: PathBuf,

    /// The folder for the atlases, the probes and the .glb, which `tandem DIR` then shows
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,

    /// Texels along each side of an atlas
    #[arg(long, value_name = "N", default_value_t = Settings::default().size, value_parser = parse_size)]
    size: u32,

    /// Texel density, in texels per unit of length, over as many atlases as that takes [default: what fills one]
    #[arg(long, value_name = "N", value_parser = within(limits::DENSITY))]
    density: Option<f32>,

    /// Texels of margin around each chart
    #[arg(long, value_name = "N", default_value_t = Settings::default().padding, value_parser = count(limits::PADDING))]
    padding: u32,

    /// Keep the models' own second set of UVs
    #[arg(long)]
    keep_uvs: bool,

    /// Bake the back faces of objects that the camera sees from behind
    #[arg(long)]
    face_camera: bool,

    /// The light to bake
    #[arg(long, default_value = "full")]
    light: Light,

    /// The ambient occlusion distance [default: by the scene's size]
    #[arg(long, value_name = "DISTANCE", value_parser = within(settings::OCCLUSION_DISTANCE))]
    reach: Option<f32>,

    /// Also write directional lightmaps, for normal maps
    #[arg(long)]
    pub directional: bool,

    /// A fast, rough bake: interpolate the indirect light, and pack less tightly
    #[arg(long, conflicts_with = "checkpoint")]
    preview: bool,

    /// Denoise with Intel Open Image Denoise if it is found, unless `builtin` is given
    #[arg(long, value_name = "off|builtin", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    denoise: Option<Denoise>,

    /// Do not denoise: the same as --denoise=off
    #[arg(long, conflicts_with = "denoise")]
    no_denoise: bool,

    /// Bake no reflection probes, and no grid of irradiance probes
    #[arg(long, conflicts_with_all = ["probe_spacing", "reflection_probes"])]
    no_probes: bool,

    /// The distance between irradiance probes [default: one for 512 texels of an atlas]
    #[arg(long, value_name = "DISTANCE", value_parser = within(limits::PROBE_SPACING))]
    probe_spacing: Option<f32>,

    /// Max reflection probes: one for the level, and the others for its largest metal objects
    #[arg(long, value_name = "N", default_value_t = Settings::default().reflection_probes)]
    #[arg(value_parser = count(limits::REFLECTION_PROBES))]
    reflection_probes: u32,

    /// File format of the lightmaps
    #[arg(long, default_value = "exr", value_parser = ["exr", "hdr"])]
    pub format: String,

    /// Stop at this many samples per texel [default: from 32 to 256, as the noise needs]
    #[arg(long, value_name = "N", value_parser = count(settings::SPP))]
    spp: Option<u32>,

    /// Stop after tracing for this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    time: Option<Duration>,

    /// Max scattering events on a path, the texel's own included: 1 is direct light [default: the scene's]
    #[arg(long, value_name = "N", value_parser = count(1..=*settings::BOUNCES.end()))]
    bounces: Option<u32>,

    /// The scene's time
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_scene_time)]
    pub at: f64,

    /// The random seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Turn off path guiding
    #[arg(long)]
    no_guiding: bool,

    /// Save the bake's state to this file every few seconds, or minutes if it is large
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,

    /// Resume from that checkpoint, if it exists
    #[arg(long, requires = "checkpoint")]
    pub resume: bool,

    /// Write times, rays and how full the atlases are as JSON, at the end
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    #[command(flatten)]
    pub machine: Machine,

    #[command(flatten)]
    pub remotes: Remotes,

    #[command(flatten)]
    pub loading: Loading,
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

impl Bake {
    /// Returns the library's settings for these flags.
    pub fn settings(&self) -> Result<tandem::Bake> {
        ensure!(self.reach.is_none() || self.light == Light::Occlusion, "--reach is only for --light occlusion");
        let lighting = match self.light {
            Light::Full => Lighting::Full,
            Light::Mixed => Lighting::Mixed,
            Light::Indirect => Lighting::Indirect,
            Light::Occlusion => Lighting::Occlusion(self.reach.unwrap_or(0.0)),
        };
        let mut bake = tandem::Bake::new()
            .size(self.size)
            .padding(self.padding)
            .keep_uvs(self.keep_uvs)
            .face_camera(self.face_camera)
            .lighting(lighting)
            .directional(self.directional)
            .preview(self.preview)
            .denoise(!self.no_denoise && self.denoise != Some(Denoise::Off))
            .open_image_denoise(self.denoise != Some(Denoise::Builtin))
            .probes(!self.no_probes)
            .reflection_probes(self.reflection_probes)
            .guiding(!self.no_guiding)
            .seed(self.seed);
        if let Some(density) = self.density {
            bake = bake.density(density);
        }
        if let Some(spacing) = self.probe_spacing {
            bake = bake.probe_spacing(spacing);
        }
        if let Some(samples) = self.spp {
            bake = bake.samples(samples);
        }
        if let Some(time) = self.time {
            bake = bake.time(time);
        }
        if let Some(bounces) = self.bounces {
            bake = bake.bounces(bounces);
        }
        if let Some(path) = &self.checkpoint {
            bake = bake.checkpoint(path);
        }
        Ok(bake)
    }
}
