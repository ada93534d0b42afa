//! Exposure, bloom, tone mapping and colour grading.

use tandem_world::settings::{Settings, Tone};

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
pub struct Film(pub(crate) Settings);

/// A colour grading look-up table from a `.cube` file, for [`Film::lut`].
#[derive(Clone, Debug)]
pub struct Lut(tandem_tiles::Lut);

#[cfg(feature = "formats")]
impl Lut {
    /// Loads a `.cube` file that holds a 3D LUT, a 1D LUT, or both. Requires the Cargo feature `formats`.
    pub fn load(path: impl AsRef<std::path::Path>) -> crate::Result<Self> {
        tandem_formats::lut::load(path.as_ref()).map(Self).map_err(crate::Error::file)
    }
}

impl Film {
    /// Creates a film with every setting unset.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the exposure in stops, from −60 to 60. Each stop doubles the brightness.
    pub fn exposure(self, stops: f32) -> Self {
        Self(Settings { exposure: Some(stops), ..self.0 })
    }

    /// Sets whether the image is first scaled to middle grey, adapting over about ten frames.
    /// [`exposure`](Self::exposure) applies on top of that.
    pub fn auto_exposure(self, is_on: bool) -> Self {
        Self(Settings { auto_exposure: Some(is_on), ..self.0 })
    }

    /// Sets the bloom strength: the fraction of the light that is spread out, from 0 to 1.
    pub fn glow(self, fraction: f32) -> Self {
        Self(Settings { bloom: Some(fraction), ..self.0 })
    }

    /// Sets the tone mapping curve.
    pub fn tone(self, tone: Tone) -> Self {
        Self(Settings { tone: Some(tone), ..self.0 })
    }

    /// Sets a colour grade, which is applied to the sRGB colours after tone mapping.
    pub fn lut(self, lut: &Lut) -> Self {
        Self(Settings { lut: Some(lut.0.clone()), ..self.0 })
    }

    /// Sets whether the 8-bit output is dithered, which hides banding.
    pub fn dither(self, is_on: bool) -> Self {
        Self(Settings { dither: Some(is_on), ..self.0 })
    }
}
