//! Signed distance fields: smooth unions, differences and intersections of simple primitives.

use super::{Procedural, RaySegment, ShapeHit};
use crate::math::*;

/// The initial minimum step is the smaller of these fractions of the shape's size and of its thinnest part.
const MIN_STEP_PER_SIZE: f32 = 3e-4;
const MIN_STEP_PER_THICKNESS: f32 = 0.02;
/// The minimum step grows with each iteration, fast enough that this many always cross the whole shape.
const MAX_STEPS: u32 = 400;
const REFINEMENTS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Sdf {
    /// Thickness of the thinnest primitive.
    pub min_thickness: f32,
}

impl Sdf {
    pub fn new(primitives: &[SdfPrimitive]) -> Self {
        let thicknesses =
            primitives.iter().map(|primitive| 2.0 * (primitive.rounding - max_component(-primitive.half_extents)));
        Self { min_thickness: thicknesses.fold(f32::MAX, f32::min) }
    }
}

/// A rounded box, or a rounded rectangle revolved about +Y.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct SdfPrimitive {
    /// A rotation.
    pub to_local: Mat3,
    pub position: Vec3,
    /// Half extents, before they are grown by the rounding radius.
    pub half_extents: Vec3,
    pub rounding: f32,
    /// Distance from the axis to the centre of the revolved rectangle. Negative for a box.
    pub revolve_radius: f32,
    /// Blend radius of the smooth minimum. Positive.
    pub smoothness: f32,
    /// The CSG operation, as signs `[a, b]` in `a * smin(a * d_previous, b * d)`: `[1, 1]` is union, `[-1, 1]`
    /// difference and `[-1, -1]` intersection.
    pub signs: [f32; 2],
}

impl SdfPrimitive {
    /// The signed distance and its gradient.
    #[inline(always)]
    fn distance(&self, point: Vec3) -> (f32, Vec3) {
        let point = self.to_local.apply(point - self.position);
        let is_swept = self.revolve_radius >= 0.0;
        let radius = sqrt(max(mad(point.x, point.x, point.z * point.z), 1e-30));
        let profile = select(is_swept, vec3(radius - self.revolve_radius, point.y, 0.0), point);
        let q = abs(profile)
            - select(is_swept, vec3(self.half_extents.x, self.half_extents.y, f32::MAX), self.half_extents);
        let outside = vec_max(q, splat(0.0));
        let q_max = max_component(q);
        let face_axis = vec3(f32::from(q.x == q_max), f32::from(q.y == q_max), f32::from(q.z == q_max));
        let length = sqrt(dot(outside, outside));
        let gradient = select(length > 0.0, outside * rcp(length), face_axis);
        let gradient =
            vec3(gradient.x.copysign(profile.x), gradient.y.copysign(profile.y), gradient.z.copysign(profile.z));
        let swept_gradient = vec3(div(point.x * gradient.x, radius), gradient.y, div(point.z * gradient.x, radius));
        (
            length + min(q_max, 0.0) - self.rounding,
            self.to_local.apply_transposed(select(is_swept, swept_gradient, gradient)),
        )
    }
}

/// The whole field and its gradient. Primitives are combined by the polynomial smooth minimum, which keeps the field
/// 1-Lipschitz.
#[inline(always)]
fn distance(procedural: &Procedural, point: Vec3) -> (f32, Vec3) {
    let mut combined = 1e30;
    let mut gradient = splat(0.0);
    for index in 0..procedural.sdf_primitives.len() {
        let primitive @ SdfPrimitive { signs: [combined_sign, primitive_sign], smoothness, .. } =
            procedural.sdf_primitives.get(index);
        let (primitive_distance, primitive_gradient) = primitive.distance(point);
        let old = combined_sign * combined;
        let new = primitive_sign * primitive_distance;
        let blend = clamp(mad(0.5, div(old - new, smoothness), 0.5), 0.0, 1.0);
        let h = min(blend, 1.0 - blend);
        combined = combined_sign * mad(-smoothness * h, h, min(old, new));
        gradient = lerp(gradient, primitive_gradient * (combined_sign * primitive_sign), blend);
    }
    (combined, gradient)
}

/// Sphere tracing (Hart). It steps on until the sign changes, and then refines the root by false position, so that no
/// distance threshold thickens the surface.
#[inline(always)]
pub fn intersect(Sdf { min_thickness }: Sdf, procedural: &Procedural, original: RaySegment) -> Option<ShapeHit> {
    let [t_enter, t_exit] = original.clip(original.inv_direction(), &procedural.bounds)?;
    let segment = original.rebased(t_enter);
    let t_per_distance = rsqrt(dot(original.direction, original.direction));
    let size = max_component(procedural.bounds.max - procedural.bounds.min);
    let end = t_exit - t_enter;
    let min_step = min(MIN_STEP_PER_SIZE * size, MIN_STEP_PER_THICKNESS * min_thickness);
    let mut t = 0.0;
    let mut side = 1.0;
    let mut refinements = 0;
    let mut bracket_start = [0.0; 2];
    let mut bracket_end = [0.0; 2];
    for step in 0..MAX_STEPS {
        let (value, gradient) = distance(procedural, segment.at(t));
        side = if step == 0 { 1f32.copysign(value) } else { side };
        let value = side * value;
        (bracket_start, bracket_end) =
            if value >= 0.0 { ([t, value], bracket_end) } else { (bracket_start, [t, value]) };
        if bracket_end[1] < 0.0 {
            refinements += 1;
            if refinements == REFINEMENTS {
                return Some(ShapeHit::new(t_enter + t, gradient));
            }
            t = mix(bracket_start[0], bracket_end[0], div(bracket_start[1], bracket_start[1] - bracket_end[1]));
        } else if t >= end {
            break;
        } else {
            let square = |x: f32| x * x;
            let extra_step =
                square(square(square(step as f32 * (1.0 / MAX_STEPS as f32)))) * (17.0 / MAX_STEPS as f32) * size;
            t = min(mad(max(value, mad(min_step, mad(step as f32, 0.1, 1.0), extra_step)), t_per_distance, t), end);
        }
    }
    None
}
