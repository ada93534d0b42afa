//! The outliner: a list of the scene's lights and nodes.

use crate::actions::{Action, Selection};
use crate::outline_rows::OutlineRow;
use crate::viewer::Viewer;
use egui::{Button, ScrollArea, Ui};
use tandem_world::World;
use tandem_world::description::LightKind;

const HEIGHT: f32 = 130.0;
const INDENT: f32 = 10.0;
const MAX_INDENT_LEVELS: usize = 12;

pub fn light_name(world: &World, light: u32) -> String {
    let kind = match world.scene_lights[light].desc.kind {
        LightKind::Sun => "sun",
        LightKind::Spot => "spot light",
        LightKind::Point => "point light",
        LightKind::Rectangle => "rectangle light",
        LightKind::Disc => "disc light",
    };
    world.outline.lights[light as usize]
        .node
        .map_or(kind.into(), |node| format!("{kind} of {}", world.outline.nodes[node as usize].name))
}

pub fn show(ui: &mut Ui, viewer: &Viewer, selection: Option<Selection>, actions: &mut Vec<Action>) {
    let world = &viewer.frame_controller.world;
    let rows = &viewer.outline_rows;
    let selected_row = selection
        .map(|selected| if let Selection::Node(node, _) = selected { Selection::Node(node, None) } else { selected });
    let list =
        ScrollArea::vertical().id_salt("outline").max_height(HEIGHT).min_scrolled_height(HEIGHT).auto_shrink(false);
    list.show_rows(ui, ui.spacing().interact_size.y, rows.len(), |ui, visible| {
        for &OutlineRow { item: row, depth } in &rows[visible] {
            let name = match row {
                Selection::Light(light) => format!("☀ {}", light_name(world, light)),
                Selection::Node(node, _) => world.outline.nodes[node as usize].name.clone(),
            };
            ui.horizontal(|ui| {
                ui.add_space(INDENT * depth.min(MAX_INDENT_LEVELS) as f32);
                if ui.add(Button::selectable(selected_row == Some(row), name).truncate()).clicked() {
                    actions.push(Action::Select(Some(row)));
                }
            });
        }
    });
}
