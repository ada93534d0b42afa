//! Lightmap baking.

use crate::check;
use crate::renderer::Warnings;
use crate::{Error, NodeId, Options, Result, Scene};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tandem_lightmap::{self as lightmap, Baked, Format, Layout, Level, Settings, limits};
use tandem_output::Guard;
use tandem_tiles::StopToken;
use tandem_world::Handle;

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
pub struct Bake(Settings);

impl Bake {
    /// Creates the default settings: full lighting, denoised, in one atlas of 1024×1024 texels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the width and height of an atlas in texels, from 16 to 8,192.
    pub fn size(self, size: u32) -> Self {
        Self(Settings { size, ..self.0 })
    }

    /// Sets the texel density, in texels per unit of length. The bake then uses as many atlases as it needs. The
    /// default is the density that fills one atlas.
    pub fn density(self, density: f32) -> Self {
        Self(Settings { density: Some(density), ..self.0 })
    }

    /// Sets the margin around each chart in texels, from 1 (the default) to 16.
    pub fn padding(self, padding: u32) -> Self {
        Self(Settings { padding, ..self.0 })
    }

    /// Sets whether models that have a second UV set keep it, instead of being unwrapped.
    pub fn keep_uvs(self, keeps_uvs: bool) -> Self {
        Self(Settings { keeps_uvs, ..self.0 })
    }

    /// Sets whether to bake the back of any node that the scene's camera sees from behind. By default only fronts are
    /// baked.
    pub fn face_camera(self, faces_camera: bool) -> Self {
        Self(Settings { faces_camera, ..self.0 })
    }

    /// Selects the light to bake.
    pub fn lighting(self, lighting: Lighting) -> Self {
        let lighting = match lighting {
            Lighting::Full => lightmap::Lighting::Full,
            Lighting::Mixed => lightmap::Lighting::Mixed,
            Lighting::Indirect => lightmap::Lighting::Indirect,
            Lighting::Occlusion(distance) => lightmap::Lighting::Occlusion(distance),
        };
        Self(Settings { lighting, ..self.0 })
    }

    /// Sets whether to bake the [`directions`](Lightmaps::directions) too, for use with normal maps.
    pub fn directional(self, is_directional: bool) -> Self {
        Self(Settings { is_directional, ..self.0 })
    }

    /// Sets whether to make a fast, rough bake, which interpolates the indirect light and packs the charts less
    /// tightly.
    pub fn preview(self, is_preview: bool) -> Self {
        Self(Settings { is_preview, ..self.0 })
    }

    /// Sets whether the lightmaps are denoised. The default is `true`.
    pub fn denoise(self, denoises: bool) -> Self {
        Self(Settings { denoises, ..self.0 })
    }

    /// Stops the bake at this many samples per texel. With neither this nor a [`time`](Self::time), it stops at 32.
    pub fn samples(self, samples: u32) -> Self {
        Self(Settings { samples: Some(samples), ..self.0 })
    }

    /// Stops the bake after tracing for this long.
    pub fn time(self, time: Duration) -> Self {
        Self(Settings { time: Some(time), ..self.0 })
    }

    /// Sets the max number of scattering events on a path, counting the one at the texel, so 1 is direct light. The
    /// default is the scene's.
    pub fn bounces(self, bounces: u32) -> Self {
        Self(Settings { bounces: Some(bounces), ..self.0 })
    }

    /// Sets the random seed.
    pub fn seed(self, seed: u64) -> Self {
        Self(Settings { seed, ..self.0 })
    }

    fn validate(&self) -> Result<()> {
        let Settings { size, density, padding, samples, bounces, lighting, .. } = self.0;
        check::count("the size of an atlas", size, limits::SIZE)?;
        check::count("the padding", padding, limits::PADDING)?;
        check::count("the number of samples", samples.unwrap_or(1), 1..=tandem_world::limits::SPP)?;
        check::count("the number of bounces", bounces.unwrap_or(1), 1..=tandem_world::limits::BOUNCES)?;
        check::numbers("the density", density.as_slice(), limits::DENSITY)?;
        let lightmap::Lighting::Occlusion(distance) = lighting else { return Ok(()) };
        check::numbers("the reach", &[distance], check::NON_NEGATIVE)
    }

