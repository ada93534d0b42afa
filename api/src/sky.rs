//! Environment lighting.

use crate::light::check_light_group;
use crate::{Error, Result, Scene, TextureId};
use tandem_world::description::{SkyDesc, SkyKind, sky};
use tandem_world::skies;

/// The environment: what a ray sees when it hits nothing. It also lights the scene.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.set_sky(Sky::gradient([0.3, 0.5, 1.0], [1.0; 3], [0.2; 3]))?;
/// let panorama = scene.add_texture(Texture::linear([2, 1], &[[9.0; 3], [0.1; 3]]))?;
/// scene.set_sky(Sky::image(panorama, 0.5, 90.0))?;
/// scene.set_sky(Sky::daylight(20.0, 135.0, 2.0, 1.0))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sky {
    desc: SkyDesc,
    /// An environment map, or the faces of a cube map.
    images: Vec<TextureId>,
    light_group: Option<String>,
}

impl Sky {
    fn from_images(kind: SkyKind, images: &[TextureId], strength: f32, rotation: f32) -> Self {
        let desc = SkyDesc::new(kind).with(&sky::STRENGTH, strength).with(&sky::ROTATION, rotation);
        Self { desc, images: images.into(), light_group: None }
    }

    /// Creates a sky with the same radiance in every direction.
    pub fn uniform(color: [f32; 3]) -> Self {
        Self { desc: SkyDesc::new(SkyKind::Uniform).with(&sky::COLOR, color), images: Vec::new(), light_group: None }
    }

    /// Creates a sky that fades from the `horizon` colour up to the `zenith` and down to the `ground`.
    pub fn gradient(zenith: [f32; 3], horizon: [f32; 3], ground: [f32; 3]) -> Self {
        Self { desc: SkyDesc::gradient([zenith, horizon, ground]), images: Vec::new(), light_group: None }
    }

    /// Creates a sky from an equirectangular environment map, whose centre lies along −Z. It is multiplied by
    /// `strength`, and rotated about +Y by `rotation` degrees.
    pub fn image(texture: TextureId, strength: f32, rotation: f32) -> Self {
        Self::from_images(SkyKind::Image, &[texture], strength, rotation)
    }

    /// Like [`image`](Self::image), but from a cube map of six square faces, in the order +X, −X, +Y, −Y, +Z, −Z. Cube
    /// maps are left-handed, so the +Z face is seen along −Z. The faces are copied when the sky is set.
    pub fn cube(faces: [TextureId; 6], strength: f32, rotation: f32) -> Self {
        Self::from_images(SkyKind::Cube, &faces, strength, rotation)
    }

    /// Creates a daylight sky, with atmospheric scattering and a sun.
    ///
    /// `elevation` is the sun's angle above the horizon and `azimuth` its angle from −Z towards +X, both in degrees.
    /// `haze` is 1 on a clear day, and at most 100. At a `strength` of 1, a white surface under a high sun has a
    /// radiance of about 1.
    pub fn daylight(elevation: f32, azimuth: f32, haze: f32, strength: f32) -> Self {
        let desc = SkyDesc::new(SkyKind::Daylight)
            .with(&sky::ELEVATION, elevation)
            .with(&sky::AZIMUTH, azimuth)
            .with(&sky::HAZE, haze)
            .with(&sky::STRENGTH, strength);
        Self { desc, images: Vec::new(), light_group: None }
    }

    /// Puts the sky in a group, for [`Layer::LightGroups`](crate::Layer::LightGroups). A daylight sky's sun and a
    /// [background](crate::Frame::background) go with it.
    pub fn light_group(self, name: &str) -> Self {
        Self { light_group: Some(name.into()), ..self }
    }
}

/// # The sky
impl Scene {
    /// Replaces the sky. A new scene's sky is black. See [`Sky`].
    pub fn set_sky(&mut self, sky: Sky) -> Result<()> {
        let Sky { desc, images, light_group } = sky;
        let light_group = check_light_group(light_group.as_deref())?;
        desc.check().map_err(Error::invalid)?;
        match desc.kind {
            SkyKind::Uniform | SkyKind::Gradient | SkyKind::Daylight => self.world.set_sky(desc),
            SkyKind::Image => self.world.set_sky_with_shared_texture(desc, images[0].0).map_err(Error::edit)?,
            SkyKind::Cube => {
                let faces: Result<Vec<_>, _> = images.iter().map(|face| self.world.image(face.0)).collect();
                let faces = faces.map_err(Error::edit)?;
                let image = skies::from_cube_map(std::array::from_fn(|face| faces[face].1)).map_err(Error::invalid)?;
                self.world.set_sky_with_image(desc, image);
            }
        }
        self.world.sky_light_group = light_group;
        Ok(())
    }
}
