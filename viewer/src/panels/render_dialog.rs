//! The dialog that renders to a file. The size, the samples and the transparency are the scene's, so that a script gets the
//! same picture.

use super::form::Form;
use super::widgets::{combo_box, row, text_field};
use crate::actions::Action;
use crate::app::App;
use crate::background_render::{BackgroundRender, Limit, RenderRequest};
use crate::dialog::DialogKind;
use crate::ui_state::RenderForm;
use egui::{DragValue, ProgressBar, Ui, Window};
use std::path::Path;
use std::time::Duration;
use tandem_api::Layer;
use tandem_formats::document::DocPath;
use tandem_formats::video::{VideoFormat, frame_count};
use tandem_world::limits;
use tandem_world::settings::{Choice, Settings};

const FORMATS: [&str; 8] = ["png", "jpg", "tif", "tga", "exr", "mp4", "webm", "gif"];
const SIZES: [(&str, [u32; 2]); 6] = [
    ("1280×720", [1280, 720]),
    ("1920×1080", [1920, 1080]),
    ("3840×2160", [3840, 2160]),
    ("1080×1080", [1080, 1080]),
    ("2048×2048", [2048, 2048]),
    ("1080×1920", [1080, 1920]),
];
/// A square of this side is within the limit on pixels. The scene file can ask for more.
const MAX_SIDE: u32 = 16_384;
const WIDTH: f32 = 300.0;

pub fn show(ui: &Ui, app: &mut App, actions: &mut Vec<Action>) {
    let mut is_open = true;
    let window =
        Window::new("Render").open(&mut is_open).collapsible(false).resizable(false).fade_in(false).fade_out(false);
    let position = ui.max_rect().right_top() + egui::vec2(-WIDTH - 16.0, 28.0);
    window.default_pos(position).default_width(WIDTH).show(ui, |ui| contents(ui, app, actions));
    app.ui_state.has_render_dialog = is_open;
}

fn contents(ui: &mut Ui, app: &mut App, actions: &mut Vec<Action>) {
    let file = app.render_file();
    let Some(viewer) = &app.viewer else { return };
    let controller = &viewer.frame_controller;
    let settings = &controller.world.settings;
    let render_form = &mut app.ui_state.render_form;
    let mut form = Form { text: app.editor.document.text(), scene_radius: 1.0, actions };

    size_editor(ui, &mut form, settings.size());
    let limit = limit_editor(ui, &mut form, render_form, settings);
    row(ui, "denoise", |ui| ui.checkbox(&mut render_form.denoise, ""));
    let film = form.item(DocPath::of("film"));
    form.checkbox(ui, &film, "transparent", false);
    ui.separator();
    file_editor(ui, &mut form, render_form, &file);
    let is_exr = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exr"));
    ui.add_enabled_ui(is_exr, |ui| layers_editor(ui, &mut render_form.layers))
        .response
        .on_disabled_hover_text("Only an .exr file holds layers.");

    let length = controller.animation_length;
    let frames = frame_count(length, settings.fps());
    let is_video = VideoFormat::of(&file).is_some();
    let mut is_animation = length > 0.0 && (is_video || render_form.is_animation);
    row(ui, "animation", |ui| {
        let label = if length > 0.0 { format!("{frames} frames") } else { "nothing moves".into() };
        if ui.add_enabled(length > 0.0 && !is_video, egui::Checkbox::new(&mut is_animation, label)).changed() {
            render_form.is_animation = is_animation;
        }
    });
    ui.separator();

    if let Some(render) = &app.background_render {
        return progress(ui, render, form.actions);
    }
    let mut request = RenderRequest {
        size: settings.size(),
        limit,
        denoise: render_form.denoise,
        layers: if is_exr { render_form.layers.clone() } else { Vec::new() },
        frame_count: is_animation.then_some(frames),
        file: Some(file),
        may_replace: false,
    };
    request.may_replace = request.would_replace();
    let label = if request.may_replace { "Start, and replace the file" } else { "Start" };
    ui.add_enabled_ui(is_animation || !is_video, |ui| form.button(ui, label, Action::Render(request)));
}

pub fn progress(ui: &mut Ui, render: &BackgroundRender, actions: &mut Vec<Action>) {
    ui.horizontal(|ui| {
        ui.add(ProgressBar::new(render.progress()).desired_width(130.0).show_percentage());
        actions.extend(ui.button("Stop and save").clicked().then_some(Action::Snapshot));
        actions.extend(ui.button("Cancel").clicked().then_some(Action::CancelRender));
    });
}

fn size_editor(ui: &mut Ui, form: &mut Form, current: [u32; 2]) {
    let mut size = current;
    row(ui, "size", |ui| {
        for side in &mut size {
            let field =
                DragValue::new(side).range(1..=MAX_SIDE).clamp_existing_to_range(false).update_while_editing(false);
            ui.add_sized([52.0, 18.0], field);
        }
        ui.menu_button("Common", |ui| {
            for (label, common) in SIZES {
                if ui.button(label).clicked() {
                    size = common;
                }
            }
        });
    });
    if size != current {
        form.set(DocPath::of("render").field("size"), format!("({}, {})", size[0], size[1]));
    }
}

fn limit_editor(ui: &mut Ui, form: &mut Form, render_form: &mut RenderForm, settings: &Settings) -> Limit {
    let mut samples = settings.offline_spp();
    row(ui, "stop after", |ui| {
        ui.selectable_value(&mut render_form.is_timed, false, "samples");
        ui.selectable_value(&mut render_form.is_timed, true, "time");
        if render_form.is_timed {
            ui.add(DragValue::new(&mut render_form.seconds).range(0.1..=1e6).suffix(" s"));
        } else if ui.add(DragValue::new(&mut samples).range(1..=limits::SPP).update_while_editing(false)).changed() {
            form.set(DocPath::of("render").field("spp"), samples.to_string());
        }
    });
    if render_form.is_timed {
        Limit::Time(Duration::from_secs_f64(render_form.seconds))
    } else {
        Limit::Samples(samples)
    }
}

fn file_editor(ui: &mut Ui, form: &mut Form, render_form: &mut RenderForm, file: &Path) {
    let default_name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = if render_form.file.is_empty() { default_name.into_owned() } else { render_form.file.clone() };
    if let Some(new) = text_field(ui, "file", &name) {
        render_form.file = new;
        ui.request_repaint();
    }
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if let Some(format) = combo_box(ui, "format", &extension, FORMATS.into_iter()) {
        render_form.file = Path::new(&name).with_extension(format).to_string_lossy().into();
        ui.request_repaint();
    }
    row(ui, "", |ui| form.button(ui, "Browse…", Action::ShowDialog(DialogKind::RenderFile)));
}

fn layers_editor(ui: &mut Ui, layers: &mut Vec<Layer>) {
    ui.collapsing("Layers", |ui| {
        ui.horizontal_wrapped(|ui| {
            for &(name, layer) in Layer::NAMED {
                let mut is_on = layers.contains(&layer);
                if ui.checkbox(&mut is_on, name).changed() {
                    layers.retain(|&other| other != layer);
                    layers.extend(is_on.then_some(layer));
                }
            }
        })
    });
}
