//! The editor for the film's settings.

use super::form::{Form, Item};
use super::widgets::row;
use egui::Ui;
use std::fmt::Debug;
use tandem_formats::document::DocPath;
use tandem_world::World;
use tandem_world::description::{Param, Range};
use tandem_world::settings::{Choice, Section, SettingInfo, Settings, Slot};

pub fn show(ui: &mut Ui, form: &mut Form, world: &World) {
    let film = form.item(DocPath::of("film"));
    let mut shown = world.settings.clone().over(&Settings::real_time_preset(true)).over(&Settings::defaults());
    for &SettingInfo { field, slot, .. } in Settings::INFO.iter().filter(|info| info.section == Section::Film) {
        match slot(&mut shown) {
            Slot::Switch(&mut Some(is_on)) => form.checkbox(ui, &film, field, is_on),
            Slot::Float(&mut Some(value), range, ..) => {
                let range = Range::new((*range.start()).into(), (*range.end()).into(), "a number");
                form.param(ui, &film, &Param::scalar(field, range), Some(value.into()));
            }
            Slot::Color(&mut color) => optional_color_editor(ui, form, &film, field, color),
            Slot::Tone(&mut Some(tone)) => choice_editor(ui, form, &film, field, tone),
            Slot::Filter(&mut Some(filter)) => choice_editor(ui, form, &film, field, filter),
            // A LUT is a file, and the film has no setting of the other types.
            _ => {}
        }
    }
}

fn optional_color_editor(ui: &mut Ui, form: &mut Form, item: &Item, field: &'static str, color: Option<[f32; 3]>) {
    let mut is_set = color.is_some();
    if row(ui, field, |ui| ui.checkbox(&mut is_set, "a colour").changed()) {
        form.set(item.path.field(field), if is_set { "(0.8, 0.8, 0.8)" } else { "None" });
    }
    form.param(ui, item, &Param::color(field), color.map(Into::into));
}

/// A scene file names a choice by its variant, which is what `Debug` prints.
fn choice_editor<C: Choice + Debug>(ui: &mut Ui, form: &mut Form, item: &Item, field: &'static str, current: C) {
    let variants = Vec::from_iter(C::NAMED.iter().map(|(_, choice)| format!("{choice:?}")));
    form.choice(ui, item, field, &format!("{current:?}"), &variants);
}
