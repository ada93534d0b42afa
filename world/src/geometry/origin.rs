//! Keeps models at map coordinates precise. At 5,400,000 an `f32` has steps of 0.5, so they are stored relative to an
//! origin near them.

use nalgebra::Vector3;

/// Nearer to zero than this, an `f32` resolves a thousandth of a unit.
const MIN_DISTANCE: f64 = 10_000.0;
/// A model that is larger than this fraction of its distance would gain little precision.
const MAX_RELATIVE_SIZE: f64 = 1.0 / 16.0;
/// A far model may have one stray point near zero for this many of its own.
const POINTS_PER_STRAY: usize = 8;
/// The search gives up once it has seen this many more strays than that.
const STRAY_ALLOWANCE: usize = 1000;

/// A whole-numbered point amid `points` if they are far from zero, and else zero. Those that are not finite or are exactly
/// zero are ignored: scanners write both where they found nothing.
pub fn near_origin(points: impl IntoIterator<Item = Vector3<f64>>) -> Vector3<f64> {
    let mut low = Vector3::repeat(f64::INFINITY);
    let mut high = -low;
    let mut far_count = 0;
    let mut stray_count = 0;
    let is_valid = |point: &Vector3<f64>| point.amax() <= crate::limits::MAGNITUDE && !point.sum().is_nan();
    for point in points.into_iter().filter(|point| is_valid(point) && *point != Vector3::zeros()) {
        if point.amax() >= MIN_DISTANCE {
            far_count += 1;
            low = low.inf(&point);
            high = high.sup(&point);
        } else {
            stray_count += 1;
            if stray_count > far_count / POINTS_PER_STRAY + STRAY_ALLOWANCE {
                break;
            }
        }
    }
    if stray_count > far_count / POINTS_PER_STRAY {
        return Vector3::zeros();
    }
    let centre = 0.5 * (low + high);
    let is_far = low.x <= high.x && (high - low).max() < MAX_RELATIVE_SIZE * centre.amax();
    if is_far { centre.map(f64::round) } else { Vector3::zeros() }
}
