//! Finds the intervals of a ray that are inside media.

use super::boundary::{Boundary, MIN_SEPARATION};
use crate::NONE;
use crate::exponential::{log_ratio, mean_decay};
use crate::instance::Shape;
use crate::material::Medium;
use crate::math::*;
use crate::procedural::SolidKind;
use crate::scene::Scene;
use crate::threaded_bvh::for_each_item;
use crate::volume::Volume;
use crate::volume::field::{Field, FieldAlongRay};
use tandem_bvh::{Ray, Traversal};

/// Max crossings of one volume's boundary along a ray, in both passes together. Whatever lies beyond is ignored.
const MAX_CROSSINGS: u32 = 4096;

/// A part of a ray that is inside one medium. Apart from any texture, the density along it is exponential in the distance.
///
/// The *column density* up to a point is the integral of that density from `start`. Times a coefficient, it is an optical
/// depth.
#[derive(Clone, Copy)]
pub struct Interval {
    /// The index of its [`Volume`], or [`NONE`] inside glass.
    pub volume: u32,
    /// Tells apart a ray's intervals, so that each has its own random numbers. From the top, its bits hold the volume,
    /// the span within that, and whether it is the part above the volume's origin.
    pub id: u32,
    pub start: f32,
    pub end: f32,
    /// The density at `start`, and the rate at which it decays from there.
    density: f32,
    decay: f32,
}

/// What a medium does to light, where its density is 1.
#[derive(Clone, Copy)]
pub struct Coefficients {
    pub scattering: Rgb,
    pub extinction: Rgb,
    pub anisotropy: f32,
}

impl Volume {
    #[inline(always)]
    pub(crate) fn coefficients(&self) -> Coefficients {
        let Self { absorption, scattering, anisotropy, .. } = *self;
        Coefficients { scattering, extinction: absorption + scattering, anisotropy }
    }
}

impl Medium {
    /// Shading applies the absorption inside glass, so this leaves it out.
    #[inline(always)]
    pub(crate) fn coefficients(&self) -> Coefficients {
        Coefficients { scattering: self.scattering, extinction: self.scattering, anisotropy: self.anisotropy }
    }
}

impl Interval {
    /// A whole ray inside glass.
    #[inline(always)]
    pub fn in_glass(end: f32) -> Self {
        Self { volume: NONE, id: NONE, start: 0.0, end: min(end, Volume::MAX_DISTANCE), density: 1.0, decay: 0.0 }
    }

    /// The density without any texture.
    #[inline(always)]
    pub fn density_at(&self, t: f32) -> f32 {
        if self.decay == 0.0 { self.density } else { self.density * exp(-self.decay * (t - self.start)) }
    }

    #[inline(always)]
    pub fn column_density(&self, t: f32) -> f32 {
        let length = t - self.start;
        self.density * length * if self.decay == 0.0 { 1.0 } else { mean_decay(self.decay * length) }
    }

    /// The inverse of [`Self::column_density`]. It is infinite if the medium thins out before reaching that.
    #[inline(always)]
    pub fn distance_at(&self, column_density: f32) -> f32 {
        let length = div(column_density, self.density);
        if self.decay == 0.0 {
            return self.start + length;
        }
        let fraction = self.decay * length;
        if fraction < 1.0 { mad(length, log_ratio(fraction), self.start) } else { f32::INFINITY }
    }

    /// The part of it in a range of distances.
    #[inline(always)]
    pub fn clipped(&self, [start, end]: [f32; 2]) -> Self {
        let start = max(start, self.start);
        Self { start, end: min(end, self.end), density: self.density_at(start), ..*self }
    }

    /// The part of it where a field may be above 0. `None` stands for an even one.
    #[inline(always)]
    pub fn clipped_to(&self, field: Option<FieldAlongRay>) -> Self {
        match field {
            Some(field) => self.clipped(field.clip([0.0, f32::MAX])),
            None => *self,
        }
    }

    #[inline(always)]
    pub fn ending_at(&self, end: f32) -> Self {
        Self { end, ..*self }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    /// One of its volume's fields along the ray, unless that is even.
    #[inline(always)]
    pub fn field_along<'a>(&self, scene: &Scene<'a>, field: &Field, ray: &Ray) -> Option<FieldAlongRay<'a>> {
        if field.is_even() {
            return None;
        }
        let position = scene.instances.get(scene.volumes.all.get(self.volume).instance).transform.position;
        Some(field.along(&scene.textures, Vec3::from(ray.origin) - position, ray.direction.into()))
    }
}

