//! Drives a bake: traces the texels in passes, then filters the result into atlases.

use crate::accumulator::{SCATTERED, Sums, TexelAccumulator};
use crate::grid::TexelGrid;
use crate::occluders::OcclusionTester;
use crate::preview;
use crate::probes::{ProbeLayout, ProbeTracer, Probes};
use crate::rays::RayCaster;
use crate::resolve::{Atlases, Resolver};
use crate::{Error, Layout, Level, Lighting, Settings};
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, Mode};
use tandem_kernels::math::{Rgb, Vec3};
use tandem_renderer::arrays::{read_array_into, write_array};
use tandem_renderer::{BakeSession, Devices, Oidn, kernel_frame};
use tandem_tiles::StopToken;
use tandem_world::settings as scene;
use tandem_world::{World, limits};

/// By default a bake takes at least this many samples per texel, and goes on while it is noisy, up to the max.
const MIN_SAMPLES: u32 = 32;
const MAX_SAMPLES: u32 = 256;
/// The root mean square of the texels' relative errors, at which the denoisers leave no blotches.
const TARGET_NOISE: f64 = 0.05;
/// Samples per texel in a preview, for direct light only.
const PREVIEW_SAMPLES: u32 = 4;
/// Samples per irradiance probe in a preview.
const PROBE_SAMPLES: u32 = 512;
/// Paths per pass, but at least two per texel. An interrupted pass is discarded.
const PATHS_PER_PASS: usize = 1 << 23;

/// A lightmap bake in progress.
pub struct Bake {
    level: Level,
    layout: Layout,
    settings: Settings,
    grid: TexelGrid,
    session: BakeSession,
    frame: Frame,
    accumulator: TexelAccumulator,
    /// Sample count of the tiles that adaptive sampling has never skipped.
    samples: u32,
    passes: u32,
    target_samples: u32,
    /// Whether a bake with no set number of samples has had enough.
    is_converged: bool,
    probe_layout: Option<ProbeLayout>,
    /// Time spent tracing.
    pub elapsed: Duration,
    is_prepared: bool,
    /// In a preview: each texel's mean scattered light, interpolated from the probes.
    interpolated: Vec<Sums>,
}

/// The result of a bake.
pub struct Baked {
    pub level: Level,
    pub layout: Layout,
    /// Irradiance, or the unoccluded fraction, of all atlases, row-major from the top left.
    pub light: Vec<Rgb>,
    /// Mean incoming light direction, in the same order. Empty unless requested.
    pub directions: Vec<Vec3>,
    pub(crate) probes: Option<Probes>,
    pub(crate) is_occlusion: bool,
}

impl Baked {
    /// In texels per world unit.
    pub fn density(&self) -> f64 {
        self.layout.density(&self.level)
    }
}

fn bake_frame(world: &mut World, settings: &Settings) -> Frame {
    let (mode, effects) = match settings.lighting {
        Lighting::Full => (scene::Mode::Paths, 0),
        Lighting::Mixed => (scene::Mode::Paths, Frame::PUNCTUAL_INDIRECT_ONLY),
        Lighting::Indirect => (scene::Mode::Paths, Frame::INDIRECT_ONLY),
        Lighting::Occlusion(max_distance) => (scene::Mode::Occlusion(max_distance), 0),
    };
    let render_settings = scene::Settings {
        size: Some([1; 2]),
        bounces: Some(settings.bounces.unwrap_or(world.settings.bounces()).max(1)),
        mode: Some(mode),
        caustics: world.settings.caustics,
        textbook: world.settings.textbook,
        // A firefly in one of a preview's probes would show as a blotch.
        caustic_blur: Some(world.settings.caustic_blur() || settings.is_preview),
        mipmaps: world.settings.mipmaps.or(Some(true)),
        ..scene::Settings::default()
    };
    let frame = kernel_frame(world, &render_settings, Frame::NONE.camera, settings.seed);
    Frame { effects: frame.effects | effects, ..frame }
}

