use crate::crew::{Crew, LARGEST_BLOCK};
use crate::film::HostFilm;
use crate::{Devices, Error, Tally, medium};
use std::sync::Arc;
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Film, Job, Snapshot, Stop};

/// Pictures for files. A picture's samples may be of different snapshots, which is how motion blurs.
pub struct Exposure {
    crew: Crew,
    film: Box<dyn Film>,
    frame: Frame,
    samples: u32,
}

impl Exposure {
    /// Hands the snapshot to each device, and starts an empty picture.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, frame: Frame) -> Result<Self, Error> {
        let film = Box::new(HostFilm::new(devices.committer.pool.clone()));
        let mut exposure = Self { crew: Crew::new(devices), film, frame, samples: 0 };
        exposure.crew.prepare(snapshot)?;
        exposure.restart(frame);
        Ok(exposure)
    }

    pub fn restart(&mut self, frame: Frame) {
        self.film.restart(&frame);
        (self.frame, self.samples) = (frame, 0);
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The samples that every pixel has.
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
        fitting.min(self.samples.into()).clamp(1, LARGEST_BLOCK.into()) as u32
    }

    /// Adds samples to every pixel, and says whether all got them. If `stop` cut it short, the film is right as it
    /// stands, but only `restart` may follow.
    pub fn add_samples(
        &mut self,
        snapshot: &Arc<Snapshot>,
        camera: Camera,
        count: u32,
        stop: &Stop,
    ) -> Result<bool, Error> {
        let frame = Frame { camera, absorption: medium::absorption_at(snapshot, camera.position), ..self.frame };
        let end = self.samples + count;
        while self.samples < end {
            let samples = self.samples..end.min(self.samples + LARGEST_BLOCK);
            let (snapshot, tiles, stop) = (snapshot.clone(), 0..frame.tile_count(), stop.clone());
            let job = Job { snapshot, frame, layer: Layer::Radiance, tiles, samples, stop };
            if !self.crew.draw(&job, &mut *self.film)? {
                return Ok(false);
            }
            self.samples = job.samples.end;
        }
        Ok(true)
    }

    /// A tile with no samples is black.
    pub fn radiance(&self) -> Vec<[f32; 3]> {
        let mut picture = vec![[0.0; 3]; self.frame.pixel_count()];
        self.film.develop_radiance(0..self.frame.tile_count(), &mut picture);
        picture
    }

    /// Tone-mapped sRGB, as `0x00RRGGBB`.
    pub fn display(&self) -> Vec<u32> {
        let mut picture = vec![0; self.frame.pixel_count()];
        self.film.develop_display(0..self.frame.tile_count(), &mut picture);
        picture
    }
}
