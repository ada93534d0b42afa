//! Flags that override the scene's render and post-processing settings.

use super::parse::{choice, parse_color, within};
use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use clap::{Arg, Args, ValueEnum};
use std::path::PathBuf;
use tandem_formats::lut;
use tandem_world::settings::{
    BACKGROUND_BLUR, BLOOM, EXPOSURE, Filter, Mode, NOISE, OCCLUSION_DISTANCE, SHADOW_FADE, SHADOW_STRENGTH, Settings,
    Tone,
};

const REAL_TIME: &str = "Real-time effects (on in the window, off in files)";
const LIGHT: &str = "Light transport";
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
    /// The real-time preset: all six effects below
    #[arg(long, switch = REAL_TIME)]
    real_time: Option<bool>,

    /// Denoise. Files and still views use Intel Open Image Denoise if it is found, unless `builtin` is given
    #[arg(long, optional = REAL_TIME, value_name = "off|builtin")]
    denoise: Option<Denoise>,

    /// Mip-map textures, with the level chosen by ray cones
    #[arg(long, switch = REAL_TIME)]
    mipmaps: Option<bool>,

    /// Roughen mirrors and glass after a diffuse bounce (path regularisation), which blurs caustics
    #[arg(long, switch = REAL_TIME)]
    caustic_blur: Option<bool>,

    /// Suppress fireflies: clamp samples that are far brighter than the rest of their pixel
    #[arg(long, switch = REAL_TIME)]
    outlier_rejection: Option<bool>,

    /// Sample many lights with ReSTIR DI while the view moves. By default only if --denoise=off
    #[arg(long, switch = REAL_TIME)]
    resampling: Option<bool>,

    /// Dither the 8-bit output, to hide banding
    #[arg(long, switch = REAL_TIME)]
    dither: Option<bool>,

    /// The integrator: path tracing, ambient occlusion, Whitted-style, or an irradiance cache [default: paths]
    #[arg(long, help_heading = LIGHT, value_parser = choice::<Mode>(&[("ao", "occlusion")]))]
    mode: Option<Mode>,

    /// The ambient occlusion distance. It implies --mode occlusion [default: by the scene's size]
    #[arg(long, value_name = "DISTANCE", help_heading = LIGHT, value_parser = within(OCCLUSION_DISTANCE))]
    reach: Option<f32>,

    /// Caustics from small lights, through glass and off mirrors, by photon mapping [default: on]
    #[arg(long, switch = LIGHT)]
    caustics: Option<bool>,

    /// Splat samples as discs, which smooths noise and depth of field
    #[arg(long, switch = LIGHT)]
    discs: Option<bool>,

    /// Adaptive sampling for files: stop each tile once its noise is this fraction of white, such as 0.01
    #[arg(long, value_name = "T", help_heading = LIGHT, value_parser = within(NOISE))]
    noise: Option<f32>,

    /// Exposure, in stops
    #[arg(long, value_name = "STOPS", help_heading = FILM, allow_negative_numbers = true, value_parser = within(EXPOSURE))]
    exposure: Option<f32>,

    /// Scale the picture to middle grey, before --exposure
    #[arg(long, switch = FILM)]
    auto_exposure: Option<bool>,

    /// Bloom: the fraction of the light that is spread, such as 0.05
    #[arg(long, value_name = "FRACTION", help_heading = FILM, value_parser = within(BLOOM))]
    glow: Option<f32>,

    /// The tone mapping curve [default: neutral]
    #[arg(long, value_name = "CURVE", help_heading = FILM, ignore_case = true, value_parser = choice::<Tone>(&[]))]
    tone: Option<Tone>,

    /// Colour grade with a .cube LUT, after tone mapping
    #[arg(long, value_name = "FILE", help_heading = FILM)]
    pub lut: Option<PathBuf>,

    /// The pixel reconstruction filter [default: box]
    #[arg(long, help_heading = FILM, value_parser = choice::<Filter>(&[]))]
    filter: Option<Filter>,

    /// A transparent background: no sky, and shadow catchers show only their shadows
    #[arg(long, switch = FILM)]
    transparent: Option<bool>,

    /// With --transparent, multiply the opacity of shadow catchers' shadows by this [default: 1]
    #[arg(long, value_name = "FACTOR", help_heading = FILM, value_parser = within(SHADOW_STRENGTH))]
    shadow_strength: Option<f32>,

    /// Fade those shadows out over this fraction of the picture towards each edge, such as 0.2
    #[arg(long, value_name = "FRACTION", help_heading = FILM, value_parser = within(SHADOW_FADE))]
    shadow_fade: Option<f32>,

    /// Show this linear colour behind the subject, in place of the sky that lights it: a grey, or R,G,B
    #[arg(long, value_name = "COLOR", help_heading = FILM, value_parser = parse_color)]
    background: Option<[f32; 3]>,

    /// Blur the sky behind the subject over this angle
    #[arg(long, value_name = "DEGREES", help_heading = FILM, value_parser = within(BACKGROUND_BLUR))]
    background_blur: Option<f32>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Denoise {
    #[value(aliases = ["true", "yes", "1"])]
    On,
    #[value(aliases = ["false", "no", "0"])]
    Off,
    Builtin,
}

impl RenderFlags {
    pub fn settings(&self) -> Result<Settings> {
        let mode = match (self.mode, self.reach) {
            (None | Some(Mode::Occlusion(_)), Some(distance)) => Some(Mode::Occlusion(distance)),
            (Some(_), Some(_)) => bail!("--reach is only for --mode occlusion"),
            (mode, None) => mode,
        };
        Ok(Settings {
            real_time: self.real_time,
            mode,
            denoise: self.denoise.map(|denoise| denoise != Denoise::Off),
            noise: self.noise,
            mipmaps: self.mipmaps,
            caustic_blur: self.caustic_blur,
            outlier_rejection: self.outlier_rejection,
            restir: self.resampling,
            splatting: self.discs,
            exposure: self.exposure,
            auto_exposure: self.auto_exposure,
            bloom: self.glow,
            tone: self.tone,
            lut: self.lut.as_deref().map(lut::load).transpose()?,
            filter: self.filter,
            dither: self.dither,
            transparent: self.transparent,
            shadow_strength: self.shadow_strength,
            shadow_fade: self.shadow_fade,
            background: self.background,
            background_blur: self.background_blur,
            caustics: self.caustics,
            ..Settings::default()
        })
    }

    pub fn may_use_oidn(&self) -> bool {
        self.denoise != Some(Denoise::Builtin)
    }
}
