//! Lights that are not geometry: points, spots, suns, rectangles and discs.

use super::LightGroup;
use super::param::{Kind, Param, ParamSet, Range, Value};
use crate::blackbody;
use crate::math::{Rgb, unit_direction};
use nalgebra::Vector3;

pub const POSITION: Param = Param::vector("position", Range::ANY).required();
/// The way that the light travels.
pub const DIRECTION: Param = Param::vector("direction", Range::ANY);
/// A point to aim at, in place of a [`DIRECTION`].
pub const LOOK_AT: Param = Param::vector("look_at", Range::ANY);
/// Which way a rectangle's height points.
pub const UP: Param = Param::vector("up", Range::ANY);
/// Radiant intensity: power per steradian. For a rectangle or a disc, it is measured along its direction.
pub const INTENSITY: Param = Param::color("intensity");
/// The distance at which the light has faded to nothing. By default it never does.
pub const RANGE: Param = Param::scalar("range", Range::SPAN);
/// The half-angles in degrees between which a spot fades out.
pub const INNER: Param = Param::scalar("inner", Range::HALF_ANGLE);
pub const OUTER: Param = Param::scalar("outer", Range::HALF_ANGLE).or(45.0);
pub const IRRADIANCE: Param = Param::color("irradiance").required();
/// A sun's angular diameter, in degrees.
pub const SIZE: Param = Param::scalar("size", Range::HALF_ANGLE).or(0.0);

/// The colour of a black body, in kelvin. It tints the light, and keeps a white light's luminance.
pub const TEMPERATURE: Param = Param::scalar("temperature", Range::new(1000.0, 40_000.0, "from 1000 to 40000 kelvin"));
/// The radius of a point's or a spot's sphere.
pub const RADIUS: Param = Param::scalar("radius", Range::NON_NEGATIVE).or(0.0);
pub const DISC_RADIUS: Param = Param::scalar("radius", Range::SPAN).or(0.5);
pub const RECTANGLE_SIZE: Param = Param::pair("size", Range::SPAN).or(1.0);
/// The full angle that a rectangle or a disc shines into, in degrees.
pub const SPREAD: Param = Param::scalar("spread", Range::new(1.0, 180.0, "an angle from 1 to 180 degrees")).or(180.0);
pub const IN_CAMERA: Param = Param::switch("in_camera");
pub const SUN_IN_CAMERA: Param = IN_CAMERA.or(1.0);
/// Whether a spot fades out by a smoothstep of the cosine, as in Blender, rather than linearly with the angle.
pub const SMOOTH: Param = Param::switch("smooth");
/// Whether a point or a spot with a radius is a disc that faces whatever it lights, as in Blender, rather than a sphere.
pub const SOFT_FALLOFF: Param = Param::switch("soft_falloff");

/// The parameters of a spot's further beams. Those left out are the spot's own.
pub const BEAM_PARAMS: &[Param] = &[DIRECTION.required(), INTENSITY, INNER, OUTER];

/// The direction of a light that may be given none.
pub const DOWN: Vector3<f64> = Vector3::new(0.0, -1.0, 0.0);

/// The default [`INNER`], as a fraction of [`OUTER`].
const DEFAULT_INNER_FRACTION: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LightKind {
    Point,
    Spot,
    Sun,
    Rectangle,
    Disc,
}

impl Kind for LightKind {
    const ALL: &[Self] = &[Self::Point, Self::Spot, Self::Sun, Self::Rectangle, Self::Disc];

    fn name(self) -> &'static str {
        match self {
            Self::Point => "Point",
            Self::Spot => "Spot",
            Self::Sun => "Sun",
            Self::Rectangle => "Rectangle",
            Self::Disc => "Disc",
        }
    }

    fn params(self) -> &'static [Param] {
        match self {
            Self::Point => const { &[POSITION, INTENSITY.required(), TEMPERATURE, RADIUS, SOFT_FALLOFF, RANGE] },
            Self::Spot => {
                const {
                    &[
                        POSITION,
                        DIRECTION,
                        LOOK_AT,
                        INTENSITY.required(),
                        TEMPERATURE,
                        INNER,
                        OUTER,
                        SMOOTH,
                        RADIUS,
                        SOFT_FALLOFF,
                        RANGE,
                    ]
                }
            }
            Self::Sun => const { &[DIRECTION.required(), IRRADIANCE, TEMPERATURE, SIZE, SUN_IN_CAMERA] },
            Self::Rectangle => {
                const {
                    &[
                        POSITION,
                        DIRECTION,
                        LOOK_AT,
                        UP,
                        INTENSITY.required(),
                        TEMPERATURE,
                        RECTANGLE_SIZE,
                        SPREAD,
                        IN_CAMERA,
                    ]
                }
            }
            Self::Disc => {
                const { &[POSITION, DIRECTION, LOOK_AT, INTENSITY.required(), TEMPERATURE, DISC_RADIUS, SPREAD, IN_CAMERA] }
            }
        }
    }
}

impl LightKind {
    /// The parameter that holds the light's colour and brightness.
    pub fn color_param(self) -> &'static Param {
        if self == Self::Sun { &IRRADIANCE } else { &INTENSITY }
    }
}

/// `T` refers to a texture: an index, or a handle until the light is added to a world.
#[derive(Clone, Debug, PartialEq)]
pub struct LightDesc<T = u32> {
    pub kind: LightKind,
    pub params: ParamSet,
    /// A spot's beams, besides the one along its own [`DIRECTION`]. See [`BEAM_PARAMS`].
    pub beams: Vec<ParamSet>,
    /// An image that a spot projects.
    pub profile: Option<T>,
    /// A point's or a spot's photometric profile, as an equirectangular image.
    pub ies: Option<T>,
    pub light_group: Option<LightGroup>,
}

