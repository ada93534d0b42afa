//! A committed scene: immutable, flat and free of pointers, so that any device can take a copy.

use crate::{HostBvh, MeshData, ProceduralData, TextureData};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::features::Feature;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::tree::LightNode;
use tandem_kernels::light::{Light, LightKind, SkySettings};
use tandem_kernels::material::{Bsdf, Material};

/// The host's copy of a `Scene`, which documents the fields. Every index must be in range, which
/// [`validate`](Self::validate) checks. Whatever has not changed is shared with the previous snapshot and keeps its
/// index, which is how a device tells what to upload.
#[derive(Clone)]
pub struct Snapshot {
    pub instances: Arc<[Instance]>,
    /// Covers the instances that are visible and bounded.
    pub tlas: Arc<HostBvh<u32>>,
    pub planes: Arc<[u32]>,
    pub meshes: Vec<Arc<MeshData>>,
    pub procedurals: Vec<ProceduralData>,
    pub materials: Arc<[Material]>,
    pub textures: Vec<TextureData>,
    pub lights: LightTable,
    pub sky: SkySettings,
    pub sky_cdf: Arc<[u32]>,
}

/// The host's copy of `Lights`, which documents the fields.
#[derive(Clone, Default)]
pub struct LightTable {
    pub all: Arc<[Light]>,
    pub cdf: Arc<[u32]>,
    pub nodes: Arc<[LightNode]>,
    pub children: Arc<[u32]>,
    pub parents: Arc<[u32]>,
    pub tree_slots: Arc<[u32]>,
    pub local_probability: f32,
    pub sky_probability: f32,
    pub distant_irradiance: f32,
    pub has_sun_discs: bool,
    /// The total power of the local lights, as luminance.
    pub local_power: f32,
    /// The total irradiance of the suns, as luminance.
    pub sun_irradiance: f32,
}

impl LightTable {
    /// Whether one shadow ray gives the exact direct light: there is at most one light, and it is a delta light.
    pub fn is_noise_free(&self) -> bool {
        match *self.all {
            [] | [Light(LightKind::Point(_) | LightKind::Spot(_))] => true,
            [Light(LightKind::Sun(sun))] => sun.one_minus_cos_max == 0.0,
            _ => false,
        }
    }
}

impl Snapshot {
    /// The mask of kernel features that the scene uses.
    pub fn features(&self) -> u32 {
        let has = |test: fn(&Material) -> bool| self.materials.iter().any(test);
        let has_colors = self.meshes.iter().any(|mesh| !mesh.colors.is_empty());
        let has_analytic_shapes = self.instances.iter().any(|instance| !matches!(instance.shape, Shape::Mesh(_)));
        let is_extended = |light: &Light| match light.0 {
            LightKind::Point(point) => point.inv_range > 0.0,
            LightKind::Spot(spot) => spot.point.inv_range > 0.0 || spot.profile != NONE,
            LightKind::Sun(sun) => sun.one_minus_cos_max > 0.0,
            _ => false,
        };
        let uses = [
            (Feature::Cutouts, has(Material::is_cutout)),
            (Feature::Textures, has_colors || has(|material| material.mapped != 0)),
            (Feature::AnalyticShapes, has_analytic_shapes),
            (Feature::Metal, has(|material| matches!(material.bsdf, Bsdf::Metal(_)))),
            (Feature::Glass, has(Material::has_medium)),
            (
                Feature::LocalLights,
                self.lights.all.iter().any(|light| !matches!(light.0, LightKind::Sun(_) | LightKind::Sky)),
            ),
            (Feature::EnvironmentMap, self.sky.texture != NONE),
            (Feature::Principled, has(|material| material.bsdf.as_principled().is_some())),
            (Feature::Layered, has(|material| matches!(material.bsdf, Bsdf::Layered(_)) || material.dispersion > 0.0)),
            (Feature::RoughGlass, has(Material::has_rough_glass)),
            (
                Feature::AdvancedTextures,
                has(|material| {
                    material.has_flag(Material::ADVANCED_TEXTURES | Material::ONE_SIDED)
                        || material.opacity_map.wrap != 0
                }) || self.textures.iter().any(|texture| !texture.format.is_basic()),
            ),
            (Feature::ThinGlass, has(|material| material.has_flag(Material::THIN_GLASS))),
            (Feature::NestedDielectrics, has(|material| material.medium.priority > 0)),
            (
                Feature::Procedurals,
                self.instances.iter().any(|instance| matches!(instance.shape, Shape::Solid(_) | Shape::Procedural(_))),
            ),
            (Feature::AdvancedLights, self.lights.all.iter().any(is_extended)),
        ];
        uses.into_iter().filter(|&(_, is_used)| is_used).map(|(feature, _)| feature.bit()).sum()
    }

    pub fn is_compressed(&self) -> bool {
        self.tlas.is_compressed() && self.meshes.iter().all(|mesh| mesh.bvh.is_compressed())
    }

    /// Converts changed BVHs to the GPU's layout ahead of time, so that no GPU has to wait for that.
    pub fn compress_bvhs(&self) {
        let stale: Vec<_> = self.meshes.iter().filter(|mesh| !mesh.bvh.is_compressed()).collect();
        stale.par_iter().for_each(|mesh| _ = mesh.compressed_bvh());
        self.tlas.compressed();
    }
}
