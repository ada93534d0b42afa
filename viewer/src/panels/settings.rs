//! Editors for scene-wide settings: the sky, new lights, the lens, the film and background renders.

use super::fields::FieldKind::*;
use super::fields::{Field, Form, combo_box, edit_field, row};
use crate::actions::{Action, DialogKind, UiToggle};
use crate::ui_state::UiState;
use crate::viewer::Viewer;
use egui::{DragValue, Ui};
use tandem_formats::document::{self, DocPath};
use tandem_world::limits;

const ENVIRONMENT_MAP_FIELDS: &[Field] = &[("strength", AtLeast(0.0), 1.0), ("rotation", Bounded(-180.0, 180.0), 0.0)];
/// Each kind of sky: its name, the initial text of a new one, and its fields. The last kind cannot be chosen here.
const SKIES: [(&str, &str, &[Field]); 5] = [
    ("Uniform", "color: (0.8, 0.8, 0.8)", &[("color", HdrColor, 0.0)]),
    (
        "Gradient",
        "zenith: (0.3, 0.4, 0.6), horizon: (0.4, 0.4, 0.45), ground: (0.1, 0.1, 0.1)",
        &[("zenith", HdrColor, 0.0), ("horizon", HdrColor, 0.0), ("ground", HdrColor, 0.0)],
    ),
    (
        "Daylight",
        "elevation: 35, azimuth: 140",
        &[
            ("elevation", Bounded(-10.0, 90.0), 45.0),
            ("azimuth", Bounded(0.0, 360.0), 0.0),
            ("haze", Bounded(0.0, 20.0), 1.0),
            ("sun_size", Bounded(0.0, 20.0), 0.53),
            ("strength", AtLeast(0.0), 1.0),
        ],
    ),
    ("Image", "", ENVIRONMENT_MAP_FIELDS),
    ("Cube", "", ENVIRONMENT_MAP_FIELDS),
];

pub fn show(ui: &mut Ui, form: &mut Form, viewer: &Viewer, ui_state: &mut UiState) {
    ui.collapsing("Sky and lights", |ui| {
        sky_editor(ui, form);
        add_light_buttons(ui, form, viewer);
    });
    ui.collapsing("Lens and bookmarks", |ui| lens_editor(ui, form, viewer, ui_state.is_focusing));
    ui.collapsing("Film", |ui| {
        let film = DocPath::of("film");
        form.fields(ui, &film, &[("exposure", Bounded(-10.0, 10.0), 0.0), ("glow", Bounded(0.0, 0.5), 0.0)], |_| None);
        form.choice(ui, &film, "tone", &["Neutral", "Agx", "Aces", "Srgb"]);
        form.checkbox(ui, &film, "auto_exposure", false);
        form.checkbox(ui, &film, "transparent", false);
    });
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

fn sky_editor(ui: &mut Ui, form: &mut Form) {
    let path = DocPath::of("sky");
    let kinds = SKIES.map(|(kind, ..)| kind);
    let (kind, find) =
        (form.get(&path).map_or("none", document::variant), |kind: &str| SKIES.iter().find(|entry| entry.0 == kind));
    match combo_box(ui, "sky", kind, &kinds[..4]).and_then(find) {
        Some(("Image", ..)) => form.actions.push(Action::ShowDialog(DialogKind::Sky)),
        Some((chosen, initial, _)) => form.set(path.clone(), format!("{chosen}({initial})")),
        None => {}
    }
    let horizon = form.get(&path.field("horizon")).and_then(document::parse_numbers);
    form.fields(ui, &path, find(kind).map_or(&[], |entry| entry.2), |field| {
        if field == "ground" { horizon.clone() } else { None }
    });
    if kind == "Image" && ui.button("Choose another…").clicked() {
        form.actions.push(Action::ShowDialog(DialogKind::Sky));
    }
}

/// Shows buttons that add a light at the camera, about as bright as a sun on whatever is at the centre of the view.
fn add_light_buttons(ui: &mut Ui, form: &mut Form, viewer: &Viewer) {
    let view = viewer.view();
    let lights = DocPath::of("lights");
    row(ui, "add", |ui| {
        let mut chosen = None;
        for kind in ["Point", "Spot", "Sun"] {
            if ui.button(kind).clicked() {
                chosen = Some(kind);
            }
        }
        let Some(kind) = chosen else { return };
        let distance = viewer.pick(egui::pos2(0.5, 0.5)).map_or(view.focus_distance, |(hit, ..)| hit.t.into());
        let [position, direction] =
            [view.position, view.forward].map(|vector| document::format_numbers(vector.as_slice()));
        let intensity = document::format_numbers(&[(2.0 * distance * distance).min(limits::MAGNITUDE); 3]);
        let light = match kind {
            "Point" => format!("Point(position: {position}, intensity: {intensity})"),
            "Spot" => format!("Spot(position: {position}, direction: {direction}, intensity: {intensity}, outer: 20)"),
            _ => format!("Sun(direction: {direction}, irradiance: (2, 2, 2), size: 2)"),
        };
        form.set(lights.item(form.get(&lights).map_or(0, document::count)), light);
    });
}

fn lens_editor(ui: &mut Ui, form: &mut Form, viewer: &Viewer, is_focusing: bool) {
    let view = viewer.view();
    for (name, kind, current) in [
        ("fov", Bounded(5.0, 150.0), view.fov),
        ("aperture", AtLeast(0.0), view.aperture),
        ("focus_distance", AtLeast(1e-6), view.focus_distance),
    ] {
        if let Some(new) = edit_field(ui, name, kind, &[current]) {
            form.actions.push(Action::SetLens(name, new[0]));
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
