//! Offline rendering: still images and sequences, rendered to completion.

#[cfg(feature = "formats")]
mod files;
#[cfg(feature = "formats")]
mod merge;
#[cfg(feature = "formats")]
mod part;
#[cfg(feature = "formats")]
mod part_film;
mod passes;
mod picture;
#[cfg(feature = "formats")]
mod save;
mod sequence;

#[cfg(feature = "formats")]
pub use merge::merge_parts;
#[cfg(feature = "formats")]
pub(crate) use part::is_part;
pub use picture::{Layer, Picture};
pub use sequence::Sequence;
#[cfg(feature = "formats")]
pub use sequence::UnfinishedPicture;
#[cfg(feature = "formats")]
pub(crate) use {merge::merge, passes::plan as plan_passes};

use crate::check;
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::monitor::Monitor;
use crate::options::Options;
use crate::scene::Scene;
use passes::PassNames;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tandem_renderer::{OfflineOptions, Oidn, Outputs};
use tandem_world::World;
use tandem_world::settings::{self, Settings};

/// Settings for rendering a finished [`Picture`], however long that takes. With the same settings, it has the same
/// bytes as `tandem --screenshot`.
///
/// It stops at the frame's [`samples`](Frame::samples), at a [`time`](Self::time) limit or at a [`noise`](Self::noise)
/// level, whichever comes first. With none of them, it stops at the scene file's `spp`, or else at 64. An image that is
/// too large for memory is rendered in bands. A [`Monitor`] gets its progress, and can cancel it.
///
/// ```
/// # use tandem::*;
/// # std::env::set_current_dir("..").unwrap();
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path();
/// let mut scene = Scene::load("scenes/dusk.ron")?;
/// let still = Still::new(Frame::new([64, 36]).samples(16).denoise(true)).layers(&[Layer::Depth]);
/// let picture = still.render(&mut scene, Options::new())?;
/// picture.save(folder.join("dusk.png"))?;
/// picture.save(folder.join("dusk.exr"))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Still {
    frame: Frame,
    time_limit: Option<Duration>,
    batch_samples: Option<u32>,
    layers: Vec<Layer>,
    may_use_oidn: bool,
    pub(crate) finishes_first_sample: bool,
    #[cfg(feature = "formats")]
    files: files::FileOptions,
}

impl Still {
    /// Takes the size, samples, seed, effects and film from `frame`. Its settings for interactive use, such as
    /// [`target_fps`](Frame::target_fps) and [`with_depth`](Frame::with_depth), do not apply.
    pub fn new(frame: Frame) -> Self {
        Self {
            frame,
            time_limit: None,
            batch_samples: None,
            layers: Vec::new(),
            may_use_oidn: true,
            finishes_first_sample: false,
            #[cfg(feature = "formats")]
            files: files::FileOptions::default(),
        }
    }

