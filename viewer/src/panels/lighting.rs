//! The editors for the studio and the sky.

use super::form::Form;
use super::widgets::{combo_box, row};
use crate::actions::{Action, Command, ValueEdit};
use crate::dialog::DialogKind;
use egui::Ui;
use tandem_formats::document::{DocPath, Element};
use tandem_formats::edits::{STUDIO, Studio};
use tandem_world::World;
use tandem_world::description::{Kind, Param, SkyKind, sky};
use tandem_world::settings::Choice;

pub fn show(ui: &mut Ui, form: &mut Form, world: &World) {
    row(ui, "studio", |ui| {
        ui.horizontal_wrapped(|ui| {
            for &(name, studio) in Studio::NAMED {
                form.button(ui, name, Command::Studio(studio));
            }
        })
    });
    let first_action = form.actions.len();
    let ground = form.item(DocPath::of("materials").key(STUDIO));
    if ground.field("color").is_some() {
        ui.label("Backdrop");
        ui.push_id("backdrop", |ui| form.param(ui, &ground, &Param::color("color").or(1.0), None));
    }
    ui.separator();
    sky_editor(ui, form, world);
    if ground.element.is_some() && form.actions[first_action..].iter().any(|action| matches!(action, Action::Value(_)))
    {
        form.request(ValueEdit::MatchBackground);
    }
}

fn sky_editor(ui: &mut Ui, form: &mut Form, world: &World) {
    let item = form.item(DocPath::of("sky"));
    let kind_named = |name: &str| SkyKind::ALL.iter().copied().find(|kind| kind.name() == name);
    let kind = item.element.map(Element::variant).and_then(kind_named);
    // The dialog chooses one file, and a cube has six.
    let choices = SkyKind::ALL.iter().filter(|&&kind| kind != SkyKind::Cube).map(|kind| kind.name());
    if let Some(chosen) = combo_box(ui, "sky", kind.map_or("none", SkyKind::name), choices).and_then(kind_named) {
        form.actions.push(match initial_sky(chosen) {
            Some(fields) => ValueEdit::Set(item.path.clone(), format!("{}({fields})", chosen.name())).into(),
            None => Action::ShowDialog(DialogKind::Sky),
        });
    }
    let horizon = world.sky().params.value(&sky::HORIZON);
    for param in kind.map_or(&[][..], SkyKind::params) {
        form.param(ui, &item, param, (*param == sky::GRADIENT_GROUND).then_some(horizon));
    }
    if kind == Some(SkyKind::Image) && ui.button("Choose another…").clicked() {
        form.actions.push(Action::ShowDialog(DialogKind::Sky));
    }
}

/// The fields that a new sky starts with. `None` if it needs files.
fn initial_sky(kind: SkyKind) -> Option<&'static str> {
    match kind {
        SkyKind::Uniform => Some("color: (0.8, 0.8, 0.8)"),
        SkyKind::Gradient => Some("zenith: (0.3, 0.4, 0.6), horizon: (0.4, 0.4, 0.45), ground: (0.1, 0.1, 0.1)"),
        SkyKind::Daylight => Some("elevation: 35, azimuth: 140"),
        SkyKind::Image | SkyKind::Cube => None,
    }
}
