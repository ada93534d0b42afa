//! Frames for a screen. A view that has changed is drawn as well as the budget allows. One that stays is drawn again
//! at full size, over that picture, in slices that are each short enough not to hold up the next change.

use crate::budget::{Budget, Plan};
use crate::crew::{Crew, Target};
use crate::film::HostFilm;
use crate::guiding::{Learner, Surveyors};
use crate::picture::{Layers, Picture, Times, stretch};
use crate::screen::{ScreenFilm, fetch};
use crate::{Devices, Error, Tally, medium};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, Layer};
use tandem_tiles::{Job, Snapshot, Stop};

/// However large the budget, so that a still view answers at once.
const LONGEST_SLICE: Duration = Duration::from_millis(40);
/// A frame with so many samples is worth a guide of its own. One with fewer is likely to be one of a game's.
const POSTER_SAMPLES: u32 = 32;
/// About the most work on a still picture that is lost with a GPU.
const COPY_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Request {
    /// Comes back with the picture.
    pub number: u64,
    pub snapshot: Arc<Snapshot>,
    /// How long the snapshot took, for the statistics.
    pub commit_time: Duration,
    /// At full size.
    pub frame: Frame,
    pub layers: Layers,
    pub pace: Pace,
    /// Nothing of the frames before holds for this one.
    pub is_cut: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// What a frame may take. Without it, every frame is whole and at full size.
    pub budget: Option<Duration>,
    /// In each frame. Without it, as many as the budget allows, or else one.
    pub samples: Option<u32>,
    /// A still picture is finished when it has this many samples, or has had this much time and has any.
    pub most_samples: u32,
    pub most_time: Option<Duration>,
    /// Whether a still picture may learn a guide.
    pub is_guided: bool,
}

pub struct Live {
    pub crew: Crew,
    surveyors: Surveyors,
    film: ScreenFilm,
    pub copy_interval: Duration,
    depth: HostFilm,
    budget: Budget,
    /// What `picture` shows.
    subject: Option<(Weak<Snapshot>, Frame, Layers)>,
    picture: Picture,
    /// `None` while the picture is only a quick one.
    still: Option<Still>,
    quick_frames: u32,
}

/// A picture at full size, which gets its samples in passes over all tiles.
#[derive(Default)]
struct Still {
    pass: Range<u32>,
    next_tile: u32,
    /// Of this pass so far, of those since the film was last copied, and of all.
    pass_time: Duration,
    uncopied_time: Duration,
    time: Duration,
    /// Seconds for each path in the last slice, which may be in a costlier part of the picture than most.
    local_cost: f64,
    learner: Option<Learner>,
}

impl Live {
    pub fn new(devices: Devices) -> Self {
        let film = || HostFilm::new(devices.committer.pool.clone());
        Self {
            film: ScreenFilm::new(film()),
            copy_interval: COPY_INTERVAL,
            depth: film(),
            surveyors: devices.surveyors.clone(),
            crew: Crew::new(devices),
            budget: Budget::default(),
            subject: None,
            picture: Picture::default(),
            still: None,
            quick_frames: 0,
        }
    }

    /// If `stop` cuts it short, the picture is unfinished and is not built upon. If it `is_followed` at once by another,
    /// its pixels may be left on their way.
    pub fn draw(&mut self, request: &Request, stop: &Stop, is_followed: impl Fn() -> bool) -> Result<Picture, Error> {
        let (before, mut is_new) = (self.crew.tallies().to_vec(), false);
        loop {
            is_new |= self.draw_once(request, stop)?;
            let started = Instant::now();
            if !is_followed() {
                fetch(&mut self.crew, &mut self.picture)?;
            }
            self.picture.times.develop += started.elapsed();
            match (self.film.recover(&self.crew, &mut self.picture), &mut self.still) {
                (None, _) => break,
                (Some(samples), Some(still)) => (still.pass, still.next_tile) = (0..samples, 0),
                (Some(_), None) => self.subject = None,
            }
        }
        let tallies = Tally::since(self.crew.tallies(), &before);
        Ok(Picture { number: request.number, full_size: request.frame.size(), is_new, tallies, ..self.picture.clone() })
    }

