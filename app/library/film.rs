use super::check;
use crate::{Error, Result};
use std::path::Path;
use tandem_kernels::tonemap::ToneCurve;
use tandem_world::settings::{EXPOSURE, SettingsOverride};

/// How radiance becomes a display's colours. What it leaves open is as the scene's file says.
///
/// ```
/// # use tandem::*;
/// let warm = Lut::load("scenes/gallery/data/warm.cube")?;
/// let film = Film::new().auto_exposure(true).exposure(-0.5).glow(0.05).tone(Tone::Agx).lut(&warm);
/// let frame = Frame::new([1280, 720]).film(film);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Film(SettingsOverride);

/// A curve for [`Film::tone`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tone {
    /// The default: colours stay as they are, and only highlights roll off.
    Neutral,
    /// Wide in range; bright colours fade to white.
    Agx,
    /// High in contrast.
    Aces,
    /// Cut off at 1.
    Srgb,
}

/// A colour grade, from a `.cube` file. See [`Film`].
#[derive(Clone, Debug)]
pub struct Lut(tandem_tiles::Lut);

impl Lut {
    /// Reads a cube, a curve for each channel, or both.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        tandem_world::lut::load(path.as_ref()).map(Self).map_err(Error::file)
    }
}

impl Film {
    /// With everything left open.
    pub fn new() -> Self {
        Self::default()
    }

    /// Brightens the picture by so many stops.
    pub fn exposure(self, stops: f32) -> Self {
        Self(SettingsOverride { exposure: Some(stops), ..self.0 })
    }

    /// First brings it to middle grey, over some ten frames.
    pub fn auto_exposure(self, is_on: bool) -> Self {
        Self(SettingsOverride { auto_exposure: Some(is_on), ..self.0 })
    }

    /// Spreads this share of the light, from 0 to 1.
    pub fn glow(self, fraction: f32) -> Self {
        Self(SettingsOverride { bloom: Some(fraction), ..self.0 })
    }

    /// The curve from radiance to the display's range.
    pub fn tone(self, tone: Tone) -> Self {
        let curve = match tone {
            Tone::Neutral => ToneCurve::Neutral,
            Tone::Agx => ToneCurve::Agx,
            Tone::Aces => ToneCurve::Aces,
            Tone::Srgb => ToneCurve::Srgb,
        };
        Self(SettingsOverride { tone: Some(curve), ..self.0 })
    }

    /// Grades the sRGB colours that the curve gives.
    pub fn lut(self, lut: &Lut) -> Self {
        Self(SettingsOverride { lut: Some(lut.0.clone()), ..self.0 })
    }

    /// Hides the steps of 8-bit colour.
    pub fn dither(self, is_on: bool) -> Self {
        Self(SettingsOverride { dither: Some(is_on), ..self.0 })
    }

    pub(crate) fn resolve(&self) -> Result<SettingsOverride> {
        check::number("an exposure", self.0.exposure.unwrap_or(0.0), EXPOSURE)?;
        check::number("a glow", self.0.bloom.unwrap_or(0.0), 0.0..=1.0).map(|_| self.0.clone())
    }
}
