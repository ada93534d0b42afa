//! Lights the texels in rounds, and makes atlases of what they have gathered.

use crate::denoise::{TOLERANCES, denoise, directions};
use crate::dilate::dilate;
use crate::grid::Grid;
use crate::leaks::{fill_buried, stop_leaks};
use crate::preview::Probes;
use crate::seams::Seams;
use crate::tally::{DIRECT, SCATTERED, Sums, Tally};
use crate::walls::Walls;
use crate::{Error, Layout, Level, Lighting, Settings};
use std::f32::consts::PI;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer, Mode};
use tandem_kernels::math::{Rgb, Vec3};
use tandem_renderer::arrays::{fill_array, write_array};
use tandem_renderer::{Devices, Hands, Oven};
use tandem_tiles::{HostScene, Stop};
use tandem_world::style::Style;
use tandem_world::{World, limits};

const USUAL_SAMPLES: u32 = 32;
/// In a preview: for each texel's direct light, and for each probe.
const PREVIEW_SAMPLES: u32 = 4;
const PROBE_SAMPLES: u32 = 128;
/// In a round, unless that is under two for each texel. A round that is stopped is lost.
const ROUND_PATHS: usize = 1 << 23;

pub struct Bake {
    level: Level,
    layout: Layout,
    settings: Settings,
    grid: Grid,
    oven: Oven,
    frame: Frame,
    tally: Tally,
    /// Of the tiles that have never rested.
    samples: u32,
    rounds: u32,
    wanted: u32,
    /// On tracing.
    pub spent: Duration,
    is_warm: bool,
    /// Of a preview: one sample's worth of what the texels' own shadow rays do not bring.
    cached: Vec<Sums>,
}

pub struct Baked {
    pub level: Level,
    pub layout: Layout,
    /// Both are of all atlases, in rows from the top left. This is irradiance, or the share that is not occluded.
    pub light: Vec<Rgb>,
    /// Empty unless it was asked for.
    pub directions: Vec<Vec3>,
    pub(crate) is_occlusion: bool,
}

impl Baked {
    /// In the mean, in texels for each unit of length.
    pub fn density(&self) -> f64 {
        (self.layout.area() / self.level.area()).sqrt()
    }
}

fn frame(world: &mut World, settings: &Settings) -> Frame {
    let bounces = settings.bounces.unwrap_or(world.settings.bounces).max(1);
    let mut frame = Frame::new(Frame::NONE.camera, [1; 2], bounces, settings.seed);
    let (mode, effects) = match settings.lighting {
        Lighting::Full => (Mode::Paths, 0),
        Lighting::Mixed => (Mode::Paths, Frame::LAMPS_INDIRECT),
        Lighting::Indirect => (Mode::Paths, Frame::INDIRECT),
        Lighting::Occlusion(reach) => (Mode::Occlusion(reach), 0),
    };
    // A firefly in one probe would be a blotch.
    let caustic_blur = world.style.caustic_blur.max(Some(settings.is_preview));
    let mipmaps = world.style.mipmaps.or(Some(true));
    world.apply_style(&Style { mode: Some(mode), caustic_blur, mipmaps, ..Style::default() }, &mut frame);
    Frame { effects: frame.effects | effects, ..frame }
}

impl Bake {
    /// The level is of that world, and the layout of that level.
    pub fn new(
        world: &mut World,
        level: Level,
        layout: Layout,
        mut settings: Settings,
        devices: Devices,
    ) -> Result<Self, Error> {
        crate::level::check_memory(world, &settings, level.face_count(), layout.atlas_count())?;
        let layer = if settings.is_directional { Layer::Directional } else { Layer::Split };
        let oven = Oven::new(devices, &level.snapshot, layer)?;
        let hands = oven.hands();
        let grid = hands.pool.install(|| Grid::new(&level, &layout, &walls(&level, &layout, hands)));
        if grid.texels.is_empty() {
            return Err(Error::Unbakeable("the scene has no face that is large enough to bake".into()));
        }
        settings.is_guided &= world.settings.is_guided && !settings.is_preview;
        let usual = if settings.is_preview { PREVIEW_SAMPLES } else { USUAL_SAMPLES };
        Ok(Self {
            frame: frame(world, &settings),
            tally: Tally::new(grid.texels.len()),
            wanted: settings.samples.or(settings.time.map(|_| limits::SPP)).unwrap_or(usual),
            level,
            layout,
            settings,
            grid,
            oven,
            samples: 0,
            rounds: 0,
            spent: Duration::ZERO,
            is_warm: false,
            cached: Vec::new(),
        })
    }

    pub fn atlas_count(&self) -> u32 {
        self.layout.atlas_count()
    }

