//! Flattens the scene graph into a [`Snapshot`], rebuilding only what has changed since the last commit.

mod instances;
mod light_tree;
mod lights;
mod sky;
mod upgrade;

pub(crate) use instances::instance_flags;
pub use upgrade::{BvhCache, BvhUpgrade};

use crate::skies::ProceduralSky;
use crate::{Handle, World};
use instances::InstanceTable;
use lights::LightSet;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use tandem_kernels::distribution::CDF_TOTAL;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::texture::Format;
use tandem_tiles::{MeshData, Snapshot, TextureData, ValidationCache};

/// The node that an instance in a snapshot belongs to.
#[derive(Clone, Copy)]
pub struct InstanceOwner {
    pub node: Handle,
    pub is_fractured: bool,
    /// If the node is an instancer, which of its instances this is.
    pub instancer_index: Option<u32>,
}

/// The results of the last commit, and which of them are still valid.
#[derive(Default)]
pub struct CommitState {
    snapshot: Option<Arc<Snapshot>>,
    instance_table: InstanceTable,
    instances_are_valid: bool,
    light_set: LightSet,
    /// The texture that `sky` was built from.
    sampled_sky_size: Option<Handle>,
    sky: sky::SkyDistribution,
    validated: ValidationCache,
}

impl CommitState {
    pub fn light_count(&self) -> usize {
        self.light_set.table.all.len()
    }

    /// Forces a new snapshot, for a change that does not affect the instances.
    pub fn invalidate(&mut self) {
        self.snapshot = None;
    }

    pub fn invalidate_texture(&mut self, texture: Handle) {
        self.invalidate();
        if self.sampled_sky_size == Some(texture) {
            self.sampled_sky_size = None;
            self.sky = Default::default();
        }
    }

    pub fn invalidate_instances(&mut self) {
        self.snapshot = None;
        self.instances_are_valid = false;
    }
}

impl World {
    /// Returns a snapshot of the world: the same `Arc` as last time if nothing has changed.
    pub fn commit(&mut self) -> Arc<Snapshot> {
        if let Some(snapshot) = &self.commit_state.snapshot {
            return snapshot.clone();
        }
        let stale: Vec<_> = self.meshes.values_mut().filter(|mesh| mesh.needs_bvh_update()).collect();
        stale.into_par_iter().for_each(|mesh| _ = mesh.update_bvh());
        if self.has_mipmaps {
            self.make_mipmaps();
        }

        let CommitState {
            mut instance_table,
            instances_are_valid,
            mut light_set,
            sampled_sky_size,
            mut sky,
            mut validated,
            ..
        } = std::mem::take(&mut self.commit_state);
        if !instances_are_valid {
            instance_table.update(self);
        }
        let sky_texture = self.textures.handle(self.sky.texture);
        if sampled_sky_size != sky_texture {
            sky = self.textures.get(self.sky.texture).map(sky::SkyDistribution::of).unwrap_or_default();
        }
        // The daylight sky is smooth enough for BSDF sampling, so give all light samples to its sun.
        let is_daylight = matches!(self.procedural_sky, Some(ProceduralSky::Daylight(_)));
        light_set.update(self, &mut instance_table, if is_daylight { 0.0 } else { sky.fluence(&self.sky) });

        // Removed items leave placeholders, so that the others keep their indices.
        static EMPTY_MESH: LazyLock<Arc<MeshData>> = LazyLock::new(Arc::default);
        let empty_texture = TextureData::new([0, 0], Format::Srgb8, &[]);
        let snapshot = Arc::new(Snapshot {
            instances: instance_table.instances.clone(),
            tlas: instance_table.tlas.clone(),
            planes: instance_table.planes.clone(),
            meshes: self.meshes.slots().map(|mesh| mesh.map_or(&*EMPTY_MESH, |mesh| mesh.data()).clone()).collect(),
            procedurals: self.procedurals.iter().map(|procedural| procedural.data.clone()).collect(),
            materials: self
                .materials
                .slots()
                .map(|it| it.map_or(Material::new(Bsdf::Black), |it| self.with_derived_fields(it)))
                .collect(),
            textures: self.textures.slots().map(|texture| texture.unwrap_or(&empty_texture).clone()).collect(),
            lights: light_set.table.clone(),
            sky: self.sky,
            sky_cdf: sky.cdf.clone(),
        });
        debug_assert_eq!(snapshot.validate(&mut validated), Ok(()));
        self.commit_state = CommitState {
            snapshot: Some(snapshot.clone()),
            instance_table,
            instances_are_valid: true,
            light_set,
            sampled_sky_size: sky_texture,
            sky,
            validated,
        };
        snapshot
    }

