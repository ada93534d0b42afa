//! The scene format's textures.

use super::numbers::*;
use tandem_world::limits;

use serde::Deserialize;

#[derive(Clone, Copy, Default, Deserialize)]
pub enum Channel {
    #[default]
    Red = 0,
    Green = 1,
    Blue = 2,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Texture {
    Image {
        file: String,
        scale: Option<[Scale; 2]>,
        #[serde(default)]
        offset: [Real; 2],
        #[serde(default)]
        channel: Channel,
        #[serde(default)]
        triplanar: bool,
        relief: Option<Real>,
    },
    Checker {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
    },
    Turbulence {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
        octaves: Option<Octaves>,
    },
    Marble {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
        octaves: Option<Octaves>,
        distortion: Option<Real>,
    },
    Wood {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
        octaves: Option<Octaves>,
        distortion: Option<Real>,
    },
}

pub type Octaves = Count<1, { limits::OCTAVES }>;