/// Calls `visit` with each interval of the ray in each volume that its `kind` sees, in no order. The direction must be a
/// unit vector.
#[inline(always)]
pub fn for_each_interval(scene: &Scene, bvh: &impl Traversal, ray: &Ray, kind: u32, mut visit: impl FnMut(Interval)) {
    let origin = Vec3::from(ray.origin);
    let inv_direction = safe_inverse(ray.direction.into());
    for_each_item(
        scene.volumes.nodes,
        #[inline(always)]
        |node| node.is_hit(origin, inv_direction, ray.t_max),
        #[inline(always)]
        |index| {
            if scene.volumes.all.get(index).hidden & kind != 0 {
                return;
            }
            let mut id = index.wrapping_mul(2 * MAX_CROSSINGS);
            for_each_span(
                scene,
                bvh,
                index,
                ray,
                #[inline(always)]
                |[start, end]| {
                    let whole = Interval { volume: index, id, start, end, density: 1.0, decay: 0.0 };
                    id = id.wrapping_add(2);
                    split_by_height(scene, whole, ray, &mut visit);
                },
            );
        },
    );
}

/// Calls `visit` with each range of distances that is inside a volume's shape.
///
/// A mesh is filled wherever its winding number is not zero, so its shells may overlap, and may all face inwards.
#[inline(always)]
fn for_each_span(scene: &Scene, bvh: &impl Traversal, index: u32, ray: &Ray, mut visit: impl FnMut([f32; 2])) {
    let Volume { min: low, max: high, instance, material, closed_mesh, .. } = scene.volumes.all.get(index);
    let shape = scene.instances.get(instance).shape;
    let is_mesh = matches!(shape, Shape::Mesh(_));
    let is_box = matches!(shape, Shape::Solid(solid) if solid.kind() == SolidKind::Box);
    let [enter, exit] = if is_box {
        let local = scene.instances.get(instance).local_ray(ray);
        slab_distances(splat(-1.0), splat(1.0), local.origin.into(), local.direction.into())
    } else {
        slab_distances(low, high, ray.origin.into(), ray.direction.into())
    };
    let last = min(min(exit, ray.t_max), Volume::MAX_DISTANCE);
    // Only its height bounds a plane's volume.
    let fills_bounds = is_box || matches!(shape, Shape::Plane);
    let mut boundary =
        Boundary { scene, instance, closed_mesh, includes: |other| other == material, from_triangle: NONE, t_min: 0.0 };
    // The winding number at the origin takes a first pass over all crossings. One loop runs both passes, so that the
    // traversal is inlined only once.
    let mut is_first_pass = is_mesh && enter <= 0.0;
    let mut winding = 0;
    let mut start = max(enter, 0.0);
    for _ in 0..MAX_CROSSINGS {
        let t_max = if is_mesh && !is_first_pass { last } else { f32::MAX };
        let crossing = if fills_bounds { None } else { boundary.next_crossing(bvh, &Ray { t_max, ..*ray }) };
        let end = crossing.map_or(f32::MAX, |crossing| crossing.t);
        let change = crossing.map_or(0, |crossing| if crossing.is_front { 1 } else { -1 });
        if is_first_pass {
            winding -= change;
            boundary.t_min = end * (1.0 + MIN_SEPARATION);
            if crossing.is_none() {
                is_first_pass = false;
                boundary.t_min = 0.0;
            }
            continue;
        }
        let is_inside = if is_mesh { winding != 0 } else { fills_bounds || change < 0 };
        if is_inside {
            visit([start, min(end, last)]);
        }
        if end >= last {
            return;
        }
        winding += change;
        start = end;
        boundary.t_min = end * (1.0 + MIN_SEPARATION);
    }
}

/// Calls `visit` with the part of an interval that is below its volume's origin, and with the part that thins out above.
#[inline(always)]
fn split_by_height(scene: &Scene, whole: Interval, ray: &Ray, visit: &mut impl FnMut(Interval)) {
    let Volume { up, falloff, instance, .. } = scene.volumes.all.get(whole.volume);
    let height = dot(up, Vec3::from(ray.origin) - scene.instances.get(instance).transform.position);
    let rise = dot(up, ray.direction.into());
    for is_above in set_bits(if falloff > 0.0 { 0b11 } else { 0b01 }) {
        let mut part = Interval { id: whole.id | is_above, ..whole };
        if dot(up, up) > 0.0 {
            let other_height = if is_above == 1 { Volume::FALLOFF_HEIGHTS * falloff } else { -Volume::MAX_DISTANCE };
            let inv_rise = rcp(max(rise.abs(), 1e-20).copysign(rise));
            let [first, second] = [-height * inv_rise, (other_height - height) * inv_rise];
            part = part.clipped([min(first, second), max(first, second)]);
        }
        if is_above == 1 {
            part.density = exp(-div(max(mad(rise, part.start, height), 0.0), falloff));
            part.decay = div(rise, falloff);
        }
        if !part.is_empty() {
            visit(part);
        }
    }
}
