//! The interactive render thread. Its caller can prepare the next frame's scene while the current one renders.

use super::{DisplayImage, FrameRequest, InteractiveRender};
use crate::device::Devices;
use crate::error::Error;
use crate::film::AovSet;
use crate::pipeline;
use crate::post::PostSettings;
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

    fn next_request(&self) -> Option<FrameRequest> {
        let is_idle = |queues: &mut Queues| queues.unrendered() == 0 && !self.closing.is_requested();
        let mut queues = self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        queues.is_rendering = true;
        queues.is_rerendering = queues.lost.is_some();
        queues.lost.take().or_else(|| queues.waiting.pop_front())
    }

    fn render_loop(&self, mut render: InteractiveRender) {
        while let Some(request) = self.next_request() {
            let has_next_request = || !self.lock().waiting.is_empty();
            // The panic hook has already printed the message. Return an error so that the caller does not wait forever.
            let result = catch_unwind(AssertUnwindSafe(|| render.render(&request, &self.closing, has_next_request)));
            let image = result.unwrap_or_else(|_| Err(Error("the renderer has failed".into())));
            let request = image.as_ref().is_ok_and(|image| image.readback.is_some()).then_some(request);
            let mut queues = self.lock();
            queues.is_rendering = false;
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

    pub fn new(devices: Devices) -> Result<Self, Error> {
        let shared = Arc::<Shared>::default();
        let render = InteractiveRender::new(devices);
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
        self.shared.lock().waiting.clear();
        self.shared.changed.notify_all();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