    /// Says whether the picture is a new one. If the film is lost meanwhile, it has to be called again.
    fn draw_once(&mut self, request: &Request, stop: &Stop) -> Result<bool, Error> {
        let started = Instant::now();
        let Request { snapshot, frame, pace, .. } = request;
        // A layer that is no longer asked for is kept up, in case it is again.
        let holds = |(known, known_frame, layers): &(Weak<_>, _, Layers)| {
            let has_layers = layers.depth >= request.layers.depth && layers.radiance >= request.layers.radiance;
            known.as_ptr() == Arc::as_ptr(snapshot) && known_frame == frame && has_layers && !request.is_cut
        };
        let kept = self.subject.take().filter(holds).map(|(.., layers)| layers);
        let (is_new, layers) = (kept.is_none(), kept.unwrap_or(request.layers));
        self.crew.prepare(snapshot)?;
        self.picture.times = Times { commit: request.commit_time, upload: started.elapsed(), ..Times::default() };
        if request.is_cut {
            self.budget.cut();
        }
        if is_new {
            self.still = None;
        }
        let frame = Frame { medium: medium::around(snapshot, frame.camera.position), ..*frame };
        let job = Job {
            snapshot: snapshot.clone(),
            guide: Default::default(),
            frame,
            layer: Layer::Radiance,
            tiles: 0..0,
            samples: 0..0,
            is_for_own_film: false,
            stop: stop.clone(),
        };
        match pace.budget {
            Some(time) if is_new => {
                self.draw_quickly(job, layers, self.budget.plan(time, frame.size(), pace.samples, pace.most_samples))?
            }
            _ => self.refine(job, layers, pace)?,
        }
        if !stop.is_requested() {
            self.subject = Some((Arc::downgrade(snapshot), request.frame, layers));
        }
        Ok(is_new)
    }

    fn draw_quickly(&mut self, job: Job, layers: Layers, plan: Plan) -> Result<(), Error> {
        let (full, [width, height]) = (job.frame, plan.size);
        let pixel_aspect = (full.width as f32 / width as f32) / (full.height as f32 / height as f32);
        // With new noise on each frame the eye averages it, where a fixed pattern would look like dirt on the screen.
        self.quick_frames = self.quick_frames.wrapping_add(1);
        let seed = full.seed.wrapping_add(self.quick_frames);
        let frame = Frame { width, height, pixel_aspect, survival: plan.survival, seed, ..full };
        self.start_picture(&frame, layers, false)?;
        self.trace(Job { frame, tiles: 0..frame.tile_count(), samples: 0..plan.samples, ..job }, layers)?;
        (self.picture.samples, self.picture.is_finished) = (plan.samples, false);
        self.budget.record(plan.work(), self.picture.times.busy());
        Ok(())
    }

    fn refine(&mut self, job: Job, layers: Layers, pace: &Pace) -> Result<(), Error> {
        if self.still.is_none() {
            self.start_picture(&job.frame, layers, pace.budget.is_some())?;
        }
        let (mut still, frame) = (self.still.take().unwrap_or_default(), job.frame);
        let is_finished = |still: &Still| {
            let is_late = still.pass.end > 0 && pace.most_time.is_some_and(|most| still.time >= most);
            still.next_tile == 0 && (still.pass.end >= pace.most_samples || is_late)
        };
        if !is_finished(&still) && self.learn(&mut still, &job, pace) {
            let (pixels, tile_count) = (job.frame.pixel_count() as f64, job.frame.tile_count());
            let affordable = pace
                .budget
                .map(|time| time.min(LONGEST_SLICE))
                .map(|time| self.budget.paths_within(time).unwrap_or(0.0).min(time.as_secs_f64() / still.local_cost));
            if still.next_tile == 0 {
                let count = pace.samples.unwrap_or((affordable.unwrap_or(0.0) / pixels) as u32).max(1);
                still.pass = still.pass.end..pace.most_samples.min(still.pass.end.saturating_add(count));
            }
            let paths_in_tile = pixels / f64::from(tile_count) * still.pass.len() as f64;
            let tiles = affordable
                .map_or(tile_count, |paths| (paths / paths_in_tile) as u32)
                .clamp(1, tile_count - still.next_tile);
            let guide = still.learner.as_ref().map(Learner::guide).cloned().unwrap_or_default();
            self.trace(
                Job { guide, tiles: still.next_tile..still.next_tile + tiles, samples: still.pass.clone(), ..job },
                layers,
            )?;

            let time = self.picture.times.busy();
            still.local_cost = time.as_secs_f64() / (f64::from(tiles) * paths_in_tile);
            (still.time, still.pass_time) = (still.time + time, still.pass_time + time);
            still.next_tile = (still.next_tile + tiles) % tile_count;
            if still.next_tile == 0 {
                still.uncopied_time += still.pass_time;
                self.budget.record(pixels * still.pass.len() as f64, std::mem::take(&mut still.pass_time));
                if still.uncopied_time >= self.copy_interval {
                    still.uncopied_time = Duration::ZERO;
                    self.film.keep_copy(&mut self.crew, &frame, still.pass.end)?;
                }
            }
        }
        self.picture.samples = if still.next_tile == 0 { still.pass.end } else { still.pass.start };
        self.picture.is_finished = is_finished(&still);
        self.still = Some(still);
        Ok(())
    }

