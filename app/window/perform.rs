//! Does what the user has asked for.

use super::actions::{Action, Question, Selection, Switch};
use super::app::App;
use super::dialog::Dialog;
use super::editor::{Editor, Origin};
use super::screen::Screen;
use super::screenshot::{self, Poster, Sitting};
use super::views::Sight;
use crate::flags::Setup;
use crate::{import, output};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use tandem_renderer::DeviceChoice;
use tandem_world::View;
use tandem_world::document::{self, Place};

/// What there is to tell the user.
type Outcome = Result<Option<String>>;

fn choice_of(names: &[String]) -> Result<DeviceChoice> {
    names.join(",").parse().ok().context("one device has to stay on")
}

impl App<'_> {
    pub fn perform(&mut self, action: Action, screen: &mut Screen) {
        if let Some(outcome) = self.arrange(action, screen).transpose() {
            self.announce(outcome);
        }
    }

    /// What needs no scene is done here.
    fn arrange(&mut self, action: Action, screen: &mut Screen) -> Outcome {
        let layout = &mut self.layout;
        match action {
            Action::Toggle(switch) => *layout.switch(switch) ^= true,
            Action::Show(sight) => layout.sight = if layout.sight == sight { Sight::Picture } else { sight },
            Action::Zoom(step) => screen.scale = (screen.scale + step).clamp(0.5, 4.0),
            Action::Select(selection) => self.selection = selection,
            Action::Escape if *layout.switch(Switch::Help) => *layout.switch(Switch::Help) = false,
            Action::Escape if *layout.switch(Switch::Focusing) => *layout.switch(Switch::Focusing) = false,
            Action::Escape if self.selection.is_some() => self.selection = None,
            Action::Escape | Action::Quit => self.is_quitting = true,
            Action::Ask(_) if self.dialog.is_some() => {}
            Action::Ask(question) => self.dialog = Some(Dialog::open(question, &self.editor.document.path)?),
            Action::Open(origin) => self.open(origin)?,
            Action::Undo | Action::Redo => {
                self.editor.document.step(matches!(action, Action::Undo));
                self.editor.refresh();
            }
            Action::Revert => {
                self.editor.document.revert();
                self.editor.refresh();
            }
            Action::Save => return self.save(None),
            Action::Set(place, value) => self.set(&place, &value)?,
            _ => return self.stage_action(action, screen.size),
        }
        Ok(None)
    }

    fn stage_action(&mut self, action: Action, size: [u32; 2]) -> Outcome {
        let Some(stage) = &mut self.stage else { return Ok(None) };
        let (view, world, camera) = (stage.view(), &stage.director.world, Place::of("camera"));
        let has_keys = document::get(self.editor.document.text(), &camera.field("animation")).is_some();
        match action {
            Action::Home => self.jump_to(None),
            Action::Inside => {
                let inside = world.view_from_inside();
                self.jump_to(Some(inside));
            }
            Action::Frame => {
                let node = if let Some(Selection::Node(node, _)) = self.selection { Some(node) } else { None };
                let bounds = Some(world.bounds_of(node))
                    .filter(|bounds| !bounds.is_empty())
                    .unwrap_or_else(|| world.bounds_of(None));
                self.jump_to(Some(view.showing(bounds, size)));
            }
            Action::GoTo(name) => {
                let found = world.bookmarks().find(|(own, _)| *own == name).map(|(_, view)| view);
                self.jump_to(Some(found.with_context(|| format!("there is no bookmark {name}; Ctrl+{name} sets it"))?));
            }
            Action::Bookmark(name) => {
                self.set(&Place::of("bookmarks").key(&name), &view.to_ron())?;
                return Ok(Some(format!("bookmark {name} is set")));
            }
            Action::KeepView => {
                ensure!(!has_keys, "the scene's camera is animated; set a bookmark instead");
                self.keep_view(view)?;
            }
            Action::SetLens(field, value) => self.set_lens(view, field, value)?,
            Action::FocusAt(point) => {
                *self.layout.switch(Switch::Focusing) = false;
                let (_, place, _) = stage.pick(point).context("there is nothing there to focus on")?;
                self.set_lens(view, "focus_distance", (place - view.position).dot(&view.forward))?;
                return Ok((view.aperture == 0.0).then(|| "focused; open the aperture to see it".into()));
            }
            Action::SelectAt(point) => {
                self.selection =
                    stage.pick(point).map(|(hit, _, material)| Selection::Node(hit.instance, Some(material)))
            }
            Action::PlayOrPause => stage.director.pause_or_play(),
            Action::Rewind => {
                stage.director.rewind();
                stage.director.cut();
            }
            Action::ToggleDevice(name) => {
                let is_wanted = |known: &&String| stage.devices.contains(known) != (**known == name);
                self.editor
                    .switch_devices(choice_of(&Vec::from_iter(self.known_devices.iter().filter(is_wanted).cloned()))?);
            }
            Action::Screenshot => return screenshot::save(&self.picture, size, &view).map(Some),
            Action::Poster if let Some(poster) = &self.poster => poster.stop.request(),
            Action::Poster => {
                let setup = Setup {
                    size: Some(size.map(|side| side * self.layout.poster_zoom)),
                    ..self.editor.setup().clone()
                };
                let sitting = Sitting {
                    setup,
                    devices: choice_of(&stage.devices)?,
                    view,
                    time: world.time(),
                    spp: self.layout.poster_spp,
                };
                self.poster = Some(Poster::start(&self.editor.document, sitting)?);
            }
            _ => {}
        }
        Ok(None)
    }

    fn jump_to(&mut self, view: Option<View>) {
        if let Some(stage) = self.stage.as_mut().filter(|stage| stage.pilot.view() != view) {
            stage.pilot.jump_to(view);
            stage.director.cut();
        }
    }

    fn set(&mut self, place: &Place, value: &str) -> Result<()> {
        ensure!(self.editor.is_editable(), "the scene cannot be edited until its file loads");
        self.editor.refresh();
        self.editor.document.set(place, value)
    }

    /// Field by field if there is a camera already, which keeps the comments in it.
    fn keep_view(&mut self, view: View) -> Result<()> {
        let (camera, new) = (Place::of("camera"), view.to_ron());
        if document::get(self.editor.document.text(), &camera).is_none() {
            return self.set(&camera, &new);
        }
        for field in ["position", "look_at", "up", "fov", "aperture"] {
            self.set(&camera.field(field), document::get(&new, &Place::of(field)).unwrap_or_default())?;
        }
        self.set(&camera.field("focus_distance"), &document::numbers(&[view.focus_distance]))
    }

    fn set_lens(&mut self, view: View, field: &'static str, value: f64) -> Result<()> {
        if document::get(self.editor.document.text(), &Place::of("camera")).is_none() {
            self.keep_view(view)?;
        }
        self.set(&Place::of("camera").field(field), &document::numbers(&[value]))
    }

    fn open(&mut self, origin: Origin) -> Result<()> {
        self.editor.document.keep_draft(true).map_or(Ok(()), |why| Err(anyhow::anyhow!(why)))?;
        let setup = Setup { camera: None, ..self.flags.setup.clone() };
        (self.editor, self.selection) = (Editor::new(origin, setup, 0.0, self.stage.is_none()), None);
        Ok(())
    }

    fn save(&mut self, file: Option<PathBuf>) -> Outcome {
        ensure!(self.editor.is_editable() && self.editor.error.is_none(), "a scene that does not load is not saved");
        let file = self.editor.document.save(file)?;
        self.editor.refresh();
        Ok(Some(format!("saved {}", output::resolve(&file).display())))
    }

    pub fn answer(&mut self, question: Question, mut file: PathBuf) -> Outcome {
        let scene = output::resolve(&self.editor.document.path);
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
                let (own, folder) = (scene.parent().unwrap_or(&scene), output::resolve(&file));
                let is_beside = folder.parent() == Some(own) || !self.editor.has_files();
                ensure!(is_beside, "the scene names its files from {}, so it has to be saved there", own.display());
                return self.save(Some(file));
            }
        }
        self.editor.document.end_gesture();
        Ok(None)
    }
}
