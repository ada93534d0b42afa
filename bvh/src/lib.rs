//! Internal to tandem: bounding volume hierarchies and their traversal.
//!
//! BVHs are built and refitted in the CPU's layout, `wide`, and converted to `compressed` for a GPU. Both layouts have
//! two levels, a TLAS over instances and a BLAS per mesh, and both implement [`Traversal`]. Only `host/` needs `std`.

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
    soup::TriangleSoup,
    topology, wide,
};
pub use ray::{ClosestHit, Hit, Ray, TIE_TOLERANCE};
pub use triangle::{Shear, TriangleVertices};

/// Max depth of any BVH, which bounds the traversal stacks.
const MAX_DEPTH: usize = 48;

/// A [`Hit`] without its instance. All fields are 32-bit: with a `bool`, the compiler would pack the tag of
/// [`InstanceEntry`] into its spare bits, which costs registers on a GPU.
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

/// The result of entering an instance: a miss, a hit, or a BLAS to descend into.
pub enum InstanceEntry {
    Miss,
    /// A hit on an analytic shape, at a distance below the ray's `t_max`.
    Analytic(f32),
    /// A hit on a procedural shape, also below `t_max`, with attributes for shading.
    Procedural(LocalHit),
    /// The mesh's index, and the ray in object space. Distances `t` are the same along both rays.
    Mesh(u32, Ray),
}

impl From<Hit> for InstanceEntry {
    #[inline(always)]
    fn from(Hit { t, u, v, triangle, is_front, .. }: Hit) -> Self {
        Self::Procedural(LocalHit { t, u, v, triangle, is_front: is_front.into() })
    }
}

/// The scene's callbacks during traversal, which add instancing, analytic shapes and alpha cutouts.
pub trait Intersector {
    /// Called at a TLAS leaf, to intersect the instance's shape or transform the ray into its mesh's space.
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry;

    /// The any-hit filter for triangles: `false` ignores the hit.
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

/// A two-level BVH that rays can be traced against.
pub trait Traversal {
    /// Returns the closest hit or, with `ANY_HIT`, the first one found.
    fn trace<const ANY_HIT: bool>(&self, ray: &Ray, intersector: &impl Intersector) -> Option<Hit>;

    /// The closest hit, for an intersector that enters only `instance`, which is a mesh. It may skip the TLAS.
    #[inline(always)]
    fn trace_instance(&self, _instance: u32, ray: &Ray, intersector: &impl Intersector) -> Option<Hit> {
        self.trace::<false>(ray, intersector)
    }
}
