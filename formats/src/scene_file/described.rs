//! Parses values whose kinds and fields come from the tables in [`tandem_world::description`], such as
//! `Sun(direction: (0, -1, 0), irradiance: (3, 3, 3))`. Numbers are checked here, while the parser knows their line.

use super::parse_hex_color;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};
use std::fmt;
use std::marker::PhantomData;
use tandem_world::description::{Kind, Param, ParamSet, ParamType, Range, Value};

/// The name and the fields of a struct, or of one variant of an enum.
pub struct Fields {
    name: &'static str,
    all: Vec<&'static str>,
    required: Vec<&'static str>,
}

impl Fields {
    pub fn new<'a>(name: &'static str, params: impl IntoIterator<Item = &'a Param>) -> Self {
        let mut fields = Self { name, all: Vec::new(), required: Vec::new() };
        for param in params {
            fields = if param.is_required { fields.required(&[param.name]) } else { fields.optional(&[param.name]) };
        }
        fields
    }

    pub fn of(kind: impl Kind) -> Self {
        Self::new(kind.name(), kind.params())
    }

    pub fn optional(mut self, names: &[&'static str]) -> Self {
        self.all.extend(names);
        self
    }

    pub fn required(mut self, names: &[&'static str]) -> Self {
        self.required.extend(names);
        self.optional(names)
    }
}

pub struct Variants {
    names: Vec<&'static str>,
    fields: Vec<Fields>,
}

impl FromIterator<Fields> for Variants {
    fn from_iter<I: IntoIterator<Item = Fields>>(fields: I) -> Self {
        let fields = Vec::from_iter(fields);
        Self { names: fields.iter().map(|variant| variant.name).collect(), fields }
    }
}

/// A value that is filled in field by field.
pub trait ReadField<'de> {
    /// Reads the value of one of its known fields.
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error>;
}

/// Parses an enum. `start` makes an empty value of the variant with that index.
pub fn parse_enum<'de, D: Deserializer<'de>, T: ReadField<'de>>(
    deserializer: D,
    name: &'static str,
    variants: &'static Variants,
    start: fn(usize) -> T,
) -> Result<T, D::Error> {
    deserializer.deserialize_enum(name, &variants.names, EnumVisitor { variants, start })
}

/// Parses a struct that has only parameters.
pub fn parse_params<'de, D: Deserializer<'de>>(
    deserializer: D,
    fields: &'static Fields,
    params: &'static [Param],
) -> Result<ParamSet, D::Error> {
    struct Params(&'static [Param], ParamSet);
    impl<'de> ReadField<'de> for Params {
        fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
            read_param(self.0, name, map, &mut self.1)
        }
    }
    Ok(parse_struct(deserializer, fields, Params(params, ParamSet::default()))?.1)
}

/// Parses a struct into `value`, which starts empty.
pub fn parse_struct<'de, D: Deserializer<'de>, T: ReadField<'de>>(
    deserializer: D,
    fields: &'static Fields,
    value: T,
) -> Result<T, D::Error> {
    deserializer.deserialize_struct(fields.name, &fields.all, StructVisitor { fields, value })
}

/// Reads the one of `params` that has this name into `values`.
pub fn read_param<'de, A: MapAccess<'de>>(
    params: &[Param],
    name: &str,
    map: &mut A,
    values: &mut ParamSet,
) -> Result<(), A::Error> {
    let param = params.iter().find(|param| param.name == name).ok_or_else(|| Error::custom("unknown field"))?;
    if let Some(value) = read_value(param, map)? {
        values.set(param, value);
    }
    Ok(())
}

/// `None` if the file says `None`.
pub fn read_value<'de, A: MapAccess<'de>>(param: &Param, map: &mut A) -> Result<Option<Value>, A::Error> {
    map.next_value_seed(ValueVisitor(param))
}

struct EnumVisitor<T> {
    variants: &'static Variants,
    start: fn(usize) -> T,
}

