//! The irradiance cache. Probes are placed on the host, and the tracers estimate their indirect light.

mod placement;

pub use placement::{MIN_PROBE_COVERAGE, probe_inverse_radius};

use crate::device::{DeviceScheduler, HostContext, Target};
use crate::error::Error;
use crate::film::HostFilm;
use crate::setup::{MAX_LIGHT_LAG, SceneChange};
use placement::{ProbeSet, Record};
use tandem_kernels::frame::{Frame, Mode, PixelFilter, TILE_SIZE};
use tandem_kernels::math::{Rgb, luminance};
use tandem_kernels::sampler::hash;
use tandem_tiles::{IrradianceCacheData, Job, JobResourceData};

/// Paths spent on probes, as a fraction of the image's paths.
const PATH_FRACTION: f32 = 0.125;
/// Min and max samples per existing probe in one job.
const SAMPLES_PER_UPDATE: std::ops::RangeInclusive<u32> = 2..=256;
/// Min samples that a new probe gets at once.
const MIN_INITIAL_SAMPLES: u32 = 32;
/// In an unchanged scene, updates stop once every probe has this many samples.
const CONVERGED_SAMPLES: f32 = 4096.0;

pub struct IrradianceCache {
    probes: ProbeSet,
    film: HostFilm,
    job_count: u32,
}

impl IrradianceCache {
    pub fn new(context: &HostContext) -> Self {
        Self { probes: ProbeSet::new(context), film: HostFilm::new(context), job_count: 0 }
    }

    pub fn clear(&mut self) {
        self.probes.records.clear();
        self.job_count = 0;
    }

    /// Updates the cache for the whole of the job's frame. `expected_samples` is the image's expected total per
    /// pixel.
    pub fn update(
        &mut self,
        scheduler: &mut DeviceScheduler,
        job: &Job,
        change: &SceneChange,
        expected_samples: u32,
    ) -> Result<IrradianceCacheData, Error> {
        let old_count = self.probes.update(job, change, self.job_count);
        let count = self.probes.records.len();
        let samples_per_probe = |samples: u32| {
            (PATH_FRACTION * job.frame.pixel_count() as f32 * samples as f32 / count.max(1) as f32) as u32
        };
        let samples =
            samples_per_probe(job.samples.len() as u32).clamp(*SAMPLES_PER_UPDATE.start(), *SAMPLES_PER_UPDATE.end());
        let max_history = if change.has_changed { 0.5 * change.history_frames * samples as f32 } else { f32::INFINITY };
        if change.has_changed
            || self.probes.records[..old_count].iter().any(|record| record.samples < CONVERGED_SAMPLES)
        {
            self.trace_probes(scheduler, job, 0..old_count, samples, max_history)?;
        }
        self.trace_probes(
            scheduler,
            job,
            old_count..count,
            samples_per_probe(expected_samples).clamp(samples.max(MIN_INITIAL_SAMPLES), 4 * SAMPLES_PER_UPDATE.end()),
            0.0,
        )?;
        Ok(self.probes.to_data())
    }

    /// Traces `samples` more paths for each probe in `range`. Its old estimate is weighted as at most `max_history`
    /// samples.
    fn trace_probes(
        &mut self,
        scheduler: &mut DeviceScheduler,
        job: &Job,
        range: std::ops::Range<usize>,
        samples: u32,
        max_history: f32,
    ) -> Result<(), Error> {
        let records = &mut self.probes.records[range];
        if records.is_empty() {
            return Ok(());
        }
        self.job_count = self.job_count.wrapping_add(1);
        let frame = Frame {
            width: TILE_SIZE,
            height: (records.len() as u32).div_ceil(TILE_SIZE),
            seed: job.frame.seed ^ hash(self.job_count),
            // A firefly in one probe would show as a blotch.
            effects: Frame::CAUSTIC_BLUR,
            filter: PixelFilter::Box,
            mode: Mode::Probes,
            ..job.frame
        };
        let irradiance_cache = IrradianceCacheData {
            probes: records.iter().map(|record| record.probe).collect(),
            ..IrradianceCacheData::default()
        };
        let job = Job {
            resources: JobResourceData { irradiance_cache, ..JobResourceData::default() },
            samples: 0..samples,
            ..Job::new(&job.snapshot, frame, &job.stop)
        };
        self.film.radiance.restart(&frame);
        scheduler.render(&job, Target::Host(&mut self.film))?;
        let mut estimates = vec![None; frame.pixel_count()];
        self.film.radiance.resolve(job.tiles, 0, &mut estimates, |estimate| Some(Rgb::from(estimate)));
        let traced: Vec<_> =
            records.iter_mut().zip(estimates).filter_map(|(record, estimate)| Some((record, estimate?))).collect();
        let pairs = traced.iter().map(|(record, estimate)| [record.probe.radiance, *estimate].map(luminance));
        let max_history = max_history.min(MAX_LIGHT_LAG / significant_change(pairs) * samples as f32);
        for (Record { probe, samples: total_samples, .. }, estimate) in traced {
            *total_samples = total_samples.min(max_history) + samples as f32;
            probe.radiance = probe.radiance.lerp(&estimate, samples as f32 / *total_samples);
        }
        Ok(())
    }
}

/// Relative change in total luminance beyond four standard deviations of noise, from each probe's `[old, new]` pair.
fn significant_change(pairs: impl Iterator<Item = [f32; 2]>) -> f32 {
    let accumulate = |[old, new, squares]: [f32; 3], pair: [f32; 2]| {
        [old + pair[0], new + pair[1], squares + (pair[1] - pair[0]).powi(2)]
    };
    let [old, new, squares] = pairs.fold([0.0; 3], accumulate);
    ((new - old).abs() - 4.0 * squares.sqrt()).max(0.0) / old.max(new)
}
