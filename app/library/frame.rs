use super::check;
use crate::Result;
use std::time::Duration;
use tandem_renderer::{Layers, Pace};
use tandem_world::{World, limits};

/// What to draw of a scene. While neither this nor the scene changes, each frame adds samples to the same picture.
///
/// ```
/// # use tandem::*;
/// let for_a_game = Frame::new([1280, 720]).target_fps(60.0).bounces(4);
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
    pub(crate) layers: Layers,
    pub(crate) is_cut: bool,
}

impl Frame {
    /// Of this width and height, with one sample for each pixel.
    pub fn new(size: [u32; 2]) -> Self {
        let (max_samples, layers) = (limits::SPP, Layers::default());
        Self {
            size,
            samples: None,
            max_samples,
            target_fps: None,
            bounces: None,
            seed: 0,
            is_guided: None,
            layers,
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
        Self { layers: Layers { depth: true, ..self.layers }, ..self }
    }

    /// Also keeps [`Output::radiance`](crate::Output::radiance). Only [`Renderer::start`](crate::Renderer::start)
    /// needs to be told.
    pub fn with_radiance(self) -> Self {
        Self { layers: Layers { radiance: true, ..self.layers }, ..self }
    }

    pub(crate) fn resolve(&self, world: &World) -> Result<(tandem_kernels::frame::Frame, Pace)> {
        check::size(self.size)?;
        let samples = |count| check::count("a number of samples", count, 1..=limits::SPP);
        let rate = |fps| check::number("a frame rate", fps, *limits::FPS.start() as f32..=*limits::FPS.end() as f32);
        let pace = Pace {
            budget: self.target_fps.map(rate).transpose()?.map(|fps| Duration::from_secs_f64(1.0 / fps)),
            samples: self.samples.map(samples).transpose()?,
            most_samples: samples(self.max_samples)?,
            most_time: None,
            is_guided: self.is_guided.unwrap_or(world.settings.is_guided),
        };
        let bounces = check::count("the bounces", self.bounces.unwrap_or(world.settings.bounces), 0..=limits::BOUNCES)?;
        Ok((tandem_kernels::frame::Frame::new(world.view(self.size).camera(), self.size, bounces, self.seed), pace))
    }
}
