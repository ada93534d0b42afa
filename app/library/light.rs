use super::check;
use crate::{Error, NodeId, Result, Scene, TextureId};
use tandem_kernels::NONE;
use tandem_kernels::light::LightKind;
use tandem_world::{Handle, World, punctual};

/// A light in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LightId(Handle);

/// A point, a spot or a sun. Neither the camera nor a mirror sees one that has no size; for that, give a node a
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
    /// Each one's direction, colour and half-angles. A point and a sun have one.
    beams: Vec<([f32; 3], [f32; 3], [f32; 2])>,
    position: [f32; 3],
    parent: Option<NodeId>,
    range: Option<f32>,
    profile: Option<TextureId>,
    size: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Point,
    Spot,
    Sun,
}

impl Light {
    fn from_kind(kind: Kind, position: [f32; 3]) -> Self {
        Self { kind, beams: Vec::new(), position, parent: None, range: None, profile: None, size: None }
    }

    /// Shines every way. `intensity` is per steradian.
    pub fn point(position: [f32; 3], intensity: [f32; 3]) -> Self {
        Self::from_kind(Kind::Point, position).beam([0.0; 3], intensity, [0.0; 2])
    }

    /// Shines along `direction`, and fades between the inner and the outer of the half-`angles`, in degrees.
    pub fn spot(position: [f32; 3], direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        Self::from_kind(Kind::Spot, position).beam(direction, intensity, angles)
    }

    /// Parallel light that travels along `direction`.
    pub fn sun(direction: [f32; 3], irradiance: [f32; 3]) -> Self {
        Self::from_kind(Kind::Sun, [0.0; 3]).beam(direction, irradiance, [0.0; 2])
    }

    /// Its position and direction are then relative to that node, and it is hidden and removed with it.
    pub fn parent(self, parent: NodeId) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// A point or a spot fades to nothing at this distance.
    pub fn range(self, distance: f32) -> Self {
        Self { range: Some(distance), ..self }
    }

    /// Gives a spot one more beam.
    pub fn beam(mut self, direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        self.beams.push((direction, intensity, angles));
        self
    }

    /// A spot casts this image like a slide, whose height spans the outer cone.
    pub fn profile(self, image: TextureId) -> Self {
        Self { profile: Some(image), ..self }
    }

    /// A sun's angular diameter, in degrees, which softens its shadows. Ours is 0.53.
    pub fn size(self, degrees: f32) -> Self {
        Self { size: Some(degrees), ..self }
    }

    fn resolve(self, world: &World) -> Result<(Option<Handle>, Vec<LightKind>)> {
        if self.kind != Kind::Spot && (self.beams.len() > 1 || self.profile.is_some()) {
            return Err(Error::invalid("only a spot has beams or a profile"));
        }
        if if self.kind == Kind::Sun { self.range } else { self.size }.is_some() {
            return Err(Error::invalid("only a sun has a size, and only the others have a range"));
        }
        let position = check::vector("a light's position", self.position)?;
        let range =
            self.range.map(|range| check::number("a light's range", range, 1e-9..=check::MAX_MAGNITUDE)).transpose()?;
        let profile =
            self.profile.map_or(Ok(NONE), |image| world.image(image.0).map(|entry| entry.0)).map_err(Error::edit)?;
        let check_angle = |degrees| check::number("a light's angle", degrees, 0.0..=180.0);
        let to_source = |&(direction, color, [inner, outer]): &(_, _, [f32; 2])| {
            let (direction, color) =
                (check::vector("a light's direction", direction)?, check::color("a light's colour", color)?);
            let point = punctual::point(position, color, range);
            match self.kind {
                Kind::Point => Ok(LightKind::Point(point)),
                Kind::Spot => punctual::spot(point, direction, [check_angle(inner)?, check_angle(outer)?], profile),
                Kind::Sun => punctual::sun(direction, color, check_angle(self.size.unwrap_or(0.0))?),
            }
            .map_err(Error::invalid)
        };
        Ok((self.parent.map(|parent| parent.0), self.beams.iter().map(to_source).collect::<Result<_>>()?))
    }
}

/// # Lights
impl Scene {
    /// Adds a light. See [`Light`].
    pub fn add_light(&mut self, light: Light) -> Result<LightId> {
        let (node, sources) = light.resolve(&self.world)?;
        self.world.add_light(node, sources).map(LightId).map_err(Error::edit)
    }

    /// Changes all about a light, its parent too.
    pub fn set_light(&mut self, light: LightId, new: Light) -> Result<()> {
        let (node, sources) = new.resolve(&self.world)?;
        self.world.set_light(light.0, node, sources).map_err(Error::edit)
    }

    /// Removes a light.
    pub fn remove_light(&mut self, light: LightId) -> Result<()> {
        self.world.remove_light(light.0).map_err(Error::edit)
    }

    /// All points, spots and suns. A file's come in its order: those of its nodes, then its `lights`.
    pub fn lights(&self) -> Vec<LightId> {
        self.world.lights().into_iter().map(LightId).collect()
    }
}
