//! Frames for a screen. A view that has changed is drawn as well as the budget allows. One that stays is drawn again
//! at full size, over that picture, in slices that are each short enough not to hold up the next change.

mod film;
mod resampling;
mod still;

use crate::budget::{Budget, Plan};
use crate::cache::LightCache;
use crate::change::{Change, Trace};
use crate::crew::{Crew, Target};
use crate::darkroom::{self, Continuity, Round};
use crate::film::{Hands, HostFilm};
use crate::picture::{Layers, Picture, Times, stretch};
use crate::{Devices, Error, Tally, subject};
use film::{ScreenFilm, fetch, has_enough_surfaces};
use resampling::Resampling;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use still::Still;
use tandem_kernels::frame::{Filter, Frame, Layer, Mode};
use tandem_tiles::{Job, Snapshot, Stop};
use tandem_world::style::Treatment;

/// About the most work on a still picture that is lost with a GPU.
const COPY_INTERVAL: Duration = Duration::from_secs(5);
/// The most by which the denoiser multiplies the width and height. More would cost more than tracing.
const MOST_ZOOM: u32 = 2;
/// The share of the way to the right exposure that each moving frame goes.
const ADAPTATION: f32 = 0.1;

#[derive(Clone)]
pub struct Request {
    /// Comes back with the picture.
    pub number: u64,
    pub snapshot: Arc<Snapshot>,
    /// How long the snapshot took, for the statistics.
    pub commit_time: Duration,
    /// At full size.
    pub frame: Frame,
    pub treatment: Treatment,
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
    hands: Hands,
    film: ScreenFilm,
    pub copy_interval: Duration,
    depth: HostFilm,
    budget: Budget,
    /// What `picture` shows.
    subject: Option<(Weak<Snapshot>, Frame, Treatment, Layers)>,
    picture: Picture,
    /// `None` while the picture is only a quick one.
    still: Option<Still>,
    /// Counts the views; and how the scene had changed at the last.
    views: u32,
    trace: Trace,
    change: Change,
    resampling: Resampling,
    cache: LightCache,
}

/// A request, as the steps of drawing it need it.
struct Task<'a> {
    /// At full size, for one sample.
    job: Job,
    request: &'a Request,
    layers: Layers,
    is_new: bool,
}

/// Roberts's sequence, which is even however many of its points are taken.
fn jitter(number: u32) -> [f32; 2] {
    [3_242_174_889_u32, 2_447_445_414].map(|step| tandem_kernels::sampler::unit(number.wrapping_mul(step)))
}

impl Live {
    pub fn new(devices: Devices) -> Self {
        let (hands, crew) = (devices.hands.clone(), Crew::new(devices));
        let (film, depth, cache) =
            (ScreenFilm::new(&hands), HostFilm::new(&hands, Layer::Depth), LightCache::new(&hands));
        let copy_interval = COPY_INTERVAL;
        Self {
            crew,
            hands,
            film,
            copy_interval,
            depth,
            budget: Budget::default(),
            subject: None,
            picture: Picture::default(),
            still: None,
            views: 0,
            trace: Trace::default(),
            change: Change::default(),
            resampling: Resampling::default(),
            cache,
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
            match (
                self.film.recover(&self.crew, &request.frame, &request.treatment.tone, &mut self.picture),
                &mut self.still,
            ) {
                (None, _) => break,
                (Some(samples), Some(still)) => still.go_back_to(samples),
                (Some(_), None) => self.subject = None,
            }
        }
        let tallies = Tally::since(self.crew.tallies(), &before);
        let owners = self.crew.owners.clone();
        Ok(Picture {
            number: request.number,
            full_size: request.frame.size(),
            is_new,
            tallies,
            owners,
            ..self.picture.clone()
        })
    }

