//! Rendering and post-processing settings. They are layered: flags and the library override the scene file, which
//! overrides the offline or interactive defaults.

use crate::World;
use std::ops::RangeInclusive;
use tandem_kernels::frame::{Frame, Mode, PixelFilter};
use tandem_kernels::tonemap::ToneCurve;
use tandem_tiles::{Lut, ToneData};

pub const EXPOSURE: RangeInclusive<f32> = -60.0..=60.0;
pub const NOISE: RangeInclusive<f32> = 1e-5..=1.0;
/// Default ambient occlusion distance, as a fraction of the scene's radius.
const DEFAULT_AO_DISTANCE: f32 = 0.15;

macro_rules! settings_override {
    ($($(#[$doc:meta])* $name:ident: $kind:ty),+ $(,)?) => {
        /// One layer of settings. `None` defers to the layer below.
        #[derive(Clone, Debug, Default)]
        pub struct SettingsOverride {
            $($(#[$doc])* pub $name: Option<$kind>),+
        }

        impl SettingsOverride {
            /// Fills this layer's unset fields from `other`.
            pub fn over(self, other: &Self) -> Self {
                Self { $($name: self.$name.or_else(|| other.$name.clone())),+ }
            }
        }
    };
}

settings_override! {
    /// An ambient occlusion distance of 0 is derived from the scene's size.
    mode: Mode,
    filter: PixelFilter,
    denoise: bool,
    noise: f32,
    mipmaps: bool,
    caustic_blur: bool,
    outlier_rejection: bool,
    restir: bool,
    /// If `restir` is unset: whether to use ReSTIR when the denoiser is off. With the denoiser it does more harm than
    /// good.
    restir_without_denoiser: bool,
    splatting: bool,
    transparent: bool,
    exposure: f32,
    auto_exposure: bool,
    bloom: f32,
    tone: ToneCurve,
    lut: Lut,
    dither: bool,
}

impl SettingsOverride {
    /// Turns on, or off, every effect that makes one sample per pixel look good.
    pub fn real_time(is_on: bool) -> Self {
        let [denoise, mipmaps, caustic_blur, outlier_rejection, restir_without_denoiser, dither] = [Some(is_on); 6];
        Self { denoise, mipmaps, caustic_blur, outlier_rejection, restir_without_denoiser, dither, ..Self::default() }
    }
}

/// Post-processing settings. The default is tone mapping alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PostSettings {
    pub denoise: bool,
    pub outlier_rejection: bool,
    pub splatting: bool,
    pub is_transparent: bool,
    /// Adaptive sampling, for offline renders: a tile is finished once its noise is this low.
    pub noise_threshold: Option<f32>,
    pub bloom: f32,
    pub auto_exposure: bool,
    pub tone: ToneData,
}

impl World {
    /// Configures `frame` from fully layered `overrides`, in which unset means off, and returns the post-processing
    /// settings.
    pub fn apply_overrides(&mut self, overrides: &SettingsOverride, frame: &mut Frame) -> PostSettings {
        let is_on = |setting: Option<bool>| setting == Some(true);
        let fallback = if is_on(overrides.denoise) { None } else { overrides.restir_without_denoiser };
        let effects = [
            (overrides.mipmaps, Frame::MIPMAPS),
            (overrides.caustic_blur, Frame::CAUSTIC_BLUR),
            (overrides.denoise.max(overrides.splatting), Frame::BLUE_NOISE),
            (overrides.transparent, Frame::TRANSPARENT),
            (overrides.restir.or(fallback), Frame::RESTIR),
        ];
        frame.effects = effects.into_iter().filter(|&(setting, _)| is_on(setting)).map(|(_, effect)| effect).sum();
        frame.filter = overrides.filter.unwrap_or_default();
        frame.mode = match overrides.mode.unwrap_or_default() {
            Mode::Occlusion(0.0) => {
                Mode::Occlusion(DEFAULT_AO_DISTANCE * *self.initial_radius.get_or_init(|| self.radius()))
            }
            mode => mode,
        };
        if is_on(overrides.mipmaps) {
            self.enable_mipmaps();
        }
        PostSettings {
            denoise: is_on(overrides.denoise),
            outlier_rejection: is_on(overrides.outlier_rejection),
            splatting: is_on(overrides.splatting),
            is_transparent: is_on(overrides.transparent),
            noise_threshold: overrides.noise,
            bloom: overrides.bloom.unwrap_or(0.0),
            auto_exposure: is_on(overrides.auto_exposure),
            tone: ToneData {
                exposure: overrides.exposure.unwrap_or(0.0),
                curve: overrides.tone.unwrap_or_default(),
                lut: overrides.lut.clone(),
                is_dithered: is_on(overrides.dither),
            },
        }
    }
}
