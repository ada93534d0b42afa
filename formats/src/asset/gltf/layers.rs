//! The glTF extensions that add to a metallic-roughness material.

use super::materials::MeshRequirements;
use super::{ReadResult, Reader, extension, number, numbers};
use crate::asset::{clamp_non_negative, saturate};
use crate::images::Role;
use gltf::json;
use serde_json::Value;
use tandem_world::description::material::dielectric_f0;
use tandem_world::description::{Input, MaterialDesc, TextureBinding};

/// The part of an image that an input reads.
#[derive(Clone, Copy)]
enum Channels {
    Rgb,
    Red,
    Green,
    Blue,
    Alpha,
}

/// An input, its factor's name and default, and its texture's name and channels. A name is empty if there is none.
struct Property(Input, &'static str, f32, &'static str, Channels);

const EXTENSIONS: [(&str, &[Property]); 8] = {
    use Channels::*;
    use Input::*;
    [
        (
            "KHR_materials_anisotropy",
            &[
                Property(Anisotropy, "anisotropyStrength", 0.0, "anisotropyTexture", Blue),
                Property(AnisotropyDirection, "", 0.0, "anisotropyTexture", Rgb),
            ],
        ),
        (
            "KHR_materials_clearcoat",
            &[
                Property(Coat, "clearcoatFactor", 0.0, "clearcoatTexture", Red),
                Property(CoatRoughness, "clearcoatRoughnessFactor", 0.0, "clearcoatRoughnessTexture", Green),
                Property(CoatNormal, "", 0.0, "clearcoatNormalTexture", Rgb),
            ],
        ),
        (
            "KHR_materials_diffuse_transmission",
            &[
                Property(DiffuseTransmission, "diffuseTransmissionFactor", 0.0, "diffuseTransmissionTexture", Alpha),
                Property(
                    DiffuseTransmissionColor,
                    "diffuseTransmissionColorFactor",
                    1.0,
                    "diffuseTransmissionColorTexture",
                    Rgb,
                ),
            ],
        ),
        ("KHR_materials_dispersion", &[Property(Dispersion, "dispersion", 0.0, "", Red)]),
        (
            "KHR_materials_iridescence",
            &[
                Property(Iridescence, "iridescenceFactor", 0.0, "iridescenceTexture", Red),
                Property(IridescenceIor, "iridescenceIor", 1.3, "", Red),
                Property(IridescenceMinThickness, "iridescenceThicknessMinimum", 100.0, "", Red),
                Property(
                    IridescenceThickness,
                    "iridescenceThicknessMaximum",
                    400.0,
                    "iridescenceThicknessTexture",
                    Green,
                ),
            ],
        ),
        (
            "KHR_materials_sheen",
            &[
                Property(Sheen, "sheenColorFactor", 0.0, "sheenColorTexture", Rgb),
                Property(SheenRoughness, "sheenRoughnessFactor", 0.0, "sheenRoughnessTexture", Alpha),
            ],
        ),
        (
            "KHR_materials_specular",
            &[
                Property(Specular, "specularFactor", 1.0, "specularTexture", Alpha),
                Property(SpecularColor, "specularColorFactor", 1.0, "specularColorTexture", Rgb),
            ],
        ),
        (
            "KHR_materials_transmission",
            &[Property(Transmission, "transmissionFactor", 0.0, "transmissionTexture", Red)],
        ),
    ]
};

impl Reader<'_> {
    pub(super) fn add_layers(
        &mut self,
        source: &json::Material,
        material: &mut MaterialDesc,
        requirements: &mut MeshRequirements,
    ) -> ReadResult {
        for (name, properties) in EXTENSIONS {
            let values = extension!(source, name);
            if !values.is_null() {
                for property in properties {
                    self.add_property(values, property, material, requirements)?;
                }
            }
        }
        if let Some(radians) = extension!(source, "KHR_materials_anisotropy")["anisotropyRotation"].as_f64() {
            material.set(Input::AnisotropyRotation, Input::AnisotropyRotation.clamp(radians.to_degrees() % 360.0));
        }
        if material.has_texture(Input::CoatNormal) {
            let texture = &extension!(source, "KHR_materials_clearcoat")["clearcoatNormalTexture"];
            material.set(Input::CoatNormal, number(&texture["scale"], 1.0));
        }
        add_interior(source, material);
        match extension!(source, "KHR_materials_pbrSpecularGlossiness") {
            Value::Null => Ok(()),
            values => self.add_specular_glossiness(values, material, requirements),
        }
    }

    fn add_property(
        &mut self,
        values: &Value,
        &Property(input, factor, default, texture, channels): &Property,
        material: &mut MaterialDesc,
        requirements: &mut MeshRequirements,
    ) -> ReadResult {
        if !factor.is_empty() {
            let factor = &values[factor];
            let value = if input.is_color() { numbers(factor, default) } else { [number(factor, default); 3] };
            material.set(input, input.clamp(value));
        }
        let (role, channel) = match channels {
            Channels::Rgb | Channels::Red => (Role::of(input), 0),
            Channels::Green => (Role::Data, 1),
            Channels::Blue => (Role::Data, 2),
            Channels::Alpha => (Role::Alpha { threshold: None }, 0),
        };
        let binding = self.texture_binding(&values[texture], role, requirements)?;
        material.set_texture(input, binding.map(|binding| TextureBinding { channel, ..binding }));
        Ok(())
    }

    /// In this older model a metal is a dielectric with a black base and a strong, coloured highlight.
    fn add_specular_glossiness(
        &mut self,
        values: &Value,
        material: &mut MaterialDesc,
        requirements: &mut MeshRequirements,
    ) -> ReadResult {
        const TEXTURE: &str = "specularGlossinessTexture";
        material.set(Input::Metallic, 0.0);
        material.set(Input::Reflectance, 1.0);
        let specular = Property(Input::SpecularColor, "specularFactor", 1.0, TEXTURE, Channels::Rgb);
        self.add_property(values, &specular, material, requirements)?;

        let glossiness = saturate(number(&values["glossinessFactor"], 1.0));
        let role = Role::InverseAlpha { factor: (255.0 * glossiness).round() as u8 };
        let roughness_map = self.texture_binding(&values[TEXTURE], role, requirements)?;
        material.set(Input::Roughness, if roughness_map.is_some() { 1.0 } else { 1.0 - glossiness });
        material.set_texture(Input::Roughness, roughness_map);
        Ok(())
    }
}

/// Sets the index of refraction and the absorption.
fn add_interior(source: &json::Material, material: &mut MaterialDesc) {
    // Converters from specular-glossiness write 0 or 1000, which stand for infinity: the specular colour is then the
    // reflectance itself. That says nothing about refraction.
    match number(&extension!(source, "KHR_materials_ior")["ior"], 1.5) {
        0.0 => material.set(Input::Reflectance, 1.0),
        ior if ior > 100.0 => material.set(Input::Reflectance, dielectric_f0(ior)),
        ior => material.set(Input::Ior, ior.max(1.0)),
    }
    let volume = extension!(source, "KHR_materials_volume");
    let distance = number(&volume["attenuationDistance"], f32::INFINITY).max(1e-9);
    let transmittance: [f32; 3] = numbers(&volume["attenuationColor"], 1.0);
    material
        .set(Input::Absorption, transmittance.map(|channel| clamp_non_negative(-channel.max(1e-6).ln() / distance)));
}
