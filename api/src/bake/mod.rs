//! Lightmap baking.

mod baker;
mod lightmaps;

pub use baker::Baker;
pub use lightmaps::Lightmaps;

use crate::check;
use crate::{Error, ErrorKind, Options, Result, Scene, Stage};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tandem_lightmap::{self as lightmap, Settings, limits};

/// The fraction of the reported progress that stands for UV unwrapping.
const UNWRAP_PROGRESS: f64 = 0.25;

/// The light that a [`Bake`] stores in its lightmaps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Lighting {
    /// Direct and indirect light.
    #[default]
    Full,
    /// Everything except direct light from points, spots and suns, for an engine that renders those itself.
    Mixed,
    /// Indirect light only.
    Indirect,
    /// Ambient occlusion within this distance. 0 picks a distance from the scene's size.
    Occlusion(f32),
}

/// Settings for baking a scene's lighting into [`Lightmaps`].
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let floor = scene.add_node(Node::quad([4.0, 4.0]))?;
/// scene.set_sky(Sky::uniform([1.0; 3]))?;
/// let baked = Bake::new().size(32).samples(4).run(&mut scene, Options::new(), |_| true)?;
/// let (atlas, corners) = baked.place(floor, 0).unwrap();
/// let [x, y] = corners[0].map(|along| (along * 32.0) as usize);
/// let irradiance = baked.light(atlas).unwrap()[32 * y + x];
/// assert!((irradiance[0] - std::f32::consts::PI).abs() < 0.01);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bake {
    settings: Settings,
    checkpoint: Option<PathBuf>,
    avoids_oidn: bool,
}

impl Bake {
    /// Creates the default settings: full lighting, denoised, in one atlas of 1024×1024 texels, with probes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the width and height of an atlas in texels, from 16 to 8,192.
    pub fn size(self, size: u32) -> Self {
        Self { settings: Settings { size, ..self.settings }, ..self }
    }

    /// Sets the texel density, in texels per unit of length. The bake then uses as many atlases as it needs. The
    /// default is the density that fills one atlas.
    pub fn density(self, density: f32) -> Self {
        Self { settings: Settings { density: Some(density), ..self.settings }, ..self }
    }

    /// Sets the margin around each chart in texels, from 1 (the default) to 16.
    pub fn padding(self, padding: u32) -> Self {
        Self { settings: Settings { padding, ..self.settings }, ..self }
    }

    /// Sets whether models that have a second UV set keep it, instead of being unwrapped.
    pub fn keep_uvs(self, keeps_uvs: bool) -> Self {
        Self { settings: Settings { keeps_uvs, ..self.settings }, ..self }
    }

    /// Sets whether to bake the back of any node that the scene's camera sees from behind. By default only fronts are
    /// baked, except where a room sees a surface from behind.
    pub fn face_camera(self, faces_camera: bool) -> Self {
        Self { settings: Settings { faces_camera, ..self.settings }, ..self }
    }

    /// Selects the light to bake.
    pub fn lighting(self, lighting: Lighting) -> Self {
        let lighting = match lighting {
            Lighting::Full => lightmap::Lighting::Full,
            Lighting::Mixed => lightmap::Lighting::Mixed,
            Lighting::Indirect => lightmap::Lighting::Indirect,
            Lighting::Occlusion(distance) => lightmap::Lighting::Occlusion(distance),
        };
        Self { settings: Settings { lighting, ..self.settings }, ..self }
    }

    /// Sets whether to bake the [`directions`](Lightmaps::directions) too, for use with normal maps.
    pub fn directional(self, is_directional: bool) -> Self {
        Self { settings: Settings { is_directional, ..self.settings }, ..self }
    }

    /// Sets whether to make a fast, rough bake, which interpolates the indirect light and packs the charts less
    /// tightly.
    pub fn preview(self, is_preview: bool) -> Self {
        Self { settings: Settings { is_preview, ..self.settings }, ..self }
    }

    /// Sets whether the lightmaps are denoised. The default is `true`.
    pub fn denoise(self, denoises: bool) -> Self {
        Self { settings: Settings { denoises, ..self.settings }, ..self }
    }

    /// Sets whether [`denoise`](Self::denoise) uses Intel Open Image Denoise where that is found, as
    /// [`Still::open_image_denoise`](crate::Still::open_image_denoise) does. The default is `true`.
    pub fn open_image_denoise(self, may_use: bool) -> Self {
        Self { avoids_oidn: !may_use, ..self }
    }

    /// Sets whether to bake reflection probes and a grid of irradiance probes, which [`Lightmaps::save`] writes. The
    /// default is `true`. Ambient occlusion has none.
    pub fn probes(self, has_probes: bool) -> Self {
        Self { settings: Settings { has_probes, ..self.settings }, ..self }
    }

