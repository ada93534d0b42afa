//! Analytic solids. Each has +Y as its axis, and fits in `[-1, 1]^3`.

use super::{RaySegment, ShapeHit, safe_rcp};
use crate::math::*;
use crate::sphere;
use core::f32::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SolidKind {
    Box,
    Sphere,
    Cylinder,
    /// The apex is at the top.
    Cone,
    /// Faces +Y.
    Disc,
    /// A regular prism with this many sides, one of which faces +Z.
    Prism(u32),
    /// A torus with this minor radius, which is below 0.5. The outer radius is 1.
    Torus(f32),
}

/// A [`SolidKind`] packed into one word. Every bit pattern is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(transparent)]
pub struct Solid(u32);

const UP: Vec3 = vec3(0.0, 1.0, 0.0);
const TORUS_STEPS: u32 = 96;

/// Whether a ray enters or leaves a convex shape at a surface.
#[derive(Clone, Copy, PartialEq)]
enum Crossing {
    Entry,
    Exit,
}

/// The interval of a ray that is inside a convex shape, with the normals at both ends.
struct Interval {
    enter: ShapeHit,
    exit: ShapeHit,
}

impl Interval {
    const ALL: Self = Self {
        enter: ShapeHit { t: f32::MIN, normal: UP, material: crate::NONE },
        exit: ShapeHit { t: f32::MAX, normal: UP, material: crate::NONE },
    };

    #[inline(always)]
    fn clip(&mut self, t: f32, normal: Vec3, crossing: Crossing) {
        if (crossing == Crossing::Entry) & (t > self.enter.t) {
            self.enter = ShapeHit::new(t, normal);
        } else if (crossing == Crossing::Exit) & (t < self.exit.t) {
            self.exit = ShapeHit::new(t, normal);
        }
    }

    /// Clips to `dot(p, normal) <= offset`.
    #[inline(always)]
    fn clip_half_space(&mut self, segment: &RaySegment, normal: Vec3, offset: f32) {
        let inv_slope = safe_rcp(dot(segment.direction, normal));
        let crossing = if inv_slope < 0.0 { Crossing::Entry } else { Crossing::Exit };
        self.clip((offset - dot(segment.origin, normal)) * inv_slope, normal, crossing);
    }

    #[inline(always)]
    fn clip_slab(&mut self, segment: &RaySegment, axis: Vec3) {
        self.clip_half_space(segment, axis, 1.0);
        self.clip_half_space(segment, -axis, 1.0);
    }

    /// Clips to the quadric of revolution `x^2 + z^2 <= (base + taper * y)^2 - round * y^2`.
    #[inline(always)]
    fn clip_quadric(&mut self, segment: &RaySegment, [base, taper, round]: [f32; 3]) {
        let gradient = |point: Vec3| vec3(point.x, mad(round, point.y, -taper * mad(taper, point.y, base)), point.z);
        let origin = segment.origin;
        let direction = segment.direction;
        let radius = mad(taper, segment.origin.y, base);
        let a = dot(direction, mul(direction, vec3(1.0, round - taper * taper, 1.0)));
        let a = max(a.abs(), 1e-20 * dot(direction, direction)).copysign(a);
        let b = dot(direction, gradient(origin));
        let c = dot(origin, mul(origin, vec3(1.0, round, 1.0))) - radius * radius;
        let discriminant = mad(b, b, -a * c);
        let q = -b - sqrt(max(discriminant, 0.0)).copysign(b);
        let root = div(q, a);
        let other_root = c * safe_rcp(q);
        let t0 = min(root, other_root);
        let t1 = max(root, other_root);
        if a < 0.0 {
            // The ray is steeper than the cone's side, so it crosses each nappe once.
            let t = if direction.y > 0.0 { t0 } else { t1 };
            let crossing = if direction.y <= 0.0 { Crossing::Entry } else { Crossing::Exit };
            self.clip(t, gradient(segment.at(t)), crossing);
        } else {
            self.clip(if discriminant < 0.0 { f32::MAX } else { t0 }, gradient(segment.at(t0)), Crossing::Entry);
            self.clip(t1, gradient(segment.at(t1)), Crossing::Exit);
        }
    }
}

