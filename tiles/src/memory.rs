//! Binds a snapshot to a device's memory, giving a `Scene` that points into it.

use crate::{MeshData, ProceduralData, Snapshot, TextureData, srgb_table};
use std::any::Any;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use tandem_intrinsics::Buffer;
use tandem_kernels::light::tree::LightTree;
use tandem_kernels::light::{Lights, Sky};

use tandem_kernels::procedural::Procedural;
use tandem_kernels::scene::{JobResources, Mesh, Scene};
use tandem_kernels::texture::{Texture, Textures};
use tandem_kernels::volume::Volumes;

/// Identifies an array by its purpose and by the index of its mesh or texture. The next snapshot's array in the same
/// slot is likely to be similar.
pub type Slot = (&'static str, usize);

/// The purpose in the [`Slot`] of a mesh's vertices.
pub const VERTICES: &str = "vertices";

/// A type whose arrays can be compared, and copied to a device.
pub trait Element: Copy + PartialEq + Send + Sync + 'static {}

impl<T: Copy + PartialEq + Send + Sync + 'static> Element for T {}

/// A device's memory.
pub trait Memory {
    type Error;

    /// Makes an array readable by the device: a GPU uploads it, and the CPU shares it.
    ///
    /// # Safety
    /// The buffer must be read only by this device, only while `self` lives, and only until the slot is bound again.
    /// Its lifetime does not enforce that, so it must not reach safe code as it is.
    unsafe fn bind<T: Element>(&mut self, slot: Slot, values: &Arc<[T]>) -> Result<Buffer<'static, T>, Self::Error>;
}

/// Binds arrays by sharing them, and keeps them all alive until it is dropped.
#[derive(Default)]
pub struct HostMemory(Vec<Box<dyn Any + Send + Sync>>);

impl HostMemory {
    pub(crate) fn keep_alive(&mut self, value: impl Any + Send + Sync) {
        self.0.push(Box::new(value));
    }
}

impl Memory for HostMemory {
    type Error = Infallible;

    unsafe fn bind<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<'static, T>, Infallible> {
        self.keep_alive(values.clone());
        // SAFETY: the values are shared, hence immutable, and are kept alive for as long as the caller may read them.
        Ok(unsafe { Buffer::new(values.as_ptr(), values.len() as u32) })
    }
}

static SRGB_TABLE: LazyLock<Arc<[f32]>> = LazyLock::new(|| (*srgb_table()).into());

impl Snapshot {
    /// Binds everything but the BVHs and the job's resources.
    ///
    /// # Safety
    /// The scene must be read only by that device, and only until `memory` is dropped or bound again.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<Scene<'static>, M::Error> {
        // SAFETY: no slot is used twice, and every buffer ends up in the scene, for which the caller guarantees the
        // rest of what `Memory::bind` requires.
        unsafe {
            let mesh = |(index, mesh): (usize, &Arc<MeshData>)| {
                Ok(Mesh {
                    triangles: memory.bind(("triangles", index), &mesh.triangles)?,
                    vertices: memory.bind((VERTICES, index), &mesh.vertices)?,
                    colors: memory.bind(("colors", index), &mesh.colors)?,
                    alphas: memory.bind(("alphas", index), &mesh.alphas)?,
                    extra_uvs: memory.bind(("extra UVs", index), &mesh.extra_uvs)?,
                    tangents: memory.bind(("tangents", index), &mesh.tangents)?,
                })
            };
            let meshes = self.meshes.iter().enumerate().map(mesh).collect::<Result<_, _>>()?;
            let procedural = |(index, procedural): (usize, &ProceduralData)| {
                Ok(Procedural {
                    sdf_primitives: memory.bind(("SDF primitives", index), &procedural.sdf_primitives)?,
                    heights: memory.bind(("heights", index), &procedural.heights)?,
                    bands: memory.bind(("bands", index), &procedural.bands)?,
                    parts: memory.bind(("parts", index), &procedural.parts)?,
                    bounds: procedural.bounds,
                    kind: procedural.kind,
                })
            };
            let procedurals = self.procedurals.iter().enumerate().map(procedural).collect::<Result<_, _>>()?;
            let texture = |(index, &TextureData { ref words, width, height, format, levels, .. })| {
                Ok(Texture { words: memory.bind(("texels", index), words)?, width, height, format, levels })
            };
            let textures = self.textures.iter().enumerate().map(texture).collect::<Result<_, _>>()?;
            Ok(Scene {
                instances: memory.bind(("instances", 0), &self.instances)?,
                planes: memory.bind(("planes", 0), &self.planes)?,
                meshes: memory.bind(("meshes", 0), &meshes)?,
                procedurals: memory.bind(("procedurals", 0), &procedurals)?,
                materials: memory.bind(("materials", 0), &self.materials)?,
                textures: Textures {
                    all: memory.bind(("textures", 0), &textures)?,
                    srgb_to_linear: memory.bind(("sRGB", 0), &SRGB_TABLE)?,
                },
                lights: Lights {
                    all: memory.bind(("lights", 0), &self.lights.all)?,
                    cdf: memory.bind(("light CDF", 0), &self.lights.cdf)?,
                    sky: Sky {
                        cdf: memory.bind(("sky CDF", 0), &self.sky_cdf)?,
                        settings: self.sky,
                        probability: self.lights.sky_probability,
                    },
                    distant_clusters: self.distant_clusters,
                    tree: LightTree {
                        nodes: memory.bind(("light nodes", 0), &self.lights.nodes)?,
                        children: memory.bind(("light children", 0), &self.lights.children)?,
                        parents: memory.bind(("light parents", 0), &self.lights.parents)?,
                    },
                    tree_slots: memory.bind(("light tree slots", 0), &self.lights.tree_slots)?,
                    emission_starts: memory.bind(("emission starts", 0), &self.lights.emission_starts)?,
                    emission_tables: memory.bind(("emission tables", 0), &self.lights.emission_tables)?,
                    analytic: memory.bind(("analytic lights", 0), &self.lights.analytic)?,
                    analytic_nodes: memory.bind(("analytic light nodes", 0), &self.lights.analytic_nodes)?,
                    local_probability: self.lights.local_probability,
                    distant_irradiance: self.lights.distant_irradiance,
                    has_sun_discs: self.lights.has_sun_discs.into(),
                },
                sheet_flags: self.sheet_flags(),
                volumes: Volumes {
                    all: memory.bind(("volumes", 0), &self.volumes)?,
                    nodes: memory.bind(("volume nodes", 0), &self.volume_nodes)?,
                },
                media_flags: self.media_flags(),
                resources: JobResources::NONE,
            })
        }
    }
}
