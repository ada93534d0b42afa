//! The window's state, and how it receives loaded worlds and rendered frames.

use crate::actions::{Action, Command, ValueEdit};
use crate::background_render::BackgroundRender;
use crate::camera_controller::{CameraController, CameraInput};
use crate::debug_views::{self, ViewMode};
use crate::dialog::Dialog;
use crate::editor::{DocumentOrigin, Editor, Message};
use crate::edits::Placements;
use crate::frame_controller::FrameController;
use crate::frame_history::FrameHistory;
use crate::input::InputFrame;
use crate::loader::LoadResult;
use crate::options::{Options, Summary};
use crate::recent_files::RecentFiles;
use crate::screen::Screen;
use crate::selection::{Selection, StoredSelection};
use crate::title::Title;
use crate::ui_state::{UiOutput, UiState};
use crate::viewer::Viewer;
use anyhow::{Result, anyhow};
use egui::Pos2;
use minifb::Key;
use nalgebra::Vector3;
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_api::Work;
use tandem_formats::edits::Overrides;
use tandem_kernels::frame::Frame;
use tandem_output::console;
use tandem_renderer::{DisplayImage, InteractiveSession, Notify, Timings, device_stats};
use tandem_tiles::{HostScene, Snapshot};
use tandem_world::World;

/// How often the progress of background work is redrawn.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// Painting takes time from tracing. So the interval between a still view's images is its age over this, up to a limit.
const STILL_REPAINTS: u32 = 8;
const MAX_REPAINT_INTERVAL: Duration = Duration::from_millis(250);

pub struct App<'a> {
    pub options: &'a Options,
    pub editor: Editor,
    /// Another scene that is being opened. It replaces `editor` only if it loads.
    pub pending_editor: Option<Editor>,
    /// `None` until a scene has loaded.
    pub viewer: Option<Viewer>,
    pub image: DisplayImage,
    pub title: Title,
    pub ui_state: UiState,
    pub frame_history: FrameHistory,
    pub viewport_size: [u32; 2],
    pub selection: Selection,
    /// What to select once the world has caught up with an edit that may have moved items in the text. Until then, the
    /// world's indices and the text's paths may not agree.
    pub pending_selection: Option<StoredSelection>,
    /// Actions that wait for the world to catch up, or for those before them.
    pub queue: VecDeque<Action>,
    /// Where the selection was when the current drag of a gizmo began.
    pub drag_start: Option<Placements>,
    pub recent_files: RecentFiles,
    pub background_render: Option<BackgroundRender>,
    pub dialog: Option<Dialog>,
    pub is_quitting: bool,
    pub has_warned_of_lost_edits: bool,
    /// Every device that has been used so far, sorted by name.
    pub known_devices: Vec<String>,
    /// Messages about remote servers connecting and disconnecting.
    server_messages: Receiver<String>,
    /// The point that the current orbit turns around.
    pivot: Option<Vector3<f64>>,
    heat_map: Option<CachedHeatMap>,
    load_time: Duration,
    work: Work,
    timings: Timings,
    last_motion_frame: Option<Instant>,
    last_progress_update: Instant,
    /// When the view last changed, and when `image` did.
    still_since: Instant,
    last_image: Instant,
}

/// A heat map, with the snapshot and frame that it was computed for.
struct CachedHeatMap {
    snapshot: Weak<Snapshot>,
    frame: Frame,
    pixels: Vec<u32>,
    size: [u32; 2],
}

fn actions_for(overrides: &Overrides) -> VecDeque<Action> {
    let (before, after) = overrides.assignments_before_and_after();
    let assign = |assignments: Vec<_>| assignments.into_iter().cloned().map(Command::Assign);
    let fitted = overrides.studio.map(Command::Studio).into_iter().chain(overrides.turntable.map(Command::Turntable));
    let commands = assign(before).chain(fitted).chain(assign(after)).map(Action::from);
    commands.chain(overrides.matches_background().then(|| ValueEdit::MatchBackground.into())).collect()
}