/// The slab test, which has no branches to mispredict.
#[inline(always)]
fn intersect_box(segment: &RaySegment) -> Option<ShapeHit> {
    let inverse = safe_inverse(segment.direction);
    let to_centre = -mul(segment.origin, inverse);
    let entries = to_centre - abs(inverse);
    let exits = to_centre + abs(inverse);
    let enter = max_component(entries);
    let exit = min_component(exits);
    let is_entering = enter > segment.t_min;
    let t = if is_entering { enter } else { exit };
    let is_hit = (enter <= exit) & (t > segment.t_min) & (t < segment.t_max);
    if !is_hit {
        return None;
    }
    let faces = select(is_entering, entries, exits);
    let is_x = faces.x == t;
    let is_z = !is_x & (faces.z == t);
    let along = |is_face: bool, inverse: f32| f32::from(is_face).copysign(if is_entering { -inverse } else { inverse });
    Some(ShapeHit::new(t, vec3(along(is_x, inverse.x), along(!(is_x | is_z), inverse.y), along(is_z, inverse.z))))
}

/// Finds the first root of the torus's quartic by stepping to the root of a parabola that bounds it, which never skips
/// a root. The segment's origin must be its closest point to the centre.
#[inline(always)]
fn intersect_torus(segment: &RaySegment, minor_radius: f32) -> Option<ShapeHit> {
    let major_radius = 1.0 - minor_radius;
    let direction_length = sqrt(dot(segment.direction, segment.direction));
    let origin = segment.origin;
    let direction = segment.direction * rcp(direction_length);
    let half_chord = sqrt(max(1.001 - dot(origin, origin), 0.0));
    let mut t = max(segment.t_min * direction_length, -half_chord);
    let end = min(segment.t_max * direction_length, half_chord);
    let offset = dot(origin, origin) + major_radius * major_radius - minor_radius * minor_radius;
    let curvature_term =
        4.0 * offset - 8.0 * major_radius * major_radius * mad(direction.x, direction.x, direction.z * direction.z);
    let mut side = 0.0;
    for step in 0..TORUS_STEPS {
        if t >= end {
            break;
        }
        let point = scale_add(direction, t, origin);
        let radius = sqrt(mad(point.x, point.x, point.z * point.z));
        let y_term = mad(point.y, point.y, -minor_radius * minor_radius);
        // The factored form has no cancellation near the surface.
        let value = mad(radius - major_radius, radius - major_radius, y_term)
            * mad(radius + major_radius, radius + major_radius, y_term);
        let gradient = scale_add(
            point,
            4.0 * mad(t, t, offset),
            vec3(point.x, 0.0, point.z) * (-8.0 * major_radius * major_radius),
        );
        side = if step == 0 { 1f32.copysign(value) } else { side };
        let height = max(side * value, 0.0);
        let slope = side * dot(gradient, direction);
        let curvature_bound = max(if side > 0.0 { -curvature_term } else { 12.1 + curvature_term }, 1e-3);
        let root = sqrt(mad(slope, slope, 2.0 * curvature_bound * height));
        let step_length =
            if slope < 0.0 { div(2.0 * height, root - slope) } else { div(root + slope, curvature_bound) };
        t += step_length;
        if slope < 0.0 && step_length < 1e-6 {
            return Some(ShapeHit::new(div(t, direction_length), gradient));
        }
    }
    None
}

impl From<SolidKind> for Solid {
    fn from(kind: SolidKind) -> Self {
        Self(match kind {
            SolidKind::Box => 0,
            SolidKind::Sphere => 1,
            SolidKind::Cylinder => 2,
            SolidKind::Cone => 3,
            SolidKind::Disc => 4,
            SolidKind::Prism(sides) => sides << 3 | 5,
            SolidKind::Torus(minor_radius) => minor_radius.to_bits() & !7 | 6,
        })
    }
}

impl Solid {
    pub const MAX_SIDES: u32 = 64;

    #[inline(always)]
    pub fn kind(self) -> SolidKind {
        match self.0 & 7 {
            0 => SolidKind::Box,
            1 => SolidKind::Sphere,
            2 => SolidKind::Cylinder,
            3 => SolidKind::Cone,
            4 => SolidKind::Disc,
            5 => SolidKind::Prism((self.0 >> 3).min(Self::MAX_SIDES)),
            _ => SolidKind::Torus(clamp(f32::from_bits(self.0 & !7), 0.0, 0.5)),
        }
    }

