//! A committed scene: immutable, flat and free of pointers, so that any device can take a copy.

use std::sync::Arc;
use tandem_bvh::{Aabb, Bvh, Corners};
use tandem_intrinsics::Buffer;
use tandem_kernels::instance::Instance;
use tandem_kernels::light::{Light, Lights, Sky, SkyLook};
use tandem_kernels::material::Material;
use tandem_kernels::math::Rgb;
use tandem_kernels::scene::{Mesh, Scene, Triangle, Vertex};
use tandem_kernels::texture::{Format, Texture, Textures};

/// The host's copy of a [`Scene`], which documents the fields. Every index in it must be in range.
pub struct Snapshot {
    pub instances: Arc<[Instance]>,
    /// Over the instances that have bounds.
    pub top: Bvh,
    pub planes: Arc<[u32]>,
    pub meshes: Vec<Arc<MeshData>>,
    pub materials: Arc<[Material]>,
    pub textures: Vec<TextureData>,
    pub lights: Arc<[Light]>,
    pub light_totals: Arc<[u32]>,
    pub area_density: f32,
    pub sky: SkyLook,
    pub sky_totals: Arc<[u32]>,
    pub sky_probability: f32,
}

pub struct MeshData {
    pub triangles: Arc<[Triangle]>,
    pub vertices: Arc<[Vertex]>,
    pub colors: Arc<[Rgb]>,
    /// Each tracer collapses this into the layout that it likes.
    pub tree: Bvh,
}

impl MeshData {
    /// Builds the tree.
    pub fn new(triangles: Arc<[Triangle]>, vertices: Arc<[Vertex]>, colors: Arc<[Rgb]>) -> Self {
        let boxes = triangles.iter().map(|triangle| Aabb::around(corners(triangle, &vertices)));
        let tree = Bvh::build((0..).zip(boxes).collect::<Vec<_>>());
        Self { triangles, vertices, colors, tree }
    }

    pub fn corners(&self, triangle: u32) -> Corners {
        corners(&self.triangles[triangle as usize], &self.vertices)
    }
}

fn corners(triangle: &Triangle, vertices: &[Vertex]) -> Corners {
    triangle.vertices.map(|vertex| vertices[vertex as usize].position.into())
}

/// The host's copy of a [`Texture`].
#[derive(Clone)]
pub struct TextureData {
    pub words: Arc<[u32]>,
    pub width: u32,
    pub height: u32,
    pub format: Format,
}

pub fn srgb_to_linear(coded: f32) -> f32 {
    if coded <= 0.04045 { coded / 12.92 } else { ((coded + 0.055) / 1.055).powf(2.4) }
}

/// The linear value of each 8-bit code.
pub fn srgb_table() -> [f32; 256] {
    std::array::from_fn(|code| srgb_to_linear(code as f32 / 255.0))
}

/// A device's memory. What is placed in it stays until it is dropped.
pub trait Memory {
    type Error;

    /// # Safety
    /// The buffer must be read only by this device, and only while `self` lives.
    unsafe fn place<T: Copy + Send + Sync + 'static>(&mut self, values: Arc<[T]>) -> Result<Buffer<T>, Self::Error>;
}

impl Snapshot {
    /// Places everything but the trees in a device's memory.
    ///
    /// # Safety
    /// The scene must be read only by that device, and only while `memory` lives.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<Scene, M::Error> {
        // SAFETY: every buffer ends up in the scene, for which the caller makes the promise that `place` needs.
        unsafe {
            let mesh = |mesh: &Arc<MeshData>| {
                Ok(Mesh {
                    triangles: memory.place(mesh.triangles.clone())?,
                    vertices: memory.place(mesh.vertices.clone())?,
                    colors: memory.place(mesh.colors.clone())?,
                })
            };
            let meshes = self.meshes.iter().map(mesh).collect::<Result<_, _>>()?;
            let texture = |&TextureData { ref words, width, height, format }| {
                Ok(Texture { words: memory.place(words.clone())?, width, height, format })
            };
            let textures = self.textures.iter().map(texture).collect::<Result<_, _>>()?;
            Ok(Scene {
                instances: memory.place(self.instances.clone())?,
                planes: memory.place(self.planes.clone())?,
                meshes: memory.place(meshes)?,
                materials: memory.place(self.materials.clone())?,
                textures: Textures { all: memory.place(textures)?, srgb_to_linear: memory.place(srgb_table().into())? },
                lights: Lights {
                    all: memory.place(self.lights.clone())?,
                    totals: memory.place(self.light_totals.clone())?,
                    sky: Sky {
                        totals: memory.place(self.sky_totals.clone())?,
                        look: self.sky,
                        probability: self.sky_probability,
                    },
                    area_density: self.area_density,
                },
            })
        }
    }
}
