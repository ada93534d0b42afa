//! The scene format's textures.

use super::numbers::*;
use super::{GraphNode, Named};
use tandem_world::{description, limits};

use serde::Deserialize;

#[derive(Clone, Copy, Default, Deserialize)]
pub enum Channel {
    #[default]
    Red = 0,
    Green = 1,
    Blue = 2,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum Wrap {
    #[default]
    Repeat,
    Clamp,
    Mirror,
}

impl From<Wrap> for description::Wrap {
    fn from(wrap: Wrap) -> Self {
        match wrap {
            Wrap::Repeat => Self::Repeat,
            Wrap::Clamp => Self::Clamp,
            Wrap::Mirror => Self::Mirror,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Texture<'a> {
    Image {
        file: String,
        scale: Option<[Scale; 2]>,
        #[serde(default)]
        rotation: Real,
        #[serde(default)]
        offset: [Real; 2],
        #[serde(default)]
        wrap: [Wrap; 2],
        #[serde(default)]
        nearest: bool,
        #[serde(default)]
        uv_set: u32,
        #[serde(default)]
        channel: Channel,
        #[serde(default)]
        triplanar: bool,
        #[serde(default)]
        premultiply: bool,
        relief: Option<Real>,
    },
    Grid {
        file: String,
        name: Option<String>,
        fps: Option<Positive>,
        fit: Option<bool>,
    },
    Graph {
        #[serde(borrow)]
        nodes: Named<'a, GraphNode>,
        bounds: Option<[Triple; 2]>,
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
