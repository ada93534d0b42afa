//! The sky: what a ray sees when it hits nothing.

use super::param::{Desc, Kind, Param, Range};

pub const COLOR: Param = Param::color("color").required();
pub const ZENITH: Param = Param::color("zenith").required();
pub const HORIZON: Param = Param::color("horizon").required();
/// By default a gradient's ground has the colour of its horizon.
pub const GRADIENT_GROUND: Param = Param::color("ground");
pub const STRENGTH: Param = Param::scalar("strength", Range::NON_NEGATIVE).or(1.0);
/// About +Y, in degrees.
pub const ROTATION: Param = Param::scalar("rotation", Range::ANY).or(0.0);
/// The sun's angle above the horizon.
pub const ELEVATION: Param =
    Param::scalar("elevation", Range::new(-90.0, 90.0, "an elevation from -90 to 90 degrees")).or(45.0);
/// The sun's angle from −Z towards +X.
pub const AZIMUTH: Param = Param::scalar("azimuth", Range::ANY).or(0.0);
/// The density of aerosols, relative to a clear day.
pub const HAZE: Param = Param::scalar("haze", Range::new(0.0, 100.0, "a haze from 0 to 100")).or(1.0);
pub const GROUND_ALBEDO: Param = Param::color("ground").or(0.2);
/// The sun's angular diameter, in degrees.
pub const SUN_SIZE: Param = Param::scalar("sun_size", Range::HALF_ANGLE).or(0.53);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkyKind {
    Uniform,
    Gradient,
    /// An equirectangular environment map.
    Image,
    /// A cube map, which is resampled to an equirectangular one.
    Cube,
    Daylight,
}

impl Kind for SkyKind {
    const ALL: &[Self] = &[Self::Uniform, Self::Gradient, Self::Image, Self::Cube, Self::Daylight];

    fn name(self) -> &'static str {
        match self {
            Self::Uniform => "Uniform",
            Self::Gradient => "Gradient",
            Self::Image => "Image",
            Self::Cube => "Cube",
            Self::Daylight => "Daylight",
        }
    }

    fn params(self) -> &'static [Param] {
        match self {
            Self::Uniform => &[COLOR],
            Self::Gradient => &[ZENITH, HORIZON, GRADIENT_GROUND],
            Self::Image | Self::Cube => &[STRENGTH, ROTATION],
            Self::Daylight => &[ELEVATION, AZIMUTH, HAZE, GROUND_ALBEDO, STRENGTH, SUN_SIZE],
        }
    }
}

impl SkyKind {
    /// Whether its environment map is computed from its parameters.
    pub fn is_procedural(self) -> bool {
        matches!(self, Self::Gradient | Self::Daylight)
    }
}

pub type SkyDesc = Desc<SkyKind>;

impl SkyDesc {
    pub fn black() -> Self {
        Self::new(SkyKind::Uniform).with(&COLOR, 0.0)
    }

    pub fn gradient<V: Into<super::Value>>([zenith, horizon, ground]: [V; 3]) -> Self {
        Self::new(SkyKind::Gradient).with(&ZENITH, zenith).with(&HORIZON, horizon).with(&GRADIENT_GROUND, ground)
    }
}
