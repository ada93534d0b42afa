//! The parts of a scene file that stand on their own, with their defaults.

use crate::lamps;
use crate::materials::DEFAULT_GREY;
use crate::scene_file::{self as file, Color, Triple, color, vector};
use tandem_kernels::light::{Point, Source};
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Glass, Material, Metal, Mirror};
use tandem_kernels::math::splat;
use tandem_kernels::texture::Map;

pub fn light(light: file::Light) -> Result<Source, &'static str> {
    let point =
        |position: Triple, intensity: Color| Point { position: vector(position).cast(), intensity: color(intensity) };
    match light {
        file::Light::Point { position, intensity } => Ok(Source::Point(point(position, intensity))),
        file::Light::Sun { direction, irradiance } => lamps::sun(vector(direction), color(irradiance)),
        file::Light::Spot { position, direction, intensity, inner, outer } => {
            let outer = outer.map_or(45.0, |angle| angle.0);
            lamps::spot(
                point(position, intensity),
                vector(direction),
                inner.map_or(0.75 * outer, |angle| angle.0),
                outer,
            )
        }
    }
}

pub fn material(material: file::Material, texture_named: impl FnOnce(&str) -> Map) -> Material {
    match material {
        file::Material::Diffuse { color: tint, texture } => {
            let color_map = texture.as_deref().map_or(Map::NONE, texture_named);
            let color = tint.map_or(if color_map.is_some() { splat(1.0) } else { DEFAULT_GREY }, color);
            Material { color_map, ..Material::new(Bsdf::Diffuse(Diffuse { color })) }
        }
        file::Material::Emissive { radiance } => Material { emission: color(radiance), ..Material::new(Bsdf::Black) },
        file::Material::Mirror { color: tint } => {
            Material::new(Bsdf::Mirror(Mirror { color: tint.map_or(splat(1.0), color) }))
        }
        file::Material::Metal { eta, k, roughness } => Material::new(Bsdf::Metal(Metal {
            eta: color(eta),
            k: color(k),
            ggx: Ggx::with_roughness(roughness.0 as f32),
        })),
        file::Material::Glass { ior, absorption, roughness } => Material::new(Bsdf::Glass(Glass {
            ior: ior.map_or(1.5, |ior| ior.0 as f32),
            absorption: color(absorption),
            ggx: Ggx::with_roughness(roughness.0 as f32),
        })),
    }
}
