//! The outliner: a tree of the scene's nodes and lights.

use super::widgets::set_name;
use crate::actions::{Action, Command, SelectMode, ValueEdit};
use crate::app::App;
use crate::outline_tree::Row;
use crate::selection::{Item, Selection};
use egui::{Align, Button, Layout, Rect, RichText, ScrollArea, Sense, StrokeKind, TextEdit, Ui, vec2};
use tandem_world::World;

/// In points.
const INDENT: f32 = 12.0;
const MAX_INDENT_LEVELS: usize = 10;

/// The payload of a drag of the selected rows.
struct DraggedRows;

pub fn show(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let App { viewer: Some(viewer), selection, ui_state, .. } = app else { return };
    let world = &viewer.frame_controller.world;
    let tree = &mut ui_state.outline;
    let mut search = tree.search().to_string();
    if ui.add(TextEdit::singleline(&mut search).hint_text("Search").desired_width(f32::INFINITY)).changed() {
        tree.set_search(search, world);
    }

    let is_newly_selected = std::mem::replace(&mut ui_state.revealed, selection.active()) != selection.active();
    let revealed = selection.active().filter(|_| is_newly_selected).and_then(|item| tree.reveal(item, world));
    let row_height = ui.spacing().interact_size.y;
    let row_pitch = row_height + ui.spacing().item_spacing.y;
    let mut fold = None;
    let list = ScrollArea::vertical().id_salt("outline").auto_shrink(false).animated(false).min_scrolled_height(0.0);
    list.show_rows(ui, row_height, tree.listed_count(), |ui, visible| {
        if let Some(position) = revealed {
            let top = ui.cursor().min + vec2(0.0, (position as f32 - visible.start as f32) * row_pitch);
            ui.scroll_to_rect(Rect::from_min_size(top, vec2(1.0, row_height)), None);
        }
        for position in visible {
            let row = tree.listed_row(position);
            let is_fold_clicked = ui.horizontal(|ui| show_row(ui, row, world, selection, actions)).inner;
            fold = fold.or(is_fold_clicked.then_some(row));
        }
    });
    if let Some(row) = fold {
        tree.set_folded(row.item, !row.is_folded, world);
        ui.request_repaint();
    }
}

/// Returns whether its arrow was clicked.
fn show_row(ui: &mut Ui, row: Row, world: &World, selection: &Selection, actions: &mut Vec<Action>) -> bool {
    let Row { item, depth, has_children, is_folded } = row;
    let name = item.name(world);
    ui.spacing_mut().item_spacing.x = 2.0;
    ui.add_space(INDENT * depth.min(MAX_INDENT_LEVELS) as f32);
    let (arrow_area, arrow) = ui.allocate_exact_size(vec2(INDENT, ui.spacing().interact_size.y), Sense::CLICK);
    let symbol = match item {
        Item::Light(_) => "☀",
        Item::Node(_) if !has_children => "",
        Item::Node(_) if is_folded => "⏵",
        Item::Node(_) => "⏷",
    };
    let font = egui::TextStyle::Body.resolve(ui.style());
    ui.painter().text(arrow_area.center(), egui::Align2::CENTER_CENTER, symbol, font, ui.visuals().text_color());
    set_name(&arrow, &format!("fold {name}"));

    let mut is_visible = item.is_visible(world);
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        ui.add_space(ui.spacing().scroll.bar_width);
        let checkbox = ui.checkbox(&mut is_visible, "").on_hover_text("Show or hide");
        set_name(&checkbox, &format!("show {name}"));
        if checkbox.changed() {
            actions.push(ValueEdit::Set(item.path(world).field("visible"), is_visible.to_string()).into());
        }
        let label = if is_visible { RichText::new(name) } else { RichText::new(name).weak() };
        let button = Button::selectable(selection.contains(item), label).truncate().sense(Sense::CLICK | Sense::DRAG);
        let response = ui.with_layout(Layout::left_to_right(Align::Center), |ui| ui.add(button)).inner;
        if response.clicked() {
            let is_adding = ui.input(|input| input.modifiers.shift || input.modifiers.ctrl);
            actions.push(Action::Select(item, if is_adding { SelectMode::Toggle } else { SelectMode::Replace }));
        }
        if response.drag_started() && !selection.contains(item) {
            actions.push(Action::Select(item, SelectMode::Replace));
        }
        response.dnd_set_drag_payload(DraggedRows);
        if let Some(parent) = item.node().filter(|_| !selection.contains(item)) {
            if response.dnd_hover_payload::<DraggedRows>().is_some() {
                ui.painter().rect_stroke(response.rect, 2.0, ui.visuals().selection.stroke, StrokeKind::Inside);
            }
            if response.dnd_release_payload::<DraggedRows>().is_some() {
                actions.push(Command::Reparent(Some(parent)).into());
            }
        }
    });
    has_children && arrow.clicked()
}
