//! Runs Open Image Denoise on a still view, on a thread of its own, while the view goes on being refined.

use crate::error::Error;
use crate::post::{DenoiserInputs, Oidn};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};
use tandem_tiles::StopToken;

/// With fewer samples, the view has been still for too short a time to be worth the work.
const MIN_SAMPLES: u32 = 4;
/// The view is denoised again once its samples have grown by this factor.
const SAMPLE_RATIO: u32 = 2;
/// It also waits for this multiple of the time that it last took, so that tracing keeps most of the processor.
const REST_RATIO: u32 = 3;

/// The denoising of one still view. Dropping it stops the work.
pub struct BackgroundDenoiser {
    denoiser: Oidn,
    threads: usize,
    running: Option<Run>,
    /// The samples per pixel of the latest run, finished or not.
    samples: u32,
    /// The latest finished run's denoised image, with its features.
    latest: Option<DenoiserInputs>,
    has_had_result: bool,
    rests_until: Instant,
    stop: StopToken,
}

struct Run {
    result: Receiver<Result<DenoiserInputs, Error>>,
    started: Instant,
}

impl BackgroundDenoiser {
    pub fn new(denoiser: Oidn, threads: usize) -> Self {
        Self {
            denoiser,
            threads,
            running: None,
            samples: 0,
            latest: None,
            has_had_result: false,
            rests_until: Instant::now(),
            stop: StopToken::default(),
        }
    }

    /// Whether to [`start`](Self::start) on a view that has these samples. `is_last` says that it gets no more.
    pub fn is_due(&self, samples: u32, is_last: bool) -> bool {
        let has_grown = samples >= MIN_SAMPLES.max(SAMPLE_RATIO * self.samples) && Instant::now() >= self.rests_until;
        self.running.is_none() && samples > self.samples && (is_last || has_grown)
    }

    /// Whether its images have taken the place of the built-in denoiser's.
    pub fn has_taken_over(&self) -> bool {
        self.has_had_result
    }

    /// Whether it has finished with a view of these samples.
    pub fn is_done_with(&self, samples: u32) -> bool {
        self.running.is_none() && self.samples >= samples
    }

    /// Gives up the latest result, whose features the next run may need.
    pub fn take_latest(&mut self) -> Option<DenoiserInputs> {
        self.latest.take()
    }

    pub fn start(&mut self, mut inputs: DenoiserInputs, samples: u32) -> Result<(), Error> {
        let (sender, result) = mpsc::channel();
        let (denoiser, threads, stop) = (self.denoiser.clone(), self.threads, self.stop.clone());
        let denoise = move || {
            let denoised = inputs.denoise(&denoiser, threads, &stop);
            // The view may have changed.
            let _ = sender.send(denoised.map(|()| inputs));
        };
        let thread = thread::Builder::new().name("denoiser".into()).spawn(denoise);
        thread.map_err(|error| Error(format!("cannot start a thread: {error}")))?;
        self.running = Some(Run { result, started: Instant::now() });
        self.samples = samples;
        Ok(())
    }

    /// Returns the running work's denoised pixels, if it ends within `timeout`.
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<&[[f32; 3]]>, Error> {
        let Some(run) = &self.running else { return Ok(None) };
        let denoised = match run.result.recv_timeout(timeout) {
            Ok(denoised) => denoised?,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => return Err(Error("the denoiser has failed".into())),
        };
        self.rests_until = Instant::now() + REST_RATIO * run.started.elapsed();
        self.running = None;
        self.has_had_result = true;
        Ok(Some(&self.latest.insert(denoised).color))
    }
}

impl Drop for BackgroundDenoiser {
    fn drop(&mut self) {
        self.stop.request();
    }
}
