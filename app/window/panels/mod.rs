//! What is drawn over the picture. Panels only look at the app, and ask for changes.

mod fields;
mod gizmo;
mod inspector;
mod menu;
mod outliner;
mod settings;
mod statistics;

pub use statistics::History;

use super::actions::{Action, HELP, Switch};
use super::app::App;
use super::editor::Origin;
use super::views::Sight;
use egui::{
    Align2, Area, Color32, CursorIcon, Frame, Grid, Panel, PointerButton, ProgressBar, Rect, ScrollArea, Sense, Ui,
    Vec2, vec2,
};

/// In points.
const SIDE_WIDTH: f32 = 290.0;
const MENU_HEIGHT: f32 = 22.0;
const NARROWEST_PICTURE: f32 = 40.0;
const ERROR: Color32 = Color32::from_rgb(150, 30, 30);

pub struct Layout {
    has_panels: bool,
    has_statistics: bool,
    has_help: bool,
    pub is_orbiting: bool,
    /// The next click focuses.
    is_focusing: bool,
    pub sight: Sight,
    /// Of a large snapshot: times the window's size, and its samples.
    pub poster_zoom: u32,
    pub poster_spp: u32,
}

#[derive(Default)]
pub struct Requests {
    pub actions: Vec<Action>,
    /// What the panels leave, if they were laid out.
    pub picture_area: Option<Rect>,
    /// In heights of the picture.
    pub drag: Vec2,
    pub slide: Vec2,
    pub is_over_picture: bool,
    /// The panels were laid out, with no button down and no text being typed.
    pub is_released: bool,
}

impl Layout {
    pub fn new(has_panels: bool) -> Self {
        Self {
            has_panels,
            has_statistics: false,
            has_help: false,
            is_orbiting: false,
            is_focusing: false,
            sight: Sight::default(),
            poster_zoom: 3,
            poster_spp: 128,
        }
    }

    pub fn switch(&mut self, switch: Switch) -> &mut bool {
        match switch {
            Switch::Panels => &mut self.has_panels,
            Switch::Statistics => &mut self.has_statistics,
            Switch::Help => &mut self.has_help,
            Switch::Orbit => &mut self.is_orbiting,
            Switch::Focusing => &mut self.is_focusing,
        }
    }

    /// The size of a window with the panels and a picture of this size.
    pub fn room_for(&self, [width, height]: [u32; 2], scale: f32) -> [u32; 2] {
        let scale = if self.has_panels { scale } else { 0.0 };
        [width + (SIDE_WIDTH * scale) as u32, height + (MENU_HEIGHT * scale) as u32]
    }

    /// Whether anything is shown that may change with each frame.
    pub fn has_any(&self) -> bool {
        self.has_panels || self.has_statistics
    }
}

