//! The edits that are one undo step each.

use super::ActionResult;
use super::values::{NOT_LOADED, placements, set_lens};
use crate::actions::{Action, ClickMode, Command};
use crate::app::App;
use crate::edits::{BROKEN_TEXT, Delta, Editing, Surroundings};
use crate::picking::Pick;
use crate::selection::{Item, Selection, StoredItem, StoredSelection};
use crate::ui_state::Tab;
use crate::viewer::Viewer;
use anyhow::{Context, Result, anyhow, ensure};
use egui::Pos2;
use nalgebra::Vector3;
use std::path::Path;
use tandem_formats::document::{DocPath, format_numbers, format_string, format_view};
use tandem_formats::edits::{STUDIO_NAME_TAKEN, add_studio, add_turntable, has_own_studio_material, set_camera};

/// What a command works with, and what it leaves for the app to do.
struct Execution<'a> {
    editing: Editing<'a>,
    viewer: &'a Viewer,
    selection: &'a Selection,
    viewport_size: [u32; 2],
    scene_path: &'a Path,
    /// The name in the scene of the command's file, if it has one.
    file_name: String,
    outcome: Outcome,
}

#[derive(Default)]
struct Outcome {
    /// Without one, the selection stays.
    selection: Option<StoredSelection>,
    message: Option<String>,
    /// They are carried out once the world has caught up.
    follow_ups: Vec<Action>,
}

impl Execution<'_> {
    fn pick(&self, point: Pos2) -> Result<Pick> {
        self.viewer.picker().at(point).context("there is no surface there")
    }

    fn surroundings(&self) -> Surroundings {
        let target = self.viewer.picker().at(Pos2::new(0.5, 0.5)).map(|pick| pick.position);
        Surroundings::new(self.editing.world, self.viewer.view(), self.viewport_size, target)
    }

    fn active_light(&self) -> Result<u32> {
        let Some(Item::Light(light)) = self.selection.active() else { return Err(anyhow!("select a light")) };
        Ok(light)
    }

    fn select(&mut self, items: Vec<StoredItem>) {
        self.outcome.selection = Some(items.into());
    }

    fn run(&mut self, command: Command) -> Result<()> {
        let Self { viewer, selection, .. } = *self;
        let world = self.editing.world;
        let view = viewer.view();
        let items = selection.outermost(world);
        match command {
            Command::Remove(path) => self.editing.remove(&path)?,
            Command::Assign(assignment) => {
                assignment.apply(self.editing.text, self.scene_path).map_err(|why| anyhow!("{assignment}: {why}"))?;
            }
            Command::SetCameraToView => {
                let is_animated = self.editing.text.get(&DocPath::of("camera").field("animation")).is_some();
                ensure!(!is_animated, "the scene's camera is animated; key it, or set a bookmark instead");
                set_camera(self.editing.text, &view).context(BROKEN_TEXT)?;
                self.outcome.follow_ups.push(Action::ResetView);
            }
            Command::SetBookmark(name) => {
                self.editing.set(&DocPath::of("bookmarks").key(&name), &format_view(&view))?;
                self.outcome.message = Some(format!("bookmark {name} is set"));
            }
            Command::FocusAt(point) => {
                let distance = (self.pick(point)?.position - view.position).dot(&view.forward);
                set_lens(&mut self.editing, viewer, "focus_distance", &format_numbers(&[distance]))?;
                self.outcome.message = (view.aperture == 0.0).then(|| "focused; open the aperture to see it".into());
            }
            Command::SetSky(_) => {
                self.editing.set(&DocPath::of("sky"), &format!("Image(file: {})", format_string(&self.file_name)))?;
            }
            Command::Add(addition) => {
                let added = self.editing.add(addition, &self.surroundings())?;
                self.select(vec![added]);
            }
            Command::Import(_) => {
                self.outcome.follow_ups.push(Command::PlaceImport(self.surroundings().into()).into());
                let added = self.editing.import(&self.file_name)?;
                self.select(vec![added]);
            }
            Command::PlaceImport(surroundings) => self.place_import(&surroundings)?,
            Command::Studio(studio) => {
                anyhow::ensure!(!has_own_studio_material(self.editing.text), STUDIO_NAME_TAKEN);
                add_studio(self.editing.text, world, &view, studio).context(BROKEN_TEXT)?;
            }
            Command::Turntable(seconds) => {
                add_turntable(self.editing.text, world, &view, world.settings.size(), seconds).context(BROKEN_TEXT)?;
                self.outcome.follow_ups.extend([Action::ResetView, Action::Rewind]);
                self.select(Vec::new());
            }
            Command::Rename(name) => {
                let item = selection.active().filter(|item| item.owner(world).is_none());
                let item = item.context("select an object; a model's part has its name from the model")?;
                self.editing.set(&item.path(world).field("name"), &format_string(&name))?;
                self.select(vec![StoredItem::like(item, item.path(world))]);
            }
            Command::Duplicate => {
                let copies = self.editing.duplicate(&items)?;
                self.select(copies);
                self.outcome.message = Some("the copy is selected, where the original is".into());
            }
            Command::Delete => {
                self.editing.delete(&items)?;
                self.select(Vec::new());
            }
            Command::Group => {
                let group = self.editing.group(&items)?;
                self.select(vec![group]);
            }
            Command::Reparent(parent) => {
                let moved = self.editing.reparent(&items, parent)?;
                self.select(moved);
            }
            Command::DropToFloor => self.drop_to_floor(&items)?,
            Command::AimLightAt(point) => self.editing.aim_light(self.active_light()?, self.pick(point)?.position)?,
            Command::PlaceHighlightAt(point) => {
                let Pick { position, reflection, .. } = self.pick(point)?;
                self.editing.place_light(self.active_light()?, position, reflection)?;
            }
            Command::KeySelection => self.editing.key_nodes(&items)?,
            Command::KeyCamera => {
                self.editing.key_camera(&view)?;
                self.outcome.follow_ups.push(Action::ResetView);
            }
            Command::RemoveKeys => {
                let owners = Vec::from_iter(items.iter().map(|item| item.path(world)));
                self.editing.remove_keys(&if owners.is_empty() { vec![DocPath::of("camera")] } else { owners })?;
            }
            Command::NewMaterial => self.editing.assign_new_material(selection)?,
            Command::AssignMaterial(name) => self.editing.assign_material(selection, &name)?,
            Command::MakeMaterialOwn => self.editing.make_material_own(selection)?,
            Command::ApplyPreset(preset) => self.editing.apply_preset(selection, &preset)?,
            Command::SetTexture(slot, choice) => self.editing.set_texture(selection, slot, &choice)?,
            Command::RemoveUnusedMaterials => {
                let count = self.editing.remove_unused_materials()?;
                self.outcome.message = Some(format!("unused materials and textures removed: {count}"));
            }
        }
        Ok(())
    }

    fn place_import(&mut self, surroundings: &Surroundings) -> Result<()> {
        let node = self.selection.active().and_then(Item::node).context("the model has not loaded")?;
        let scale = self.editing.place_import(node, surroundings)?;
        if scale != 1.0 {
            self.outcome.message = Some(format!("the model seems to be in other units, so it is scaled by {scale}"));
        }
        if surroundings.is_empty() {
            self.outcome.follow_ups.push(Action::FrameSelection);
        }
        Ok(())
    }

    fn drop_to_floor(&mut self, items: &[Item]) -> Result<()> {
        let picker = self.viewer.picker();
        let heights =
            Vec::from_iter(items.iter().filter_map(|&item| Some((item, picker.height_above_floor(item.node()?)?))));
        ensure!(!heights.is_empty(), "select an object to drop");
        for (item, height) in heights {
            let start = placements(&self.editing, self.viewer, &[item])?;
            self.editing.transform(&start, Delta::Move(-height * Vector3::y()))?;
        }
        Ok(())
    }
}

