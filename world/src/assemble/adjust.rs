//! The scene file's `Adjusted` material, which overrides parameters of a model's material.

use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Material, Medium, Mirror, Principled};
use tandem_kernels::math::{Rgb, splat};

/// Principled parameters to override. `None` keeps the model's value.
#[derive(Clone, Copy, Default)]
pub struct MaterialOverrides {
    pub color: Option<Rgb>,
    pub metallic: Option<f32>,
    pub roughness: Option<f32>,
    pub ior: Option<f32>,
    pub transmission: Option<f32>,
    pub emission: Option<Rgb>,
    pub opacity: Option<f32>,
}

/// The closest principled BSDF to `material`, and its transmission weight.
pub fn as_principled(material: &Material) -> (Principled, f32) {
    let base = Principled { color: material.bsdf.albedo(), metallic: 0.0, ggx: Ggx::with_roughness(1.0), f0: 0.04 };
    match material.bsdf {
        Bsdf::Principled(surface) => (surface, material.transmission),
        Bsdf::Glass(glass) => (Principled { color: glass.tint, ggx: glass.ggx, ..base }, 1.0),
        Bsdf::Metal(metal) => (Principled { metallic: 1.0, ggx: metal.ggx, ..base }, 0.0),
        Bsdf::Mirror(_) => (Principled { metallic: 1.0, ggx: Ggx::with_roughness(0.0), ..base }, 0.0),
        Bsdf::Black => (Principled { color: splat(0.0), ..base }, 0.0),
        Bsdf::Diffuse(_) => (base, 0.0),
    }
}

impl MaterialOverrides {
    /// Applies the overrides. The material keeps its texture maps, and becomes principled if its BSDF type lacks an
    /// overridden parameter. Thin glass stays thin glass.
    pub fn apply(&self, mut material: Material) -> Material {
        let (surface, transmission) = as_principled(&material);
        let color = self.color.unwrap_or(surface.color);
        let ggx = self.roughness.map_or(surface.ggx, Ggx::with_roughness);
        let ior = self.ior.unwrap_or(if material.medium.ior > 1.0 { material.medium.ior } else { 1.5 });
        let keeps_bsdf_type = [self.metallic, self.roughness, self.ior, self.transmission] == [None; 4];
        let medium = Medium { ior, ..material.medium };
        let is_thin_glass = material.has_flag(Material::THIN_GLASS);
        match material.bsdf {
            _ if keeps_bsdf_type && self.color.is_none() => {}
            _ if is_thin_glass => {
                material.bsdf = Material::thin_glass(ior, color).bsdf;
                material.medium = medium;
            }
            Bsdf::Black | Bsdf::Diffuse(_) if keeps_bsdf_type => material.bsdf = Bsdf::Diffuse(Diffuse { color }),
            Bsdf::Mirror(_) if keeps_bsdf_type => material.bsdf = Bsdf::Mirror(Mirror { color }),
            _ => {
                let f0 = self.ior.map_or(surface.f0, |ior| ((ior - 1.0) / (ior + 1.0)).powi(2));
                material.bsdf = Bsdf::Principled(Principled {
                    color,
                    metallic: self.metallic.unwrap_or(surface.metallic),
                    ggx,
                    f0,
                });
                material.medium = medium;
                material.transmission = self.transmission.unwrap_or(transmission);
            }
        }
        Material {
            emission: self.emission.unwrap_or(material.emission),
            opacity: if is_thin_glass { material.opacity } else { self.opacity.unwrap_or(material.opacity) },
            flags: material.flags & if material.has_medium() { !Material::ONE_SIDED } else { u32::MAX },
            ..material
        }
    }
}
