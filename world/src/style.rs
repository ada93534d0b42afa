//! How a scene is drawn and developed. Flags and the library lay their choices over the scene's, and those over the
//! defaults of a file or a screen.

use crate::World;
use std::ops::RangeInclusive;
use tandem_kernels::frame::{Filter, Frame, Mode};
use tandem_kernels::tone::Curve;
use tandem_tiles::{Lut, ToneData};

pub const EXPOSURE: RangeInclusive<f32> = -60.0..=60.0;
pub const NOISE: RangeInclusive<f32> = 1e-5..=1.0;
/// Of the scene's radius.
const OCCLUSION_REACH: f32 = 0.15;

macro_rules! style {
    ($($(#[$doc:meta])* $name:ident: $kind:ty),+ $(,)?) => {
        #[derive(Clone, Debug, Default)]
        pub struct Style {
            $($(#[$doc])* pub $name: Option<$kind>),+
        }

        impl Style {
            /// What this leaves open is the other's.
            pub fn over(self, other: &Self) -> Self {
                Self { $($name: self.$name.or_else(|| other.$name.clone())),+ }
            }
        }
    };
}

style! {
    /// An occlusion's reach of 0 is left to the scene's size.
    mode: Mode,
    filter: Filter,
    denoise: bool,
    noise: f32,
    mipmaps: bool,
    caustic_blur: bool,
    outlier_rejection: bool,
    resampling: bool,
    /// Where that is left open: whether it stands in for a denoiser that is off. Beside one it does more harm than good.
    spare_resampling: bool,
    discs: bool,
    transparent: bool,
    exposure: f32,
    auto_exposure: bool,
    glow: f32,
    tone: Curve,
    lut: Lut,
    dither: bool,
}

impl Style {
    /// With all that makes one sample look good, or with none of it.
    pub fn real_time(is_on: bool) -> Self {
        let [denoise, mipmaps, caustic_blur, outlier_rejection, spare_resampling, dither] = [Some(is_on); 6];
        Self { denoise, mipmaps, caustic_blur, outlier_rejection, spare_resampling, dither, ..Self::default() }
    }
}

/// What is done to a picture after it is traced. The default is to tone map it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Treatment {
    pub denoises: bool,
    pub rejects_outliers: bool,
    pub draws_discs: bool,
    pub is_transparent: bool,
    /// A file's tile is finished when it is so clean.
    pub noise: Option<f32>,
    pub glow: f32,
    pub meters: bool,
    pub tone: ToneData,
}

impl World {
    /// Sets a frame up for a style that leaves open only what is off.
    pub fn apply_style(&mut self, style: &Style, frame: &mut Frame) -> Treatment {
        let is_on = |choice: Option<bool>| choice == Some(true);
        let effects = [
            (style.mipmaps, Frame::MIPMAPS),
            (style.caustic_blur, Frame::CAUSTIC_BLUR),
            (style.denoise.max(style.discs), Frame::BLUE_NOISE),
            (style.transparent, Frame::TRANSPARENT),
            (style.resampling.or(style.spare_resampling.filter(|_| !is_on(style.denoise))), Frame::RESAMPLING),
        ];
        frame.effects = effects.into_iter().filter(|&(choice, _)| is_on(choice)).map(|(_, effect)| effect).sum();
        frame.filter = style.filter.unwrap_or_default();
        frame.mode = match style.mode.unwrap_or_default() {
            Mode::Occlusion(0.0) => Mode::Occlusion(OCCLUSION_REACH * *self.first_radius.get_or_init(|| self.radius())),
            mode => mode,
        };
        if is_on(style.mipmaps) {
            self.keep_mipmaps();
        }
        Treatment {
            denoises: is_on(style.denoise),
            rejects_outliers: is_on(style.outlier_rejection),
            draws_discs: is_on(style.discs),
            is_transparent: is_on(style.transparent),
            noise: style.noise,
            glow: style.glow.unwrap_or(0.0),
            meters: is_on(style.auto_exposure),
            tone: ToneData {
                exposure: style.exposure.unwrap_or(0.0),
                curve: style.tone.unwrap_or_default(),
                lut: style.lut.clone(),
                is_dithered: is_on(style.dither),
            },
        }
    }
}
