//! A material's input with its texture: the menu that chooses one, a thumbnail, and the texture's own fields.

use super::form::{Form, Item};
use super::widgets::{row, set_name};
use crate::actions::{Action, Command};
use crate::dialog::DialogKind;
use crate::edits::{PATTERNS, TextureChoice};
use crate::previews::Thumbnails;
use egui::load::SizedTexture;
use egui::{Label, Ui, Vec2};
use tandem_formats::document::{DocPath, Element};
use tandem_world::World;
use tandem_world::description::material::Slot;
use tandem_world::description::{Input, MaterialDesc, Param, Range, Value};

const THUMBNAIL_SIZE: f32 = 24.0;
/// A texture's scale may not be 0.
const TILING: Range = Range::new(1e-6, 1e6, "a scale");

pub struct TextureSlots<'a> {
    pub world: &'a World,
    pub material: &'a Item<'a>,
    pub desc: &'a MaterialDesc,
    pub is_adjustment: bool,
    pub thumbnails: &'a mut Thumbnails,
}

impl TextureSlots<'_> {
    pub fn show_input(&mut self, ui: &mut Ui, form: &mut Form, slot: Slot, value: Value) {
        let Some(field) = slot.texture_field else { return form.param(ui, self.material, &slot.param, Some(value)) };
        let menu = |ui: &mut Ui, form: &mut Form| {
            let button = ui.menu_button("🖼", |ui| self.menu(ui, form, slot, field)).response;
            set_name(&button.on_hover_text("Choose a texture"), "texture");
        };
        if slot.has_field {
            form.param_with(ui, self.material, &slot.param, Some(value), menu);
        } else {
            row(ui, field.trim_end_matches("_texture"), |ui| menu(ui, form));
        }
        if self.desc.has_texture(slot.input) {
            ui.push_id(field, |ui| self.show_texture(ui, form, slot, field));
        }
    }

    fn menu(&self, ui: &mut Ui, form: &mut Form, slot: Slot, field: &'static str) {
        let label = if slot.input.is_volumetric() { "Grid…" } else { "Image…" };
        form.button(ui, label, Action::ShowDialog(DialogKind::Texture(slot)));
        let needs_image =
            matches!(slot.input, Input::Opacity | Input::Normal | Input::CoatNormal | Input::AnisotropyDirection);
        for pattern in PATTERNS.into_iter().filter(|_| !needs_image) {
            form.button(ui, pattern, Command::SetTexture(slot, TextureChoice::Pattern(pattern)));
        }
        let suits = |texture: &Element| match texture.variant() {
            "Image" => !slot.input.is_volumetric(),
            "Grid" => slot.input.is_volumetric(),
            "Graph" => slot.input != Input::Bump,
            _ => !needs_image,
        };
        let named =
            Vec::from_iter(form.get(&DocPath::of("textures")).into_iter().flat_map(Element::members).filter(suits));
        if !named.is_empty() {
            ui.menu_button("The scene's textures", |ui| {
                for name in named.into_iter().map(Element::name) {
                    form.button(ui, name, Command::SetTexture(slot, TextureChoice::Named(name.into())));
                }
            });
        }
        if self.is_adjustment && self.material.element.is_some_and(|material| material.has_field(field)) {
            form.button(ui, "The model's own", Command::SetTexture(slot, TextureChoice::Own));
        }
    }

    fn show_texture(&mut self, ui: &mut Ui, form: &mut Form, slot: Slot, field: &'static str) {
        let name = self.material.field(field).and_then(Element::string);
        row(ui, "", |ui| {
            let texture = self.desc.texture(slot.input).map(|binding| &self.world.textures[binding.texture]);
            if let Some(thumbnail) = texture.and_then(|texture| self.thumbnails.get(ui, texture)) {
                ui.image(SizedTexture::new(thumbnail, Vec2::splat(THUMBNAIL_SIZE)));
            }
            let remove = ui.small_button("🗙").on_hover_text("Remove this texture, and keep the others.");
            set_name(&remove, &format!("remove {field}"));
            if remove.clicked() {
                form.request(Command::SetTexture(slot, TextureChoice::None));
            }
            ui.add(Label::new(name.as_deref().unwrap_or("the model's map")).truncate());
        });
        let Some(name) = name else { return };
        let texture = form.item(DocPath::of("textures").key(&name));
        ui.indent("fields", |ui| texture_editor(ui, form, &texture, slot));
    }
}

fn texture_editor(ui: &mut Ui, form: &mut Form, texture: &Item, slot: Slot) {
    match texture.element.map(Element::variant) {
        None | Some("Grid" | "Graph") => return,
        Some("Image") => {
            form.param(ui, texture, &Param::pair("scale", TILING).or(1.0), None);
            form.param(ui, texture, &Param::pair("offset", Range::ANY).or(0.0), None);
            form.param(ui, texture, &Param::scalar("rotation", Range::ANY).or(0.0), None);
            if slot.input != Input::Opacity {
                form.checkbox(ui, texture, "triplanar", false);
            }
        }
        Some(_) => form.param(ui, texture, &Param::scalar("scale", TILING).or(1.0), None),
    }
    if slot.input.perturbs_normal() {
        form.param(ui, texture, &Param { name: "relief", ..slot.param }, None);
    }
}
