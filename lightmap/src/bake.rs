//! Drives a bake: traces the texels in passes, then filters the result into atlases.

use crate::accumulator::{DIRECT, SCATTERED, Sums, TexelAccumulator};
use crate::denoise::{TOLERANCES, denoise, resolve_directions};
use crate::dilate::dilate;
use crate::grid::TexelGrid;
use crate::leaks::{fill_buried, stop_leaks};
use crate::occluders::OcclusionTester;
use crate::preview::Probes;
use crate::seams::{ErrorMetric, Seams};
use crate::{Error, Layout, Level, Lighting, Settings};
use std::f32::consts::PI;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, Mode};
use tandem_kernels::math::{Rgb, Vec3};
use tandem_renderer::arrays::{read_array_into, write_array};
use tandem_renderer::{BakeSession, Devices, HostContext, kernel_frame};
use tandem_tiles::{HostScene, StopToken};
use tandem_world::settings as scene;
use tandem_world::{World, limits};

const DEFAULT_SAMPLES: u32 = 32;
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
    pub(crate) is_occlusion: bool,
}

impl Baked {
    /// Mean texel density, in texels per world unit.
    pub fn density(&self) -> f64 {
        (self.layout.area() / self.level.area()).sqrt()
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
        let grid =
            context.pool.install(|| TexelGrid::new(&level, &layout, &occlusion_tester(&level, &layout, context)));
        if grid.texels.is_empty() {
            return Err(Error::Unbakeable("the scene has no face that is large enough to bake".into()));
        }
        settings.is_guided &= world.settings.guiding() && !settings.is_preview;
        let default_samples = if settings.is_preview { PREVIEW_SAMPLES } else { DEFAULT_SAMPLES };
        Ok(Self {
            frame: bake_frame(world, &settings),
            accumulator: TexelAccumulator::new(grid.texels.len()),
            target_samples: settings.samples.or(settings.time.map(|_| limits::SPP)).unwrap_or(default_samples),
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

    pub fn session(&self) -> &BakeSession {
        &self.session
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Samples still to render. Under a time limit it is estimated from the time so far.
    pub fn samples_left(&self) -> u32 {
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

    /// Renders one pass, and returns whether it did. Pass sizes do not depend on the devices, so the sums of a resumed
    /// bake round the same way.
    pub fn render_pass(&mut self, stop: &StopToken) -> Result<bool, Error> {
        let started = Instant::now();
        let max_count = (PATHS_PER_PASS / self.grid.texels.len()).clamp(2, 64) as u32;
        let count = (self.samples / 2).clamp(2, max_count).min(self.samples_left());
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
        self.elapsed += started.elapsed();
        Ok(true)
    }

    /// Trains path guiding, or traces a preview's probes. Returns false if stopped.
    fn prepare(&mut self, stop: &StopToken) -> Result<bool, Error> {
        if self.settings.is_guided {
            self.session.train_guiding(&self.frame, &self.grid.data, self.target_samples.min(DEFAULT_SAMPLES), stop);
        } else if self.settings.is_preview && self.frame.mode == Mode::Paths {
            let probes =
                Probes::place(&self.grid, &occlusion_tester(&self.level, &self.layout, self.session.host_context()));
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
        self.accumulator.restore(reader)
    }

    /// Denoises the texels, fixes leaks, dilates the charts and stitches the seams.
    pub fn finish(mut self) -> Result<Baked, Error> {
        if self.samples == 0 {
            return Err(Error::Stopped);
        }
        for (texel, &means) in self.interpolated.iter().enumerate() {
            self.accumulator.set_means(texel, SCATTERED, means);
        }
        let Self { grid, layout, level, accumulator, interpolated, settings, .. } = &self;
        let is_occlusion = matches!(settings.lighting, Lighting::Occlusion(_));
        let texels = || 0..grid.texels.len();
        let signals = |component: usize| {
            let signals = texels().map(|texel| accumulator.signal(texel, component)).collect();
            if settings.denoises && (component == DIRECT || interpolated.is_empty()) {
                denoise(grid, signals, TOLERANCES[component])
            } else {
                signals
            }
        };
        let (light, directions) = self.session.host_context().pool.install(|| {
            let seams = Seams::find(level, layout, grid);
            let scale = if is_occlusion { 1.0 } else { PI };
            let atlases = |values: &[Vec3], error_metric: ErrorMetric| {
                let mut atlases = dilate(grid, layout, values);
                seams.stitch(&mut atlases, error_metric);
                atlases
            };
            let total = Vec::from_iter(
                signals(SCATTERED).iter().zip(signals(DIRECT)).map(|(a, b)| (a.light + b.light) * scale),
            );
            let mean_directions = || {
                resolve_directions(
                    grid,
                    texels().map(|texel| accumulator.weighted_direction(texel)).collect(),
                    settings.denoises,
                )
            };
            (
                atlases(&stop_leaks(grid, &fill_buried(grid, total)), ErrorMetric::Relative),
                if settings.is_directional { atlases(&mean_directions(), ErrorMetric::Absolute) } else { Vec::new() },
            )
        });
        Ok(Baked { level: self.level, layout: self.layout, light, directions, is_occlusion })
    }
}

fn occlusion_tester<'a>(level: &'a Level, layout: &'a Layout, context: &HostContext) -> OcclusionTester<'a> {
    OcclusionTester { level, layout, host_scene: HostScene::new(&level.snapshot), instructions: context.instructions }
}
