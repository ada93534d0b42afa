//! The outliner: a list of the scene's lights and nodes.

use crate::actions::{Action, Selection};
use egui::{Button, ScrollArea, Ui};
use tandem_world::World;
use tandem_world::description::LightKind;

const HEIGHT: f32 = 130.0;
/// Items past this limit can still be clicked in the viewport.
const MAX_ROWS: usize = 20_000;

pub fn light_name(world: &World, light: u32) -> String {
    let kind = match world.punctual_lights[light].desc.kind {
        LightKind::Sun => "sun",
        LightKind::Spot => "spot light",
        LightKind::Point => "point light",
    };
    world.outline.lights[light as usize]
        .node
        .map_or(kind.into(), |node| format!("{kind} of {}", world.outline.nodes[node as usize].name))
}

pub fn show(ui: &mut Ui, world: &World, selection: Option<Selection>, actions: &mut Vec<Action>) {
    let mut rows =
        Vec::from_iter((0..world.outline.lights.len().min(MAX_ROWS) as u32).map(|light| (Selection::Light(light), 0)));
    let roots =
        (0..world.outline.nodes.len().min(MAX_ROWS) as u32).rev().filter(|&node| world.parent_of(node).is_none());
    let mut stack = Vec::from_iter(roots.map(|root| (root, 0u8)));
    while rows.len() < MAX_ROWS
        && let Some((node, depth)) = stack.pop()
    {
        rows.push((Selection::Node(node, None), depth));
        stack.extend(world.children_of(node).iter().take(MAX_ROWS).rev().map(|&child| (child, 12.min(depth + 1))));
    }
    let selected_row = selection
        .map(|selected| if let Selection::Node(node, _) = selected { Selection::Node(node, None) } else { selected });
    let list =
        ScrollArea::vertical().id_salt("outline").max_height(HEIGHT).min_scrolled_height(HEIGHT).auto_shrink(false);
    list.show_rows(ui, ui.spacing().interact_size.y, rows.len(), |ui, visible| {
        for &(row, depth) in &rows[visible] {
            let name = match row {
                Selection::Light(light) => format!("☀ {}", light_name(world, light)),
                Selection::Node(node, _) => world.outline.nodes[node as usize].name.clone(),
            };
            ui.horizontal(|ui| {
                ui.add_space(10.0 * f32::from(depth));
                if ui.add(Button::selectable(selected_row == Some(row), name).truncate()).clicked() {
                    actions.push(Action::Select(Some(row)));
                }
            });
        }
    });
}
