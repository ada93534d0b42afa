//! Extruded 3D text.

use crate::{Error, MeshId, Result, Scene};
use tandem_world::description::{ShapeDesc, ShapeKind, shape};
use tandem_world::geometry::text::{Align, TextDesc};

/// Text that [`Scene::add_text`] extrudes into a closed mesh. It stands on the X axis, centred, and faces +Z.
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
    /// Creates text of one or more lines, in the built-in font, Ubuntu Light.
    pub fn new(text: &'a str) -> Self {
        Self(TextDesc::new(text, None, &Default::default(), Align::default()))
    }

    /// Sets the font, from the bytes of a TrueType or OpenType file.
    pub fn font(self, font: &'a [u8]) -> Self {
        Self(TextDesc { font: Some(font), ..self.0 })
    }

    /// Sets the em size. The default is 1.
    pub fn size(self, size: f32) -> Self {
        Self(TextDesc { size, ..self.0 })
    }

    /// Sets the extrusion depth. The default is a fifth of the size.
    pub fn depth(self, depth: f32) -> Self {
        Self(TextDesc { depth: Some(depth), ..self.0 })
    }

    /// Rounds the edges with this radius, which also widens the strokes by as much on each side. The default is 0.
    pub fn bevel(self, bevel: f32) -> Self {
        Self(TextDesc { bevel, ..self.0 })
    }
}

/// # Text
impl Scene {
    /// Adds a mesh of the text. Fails if the font is malformed or lacks one of the characters.
    pub fn add_text(&mut self, Text(text): Text<'_>) -> Result<MeshId> {
        let mut desc =
            ShapeDesc::new(ShapeKind::Text).with(&shape::TEXT_SIZE, text.size).with(&shape::BEVEL, text.bevel);
        if let Some(depth) = text.depth {
            desc.params.set(&shape::TEXT_DEPTH, depth);
        }
        desc.check().map_err(Error::invalid)?;
        self.world.add_text(&text).map(MeshId).map_err(Error::edit)
    }
}
