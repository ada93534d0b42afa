//! The simple exact shapes. Each stands about +Y, and reaches 1 from the origin along the axes.

use super::{Line, Meeting, inverse};
use crate::math::*;
use crate::sphere;
use core::f32::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Box,
    Ball,
    Cylinder,
    /// With its tip at the top.
    Cone,
    /// Facing +Y.
    Disc,
    /// Of so many sides, one of which faces +Z.
    Prism(u32),
    /// With a tube of this radius, which is below a half.
    Torus(f32),
}

/// A [`Form`] in one word, any value of which is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(transparent)]
pub struct Solid(u32);

const UP: Vec3 = vec3(0.0, 1.0, 0.0);
const TORUS_STEPS: u32 = 96;

/// The part of a line that is within a convex shape, and the normals at its ends.
struct Span {
    enter: Meeting,
    leave: Meeting,
}

impl Span {
    const ALL: Self = Self {
        enter: Meeting { t: f32::MIN, normal: UP, material: crate::NONE },
        leave: Meeting { t: f32::MAX, normal: UP, material: crate::NONE },
    };

    #[inline(always)]
    fn cut(&mut self, t: f32, normal: Vec3, is_entry: bool) {
        if is_entry & (t > self.enter.t) {
            self.enter = Meeting::at(t, normal);
        } else if !is_entry & (t < self.leave.t) {
            self.leave = Meeting::at(t, normal);
        }
    }

    #[inline(always)]
    fn behind(&mut self, line: &Line, normal: Vec3, offset: f32) {
        let slope = inverse(dot(line.direction, normal));
        self.cut((offset - dot(line.origin, normal)) * slope, normal, slope < 0.0);
    }

    #[inline(always)]
    fn between(&mut self, line: &Line, axis: Vec3) {
        self.behind(line, axis, 1.0);
        self.behind(line, -axis, 1.0);
    }

    /// Within a surface about Y whose squared radius is `(base + taper * y)² - round * y²`.
    #[inline(always)]
    fn within(&mut self, line: &Line, [base, taper, round]: [f32; 3]) {
        let gradient = |point: Vec3| vec3(point.x, mad(round, point.y, -taper * mad(taper, point.y, base)), point.z);
        let (origin, direction, radius) = (line.origin, line.direction, mad(taper, line.origin.y, base));
        let a = dot(direction, times(direction, vec3(1.0, round - taper * taper, 1.0)));
        let (a, b) = (max(a.abs(), 1e-20 * dot(direction, direction)).copysign(a), dot(direction, gradient(origin)));
        let c = dot(origin, times(origin, vec3(1.0, round, 1.0))) - radius * radius;
        let discriminant = mad(b, b, -a * c);
        let q = -b - sqrt(max(discriminant, 0.0)).copysign(b);
        let (first, second) = (div(q, a), c * inverse(q));
        let (first, second) = (min(first, second), max(first, second));
        if a < 0.0 {
            // It is steeper than a cone's side, and crosses each of its two halves once.
            let t = if direction.y > 0.0 { first } else { second };
            self.cut(t, gradient(line.at(t)), direction.y <= 0.0);
        } else {
            self.cut(if discriminant < 0.0 { f32::MAX } else { first }, gradient(line.at(first)), true);
            self.cut(second, gradient(line.at(second)), false);
        }
    }
}

/// Each step goes to the root of a parabola that bounds the torus's quartic, so it passes none of the quartic's. The line
/// is measured from where it is nearest to the middle.
#[inline(always)]
fn meet_torus(line: &Line, tube: f32) -> Option<Meeting> {
    let (ring, speed) = (1.0 - tube, sqrt(dot(line.direction, line.direction)));
    let (origin, along) = (line.origin, line.direction * rcp(speed));
    let half_chord = sqrt(max(1.001 - dot(origin, origin), 0.0));
    let (mut t, end) = (max(line.near * speed, -half_chord), min(line.far * speed, half_chord));
    let offset = dot(origin, origin) + ring * ring - tube * tube;
    let bend = 4.0 * offset - 8.0 * ring * ring * mad(along.x, along.x, along.z * along.z);
    let mut side = 0.0;
    for step in 0..TORUS_STEPS {
        if t >= end {
            break;
        }
        let point = scale_add(along, t, origin);
        let (radius, rest) = (sqrt(mad(point.x, point.x, point.z * point.z)), mad(point.y, point.y, -tube * tube));
        // As a product, it loses no digits near the surface.
        let value = mad(radius - ring, radius - ring, rest) * mad(radius + ring, radius + ring, rest);
        let gradient = scale_add(point, 4.0 * mad(t, t, offset), vec3(point.x, 0.0, point.z) * (-8.0 * ring * ring));
        side = if step == 0 { 1f32.copysign(value) } else { side };
        let (height, slope) = (max(side * value, 0.0), side * dot(gradient, along));
        let sag = max(if side > 0.0 { -bend } else { 12.1 + bend }, 1e-3);
        let root = sqrt(mad(slope, slope, 2.0 * sag * height));
        let length = if slope < 0.0 { div(2.0 * height, root - slope) } else { div(root + slope, sag) };
        t += length;
        if slope < 0.0 && length < 1e-6 {
            return Some(Meeting::at(div(t, speed), gradient));
        }
    }
    None
}

