//! Turns descriptions of points, spots and suns into the kernels' records.

use crate::description::{self, LightDesc, light};
use crate::graph::SceneGraph;
use crate::limits;
use crate::math::{Rgb, Vec3, unit_direction};
use crate::skies::Daylight;
use tandem_kernels::NONE;
use tandem_kernels::light::{LightKind, PointLight, SpotLight, SunLight};

/// One point, one sun or one beam of a spot, relative to its node if it has one.
#[derive(Clone, Copy)]
pub struct LocalLight {
    node: Option<u32>,
    record: LightKind,
}

pub fn append_records(node: Option<u32>, desc: &LightDesc, records: &mut Vec<LocalLight>) {
    let params = &desc.params;
    let point = |intensity: Rgb| PointLight {
        position: params.vector(&light::POSITION).cast(),
        intensity,
        inv_range: params.given(&light::RANGE).map_or(0.0, |range| range.scalar().recip() as f32),
    };
    let mut push = |record| records.push(LocalLight { node, record });
    match desc.kind {
        description::LightKind::Point => push(LightKind::Point(point(params.color(&light::INTENSITY)))),
        description::LightKind::Sun => {
            if let Some(direction) = unit_direction(params.vector(&light::DIRECTION)) {
                push(sun(direction, params.color(&light::IRRADIANCE), params.scalar(&light::SIZE)));
            }
        }
        description::LightKind::Spot => {
            for beam in desc.resolved_beams() {
                let Some(direction) = unit_direction(beam.direction) else { continue };
                // The profile's up is +Y, or for a vertical beam, the up that a camera would default to.
                let up = direction.cross(&Vec3::y()).cross(&direction).try_normalize(1e-4);
                push(LightKind::Spot(SpotLight {
                    point: point(beam.intensity),
                    direction,
                    inner: beam.inner.to_radians() as f32,
                    outer: beam.outer.to_radians() as f32,
                    profile: desc.profile.unwrap_or(NONE),
                    up: up.unwrap_or(Vec3::z() * direction.y.signum()),
                }));
            }
        }
    }
}

pub fn sun_of(daylight: &Daylight) -> LightKind {
    let (direction, irradiance) = daylight.sun();
    sun(direction, irradiance, daylight.sun_size.into())
}

/// `diameter` is in degrees.
fn sun(direction: Vec3, irradiance: Rgb, diameter: f64) -> LightKind {
    // A narrower disc is below the precision of an `f32` direction, so treat it as a delta light.
    let one_minus_cos_max =
        if diameter < 0.01 { 0.0 } else { 2.0 * (0.25 * diameter).to_radians().sin().powi(2) as f32 };
    LightKind::Sun(SunLight { direction, irradiance, one_minus_cos_max })
}

impl LocalLight {
    /// The record in world space. `None` if it is hidden, or out of range.
    pub fn in_world(&self, graph: &SceneGraph) -> Option<LightKind> {
        let Some(node) = self.node.map(|node| &graph.nodes[node]) else { return Some(self.record) };
        if !node.is_shown {
            return None;
        }
        let transform_point = |point: PointLight| {
            let position = node.to_world.transform_point(point.position.cast());
            let is_in_range = position.iter().all(|x| x.abs() <= limits::MAGNITUDE);
            is_in_range.then(|| PointLight { position: position.cast(), ..point })
        };
        let transform_direction = |direction: Vec3| unit_direction(node.to_world.linear * direction.cast());
        Some(match self.record {
            LightKind::Point(point) => LightKind::Point(transform_point(point)?),
            LightKind::Spot(spot) => {
                let direction = transform_direction(spot.direction)?;
                let up = unit_direction(direction.cross(&transform_direction(spot.up)?).cross(&direction).cast())?;
                LightKind::Spot(SpotLight { point: transform_point(spot.point)?, direction, up, ..spot })
            }
            LightKind::Sun(sun) => LightKind::Sun(SunLight { direction: transform_direction(sun.direction)?, ..sun }),
            other => other,
        })
    }
}
