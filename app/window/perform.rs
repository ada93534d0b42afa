//! Does what the user has asked for.

use super::actions::{Action, Question, Selection, Switch};
use super::app::App;
use super::dialog::Dialog;
use super::editor::{Document, Editor, Origin};
use super::screen::Screen;
use super::screenshot::{self, Poster, PosterOrder};
use super::views::Sight;
use crate::flags::{Flags, Setup};
use crate::import;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::path::PathBuf;
use tandem_renderer::DeviceChoice;
use tandem_world::View;
use tandem_world::document::{self, Place};

/// What there is to tell the user.
type Outcome = Result<Option<String>>;

/// Those of this machine, and the addresses of the others.
fn choice_of(names: &[String], flags: &Flags) -> Result<(DeviceChoice, Vec<String>)> {
    let (remote, own): (Vec<_>, Vec<_>) =
        names.iter().cloned().partition(|name| flags.setup.remotes.addresses.contains(name));
    let own = if own.is_empty() && !remote.is_empty() { "none".into() } else { own.join(",") };
    Ok((own.parse().ok().context("one device has to stay on")?, remote))
}

impl App<'_> {
    pub fn perform(&mut self, action: Action, screen: &mut Screen) {
        if let Some(outcome) = self.try_to_perform(action, screen).transpose() {
            self.announce(outcome);
        }
    }

    fn try_to_perform(&mut self, action: Action, screen: &mut Screen) -> Outcome {
        let (layout, size) = (&mut self.layout, screen.picture_size());
        match (action, &mut self.viewer) {
            (Action::Toggle(switch), _) => *layout.switch(switch) ^= true,
            (Action::Show(sight), _) => layout.sight = if layout.sight == sight { Sight::Picture } else { sight },
            (Action::Zoom(step), _) => screen.scale = (screen.scale + step).clamp(0.5, 4.0),
            (Action::Select(selection), _) => self.selection = selection,
            (Action::Escape, _) if *layout.switch(Switch::Help) => *layout.switch(Switch::Help) = false,
            (Action::Escape, _) if *layout.switch(Switch::Focusing) => *layout.switch(Switch::Focusing) = false,
            (Action::Escape, _) if self.selection.is_some() => self.selection = None,
            (Action::Escape, _) if !self.flags.no_panels => {}
            (Action::Escape | Action::Quit, _) => {
                self.put_away()?;
                self.is_quitting = true;
            }
            (Action::Ask(_), _) if self.dialog.is_some() => {}
            (Action::Ask(question), _) => self.dialog = Some(Dialog::open(question, &self.editor.document.path)?),
            (Action::Open(origin), _) => self.open(origin)?,
            (Action::Undo, _) => self.edit().step(true),
            (Action::Redo, _) => self.edit().step(false),
            (Action::Revert, _) => self.edit().revert(),
            (Action::Save, _) => return self.save(None),
            (Action::Set(place, value), _) => self.set(&place, &value)?,
            (Action::Remove(place), _) => {
                self.selection = None;
                self.edit().remove(&place)?;
            }
            (_, None) => {}
            (Action::Home, _) => self.jump_to(None, None),
            (Action::Inside, Some(viewer)) => {
                let inside = viewer.director.world.view_from_inside();
                self.jump_to(Some(inside), None);
            }
            (Action::Frame, Some(viewer)) => {
                let node = if let Some(Selection::Node(node, _)) = self.selection { Some(node) } else { None };
                let bounds = Some(viewer.director.world.bounds_of(node)).filter(|bounds| !bounds.is_empty());
                let view = viewer.view().showing(bounds.unwrap_or_else(|| viewer.director.world.bounds_of(None)), size);
                self.jump_to(Some(view), None);
            }
            (Action::GoTo(name), Some(viewer)) => {
                ensure!(
                    viewer.director.world.bookmark(&name).is_some(),
                    "there is no bookmark {name}; Ctrl+{name} sets it"
                );
                self.jump_to(None, Some(name));
            }
            (Action::Bookmark(name), Some(viewer)) => {
                let view = viewer.view();
                self.set(&Place::of("bookmarks").key(&name), &view.to_ron())?;
                if let Some(viewer) = self.viewer.as_mut().filter(|viewer| viewer.pilot.is_free()) {
                    viewer.pilot.bookmark = Some(name.clone());
                }
                return Ok(Some(format!("bookmark {name} is set")));
            }
            (Action::KeepView, Some(viewer)) => {
                let view = viewer.view();
                self.keep_view(view)?;
                self.jump_to(Some(view), None);
            }
            (Action::SetLens(field, value), _) => self.set_lens(field, value)?,
            (Action::FocusAt(point), Some(viewer)) => {
                *layout.switch(Switch::Focusing) = false;
                let (view, (_, place, _)) =
                    (viewer.view(), viewer.pick(point).context("there is nothing there to focus on")?);
                self.set_lens("focus_distance", (place - view.position).dot(&view.forward))?;
                return Ok((view.aperture == 0.0).then(|| "focused; open the aperture to see it".into()));
            }
            (Action::SelectAt(point), Some(viewer)) => {
                self.selection =
                    viewer.pick(point).map(|(hit, _, material)| Selection::Node(hit.instance, Some(material)))
            }
            (Action::PlayOrPause, Some(viewer)) => viewer.director.pause_or_play(),
            (Action::Rewind, Some(viewer)) => {
                viewer.director.rewind();
                viewer.director.cut();
            }
            (Action::ToggleDevice(name), Some(viewer)) => {
                let is_wanted = |known: &&String| viewer.devices.contains(known) != (**known == name);
                let wanted = Vec::from_iter(self.known_devices.iter().filter(is_wanted).cloned());
                let (own, remote) = choice_of(&wanted, self.flags)?;
                self.editor.switch_devices(own, remote);
            }
            (Action::Screenshot, Some(viewer)) => {
                return screenshot::save(&self.picture, size, &viewer.view()).map(Some);
            }
            (Action::Poster, _) if let Some(poster) = &self.poster => poster.stop.request(),
            (Action::Poster, Some(viewer)) => {
                let size = Some(size.map(|side| side * layout.poster_zoom));
                let order = PosterOrder {
                    setup: Setup { size, ..self.editor.setup().clone() },
                    devices: choice_of(&viewer.devices, self.flags)?.0,
                    view: viewer.view(),
                    time: viewer.director.world.time(),
                    spp: layout.poster_spp,
                    memory_in_use: viewer.director.world.memory_budget().used(),
                };
                self.poster = Some(Poster::start(&self.editor.document, order)?);
            }
        }
        Ok(None)
    }

    fn edit(&mut self) -> &mut Document {
        self.editor.refresh();
        &mut self.editor.document
    }

    /// Before the document is closed. If its edits cannot be kept, it fails once.
    fn put_away(&mut self) -> Result<()> {
        let kept = self.editor.document.keep_draft(true);
        if std::mem::replace(&mut self.is_warned, kept.is_err()) {
            return Ok(());
        }
        kept.map_err(|error| anyhow!("{error:#}; save them, or do this again to go on"))
    }

    fn jump_to(&mut self, view: Option<View>, bookmark: Option<String>) {
        let Some(viewer) = &mut self.viewer else { return };
        let before = viewer.view();
        viewer.pilot.jump_to(view, bookmark);
        if viewer.view() != before {
            viewer.director.cut();
        }
    }

    fn set(&mut self, place: &Place, value: &str) -> Result<()> {
        ensure!(self.editor.is_editable(), "the scene cannot be edited until its file loads");
        self.edit().set(place, value)
    }

    /// Field by field if there is a camera already, which keeps the comments in it.
    fn keep_view(&mut self, view: View) -> Result<()> {
        let (camera, new) = (Place::of("camera"), view.to_ron());
        let has_keys = document::get(self.editor.document.text(), &camera.field("animation")).is_some();
        ensure!(!has_keys, "the scene's camera is animated; set a bookmark instead");
        if document::get(self.editor.document.text(), &camera).is_none() {
            return self.set(&camera, &new);
        }
        for field in ["position", "look_at", "up", "fov", "aperture"] {
            self.set(&camera.field(field), document::get(&new, &Place::of(field)).unwrap_or_default())?;
        }
        self.set(&camera.field("focus_distance"), &document::numbers(&[view.focus_distance]))
    }

    /// Of the bookmark that the view is at, or else of the scene's camera.
    fn set_lens(&mut self, field: &'static str, value: f64) -> Result<()> {
        let bookmark = self.viewer.as_ref().and_then(|viewer| viewer.pilot.bookmark.as_ref());
        let camera = bookmark.map_or(Place::of("camera"), |name| Place::of("bookmarks").key(name));
        let written = document::get(self.editor.document.text(), &camera);
        if let (Some(name), None) = (bookmark, written) {
            bail!("{name} is a model's camera; to change its lens, first make this view the camera");
        }
        let is_keyed = written.is_some_and(|written| document::is_keyed(written, field));
        ensure!(!is_keyed, "the camera's keys set its `{field}`; set a bookmark, and edit that");
        self.set(&camera.field(field), &document::numbers(&[value]))
    }

    fn open(&mut self, origin: Origin) -> Result<()> {
        self.put_away()?;
        let setup = Setup { camera: None, ..self.editor.setup().clone() };
        let editor = Editor::new(origin, setup, 0.0, self.viewer.is_none());
        if self.viewer.is_some() {
            self.opening = Some(editor);
        } else {
            self.editor = editor;
        }
        Ok(())
    }

    fn save(&mut self, file: Option<PathBuf>) -> Outcome {
        ensure!(self.editor.is_editable() && self.editor.error.is_none(), "a scene that does not load is not saved");
        let file = self.editor.save(file)?;
        self.editor.refresh();
        Ok(Some(format!("saved {}", tandem_output::resolve(&file).display())))
    }

    pub fn answer(&mut self, question: Question, mut file: PathBuf) -> Outcome {
        let scene = tandem_output::resolve(&self.editor.document.path);
        match question {
            Question::Open => self.open(Origin::of(file))?,
            Question::Sky => self.set(
                &Place::of("sky"),
                &format!("Image(file: {})", document::string(&import::name_from(&scene, &file)?)),
            )?,
            Question::SaveAs => {
                if !matches!(Origin::of(file.clone()), Origin::Scene(_)) {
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
