use crate::window::actions::{Action, Question, Switch};
use crate::window::app::App;
use crate::window::editor::{BUILT_IN, Origin};
use crate::window::views::Sight;
use egui::{Align, Button, Layout, MenuBar, Ui};

pub fn show(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let mut item = |ui: &mut Ui, text: &str, keys: &str, is_enabled: bool, action: Action| {
        actions.extend(ui.add_enabled(is_enabled, Button::new(text).shortcut_text(keys)).clicked().then_some(action));
    };
    let (document, has_scene) = (&app.editor.document, app.viewer.is_some());
    MenuBar::new().ui(ui, |ui| {
        ui.menu_button("File", |ui| {
            item(ui, "Open…", "Ctrl+O", true, Action::Ask(Question::Open));
            ui.menu_button("Built-in scenes", |ui| {
                (0..)
                    .zip(BUILT_IN)
                    .for_each(|(number, (name, _))| item(ui, name, "", true, Action::Open(Origin::BuiltIn(number))));
            });
            item(ui, "Save the scene", "Ctrl+S", has_scene, Action::Save);
            item(ui, "Save the scene as…", "Ctrl+Shift+S", has_scene, Action::Ask(Question::SaveAs));
            ui.separator();
            item(ui, "Save the picture", "P", has_scene, Action::Screenshot);
            item(ui, "Render a large snapshot", "Shift+P", has_scene && app.poster.is_none(), Action::Poster);
            ui.separator();
            item(ui, "Quit", "Ctrl+Q", true, Action::Quit);
        });
        ui.menu_button("Edit", |ui| {
            item(ui, "Undo", "Ctrl+Z", document.history()[0], Action::Undo);
            item(ui, "Redo", "Ctrl+Y", document.history()[1], Action::Redo);
            item(ui, "Discard all edits", "", document.is_edited(), Action::Revert);
        });
        ui.menu_button("View", |ui| {
            item(ui, if app.layout.is_orbiting { "Fly" } else { "Orbit" }, "O", true, Action::Toggle(Switch::Orbit));
            item(ui, "Frame the selection", "F", true, Action::Frame);
            item(ui, "Go inside", "I", true, Action::Inside);
            item(ui, "The scene's camera", "R", true, Action::Home);
            item(ui, "Pause or play", "Space", true, Action::PlayOrPause);
            ui.separator();
            item(ui, "Statistics and devices", "F3", true, Action::Toggle(Switch::Statistics));
            item(ui, "Tint tiles by device", "F4", true, Action::Show(Sight::Owners));
            item(ui, "Heat map of the trees", "F5", true, Action::Show(Sight::Heat));
            item(ui, "Hide the panels", "Tab", true, Action::Toggle(Switch::Panels));
        });
        item(ui, "Help", "", true, Action::Toggle(Switch::Help));
        if let count @ 1.. = app.editor.warnings.len() {
            let title = egui::RichText::new(format!("Warnings ({count})")).color(ui.visuals().warn_fg_color);
            ui.menu_button(title, |ui| {
                app.editor.warnings.iter().take(20).for_each(|warning| drop(ui.label(warning.to_string())))
            });
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.add(
                egui::Label::new(format!(
                    "{} | {}",
                    if app.layout.is_orbiting { "orbit" } else { "fly" },
                    app.title.figures()
                ))
                .truncate(),
            )
        });
    });
}