pub fn show(ui: &mut Ui, app: &mut App, requests: &mut Requests) {
    let (window, actions) = (ui.max_rect(), &mut requests.actions);
    if app.layout.has_panels {
        Panel::top("menu").exact_size(MENU_HEIGHT).show_inside(ui, |ui| menu::show(ui, app, actions));
    }
    if app.layout.has_panels && app.viewer.is_some() && window.width() >= SIDE_WIDTH + NARROWEST_PICTURE {
        Panel::right("side").exact_size(SIDE_WIDTH).resizable(false).show_inside(ui, |ui| {
            ScrollArea::vertical()
                .auto_shrink(false)
                .show(ui, |ui| ui.add_enabled_ui(app.editor.is_editable(), |ui| side(ui, app, actions)));
        });
    }
    let free = ui.available_rect_before_wrap();
    let picture = ui.allocate_rect(free, Sense::CLICK | Sense::DRAG);
    let picture = if app.layout.is_focusing { picture.on_hover_cursor(CursorIcon::Crosshair) } else { picture };
    if let (true, Some(point)) = (picture.clicked(), picture.interact_pointer_pos()) {
        let point = ((point - free.min) / free.size()).to_pos2();
        if app.layout.is_focusing || ui.input(|input| input.modifiers.ctrl) {
            actions.push(Action::FocusAt(point));
        } else if app.layout.has_panels {
            actions.push(Action::SelectAt(point));
        }
    }
    *(if picture.dragged_by(PointerButton::Middle) { &mut requests.slide } else { &mut requests.drag }) +=
        picture.drag_delta() / free.height().max(1.0);
    if let Some(viewer) =
        app.viewer.as_ref().filter(|_| app.layout.has_panels && app.editor.is_editable() && free.is_positive())
    {
        gizmo::show(ui, free, viewer, app, actions);
    }
    let corner = |id: &'static str, anchor: Align2, at| Area::new(id.into()).pivot(anchor).fixed_pos(at).fade_in(false);
    if app.layout.has_statistics {
        corner("statistics", Align2::LEFT_TOP, free.left_top() + vec2(8.0, 8.0))
            .show(ui, |ui| Frame::popup(ui.style()).show(ui, |ui| statistics::show(ui, app, actions)));
    }
    let last_size = ui.memory(|memory| memory.area_rect("notices")).map(|area| area.size());
    let shown = corner("notices", Align2::LEFT_BOTTOM, free.left_bottom() + vec2(8.0, -8.0)).show(ui, |ui| {
        ui.set_max_width(free.width() - 32.0);
        notices(ui, app, actions);
    });
    // An area is placed by the size that it last had.
    if last_size.is_some_and(|last| (last - shown.response.rect.size()).length() > 1.0) {
        ui.request_repaint();
    }
    if app.layout.has_help {
        corner("help", Align2::CENTER_CENTER, window.center()).show(ui, |ui| {
            let list =
                ScrollArea::vertical().max_height(window.height() - 32.0).min_scrolled_height(window.height() - 32.0);
            Frame::popup(ui.style()).show(ui, |ui| list.show(ui, help))
        });
    }
    (requests.picture_area, requests.is_over_picture) = (Some(free), picture.hovered());
    requests.is_released = !ui.input(|input| input.pointer.any_down()) && !ui.egui_wants_keyboard_input();
}

fn side(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let Some(viewer) = &app.viewer else { return };
    let (world, text) = (&viewer.director.world, app.editor.document.text());
    outliner::show(ui, world, app.selection, actions);
    ui.separator();
    let mut form = fields::Form { text, actions };
    match app.selection {
        Some(selection) => inspector::show(ui, &mut form, world, selection),
        None => drop(ui.weak("Click something to edit it.")),
    }
    ui.separator();
    settings::show(ui, &mut form, viewer, &mut app.layout);
}

/// An error and a long load are shown even without the panels.
fn notices(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let card = Frame::popup(ui.style());
    if let Some(error) = &app.editor.error {
        card.fill(ERROR).show(ui, |ui| ui.colored_label(Color32::WHITE, error));
    }
    if let Some(progress) = app.opening.as_ref().unwrap_or(&app.editor).progress() {
        let name = progress.latest.file_name().unwrap_or_default().display();
        let doing =
            if progress.done < progress.total { format!("Reading {name}") } else { "Building the scene".into() };
        let bar = ProgressBar::new(progress.done as f32 / (progress.total + 1) as f32).desired_width(260.0).text(doing);
        card.show(ui, |ui| ui.add(bar));
    }
    let document = &app.editor.document;
    if let Some(scene) = document.saved_scene.as_ref().filter(|_| app.layout.has_panels && !document.is_edited()) {
        card.show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.label(format!("{} is a scene with this model.", scene.file_name().unwrap_or_default().display()));
                actions.extend(ui.button("Open it").clicked().then(|| Action::Open(Origin::Scene(scene.clone()))));
            })
        });
    }
    if let Some(poster) = &app.poster {
        card.show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.add(ProgressBar::new(poster.progress()).desired_width(200.0).text("Rendering a snapshot"));
                actions.extend(ui.button("Stop and save").clicked().then_some(Action::Poster));
            })
        });
    }
    if let Some(news) = app.title.announcement().filter(|news| app.layout.has_panels || news.is_error) {
        card.fill(if news.is_error { ERROR } else { card.fill })
            .show(ui, |ui| ui.colored_label(Color32::WHITE, &news.text));
    }
}

fn help(ui: &mut Ui) {
    Grid::new("keys").spacing(vec2(16.0, 3.0)).show(ui, |ui| {
        for (keys, meaning) in HELP {
            ui.strong(keys);
            ui.label(meaning);
            ui.end_row();
        }
    });
}
