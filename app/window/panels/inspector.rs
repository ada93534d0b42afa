//! The fields of what is selected.

use super::fields::Kind::*;
use super::fields::{Field, Form, choose, row};
use super::outliner::light_name;
use crate::window::actions::{Action, Selection};
use egui::Ui;
use tandem_kernels::light::Source;
use tandem_world::World;
use tandem_world::document::{self, Place};

const COLOR: Field = ("color", Color, 0.8);
const ROUGHNESS: Field = ("roughness", Between(0.0, 1.0), 0.0);
const IOR: Field = ("ior", Between(1.0, 3.0), 1.5);
const PRINCIPLED: &[Field] = &[
    COLOR,
    ("metallic", Between(0.0, 1.0), 0.0),
    ROUGHNESS,
    IOR,
    ("transmission", Between(0.0, 1.0), 0.0),
    ("emission", Light, 0.0),
    ("opacity", Between(0.0, 1.0), 1.0),
];
/// Each kind of material, what a new one has, and its fields. Only a model's can be the first.
const MATERIALS: [(&str, &str, &[Field]); 9] = [
    ("Adjusted", "", PRINCIPLED),
    ("Principled", "", PRINCIPLED),
    ("Diffuse", "", &[COLOR]),
    ("Metal", "name: Gold, roughness: 0.2", &[ROUGHNESS]),
    ("Glass", "", &[IOR, ROUGHNESS, ("absorption", Light, 0.0)]),
    ("ThinGlass", "", &[COLOR, IOR]),
    ("Mirror", "", &[COLOR]),
    ("Emissive", "radiance: (5, 5, 5)", &[("radiance", Light, 1.0)]),
    ("ShadowCatcher", "", &[COLOR]),
];
const WITH_RELIEF: &[&str] = &["Principled", "Diffuse", "Metal", "Glass", "Mirror"];
/// A material keeps these when it becomes one of the kinds that have them too.
const TEXTURES: [(&str, &[&str]); 4] = [
    ("texture", &["Principled", "Diffuse", "ThinGlass", "Emissive"]),
    ("roughness_texture", &["Principled", "Metal", "Glass"]),
    ("normal_texture", WITH_RELIEF),
    ("bump_texture", WITH_RELIEF),
];
const METALS: [&str; 10] =
    ["Aluminium", "Brass", "Chromium", "Copper", "Gold", "Iron", "Nickel", "Platinum", "Silver", "Titanium"];

pub fn show(ui: &mut Ui, form: &mut Form, world: &World, selection: Selection) {
    match selection {
        Selection::Light(light) => self::light(ui, form, world, light),
        Selection::Node(node, clicked) => {
            ui.add(egui::Label::new(egui::RichText::new(&world.outline.nodes[node as usize].name).strong()).truncate());
            let mut shown = world.materials_shown(node);
            for material in world.materials_of_crowds(node) {
                shown.extend(Some(material).filter(|it| !shown.contains(it)));
            }
            if let Some(material) = clicked.filter(|it| shown.contains(it)).or(shown.first().copied()) {
                self::material(ui, form, world, node, material, &shown);
                ui.separator();
            }
            placement(ui, form, world, node);
            if let Some(parent) = world.parent_of(node).filter(|_| ui.button("Select its parent").clicked()) {
                form.actions.push(Action::Select(Some(Selection::Node(parent, None))));
            }
        }
    }
}

fn placement(ui: &mut Ui, form: &mut Form, world: &World, node: u32) {
    let place = world.place_of_node(node);
    let written = form.get(&place).unwrap_or_default();
    let all = [("position", Triple(step(world)), 0.0), ("rotation", Triple(0.5), 0.0), ("scale", Scale, 1.0)];
    let (keyed, free): (Vec<Field>, Vec<Field>) = all.iter().partition(|field| document::is_keyed(written, field.0));
    form.fields(ui, &place, &free, |_| None);
    for (name, ..) in keyed {
        row(ui, name, |ui| ui.weak("set by its keys"));
    }
    form.switch(ui, &place, "visible", world.is_switched_on(node));
}

/// A round number that suits the scene's size.
fn step(world: &World) -> f64 {
    10f64.powf((0.003 * f64::from(world.radius())).log10().round())
}

fn label_of(kind: &str) -> &str {
    if kind == "Adjusted" { "The model's own" } else { kind }
}

