//! Editors for scene-wide settings: the sky, new lights, the lens, the film and background renders.

use super::form::{Form, Item};
use super::widgets::{combo_box, edit_param, row};
use crate::actions::{Action, DialogKind, UiToggle};
use crate::ui_state::UiState;
use crate::viewer::Viewer;
use egui::{DragValue, Ui};
use std::fmt::Debug;
use tandem_formats::document::{self, DocPath, Element};
use tandem_world::description::{Kind, LightKind, Param, Range, SkyKind, sky};
use tandem_world::settings::{Choice, Section, SettingInfo, Settings, Slot};
use tandem_world::view::{Aperture, Frustum, Projection};
use tandem_world::{World, limits, view};

pub fn show(ui: &mut Ui, form: &mut Form, viewer: &Viewer, ui_state: &mut UiState) {
    ui.collapsing("Sky and lights", |ui| {
        sky_editor(ui, form, &viewer.frame_controller.world);
        add_light_buttons(ui, form, viewer);
    });
    ui.collapsing("Lens and bookmarks", |ui| lens_editor(ui, form, viewer, ui_state.is_focusing));
    ui.collapsing("Film", |ui| film_editor(ui, form, &viewer.frame_controller.world));
    ui.collapsing("Large snapshot", |ui| {
        let [width, height] =
            viewer.frame_controller.last_request().1.size().map(|side| side * ui_state.background_render_scale);
        row(ui, "size", |ui| {
            (
                ui.add(DragValue::new(&mut ui_state.background_render_scale).range(1..=16).speed(0.03).prefix("×")),
                ui.label(format!("{width}×{height}")),
            )
        });
        row(ui, "samples", |ui| ui.add(DragValue::new(&mut ui_state.background_render_spp).range(1..=limits::SPP)));
        if ui.button("Render").clicked() {
            form.actions.push(Action::BackgroundRender);
        }
    });
}

fn film_editor(ui: &mut Ui, form: &mut Form, world: &World) {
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

fn sky_editor(ui: &mut Ui, form: &mut Form, world: &World) {
    let item = form.item(DocPath::of("sky"));
    let kind_named = |name: &str| SkyKind::ALL.iter().copied().find(|kind| kind.name() == name);
    let kind = item.element.map(Element::variant).and_then(kind_named);
    // The dialog chooses one file, and a cube has six.
    let choices = SkyKind::ALL.iter().filter(|&&kind| kind != SkyKind::Cube).map(|kind| kind.name());
    if let Some(chosen) = combo_box(ui, "sky", kind.map_or("none", SkyKind::name), choices).and_then(kind_named) {
        form.actions.push(match initial_sky(chosen) {
            Some(fields) => Action::Set(item.path.clone(), format!("{}({fields})", chosen.name())),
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

/// Shows buttons that add a light at the camera, about as bright as a sun on whatever is at the centre of the view.
fn add_light_buttons(ui: &mut Ui, form: &mut Form, viewer: &Viewer) {
    let view = viewer.view();
    let lights = DocPath::of("lights");
    ui.horizontal_wrapped(|ui| {
        ui.label("add");
        let mut chosen = None;
        for &kind in LightKind::ALL {
            if ui.button(kind.name()).clicked() {
                chosen = Some(kind);
            }
        }
        let Some(kind) = chosen else { return };
        let distance = viewer.pick(egui::pos2(0.5, 0.5)).map_or(view.focus_distance, |(hit, ..)| hit.t.into());
        let [position, direction] =
            [view.position, view.forward].map(|vector| document::format_numbers(vector.as_slice()));
        let intensity = document::format_numbers(&[(2.0 * distance * distance).min(limits::MAGNITUDE); 3]);
        let light = match kind {
            LightKind::Point => format!("Point(position: {position}, intensity: {intensity})"),
            LightKind::Spot => {
                format!("Spot(position: {position}, direction: {direction}, intensity: {intensity}, outer: 20)")
            }
            LightKind::Sun => format!("Sun(direction: {direction}, irradiance: (2, 2, 2), size: 2)"),
            LightKind::Rectangle | LightKind::Disc => {
                let size = if kind == LightKind::Disc {
                    format!("radius: {}", document::format_numbers(&[0.25 * distance]))
                } else {
                    format!("size: {}", document::format_numbers(&[0.5 * distance; 2]))
                };
                format!("{}(position: {position}, direction: {direction}, intensity: {intensity}, {size})", kind.name())
            }
        };
        form.set(lights.item(form.get(&lights).map_or(0, |list| list.members().len())), light);
    });
}

fn lens_editor(ui: &mut Ui, form: &mut Form, viewer: &Viewer, is_focusing: bool) {
    let view = viewer.view();
    let Frustum { projection, shift, near, .. } = view.frustum;
    if let Some(chosen) = combo_box(
        ui,
        "projection",
        &format!("{projection:?}"),
        ["Perspective", "Orthographic", "Panoramic"].into_iter(),
    ) {
        form.actions.push(Action::SetLens("projection", chosen.into()));
    }
    let focal_length = view::focal_length_of(view.fov);
    let mut fields = match projection {
        Projection::Perspective => vec![
            (Param::scalar("fov", view::FOV), vec![view.fov]),
            (Param::scalar("focal_length", view::FOCAL_LENGTH), vec![focal_length]),
            (Param::scalar("aperture", Range::NON_NEGATIVE), vec![view.aperture]),
            (
                Param::scalar("f_stop", view::F_STOP),
                vec![(Aperture::FStop(1.0).radius(view.fov) / view.aperture).min(view::F_STOP.max)],
            ),
            (Param::scalar("focus_distance", Range::SPAN), vec![view.focus_distance]),
        ],
        Projection::Orthographic => vec![(Param::scalar("height", Range::SPAN), vec![view.height_at(0.0)])],
        Projection::Panoramic => Vec::new(),
    };
    if projection != Projection::Panoramic {
        fields.push((Param::pair("shift", view::SHIFT), shift.into()));
    }
    fields.push((Param::scalar("near", Range::NON_NEGATIVE), vec![near]));
    for (param, current) in fields {
        if let Some(new) = edit_param(ui, &param, current, form.scene_radius) {
            form.actions.push(Action::SetLens(param.name, document::format_numbers(&new)));
        }
    }
    ui.horizontal(|ui| {
        if ui.add(egui::Button::new("Click to focus").selected(is_focusing)).clicked() {
            form.actions.push(Action::Toggle(UiToggle::ClickToFocus));
        }
        if ui.button("Make this the camera").clicked() {
            form.actions.push(Action::SetCameraToView);
        }
    });
    let names: Vec<_> = viewer.frame_controller.world.bookmarks().map(|(name, _)| name).collect();
    ui.horizontal_wrapped(|ui| {
        for &name in &names {
            let mut button = ui.button(name);
            let path = DocPath::of("bookmarks").key(name);
            if form.get(&path).is_some() {
                button = button.on_hover_text("A right click removes it.");
                if button.secondary_clicked() {
                    form.actions.push(Action::Remove(path));
                }
            }
            if button.clicked() {
                form.actions.push(Action::GoToBookmark(name.into()));
            }
        }
        let unused_name = (1..).map(|number: u32| number.to_string()).find(|name| !names.contains(&name.as_str()));
        if let Some(name) = unused_name
            && ui.button("Add a bookmark").clicked()
        {
            form.actions.push(Action::SetBookmark(name));
        }
    });
}
