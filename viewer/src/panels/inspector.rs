//! The inspector: editors for the selected node or light.

use super::fields::FieldKind::*;
use super::fields::{Field, Form, combo_box, row};
use super::outliner::light_name;
use crate::actions::{Action, Selection};
use egui::Ui;
use tandem_formats::document::{self, DocPath};
use tandem_formats::outline;
use tandem_world::World;
use tandem_world::description::{LightKind, MaterialKind};

const COLOR: Field = ("color", Color, 0.8);
const ROUGHNESS: Field = ("roughness", Bounded(0.0, 1.0), 0.0);
const IOR: Field = ("ior", Bounded(1.0, 3.0), 1.5);
const PRINCIPLED: &[Field] = &[
    COLOR,
    ("metallic", Bounded(0.0, 1.0), 0.0),
    ROUGHNESS,
    IOR,
    ("transmission", Bounded(0.0, 1.0), 0.0),
    ("emission", HdrColor, 0.0),
    ("opacity", Bounded(0.0, 1.0), 1.0),
];
/// Each kind of material: its name, the initial text of a new one, and its fields. Only a model's material can be the
/// first kind.
const MATERIALS: [(&str, &str, &[Field]); 9] = [
    ("Adjusted", "", PRINCIPLED),
    ("Principled", "", PRINCIPLED),
    ("Diffuse", "", &[COLOR]),
    ("Metal", "name: Gold, roughness: 0.2", &[ROUGHNESS]),
    ("Glass", "", &[IOR, ROUGHNESS, ("absorption", HdrColor, 0.0)]),
    ("ThinGlass", "", &[COLOR, IOR]),
    ("Mirror", "", &[COLOR]),
    ("Emissive", "radiance: (5, 5, 5)", &[("radiance", HdrColor, 1.0)]),
    ("ShadowCatcher", "", &[COLOR]),
];
const WITH_NORMAL_MAPS: &[&str] = &["Principled", "Diffuse", "Metal", "Glass", "Mirror"];
/// Texture fields, with the kinds of material that have them. A material keeps them when it changes between such kinds.
const TEXTURES: [(&str, &[&str]); 4] = [
    ("texture", &["Principled", "Diffuse", "ThinGlass", "Emissive"]),
    ("roughness_texture", &["Principled", "Metal", "Glass"]),
    ("normal_texture", WITH_NORMAL_MAPS),
    ("bump_texture", WITH_NORMAL_MAPS),
];
const METALS: [&str; 10] =
    ["Aluminium", "Brass", "Chromium", "Copper", "Gold", "Iron", "Nickel", "Platinum", "Silver", "Titanium"];

pub fn show(ui: &mut Ui, form: &mut Form, world: &World, selection: Selection) {
    match selection {
        Selection::Light(light) => light_editor(ui, form, world, light),
        Selection::Node(node, clicked) => {
            ui.add(egui::Label::new(egui::RichText::new(&world.outline.nodes[node as usize].name).strong()).truncate());
            let mut materials = world.materials_of_node(node);
            for material in world.materials_of_instances(node) {
                if !materials.contains(material) {
                    materials.push(*material);
                }
            }
            if let Some(material) =
                clicked.filter(|candidate| materials.contains(candidate)).or(materials.first().copied())
            {
                material_editor(ui, form, world, node, material, &materials);
                ui.separator();
            }
            transform_editor(ui, form, world, node);
            if let Some(parent) = world.parent_of(node)
                && ui.button("Select its parent").clicked()
            {
                form.actions.push(Action::Select(Some(Selection::Node(parent, None))));
            }
        }
    }
}

fn transform_editor(ui: &mut Ui, form: &mut Form, world: &World, node: u32) {
    let path = outline::doc_path_of_node(world, node);
    let existing = form.get(&path).unwrap_or_default();
    let fields = [("position", Vector(drag_speed(world)), 0.0), ("rotation", Vector(0.5), 0.0), ("scale", Scale, 1.0)];
    let (animated, editable): (Vec<Field>, Vec<Field>) =
        fields.iter().partition(|field| document::is_keyed(existing, field.0));
    form.fields(ui, &path, &editable, |_| None);
    for (name, ..) in animated {
        row(ui, name, |ui| ui.weak("set by its keys"));
    }
    form.checkbox(ui, &path, "visible", world.is_node_visible(node));
}

/// Returns a power of ten that suits the scene's size.
fn drag_speed(world: &World) -> f64 {
    10f64.powf((0.003 * f64::from(world.radius())).log10().round())
}

/// A material's current value for a field of `Adjusted`: the value at which the adjustment changes nothing.
fn material_value(world: &World, material: u32, field: &str) -> Option<Vec<f64>> {
    let desc = world.materials.get(material)?.clone().into_principled();
    let field = if field == "radiance" { "emission" } else { field };
    let slot = MaterialKind::Principled.slots().find(|slot| slot.param.name == field)?;
    Some(desc.value(slot.input).0[..slot.param.param_type.components()].into())
}

