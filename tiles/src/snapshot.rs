//! A committed scene: immutable, flat and free of pointers, so that any device can take a copy.

use crate::{HostBvh, MeshData, ProceduralData, TextureData};
use rayon::prelude::*;
use std::sync::{Arc, OnceLock};
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::features::Feature;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::light::tree::LightNode;
use tandem_kernels::light::{AnalyticLight, DistantClusters, Light, LightKind, PointLight, SkySettings};
use tandem_kernels::material::{Bsdf, Material};
use tandem_kernels::math::Vec3;
use tandem_kernels::scene::Scene;
use tandem_kernels::threaded_bvh::ThreadedNode;
use tandem_kernels::volume::Volume;

/// The host's copy of a `Scene`, which documents the fields. Every index must be in range, which
/// [`validate`](Self::validate) checks. Whatever has not changed is shared with the previous snapshot and keeps its
/// index, which is how a device tells what to upload.
#[derive(Clone)]
pub struct Snapshot {
    pub instances: Arc<[Instance]>,
    /// The union of their flags.
    pub instance_flags: u32,
    /// Caches [`Self::sheet_bounds`].
    pub sheet_bounds: OnceLock<Option<Aabb>>,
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
    pub distant_clusters: DistantClusters,
    pub volumes: Arc<[Volume]>,
    pub volume_nodes: Arc<[ThreadedNode]>,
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
    pub emission_starts: Arc<[u32]>,
    pub emission_tables: Arc<[u32]>,
    pub analytic: Arc<[AnalyticLight]>,
    pub analytic_nodes: Arc<[ThreadedNode]>,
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
            [] => true,
            [Light(light)] => light.nominal_radiance() == f32::INFINITY,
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
        let is_analytic_cutout = |instance: &Instance| {
            !matches!(instance.shape, Shape::Mesh(_))
                && instance.has(Instance::CUTOUTS)
                && !instance.has(Instance::THIN_GLASS | Instance::VOLUME)
        };
        let needs_procedurals = |instance: &Instance| match instance.shape {
            Shape::Solid(_) | Shape::Procedural(_) => true,
            // Only the kernels for those have room for its alpha test.
            Shape::Sphere => is_analytic_cutout(instance),
            Shape::Mesh(_) | Shape::Plane => false,
        };
        let is_extended_point = |point: PointLight| point.inv_range > 0.0 || point.radius > 0.0 || point.flags != 0;
        let is_extended = |light: &Light| match light.0 {
            LightKind::Point(point) => is_extended_point(point),
            LightKind::Spot(spot) => is_extended_point(spot.point) || spot.profile != NONE || spot.ies != NONE,
            LightKind::Area(_) => true,
            LightKind::Sun(sun) => sun.one_minus_cos_max > 0.0,
            _ => false,
        };
        let has_opacity_graphs = has(|material| material.opacity_graph != NONE);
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
            (Feature::Layered, has(|material| matches!(material.bsdf, Bsdf::Layered(_)) || material.has_varying_ior())),
            (Feature::RoughGlass, has(Material::has_rough_glass)),
            (
                Feature::AdvancedTextures,
                has(|material| {
                    material.has_flag(Material::ADVANCED_TEXTURES | Material::ONE_SIDED | Material::VERTEX_ALPHA)
                        || !material.opacity_map.is_basic()
                }) || self.textures.iter().any(|texture| !texture.format.is_basic()),
            ),
            (Feature::ThinGlass, self.sheet_flags() != 0),
            (Feature::AnalyticCutouts, self.instances.iter().any(is_analytic_cutout)),
            // AOVs take a layered material for its base, which may be a polished metal.
            (
                Feature::Specular,
                has(|material| material.may_cast_caustics() || matches!(material.bsdf, Bsdf::Layered(_))),
            ),
            (Feature::Media, self.media_flags() & Scene::MEDIA != 0),
            (Feature::Subsurface, self.media_flags() & Scene::SUBSURFACE != 0),
            (Feature::RayVisibility, self.instance_flags & Instance::HIDDEN != 0),
            (Feature::NestedDielectrics, has(|material| material.medium.priority > 0)),
            (Feature::Procedurals, has_opacity_graphs || self.instances.iter().any(needs_procedurals)),
            (Feature::Graphs, has(|material| material.has_flag(Material::GRAPHS))),
            (Feature::OpacityGraphs, has_opacity_graphs),
            (Feature::AdvancedLights, self.lights.all.iter().any(is_extended)),
        ];
        uses.into_iter().filter(|&(_, is_used)| is_used).map(|(feature, _)| feature.bit()).sum()
    }

    /// [`Scene::media_flags`].
    pub fn media_flags(&self) -> u32 {
        let has = |test: fn(&Material) -> bool| self.materials.iter().any(test);
        let has_murky_glass = has(|material| material.has_medium() && material.medium.scatters());
        let flags = [
            (Scene::MEDIA, has_murky_glass || !self.volumes.is_empty()),
            (Scene::MURKY_GLASS, has_murky_glass),
            (Scene::EMISSIVE_VOLUMES, self.volumes.iter().any(|volume| volume.emission.max() > 0.0)),
            (Scene::SUBSURFACE, has(|material| material.has_flag(Material::SUBSURFACE))),
        ];
        flags.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag).sum()
    }

    pub(crate) fn sheet_flags(&self) -> u32 {
        self.instance_flags & (Instance::THIN_GLASS | Instance::PANES)
    }

    /// The bounds of all thin glass and panes, or `None` if a plane is among them.
    pub fn sheet_bounds(&self) -> Option<Aabb> {
        *self.sheet_bounds.get_or_init(|| {
            let mut sheets = self.instances.iter().filter(|instance| instance.has(self.sheet_flags()));
            sheets.try_fold(Aabb::EMPTY, |bounds, instance| {
                (!matches!(instance.shape, Shape::Plane)).then(|| bounds.union(self.instance_bounds(instance)))
            })
        })
    }

    /// World-space bounds, padded for the rounding of the transform and of rays transformed to object space. Empty for
    /// what is not in the TLAS.
    pub fn instance_bounds(&self, instance @ Instance { shape, transform, .. }: &Instance) -> Aabb {
        if instance.has_no_surface() {
            return Aabb::EMPTY;
        }
        let rows = transform.to_world.0;
        let transform_bounds = |bounds: Aabb| {
            let half_extent = transform.to_world.abs().apply(0.5 * Vec3::from(bounds.extent()));
            (
                transform.position + transform.to_world.apply(bounds.centre().into()),
                half_extent,
                bounds.max_abs_coordinate(),
            )
        };
        let (centre, half_extent, size) = match *shape {
            Shape::Sphere => (transform.position, rows.map(|row| row.dot(&row).sqrt()).into(), 1.0),
            Shape::Solid(solid) => (transform.position, transform.to_world.abs().apply(solid.half_extents()), 1.0),
            Shape::Procedural(index) => transform_bounds(self.procedurals[index as usize].aabb()),
            Shape::Mesh(mesh)
                if let bounds = self.meshes[mesh as usize].bvh.wide().bounds()
                    && !bounds.is_empty() =>
            {
                transform_bounds(bounds)
            }
            _ => return Aabb::EMPTY,
        };
        let max_scale = rows.iter().map(|row| row.abs().sum()).fold(0.0, f32::max);
        Aabb { min: (centre - half_extent).into(), max: (centre + half_extent).into() }
            .expanded(12.0 * f32::EPSILON * (size * max_scale + transform.position.amax()))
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
