//! Keeps models at map coordinates precise. At 5,400,000 an `f32` has steps of 0.5, so they are stored relative to an
//! origin near them.

use nalgebra::Vector3;

/// Nearer to zero than this, an `f32` resolves a thousandth of a unit.
const MIN_DISTANCE: f64 = 10_000.0;
/// A model that is larger than this fraction of its distance would gain little precision.
const MAX_RELATIVE_SIZE: f64 = 1.0 / 16.0;

/// A whole-numbered point amid `points` if they are far from zero, and else zero. Those that are not finite are ignored.
pub fn near_origin(points: impl IntoIterator<Item = Vector3<f64>>) -> Vector3<f64> {
    let mut low = Vector3::repeat(f64::INFINITY);
    let mut high = -low;
    for point in points.into_iter().filter(|point| point.amax() <= crate::limits::MAGNITUDE && !point.sum().is_nan()) {
        if point.amax() < MIN_DISTANCE {
            return Vector3::zeros();
        }
        low = low.inf(&point);
        high = high.sup(&point);
    }
    let centre = 0.5 * (low + high);
    let is_far = low.x <= high.x && (high - low).max() < MAX_RELATIVE_SIZE * centre.amax();
    if is_far { centre.map(f64::round) } else { Vector3::zeros() }
}