/// One cone of a spot, with all defaults applied.
#[derive(Clone, Copy)]
pub struct Beam {
    pub direction: Vector3<f64>,
    pub intensity: Rgb,
    pub inner: f64,
    pub outer: f64,
}

impl<T> LightDesc<T> {
    pub fn new(kind: LightKind) -> Self {
        Self { kind, params: ParamSet::default(), beams: Vec::new(), profile: None, ies: None, light_group: None }
    }

    pub fn point(position: impl Into<Value>, intensity: impl Into<Value>) -> Self {
        Self::new(LightKind::Point).with(&POSITION, position).with(&INTENSITY, intensity)
    }

    pub fn spot(
        position: impl Into<Value>,
        direction: impl Into<Value>,
        intensity: impl Into<Value>,
        [inner, outer]: [f64; 2],
    ) -> Self {
        let spot = Self { kind: LightKind::Spot, ..Self::point(position, intensity) };
        spot.with(&DIRECTION, direction).with(&INNER, inner).with(&OUTER, outer)
    }

    pub fn sun(direction: impl Into<Value>, irradiance: impl Into<Value>) -> Self {
        Self::new(LightKind::Sun).with(&DIRECTION, direction).with(&IRRADIANCE, irradiance)
    }

    pub fn with(mut self, param: &Param, value: impl Into<Value>) -> Self {
        self.params.set(param, value);
        self
    }

    /// The same light, with other references to its textures.
    pub fn with_textures<U>(self, profile: Option<U>, ies: Option<U>) -> LightDesc<U> {
        LightDesc {
            kind: self.kind,
            params: self.params,
            beams: self.beams,
            profile,
            ies,
            light_group: self.light_group,
        }
    }

    /// The way that it is aimed, if it is. It is not normalised.
    pub fn direction(&self) -> Option<Vector3<f64>> {
        let to_target = self.params.given(&LOOK_AT).map(|target| target.vector() - self.params.vector(&POSITION));
        to_target.or(self.params.given(&DIRECTION).map(Value::vector))
    }

    /// The factor that its temperature gives its colour.
    pub fn tint(&self) -> Rgb {
        self.params.given(&TEMPERATURE).map_or(Rgb::repeat(1.0), |kelvin| blackbody::color(kelvin.scalar()))
    }

    /// All the cones of a spot, its own first.
    pub fn resolved_beams(&self) -> impl Iterator<Item = Beam> {
        let own = self.direction().map(|direction| (&self.params, direction));
        let others = self.beams.iter().map(|beam| (beam, beam.vector(&DIRECTION)));
        own.into_iter().chain(others).map(|(beam, direction)| {
            let inherited = |param: &Param| beam.given(param).unwrap_or(self.params.value(param));
            // A photometric profile gives the beam its shape, unless it has a cone too. A projected image needs one.
            let has_cone = self.ies.is_none()
                || self.profile.is_some()
                || [&INNER, &OUTER].iter().any(|angle| beam.given(angle).or(self.params.given(angle)).is_some());
            if !has_cone {
                return Beam { direction, intensity: inherited(&INTENSITY).color(), inner: 180.0, outer: 180.0 };
            }
            let outer = inherited(&OUTER).scalar();
            // The spot's inner angle might not fit inside a beam that has an outer angle of its own.
            let inner = match beam.given(&OUTER) {
                Some(_) => beam.given(&INNER),
                None => beam.given(&INNER).or(self.params.given(&INNER)),
            };
            Beam {
                direction,
                intensity: inherited(&INTENSITY).color(),
                inner: inner.map_or(DEFAULT_INNER_FRACTION * outer, Value::scalar),
                outer,
            }
        })
    }

    pub fn check(&self) -> Result<(), String> {
        const NO_DIRECTION: &str = "the light's `direction` is zero";
        self.params.check(self.kind.params(), self.kind.name())?;
        if self.params.given(&LOOK_AT).is_some() {
            if self.params.given(&DIRECTION).is_some() {
                return Err("a light has a `direction` or a `look_at`, not both".into());
            }
            self.direction().and_then(unit_direction).ok_or("the light's `look_at` is the same as its `position`")?;
        }
        if self.ies.is_some() && !matches!(self.kind, LightKind::Point | LightKind::Spot) {
            return Err("only a point or a spot has an IES profile".into());
        }
        if self.kind != LightKind::Spot {
            if !self.beams.is_empty() || self.profile.is_some() {
                return Err("only a spot has beams or a profile".into());
            }
            let direction = unit_direction(self.direction().unwrap_or(DOWN)).ok_or(NO_DIRECTION)?;
            let is_across =
                |up: Value| unit_direction(up.vector()).is_some_and(|up| up.cross(&direction).norm() > 1e-4);
            if !self.params.given(&UP).is_none_or(is_across) {
                return Err("the light's `up` is zero, or along its direction".into());
            }
            return Ok(());
        }
        for beam in &self.beams {
            beam.check(BEAM_PARAMS, "Beam")?;
        }
        if self.resolved_beams().next().is_none() {
            return Err("a spot needs a `direction`, a `look_at` or `beams`".into());
        }
        for beam in self.resolved_beams() {
            if beam.inner > beam.outer {
                return Err("the spot's `inner` angle is wider than its `outer`".into());
            }
            if self.profile.is_some() && beam.outer >= 90.0 {
                return Err("a spot with a `profile` has an `outer` angle below 90 degrees".into());
            }
            unit_direction(beam.direction).ok_or(NO_DIRECTION)?;
        }
        Ok(())
    }
}
