//! Changes some inputs of a model's material and keeps the rest, as a scene file's `Adjusted` does.

use super::{Input, MaterialDesc, MaterialKind};

#[derive(Clone)]
pub struct Adjustment {
    /// The values and the textures that replace the material's.
    pub overrides: MaterialDesc,
    pub removed_textures: Vec<Input>,
}

impl Adjustment {
    /// The material becomes principled if its kind lacks one of the inputs, except that thin glass stays thin glass.
    pub fn apply(&self, material: MaterialDesc) -> MaterialDesc {
        let overrides = &self.overrides;
        let mut material = self.with_suitable_kind(material);
        for &input in &self.removed_textures {
            material.set_texture(input, None);
            material.uses_vertex_colors &= input != Input::Color;
        }
        let is_thin_glass = material.kind == MaterialKind::ThinGlass;
        for (input, binding) in overrides.textures().filter(|&(input, _)| !is_thin_glass || input == Input::Color) {
            material.set_texture(input, Some(*binding));
            // The model's value was meant for the model's texture.
            material.unset(input);
        }
        for (input, value) in overrides.given_values() {
            if !is_thin_glass || matches!(input, Input::Color | Input::Ior | Input::Emission) {
                material.set(input, value);
            }
        }
        material.light_group = overrides.light_group.clone().or(material.light_group);
        material.is_one_sided &= !material.transmits();
        material
    }

    fn with_suitable_kind(&self, material: MaterialDesc) -> MaterialDesc {
        use Input::{Bump, Color, Emission, Ior, Normal, Opacity, Reflectance};
        use MaterialKind::*;
        let overrides = &self.overrides;
        let with_values = overrides.given_values().map(|(input, _)| input);
        let inputs = Vec::from_iter(with_values.chain(overrides.textures().map(|(input, _)| input)));
        let changes_lobes = inputs.iter().any(|input| !matches!(input, Color | Emission | Opacity | Normal | Bump));
        if !changes_lobes && !inputs.contains(&Color) {
            return material;
        }
        let mut material = match material.kind {
            ThinGlass => material,
            Diffuse | Emissive if !changes_lobes => MaterialDesc { kind: Diffuse, ..material },
            Mirror if !changes_lobes && !overrides.has_texture(Color) => material,
            _ => material.into_principled(),
        };
        if inputs.contains(&Ior) {
            material.unset(Reflectance);
        } else if material.scalar(Ior) <= 1.0 {
            // Glass with an index of 1 would be invisible.
            material.set(Reflectance, material.value(Reflectance));
            material.unset(Ior);
        }
        material
    }
}
