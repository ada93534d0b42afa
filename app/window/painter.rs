//! The thread that renders for the window: a quick, small picture of each new view, then the full one, refined for
//! as long as the view stays.

use crate::session::Session;
use anyhow::{Context, Result};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::Frame;
use tandem_renderer::Tally;
use tandem_tiles::Stop;

/// What a frame should take, in seconds.
const FRAME_TIME: f64 = 1.0 / 30.0;
/// The most by which a moving view's width and height are divided.
const COARSEST: f64 = 6.0;
/// How long a view must stay before it counts as still.
const SETTLING: Duration = Duration::from_millis(50);

pub struct Picture {
    pub pixels: Vec<u32>,
    pub size: [u32; 2],
    pub samples: u32,
    /// Since the window opened.
    pub tallies: Vec<Tally>,
    /// Of this frame alone.
    pub time: Duration,
}

impl Picture {
    pub fn black() -> Self {
        Self { pixels: vec![0; 4], size: [2, 2], samples: 0, tallies: Vec::new(), time: Duration::ZERO }
    }
}

struct Order {
    camera: Camera,
    size: [u32; 2],
    /// Requested when the next order is sent.
    outdated: Stop,
}

pub struct Painter {
    orders: Sender<Order>,
    pictures: Receiver<Picture>,
    outdated: Stop,
    closing: Stop,
    thread: JoinHandle<Result<Session>>,
}

impl Painter {
    pub fn start(session: Session) -> Result<Self> {
        let ((orders, inbox), (outbox, pictures), closing) = (channel(), channel(), Stop::default());
        let worker =
            Worker { session, orders: inbox, pictures: outbox, closing: closing.clone(), sample_time: f64::INFINITY };
        let thread =
            thread::Builder::new().name("painter".into()).spawn(|| worker.run()).context("cannot start a thread")?;
        Ok(Self { orders, pictures, outdated: Stop::default(), closing, thread })
    }

    pub fn order(&mut self, camera: Camera, size: [u32; 2]) {
        std::mem::take(&mut self.outdated).request();
        // If the thread has gone, `finish` tells why.
        let _ = self.orders.send(Order { camera, size, outdated: self.outdated.clone() });
    }

    /// Those that have arrived, oldest first.
    pub fn pictures(&self) -> impl Iterator<Item = Picture> {
        self.pictures.try_iter()
    }

    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) -> Result<Session> {
        self.outdated.request();
        self.closing.request();
        drop(self.orders);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct Worker {
    session: Session,
    orders: Receiver<Order>,
    pictures: Sender<Picture>,
    closing: Stop,
    /// Seconds for one sample of one pixel, on the last frame.
    sample_time: f64,
}

impl Worker {
    fn run(mut self) -> Result<Session> {
        let mut next = None;
        while let Some(order) = self.orders.try_iter().last().or(next.take()).or_else(|| self.orders.recv().ok()) {
            let divisor = (self.frame_time(order.size) / FRAME_TIME).sqrt().ceil().clamp(1.0, COARSEST) as u32;
            self.restart(&order, divisor);
            // This frame is drawn even if it is outdated, or a camera that keeps moving would show nothing.
            self.draw(&self.closing.clone())?;
            if divisor > 1 {
                next = self.orders.recv_timeout(SETTLING).ok();
                if order.outdated.is_requested() {
                    continue;
                }
                self.restart(&order, 1);
            }
            while !order.outdated.is_requested() && self.draw(&order.outdated)? {}
        }
        Ok(self.session)
    }

    /// At one sample per pixel.
    fn frame_time(&self, [width, height]: [u32; 2]) -> f64 {
        self.sample_time * f64::from(width) * f64::from(height)
    }

    fn restart(&mut self, order: &Order, divisor: u32) {
        let [width, height] = order.size.map(|side| side.div_ceil(divisor));
        self.session.restart(Frame { camera: order.camera, width, height, ..*self.session.renderer.frame() });
    }

    /// Draws and sends a frame, unless the picture is finished or the frame is stopped.
    fn draw(&mut self, stop: &Stop) -> Result<bool> {
        let (started, Frame { width, height, .. }) = (Instant::now(), *self.session.renderer.frame());
        let size = [width, height];
        let samples = self.session.next_frame(((FRAME_TIME / self.frame_time(size)) as u32).max(1));
        if samples == 0 || !self.session.draw(samples, stop)? {
            return Ok(false);
        }
        let renderer = &self.session.renderer;
        let (pixels, time) = (renderer.film().display(), started.elapsed());
        self.sample_time = time.as_secs_f64() / (f64::from(width) * f64::from(height) * f64::from(samples));
        let picture = Picture { pixels, size, samples: renderer.samples(), tallies: renderer.tallies().into(), time };
        Ok(self.pictures.send(picture).is_ok())
    }
}
