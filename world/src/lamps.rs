//! Points, spots and suns. The other lights are found from the materials.

use crate::Placement;
use crate::graph::Graph;
use nalgebra::Vector3;
use tandem_kernels::light::{Point, Source, Spot, Sun};
use tandem_kernels::math::{Rgb, Vec3};

#[derive(Clone, Copy, PartialEq)]
pub struct Lamp {
    /// If there is one, the source is relative to it, and is shown when it is.
    pub node: Option<u32>,
    pub source: Source,
}

impl Lamp {
    pub fn in_world(&self, graph: &Graph) -> Option<Source> {
        let Some(node) = self.node.map(|node| &graph.nodes[node]) else { return Some(self.source) };
        let map: &Placement = node.is_shown.then_some(&node.to_world)?;
        let moved = |point: Point| {
            let position = map.apply(point.position.cast());
            (position.iter().all(|x| x.abs() <= crate::limits::MAGNITUDE))
                .then(|| Point { position: position.cast(), ..point })
        };
        let turned = |direction: Vec3| unit(map.linear * direction.cast()).ok();
        Some(match self.source {
            Source::Point(point) => Source::Point(moved(point)?),
            Source::Spot(spot) => {
                Source::Spot(Spot { point: moved(spot.point)?, direction: turned(spot.direction)?, ..spot })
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

pub fn sun(direction: Vector3<f64>, irradiance: Rgb) -> Result<Source, &'static str> {
    Ok(Source::Sun(Sun { direction: unit(direction)?, irradiance }))
}

/// The half-angles are in degrees.
pub fn spot(point: Point, direction: Vector3<f64>, inner: f64, outer: f64) -> Result<Source, &'static str> {
    if inner > outer {
        return Err("the spot's `inner` angle is wider than its `outer`");
    }
    let [inner, outer] = [inner, outer].map(|angle| angle.to_radians() as f32);
    Ok(Source::Spot(Spot { point, direction: unit(direction)?, inner, outer }))
}
