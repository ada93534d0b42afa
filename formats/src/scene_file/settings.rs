//! The `render` and `film` blocks. Their fields and ranges come from [`Settings::INFO`].

use super::described::{Fields, Number, ReadField, parse_struct};
use super::numbers::{Color, color};
use super::numbers::{Count, Span};
use super::{Located, Source};
use crate::{Diagnostic, lut};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;
use std::sync::LazyLock;
use tandem_world::description::Range;
use tandem_world::limits;
use tandem_world::settings::{self, Section, Settings, Slot};

#[derive(Default)]
pub struct Render(Block);

pub struct Film(Block);

/// The settings that one block holds.
#[derive(Default)]
struct Block {
    settings: Settings,
    /// The name of the LUT, which is loaded after parsing.
    lut_file: Option<String>,
}

impl<'a> Source<'a> {
    /// Joins a scene's two blocks into its layer of settings, and loads the LUT.
    pub fn settings(&self, render: &Render, film: Option<&Located<'a, Film>>) -> Result<Settings, Diagnostic> {
        let Some(located) = film else { return Ok(render.0.settings.clone()) };
        let Film(Block { mut settings, lut_file }) = self.parse(located)?;
        if let Some(name) = lut_file {
            let path = self.find(located, "LUT", &name)?;
            settings.lut = Some(self.cache.get_or_load(format!("LUT {path:?}"), &[&path], |_| lut::load(&path))?);
        }
        Ok(settings.over(&render.0.settings))
    }
}

fn fields_of(name: &'static str, section: Section) -> Fields {
    let names = Settings::INFO.iter().filter(|info| info.section == section).map(|info| info.field);
    Fields::new(name, []).optional(&Vec::from_iter(names))
}

impl<'de> Deserialize<'de> for Render {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static FIELDS: LazyLock<Fields> = LazyLock::new(|| fields_of("Render", Section::Render));
        parse_struct(deserializer, &FIELDS, Block::default()).map(Self)
    }
}

impl<'de> Deserialize<'de> for Film {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static FIELDS: LazyLock<Fields> = LazyLock::new(|| fields_of("Film", Section::Film));
        parse_struct(deserializer, &FIELDS, Block::default()).map(Self)
    }
}

impl<'de> ReadField<'de> for Block {
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        let info = Settings::INFO.iter().find(|info| info.field == name).expect("only known fields are read");
        match (info.slot)(&mut self.settings) {
            Slot::Switch(value) => *value = map.next_value()?,
            Slot::Count(value, range) => {
                let range = Range::integers(*range.start(), *range.end());
                *value = map.next_value_seed(OptionalNumber(range))?.map(|count| count as u32);
            }
            Slot::Float(value, range, expected) => {
                let range = Range::new((*range.start()).into(), (*range.end()).into(), expected);
                *value = map.next_value_seed(OptionalNumber(range))?.map(|number| number as f32);
            }
            Slot::Double(value, range, expected) => {
                *value = map.next_value_seed(OptionalNumber(Range::new(*range.start(), *range.end(), expected)))?;
            }
            Slot::Size(value) => *value = map.next_value::<Option<Size>>()?.map(|size| size.0),
            Slot::Color(value) => *value = map.next_value::<Option<Color>>()?.map(|channels| color(channels).into()),
            Slot::Device(value) => *value = Some(map.next_value::<Device>()?.into()),
            Slot::Mode(value) => *value = map.next_value::<Option<Mode>>()?.map(Into::into),
            Slot::Filter(value) => *value = map.next_value::<Option<Filter>>()?.map(Into::into),
            Slot::Tone(value) => *value = map.next_value::<Option<Tone>>()?.map(Into::into),
            Slot::Lut(_) => self.lut_file = map.next_value()?,
        }
        Ok(())
    }
}

/// A number in this range, or `None`.
struct OptionalNumber(Range);

impl<'de> DeserializeSeed<'de> for OptionalNumber {
    type Value = Option<f64>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for OptionalNumber {
    type Value = Option<f64>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number")
    }

    fn visit_none<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        Number(self.0).deserialize(deserializer).map(Some)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "[Count<0, { u32::MAX }>; 2]")]
struct Size([u32; 2]);

impl TryFrom<[Count<0, { u32::MAX }>; 2]> for Size {
    type Error = String;

    fn try_from([width, height]: [Count<0, { u32::MAX }>; 2]) -> Result<Self, String> {
        limits::check_image_size([width.0, height.0]).map(|()| Self([width.0, height.0]))
    }
}

// The spelling of each choice in a scene file.

#[derive(Deserialize)]
enum Device {
    Auto,
    Cpu,
    Cuda,
    Vulkan,
    Hybrid,
}

impl From<Device> for settings::Device {
    fn from(device: Device) -> Self {
        match device {
            Device::Auto => Self::Auto,
            Device::Cpu => Self::Cpu,
            Device::Cuda => Self::Cuda,
            Device::Vulkan => Self::Vulkan,
            Device::Hybrid => Self::Hybrid,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
enum Mode {
    Paths,
    Occlusion { reach: Option<Span> },
    Whitted,
    Cached,
}

impl From<Mode> for settings::Mode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Paths => Self::Paths,
            Mode::Occlusion { reach } => Self::Occlusion(reach.map_or(0.0, |reach| reach.0 as f32)),
            Mode::Whitted => Self::Whitted,
            Mode::Cached => Self::Cached,
        }
    }
}

#[derive(Deserialize)]
enum Filter {
    Box,
    BlackmanHarris,
}

impl From<Filter> for settings::Filter {
    fn from(filter: Filter) -> Self {
        match filter {
            Filter::Box => Self::Box,
            Filter::BlackmanHarris => Self::BlackmanHarris,
        }
    }
}

#[derive(Deserialize)]
enum Tone {
    Neutral,
    #[serde(alias = "AgX")]
    Agx,
    #[serde(alias = "ACES")]
    Aces,
    Srgb,
}

impl From<Tone> for settings::Tone {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Neutral => Self::Neutral,
            Tone::Agx => Self::Agx,
            Tone::Aces => Self::Aces,
            Tone::Srgb => Self::Srgb,
        }
    }
}
