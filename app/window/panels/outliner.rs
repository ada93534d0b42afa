//! The list of lights and nodes.

use crate::window::actions::{Action, Selection};
use egui::{Button, ScrollArea, Ui};
use tandem_kernels::light::Source;
use tandem_world::World;

const HEIGHT: f32 = 130.0;
/// Rows. The rest can still be clicked in the picture.
const MOST_ROWS: usize = 20_000;

pub fn light_name(world: &World, light: u32) -> String {
    let kind = match world.light_source(light) {
        Some((Source::Sun(_), _)) => "sun",
        Some((Source::Spot(_), _)) => "spot light",
        _ => "point light",
    };
    world.outline.lights[light as usize]
        .node
        .map_or(kind.into(), |node| format!("{kind} of {}", world.outline.nodes[node as usize].name))
}

pub fn show(ui: &mut Ui, world: &World, selection: Option<Selection>, actions: &mut Vec<Action>) {
    let mut rows =
        Vec::from_iter((0..world.outline.lights.len().min(MOST_ROWS) as u32).map(|light| (Selection::Light(light), 0)));
    let roots =
        (0..world.outline.nodes.len().min(MOST_ROWS) as u32).rev().filter(|&node| world.parent_of(node).is_none());
    let mut pending = Vec::from_iter(roots.map(|root| (root, 0u8)));
    while let Some((node, depth)) = pending.pop().filter(|_| rows.len() < MOST_ROWS) {
        rows.push((Selection::Node(node, None), depth));
        pending.extend(world.children_of(node).iter().take(MOST_ROWS).rev().map(|&child| (child, 12.min(depth + 1))));
    }
    let chosen = selection.map(|it| if let Selection::Node(node, _) = it { Selection::Node(node, None) } else { it });
    let list =
        ScrollArea::vertical().id_salt("outline").max_height(HEIGHT).min_scrolled_height(HEIGHT).auto_shrink(false);
    list.show_rows(ui, ui.spacing().interact_size.y, rows.len(), |ui, shown| {
        for &(row, depth) in &rows[shown] {
            let name = match row {
                Selection::Light(light) => format!("☀ {}", light_name(world, light)),
                Selection::Node(node, _) => world.outline.nodes[node as usize].name.clone(),
            };
            ui.horizontal(|ui| {
                ui.add_space(10.0 * f32::from(depth));
                actions.extend(
                    ui.add(Button::selectable(chosen == Some(row), name).truncate())
                        .clicked()
                        .then_some(Action::Select(Some(row))),
                );
            });
        }
    });
}
