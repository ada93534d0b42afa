//! A committed scene: immutable, flat and free of pointers, so that any device can take a copy.

use crate::{MeshData, Tree};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::features::Feature;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::tree::LightNode;
use tandem_kernels::light::{Light, SkyLook, Source};
use tandem_kernels::material::{Bsdf, Material};
use tandem_kernels::texture::Format;

/// The host's copy of a `Scene`, which documents the fields. Every index in it must be in range. What did not change
/// since the snapshot before is shared with it, and keeps its index, which is how a device tells what to fetch.
pub struct Snapshot {
    pub instances: Arc<[Instance]>,
    /// Over the instances that are shown and have bounds.
    pub top: Arc<Tree<u32>>,
    pub planes: Arc<[u32]>,
    pub meshes: Vec<Arc<MeshData>>,
    pub materials: Arc<[Material]>,
    pub textures: Vec<TextureData>,
    pub lights: LightTable,
    pub sky: SkyLook,
    pub sky_totals: Arc<[u32]>,
}

#[derive(Clone, Default)]
pub struct LightTable {
    pub all: Arc<[Light]>,
    pub totals: Arc<[u32]>,
    pub nodes: Arc<[LightNode]>,
    pub links: Arc<[u32]>,
    pub parents: Arc<[u32]>,
    pub places: Arc<[u32]>,
    pub near_probability: f32,
    pub sky_probability: f32,
}

/// The host's copy of a `Texture`.
#[derive(Clone)]
pub struct TextureData {
    pub words: Arc<[u32]>,
    pub width: u32,
    pub height: u32,
    pub format: Format,
}

impl Snapshot {
    /// The bits of those that it uses.
    pub fn features(&self) -> u32 {
        let has = |test: fn(&Material) -> bool| self.materials.iter().any(test);
        let has_colors = self.meshes.iter().any(|mesh| !mesh.colors.is_empty());
        let has_spheres = self.instances.iter().any(|instance| instance.shape == Shape::Sphere);
        let uses = [
            (Feature::Cutouts, has(Material::is_cutout)),
            (Feature::Textures, has_colors || has(|it| it.color_map.is_some())),
            (Feature::ExactShapes, has_spheres || !self.planes.is_empty()),
            (Feature::Metal, has(|it| matches!(it.bsdf, Bsdf::Metal(_)))),
            (Feature::Glass, has(|it| matches!(it.bsdf, Bsdf::Glass(_)))),
            (Feature::NearLights, self.lights.all.iter().any(|it| !matches!(it.0, Source::Sun(_) | Source::Sky))),
            (Feature::SkyImage, self.sky.texture != NONE),
        ];
        uses.into_iter().filter(|&(_, is_used)| is_used).map(|(feature, _)| feature.bit()).sum()
    }

    pub fn is_compressed(&self) -> bool {
        self.top.is_compressed() && self.meshes.iter().all(|mesh| mesh.tree.is_compressed())
    }

    /// Converts the trees that changed to a GPU's layout, so that no GPU has to wait for that.
    pub fn compress_trees(&self) {
        let stale: Vec<_> = self.meshes.iter().filter(|mesh| !mesh.tree.is_compressed()).collect();
        stale.par_iter().for_each(|mesh| _ = mesh.compressed_tree());
        self.top.compressed();
    }
}

pub fn srgb_to_linear(coded: f32) -> f32 {
    if coded <= 0.04045 { coded / 12.92 } else { ((coded + 0.055) / 1.055).powf(2.4) }
}

/// The linear value of each 8-bit code.
pub fn srgb_table() -> [f32; 256] {
    std::array::from_fn(|code| srgb_to_linear(code as f32 / 255.0))
}
