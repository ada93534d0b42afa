//! The inspector's editor for a material. Its fields are those of the material's description.

use super::form::{Form, Item};
use super::widgets::combo_box;
use crate::actions::{Action, Selection};
use egui::Ui;
use tandem_formats::document::{self, DocPath, Element};
use tandem_formats::outline::{self, ADJUSTED};
use tandem_world::World;
use tandem_world::description::material::Slot;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, NamedMetal};

/// What a model's material is called in the list of kinds, as long as the scene only adjusts it.
const ADJUSTED_LABEL: &str = "The model's own";

/// Shows the materials of a node, and the fields of `clicked` or else of the first.
pub fn show(ui: &mut Ui, form: &mut Form, world: &World, node: u32, clicked: Option<u32>) {
    let mut materials = world.materials_of_node(node);
    let own_count = materials.len();
    for material in world.materials_of_instances(node) {
        if !materials.contains(material) {
            materials.push(*material);
        }
    }
    let Some(material) = clicked.filter(|clicked| materials.contains(clicked)).or(materials.first().copied()) else {
        return;
    };
    let name_of = |material: &u32| world.outline.materials.get(material).map(String::as_str);
    let names = materials.iter().filter_map(name_of);
    if let Some(chosen) = combo_box(ui, "material", name_of(&material).unwrap_or("none"), names) {
        let chosen = materials.iter().copied().find(|candidate| name_of(candidate) == Some(chosen));
        form.actions.push(Action::Select(Some(Selection::Node(node, chosen))));
        return;
    }

    let assignment = outline::doc_path_of_node(world, node).field("material");
    let assigned = form.get(&assignment).and_then(Element::string);
    if let Some(name) = name_of(&material) {
        let is_from_model = assigned.is_none() && world.has_mesh(node);
        edit(ui, form, name, &world.materials[material], ADJUSTED, is_from_model);
    } else if assigned.is_some() || own_count == 1 {
        // Faces with no material get a new scene material when they are edited. It is assigned to the whole node, so
        // this is offered only if it would hide no other material.
        let name = assigned.unwrap_or_else(|| unused_name(form, world));
        if edit(ui, form, &name, &world.materials[material], MaterialKind::Diffuse.name(), false) {
            form.set(assignment, document::format_string(&name));
        }
    }
    ui.separator();
}

fn unused_name(form: &Form, world: &World) -> String {
    let is_unused = |name: &String| {
        form.get(&DocPath::of("materials").key(name)).is_none()
            && !world.outline.materials.values().any(|existing| existing == name)
    };
    (1..).map(|number: u32| format!("material {number}")).find(is_unused).unwrap_or_default()
}

/// Edits the scene's material `name`, which is now shown as `desc`. If the scene has none, the first edit adds one of
/// `new_variant`. Returns whether that has happened.
fn edit(ui: &mut Ui, form: &mut Form, name: &str, desc: &MaterialDesc, new_variant: &str, is_from_model: bool) -> bool {
    let item = form.item(DocPath::of("materials").key(name));
    let first_action = form.actions.len();
    let variant = item.element.map_or(new_variant, Element::variant);
    let kind = kind_named(variant);
    let principled = desc.clone().into_principled();

    let adjusted_label = (is_from_model || kind.is_none()).then_some(ADJUSTED_LABEL);
    let labels = adjusted_label.into_iter().chain(MaterialKind::ALL.map(MaterialKind::name));
    if let Some(label) = combo_box(ui, "kind", kind.map_or(ADJUSTED_LABEL, MaterialKind::name), labels) {
        let text = kind_named(label).map_or(format!("{ADJUSTED}()"), |kind| converted(&item, &principled, kind));
        form.set(item.path.clone(), text);
    }

    let metal = item.field("name");
    if let Some(metal) = metal {
        let names = NamedMetal::ALL.map(|metal| format!("{metal:?}"));
        form.choice(ui, &item, "name", metal.variant(), &names);
    }
    // An adjustment has the fields of a principled material, and starts from the values at which it changes nothing.
    let current = if kind.is_some() { desc } else { &principled };
    let is_set_by_name = |input| metal.is_some() && matches!(input, Input::Eta | Input::K);
    let (advanced, basic): (Vec<_>, Vec<_>) = (kind.unwrap_or(MaterialKind::Principled).slots())
        .filter(|slot| slot.has_field && !is_set_by_name(slot.input))
        .partition(|slot| slot.input.is_advanced() && kind != Some(MaterialKind::Volume));
    let mut show_slots = |ui: &mut Ui, slots: &[Slot]| {
        for slot in slots {
            form.param(ui, &item, &slot.param, Some(current.value(slot.input)));
        }
    };
    show_slots(ui, &basic);
    if !advanced.is_empty() {
        ui.collapsing("more", |ui| show_slots(ui, &advanced));
    }

    let is_added = item.element.is_none() && form.actions.len() > first_action;
    if is_added {
        form.actions.insert(first_action, Action::Set(item.path, format!("{variant}()")));
    }
    is_added
}

/// `None` for an adjustment.
fn kind_named(name: &str) -> Option<MaterialKind> {
    MaterialKind::ALL.into_iter().find(|kind| kind.name() == name)
}

/// The text of a material of another kind, which keeps the colour, and whichever textures that kind has along with
/// the values that they multiply.
fn converted(item: &Item, principled: &MaterialDesc, kind: MaterialKind) -> String {
    let mut fields: Vec<(&str, String)> = match kind {
        MaterialKind::Metal => vec![("name", "Gold".into()), ("roughness", "0.2".into())],
        MaterialKind::Emissive => vec![("radiance", "(5, 5, 5)".into())],
        MaterialKind::Volume => vec![("scattering", "(1, 1, 1)".into())],
        _ => Vec::new(),
    };
    if let Some(slot) = kind.slots().find(|slot| slot.input == Input::Color) {
        fields.push((slot.param.name, document::format_numbers(&principled.value(Input::Color).0)));
    }
    let member = |name: &str| item.element.into_iter().flat_map(Element::members).find(|field| field.name() == name);
    for slot in kind.slots() {
        let Some(texture) = slot.texture_field.and_then(member) else { continue };
        fields.push((texture.name(), texture.text().into()));
        let is_set = fields.iter().any(|&(name, _)| name == slot.param.name);
        if !is_set && let Some(value) = member(slot.param.name) {
            fields.push((value.name(), value.text().into()));
        }
    }
    let fields = Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {value}")));
    format!("{}({})", kind.name(), fields.join(", "))
}
