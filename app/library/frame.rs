use super::check;
use crate::{Film, Result};
use std::time::Duration;
use tandem_kernels::frame as kernel;
use tandem_renderer::{AovSet, FramePacing};
use tandem_world::settings::{PostSettings, SettingsOverride};
use tandem_world::{World, limits};

/// What to draw of a scene. While neither this nor the scene changes, each frame adds samples to the same picture.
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
    size: [u32; 2],
    samples: Option<u32>,
    max_samples: u32,
    target_fps: Option<f32>,
    bounces: Option<u32>,
    seed: u64,
    is_guided: Option<bool>,
    overrides: SettingsOverride,
    real_time: Option<bool>,
    film: Film,
    pub(crate) aovs: AovSet,
    pub(crate) is_cut: bool,
}

/// How the light at matte surfaces is found. All but the first trade truth for speed. See [`Frame`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mode {
    /// Path tracing.
    Paths,
    /// White light from all round, which only what is within this distance holds back. With 0, the scene's size decides.
    Occlusion(f32),
    /// Direct light, with sharp reflection and refraction.
    Whitted,
    /// Direct light, and the rest interpolated between a few thousand points.
    Cached,
}

/// How a pixel's samples are spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// Evenly over the pixel: the default.
    Box,
    /// Over three pixels each way, for smoother edges.
    BlackmanHarris,
}

impl Frame {
    /// Of this width and height, with one sample for each pixel.
    pub fn new(size: [u32; 2]) -> Self {
        let (max_samples, aovs) = (limits::SPP, AovSet::default());
        Self {
            size,
            samples: None,
            max_samples,
            target_fps: None,
            bounces: None,
            seed: 0,
            is_guided: None,
            overrides: SettingsOverride::default(),
            real_time: None,
            film: Film::new(),
            aovs,
            is_cut: false,
        }
    }

    /// The samples that each frame gives each pixel. With a target, they then stay fixed and only the resolution gives.
    pub fn samples(self, samples: u32) -> Self {
        Self { samples: Some(samples), ..self }
    }

    /// A still picture is finished at this many, and further frames of it trace nothing. The default is 16,777,216.
    pub fn max_samples(self, max_samples: u32) -> Self {
        Self { max_samples, ..self }
    }

    /// Holds this rate by adapting the samples per pixel, then the resolution down to a sixth, and last the share of
    /// paths that bounce. A still view is redrawn at full size, a slice in each frame.
    pub fn target_fps(self, frames_per_second: f32) -> Self {
        Self { target_fps: Some(frames_per_second), ..self }
    }

    /// Scattering events on a path: 0 shows only emitters and the sky, and 1 is direct light. The default is that of
    /// the scene's file, or else 8.
    pub fn bounces(self, bounces: u32) -> Self {
        Self { bounces: Some(bounces), ..self }
    }

    /// Of the random numbers. Without a target, the same seed gives the same picture.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether a still picture, or a frame of 32 samples or more, may learn where its light comes from, which indoors
    /// leaves less noise. That is done once, on the CPU; without a target, one frame waits for it. The default is that
    /// of the scene's file, or else `true`.
    pub fn guiding(self, is_guided: bool) -> Self {
        Self { is_guided: Some(is_guided), ..self }
    }

    /// Marks a camera cut: nothing that was learnt from the frames before, such as their cost, is trusted for this one.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    /// Also draws [`Output::depth`](crate::Output::depth), which costs a ray for each pixel. Only
    /// [`Renderer::start`](crate::Renderer::start) needs to be told.
    ///
    /// A still picture that was begun without a layer starts again when it is asked for.
    pub fn with_depth(self) -> Self {
        Self { aovs: AovSet { depth: true, ..self.aovs }, ..self }
    }

    /// Also keeps [`Output::radiance`](crate::Output::radiance). Only [`Renderer::start`](crate::Renderer::start)
    /// needs to be told.
    pub fn with_radiance(self) -> Self {
        Self { aovs: AovSet { radiance: true, ..self.aovs }, ..self }
    }

    /// Also keeps [`Output::albedo`](crate::Output::albedo) and [`Output::normal`](crate::Output::normal). Only
    /// [`Renderer::start`](crate::Renderer::start) needs to be told.
    pub fn with_surfaces(self) -> Self {
        Self { aovs: AovSet { gbuffer: true, ..self.aovs }, ..self }
    }

