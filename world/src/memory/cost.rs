//! Estimates of what each part of a scene takes, in bytes. `benchmarks/memory` compares them with measured peaks.

use crate::MeshGeometry;
use crate::animation::NodeAnimation;
use crate::animation::channels::TrsAnimation;
use std::ops::Add;
use tandem_kernels::material::Material;
use tandem_kernels::scene::{Triangle, Vertex};

/// For each triangle: its share of a BVH, of the builder's scratch memory, and of a BVH in the GPU's layout.
const BVH: u64 = 72;
const BVH_BUILD: u64 = 72;
const GPU_BVH: u64 = 72;
/// The bookkeeping of a mesh, however small.
const MESH: u64 = 1024;
/// A node with its name, its instance and its share of the top-level BVH.
const NODE: u64 = 640;
/// A light or a glowing triangle, with its share of the light tree.
const LIGHT: u64 = 480;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// For as long as the scene lives.
    pub resident: u64,
    /// Only while it is built.
    pub scratch: u64,
}

/// For parts that are built one after another, and so share their scratch memory.
impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { resident: self.resident.saturating_add(other.resident), scratch: self.scratch.max(other.scratch) }
    }
}

impl Cost {
    pub fn bytes(resident: u64) -> Self {
        Self { resident, scratch: 0 }
    }

    fn each(count: usize, bytes: u64) -> Self {
        Self::bytes((count as u64).saturating_mul(bytes))
    }

    pub fn array<T>(values: &[T]) -> Self {
        Self::bytes(size_of_val(values) as u64)
    }

    pub fn nodes(count: usize) -> Self {
        Self::each(count, NODE)
    }

    /// Of nodes that are animated. The map that holds them is half full.
    pub fn animations(count: usize) -> Self {
        Self::each(count, (2 * size_of::<NodeAnimation>() + size_of::<TrsAnimation>()) as u64)
    }

    pub fn lights(count: usize) -> Self {
        Self::each(count, LIGHT)
    }

    /// The world, a snapshot and the next snapshot each have a copy.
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

    pub fn geometry(geometry: &MeshGeometry) -> Self {
        let attributes = Self::array(&geometry.colors) + Self::array(&geometry.second_uvs);
        Self::mesh(geometry.triangles.len(), geometry.vertices.len()) + attributes
    }

    /// It also has its rest pose, and the vertices and the BVH of the frame that is being traced.
    pub fn animated_mesh(triangles: usize, vertices: usize) -> Self {
        Self::mesh(triangles, vertices) + Self::vertices(2 * vertices) + Self::each(triangles, BVH)
    }

    pub fn gpu_bvh(triangles: usize) -> Self {
        Self::each(triangles, GPU_BVH)
    }

    /// A float for each corner and a min-max pyramid, which are copied twice while they are put together.
    pub fn height_field(vertices: usize) -> Self {
        Self { scratch: 10 * vertices as u64, ..Self::each(vertices, 7) }
    }

    /// The distribution for sampling a sky image.
    pub fn sky_distribution(pixels: usize) -> Self {
        Self { scratch: 16 * pixels as u64, ..Self::each(pixels, 4) }
    }
}
