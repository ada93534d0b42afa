//! Turns descriptions of lights into the kernels' records.

use crate::Affine;
use crate::description::light::Beam;
use crate::description::{self, LightDesc, light};
use crate::graph::SceneGraph;
use crate::limits;
use crate::math::{Rgb, Vec3, unit_direction};
use crate::skies::Daylight;
use nalgebra::Vector3;
use tandem_kernels::NONE;
use tandem_kernels::light::{AreaLight, LightKind, PointLight, SpotLight, SunLight};
use tandem_kernels::math::Mat3;

/// The smallest radius of a point's or a spot's sphere, relative to its coordinates.
const MIN_RELATIVE_RADIUS: f32 = 1e-5;

/// One light, or one beam of a spot, relative to its node if it has one.
#[derive(Clone, Copy)]
pub struct LocalLight {
    node: Option<u32>,
    record: LightKind,
}

/// The unit vector perpendicular to `direction` that is nearest to `up`. If they are parallel, it is the up that a camera
/// would default to.
fn perpendicular_up(direction: Vec3, up: Vec3) -> Vec3 {
    direction.cross(&up).cross(&direction).try_normalize(1e-4).unwrap_or(Vec3::z() * direction.y.signum())
}

fn area_light(desc: &LightDesc, half_size: [f64; 2], shape_flag: u32) -> Option<LightKind> {
    let params = &desc.params;
    let normal = unit_direction(desc.direction().unwrap_or(light::DOWN))?;
    let up = perpendicular_up(
        normal,
        params.given(&light::UP).and_then(|up| unit_direction(up.vector())).unwrap_or(Vec3::y()),
    );
    let spread = params.scalar(&light::SPREAD);
    let area = AreaLight {
        centre: params.vector(&light::POSITION).cast(),
        axes: Mat3([up.cross(&normal), up, normal]),
        half_size: half_size.map(|half| half as f32),
        radiance: params.color(&light::INTENSITY).component_mul(&desc.tint()),
        inv_tan_spread: (90.0 - 0.5 * spread).to_radians().tan() as f32,
        flags: shape_flag | if params.scalar(&light::IN_CAMERA) > 0.0 { AreaLight::SEEN_BY_CAMERA } else { 0 },
    };
    Some(LightKind::Area(AreaLight { radiance: area.radiance / area.area(), ..area }))
}

pub fn append_records(node: Option<u32>, desc: &LightDesc, records: &mut Vec<LocalLight>) {
    let params = &desc.params;
    let tint = desc.tint();
    let point = |intensity: Rgb| PointLight {
        position: params.vector(&light::POSITION).cast(),
        intensity: intensity.component_mul(&tint),
        inv_range: params.given(&light::RANGE).map_or(0.0, |range| range.scalar().recip() as f32),
        radius: params.scalar(&light::RADIUS) as f32,
        flags: params.integer(&light::SOFT_FALLOFF) * PointLight::SOFT_FALLOFF
            + params.integer(&light::SMOOTH) * SpotLight::SMOOTH,
    };
    let spot = |beam: Beam| {
        let direction = unit_direction(beam.direction)?;
        Some(LightKind::Spot(SpotLight {
            point: point(beam.intensity),
            direction,
            inner: beam.inner.to_radians() as f32,
            // Rounding must not leave a hole opposite a spot that shines all around.
            outer: if beam.inner == 180.0 { 4.0 } else { beam.outer.to_radians() as f32 },
            profile: desc.profile.unwrap_or(NONE),
            ies: desc.ies.unwrap_or(NONE),
            up: perpendicular_up(direction, Vec3::y()),
        }))
    };
    let mut push = |record: Option<LightKind>| records.extend(record.map(|record| LocalLight { node, record }));
    let intensity = params.color(&light::INTENSITY);
    match desc.kind {
        description::LightKind::Point if desc.ies.is_some() => {
            push(spot(Beam { direction: light::DOWN, intensity, inner: 180.0, outer: 180.0 }));
        }
        description::LightKind::Point => push(Some(LightKind::Point(point(intensity)))),
        description::LightKind::Sun => {
            let irradiance = params.color(&light::IRRADIANCE).component_mul(&tint);
            let direction = unit_direction(params.vector(&light::DIRECTION));
            let record = |direction| SunLight {
                is_seen_by_camera: params.integer(&light::SUN_IN_CAMERA),
                ..sun(direction, irradiance, params.scalar(&light::SIZE))
            };
            push(direction.map(record).map(LightKind::Sun));
        }
        description::LightKind::Spot => {
            for beam in desc.resolved_beams() {
                push(spot(beam));
            }
        }
        description::LightKind::Rectangle => {
            push(area_light(desc, params.pair(&light::RECTANGLE_SIZE).map(|side| 0.5 * side), 0));
        }
        description::LightKind::Disc => {
            push(area_light(desc, [params.scalar(&light::DISC_RADIUS); 2], AreaLight::DISC))
        }
    }
}

