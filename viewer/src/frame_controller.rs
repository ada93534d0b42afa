//! Decides when to submit a frame to the render session, and at what scene time.

use crate::camera_controller::CameraController;
use crate::loader::{LoadResult, frame_settings};
use crate::options::Options;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tandem_bvh::Aabb;
use tandem_kernels::frame::Frame;
use tandem_renderer::{AovSet, Committer, DisplayImage, FramePacing, FrameRequest, InteractiveSession, PostSettings};
use tandem_tiles::Snapshot;
use tandem_world::{BvhUpgrade, View, World, limits};

const DEFAULT_SPP: u32 = 1 << 16;
const DEFAULT_FPS: f64 = 30.0;
/// How long a view must stay unchanged before it counts as still, and is refined.
const SETTLE_TIME: Duration = Duration::from_millis(50);
/// After this long without a change, refinement goes by longer slices, which are more efficient.
const REST_TIME: Duration = Duration::from_secs(1);

/// Owns the displayed world and its animation clock, and issues the frame requests.
pub struct FrameController {
    pub world: World,
    committer: Committer,
    /// The most recent request.
    request: FrameRequest,
    last_change: Option<Instant>,
    is_finished: bool,
    /// The next frame is a camera cut: after a jump, in another scene, or for a new session.
    is_cut: bool,
    /// High-quality BVH builds, which wait until the first frame has been rendered.
    queued_upgrades: Vec<BvhUpgrade>,
    running_upgrades: Vec<JoinHandle<BvhUpgrade>>,
    duration: f64,
    /// The time in which every animation plays once.
    pub animation_length: f64,
    /// The scene time at `playing_since`.
    time: f64,
    /// `None` while playback is paused.
    playing_since: Option<Instant>,
    /// A scene with no camera is framed for this size, however the window is resized.
    initial_size: [u32; 2],
    /// The largest frame that fits the memory budget. A larger window shows a stretched image.
    max_pixels: f64,
    /// The results of `bounds_of`, until the world changes.
    cached_bounds: RefCell<HashMap<u32, Aabb>>,
}

fn pacing(options: &Options, world: &World) -> FramePacing {
    FramePacing {
        is_guided: options.setup.settings.guiding.unwrap_or(world.settings.guiding()),
        is_interruptible: false,
        budget: Some(Duration::from_secs_f64(1.0 / options.target_fps.unwrap_or(DEFAULT_FPS))),
        samples: options.frame_samples,
        max_samples: options
            .max_samples
            .or(options.max_time.map(|_| limits::SPP))
            .or(world.settings.spp)
            .unwrap_or(DEFAULT_SPP),
        max_time: options.max_time,
    }
}

fn max_pixels(world: &World, post_settings: &PostSettings) -> f64 {
    (world.memory_budget().available() / InteractiveSession::bytes_per_pixel(post_settings, AovSet::default())) as f64
}

impl FrameController {
    pub fn new(
        options: &Options,
        LoadResult { mut world, bvh_upgrade, committer, frame, post_settings, .. }: LoadResult,
    ) -> Self {
        let pacing = pacing(options, &world);
        let snapshot = world.commit();
        let aovs = AovSet::default();
        let max_pixels = max_pixels(&world, &post_settings);
        let request = FrameRequest {
            number: 0,
            snapshot,
            commit_time: Duration::ZERO,
            frame,
            post_settings,
            aovs,
            pacing,
            is_cut: false,
        };
        Self {
            duration: world.duration(),
            animation_length: world.animation_length(),
            time: world.time(),
            world,
            committer,
            request,
            last_change: None,
            is_finished: false,
            is_cut: true,
            queued_upgrades: bvh_upgrade.into_iter().collect(),
            running_upgrades: Vec::new(),
            playing_since: Some(Instant::now()),
            initial_size: frame.size(),
            max_pixels,
            cached_bounds: RefCell::default(),
        }
    }

    /// Switches to a reloaded version of the same scene, keeping the clock and the BVH builds in progress.
    pub fn replace_with(&mut self, mut next: Self) {
        // The clock of an animation that has ended would be far past any new keys.
        next.time = self.playhead();
        next.playing_since = self.playing_since.map(|_| Instant::now());
        next.is_cut = self.is_cut;
        next.queued_upgrades.append(&mut self.queued_upgrades);
        next.running_upgrades.append(&mut self.running_upgrades);
        *self = next;
    }

    /// Takes up whatever an edit of the world may have changed, and starts a new frame.
    pub fn on_edit(&mut self, options: &Options) {
        let (frame, post_settings) = frame_settings(&options.setup, &mut self.world);
        self.initial_size = frame.size();
        self.max_pixels = max_pixels(&self.world, &post_settings);
        self.duration = self.world.duration();
        self.animation_length = self.world.animation_length();
        self.request.frame = frame;
        self.request.post_settings = post_settings;
        self.request.pacing = pacing(options, &self.world);
        self.cached_bounds.take();
        self.last_change = None;
    }

    /// The world-space bounds of a node and its descendants.
    pub fn bounds_of(&self, node: u32) -> Aabb {
        *self.cached_bounds.borrow_mut().entry(node).or_insert_with(|| self.world.bounds_of(Some(node)))
    }

