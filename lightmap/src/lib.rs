//! Internal to tandem: lightmap baking. A level is unwrapped into a layout, which is rasterised into a grid of texels.
//! The tracers light the texels, and the result is denoised, dilated and stitched across seams. Probes light
//! what has no lightmap.

mod accumulator;
mod backfaces;
mod bake;
mod denoise;
mod dilate;
mod existing_uvs;
mod export;
mod exposure;
mod grid;
mod groups;
mod joints;
mod layout;
mod leaks;
mod level;
mod links;
mod occluders;
mod oidn;
mod preview;
mod probes;
mod raster;
mod rays;
mod resolve;
mod rooms;
mod seam_point;
mod seams;
mod unwrap;

pub use bake::{Bake, Baked};
pub use export::{Contents, Format, is_baked_name};
pub use layout::Layout;
pub use level::{Level, Object};
pub use probes::Probes;

use std::ops::RangeInclusive;
use std::time::Duration;

/// `docs/lightmaps.md` states the same numbers; keep them in sync.
pub mod limits {
    use super::RangeInclusive;

    pub const SIZE: RangeInclusive<u32> = 16..=8192;
    pub const PADDING: RangeInclusive<u32> = 1..=16;
    pub const DENSITY: RangeInclusive<f32> = 1e-9..=1e9;
    pub const PROBE_SPACING: RangeInclusive<f32> = 1e-9..=1e9;
    pub const REFLECTION_PROBES: RangeInclusive<u32> = 0..=256;
    pub(crate) const MAX_PROBES: usize = 1 << 17;
    /// The grid's 3D texture is three times as deep, and GPUs take 2,048 texels on a side.
    pub(crate) const MAX_PROBES_PER_SIDE: usize = 512;
    /// Instanced triangles count once per instance.
    pub(crate) const MAX_TRIANGLES: usize = 10_000_000;

    pub(crate) fn max_atlases(size: u32) -> u32 {
        ((1 << 26) / (size * size)).min(256)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lighting {
    Full,
    /// Everything except the direct light of point, spot and sun lights.
    Mixed,
    Indirect,
    /// Ambient occlusion within this distance. 0 derives the distance from the scene's size.
    Occlusion(f32),
}

/// Bake settings. Values must be within [`limits`].
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub size: u32,
    /// Texels per world unit. Without it, the level is scaled to fill one atlas.
    pub density: Option<f32>,
    pub padding: u32,
    pub keeps_uvs: bool,
    pub faces_camera: bool,
    /// Whether to flip the surfaces that rooms see from behind. Off only for a checkpoint that was begun without.
    pub faces_rooms: bool,
    pub lighting: Lighting,
    pub is_directional: bool,
    pub is_preview: bool,
    pub denoises: bool,
    pub has_probes: bool,
    /// The distance between irradiance probes. Without it, their number follows the atlas's size.
    pub probe_spacing: Option<f32>,
    /// The max number.
    pub reflection_probes: u32,
    pub is_guided: bool,
    /// Without this or a time, the noise decides.
    pub samples: Option<u32>,
    /// Time limit for tracing.
    pub time: Option<Duration>,
    pub bounces: Option<u32>,
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            size: 1024,
            density: None,
            padding: 1,
            keeps_uvs: false,
            faces_camera: false,
            faces_rooms: true,
            lighting: Lighting::Full,
            is_directional: false,
            is_preview: false,
            denoises: true,
            has_probes: true,
            probe_spacing: None,
            reflection_probes: 8,
            is_guided: true,
            samples: None,
            time: None,
            bounces: None,
            seed: 0,
        }
    }
}

impl Settings {
    /// Ambient occlusion is no light to put in a probe.
    pub fn bakes_probes(&self) -> bool {
        self.has_probes && !matches!(self.lighting, Lighting::Occlusion(_))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The scene cannot be baked with these settings.
    #[error("{0}")]
    Unbakeable(String),
    #[error("stopped before any light was baked")]
    Stopped,
    #[error(transparent)]
    Device(#[from] tandem_renderer::Error),
    #[error(transparent)]
    File(#[from] tandem_output::Error),
}
