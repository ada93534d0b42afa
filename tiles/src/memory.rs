//! From a snapshot to a `Scene` that points into a device's memory.

use crate::{FigureData, MeshData, Snapshot, TextureData, srgb_table};
use std::sync::{Arc, LazyLock};
use tandem_intrinsics::Buffer;
use tandem_kernels::figure::Figure;
use tandem_kernels::light::tree::LightTree;
use tandem_kernels::light::{Lights, Sky};
use tandem_kernels::material::Material;
use tandem_kernels::scene::{Aids, Mesh, Scene};
use tandem_kernels::texture::{Texture, Textures};

/// What an array is for, and of which mesh or texture. The next snapshot's array in that slot is likely to be alike.
pub type Slot = (&'static str, usize);

pub trait Element: Copy + PartialEq + Send + Sync + 'static {}

impl<T: Copy + PartialEq + Send + Sync + 'static> Element for T {}

/// A device's memory.
pub trait Memory {
    type Error;

    /// # Safety
    /// The buffer must be read only by this device, only while `self` lives, and only until the slot is used again.
    unsafe fn place<T: Element>(&mut self, slot: Slot, values: &Arc<[T]>) -> Result<Buffer<T>, Self::Error>;
}

static SRGB_TABLE: LazyLock<Arc<[f32]>> = LazyLock::new(|| (*srgb_table()).into());

impl Snapshot {
    /// Places everything but the trees and the aids in a device's memory.
    ///
    /// # Safety
    /// The scene must be read only by that device, and only until `memory` is dropped or bound again.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<Scene, M::Error> {
        // SAFETY: no slot is named twice, and every buffer ends up in the scene, for which the caller makes the rest
        // of the promise that `place` needs.
        unsafe {
            let mesh = |(index, mesh): (usize, &Arc<MeshData>)| {
                Ok(Mesh {
                    triangles: memory.place(("triangles", index), &mesh.triangles)?,
                    vertices: memory.place(("vertices", index), &mesh.vertices)?,
                    colors: memory.place(("colors", index), &mesh.colors)?,
                    second_uvs: memory.place(("second UVs", index), &mesh.second_uvs)?,
                })
            };
            let meshes = self.meshes.iter().enumerate().map(mesh).collect::<Result<_, _>>()?;
            let figure = |(index, figure): (usize, &FigureData)| {
                Ok(Figure {
                    lumps: memory.place(("lumps", index), &figure.lumps)?,
                    heights: memory.place(("heights", index), &figure.heights)?,
                    bands: memory.place(("bands", index), &figure.bands)?,
                    parts: memory.place(("parts", index), &figure.parts)?,
                    bounds: figure.bounds,
                    kind: figure.kind,
                })
            };
            let figures = self.figures.iter().enumerate().map(figure).collect::<Result<_, _>>()?;
            let texture = |(index, &TextureData { ref words, width, height, format, levels })| {
                Ok(Texture { words: memory.place(("texels", index), words)?, width, height, format, levels })
            };
            let textures = self.textures.iter().enumerate().map(texture).collect::<Result<_, _>>()?;
            Ok(Scene {
                instances: memory.place(("instances", 0), &self.instances)?,
                planes: memory.place(("planes", 0), &self.planes)?,
                meshes: memory.place(("meshes", 0), &meshes)?,
                figures: memory.place(("figures", 0), &figures)?,
                materials: memory.place(("materials", 0), &self.materials)?,
                textures: Textures {
                    all: memory.place(("textures", 0), &textures)?,
                    srgb_to_linear: memory.place(("sRGB", 0), &SRGB_TABLE)?,
                },
                lights: Lights {
                    all: memory.place(("lights", 0), &self.lights.all)?,
                    totals: memory.place(("light totals", 0), &self.lights.totals)?,
                    sky: Sky {
                        totals: memory.place(("sky totals", 0), &self.sky_totals)?,
                        look: self.sky,
                        probability: self.lights.sky_probability,
                    },
                    tree: LightTree {
                        nodes: memory.place(("light nodes", 0), &self.lights.nodes)?,
                        links: memory.place(("light links", 0), &self.lights.links)?,
                        parents: memory.place(("light parents", 0), &self.lights.parents)?,
                    },
                    places: memory.place(("light places", 0), &self.lights.places)?,
                    near_probability: self.lights.near_probability,
                    distant_light: self.lights.distant_light,
                    has_sun_discs: self.lights.has_sun_discs.into(),
                },
                has_panes: self.materials.iter().any(|material| material.is(Material::PANE)).into(),
                aids: Aids::NONE,
            })
        }
    }
}
