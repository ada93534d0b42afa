//! The menu bar.

use crate::actions::{Action, DialogKind, UiToggle};
use crate::app::App;
use crate::debug_views::ViewMode;
use crate::editor::{BUILT_IN, DocumentOrigin};
use egui::{Align, Button, Layout, MenuBar, Ui};

pub fn show(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    let mut item = |ui: &mut Ui, text: &str, keys: &str, is_enabled: bool, action: Action| {
        if ui.add_enabled(is_enabled, Button::new(text).shortcut_text(keys)).clicked() {
            actions.push(action);
        }
    };
    let document = &app.editor.document;
    let has_scene = app.viewer.is_some();
    MenuBar::new().ui(ui, |ui| {
        ui.menu_button("File", |ui| {
            item(ui, "Open…", "Ctrl+O", true, Action::ShowDialog(DialogKind::Open));
            ui.menu_button("Built-in scenes", |ui| {
                for (index, (name, _)) in BUILT_IN.into_iter().enumerate() {
                    item(ui, name, "", true, Action::Open(DocumentOrigin::BuiltIn(index)));
                }
            });
            item(ui, "Save the scene", "Ctrl+S", has_scene, Action::Save);
            item(ui, "Save the scene as…", "Ctrl+Shift+S", has_scene, Action::ShowDialog(DialogKind::SaveAs));
            ui.separator();
            item(ui, "Save the picture", "P", has_scene, Action::Screenshot);
            item(
                ui,
                "Render a large snapshot",
                "Shift+P",
                has_scene && app.background_render.is_none(),
                Action::BackgroundRender,
            );
            ui.separator();
            item(ui, "Quit", "Ctrl+Q", true, Action::Quit);
        });
        ui.menu_button("Edit", |ui| {
            item(ui, "Undo", "Ctrl+Z", document.text().can_undo(), Action::Undo);
            item(ui, "Redo", "Ctrl+Y", document.text().can_redo(), Action::Redo);
            item(ui, "Discard all edits", "", document.is_edited(), Action::Revert);
        });
        ui.menu_button("View", |ui| {
            item(
                ui,
                if app.ui_state.is_orbiting { "Fly" } else { "Orbit" },
                "O",
                true,
                Action::Toggle(UiToggle::Orbit),
            );
            item(ui, "Frame the selection", "F", true, Action::FrameSelection);
            item(ui, "Go inside", "I", true, Action::GoInside);
            item(ui, "The scene's camera", "R", true, Action::ResetView);
            item(ui, "Pause or play", "Space", true, Action::PlayOrPause);
            ui.separator();
            item(ui, "Statistics and devices", "F3", true, Action::Toggle(UiToggle::Statistics));
            item(ui, "Tint tiles by device", "F4", true, Action::ToggleViewMode(ViewMode::DeviceTint));
            item(ui, "BVH heat map", "F5", true, Action::ToggleViewMode(ViewMode::HeatMap));
            item(ui, "Hide the panels", "Tab", true, Action::Toggle(UiToggle::Panels));
        });
        item(ui, "Help", "", true, Action::Toggle(UiToggle::Help));
        if let count @ 1.. = app.editor.warnings.len() {
            let title = egui::RichText::new(format!("Warnings ({count})")).color(ui.visuals().warn_fg_color);
            ui.menu_button(title, |ui| {
                for warning in app.editor.warnings.iter().take(20) {
                    ui.label(warning.to_string());
                }
            });
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.add(
                egui::Label::new(format!(
                    "{} | {}",
                    if app.ui_state.is_orbiting { "orbit" } else { "fly" },
                    app.title.stats_text()
                ))
                .truncate(),
            )
        });
    });
}
