//! Internal to tandem: bounding volume hierarchies and their traversal.
//!
//! Trees are built and refitted in the layout that a CPU likes, `wide`, and converted to `compressed` for a GPU.
//! Both have two levels, and both are a [`Traversal`]. What is under `host/` needs `std`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

pub mod compressed;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod ray;
mod triangle;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    aabb::Aabb,
    compress::{CompressedBvh, CompressibleLeaf},
    simd_aabb::{PaddedPoint, PaddedVertices},
    soup::{TriangleSoup, prefetch},
    topology, wide,
};
pub use ray::{ClosestHit, Hit, Ray, TIE_TOLERANCE};
pub use triangle::{Shear, TriangleVertices};

/// No tree is deeper than this, which bounds the traversal stacks.
const MAX_DEPTH: usize = 48;

/// A [`Hit`] without its instance. It is all whole words: a `bool`, with an [`InstanceEntry`]'s tag in its spare bits, costs a
/// GPU registers.
#[derive(Clone, Copy)]
pub struct LocalHit {
    pub t: f32,
    pub u: f32,
    pub v: f32,
    pub triangle: u32,
    pub is_front: u32,
}

impl LocalHit {
    #[inline(always)]
    pub fn with_instance(self, instance: u32) -> Hit {
        let Self { t, u, v, triangle, is_front } = self;
        Hit { t, u, v, triangle, instance, is_front: is_front != 0 }
    }
}

/// What a ray finds in an instance.
pub enum InstanceEntry {
    Miss,
    /// An exact shape, at a distance that is below the ray's `far`.
    Analytic(f32),
    /// The same, of a shape that has more to say about the place.
    Procedural(LocalHit),
    /// The mesh with this index, and the ray in its space. Distances along both rays are the same.
    Mesh(u32, Ray),
}

impl From<Hit> for InstanceEntry {
    #[inline(always)]
    fn from(Hit { t, u, v, triangle, is_front, .. }: Hit) -> Self {
        Self::Procedural(LocalHit { t, u, v, triangle, is_front: is_front.into() })
    }
}

/// The scene's side of a traversal, through which exact shapes and cut-outs get in.
pub trait Intersector {
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry;

    /// Whether a hit on a triangle stops the ray.
    fn accepts_hit(&self, hit: &Hit) -> bool;
}

impl<L: Intersector> Intersector for &L {
    #[inline(always)]
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        L::enter_instance(self, instance, ray)
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        L::accepts_hit(self, hit)
    }
}

/// A top-level tree over instances, with a tree for each mesh.
pub trait Traversal {
    /// The nearest hit or, with `ANY_HIT`, the first one found.
    fn trace<const ANY_HIT: bool>(&self, ray: &Ray, intersector: &impl Intersector) -> Option<Hit>;
}
