//! The channels and metadata of Cryptomatte 1.2: Friedman and Jones, "Fully Automatic ID Mattes with Support for Motion
//! Blur and Transparency" (2015).

use super::exr::{Attribute, Channel};
use serde_json::{Map, Value};

/// One type of matte, such as `CryptoObject`.
pub struct Cryptomatte<'a> {
    type_name: &'a str,
    names: &'a [String],
    /// Indexed like `names`.
    ids: Vec<f32>,
}

/// MurmurHash3 of the name's UTF-8, as the bits of a float. An exponent of all zeros or all ones has its lowest bit
/// flipped, since compositors would flush a denormal, and cannot compare a NaN.
fn id_of(name: &str) -> f32 {
    let hash = murmur3::murmur3_32(&mut name.as_bytes(), 0).expect("reading a slice cannot fail");
    let exponent = hash >> 23 & 0xff;
    f32::from_bits(if exponent == 0 || exponent == 0xff { hash ^ 1 << 23 } else { hash })
}

fn hexadecimal(id: f32) -> String {
    format!("{:08x}", id.to_bits())
}

impl<'a> Cryptomatte<'a> {
    pub fn new(type_name: &'a str, names: &'a [String]) -> Self {
        Self { type_name, names, ids: names.iter().map(|name| id_of(name)).collect() }
    }

    /// Two ranks go in each RGBA layer. `rank_at(pixel, rank)` is an index into the names with its coverage, or `None` if
    /// the pixel has fewer ranks.
    pub fn channels(
        &'a self,
        ranks: usize,
        rank_at: impl Fn(usize, usize) -> Option<(usize, f32)> + Copy + Sync + 'a,
    ) -> Vec<Channel<'a>> {
        let mut channels = Vec::new();
        for rank in 0..ranks {
            let layer = format!("{}{:02}", self.type_name, rank / 2);
            let [id_channel, coverage_channel] = [["R", "G"], ["B", "A"]][rank % 2];
            let id = move |pixel| rank_at(pixel, rank).and_then(|(name, _)| self.ids.get(name).copied()).unwrap_or(0.0);
            let coverage = move |pixel| rank_at(pixel, rank).map_or(0.0, |(_, coverage)| coverage);
            channels.push(Channel::computed(&format!("{layer}.{id_channel}"), id));
            channels.push(Channel::computed(&format!("{layer}.{coverage_channel}"), coverage));
        }
        channels
    }

    pub fn attributes(&self) -> Vec<Attribute> {
        let key = &hexadecimal(id_of(self.type_name))[..7];
        let entries = self.names.iter().zip(&self.ids).map(|(name, &id)| (name.clone(), hexadecimal(id).into()));
        let manifest = Value::Object(Map::from_iter(entries)).to_string();
        let fields = [
            ("name", self.type_name),
            ("hash", "MurmurHash3_32"),
            ("conversion", "uint32_to_float32"),
            ("manifest", &manifest),
        ];
        let attribute =
            |(field, text): (&str, &str)| Attribute { name: format!("cryptomatte/{key}/{field}"), text: text.into() };
        fields.into_iter().map(attribute).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_those_of_the_specification() {
        assert_eq!(["bunny", "default"].map(|name| hexadecimal(id_of(name))), ["13851a76", "42c9679f"]);
    }

    #[test]
    fn no_id_is_denormal_infinite_or_nan() {
        assert!((0..5000).all(|number| id_of(&format!("node {number}")).is_normal()));
    }
}
