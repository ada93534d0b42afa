//! The schema of version 1 of the scene format, as documented in `docs/scene-format.md`.

use super::Located;
use super::animation::*;
use super::lights::LightGroupName;
use super::numbers::*;
use super::settings::{Film, Render};
use super::shapes::{RuleText, Scatter, Shape};
use super::{Light, Material, Sky, Texture};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tandem_world::RayVisibility;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene<'a> {
    #[serde(rename = "version")]
    _version: Option<Version>,
    #[serde(borrow)]
    pub camera: Option<Located<'a, Camera>>,
    #[serde(default)]
    pub bookmarks: Named<'a, Camera>,
    #[serde(default)]
    pub render: Render,
    pub film: Option<Located<'a, Film>>,
    pub sky: Option<Located<'a, Sky>>,
    #[serde(default)]
    pub textures: Named<'a, Texture<'a>>,
    #[serde(default)]
    pub materials: Named<'a, Material>,
    #[serde(default)]
    pub rules: Named<'a, RuleText<'a>>,
    #[serde(default)]
    pub nodes: Vec<Node<'a>>,
    #[serde(default)]
    pub lights: Vec<Located<'a, Light>>,
}

struct Version;

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Count::<1, { u32::MAX }>::deserialize(deserializer)?.0 {
            1 => Ok(Self),
            newer => {
                Err(D::Error::custom(format!("the scene is of version {newer}, and this tandem reads only version 1")))
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Camera {
    pub position: Option<Triple>,
    pub look_at: Option<Triple>,
    pub up: Option<Triple>,
    pub fov: Option<Fov>,
    pub focal_length: Option<FocalLength>,
    pub aperture: Option<NonNegative>,
    pub f_stop: Option<FStop>,
    pub focus_distance: Option<Positive>,
    pub projection: Option<Projection>,
    pub height: Option<Span>,
    pub shift: Option<[Shift; 2]>,
    pub near: Option<NonNegative>,
    pub far: Option<Span>,
    pub animation: Option<Animation<CameraKey>>,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Projection {
    Perspective,
    Orthographic,
    Panoramic,
}

/// A map from names to values. It keeps the file's order and any duplicate names, which a hash map would silently drop.
pub struct Named<'a, T>(pub Vec<(String, Located<'a, T>)>);

impl<T> Default for Named<'_, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de: 'a, 'a, T> Deserialize<'de> for Named<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a, T> Visitor<'de> for Named<'a, T> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a map from names, in braces")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node<'a> {
    pub name: Option<String>,
    #[serde(borrow)]
    pub shape: Option<Located<'a, Shape<'a>>>,
    pub material: Option<Located<'a, String>>,
    #[serde(default)]
    pub position: Triple,
    #[serde(default)]
    pub rotation: Triple,
    pub scale: Option<[Scale; 3]>,
    pub visible: Option<bool>,
    in_camera: Option<bool>,
    casts_shadows: Option<bool>,
    in_reflections: Option<bool>,
    lightmap_scale: Option<LightmapScale>,
    #[serde(default)]
    pub attributes: [Real; 4],
    #[serde(default)]
    pub spin: Triple,
    pub animation: Option<Located<'a, Animation<NodeKey>>>,
    #[serde(default)]
    pub deform: Vec<Located<'a, Deform>>,
    pub burst: Option<Located<'a, Burst>>,
    #[serde(default)]
    pub lights: Vec<Located<'a, Light>>,
    #[serde(default)]
    pub scatter: Vec<Located<'a, Scatter<'a>>>,
    #[serde(default)]
    pub children: Vec<Node<'a>>,
}

/// Overrides for one node of a model.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    #[serde(default)]
    pub position: Triple,
    #[serde(default)]
    pub rotation: Triple,
    pub scale: Option<[Scale; 3]>,
    pub visible: Option<bool>,
    in_camera: Option<bool>,
    casts_shadows: Option<bool>,
    in_reflections: Option<bool>,
    lightmap_scale: Option<LightmapScale>,
    pub material: Option<String>,
    pub intensity: Option<Color>,
    pub light_group: Option<LightGroupName>,
}

fn ray_visibility(switches: [Option<bool>; 3]) -> RayVisibility {
    let [camera, shadows, reflections] = switches.map(|switch| switch.unwrap_or(true));
    RayVisibility { camera, shadows, reflections }
}

impl Node<'_> {
    pub fn lightmap_scale(&self) -> f32 {
        self.lightmap_scale.map_or(1.0, |scale| scale.0 as f32)
    }

    pub fn ray_visibility(&self) -> RayVisibility {
        ray_visibility([self.in_camera, self.casts_shadows, self.in_reflections])
    }
}

impl Part {
    pub fn lightmap_scale(&self) -> f32 {
        self.lightmap_scale.map_or(1.0, |scale| scale.0 as f32)
    }

    pub fn ray_visibility(&self) -> RayVisibility {
        ray_visibility([self.in_camera, self.casts_shadows, self.in_reflections])
    }
}
