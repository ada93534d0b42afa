//! The scene format's materials. A field that ends in `texture` names an entry of the scene's `textures`, or else a file.

use super::described::{Fields, ReadField, Variants, parse_enum, read_value};
use super::lights::{LIGHT_GROUP, read_light_group};
use serde::de::{Error, MapAccess};
use serde::{Deserialize, Deserializer};
use std::sync::LazyLock;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, NamedMetal};

/// Overrides principled inputs in any model material of the same name.
pub const ADJUSTED: &str = "Adjusted";

pub struct Material {
    /// Its textures are not bound yet.
    pub desc: MaterialDesc,
    pub texture_names: Vec<(Input, String)>,
    /// It is an [`ADJUSTED`], so `desc` holds only the overrides.
    pub is_adjustment: bool,
    /// The material that an adjustment is a copy of. Without one, it changes those of its own name.
    pub base_name: Option<String>,
    /// The textures that are given as `None`, which an adjustment takes away.
    pub removed_textures: Vec<Input>,
    pub metal: Option<NamedMetal>,
}

fn fields(name: &'static str, kind: MaterialKind) -> Fields {
    let params = Vec::from_iter(kind.slots().filter(|slot| slot.has_field).map(|slot| slot.param));
    let can_emit = kind.slots().any(|slot| slot.input == Input::Emission);
    let textures = Vec::from_iter(kind.slots().filter_map(|slot| slot.texture_field));
    Fields::new(name, &params).optional(&textures).optional(if can_emit { &[LIGHT_GROUP] } else { &[] })
}

/// One for each kind of material, and then [`ADJUSTED`].
static VARIANTS: LazyLock<Variants> = LazyLock::new(|| {
    let kinds = MaterialKind::ALL.map(|kind| {
        let fields = fields(kind.name(), kind);
        if kind == MaterialKind::Metal { fields.optional(&["name"]) } else { fields }
    });
    kinds.into_iter().chain([fields(ADJUSTED, MaterialKind::Principled).optional(&["from"])]).collect()
});

impl<'de> Deserialize<'de> for Material {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_enum(deserializer, "Material", &VARIANTS, |variant| {
            let kind = MaterialKind::ALL.get(variant).copied();
            Self {
                desc: MaterialDesc::new(kind.unwrap_or(MaterialKind::Principled)),
                texture_names: Vec::new(),
                is_adjustment: kind.is_none(),
                base_name: None,
                removed_textures: Vec::new(),
                metal: None,
            }
        })
    }
}

impl<'de> ReadField<'de> for Material {
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        if name == "name" {
            self.metal = map.next_value()?;
            return Ok(());
        }
        if name == "from" {
            self.base_name = map.next_value()?;
            return Ok(());
        }
        if name == LIGHT_GROUP {
            self.desc.light_group = read_light_group(map)?;
            return Ok(());
        }
        let slot = self.desc.kind.slots().find(|slot| slot.param.name == name || slot.texture_field == Some(name));
        let slot = slot.ok_or_else(|| Error::custom("unknown field"))?;
        if slot.texture_field == Some(name) {
            match map.next_value()? {
                Some(texture) => self.texture_names.push((slot.input, texture)),
                None => self.removed_textures.push(slot.input),
            }
        } else if let Some(value) = read_value(&slot.param, map)? {
            self.desc.set(slot.input, value);
        }
        Ok(())
    }
}
