//! Pictures for files.

mod develop;
mod overview;
mod planes;
mod state;

pub use develop::Developed;
pub use overview::Overview;
pub use planes::Plane;

use crate::cache::LightCache;
use crate::change::Trace;
use crate::crew::{Crew, LARGEST_BLOCK, Target};
use crate::darkroom::{self, Darkroom, HostBench, Signals};
use crate::film::{Hands, HostFilm};
use crate::guiding::Learner;
use crate::{Devices, Error, Layers, Tally, subject};
use std::sync::Arc;
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::{Frame, Layer, Mode};
use tandem_tiles::{Job, Snapshot, Stop};
use tandem_world::style::Treatment;

/// In a batch in which one outlier is still to stand out.
const MOST_WITH_OUTLIER: u32 = 8;

/// A picture's samples may be of different snapshots, which is how motion blurs.
pub struct Exposure {
    crew: Crew,
    /// On the host, so that a GPU that is lost takes nothing with it. Its sums come back only once in a batch.
    bench: HostBench,
    depth: HostFilm,
    darkroom: Darkroom,
    /// The last, if the treatment keeps one.
    tally: Option<Signals>,
    is_direct_exact: bool,
    frame: Frame,
    treatment: Treatment,
    layers: Layers,
    /// It has those from the first on. A part of a picture starts at another than 0.
    samples: u32,
    first_sample: u32,
    is_part: bool,
    /// The tiles that are not yet clean, once any is; or those of a part.
    noisy: Option<Arc<[u32]>>,
    cache: LightCache,
    trace: Trace,
    hands: Hands,
    /// Of this picture, and the rays of all surveys.
    learner: Option<Learner>,
    survey_rays: u64,
}

