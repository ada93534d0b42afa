//! Points, spots and suns. The other lights are found from the materials.

use crate::Placement;
use crate::graph::Graph;
use nalgebra::Vector3;
use tandem_kernels::NONE;
use tandem_kernels::light::{Point, Source, Spot, Sun};
use tandem_kernels::math::{Rgb, Vec3};

#[derive(Clone, PartialEq)]
pub struct Lamp {
    /// If there is one, the sources are relative to it, and are shown when it is.
    pub node: Option<u32>,
    /// A spot has one for each beam.
    pub sources: Vec<Source>,
}

impl Lamp {
    pub fn in_world(&self, graph: &Graph) -> impl Iterator<Item = Source> {
        self.sources.iter().filter_map(|&source| self.place(source, graph))
    }

    pub fn profiles(&self) -> impl Iterator<Item = u32> {
        self.sources.iter().filter_map(|source| if let Source::Spot(spot) = source { Some(spot.profile) } else { None })
    }

    fn place(&self, source: Source, graph: &Graph) -> Option<Source> {
        let Some(node) = self.node.map(|node| &graph.nodes[node]) else { return Some(source) };
        let map: &Placement = node.is_shown.then_some(&node.to_world)?;
        let moved = |point: Point| {
            let position = map.apply(point.position.cast());
            (position.iter().all(|x| x.abs() <= crate::limits::MAGNITUDE))
                .then(|| Point { position: position.cast(), ..point })
        };
        let turned = |direction: Vec3| unit(map.linear * direction.cast()).ok();
        Some(match source {
            Source::Point(point) => Source::Point(moved(point)?),
            Source::Spot(spot) => {
                let direction = turned(spot.direction)?;
                let up = unit(direction.cross(&turned(spot.up)?).cross(&direction).cast()).ok()?;
                Source::Spot(Spot { point: moved(spot.point)?, direction, up, ..spot })
            }
            Source::Sun(sun) => Source::Sun(Sun { direction: turned(sun.direction)?, ..sun }),
            other => other,
        })
    }
}

fn unit(direction: Vector3<f64>) -> Result<Vec3, &'static str> {
    let unit = direction.try_normalize(1e-30).filter(|unit| unit.iter().all(|x| x.is_finite()));
    unit.map(|unit| unit.cast()).ok_or("the light's `direction` is zero")
}

/// As in a `Sun`, from its angular diameter in degrees.
pub(crate) fn cap(size: f64) -> f32 {
    // A narrower disc is beyond the precision of a direction.
    if size < 0.01 { 0.0 } else { 2.0 * (0.25 * size).to_radians().sin().powi(2) as f32 }
}

pub fn sun(direction: Vector3<f64>, irradiance: Rgb, size: f64) -> Result<Source, &'static str> {
    Ok(Source::Sun(Sun { direction: unit(direction)?, irradiance, cap: cap(size) }))
}

pub fn point(position: Vector3<f64>, intensity: Rgb, range: Option<f64>) -> Point {
    Point { position: position.cast(), intensity, fade: range.map_or(0.0, |range| range.recip() as f32) }
}

/// The half-angles are in degrees. A profile is upright, or if the beam is vertical, as a camera would be.
pub fn spot(
    point: Point,
    direction: Vector3<f64>,
    [inner, outer]: [f64; 2],
    profile: u32,
) -> Result<Source, &'static str> {
    if inner > outer {
        return Err("the spot's `inner` angle is wider than its `outer`");
    }
    if profile != NONE && outer >= 90.0 {
        return Err("a spot with a `profile` has an `outer` angle below 90 degrees");
    }
    let (direction, [inner, outer]) = (unit(direction)?, [inner, outer].map(|angle| angle.to_radians() as f32));
    let up =
        direction.cross(&Vec3::y()).cross(&direction).try_normalize(1e-4).unwrap_or(Vec3::z() * direction.y.signum());
    Ok(Source::Spot(Spot { point, direction, inner, outer, profile, up }))
}
