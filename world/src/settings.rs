//! Render settings. Each is described once, in the table below, with its type, its default, its range and its name in a
//! scene file.
//!
//! [`Settings`] is one layer of them. Flags and the library fill in a layer that overrides the scene file's, and what no
//! layer sets has its default. The renderer turns the result into kernel records.

pub mod records;

use crate::limits;
use std::ops::RangeInclusive;
pub use tandem_tiles::Lut;

const DEFAULT_OFFLINE_SPP: u32 = 64;
/// The default cap on samples per pixel when there is a noise target.
const DEFAULT_ADAPTIVE_SPP: u32 = 4096;

pub const SPP: RangeInclusive<u32> = 1..=limits::SPP;
pub const BOUNCES: RangeInclusive<u32> = 0..=limits::BOUNCES;
pub const DIFFUSE_BOUNCES: RangeInclusive<u32> = 1..=tandem_kernels::frame::Frame::MAX_DIFFUSE_BOUNCES;
pub const VOLUME_BOUNCES: RangeInclusive<u32> = 1..=tandem_kernels::frame::Frame::MAX_MEDIUM_BOUNCES;
pub const TEXTURE_MEMORY: RangeInclusive<u32> = 1..=u32::MAX;
pub const SHUTTER: RangeInclusive<f64> = 0.0..=limits::MAGNITUDE;
pub const EXPOSURE: RangeInclusive<f32> = -60.0..=60.0;
pub const NOISE: RangeInclusive<f32> = 1e-5..=1.0;
pub const BLOOM: RangeInclusive<f32> = 0.0..=1.0;
pub const SHADOW_STRENGTH: RangeInclusive<f32> = 0.0..=4.0;
pub const SHADOW_FADE: RangeInclusive<f32> = 0.0..=0.5;
pub const BACKGROUND: RangeInclusive<f32> = 0.0..=limits::MAGNITUDE as f32;
pub const BACKGROUND_BLUR: RangeInclusive<f32> = 0.0..=90.0;
/// An ambient occlusion distance that is given explicitly.
pub const OCCLUSION_DISTANCE: RangeInclusive<f32> = 1e-9..=limits::MAGNITUDE as f32;

/// The kinds of local device to render with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Device {
    #[default]
    Auto,
    Cpu,
    Cuda,
    Vulkan,
    Hybrid,
}

/// The integrator, which decides how diffuse surfaces are lit. All but [`Paths`](Self::Paths) trade accuracy for speed.
/// See `Frame::mode`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mode {
    /// Path tracing. This is the default.
    Paths,
    /// Ambient occlusion: uniform white light, blocked only by geometry within this distance. 0 picks a distance from
    /// the scene's size.
    Occlusion(f32),
    /// Whitted-style ray tracing: direct light, with sharp reflection and refraction.
    Whitted,
    /// Direct light, with indirect light interpolated from an irradiance cache of a few thousand records.
    Cached,
}

/// The pixel reconstruction filter. See `Frame::filter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// A box one pixel wide. This is the default.
    Box,
    /// A Blackman-Harris window three pixels wide, for smoother edges.
    BlackmanHarris,
}

/// A tone mapping curve. See `Film::tone`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tone {
    /// Leaves colours unchanged, and only rolls off the highlights. This is the default.
    Neutral,
    /// AgX: a wide dynamic range, in which bright colours desaturate towards white.
    Agx,
    /// ACES: a filmic curve with high contrast.
    Aces,
    /// Plain sRGB, which clips at 1.
    Srgb,
}

/// A setting whose value is one of a few names.
pub trait Choice: Copy + 'static {
    /// Each value, with its name in flags and stored files. A scene file uses the variant's own name.
    const NAMED: &'static [(&'static str, Self)];

    fn name(self) -> &'static str {
        let is_same_variant = |value: &Self| std::mem::discriminant(value) == std::mem::discriminant(&self);
        Self::NAMED.iter().find(|(_, value)| is_same_variant(value)).expect("every variant is listed").0
    }

    fn from_name(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
    }
}

impl Choice for Mode {
    const NAMED: &'static [(&'static str, Self)] = &[
        ("paths", Self::Paths),
        ("occlusion", Self::Occlusion(0.0)),
        ("whitted", Self::Whitted),
        ("cached", Self::Cached),
    ];
}

impl Choice for Filter {
    const NAMED: &'static [(&'static str, Self)] = &[("box", Self::Box), ("blackman-harris", Self::BlackmanHarris)];
}

impl Choice for Tone {
    const NAMED: &'static [(&'static str, Self)] =
        &[("neutral", Self::Neutral), ("agx", Self::Agx), ("aces", Self::Aces), ("srgb", Self::Srgb)];
}

/// The block of a scene file that holds a setting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Render,
    Film,
}

/// The description of one setting, for code that handles all of them alike.
pub struct SettingInfo {
    pub section: Section,
    /// Its name within that section of a scene file.
    pub field: &'static str,
    /// Borrows its value from a layer.
    pub slot: fn(&mut Settings) -> Slot<'_>,
}