    pub fn oven(&self) -> &Oven {
        &self.oven
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Going by the time that it has had.
    pub fn samples_left(&self) -> u32 {
        let in_time =
            |limit: Duration| limit.saturating_sub(self.spent).div_duration_f64(self.spent) * f64::from(self.samples);
        let in_time = self.settings.time.filter(|_| self.samples > 0).map_or(u32::MAX, |it| in_time(it).round() as u32);
        self.wanted.saturating_sub(self.samples).min(in_time)
    }

    pub fn progress(&self) -> f64 {
        f64::from(self.samples) / f64::from(self.samples + self.samples_left()).max(1.0)
    }

    /// Adds a round, and says whether it did. Their sizes do not depend on the devices, so a resumed bake rounds alike.
    pub fn advance(&mut self, stop: &Stop) -> Result<bool, Error> {
        let (started, most) = (Instant::now(), (ROUND_PATHS / self.grid.texels.len()).clamp(2, 64) as u32);
        let count = (self.samples / 2).clamp(2, most).min(self.samples_left());
        if count == 0 || !(self.is_warm || self.warm_up(stop)?) || stop.is_requested() {
            return Ok(false);
        }
        let (pool, tally) = (self.oven.hands().pool.clone(), &mut self.tally);
        let (frame, samples) =
            (Frame { survival: f32::from(self.cached.is_empty()), ..self.frame }, self.samples..self.samples + count);
        let tiles = pool.install(|| tally.tiles_due(self.rounds));
        let Some(drawn) = self.oven.draw(&frame, &self.grid.data, &tiles, samples, stop)? else { return Ok(false) };
        pool.install(|| tally.add_round(drawn, &tiles, count));
        (self.samples, self.rounds, self.spent) =
            (self.samples + count, self.rounds + 1, self.spent + started.elapsed());
        Ok(true)
    }

    /// Learns a guide, or lights a preview's probes, and says whether it was left to finish.
    fn warm_up(&mut self, stop: &Stop) -> Result<bool, Error> {
        if self.settings.is_guided {
            self.oven.learn(&self.frame, &self.grid.data, self.wanted.min(USUAL_SAMPLES), stop);
        } else if self.settings.is_preview && self.frame.mode == Mode::Paths {
            let probes = Probes::lay(&self.grid, &walls(&self.level, &self.layout, self.oven.hands()));
            let (texels, pool) = (self.grid.data.select(probes.texels()), self.oven.hands().pool.clone());
            let mut tally = Tally::new(texels.count());
            let tiles = Vec::from_iter(tally.tiles());
            let Some(drawn) = self.oven.draw(&self.frame, &texels, &tiles, 0..PROBE_SAMPLES, stop)? else {
                return Ok(false);
            };
            pool.install(|| tally.add_round(drawn, &tiles, PROBE_SAMPLES));
            self.cached =
                probes.interpolate(&self.grid, (0..texels.count()).map(|probe| tally.means(probe, SCATTERED)));
        }
        self.is_warm = !stop.is_requested();
        Ok(self.is_warm)
    }

    /// With its layout first. `docs/architecture.md` has the order, which must not change.
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.layout.save(out)?;
        write_array(out, &[self.samples, self.rounds])?;
        write_array(out, &Vec::from_iter(self.grid.texels.iter().map(|texel| texel.place)))?;
        self.tally.save(out)
    }

    /// What follows the layout that it was started with.
    pub fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        let (mut counts, mut places) = ([0; 2], vec![0u32; self.grid.texels.len()]);
        fill_array(from, &mut counts)?;
        fill_array(from, &mut places)?;
        if counts[0] > limits::SPP || !places.iter().eq(self.grid.texels.iter().map(|texel| &texel.place)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        [self.samples, self.rounds] = counts;
        self.tally.restore(from)
    }

    pub fn finish(mut self) -> Result<Baked, Error> {
        if self.samples == 0 {
            return Err(Error::Stopped);
        }
        self.cached.iter().enumerate().for_each(|(texel, &means)| self.tally.set_means(texel, SCATTERED, means));
        let Self { grid, layout, level, tally, cached, settings, .. } = &self;
        let (is_occlusion, texels) = (matches!(settings.lighting, Lighting::Occlusion(_)), || 0..grid.texels.len());
        let signals = |kind: usize| {
            let signals = texels().map(|texel| tally.signal(texel, kind)).collect();
            if settings.denoises && (kind == DIRECT || cached.is_empty()) {
                denoise(grid, signals, TOLERANCES[kind])
            } else {
                signals
            }
        };
        let (light, directions) = self.oven.hands().pool.install(|| {
            let (seams, scale) = (Seams::find(level, layout, grid), if is_occlusion { 1.0 } else { PI });
            let atlases = |values: &[Vec3], is_light: bool| {
                let mut atlases = dilate(grid, layout, values);
                seams.stitch(&mut atlases, is_light);
                atlases
            };
            let whole = Vec::from_iter(
                signals(SCATTERED).iter().zip(signals(DIRECT)).map(|(a, b)| (a.light + b.light) * scale),
            );
            let towards = || directions(grid, texels().map(|texel| tally.heading(texel)).collect(), settings.denoises);
            (
                atlases(&stop_leaks(grid, &fill_buried(grid, whole)), true),
                if settings.is_directional { atlases(&towards(), false) } else { Vec::new() },
            )
        });
        Ok(Baked { level: self.level, layout: self.layout, light, directions, is_occlusion })
    }
}

fn walls<'a>(level: &'a Level, layout: &'a Layout, hands: &Hands) -> Walls<'a> {
    Walls { level, layout, host: HostScene::new(&level.snapshot), instructions: hands.instructions }
}
