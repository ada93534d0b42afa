//! The inspector: editors for the selected node or light.

use super::form::Form;
use super::material;
use super::outliner::light_name;
use super::widgets::{POSITION, ROTATION, SCALE, combo_box, row};
use crate::actions::{Action, Selection};
use egui::{Label, RichText, Ui};
use tandem_formats::document::{self, Element};
use tandem_formats::outline;
use tandem_world::World;
use tandem_world::description::{Kind, light};

/// What the temperature of a light that has none is shown as.
const WHITE_KELVIN: f64 = 6500.0;
/// Stands for a model's own materials in the list of its variants.
const DEFAULT_VARIANT: &str = "(default)";

pub fn show(ui: &mut Ui, form: &mut Form, world: &World, selection: Selection) {
    match selection {
        Selection::Light(light) => light_editor(ui, form, world, light),
        Selection::Node(node, clicked_material) => {
            ui.add(Label::new(RichText::new(&world.outline.nodes[node as usize].name).strong()).truncate());
            variant_editor(ui, form, world, node);
            material::show(ui, form, world, node, clicked_material);
            transform_editor(ui, form, world, node);
            if let Some(parent) = world.parent_of(node)
                && ui.button("Select its parent").clicked()
            {
                form.actions.push(Action::Select(Some(Selection::Node(parent, None))));
            }
        }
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
        Some(DEFAULT_VARIANT) => form.actions.push(Action::Remove(path)),
        Some(name) => form.set(path, document::format_string(name)),
        None => {}
    }
}

fn transform_editor(ui: &mut Ui, form: &mut Form, world: &World, node: u32) {
    let item = form.item(outline::doc_path_of_node(world, node));
    for param in [POSITION, ROTATION, SCALE] {
        if item.element.is_some_and(|element| element.is_keyed(param.name)) {
            row(ui, param.name, |ui| ui.weak("set by its keys"));
        } else {
            form.param(ui, &item, &param, None);
        }
    }
    form.checkbox(ui, &item, "visible", world.is_node_visible(node));
    for field in ["in_camera", "casts_shadows", "in_reflections"] {
        form.checkbox(ui, &item, field, true);
    }
}

fn light_editor(ui: &mut Ui, form: &mut Form, world: &World, light: u32) {
    let Some(desc) = world.scene_lights.get(light).map(|light| &light.desc) else { return };
    let item = form.item(outline::doc_path_of_light(world, light));
    ui.strong(light_name(world, light));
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
    if ui.button("Remove it").clicked() {
        form.actions.push(Action::Remove(item.path));
    }
}