/// One setting of a layer, with its valid range if it is a number. A real number also has that range in words, for
/// errors.
pub enum Slot<'a> {
    Switch(&'a mut Option<bool>),
    Count(&'a mut Option<u32>, RangeInclusive<u32>),
    Float(&'a mut Option<f32>, RangeInclusive<f32>, &'static str),
    Double(&'a mut Option<f64>, RangeInclusive<f64>, &'static str),
    Size(&'a mut Option<[u32; 2]>),
    Color(&'a mut Option<[f32; 3]>),
    Device(&'a mut Option<Device>),
    Mode(&'a mut Option<Mode>),
    Filter(&'a mut Option<Filter>),
    Tone(&'a mut Option<Tone>),
    Lut(&'a mut Option<Lut>),
}

/// Each row is `name: type = default, section "field", kind of slot(range);`. A setting with a default gets a method of
/// the same name, which returns the value or else that default.
macro_rules! settings {
    ($(
        $(#[$doc:meta])*
        $name:ident: $type:ty $(= $default:expr)?, $section:ident $field:literal, $slot:ident $(($($range:expr),+))?;
    )+) => {
        /// One layer of settings. `None` defers to the layer below.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Settings {
            $($(#[$doc])* pub $name: Option<$type>,)+
            /// Turns the real-time preset on or off. A scene file has no field for it.
            pub real_time: Option<bool>,
        }

        impl Settings {
            /// Every setting that a scene file can hold.
            pub const INFO: &[SettingInfo] = &[$(SettingInfo {
                section: Section::$section,
                field: $field,
                slot: |settings| Slot::$slot(&mut settings.$name $($(, $range)+)?),
            }),+];

            /// A layer that holds every default.
            pub fn defaults() -> Self {
                Self { $($($name: Some($default),)?)+ ..Self::default() }
            }

            /// Fills this layer's unset fields from `below`.
            pub fn over(self, below: &Self) -> Self {
                Self {
                    $($name: self.$name.or_else(|| below.$name.clone()),)+
                    real_time: self.real_time.or(below.real_time),
                }
            }

            $($(pub fn $name(&self) -> $type {
                self.$name.unwrap_or($default)
            })?)+
        }
    };
}

settings! {
    /// Width and height, in pixels.
    size: [u32; 2] = [1280, 720], Render "size", Size;
    /// Samples per pixel of a finished image. The default depends on the kind of render: see [`Self::offline_spp`].
    spp: u32, Render "spp", Count(SPP);
    /// Max scattering events on a path. Unless it is given, most of those on glass are not counted.
    bounces: u32 = 8, Render "bounces", Count(BOUNCES);
    /// Max diffuse reflections on a path. Without it, only `bounces` limits them.
    diffuse_bounces: u32, Render "diffuse_bounces", Count(DIFFUSE_BOUNCES);
    /// Max scattering events in volumes and inside glass, on a path.
    volume_bounces: u32 = *VOLUME_BOUNCES.end(), Render "volume_bounces", Count(VOLUME_BOUNCES);
    device: Device = Device::Auto, Render "device", Device;
    /// Frames per second of a sequence.
    fps: f64 = 24.0, Render "fps", Double(limits::FPS, "from 0.001 to 100000 frames a second");
    /// Shutter interval for motion blur, in seconds.
    shutter: f64 = 0.0, Render "shutter", Double(SHUTTER, "a number of 0 or more");
    /// Whether path guiding may be used.
    guiding: bool = true, Render "guiding", Switch;
    /// The texture budget, in MiB. It applies when the scene is loaded.
    texture_memory: u32 = 4096, Render "texture_memory", Count(TEXTURE_MEMORY);
    /// Whether normal and bump maps are read. It applies when the scene is loaded.
    normal_maps: bool = true, Render "relief", Switch;
    mode: Mode = Mode::Paths, Render "mode", Mode;
    /// Light transport as in pbrt and Mitsuba, for comparisons.
    textbook: bool = false, Render "textbook", Switch;
    /// Whether small lights cast caustics by photon mapping.
    caustics: bool = true, Render "caustics", Switch;
    denoise: bool = false, Render "denoise", Switch;
    /// The target of adaptive sampling, as a fraction of display white. Without one, every pixel gets every sample.
    noise: f32, Render "noise", Float(NOISE, "a noise from 0.00001 to 1");
    mipmaps: bool = false, Render "mipmaps", Switch;
    /// Path regularisation: roughens specular surfaces after a diffuse bounce.
    caustic_blur: bool = false, Render "caustic_blur", Switch;
    outlier_rejection: bool = false, Render "outlier_rejection", Switch;
    /// ReSTIR DI. The default depends on other settings: see [`Self::uses_restir`].
    restir: bool, Render "resampling", Switch;
    /// Whether samples are splatted as discs.
    splatting: bool = false, Render "discs", Switch;
    /// In stops.
    exposure: f32 = 0.0, Film "exposure", Float(EXPOSURE, "from -60 to 60 stops");
    auto_exposure: bool = false, Film "auto_exposure", Switch;
    /// The fraction of the light that bloom spreads.
    bloom: f32 = 0.0, Film "glow", Float(BLOOM, "a number from 0 to 1");
    tone: Tone = Tone::Neutral, Film "tone", Tone;
    /// A colour grade, applied after tone mapping.
    lut: Lut, Film "lut", Lut;
    filter: Filter = Filter::Box, Film "filter", Filter;
    dither: bool = false, Film "dither", Switch;
    /// Whether the sky is left out, and shadow catchers show only their shadows.
    transparent: bool = false, Film "transparent", Switch;
    /// Multiplies the opacity of those shadows.
    shadow_strength: f32 = 1.0, Film "shadow_strength", Float(SHADOW_STRENGTH, "a number from 0 to 4");
    /// The fraction of the image's width and height over which they fade out, towards each edge.
    shadow_fade: f32 = 0.0, Film "shadow_fade", Float(SHADOW_FADE, "a number from 0 to 0.5");
    /// The radiance that the camera sees in place of the sky, which still lights the scene.
    background: [f32; 3], Film "background", Color;
    /// The angle over which the sky is blurred where the camera sees it, in degrees.
    background_blur: f32 = 0.0, Film "background_blur", Float(BACKGROUND_BLUR, "an angle from 0 to 90 degrees");
}

impl Settings {
    /// Turns on, or off, every effect that makes one sample per pixel look good.
    pub fn real_time_preset(is_on: bool) -> Self {
        let switch = Some(is_on);
        Self {
            real_time: switch,
            denoise: switch,
            mipmaps: switch,
            caustic_blur: switch,
            outlier_rejection: switch,
            dither: switch,
            ..Self::default()
        }
    }

    /// Puts this layer over the preset that its `real_time` selects, and both over a scene's settings.
    pub fn over_scene(&self, scene: &Self) -> Self {
        let preset = self.real_time.map(Self::real_time_preset).unwrap_or_default();
        self.clone().over(&preset).over(scene)
    }

    /// By default ReSTIR is part of the real-time preset, but only without the denoiser, which does better without it.
    pub fn uses_restir(&self) -> bool {
        self.restir.unwrap_or(self.real_time == Some(true) && !self.denoise())
    }

    /// Samples per pixel of an offline render. With a noise target, it is a cap.
    pub fn offline_spp(&self) -> u32 {
        self.spp.unwrap_or(if self.noise.is_some() { DEFAULT_ADAPTIVE_SPP } else { DEFAULT_OFFLINE_SPP })
    }

    /// Checks every setting of this layer against its range.
    pub fn validate(&self) -> Result<(), String> {
        // A slot borrows mutably.
        let mut layer = self.clone();
        for SettingInfo { field, slot, .. } in Self::INFO {
            match slot(&mut layer) {
                Slot::Count(&mut Some(value), range) => check_range(field, value, range)?,
                Slot::Float(&mut Some(value), range, _) => check_range(field, value, range)?,
                Slot::Double(&mut Some(value), range, _) => check_range(field, value, range)?,
                Slot::Color(&mut Some(color)) => {
                    for channel in color {
                        check_range(field, channel, BACKGROUND)?;
                    }
                }
                Slot::Size(&mut Some(size)) => limits::check_image_size(size)?,
                Slot::Mode(&mut Some(Mode::Occlusion(distance))) => {
                    check_range("reach", distance, 0.0..=*OCCLUSION_DISTANCE.end())?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn check_range<T: PartialOrd + std::fmt::Display>(
    field: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(format!("`{field}` must be from {} to {}, not {value}", range.start(), range.end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_overrides_its_preset_which_overrides_the_scene() {
        let scene = Settings { denoise: Some(false), mipmaps: Some(false), bounces: Some(3), ..Settings::default() };
        let layer = Settings { real_time: Some(true), mipmaps: Some(false), ..Settings::default() };
        let merged = layer.over_scene(&scene);
        assert!(merged.denoise() && !merged.mipmaps() && !merged.uses_restir());
        assert_eq!((merged.bounces(), merged.size()), (3, [1280, 720]));
        assert!(Settings { denoise: Some(false), ..layer }.over_scene(&scene).uses_restir());
    }

    #[test]
    fn a_number_outside_its_range_is_named() {
        let error = |settings: Settings| settings.validate().unwrap_err();
        assert_eq!(error(Settings { bloom: Some(2.0), ..Settings::default() }), "`glow` must be from 0 to 1, not 2");
        assert!(error(Settings { shutter: Some(f64::NAN), ..Settings::default() }).contains("`shutter`"));
        assert!(error(Settings { mode: Some(Mode::Occlusion(-1.0)), ..Settings::default() }).contains("`reach`"));
    }
}