pub fn sun_of(daylight: &Daylight) -> LightKind {
    let (direction, irradiance) = daylight.sun();
    LightKind::Sun(sun(direction, irradiance, daylight.sun_size.into()))
}

/// `diameter` is in degrees.
fn sun(direction: Vec3, irradiance: Rgb, diameter: f64) -> SunLight {
    // A narrower disc is below the precision of an `f32` direction, so treat it as a delta light.
    let one_minus_cos_max =
        if diameter < 0.01 { 0.0 } else { 2.0 * (0.25 * diameter).to_radians().sin().powi(2) as f32 };
    SunLight { direction, irradiance, one_minus_cos_max, is_seen_by_camera: 1 }
}

impl LocalLight {
    /// The record in world space, relative to `origin`. `None` if it is hidden, or out of range. A node's scale changes
    /// a light's size, but not its intensity.
    pub fn in_world(&self, graph: &SceneGraph, origin: Vector3<f64>) -> Option<LightKind> {
        let node = self.node.map(|node| &graph.nodes[node]);
        if node.is_some_and(|node| !node.is_shown) {
            return None;
        }
        let to_world = node.map_or(Affine::IDENTITY, |node| node.to_world);
        let transform_position = |position: Vec3| {
            let position = to_world.transform_point(position.cast());
            position.iter().all(|x| x.abs() <= limits::MAGNITUDE).then(|| (position - origin).cast::<f32>())
        };
        let transform_point = |point: PointLight| {
            let position = transform_position(point.position)?;
            let radius = point.radius * to_world.linear.determinant().abs().cbrt() as f32;
            // Rays could not tell a sphere that is this small from a point.
            let is_sphere = radius > MIN_RELATIVE_RADIUS * position.amax().max(1e-3);
            Some(PointLight { position, radius: if is_sphere { radius } else { 0.0 }, ..point })
        };
        let transform_direction = |direction: Vec3| match node {
            Some(_) => unit_direction(to_world.linear * direction.cast()),
            None => Some(direction),
        };
        Some(match self.record {
            LightKind::Point(point) => LightKind::Point(transform_point(point)?),
            LightKind::Spot(spot) => {
                let direction = transform_direction(spot.direction)?;
                let up = perpendicular_up(direction, transform_direction(spot.up)?);
                LightKind::Spot(SpotLight { point: transform_point(spot.point)?, direction, up, ..spot })
            }
            LightKind::Area(area) => {
                let normal = transform_direction(area.axes.0[2])?;
                let up = perpendicular_up(normal, transform_direction(area.axes.0[1])?);
                let [width, height] = [0, 1].map(|axis| (to_world.linear * area.axes.0[axis].cast()).norm() as f32);
                LightKind::Area(AreaLight {
                    centre: transform_position(area.centre)?,
                    axes: Mat3([up.cross(&normal), up, normal]),
                    half_size: [width * area.half_size[0], height * area.half_size[1]],
                    radiance: area.radiance / (width * height),
                    ..area
                })
            }
            LightKind::Sun(sun) => LightKind::Sun(SunLight { direction: transform_direction(sun.direction)?, ..sun }),
            other => other,
        })
    }
}
