use crate::crew::{Crew, LARGEST_BLOCK, Target};
use crate::film::HostFilm;
use crate::guiding::{Learner, Surveyors};
use crate::{Devices, Error, Tally, medium};
use std::sync::Arc;
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Job, Snapshot, Stop};

/// Pictures for files. A picture's samples may be of different snapshots, which is how motion blurs.
pub struct Exposure {
    crew: Crew,
    /// On the host, so that a GPU that is lost takes nothing with it. Its sums come back only once in a batch.
    film: HostFilm,
    frame: Frame,
    samples: u32,
    surveyors: Surveyors,
    /// Of this picture, and the rays of all surveys.
    learner: Option<Learner>,
    survey_rays: u64,
}

impl Exposure {
    /// Hands the snapshot to each device, and starts an empty picture.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, frame: Frame) -> Result<Self, Error> {
        let film = HostFilm::new(devices.committer.pool.clone());
        let (surveyors, crew) = (devices.surveyors.clone(), Crew::new(devices));
        let mut exposure = Self { crew, film, frame, samples: 0, surveyors, learner: None, survey_rays: 0 };
        exposure.crew.prepare(snapshot)?;
        exposure.restart(frame);
        Ok(exposure)
    }

    pub fn restart(&mut self, frame: Frame) {
        self.film.restart(&frame);
        (self.frame, self.samples, self.learner) = (frame, 0, None);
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
        let (frame, samples) = (self.frame_from(snapshot, camera), self.samples..self.samples + count);
        let guide = self.learner.as_ref().map(Learner::guide).cloned().unwrap_or_default();
        let (snapshot, tiles, stop) = (snapshot.clone(), 0..frame.tile_count(), stop.clone());
        let job = Job { snapshot, guide, frame, layer: Layer::Radiance, tiles, samples, is_for_own_film: false, stop };
        let is_whole = self.crew.draw(&job, Target::Host(&mut self.film))?;
        self.samples += if is_whole { count } else { 0 };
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
            && let Some(mut learner) = Learner::worth_starting(&self.frame_from(snapshot, camera), coming)
        {
            learner.learn(&self.surveyors, snapshot, is_stopped);
            self.survey_rays += learner.rays();
            self.learner = Some(learner);
        }
    }

    /// Over its whole life. They are in no device's tally.
    pub fn survey_rays(&self) -> u64 {
        self.survey_rays
    }

    fn frame_from(&self, snapshot: &Arc<Snapshot>, camera: Camera) -> Frame {
        Frame { camera, medium: medium::around(snapshot, camera.position), ..self.frame }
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