    /// Says whether the picture is a new one. If the film is lost meanwhile, it has to be called again.
    fn draw_once(&mut self, request: &Request, stop: &Stop) -> Result<bool, Error> {
        let started = Instant::now();
        let Request { snapshot, frame, treatment, pace, .. } = request;
        // A layer that is no longer asked for is kept up, in case it is again.
        let holds = |known: &(Weak<_>, Frame, Treatment, Layers)| {
            let is_alike = known.0.as_ptr() == Arc::as_ptr(snapshot) && (&known.1, &known.2) == (frame, treatment);
            is_alike && known.3.covers(request.layers) && !request.is_cut
        };
        let kept = self.subject.take().filter(holds).map(|(.., layers)| layers);
        let (is_new, layers) = (kept.is_none(), kept.unwrap_or(request.layers));
        self.crew.prepare(snapshot)?;
        self.picture.times = Times { commit: request.commit_time, upload: started.elapsed(), ..Times::default() };
        if request.is_cut {
            self.budget.cut();
            self.resampling.cut();
        }
        if request.is_cut || frame.mode != Mode::Cached {
            self.cache.clear();
        }
        if is_new {
            (self.still, self.views, self.change) = (None, self.views.wrapping_add(1), self.trace.advance(snapshot));
        }
        let task = Task {
            job: Job {
                is_for_display: !layers.radiance,
                ..Job::new(snapshot, subject::traced(snapshot, *frame, treatment), stop)
            },
            request,
            layers,
            is_new,
        };
        match pace.budget {
            Some(time) if is_new => {
                self.draw_quickly(&task, self.budget.plan(time, frame.size(), pace.samples, pace.most_samples))?
            }
            _ => self.refine(&task)?,
        }
        if !stop.is_requested() {
            self.subject = Some((Arc::downgrade(snapshot), *frame, treatment.clone(), layers));
        }
        Ok(is_new)
    }

    fn draw_quickly(&mut self, task: &Task, plan: Plan) -> Result<(), Error> {
        let (mut full, [width, height], mut treatment) = (task.job.frame, plan.size, task.request.treatment.clone());
        if treatment.denoises {
            // One sample of a lens leaves noise in the surfaces themselves, so discs stand in for it.
            (treatment.draws_discs, full.camera.aperture) = (true, 0.0);
        }
        let treatment = &treatment;
        let pixel_aspect = (full.width as f32 / width as f32) / (full.height as f32 / height as f32);
        // With new noise on each frame the eye averages it, where a fixed pattern would look like dirt on the screen.
        let seed = full.seed.wrapping_add(self.views);
        let filter = if treatment.denoises && plan.samples == 1 { Filter::At(jitter(self.views)) } else { full.filter };
        let frame = Frame { width, height, pixel_aspect, survival: plan.survival, seed, filter, ..full };
        self.start_picture(task, &frame, false)?;
        let mut job = Job { frame, tiles: 0..frame.tile_count(), samples: 0..plan.samples, ..task.job.clone() };
        self.start_pass(task, &mut job)?;
        let is_direct_exact = subject::is_direct_exact(&job);
        self.trace(task, job)?;
        if darkroom::is_needed(treatment) {
            let size = [full.width.min(MOST_ZOOM * width), full.height.min(MOST_ZOOM * height)];
            let continuity = Continuity {
                size,
                memory: self.change.memory * plan.samples as f32,
                has_scene_changed: self.change.is_any,
            };
            let frame = Frame { camera: task.request.frame.camera, ..frame };
            let round = Round {
                is_direct_exact,
                treatment,
                frame,
                samples: plan.samples,
                continuity: Some(continuity),
                adaptation: ADAPTATION,
            };
            self.develop(Some((&round, true)), Duration::MAX)?;
        }
        (self.picture.samples, self.picture.is_finished) = (plan.samples, false);
        self.budget.record(plan.work(), self.picture.times.busy());
        Ok(())
    }

