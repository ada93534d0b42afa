use super::check;
use crate::{Error, NodeId, Result, Scene, TextureId};
use tandem_kernels::NONE;
use tandem_kernels::light::{Point, SkyLook, Source};
use tandem_kernels::math::splat;
use tandem_world::{Handle, lamps};

/// A light in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LightId(Handle);

/// A light with no size, which neither the camera nor a mirror sees. For one that they do see, give a node a
/// [`Material::emissive`](crate::Material::emissive).
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let car = scene.add_node(Node::group())?;
/// let beam = |power| Light::spot([0.0, 0.5, 0.0], [0.0, 0.0, -1.0], [power; 3], [15.0, 25.0]).parent(car);
/// let headlight = scene.add_light(beam(20.0))?;
/// scene.set_light(headlight, beam(80.0))?;
/// assert_eq!(scene.lights(), [headlight]);
/// scene.remove_light(headlight)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Light {
    kind: Kind,
    color: [f32; 3],
    parent: Option<NodeId>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Point { position: [f32; 3] },
    Spot { position: [f32; 3], direction: [f32; 3], angles: [f32; 2] },
    Sun { direction: [f32; 3] },
}

impl Light {
    /// Shines every way. `intensity` is per steradian.
    pub fn point(position: [f32; 3], intensity: [f32; 3]) -> Self {
        Self { kind: Kind::Point { position }, color: intensity, parent: None }
    }

    /// Shines along `direction`, and fades between the inner and the outer of the half-`angles`, in degrees.
    pub fn spot(position: [f32; 3], direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        Self { kind: Kind::Spot { position, direction, angles }, color: intensity, parent: None }
    }

    /// Parallel light that travels along `direction`.
    pub fn sun(direction: [f32; 3], irradiance: [f32; 3]) -> Self {
        Self { kind: Kind::Sun { direction }, color: irradiance, parent: None }
    }

    /// Its position and direction are then relative to that node, and it is hidden and removed with it.
    pub fn parent(self, parent: NodeId) -> Self {
        Self { parent: Some(parent), ..self }
    }

    fn resolve(self) -> Result<(Option<Handle>, Source)> {
        let color = check::color("a light's colour", self.color)?;
        let point =
            |position| Ok(Point { position: check::vector("a light's position", position)?.cast(), intensity: color });
        let along = |direction| check::vector("a light's direction", direction);
        let source = match self.kind {
            Kind::Point { position } => Ok(Source::Point(point(position)?)),
            Kind::Sun { direction } => lamps::sun(along(direction)?, color),
            Kind::Spot { position, direction, angles: [inner, outer] } => {
                let angle = |degrees| check::number("a spot's angle", degrees, 0.0..=180.0);
                lamps::spot(point(position)?, along(direction)?, angle(inner)?, angle(outer)?)
            }
        };
        Ok((self.parent.map(|parent| parent.0), source.map_err(Error::invalid)?))
    }
}

/// What a ray sees that hits nothing, which lights the scene too.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.set_sky(Sky::gradient([0.3, 0.5, 1.0], [1.0; 3], [0.2; 3]))?;
/// let panorama = scene.add_texture(Texture::linear([2, 1], &[[9.0; 3], [0.1; 3]]))?;
/// scene.set_sky(Sky::image(panorama, 0.5, 90.0))?;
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
}

impl Sky {
    /// The same radiance from everywhere.
    pub fn uniform(color: [f32; 3]) -> Self {
        Self(SkyKind::Uniform(color))
    }

    /// The horizon's colour fades into the other two.
    pub fn gradient(zenith: [f32; 3], horizon: [f32; 3], ground: [f32; 3]) -> Self {
        Self(SkyKind::Gradient([zenith, horizon, ground]))
    }

    /// An equirectangular image with its centre along −Z, times `strength`, turned about +Y by `rotation` degrees.
    pub fn image(texture: TextureId, strength: f32, rotation: f32) -> Self {
        Self(SkyKind::Image { texture, strength, rotation })
    }
}

/// # Lights and the sky
impl Scene {
    /// Adds a light. See [`Light`].
    pub fn add_light(&mut self, light: Light) -> Result<LightId> {
        let (node, source) = light.resolve()?;
        self.world.add_light(node, source).map(LightId).map_err(Error::edit)
    }

    /// Changes all about a light, its parent too.
    pub fn set_light(&mut self, light: LightId, new: Light) -> Result<()> {
        let (node, source) = new.resolve()?;
        self.world.set_light(light.0, node, source).map_err(Error::edit)
    }

    /// Removes a light.
    pub fn remove_light(&mut self, light: LightId) -> Result<()> {
        self.world.remove_light(light.0).map_err(Error::edit)
    }

    /// All points, spots and suns. A file's come in its order: those of its nodes, then its `lights`.
    pub fn lights(&self) -> Vec<LightId> {
        self.world.lights().into_iter().map(LightId).collect()
    }

    /// Replaces the sky, which in a new scene is black. See [`Sky`].
    pub fn set_sky(&mut self, sky: Sky) -> Result<()> {
        let color = |color| check::color("a sky's colour", color);
        match sky.0 {
            SkyKind::Uniform(all) => self.world.set_sky(SkyLook { color: color(all)?, texture: NONE, rotation: 0.0 }),
            SkyKind::Gradient([zenith, horizon, ground]) => {
                self.world.set_gradient_sky([color(zenith)?, color(horizon)?, color(ground)?]);
            }
            SkyKind::Image { texture, strength, rotation } => self.world.set_sky(SkyLook {
                color: splat(check::number("a sky's strength", strength, check::NOT_NEGATIVE)? as f32),
                texture: self.world.texture_index(texture.0).map_err(Error::edit)?,
                rotation: (check::number("a sky's rotation", rotation, check::ANY)? / 360.0).rem_euclid(1.0) as f32,
            }),
        }
        Ok(())
    }
}
