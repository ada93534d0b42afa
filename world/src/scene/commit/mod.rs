//! Flattens the scene graph into a [`Snapshot`], rebuilding only what has changed since the last commit.

mod closed_meshes;
mod distant_clusters;
mod emission_maps;
mod instances;
mod light_groups;
mod light_records;
mod light_tree;
mod lights;
mod materials;
mod panes;
mod sky;
mod upgrade;
mod volumes;

pub use light_groups::LightGroupSnapshot;
pub use light_tree::light_bounds;
pub use lights::light_power;
pub use upgrade::{BvhCache, BvhUpgrade};

use super::World;
use crate::Handle;
use crate::description::Input;
use crate::procedural::ProceduralShape;
use crate::skies;
use instances::{InstanceTable, instance_flags};
use lights::LightSet;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use tandem_kernels::distribution::CDF_TOTAL;
use tandem_kernels::instance::Instance;
use tandem_kernels::material::{Bsdf, Material};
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
    /// Indexed like the world's materials.
    materials: Arc<[Material]>,
    materials_are_valid: bool,
    light_records: Vec<light_records::LocalLight>,
    light_records_are_valid: bool,
    instance_table: InstanceTable,
    instances_are_valid: bool,
    light_set: LightSet,
    group_light_sets: Vec<LightSet>,
    closed_meshes: closed_meshes::ClosedMeshes,
    /// The texture that `sky` was built from.
    sampled_sky: Option<Handle>,
    sky: sky::SkyDistribution,
    /// The angle of the background blur, and the sky's texture blurred over it.
    blurred_sky: Option<(f32, TextureData)>,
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

    pub fn invalidate_materials(&mut self) {
        self.invalidate();
        self.materials_are_valid = false;
    }

    pub fn invalidate_lights(&mut self) {
        self.invalidate();
        self.light_records_are_valid = false;
    }

    pub fn invalidate_texture(&mut self, texture: Handle) {
        // A material's flags depend on the formats of its textures.
        self.invalidate_materials();
        if self.sampled_sky == Some(texture) {
            self.sampled_sky = None;
            self.sky = Default::default();
            self.blurred_sky = None;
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

        self.update_material_records();
        self.update_light_records();
        let mut instance_table = std::mem::take(&mut self.commit_state.instance_table);
        if !self.commit_state.instances_are_valid {
            instance_table.update(self);
        }
        let sky_texture = self.sky_texture.and_then(|texture| self.textures.handle(texture));
        if self.commit_state.sampled_sky != sky_texture {
            let image = self.sky_texture.map(|texture| &self.textures[texture]);
            self.commit_state.sky = image.map(sky::SkyDistribution::of).unwrap_or_default();
            self.commit_state.sampled_sky = sky_texture;
            self.commit_state.blurred_sky = None;
        }
        let blurred_sky = self.blurred_sky();
        let mut sky = sky::sky_record(&self.sky, self.sky_texture, &self.commit_state.sky);
        if blurred_sky.is_some() {
            // It goes after the world's own textures.
            sky.blurred_texture = self.textures.slot_count();
        } else if let Some(background) = self.sky_background {
            sky.blurred_texture = background;
        }
        let mut light_set = std::mem::take(&mut self.commit_state.light_set);
        light_set.update(self, &mut instance_table, &self.commit_state.light_records, Some(&sky));

        let has_volumes = instance_table.flags & Instance::VOLUME != 0;
        let mut closed_meshes = std::mem::take(&mut self.commit_state.closed_meshes);
        let instances = if has_volumes { &instance_table.instances[..] } else { &[] };
        let (volumes, volume_nodes) = self.volume_table(instances, &mut closed_meshes);

        // Removed items leave placeholders, so that the others keep their indices.
        static EMPTY_MESH: LazyLock<Arc<MeshData>> = LazyLock::new(Arc::default);
        static EMPTY_PROCEDURAL: LazyLock<ProceduralShape> = LazyLock::new(ProceduralShape::placeholder);
        let empty_texture = TextureData::new([0, 0], Format::Srgb8, &[]);
        let snapshot = Arc::new(Snapshot {
            instances: instance_table.instances.clone(),
            instance_flags: instance_table.flags,
            sheet_bounds: Default::default(),
            tlas: instance_table.tlas.clone(),
            planes: instance_table.planes.clone(),
            meshes: self
                .meshes
                .slots()
                .map(|mesh| mesh.map_or(&*EMPTY_MESH, |mesh| mesh.data()).clone())
                .chain(closed_meshes.finish())
                .collect(),
            procedurals: self
                .procedurals
                .slots()
                .map(|shape| shape.unwrap_or(&EMPTY_PROCEDURAL).data.clone())
                .collect(),
            materials: self.commit_state.materials.clone(),
            textures: self
                .textures
                .slots()
                .map(|texture| texture.unwrap_or(&empty_texture).clone())
                .chain(blurred_sky)
                .collect(),
            lights: light_set.table.clone(),
            sky,
            sky_cdf: self.commit_state.sky.cdf.clone(),
            distant_clusters: distant_clusters::build(&light_set.table, &sky, &self.commit_state.sky),
            volumes,
            volume_nodes,
        });
        debug_assert_eq!(snapshot.validate(&mut self.commit_state.validated), Ok(()));
        self.commit_state.snapshot = Some(snapshot.clone());
        self.commit_state.instance_table = instance_table;
        self.commit_state.instances_are_valid = true;
        self.commit_state.light_set = light_set;
        self.commit_state.closed_meshes = closed_meshes;
        snapshot
    }

    fn blurred_sky(&mut self) -> Option<TextureData> {
        let degrees = self.background_blur;
        let image = &self.textures[self.sky_background.or(self.sky_texture).filter(|_| degrees > 0.0)?];
        let cached = &mut self.commit_state.blurred_sky;
        cached.take_if(|(cached_degrees, _)| *cached_degrees != degrees);
        Some(cached.get_or_insert_with(|| (degrees, skies::blurred(image, degrees))).1.clone())
    }

    fn make_mipmaps(&mut self) {
        let bindings = self.materials.values().flat_map(|material| material.textures());
        // Traversal reads an opacity at full resolution.
        let filtered = bindings.filter(|&(input, _)| input != Input::Opacity).map(|(_, binding)| binding.texture);
        let missing: BTreeSet<_> = filtered.filter(|&texture| self.textures[texture].lacks_mipmaps()).collect();
        let mipmapped: Vec<_> = missing.par_iter().map(|&texture| self.textures[texture].mipmapped()).collect();
        for (texture, mipmapped) in missing.into_iter().zip(mipmapped) {
            self.textures[texture] = mipmapped;
        }
    }

    fn update_material_records(&mut self) {
        let state = &mut self.commit_state;
        if std::mem::replace(&mut state.materials_are_valid, true) {
            return;
        }
        let record = |desc| materials::material_record(desc, &self.textures);
        let records: Arc<[Material]> =
            self.materials.slots().map(|desc| desc.map_or(Material::new(Bsdf::Black), record)).collect();
        // Only a node that is added or changed can use a new material, and that has invalidated the instances already.
        let instance_data = |record: &Material| (record.emits(), instance_flags(record), record.suits_panes());
        if records.iter().zip(&*state.materials).any(|(new, old)| instance_data(new) != instance_data(old)) {
            state.instances_are_valid = false;
        }
        state.materials = records;
    }

    fn update_light_records(&mut self) {
        let state = &mut self.commit_state;
        if std::mem::replace(&mut state.light_records_are_valid, true) {
            return;
        }
        state.light_records.clear();
        for light in self.scene_lights.values() {
            light_records::append_records(light.node, &light.desc, &mut state.light_records);
        }
    }

    /// Valid during a commit, once the material records are up to date.
    #[inline]
    fn material_record(&self, material: u32) -> &Material {
        &self.commit_state.materials[material as usize]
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
        running += weight;
        reserved += u32::from(weight > 0.0);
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
