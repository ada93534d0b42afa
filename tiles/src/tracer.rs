//! The [`Tracer`] trait that every device implements, and the jobs that it runs.

use crate::{Film, JobResourceData, PostDevice, Recording, Snapshot, TracerError};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tandem_kernels::features::Feature;
use tandem_kernels::frame::{Frame, Layer, TileSums};

/// A device that renders tiles. It runs one job at a time: each `start` is followed by one `finish`.
pub trait Tracer: Send {
    /// The name used by `--device` and in statistics.
    fn name(&self) -> &str;

    /// The number of pixel samples that keeps the device busy for a fraction of a second. It must not depend on the
    /// clock or the thread count, because it determines the summation order of an offline render.
    fn batch_size(&self) -> u64;

    fn availability(&self) -> Availability {
        Availability::Local
    }

    /// Whether its work slows the CPU's, as an integrated GPU's may.
    fn competes_with_cpu(&self) -> bool {
        false
    }

    /// Uploads a snapshot ahead of its first job. Only what differs from the previous snapshot is transferred.
    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError>;

    /// Begins any slow preparation that the job needs, such as compiling kernels, in the background. Returns whether that is
    /// done. If it is not, `start` would wait for it. No job may be running.
    fn warm_up(&mut self, _: &Job) -> Result<bool, TracerError> {
        Ok(true)
    }

    /// Like `warm_up`, for the film and, if it `has_passes`, its post-processing.
    fn warm_up_film(&mut self, _has_passes: bool) -> bool {
        true
    }

    /// Starts a job, without waiting for it.
    fn start(&mut self, job: Job) -> Result<(), TracerError>;

    /// A hint, given after `start`, of the job that is likely to be next. A remote tracer sends it early to hide
    /// latency.
    fn send_ahead(&mut self, _: Job) {}

    /// Whether `finish` would return at once.
    fn is_done(&mut self) -> bool;

    /// Waits for the job, and returns its result.
    fn finish(&mut self) -> Result<JobResult<'_>, TracerError>;

    /// Traces a job for radiance, waits for it, and keeps the guided vertices of its paths. It may stop after any multiple
    /// of `sample_step` samples. `None` if it cannot record, which leaves the training to the host. No job may be running.
    fn record_paths(&mut self, _: &Job, _sample_step: u32) -> Result<Option<Box<dyn Recording>>, TracerError> {
        Ok(None)
    }

    /// In bytes, for a device that can have a film.
    fn free_memory(&mut self) -> usize {
        0
    }

    /// The film in this device's memory, if it can have one.
    fn film(&mut self) -> Option<&mut dyn Film> {
        None
    }

    /// The device that post-processes that film.
    fn post_device(&mut self) -> Option<&mut dyn PostDevice> {
        None
    }
}

/// Whether a tracer can be given a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    /// On this machine. Its failure is permanent, whereas a remote tracer may reconnect.
    Local,
    /// Connected and ready. Each job takes `latency` longer than its reported time.
    Remote { latency: Duration },
    /// Still receiving the snapshot that it was told to prepare.
    Loading,
    /// Disconnected, for this reason.
    Unavailable(String),
}

/// A request to render a range of samples for a range of tiles.
#[derive(Clone)]
pub struct Job {
    pub snapshot: Arc<Snapshot>,
    pub resources: JobResourceData,
    pub frame: Frame,
    pub layer: Layer,
    pub tiles: Range<u32>,
    pub samples: Range<u32>,
    /// Whether the tiles are accumulated in the tracer's own film instead of being returned. That film must have been
    /// restarted for this frame.
    pub uses_device_film: bool,
    /// Whether the result is only shown as 8-bit pixels, so that it may be sent at reduced precision.
    pub is_for_display: bool,
    pub stop: StopToken,
}

impl Job {
    /// A job for one radiance sample of every tile.
    pub fn new(snapshot: &Arc<Snapshot>, frame: Frame, stop: &StopToken) -> Self {
        let snapshot = snapshot.clone();
        let resources = JobResourceData::default();
        let tiles = 0..frame.tile_count();
        let stop = stop.clone();
        Self {
            snapshot,
            resources,
            frame,
            layer: Layer::Radiance,
            tiles,
            samples: 0..1,
            uses_device_film: false,
            is_for_display: false,
            stop,
        }
    }

    /// The mask of kernel features that this job needs on top of its scene's.
    pub fn features(&self, scene_features: u32) -> u32 {
        let caustics = if self.resources.photons.settings.is_present() { Feature::Caustics.bit() } else { 0 };
        self.frame.features(scene_features) | caustics
    }

    pub fn with_layer(self, layer: Layer) -> Self {
        let effects = self.frame.effects & !Layer::Directional.effects() | layer.effects();
        Self { layer, frame: Frame { effects, ..self.frame }, ..self }
    }
}

/// A job's result, borrowed from the tracer's buffers.
pub struct JobResult<'a> {
    /// Sums, each with its number `tile * layer.planes() + plane`, in any order. Some may be missing if the job was
    /// stopped.
    pub tiles: Vec<(u32, &'a TileSums)>,
    pub rays: u64,
    /// Time from `start` until the work was done, regardless of when `finish` was called. It excludes network latency.
    pub time: Duration,
}

/// Lets any thread ask a job to skip its remaining tiles.
#[derive(Clone, Default)]
pub struct StopToken(Arc<AtomicBool>);

impl StopToken {
    pub fn request(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Relaxed)
    }
}