impl Bake {
    /// `level` must have been made from `world`, and `layout` from `level`.
    pub fn new(
        world: &mut World,
        level: Level,
        layout: Layout,
        mut settings: Settings,
        devices: Devices,
    ) -> Result<Self, Error> {
        crate::level::check_memory(world, &settings, level.face_count(), layout.atlas_count())?;
        let layer = if settings.is_directional { Layer::Directional } else { Layer::Split };
        let session = BakeSession::new(devices, &level.snapshot, layer)?;
        let context = session.host_context();
        let (grid, probe_layout) = context.pool.install(|| {
            let occluders = OcclusionTester { rays: RayCaster::new(&level, context.instructions), layout: &layout };
            let probe_layout =
                settings.bakes_probes().then(|| ProbeLayout::new(&occluders.rays, &settings)).transpose()?;
            Ok::<_, Error>((TexelGrid::new(&level, &layout, &occluders), probe_layout))
        })?;
        if grid.texels.is_empty() {
            return Err(Error::Unbakeable("the scene has no face that is large enough to bake".into()));
        }
        settings.is_guided &= world.settings.guiding() && !settings.is_preview;
        let default_samples = if settings.is_preview { PREVIEW_SAMPLES } else { MAX_SAMPLES };
        Ok(Self {
            frame: bake_frame(world, &settings),
            accumulator: TexelAccumulator::new(grid.texels.len()),
            target_samples: settings.samples.or(settings.time.map(|_| limits::SPP)).unwrap_or(default_samples),
            is_converged: false,
            probe_layout,
            level,
            layout,
            settings,
            grid,
            session,
            samples: 0,
            passes: 0,
            elapsed: Duration::ZERO,
            is_prepared: false,
            interpolated: Vec::new(),
        })
    }

    pub fn atlas_count(&self) -> u32 {
        self.layout.atlas_count()
    }

    /// The number of reflection probes. `None` if there are no probes of either kind.
    pub fn reflection_probe_count(&self) -> Option<u32> {
        self.probe_layout.as_ref().map(|layout| layout.reflections.sites.len() as u32)
    }

    pub fn session(&self) -> &BakeSession {
        &self.session
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Samples still to render. Under a time limit it is estimated from the time so far.
    pub fn samples_left(&self) -> u32 {
        if self.is_converged {
            return 0;
        }
        let affordable = match self.settings.time {
            Some(limit) if self.samples > 0 => {
                let time_left = limit.saturating_sub(self.elapsed);
                (time_left.div_duration_f64(self.elapsed) * f64::from(self.samples)).round() as u32
            }
            _ => u32::MAX,
        };
        self.target_samples.saturating_sub(self.samples).min(affordable)
    }

    pub fn progress(&self) -> f64 {
        f64::from(self.samples) / f64::from(self.samples + self.samples_left()).max(1.0)
    }

    fn stops_by_noise(&self) -> bool {
        self.settings.samples.is_none() && self.settings.time.is_none() && !self.settings.is_preview
    }

    fn check_convergence(&mut self) {
        if !self.stops_by_noise() || self.samples < MIN_SAMPLES {
            return;
        }
        let exposed = || (0..self.grid.texels.len()).filter(|&texel| !self.grid.texels[texel].anchor.is_buried);
        let variance: f64 = exposed().map(|texel| f64::from(self.accumulator.relative_variance(texel))).sum();
        self.is_converged = variance <= TARGET_NOISE.powi(2) * exposed().count() as f64;
    }

    /// Renders one pass, and returns whether it did. Pass sizes do not depend on the devices, so the sums of a resumed
    /// bake round the same way.
    pub fn render_pass(&mut self, stop: &StopToken) -> Result<bool, Error> {
        let started = Instant::now();
        let max_count = (PATHS_PER_PASS / self.grid.texels.len()).clamp(2, 64) as u32;
        let mut count = (self.samples / 2).clamp(2, max_count).min(self.samples_left());
        if self.stops_by_noise() && self.samples < MIN_SAMPLES {
            count = count.min(MIN_SAMPLES - self.samples);
        }
        if count == 0 || !(self.is_prepared || self.prepare(stop)?) || stop.is_requested() {
            return Ok(false);
        }
        let pool = self.session.host_context().pool.clone();
        let accumulator = &mut self.accumulator;
        let frame = Frame { first_hit_survival: f32::from(self.interpolated.is_empty()), ..self.frame };
        let samples = self.samples..self.samples + count;
        let tiles = pool.install(|| accumulator.active_tiles(self.passes));
        let Some(sums) = self.session.render(&frame, &self.grid.data, &tiles, samples, stop)? else { return Ok(false) };
        pool.install(|| accumulator.add_pass(sums, &tiles, count));
        self.samples += count;
        self.passes += 1;
        self.check_convergence();
        self.elapsed += started.elapsed();
        Ok(true)
    }

    /// Trains path guiding, or traces a preview's probes. Returns false if stopped.
    fn prepare(&mut self, stop: &StopToken) -> Result<bool, Error> {
        if self.settings.is_guided {
            let expected_samples = self.target_samples.min(MIN_SAMPLES);
            self.session.train_guiding(&self.frame, &self.grid.data, expected_samples, stop);
        } else if self.settings.is_preview && self.frame.mode == Mode::Paths {
            let rays = RayCaster::new(&self.level, self.session.host_context().instructions);
            let probes = preview::Probes::place(&self.grid, &rays);
            let texels = self.grid.data.select(probes.texels());
            let pool = self.session.host_context().pool.clone();
            let mut accumulator = TexelAccumulator::new(texels.count());
            let tiles = Vec::from_iter(accumulator.tiles());
            let Some(sums) = self.session.render(&self.frame, &texels, &tiles, 0..PROBE_SAMPLES, stop)? else {
                return Ok(false);
            };
            pool.install(|| accumulator.add_pass(sums, &tiles, PROBE_SAMPLES));
            self.interpolated =
                probes.interpolate(&self.grid, (0..texels.count()).map(|probe| accumulator.means(probe, SCATTERED)));
        }
        self.is_prepared = !stop.is_requested();
        Ok(self.is_prepared)
    }

    /// Writes the layout, then the progress. The order is given in `docs/architecture.md` and must not change.
    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        self.layout.save(writer)?;
        write_array(writer, &[self.samples, self.passes])?;
        write_array(writer, &Vec::from_iter(self.grid.texels.iter().map(|texel| texel.atlas_index)))?;
        self.accumulator.save(writer)
    }