impl Exposure {
    /// Hands the snapshot to each device, and starts an empty picture.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, frame: Frame) -> Result<Self, Error> {
        let (hands, mut crew) = (devices.hands.clone(), Crew::new(devices));
        crew.prepare(snapshot)?;
        let (bench, depth, cache) =
            (HostBench::new(&hands), HostFilm::new(&hands, Layer::Depth), LightCache::new(&hands));
        let mut exposure = Self {
            crew,
            bench,
            depth,
            darkroom: Darkroom::default(),
            tally: None,
            is_direct_exact: false,
            frame,
            treatment: Treatment::default(),
            layers: Layers::default(),
            samples: 0,
            first_sample: 0,
            is_part: false,
            noisy: None,
            cache,
            trace: Trace::default(),
            hands,
            learner: None,
            survey_rays: 0,
        };
        exposure.restart(frame);
        Ok(exposure)
    }

    /// Says what is to be made of this picture and those after it, and starts it anew.
    pub fn treat(&mut self, treatment: Treatment, layers: Layers) {
        (self.layers, self.treatment) =
            (Layers { surfaces: layers.surfaces || darkroom::needs_surfaces(&treatment), ..layers }, treatment);
        self.bench.radiance.layer = darkroom::layer_for(&self.treatment);
        self.restart(self.frame);
    }

    pub fn restart(&mut self, frame: Frame) {
        let films = [
            (&mut self.bench.radiance, true),
            (&mut self.bench.surfaces, self.layers.surfaces),
            (&mut self.depth, self.layers.depth),
        ];
        films.into_iter().filter(|&(_, is_used)| is_used).for_each(|(film, _)| film.restart(&frame));
        self.darkroom.begin(true);
        self.darkroom.wide_glow = None;
        self.cache.clear();
        (self.first_sample, self.is_part) = (0, false);
        (self.frame, self.samples, self.learner, self.tally, self.noisy) = (frame, 0, None, None, None);
    }

    /// Every tile is as clean as the treatment asks.
    pub fn is_clean(&self) -> bool {
        self.noisy.as_ref().is_some_and(|tiles| tiles.is_empty())
    }

    /// The fraction of the tiles that are not known to be that clean.
    pub fn noisy_fraction(&self) -> f64 {
        self.noisy.as_ref().map_or(1.0, |tiles| tiles.len() as f64 / f64::from(self.frame.tile_count()))
    }

    /// No tile has a sample.
    pub fn is_blank(&self) -> bool {
        self.bench.radiance.samples.iter().all(|&samples| samples == 0)
    }

    /// About what a picture takes at its most, while it is traced and developed.
    pub fn bytes_for_each_pixel(treatment: &Treatment, layers: Layers) -> usize {
        let surfaces = layers.surfaces || darkroom::needs_surfaces(treatment);
        let parts = [
            (true, 50),
            (layers.depth, 20),
            (treatment.glow > 0.0 || treatment.meters, 40),
            (surfaces, 270),
            (darkroom::needs_tally(treatment), 100),
            (treatment.denoises, 250),
        ];
        parts.into_iter().filter(|part| part.0).map(|part| part.1).sum()
    }

    /// Those that auto-exposure added when it was last developed.
    fn metered_stops(&self) -> f32 {
        self.darkroom.stops().map_or(0.0, |stops| self.bench.plane(stops, 0)[0])
    }

    /// Whether the direct light has no noise is known from the samples that are added. This finds it without any.
    pub fn look_at(&mut self, snapshot: &Arc<Snapshot>) {
        let frame = subject::traced(snapshot, self.frame, &self.treatment);
        self.is_direct_exact = subject::is_direct_exact(&Job::new(snapshot, frame, &Stop::default()));
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The samples that every pixel has, but for those of clean tiles.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Over its whole life, devices that were lost included.
    pub fn tallies(&self) -> &[Tally] {
        self.crew.tallies()
    }

    /// The samples per pixel to add next. Neither the clock nor the thread count has a say, so the sums always round
    /// alike. The first blocks are short, for the splitter to learn from.
    pub fn next_block(&self) -> u32 {
        let fitting = self.crew.batch_size() / self.frame.pixel_count() as u64;
        // The variance is taken from the differences between blocks.
        let most = match (darkroom::needs_tally(&self.treatment), self.treatment.rejects_outliers) {
            // A server joins late, and its share takes a few blocks to settle.
            (false, _) if self.crew.has_remotes() => self.samples / 4,
            (false, _) => self.samples,
            (true, false) => self.samples / 4,
            (true, true) => (self.samples / 4).min(MOST_WITH_OUTLIER),
        };
        fitting.min(most.into()).clamp(1, LARGEST_BLOCK.into()) as u32
    }

    /// Like [`Self::add_samples`], but if the last device is lost the films are left as they were, fit for a checkpoint.
    pub fn add_all_samples_or_none(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
    ) -> Result<(), Error> {
        let films = [&self.bench.radiance, &self.bench.surfaces, &self.depth];
        let before = (!self.crew.has_cpu()).then(|| films.map(HostFilm::clone));
        let added = self.add_samples(snapshot, camera, count, &Stop::default());
        if let (Err(_), Some(before)) = (&added, before) {
            [self.bench.radiance, self.bench.surfaces, self.depth] = before;
        }
        added.map(drop)
    }

    /// Adds samples to every tile that is not clean, and says whether all got them. If `stop` cut it short, the film
    /// is right as it stands, but no more samples may follow.
    pub fn add_samples(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
        stop: &Stop,
    ) -> Result<bool, Error> {
        self.frame.camera = camera;
        let mut job = Job::new(snapshot, subject::traced(snapshot, self.frame, &self.treatment), stop);
        if self.layers.depth && self.samples == 0 {
            self.crew.draw(&Job { layer: Layer::Depth, ..job.clone() }, Target::Host(&mut self.depth))?;
        }
        self.is_direct_exact = subject::is_direct_exact(&job);
        job.samples = self.first_sample + self.samples..self.first_sample + self.samples + count;
        if job.frame.mode == Mode::Cached {
            const AT_LEAST: u32 = 16;
            job.aids.cache =
                self.cache.prepare(&mut self.crew, &job, &self.trace.advance(snapshot), count.max(AT_LEAST))?;
        }
        if let Some(tiles) = &self.noisy {
            (job.tiles, job.aids.picks) = (0..tiles.len() as u32, tiles.clone());
        }
        let mut light = job.clone().of_layer(self.bench.radiance.layer);
        light.aids.guide = self.learner.as_ref().map(Learner::guide).cloned().unwrap_or_default();
        if self.layers.surfaces {
            self.crew.foresee(&light);
            self.crew.draw(&Job { layer: Layer::Surfaces, ..job }, Target::Host(&mut self.bench.surfaces))?;
        }
        let is_whole = self.crew.draw(&light, Target::Host(&mut self.bench.radiance))?;
        self.samples += if is_whole { count } else { 0 };
        if darkroom::needs_tally(&self.treatment) && !self.is_part {
            self.take_stock()?;
        }
        Ok(is_whole)
    }

    /// Learns a guide for the rest of the picture, unless it has one or too few samples are `coming`. If it is
    /// stopped, it makes do with what it has.
    pub fn learn(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        coming: u32,
        is_stopped: impl Fn() -> bool + Sync,
    ) {
        if self.learner.is_none()
            && let Some(mut learner) = Learner::worth_starting(
                &subject::traced(snapshot, Frame { camera, ..self.frame }, &self.treatment),
                coming,
            )
        {
            learner.learn(&self.hands, snapshot, is_stopped);
            self.survey_rays += learner.rays();
            self.learner = Some(learner);
        }
    }

    /// Over its whole life. They are in no device's tally.
    pub fn survey_rays(&self) -> u64 {
        self.survey_rays
    }

    /// As it was traced. A tile with no samples is black.
    pub fn radiance(&self) -> Vec<[f32; 3]> {
        let mut picture = vec![[0.0; 3]; self.frame.pixel_count()];
        self.bench.radiance.develop_means(0..self.frame.tile_count(), 0, &mut picture, |mean| mean);
        picture
    }
}
