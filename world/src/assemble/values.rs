//! The parts of a scene file that stand on their own, with their defaults.

use crate::View;
use crate::materials::DEFAULT_GREY;
use crate::scene_file::{self as file, Color, Triple, color, vector};
use crate::view::DEFAULT_FOV;
use nalgebra::Vector3;
use std::f32::consts::PI;
use tandem_kernels::light::{Point, Source, Spot, Sun};
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Glass, Material, Metal, Mirror};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Map;

pub fn view(camera: file::Camera) -> Result<View, &'static str> {
    let position = vector(camera.position);
    let towards = vector(camera.look_at) - position;
    let forward = unit(towards).ok_or("the camera's `look_at` is the same as its `position`")?;
    let crosses = |up: &Vector3<f64>| forward.cross(up).norm() > 1e-6;
    let up = match camera.up {
        Some(up) => unit(vector(up)).filter(crosses).ok_or("the camera's `up` is zero, or along its line of sight")?,
        // Looking straight down or up is a fair thing to ask for, and then +Y will not do.
        None => Some(Vector3::y()).filter(crosses).unwrap_or(Vector3::z() * forward.y.signum()),
    };
    Ok(View {
        position,
        forward,
        up,
        fov: camera.fov.map_or(DEFAULT_FOV, |fov| fov.0),
        aperture: camera.aperture.0,
        focus_distance: camera.focus_distance.map_or(towards.norm(), |distance| distance.0),
    })
}

fn unit(vector: Vector3<f64>) -> Option<Vector3<f64>> {
    vector.try_normalize(1e-30)
}

pub fn light(light: file::Light) -> Result<Source, &'static str> {
    let point =
        |position: Triple, intensity: Color| Point { position: vector(position).cast(), intensity: color(intensity) };
    let along =
        |direction: Triple| unit(vector(direction)).map(|unit| unit.cast()).ok_or("the light's `direction` is zero");
    Ok(match light {
        file::Light::Point { position, intensity } => Source::Point(point(position, intensity)),
        file::Light::Sun { direction, irradiance } => {
            Source::Sun(Sun { direction: along(direction)?, irradiance: color(irradiance) })
        }
        file::Light::Spot { position, direction, intensity, inner, outer } => {
            let outer = outer.map_or(45.0, |angle| angle.0);
            let inner = inner.map_or(0.75 * outer, |angle| angle.0);
            if inner > outer {
                return Err("the spot's `inner` angle is wider than its `outer`");
            }
            let [inner, outer] = [inner, outer].map(|angle| angle.to_radians() as f32);
            Source::Spot(Spot { point: point(position, intensity), direction: along(direction)?, inner, outer })
        }
    })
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

/// The rows of a sky image. The horizon's colour fades slowly upwards, as haze does, and quickly downwards.
pub fn gradient([zenith, horizon, ground]: [Rgb; 3]) -> Vec<[f32; 3]> {
    const ROWS: usize = 512;
    let row = |row: usize| {
        let height = (PI * (row as f32 + 0.5) / ROWS as f32).cos();
        let (far, steepness) = if height > 0.0 { (zenith, 6) } else { (ground, 12) };
        far.lerp(&horizon, (1.0 - height.abs()).powi(steepness)).into()
    };
    (0..ROWS).map(row).collect()
}
