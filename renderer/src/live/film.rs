//! The film of a picture for a screen, and its darkroom. They are on a GPU where there is one, with a copy of the
//! radiance on the host to go on from if that GPU is lost.

use crate::crew::{Crew, Target};
use crate::darkroom::{self, Continuity, Darkroom, HostBench, Round};
use crate::film::Hands;
use crate::{Error, Layers, Picture};
use std::sync::Arc;
use std::time::Duration;
use tandem_kernels::darkroom::Image;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::math::Vec3;
use tandem_tiles::{Bench, Job, ToneData, TracerError};
use tandem_world::style::Treatment;

pub struct ScreenFilm {
    host: HostBench,
    /// While the film is on a device: the samples of each pixel in the host's copy.
    copied: Option<u32>,
    darkroom: Darkroom,
    /// What the darkroom is at work on, if that is to be shown.
    coming: Option<Image>,
    has_surfaces: bool,
}

impl ScreenFilm {
    pub fn new(hands: &Hands) -> Self {
        Self {
            host: HostBench::new(hands),
            copied: None,
            darkroom: Darkroom::default(),
            coming: None,
            has_surfaces: false,
        }
    }

    /// Where more than the display is wanted the sums have to come back anyway, so they are kept on the host.
    pub fn restart(
        &mut self,
        crew: &mut Crew,
        frame: &Frame,
        layers: Layers,
        treatment: &Treatment,
        is_cut: bool,
    ) -> Result<(), Error> {
        self.has_surfaces = layers.surfaces || darkroom::needs_surfaces(treatment);
        let layer = darkroom::layer_for(treatment);
        self.host.radiance.layer = layer;
        self.host.radiance.restart(frame);
        let (was_on_device, crew_size) = (self.copied.is_some() && crew.has_film(), crew.headcount());
        self.copied =
            (!layers.radiance && !layers.surfaces && crew.open_film(frame, layer, self.has_surfaces)?).then_some(0);
        if self.has_surfaces && self.copied.is_none() {
            self.host.surfaces.restart(frame);
        }
        let has_moved = was_on_device != self.copied.is_some() || crew_size != crew.headcount();
        self.darkroom.begin(is_cut || has_moved || !treatment.denoises && !treatment.meters);
        self.coming = None;
        Ok(())
    }

    pub fn has_surfaces(&self) -> bool {
        self.has_surfaces
    }

    pub fn draw(&mut self, crew: &mut Crew, job: &Job) -> Result<(), Error> {
        crew.draw(job, if self.copied.is_some() { Target::Device } else { Target::Host(self.host.film(job.layer)) })
            .map(drop)
    }

    /// Tone maps the job's tiles, with no darkroom. The display may be left in the picture's `print`.
    pub fn develop_tiles(
        &mut self,
        crew: &mut Crew,
        job: &Job,
        tone: &ToneData,
        picture: &mut Picture,
    ) -> Result<(), Error> {
        let is_part = job.tiles.len() < job.frame.tile_count() as usize;
        if self.copied.is_none() || is_part {
            fetch(crew, picture)?;
        }
        if self.copied.is_some() {
            picture.print = crew.with_film(|film| film.develop(job.tiles.clone(), job.samples.end, tone))?;
            return if is_part { fetch(crew, picture) } else { Ok(()) };
        }
        self.host.radiance.develop_display(job.tiles.clone(), picture.display_mut(), tone);
        if !picture.radiance.is_empty() {
            self.host.radiance.develop_means(
                job.tiles.clone(),
                0,
                Arc::make_mut(&mut picture.radiance).as_mut_slice(),
                |mean| mean,
            );
        }
        Ok(())
    }

    /// Brings the job's tiles of the picture's albedo and normal up to date.
    pub fn develop_surfaces(&self, job: &Job, picture: &mut Picture) {
        let unit = |normal: [f32; 3]| Vec3::from(normal).try_normalize(1e-6).unwrap_or_default().into();
        let (film, tiles) = (&self.host.surfaces, job.tiles.clone());
        film.develop_means(tiles.clone(), 0, Arc::make_mut(&mut picture.albedo).as_mut_slice(), |albedo| {
            albedo.map(|it| it.min(1.0))
        });
        film.develop_means(tiles, 1, Arc::make_mut(&mut picture.normal).as_mut_slice(), unit);
    }

