//! Carries out the user's actions.

use crate::actions::{Action, DialogKind, Selection, UiToggle};
use crate::app::App;
use crate::debug_views::ViewMode;
use crate::dialog::Dialog;
use crate::editor::{DocumentOrigin, Editor};
use crate::options::{Options, Setup};
use crate::screen::Screen;
use crate::screenshot::{self, BackgroundRender, BackgroundRenderOptions};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::path::PathBuf;
use tandem_formats::document::{self, DocPath, SceneText};
use tandem_output::relative_path;
use tandem_renderer::DeviceChoice;
use tandem_world::View;

/// A message to show to the user, if there is one.
type ActionResult = Result<Option<String>>;

/// Splits device names into a choice of local devices and the addresses of remote ones.
fn device_choice(names: &[String], options: &Options) -> Result<(DeviceChoice, Vec<String>)> {
    let (remote, local): (Vec<_>, Vec<_>) =
        names.iter().cloned().partition(|name| options.setup.remotes.contains(name));
    let local = if local.is_empty() && !remote.is_empty() { "none".into() } else { local.join(",") };
    Ok((local.parse().ok().context("one device has to stay on")?, remote))
}

impl App<'_> {
    pub fn perform(&mut self, action: Action, screen: &mut Screen) {
        if let Some(message) = self.try_perform(action, screen).transpose() {
            self.announce(message);
        }
    }

    fn try_perform(&mut self, action: Action, screen: &mut Screen) -> ActionResult {
        let ui_state = &mut self.ui_state;
        let size = screen.viewport_size();
        match (action, &mut self.viewer) {
            (Action::Toggle(toggle), _) => *ui_state.toggle_mut(toggle) ^= true,
            (Action::ToggleViewMode(view_mode), _) => {
                ui_state.view_mode = if ui_state.view_mode == view_mode { ViewMode::Beauty } else { view_mode }
            }
            (Action::ScaleUi(step), _) => screen.scale = (screen.scale + step).clamp(0.5, 4.0),
            (Action::Select(selection), _) => self.selection = selection,
            (Action::Escape, _) if *ui_state.toggle_mut(UiToggle::Help) => *ui_state.toggle_mut(UiToggle::Help) = false,
            (Action::Escape, _) if *ui_state.toggle_mut(UiToggle::ClickToFocus) => {
                *ui_state.toggle_mut(UiToggle::ClickToFocus) = false
            }
            (Action::Escape, _) if self.selection.is_some() => self.selection = None,
            (Action::Escape, _) if self.options.has_panels => {}
            (Action::Escape | Action::Quit, _) => {
                self.prepare_to_close()?;
                self.is_quitting = true;
            }
            (Action::ShowDialog(_), _) if self.dialog.is_some() => {}
            (Action::ShowDialog(kind), _) => self.dialog = Some(Dialog::open(kind, &self.editor.document.path)?),
            (Action::Open(origin), _) => self.open(origin)?,
            (Action::Undo, _) => self.editor.document.undo(),
            (Action::Redo, _) => self.editor.document.redo(),
            (Action::Revert, _) => self.editor.document.revert(),
            (Action::Save, _) => return self.save(None),
            (Action::Set(path, value), _) => self.set(&path, &value)?,
            (Action::Remove(path), _) => {
                // Removing a light renumbers the others.
                self.selection.take_if(|selection| matches!(selection, Selection::Light(_)));
                self.editor.document.remove(&path)?;
            }
            (_, None) => {}
            (Action::ResetView, _) => self.jump_to(None, None),
            (Action::GoInside, Some(viewer)) => {
                let inside = viewer.frame_controller.world.view_from_inside();
                self.jump_to(Some(inside), None);
            }
            (Action::FrameSelection, Some(viewer)) => {
                let node = if let Some(Selection::Node(node, _)) = self.selection { Some(node) } else { None };
                let bounds = Some(viewer.frame_controller.world.bounds_of(node)).filter(|bounds| !bounds.is_empty());
                let view = viewer
                    .view()
                    .moved_to_fit(bounds.unwrap_or_else(|| viewer.frame_controller.world.bounds_of(None)), size);
                self.jump_to(Some(view), None);
            }
            (Action::GoToBookmark(name), Some(viewer)) => {
                ensure!(
                    viewer.frame_controller.world.bookmark(&name).is_some(),
                    "there is no bookmark {name}; Ctrl+{name} sets it"
                );
                self.jump_to(None, Some(name));
            }
            (Action::SetBookmark(name), Some(viewer)) => {
                let view = viewer.view();
                self.set(&DocPath::of("bookmarks").key(&name), &document::format_view(&view))?;
                if let Some(viewer) = self.viewer.as_mut().filter(|viewer| viewer.camera_controller.is_free()) {
                    viewer.camera_controller.bookmark = Some(name.clone());
                }
                return Ok(Some(format!("bookmark {name} is set")));
            }
            (Action::SetCameraToView, Some(viewer)) => {
                let view = viewer.view();
                self.set_camera_to_view(view)?;
                self.jump_to(Some(view), None);
            }
            (Action::SetLens(field, value), _) => self.set_lens(field, &value)?,
            (Action::FocusAt(point), Some(viewer)) => {
                *ui_state.toggle_mut(UiToggle::ClickToFocus) = false;
                let view = viewer.view();
                let (_, position, _) = viewer.pick(point).context("there is nothing there to focus on")?;
                let distance = (position - view.position).dot(&view.forward);
                self.set_lens("focus_distance", &document::format_numbers(&[distance]))?;
                return Ok((view.aperture == 0.0).then(|| "focused; open the aperture to see it".into()));
            }
            (Action::SelectAt(point), Some(viewer)) => {
                self.selection =
                    viewer.pick(point).map(|(hit, _, material)| Selection::Node(hit.instance, Some(material)))
            }
            (Action::PlayOrPause, Some(viewer)) => viewer.frame_controller.pause_or_play(),
            (Action::Rewind, Some(viewer)) => {
                viewer.frame_controller.rewind();
                viewer.frame_controller.cut();
            }
            (Action::ToggleDevice(name), Some(viewer)) => {
                let is_enabled = |known: &&String| viewer.device_names.contains(known) != (**known == name);
                let enabled = Vec::from_iter(self.known_devices.iter().filter(is_enabled).cloned());
                let (local, remote) = device_choice(&enabled, self.options)?;
                self.editor.switch_devices(local, remote);
            }
            (Action::Screenshot, Some(viewer)) => {
                return screenshot::save(&self.image, size, &viewer.view()).map(Some);
            }
            (Action::BackgroundRender, _) if let Some(render) = &self.background_render => render.stop(),
            (Action::BackgroundRender, Some(viewer)) => {
                let mut setup = self.editor.setup().clone();
                setup.settings.size = Some(size.map(|side| side * ui_state.background_render_scale));
                let options = BackgroundRenderOptions {
                    setup,
                    devices: device_choice(&viewer.device_names, self.options)?.0,
                    view: viewer.view(),
                    time: viewer.frame_controller.world.time(),
                    spp: ui_state.background_render_spp,
                    memory_in_use: viewer.frame_controller.world.memory_budget().used(),
                };
                self.background_render = Some(BackgroundRender::start(&self.editor.document, options)?);
            }
        }
        Ok(None)
    }

    /// Writes the draft before the document is closed. If that fails, the first attempt is an error and the second goes
    /// ahead.
    fn prepare_to_close(&mut self) -> Result<()> {
        let result = self.editor.document.flush_draft();
        if std::mem::replace(&mut self.has_warned_of_lost_edits, result.is_err()) {
            return Ok(());
        }
        result.map_err(|error| anyhow!("{error:#}; save them, or do this again to go on"))
    }

    fn jump_to(&mut self, view: Option<View>, bookmark: Option<String>) {
        let Some(viewer) = &mut self.viewer else { return };
        let before = viewer.view();
        viewer.camera_controller.jump_to(view, bookmark);
        if viewer.view() != before {
            viewer.frame_controller.cut();
        }
    }

    fn set(&mut self, path: &DocPath, value: &str) -> Result<()> {
        ensure!(self.editor.is_editable(), "the scene cannot be edited until its file loads");
        self.editor.document.set(path, value)
    }

    /// Writes the view into the scene's camera. An existing camera is edited field by field, which preserves its
    /// comments.
    fn set_camera_to_view(&mut self, view: View) -> Result<()> {
        let camera = DocPath::of("camera");
        let view_text = document::format_view(&view);
        let Some(existing) = self.editor.document.text().get(&camera) else { return self.set(&camera, &view_text) };
        ensure!(existing.field("animation").is_none(), "the scene's camera is animated; set a bookmark instead");
        let view_text = SceneText::new(view_text);
        for field in ["focal_length", "f_stop", "projection", "height", "shift", "near"] {
            if view_text.get(&DocPath::of(field)).is_none() {
                self.remove_if_present(&camera.field(field))?;
            }
        }
        for field in ["position", "look_at", "up", "fov", "aperture", "projection", "height", "shift", "near"] {
            if let Some(value) = view_text.get(&DocPath::of(field)) {
                self.set(&camera.field(field), value.text())?;
            }
        }
        self.set(&camera.field("focus_distance"), &document::format_numbers(&[view.focus_distance]))
    }

    /// Sets a lens field of the active bookmark, or else of the scene's camera.
    fn set_lens(&mut self, field: &'static str, value: &str) -> Result<()> {
        let bookmark = self.viewer.as_ref().and_then(|viewer| viewer.camera_controller.bookmark.as_ref());
        let camera = bookmark.map_or(DocPath::of("camera"), |name| DocPath::of("bookmarks").key(name));
        let existing = self.editor.document.text().get(&camera);
        if let (Some(name), None) = (bookmark, existing) {
            bail!("{name} is a model's camera; to change its lens, first make this view the camera");
        }
        let is_keyed = existing.is_some_and(|existing| existing.is_keyed(field));
        ensure!(!is_keyed, "the camera's keys set its `{field}`; set a bookmark, and edit that");
        // Each pair gives one thing in two ways, and a camera may have only one of them.
        for pair in [["fov", "focal_length"], ["aperture", "f_stop"]].iter().filter(|pair| pair.contains(&field)) {
            for other in pair.iter().filter(|&&other| other != field) {
                self.remove_if_present(&camera.field(other))?;
            }
        }
        self.set(&camera.field(field), value)
    }

    fn remove_if_present(&mut self, path: &DocPath) -> Result<()> {
        if self.editor.document.text().get(path).is_some() { self.editor.document.remove(path) } else { Ok(()) }
    }

    fn open(&mut self, origin: DocumentOrigin) -> Result<()> {
        self.prepare_to_close()?;
        let setup = Setup { camera: None, ..self.editor.setup().clone() };
        let editor = Editor::new(origin, setup, self.editor.server_watcher.clone(), 0.0, self.viewer.is_none());
        if self.viewer.is_some() {
            self.pending_editor = Some(editor);
        } else {
            self.editor = editor;
        }
        Ok(())
    }

    fn save(&mut self, file: Option<PathBuf>) -> ActionResult {
        ensure!(self.editor.is_editable() && self.editor.error.is_none(), "a scene that does not load is not saved");
        let file = self.editor.save(file)?;
        self.editor.request_reload();
        Ok(Some(format!("saved {}", tandem_output::resolve(&file).display())))
    }

    pub fn on_file_chosen(&mut self, kind: DialogKind, mut file: PathBuf) -> ActionResult {
        let scene = tandem_output::resolve(&self.editor.document.path);
        match kind {
            DialogKind::Open => self.open(DocumentOrigin::from_path(file))?,
            DialogKind::Sky => self.set(
                &DocPath::of("sky"),
                &format!("Image(file: {})", document::format_string(&relative_path(&scene, &file)?)),
            )?,
            DialogKind::SaveAs => {
                if !matches!(DocumentOrigin::from_path(file.clone()), DocumentOrigin::Scene(_)) {
                    file.add_extension("ron");
                    ensure!(!file.exists(), "{} is there already", file.display());
                }
                return self.save(Some(file));
            }
        }
        self.editor.document.end_gesture();
        Ok(None)
    }
}
