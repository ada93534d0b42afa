//! The fields of the scene as a whole.

use super::Layout;
use super::fields::Kind::*;
use super::fields::{Field, Form, choose, edit, row};
use crate::window::actions::{Action, Question, Switch};
use crate::window::app::Viewer;
use egui::{DragValue, Ui};
use tandem_world::document::{self, Place};
use tandem_world::limits;

const TURNED: &[Field] = &[("strength", From(0.0), 1.0), ("rotation", Between(-180.0, 180.0), 0.0)];
/// Each kind of sky, what a new one has, and its fields. The last cannot be chosen here.
const SKIES: [(&str, &str, &[Field]); 5] = [
    ("Uniform", "color: (0.8, 0.8, 0.8)", &[("color", Light, 0.0)]),
    (
        "Gradient",
        "zenith: (0.3, 0.4, 0.6), horizon: (0.4, 0.4, 0.45), ground: (0.1, 0.1, 0.1)",
        &[("zenith", Light, 0.0), ("horizon", Light, 0.0), ("ground", Light, 0.0)],
    ),
    (
        "Daylight",
        "elevation: 35, azimuth: 140",
        &[
            ("elevation", Between(-10.0, 90.0), 45.0),
            ("azimuth", Between(0.0, 360.0), 0.0),
            ("haze", Between(0.0, 20.0), 1.0),
            ("sun_size", Between(0.0, 20.0), 0.53),
            ("strength", From(0.0), 1.0),
        ],
    ),
    ("Image", "", TURNED),
    ("Cube", "", TURNED),
];

pub fn show(ui: &mut Ui, form: &mut Form, viewer: &Viewer, layout: &mut Layout) {
    ui.collapsing("Sky and lights", |ui| {
        sky(ui, form);
        new_lights(ui, form, viewer);
    });
    ui.collapsing("Lens and bookmarks", |ui| lens(ui, form, viewer, layout.is_focusing));
    ui.collapsing("Film", |ui| {
        let film = Place::of("film");
        form.fields(ui, &film, &[("exposure", Between(-10.0, 10.0), 0.0), ("glow", Between(0.0, 0.5), 0.0)], |_| None);
        form.choice(ui, &film, "tone", &["Neutral", "Agx", "Aces", "Srgb"]);
        form.switch(ui, &film, "auto_exposure", false);
        form.switch(ui, &film, "transparent", false);
    });
    ui.collapsing("Large snapshot", |ui| {
        let [width, height] = viewer.director.subject().1.size().map(|side| side * layout.poster_zoom);
        row(ui, "size", |ui| {
            (
                ui.add(DragValue::new(&mut layout.poster_zoom).range(1..=16).speed(0.03).prefix("×")),
                ui.label(format!("{width}×{height}")),
            )
        });
        row(ui, "samples", |ui| ui.add(DragValue::new(&mut layout.poster_spp).range(1..=limits::SPP)));
        form.actions.extend(ui.button("Render").clicked().then_some(Action::Poster));
    });
}

fn sky(ui: &mut Ui, form: &mut Form) {
    let (place, kinds) = (Place::of("sky"), SKIES.map(|(kind, ..)| kind));
    let (kind, find) =
        (form.get(&place).map_or("none", document::variant), |kind: &str| SKIES.iter().find(|known| known.0 == kind));
    match choose(ui, "sky", kind, &kinds[..4]).and_then(find) {
        Some(("Image", ..)) => form.actions.push(Action::Ask(Question::Sky)),
        Some((chosen, usual, _)) => form.set(place.clone(), format!("{chosen}({usual})")),
        None => {}
    }
    let horizon = form.get(&place.field("horizon")).and_then(document::read_numbers);
    form.fields(ui, &place, find(kind).map_or(&[], |known| known.2), |field| {
        horizon.clone().filter(|_| field == "ground")
    });
    form.actions
        .extend((kind == "Image" && ui.button("Choose another…").clicked()).then_some(Action::Ask(Question::Sky)));
}

/// Each shines from where the camera is, about as brightly as a sun.
fn new_lights(ui: &mut Ui, form: &mut Form, viewer: &Viewer) {
    let (view, lights) = (viewer.view(), Place::of("lights"));
    row(ui, "add", |ui| {
        let Some(kind) = ["Point", "Spot", "Sun"]
            .into_iter()
            .fold(None, |chosen, kind| ui.button(kind).clicked().then_some(kind).or(chosen))
        else {
            return;
        };
        let distance = viewer.pick(egui::pos2(0.5, 0.5)).map_or(view.focus_distance, |(hit, ..)| hit.t.into());
        let [position, direction] = [view.position, view.forward].map(|vector| document::numbers(vector.as_slice()));
        let intensity = document::numbers(&[(2.0 * distance * distance).min(limits::MAGNITUDE); 3]);
        let light = match kind {
            "Point" => format!("Point(position: {position}, intensity: {intensity})"),
            "Spot" => format!("Spot(position: {position}, direction: {direction}, intensity: {intensity}, outer: 20)"),
            _ => format!("Sun(direction: {direction}, irradiance: (2, 2, 2), size: 2)"),
        };
        form.set(lights.item(form.get(&lights).map_or(0, document::count)), light);
    });
}

fn lens(ui: &mut Ui, form: &mut Form, viewer: &Viewer, is_focusing: bool) {
    let view = viewer.view();
    for (name, kind, now) in [
        ("fov", Between(5.0, 150.0), view.fov),
        ("aperture", From(0.0), view.aperture),
        ("focus_distance", From(1e-6), view.focus_distance),
    ] {
        form.actions.extend(edit(ui, name, kind, &[now]).map(|new| Action::SetLens(name, new[0])));
    }
    ui.horizontal(|ui| {
        form.actions.extend(
            ui.add(egui::Button::new("Click to focus").selected(is_focusing))
                .clicked()
                .then_some(Action::Toggle(Switch::Focusing)),
        );
        form.actions.extend(ui.button("Make this the camera").clicked().then_some(Action::KeepView));
    });
    let names: Vec<_> = viewer.director.world.bookmarks().map(|(name, _)| name).collect();
    ui.horizontal_wrapped(|ui| {
        for &name in &names {
            let (mut button, place) = (ui.button(name), Place::of("bookmarks").key(name));
            if form.get(&place).is_some() {
                button = button.on_hover_text("A right click removes it.");
                form.actions.extend(button.secondary_clicked().then_some(Action::Remove(place)));
            }
            form.actions.extend(button.clicked().then(|| Action::GoTo(name.into())));
        }
        let free = (1..).map(|number: u32| number.to_string()).find(|name| !names.contains(&name.as_str()));
        form.actions.extend(free.filter(|_| ui.button("Add a bookmark").clicked()).map(Action::Bookmark));
    });
}
