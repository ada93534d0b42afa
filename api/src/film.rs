//! Exposure, bloom, tone mapping and colour grading.

use crate::check;
use crate::{Error, Result};
use std::path::Path;
use tandem_kernels::tonemap::ToneCurve;
use tandem_world::settings::{EXPOSURE, SettingsOverride};

/// Settings that turn radiance into display colours: exposure, bloom, tone mapping and colour grading. Settings that
/// are left unset come from the scene file.
///
/// ```
/// # use tandem::*;
/// # std::env::set_current_dir("..").unwrap();
/// let warm = Lut::load("scenes/gallery/data/warm.cube")?;
/// let film = Film::new().auto_exposure(true).exposure(-0.5).glow(0.05).tone(Tone::Agx).lut(&warm);
/// let frame = Frame::new([1280, 720]).film(film);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Film(SettingsOverride);

/// A tone mapping curve, for [`Film::tone`].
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

/// A colour grading look-up table from a `.cube` file, for [`Film::lut`].
#[derive(Clone, Debug)]
pub struct Lut(tandem_tiles::Lut);

impl Lut {
    /// Loads a `.cube` file that holds a 3D LUT, a 1D LUT, or both.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        tandem_formats::lut::load(path.as_ref()).map(Self).map_err(Error::file)
    }
}

impl Film {
    /// Creates a film with every setting unset.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the exposure in stops, from −60 to 60. Each stop doubles the brightness.
    pub fn exposure(self, stops: f32) -> Self {
        Self(SettingsOverride { exposure: Some(stops), ..self.0 })
    }

    /// Sets whether the image is first scaled to middle grey, adapting over about ten frames.
    /// [`exposure`](Self::exposure) applies on top of that.
    pub fn auto_exposure(self, is_on: bool) -> Self {
        Self(SettingsOverride { auto_exposure: Some(is_on), ..self.0 })
    }

    /// Sets the bloom strength: the fraction of the light that is spread out, from 0 to 1.
    pub fn glow(self, fraction: f32) -> Self {
        Self(SettingsOverride { bloom: Some(fraction), ..self.0 })
    }

    /// Sets the tone mapping curve.
    pub fn tone(self, tone: Tone) -> Self {
        let curve = match tone {
            Tone::Neutral => ToneCurve::Neutral,
            Tone::Agx => ToneCurve::Agx,
            Tone::Aces => ToneCurve::Aces,
            Tone::Srgb => ToneCurve::Srgb,
        };
        Self(SettingsOverride { tone: Some(curve), ..self.0 })
    }

    /// Sets a colour grade, which is applied to the sRGB colours after tone mapping.
    pub fn lut(self, lut: &Lut) -> Self {
        Self(SettingsOverride { lut: Some(lut.0.clone()), ..self.0 })
    }

    /// Sets whether the 8-bit output is dithered, which hides banding.
    pub fn dither(self, is_on: bool) -> Self {
        Self(SettingsOverride { dither: Some(is_on), ..self.0 })
    }

    pub(crate) fn resolve(&self) -> Result<SettingsOverride> {
        check::number("an exposure", self.0.exposure.unwrap_or(0.0), EXPOSURE)?;
        check::number("a glow", self.0.bloom.unwrap_or(0.0), 0.0..=1.0)?;
        Ok(self.0.clone())
    }
}
