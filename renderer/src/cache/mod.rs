//! The cache of indirect light: its probes are laid on the host, and lit by the tracers.

mod darts;

pub use darts::{COVERED, tightness};

use crate::Error;
use crate::change::{Change, MOST_LAG};
use crate::crew::{Crew, Target};
use crate::film::{Hands, HostFilm};
use darts::{Board, Point};
use tandem_kernels::frame::{Filter, Frame, Layer, Mode, TILE_SIZE};
use tandem_kernels::math::{Rgb, luminance};
use tandem_kernels::sampler::hash;
use tandem_tiles::{AidData, CacheData, Job};

/// Of the picture's paths, as many again of which light the probes.
const SHARE: f32 = 0.125;
/// For each probe, in one job.
const SAMPLES: std::ops::RangeInclusive<u32> = 2..=256;
/// A new probe gets at least so many at once, and one in an unchanged scene no more once it has so many.
const FIRST_SAMPLES: u32 = 32;
const ENOUGH_SAMPLES: f32 = 4096.0;

pub struct LightCache {
    board: Board,
    film: HostFilm,
    jobs: u32,
}

impl LightCache {
    pub fn new(hands: &Hands) -> Self {
        Self { board: Board::new(hands), film: HostFilm::new(hands, Layer::Radiance), jobs: 0 }
    }

    pub fn clear(&mut self) {
        self.board.points.clear();
        self.jobs = 0;
    }

    /// Brings it up to date for a job of the whole picture, of which `coming` samples are expected in all.
    pub fn prepare(&mut self, crew: &mut Crew, job: &Job, change: &Change, coming: u32) -> Result<CacheData, Error> {
        let old = self.board.cover(job, change, self.jobs);
        let count = self.board.points.len();
        let share =
            |samples: u32| (SHARE * job.frame.pixel_count() as f32 * samples as f32 / count.max(1) as f32) as u32;
        let samples = share(job.samples.len() as u32).clamp(*SAMPLES.start(), *SAMPLES.end());
        let memory = if change.is_any { 0.5 * change.memory * samples as f32 } else { f32::INFINITY };
        if change.is_any || self.board.points[..old].iter().any(|point| point.samples < ENOUGH_SAMPLES) {
            self.light(crew, job, 0..old, samples, memory)?;
        }
        self.light(crew, job, old..count, share(coming).clamp(samples.max(FIRST_SAMPLES), 4 * SAMPLES.end()), 0.0)?;
        Ok(self.board.data())
    }

    /// What a probe had counts for no more samples than `memory`.
    fn light(
        &mut self,
        crew: &mut Crew,
        job: &Job,
        which: std::ops::Range<usize>,
        samples: u32,
        memory: f32,
    ) -> Result<(), Error> {
        let points = &mut self.board.points[which];
        if points.is_empty() {
            return Ok(());
        }
        self.jobs = self.jobs.wrapping_add(1);
        let frame = Frame {
            width: TILE_SIZE,
            height: (points.len() as u32).div_ceil(TILE_SIZE),
            seed: job.frame.seed ^ hash(self.jobs),
            // A firefly in one probe would be a blotch.
            effects: Frame::CAUSTIC_BLUR,
            filter: Filter::Box,
            mode: Mode::Probes,
            ..job.frame
        };
        let cache = CacheData { probes: points.iter().map(|point| point.probe).collect(), ..CacheData::default() };
        let job = Job {
            aids: AidData { cache, ..AidData::default() },
            samples: 0..samples,
            ..Job::new(&job.snapshot, frame, &job.stop)
        };
        self.film.restart(&frame);
        crew.draw(&job, Target::Host(&mut self.film))?;
        let mut found = vec![None; frame.pixel_count()];
        self.film.develop_means(job.tiles, 0, &mut found, |light| Some(Rgb::from(light)));
        let lit: Vec<_> = points.iter_mut().zip(found).filter_map(|(point, light)| Some((point, light?))).collect();
        let pairs = lit.iter().map(|(point, light)| [point.probe.light, *light].map(luminance));
        let memory = memory.min(MOST_LAG / change_beyond_noise(pairs) * samples as f32);
        for (Point { probe, samples: had, .. }, light) in lit {
            *had = had.min(memory) + samples as f32;
            probe.light = probe.light.lerp(&light, samples as f32 / *had);
        }
        Ok(())
    }
}

/// From the old and the new light of each probe, as a share of their sum.
fn change_beyond_noise(pairs: impl Iterator<Item = [f32; 2]>) -> f32 {
    let sums = |[old, new, squares]: [f32; 3], pair: [f32; 2]| {
        [old + pair[0], new + pair[1], squares + (pair[1] - pair[0]).powi(2)]
    };
    let [old, new, squares] = pairs.fold([0.0; 3], sums);
    ((new - old).abs() - 4.0 * squares.sqrt()).max(0.0) / old.max(new)
}
