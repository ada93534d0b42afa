//! The UI that is drawn over the image. Panels read the app's state, and request changes as actions.

mod form;
mod gizmo;
mod inspector;
mod material;
mod menu;
mod outliner;
mod settings;
mod statistics;
mod widgets;

use crate::actions::{Action, HELP};
use crate::app::App;
use crate::editor::DocumentOrigin;
use crate::ui_state::{MENU_HEIGHT, SIDE_WIDTH, UiOutput};
use egui::{
    Align2, Area, Color32, CursorIcon, Frame, Grid, Panel, PointerButton, ProgressBar, ScrollArea, Sense, Ui, vec2,
};

/// In points.
const MIN_VIEWPORT_WIDTH: f32 = 40.0;
const ERROR_COLOR: Color32 = Color32::from_rgb(150, 30, 30);

pub fn show(ui: &mut Ui, app: &mut App, output: &mut UiOutput) {
    let window = ui.max_rect();
    let actions = &mut output.actions;
    if app.ui_state.has_panels {
        Panel::top("menu").exact_size(MENU_HEIGHT).show_inside(ui, |ui| menu::show(ui, app, actions));
    }
    if app.ui_state.has_panels && app.viewer.is_some() && window.width() >= SIDE_WIDTH + MIN_VIEWPORT_WIDTH {
        Panel::right("side").exact_size(SIDE_WIDTH).resizable(false).show_inside(ui, |ui| {
            ScrollArea::vertical()
                .auto_shrink(false)
                .show(ui, |ui| ui.add_enabled_ui(app.editor.is_editable(), |ui| side_panel(ui, app, actions)));
        });
    }
    let viewport = ui.available_rect_before_wrap();
    let response = ui.allocate_rect(viewport, Sense::CLICK | Sense::DRAG);
    let response = if app.ui_state.is_focusing { response.on_hover_cursor(CursorIcon::Crosshair) } else { response };
    if response.clicked()
        && let Some(point) = response.interact_pointer_pos()
    {
        let point = ((point - viewport.min) / viewport.size()).to_pos2();
        if app.ui_state.is_focusing || ui.input(|input| input.modifiers.ctrl) {
            actions.push(Action::FocusAt(point));
        } else if app.ui_state.has_panels {
            actions.push(Action::SelectAt(point));
        }
    }
    let drag_amount = response.drag_delta() / viewport.height().max(1.0);
    if response.dragged_by(PointerButton::Middle) {
        output.pan += drag_amount;
    } else {
        output.drag += drag_amount;
    }
    if app.ui_state.has_panels
        && app.editor.is_editable()
        && viewport.is_positive()
        && let Some(viewer) = &app.viewer
    {
        gizmo::show(ui, viewport, viewer, app, actions);
    }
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
    output.viewport = Some(viewport);
    output.is_over_viewport = response.hovered();
    output.is_released = !ui.input(|input| input.pointer.any_down()) && !ui.egui_wants_keyboard_input();
}

fn side_panel(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let Some(viewer) = &app.viewer else { return };
    let world = &viewer.frame_controller.world;
    let text = app.editor.document.text();
    outliner::show(ui, viewer, app.selection, actions);
    ui.separator();
    let mut form = form::Form { text, scene_radius: viewer.camera_controller.scene_radius(), actions };
    match app.selection {
        Some(selection) => inspector::show(ui, &mut form, world, selection),
        None => drop(ui.weak("Click something to edit it.")),
    }
    ui.separator();
    settings::show(ui, &mut form, viewer, &mut app.ui_state);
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
    if let Some(render) = &app.background_render {
        card.show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.add(ProgressBar::new(render.progress()).desired_width(200.0).text("Rendering a snapshot"));
                if ui.button("Stop and save").clicked() {
                    actions.push(Action::BackgroundRender);
                }
            })
        });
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