fn label_of(kind: &str) -> &str {
    if kind == "Adjusted" { "The model's own" } else { kind }
}

fn material_editor(ui: &mut Ui, form: &mut Form, world: &World, node: u32, material: u32, materials: &[u32]) {
    let name_of = |material: &u32| world.outline.materials.get(material).map(String::as_str);
    let materials_path = DocPath::of("materials");
    let first_action = form.actions.len();
    let names: Vec<_> = materials.iter().filter_map(name_of).collect();
    if let Some(chosen) = combo_box(ui, "material", name_of(&material).unwrap_or("none"), &names) {
        form.actions.push(Action::Select(Some(Selection::Node(
            node,
            materials.iter().copied().find(|candidate| name_of(candidate) == Some(chosen)),
        ))));
        return;
    }
    // Faces with no material get a new scene material when they are edited. It is assigned to the whole node, so this
    // is offered only if it would hide no other material.
    let assigned = form
        .get(&outline::doc_path_of_node(world, node).field("material"))
        .map(|name| name.trim_matches('"').to_string());
    let unused_name = || {
        (1..).map(|number| format!("material {number}")).find(|name| {
            form.get(&materials_path.key(name)).is_none()
                && !world.outline.materials.values().any(|existing| existing == name)
        })
    };
    let Some(name) = name_of(&material)
        .map(String::from)
        .or(assigned.clone())
        .or_else(|| if world.materials_of_node(node).len() == 1 { unused_name() } else { None })
    else {
        return;
    };
    let path = materials_path.key(&name);
    let is_new = name_of(&material).is_none();
    let existing = form.get(&path).map(document::variant);
    let kind = existing.unwrap_or(if is_new { "Diffuse" } else { "Adjusted" });
    let kinds = MATERIALS.map(|(kind, ..)| kind);
    let labels = kinds.map(label_of);
    let is_from_model = kind == "Adjusted" || (assigned.is_none() && !is_new && world.has_mesh(node));
    if let Some(label) = combo_box(ui, "kind", label_of(kind), &labels[usize::from(!is_from_model)..]) {
        let (chosen, initial, fields) = MATERIALS[labels.iter().position(|&other| other == label).unwrap_or(0)];
        let has_color = chosen != "Adjusted" && fields.iter().any(|field| field.0 == "color");
        let color = if has_color { material_value(world, material, "color") } else { None };
        let mut values =
            vec![color.map_or(initial.into(), |color| format!("color: {}", document::format_numbers(&color)))];
        for (field, _) in TEXTURES.iter().filter(|(_, kinds)| kinds.contains(&chosen)) {
            values.extend(form.get(&path.field(field)).map(|name| format!("{field}: {name}")));
        }
        values.retain(|value| !value.is_empty());
        form.set(path.clone(), format!("{chosen}({})", values.join(", ")));
    }
    if form.get(&path.field("name")).is_some() {
        form.choice(ui, &path, "name", &METALS);
    }
    let fields = MATERIALS.iter().find(|entry| entry.0 == kind).map_or(&[][..], |entry| entry.2);
    form.fields(ui, &path, fields, |field| material_value(world, material, field));
    if existing.is_none() && form.actions.len() > first_action {
        form.actions.insert(first_action, Action::Set(path, format!("{kind}()")));
        if is_new {
            form.set(outline::doc_path_of_node(world, node).field("material"), document::format_string(&name));
        }
    }
}

fn light_editor(ui: &mut Ui, form: &mut Form, world: &World, light: u32) {
    let Some(source) = world.punctual_lights.get(light).map(|light| &light.desc) else { return };
    let path = outline::doc_path_of_light(world, light);
    ui.strong(light_name(world, light));
    let position = ("position", Vector(drag_speed(world)), 0.0);
    let direction = ("direction", Vector(0.01), 0.0);
    let intensity = ("intensity", HdrColor, 1.0);
    let fields: &[Field] = match source.kind {
        _ if world.outline.lights[light as usize].is_from_model() => {
            &[intensity, position, ("rotation", Vector(0.5), 0.0)]
        }
        LightKind::Sun => &[("irradiance", HdrColor, 1.0), direction, ("size", Bounded(0.0, 45.0), 0.0)],
        LightKind::Spot if form.get(&path.field("direction")).is_some() => {
            &[intensity, position, direction, ("outer", Bounded(0.0, 89.0), 45.0), ("inner", Bounded(0.0, 89.0), 0.0)]
        }
        _ => &[intensity, position],
    };
    form.fields(ui, &path, fields, |field| match field {
        "intensity" => Some(source.params.value(source.kind.color_param()).0.into()),
        "inner" => source.resolved_beams().next().map(|beam| vec![beam.inner]),
        _ => None,
    });
    if !world.outline.lights[light as usize].is_from_model() && ui.button("Remove it").clicked() {
        form.actions.push(Action::Remove(path));
    }
}
