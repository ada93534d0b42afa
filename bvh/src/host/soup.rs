//! The builders' view of a mesh.

use super::simd_aabb::PaddedVertices;

/// The triangles to build a BVH over. Builds are memory-bound, so they prefetch what they will read next.
pub trait TriangleSoup: Sync + Copy {
    fn vertices(&self, triangle: u32) -> PaddedVertices;

    /// `_triangle` may be out of range.
    fn prefetch_triangle(&self, _triangle: u32) {}

    fn prefetch_vertices(&self, _triangle: u32) {}
}

impl<F: Fn(u32) -> PaddedVertices + Sync + Copy> TriangleSoup for F {
    fn vertices(&self, triangle: u32) -> PaddedVertices {
        self(triangle)
    }
}