    /// `None` if the film is lost.
    fn on_bench<T>(
        &mut self,
        crew: &mut Crew,
        work: impl FnOnce(&mut Darkroom, &mut dyn Bench) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        match self.copied {
            Some(_) => crew.with_bench(|bench| work(&mut self.darkroom, bench)),
            None => Ok(Some(work(&mut self.darkroom, &mut self.host)?)),
        }
    }

    /// Has the darkroom take in the new samples and, if it `is_shown`, make a picture.
    pub fn plan(&mut self, crew: &mut Crew, round: &Round, is_shown: bool) -> Result<(), Error> {
        let plan = |darkroom: &mut Darkroom, bench: &mut dyn Bench| {
            let signals = darkroom.tally(bench, round)?;
            if !is_shown {
                return Ok(None);
            }
            let has_faded = round.treatment.denoises && Continuity::has_faded(round.samples);
            let has_guides =
                darkroom::needs_surfaces(round.treatment) && !has_enough_surfaces(round.treatment, round.samples);
            let guides = if has_guides { darkroom.guides(bench, round)? } else { Image::NONE };
            let color = darkroom.clean(bench, round, signals, guides, has_faded)?;
            darkroom.finish(bench, round, color, guides).map(Some)
        };
        self.coming = self.on_bench(crew, plan)?.flatten();
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        self.darkroom.is_busy()
    }

    /// Lets the darkroom work for about so long. A picture that it finishes may be left in the `print`.
    pub fn work(&mut self, crew: &mut Crew, time: Duration, picture: &mut Picture) -> Result<(), Error> {
        self.on_bench(crew, |darkroom, bench| darkroom.work(bench, time))?;
        let Some(color) = self.coming.take_if(|_| !self.darkroom.is_busy()) else { return Ok(()) };
        picture.shown_size = [color.width, color.height];
        (picture.print, picture.display) =
            (self.on_bench(crew, |_, bench| Darkroom::print(bench, color))?, Arc::default());
        if !picture.radiance.is_empty() {
            picture.radiance = Arc::new(self.host.read(color, 0));
        }
        if self.copied.is_none() { Ok(picture.fetch()?) } else { Ok(()) }
    }

    /// Every pixel must have that many samples.
    pub fn keep_copy(&mut self, crew: &mut Crew, frame: &Frame, samples: u32) -> Result<(), Error> {
        if self.copied.is_some()
            && let Some(tiles) = crew.with_film(|film| film.read())?
        {
            self.host.radiance.restart(frame);
            self.host.radiance.add(tiles.iter().enumerate().map(|(number, sums)| (number as u32, sums)), samples);
            self.copied = Some(samples);
        }
        Ok(())
    }

    /// If the device's film has been lost, goes on with the host's copy, and gives the samples in that.
    pub fn recover(&mut self, crew: &Crew, frame: &Frame, tone: &ToneData, picture: &mut Picture) -> Option<u32> {
        let samples = self.copied.take_if(|_| !crew.has_film())?;
        (picture.print, self.darkroom, self.coming) = (None, Darkroom::default(), None);
        if self.has_surfaces {
            self.host.film(Layer::Surfaces).restart(frame);
        }
        let display = picture.display_mut();
        if samples > 0 {
            self.host.radiance.develop_display(0..u32::MAX, display, tone);
        }
        Some(samples)
    }
}

/// A picture with so many samples has no use for more.
pub fn has_enough_surfaces(treatment: &Treatment, samples: u32) -> bool {
    Continuity::has_faded(samples) && !treatment.is_transparent && !treatment.draws_discs
}

/// Has the picture's display whole on the host. If that fails, the film is lost.
pub fn fetch(crew: &mut Crew, picture: &mut Picture) -> Result<(), Error> {
    picture.fetch().or_else(|error| crew.with_film(|_| Err::<(), _>(error)).map(drop))
}
