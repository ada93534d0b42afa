//! Draws one picture after another, each until it has its samples or its time.

use super::bands::Bands;
use super::checkpoint::Keeper;
use crate::console;
use crate::encode::ExtraLayer;
use crate::sequence::Shutter;
use crate::session::{Session, describe_work};
use crate::stats::Stats;
use anyhow::{Context, Result};
use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{Committer, Developed, Exposure, Layers, Oidn, Overview, Tally};
use tandem_tiles::{Snapshot, Stop};
use tandem_world::style::Treatment;
use tandem_world::{World, limits};

const DEFAULT_SPP: u32 = 64;
/// With a noise to reach.
const DEFAULT_MOST_SPP: u32 = 4096;
const QUICK_PIXELS: usize = 1 << 21;

/// What it leaves open is up to the scene.
#[derive(Default)]
pub struct Order {
    pub layers: Layers,
    /// Those that they are for.
    pub extra: Vec<ExtraLayer>,
    pub spp: Option<u32>,
    pub time: Option<Duration>,
    pub frame_spp: Option<u32>,
    pub shutter: Option<f64>,
    pub may_use_oidn: bool,
    pub outlier_rejection: Option<bool>,
    /// Even if it is stopped, every pixel gets a sample.
    pub leaves_no_gap: bool,
    pub is_part: bool,
}

/// The world, which is posed for the next block of samples while this one is traced.
pub struct Stage {
    pub world: World,
    committer: Committer,
    /// Of the whole picture.
    pub frame: Frame,
}

impl Stage {
    pub(super) fn pose(&mut self, time: f64) -> (Arc<Snapshot>, Frame) {
        if time != self.world.time() {
            self.world.set_time(time);
        }
        let camera = self.world.look_from(self.world.view(self.frame.size()));
        (self.committer.commit(&mut self.world), Frame { camera, ..self.frame })
    }
}

/// How far a picture has got.
#[derive(Default)]
pub(super) struct Work {
    /// The bands before this one.
    pub picture: Developed,
    pub band: u32,
    /// Of all bands, this one included.
    pub spent: Duration,
    /// With a time limit, all bands get as many as the first did.
    pub samples: Option<u32>,
}

pub struct Shot {
    /// `None` if it was cut short before it had any sample.
    pub picture: Option<Developed>,
    pub is_finished: bool,
    /// With a noise target: the fraction of the tiles that have not reached it.
    pub noisy_fraction: f64,
    pub time: Duration,
    pub summary: String,
}

pub struct Studio {
    pub order: Order,
    pub stage: Stage,
    pub treatment: Treatment,
    pub(super) bands: Bands,
    pub(super) checkpoint: Option<Keeper>,
    pub(super) exposure: Exposure,
    /// Of the picture's samples, those that are drawn.
    pub(super) samples: Range<u32>,
    /// Where a picture is finished.
    pub(super) spp: u32,
    pub open_for: f64,
    denoiser: Option<Oidn>,
    shutter: Shutter,
    pub(super) stats: Stats,
    stop: Stop,
    /// Why no device is left. No more samples are added, and those so far can still be saved.
    pub device_error: Option<tandem_renderer::Error>,
}

/// Takes the share that is done, and a line about it.
pub(super) type Report<'a> = &'a dyn Fn(f64, String);

/// Open Image Denoise, if that is called for and is there.
pub fn find_denoiser(treatment: &Treatment, may_use_oidn: bool) -> Result<Option<Oidn>> {
    if !treatment.denoises || !may_use_oidn {
        return Ok(None);
    }
    let denoiser = Oidn::find().map_err(anyhow::Error::msg)?;
    console::note(if denoiser.is_some() {
        "denoising with Open Image Denoise"
    } else {
        "Open Image Denoise is not installed; using the built-in denoiser"
    });
    Ok(denoiser)
}

pub fn usual_spp(world: &World, treatment: &Treatment) -> u32 {
    world.settings.spp.unwrap_or(if treatment.noise.is_some() { DEFAULT_MOST_SPP } else { DEFAULT_SPP })
}

