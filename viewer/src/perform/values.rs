//! The edits that a drag repeats.

use crate::actions::ValueEdit;
use crate::app::App;
use crate::edits::{BROKEN_TEXT, Editing, Placements};
use crate::selection::Item;
use crate::viewer::Viewer;
use anyhow::{Context, Result, ensure};
use nalgebra::Vector3;
use tandem_formats::document::DocPath;
use tandem_formats::edits::match_background_to_ground;

pub(super) const NOT_LOADED: &str = "the scene cannot be edited until its file loads";

pub(super) fn placements(editing: &Editing, viewer: &Viewer, items: &[Item]) -> Result<Placements> {
    let bounds = viewer.bounds_of(items);
    let centre = if bounds.is_empty() { Vector3::zeros() } else { Vector3::from(bounds.centre()).cast() };
    let bottom = if bounds.is_empty() { 0.0 } else { bounds.min[1].into() };
    editing.placements(items, centre, Vector3::new(centre.x, bottom, centre.z))
}

/// Sets a lens field of the active bookmark, or else of the scene's camera.
pub(super) fn set_lens(editing: &mut Editing, viewer: &Viewer, field: &'static str, value: &str) -> Result<()> {
    let Some(name) = &viewer.camera_controller.bookmark else {
        // Keys hold these two in their other forms.
        let keyed_form = [("focal_length", "fov"), ("f_stop", "aperture")].into_iter().find(|&(own, _)| own == field);
        let camera = editing.text.get(&DocPath::of("camera"));
        if let Some((_, other)) = keyed_form {
            ensure!(
                !camera.is_some_and(|camera| camera.is_keyed(other)),
                "the camera's keys set its `{other}`; edit that"
            );
        }
        return editing.set_or_key(&DocPath::of("camera"), field, value);
    };
    let bookmark = DocPath::of("bookmarks").key(name);
    let is_in_text = editing.text.get(&bookmark).is_some();
    ensure!(is_in_text, "{name} is a model's camera; to change its lens, first make this view the camera");
    editing.set(&bookmark.field(field), value)
}

impl App<'_> {
    /// In seconds.
    pub fn timeline_length(&self) -> f64 {
        let animation = self.viewer.as_ref().map_or(0.0, |viewer| viewer.frame_controller.animation_length);
        animation.max(self.ui_state.min_timeline_length)
    }

    /// Pauses on a frame of the timeline, and returns its time.
    pub(super) fn pause_for_keys(&mut self) -> f64 {
        let length = self.timeline_length();
        let Some(Viewer { frame_controller: controller, .. }) = &mut self.viewer else { return 0.0 };
        let mut time = controller.playhead();
        if !controller.is_paused_or_ended() || time > length {
            let fps = controller.world.settings.fps();
            time = (time % length * fps).round() / fps;
        }
        controller.seek(time);
        time
    }

    /// Whether an edit of the selection or the camera may make a key.
    fn has_keys(&self, edit: &ValueEdit) -> bool {
        let Some(viewer) = &self.viewer else { return false };
        let is_animated = |owner: DocPath| self.editor.document.text().get(&owner.field("animation")).is_some();
        match edit {
            ValueEdit::SetOrKey(owner, ..) => is_animated(owner.clone()),
            ValueEdit::SetLens(..) => is_animated(DocPath::of("camera")),
            ValueEdit::Transform(_) => {
                self.selection.items().iter().any(|item| is_animated(item.path(&viewer.frame_controller.world)))
            }
            ValueEdit::Set(..) | ValueEdit::MatchBackground => false,
        }
    }

    pub(super) fn edit_value(&mut self, edit: ValueEdit) -> Result<()> {
        let time = if self.has_keys(&edit) { self.pause_for_keys() } else { 0.0 };
        let viewer = self.viewer.as_ref().filter(|_| self.editor.is_editable()).context(NOT_LOADED)?;
        let world = &viewer.frame_controller.world;
        self.editor.document.edit(|text| {
            let mut editing = Editing { text, world, time };
            match edit {
                ValueEdit::Set(path, value) => editing.set(&path, &value),
                ValueEdit::SetOrKey(owner, field, value) => editing.set_or_key(&owner, field, &value),
                ValueEdit::SetLens(field, value) => set_lens(&mut editing, viewer, field, &value),
                ValueEdit::MatchBackground => match_background_to_ground(editing.text).context(BROKEN_TEXT),
                ValueEdit::Transform(delta) => {
                    let start = self
                        .drag_start
                        .take()
                        .map_or_else(|| placements(&editing, viewer, &self.selection.outermost(world)), Ok)?;
                    editing.transform(self.drag_start.insert(start), delta)
                }
            }
        })
    }
}
