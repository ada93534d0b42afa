//! Spheres, boxes and the other shapes that rays intersect exactly.

use crate::description::{ShapeDesc, ShapeKind, Value, shape};
use nalgebra::Vector3;
use tandem_kernels::procedural::SolidKind;

/// A unit shape, and the scale that gives it its size.
#[derive(Clone, Copy)]
pub struct Analytic {
    pub(crate) kind: SolidKind,
    /// Half-extents, or radii.
    pub(crate) size: Vector3<f64>,
}

impl Analytic {
    /// `None` if the shape is of another kind.
    pub fn of(desc: &ShapeDesc) -> Result<Option<Self>, String> {
        let params = &desc.params;
        let radius = params.scalar(&shape::RADIUS);
        let upright = Vector3::new(radius, 0.5 * params.scalar(&shape::HEIGHT), radius);
        let (kind, size) = match desc.kind {
            ShapeKind::Sphere => (SolidKind::Sphere, Vector3::repeat(radius)),
            ShapeKind::Box => (SolidKind::Box, 0.5 * params.vector(&shape::BOX_SIZE)),
            ShapeKind::Cylinder => (SolidKind::Cylinder, upright),
            ShapeKind::Cone => (SolidKind::Cone, upright),
            ShapeKind::Disc => (SolidKind::Disc, Vector3::repeat(radius)),
            ShapeKind::Prism => (SolidKind::Prism(params.integer(&shape::SIDES)), upright),
            ShapeKind::Torus => {
                let tube = params.given(&shape::TUBE).map_or(shape::DEFAULT_TUBE_FRACTION * radius, Value::scalar);
                if !(1e-3 * radius..radius).contains(&tube) {
                    return Err(format!(
                        "a torus's tube must be thinner than its radius of {radius}, and at least a thousandth of that"
                    ));
                }
                (SolidKind::Torus((tube / (radius + tube)) as f32), Vector3::repeat(radius + tube))
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { kind, size }))
    }
}
