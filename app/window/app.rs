//! All that the window knows, and how worlds and pictures come in.

use super::actions::Selection;
use super::dialog::Dialog;
use super::director::Director;
use super::editor::{Editor, Loaded, News, Origin};
use super::input::Reading;
use super::panels::{History, Layout, Requests};
use super::pilot::{Controls, Pilot};
use super::screen::Screen;
use super::screenshot::Poster;
use super::title::Title;
use super::views::{self, Sight};
use crate::console;
use crate::flags::Flags;
use crate::stats::Stats;
use crate::timings::Timings;
use anyhow::{Result, anyhow};
use egui::Pos2;
use minifb::Key;
use nalgebra::Vector3;
use serde_json::Value;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::Frame;
use tandem_kernels::surface::material_at;
use tandem_renderer::{InstructionSet, Painter, Picture, Tally};
use tandem_tiles::{HostScene, Snapshot};
use tandem_world::View;

/// How often what goes on in the background is shown.
const GLANCE: Duration = Duration::from_millis(100);

pub struct App<'a> {
    pub flags: &'a Flags,
    pub editor: Editor,
    /// Another scene that is loading. It takes the editor's place only if that succeeds.
    pub opening: Option<Editor>,
    /// `None` until a scene has loaded.
    pub viewer: Option<Viewer>,
    pub picture: Picture,
    pub title: Title,
    pub layout: Layout,
    pub history: History,
    pub selection: Option<Selection>,
    pub poster: Option<Poster>,
    pub dialog: Option<Dialog>,
    pub is_quitting: bool,
    /// The user has been told that quitting would lose edits.
    pub is_warned: bool,
    /// The devices that have been in use, in order.
    pub known_devices: Vec<String>,
    /// About servers.
    notes: Receiver<String>,
    pivot: Option<Vector3<f64>>,
    heat: Option<HeatMap>,
    stats: Stats,
    timings: Timings,
    last_in_motion: Option<Instant>,
    last_glance: Instant,
}

/// With what it is of.
struct HeatMap {
    snapshot: Weak<Snapshot>,
    frame: Frame,
    pixels: Vec<u32>,
    size: [u32; 2],
}

pub struct Viewer {
    pub director: Director,
    pub pilot: Pilot,
    painter: Painter,
    pub devices: Vec<String>,
}

impl Viewer {
    pub fn view(&self) -> View {
        self.pilot.view(&self.director.world).unwrap_or(self.director.own_view())
    }

    /// What is at a point of the picture, from 0 to 1 each way: the hit, its place, and its material.
    pub fn pick(&self, point: Pos2) -> Option<(Hit, Vector3<f64>, u32)> {
        let frame = self.director.subject().1;
        self.cast(frame.ray_through([point.x * frame.width as f32, point.y * frame.height as f32]).normalize())
    }

    /// Likewise, along a unit vector from the camera. The hit's instance is the node that it is of.
    fn cast(&self, direction: Vector3<f32>) -> Option<(Hit, Vector3<f64>, u32)> {
        let ((snapshot, frame), world) = (self.director.subject(), &self.director.world);
        let (scene, origin) = (HostScene::new(snapshot), frame.camera.position);
        let hit = InstructionSet::detect()
            .first_hit(&scene, Ray { origin: origin.into(), direction: direction.into(), far: f32::MAX })?;
        let place = (origin + direction * hit.t).cast() + world.origin();
        Some((Hit { instance: world.owner_of(hit.instance), ..hit }, place, material_at(&scene.scene, &hit)))
    }

    /// How far it is to what is below or ahead, if the scene has every scale and so no speed would suit all of it.
    fn clearance(&self) -> Option<f64> {
        let ways = self.director.world.has_landscape().then(|| [-self.view().up, self.view().forward])?;
        ways.into_iter().filter_map(|way| Some(f64::from(self.cast(way.cast())?.0.t))).reduce(f64::min)
    }
}

impl<'a> App<'a> {
    pub fn new(flags: &'a Flags) -> Self {
        let origin = flags.setup.scene.clone().map_or(Origin::BuiltIn(0), Origin::of);
        let (mut setup, (watcher, notes)) = (flags.setup.clone(), channel());
        setup.remotes.watcher = Some(watcher);
        Self {
            flags,
            editor: Editor::new(origin, setup, flags.shot.at, true),
            opening: None,
            viewer: None,
            picture: Picture::black([2, 2]),
            title: Title::new(),
            layout: Layout::new(!flags.no_panels),
            history: History::default(),
            selection: None,
            poster: None,
            dialog: None,
            is_quitting: false,
            is_warned: false,
            known_devices: Vec::new(),
            notes,
            pivot: None,
            heat: None,
            stats: Stats::default(),
            timings: Timings::default(),
            last_in_motion: None,
            last_glance: Instant::now(),
        }
    }