impl Studio {
    pub fn open(
        Session { mut world, devices, frame, mut treatment, mut stats, .. }: Session,
        order: Order,
        stop: Stop,
    ) -> Result<Self> {
        // A part is denoised where it is merged, and must not depend on what is installed here.
        let denoiser = find_denoiser(&treatment, order.may_use_oidn && !order.is_part)?;
        if treatment.denoises && denoiser.is_none() && !(order.is_part && order.may_use_oidn) {
            // Ours would spread each firefly into a blotch.
            treatment.rejects_outliers = order.outlier_rejection.or(world.style.outlier_rejection) != Some(false);
        }
        let (settings, committer, started) = (world.settings, devices.committer.clone(), Instant::now());
        let bands = Bands::of(&frame, &treatment, order.layers);
        let picture = format_args!("a picture of {}x{}", frame.width, frame.height);
        world
            .memory_budget()
            .check(bands.memory(&frame, &treatment, order.layers), picture)
            .map_err(anyhow::Error::msg)?;
        let mut exposure = Exposure::new(devices, &world.commit(), frame.band(bands.traced(0)))?;
        exposure.treat(treatment.clone(), order.layers);
        stats.build += started.elapsed();
        let spp = order.spp.or(order.time.map(|_| limits::SPP)).unwrap_or(usual_spp(&world, &treatment));
        let open_for = if world.duration() > 0.0 { order.shutter.unwrap_or(settings.shutter) } else { 0.0 };
        let shutter = Shutter::new(open_for, spp, order.time.is_some() || treatment.noise.is_some());
        let (stage, checkpoint) = (Stage { world, committer, frame }, None);
        Ok(Self {
            order,
            stage,
            treatment,
            bands,
            checkpoint,
            exposure,
            samples: 0..spp,
            spp,
            open_for,
            denoiser,
            shutter,
            stats,
            stop,
            device_error: None,
        })
    }

    pub fn into_stats(self) -> Stats {
        Stats { tallies: self.exposure.tallies().into(), survey_rays: self.exposure.survey_rays(), ..self.stats }
    }

    pub(super) fn frame(&self, number: u32) -> Frame {
        // Noise that stayed put from frame to frame would look like dirt on the lens.
        Frame { seed: self.stage.frame.seed.wrapping_add(number), ..self.stage.frame }
    }

