//! Splits a job's tiles among the tracers, and reassigns the tiles of any tracer that fails.

mod remotes;
mod training;
mod trial;
mod warm_up;

use super::Devices;
use super::stats::DeviceStats;
use crate::error::{Error, Notify};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;
use tandem_kernels::frame::{Frame, Layer, Mode, TILE_PIXELS, TileSums};
use tandem_tiles::{Assignment, Availability, Film, Job, PostDevice, Snapshot, Splitter, Tracer, TracerError};
use trial::Trial;

/// Max samples per pixel in one job. More would make GPU launches too long, or too narrow to fill the GPU.
pub const MAX_BATCH_SAMPLES: u32 = 64;

/// Destination of rendered tiles.
pub enum Target<'a> {
    /// A film that takes the tiles of any tracer, in any order.
    Host(&'a mut dyn Film),
    /// The device film opened by [`DeviceScheduler::open_film`].
    Device,
    /// A list, to which tiles are appended without being accumulated.
    List(&'a mut Vec<(u32, TileSums)>),
}

struct Worker {
    tracer: Box<dyn Tracer>,
    /// Stays valid when other workers are dropped.
    stats_index: usize,
    /// Sample count of the calibration job that is running, if any: a single tile that is only timed.
    calibration_samples: Option<u32>,
    /// If set, the worker is dropped at the next opportunity, unless it is remote and so may reconnect.
    failure: Option<TracerError>,
    /// Since when it has been warming up, and whether the user has been told.
    warming_since: Option<Instant>,
    is_warm_up_reported: bool,
}

/// A range of tiles that one worker is rendering.
struct WorkItem {
    worker: usize,
    tiles: Range<u32>,
    /// Tiles already sent to the worker to follow these.
    queued_tiles: Option<Range<u32>>,
    /// False for tiles from the reserve, which are too few to measure a rate.
    is_timed: bool,
}

/// Runs each job on all devices at once, balancing the load so that they finish together.
pub struct DeviceScheduler {
    /// Discrete GPUs come first and so start first: all their work is queued before the CPU's threads wake.
    workers: Vec<Worker>,
    /// Whether the first worker's device film is open.
    has_film: bool,
    device_stats: Vec<DeviceStats>,
    /// For each tile of the last image, the index in `device_stats` of the device that last rendered it.
    pub tile_owners: Vec<u8>,
    splitter: Splitter,
    /// For all integrated GPUs together.
    trial: Trial,
    /// The job that will follow the next one rendered, so that servers can receive it early.
    next_job: Option<Job>,
    /// Consecutive dispatches that lost a server and rendered nothing.
    consecutive_failures: u32,
    waits_for_servers: bool,
    waits_for_gpus: bool,
    notify: Notify,
}

/// Whether the job renders an image's radiance. Other jobs are split the same way, but do not update the rate
/// estimates.
fn is_image_job(job: &Job) -> bool {
    job.layer.is_radiance() && job.frame.mode != Mode::Probes
}

impl DeviceScheduler {
    pub fn new(Devices { tracers, notify, waits_for_servers, waits_for_gpus, .. }: Devices) -> Self {
        Self { waits_for_servers, waits_for_gpus, ..Self::with_tracers(tracers, notify) }
    }

    fn with_tracers(tracers: Vec<Box<dyn Tracer>>, notify: Notify) -> Self {
        let worker = |(stats_index, tracer)| Worker {
            tracer,
            stats_index,
            calibration_samples: None,
            failure: None,
            warming_since: None,
            is_warm_up_reported: false,
        };
        Self {
            device_stats: tracers
                .iter()
                .map(|tracer| DeviceStats { name: tracer.name().into(), tiles: 0, rays: 0 })
                .collect(),
            splitter: Splitter::new(tracers.len()),
            workers: tracers.into_iter().enumerate().map(worker).collect(),
            trial: Trial::default(),
            has_film: false,
            tile_owners: Vec::new(),
            next_job: None,
            consecutive_failures: 0,
            waits_for_servers: false,
            waits_for_gpus: false,
            notify,
        }
    }

    /// A scheduler that must never be asked to render.
    pub fn without_devices(&self) -> Self {
        Self::with_tracers(Vec::new(), self.notify.clone())
    }

    /// Totals since creation, including devices that were lost.
    pub fn device_stats(&self) -> &[DeviceStats] {
        &self.device_stats
    }

    /// Unlike a GPU or a server, the CPU cannot be lost.
    pub fn has_cpu(&self) -> bool {
        self.workers.iter().any(|worker| worker.tracer.name() == "cpu")
    }

    pub fn device_count(&self) -> usize {
        self.workers.len()
    }

    pub fn batch_size(&self) -> u64 {
        self.workers.iter().map(|worker| worker.tracer.batch_size()).sum()
    }

    /// Uploads the snapshot. A worker that is being calibrated gets it with its next job instead.
    pub fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        for worker in self.workers.iter_mut().filter(|worker| worker.calibration_samples.is_none()) {
            worker.failure = worker.tracer.prepare(snapshot).err();
        }
        self.drop_failed()
    }

    /// Starts an image on the first tracer's device film. Returns false if that tracer has no film, or none yet.
    pub fn open_film(
        &mut self,
        frame: &Frame,
        layer: Layer,
        has_gbuffer: bool,
        has_passes: bool,
    ) -> Result<bool, Error> {
        loop {
            let tracer = &mut self.workers[0].tracer;
            self.has_film = tracer.film().is_some() && (tracer.warm_up_film(has_passes) || self.waits_for_gpus);
            if !self.has_film || self.with_film(|film| film.restart(frame, layer, has_gbuffer))?.is_some() {
                return Ok(self.has_film);
            }
        }
    }

    /// The free memory of the tracer that would have the device film, once it has rendered some tiles. It is 0 if there
    /// are servers, whose tiles do not come in the runs that such a film needs.
    pub fn memory_for_film(&mut self) -> Option<usize> {
        if self.has_remotes() {
            return Some(0);
        }
        let Worker { tracer, stats_index, .. } = &mut self.workers[0];
        (self.device_stats[*stats_index].tiles > 0).then(|| tracer.free_memory())
    }

    /// Whether the device film last opened still exists.
    pub fn has_film(&self) -> bool {
        self.has_film
    }

    /// Runs `work` on the device film. Returns `None` if the film is lost; an error from `work` loses it.
    pub fn with_film<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Film) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        self.with_film_owner(|tracer| tracer.film().map(work))
    }

    /// Like [`Self::with_film`], for post-processing on the device that owns the film.
    pub fn with_post_device<T>(
        &mut self,
        work: impl FnOnce(&mut dyn PostDevice) -> Result<T, TracerError>,
    ) -> Result<Option<T>, Error> {
        self.with_film_owner(|tracer| {
            Some(tracer.post_device().ok_or_else(|| TracerError("it cannot post-process".into())).and_then(work))
        })
    }

    fn with_film_owner<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Tracer) -> Option<Result<T, TracerError>>,
    ) -> Result<Option<T>, Error> {
        let Worker { tracer, failure, .. } = &mut self.workers[0];
        let result = if self.has_film { work(&mut **tracer) } else { None };
        let result = result.and_then(|result| result.map_err(|error| *failure = Some(error)).ok());
        self.drop_failed().map(|()| result)
    }

    /// Renders the job in batches of samples. Returns whether every tile got every sample, which only a stop request or
    /// the loss of the device film prevents.
    pub fn render(&mut self, job: &Job, mut target: Target) -> Result<bool, Error> {
        let mut start = job.samples.start;
        while start < job.samples.end {
            let batch = Job { samples: start..job.samples.end.min(start + self.samples_per_batch(job)), ..job.clone() };
            start = batch.samples.end;
            let is_complete = self.render_batch(&batch, &mut target)?;
            let is_stopped = job.stop.is_requested() && batch.samples.end < job.samples.end;
            if is_stopped || !is_complete {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The load can be rebalanced only between batches. They are short while a GPU is compiling, so that it joins soon.
    fn samples_per_batch(&self, job: &Job) -> u32 {
        if self.workers.len() == 1 {
            return MAX_BATCH_SAMPLES;
        }
        let ready = self.workers.iter().filter(|worker| worker.warming_since.is_none());
        let batch_size: u64 = ready.map(|worker| worker.tracer.batch_size()).sum();
        let samples = batch_size / (job.tiles.len() * TILE_PIXELS).max(1) as u64;
        (2 * samples).clamp(1, MAX_BATCH_SAMPLES.into()) as u32
    }

    /// Like [`Self::render`], but with all samples in one batch.
    pub fn render_batch(&mut self, job: &Job, target: &mut Target) -> Result<bool, Error> {
        let mut pending = vec![job.tiles.clone()];
        let mut rendered = 0;
        while let Some(tiles) = pending.pop()
            && (self.has_film || !matches!(target, Target::Device))
            && self.wait_for_any_worker(job)?
        {
            let count = self.dispatch(&Job { tiles, ..job.clone() }, target, &mut pending)?;
            rendered += count;
            self.consecutive_failures =
                if count == 0 && !pending.is_empty() { self.consecutive_failures + 1 } else { 0 };
        }
        self.next_job = None;
        Ok(rendered == job.tiles.len())
    }

    /// Splits the job's tiles among the workers and waits for them. Returns how many were rendered. Those of a worker
    /// that fails are added to `pending`.
    fn dispatch(&mut self, job: &Job, target: &mut Target, pending: &mut Vec<Range<u32>>) -> Result<usize, Error> {
        let started = Instant::now();
        let mut running = Vec::new();
        let mut next_tile = job.tiles.start;
        let mut rendered = 0;
        let mut reserve = self.reserved_tiles(job, target);
        let has_same_ranges = |other: &Job| (&other.tiles, &other.samples) == (&job.tiles, &job.samples);
        let next_job = self.next_job.take().filter(|other| has_same_ranges(other) && reserve.is_empty());
        for (index, assignment) in
            self.splitter.plan(reserve.start - next_tile, job.samples.len() as u32).into_iter().enumerate()
        {
            self.finish_calibration(index, matches!(assignment, Assignment::Tiles(1..)));
            let worker = &mut self.workers[index];
            let worker_job = match assignment {
                Assignment::Tiles(count @ 1..) => {
                    let uses_device_film = index == 0 && matches!(target, Target::Device);
                    next_tile += count;
                    running.push(WorkItem {
                        worker: index,
                        tiles: next_tile - count..next_tile,
                        queued_tiles: None,
                        is_timed: true,
                    });
                    Job { tiles: next_tile - count..next_tile, uses_device_film, ..job.clone() }
                }
                Assignment::Probe if worker.calibration_samples.is_none() && is_image_job(job) => {
                    let tile = next_tile.min(job.tiles.end - 1);
                    worker.calibration_samples = Some(job.samples.len() as u32);
                    Job { tiles: tile..tile + 1, ..job.clone() }
                }
                _ => continue,
            };
            let tiles = worker_job.tiles.clone();
            if worker.failure.is_none() {
                worker.failure = worker.tracer.start(worker_job).err();
            }
            if let Some(following) = &next_job {
                worker.tracer.send_ahead(Job { tiles, ..following.clone() });
            }
        }
        for item in &mut running {
            self.queue_ahead(item, job, &mut reserve);
        }
        // Collect the first worker last, so that the others' tiles are copied to its film while it is still tracing.
        while let Some(last) = running.len().checked_sub(1) {
            let item = running.remove(if reserve.is_empty() { last } else { self.wait_for_first(&running, job) });
            match self.collect_tiles(&item, job, target) {
                Some(count) => {
                    rendered += count;
                    running.extend(self.assign_next(item, job, &mut reserve));
                }
                None => pending.extend([item.tiles].into_iter().chain(item.queued_tiles)),
            }
        }
        if !reserve.is_empty() {
            pending.push(reserve);
        }
        let is_ready = |worker: &Worker| worker.tracer.competes_with_cpu() && worker.warming_since.is_none();
        if rendered == job.tiles.len() && is_image_job(job) && self.workers.iter().any(is_ready) {
            self.trial.record((rendered * job.samples.len()) as f64 / started.elapsed().as_secs_f64());
        }
        self.drop_failed().map(|()| rendered)
    }

    /// Waits for a worker and adds its tiles to `target`. Returns how many it rendered, or `None` if it has failed.
    fn collect_tiles(&mut self, item: &WorkItem, job: &Job, target: &mut Target) -> Option<usize> {
        let &WorkItem { worker: index, ref tiles, is_timed, .. } = item;
        let (earlier, [Worker { tracer, stats_index, failure: failure @ None, .. }, ..]) =
            self.workers.split_at_mut(index)
        else {
            return None;
        };
        let traced = tracer.finish().map_err(|error| *failure = Some(error)).ok()?;
        let planes = job.layer.planes();
        let samples = job.samples.len() as u32;
        let mut time = traced.time;
        let mut count = traced.tiles.len() / planes as usize;
        let to_film_index =
            |&(number, sums): &(u32, _)| (job.resources.tile(number / planes) * planes + number % planes, sums);
        match (target, earlier.first_mut()) {
            (Target::Host(film), _) => {
                let film_tiles = Vec::from_iter(traced.tiles.iter().map(to_film_index));
                film.add(job.layer, &film_tiles, job.samples.clone()).map_err(|error| *failure = Some(error)).ok()?;
            }
            (Target::List(list), _) => list.extend(traced.tiles.iter().map(|&(number, sums)| (number, *sums))),
            (Target::Device, None) => count = tiles.len(),
            (Target::Device, Some(film_owner)) => {
                if let (Some(film), None, true) = (film_owner.tracer.film(), &film_owner.failure, count == tiles.len())
                {
                    let started = Instant::now();
                    film_owner.failure = film.add(job.layer, &traced.tiles, job.samples.clone()).err();
                    time += started.elapsed();
                }
            }
        }
        if count == tiles.len() && is_image_job(job) {
            if is_timed {
                self.splitter.record(index, count as u32, samples, time);
            }
            self.tile_owners.resize(job.frame.tile_count() as usize, 0);
            self.tile_owners[tiles.start as usize..tiles.end as usize].fill(*stats_index as u8);
        }
        self.device_stats[*stats_index].tiles += if is_image_job(job) { count as u64 } else { 0 };
        self.device_stats[*stats_index].rays += traced.rays;
        Some(count)
    }

    /// Records the time of a worker's calibration job, if that is done. Waits for it if the worker `is_needed`.
    fn finish_calibration(&mut self, index: usize, is_needed: bool) {
        let Worker { tracer, calibration_samples, failure, stats_index, .. } = &mut self.workers[index];
        if let Some(samples) = calibration_samples.take_if(|_| is_needed || tracer.is_done()) {
            match tracer.finish() {
                Ok(traced) => {
                    self.device_stats[*stats_index].rays += traced.rays;
                    if !traced.tiles.is_empty() {
                        self.splitter.record(index, 1, samples, traced.time);
                    }
                }
                Err(error) => *failure = Some(error),
            }
        }
    }

    /// Drops local workers that have failed. The last one is kept and its failure returned, so `workers` is never
    /// empty.
    fn drop_failed(&mut self) -> Result<(), Error> {
        for index in (0..self.workers.len()).rev() {
            let Some(error) = self.workers[index].failure.take() else { continue };
            // A remote tracer reports its own failures, and may reconnect.
            if self.workers[index].tracer.availability() != Availability::Local {
                self.workers[index].calibration_samples = None;
                self.splitter.reset(index);
                continue;
            }
            let message = format!("{}: {error}", self.workers[index].tracer.name());
            self.has_film &= index > 0;
            if self.workers.len() == 1 {
                self.workers[0].calibration_samples = None;
                return Err(Error(message));
            }
            (self.notify)(&format!("{message}; going on without it"));
            self.workers.remove(index);
            self.splitter.remove(index);
        }
        Ok(())
    }
}
