//! Point, spot, sun and area lights.

use crate::{Error, NodeId, Result, Scene, TextureId};
use tandem_world::Handle;
use tandem_world::description::{LightDesc, LightGroup, LightKind, ParamSet, light};

/// A handle to a light in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LightId(Handle);

/// A point, spot, sun, rectangle or disc light.
///
/// A light casts no shadow, and one of no size is invisible to the camera and in mirrors. For a lamp that is a solid
/// object, give a node a [`Material::emissive`](crate::Material::emissive).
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
    desc: LightDesc<Handle>,
    parent: Option<NodeId>,
    light_group: Option<String>,
}

/// Checks the name of a light group.
pub(crate) fn check_light_group(name: Option<&str>) -> Result<Option<LightGroup>> {
    name.map(LightGroup::new).transpose().map_err(Error::invalid)
}

impl Light {
    fn of(desc: LightDesc<Handle>) -> Self {
        Self { desc, parent: None, light_group: None }
    }

    /// The node that it is attached to, and its description.
    fn into_parts(self) -> Result<(Option<Handle>, LightDesc<Handle>)> {
        let light_group = check_light_group(self.light_group.as_deref())?;
        Ok((self.parent.map(|parent| parent.0), LightDesc { light_group, ..self.desc }))
    }

    /// Creates a point light. `intensity` is the radiant intensity, or power per steradian.
    pub fn point(position: [f32; 3], intensity: [f32; 3]) -> Self {
        Self::of(LightDesc::point(position, intensity))
    }

    /// Creates a spot light that shines along `direction`. `angles` are the inner and outer half-angles of its cone, in
    /// degrees, between which it fades out.
    pub fn spot(position: [f32; 3], direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        Self::of(LightDesc::spot(position, direction, intensity, angles.map(f64::from)))
    }

    /// Creates a directional light. `direction` is the way that the light travels.
    pub fn sun(direction: [f32; 3], irradiance: [f32; 3]) -> Self {
        Self::of(LightDesc::sun(direction, irradiance))
    }

