//! Flags that override the scene's render and post-processing settings.

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, Args, ValueEnum};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use tandem_formats::lut;
use tandem_kernels::frame::{Mode, PixelFilter};
use tandem_kernels::tonemap::ToneCurve;
use tandem_world::limits;
use tandem_world::settings::{EXPOSURE, NOISE, SettingsOverride};

const REAL_TIME: &str = "Looking good at few samples (on in the window, off in files)";
const LIGHT: &str = "Light";
const FILM: &str = "Film";

/// Extends clap's `Arg` with switches: `--flag` turns one on, and `--flag=off` turns it off.
trait SwitchExt {
    fn switch(self, heading: &'static str) -> Self;

    /// Like `switch`, but for a flag with its own set of values.
    fn optional(self, heading: &'static str) -> Self;
}

impl SwitchExt for Arg {
    fn switch(self, heading: &'static str) -> Self {
        self.optional(heading).value_name("off").value_parser(BoolishValueParser::new())
    }

    fn optional(self, heading: &'static str) -> Self {
        self.num_args(0..=1)
            .require_equals(true)
            .default_missing_value("on")
            .hide_possible_values(true)
            .help_heading(heading)
    }
}

#[derive(Args, Clone)]
pub struct RenderFlags {
    /// All of the next six
    #[arg(long, switch = REAL_TIME)]
    real_time: Option<bool>,

    /// Remove noise. Files get Intel Open Image Denoise if it is installed, unless `builtin` is asked for
    #[arg(long, optional = REAL_TIME, value_name = "off|builtin")]
    pub denoise: Option<Denoise>,

    /// Read textures at the size that suits each ray
    #[arg(long, switch = REAL_TIME)]
    mipmaps: Option<bool>,

    /// Make mirrors and glass rough for light that is on its way to a matte surface
    #[arg(long, switch = REAL_TIME)]
    caustic_blur: Option<bool>,

    /// Dim samples that are far brighter than their pixel's others
    #[arg(long, switch = REAL_TIME)]
    pub outlier_rejection: Option<bool>,

    /// While the view moves, pick among many lights with the help of the last frame. By default only if --denoise=off
    #[arg(long, switch = REAL_TIME)]
    resampling: Option<bool>,

    /// Hide the steps of 8-bit colour
    #[arg(long, switch = REAL_TIME)]
    dither: Option<bool>,

    /// How the light at matte surfaces is found [default: paths]
    #[arg(long, help_heading = LIGHT)]
    mode: Option<ModeName>,

    /// In --mode occlusion, which it turns on: how far a surface sees [default: by the scene's size]
    #[arg(long, value_name = "DISTANCE", help_heading = LIGHT, value_parser = within(1e-9..=limits::MAGNITUDE as f32))]
    reach: Option<f32>,

    /// Draw samples as discs, which smooths noise and depth of field
    #[arg(long, switch = LIGHT)]
    discs: Option<bool>,

    /// In a file, sample each tile until its noise is this share of white, such as 0.01
    #[arg(long, value_name = "T", help_heading = LIGHT, value_parser = within(NOISE))]
    noise: Option<f32>,

    /// Brighten the picture by so many stops
    #[arg(long, value_name = "STOPS", help_heading = FILM, allow_negative_numbers = true, value_parser = within(EXPOSURE))]
    exposure: Option<f32>,

    /// First bring it to middle grey
    #[arg(long, switch = FILM)]
    auto_exposure: Option<bool>,

    /// Spread this share of the light into a glow, such as 0.05
    #[arg(long, value_name = "SHARE", help_heading = FILM, value_parser = within(0.0..=1.0))]
    glow: Option<f32>,

    /// From radiance to a display's colours [default: neutral]
    #[arg(long, value_name = "CURVE", help_heading = FILM, ignore_case = true)]
    tone: Option<CurveName>,

    /// Grade those colours with a .cube file
    #[arg(long, value_name = "FILE", help_heading = FILM)]
    pub lut: Option<PathBuf>,

    /// How a pixel's samples are spread [default: box]
    #[arg(long, help_heading = FILM)]
    filter: Option<FilterName>,

    /// Leave out the sky, and of shadow catchers all but the shadows
    #[arg(long, switch = FILM)]
    transparent: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Denoise {
    #[value(aliases = ["true", "yes", "1"])]
    On,
    #[value(aliases = ["false", "no", "0"])]
    Off,
    Builtin,
}

#[derive(Clone, Copy, ValueEnum)]
enum ModeName {
    Paths,
    #[value(alias = "ao")]
    Occlusion,
    Whitted,
    Cached,
}

#[derive(Clone, Copy, ValueEnum)]
enum CurveName {
    Neutral,
    Agx,
    Aces,
    Srgb,
}

#[derive(Clone, Copy, ValueEnum)]
enum FilterName {
    Box,
    BlackmanHarris,
}

/// Returns a clap value parser for numbers in this range.
pub fn within(range: RangeInclusive<f32>) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

impl RenderFlags {
    pub fn overrides(&self) -> Result<SettingsOverride> {
        let mode = self.mode.or(self.reach.map(|_| ModeName::Occlusion));
        ensure!(
            self.reach.is_none() || matches!(mode, Some(ModeName::Occlusion)),
            "--reach is only for --mode occlusion"
        );
        let overrides = SettingsOverride {
            mode: mode.map(|mode| match mode {
                ModeName::Paths => Mode::Paths,
                ModeName::Occlusion => Mode::Occlusion(self.reach.unwrap_or(0.0)),
                ModeName::Whitted => Mode::Whitted,
                ModeName::Cached => Mode::Cached,
            }),
            filter: self.filter.map(|filter| match filter {
                FilterName::Box => PixelFilter::Box,
                FilterName::BlackmanHarris => PixelFilter::BlackmanHarris,
            }),
            denoise: self.denoise.map(|denoise| denoise != Denoise::Off),
            noise: self.noise,
            mipmaps: self.mipmaps,
            caustic_blur: self.caustic_blur,
            outlier_rejection: self.outlier_rejection,
            restir: self.resampling,
            restir_without_denoiser: None,
            splatting: self.discs,
            transparent: self.transparent,
            exposure: self.exposure,
            auto_exposure: self.auto_exposure,
            bloom: self.glow,
            tone: self.tone.map(|curve| match curve {
                CurveName::Neutral => ToneCurve::Neutral,
                CurveName::Agx => ToneCurve::Agx,
                CurveName::Aces => ToneCurve::Aces,
                CurveName::Srgb => ToneCurve::Srgb,
            }),
            lut: self.lut.as_deref().map(lut::load).transpose()?,
            dither: self.dither,
        };
        Ok(overrides.over(&self.real_time.map(SettingsOverride::real_time).unwrap_or_default()))
    }
}
