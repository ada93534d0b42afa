//! Per-frame render settings.

use crate::check;
use crate::error::{Error, Result};
use crate::film::Film;
use std::time::Duration;
use tandem_renderer::{AovSet, FramePacing};
use tandem_world::limits;
use tandem_world::settings::{self, Filter, Mode, Settings};

/// The settings for rendering one frame. While these and the scene stay the same, successive frames accumulate samples
/// into the same image.
///
/// ```
/// # use tandem::*;
/// let for_a_game = Frame::new([1280, 720]).target_fps(60.0).bounces(4).real_time(true);
/// let for_a_slow_machine = for_a_game.clone().mode(Mode::Cached).denoise(false);
/// let after_a_teleport = for_a_game.clone().cut();
/// let for_a_poster = Frame::new([3840, 2160]).samples(1024).seed(7);
/// let with_no_pause = Frame::new([1280, 720]).guiding(false);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Frame {
    pub(crate) settings: Settings,
    pub(crate) samples: Option<u32>,
    pub(crate) seed: u64,
    max_samples: u32,
    target_fps: Option<f32>,
    film: Film,
    pub(crate) aovs: AovSet,
    pub(crate) is_cut: bool,
}

impl Frame {
    /// Creates a frame of this width and height, with one sample per pixel.
    pub fn new(size: [u32; 2]) -> Self {
        Self::from_settings(Settings { size: Some(size), ..Settings::default() })
    }

    pub(crate) fn from_settings(settings: Settings) -> Self {
        Self {
            settings,
            samples: None,
            seed: 0,
            max_samples: limits::SPP,
            target_fps: None,
            film: Film::new(),
            aovs: AovSet::default(),
            is_cut: false,
        }
    }

    /// Sets the samples per pixel that each frame adds. With a [`target_fps`](Self::target_fps), the count then stays
    /// fixed and the resolution adapts instead. For a [`Still`](crate::Still), it is the count of the finished picture.
    pub fn samples(self, samples: u32) -> Self {
        Self { samples: Some(samples), ..self }
    }

    /// Sets the samples per pixel at which a still image is finished. Further frames of it trace nothing. The default
    /// is 16,777,216.
    pub fn max_samples(self, max_samples: u32) -> Self {
        Self { max_samples, ..self }
    }

    /// Holds this frame rate by lowering, in order, the samples per pixel, the resolution (down to a sixth), and the
    /// fraction of paths that continue past their first hit. A still view is rendered again at full size, spread over
    /// several frames.
    pub fn target_fps(self, frames_per_second: f32) -> Self {
        Self { target_fps: Some(frames_per_second), ..self }
    }

    /// Sets the max number of scattering events on a path: 0 shows only emitters and the sky, and 1 is direct light.
    /// The default is the scene file's, or else 8 and up to 32 more on glass.
    pub fn bounces(self, bounces: u32) -> Self {
        Self { settings: Settings { bounces: Some(bounces), ..self.settings }, ..self }
    }

    /// Sets the max number of diffuse reflections on a path, from 1 for direct light to 255. By default only
    /// [`Self::bounces`] limits them.
    pub fn diffuse_bounces(self, bounces: u32) -> Self {
        Self { settings: Settings { diffuse_bounces: Some(bounces), ..self.settings }, ..self }
    }

    /// Sets the max number of scattering events in volumes on a path, from 1 for single scattering to the default of 1,024.
    pub fn volume_bounces(self, bounces: u32) -> Self {
        Self { settings: Settings { volume_bounces: Some(bounces), ..self.settings }, ..self }
    }