    pub fn cut(&mut self) {
        self.is_cut = true;
        self.last_change = None;
    }

    pub fn committer(&self) -> &Committer {
        &self.committer
    }

    /// Returns the snapshot and frame of the most recent request.
    pub fn last_request(&self) -> (&Arc<Snapshot>, Frame) {
        (&self.request.snapshot, self.request.frame)
    }

    pub fn budget(&self) -> Option<Duration> {
        self.request.pacing.budget
    }

    fn playback_time(&self) -> f64 {
        self.time + self.playing_since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }

    /// The time that the timeline shows. While paused, it may be after the end of the animation.
    pub fn playhead(&self) -> f64 {
        if self.playing_since.is_some() { self.playback_time().min(self.duration) } else { self.time }
    }

    pub fn is_paused_or_ended(&self) -> bool {
        self.playing_since.is_none() || self.playback_time() >= self.duration
    }

    /// Pauses at this time.
    pub fn seek(&mut self, time: f64) {
        self.time = time;
        self.playing_since = None;
    }

    /// An animation that has ended starts again.
    pub fn pause_or_play(&mut self) {
        if self.is_paused_or_ended() {
            self.time = if self.playhead() >= self.duration { 0.0 } else { self.playhead() };
            self.playing_since = Some(Instant::now());
        } else {
            self.seek(self.playhead());
        }
    }

    /// Whether the last request shows the world as it is now.
    pub fn is_up_to_date(&self) -> bool {
        self.last_change.is_some() && (self.playing_since.is_some() || !self.is_playing())
    }

    pub fn rewind(&mut self) {
        self.time = 0.0;
        self.playing_since = self.playing_since.map(|_| Instant::now());
    }

    /// Returns the view of the scene's own camera.
    pub fn scene_view(&self) -> View {
        self.world.view(self.initial_size)
    }

    fn is_playing(&self) -> bool {
        self.world.time() != self.playback_time().min(self.duration)
    }

    /// Whether nothing more will be rendered until the user acts. Valid only while the session has no pending frames.
    pub fn is_idle(&self) -> bool {
        self.is_finished && !self.is_playing() && self.running_upgrades.is_empty()
    }

    /// Records that a frame has arrived, and starts any queued BVH builds. A finished image may be of the previous
    /// view, but then an unfinished one follows it.
    pub fn on_image(&mut self, image: &DisplayImage) {
        self.is_finished = image.is_finished;
        for upgrade in self.queued_upgrades.drain(..) {
            // If no thread can be spawned, keep the fast BVHs.
            let has_gpu = self.committer.has_gpu;
            self.running_upgrades
                .extend(thread::Builder::new().name("upgrade".into()).spawn(move || upgrade.build(has_gpu)));
        }
    }

    /// Swaps in the high-quality BVHs that are ready. Do not call this during a reload, which expects to inherit the
    /// current BVHs.
    pub fn apply_bvh_upgrades(&mut self) {
        let finished = self.running_upgrades.extract_if(.., |thread| thread.is_finished()).flat_map(JoinHandle::join);
        for upgrade in finished {
            self.world.apply_upgrade(upgrade);
        }
    }

    /// Submits a new frame if the view or the scene has changed, or else another pass over a still view.
    pub fn update(&mut self, session: &mut InteractiveSession, camera_controller: &CameraController, size: [u32; 2]) {
        let scale = (self.max_pixels / (f64::from(size[0]) * f64::from(size[1]))).sqrt().min(1.0);
        let [width, height] = size.map(|side| ((f64::from(side) * scale) as u32).max(1));
        // Advance the animation only when the queue has space, so that the BVHs are built once per frame, while the
        // previous frame is traced. The camera is cheap to update on every tick.
        let has_queue_space = session.pending() < 2;
        let started = Instant::now();
        if has_queue_space && self.is_playing() {
            self.world.set_time(self.playback_time().min(self.duration));
            self.cached_bounds.take();
        }
        let camera = self.world.rebase_for_view(camera_controller.view(&self.world).unwrap_or(self.scene_view()));
        let snapshot = self.committer.commit(&mut self.world);
        let frame = Frame { camera, width, height, ..self.request.frame };
        if frame != self.request.frame || !Arc::ptr_eq(&snapshot, &self.request.snapshot) || self.last_change.is_none()
        {
            self.request.snapshot = snapshot;
            self.request.frame = frame;
            let is_cut = std::mem::take(&mut self.is_cut);
            session.submit(FrameRequest { commit_time: started.elapsed(), is_cut, ..self.request.clone() });
            self.last_change = Some(Instant::now());
            self.is_finished = false;
        } else if has_queue_space
            && !self.is_finished
            && self.last_change.is_some_and(|last_change| last_change.elapsed() > SETTLE_TIME)
        {
            let is_interruptible = self.last_change.is_some_and(|last_change| last_change.elapsed() > REST_TIME);
            let pacing = FramePacing { is_interruptible, ..self.request.pacing };
            session.submit(FrameRequest { pacing, ..self.request.clone() });
        }
    }
}
