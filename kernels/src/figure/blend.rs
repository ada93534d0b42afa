//! The surface on which a smooth blend of distance functions is zero.

use super::{Figure, Line, Meeting};
use crate::math::*;

/// Of the figure's size, and of its thinnest part's: the first step that is taken however near the surface is.
const LEAST_STEP: [f32; 2] = [3e-4, 0.02];
/// The least step grows, and in the end so fast that these many cross the whole figure.
const STEPS: u32 = 400;
const REFINEMENTS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Blend {
    /// The thickness of its thinnest part.
    pub thinnest: f32,
}

impl Blend {
    pub fn of(lumps: &[Lump]) -> Self {
        let thicknesses = lumps.iter().map(|lump| 2.0 * (lump.rounding - largest(-lump.half)));
        Self { thinnest: thicknesses.fold(f32::MAX, f32::min) }
    }
}

/// A box with rounded edges, or such a rectangle swept around +Y.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Lump {
    /// A rotation.
    pub to_local: Rows,
    pub position: Vec3,
    /// Half the sides, before they are grown by the `rounding`.
    pub half: Vec3,
    pub rounding: f32,
    /// How far from the axis the rectangle's middle is; negative for a box.
    pub ring: f32,
    /// Above 0.
    pub smoothness: f32,
    /// Of what there is so far, and of this: 1 and 1 add it, −1 and 1 cut it out, and −1 and −1 keep what they share.
    pub signs: [f32; 2],
}

impl Lump {
    /// And its gradient.
    #[inline(always)]
    fn distance(&self, point: Vec3) -> (f32, Vec3) {
        let point = self.to_local.apply(point - self.position);
        let (is_swept, radius) = (self.ring >= 0.0, sqrt(max(mad(point.x, point.x, point.z * point.z), 1e-30)));
        let flat = choose(is_swept, vec3(radius - self.ring, point.y, 0.0), point);
        let beyond = abs(flat) - choose(is_swept, vec3(self.half.x, self.half.y, f32::MAX), self.half);
        let (outside, deepest) = (greater(beyond, splat(0.0)), largest(beyond));
        let nearest =
            vec3(f32::from(beyond.x == deepest), f32::from(beyond.y == deepest), f32::from(beyond.z == deepest));
        let length = sqrt(dot(outside, outside));
        let away = choose(length > 0.0, outside * rcp(length), nearest);
        let away = vec3(away.x.copysign(flat.x), away.y.copysign(flat.y), away.z.copysign(flat.z));
        let swept = vec3(div(point.x * away.x, radius), away.y, div(point.z * away.x, radius));
        (length + min(deepest, 0.0) - self.rounding, self.to_local.apply_transposed(choose(is_swept, swept, away)))
    }
}

/// By the polynomial smooth minimum, which is never steeper than a distance.
#[inline(always)]
fn distance(figure: &Figure, point: Vec3) -> (f32, Vec3) {
    let (mut all, mut gradient) = (1e30, splat(0.0));
    for index in 0..figure.lumps.len() {
        let lump @ Lump { signs: [outer, inner], smoothness, .. } = figure.lumps.get(index);
        let (own, own_gradient) = lump.distance(point);
        let (old, new) = (outer * all, inner * own);
        let share = clamp(mad(0.5, div(old - new, smoothness), 0.5), 0.0, 1.0);
        let dip = min(share, 1.0 - share);
        all = outer * mad(-smoothness * dip, dip, min(old, new));
        gradient = blend(gradient, own_gradient * (outer * inner), share);
    }
    (all, gradient)
}

/// Hart's sphere tracing, but on to a change of sign and then back by secants, so that no threshold thickens the surface.
#[inline(always)]
pub fn meet(Blend { thinnest }: Blend, figure: &Figure, whole: Line) -> Option<Meeting> {
    let [enter, leave] = whole.span(whole.inverse(), &figure.bounds)?;
    let (line, pace) = (whole.rebased(enter), rsqrt(dot(whole.direction, whole.direction)));
    let (size, end) = (largest(figure.bounds.max - figure.bounds.min), leave - enter);
    let least = min(LEAST_STEP[0] * size, LEAST_STEP[1] * thinnest);
    let (mut t, mut side, mut refinements) = (0.0, 1.0, 0);
    let (mut before, mut after) = ([0.0; 2], [0.0; 2]);
    for step in 0..STEPS {
        let (found, gradient) = distance(figure, line.at(t));
        side = if step == 0 { 1f32.copysign(found) } else { side };
        let found = side * found;
        (before, after) = if found >= 0.0 { ([t, found], after) } else { (before, [t, found]) };
        if after[1] < 0.0 {
            refinements += 1;
            if refinements == REFINEMENTS {
                return Some(Meeting::at(enter + t, gradient));
            }
            t = mix(before[0], after[0], div(before[1], before[1] - after[1]));
        } else if t >= end {
            break;
        } else {
            let square = |x: f32| x * x;
            let haste = square(square(square(step as f32 * (1.0 / STEPS as f32)))) * (17.0 / STEPS as f32) * size;
            t = min(mad(max(found, mad(least, mad(step as f32, 0.1, 1.0), haste)), pace, t), end);
        }
    }
    None
}
