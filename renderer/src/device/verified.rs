//! Checks a GPU against the CPU before it draws. Vulkan has many drivers, and each compiles the kernels in its own way.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Weak};
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
use tandem_gpu_tracer::{Attempt, DEVICE_LOST, Findings};
use tandem_kernels::frame::Layer;
use tandem_tiles::{
    Film, Job, JobResourceData, JobResult, PostDevice, Recording, Snapshot, StopToken, Tracer, TracerError,
};

/// The GPU traces this many tiles, so that its persistent warps have to fetch new rays. The CPU traces a few of them.
const TRACED_TILES: u32 = 1024;
const CHECKED_TILES: u32 = 8;
/// A user may also have killed the program once.
const MAX_CRASHES: usize = 2;
/// Both trace the same paths, so most values agree up to rounding.
const RELATIVE_TOLERANCE: f32 = 0.02;
const ABSOLUTE_TOLERANCE: f32 = 1e-3;
/// Rounding also sends a few paths another way, and their values then have nothing in common.
const MAX_DIFFERING_FRACTION: f64 = 0.1;
/// In a fractal, rounding sends many paths another way. The difference must then be well within the noise, and
/// unbiased.
const MAX_FRACTION_OF_NOISE: f32 = 0.5;
const MAX_BIAS: f32 = 0.03;
/// With fewer values than this that are not zero, agreement says too little to be remembered.
const MIN_COMPARED_VALUES: usize = 200;

/// A GPU that fails if a few tiles of a job differ from the CPU's. Each set of features has kernels of its own, and is
/// checked once.
pub(super) struct VerifiedTracer {
    gpu: Box<dyn Tracer>,
    instructions: InstructionSet,
    findings: Findings,
    /// The features and the layer of each job that has passed.
    passed: Vec<(u32, Layer)>,
    /// The kernels that are being compiled and checked.
    attempt: Option<((u32, Layer), Attempt)>,
    /// The features of the latest snapshot, which take long to gather.
    scene_features: Option<(Weak<Snapshot>, u32)>,
}

/// Traces one sample of each range of tiles. Returns the values of the tiles that are `checked`.
fn trace(
    tracer: &mut dyn Tracer,
    job: &Job,
    ranges: impl IntoIterator<Item = Range<u32>>,
    sample: u32,
    checked: &[u32],
) -> Result<Vec<f32>, TracerError> {
    let mut values = Vec::new();
    for tiles in ranges {
        tracer.start(Job {
            tiles,
            samples: sample..sample + 1,
            // The two have not drawn the same earlier frames.
            resources: JobResourceData { reservoir_history: None, ..job.resources.clone() },
            uses_device_film: false,
            stop: StopToken::default(),
            ..job.clone()
        })?;
        let mut planes = tracer.finish()?.tiles;
        planes.retain(|(number, _)| checked.contains(&(number / job.layer.planes())));
        planes.sort_by_key(|&(number, _)| number);
        values.extend(planes.into_iter().flat_map(|(_, sums)| sums.as_flattened()));
    }
    Ok(values)
}

/// How many values are not zero on both sides, and how many of those differ.
fn compare(expected: &[f32], found: &[f32]) -> (usize, usize) {
    let pairs = expected.iter().zip(found).filter(|&(&a, &b)| a != 0.0 || b != 0.0);
    let agrees = |(a, b): &(&f32, &f32)| {
        a.to_bits() == b.to_bits() || (*a - *b).abs() <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * a.abs()
    };
    (pairs.clone().count(), pairs.filter(|pair| !agrees(pair)).count())
}

/// `other_sample` is the CPU's too. Values are clamped, so that a few fireflies do not decide.
fn is_within_noise(expected: &[f32], found: &[f32], other_sample: &[f32]) -> bool {
    let clamped = |value: &f32| value.clamp(-1.0, 1.0);
    let total = |values: &[f32]| values.iter().map(|value| clamped(value).abs()).sum::<f32>();
    let squared_error =
        |values: &[f32]| values.iter().zip(expected).map(|(a, b)| (clamped(a) - clamped(b)).powi(2)).sum::<f32>();
    squared_error(found) < MAX_FRACTION_OF_NOISE * squared_error(other_sample)
        && (total(found) - total(expected)).abs() < MAX_BIAS * total(expected)
}

impl VerifiedTracer {
    pub fn new(gpu: Box<dyn Tracer>, instructions: InstructionSet, findings: Findings) -> Self {
        Self { gpu, instructions, findings, passed: Vec::new(), attempt: None, scene_features: None }
    }

    fn features(&mut self, job: &Job) -> u32 {
        self.scene_features.take_if(|(snapshot, _)| snapshot.as_ptr() != Arc::as_ptr(&job.snapshot));
        let snapshot = &job.snapshot;
        let &mut (_, features) =
            self.scene_features.get_or_insert_with(|| (Arc::downgrade(snapshot), snapshot.features()));
        features | job.features(features)
    }

    fn failure(&self, what: &str) -> TracerError {
        let retry = self.findings.folder().map(|folder| format!(" (to try again now, delete {})", folder.display()));
        TracerError(format!("{what}, so its driver may need an update{}", retry.unwrap_or_default()))
    }

