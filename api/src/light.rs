//! Point, spot and sun lights.

use crate::check;
use crate::{Error, NodeId, Result, Scene, TextureId};
use tandem_kernels::NONE;
use tandem_kernels::light::LightKind;
use tandem_world::{Handle, World, punctual};

/// A handle to a light in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LightId(Handle);

/// A point, spot or sun light.
///
/// A light of no size is invisible to the camera and in mirrors. For a light that can be seen, give a node a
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
    /// The direction, colour and half-angles of each beam. A point light and a sun have exactly one.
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

    /// Creates a point light. `intensity` is the radiant intensity, or power per steradian.
    pub fn point(position: [f32; 3], intensity: [f32; 3]) -> Self {
        Self::from_kind(Kind::Point, position).beam([0.0; 3], intensity, [0.0; 2])
    }

    /// Creates a spot light that shines along `direction`. `angles` are the inner and outer half-angles of its cone, in
    /// degrees, between which it fades out.
    pub fn spot(position: [f32; 3], direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        Self::from_kind(Kind::Spot, position).beam(direction, intensity, angles)
    }

    /// Creates a directional light. `direction` is the way that the light travels.
    pub fn sun(direction: [f32; 3], irradiance: [f32; 3]) -> Self {
        Self::from_kind(Kind::Sun, [0.0; 3]).beam(direction, irradiance, [0.0; 2])
    }

    /// Attaches the light to a node. Its position and direction are then relative to the node, and it is hidden and
    /// removed with the node.
    pub fn parent(self, parent: NodeId) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// Makes a point or spot light fade to nothing at this distance.
    pub fn range(self, distance: f32) -> Self {
        Self { range: Some(distance), ..self }
    }

    /// Adds another beam to a spot light, with arguments as for [`spot`](Self::spot).
    pub fn beam(mut self, direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        self.beams.push((direction, intensity, angles));
        self
    }

    /// Makes a spot light project this image (a cookie, or gobo). The image's height spans the outer cone.
    pub fn profile(self, image: TextureId) -> Self {
        Self { profile: Some(image), ..self }
    }

    /// Sets a sun's angular diameter in degrees, which softens its shadows. The default is 0, and the real sun's is
    /// 0.53.
    pub fn size(self, degrees: f32) -> Self {
        Self { size: Some(degrees), ..self }
    }

    /// Validates the light, and returns its parent node and one light source per beam.
    fn resolve(self, world: &World) -> Result<(Option<Handle>, Vec<LightKind>)> {
        if self.kind != Kind::Spot && (self.beams.len() > 1 || self.profile.is_some()) {
            return Err(Error::invalid("only a spot has beams or a profile"));
        }
        let has_wrong_option = if self.kind == Kind::Sun { self.range.is_some() } else { self.size.is_some() };
        if has_wrong_option {
            return Err(Error::invalid("only a sun has a size, and only the others have a range"));
        }
        let position = check::vector("a light's position", self.position)?;
        let range =
            self.range.map(|range| check::number("a light's range", range, 1e-9..=check::MAX_MAGNITUDE)).transpose()?;
        let profile =
            self.profile.map_or(Ok(NONE), |image| world.image(image.0).map(|entry| entry.0)).map_err(Error::edit)?;
        let check_angle = |degrees| check::number("a light's angle", degrees, 0.0..=180.0);
        let to_source = |&(direction, color, [inner, outer]): &(_, _, [f32; 2])| {
            let direction = check::vector("a light's direction", direction)?;
            let color = check::color("a light's colour", color)?;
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

    /// Replaces a light, including its parent.
    pub fn set_light(&mut self, light: LightId, new: Light) -> Result<()> {
        let (node, sources) = new.resolve(&self.world)?;
        self.world.set_light(light.0, node, sources).map_err(Error::edit)
    }

    /// Removes a light.
    pub fn remove_light(&mut self, light: LightId) -> Result<()> {
        self.world.remove_light(light.0).map_err(Error::edit)
    }

    /// Returns all point, spot and sun lights. Those from a scene file are in the file's order: first the lights of its
    /// nodes, then its top-level `lights`.
    pub fn lights(&self) -> Vec<LightId> {
        self.world.lights().into_iter().map(LightId).collect()
    }
}
