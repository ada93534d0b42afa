//! The tracers as one: shares out a job's tiles, and has those of a tracer that fails drawn by the others.

mod remotes;

use crate::film::HostFilm;
use crate::{Devices, Error, Notify, Tally};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;
use tandem_kernels::frame::{Frame, Layer, Mode, TILE_PIXELS, TileSums};
use tandem_tiles::{Bench, Film, Job, Reach, Share, Snapshot, Splitter, Tracer, TracerError};

/// The most samples per pixel in one job. More would make a GPU's launches too long, or too narrow to fill it.
pub const LARGEST_BLOCK: u32 = 64;
/// Where the tiles go.
pub enum Target<'a> {
    Host(&'a mut HostFilm),
    /// The film that [`Crew::open_film`] has opened.
    Device,
    /// They are appended as they are.
    List(&'a mut Vec<(u32, TileSums)>),
}

struct Member {
    tracer: Box<dyn Tracer>,
    /// Its index among the tallies.
    tally: usize,
    /// The samples of the probe that it is drawing.
    probe: Option<u32>,
    /// It is dropped at the next chance, unless it may come back.
    failure: Option<TracerError>,
}

/// Tiles that a member has in hand.
struct Part {
    member: usize,
    tiles: Range<u32>,
    /// That it has been told to expect next.
    booked: Option<Range<u32>>,
    /// Those from the reserve are too few to tell its rate.
    is_timed: bool,
}

pub struct Crew {
    /// GPUs come first, and so are started first: they have all of their work before the CPU's threads wake.
    members: Vec<Member>,
    /// Whether the first one's film is open.
    has_film: bool,
    tallies: Vec<Tally>,
    /// For each tile of the last picture, the index of the tally of the one that last drew it.
    pub owners: Vec<u8>,
    splitter: Splitter,
    /// The job after the next.
    foreseen: Option<Job>,
    /// Shares in a row in which nothing was drawn and a server was lost.
    setbacks: u32,
    is_patient: bool,
    notify: Notify,
}

/// Other jobs are shared out alike, but say nothing of a tracer's rate.
fn is_picture(job: &Job) -> bool {
    job.layer.is_radiance() && job.frame.mode != Mode::Probes
}

impl Crew {
    pub fn new(Devices { tracers, notify, is_patient, .. }: Devices) -> Self {
        let member = |(tally, tracer)| Member { tracer, tally, probe: None, failure: None };
        Self {
            tallies: tracers.iter().map(|tracer| Tally { name: tracer.name().into(), tiles: 0, rays: 0 }).collect(),
            splitter: Splitter::new(tracers.len()),
            members: tracers.into_iter().enumerate().map(member).collect(),
            has_film: false,
            owners: Vec::new(),
            foreseen: None,
            setbacks: 0,
            is_patient,
            notify,
        }
    }

    /// Over its whole life, devices that were lost included.
    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    /// Unlike a GPU or a server, the CPU cannot be lost.
    pub fn has_cpu(&self) -> bool {
        self.members.iter().any(|member| member.tracer.name() == "cpu")
    }

    pub fn headcount(&self) -> usize {
        self.members.len()
    }

    pub fn batch_size(&self) -> u64 {
        self.members.iter().map(|member| member.tracer.batch_size()).sum()
    }

    /// One that is being probed catches up when it next has work.
    pub fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        for member in self.members.iter_mut().filter(|member| member.probe.is_none()) {
            member.failure = member.tracer.prepare(snapshot).err();
        }
        self.drop_failed()
    }

    /// Starts a picture on the first tracer's own film, and says whether there is one.
    pub fn open_film(&mut self, frame: &Frame, layer: Layer, has_surfaces: bool) -> Result<bool, Error> {
        loop {
            self.has_film = self.members[0].tracer.film().is_some();
            if !self.has_film || self.with_film(|film| film.restart(frame, layer, has_surfaces))?.is_some() {
                return Ok(self.has_film);
            }
        }
    }

    /// Whether the film that was last opened is still there.
    pub fn has_film(&self) -> bool {
        self.has_film
    }

    /// `None` if the film is lost, as it is if the work fails.
    pub fn with_film<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Film) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        self.with_keeper(|tracer| tracer.film().map(work))
    }

    /// Likewise.
    pub fn with_bench<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Bench) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        self.with_keeper(|tracer| {
            Some(tracer.bench().ok_or_else(|| TracerError("it has no darkroom".into())).and_then(work))
        })
    }

    fn with_keeper<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Tracer) -> Option<Result<T, TracerError>>,
    ) -> Result<Option<T>, Error> {
        let Member { tracer, failure, .. } = &mut self.members[0];
        let done = if self.has_film { work(&mut **tracer) } else { None };
        let done = done.and_then(|done| done.map_err(|error| *failure = Some(error)).ok());
        self.drop_failed().map(|()| done)
    }

    /// Says whether every tile got every sample, which only the job's `stop` or the loss of its film prevents.
    pub fn draw(&mut self, job: &Job, mut target: Target) -> Result<bool, Error> {
        // A GPU that was given more than a batch would keep this thread from starting the others.
        let fitting = self.batch_size() / (job.tiles.len() * TILE_PIXELS).max(1) as u64;
        let size =
            if self.members.len() > 1 { (2 * fitting).clamp(1, LARGEST_BLOCK.into()) as u32 } else { LARGEST_BLOCK };
        for start in job.samples.clone().step_by(size as usize) {
            let block = Job { samples: start..job.samples.end.min(start + size), ..job.clone() };
            let is_whole = self.draw_block(&block, &mut target)?;
            let is_stopped = job.stop.is_requested() && block.samples.end < job.samples.end;
            if is_stopped || !is_whole {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Likewise, with all of its samples at once.
    pub fn draw_block(&mut self, job: &Job, target: &mut Target) -> Result<bool, Error> {
        let (mut undrawn, mut drawn) = (vec![job.tiles.clone()], 0);
        while let Some(tiles) = undrawn.pop().filter(|_| self.has_film || !matches!(target, Target::Device))
            && self.muster(job)?
        {
            let count = self.share(&Job { tiles, ..job.clone() }, target, &mut undrawn)?;
            (drawn, self.setbacks) =
                (drawn + count, if count == 0 && !undrawn.is_empty() { self.setbacks + 1 } else { 0 });
        }
        self.foreseen = None;
        Ok(drawn == job.tiles.len())
    }

    /// Has the tracers draw the tiles, and gives how many they drew. Those of a tracer that fails go into `undrawn`.
    fn share(&mut self, job: &Job, target: &mut Target, undrawn: &mut Vec<Range<u32>>) -> Result<usize, Error> {
        let (mut started, mut next, mut drawn) = (Vec::new(), job.tiles.start, 0);
        let mut reserve = self.reserve_of(job, target);
        let is_alike = |other: &Job| (&other.tiles, &other.samples) == (&job.tiles, &job.samples);
        let foreseen = self.foreseen.take().filter(|other| is_alike(other) && reserve.is_empty());
        for (index, share) in self.splitter.plan(reserve.start - next, job.samples.len() as u32).into_iter().enumerate()
        {
            self.end_probe(index, matches!(share, Share::Tiles(1..)));
            let member = &mut self.members[index];
            let part = match share {
                Share::Tiles(count @ 1..) => {
                    let is_for_own_film = index == 0 && matches!(target, Target::Device);
                    next += count;
                    started.push(Part { member: index, tiles: next - count..next, booked: None, is_timed: true });
                    Job { tiles: next - count..next, is_for_own_film, ..job.clone() }
                }
                Share::Probe if member.probe.is_none() && is_picture(job) => {
                    let tile = next.min(job.tiles.end - 1);
                    member.probe = Some(job.samples.len() as u32);
                    Job { tiles: tile..tile + 1, ..job.clone() }
                }
                _ => continue,
            };
            let tiles = part.tiles.clone();
            member.failure = member.failure.take().or_else(|| member.tracer.start(part).err());
            foreseen.iter().for_each(|sequel| member.tracer.foresee(Job { tiles: tiles.clone(), ..sequel.clone() }));
        }
        started.iter_mut().for_each(|part| self.book(part, job, &mut reserve));
        // The first goes last, so that the others' tiles travel to its film while it is still tracing.
        while let Some(last) = started.len().checked_sub(1) {
            let part = started.remove(if reserve.is_empty() { last } else { self.first_done(&started, job) });
            match self.collect(&part, job, target) {
                Some(count) => {
                    drawn += count;
                    started.extend(self.deal(part, job, &mut reserve));
                }
                None => undrawn.extend([part.tiles].into_iter().chain(part.booked)),
            }
        }
        undrawn.extend((!reserve.is_empty()).then_some(reserve));
        self.drop_failed().map(|()| drawn)
    }

    /// Waits for a member's tiles, and gives how many it drew; `None` if it has failed.
    fn collect(&mut self, part: &Part, job: &Job, target: &mut Target) -> Option<usize> {
        let &Part { member: index, ref tiles, is_timed, .. } = part;
        let (earlier, [Member { tracer, tally, failure: failure @ None, .. }, ..]) = self.members.split_at_mut(index)
        else {
            return None;
        };
        let traced = tracer.finish().map_err(|error| *failure = Some(error)).ok()?;
        let (planes, samples, mut time) = (job.layer.planes(), job.samples.len() as u32, traced.time);
        let mut count = traced.tiles.len() / planes as usize;
        let in_place = |&(number, sums): &(u32, _)| (job.aids.tile(number / planes) * planes + number % planes, sums);
        match (target, earlier.first_mut()) {
            (Target::Host(film), _) => film.add(traced.tiles.iter().map(in_place), samples),
            (Target::List(list), _) => list.extend(traced.tiles.iter().map(|&(number, sums)| (number, *sums))),
            (Target::Device, None) => count = tiles.len(),
            (Target::Device, Some(keeper)) => {
                if let (Some(film), None, true) = (keeper.tracer.film(), &keeper.failure, count == tiles.len()) {
                    let started = Instant::now();
                    keeper.failure = film.add(job.layer, &traced.tiles, job.samples.clone()).err();
                    time += started.elapsed();
                }
            }
        }
        if count == tiles.len() && is_picture(job) {
            if is_timed {
                self.splitter.record(index, count as u32, samples, time);
            }
            self.owners.resize(job.frame.tile_count() as usize, 0);
            self.owners[tiles.start as usize..tiles.end as usize].fill(*tally as u8);
        }
        self.tallies[*tally].tiles += if is_picture(job) { count as u64 } else { 0 };
        self.tallies[*tally].rays += traced.rays;
        Some(count)
    }

    /// Takes the time of a member's probe, if that is done or the member `is_needed`.
    fn end_probe(&mut self, index: usize, is_needed: bool) {
        let Member { tracer, probe, failure, tally } = &mut self.members[index];
        if let Some(samples) = probe.take_if(|_| is_needed || tracer.is_done()) {
            match tracer.finish() {
                Ok(traced) => {
                    self.tallies[*tally].rays += traced.rays;
                    traced.tiles.first().iter().for_each(|_| self.splitter.record(index, 1, samples, traced.time));
                }
                Err(error) => *failure = Some(error),
            }
        }
    }

    /// The last tracer stays, so that there is always one to ask.
    fn drop_failed(&mut self) -> Result<(), Error> {
        for index in (0..self.members.len()).rev() {
            let Some(error) = self.members[index].failure.take() else { continue };
            // Such a one says itself what has happened.
            if self.members[index].tracer.reach() != Reach::Local {
                self.members[index].probe = None;
                self.splitter.reset(index);
                continue;
            }
            let message = format!("{}: {error}", self.members[index].tracer.name());
            self.has_film &= index > 0;
            if self.members.len() == 1 {
                self.members[0].probe = None;
                return Err(Error(message));
            }
            (self.notify)(&format!("{message}; going on without it"));
            self.members.remove(index);
            self.splitter.remove(index);
        }
        Ok(())
    }
}
