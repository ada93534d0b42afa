use super::check;
use super::renderer::Warnings;
use crate::{Error, NodeId, Options, Result, Scene};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tandem_lightmap::{self as lightmap, Baked, Format, Layout, Level, Settings, limits};
use tandem_output::Guard;
use tandem_tiles::StopToken;
use tandem_world::Handle;

/// Of the progress that is reported.
const UNWRAP_PROGRESS: f64 = 0.25;

/// What a [`Bake`] puts in its lightmaps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Lighting {
    /// Direct and indirect light.
    #[default]
    Full,
    /// All but the direct light of points, spots and suns, for an engine that draws that itself.
    Mixed,
    /// Only light that has bounced.
    Indirect,
    /// Ambient occlusion within this distance. 0 leaves that to the scene's size.
    Occlusion(f32),
}

/// How to bake a scene's light into [`Lightmaps`].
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
    /// All of the light, denoised, in one atlas of 1024×1024.
    pub fn new() -> Self {
        Self::default()
    }

    /// Texels along each side of an atlas, from 16 to 8,192.
    pub fn size(self, size: u32) -> Self {
        Self(Settings { size, ..self.0 })
    }

    /// Texels for each unit of length, over as many atlases as that takes.
    pub fn density(self, density: f32) -> Self {
        Self(Settings { density: Some(density), ..self.0 })
    }

    /// Texels of margin around each chart, from 1 to 16.
    pub fn padding(self, padding: u32) -> Self {
        Self(Settings { padding, ..self.0 })
    }

    /// Keeps the second set of UVs that models have.
    pub fn keep_uvs(self, keeps_uvs: bool) -> Self {
        Self(Settings { keeps_uvs, ..self.0 })
    }

    /// Of a node that the scene's camera sees from behind, bakes the back.
    pub fn face_camera(self, faces_camera: bool) -> Self {
        Self(Settings { faces_camera, ..self.0 })
    }

    /// What to bake.
    pub fn lighting(self, lighting: Lighting) -> Self {
        let lighting = match lighting {
            Lighting::Full => lightmap::Lighting::Full,
            Lighting::Mixed => lightmap::Lighting::Mixed,
            Lighting::Indirect => lightmap::Lighting::Indirect,
            Lighting::Occlusion(distance) => lightmap::Lighting::Occlusion(distance),
        };
        Self(Settings { lighting, ..self.0 })
    }

    /// Also finds the [`directions`](Lightmaps::directions).
    pub fn directional(self, is_directional: bool) -> Self {
        Self(Settings { is_directional, ..self.0 })
    }

    /// Is quick and rough: interpolates the indirect light, and packs less tightly.
    pub fn preview(self, is_preview: bool) -> Self {
        Self(Settings { is_preview, ..self.0 })
    }

    /// On unless this turns it off.
    pub fn denoise(self, denoises: bool) -> Self {
        Self(Settings { denoises, ..self.0 })
    }

    /// Stops at this many samples for each texel. With neither this nor a time, it stops at 32.
    pub fn samples(self, samples: u32) -> Self {
        Self(Settings { samples: Some(samples), ..self.0 })
    }

    /// Stops after tracing for this long.
    pub fn time(self, time: Duration) -> Self {
        Self(Settings { time: Some(time), ..self.0 })
    }

    /// Scattering events on a path, the texel's own included, in place of the scene's.
    pub fn bounces(self, bounces: u32) -> Self {
        Self(Settings { bounces: Some(bounces), ..self.0 })
    }

    /// Of the random numbers.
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

    /// Bakes the scene as it stands. `progress` is handed the share that is done, on any thread, and says whether to go
    /// on. If it says no, the result has the samples so far, or is an [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    pub fn run(&self, scene: &mut Scene, options: Options, progress: impl Fn(f64) -> bool + Sync) -> Result<Lightmaps> {
        self.validate()?;
        let (device_warnings, mut warnings) = (Warnings::default(), Vec::new());
        let devices = options.open_devices(&device_warnings)?;
        let pool = devices.host_context.pool.clone();
        let run = || {
            let (level, on_unwrap_progress) =
                (Level::of(&mut scene.world, &devices, &self.0, &mut warnings)?, |fraction| {
                    progress(UNWRAP_PROGRESS * fraction)
                });
            let layout = pool.install(|| Layout::unwrap(&level, &self.0, &on_unwrap_progress, &mut warnings))?;
            let mut bake = lightmap::Bake::new(&mut scene.world, level, layout, self.0, devices)?;
            while progress(UNWRAP_PROGRESS + (1.0 - UNWRAP_PROGRESS) * bake.progress())
                && bake.render_pass(&StopToken::default())?
            {}
            bake.finish()
        };
        let baked = run().map_err(Error::bake)?;
        device_warnings.lock().iter_mut().for_each(|device_warnings| warnings.append(device_warnings));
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

/// The result of a [`Bake`]. Atlases are square, in rows from the top left.
pub struct Lightmaps {
    baked: Baked,
    /// The index of each one's instance.
    instance_of_node: HashMap<Handle, u32>,
    input_files: BTreeSet<PathBuf>,
    warnings: Vec<String>,
}

impl Lightmaps {
    /// Texels along each side of an atlas.
    pub fn size(&self) -> u32 {
        self.baked.layout.size
    }

    /// How many atlases there are.
    pub fn count(&self) -> u32 {
        self.baked.layout.atlas_count()
    }

    fn copy_atlas(&self, texels: &[tandem_kernels::math::Vec3], copy_atlas: u32) -> Option<Vec<[f32; 3]>> {
        Some(
            texels
                .chunks(self.size().pow(2) as usize)
                .nth(copy_atlas as usize)?
                .iter()
                .map(|&texel| texel.into())
                .collect(),
        )
    }

    /// A copy of an atlas's linear irradiance: a matte surface shows its colour times this, over π. For
    /// [`Lighting::Occlusion`] it is the share that is open.
    pub fn light(&self, atlas: u32) -> Option<Vec<[f32; 3]>> {
        self.copy_atlas(&self.baked.light, atlas)
    }

    /// If the bake was directional: the mean of the directions that each texel's light comes from, in the world.
    pub fn directions(&self, atlas: u32) -> Option<Vec<[f32; 3]>> {
        self.copy_atlas(&self.baked.directions, atlas)
    }

    /// The atlas of one of a node's triangles, and where its corners are, from 0 to 1 from the top left. Mirrors, metals,
    /// glass and bare emitters have none. An exact shape's triangles are those that [`save`](Self::save) writes.
    pub fn place(&self, node: NodeId, triangle: u32) -> Option<(u32, [[f32; 2]; 3])> {
        let object = self.baked.level.object(*self.instance_of_node.get(&node.0)?)?;
        let face = object.faces().nth(triangle as usize)?;
        Some((self.baked.layout.atlas_of(face)?, self.baked.layout.uvs(face)))
    }

    /// What was not done as it was asked for, in baking and in saving.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes what `tandem bake` does, with lightmaps as `.exr`. [`Scene::load`] opens the folder. It
    /// refuses to replace a file that the scene was read from, or one that no bake wrote.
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
