//! Named numeric parameters, like those of pbrt's `ParameterDictionary`.

use crate::limits::MAGNITUDE;
use crate::math::Rgb;
use nalgebra::Vector3;

/// The numbers that a parameter accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: f64,
    pub max: f64,
    /// Completes "expected ..." in an error. `None` for a range of whole numbers.
    expected: Option<&'static str>,
}

impl Range {
    pub const ANY: Self = Self::new(-MAGNITUDE, MAGNITUDE, "a number");
    pub const NON_NEGATIVE: Self = Self::new(0.0, MAGNITUDE, "a number of 0 or more");
    pub const POSITIVE: Self = Self::new(f32::from_bits(1) as f64, MAGNITUDE, "a number above 0");
    /// A length or a duration that is divided by.
    pub const SPAN: Self = Self::new(1e-9, MAGNITUDE, "a number of 1e-9 or more");
    pub const FRACTION: Self = Self::new(0.0, 1.0, "a number from 0 to 1");
    pub const HALF_ANGLE: Self = Self::new(0.0, 180.0, "an angle from 0 to 180 degrees");
    pub const SEED: Self = Self::integers(0, u32::MAX);

    pub const fn new(min: f64, max: f64, expected: &'static str) -> Self {
        Self { min, max, expected: Some(expected) }
    }

    pub const fn integers(min: u32, max: u32) -> Self {
        Self { min: min as f64, max: max as f64, expected: None }
    }

    pub fn is_integer(&self) -> bool {
        self.expected.is_none()
    }