    /// Works on a guide, if one is due. Says whether there is time left to draw.
    fn learn(&mut self, still: &mut Still, job: &Job, pace: &Pace) -> bool {
        if still.learner.is_none() && still.next_tile == 0 && pace.is_guided {
            // A view that has stayed so long is likely to stay a few times as long.
            let whole_frame =
                pace.samples.filter(|&samples| pace.budget.is_none() && samples >= POSTER_SAMPLES).unwrap_or(0);
            let coming = still.pass.end.saturating_mul(3).max(whole_frame).min(pace.most_samples - still.pass.end);
            still.learner = Learner::worth_starting(&job.frame, coming);
        }
        let Some(learner) = still.learner.as_mut().filter(|learner| !learner.is_done()) else { return true };
        let (started, slice) = (Instant::now(), pace.budget.map_or(Duration::MAX, |time| time.min(LONGEST_SLICE) / 2));
        learner.learn(&self.surveyors, &job.snapshot, || job.stop.is_requested() || started.elapsed() > slice);
        self.picture.times.trace += started.elapsed();
        still.time += started.elapsed();
        pace.budget.is_none()
    }

    /// Empties the films. The picture becomes black or, if it `is_kept`, is stretched to the frame's size.
    fn start_picture(&mut self, frame: &Frame, layers: Layers, is_kept: bool) -> Result<(), Error> {
        fn resized<P: Copy + Default>(
            old: &Arc<Vec<P>>,
            from: Option<[u32; 2]>,
            frame: &Frame,
            is_wanted: bool,
        ) -> Arc<Vec<P>> {
            let mut pixels = vec![P::default(); if is_wanted { frame.pixel_count() } else { 0 }];
            if let (Some(from), true) = (from, is_wanted) {
                stretch(old, from, &mut pixels, frame.size(), |pixel| pixel);
            }
            Arc::new(pixels)
        }
        let started = Instant::now();
        if is_kept {
            fetch(&mut self.crew, &mut self.picture)?;
            self.picture.display_mut();
        }
        self.film.restart(&mut self.crew, frame, layers.radiance)?;
        if layers.depth {
            self.depth.restart(frame);
        }
        let (from, picture) = (is_kept.then_some(self.picture.size), &mut self.picture);
        (picture.display, picture.print) = (resized(&picture.display, from, frame, is_kept), None);
        picture.radiance = resized(&picture.radiance, from, frame, layers.radiance);
        picture.depth = resized(&picture.depth, from, frame, layers.depth);
        (picture.size, picture.survival) = (frame.size(), frame.survival);
        picture.times.develop += started.elapsed();
        Ok(())
    }

    /// Draws the job's tiles into the picture.
    fn trace(&mut self, job: Job, layers: Layers) -> Result<(), Error> {
        let (started, has_new_depth) = (Instant::now(), layers.depth && job.samples.start == 0);
        if has_new_depth {
            self.crew
                .draw(&Job { layer: Layer::Depth, samples: 0..1, ..job.clone() }, Target::Host(&mut self.depth))?;
        }
        self.film.draw(&mut self.crew, &job)?;
        let (picture, traced) = (&mut self.picture, Instant::now());
        self.film.develop(&mut self.crew, &job, picture)?;
        if has_new_depth {
            self.depth.develop_depth(job.tiles, Arc::make_mut(&mut picture.depth).as_mut_slice());
        }
        picture.times.trace += traced - started;
        picture.times.develop += traced.elapsed();
        Ok(())
    }
}
