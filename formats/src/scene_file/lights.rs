//! The scene format's lights and skies.

use super::described::{Fields, ReadField, Variants, parse_enum, parse_params, read_param};
use serde::de::{Error, MapAccess};
use serde::{Deserialize, Deserializer};
use std::sync::LazyLock;
use tandem_world::description::light::BEAM_PARAMS;
use tandem_world::description::{Kind, LightDesc, LightGroup, LightKind, ParamSet, SkyDesc, SkyKind};

/// The field of lights, skies and materials that names their group.
pub const LIGHT_GROUP: &str = "light_group";

pub struct LightGroupName(pub LightGroup);

impl<'de> Deserialize<'de> for LightGroupName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        LightGroup::new(&String::deserialize(deserializer)?).map(Self).map_err(Error::custom)
    }
}

pub fn read_light_group<'de, A: MapAccess<'de>>(map: &mut A) -> Result<Option<LightGroup>, A::Error> {
    Ok(map.next_value::<Option<LightGroupName>>()?.map(|name| name.0))
}

pub struct Light {
    /// Its profiles are file names.
    pub desc: LightDesc<String>,
    pub name: Option<String>,
    pub is_visible: bool,
}

static LIGHTS: LazyLock<Variants> = LazyLock::new(|| {
    let fields = |&kind| match kind {
        LightKind::Spot => Fields::of(kind).optional(&["profile", "ies", "beams"]),
        LightKind::Point => Fields::of(kind).optional(&["ies"]),
        _ => Fields::of(kind),
    };
    LightKind::ALL.iter().map(|kind| fields(kind).optional(&[LIGHT_GROUP, "name", "visible"])).collect()
});

impl<'de> Deserialize<'de> for Light {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let start =
            |variant: usize| Self { desc: LightDesc::new(LightKind::ALL[variant]), name: None, is_visible: true };
        let mut light = parse_enum(deserializer, "Light", &LIGHTS, start)?;
        // A hidden light stays in the world, so that the editor can list it.
        if !light.is_visible {
            let LightDesc { kind, params, beams, .. } = &mut light.desc;
            for params in beams.iter_mut().chain([params]) {
                params.set(kind.color_param(), 0.0);
            }
        }
        Ok(light)
    }
}

impl<'de> ReadField<'de> for Light {
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        let desc = &mut self.desc;
        match name {
            "name" => self.name = map.next_value()?,
            "visible" => self.is_visible = map.next_value::<Option<bool>>()?.unwrap_or(true),
            "profile" => desc.profile = map.next_value()?,
            LIGHT_GROUP => desc.light_group = read_light_group(map)?,
            "ies" => desc.ies = map.next_value()?,
            "beams" => desc.beams = map.next_value::<Vec<Beam>>()?.into_iter().map(|Beam(params)| params).collect(),
            _ => read_param(desc.kind.params(), name, map, &mut desc.params)?,
        }
        Ok(())
    }
}

struct Beam(ParamSet);

impl<'de> Deserialize<'de> for Beam {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static FIELDS: LazyLock<Fields> = LazyLock::new(|| Fields::new("Beam", BEAM_PARAMS));
        parse_params(deserializer, &FIELDS, BEAM_PARAMS).map(Self)
    }
}

pub struct Sky {
    pub desc: SkyDesc,
    /// An `Image`'s one file, or a `Cube`'s faces.
    pub files: Vec<String>,
    /// An image that the camera sees in place of an `Image`'s file.
    pub background: Option<String>,
    pub light_group: Option<LightGroup>,
}

static SKIES: LazyLock<Variants> = LazyLock::new(|| {
    let fields = |&kind| match kind {
        SkyKind::Image => Fields::of(kind).required(&["file"]).optional(&["background_texture"]),
        SkyKind::Cube => Fields::of(kind).required(&["files"]),
        _ => Fields::of(kind),
    };
    SkyKind::ALL.iter().map(|kind| fields(kind).optional(&[LIGHT_GROUP])).collect()
});

impl<'de> Deserialize<'de> for Sky {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let start = |variant: usize| Self {
            desc: SkyDesc::new(SkyKind::ALL[variant]),
            files: Vec::new(),
            background: None,
            light_group: None,
        };
        parse_enum(deserializer, "Sky", &SKIES, start)
    }
}

impl<'de> ReadField<'de> for Sky {
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match name {
            "file" => self.files = vec![map.next_value()?],
            LIGHT_GROUP => self.light_group = read_light_group(map)?,
            "background_texture" => self.background = map.next_value()?,
            "files" => self.files = map.next_value()?,
            _ => read_param(self.desc.kind.params(), name, map, &mut self.desc.params)?,
        }
        Ok(())
    }
}