    pub fn announce(&mut self, outcome: News) {
        let (is_error, text) = (outcome.is_err(), outcome.unwrap_or_else(|error| format!("error: {error:#}")));
        console::say(&text);
        self.title.announce(text, is_error);
    }

    /// Gives the first world of a scene that is being opened, once it is there.
    fn poll_opening(&mut self) -> Option<(Loaded, bool)> {
        let opening = self.opening.as_mut()?;
        let polled = opening.poll(self.viewer.as_ref().map(|viewer| &viewer.director), Duration::ZERO);
        if polled.is_some() {
            let mut closed = std::mem::replace(&mut self.editor, self.opening.take()?);
            self.title = Title::new();
            if let Err(error) = closed.document.keep_draft(true) {
                self.announce(Err(error));
            }
        } else if let Some(error) = opening.error.take() {
            self.opening = None;
            self.announce(Err(anyhow!("{error}")));
        }
        polled
    }

    /// Says whether a load has ended.
    pub fn take_in_world(&mut self, patience: Duration) -> Result<bool> {
        let error = self.editor.error.clone();
        let was_opening = self.opening.is_some();
        let polled = self
            .poll_opening()
            .or_else(|| self.editor.poll(self.viewer.as_ref().map(|viewer| &viewer.director), patience));
        self.title.name = self.editor.document.title();
        if let Some(new) =
            self.editor.error.as_ref().filter(|&new| self.viewer.is_some() && error.as_ref() != Some(new))
        {
            console::say(&format!("error: {new}"));
        }
        let Some((mut loaded, is_first)) = polled else {
            return Ok(error != self.editor.error || was_opening != self.opening.is_some());
        };
        [self.stats.load, self.stats.build] = if is_first { loaded.times } else { [self.stats.load, self.stats.build] };
        let crew =
            loaded.devices.take().map(|devices| anyhow::Ok((devices.names(), Painter::new(devices)?))).transpose()?;
        let (pilot, next) =
            (Pilot::new(loaded.world.radius().into(), self.editor.take_camera()), Director::new(self.flags, loaded));
        match (&mut self.viewer, crew) {
            (None, None) => return Ok(true),
            (None, Some((devices, painter))) => self.viewer = Some(Viewer { director: next, pilot, painter, devices }),
            (Some(viewer), crew) => {
                if is_first {
                    (viewer.director, viewer.pilot, self.selection) = (next, pilot, None);
                } else {
                    viewer
                        .pilot
                        .follow([&viewer.director.world, &next.world], [viewer.director.own_view(), next.own_view()]);
                    viewer.director.succeed(next);
                }
                if let Some(crew) = crew {
                    (viewer.devices, viewer.painter) = crew;
                    viewer.director.cut();
                    self.title = Title::new();
                }
            }
        }
        if let Some(Viewer { director, devices, .. }) = &self.viewer {
            let outline = &director.world.outline;
            self.selection.take_if(|selection| match *selection {
                Selection::Node(node, _) => node as usize >= outline.nodes.len(),
                Selection::Light(light) => light as usize >= outline.lights.len(),
            });
            self.known_devices.extend(devices.iter().cloned());
            self.known_devices.sort();
            self.known_devices.dedup();
        }
        Ok(true)
    }

    /// Looks after what goes on in the background, and says whether there is anything new to show.
    pub fn take_in_news(&mut self) -> bool {
        let mut outcomes = std::mem::take(&mut self.editor.news);
        outcomes.extend(self.notes.try_iter().map(Ok));
        outcomes.extend(self.poster.take_if(|poster| poster.is_done()).map(Poster::finish));
        if let Some((question, answer)) =
            self.dialog.as_ref().and_then(|dialog| Some((dialog.question, dialog.answer()?)))
        {
            self.dialog = None;
            outcomes
                .extend(answer.and_then(|file| file.map_or(Ok(None), |file| self.answer(question, file))).transpose());
        }
        let has_news = !outcomes.is_empty()
            || ((self.poster.is_some() || self.opening.is_some() || self.editor.is_loading())
                && self.last_glance.elapsed() > GLANCE);
        outcomes.into_iter().for_each(|outcome| self.announce(outcome));
        self.last_glance = if has_news { Instant::now() } else { self.last_glance };
        has_news
    }

