//! The editor for the selected material. Its fields are those of the material's description.

use super::form::{Form, Item};
use super::texture_slot::TextureSlots;
use super::widgets::{combo_box, set_name};
use crate::actions::{Action, Command, ValueEdit};
use crate::edits::MaterialEntry;
use crate::previews::{PRESET_SIZE, PresetPreviews, Thumbnails};
use crate::selection::Selection;
use crate::ui_state::UiState;
use egui::load::SizedTexture;
use egui::{Button, ScrollArea, Ui, Vec2};
use std::collections::BTreeSet;
use tandem_formats::document::{self, Element};
use tandem_formats::outline::ADJUSTED;
use tandem_world::World;
use tandem_world::description::material::Slot;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, NamedMetal};

/// What a model's material is called in the list of kinds, as long as the scene only adjusts it.
const ADJUSTED_LABEL: &str = "The model's own";

pub fn show(ui: &mut Ui, form: &mut Form, world: &World, selection: &Selection, ui_state: &mut UiState) {
    let Some(material) = selection.material() else {
        ui.weak("Click an object to edit its material.");
        return;
    };
    let name_of = |material: &u32| world.outline.materials.get(material).map(String::as_str);
    let names = selection.materials().iter().filter_map(name_of);
    if let Some(chosen) = combo_box(ui, "material", name_of(&material).unwrap_or("none"), names)
        && let Some(&chosen) = selection.materials().iter().find(|candidate| name_of(candidate) == Some(chosen))
    {
        form.request(Action::ChooseMaterial(chosen));
    }
    ui.horizontal(|ui| {
        form.button(ui, "New", Command::NewMaterial);
        ui.menu_button("Assign", |ui| {
            ScrollArea::vertical().max_height(400.0).show(ui, |ui| {
                for name in BTreeSet::from_iter(world.outline.materials.values()) {
                    form.button(ui, name, Command::AssignMaterial(name.clone()));
                }
            })
        });
        if ui.button("Make its own").on_hover_text("Gives the selection a copy that nothing else uses.").clicked() {
            form.request(Command::MakeMaterialOwn);
        }
    });
    ui.collapsing("Library", |ui| library(ui, form, ui_state.previews.get_or_insert_with(PresetPreviews::start)));
    ui.separator();

    let Some(entry) = MaterialEntry::of(selection, form.text, world) else { return };
    let first_action = form.actions.len();
    ui.push_id(&entry.name, |ui| edit(ui, form, world, &entry, &mut ui_state.thumbnails));
    if form.actions[first_action..].iter().any(|action| matches!(action, Action::Value(_))) {
        let missing =
            entry.missing_values(form.text).into_iter().map(|(path, value)| ValueEdit::Set(path, value).into());
        form.actions.splice(first_action..first_action, missing);
    }
}

fn library(ui: &mut Ui, form: &mut Form, previews: &mut PresetPreviews) {
    previews.poll(ui);
    let size = Vec2::splat(PRESET_SIZE as f32);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = Vec2::splat(3.0);
        ui.spacing_mut().button_padding = Vec2::ZERO;
        for (index, preset) in previews.presets.iter().enumerate() {
            let button = match previews.texture(index) {
                Some(texture) => Button::image(SizedTexture::new(texture, size)),
                None => Button::new(egui::RichText::new(&preset.name).small()).wrap(),
            };
            let response = ui.add_sized(size, button).on_hover_text(&preset.name);
            set_name(&response, &preset.name);
            if response.clicked() {
                form.request(Command::ApplyPreset(preset.clone()));
            }
        }
    });
}

fn edit(ui: &mut Ui, form: &mut Form, world: &World, entry: &MaterialEntry, thumbnails: &mut Thumbnails) {
    let item = form.item(entry.path());
    let desc = &world.materials[entry.index];
    let kind = kind_named(item.element.map_or(entry.initial_variant(), Element::variant));
    let principled = desc.clone().into_principled();

    let is_from_model = world.outline.material_names.contains(&entry.name);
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
        .filter(|slot| (slot.has_field || slot.texture_field.is_some()) && !is_set_by_name(slot.input))
        .partition(|slot| slot.input.is_advanced() && kind != Some(MaterialKind::Volume));
    let mut textures = TextureSlots { world, material: &item, desc, is_adjustment: kind.is_none(), thumbnails };
    let mut show_slots = |ui: &mut Ui, slots: &[Slot]| {
        for &slot in slots {
            textures.show_input(ui, form, slot, current.value(slot.input));
        }
    };
    show_slots(ui, &basic);
    if !advanced.is_empty() {
        ui.collapsing("Layers", |ui| show_slots(ui, &advanced));
    }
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
        let Some(texture) = slot.texture_field.and_then(member).filter(|texture| texture.text() != "None") else {
            continue;
        };
        fields.push((texture.name(), texture.text().into()));
        let is_set = fields.iter().any(|&(name, _)| name == slot.param.name);
        if !is_set && let Some(value) = member(slot.param.name) {
            fields.push((value.name(), value.text().into()));
        }
    }
    let fields = Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {value}")));
    format!("{}({})", kind.name(), fields.join(", "))
}
