//! The editor for the camera's lens, and the bookmarks.

use super::form::Form;
use super::widgets::{combo_box, edit_param};
use crate::actions::{Action, ClickMode, Command, ValueEdit};
use crate::ui_state::UiState;
use crate::viewer::Viewer;
use egui::Ui;
use tandem_formats::document::{self, DocPath};
use tandem_world::description::{Param, Range};
use tandem_world::view::{self, Aperture, Frustum, Projection};

pub fn show(ui: &mut Ui, form: &mut Form, viewer: &Viewer, ui_state: &mut UiState) {
    let view = viewer.view();
    let Frustum { projection, shift, near, far, .. } = view.frustum;
    if let Some(chosen) = combo_box(
        ui,
        "projection",
        &format!("{projection:?}"),
        ["Perspective", "Orthographic", "Panoramic"].into_iter(),
    ) {
        form.request(ValueEdit::SetLens("projection", chosen.into()));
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
    fields.extend(far.map(|far| (Param::scalar("far", Range::SPAN), vec![far])));
    for (param, current) in fields {
        if let Some(new) = edit_param(ui, &param, current, form.scene_radius) {
            form.request(ValueEdit::SetLens(param.name, document::format_numbers(&new)));
        }
    }
    ui.horizontal(|ui| {
        if ui.add(egui::Button::new("Click to focus").selected(ui_state.click_mode == ClickMode::Focus)).clicked() {
            form.request(Action::SetClickMode(ClickMode::Focus));
        }
        form.button(ui, "Make this the camera", Command::SetCameraToView);
    });
    ui.checkbox(&mut ui_state.has_frame_guide, "Frame guide");
    ui.separator();
    bookmarks(ui, form, viewer);
}

fn bookmarks(ui: &mut Ui, form: &mut Form, viewer: &Viewer) {
    let names: Vec<_> = viewer.frame_controller.world.bookmarks().map(|(name, _)| name).collect();
    ui.horizontal_wrapped(|ui| {
        for &name in &names {
            let mut button = ui.button(name);
            let path = DocPath::of("bookmarks").key(name);
            if form.get(&path).is_some() {
                button = button.on_hover_text("A right click removes it.");
                if button.secondary_clicked() {
                    form.request(Command::Remove(path));
                }
            }
            if button.clicked() {
                form.request(Action::GoToBookmark(name.into()));
            }
        }
        let unused_name = (1..).map(|number: u32| number.to_string()).find(|name| !names.contains(&name.as_str()));
        if let Some(name) = unused_name
            && ui.button("Add a bookmark").clicked()
        {
            form.request(Command::SetBookmark(name));
        }
    });
}
