use crate::{Film, JobResourceData, PostDevice, Snapshot};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tandem_kernels::frame::{Frame, Layer, TileSums};

/// A device that draws tiles. It has one job at a time: each `start` is followed by one `finish`.
pub trait Tracer: Send {
    /// As `--device` and the statistics spell it.
    fn name(&self) -> &str;

    /// How many samples keep it busy for a fraction of a second. This depends on neither the clock nor the number of
    /// threads, because it decides the order of a file's sums.
    fn batch_size(&self) -> u64;

    fn availability(&self) -> Availability {
        Availability::Local
    }

    /// Makes ready to draw a snapshot, so that the first job on it need not. It fetches only what differs from the
    /// last.
    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError>;

    /// Begins a job and returns at once.
    fn start(&mut self, job: Job) -> Result<(), TracerError>;

    /// After `start`: the job that is likely to be next, which one that is far away does well to send ahead.
    fn send_ahead(&mut self, _: Job) {}

    /// Whether `finish` would return at once.
    fn is_done(&mut self) -> bool;

    /// Waits for the job.
    fn finish(&mut self) -> Result<JobResult<'_>, TracerError>;

    fn film(&mut self) -> Option<&mut dyn Film> {
        None
    }

    /// For that film.
    fn post_device(&mut self) -> Option<&mut dyn PostDevice> {
        None
    }
}

/// Whether a tracer can be given a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    /// If it fails, that is for good. Any other may come back.
    Local,
    /// Each job takes this much longer than its time.
    Remote {
        latency: Duration,
    },
    /// It is fetching the snapshot that it was told to prepare.
    Loading,
    Unavailable(String),
}

#[derive(Clone)]
pub struct Job {
    pub snapshot: Arc<Snapshot>,
    pub resources: JobResourceData,
    pub frame: Frame,
    pub layer: Layer,
    pub tiles: Range<u32>,
    pub samples: Range<u32>,
    /// The tiles are added to the tracer's own film, which has been restarted for this frame, and not given back.
    pub uses_device_film: bool,
    /// Only 8-bit pixels are made of it, so it may be rounded more than a float is.
    pub is_for_display: bool,
    pub stop: StopToken,
}

impl Job {
    /// For one sample of the radiance of all tiles.
    pub fn new(snapshot: &Arc<Snapshot>, frame: Frame, stop: &StopToken) -> Self {
        let (snapshot, resources, tiles, stop) =
            (snapshot.clone(), JobResourceData::default(), 0..frame.tile_count(), stop.clone());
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

    pub fn with_layer(self, layer: Layer) -> Self {
        let effects = self.frame.effects & !Layer::Directional.effects() | layer.effects();
        Self { layer, frame: Frame { effects, ..self.frame }, ..self }
    }
}

/// A job's result, in the tracer's own buffers.
pub struct JobResult<'a> {
    /// By number, as the layer has them, in any order. Some may be missing if the job was stopped.
    pub tiles: Vec<(u32, &'a TileSums)>,
    pub rays: u64,
    /// From `start` until the work was done, however much later `finish` was called; but without any latency.
    pub time: Duration,
}

/// A request, from any thread, to leave the remaining tiles undrawn.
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

/// Why a tracer can draw no more.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TracerError(pub String);
