//! Decides when the painter gets a new frame to draw, and of which moment.

use super::editor::Loaded;
use super::pilot::Pilot;
use crate::flags::Flags;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_renderer::{Committer, Layers, Pace, Painter, Picture, Request};
use tandem_tiles::Snapshot;
use tandem_world::{Upgrade, View, World, limits};

const DEFAULT_SPP: u32 = 1 << 16;
const DEFAULT_FPS: f64 = 30.0;
/// How long a view must stay before it counts as still.
const SETTLING: Duration = Duration::from_millis(50);

pub struct Director {
    pub world: World,
    committer: Committer,
    /// The last that was started.
    request: Request,
    changed: Option<Instant>,
    is_finished: bool,
    /// The next frame is of another scene, or for another painter.
    is_cut: bool,
    /// The best trees: waiting for the first picture, and then being built.
    upgrades: Vec<Upgrade>,
    upgrading: Vec<JoinHandle<Upgrade>>,
    duration: f64,
    /// The scene's time, and when that was; `None` while it is paused.
    time: f64,
    ticking_since: Option<Instant>,
    /// That of a scene with no camera is framed for this size, however the window is resized.
    first_size: [u32; 2],
    /// That the memory budget has room for. A larger window shows a stretched picture.
    max_pixels: f64,
}

impl Director {
    pub fn new(flags: &Flags, Loaded { mut world, upgrade, committer, frame, treatment, .. }: Loaded) -> Self {
        let pace = Pace {
            is_guided: world.settings.is_guided,
            budget: Some(Duration::from_secs_f64(1.0 / flags.target_fps.unwrap_or(DEFAULT_FPS))),
            samples: flags.shot.frame_spp,
            most_samples: flags
                .shot
                .spp
                .or(flags.shot.time.map(|_| limits::SPP))
                .or(world.settings.spp)
                .unwrap_or(DEFAULT_SPP),
            most_time: flags.shot.time,
        };
        let (snapshot, layers) = (world.commit(), Layers::default());
        let max_pixels = (world.memory_budget().available() / Painter::bytes_per_pixel(&treatment, layers)) as f64;
        let request =
            Request { number: 0, snapshot, commit_time: Duration::ZERO, frame, treatment, layers, pace, is_cut: false };
        Self {
            duration: world.duration(),
            time: world.time(),
            world,
            committer,
            request,
            changed: None,
            is_finished: false,
            is_cut: true,
            upgrades: upgrade.into_iter().collect(),
            upgrading: Vec::new(),
            ticking_since: Some(Instant::now()),
            first_size: frame.size(),
            max_pixels,
        }
    }

    /// Goes on with another version of the same scene.
    pub fn succeed(&mut self, mut next: Self) {
        (next.time, next.ticking_since, next.is_cut) = (self.time, self.ticking_since, self.is_cut);
        next.upgrades.append(&mut self.upgrades);
        next.upgrading.append(&mut self.upgrading);
        *self = next;
    }

    pub fn cut(&mut self) {
        (self.is_cut, self.changed) = (true, None);
    }

    pub fn committer(&self) -> &Committer {
        &self.committer
    }

    /// What was last asked for.
    pub fn subject(&self) -> (&Arc<Snapshot>, Frame) {
        (&self.request.snapshot, self.request.frame)
    }

    pub fn budget(&self) -> Option<Duration> {
        self.request.pace.budget
    }

    fn now(&self) -> f64 {
        self.time + self.ticking_since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }

    pub fn pause_or_play(&mut self) {
        (self.time, self.ticking_since) = (self.now(), self.ticking_since.xor(Some(Instant::now())));
    }

    pub fn rewind(&mut self) {
        (self.time, self.ticking_since) = (0.0, self.ticking_since.map(|_| Instant::now()));
    }

    /// The scene's camera.
    pub fn own_view(&self) -> View {
        self.world.view(self.first_size)
    }

    fn is_playing(&self) -> bool {
        self.world.time() != self.now().min(self.duration)
    }

    /// Once the painter has nothing pending: whether nothing will be drawn until the user does something.
    pub fn is_idle(&self) -> bool {
        self.is_finished && !self.is_playing() && self.upgrading.is_empty()
    }

    /// A finished picture may be of the view before, but then one that is not finished follows it.
    pub fn note(&mut self, picture: &Picture) {
        self.is_finished = picture.is_finished;
        for upgrade in self.upgrades.drain(..) {
            // With no thread to be had, the quick trees will do.
            let has_gpu = self.committer.has_gpu;
            self.upgrading.extend(thread::Builder::new().name("upgrade".into()).spawn(move || upgrade.build(has_gpu)));
        }
    }

    /// Not while a world is being loaded that has been promised the present trees.
    pub fn adopt_best_trees(&mut self) {
        let built = self.upgrading.extract_if(.., |thread| thread.is_finished()).flat_map(JoinHandle::join);
        built.for_each(|built| self.world.adopt(built));
    }

    pub fn update(&mut self, painter: &mut Painter, pilot: &Pilot, size: [u32; 2]) {
        let scale = (self.max_pixels / (f64::from(size[0]) * f64::from(size[1]))).sqrt().min(1.0);
        let [width, height] = size.map(|side| ((f64::from(side) * scale) as u32).max(1));
        // The trees are built once for each frame, while the one before is traced. The camera is cheap to keep fresh.
        let (has_room, started) = (painter.pending() < 2, Instant::now());
        if has_room && self.is_playing() {
            self.world.set_time(self.now().min(self.duration));
        }
        let camera = self.world.look_from(pilot.view(&self.world).unwrap_or(self.own_view()));
        let snapshot = self.committer.commit(&mut self.world);
        let frame = Frame { camera, width, height, ..self.request.frame };
        if frame != self.request.frame || !Arc::ptr_eq(&snapshot, &self.request.snapshot) || self.changed.is_none() {
            (self.request.snapshot, self.request.frame) = (snapshot, frame);
            let is_cut = std::mem::take(&mut self.is_cut);
            painter.start(Request { commit_time: started.elapsed(), is_cut, ..self.request.clone() });
            (self.changed, self.is_finished) = (Some(Instant::now()), false);
        } else if has_room && !self.is_finished && self.changed.is_some_and(|changed| changed.elapsed() > SETTLING) {
            painter.start(self.request.clone());
        }
    }
}
