//! Punctual lights: points, spots and suns. Area lights come from emissive materials instead.

use super::param::{Kind, Param, ParamSet, Range, Value};
use crate::math::{Rgb, unit_direction};
use nalgebra::Vector3;

pub const POSITION: Param = Param::vector("position", Range::ANY).required();
/// The way that the light travels.
pub const DIRECTION: Param = Param::vector("direction", Range::ANY);
/// Radiant intensity: power per steradian.
pub const INTENSITY: Param = Param::color("intensity");
/// The distance at which the light has faded to nothing. By default it never does.
pub const RANGE: Param = Param::scalar("range", Range::SPAN);
/// The half-angles in degrees between which a spot fades out.
pub const INNER: Param = Param::scalar("inner", Range::HALF_ANGLE);
pub const OUTER: Param = Param::scalar("outer", Range::HALF_ANGLE).or(45.0);
pub const IRRADIANCE: Param = Param::color("irradiance").required();
/// A sun's angular diameter, in degrees.
pub const SIZE: Param = Param::scalar("size", Range::HALF_ANGLE).or(0.0);

/// The parameters of a spot's further beams. Those left out are the spot's own.
pub const BEAM_PARAMS: &[Param] = &[DIRECTION.required(), INTENSITY, INNER, OUTER];

/// The default [`INNER`], as a fraction of [`OUTER`].
const DEFAULT_INNER_FRACTION: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LightKind {
    Point,
    Spot,
    Sun,
}

impl Kind for LightKind {
    const ALL: &[Self] = &[Self::Point, Self::Spot, Self::Sun];

    fn name(self) -> &'static str {
        match self {
            Self::Point => "Point",
            Self::Spot => "Spot",
            Self::Sun => "Sun",
        }
    }

    fn params(self) -> &'static [Param] {
        match self {
            Self::Point => const { &[POSITION, INTENSITY.required(), RANGE] },
            Self::Spot => const { &[POSITION, DIRECTION, INTENSITY.required(), INNER, OUTER, RANGE] },
            Self::Sun => const { &[DIRECTION.required(), IRRADIANCE, SIZE] },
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
        Self { kind, params: ParamSet::default(), beams: Vec::new(), profile: None }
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

    pub fn with_profile<U>(self, profile: Option<U>) -> LightDesc<U> {
        LightDesc { kind: self.kind, params: self.params, beams: self.beams, profile }
    }

    /// All the cones of a spot, its own first.
    pub fn resolved_beams(&self) -> impl Iterator<Item = Beam> {
        let own = self.params.given(&DIRECTION).map(|_| &self.params);
        own.into_iter().chain(&self.beams).map(|beam| {
            let inherited = |param: &Param| beam.given(param).unwrap_or(self.params.value(param));
            let outer = inherited(&OUTER).scalar();
            // The spot's inner angle might not fit inside a beam that has an outer angle of its own.
            let inner = match beam.given(&OUTER) {
                Some(_) => beam.given(&INNER),
                None => beam.given(&INNER).or(self.params.given(&INNER)),
            };
            Beam {
                direction: beam.vector(&DIRECTION),
                intensity: inherited(&INTENSITY).color(),
                inner: inner.map_or(DEFAULT_INNER_FRACTION * outer, Value::scalar),
                outer,
            }
        })
    }

    pub fn check(&self) -> Result<(), String> {
        const NO_DIRECTION: &str = "the light's `direction` is zero";
        self.params.check(self.kind.params(), self.kind.name())?;
        if self.kind != LightKind::Spot {
            if !self.beams.is_empty() || self.profile.is_some() {
                return Err("only a spot has beams or a profile".into());
            }
            if self.kind == LightKind::Sun && unit_direction(self.params.vector(&DIRECTION)).is_none() {
                return Err(NO_DIRECTION.into());
            }
            return Ok(());
        }
        for beam in &self.beams {
            beam.check(BEAM_PARAMS, "Beam")?;
        }
        if self.resolved_beams().next().is_none() {
            return Err("a spot needs a `direction`, or `beams`".into());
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