impl App<'_> {
    pub(super) fn run_command(&mut self, command: Command) -> ActionResult {
        let is_second_half = matches!(command, Command::PlaceImport(_));
        if let (true, Some(error)) = (is_second_half, self.editor.error.clone()) {
            self.editor.document.undo();
            return Err(anyhow!(error));
        }
        if !is_second_half {
            self.editor.document.end_gesture();
        }
        let time = match &command {
            Command::KeySelection | Command::KeyCamera | Command::RemoveKeys => self.pause_for_keys(),
            _ => self.viewer.as_ref().map_or(0.0, |viewer| viewer.frame_controller.playhead()),
        };
        let file_name = match &command {
            Command::Import(file) | Command::SetSky(file) => self.editor.document.name_for(file)?,
            _ => String::new(),
        };
        self.prepare_panels_for(&command);

        // With an error, the displayed world is not that of the text, and only what needs no world can repair it.
        let can_repair = matches!(command, Command::Remove(_) | Command::Assign(_) | Command::SetSky(_));
        let is_editable = self.editor.is_editable() && (can_repair || self.editor.error.is_none());
        let viewer = self.viewer.as_ref().filter(|_| is_editable).context(NOT_LOADED)?;
        let world = &viewer.frame_controller.world;
        let scene_path = self.editor.document.path.clone();
        let bookmark = if let Command::SetBookmark(name) = &command { Some(name.clone()) } else { None };
        let outcome = self.editor.document.edit_whole(|text| {
            let mut execution = Execution {
                editing: Editing { text, world, time },
                viewer,
                selection: &self.selection,
                viewport_size: self.viewport_size,
                scene_path: &scene_path,
                file_name,
                outcome: Outcome::default(),
            };
            execution.run(command).map(|()| execution.outcome)
        })?;

        self.drag_start = None;
        self.pending_selection = Some(outcome.selection.unwrap_or_else(|| self.selection.store(world)));
        if !matches!(outcome.follow_ups.first(), Some(Action::Command(_))) {
            self.editor.document.end_gesture();
        }
        for action in outcome.follow_ups.into_iter().rev() {
            self.queue.push_front(action);
        }
        if let (Some(name), Some(viewer)) = (bookmark, &mut self.viewer)
            && viewer.camera_controller.is_free()
        {
            viewer.camera_controller.bookmark = Some(name);
        }
        Ok(outcome.message)
    }

    fn prepare_panels_for(&mut self, command: &Command) {
        match command {
            Command::Add(_) | Command::Import(_) => self.ui_state.tab = Tab::Object,
            Command::FocusAt(_) | Command::AimLightAt(_) | Command::PlaceHighlightAt(_) => {
                self.ui_state.click_mode = ClickMode::Select;
            }
            _ => {}
        }
    }
}
