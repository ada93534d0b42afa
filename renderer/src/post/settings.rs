//! The settings of post-processing, and what they require of the film.

use tandem_kernels::frame::Layer;
use tandem_tiles::ToneData;
use tandem_world::settings::{Settings, records};

/// The part of [`Settings`] that post-processing reads, with the defaults filled in. The default is tone mapping alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PostSettings {
    pub denoise: bool,
    pub outlier_rejection: bool,
    pub splatting: bool,
    pub is_transparent: bool,
    pub catcher: CatcherSettings,
    /// Adaptive sampling, for offline renders: a tile is finished once its noise is this low.
    pub noise_threshold: Option<f32>,
    pub bloom: f32,
    pub auto_exposure: bool,
    pub tone: ToneData,
}

/// How shadow catchers show their shadows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CatcherSettings {
    pub strength: f32,
    pub fade: f32,
}

impl CatcherSettings {
    fn new(settings: &Settings) -> Self {
        Self { strength: settings.shadow_strength(), fade: settings.shadow_fade() }
    }
}

impl Default for CatcherSettings {
    fn default() -> Self {
        Self::new(&Settings::default())
    }
}

impl PostSettings {
    pub fn new(settings: &Settings) -> Self {
        Self {
            denoise: settings.denoise(),
            outlier_rejection: settings.outlier_rejection(),
            splatting: settings.splatting(),
            is_transparent: settings.transparent(),
            catcher: CatcherSettings::new(settings),
            noise_threshold: settings.noise,
            bloom: settings.bloom(),
            auto_exposure: settings.auto_exposure(),
            tone: ToneData {
                exposure: settings.exposure(),
                curve: records::tone_curve(settings.tone()),
                lut: settings.lut.clone(),
                is_dithered: settings.dither(),
            },
        }
    }

    pub(crate) fn needs_gbuffer(&self) -> bool {
        self.denoise || self.splatting || self.is_transparent || self.outlier_rejection
    }

    /// The denoiser filters direct and indirect light separately.
    pub(crate) fn radiance_layer(&self) -> Layer {
        if self.denoise { Layer::Split } else { Layer::Radiance }
    }

    pub(crate) fn needs_moments(&self) -> bool {
        self.denoise || self.outlier_rejection || self.noise_threshold.is_some()
    }

    /// Whether any whole-image pass is needed. If not, tiles can be tone mapped independently.
    pub(crate) fn needs_passes(&self) -> bool {
        self.needs_gbuffer() || self.bloom > 0.0 || self.auto_exposure
    }
}
