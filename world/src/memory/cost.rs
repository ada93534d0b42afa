//! Memory estimates for each part of a scene, in bytes. `benchmarks/memory` compares them with measured peaks.

use std::ops::{Add, AddAssign};
use tandem_kernels::material::Material;
use tandem_kernels::scene::{Triangle, Vertex};

/// Bytes per triangle for the BVH, for the builder's scratch memory, and for the BVH in the GPU's layout.
const BVH: u64 = 72;
const BVH_BUILD: u64 = 72;
const GPU_BVH: u64 = 72;
/// Fixed overhead per mesh.
const MESH: u64 = 1024;
/// Per node, including its name, its instance and its part of the TLAS.
const NODE: u64 = 640;
/// Per light or emissive triangle, including its part of the light tree.
const LIGHT: u64 = 480;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Bytes held for the scene's lifetime.
    pub resident: u64,
    /// Bytes needed only during construction.
    pub scratch: u64,
}

/// Assumes that the parts are built one after another, so their scratch memory is reused.
impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { resident: self.resident.saturating_add(other.resident), scratch: self.scratch.max(other.scratch) }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Cost {
    pub fn bytes(resident: u64) -> Self {
        Self { resident, scratch: 0 }
    }

    pub(crate) fn each(count: usize, bytes: u64) -> Self {
        Self::bytes((count as u64).saturating_mul(bytes))
    }

    pub fn array<T>(values: &[T]) -> Self {
        Self::bytes(size_of_val(values) as u64)
    }

    pub fn nodes(count: usize) -> Self {
        Self::each(count, NODE)
    }

    pub fn lights(count: usize) -> Self {
        Self::each(count, LIGHT)
    }

    /// Counts three copies: in the world, in the current snapshot and in the next.
    pub fn materials(count: usize) -> Self {
        Self::each(count, 3 * size_of::<Material>() as u64)
    }

    pub fn vertices(count: usize) -> Self {
        Self::each(count, size_of::<Vertex>() as u64)
    }

    pub fn mesh(triangles: usize, vertices: usize) -> Self {
        let resident = Self::bytes(MESH) + Self::each(triangles, size_of::<Triangle>() as u64 + BVH);
        Self { scratch: triangles as u64 * BVH_BUILD, ..resident + Self::vertices(vertices) }
    }

    /// Adds the rest pose, and the second vertex array and BVH of double buffering.
    pub fn animated_mesh(triangles: usize, vertices: usize) -> Self {
        Self::mesh(triangles, vertices) + Self::vertices(2 * vertices) + Self::each(triangles, BVH)
    }

    pub fn gpu_bvh(triangles: usize) -> Self {
        Self::each(triangles, GPU_BVH)
    }

    /// A float per vertex plus a min-max pyramid, which are copied twice during construction.
    pub fn height_field(vertices: usize) -> Self {
        Self { scratch: 10 * vertices as u64, ..Self::each(vertices, 7) }
    }

    /// The distribution for importance sampling an environment map.
    pub fn sky_distribution(pixels: usize) -> Self {
        Self { scratch: 16 * pixels as u64, ..Self::each(pixels, 4) }
    }
}