    /// Half extents of the bounding box.
    #[inline(always)]
    pub fn half_extents(self) -> Vec3 {
        match self.kind() {
            SolidKind::Disc => vec3(1.0, 0.0, 1.0),
            SolidKind::Torus(minor_radius) => vec3(1.0, minor_radius, 1.0),
            _ => splat(1.0),
        }
    }

    /// Radii of a bounding ellipsoid.
    #[inline(always)]
    pub fn ellipsoid_radii(self) -> Vec3 {
        match self.kind() {
            SolidKind::Box => splat(1.733),
            SolidKind::Disc => vec3(1.001, 0.02, 1.001),
            _ => mul(self.half_extents(), vec3(1.226, 1.733, 1.226)),
        }
    }

    #[inline(always)]
    pub fn intersect(self, original: RaySegment) -> Option<ShapeHit> {
        let t_closest = -div(dot(original.origin, original.direction), dot(original.direction, original.direction));
        let segment = original.rebased(t_closest);
        let kind = self.kind();
        let mut interval = Interval::ALL;
        match kind {
            SolidKind::Torus(minor_radius) => interval.enter = intersect_torus(&segment, minor_radius)?,
            SolidKind::Disc => {
                interval.enter = ShapeHit::new(-segment.origin.y * safe_rcp(segment.direction.y), UP);
                let point = segment.at(interval.enter.t);
                let is_inside = mad(point.x, point.x, point.z * point.z) <= 1.0;
                if !is_inside {
                    return None;
                }
            }
            SolidKind::Box => return intersect_box(&segment).map(|hit| ShapeHit { t: hit.t + t_closest, ..hit }),
            SolidKind::Prism(sides) => {
                let turn = rcp(sides as f32);
                for side in 0..sides {
                    let (sin, cos) = sin_cos_turns(side as f32 * turn);
                    interval.clip_half_space(&segment, vec3(sin, 0.0, cos), sin_cos_turns(0.5 * turn).1);
                }
            }
            SolidKind::Cone | SolidKind::Cylinder | SolidKind::Sphere => {
                let is_cone = f32::from(kind == SolidKind::Cone);
                interval.clip_quadric(
                    &segment,
                    [1.0 - 0.5 * is_cone, -0.5 * is_cone, f32::from(kind == SolidKind::Sphere)],
                );
            }
        }
        if !matches!(kind, SolidKind::Torus(_) | SolidKind::Disc) {
            interval.clip_slab(&segment, UP);
        }
        let hit = if interval.enter.t > segment.t_min { interval.enter } else { interval.exit };
        let is_hit =
            (interval.enter.t <= interval.exit.t) & (hit.t > segment.t_min) & (hit.t < min(segment.t_max, f32::MAX));
        is_hit.then_some(ShapeHit { t: hit.t + t_closest, ..hit })
    }

    /// The UV and `[dp/du, dp/dv]` at a point with the given normal. Caps and box faces each show the whole texture;
    /// other sides have it wrapped around them.
    #[inline(always)]
    pub(crate) fn uv_and_tangents(self, point: Vec3, normal: Vec3) -> ([f32; 2], [Vec3; 2]) {
        let kind = self.kind();
        let east = vec3(point.z, 0.0, -point.x);
        let is_cap = (normal.y.abs() > 0.999) & !matches!(kind, SolidKind::Torus(_) | SolidKind::Sphere);
        if is_cap | (kind == SolidKind::Box) {
            let right = select(is_cap, vec3(1.0, 0.0, 0.0), cross(UP, normal));
            let up = cross(normal, right);
            return ([mad(dot(point, right), 0.5, 0.5), mad(dot(point, up), 0.5, 0.5)], [right * 2.0, up * 2.0]);
        }
        let [u, latitude] = sphere::uv(point);
        let radius = sqrt(max(dot(east, east), 1e-12));
        let (v, dpdv_length) = match kind {
            SolidKind::Torus(minor_radius) => {
                (mad(atan2(point.y, radius - 1.0 + minor_radius), 1.0 / TAU, 0.5), TAU * minor_radius)
            }
            SolidKind::Sphere => (latitude, 0.5 * TAU),
            _ => (mad(point.y, 0.5, 0.5), 2.0),
        };
        ([u, v], [east * TAU, cross(normal, east) * div(dpdv_length, radius)])
    }
}
