//! The tracers as one: shares out a job's tiles, and has those of a tracer that fails drawn by the others.

use crate::{Devices, Error, Notify};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::Layer;
use tandem_tiles::{Film, Job, Snapshot, Splitter, Tracer, TracerError};

/// The most samples per pixel in one job. More would make a GPU's launches too long, or too narrow to fill it.
pub const LARGEST_BLOCK: u32 = 64;

/// What one device has drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub name: String,
    pub tiles: u64,
    pub rays: u64,
}

impl Tally {
    /// What each has drawn since the earlier tallies.
    pub fn since(now: &[Self], earlier: &[Self]) -> Vec<Self> {
        let gain = |(now, earlier): (&Self, &Self)| Self {
            name: now.name.clone(),
            tiles: now.tiles - earlier.tiles,
            rays: now.rays - earlier.rays,
        };
        now.iter().zip(earlier).map(gain).collect()
    }

    /// Adds a frame's tallies to those of the frames before, of which there may be none.
    pub fn add(all: &mut Vec<Self>, frame: &[Self]) {
        all.iter_mut()
            .zip(frame)
            .for_each(|(all, new)| (all.tiles, all.rays) = (all.tiles + new.tiles, all.rays + new.rays));
        all.extend_from_slice(&frame[all.len()..]);
    }
}

pub struct Crew {
    /// Each with the index of its tally.
    tracers: Vec<(Box<dyn Tracer>, usize)>,
    tallies: Vec<Tally>,
    splitter: Splitter,
    notify: Notify,
}

impl Crew {
    pub fn new(Devices { tracers, notify, .. }: Devices) -> Self {
        Self {
            tallies: tracers.iter().map(|tracer| Tally { name: tracer.name().into(), tiles: 0, rays: 0 }).collect(),
            splitter: Splitter::new(tracers.len()),
            tracers: tracers.into_iter().zip(0..).collect(),
            notify,
        }
    }

    /// Over its whole life, devices that were lost included.
    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    pub fn batch_size(&self) -> u64 {
        self.tracers.iter().map(|(tracer, _)| tracer.batch_size()).sum()
    }

    pub fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        for index in (0..self.tracers.len()).rev() {
            if let Err(error) = self.tracers[index].0.prepare(snapshot) {
                self.drop_tracer(index, error)?;
            }
        }
        Ok(())
    }

    /// Says whether every tile got every sample, which only the job's `stop` prevents.
    pub fn draw(&mut self, job: &Job, film: &mut dyn Film) -> Result<bool, Error> {
        for start in job.samples.clone().step_by(LARGEST_BLOCK as usize) {
            let block = Job { samples: start..job.samples.end.min(start + LARGEST_BLOCK), ..job.clone() };
            let (mut undrawn, mut drawn) = (vec![job.tiles.clone()], 0);
            while let Some(tiles) = undrawn.pop() {
                drawn += self.share(&block, tiles, film, &mut undrawn)?;
            }
            let is_stopped = job.stop.is_requested() && block.samples.end < job.samples.end;
            if is_stopped || drawn as usize != job.tiles.len() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Has the tracers draw the tiles, and gives how many they drew. Those of a tracer that fails go into `undrawn`.
    fn share(
        &mut self,
        job: &Job,
        tiles: Range<u32>,
        film: &mut dyn Film,
        undrawn: &mut Vec<Range<u32>>,
    ) -> Result<u32, Error> {
        let (mut started, mut next) = (Vec::new(), tiles.start);
        for (index, count) in self.splitter.plan(tiles.len() as u32).into_iter().enumerate().filter(|share| share.1 > 0)
        {
            let tiles = next..next + count;
            next = tiles.end;
            started.push((index, tiles.clone(), self.tracers[index].0.start(Job { tiles, ..job.clone() })));
        }

        let (mut drawn, mut failures) = (0, Vec::new());
        for (index, tiles, start) in started {
            let (tracer, tally) = &mut self.tracers[index];
            match start.and_then(|()| tracer.finish()) {
                Ok(traced) => {
                    let (count, samples) = (traced.tiles.len() as u32, job.samples.len() as u32);
                    film.add(&traced.tiles, samples);
                    if count as usize == tiles.len() && job.layer == Layer::Radiance {
                        self.splitter.record(index, count, samples, traced.time);
                    }
                    self.tallies[*tally].tiles += u64::from(count);
                    self.tallies[*tally].rays += traced.rays;
                    drawn += count;
                }
                Err(error) => {
                    undrawn.push(tiles);
                    failures.push((index, error));
                }
            }
        }
        for (index, error) in failures.into_iter().rev() {
            self.drop_tracer(index, error)?;
        }
        Ok(drawn)
    }

    /// The last tracer stays, so that there is always one to ask.
    fn drop_tracer(&mut self, index: usize, error: TracerError) -> Result<(), Error> {
        let message = format!("{}: {error}", self.tracers[index].0.name());
        if self.tracers.len() == 1 {
            return Err(Error(message));
        }
        (self.notify)(&format!("{message}; going on without it"));
        self.tracers.remove(index);
        self.splitter.remove(index);
        Ok(())
    }
}
