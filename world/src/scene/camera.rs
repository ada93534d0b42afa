//! A world's active camera and its bookmarks.

use super::World;
use crate::view::{CameraSource, View};

impl World {
    /// The scene's camera at the current time. Without one, a default camera for an image of `size`, which frames the
    /// scene's bounds as they were at the first call.
    pub fn view(&self, size: [u32; 2]) -> View {
        let view = self
            .camera_path
            .as_ref()
            .and_then(|path| path.view(self.time))
            .or_else(|| self.camera?.view(&self.graph))
            .unwrap_or_else(|| {
                let (bounds, head_on) =
                    *self.auto_framing.get_or_init(|| (self.framing_bounds_around(self.home), self.has_emitters()));
                let view = View::framing(bounds, size, head_on);
                View { position: view.position + self.home, ..view }
            });
        self.lens_override.map_or(view, |lens| lens.apply(view))
    }

    /// The named cameras at the current time: the scene file's bookmarks, then the cameras of its models.
    pub fn bookmarks(&self) -> impl Iterator<Item = (&str, View)> {
        self.bookmarks.iter().filter_map(|(name, source)| Some((name.as_str(), source.view(&self.graph)?)))
    }

    pub fn bookmark(&self, name: &str) -> Option<View> {
        self.bookmarks().find(|(bookmark_name, _)| *bookmark_name == name).map(|(_, view)| view)
    }

    /// Makes the named bookmark the active camera. Returns whether it exists.
    pub fn use_bookmark(&mut self, name: &str) -> bool {
        let found = self.bookmarks.iter().find(|(bookmark_name, _)| bookmark_name == name).map(|&(_, source)| source);
        if found.is_some() {
            self.camera = found;
            self.camera_path = None;
            self.lens_override = None;
        }
        found.is_some()
    }

    /// The times of the camera's first and last keyframes.
    pub fn camera_key_range(&self) -> Option<[f64; 2]> {
        self.camera_path.as_ref().map(|path| [path.position.timing.first, path.position.timing.last])
    }

    /// An interior view, for a building that [`World::view`] would show only from outside.
    pub fn view_from_inside(&self) -> View {
        View::inside(self.framing_bounds())
    }

    /// Sets a fixed camera, discarding any camera animation.
    pub fn set_view(&mut self, view: View) {
        self.camera = Some(CameraSource::Fixed(view));
        self.camera_path = None;
        self.lens_override = None;
    }
}
