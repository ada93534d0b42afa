//! The inspector: editors for the selected node or light.

use super::form::{self, Form};
use super::widgets::{POSITION, ROTATION, SCALE, combo_box, edit_param, row, text_field};
use crate::actions::{Action, ClickMode, Command, SelectMode, ValueEdit};
use crate::selection::{Item, Selection};
use egui::{Button, Label, Ui};
use tandem_formats::document::{self, Element};
use tandem_formats::outline;
use tandem_world::World;
use tandem_world::description::{Kind, LightKind, ShapeKind, light};

/// What the temperature of a light that has none is shown as.
const WHITE_KELVIN: f64 = 6500.0;
/// Stands for a model's own materials in the list of its variants.
const DEFAULT_VARIANT: &str = "(default)";

pub fn show(ui: &mut Ui, form: &mut Form, world: &World, selection: &Selection, click_mode: ClickMode) {
    let Some(item) = selection.active() else {
        ui.weak("Click something to edit it, or add something from the Add menu.");
        return;
    };
    // Text that is being typed must not follow the selection to another item.
    ui.push_id(item, |ui| {
        if item.owner(world).is_some() {
            row(ui, "part", |ui| ui.add(Label::new(item.name(world)).truncate()));
        } else if let Some(name) = text_field(ui, "name", item.name(world)) {
            form.request(Command::Rename(name));
        }
        match item {
            Item::Light(light) => light_editor(ui, form, world, light, click_mode),
            Item::Node(node) => node_editor(ui, form, world, node),
        }
    });
    ui.separator();
    ui.horizontal_wrapped(|ui| {
        form.button(ui, "Duplicate", Command::Duplicate);
        form.button(ui, "Delete", Command::Delete);
        if item.node().is_some() {
            form.button(ui, "Drop to the floor", Command::DropToFloor);
        }
        if let Some(parent) = item.parent(world) {
            form.button(ui, "Select its parent", Action::Select(Item::Node(parent), SelectMode::Replace));
        }
    });
}

fn node_editor(ui: &mut Ui, form: &mut Form, world: &World, node: u32) {
    let item = form.item(outline::doc_path_of_node(world, node));
    for (index, param) in [POSITION, ROTATION, SCALE].iter().enumerate() {
        let is_keyed = item.element.is_some_and(|element| element.is_keyed(param.name));
        match world.keyed_trs(node).filter(|_| is_keyed) {
            None => form.param(ui, &item, param, None),
            Some(current) => {
                if let Some(new) = edit_param(ui, param, current[index].as_slice().into(), form.scene_radius) {
                    form.request(ValueEdit::SetOrKey(item.path.clone(), param.name, document::format_numbers(&new)));
                }
            }
        }
    }
    shape_editor(ui, form, &form.item(item.path.field("shape")));
    variant_editor(ui, form, world, node);
    form.checkbox(ui, &item, "visible", world.is_node_visible(node));
    for field in ["in_camera", "casts_shadows", "in_reflections"] {
        form.checkbox(ui, &item, field, true);
    }
}

fn shape_editor(ui: &mut Ui, form: &mut Form, shape: &form::Item) {
    let variant = shape.element.map(Element::variant);
    let Some(&kind) = ShapeKind::ALL.iter().find(|kind| Some(kind.name()) == variant) else { return };
    if let Some(text) = shape.field("text").and_then(Element::string)
        && let Some(new) = text_field(ui, "text", &text.replace('\n', "\\n"))
    {
        form.set(shape.path.field("text"), document::format_string(&new.replace("\\n", "\n")));
    }
    // Each level of these costs several times the last, so a drag could fill the memory.
    let is_recursive = matches!(kind, ShapeKind::Rule | ShapeKind::Landscape | ShapeKind::Mesh);
    for param in kind.params().iter().filter(|_| !is_recursive) {
        form.param(ui, shape, param, None);
    }
}

/// Offers the variants of the materials of the model that the node is, or is a part of.
fn variant_editor(ui: &mut Ui, form: &mut Form, world: &World, node: u32) {
    let owner = world.outline.nodes[node as usize].owner.unwrap_or(node);
    let Some(names) = world.outline.variants.get(&owner) else { return };
    if let Some(name) = world.variant.as_ref().filter(|name| names.contains(name)) {
        row(ui, "variant", |ui| ui.weak(name).on_hover_text("It is set by --variant."));
        return;
    }
    let path = outline::doc_path_of_node(world, owner).field("shape").field("variant");
    let written = form.get(&path).and_then(Element::string);
    let choices = [DEFAULT_VARIANT].into_iter().chain(names.iter().map(String::as_str));
    match combo_box(ui, "variant", written.as_deref().unwrap_or(DEFAULT_VARIANT), choices) {
        Some(DEFAULT_VARIANT) => form.request(Command::Remove(path)),
        Some(name) => form.set(path, document::format_string(name)),
        None => {}
    }
}

fn light_editor(ui: &mut Ui, form: &mut Form, world: &World, light: u32, click_mode: ClickMode) {
    let Some(desc) = world.scene_lights.get(light).map(|light| &light.desc) else { return };
    let item = form.item(outline::doc_path_of_light(world, light));
    if world.outline.lights[light as usize].is_from_model() {
        // These are the fields of the model's part that holds the light.
        form.param(ui, &item, &light::INTENSITY, Some(desc.params.value(desc.kind.color_param())));
        form.param(ui, &item, &POSITION, None);
        form.param(ui, &item, &ROTATION, None);
        return;
    }
    let beam = desc.resolved_beams().next();
    for param in desc.kind.params() {
        let fallback = match *param {
            light::INNER => beam.map(|beam| beam.inner.into()),
            light::OUTER => beam.map(|beam| beam.outer.into()),
            light::TEMPERATURE => Some(WHITE_KELVIN.into()),
            light::DIRECTION if desc.direction().is_none() && desc.beams.is_empty() => Some(light::DOWN.into()),
            _ => None,
        };
        form.param(ui, &item, param, fallback);
    }
    if let Some(file) = item.field("ies").and_then(Element::string) {
        row(ui, "ies", |ui| ui.add(Label::new(file).truncate()));
    }
    ui.horizontal(|ui| {
        let mut mode_button = |label: &str, hint: &str, mode: ClickMode| {
            if ui.add(Button::new(label).selected(click_mode == mode)).on_hover_text(hint).clicked() {
                form.request(Action::SetClickMode(mode));
            }
        };
        if !matches!(desc.kind, LightKind::Point | LightKind::Sun) {
            mode_button("Aim", "Then click what it should shine on.", ClickMode::AimLight);
        }
        mode_button("Place by highlight", "Then click where its reflection should be.", ClickMode::PlaceHighlight);
    });
}