    pub(crate) fn resolve(&self, world: &mut World) -> Result<(kernel::Frame, PostSettings, FramePacing)> {
        check::size(self.size)?;
        let check_samples = |count| check::count("a number of samples", count, 1..=limits::SPP);
        let check_fps =
            |fps| check::number("a frame rate", fps, *limits::FPS.start() as f32..=*limits::FPS.end() as f32);
        let pacing = FramePacing {
            budget: self.target_fps.map(check_fps).transpose()?.map(|fps| Duration::from_secs_f64(1.0 / fps)),
            samples: self.samples.map(check_samples).transpose()?,
            max_samples: check_samples(self.max_samples)?,
            max_time: None,
            is_guided: self.is_guided.unwrap_or(world.settings.uses_guiding),
        };
        let bounces = check::count("the bounces", self.bounces.unwrap_or(world.settings.bounces), 0..=limits::BOUNCES)?;
        if let Some(kernel::Mode::Occlusion(distance)) = self.overrides.mode {
            check::number("an occlusion's reach", distance, check::NON_NEGATIVE)?;
        }
        let preset = self.real_time.map(SettingsOverride::real_time).unwrap_or_default();
        let settings = self.film.resolve()?.over(&self.overrides).over(&preset).over(&world.overrides);
        let mut frame = kernel::Frame::new(world.rebase_for_view(world.view(self.size)), self.size, bounces, self.seed);
        let post_settings = world.apply_overrides(&settings, &mut frame);
        Ok((frame, post_settings, pacing))
    }
}

/// # The look
///
/// What a frame leaves open is as the scene's file says, or else off.
impl Frame {
    /// Turns on what the window does to make few samples look good: the next five, and dither. They may still be set
    /// one by one.
    pub fn real_time(self, is_on: bool) -> Self {
        Self { real_time: Some(is_on), ..self }
    }

    /// Removes noise with the help of the frames before, and scales up a frame that was drawn small to be on time. It
    /// fades out as a still picture goes from 32 samples to 512.
    pub fn denoise(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { denoise: Some(is_on), ..self.overrides }, ..self }
    }

    /// Reads textures at the size that suits each ray.
    pub fn mipmaps(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { mipmaps: Some(is_on), ..self.overrides }, ..self }
    }

    /// Makes mirrors and glass rough for light that is on its way to a matte surface.
    pub fn caustic_blur(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { caustic_blur: Some(is_on), ..self.overrides }, ..self }
    }

    /// Dims samples that are far brighter than their pixel's others.
    pub fn outlier_rejection(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { outlier_rejection: Some(is_on), ..self.overrides }, ..self }
    }

    /// While the view or the scene moves, picks among many lights with the help of the last frame. The denoiser does
    /// better without, so `real_time` turns it on only if that is off.
    pub fn resampling(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { restir: Some(is_on), ..self.overrides }, ..self }
    }

    /// Draws samples as discs, which smooths noise and depth of field.
    pub fn discs(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { splatting: Some(is_on), ..self.overrides }, ..self }
    }

    /// Leaves out the sky, and of shadow catchers all but the shadows. [`Output::rgba`](crate::Output::rgba) has the alpha.
    pub fn transparent(self, is_on: bool) -> Self {
        Self { overrides: SettingsOverride { transparent: Some(is_on), ..self.overrides }, ..self }
    }

    /// See [`Mode`].
    pub fn mode(self, mode: Mode) -> Self {
        let mode = match mode {
            Mode::Paths => kernel::Mode::Paths,
            Mode::Occlusion(distance) => kernel::Mode::Occlusion(distance),
            Mode::Whitted => kernel::Mode::Whitted,
            Mode::Cached => kernel::Mode::Cached,
        };
        Self { overrides: SettingsOverride { mode: Some(mode), ..self.overrides }, ..self }
    }

    /// See [`Filter`].
    pub fn filter(self, filter: Filter) -> Self {
        let filter = if filter == Filter::Box { kernel::PixelFilter::Box } else { kernel::PixelFilter::BlackmanHarris };
        Self { overrides: SettingsOverride { filter: Some(filter), ..self.overrides }, ..self }
    }

    /// See [`Film`].
    pub fn film(self, film: Film) -> Self {
        Self { film, ..self }
    }
}