    /// Stops each picture after tracing for about this long, but not before its first sample.
    pub fn time(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Turns on adaptive sampling: each tile stops once its noise is this fraction of display white, from 0.00001 to 1.
    /// Unless the frame or the scene sets a sample count, no tile gets more than 4,096.
    pub fn noise(mut self, fraction: f32) -> Self {
        self.frame.settings.noise = Some(fraction);
        self
    }

    /// Turns on motion blur: the shutter opens at each picture's time, for this many seconds of the scene's animation.
    /// The default is the scene file's, or else 0.
    pub fn shutter(mut self, seconds: f64) -> Self {
        self.frame.settings.shutter = Some(seconds);
        self
    }

    /// Sets the frames per second of a [`sequence`](Self::sequence). The default is the scene file's, or else 24.
    pub fn fps(mut self, frames_per_second: f64) -> Self {
        self.frame.settings.fps = Some(frames_per_second);
        self
    }

    /// Also renders these AOVs.
    pub fn layers(self, layers: &[Layer]) -> Self {
        Self { layers: layers.into(), ..self }
    }

    /// Sets whether [`Frame::denoise`] uses Intel Open Image Denoise where that is installed, or where the environment
    /// variable `TANDEM_OIDN` names it. Otherwise it uses the built-in denoiser. The default is `true`.
    pub fn open_image_denoise(self, may_use: bool) -> Self {
        Self { may_use_oidn: may_use, ..self }
    }

    /// Sets the samples per pixel in each batch, after which progress is reported. The default suits the devices.
    pub fn batch_samples(self, samples: u32) -> Self {
        Self { batch_samples: Some(samples), ..self }
    }

    /// Renders the scene at its current [`time`](Scene::time), and blocks until that is done.
    ///
    /// If it is cancelled, or loses its last device, the picture has the samples so far and
    /// [`Picture::interruption`] says why. If there are none, that is the error.
    pub fn render(&self, scene: &mut Scene, options: Options) -> Result<Picture> {
        self.sequence(scene, options, 0..1)?.render_frame(0)?.finish()
    }

    /// Opens the devices and builds the scene's BVHs, ready to render these frames of its animation. Frame `n` is at
    /// `n / fps` seconds after the scene's current time.
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let folder = folder.path();
    /// let mut scene = Scene::load("scenes/carnival.ron")?;
    /// let still = Still::new(Frame::new([32, 18]).samples(4)).fps(24.0).shutter(1.0 / 48.0);
    /// for (number, picture) in still.sequence(&mut scene, Options::new(), 0..3)?.enumerate() {
    ///     picture?.save(folder.join(format!("frame-{number}.png")))?;
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sequence<'a>(&self, scene: &'a mut Scene, options: Options, frames: Range<u32>) -> Result<Sequence<'a>> {
        Sequence::new(self, scene, &options, frames)
    }

    /// Validates the settings, and layers them over the scene's.
    fn resolve(&self, world: &World, monitor: &Monitor) -> Result<(OfflineOptions, Arc<PassNames>)> {
        let scene = &world.settings;
        if let Some(samples) = self.batch_samples {
            check::count("a number of samples", samples, settings::SPP)?;
        }
        let mut settings = self.frame.layered(scene)?;
        // A time limit lifts the scene's sample count, but not the caller's.
        let unlimited = self.time_limit.map(|_| *settings::SPP.end());
        settings.spp = self.frame.samples.or(unlimited).or(settings.spp);

        let outputs = Outputs { display: true, aovs: picture::required_aovs(&self.layers) };
        let is_part = cfg_select! {
            feature = "formats" => { self.files.is_part() }
            _ => { false }
        };
        #[cfg(feature = "formats")]
        let outputs = self.files.restrict(outputs, &self.layers, &settings, monitor)?;
        let (compositing, names) = passes::plan(&self.layers, world, &settings)?;
        #[cfg(feature = "formats")]
        let compositing = tandem_renderer::Compositing { tone_maps_later: self.files.tone_maps_later(), ..compositing };

        // A part is denoised when it is merged, and must not depend on what is installed on this machine.
        let denoiser = if self.may_use_oidn && !is_part { find_denoiser(&settings, monitor)? } else { None };
        let expects_oidn = denoiser.is_some() || (is_part && self.may_use_oidn);
        if settings.denoise() && !expects_oidn {
            // Without outlier rejection, the built-in denoiser would smear each firefly into a blotch.
            settings.outlier_rejection =
                self.frame.settings.outlier_rejection.or(scene.outlier_rejection).or(Some(true));
        }
        let options = OfflineOptions {
            settings,
            seed: self.frame.seed,
            outputs,
            compositing,
            time_limit: self.time_limit,
            batch_samples: self.batch_samples,
            denoiser,
            finishes_first_sample: self.finishes_first_sample,
            stop: monitor.stop.clone(),
        };
        Ok((options, names))
    }
}

/// Returns Open Image Denoise, if the settings denoise and it is installed.
fn find_denoiser(settings: &Settings, monitor: &Monitor) -> Result<Option<Oidn>> {
    if !settings.denoise() {
        return Ok(None);
    }
    let denoiser = Oidn::find().map_err(Error::invalid)?;
    monitor.note(match denoiser {
        Some(_) => "denoising with Open Image Denoise",
        None => Oidn::ADVICE,
    });
    Ok(denoiser)
}
