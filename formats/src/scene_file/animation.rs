//! The scene format's keyframes, deformers and bursts.

use super::numbers::*;
use serde::Deserialize;
use tandem_world::limits;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Animation<K> {
    pub keys: Vec<K>,
    #[serde(default)]
    pub curve: Curve,
    #[serde(default)]
    pub repeat: Repeat,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum Curve {
    Step,
    #[default]
    Linear,
    Smooth,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum Repeat {
    #[default]
    Once,
    Loop,
    PingPong,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeKey {
    pub time: NonNegative,
    pub position: Option<Triple>,
    pub rotation: Option<Triple>,
    pub scale: Option<Triple>,
    pub visible: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CameraKey {
    pub time: NonNegative,
    pub position: Option<Triple>,
    pub look_at: Option<Triple>,
    pub up: Option<Triple>,
    pub fov: Option<Fov>,
    pub aperture: Option<NonNegative>,
    pub focus_distance: Option<Positive>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MorphKey {
    pub time: NonNegative,
    pub file: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Deform {
    Wave {
        amplitude: Triple,
        direction: Option<Triple>,
        wavelength: Option<Span>,
        period: Option<Span>,
    },
    Twist {
        angle: Real,
        period: Option<Span>,
    },
    Morph {
        keys: Vec<MorphKey>,
        #[serde(default)]
        curve: Curve,
        #[serde(default)]
        repeat: Repeat,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    pub time: NonNegative,
    pub pieces: Option<Count<2, { limits::PIECES }>>,
    pub speed: Option<NonNegative>,
    pub gravity: Option<NonNegative>,
    pub floor: Option<Real>,
    pub lifetime: Option<Span>,
    pub seed: Option<Count<0, { u32::MAX }>>,
}
