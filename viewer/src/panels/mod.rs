//! The UI that is drawn over the image. Panels read the app's state, and request changes as actions.

mod camera;
mod film;
mod form;
mod gizmo;
mod inspector;
mod lighting;
mod material;
mod menu;
mod outliner;
mod overlay;
mod render_dialog;
mod statistics;
mod texture_slot;
mod timeline;
mod viewport;
mod widgets;

use crate::actions::{Action, HELP};
use crate::app::App;
use crate::editor::DocumentOrigin;
use crate::ui_state::{MENU_HEIGHT, SIDE_WIDTH, TIMELINE_HEIGHT, Tab, UiOutput};
use egui::{Align2, Area, Color32, Frame, Grid, Panel, ProgressBar, Rect, ScrollArea, Ui, vec2};

/// In points.
const MIN_VIEWPORT_WIDTH: f32 = 40.0;
const MIN_OUTLINER_HEIGHT: f32 = 70.0;
/// Of the side panel's height, at first.
const OUTLINER_FRACTION: f32 = 0.28;
const ERROR_COLOR: Color32 = Color32::from_rgb(150, 30, 30);

pub fn show(ui: &mut Ui, app: &mut App, output: &mut UiOutput) {
    let window = ui.max_rect();
    let actions = &mut output.actions;
    if app.ui_state.has_panels {
        Panel::top("menu").exact_size(MENU_HEIGHT).show_inside(ui, |ui| menu::show(ui, app, actions));
    }
    let has_room = window.width() >= SIDE_WIDTH + MIN_VIEWPORT_WIDTH && window.height() >= 3.0 * MIN_OUTLINER_HEIGHT;
    if app.ui_state.has_panels && app.viewer.is_some() && has_room {
        Panel::bottom("timeline").exact_size(TIMELINE_HEIGHT).show_inside(ui, |ui| timeline::show(ui, app, actions));
        let widths = SIDE_WIDTH..=(0.6 * window.width()).max(SIDE_WIDTH);
        Panel::right("side").default_size(SIDE_WIDTH).size_range(widths).show_inside(ui, |ui| {
            // Contents that are too wide are clipped, so that the panel never changes its size by itself.
            let area = ui.available_rect_before_wrap();
            let mut contents = ui.new_child(egui::UiBuilder::new().max_rect(area));
            contents.add_enabled_ui(app.editor.is_editable(), |ui| side_panel(ui, app, actions));
            ui.advance_cursor_after_rect(area);
        });
    }
    let viewport = viewport::show(ui, app, output);
    popups(ui, app, [window, viewport], &mut output.actions);
    output.viewport = Some(viewport);
    output.is_released = !ui.input(|input| input.pointer.any_down()) && !ui.egui_wants_keyboard_input();
}

fn side_panel(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let height = ui.available_height();
    let outliner = Panel::top("outliner").resizable(true).frame(Frame::NONE).default_size(OUTLINER_FRACTION * height);
    outliner
        .size_range(MIN_OUTLINER_HEIGHT..=height - MIN_OUTLINER_HEIGHT)
        .show_inside(ui, |ui| outliner::show(ui, app, actions));
    ui.add_space(4.0);
    ui.horizontal(|ui| {
        for tab in [Tab::Object, Tab::Material, Tab::Lighting, Tab::Camera, Tab::Film] {
            ui.selectable_value(&mut app.ui_state.tab, tab, format!("{tab:?}"));
        }
    });
    ui.separator();

    let App { viewer: Some(viewer), editor, selection, ui_state, .. } = app else { return };
    let world = &viewer.frame_controller.world;
    let mut form =
        form::Form { text: editor.document.text(), scene_radius: viewer.camera_controller.scene_radius(), actions };
    let tab = ui_state.tab;
    ScrollArea::vertical().id_salt(tab as u32).auto_shrink(false).show(ui, |ui| match tab {
        Tab::Object => inspector::show(ui, &mut form, world, selection, ui_state.click_mode),
        Tab::Material => material::show(ui, &mut form, world, selection, ui_state),
        Tab::Lighting => lighting::show(ui, &mut form, world),
        Tab::Camera => camera::show(ui, &mut form, viewer, ui_state),
        Tab::Film => film::show(ui, &mut form, world),
    });
}

