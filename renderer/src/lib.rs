//! Internal to tandem: the frame loop. It splits each frame among the tracers, and adds what they draw to a film.

mod devices;
mod film;
mod medium;
mod tone;

pub use devices::{DeviceChoice, Devices, Hardware};
pub use tandem_cpu_tracer::InstructionSet;

use film::HostFilm;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Film, Job, Snapshot, Splitter, Stop, Tracer, TracerError};

/// The most samples per pixel in one frame. More would make a GPU's launches too long, or too narrow to fill it.
const LARGEST_BLOCK: u32 = 64;

/// No device is left to draw with.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// What one device has drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub name: String,
    pub tiles: u64,
    pub rays: u64,
}

/// Takes one line about something that went wrong, but that rendering survives.
pub type Notify = fn(&str);

pub struct Renderer {
    /// Each with the index of its tally.
    tracers: Vec<(Box<dyn Tracer>, usize)>,
    tallies: Vec<Tally>,
    splitter: Splitter,
    snapshot: Arc<Snapshot>,
    frame: Frame,
    film: Box<dyn Film>,
    samples: u32,
    notify: Notify,
}

impl Renderer {
    /// Hands the snapshot to each device, and starts an empty picture.
    pub fn new(
        Devices(tracers): Devices,
        snapshot: Arc<Snapshot>,
        frame: Frame,
        notify: Notify,
    ) -> Result<Self, Error> {
        let mut renderer = Self {
            tallies: tracers.iter().map(|tracer| Tally { name: tracer.name().into(), tiles: 0, rays: 0 }).collect(),
            splitter: Splitter::new(tracers.len()),
            tracers: tracers.into_iter().zip(0..).collect(),
            snapshot,
            frame,
            film: Box::new(HostFilm::default()),
            samples: 0,
            notify,
        };
        for index in (0..renderer.tracers.len()).rev() {
            if let Err(error) = renderer.tracers[index].0.prepare(&renderer.snapshot) {
                renderer.drop_tracer(index, error)?;
            }
        }
        renderer.restart(frame);
        Ok(renderer)
    }

    /// Starts an empty picture. The frame's `absorption` is set from where its camera is.
    pub fn restart(&mut self, mut frame: Frame) {
        frame.absorption = medium::absorption_at(&self.snapshot, frame.camera.position);
        self.film.restart(&frame);
        (self.frame, self.samples) = (frame, 0);
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    pub fn film(&self) -> &dyn Film {
        &*self.film
    }

    /// The samples that every pixel has.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Over the renderer's whole life, devices that were lost included.
    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    /// The samples per pixel for a file's next frame. Neither the clock nor the thread count has a say, so the sums
    /// always round alike. The first frames are short, for the splitter to learn from.
    pub fn next_block(&self) -> u32 {
        let batch: u64 = self.tracers.iter().map(|(tracer, _)| tracer.batch_size()).sum();
        let fitting = batch / (u64::from(self.frame.width) * u64::from(self.frame.height));
        fitting.min(self.samples.into()).clamp(1, LARGEST_BLOCK.into()) as u32
    }

    /// Adds samples to every pixel, and says whether all got them. If `stop` cut it short, the film is right as it
    /// stands, but only `restart` may follow.
    pub fn add_samples(&mut self, count: u32, stop: &Stop) -> Result<bool, Error> {
        let end = self.samples + count;
        while self.samples < end {
            let samples = self.samples..end.min(self.samples + LARGEST_BLOCK);
            let (mut undrawn, mut drawn) = (Vec::from_iter(Some(0..self.frame.tile_count())), 0);
            while let Some(tiles) = undrawn.pop() {
                drawn += self.share(tiles, &samples, stop, &mut undrawn)?;
            }
            if drawn < self.frame.tile_count() {
                return Ok(false);
            }
            self.samples = samples.end;
        }
        Ok(true)
    }

    /// Has the tracers draw the tiles, and gives how many they drew. Those of a tracer that fails go into `undrawn`.
    fn share(
        &mut self,
        tiles: Range<u32>,
        samples: &Range<u32>,
        stop: &Stop,
        undrawn: &mut Vec<Range<u32>>,
    ) -> Result<u32, Error> {
        let (mut started, mut next) = (Vec::new(), tiles.start);
        for (index, count) in self.splitter.plan(tiles.len() as u32).into_iter().enumerate().filter(|share| share.1 > 0)
        {
            let tiles = next..next + count;
            next = tiles.end;
            let (snapshot, samples, stop) = (self.snapshot.clone(), samples.clone(), stop.clone());
            let job = Job { snapshot, frame: self.frame, tiles: tiles.clone(), samples, stop };
            started.push((index, tiles, self.tracers[index].0.start(job)));
        }

        let (mut drawn, mut failures) = (0, Vec::new());
        for (index, tiles, start) in started {
            let (tracer, tally) = &mut self.tracers[index];
            match start.and_then(|()| tracer.finish()) {
                Ok(traced) => {
                    let (count, samples) = (traced.tiles.len() as u32, samples.len() as u32);
                    self.film.add(&traced.tiles, samples);
                    if count as usize == tiles.len() {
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

#[cfg(test)]
mod tests;
