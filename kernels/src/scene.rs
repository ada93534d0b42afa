//! A committed scene, as the kernels see it.

use crate::guide::Guide;
use crate::instance::Instance;
use crate::light::Lights;
use crate::material::Material;
use crate::math::{Rgb, Vec3};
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
    pub materials: Buffer<Material>,
    pub textures: Textures,
    pub lights: Lights,
    pub guide: Guide,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Mesh {
    pub triangles: Buffer<Triangle>,
    pub vertices: Buffer<Vertex>,
    /// One for each vertex, or none.
    pub colors: Buffer<Rgb>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
pub struct Triangle {
    /// Counter-clockwise, seen from the front.
    pub vertices: [u32; 3],
    pub material: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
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