    /// Says whether it is being steered.
    pub fn steer(&mut self, reading: &Reading, requests: &Requests, tick: Duration) -> bool {
        let Some(viewer) = &mut self.viewer else { return false };
        let axis = |less, more| f64::from(reading.held.contains(&more)) - f64::from(reading.held.contains(&less));
        let mut controls = Controls {
            movement: [axis(Key::A, Key::D), axis(Key::Q, Key::E), axis(Key::S, Key::W)],
            turn: [axis(Key::Left, Key::Right), axis(Key::Down, Key::Up)],
            drag: [requests.drag.x, -requests.drag.y].map(f64::from),
            slide: [requests.slide.x, -requests.slide.y].map(f64::from),
            pivot: None,
            wheel: if requests.is_over_picture { reading.wheel.into() } else { 0.0 },
            hurry: reading.modifiers.shift,
        };
        let is_orbiting = self.layout.is_orbiting || reading.modifiers.alt;
        if is_orbiting && (controls.is_steering() || controls.wheel != 0.0) {
            // It goes round the selection, or else what is in the middle of the view.
            let find = || {
                let selected = if let Some(Selection::Node(node, _)) = self.selection {
                    Some(viewer.director.world.bounds_of(Some(node)))
                } else {
                    None
                };
                let centre =
                    selected.filter(|bounds| !bounds.is_empty()).map(|bounds| Vector3::from(bounds.centre()).cast());
                let view = viewer.view();
                centre
                    .or_else(|| Some(viewer.pick(Pos2::new(0.5, 0.5))?.1))
                    .unwrap_or(view.position + view.forward * view.focus_distance)
            };
            controls.pivot = Some(*self.pivot.get_or_insert_with(find));
        } else if requests.is_released {
            self.pivot = None;
        }
        if controls.is_steering() {
            viewer.pilot.clearance = viewer.clearance();
        }
        viewer.pilot.fly(viewer.view(), &controls, tick);
        controls.is_steering()
    }

    /// Gives the painter what is due, and says whether it has anything to draw.
    pub fn direct(&mut self, size: [u32; 2]) -> bool {
        let Some(Viewer { director, pilot, painter, .. }) = &mut self.viewer else { return false };
        if !self.editor.is_loading() {
            director.adopt_best_trees();
        }
        director.update(painter, pilot, size);
        painter.pending() > 0
    }

    pub fn take_in_picture(&mut self, patience: Duration) -> Result<bool> {
        let Some(viewer) = &mut self.viewer else { return Ok(false) };
        let Some(newest) = viewer.painter.collect(patience).transpose()? else { return Ok(false) };
        // Only a frame that follows another without a pause says how smoothly things move.
        let before = std::mem::replace(&mut self.last_in_motion, newest.is_new.then(Instant::now));
        if let Some(before) = before.filter(|_| newest.is_new) {
            self.timings.record(before.elapsed(), &newest);
        }
        (self.stats.spp, self.stats.render) = (newest.samples, self.stats.render + newest.times.busy());
        Tally::add(&mut self.stats.tallies, &newest.tallies);
        self.title.count(&newest);
        self.history.record(&newest);
        viewer.director.note(&newest);
        self.picture = newest;
        Ok(true)
    }

    pub fn pause_timing(&mut self) {
        self.last_in_motion = None;
    }

    /// Whether nothing will change until the user does something.
    pub fn is_idle(&self) -> bool {
        let is_waiting =
            self.editor.is_busy() || self.opening.is_some() || self.poster.is_some() || self.dialog.is_some();
        !is_waiting && self.viewer.as_ref().is_none_or(|viewer| viewer.director.is_idle())
    }

    pub fn show_on(&mut self, screen: &mut Screen) -> Result<()> {
        match (self.layout.sight, self.viewer.as_ref().map(|viewer| viewer.director.subject())) {
            (Sight::Owners, _) => screen.show(&views::tinted(&self.picture), self.picture.shown_size),
            (Sight::Heat, Some((snapshot, frame))) => {
                self.heat.take_if(|known| (known.snapshot.as_ptr(), known.frame) != (Arc::as_ptr(snapshot), frame));
                let map = self.heat.get_or_insert_with(|| {
                    let (pixels, size) = views::heat_map(&HostScene::new(snapshot), frame);
                    HeatMap { snapshot: Arc::downgrade(snapshot), frame, pixels, size }
                });
                screen.show(&map.pixels, map.size)
            }
            _ => screen.show(&self.picture.display, self.picture.shown_size),
        }
    }

    /// Keeps what would be lost, and gives the statistics.
    pub fn close(&mut self) -> Value {
        let document = &mut self.editor.document;
        match document.keep_draft(true) {
            Ok(()) if document.is_edited() => {
                console::note("the edits that were not saved will be back when this is next opened")
            }
            Ok(()) => {}
            Err(error) => {
                let rescued = document.rescue().map(|file| format!("{error:#}; they are in {}", file.display()));
                self.announce(rescued.map_err(|_| error));
            }
        }
        if let Some(poster) = self.poster.take() {
            console::note("finishing the snapshot; Ctrl-C twice drops it");
            self.announce(poster.finish());
        }
        let mut stats = self.stats.to_json();
        stats["motion"] = self.timings.to_json(self.viewer.as_ref().and_then(|viewer| viewer.director.budget()));
        stats
    }
}