    /// Draws the picture whose shutter opens at `opening`. The `next` one's scene is posed meanwhile.
    pub fn shoot(&mut self, number: u32, opening: f64, next: Option<f64>, report: Report) -> Result<Shot> {
        let (whole, bands) = (self.frame(number), self.bands);
        let mut overview = Overview::default();
        if bands.count() > 1 && (self.treatment.meters || self.treatment.glow > 0.0) {
            let (snapshot, frame) = self.stage.pose(opening);
            overview = self.exposure.overview(&snapshot, frame, &self.treatment)?;
        }
        let (before, mut work) = (self.exposure.tallies().to_vec(), Work::default());
        let start = |exposure: &mut Exposure, band: u32| exposure.restart(whole.band(bands.traced(band)));
        start(&mut self.exposure, 0);
        if let Some(checkpoint) = &self.checkpoint
            && checkpoint.resume(&mut work, &mut self.exposure, start)?
        {
            self.exposure.look_at(&self.stage.pose(opening).0);
        }
        let (earlier, mut is_finished) = (work.spent, true);
        let summary = |studio: &Self, spp: u32, spent: Duration| {
            format!("{spp} spp, {}", describe_work(&Tally::since(studio.exposure.tallies(), &before), spent - earlier))
        };
        let mut is_blank = work.band == 0;
        let mut noisy_fraction = 0.0;
        self.stats.spp = 0;
        loop {
            let is_last = work.band + 1 == bands.count();
            while self.add_block(&mut work, opening, next.filter(|_| is_last))? {
                let (done, left) = (f64::from(self.exposure.samples()), f64::from(self.samples_left(&work)));
                let progress = (f64::from(work.band) + done / (done + left).max(1.0)) / f64::from(bands.count());
                report(progress, summary(self, self.exposure.samples(), work.spent));
                let is_end = is_last && left == 0.0;
                self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.keep(&work, &self.exposure, is_end));
            }
            let is_cut_short = self.samples_left(&work) > 0;
            if is_cut_short && is_finished {
                // A signal may have come since the last block, and the last device may have been lost during this one.
                self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.keep(&work, &self.exposure, true));
            }
            is_finished &= !is_cut_short;
            is_blank &= self.exposure.is_blank();
            noisy_fraction +=
                self.exposure.noisy_fraction() * bands.kept(work.band).len() as f64 / f64::from(whole.height);
            self.stats.spp = self.stats.spp.max(self.exposure.samples());
            self.exposure.glow_with(&overview, bands.traced(work.band).start)?;
            let mut developed = self.exposure.develop(self.denoiser.as_ref())?;
            if !self.order.layers.surfaces {
                (developed.albedo, developed.normal) = (Vec::new(), Vec::new());
            }
            if bands.count() == 1 {
                work.picture = developed;
            } else {
                let (kept, first) = (bands.kept(work.band), bands.traced(work.band).start);
                let [from, to] = [kept.start, kept.end].map(|row| (row - first) as usize * whole.width as usize);
                work.picture.append(&developed, from..to, whole.pixel_count());
            }
            if is_last {
                return Ok(Shot {
                    summary: summary(self, self.stats.spp, work.spent),
                    picture: (!is_blank).then_some(work.picture),
                    is_finished,
                    noisy_fraction,
                    time: work.spent,
                });
            }
            (work.band, work.samples) =
                (work.band + 1, work.samples.or(self.order.time.map(|_| self.exposure.samples().max(1))));
            start(&mut self.exposure, work.band);
        }
    }

    /// Says whether there were samples to add.
    pub(super) fn add_block(&mut self, work: &mut Work, opening: f64, next: Option<f64>) -> Result<bool> {
        let done = self.samples.start + self.exposure.samples();
        let (delay, in_slice) = self.shutter.slice_of(done);
        let count =
            self.samples_left(work).min(in_slice).min(self.order.frame_spp.unwrap_or(self.exposure.next_block()));
        if count == 0
            || self.device_error.is_some()
            || (self.stop.is_requested() && !(done == 0 && self.order.leaves_no_gap))
        {
            return Ok(false);
        }
        let started = Instant::now();
        let (snapshot, whole) = self.stage.pose(opening + delay);
        let band = whole.band(self.bands.traced(work.band));
        self.stats.build += started.elapsed();
        let coming = if done + count < self.samples.end {
            Some((opening, done + count))
        } else {
            next.map(|next| (next, self.samples.start))
        };
        let coming = coming.map(|(opening, sample)| opening + self.shutter.slice_of(sample).0);
        let started = Instant::now();
        let stop = self.learn(&snapshot, &band, work);
        let stage = &mut self.stage;
        let added = thread::scope(|scope| {
            if let Some(time) = coming.filter(|&time| time != opening + delay) {
                thread::Builder::new()
                    .spawn_scoped(scope, move || stage.pose(time))
                    .context("cannot start a thread")?;
            }
            anyhow::Ok(if self.checkpoint.is_some() {
                self.exposure.add_all_samples_or_none(&snapshot, band.camera, count)
            } else {
                self.exposure.add_samples(&snapshot, band.camera, count, &stop).map(drop)
            })
        })?;
        self.device_error = added.err();
        work.spent += started.elapsed();
        self.stats.render += started.elapsed();
        Ok(self.device_error.is_none())
    }

    /// Learns a guide if one is due, and gives what may stop the next samples.
    fn learn(&mut self, snapshot: &Arc<Snapshot>, band: &Frame, work: &Work) -> Stop {
        let (is_blank, started, limit) = (self.exposure.samples() == 0, Instant::now(), self.time_for_a_band(work));
        // A checkpoint is of whole blocks, with the whole guide.
        let stop = if self.checkpoint.is_some() { Stop::default() } else { self.stop.clone() };
        // A guide is of one moment. And until the first samples have been timed, there is no telling how many fit a limit.
        if self.stage.world.settings.is_guided && self.open_for == 0.0 && !(is_blank && limit.is_some()) {
            let is_late = || limit.is_some_and(|limit| started.elapsed() > limit / 4);
            let coming = if limit.is_some() { self.samples_left(work) } else { work.samples.unwrap_or(self.spp) };
            self.exposure.learn(snapshot, band.camera, coming, || stop.is_requested() || is_late());
        }
        // One who interrupts the survey still gets a picture, if a sample of it is quickly drawn.
        let is_quick = stop.is_requested() && band.pixel_count() <= QUICK_PIXELS;
        if is_blank && (is_quick || self.order.leaves_no_gap) { Stop::default() } else { stop }
    }

    fn time_for_a_band(&self, work: &Work) -> Option<Duration> {
        self.order.time.filter(|_| work.samples.is_none()).map(|time| time / self.bands.count())
    }

    /// That the band is to get yet, going by the time that it has had.
    pub(super) fn samples_left(&self, work: &Work) -> u32 {
        let (done, spent) = (self.exposure.samples(), work.spent);
        let in_time = |limit: Duration| (limit.saturating_sub(spent).div_duration_f64(spent) * f64::from(done)).round();
        let in_time = self.time_for_a_band(work).filter(|_| done > 0).map_or(u32::MAX, |limit| in_time(limit) as u32);
        if self.exposure.is_clean() {
            0
        } else {
            work.samples.unwrap_or(self.samples.len() as u32).saturating_sub(done).min(in_time)
        }
    }
}
