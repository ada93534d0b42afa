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
    compress::{Compress, CompressedBvh},
    lanes::{Padded, PaddedCorners},
    soup::{Soup, prefetch},
    topology, wide,
};
pub use ray::{COINCIDENT, Hit, Nearest, Ray};
pub use triangle::{Corners, Shear};

/// No tree is deeper than this, which bounds the traversal stacks.
const MAX_DEPTH: usize = 48;

/// A [`Hit`] without its instance. It is all whole words: a `bool`, with an [`Entry`]'s tag in its spare bits, costs a
/// GPU registers.
#[derive(Clone, Copy)]
pub struct Spot {
    pub t: f32,
    pub u: f32,
    pub v: f32,
    pub triangle: u32,
    pub is_front: u32,
}

impl Spot {
    #[inline(always)]
    pub fn on(self, instance: u32) -> Hit {
        let Self { t, u, v, triangle, is_front } = self;
        Hit { t, u, v, triangle, instance, is_front: is_front != 0 }
    }
}

/// What a ray finds in an instance.
pub enum Entry {
    Miss,
    /// An exact shape, at a distance that is below the ray's `far`.
    Surface(f32),
    /// The same, of a shape that has more to say about the place.
    Figure(Spot),
    /// The mesh with this index, and the ray in its space. Distances along both rays are the same.
    Mesh(u32, Ray),
}

impl From<Hit> for Entry {
    #[inline(always)]
    fn from(Hit { t, u, v, triangle, is_front, .. }: Hit) -> Self {
        Self::Figure(Spot { t, u, v, triangle, is_front: is_front.into() })
    }
}

/// The scene's side of a traversal, through which exact shapes and cut-outs get in.
pub trait Leaves {
    fn enter(&self, instance: u32, ray: &Ray) -> Entry;

    /// Whether a hit on a triangle stops the ray.
    fn is_solid(&self, hit: &Hit) -> bool;
}

impl<L: Leaves> Leaves for &L {
    #[inline(always)]
    fn enter(&self, instance: u32, ray: &Ray) -> Entry {
        L::enter(self, instance, ray)
    }

    #[inline(always)]
    fn is_solid(&self, hit: &Hit) -> bool {
        L::is_solid(self, hit)
    }
}

/// A top-level tree over instances, with a tree for each mesh.
pub trait Traversal {
    /// The nearest hit or, with `ANY`, the first one found.
    fn trace<const ANY: bool>(&self, ray: &Ray, leaves: &impl Leaves) -> Option<Hit>;
}
