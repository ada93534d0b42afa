//! The vectors and colours that descriptions and importers use.

use nalgebra::Vector3;
pub use tandem_kernels::math::{Rgb, Vec3, splat, vec3};
pub use tandem_tiles::{linear_to_srgb, srgb_to_linear};

/// The triangle's normal, with a length of twice its area.
pub fn area_vector([a, b, c]: [Vector3<f64>; 3]) -> Vector3<f64> {
    (b - a).cross(&(c - a))
}

/// `None` if the vector is too short, or too long, to normalise.
pub fn unit_direction(direction: Vector3<f64>) -> Option<Vec3> {
    let unit = direction.try_normalize(1e-30).filter(|unit| unit.iter().all(|x| x.is_finite()));
    unit.map(|unit| unit.cast())
}

/// The value that this `fraction` of `values` are below, unless there are none.
pub fn quantile(mut values: Vec<f32>, fraction: f32) -> Option<f32> {
    let index = ((fraction * values.len() as f32) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(index, f32::total_cmp).1)
}