    /// Empties the films. The picture becomes black or, if it `is_kept`, is stretched to the frame's size.
    fn start_picture(
        &mut self,
        Task { request, layers, is_new, .. }: &Task,
        frame: &Frame,
        is_kept: bool,
    ) -> Result<(), Error> {
        fn resize<P: Copy + Default>(layer: &mut Arc<Vec<P>>, from: Option<[u32; 2]>, frame: &Frame, is_wanted: bool) {
            let mut pixels = vec![P::default(); if is_wanted { frame.pixel_count() } else { 0 }];
            if let (Some(from), true) = (from, is_wanted) {
                stretch(layer, from, &mut pixels, frame.size(), |pixel| pixel);
            }
            *layer = Arc::new(pixels);
        }
        let started = Instant::now();
        if is_kept {
            fetch(&mut self.crew, &mut self.picture)?;
            self.picture.display_mut();
        }
        self.film.restart(&mut self.crew, frame, *layers, &request.treatment, *is_new && request.is_cut)?;
        if layers.depth {
            self.depth.restart(frame);
        }
        let picture = &mut self.picture;
        let (traced, shown) = (is_kept.then_some(picture.size), is_kept.then_some(picture.shown_size));
        resize(&mut picture.display, shown, frame, is_kept);
        resize(&mut picture.radiance, shown, frame, layers.radiance);
        resize(&mut picture.depth, traced, frame, layers.depth);
        resize(&mut picture.albedo, traced, frame, layers.surfaces);
        resize(&mut picture.normal, traced, frame, layers.surfaces);
        (picture.size, picture.shown_size, picture.survival, picture.print) =
            (frame.size(), frame.size(), frame.survival, None);
        picture.times.develop += started.elapsed();
        Ok(())
    }

    /// Gives the aids to the first job of a pass over the picture.
    fn start_pass(&mut self, task: &Task, job: &mut Job) -> Result<(), Error> {
        let started = Instant::now();
        if job.frame.mode == Mode::Cached {
            let change = if task.is_new { self.change.clone() } else { Change::default() };
            job.aids.cache = self.cache.prepare(&mut self.crew, job, &change, job.samples.len() as u32)?;
        }
        if task.is_new && task.request.frame.has(Frame::RESAMPLING) {
            self.resampling.prepare(job, task.request.treatment.denoises);
        }
        self.picture.times.trace += started.elapsed();
        Ok(())
    }

    /// Draws the job's tiles, and shows them unless that is left to the darkroom.
    fn trace(
        &mut self,
        Task { request: Request { treatment, .. }, layers, is_new, .. }: &Task,
        job: Job,
    ) -> Result<(), Error> {
        let (started, has_new_depth) = (Instant::now(), layers.depth && job.samples.start == 0);
        let aside = |layer| Job { layer, aids: Default::default(), ..job.clone() };
        if has_new_depth {
            self.crew.draw(&Job { samples: 0..1, ..aside(Layer::Depth) }, Target::Host(&mut self.depth))?;
        }
        let light = job.clone().of_layer(darkroom::layer_for(treatment));
        if self.film.has_surfaces() && !has_enough_surfaces(treatment, job.samples.start) {
            let mut surfaces = aside(Layer::Surfaces);
            surfaces.aids.past = if *is_new { self.change.past.clone() } else { Arc::default() };
            self.crew.foresee(&light);
            self.film.draw(&mut self.crew, &surfaces)?;
        }
        let scouted = Instant::now();
        self.film.draw(&mut self.crew, &light)?;
        let (picture, traced) = (&mut self.picture, Instant::now());
        if !darkroom::is_needed(treatment) {
            self.film.develop_tiles(&mut self.crew, &job, &treatment.tone, picture)?;
        }
        if layers.surfaces {
            self.film.develop_surfaces(&job, picture);
        }
        if has_new_depth {
            self.depth
                .develop_means(job.tiles, 0, Arc::make_mut(&mut picture.depth).as_mut_slice(), |[depth, ..]| depth);
        }
        picture.times += Times {
            surfaces: scouted - started,
            trace: traced - scouted,
            develop: traced.elapsed(),
            ..Times::default()
        };
        Ok(())
    }

    /// Hands the darkroom a round, with whether that is to be shown, and lets it work for about so long.
    fn develop(&mut self, round: Option<(&Round, bool)>, time: Duration) -> Result<(), Error> {
        let started = Instant::now();
        if let Some((round, is_shown)) = round {
            self.film.plan(&mut self.crew, round, is_shown)?;
        }
        self.film.work(&mut self.crew, time, &mut self.picture)?;
        self.picture.times.develop += started.elapsed();
        Ok(())
    }
}
