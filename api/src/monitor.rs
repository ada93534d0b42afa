//! Progress reports, messages and cancelling, for work that takes long.

use crate::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use tandem_renderer::DeviceStats;
use tandem_tiles::StopToken;

/// Holding a callback must not stop [`Options`](crate::Options) from being unwind safe.
type Callback<T> = Option<Arc<AssertUnwindSafe<Box<dyn Fn(&T) + Send + Sync>>>>;

fn callback<T: ?Sized>(function: impl Fn(&T) + Send + Sync + 'static) -> Callback<T> {
    Some(Arc::new(AssertUnwindSafe(Box::new(function))))
}

fn call<T: ?Sized>(callback: &Callback<T>, argument: &T) {
    if let Some(callback) = callback {
        (callback.0)(argument);
    }
}

/// Watches a [`Still`](crate::Still) or a bake, and can cancel it. Pass it to
/// [`Options::monitor`](crate::Options::monitor). The callbacks may be called from any thread.
///
/// ```
/// # use tandem::*;
/// let monitor = Monitor::new().on_note(|note| eprintln!("note: {note}"));
/// let handle = monitor.clone(); // for a Cancel button, or a signal handler
/// let monitor = monitor.on_progress(move |progress| {
///     if progress.work.samples >= 8 {
///         handle.cancel();
///     }
/// });
/// let still = Still::new(Frame::new([32, 18]).samples(1_000_000));
/// let picture = still.render(&mut Scene::new(), Options::new().monitor(&monitor))?;
/// assert_eq!(picture.interruption().map(Error::kind), Some(ErrorKind::Stopped));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Monitor {
    pub(crate) stop: StopToken,
    on_progress: Callback<Progress>,
    on_note: Callback<str>,
    #[cfg_attr(not(feature = "formats"), expect(dead_code, reason = "only loading and saving give warnings"))]
    on_warning: Callback<str>,
}

impl Monitor {
    /// Creates a monitor with no callbacks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the function that is called after each batch of samples, and while a bake unwraps.
    pub fn on_progress(self, function: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: callback(function), ..self }
    }

    /// Sets the function that is told, one line at a time, how the work is done: for example, why no GPU is available,
    /// which denoiser is used, or that a checkpoint has been resumed.
    pub fn on_note(self, function: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_note: callback(function), ..self }
    }

    /// Sets the function that is told of anything that could not be done as requested, but does not end the work.
    pub fn on_warning(self, function: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_warning: callback(function), ..self }
    }

    /// Asks all work that has this monitor, or a clone of it, to stop soon and return what it has. It cannot be undone.
    pub fn cancel(&self) {
        self.stop.request();
    }

    pub(crate) fn progress(&self, progress: &Progress) {
        call(&self.on_progress, progress);
    }

    pub(crate) fn note(&self, line: &str) {
        call(&self.on_note, line);
    }

    #[cfg(feature = "formats")]
    pub(crate) fn warn(&self, line: &str) {
        call(&self.on_warning, line);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Monitor").field("is_cancelled", &self.stop.is_requested()).finish_non_exhaustive()
    }
}

/// The reason for work that ended early: the loss of the last device if that happened, or else a cancellation.
pub(crate) fn interruption(device_error: Option<&tandem_renderer::Error>) -> Error {
    match device_error {
        Some(error) => Error::device(error.clone()),
        None => Error::stopped("cancelled before it was finished"),
    }
}

/// A report to [`Monitor::on_progress`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The fraction of that stage that is complete. For a sequence, it covers all frames.
    pub fraction: f64,
    /// The work done on the current picture or bake.
    pub work: Work,
}

/// A stage of long work. See [`Progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Laying out a bake's lightmap UVs.
    Unwrapping,
    /// Tracing paths.
    Tracing,
    /// Denoising a bake's lightmaps, and stitching their seams.
    Filtering,
}

/// Counts and times for a picture, a sequence or a bake. All but `samples` and `resumed_time` leave out what was done
/// before a checkpoint was resumed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Work {
    /// Samples per pixel or texel. With adaptive sampling, it is the highest count.
    pub samples: u32,
    /// Time spent building BVHs, uploading the scene and unwrapping, except while tracing.
    pub build_time: Duration,
    /// Time spent tracing paths.
    pub trace_time: Duration,
    /// The tracing time that the checkpoint held.
    pub resumed_time: Duration,
    /// The work of each device that was opened, discrete GPUs first.
    pub devices: Vec<DeviceStats>,
    /// Rays traced to train path guiding, which count towards no device.
    pub training_rays: u64,
}