    /// Sets whether light is transported as in pbrt and Mitsuba, so that pictures can be compared with theirs: rough
    /// surfaces scatter only once and so lose energy, coarse meshes show the shadow terminator, and no light of no
    /// size gets through solid glass or off a mirror.
    pub fn textbook(self, is_on: bool) -> Self {
        Self { settings: Settings { textbook: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets the random seed. Without a target frame rate, the same seed gives the same image.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets whether a still image, or a frame of 32 samples or more, may use path guiding, which reduces noise indoors.
    /// The default is the scene file's, or else `true`.
    ///
    /// The guiding field is trained once. Without a target frame rate, one frame waits for the training.
    pub fn guiding(self, is_guided: bool) -> Self {
        Self { settings: Settings { guiding: Some(is_guided), ..self.settings }, ..self }
    }

    /// Marks a camera cut: this frame discards all history from earlier frames, including the estimate of their cost.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    /// Also renders [`Output::depth`](crate::Output::depth), which costs one ray per pixel. Only
    /// [`Renderer::start`](crate::Renderer::start) needs this: [`Renderer::render`](crate::Renderer::render) infers it
    /// from its output.
    ///
    /// Requesting a buffer that a still image was started without restarts its accumulation.
    pub fn with_depth(self) -> Self {
        Self { aovs: AovSet { depth: true, ..self.aovs }, ..self }
    }

    /// Also keeps [`Output::radiance`](crate::Output::radiance). Only [`Renderer::start`](crate::Renderer::start) needs
    /// this.
    pub fn with_radiance(self) -> Self {
        Self { aovs: AovSet { radiance: true, ..self.aovs }, ..self }
    }

    /// Also keeps [`Output::albedo`](crate::Output::albedo) and [`Output::normal`](crate::Output::normal). Only
    /// [`Renderer::start`](crate::Renderer::start) needs this.
    pub fn with_surfaces(self) -> Self {
        Self { aovs: AovSet { gbuffer: true, ..self.aovs }, ..self }
    }

    /// Validates the settings, and fills in those that are unset from the real-time preset and then the scene.
    pub(crate) fn layered(&self, scene: &Settings) -> Result<Settings> {
        if let Some(samples) = self.samples {
            check::count("a number of samples", samples, settings::SPP)?;
        }
        let own = self.film.0.clone().over(&self.settings);
        own.validate().map_err(Error::invalid)?;
        Ok(own.over_scene(scene))
    }

    pub(crate) fn pacing(&self, settings: &Settings) -> Result<FramePacing> {
        let check_fps =
            |fps| check::number("a frame rate", fps, *limits::FPS.start() as f32..=*limits::FPS.end() as f32);
        Ok(FramePacing {
            budget: self.target_fps.map(check_fps).transpose()?.map(|fps| Duration::from_secs_f64(1.0 / fps)),
            samples: self.samples,
            max_samples: check::count("a number of samples", self.max_samples, settings::SPP)?,
            max_time: None,
            is_guided: settings.guiding(),
            is_interruptible: false,
        })
    }
}

/// # Image quality and effects
///
/// Settings that are left unset come from the scene file, or else are off.
impl Frame {
    /// Turns on or off the preset that the `tandem` window uses to make few samples look good:
    /// [`denoise`](Self::denoise), [`mipmaps`](Self::mipmaps), [`caustic_blur`](Self::caustic_blur),
    /// [`outlier_rejection`](Self::outlier_rejection), [`resampling`](Self::resampling) and [`Film::dither`]. Each of
    /// those can still be overridden.
    pub fn real_time(self, is_on: bool) -> Self {
        Self { settings: Settings { real_time: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether to denoise, with temporal accumulation and an à-trous filter (SVGF). The denoiser also upscales a
    /// frame that was rendered smaller to hold the frame rate. It fades out as a still image goes from 32 to 512
    /// samples per pixel.
    pub fn denoise(self, is_on: bool) -> Self {
        Self { settings: Settings { denoise: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether textures are mip-mapped, with the level chosen by each ray's footprint.
    pub fn mipmaps(self, is_on: bool) -> Self {
        Self { settings: Settings { mipmaps: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether mirrors and glass are roughened for light on its way to a diffuse surface (path regularisation).
    /// This blurs caustics, and makes them less noisy.
    pub fn caustic_blur(self, is_on: bool) -> Self {
        Self { settings: Settings { caustic_blur: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether to suppress fireflies, by dimming samples that are far brighter than the rest of their pixel's.
    pub fn outlier_rejection(self, is_on: bool) -> Self {
        Self { settings: Settings { outlier_rejection: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether to choose among many lights by reusing the last frame's samples (ReSTIR DI), while the view or the
    /// scene moves. The denoiser does better without it, so [`real_time`](Self::real_time) turns it on only if
    /// denoising is off.
    pub fn resampling(self, is_on: bool) -> Self {
        Self { settings: Settings { restir: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether samples are splatted as discs, which smooths noise and depth of field at low sample counts.
    pub fn discs(self, is_on: bool) -> Self {
        Self { settings: Settings { splatting: Some(is_on), ..self.settings }, ..self }
    }

    /// Sets whether the background is transparent: the sky is left out, and shadow catchers show only their shadows.
    /// [`Output::rgba`](crate::Output::rgba) receives the alpha.
    pub fn transparent(self, is_on: bool) -> Self {
        Self { settings: Settings { transparent: Some(is_on), ..self.settings }, ..self }
    }

    /// Multiplies the opacity of those shadows by this factor, from 0 to 4.
    pub fn shadow_strength(self, factor: f32) -> Self {
        Self { settings: Settings { shadow_strength: Some(factor), ..self.settings }, ..self }
    }

    /// Fades those shadows out towards each edge of the frame, over this fraction of its width and height, from 0 to 0.5.
    pub fn shadow_fade(self, fraction: f32) -> Self {
        Self { settings: Settings { shadow_fade: Some(fraction), ..self.settings }, ..self }
    }

    /// Shows this radiance behind the subject, in place of the sky. The sky still lights the scene, and shows in reflections.
    pub fn background(self, color: [f32; 3]) -> Self {
        Self { settings: Settings { background: Some(color), ..self.settings }, ..self }
    }

    /// Blurs the sky behind the subject over this angle, from 0 to 90 degrees. Its light and its reflections stay sharp.
    pub fn background_blur(self, degrees: f32) -> Self {
        Self { settings: Settings { background_blur: Some(degrees), ..self.settings }, ..self }
    }

    /// Sets whether small lights cast caustics through glass and off mirrors, by photons that the CPU traces. The default
    /// is the scene file's, or else `true`.
    pub fn caustics(self, is_on: bool) -> Self {
        Self { settings: Settings { caustics: Some(is_on), ..self.settings }, ..self }
    }

    /// Selects the integrator. See [`Mode`].
    pub fn mode(self, mode: Mode) -> Self {
        Self { settings: Settings { mode: Some(mode), ..self.settings }, ..self }
    }

    /// Selects the pixel filter. See [`Filter`].
    pub fn filter(self, filter: Filter) -> Self {
        Self { settings: Settings { filter: Some(filter), ..self.settings }, ..self }
    }

    /// Sets the exposure, bloom, tone mapping and colour grading. See [`Film`].
    pub fn film(self, film: Film) -> Self {
        Self { film, ..self }
    }
}