impl<'a> App<'a> {
    pub fn new(options: &'a Options) -> Self {
        let origin = options.scene.clone().map_or(DocumentOrigin::BuiltIn(0), DocumentOrigin::from_path);
        let (message_sender, server_messages) = channel();
        let server_watcher: Notify = Arc::new(move |message| drop(message_sender.send(message.into())));
        Self {
            options,
            editor: Editor::new(origin, options.setup.clone(), server_watcher, options.start_time, true),
            pending_editor: None,
            viewer: None,
            image: DisplayImage::black([2, 2]),
            title: Title::new(),
            ui_state: UiState::new(options.has_panels),
            frame_history: FrameHistory::default(),
            viewport_size: [1, 1],
            selection: Selection::default(),
            pending_selection: None,
            queue: actions_for(&options.overrides),
            drag_start: None,
            recent_files: RecentFiles::load(options.setup.state_folder.clone()),
            background_render: None,
            dialog: None,
            is_quitting: false,
            has_warned_of_lost_edits: false,
            known_devices: Vec::new(),
            server_messages,
            pivot: None,
            heat_map: None,
            load_time: Duration::ZERO,
            work: Work::default(),
            timings: Timings::default(),
            last_motion_frame: None,
            last_progress_update: Instant::now(),
            still_since: Instant::now(),
            last_image: Instant::now(),
        }
    }

    pub fn announce(&mut self, message: Message) {
        let is_error = message.is_err();
        let text = message.unwrap_or_else(|error| format!("error: {error:#}"));
        console::eprint(&text);
        self.title.announce(text, is_error);
    }

    /// Returns the first world of a scene that is being opened, once it has loaded, and switches to its editor.
    fn poll_pending_editor(&mut self) -> Option<(LoadResult, bool)> {
        let pending = self.pending_editor.as_mut()?;
        let polled = pending.poll(self.viewer.as_ref().map(|viewer| &viewer.frame_controller), Duration::ZERO);
        if polled.is_some() {
            let mut closed = std::mem::replace(&mut self.editor, self.pending_editor.take()?);
            self.title = Title::new();
            self.queue.clear();
            if let Err(error) = closed.document.flush_draft() {
                self.announce(Err(error));
            }
        } else if let Some(error) = pending.error.take() {
            self.pending_editor = None;
            self.announce(Err(anyhow!("{error}")));
        }
        polled
    }

    /// Installs a newly loaded world, if there is one. Returns whether a load has ended, in success or failure.
    pub fn poll_world(&mut self, timeout: Duration) -> Result<bool> {
        let previous_error = self.editor.error.clone();
        let was_opening = self.pending_editor.is_some();
        let polled = self
            .poll_pending_editor()
            .or_else(|| self.editor.poll(self.viewer.as_ref().map(|viewer| &viewer.frame_controller), timeout));
        self.title.name = self.editor.document.title();
        if self.viewer.is_some()
            && let Some(error) = &self.editor.error
            && previous_error.as_ref() != Some(error)
        {
            console::eprint(&format!("error: {error}"));
        }
        let Some((mut loaded, is_first)) = polled else {
            return Ok(previous_error != self.editor.error || was_opening != self.pending_editor.is_some());
        };
        if is_first {
            self.load_time = loaded.load_time;
            self.work.build_time = loaded.build_time;
        }
        let new_session = loaded
            .devices
            .take()
            .map(|devices| {
                anyhow::Ok((devices.names(), InteractiveSession::new(devices, self.options.still_denoiser.clone())?))
            })
            .transpose()?;
        let camera_controller = CameraController::new(loaded.world.radius().into(), self.editor.take_start_bookmark());
        self.take_up_world(&loaded.world, is_first);
        let new_controller = FrameController::new(self.options, loaded);
        match (&mut self.viewer, new_session) {
            (None, None) => return Ok(true),
            (None, Some((device_names, session))) => {
                self.viewer =
                    Some(Viewer { frame_controller: new_controller, camera_controller, session, device_names })
            }
            (Some(viewer), new_session) => {
                if is_first {
                    viewer.frame_controller = new_controller;
                    viewer.camera_controller = camera_controller;
                } else {
                    viewer.change_world(|controller| {
                        controller.replace_with(new_controller);
                        true
                    });
                }
                if let Some(new_session) = new_session {
                    (viewer.device_names, viewer.session) = new_session;
                    viewer.frame_controller.cut();
                    self.title = Title::new();
                }
            }
        }
        if let Some(viewer) = &self.viewer {
            self.known_devices.extend(viewer.device_names.iter().cloned());
            self.known_devices.sort();
            self.known_devices.dedup();
        }
        Ok(true)
    }

