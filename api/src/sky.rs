//! Environment lighting.

use crate::check;
use crate::{Error, Result, Scene, TextureId};
use tandem_kernels::NONE;
use tandem_kernels::light::SkySettings;
use tandem_kernels::math::splat;
use tandem_world::skies::{self, Daylight, ProceduralSky};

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
pub struct Sky(SkyKind);

#[derive(Clone, Copy, Debug)]
enum SkyKind {
    Uniform([f32; 3]),
    Gradient([[f32; 3]; 3]),
    Image { texture: TextureId, strength: f32, rotation: f32 },
    Cube { faces: [TextureId; 6], strength: f32, rotation: f32 },
    Daylight(Daylight),
}

impl Sky {
    /// Creates a sky with the same radiance in every direction.
    pub fn uniform(color: [f32; 3]) -> Self {
        Self(SkyKind::Uniform(color))
    }

    /// Creates a sky that fades from the `horizon` colour up to the `zenith` and down to the `ground`.
    pub fn gradient(zenith: [f32; 3], horizon: [f32; 3], ground: [f32; 3]) -> Self {
        Self(SkyKind::Gradient([zenith, horizon, ground]))
    }

    /// Creates a sky from an equirectangular environment map, whose centre lies along −Z. It is multiplied by
    /// `strength`, and rotated about +Y by `rotation` degrees.
    pub fn image(texture: TextureId, strength: f32, rotation: f32) -> Self {
        Self(SkyKind::Image { texture, strength, rotation })
    }

    /// Like [`image`](Self::image), but from a cube map of six square faces, in the order +X, −X, +Y, −Y, +Z, −Z. Cube
    /// maps are left-handed, so the +Z face is seen along −Z. The faces are copied when the sky is set.
    pub fn cube(faces: [TextureId; 6], strength: f32, rotation: f32) -> Self {
        Self(SkyKind::Cube { faces, strength, rotation })
    }

    /// Creates a daylight sky, with atmospheric scattering and a sun.
    ///
    /// `elevation` is the sun's angle above the horizon and `azimuth` its angle from −Z towards +X, both in degrees.
    /// `haze` is 1 on a clear day, and at most 100. At a `strength` of 1, a white surface under a high sun has a
    /// radiance of about 1.
    pub fn daylight(elevation: f32, azimuth: f32, haze: f32, strength: f32) -> Self {
        Self(SkyKind::Daylight(Daylight { elevation, azimuth, haze, strength, ..Daylight::DEFAULT }))
    }
}

/// # The sky
impl Scene {
    /// Replaces the sky. A new scene's sky is black. See [`Sky`].
    pub fn set_sky(&mut self, sky: Sky) -> Result<()> {
        let check_color = |rgb| check::color("a sky's colour", rgb);
        let check_strength =
            |strength| check::number("a sky's strength", strength, check::NON_NEGATIVE).map(|_| strength);
        let to_turns = |degrees| {
            check::number("a sky's rotation", degrees, check::ANY).map(|angle| (angle / 360.0).rem_euclid(1.0) as f32)
        };
        match sky.0 {
            SkyKind::Uniform(radiance) => {
                self.world.set_sky(SkySettings { color: check_color(radiance)?, texture: NONE, rotation: 0.0 })
            }
            SkyKind::Gradient([zenith, horizon, ground]) => {
                self.world.set_procedural_sky(ProceduralSky::Gradient([
                    check_color(zenith)?,
                    check_color(horizon)?,
                    check_color(ground)?,
                ]));
            }
            SkyKind::Image { texture, strength, rotation } => {
                let texture = self.world.image(texture.0).map_err(Error::edit)?.0;
                self.world.set_sky(SkySettings {
                    color: splat(check_strength(strength)?),
                    texture,
                    rotation: to_turns(rotation)?,
                });
            }
            SkyKind::Cube { faces, strength, rotation } => {
                let faces: Result<Vec<_>, _> = faces.iter().map(|face| self.world.image(face.0)).collect();
                let faces = faces.map_err(Error::edit)?;
                let image = skies::from_cube_map(std::array::from_fn(|face| faces[face].1)).map_err(Error::invalid)?;
                self.world.set_owned_sky(image, check_strength(strength)?, to_turns(rotation)?);
            }
            SkyKind::Daylight(daylight) => {
                check::number("the sun's elevation", daylight.elevation, -90.0..=90.0)?;
                check::number("a haze", daylight.haze, 0.0..=100.0)?;
                let azimuth = 360.0 * to_turns(daylight.azimuth)?;
                let strength = check_strength(daylight.strength)?;
                self.world.set_procedural_sky(ProceduralSky::Daylight(Daylight { azimuth, strength, ..daylight }));
            }
        }
        Ok(())
    }
}
