//! Analytic solids and procedural shapes, which are intersected directly and never tessellated.
//!
//! Their `Hit` stores the outward normal, [octahedrally encoded](encode_normal), in place of barycentrics. For a
//! [`Procedural`], its triangle index holds the material instead, or [`NONE`] for the instance's.

mod cursor;
mod grammar;
mod height_field;
mod sdf;
mod solid;
mod terrain;

pub use grammar::{Grammar, GrammarPart};
pub use height_field::HeightField;
pub use sdf::{Sdf, SdfPrimitive};
pub use solid::{Solid, SolidKind};
pub use terrain::{MaterialBand, Terrain};

use crate::NONE;
use crate::math::*;
use core::mem::MaybeUninit;
use tandem_bvh::{Hit, Ray};
use tandem_intrinsics::Buffer;

/// Max steps for one ray in one shape, after which it counts as a miss. This keeps launches within a GPU's watchdog
/// limit.
const MAX_STEPS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum ProceduralKind {
    Sdf(Sdf),
    HeightField(HeightField),
    Terrain(Terrain),
    Grammar(Grammar),
}

/// A procedural shape. Each kind uses one of the buffers.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Procedural<'a> {
    pub sdf_primitives: Buffer<'a, SdfPrimitive>,
    pub heights: Buffer<'a, f32>,
    pub bands: Buffer<'a, MaterialBand>,
    pub parts: Buffer<'a, GrammarPart>,
    pub bounds: Bounds,
    pub kind: ProceduralKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Bounds {
    pub min: Vec3,
    pub max: Vec3,
}

/// The part of a ray from `t_min` to `t_max`.
#[derive(Clone, Copy)]
pub struct RaySegment {
    pub origin: Vec3,
    pub direction: Vec3,
    pub t_min: f32,
    pub t_max: f32,
}

#[derive(Clone, Copy)]
pub struct ShapeHit {
    pub t: f32,
    /// Points outwards; not normalised.
    pub normal: Vec3,
    pub material: u32,
}

impl ShapeHit {
    #[inline(always)]
    fn new(t: f32, normal: Vec3) -> Self {
        Self { t, normal, material: NONE }
    }
}

/// `1 / x`, kept finite near zero.
#[inline(always)]
fn safe_rcp(x: f32) -> f32 {
    rcp(max(x.abs(), 1e-25).copysign(x))
}

impl RaySegment {
    #[inline(always)]
    pub fn from_ray(ray: &Ray, t_min: f32) -> Self {
        Self { origin: ray.origin.into(), direction: ray.direction.into(), t_min, t_max: ray.t_max }
    }

    #[inline(always)]
    fn at(&self, t: f32) -> Vec3 {
        scale_add(self.direction, t, self.origin)
    }

    /// The same segment, with its origin moved to `t`. An origin near the shape makes intersection more precise.
    #[inline(always)]
    fn rebased(&self, t: f32) -> Self {
        Self { origin: self.at(t), t_min: self.t_min - t, t_max: self.t_max - t, ..*self }
    }

    #[inline(always)]
    fn inv_direction(&self) -> Vec3 {
        vec3(safe_rcp(self.direction.x), safe_rcp(self.direction.y), safe_rcp(self.direction.z))
    }

    /// The slab test: returns where the segment enters and leaves the box, if it overlaps it.
    #[inline(always)]
    fn clip(&self, inv_direction: Vec3, bounds: &Bounds) -> Option<[f32; 2]> {
        let low = mul(bounds.min - self.origin, inv_direction);
        let high = mul(bounds.max - self.origin, inv_direction);
        let t_enter = max(max_component(vec_min(low, high)), self.t_min);
        let t_exit = min(-max_component(-vec_max(low, high)), self.t_max);
        (t_enter <= t_exit).then_some([t_enter, t_exit])
    }
}

/// Octahedral encoding of a direction, into `[-1, 1]^2`.
#[inline(always)]
pub fn encode_normal(normal: Vec3) -> [f32; 2] {
    let normal = normal * rcp(max(3.0 * mean(abs(normal)), f32::MIN_POSITIVE));
    let folded = |along: f32, other: f32| (1.0 - other.abs()).copysign(along);
    if normal.y >= 0.0 { [normal.x, normal.z] } else { [folded(normal.x, normal.z), folded(normal.z, normal.x)] }
}

#[inline(always)]
pub fn decode_normal(&Hit { u, v, .. }: &Hit) -> Vec3 {
    let y = 1.0 - u.abs() - v.abs();
    normalize(vec3(u - max(-y, 0.0).copysign(u), y, v - max(-y, 0.0).copysign(v)))
}

/// A value for each level of a hierarchical traversal. It is left uninitialised, so it costs nothing until it is used.
struct LevelStack<T, const N: usize>([MaybeUninit<T>; N]);

impl<T: Copy, const N: usize> LevelStack<T, N> {
    #[inline(always)]
    fn new() -> Self {
        Self([MaybeUninit::uninit(); N])
    }

    #[inline(always)]
    fn set(&mut self, level: u32, value: T) {
        self.0[(level as usize).min(N - 1)].write(value);
    }

    /// # Safety
    /// The entry for `level` must have been written.
    #[inline(always)]
    unsafe fn get(&self, level: u32) -> T {
        // SAFETY: guaranteed by the caller.
        unsafe { self.0[(level as usize).min(N - 1)].assume_init() }
    }
}

impl Procedural<'_> {
    /// Terrains and grammars are tested only if `ALL`.
    #[inline(always)]
    pub(crate) fn intersect<const ALL: bool>(&self, segment: RaySegment) -> Option<ShapeHit> {
        match self.kind {
            ProceduralKind::Sdf(sdf) => sdf::intersect(sdf, self, segment),
            ProceduralKind::HeightField(field) => field.intersect(self, segment),
            ProceduralKind::Terrain(terrain) if ALL => terrain.intersect(self, segment),
            ProceduralKind::Grammar(grammar) if ALL => grammar.intersect(self, segment),
            ProceduralKind::Terrain(_) | ProceduralKind::Grammar(_) => None,
        }
    }

    /// The magnitude of the coordinates that a hit is computed from, for error bounds. A terrain uses integers except
    /// within a cell, so its magnitude is 1.
    #[inline(always)]
    pub(crate) fn magnitude(&self) -> f32 {
        if let ProceduralKind::Terrain(_) = self.kind {
            1.0
        } else {
            max_component(vec_max(abs(self.bounds.min), abs(self.bounds.max)))
        }
    }

    /// The object-space shading normal, or zero to use the geometric normal.
    #[inline(always)]
    pub(crate) fn shading_normal(&self, point: Vec3) -> Vec3 {
        if let ProceduralKind::HeightField(field) = self.kind {
            field.smooth_normal(self.heights, point)
        } else {
            splat(0.0)
        }
    }
}