    /// Updates all that refers to the displayed world by index, before `world` replaces that.
    fn take_up_world(&mut self, world: &World, is_first: bool) {
        if is_first {
            self.selection = Selection::default();
            self.pending_selection = None;
            self.ui_state.outline = Default::default();
            self.ui_state.render_form.file.clear();
            self.ui_state.is_orbiting = matches!(self.editor.document.origin(), DocumentOrigin::Model(_));
            if let Some(file) = self.editor.document.file() {
                self.recent_files.add(&file);
            }
        } else if let Some(viewer) = &self.viewer {
            let current = self.selection.store(&viewer.frame_controller.world);
            self.selection = self.pending_selection.as_ref().unwrap_or(&current).restore(world);
        }
        self.ui_state.outline.set_world(world);
        self.ui_state.thumbnails.clear();
    }

    /// Applies the latest edits to the displayed world, or has it reloaded. Returns whether it has changed.
    pub fn apply_edits(&mut self) -> bool {
        if !self.editor.has_edits_to_apply() {
            return false;
        }
        let Some(viewer) = &mut self.viewer else {
            self.editor.request_reload();
            return false;
        };
        viewer.change_world(|controller| {
            let has_changed = self.editor.apply_edits(&mut controller.world);
            if has_changed {
                controller.on_edit(self.options);
            }
            has_changed
        })
    }

    fn has_desktop_dialog(&self) -> bool {
        self.dialog.as_ref().is_some_and(|dialog| !dialog.is_in_window())
    }

    /// Collects messages, finished background renders and dialog results. Returns whether there is anything new to
    /// show.
    pub fn poll_background_tasks(&mut self) -> bool {
        let mut messages = std::mem::take(&mut self.editor.messages);
        messages.extend(self.server_messages.try_iter().map(Ok));
        messages.extend(
            self.background_render
                .take_if(|background_render| background_render.is_done())
                .map(BackgroundRender::finish),
        );
        let had_desktop_dialog = self.has_desktop_dialog();
        if let Some((kind, choice)) = self.dialog.as_mut().and_then(|dialog| Some((dialog.kind, dialog.poll()?))) {
            self.dialog = None;
            self.queue.extend(choice.map(|choice| Action::FileChosen(kind, choice)));
        }
        let needs_redraw = !messages.is_empty()
            || had_desktop_dialog != self.has_desktop_dialog()
            || ((self.background_render.is_some() || self.pending_editor.is_some() || self.editor.is_loading())
                && self.last_progress_update.elapsed() > PROGRESS_INTERVAL);
        for message in messages {
            self.announce(message);
        }
        if needs_redraw {
            self.last_progress_update = Instant::now();
        }
        needs_redraw
    }

    /// Moves the camera by the user's input, and returns whether there was any.
    pub fn update_camera(&mut self, input: &InputFrame, ui_output: &UiOutput, tick: Duration) -> bool {
        let Some(viewer) = &mut self.viewer else { return false };
        let axis =
            |negative, positive| f64::from(input.held.contains(&positive)) - f64::from(input.held.contains(&negative));
        let mut camera_input = CameraInput {
            movement: [axis(Key::A, Key::D), axis(Key::Q, Key::E), axis(Key::S, Key::W)],
            turn: [axis(Key::Left, Key::Right), axis(Key::Down, Key::Up)],
            drag: [ui_output.drag.x, -ui_output.drag.y].map(f64::from),
            pan: [ui_output.pan.x, -ui_output.pan.y].map(f64::from),
            pivot: None,
            wheel: if ui_output.is_over_viewport { input.wheel.into() } else { 0.0 },
            boost: input.modifiers.shift,
        };
        let is_orbiting = self.ui_state.is_orbiting || input.modifiers.alt;
        if is_orbiting && (camera_input.is_moving() || camera_input.wheel != 0.0) {
            // Orbit around the selection, or else around whatever is at the centre of the view.
            let find_pivot = || {
                let selected = self.selection.active().and_then(|item| item.node());
                let bounds = selected.map(|node| viewer.frame_controller.bounds_of(node));
                let centre =
                    bounds.filter(|bounds| !bounds.is_empty()).map(|bounds| Vector3::from(bounds.centre()).cast());
                let view = viewer.view();
                centre
                    .or_else(|| Some(viewer.picker().at(Pos2::new(0.5, 0.5))?.position))
                    .unwrap_or(view.position + view.forward * view.focus_distance)
            };
            camera_input.pivot = Some(*self.pivot.get_or_insert_with(find_pivot));
        } else if ui_output.is_released {
            self.pivot = None;
        }
        if camera_input.is_moving() {
            viewer.camera_controller.clearance = viewer.clearance();
        }
        viewer.camera_controller.update(viewer.view(), &camera_input, tick);
        camera_input.is_moving()
    }

