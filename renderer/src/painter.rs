//! A thread that draws for a screen, so that its caller can make the next frame's scene meanwhile.

use crate::live::{Live, Request};
use crate::{Devices, Error, Exposure, Layers, Picture};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tandem_tiles::Stop;
use tandem_world::World;
use tandem_world::style::Treatment;

/// One frame being drawn and one ready to follow keep the devices busy. More would only be older.
const DEPTH: usize = 2;

pub struct Painter {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    queues: Mutex<Queues>,
    changed: Condvar,
    closing: Stop,
}

#[derive(Default)]
struct Queues {
    waiting: VecDeque<Request>,
    is_drawing: bool,
    done: VecDeque<Done>,
    /// The oldest frame, if its pixels were lost with a GPU on their way; and whether it is being drawn again.
    lost: Option<Request>,
    is_redrawing: bool,
}

struct Done {
    picture: Result<Picture, Error>,
    /// Kept while the pixels are on their way.
    request: Option<Request>,
}

impl Queues {
    fn undrawn(&self) -> usize {
        self.waiting.len() + usize::from(self.is_drawing) + usize::from(self.lost.is_some())
    }

    fn is_oldest_undrawn(&self) -> bool {
        self.lost.is_some() || self.is_redrawing || (self.done.is_empty() && self.undrawn() > 0)
    }
}

impl Shared {
    /// Nothing that can panic runs under the lock.
    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_request(&self) -> Option<Request> {
        let is_idle = |queues: &mut Queues| queues.undrawn() == 0 && !self.closing.is_requested();
        let mut queues = self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        (queues.is_drawing, queues.is_redrawing) = (true, queues.lost.is_some());
        queues.lost.take().or_else(|| queues.waiting.pop_front())
    }

    fn serve(&self, mut live: Live) {
        while let Some(request) = self.next_request() {
            // A panic has been printed by now. As an error it at least leaves nobody waiting.
            let is_followed = || !self.lock().waiting.is_empty();
            let drawn = catch_unwind(AssertUnwindSafe(|| live.draw(&request, &self.closing, is_followed)));
            let picture = drawn.unwrap_or_else(|_| Err(Error("the renderer has failed".into())));
            let request = picture.as_ref().is_ok_and(|picture| picture.print.is_some()).then_some(request);
            let mut queues = self.lock();
            queues.is_drawing = false;
            if std::mem::take(&mut queues.is_redrawing) {
                queues.done.push_front(Done { picture, request });
            } else {
                queues.done.push_back(Done { picture, request });
                if queues.done.len() > DEPTH {
                    queues.done.pop_front();
                }
            }
            self.changed.notify_all();
        }
    }
}

impl Painter {
    /// About what a frame takes, with the frames that are queued and the denoiser's history.
    pub fn bytes_per_pixel(treatment: &Treatment, layers: Layers) -> u64 {
        Exposure::bytes_for_each_pixel(treatment, layers) as u64 + if treatment.denoises { 200 } else { 0 }
    }

    pub fn check_memory(
        world: &World,
        [width, height]: [u32; 2],
        treatment: &Treatment,
        layers: Layers,
    ) -> Result<(), String> {
        let bytes = u64::from(width) * u64::from(height) * Self::bytes_per_pixel(treatment, layers);
        world.memory_budget().check(bytes, format_args!("a frame of {width}x{height}"))
    }

    pub fn new(devices: Devices) -> Result<Self, Error> {
        let (shared, live) = (Arc::<Shared>::default(), Live::new(devices));
        let theirs = shared.clone();
        let thread = thread::Builder::new().name("painter".into()).spawn(move || theirs.serve(live));
        Ok(Self { shared, thread: Some(thread.map_err(|error| Error(format!("cannot start a thread: {error}")))?) })
    }

    /// Returns at once. If a frame is already waiting for its turn, this takes its place.
    pub fn start(&mut self, mut request: Request) {
        let mut queues = self.shared.lock();
        if queues.undrawn() >= DEPTH
            && let Some(replaced) = queues.waiting.pop_back()
        {
            request.is_cut |= replaced.is_cut;
        }
        queues.waiting.push_back(request);
        self.shared.changed.notify_all();
    }

    /// Frames that have been started and not collected.
    pub fn pending(&self) -> usize {
        let queues = self.shared.lock();
        queues.undrawn() + queues.done.len()
    }

    /// Undoes `collect`.
    pub fn put_back(&mut self, picture: Picture) {
        self.shared.lock().done.push_front(Done { picture: Ok(picture), request: None });
    }

    /// The oldest pending frame, if there is one and it is done within the time.
    pub fn collect(&mut self, patience: Duration) -> Option<Result<Picture, Error>> {
        loop {
            let is_due = |queues: &mut Queues| queues.is_oldest_undrawn();
            let waited = self.shared.changed.wait_timeout_while(self.shared.lock(), patience, is_due);
            let mut queues =
                Some(waited.unwrap_or_else(PoisonError::into_inner).0).filter(|it| !it.is_oldest_undrawn())?;
            let Done { mut picture, request } = queues.done.pop_front()?;
            drop(queues);
            if !picture.as_mut().is_ok_and(|picture| picture.fetch().is_err()) {
                return Some(picture);
            }
            self.shared.lock().lost = request;
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for Painter {
    fn drop(&mut self) {
        self.shared.closing.request();
        self.shared.lock().waiting.clear();
        self.shared.changed.notify_all();
        self.thread.take().map(JoinHandle::join);
    }
}