    fn make_mipmaps(&mut self) {
        let maps = self.materials.values().flat_map(|material| material.maps).filter(|map| map.is_some());
        let missing: BTreeSet<_> =
            maps.map(|map| map.texture).filter(|&it| self.textures[it].lacks_mipmaps()).collect();
        let mipmapped: Vec<_> = missing.par_iter().map(|&texture| self.textures[texture].mipmapped()).collect();
        for (texture, mipmapped) in missing.into_iter().zip(mipmapped) {
            self.textures[texture] = mipmapped;
        }
    }

    /// Fills in the material's `mapped` mask, and the flag that says it has more than a plain UV-mapped colour texture.
    fn with_derived_fields(&self, material: &Material) -> Material {
        let mapped = (0..).zip(material.maps).map(|(input, map)| u32::from(map.is_some()) << input).sum();
        let color = material.map(Input::Color);
        let is_plain = |texture: &TextureData| texture.format.is_basic() && color.is_triplanar | color.wrap == 0;
        let needs_full_evaluation =
            mapped > Input::Color.bit() || !self.textures.get(color.texture).is_none_or(is_plain);
        Material {
            mapped,
            flags: material.flags | if needs_full_evaluation { Material::ADVANCED_TEXTURES } else { 0 },
            ..*material
        }
    }

    pub fn is_committed(&self) -> bool {
        self.commit_state.snapshot.is_some()
    }

    /// The owner of each instance in the last snapshot. Valid only if there has been no edit since the commit.
    pub fn instance_owners(&self) -> Vec<Option<InstanceOwner>> {
        let nodes = &self.graph.nodes;
        let owner = |index: u32| {
            let is_fractured = nodes.get(index)?.debris.is_some();
            let instancer_index = nodes[index].instancer_index;
            Some(InstanceOwner { node: nodes.handle(self.owner_of(index))?, is_fractured, instancer_index })
        };
        (0..nodes.slot_count()).map(owner).collect()
    }
}

/// The fixed-point CDF of a `DiscreteDistribution` proportional to `weights`. Every positive weight gets a non-zero
/// probability, however small it is. If none is positive, the distribution is uniform.
fn build_cdf(weights: &[f64]) -> Vec<u32> {
    let (sum, positive) =
        weights.iter().fold((0.0, 0), |(sum, count), &weight| (sum + weight, count + u32::from(weight > 0.0)));
    if positive == 0 {
        return (0..=weights.len() as u64)
            .map(|index| (index * u64::from(CDF_TOTAL) / weights.len().max(1) as u64) as u32)
            .collect();
    }
    let mut cdf = vec![0];
    let mut running = 0.0;
    let mut reserved = 0;
    for &weight in weights {
        running = running + weight;
        reserved = reserved + u32::from(weight > 0.0);
        cdf.push((running / sum * f64::from(CDF_TOTAL - positive)) as u32 + reserved);
    }
    cdf
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cdf_is_exact_and_keeps_every_positive_weight() {
        assert_eq!(
            build_cdf(&[1.0, 0.0, 1e-30, 1.0]),
            [0, CDF_TOTAL / 2 - 1, CDF_TOTAL / 2 - 1, CDF_TOTAL / 2, CDF_TOTAL]
        );
        assert_eq!(build_cdf(&[0.0, 0.0]), [0, CDF_TOTAL / 2, CDF_TOTAL]);
    }
}