    /// Sets the distance between irradiance probes. The default gives about one for 512 texels of an atlas.
    pub fn probe_spacing(self, spacing: f32) -> Self {
        Self { settings: Settings { probe_spacing: Some(spacing), ..self.settings }, ..self }
    }

    /// Sets the max number of reflection probes, up to 256. The default is 8.
    pub fn reflection_probes(self, reflection_probes: u32) -> Self {
        Self { settings: Settings { reflection_probes, ..self.settings }, ..self }
    }

    /// Stops the bake at this many samples per texel. With neither this nor a [`time`](Self::time), it takes from 32 to
    /// 256, as its noise needs.
    pub fn samples(self, samples: u32) -> Self {
        Self { settings: Settings { samples: Some(samples), ..self.settings }, ..self }
    }

    /// Stops the bake after tracing for this long.
    pub fn time(self, time: Duration) -> Self {
        Self { settings: Settings { time: Some(time), ..self.settings }, ..self }
    }

    /// Sets the max number of scattering events on a path, counting the one at the texel, so 1 is direct light. The
    /// default is the scene's.
    pub fn bounces(self, bounces: u32) -> Self {
        Self { settings: Settings { bounces: Some(bounces), ..self.settings }, ..self }
    }

    /// Sets the random seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { settings: Settings { seed, ..self.settings }, ..self }
    }

    /// Sets whether the bake may use path guiding, unless the scene file turns that off. The default is `true`.
    pub fn guiding(self, is_guided: bool) -> Self {
        Self { settings: Settings { is_guided, ..self.settings }, ..self }
    }

    /// Saves the bake's state to this file, and resumes from it if it exists, as
    /// [`Still::checkpoint`](crate::Still::checkpoint) does. A [`preview`](Self::preview) cannot have one.
    pub fn checkpoint(self, path: impl AsRef<Path>) -> Self {
        Self { checkpoint: Some(path.as_ref().into()), ..self }
    }

    fn validate(&self) -> Result<()> {
        let Settings { size, density, padding, samples, bounces, lighting, .. } = self.settings;
        if self.settings.is_preview && self.checkpoint.is_some() {
            return Err(Error::invalid("a preview cannot have a checkpoint"));
        }
        check::count("the size of an atlas", size, limits::SIZE)?;
        check::count("the padding", padding, limits::PADDING)?;
        check::count("the number of samples", samples.unwrap_or(1), 1..=tandem_world::limits::SPP)?;
        check::count("the number of bounces", bounces.unwrap_or(1), 1..=tandem_world::limits::BOUNCES)?;
        check::numbers("the density", density.as_slice(), limits::DENSITY)?;
        check::numbers("the spacing of the probes", self.settings.probe_spacing.as_slice(), limits::PROBE_SPACING)?;
        check::count("the number of reflection probes", self.settings.reflection_probes, limits::REFLECTION_PROBES)?;
        let lightmap::Lighting::Occlusion(distance) = lighting else { return Ok(()) };
        check::numbers("the reach", &[distance], check::NON_NEGATIVE)
    }

    /// Bakes the scene in its current state, and blocks until that is done.
    ///
    /// `progress` is called, from any thread, with the fraction that is complete, and returns whether to continue. If
    /// it returns `false`, the result has the samples so far; if there are none, the bake fails with
    /// [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    pub fn run(&self, scene: &mut Scene, options: Options, progress: impl Fn(f64) -> bool + Sync) -> Result<Lightmaps> {
        let on_progress = |stage, fraction| match stage {
            Stage::Unwrapping => progress(UNWRAP_PROGRESS * fraction),
            _ => progress(UNWRAP_PROGRESS + (1.0 - UNWRAP_PROGRESS) * fraction),
        };
        let lightmaps = Baker::new(self, scene, &options, &on_progress)?.trace(&on_progress)?;
        match lightmaps.interruption() {
            Some(error) if error.kind() == ErrorKind::Device => Err(error.clone()),
            _ => Ok(lightmaps),
        }
    }

    /// Does the first half of [`run`](Self::run): it unwraps the scene, or reads the checkpoint. The caller can then see
    /// how many atlases there will be before any light is traced. The options' [`Monitor`](crate::Monitor) gets the
    /// progress of both halves, and can cancel them.
    ///
    /// ```
    /// # use tandem::*;
    /// let mut scene = Scene::new();
    /// scene.add_node(Node::quad([4.0, 4.0]))?;
    /// let baker = Bake::new().size(32).samples(4).start(&mut scene, Options::new())?;
    /// assert_eq!(baker.count(), 1);
    /// assert_eq!(baker.finish()?.work().samples, 4);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn start(&self, scene: &mut Scene, options: Options) -> Result<Baker> {
        Baker::new(self, scene, &options, &|_, _| true)
    }
}
