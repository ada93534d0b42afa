//! Shapes that are worked out along each ray, and never stored as triangles.
//!
//! A hit on one has its outward normal, [folded](fold), in place of a triangle's weights. On a [`Figure`] it has the
//! material in place of the triangle, or [`NONE`] for the instance's.

mod blend;
mod cursor;
mod heights;
mod landscape;
mod rule;
mod solid;

pub use blend::{Blend, Lump};
pub use heights::HeightField;
pub use landscape::{Band, Landscape};
pub use rule::{Part, Rule};
pub use solid::{Form, Solid};

use crate::NONE;
use crate::instance::{Instance, Shape};
use crate::math::*;
use crate::scene::Scene;
use core::mem::MaybeUninit;
use tandem_bvh::{Hit, Ray};
use tandem_intrinsics::Buffer;

/// Of one ray in one figure. It then counts as a miss, so that no launch outlasts a watchdog.
const MOST_STEPS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Kind {
    Blend(Blend),
    HeightField(HeightField),
    Landscape(Landscape),
    Rule(Rule),
}

/// Each kind uses one of the arrays.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Figure {
    pub lumps: Buffer<Lump>,
    pub heights: Buffer<f32>,
    pub bands: Buffer<Band>,
    pub parts: Buffer<Part>,
    pub bounds: Bounds,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Bounds {
    pub min: Vec3,
    pub max: Vec3,
}

/// A ray, of which only the points from `near` to `far` count.
#[derive(Clone, Copy)]
pub struct Line {
    pub origin: Vec3,
    pub direction: Vec3,
    pub near: f32,
    pub far: f32,
}

#[derive(Clone, Copy)]
pub struct Meeting {
    pub t: f32,
    /// Outwards, and of any length.
    pub normal: Vec3,
    pub material: u32,
}

impl Meeting {
    #[inline(always)]
    fn at(t: f32, normal: Vec3) -> Self {
        Self { t, normal, material: NONE }
    }
}

/// One over it, but finite.
#[inline(always)]
fn inverse(slope: f32) -> f32 {
    rcp(max(slope.abs(), 1e-25).copysign(slope))
}

impl Line {
    #[inline(always)]
    pub fn of(ray: &Ray, near: f32) -> Self {
        Self { origin: ray.origin.into(), direction: ray.direction.into(), near, far: ray.far }
    }

    #[inline(always)]
    fn at(&self, t: f32) -> Vec3 {
        scale_add(self.direction, t, self.origin)
    }

    /// The same points, measured from that one. Near a shape, a float has more digits to spare for it.
    #[inline(always)]
    fn rebased(&self, t: f32) -> Self {
        Self { origin: self.at(t), near: self.near - t, far: self.far - t, ..*self }
    }

    #[inline(always)]
    fn inverse(&self) -> Vec3 {
        vec3(inverse(self.direction.x), inverse(self.direction.y), inverse(self.direction.z))
    }

    /// Where it enters a box and where it leaves, if it does.
    #[inline(always)]
    fn span(&self, inverse: Vec3, bounds: &Bounds) -> Option<[f32; 2]> {
        let [low, high] = [times(bounds.min - self.origin, inverse), times(bounds.max - self.origin, inverse)];
        let [enter, leave] = [max(largest(lesser(low, high)), self.near), min(-largest(-greater(low, high)), self.far)];
        (enter <= leave).then_some([enter, leave])
    }
}

/// A direction as a point of an octahedron that is opened out.
#[inline(always)]
pub fn fold(normal: Vec3) -> [f32; 2] {
    let normal = normal * rcp(max(3.0 * mean(abs(normal)), f32::MIN_POSITIVE));
    let turned = |along: f32, other: f32| (1.0 - other.abs()).copysign(along);
    if normal.y >= 0.0 { [normal.x, normal.z] } else { [turned(normal.x, normal.z), turned(normal.z, normal.x)] }
}

#[inline(always)]
pub fn normal_of(&Hit { u, v, .. }: &Hit) -> Vec3 {
    let y = 1.0 - u.abs() - v.abs();
    normalize(vec3(u - max(-y, 0.0).copysign(u), y, v - max(-y, 0.0).copysign(v)))
}

/// Room for a value at each level of a descent, which costs nothing until it is used.
struct Levels<T, const N: usize>([MaybeUninit<T>; N]);

impl<T: Copy, const N: usize> Levels<T, N> {
    #[inline(always)]
    fn new() -> Self {
        Self([MaybeUninit::uninit(); N])
    }

    #[inline(always)]
    fn set(&mut self, level: u32, value: T) {
        self.0[(level as usize).min(N - 1)].write(value);
    }

    /// # Safety
    /// That level must have been set.
    #[inline(always)]
    unsafe fn get(&self, level: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0[(level as usize).min(N - 1)].assume_init() }
    }
}

/// The first hit beyond `near` on an instance of a solid or a figure. The ray is in its space. Landscapes and rules,
/// which are never thin glass, count only with `ALL`. On a CPU this is one function, out of the traversals' way.
#[cfg_attr(target_arch = "nvptx64", inline)]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub fn meet<const ALL: bool>(scene: &Scene, index: u32, ray: &Ray, near: f32) -> Option<Hit> {
    let (Instance { shape, .. }, line) = (scene.instances.get(index), Line::of(ray, near));
    let Meeting { t, normal, material } = match shape {
        Shape::Solid(solid) => Meeting { material: 0, ..solid.meet(line)? },
        Shape::Figure(figure) => {
            let figure = scene.figures.get(figure);
            match figure.kind {
                Kind::Blend(blend) => blend::meet(blend, &figure, line),
                Kind::HeightField(field) => field.meet(&figure, line),
                Kind::Landscape(landscape) if ALL => landscape.meet(&figure, line),
                Kind::Rule(rule) if ALL => rule.meet(&figure, line),
                Kind::Landscape(_) | Kind::Rule(_) => None,
            }?
        }
        _ => return None,
    };
    let ([u, v], is_front) = (fold(normal), dot(normal, line.direction) < 0.0);
    (t > near && t < ray.far).then_some(Hit { t, u, v, triangle: material, instance: index, is_front })
}

impl Figure {
    /// Of the numbers that a hit on it is worked out from. A landscape's are whole, but for a prism's.
    #[inline(always)]
    pub(crate) fn magnitude(&self) -> f32 {
        if let Kind::Landscape(_) = self.kind {
            1.0
        } else {
            largest(greater(abs(self.bounds.min), abs(self.bounds.max)))
        }
    }

    /// Zero if that is the true one.
    #[inline(always)]
    pub(crate) fn shading_normal(&self, point: Vec3) -> Vec3 {
        if let Kind::HeightField(field) = self.kind { field.smooth_normal(self.heights, point) } else { splat(0.0) }
    }
}
