//! A committed scene, as the kernels see it.

use crate::cache::Cache;
use crate::figure::Figure;
use crate::guide::Guide;
use crate::instance::Instance;
use crate::light::{Lights, Reuse};
use crate::material::Material;
use crate::math::{Rgb, Vec3};
use crate::texels::Texels;
use crate::texture::Textures;
use tandem_intrinsics::Buffer;

/// Every index in it is in range.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scene {
    pub instances: Buffer<Instance>,
    /// The instances that are planes, which have no bounds and so are not in the top-level tree.
    pub planes: Buffer<u32>,
    pub meshes: Buffer<Mesh>,
    pub figures: Buffer<Figure>,
    pub materials: Buffer<Material>,
    pub textures: Textures,
    pub lights: Lights,
    /// 0 or 1.
    pub has_panes: u32,
    pub aids: Aids,
}

/// What a job brings besides its snapshot. Any of it may be empty.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Aids {
    pub guide: Guide,
    pub cache: Cache,
    pub reuse: Reuse,
    pub texels: Texels,
    /// The instances of the frame before, of which there may be more or fewer.
    pub past: Buffer<Instance>,
    /// The tile that each of the job's tile numbers stands for.
    pub picks: Buffer<u32>,
}

impl Aids {
    pub const NONE: Self = Self {
        guide: Guide::NONE,
        cache: Cache::NONE,
        reuse: Reuse::NONE,
        texels: Texels::NONE,
        past: Buffer::EMPTY,
        picks: Buffer::EMPTY,
    };

    #[inline(always)]
    pub fn tile(&self, number: u32) -> u32 {
        if self.picks.is_empty() { number } else { self.picks.get(number) }
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Mesh {
    pub triangles: Buffer<Triangle>,
    pub vertices: Buffer<Vertex>,
    /// These two have one for each vertex, or none.
    pub colors: Buffer<Rgb>,
    pub second_uvs: Buffer<[f32; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Triangle {
    /// Counter-clockwise, seen from the front.
    pub vertices: [u32; 3],
    pub material: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Vertex {
    pub position: Vec3,
    /// Zero where the faces are flat.
    pub normal: Vec3,
    pub uv: [f32; 2],
}

impl Mesh {
    #[inline(always)]
    pub(crate) fn corners(&self, Triangle { vertices: [a, b, c], .. }: Triangle) -> [Vertex; 3] {
        [self.vertices.get(a), self.vertices.get(b), self.vertices.get(c)]
    }
}
