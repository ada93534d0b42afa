//! The interactive render thread. Its caller can prepare the next frame's scene while the current one renders.

use super::{DisplayImage, FramePacing, FrameRequest, InteractiveRender, ViewKey};
use crate::device::Devices;
use crate::error::Error;
use crate::film::AovSet;
use crate::pipeline;
use crate::post::{Oidn, PostSettings};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tandem_tiles::StopToken;
use tandem_world::World;

/// One frame rendering and one queued keep the devices busy. More would only add latency.
const QUEUE_DEPTH: usize = 2;

/// Renders frames for a display on its own thread. Frames come back in order, but some may be dropped.
pub struct InteractiveSession {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    queues: Mutex<Queues>,
    changed: Condvar,
    closing: StopToken,
}

#[derive(Default)]
struct Queues {
    waiting: VecDeque<FrameRequest>,
    is_rendering: bool,
    done: VecDeque<FinishedFrame>,
    /// The oldest frame, if its GPU was lost during readback.
    lost: Option<FrameRequest>,
    /// Whether the frame being rendered is such a lost one.
    is_rerendering: bool,
    /// If the frame being rendered is interruptible: its view, and what stops it.
    interruptible: Option<(ViewKey, StopToken)>,
}

struct FinishedFrame {
    image: Result<DisplayImage, Error>,
    /// Kept while the readback is pending, in case the frame must be rendered again.
    request: Option<FrameRequest>,
}

impl Queues {
    fn unrendered(&self) -> usize {
        self.waiting.len() + usize::from(self.is_rendering) + usize::from(self.lost.is_some())
    }

    fn is_oldest_unrendered(&self) -> bool {
        self.lost.is_some() || self.is_rerendering || (self.done.is_empty() && self.unrendered() > 0)
    }
}

impl Shared {
    /// Ignores poisoning: nothing that can panic runs under the lock.
    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_request(&self) -> Option<(FrameRequest, StopToken)> {
        let is_idle = |queues: &mut Queues| queues.unrendered() == 0 && !self.closing.is_requested();
        let mut queues = self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        queues.is_rendering = true;
        queues.is_rerendering = queues.lost.is_some();
        let request = queues.lost.take().or_else(|| queues.waiting.pop_front())?;
        // A request that is already waiting could not interrupt it any more.
        let view = ViewKey::of(&request);
        let is_outdated = queues.waiting.iter().any(|later| !view.is_continued_by(later));
        let is_interruptible = request.pacing.is_interruptible && !is_outdated && !self.closing.is_requested();
        let stop = if is_interruptible { StopToken::default() } else { self.closing.clone() };
        queues.interruptible = is_interruptible.then(|| (view, stop.clone()));
        Some((FrameRequest { pacing: FramePacing { is_interruptible, ..request.pacing }, ..request }, stop))
    }

    fn render_loop(&self, mut render: InteractiveRender) {
        while let Some((request, stop)) = self.next_request() {
            let has_next_request = || !self.lock().waiting.is_empty();
            // The panic hook has already printed the message. Return an error so that the caller does not wait forever.
            let result = catch_unwind(AssertUnwindSafe(|| render.render(&request, &stop, has_next_request)));
            let image = result.unwrap_or_else(|_| Err(Error("the renderer has failed".into())));
            let request = image.as_ref().is_ok_and(|image| image.readback.is_some()).then_some(request);
            let mut queues = self.lock();
            queues.is_rendering = false;
            queues.interruptible = None;
            if std::mem::take(&mut queues.is_rerendering) {
                queues.done.push_front(FinishedFrame { image, request });
            } else {
                queues.done.push_back(FinishedFrame { image, request });
                if queues.done.len() > QUEUE_DEPTH {
                    queues.done.pop_front();
                }
            }
            self.changed.notify_all();
        }
    }
}

impl InteractiveSession {
    /// Approximate memory use, including queued frames and the denoiser's history.
    pub fn bytes_per_pixel(post_settings: &PostSettings, aovs: AovSet) -> u64 {
        pipeline::bytes_per_pixel(post_settings, aovs) as u64 + if post_settings.denoise { 200 } else { 0 }
    }

    pub fn check_memory(
        world: &World,
        [width, height]: [u32; 2],
        post_settings: &PostSettings,
        aovs: AovSet,
    ) -> Result<(), String> {
        let bytes = u64::from(width) * u64::from(height) * Self::bytes_per_pixel(post_settings, aovs);
        world.memory_budget().check(bytes, format_args!("a frame of {width}x{height}"))
    }

    /// With a `still_denoiser`, that denoises each view that stays still, in the background.
    pub fn new(devices: Devices, still_denoiser: Option<Oidn>) -> Result<Self, Error> {
        let shared = Arc::<Shared>::default();
        if let (Some(denoiser), Some(ordinal)) = (&still_denoiser, devices.first_gpu()) {
            denoiser.prefer_gpu(ordinal);
        }
        let mut render = InteractiveRender::new(devices);
        render.still_denoiser = still_denoiser;
        let thread_shared = shared.clone();
        let thread =
            thread::Builder::new().name("interactive render".into()).spawn(move || thread_shared.render_loop(render));
        Ok(Self { shared, thread: Some(thread.map_err(|error| Error(format!("cannot start a thread: {error}")))?) })
    }

    /// Queues a frame without blocking. If the queue is full, it replaces the newest waiting request.
    pub fn submit(&mut self, mut request: FrameRequest) {
        let mut queues = self.shared.lock();
        if queues.unrendered() >= QUEUE_DEPTH
            && let Some(replaced) = queues.waiting.pop_back()
        {
            request.is_cut |= replaced.is_cut;
        }
        if let Some((view, stop)) = &queues.interruptible
            && !view.is_continued_by(&request)
        {
            stop.request();
        }
        queues.waiting.push_back(request);
        self.shared.changed.notify_all();
    }

    /// Number of frames submitted but not yet received.
    pub fn pending(&self) -> usize {
        let queues = self.shared.lock();
        queues.unrendered() + queues.done.len()
    }

    /// Undoes `receive`.
    pub fn put_back(&mut self, image: DisplayImage) {
        self.shared.lock().done.push_front(FinishedFrame { image: Ok(image), request: None });
    }

    /// Returns the oldest pending frame, if there is one and it finishes within `timeout`.
    pub fn receive(&mut self, timeout: Duration) -> Option<Result<DisplayImage, Error>> {
        loop {
            let must_wait = |queues: &mut Queues| queues.is_oldest_unrendered();
            let waited = self.shared.changed.wait_timeout_while(self.shared.lock(), timeout, must_wait);
            let mut queues = waited.unwrap_or_else(PoisonError::into_inner).0;
            if queues.is_oldest_unrendered() {
                return None;
            }
            let FinishedFrame { mut image, request } = queues.done.pop_front()?;
            drop(queues);
            if !image.as_mut().is_ok_and(|image| image.finish_readback().is_err()) {
                return Some(image);
            }
            self.shared.lock().lost = request;
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for InteractiveSession {
    fn drop(&mut self) {
        self.shared.closing.request();
        let mut queues = self.shared.lock();
        queues.waiting.clear();
        if let Some((_, stop)) = &queues.interruptible {
            stop.request();
        }
        drop(queues);
        self.shared.changed.notify_all();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