    /// Reads the rest of a checkpoint, after the layout that this bake was created with.
    pub fn restore(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        let mut counts = [0; 2];
        let mut atlas_indices = vec![0u32; self.grid.texels.len()];
        read_array_into(reader, &mut counts)?;
        read_array_into(reader, &mut atlas_indices)?;
        if counts[0] > limits::SPP || !atlas_indices.iter().eq(self.grid.texels.iter().map(|texel| &texel.atlas_index))
        {
            return Err(io::ErrorKind::InvalidData.into());
        }
        [self.samples, self.passes] = counts;
        self.accumulator.restore(reader)?;
        self.check_convergence();
        Ok(())
    }

    /// Traces the probes. `None` if there are none, or if it is stopped.
    pub fn trace_probes(&mut self, oidn: Option<&Oidn>, stop: &StopToken) -> Result<Option<Probes>, Error> {
        let Some(layout) = self.probe_layout.take() else { return Ok(None) };
        // A bake that was resumed with no samples left has not trained its path guiding yet.
        if !(self.is_prepared || self.prepare(stop)?) || stop.is_requested() {
            return Ok(None);
        }
        let Self { level, session, settings, frame, samples, .. } = self;
        ProbeTracer { level, session, settings, frame: *frame, samples: *samples, oidn, stop }.trace(layout)
    }

    /// Turns the samples into atlases. If `oidn` fails, that is a warning, and the built-in denoiser's result is kept.
    pub fn finish(
        mut self,
        probes: Option<Probes>,
        oidn: Option<&Oidn>,
        warnings: &mut Vec<String>,
    ) -> Result<Baked, Error> {
        if self.samples == 0 {
            return Err(Error::Stopped);
        }
        for (texel, &means) in self.interpolated.iter().enumerate() {
            self.accumulator.set_means(texel, SCATTERED, means);
        }
        let Self { grid, layout, level, accumulator, settings, .. } = &self;
        let context = self.session.host_context();
        let is_interpolated = !self.interpolated.is_empty();
        let Atlases { light, directions } = context.pool.install(|| {
            let rays = &RayCaster::new(level, context.instructions);
            Resolver { rays, layout, grid, accumulator, settings, is_interpolated, oidn }.resolve(warnings)
        });
        let is_occlusion = matches!(settings.lighting, Lighting::Occlusion(_));
        Ok(Baked { level: self.level, layout: self.layout, light, directions, probes, is_occlusion })
    }
}