impl From<Form> for Solid {
    fn from(form: Form) -> Self {
        Self(match form {
            Form::Box => 0,
            Form::Ball => 1,
            Form::Cylinder => 2,
            Form::Cone => 3,
            Form::Disc => 4,
            Form::Prism(sides) => sides << 3 | 5,
            Form::Torus(tube) => tube.to_bits() & !7 | 6,
        })
    }
}

impl Solid {
    pub const MOST_SIDES: u32 = 64;

    #[inline(always)]
    pub fn form(self) -> Form {
        match self.0 & 7 {
            0 => Form::Box,
            1 => Form::Ball,
            2 => Form::Cylinder,
            3 => Form::Cone,
            4 => Form::Disc,
            5 => Form::Prism((self.0 >> 3).min(Self::MOST_SIDES)),
            _ => Form::Torus(clamp(f32::from_bits(self.0 & !7), 0.0, 0.5)),
        }
    }

    /// Of its box, from the origin.
    #[inline(always)]
    pub fn reach(self) -> Vec3 {
        match self.form() {
            Form::Disc => vec3(1.0, 0.0, 1.0),
            Form::Torus(tube) => vec3(1.0, tube, 1.0),
            _ => splat(1.0),
        }
    }

    /// The radii of an ellipsoid around it.
    #[inline(always)]
    pub fn hull(self) -> Vec3 {
        match self.form() {
            Form::Box => splat(1.733),
            Form::Disc => vec3(1.001, 0.02, 1.001),
            _ => times(self.reach(), vec3(1.226, 1.733, 1.226)),
        }
    }

    #[inline(always)]
    pub fn meet(self, whole: Line) -> Option<Meeting> {
        let middle = -div(dot(whole.origin, whole.direction), dot(whole.direction, whole.direction));
        let (line, form, mut span) = (whole.rebased(middle), self.form(), Span::ALL);
        match form {
            Form::Torus(tube) => span.enter = meet_torus(&line, tube)?,
            Form::Disc => {
                span.enter = Meeting::at(-line.origin.y * inverse(line.direction.y), UP);
                let point = line.at(span.enter.t);
                (mad(point.x, point.x, point.z * point.z) <= 1.0).then_some(())?;
            }
            Form::Box => {
                span.between(&line, vec3(1.0, 0.0, 0.0));
                span.between(&line, vec3(0.0, 0.0, 1.0));
            }
            Form::Prism(sides) => {
                let turn = rcp(sides as f32);
                for side in 0..sides {
                    let (sin, cos) = sin_cos_turns(side as f32 * turn);
                    span.behind(&line, vec3(sin, 0.0, cos), sin_cos_turns(0.5 * turn).1);
                }
            }
            Form::Cone | Form::Cylinder | Form::Ball => {
                let is_cone = f32::from(form == Form::Cone);
                span.within(&line, [1.0 - 0.5 * is_cone, -0.5 * is_cone, f32::from(form == Form::Ball)]);
            }
        }
        if !matches!(form, Form::Torus(_) | Form::Disc) {
            span.between(&line, UP);
        }
        let found = if span.enter.t > line.near { span.enter } else { span.leave };
        let is_met = (span.enter.t <= span.leave.t) & (found.t > line.near) & (found.t < min(line.far, f32::MAX));
        is_met.then_some(Meeting { t: found.t + middle, ..found })
    }

    /// The UV at a point with that normal, and how the point moves with `u` and with `v`. A flat face shows the whole of a
    /// texture, and a side has it wrapped around.
    #[inline(always)]
    pub(crate) fn chart(self, point: Vec3, normal: Vec3) -> ([f32; 2], [Vec3; 2]) {
        let (form, east) = (self.form(), vec3(point.z, 0.0, -point.x));
        let is_cap = (normal.y.abs() > 0.999) & !matches!(form, Form::Torus(_) | Form::Ball);
        if is_cap | (form == Form::Box) {
            let right = choose(is_cap, vec3(1.0, 0.0, 0.0), cross(UP, normal));
            let up = cross(normal, right);
            return ([mad(dot(point, right), 0.5, 0.5), mad(dot(point, up), 0.5, 0.5)], [right * 2.0, up * 2.0]);
        }
        let ([u, latitude], radius) = (sphere::uv(point), sqrt(max(dot(east, east), 1e-12)));
        let (v, length) = match form {
            Form::Torus(tube) => (mad(atan2(point.y, radius - 1.0 + tube), 1.0 / TAU, 0.5), TAU * tube),
            Form::Ball => (latitude, 0.5 * TAU),
            _ => (mad(point.y, 0.5, 0.5), 2.0),
        };
        ([u, v], [east * TAU, cross(normal, east) * div(length, radius)])
    }
}