/// Shows all that floats over the panels and the image.
fn popups(ui: &mut Ui, app: &mut App, [window, viewport]: [Rect; 2], actions: &mut Vec<Action>) {
    let corner = |id: &'static str, anchor: Align2, position| {
        Area::new(id.into()).pivot(anchor).fixed_pos(position).fade_in(false)
    };
    if app.ui_state.has_statistics {
        corner("statistics", Align2::LEFT_TOP, viewport.left_top() + vec2(8.0, 8.0))
            .show(ui, |ui| Frame::popup(ui.style()).show(ui, |ui| statistics::show(ui, app, actions)));
    }
    let last_size = ui.memory(|memory| memory.area_rect("notices")).map(|area| area.size());
    let notices_area =
        corner("notices", Align2::LEFT_BOTTOM, viewport.left_bottom() + vec2(8.0, -8.0)).show(ui, |ui| {
            ui.set_max_width((viewport.width() - 32.0).max(0.0));
            notices(ui, app, actions);
        });
    // egui positions an area by its size in the previous layout, so lay out again if the size has changed.
    if last_size.is_some_and(|last| (last - notices_area.response.rect.size()).length() > 1.0) {
        ui.request_repaint();
    }
    if app.ui_state.has_help {
        corner("help", Align2::CENTER_CENTER, window.center()).show(ui, |ui| {
            let list = ScrollArea::vertical()
                .max_height((window.height() - 32.0).max(0.0))
                .min_scrolled_height((window.height() - 32.0).max(0.0));
            Frame::popup(ui.style()).show(ui, |ui| list.show(ui, help))
        });
    }
    if app.ui_state.has_render_dialog {
        render_dialog::show(ui, app, actions);
    }
    if let Some(dialog) = &mut app.dialog {
        dialog.show(ui);
    }
}

/// Shows errors, progress and messages. Errors and progress appear even when the panels are hidden.
fn notices(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let card = Frame::popup(ui.style());
    if let Some(error) = &app.editor.error {
        card.fill(ERROR_COLOR).show(ui, |ui| ui.colored_label(Color32::WHITE, error));
    }
    if let Some(progress) = app.pending_editor.as_ref().unwrap_or(&app.editor).progress() {
        let name = progress.latest_file.file_name().unwrap_or_default().display();
        let status =
            if progress.done < progress.total { format!("Reading {name}") } else { "Building the scene".into() };
        let bar =
            ProgressBar::new(progress.done as f32 / (progress.total + 1) as f32).desired_width(260.0).text(status);
        card.show(ui, |ui| ui.add(bar));
    }
    let document = &app.editor.document;
    if app.ui_state.has_panels
        && !document.is_edited()
        && let Some(scene) = &document.companion_scene
    {
        card.show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.label(format!("{} is a scene with this model.", scene.file_name().unwrap_or_default().display()));
                if ui.button("Open it").clicked() {
                    actions.push(Action::Open(DocumentOrigin::Scene(scene.clone())));
                }
            })
        });
    }
    if let Some(render) = &app.background_render
        && !app.ui_state.has_render_dialog
    {
        card.show(ui, |ui| render_dialog::progress(ui, render, actions));
    }
    if let Some(announcement) =
        app.title.announcement().filter(|announcement| app.ui_state.has_panels || announcement.is_error)
    {
        card.fill(if announcement.is_error { ERROR_COLOR } else { card.fill })
            .show(ui, |ui| ui.colored_label(Color32::WHITE, &announcement.text));
    }
}

fn help(ui: &mut Ui) {
    Grid::new("keys").spacing(vec2(16.0, 3.0)).show(ui, |ui| {
        for (keys, description) in HELP {
            ui.strong(keys);
            ui.label(description);
            ui.end_row();
        }
    });
}
