//! Turns settings into the kernels' records of them. Only the renderer needs this.

use super::{Filter, Mode, Tone};

use tandem_kernels::frame::{self, PixelFilter};
use tandem_kernels::tonemap::ToneCurve;

/// Default ambient occlusion distance, as a fraction of the scene's radius.
const DEFAULT_AO_DISTANCE: f32 = 0.15;

pub fn mode(mode: Mode, scene_radius: impl FnOnce() -> f32) -> frame::Mode {
    match mode {
        Mode::Paths => frame::Mode::Paths,
        Mode::Occlusion(0.0) => frame::Mode::Occlusion(DEFAULT_AO_DISTANCE * scene_radius()),
        Mode::Occlusion(distance) => frame::Mode::Occlusion(distance),
        Mode::Whitted => frame::Mode::Whitted,
        Mode::Cached => frame::Mode::Cached,
    }
}

pub fn pixel_filter(filter: Filter) -> PixelFilter {
    match filter {
        Filter::Box => PixelFilter::Box,
        Filter::BlackmanHarris => PixelFilter::BlackmanHarris,
    }
}

pub fn tone_curve(tone: Tone) -> ToneCurve {
    match tone {
        Tone::Neutral => ToneCurve::Neutral,
        Tone::Agx => ToneCurve::Agx,
        Tone::Aces => ToneCurve::Aces,
        Tone::Srgb => ToneCurve::Srgb,
    }
}
