//! The menu bar.

use crate::actions::{Action, Command, UiToggle};
use crate::app::App;
use crate::debug_views::ViewMode;
use crate::dialog::DialogKind;
use crate::editor::{BUILT_IN, DocumentOrigin};
use crate::edits::Addition;
use egui::{Align, Button, Label, Layout, MenuBar, RichText, Ui};
use tandem_formats::edits::Studio;
use tandem_world::description::{Kind, LightKind};
use tandem_world::settings::Choice;

const MAX_WARNINGS: usize = 20;

struct Menus<'a> {
    app: &'a App<'a>,
    actions: &'a mut Vec<Action>,
}

pub fn show(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let mut menus = Menus { app, actions };
    MenuBar::new().ui(ui, |ui| {
        ui.menu_button("File", |ui| menus.file(ui));
        ui.add_enabled_ui(app.viewer.is_some(), |ui| {
            ui.menu_button("Edit", |ui| menus.edit(ui));
            ui.menu_button("Add", |ui| menus.add(ui));
            ui.menu_button("View", |ui| menus.view(ui));
            ui.menu_button("Render", |ui| menus.render(ui));
        });
        ui.menu_button("Help", |ui| menus.help(ui));
        if let count @ 1.. = app.editor.warnings.len() {
            ui.menu_button(RichText::new(format!("Warnings ({count})")).color(ui.visuals().warn_fg_color), |ui| {
                for warning in app.editor.warnings.iter().take(MAX_WARNINGS) {
                    ui.label(warning.to_string());
                }
            });
        }
        let mode = if app.ui_state.is_orbiting { "orbit" } else { "fly" };
        let status = Label::new(format!("{mode} | {}", app.title.stats_text())).truncate();
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.add(status));
    });
}

impl Menus<'_> {
    fn item(&mut self, ui: &mut Ui, text: &str, keys: &str, action: impl Into<Action>) {
        self.item_if(true, ui, text, keys, action);
    }

    fn item_if(&mut self, is_enabled: bool, ui: &mut Ui, text: &str, keys: &str, action: impl Into<Action>) {
        let response = ui.add_enabled(is_enabled, Button::new(text).shortcut_text(keys));
        super::widgets::set_name(&response, text);
        if response.clicked() {
            self.actions.push(action.into());
        }
    }

    fn file(&mut self, ui: &mut Ui) {
        let app = self.app;
        self.item(ui, "New scene", "Ctrl+N", Action::Open(DocumentOrigin::New));
        self.item(ui, "Open…", "Ctrl+O", Action::ShowDialog(DialogKind::Open));
        ui.menu_button("Recent files", |ui| {
            for file in &app.recent_files.files {
                self.item(ui, &file.display().to_string(), "", Action::Open(DocumentOrigin::from_path(file.clone())));
            }
        });
        ui.menu_button("Built-in scenes", |ui| {
            for (index, (name, _)) in BUILT_IN.into_iter().enumerate() {
                self.item(ui, name, "", Action::Open(DocumentOrigin::BuiltIn(index)));
            }
        });
        ui.separator();
        let has_scene = app.viewer.is_some();
        self.item_if(has_scene, ui, "Save the scene", "Ctrl+S", Action::Save);
        self.item_if(has_scene, ui, "Save the scene as…", "Ctrl+Shift+S", Action::ShowDialog(DialogKind::SaveAs));
        ui.separator();
        self.item(ui, "Quit", "Ctrl+Q", Action::Quit);
    }

    fn edit(&mut self, ui: &mut Ui) {
        let document = &self.app.editor.document;
        self.item_if(document.text().can_undo(), ui, "Undo", "Ctrl+Z", Action::Undo);
        self.item_if(document.text().can_redo(), ui, "Redo", "Ctrl+Y", Action::Redo);
        ui.separator();
        for (text, keys, command) in [
            ("Duplicate", "Ctrl+D", Command::Duplicate),
            ("Delete", "Delete", Command::Delete),
            ("Group", "Ctrl+G", Command::Group),
            ("Move to the top level", "", Command::Reparent(None)),
            ("Drop to the floor", "End", Command::DropToFloor),
        ] {
            self.item_if(self.app.selection.active().is_some(), ui, text, keys, command);
        }
        ui.separator();
        self.item(ui, "Remove unused materials", "", Command::RemoveUnusedMaterials);
        self.item_if(document.is_edited(), ui, "Discard all edits", "", Action::Revert);
    }

    fn additions(&mut self, ui: &mut Ui, title: &str, additions: impl IntoIterator<Item = Addition>) {
        ui.menu_button(title, |ui| {
            for addition in additions {
                self.item(ui, &addition.name(), "", Command::Add(addition));
            }
        });
    }

    fn add(&mut self, ui: &mut Ui) {
        self.item(ui, "Studio", "", Command::Studio(Studio::Soft));
        ui.menu_button("Other studios", |ui| {
            for &(name, studio) in &Studio::NAMED[1..] {
                self.item(ui, name, "", Command::Studio(studio));
            }
        });
        ui.separator();
        self.item(ui, "Model…", "Ctrl+I", Action::ShowDialog(DialogKind::Import));
        self.additions(ui, "Shape", Addition::shapes());
        self.additions(ui, "Light", LightKind::ALL.iter().map(|&kind| Addition::Light(kind)));
        self.additions(ui, "Volume", [Addition::Fog, Addition::Cloud]);
    }

    fn view(&mut self, ui: &mut Ui) {
        let ui_state = &self.app.ui_state;
        self.item(ui, if ui_state.is_orbiting { "Fly" } else { "Orbit" }, "O", Action::Toggle(UiToggle::Orbit));
        self.item(ui, "Frame the selection", "F", Action::FrameSelection);
        self.item(ui, "Go inside", "I", Action::GoInside);
        self.item(ui, "The scene's camera", "R", Action::ResetView);
        ui.separator();
        let guide = if ui_state.has_frame_guide { "Hide the frame guide" } else { "Show the frame guide" };
        self.item(ui, guide, "", Action::Toggle(UiToggle::FrameGuide));
        self.item(ui, "Hide the panels", "Tab", Action::Toggle(UiToggle::Panels));
    }

    fn render(&mut self, ui: &mut Ui) {
        self.item(ui, "Render to a file…", "Ctrl+R", Action::Toggle(UiToggle::RenderDialog));
        self.item(ui, "Save the picture as shown", "P", Action::Screenshot);
        self.item_if(self.app.background_render.is_none(), ui, "Render a large snapshot", "Shift+P", Action::Snapshot);
    }

    fn help(&mut self, ui: &mut Ui) {
        self.item(ui, "Keys", "H", Action::Toggle(UiToggle::Help));
        ui.menu_button("Diagnostics", |ui| {
            self.item(ui, "Statistics and devices", "F3", Action::Toggle(UiToggle::Statistics));
            self.item(ui, "Tint tiles by device", "F4", Action::ToggleViewMode(ViewMode::DeviceTint));
            self.item(ui, "BVH heat map", "F5", Action::ToggleViewMode(ViewMode::HeatMap));
        });
    }
}
