//! Punctual lights: points, spots and suns. Area lights come from emissive materials instead.

use crate::Affine;
use crate::graph::SceneGraph;
use nalgebra::Vector3;
use tandem_kernels::NONE;
use tandem_kernels::light::{LightKind, PointLight, SpotLight, SunLight};
use tandem_kernels::math::{Rgb, Vec3};

#[derive(Clone, PartialEq)]
pub struct PunctualLight {
    /// The node that the light is attached to, if any. The sources inherit its transform and visibility.
    pub node: Option<u32>,
    /// A spot light has one source per beam.
    pub sources: Vec<LightKind>,
}

impl PunctualLight {
    /// The sources in world space, without those that are hidden or out of range.
    pub fn in_world(&self, graph: &SceneGraph) -> impl Iterator<Item = LightKind> {
        self.sources.iter().filter_map(|&source| self.transform_source(source, graph))
    }

    pub fn profiles(&self) -> impl Iterator<Item = u32> {
        self.sources
            .iter()
            .filter_map(|source| if let LightKind::Spot(spot) = source { Some(spot.profile) } else { None })
    }

    fn transform_source(&self, source: LightKind, graph: &SceneGraph) -> Option<LightKind> {
        let Some(node) = self.node.map(|node| &graph.nodes[node]) else { return Some(source) };
        let to_world: &Affine = node.is_shown.then_some(&node.to_world)?;
        let transform_point = |point: PointLight| {
            let position = to_world.transform_point(point.position.cast());
            (position.iter().all(|x| x.abs() <= crate::limits::MAGNITUDE))
                .then(|| PointLight { position: position.cast(), ..point })
        };
        let transform_direction = |direction: Vec3| unit_direction(to_world.linear * direction.cast()).ok();
        Some(match source {
            LightKind::Point(point) => LightKind::Point(transform_point(point)?),
            LightKind::Spot(spot) => {
                let direction = transform_direction(spot.direction)?;
                let up =
                    unit_direction(direction.cross(&transform_direction(spot.up)?).cross(&direction).cast()).ok()?;
                LightKind::Spot(SpotLight { point: transform_point(spot.point)?, direction, up, ..spot })
            }
            LightKind::Sun(sun) => LightKind::Sun(SunLight { direction: transform_direction(sun.direction)?, ..sun }),
            other => other,
        })
    }
}

fn unit_direction(direction: Vector3<f64>) -> Result<Vec3, &'static str> {
    let unit = direction.try_normalize(1e-30).filter(|unit| unit.iter().all(|x| x.is_finite()));
    unit.map(|unit| unit.cast()).ok_or("the light's `direction` is zero")
}

/// `1 - cos(angular radius)` of a sun's disc, from its angular diameter in degrees.
pub(crate) fn one_minus_cos_radius(angular_diameter: f64) -> f32 {
    // A narrower disc is below the precision of an `f32` direction, so treat it as a delta light.
    if angular_diameter < 0.01 { 0.0 } else { 2.0 * (0.25 * angular_diameter).to_radians().sin().powi(2) as f32 }
}

pub fn sun(direction: Vector3<f64>, irradiance: Rgb, angular_diameter: f64) -> Result<LightKind, &'static str> {
    Ok(LightKind::Sun(SunLight {
        direction: unit_direction(direction)?,
        irradiance,
        one_minus_cos_max: one_minus_cos_radius(angular_diameter),
    }))
}

pub fn point(position: Vector3<f64>, intensity: Rgb, range: Option<f64>) -> PointLight {
    PointLight { position: position.cast(), intensity, inv_range: range.map_or(0.0, |range| range.recip() as f32) }
}

/// `inner` and `outer` are half-angles in degrees. The profile texture's up is +Y, or for a vertical beam, the up that
/// a camera would default to.
pub fn spot(
    point: PointLight,
    direction: Vector3<f64>,
    [inner, outer]: [f64; 2],
    profile: u32,
) -> Result<LightKind, &'static str> {
    if inner > outer {
        return Err("the spot's `inner` angle is wider than its `outer`");
    }
    if profile != NONE && outer >= 90.0 {
        return Err("a spot with a `profile` has an `outer` angle below 90 degrees");
    }
    let direction = unit_direction(direction)?;
    let [inner, outer] = [inner, outer].map(|angle| angle.to_radians() as f32);
    let up =
        direction.cross(&Vec3::y()).cross(&direction).try_normalize(1e-4).unwrap_or(Vec3::z() * direction.y.signum());
    Ok(LightKind::Spot(SpotLight { point, direction, inner, outer, profile, up }))
}