fn material(ui: &mut Ui, form: &mut Form, world: &World, node: u32, material: u32, shown: &[u32]) {
    let name_of = |material: &u32| world.outline.materials.get(material).map(String::as_str);
    let (all, first_action) = (Place::of("materials"), form.actions.len());
    let names: Vec<_> = shown.iter().filter_map(name_of).collect();
    if let Some(chosen) = choose(ui, "material", name_of(&material).unwrap_or("none"), &names) {
        form.actions.push(Action::Select(Some(Selection::Node(
            node,
            shown.iter().copied().find(|it| name_of(it) == Some(chosen)),
        ))));
        return;
    }
    // Faces with no material get one of the scene's, which is the node's and so would hide any others.
    let given = form.get(&world.place_of_node(node).field("material")).map(|name| name.trim_matches('"').to_string());
    let unused = || {
        (1..)
            .map(|number| format!("material {number}"))
            .find(|name| form.get(&all.key(name)).is_none() && !world.outline.materials.values().any(|it| it == name))
    };
    let Some(name) = name_of(&material)
        .map(String::from)
        .or(given.clone())
        .or_else(|| unused().filter(|_| world.materials_shown(node).len() == 1))
    else {
        return;
    };
    let (place, is_new) = (all.key(&name), name_of(&material).is_none());
    let written = form.get(&place).map(document::variant);
    let kind = written.unwrap_or(if is_new { "Diffuse" } else { "Adjusted" });
    let kinds = MATERIALS.map(|(kind, ..)| kind);
    let (labels, is_a_models) =
        (kinds.map(label_of), kind == "Adjusted" || (given.is_none() && !is_new && world.shows_mesh(node)));
    if let Some(label) = choose(ui, "kind", label_of(kind), &labels[usize::from(!is_a_models)..]) {
        let (chosen, usual, fields) = MATERIALS[labels.iter().position(|&own| own == label).unwrap_or(0)];
        let has_color = chosen != "Adjusted" && fields.iter().any(|field| field.0 == "color");
        let color = world.material_value(material, "color").filter(|_| has_color);
        let mut values = vec![color.map_or(usual.into(), |color| format!("color: {}", document::numbers(&color)))];
        for (field, _) in TEXTURES.iter().filter(|(_, kinds)| kinds.contains(&chosen)) {
            values.extend(form.get(&place.field(field)).map(|name| format!("{field}: {name}")));
        }
        values.retain(|value| !value.is_empty());
        form.set(place.clone(), format!("{chosen}({})", values.join(", ")));
    }
    if form.get(&place.field("name")).is_some() {
        form.choice(ui, &place, "name", &METALS);
    }
    let fields = MATERIALS.iter().find(|known| known.0 == kind).map_or(&[][..], |known| known.2);
    form.fields(ui, &place, fields, |field| world.material_value(material, field));
    if written.is_none() && form.actions.len() > first_action {
        form.actions.insert(first_action, Action::Set(place, format!("{kind}()")));
        if is_new {
            form.set(world.place_of_node(node).field("material"), document::string(&name));
        }
    }
}

fn light(ui: &mut Ui, form: &mut Form, world: &World, light: u32) {
    let (place, Some((source, _))) = (world.place_of_light(light), world.light_source(light)) else { return };
    ui.strong(light_name(world, light));
    let (position, direction, intensity) =
        (("position", Triple(step(world)), 0.0), ("direction", Triple(0.01), 0.0), ("intensity", Light, 1.0));
    let fields: &[Field] = match source {
        _ if world.outline.lights[light as usize].is_a_models() => {
            &[intensity, position, ("rotation", Triple(0.5), 0.0)]
        }
        Source::Sun(_) => &[("irradiance", Light, 1.0), direction, ("size", Between(0.0, 45.0), 0.0)],
        Source::Spot(_) if form.get(&place.field("direction")).is_some() => {
            &[intensity, position, direction, ("outer", Between(0.0, 89.0), 45.0), ("inner", Between(0.0, 89.0), 0.0)]
        }
        _ => &[intensity, position],
    };
    form.fields(ui, &place, fields, |field| match (field, source) {
        ("intensity", Source::Point(point)) => Some(point.intensity.cast().as_slice().into()),
        ("intensity", Source::Spot(spot)) => Some(spot.point.intensity.cast().as_slice().into()),
        ("intensity", Source::Sun(sun)) => Some(sun.irradiance.cast().as_slice().into()),
        ("inner", Source::Spot(spot)) => Some(vec![spot.inner.to_degrees().into()]),
        _ => None,
    });
    if !world.outline.lights[light as usize].is_a_models() && ui.button("Remove it").clicked() {
        form.actions.push(Action::Remove(place));
    }
}