impl<'de, T: ReadField<'de>> Visitor<'de> for EnumVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "one of {}", self.variants.names.join(", "))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<T, A::Error> {
        let (index, variant) = data.variant_seed(Identifier::<VariantName>::new(&self.variants.names))?;
        let fields = &self.variants.fields[index];
        let value = (self.start)(index);
        if fields.all.is_empty() {
            variant.unit_variant()?;
            return Ok(value);
        }
        variant.struct_variant(&fields.all, StructVisitor { fields, value })
    }
}

struct StructVisitor<T> {
    fields: &'static Fields,
    value: T,
}

impl<'de, T: ReadField<'de>> Visitor<'de> for StructVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the fields of a `{}`", self.fields.name)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<T, A::Error> {
        let mut seen = Vec::new();
        while let Some(index) = map.next_key_seed(Identifier::<FieldName>::new(&self.fields.all))? {
            let name = self.fields.all[index];
            if seen.contains(&name) {
                return Err(Error::duplicate_field(name));
            }
            seen.push(name);
            self.value.read_field(name, &mut map)?;
        }
        match self.fields.required.iter().find(|name| !seen.contains(name)) {
            Some(missing) => Err(Error::missing_field(missing)),
            None => Ok(self.value),
        }
    }
}

/// Parses one of the known names, and gives its index.
struct Identifier<N> {
    known: &'static [&'static str],
    sort: PhantomData<N>,
}

trait NameSort {
    fn unknown<E: Error>(name: &str, known: &'static [&'static str]) -> E;
}

struct VariantName;
struct FieldName;

impl NameSort for VariantName {
    fn unknown<E: Error>(name: &str, known: &'static [&'static str]) -> E {
        E::unknown_variant(name, known)
    }
}

impl NameSort for FieldName {
    fn unknown<E: Error>(name: &str, known: &'static [&'static str]) -> E {
        E::unknown_field(name, known)
    }
}

impl<N> Identifier<N> {
    fn new(known: &'static [&'static str]) -> Self {
        Self { known, sort: PhantomData }
    }
}

impl<'de, N: NameSort> DeserializeSeed<'de> for Identifier<N> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl<N: NameSort> Visitor<'_> for Identifier<N> {
    type Value = usize;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<usize, E> {
        self.known.iter().position(|&known| known == name).ok_or_else(|| N::unknown(name, self.known))
    }
}

pub struct ValueVisitor<'a>(pub &'a Param);

impl<'de> DeserializeSeed<'de> for ValueVisitor<'_> {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0.is_required { self.visit_some(deserializer) } else { deserializer.deserialize_option(self) }
    }
}

impl<'de> Visitor<'de> for ValueVisitor<'_> {
    type Value = Option<Value>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.param_type {
            ParamType::Color => out.write_str("3 numbers in round brackets, or a hex colour such as \"#ff8800\""),
            other => write!(out, "an array of length {}", other.components()),
        }
    }

    fn visit_none<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        match self.0.param_type {
            ParamType::Scalar => Ok(Some(Number(self.0.range).deserialize(deserializer)?.into())),
            ParamType::Switch => Ok(Some(bool::deserialize(deserializer)?.into())),
            ParamType::Color => deserializer.deserialize_any(self),
            tuple => deserializer.deserialize_tuple(tuple.components(), self),
        }
    }

    fn visit_str<E: Error>(self, code: &str) -> Result<Self::Value, E> {
        Ok(Some(parse_hex_color(code).map_err(E::custom)?.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<Self::Value, A::Error> {
        let mut value = Value::splat(0.0);
        for index in 0..self.0.param_type.components() {
            let number = numbers.next_element_seed(Number(self.0.range))?;
            value.0[index] = number.ok_or_else(|| Error::invalid_length(index, &self))?;
        }
        Ok(Some(value))
    }
}

/// Parses a number within a range.
pub struct Number(pub Range);

impl<'de> DeserializeSeed<'de> for Number {
    type Value = f64;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<f64, D::Error> {
        self.0.check(f64::deserialize(deserializer)?).map_err(Error::custom)
    }
}
