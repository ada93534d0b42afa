//! The timeline: playback, scrubbing, keys and the turntable.

use super::overlay::MARKER_COLOR;
use super::widgets::set_name;
use crate::actions::{Action, Command};
use crate::app::App;
use crate::edits::key_times;
use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{Align, Button, Color32, DragValue, Layout, PopupCloseBehavior, Sense, Shape, Stroke, Ui, pos2, vec2};
use tandem_formats::document::DocPath;
use tandem_formats::edits::TURNTABLE_SECONDS;
use tandem_world::limits;

const CAMERA_KEY_COLOR: Color32 = Color32::from_rgb(110, 190, 255);
/// In points.
const KEY_RADIUS: f32 = 4.0;
const MAX_DRAWN_KEYS: usize = 500;
const MAX_DRAWN_SECONDS: f64 = 120.0;

pub fn show(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let Some(viewer) = &app.viewer else { return };
    let controller = &viewer.frame_controller;
    let mut time = controller.playhead();
    let mut length = app.timeline_length();
    let min_length = controller.animation_length.max(0.1);
    let symbol = if controller.is_paused_or_ended() { "▶" } else { "⏸" };
    ui.horizontal_centered(|ui| {
        for (symbol, name, action) in [("⏮", "Rewind", Action::Rewind), (symbol, "Play or pause", Action::PlayOrPause)]
        {
            let button = ui.add(Button::new(symbol).min_size(vec2(22.0, 0.0))).on_hover_text(name);
            set_name(&button, name);
            actions.extend(button.clicked().then_some(action));
        }
        if seconds_field(ui, "time", &mut time, 0.0) {
            actions.push(Action::Seek(time));
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let stays_open = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
            MenuButton::new("Animate").config(stays_open).ui(ui, |ui| animate_menu(ui, app, actions));
            if seconds_field(ui, "length", &mut length, min_length) {
                app.ui_state.min_timeline_length = length;
            }
            track(ui, app, actions);
        });
    });
}

fn seconds_field(ui: &mut Ui, name: &str, seconds: &mut f64, min: f64) -> bool {
    let field = DragValue::new(seconds).range(min..=limits::MAGNITUDE).speed(0.02).fixed_decimals(2).suffix(" s");
    let response = ui.add_sized([56.0, 18.0], field.clamp_existing_to_range(false).update_while_editing(false));
    set_name(&response, name);
    response.on_hover_text(format!("The timeline's {name}")).changed()
}

fn animate_menu(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let has_selection = app.selection.active().is_some();
    let mut item = |ui: &mut Ui, is_enabled: bool, text: &str, keys: &str, command: Command| {
        let response = ui.add_enabled(is_enabled, Button::new(text).shortcut_text(keys));
        set_name(&response, text);
        if response.clicked() {
            actions.push(command.into());
            ui.close();
        }
    };
    item(ui, has_selection, "Key the selection", "K", Command::KeySelection);
    item(ui, true, "Key the camera", "Shift+K", Command::KeyCamera);
    item(
        ui,
        true,
        if has_selection { "Remove the selection's key" } else { "Remove the camera's key" },
        "",
        Command::RemoveKeys,
    );
    ui.separator();
    ui.horizontal(|ui| {
        let seconds = &mut app.ui_state.turntable_seconds;
        item(ui, true, "Turntable", "", Command::Turntable(*seconds));
        set_name(
            &ui.add(DragValue::new(seconds).range(TURNTABLE_SECONDS).speed(0.05).suffix(" s")),
            "turntable seconds",
        );
    });
}

/// Shows the keys of the camera and of the active node. A click or a drag seeks to the nearest key or frame.
fn track(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let Some(viewer) = &app.viewer else { return };
    let controller = &viewer.frame_controller;
    let length = app.timeline_length();
    let (area, response) =
        ui.allocate_exact_size(vec2(ui.available_width().max(0.0), 18.0), Sense::CLICK | Sense::DRAG);
    set_name(&response, "timeline");
    let span = area.shrink2(vec2(KEY_RADIUS, 0.0));
    let x_of = |time: f64| span.left() + (time / length) as f32 * span.width();
    let painter = ui.painter_at(area);
    painter.rect_filled(area, 2.0, ui.visuals().extreme_bg_color);
    for second in (1..length.ceil() as u32).take_while(|_| length <= MAX_DRAWN_SECONDS) {
        painter.vline(x_of(second.into()), area.y_range(), ui.visuals().widgets.noninteractive.bg_stroke);
    }

    let selected = app.selection.active().map(|item| (item.path(&controller.world), MARKER_COLOR, KEY_RADIUS));
    let mut times = Vec::new();
    for (owner, color, offset) in selected.into_iter().chain([(DocPath::of("camera"), CAMERA_KEY_COLOR, -KEY_RADIUS)]) {
        for time in key_times(app.editor.document.text(), &owner).take(MAX_DRAWN_KEYS) {
            let centre = pos2(x_of(time), area.center().y + offset);
            let corners = [vec2(1.0, 0.0), vec2(0.0, 1.0), vec2(-1.0, 0.0), vec2(0.0, -1.0)];
            painter.add(Shape::convex_polygon(
                corners.map(|corner| centre + KEY_RADIUS * corner).into(),
                color,
                Stroke::NONE,
            ));
            times.push(time);
        }
    }
    let playhead = controller.playhead();
    painter.vline(
        x_of(if playhead > length { playhead % length } else { playhead }),
        area.y_range(),
        (2.0, Color32::WHITE),
    );

    if let Some(pointer) = response.interact_pointer_pos() {
        let fps = controller.world.settings.fps();
        let frame = (f64::from(((pointer.x - span.left()) / span.width()).clamp(0.0, 1.0)) * length * fps).round();
        let key = times.into_iter().find(|&time| (x_of(time) - pointer.x).abs() < KEY_RADIUS);
        actions.extend(Some(key.unwrap_or(frame / fps)).filter(|time| time.is_finite()).map(Action::Seek));
    }
}
