//! Reads values from the scene's text, and turns edits of them into actions.

use super::widgets::{combo_box, param_editor, row};
use crate::actions::{Action, ValueEdit};
use egui::Ui;
use tandem_formats::document::{self, DocPath, Element, SceneText};
use tandem_world::description::{Param, ParamType, Value};

pub struct Form<'a> {
    pub text: &'a SceneText,
    pub scene_radius: f64,
    pub actions: &'a mut Vec<Action>,
}

/// Something in the scene that has fields, such as a node or a material.
pub struct Item<'a> {
    pub path: DocPath,
    /// `None` if the text does not have it yet.
    pub element: Option<Element<'a>>,
}

impl<'a> Item<'a> {
    pub fn field(&self, name: &'static str) -> Option<Element<'a>> {
        self.element?.field(name)
    }
}

impl<'a> Form<'a> {
    pub fn get(&self, path: &DocPath) -> Option<Element<'a>> {
        self.text.get(path)
    }

    pub fn item(&self, path: DocPath) -> Item<'a> {
        Item { element: self.get(&path), path }
    }

    pub fn set(&mut self, path: DocPath, value: impl Into<String>) {
        self.request(ValueEdit::Set(path, value.into()));
    }

    pub fn request(&mut self, action: impl Into<Action>) {
        self.actions.push(action.into());
    }

    pub fn button(&mut self, ui: &mut Ui, label: &str, action: impl Into<Action>) {
        if ui.button(label).clicked() {
            self.request(action);
        }
    }

    /// Shows an editor for one of the item's fields. If the text omits it, its value is `fallback`, or else the
    /// parameter's default. With neither, leaving it out has a meaning of its own, and no editor is shown.
    pub fn param(&mut self, ui: &mut Ui, item: &Item, param: &Param, fallback: Option<Value>) {
        self.param_with(ui, item, param, fallback, |_, _| {});
    }

    /// Like [`Self::param`], with more controls at the end of its row.
    pub fn param_with(
        &mut self,
        ui: &mut Ui,
        item: &Item,
        param: &Param,
        fallback: Option<Value>,
        more: impl FnOnce(&mut Ui, &mut Self),
    ) {
        if param.param_type == ParamType::Switch {
            return self.checkbox(
                ui,
                item,
                param.name,
                fallback.or(param.default).is_some_and(|value| value.scalar() > 0.0),
            );
        }
        let count = param.param_type.components();
        let written = item.field(param.name).and_then(Element::numbers).filter(|numbers| numbers.len() == count);
        let Some(current) = written.or_else(|| Some(fallback.or(param.default)?.0[..count].into())) else { return };
        row(ui, param.name, |ui| {
            if let Some(new) = param_editor(ui, param, current, self.scene_radius) {
                self.set(item.path.field(param.name), document::format_numbers(&new));
            }
            more(ui, self);
        });
    }

    pub fn checkbox(&mut self, ui: &mut Ui, item: &Item, name: &'static str, default: bool) {
        let mut is_on = item.field(name).map_or(default, |written| written.text() == "true");
        if row(ui, name, |ui| ui.checkbox(&mut is_on, "").changed()) {
            self.set(item.path.field(name), is_on.to_string());
        }
    }

    /// Shows a combo box of unit variants.
    pub fn choice(&mut self, ui: &mut Ui, item: &Item, name: &'static str, current: &str, variants: &[String]) {
        if let Some(chosen) = combo_box(ui, name, current, variants.iter().map(String::as_str)) {
            self.set(item.path.field(name), chosen);
        }
    }
}
