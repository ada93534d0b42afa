//! Carries out the user's actions.

mod commands;
mod files;
mod values;

use crate::actions::{Action, ClickMode, Command, SelectMode};
use crate::app::App;
use crate::debug_views::ViewMode;
use crate::dialog::Dialog;
use crate::editor::Document;
use crate::screenshot;
use crate::selection::{Item, Selection};
use crate::ui_state::Tab;
use anyhow::{Result, ensure};
use egui::Pos2;
use tandem_world::View;

/// A message to show to the user, if there is one.
type ActionResult = Result<Option<String>>;

impl Action {
    /// Whether it changes or reads the text, and so must not overtake an edit.
    fn keeps_its_turn(&self) -> bool {
        use Action::*;
        matches!(self, Value(_) | Command(_) | Undo | Redo | Revert | Save | FileChosen(..) | Render(_))
    }

    /// Whether it refers to the displayed world by index, or by a path that was made from one.
    fn uses_indices(&self) -> bool {
        use Action::{ChooseMaterial, Select, SelectAt, Value};
        matches!(
            self,
            Value(_)
                | Select(..)
                | SelectAt(..)
                | ChooseMaterial(_)
                | Self::Command(Command::Reparent(_) | Command::Remove(_))
        )
    }

    fn needs_current_world(&self) -> bool {
        matches!(self, Self::Command(_) | Self::ResetView | Self::FrameSelection | Self::Rewind)
    }
}