    /// Submits a frame to the render session if one is due. Returns whether any frame is pending.
    pub fn submit_frames(&mut self) -> bool {
        let Some(Viewer { frame_controller, camera_controller, session, .. }) = &mut self.viewer else { return false };
        if !self.editor.is_loading() {
            frame_controller.apply_bvh_upgrades();
        }
        frame_controller.update(session, camera_controller, self.viewport_size);
        let is_pending = session.pending() > 0;
        if let Err(why) = frame_controller.world.check_grid_frames() {
            self.title.announce(why, true);
        }
        is_pending
    }

    /// Collects a finished frame, waiting for up to `timeout`. Returns whether there is one to show.
    pub fn poll_image(&mut self, timeout: Duration) -> Result<bool> {
        let Some(viewer) = &mut self.viewer else { return Ok(false) };
        let Some(newest) = viewer.session.receive(timeout).transpose()? else { return Ok(false) };
        // Only back-to-back frames of a moving view count towards the frame time statistics.
        let previous = std::mem::replace(&mut self.last_motion_frame, newest.is_new.then(Instant::now));
        if newest.is_new
            && let Some(previous) = previous
        {
            self.timings.record(previous.elapsed(), &newest);
        }
        self.work.samples = newest.samples;
        self.work.trace_time += newest.times.serial_time();
        device_stats::add(&mut self.work.devices, &newest.device_stats);
        self.title.record(&newest);
        self.frame_history.record(&newest);
        viewer.frame_controller.on_image(&newest);
        if newest.is_new {
            self.still_since = Instant::now();
        }
        let interval = (self.still_since.elapsed() / STILL_REPAINTS).min(MAX_REPAINT_INTERVAL);
        let is_due = newest.is_new || newest.is_finished || self.last_image.elapsed() >= interval;
        if is_due {
            self.last_image = Instant::now();
            self.image = newest;
        }
        Ok(is_due)
    }

    pub fn pause_timing(&mut self) {
        self.last_motion_frame = None;
    }

    /// Whether everything that the user has asked for has reached the displayed world.
    pub fn is_settled(&self) -> bool {
        self.editor.is_settled()
            && self.queue.is_empty()
            && self.pending_selection.is_none()
            && self.pending_editor.is_none()
    }

    /// Whether nothing will change until the user does something.
    pub fn is_idle(&self) -> bool {
        let is_busy = self.editor.is_busy()
            || !self.is_settled()
            || self.background_render.is_some()
            || self.has_desktop_dialog();
        !is_busy && self.viewer.as_ref().is_none_or(|viewer| viewer.frame_controller.is_idle())
    }

    pub fn present(&mut self, screen: &mut Screen) -> Result<()> {
        match (self.ui_state.view_mode, self.viewer.as_ref().map(|viewer| viewer.frame_controller.last_request())) {
            (ViewMode::DeviceTint, _) => {
                screen.present(&debug_views::tint_by_device(&self.image), self.image.display_size)
            }
            (ViewMode::HeatMap, Some((snapshot, frame))) => {
                self.heat_map
                    .take_if(|cached| (cached.snapshot.as_ptr(), cached.frame) != (Arc::as_ptr(snapshot), frame));
                let map = self.heat_map.get_or_insert_with(|| {
                    let (pixels, size) = debug_views::heat_map(&HostScene::new(snapshot), frame);
                    CachedHeatMap { snapshot: Arc::downgrade(snapshot), frame, pixels, size }
                });
                screen.present(&map.pixels, map.size)
            }
            _ => screen.present(&self.image.display, self.image.display_size),
        }
    }

    /// Saves any unsaved edits and background render, and returns the statistics.
    pub fn close(&mut self) -> Summary {
        let document = &mut self.editor.document;
        match document.flush_draft() {
            Ok(()) if document.is_edited() => {
                console::note("the edits that were not saved will be back when this is next opened")
            }
            Ok(()) => {}
            Err(error) => {
                let rescued =
                    document.emergency_save().map(|file| format!("{error:#}; they are in {}", file.display()));
                self.announce(rescued.map_err(|_| error));
            }
        }
        if let Some(background_render) = self.background_render.take() {
            console::note("saving the render as it stands; Ctrl-C twice drops it");
            self.announce(background_render.finish());
        }
        Summary {
            load_time: self.load_time,
            work: self.work.clone(),
            motion: self.timings.summary(self.viewer.as_ref().and_then(|viewer| viewer.frame_controller.budget())),
            guard: self.editor.guard(),
            load_error: if self.viewer.is_none() { self.editor.error.clone() } else { None },
        }
    }
}