    pub fn check(&self, value: f64) -> Result<f64, String> {
        let Self { min, max, expected } = *self;
        let Some(expected) = expected else {
            if value.fract() == 0.0 && (min..=max).contains(&value) {
                return Ok(value);
            }
            return Err(format!("expected a whole number from {min} to {max}, found {value}"));
        };
        if !value.is_finite() {
            Err(format!("{value} is not a finite number"))
        } else if value.abs() > MAGNITUDE {
            Err(format!("{value:e} is past the limit of {MAGNITUDE:e}"))
        } else if (min as f32..=max as f32).contains(&(value as f32)) {
            // Compared as `f32`, so that a bound such as 0.01 is in range when the library passes it.
            Ok(value.clamp(min, max))
        } else {
            Err(format!("expected {expected}, found {value}"))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParamType {
    Scalar,
    Pair,
    Vector,
    /// Linear RGB.
    Color,
    /// `true` or `false`, held as 1 or 0.
    Switch,
}

impl ParamType {
    pub fn components(self) -> usize {
        match self {
            Self::Scalar | Self::Switch => 1,
            Self::Pair => 2,
            Self::Vector | Self::Color => 3,
        }
    }
}

/// A parameter's value. Components past those of its [`ParamType`] are ignored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value(pub [f64; 3]);

impl Value {
    pub const fn splat(value: f64) -> Self {
        Self([value; 3])
    }

    pub fn scalar(self) -> f64 {
        self.0[0]
    }

    pub fn vector(self) -> Vector3<f64> {
        self.0.into()
    }

    pub fn color(self) -> Rgb {
        self.vector().cast()
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::splat(value)
    }
}

impl From<f32> for Value {
    fn from(value: f32) -> Self {
        Self::splat(value.into())
    }
}

impl From<bool> for Value {
    fn from(is_on: bool) -> Self {
        Self::splat(is_on.into())
    }
}

impl From<u32> for Value {
    fn from(value: u32) -> Self {
        Self::splat(value.into())
    }
}

impl<T: Into<f64> + Copy> From<[T; 2]> for Value {
    fn from([x, y]: [T; 2]) -> Self {
        Self([x.into(), y.into(), 0.0])
    }
}

impl<T: Into<f64>> From<[T; 3]> for Value {
    fn from(components: [T; 3]) -> Self {
        Self(components.map(Into::into))
    }
}

impl<T: Into<f64> + nalgebra::Scalar> From<Vector3<T>> for Value {
    fn from(vector: Vector3<T>) -> Self {
        <[T; 3]>::from(vector).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Param {
    /// Its field name in a scene file.
    pub name: &'static str,
    pub param_type: ParamType,
    /// Applies to each component.
    pub range: Range,
    /// Without one, leaving the parameter out has a meaning of its own, unless it is required.
    pub default: Option<Value>,
    pub is_required: bool,
}

impl Param {
    const fn new(name: &'static str, param_type: ParamType, range: Range) -> Self {
        Self { name, param_type, range, default: None, is_required: false }
    }

    pub const fn scalar(name: &'static str, range: Range) -> Self {
        Self::new(name, ParamType::Scalar, range)
    }

    /// It is off by default.
    pub const fn switch(name: &'static str) -> Self {
        Self::new(name, ParamType::Switch, Range::integers(0, 1)).or(0.0)
    }

    pub const fn pair(name: &'static str, range: Range) -> Self {
        Self::new(name, ParamType::Pair, range)
    }

    pub const fn vector(name: &'static str, range: Range) -> Self {
        Self::new(name, ParamType::Vector, range)
    }

    pub const fn color(name: &'static str) -> Self {
        Self::new(name, ParamType::Color, Range::NON_NEGATIVE)
    }

    /// Sets the default of every component.
    pub const fn or(self, default: f64) -> Self {
        Self { default: Some(Value::splat(default)), ..self }
    }

    pub const fn or_vector(self, default: [f64; 3]) -> Self {
        Self { default: Some(Value(default)), ..self }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn check(&self, value: Value) -> Result<(), String> {
        for &component in &value.0[..self.param_type.components()] {
            self.range.check(component).map_err(|why| format!("`{}`: {why}", self.name))?;
        }
        Ok(())
    }
}

/// The parameters that have been given. Reading any other yields its default, or else zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParamSet(Vec<(&'static str, Value)>);

impl ParamSet {
    pub fn set(&mut self, param: &Param, value: impl Into<Value>) {
        // Kept sorted, so that equal sets compare equal.
        match self.0.binary_search_by_key(&param.name, |&(name, _)| name) {
            Ok(index) => self.0[index].1 = value.into(),
            Err(index) => self.0.insert(index, (param.name, value.into())),
        }
    }

    pub fn unset(&mut self, param: &Param) {
        self.0.retain(|&(name, _)| name != param.name);
    }

    pub fn with(mut self, param: &Param, value: impl Into<Value>) -> Self {
        self.set(param, value);
        self
    }

    pub fn given(&self, param: &Param) -> Option<Value> {
        self.0.iter().find(|&&(name, _)| name == param.name).map(|&(_, value)| value)
    }

    pub fn value(&self, param: &Param) -> Value {
        self.given(param).or(param.default).unwrap_or(Value::splat(0.0))
    }

    pub fn scalar(&self, param: &Param) -> f64 {
        self.value(param).scalar()
    }

    pub fn integer(&self, param: &Param) -> u32 {
        self.scalar(param) as u32
    }

    pub fn pair(&self, param: &Param) -> [f64; 2] {
        let Value([x, y, _]) = self.value(param);
        [x, y]
    }

    pub fn vector(&self, param: &Param) -> Vector3<f64> {
        self.value(param).vector()
    }

    pub fn color(&self, param: &Param) -> Rgb {
        self.value(param).color()
    }

    /// Checks that everything given is one of `params` and in range, and that nothing required is missing. `owner`
    /// names what they belong to.
    pub fn check(&self, params: &[Param], owner: &str) -> Result<(), String> {
        for &(name, value) in &self.0 {
            let param = params.iter().find(|param| param.name == name);
            param.ok_or_else(|| format!("a `{owner}` has no `{name}`"))?.check(value)?;
        }
        match params.iter().find(|param| param.is_required && self.given(param).is_none()) {
            Some(missing) => Err(format!("a `{owner}` needs `{}`", missing.name)),
            None => Ok(()),
        }
    }
}

/// The kinds of one sort of thing, such as lights.
pub trait Kind: Copy + PartialEq + 'static {
    const ALL: &[Self];

    /// Its name in a scene file.
    fn name(self) -> &'static str;

    fn params(self) -> &'static [Param];
}

/// A kind of thing, and values for its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Desc<K> {
    pub kind: K,
    pub params: ParamSet,
}

impl<K: Kind> Desc<K> {
    pub fn new(kind: K) -> Self {
        Self { kind, params: ParamSet::default() }
    }

    pub fn with(mut self, param: &Param, value: impl Into<Value>) -> Self {
        self.params.set(param, value);
        self
    }

    pub fn check(&self) -> Result<(), String> {
        self.params.check(self.kind.params(), self.kind.name())
    }
}
