//! From the scene graph to a [`Snapshot`], redoing only what the changes since the last one call for.

mod instances;
mod light_tree;
mod lights;
mod sky;
mod upgrade;

pub(crate) use instances::instance_flags;
pub use upgrade::{Heirlooms, Upgrade};

use crate::skies::Recipe;
use crate::{Handle, World};
use instances::Placed;
use lights::Lighting;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::texture::Format;
use tandem_tiles::{MeshData, Snapshot, TextureData};

#[derive(Clone, Copy)]
pub struct Showing {
    pub node: Handle,
    pub has_burst: bool,
    /// Its number, if it is one of that node's specks.
    pub speck: Option<u32>,
}

/// What the last commit made, and how much of that still holds.
#[derive(Default)]
pub struct Changes {
    snapshot: Option<Arc<Snapshot>>,
    placed: Placed,
    nodes_are_placed: bool,
    lighting: Lighting,
    /// With the texture that it is of.
    sky: (Option<Handle>, sky::Importance),
}

impl Changes {
    pub fn light_count(&self) -> usize {
        self.lighting.table.all.len()
    }

    /// Something has changed that the instances do not depend on.
    pub fn mark(&mut self) {
        self.snapshot = None;
    }

    pub fn mark_texture(&mut self, texture: Handle) {
        self.mark();
        if self.sky.0 == Some(texture) {
            self.sky = Default::default();
        }
    }

    pub fn mark_nodes(&mut self) {
        (self.snapshot, self.nodes_are_placed) = (None, false);
    }
}

impl World {
    /// The very same snapshot as last time, if nothing has changed.
    pub fn commit(&mut self) -> Arc<Snapshot> {
        if let Some(snapshot) = &self.changes.snapshot {
            return snapshot.clone();
        }
        let due: Vec<_> = self.meshes.values_mut().filter(|mesh| mesh.has_work_due()).collect();
        due.into_par_iter().for_each(|mesh| _ = mesh.update_tree());
        if self.has_mipmaps {
            self.make_mipmaps();
        }

        let Changes { mut placed, nodes_are_placed, mut lighting, mut sky, .. } = std::mem::take(&mut self.changes);
        if !nodes_are_placed {
            placed.update(self);
        }
        let sky_texture = self.textures.handle(self.sky.texture);
        if sky.0 != sky_texture {
            sky = (sky_texture, self.textures.get(self.sky.texture).map(sky::Importance::of).unwrap_or_default());
        }
        // Daylight is smooth enough for scattered rays, and so leaves all shadow rays to its sun.
        let is_daylight = matches!(self.sky_recipe, Some(Recipe::Daylight(_)));
        lighting.update(self, &mut placed, if is_daylight { 0.0 } else { sky.1.fluence(&self.sky) });

        // What has been removed leaves a blank, so that the rest keep their indices.
        static NO_MESH: LazyLock<Arc<MeshData>> = LazyLock::new(Arc::default);
        let no_texture = TextureData::new([0, 0], Format::Srgb8, &[]);
        let snapshot = Arc::new(Snapshot {
            instances: placed.instances.clone(),
            top: placed.top.clone(),
            planes: placed.planes.clone(),
            meshes: self.meshes.slots().map(|mesh| mesh.map_or(&*NO_MESH, |mesh| mesh.data()).clone()).collect(),
            figures: self.figures.iter().map(|figure| figure.data.clone()).collect(),
            materials: self
                .materials
                .slots()
                .map(|it| it.map_or(Material::new(Bsdf::Black), |it| self.settle(it)))
                .collect(),
            textures: self.textures.slots().map(|texture| texture.unwrap_or(&no_texture).clone()).collect(),
            lights: lighting.table.clone(),
            sky: self.sky,
            sky_totals: sky.1.totals.clone(),
        });
        self.changes = Changes { snapshot: Some(snapshot.clone()), placed, nodes_are_placed: true, lighting, sky };
        snapshot
    }

    fn make_mipmaps(&mut self) {
        let maps = self.materials.values().flat_map(|material| material.maps).filter(|map| map.is_some());
        let due: BTreeSet<_> = maps.map(|map| map.texture).filter(|&it| self.textures[it].lacks_mipmaps()).collect();
        let made: Vec<_> = due.par_iter().map(|&texture| self.textures[texture].mipmapped()).collect();
        due.into_iter().zip(made).for_each(|(texture, made)| self.textures[texture] = made);
    }

    /// With the fields that follow from the rest.
    fn settle(&self, material: &Material) -> Material {
        let mapped = (0..).zip(material.maps).map(|(input, map)| u32::from(map.is_some()) << input).sum();
        let color = material.map(Input::Color);
        let is_plain = |texture: &TextureData| texture.format.is_plain() && color.is_triplanar | color.wrap == 0;
        let is_dressed = mapped > Input::Color.bit() || !self.textures.get(color.texture).is_none_or(is_plain);
        Material { mapped, flags: material.flags | if is_dressed { Material::DRESSED } else { 0 }, ..*material }
    }

    pub fn is_committed(&self) -> bool {
        self.changes.snapshot.is_some()
    }

    /// What each of a snapshot's instances is of, if there was no edit since.
    pub fn nodes_by_instance(&self) -> Vec<Option<Showing>> {
        let nodes = &self.graph.nodes;
        let showing = |index: u32| {
            let (has_burst, speck) = (nodes.get(index)?.debris.is_some(), nodes[index].speck);
            Some(Showing { node: nodes.handle(self.owner_of(index))?, has_burst, speck })
        };
        (0..nodes.span()).map(showing).collect()
    }
}

/// The running totals of a `Distribution` in proportion to the weights. Any weight above zero gets a share, however
/// small; if there is none, all get the same.
fn running_totals(weights: &[f64]) -> Vec<u32> {
    let (sum, positive) =
        weights.iter().fold((0.0, 0), |(sum, count), &weight| (sum + weight, count + u32::from(weight > 0.0)));
    if positive == 0 {
        return (0..=weights.len() as u64)
            .map(|index| (index * u64::from(TOTAL) / weights.len().max(1) as u64) as u32)
            .collect();
    }
    let (mut totals, mut running, mut reserved) = (vec![0], 0.0, 0);
    for &weight in weights {
        (running, reserved) = (running + weight, reserved + u32::from(weight > 0.0));
        totals.push((running / sum * f64::from(TOTAL - positive)) as u32 + reserved);
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_exact_and_leave_no_light_out() {
        assert_eq!(running_totals(&[1.0, 0.0, 1e-30, 1.0]), [0, TOTAL / 2 - 1, TOTAL / 2 - 1, TOTAL / 2, TOTAL]);
        assert_eq!(running_totals(&[0.0, 0.0]), [0, TOTAL / 2, TOTAL]);
    }
}
