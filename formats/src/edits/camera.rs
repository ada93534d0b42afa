//! Writes a view into a scene's camera.

use super::set_exclusive;
use crate::document::{DocPath, SceneText, format_numbers, format_view};
use tandem_world::View;

/// An existing camera is edited field by field, which keeps its comments. `None` if the text is malformed.
pub fn set_camera(text: &mut SceneText, view: &View) -> Option<()> {
    let camera = DocPath::of("camera");
    if text.get(&camera).is_none() {
        return text.set(&camera, &format_view(view));
    }
    let new = SceneText::new(format_view(view));
    for field in ["position", "look_at", "up", "fov", "aperture", "projection", "height", "shift", "near", "far"] {
        match new.get(&DocPath::of(field)) {
            Some(value) => set_exclusive(text, &camera.field(field), value.text())?,
            None => text.remove_if_present(&camera.field(field))?,
        }
    }
    text.set(&camera.field("focus_distance"), &format_numbers(&[view.focus_distance]))
}