    /// Bakes the scene in its current state, and blocks until that is done.
    ///
    /// `progress` is called, from any thread, with the fraction that is complete, and returns whether to continue. If
    /// it returns `false`, the result has the samples so far; if there are none, the bake fails with
    /// [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    pub fn run(&self, scene: &mut Scene, options: Options, progress: impl Fn(f64) -> bool + Sync) -> Result<Lightmaps> {
        self.validate()?;
        let device_warnings = Warnings::default();
        let mut warnings = Vec::new();
        let devices = options.open_devices(&device_warnings)?;
        let pool = devices.host_context.pool.clone();
        let run = || {
            let level = Level::of(&mut scene.world, &devices, &self.0, &mut warnings)?;
            let on_unwrap_progress = |fraction| progress(UNWRAP_PROGRESS * fraction);
            let layout = pool.install(|| Layout::unwrap(&level, &self.0, &on_unwrap_progress, &mut warnings))?;
            let mut bake = lightmap::Bake::new(&mut scene.world, level, layout, self.0, devices)?;
            while progress(UNWRAP_PROGRESS + (1.0 - UNWRAP_PROGRESS) * bake.progress())
                && bake.render_pass(&StopToken::default())?
            {}
            bake.finish()
        };
        let baked = run().map_err(Error::bake)?;
        if let Ok(mut pending_warnings) = device_warnings.lock() {
            warnings.append(&mut pending_warnings);
        }
        let instance_of_node = scene
            .world
            .instance_owners()
            .into_iter()
            .zip(0..)
            .filter_map(|(node, instance)| Some((node.filter(|owner| owner.instancer_index.is_none())?.node, instance)))
            .collect();
        Ok(Lightmaps { baked, instance_of_node, input_files: scene.world.input_files().clone(), warnings })
    }
}

/// The result of a [`Bake`]. Atlases are square, in row-major order from the top left.
pub struct Lightmaps {
    baked: Baked,
    instance_of_node: HashMap<Handle, u32>,
    input_files: BTreeSet<PathBuf>,
    warnings: Vec<String>,
}

impl Lightmaps {
    /// Returns the width and height of an atlas, in texels.
    pub fn size(&self) -> u32 {
        self.baked.layout.size
    }

    /// Returns the number of atlases.
    pub fn count(&self) -> u32 {
        self.baked.layout.atlas_count()
    }

    fn copy_atlas(&self, texels: &[tandem_kernels::math::Vec3], index: u32) -> Option<Vec<[f32; 3]>> {
        Some(
            texels.chunks(self.size().pow(2) as usize).nth(index as usize)?.iter().map(|&texel| texel.into()).collect(),
        )
    }

    /// Returns a copy of an atlas's linear irradiance, or `None` if there is no such atlas. A diffuse surface's
    /// radiance is `albedo * irradiance / π`. With [`Lighting::Occlusion`], the atlas holds the unoccluded fraction
    /// instead.
    pub fn light(&self, atlas: u32) -> Option<Vec<[f32; 3]>> {
        self.copy_atlas(&self.baked.light, atlas)
    }

    /// Returns a copy of an atlas's light directions: for each texel, the mean world-space direction towards its light.
    /// It is `None` unless the bake was [directional](Bake::directional).
    pub fn directions(&self, atlas: u32) -> Option<Vec<[f32; 3]>> {
        self.copy_atlas(&self.baked.directions, atlas)
    }

    /// Returns the atlas that holds one of a node's triangles, and the lightmap UVs of its corners, from 0 to 1 with
    /// the origin at the top left.
    ///
    /// Mirrors, metals, glass and pure emitters have no lightmap, and return `None`. An analytic shape's triangles are
    /// those that [`save`](Self::save) writes.
    pub fn place(&self, node: NodeId, triangle: u32) -> Option<(u32, [[f32; 2]; 3])> {
        let object = self.baked.level.object(*self.instance_of_node.get(&node.0)?)?;
        let face = object.faces().nth(triangle as usize)?;
        Some((self.baked.layout.atlas_of(face)?, self.baked.layout.uvs(face)))
    }

    /// Returns the warnings from baking and saving: anything that could not be done as requested.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes the same files as `tandem bake`, with the lightmaps as `.exr`. [`Scene::load`] can open the folder. It
    /// refuses to overwrite one of the scene's input files, or any file that a bake did not write.
    pub fn save(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        let guard = Guard::protecting(&self.input_files);
        self.baked.save(folder.as_ref(), Format::Exr, &guard, &mut self.warnings).map_err(Error::bake)
    }
}

impl fmt::Debug for Lightmaps {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Lightmaps").field("size", &self.size()).field("count", &self.count()).finish_non_exhaustive()
    }
}