    /// Returns whether the GPU agrees with the CPU, and whether there was enough to see to be sure of that.
    fn compare_with_cpu(&mut self, job: &Job) -> Result<(bool, bool), TracerError> {
        let count = TRACED_TILES.min(job.tiles.len() as u32);
        let first = job.tiles.start + (job.tiles.len() as u32 - count) / 2;
        let step = count.div_ceil(CHECKED_TILES).max(1);
        let checked = Vec::from_iter((first + step / 2..first + count).step_by(step as usize));
        let mut cpu = CpuTracer::new(NonZeroUsize::MIN, self.instructions)?;
        let mut on_cpu = |sample| trace(&mut cpu, job, checked.iter().map(|&tile| tile..tile + 1), sample, &checked);
        let expected = on_cpu(0)?;
        let found = trace(&mut *self.gpu, job, std::iter::once(first..first + count), 0, &checked)?;
        let (compared, differing) = compare(&expected, &found);
        let agrees = differing as f64 <= MAX_DIFFERING_FRACTION * compared.max(MIN_COMPARED_VALUES) as f64
            || is_within_noise(&expected, &found, &on_cpu(1)?);
        Ok((agrees, compared >= MIN_COMPARED_VALUES))
    }

    /// Like [`Tracer::warm_up`]. Once the kernels are compiled, or at once if it `must_wait`, it checks them.
    fn verify(&mut self, job: &Job, must_wait: bool) -> Result<bool, TracerError> {
        const DIFFERENCE: &str = "its picture differs from the CPU's";
        let kernels = (self.features(job), job.layer);
        if self.passed.contains(&kernels) {
            return if must_wait { Ok(true) } else { self.gpu.warm_up(job) };
        }
        let [agrees, differs, attempts] =
            ["agrees", "differs", "attempts"].map(|kind| format!("{kind}-{:x}-{}", kernels.0, job.layer as u32));
        if self.findings.has(&agrees) {
            self.passed.push(kernels);
            return self.verify(job, must_wait);
        }
        if self.findings.has_failure(&differs) {
            return Err(self.failure(DIFFERENCE));
        }
        if self.attempt.as_ref().is_none_or(|(other, _)| *other != kernels) {
            if self.findings.failed_attempts(&attempts) >= MAX_CRASHES {
                return Err(self.failure("it has crashed on scenes like this"));
            }
            self.attempt = self.findings.begin_attempt(&attempts).map(|attempt| (kernels, attempt));
        }
        if !must_wait && !self.gpu.warm_up(job)? {
            return Ok(false);
        }
        let result = self.compare_with_cpu(job);
        if let (Some((_, attempt)), Err(TracerError(message))) = (self.attempt.take(), &result)
            && message.contains(DEVICE_LOST)
        {
            attempt.abandon();
        }
        let (is_correct, is_certain) = result?;
        if !is_correct {
            self.findings.set(&differs, true);
            return Err(self.failure(DIFFERENCE));
        }
        self.findings.set(&agrees, is_certain);
        self.passed.push(kernels);
        Ok(true)
    }
}

impl Tracer for VerifiedTracer {
    fn name(&self) -> &str {
        self.gpu.name()
    }

    fn batch_size(&self) -> u64 {
        self.gpu.batch_size()
    }

    fn competes_with_cpu(&self) -> bool {
        self.gpu.competes_with_cpu()
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        self.gpu.prepare(snapshot)
    }

    fn warm_up(&mut self, job: &Job) -> Result<bool, TracerError> {
        self.verify(job, false)
    }

    fn warm_up_film(&mut self, has_passes: bool) -> bool {
        // Its compiler is not trusted with more kernels until it has passed a check.
        !self.passed.is_empty() && self.gpu.warm_up_film(has_passes)
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        self.verify(&job, true)?;
        self.gpu.start(job)
    }

    fn is_done(&mut self) -> bool {
        self.gpu.is_done()
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        self.gpu.finish()
    }

    fn record_paths(&mut self, job: &Job, sample_step: u32) -> Result<Option<Box<dyn Recording>>, TracerError> {
        self.gpu.record_paths(job, sample_step)
    }

    fn free_memory(&mut self) -> usize {
        self.gpu.free_memory()
    }

    fn film(&mut self) -> Option<&mut dyn Film> {
        self.gpu.film()
    }

    fn post_device(&mut self) -> Option<&mut dyn PostDevice> {
        self.gpu.post_device()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_while_black_and_nan_do_not() {
        let expected = [0.0, 1.0, f32::INFINITY, 0.5, 0.5, 0.0, 100.0];
        let found = [0.0, 1.001, f32::INFINITY, 0.0, f32::NAN, 0.3, 101.0];
        assert_eq!(compare(&expected, &found), (6, 3));
    }

    #[test]
    fn some_other_paths_are_within_the_noise_while_a_gain_or_a_nan_is_not() {
        let mut random = fastrand::Rng::with_seed(1);
        let [expected, other_sample, elsewhere] = [(); 3].map(|()| Vec::from_iter((0..6000).map(|_| random.f32())));
        let passes = |value: &dyn Fn(usize) -> f32| {
            is_within_noise(&expected, &Vec::from_iter((0..6000).map(value)), &other_sample)
        };
        assert!(passes(&|index| if index % 4 == 0 { elsewhere[index] } else { expected[index] }));
        assert!(!passes(&|index| elsewhere[index]));
        assert!(!passes(&|index| 0.95 * expected[index]));
        assert!(!passes(&|index| if index == 0 { f32::NAN } else { expected[index] }));
    }
}
