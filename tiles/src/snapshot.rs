//! A committed scene: immutable, flat and free of pointers, so that any device can take a copy.

use crate::{FigureData, MeshData, TextureData, Tree};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::features::Feature;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::tree::LightNode;
use tandem_kernels::light::{Light, SkyLook, Source};
use tandem_kernels::material::{Bsdf, Material};

/// The host's copy of a `Scene`, which documents the fields. Every index in it must be in range. What did not change
/// since the snapshot before is shared with it, and keeps its index, which is how a device tells what to fetch.
#[derive(Clone)]
pub struct Snapshot {
    pub instances: Arc<[Instance]>,
    /// Over the instances that are shown and have bounds.
    pub top: Arc<Tree<u32>>,
    pub planes: Arc<[u32]>,
    pub meshes: Vec<Arc<MeshData>>,
    pub figures: Vec<FigureData>,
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
    pub distant_light: f32,
    pub has_sun_discs: bool,
    /// The power of the near lights, and the irradiance of the suns, as luminance.
    pub strengths: [f32; 2],
}

impl LightTable {
    /// Whether one shadow ray tells all about the direct light.
    pub fn is_exact(&self) -> bool {
        match *self.all {
            [] | [Light(Source::Point(_) | Source::Spot(_))] => true,
            [Light(Source::Sun(sun))] => sun.cap == 0.0,
            _ => false,
        }
    }
}

impl Snapshot {
    /// The bits of those that it uses.
    pub fn features(&self) -> u32 {
        let has = |test: fn(&Material) -> bool| self.materials.iter().any(test);
        let has_colors = self.meshes.iter().any(|mesh| !mesh.colors.is_empty());
        let has_exact_shapes = self.instances.iter().any(|instance| !matches!(instance.shape, Shape::Mesh(_)));
        let is_fancy = |light: &Light| match light.0 {
            Source::Point(point) => point.fade > 0.0,
            Source::Spot(spot) => spot.point.fade > 0.0 || spot.profile != NONE,
            Source::Sun(sun) => sun.cap > 0.0,
            _ => false,
        };
        let uses = [
            (Feature::Cutouts, has(Material::is_cutout)),
            (Feature::Textures, has_colors || has(|it| it.mapped != 0)),
            (Feature::ExactShapes, has_exact_shapes),
            (Feature::Metal, has(|it| matches!(it.bsdf, Bsdf::Metal(_)))),
            (Feature::Glass, has(Material::has_inside)),
            (Feature::NearLights, self.lights.all.iter().any(|it| !matches!(it.0, Source::Sun(_) | Source::Sky))),
            (Feature::SkyImage, self.sky.texture != NONE),
            (Feature::Principled, has(|it| matches!(it.bsdf, Bsdf::Principled(_)))),
            (
                Feature::Maps,
                has(|it| it.is(Material::DRESSED | Material::ONE_SIDED) || it.opacity_map.wrap != 0)
                    || self.textures.iter().any(|it| !it.format.is_plain()),
            ),
            (Feature::Panes, has(|it| it.is(Material::PANE))),
            (Feature::Nesting, has(|it| it.medium.priority > 0)),
            (Feature::Figures, self.instances.iter().any(|it| matches!(it.shape, Shape::Solid(_) | Shape::Figure(_)))),
            (Feature::FancyLights, self.lights.all.iter().any(is_fancy)),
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
