//! The film of a picture for a screen. It is on a GPU where there is one, with a copy on the host to go on from if
//! that GPU is lost.

use crate::crew::{Crew, Target};
use crate::film::HostFilm;
use crate::{Error, Picture};
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_tiles::Job;

pub struct ScreenFilm {
    host: HostFilm,
    /// While the film is on a device: the samples of each pixel in the host's copy.
    copied: Option<u32>,
}

impl ScreenFilm {
    pub fn new(host: HostFilm) -> Self {
        Self { host, copied: None }
    }

    /// Where the radiance is wanted the sums have to come back anyway, so they are kept on the host.
    pub fn restart(&mut self, crew: &mut Crew, frame: &Frame, wants_radiance: bool) -> Result<(), Error> {
        self.host.restart(frame);
        self.copied = (!wants_radiance && crew.open_film(frame)?).then_some(0);
        Ok(())
    }

    pub fn draw(&mut self, crew: &mut Crew, job: &Job) -> Result<(), Error> {
        crew.draw(job, if self.copied.is_some() { Target::Device } else { Target::Host(&mut self.host) }).map(drop)
    }

    /// Brings the job's tiles in the picture up to date. The display may be left in its `print`.
    pub fn develop(&mut self, crew: &mut Crew, job: &Job, picture: &mut Picture) -> Result<(), Error> {
        if self.copied.is_none() || job.tiles.len() < job.frame.tile_count() as usize {
            fetch(crew, picture)?;
        }
        if self.copied.is_some() {
            picture.print = crew.with_film(|film| film.develop(job.tiles.clone(), job.samples.end))?;
            return if job.tiles.len() < job.frame.tile_count() as usize { fetch(crew, picture) } else { Ok(()) };
        }
        self.host.develop_display(job.tiles.clone(), picture.display_mut());
        if !picture.radiance.is_empty() {
            self.host.develop_radiance(job.tiles.clone(), Arc::make_mut(&mut picture.radiance).as_mut_slice());
        }
        Ok(())
    }

    /// Every pixel must have that many samples.
    pub fn keep_copy(&mut self, crew: &mut Crew, frame: &Frame, samples: u32) -> Result<(), Error> {
        if self.copied.is_some()
            && let Some(tiles) = crew.with_film(|film| film.read())?
        {
            self.host.restart(frame);
            self.host.add(&Vec::from_iter((0..).zip(&tiles)), samples);
            self.copied = Some(samples);
        }
        Ok(())
    }

    /// If the device's film has been lost, goes on with the host's copy, and gives the samples in that.
    pub fn recover(&mut self, crew: &Crew, picture: &mut Picture) -> Option<u32> {
        let samples = self.copied.take_if(|_| !crew.has_film())?;
        picture.print = None;
        if samples > 0 {
            self.host.develop_display(0..u32::MAX, picture.display_mut());
        }
        Some(samples)
    }
}

/// Has the picture's display whole on the host. If that fails, the film is lost.
pub fn fetch(crew: &mut Crew, picture: &mut Picture) -> Result<(), Error> {
    picture.fetch().or_else(|error| crew.with_film(|_| Err::<(), _>(error)).map(drop))
}
