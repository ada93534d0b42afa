//! The area of the image: its frame guide, its tools, and what clicks and drags on it do.

use super::gizmo;
use super::overlay::Overlay;
use crate::actions::{Action, ClickMode, Command, SelectMode};
use crate::app::App;
use crate::ui_state::{Gizmo, UiOutput, UiState};
use egui::{Align2, Area, Color32, CursorIcon, Frame, Modifiers, PointerButton, Pos2, Rect, Sense, Ui, vec2};

const OUTSIDE_FRAME_COLOR: Color32 = Color32::from_gray(12);
const THIRDS_COLOR: Color32 = Color32::from_rgba_premultiplied(45, 45, 45, 70);

/// Returns the rectangle that the image fills.
pub fn show(ui: &mut Ui, app: &mut App, output: &mut UiOutput) -> Rect {
    let area = ui.available_rect_before_wrap();
    let has_guide = app.ui_state.has_frame_guide || app.ui_state.has_render_dialog;
    let viewport = match &app.viewer {
        Some(viewer) if has_guide => frame_guide(ui, area, viewer.frame_controller.world.settings.size()),
        _ => area,
    };
    let response = ui.allocate_rect(viewport, Sense::CLICK | Sense::DRAG);
    let is_picking = app.ui_state.click_mode != ClickMode::Select;
    let response = if is_picking { response.on_hover_cursor(CursorIcon::Crosshair) } else { response };
    super::widgets::set_name(&response, "viewport");
    if response.clicked()
        && let Some(point) = response.interact_pointer_pos()
    {
        let point = ((point - viewport.min) / viewport.size()).to_pos2();
        output.actions.extend(click_action(point, &app.ui_state, ui.input(|input| input.modifiers)));
    }
    let drag_amount = response.drag_delta() / viewport.height().max(1.0);
    if response.dragged_by(PointerButton::Middle) {
        output.pan += drag_amount;
    } else {
        output.drag += drag_amount;
    }
    output.is_over_viewport = response.hovered();

    let has_overlays = app.ui_state.has_panels && app.editor.is_editable() && viewport.is_positive() && !is_picking;
    if has_overlays && let Some(viewer) = &app.viewer {
        let overlay = Overlay::new(ui, viewport, viewer);
        overlay.show_lights(ui, viewer, &app.selection, &mut output.actions);
        overlay.outline_selection(viewer, &app.selection);
        gizmo::show(ui, &overlay, viewer, &app.selection, &app.ui_state, &mut output.actions);
        if app.selection.active().is_some() {
            toolbar(ui, area, &mut app.ui_state);
        }
    }
    viewport
}

fn click_action(point: Pos2, ui_state: &UiState, modifiers: Modifiers) -> Option<Action> {
    Some(match ui_state.click_mode {
        ClickMode::Focus => Command::FocusAt(point).into(),
        ClickMode::AimLight => Command::AimLightAt(point).into(),
        ClickMode::PlaceHighlight => Command::PlaceHighlightAt(point).into(),
        ClickMode::Select if modifiers.ctrl => Command::FocusAt(point).into(),
        ClickMode::Select if !ui_state.has_panels => return None,
        ClickMode::Select if modifiers.shift => Action::SelectAt(point, SelectMode::Toggle),
        ClickMode::Select => Action::SelectAt(point, SelectMode::Replace),
    })
}

/// Fits a picture of this size into the area, masks the rest, and draws its thirds.
fn frame_guide(ui: &Ui, area: Rect, [width, height]: [u32; 2]) -> Rect {
    let size = vec2(width as f32, height as f32);
    let frame = Rect::from_center_size(area.center(), size * (area.size() / size).min_elem());
    let painter = ui.painter_at(area);
    for mask in [
        area.with_max_x(frame.min.x),
        area.with_min_x(frame.max.x),
        area.with_max_y(frame.min.y),
        area.with_min_y(frame.max.y),
    ] {
        painter.rect_filled(mask, 0.0, OUTSIDE_FRAME_COLOR);
    }
    for fraction in [1.0 / 3.0, 2.0 / 3.0] {
        let point = frame.lerp_inside(vec2(fraction, fraction));
        painter.vline(point.x, frame.y_range(), (1.0, THIRDS_COLOR));
        painter.hline(frame.x_range(), point.y, (1.0, THIRDS_COLOR));
    }
    frame
}

fn toolbar(ui: &Ui, area: Rect, ui_state: &mut UiState) {
    let buttons = |ui: &mut Ui| {
        for gizmo in [Gizmo::Move, Gizmo::Turn, Gizmo::Scale] {
            ui.selectable_value(&mut ui_state.gizmo, gizmo, format!("{gizmo:?}")).on_hover_text("G goes to the next.");
        }
        ui.checkbox(&mut ui_state.is_snapping, "Snap").on_hover_text("Holding Ctrl does the opposite.");
    };
    let toolbar = Area::new("tools".into()).pivot(Align2::RIGHT_TOP).fixed_pos(area.right_top() + vec2(-6.0, 6.0));
    toolbar
        .fade_in(false)
        .show(ui, |ui| Frame::popup(ui.style()).inner_margin(3).show(ui, |ui| ui.horizontal(buttons)));
}