    /// Creates a rectangular area light, such as a softbox, with this width and height. It shines downwards until it is
    /// [aimed](Self::look_at). `intensity` is the radiant intensity along its normal, whatever its size.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let softbox = Light::rectangle([2.0, 3.0, 2.0], [1.0, 0.5], [40.0; 3]);
    /// scene.add_light(softbox.look_at([0.0; 3]).spread(90.0).temperature(4500.0))?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn rectangle(position: [f32; 3], size: [f32; 2], intensity: [f32; 3]) -> Self {
        let desc = LightDesc { kind: LightKind::Rectangle, ..LightDesc::point(position, intensity) };
        Self::of(desc.with(&light::RECTANGLE_SIZE, size))
    }

    /// Like [`rectangle`](Self::rectangle), but round.
    pub fn disc(position: [f32; 3], radius: f32, intensity: [f32; 3]) -> Self {
        let desc = LightDesc { kind: LightKind::Disc, ..LightDesc::point(position, intensity) };
        Self::of(desc.with(&light::DISC_RADIUS, radius))
    }

    /// Aims a spot, a rectangle or a disc at a point, in place of any direction that it has.
    pub fn look_at(mut self, target: [f32; 3]) -> Self {
        self.desc.params.unset(&light::DIRECTION);
        Self { desc: self.desc.with(&light::LOOK_AT, target), ..self }
    }

    /// Sets which way a rectangle's height points. The default is +Y.
    pub fn up(self, up: [f32; 3]) -> Self {
        Self { desc: self.desc.with(&light::UP, up), ..self }
    }

    /// Sets the full angle that a rectangle or a disc shines into, from 1 to 180 degrees, which is the default.
    pub fn spread(self, degrees: f32) -> Self {
        Self { desc: self.desc.with(&light::SPREAD, degrees), ..self }
    }

    /// Sets whether a spot fades out by a smoothstep of the angle's cosine, as in Blender. By default it fades linearly.
    pub fn smooth(self, is_smooth: bool) -> Self {
        Self { desc: self.desc.with(&light::SMOOTH, is_smooth), ..self }
    }

    /// Sets whether a point or a spot with a radius falls off as `1 / (distance² + radius²)`, as in Blender. By default it
    /// is a sphere, which is brighter close by.
    pub fn soft_falloff(self, is_soft: bool) -> Self {
        Self { desc: self.desc.with(&light::SOFT_FALLOFF, is_soft), ..self }
    }

    /// Sets whether the camera sees a rectangle, a disc or a sun. By default it sees only a sun, and reflections show all.
    pub fn in_camera(self, is_seen: bool) -> Self {
        Self { desc: self.desc.with(&light::IN_CAMERA, is_seen), ..self }
    }

    /// Makes a point or spot light a sphere, which softens its shadows and shows in reflections.
    pub fn radius(self, radius: f32) -> Self {
        Self { desc: self.desc.with(&light::RADIUS, radius), ..self }
    }

    /// Tints the light with the colour of a black body, from 1,000 to 40,000 kelvin.
    pub fn temperature(self, kelvin: f32) -> Self {
        Self { desc: self.desc.with(&light::TEMPERATURE, kelvin), ..self }
    }

    /// Shapes a point or spot light by a photometric profile from `Scene::load_ies`. The light's intensity is then that of
    /// the profile's peak. A point's profile hangs downwards, and a spot's along its direction.
    pub fn ies(self, profile: TextureId) -> Self {
        Self { desc: LightDesc { ies: Some(profile.0), ..self.desc }, ..self }
    }

    /// Attaches the light to a node. Its position and direction are then relative to the node, and it is hidden and
    /// removed with the node.
    pub fn parent(self, parent: NodeId) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// Puts the light in a group, for [`Layer::LightGroups`](crate::Layer::LightGroups).
    pub fn light_group(self, name: &str) -> Self {
        Self { light_group: Some(name.into()), ..self }
    }

    /// Makes a point or spot light fade to nothing at this distance.
    pub fn range(self, distance: f32) -> Self {
        Self { desc: self.desc.with(&light::RANGE, distance), ..self }
    }

    /// Adds another beam to a spot light, with arguments as for [`spot`](Self::spot).
    pub fn beam(mut self, direction: [f32; 3], intensity: [f32; 3], angles: [f32; 2]) -> Self {
        let [inner, outer] = angles;
        let beam = ParamSet::default().with(&light::DIRECTION, direction).with(&light::INTENSITY, intensity);
        self.desc.beams.push(beam.with(&light::INNER, inner).with(&light::OUTER, outer));
        self
    }

    /// Makes a spot light project this image (a cookie, or gobo). The image's height spans the outer cone.
    pub fn profile(self, image: TextureId) -> Self {
        Self { desc: LightDesc { profile: Some(image.0), ..self.desc }, ..self }
    }

    /// Sets a sun's angular diameter in degrees, which softens its shadows. The default is 0, and the real sun's is
    /// 0.53.
    pub fn size(self, degrees: f32) -> Self {
        Self { desc: self.desc.with(&light::SIZE, degrees), ..self }
    }
}

/// # Lights
impl Scene {
    /// Adds a light. See [`Light`].
    pub fn add_light(&mut self, light: Light) -> Result<LightId> {
        let (parent, desc) = light.into_parts()?;
        self.world.add_light(parent, desc).map(LightId).map_err(Error::edit)
    }

    /// Replaces a light, including its parent.
    pub fn set_light(&mut self, light: LightId, new: Light) -> Result<()> {
        let (parent, desc) = new.into_parts()?;
        self.world.set_light(light.0, parent, desc).map_err(Error::edit)
    }

    /// Removes a light.
    pub fn remove_light(&mut self, light: LightId) -> Result<()> {
        self.world.remove_light(light.0).map_err(Error::edit)
    }

    /// Returns all lights. Those from a scene file are in the file's order: first the lights of its
    /// nodes, then its top-level `lights`.
    pub fn lights(&self) -> Vec<LightId> {
        self.world.lights().into_iter().map(LightId).collect()
    }
}