impl App<'_> {
    /// Carries out an action now, or queues it for [`Self::perform_queued`].
    pub fn request(&mut self, action: Action) {
        let is_saving = self.queue.iter().any(|queued| matches!(queued, Action::Save));
        let may_be_stale =
            self.pending_selection.is_some() || self.queue.iter().any(|queued| matches!(queued, Action::Command(_)));
        if action.uses_indices() && may_be_stale {
            // It could hit the wrong item.
            return;
        }
        if action.keeps_its_turn() || (matches!(action, Action::Quit) && is_saving) {
            self.queue.push_back(action);
        } else {
            self.perform(action);
        }
    }

    fn is_world_current(&self) -> bool {
        let is_shown = self.viewer.as_ref().is_none_or(|viewer| viewer.frame_controller.is_up_to_date());
        self.editor.is_settled() && is_shown
    }

    /// Carries out the queued actions that can be. Returns whether anything has changed.
    pub fn perform_queued(&mut self) -> bool {
        let mut has_changed = false;
        if self.editor.is_settled()
            && let Some(stored) = self.pending_selection.take()
            && let Some(viewer) = &self.viewer
        {
            // After an error, the world is not that of the text.
            let world = &viewer.frame_controller.world;
            self.selection = if self.editor.error.is_none() { stored.restore(world) } else { Selection::default() };
            has_changed = true;
        }
        while self.queue.front().is_some_and(|action| {
            !action.needs_current_world() || (self.is_world_current() && self.pending_selection.is_none())
        }) && let Some(action) = self.queue.pop_front()
        {
            self.perform(action);
            has_changed = true;
        }
        has_changed
    }

    /// Ends an undo step, once a drag or the typing of a value has ended.
    pub fn end_gesture(&mut self) {
        if self.queue.is_empty() {
            self.drag_start = None;
            self.editor.document.end_gesture();
        }
    }

    fn perform(&mut self, action: Action) {
        if let Some(message) = self.try_perform(action).transpose() {
            self.announce(message);
        }
    }

    fn try_perform(&mut self, action: Action) -> ActionResult {
        let ui_state = &mut self.ui_state;
        match (action, &mut self.viewer) {
            (Action::Toggle(toggle), _) => *ui_state.toggle_mut(toggle) ^= true,
            (Action::ToggleViewMode(view_mode), _) => {
                ui_state.view_mode = if ui_state.view_mode == view_mode { ViewMode::Beauty } else { view_mode }
            }
            (Action::SetClickMode(mode), _) => {
                ui_state.click_mode = if ui_state.click_mode == mode { ClickMode::Select } else { mode }
            }
            (Action::NextGizmo, _) => ui_state.gizmo = ui_state.gizmo.next(),
            (Action::ScaleUi(step), _) => ui_state.scale = (ui_state.scale + step).clamp(0.5, 4.0),
            (Action::Escape, _) => self.escape()?,
            (Action::Quit, _) => self.quit()?,
            (Action::ShowDialog(kind), _) => self.show_dialog(kind)?,
            (Action::FileChosen(kind, choice), _) => return self.on_file_chosen(kind, choice),
            (Action::Open(origin), _) => self.open(origin)?,
            (Action::Undo, _) => self.go_through_history(Document::undo),
            (Action::Redo, _) => self.go_through_history(Document::redo),
            (Action::Revert, _) => self.go_through_history(Document::revert),
            (Action::Save, _) => return self.save(None),
            (Action::Value(edit), _) => self.edit_value(edit)?,
            (Action::Command(command), _) => return self.run_command(command),
            (Action::Snapshot, _) if let Some(render) = &self.background_render => render.stop(),
            (Action::Snapshot, _) => self.start_snapshot()?,
            (Action::Render(request), _) => self.start_render(request)?,
            (Action::CancelRender, _) if let Some(render) = &self.background_render => render.cancel(),
            (Action::ToggleDevice(name), _) => self.toggle_device(&name)?,
            (Action::CancelRender, _) | (_, None) => {}
            (Action::Select(item, mode), _) => self.select(item, mode),
            (Action::SelectAt(point, mode), _) => self.select_at(point, mode),
            (Action::ChooseMaterial(material), _) => self.selection.choose_material(material),
            (Action::ResetView, _) => self.jump_to(None, None),
            (Action::GoInside, Some(viewer)) => {
                let inside = viewer.frame_controller.world.view_from_inside();
                ui_state.is_orbiting = false;
                self.jump_to(Some(inside), None);
            }
            (Action::FrameSelection, Some(viewer)) => {
                let selected = Some(viewer.bounds_of(self.selection.items()));
                let bounds = selected.filter(|bounds| !bounds.is_empty() && bounds.min != bounds.max);
                let bounds = bounds.unwrap_or_else(|| viewer.frame_controller.world.bounds_of(None));
                let view = viewer.view().moved_to_fit(bounds, self.viewport_size);
                self.jump_to(Some(view), None);
            }
            (Action::GoToBookmark(name), Some(viewer)) => {
                ensure!(
                    viewer.frame_controller.world.bookmark(&name).is_some(),
                    "there is no bookmark {name}; Ctrl+{name} sets it"
                );
                self.jump_to(None, Some(name));
            }
            (Action::PlayOrPause, Some(viewer)) => viewer.frame_controller.pause_or_play(),
            (Action::Rewind, Some(viewer)) => {
                viewer.frame_controller.rewind();
                viewer.frame_controller.cut();
            }
            (Action::Seek(time), Some(viewer)) => viewer.frame_controller.seek(time),
            (Action::Screenshot, Some(viewer)) => {
                return screenshot::save(&self.image, self.viewport_size, &viewer.view()).map(Some);
            }
        }
        Ok(None)
    }

    fn escape(&mut self) -> Result<()> {
        let ui_state = &mut self.ui_state;
        if self.dialog.as_ref().is_some_and(Dialog::is_in_window) {
            self.dialog = None;
        } else if ui_state.has_help {
            ui_state.has_help = false;
        } else if ui_state.click_mode != ClickMode::Select {
            ui_state.click_mode = ClickMode::Select;
        } else if ui_state.has_render_dialog {
            ui_state.has_render_dialog = false;
        } else if self.selection.active().is_some() {
            self.selection = Selection::default();
        } else if !self.options.has_panels {
            self.quit()?;
        }
        Ok(())
    }

    fn go_through_history(&mut self, step: fn(&mut Document)) {
        step(&mut self.editor.document);
        self.drag_start = None;
        if let (None, Some(viewer)) = (&self.pending_selection, &self.viewer) {
            self.pending_selection = Some(self.selection.store(&viewer.frame_controller.world));
        }
    }

    fn select(&mut self, item: Item, mode: SelectMode) {
        let Some(viewer) = &self.viewer else { return };
        let world = &viewer.frame_controller.world;
        self.selection = match mode {
            SelectMode::Replace => Selection::new(vec![item], world),
            SelectMode::Toggle => self.selection.toggled(item, world),
        };
        self.drag_start = None;
        if self.ui_state.tab != Tab::Material || item.node().is_none() {
            self.ui_state.tab = Tab::Object;
        }
    }

    /// The first click on a model selects all of it, and the next ones its parts.
    fn select_at(&mut self, point: Pos2, mode: SelectMode) {
        let Some(viewer) = &self.viewer else { return };
        let world = &viewer.frame_controller.world;
        let Some(pick) = viewer.picker().at(point) else {
            if mode == SelectMode::Replace {
                self.selection = Selection::default();
            }
            return;
        };
        let part = Item::Node(pick.node);
        let is_entered = |&model: &u32| {
            let has_part_selected = self.selection.items().iter().any(|item| item.owner(world) == Some(model));
            has_part_selected || (mode == SelectMode::Replace && self.selection.items() == [Item::Node(model)])
        };
        self.select(part.owner(world).filter(|model| !is_entered(model)).map_or(part, Item::Node), mode);
        self.selection.choose_material(pick.material);
    }

    fn jump_to(&mut self, view: Option<View>, bookmark: Option<String>) {
        let Some(viewer) = &mut self.viewer else { return };
        let before = viewer.view();
        viewer.camera_controller.jump_to(view, bookmark);
        if viewer.view() != before {
            viewer.frame_controller.cut();
        }
    }
}
