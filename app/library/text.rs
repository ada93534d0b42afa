use super::check;
use crate::{Error, MeshId, Result, Scene};
use tandem_world::text::{Align, TextDesc};

/// Words for a [`Scene`] to make a closed mesh of. They stand on the X axis, centred, and face +Z.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let score = scene.add_text(Text::new("100").size(2.0).depth(0.5).bevel(0.02))?;
/// scene.add_node(Node::mesh(score))?;
/// assert!(scene.cast_ray(Ray::new([0.0, 0.7, 5.0], [0.0, 0.0, -1.0])).is_none(), "it passes through the 0");
/// assert!(scene.cast_ray(Ray::new([0.0, 0.02, 5.0], [0.0, 0.0, -1.0])).is_some());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Text<'a>(TextDesc<'a>);

impl<'a> Text<'a> {
    /// Of one line or more, in Ubuntu Light.
    pub fn new(text: &'a str) -> Self {
        Self(TextDesc { text, font: None, size: 1.0, depth: None, bevel: 0.0, align: Align::Centre })
    }

    /// The bytes of a TrueType or OpenType file.
    pub fn font(self, font: &'a [u8]) -> Self {
        Self(TextDesc { font: Some(font), ..self.0 })
    }

    /// Of an em. It is 1 unless this says otherwise.
    pub fn size(self, size: f32) -> Self {
        Self(TextDesc { size, ..self.0 })
    }

    /// From front to back, in place of a fifth of the size.
    pub fn depth(self, depth: f32) -> Self {
        Self(TextDesc { depth: Some(depth), ..self.0 })
    }

    /// Rounds the edges with this radius, and makes the strokes that much bolder on each side.
    pub fn bevel(self, bevel: f32) -> Self {
        Self(TextDesc { bevel, ..self.0 })
    }
}

/// # Text
impl Scene {
    /// Adds a mesh of the text. A font that is broken, or lacks a letter, is an error.
    pub fn add_text(&mut self, Text(text): Text<'_>) -> Result<MeshId> {
        check::numbers("a text's size or depth", &[text.size, text.depth.unwrap_or(1.0)], check::LENGTH)?;
        check::numbers("a text's bevel", &[text.bevel], check::NON_NEGATIVE)?;
        self.world.add_text(&text).map(MeshId).map_err(Error::edit)
    }
}
