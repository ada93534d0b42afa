//! Makes a snapshot for each light group, in which all other lights are off.

use super::lights::LightSet;
use super::{distant_clusters, light_records};
use crate::description::{Input, LightGroup, SkyKind, sky};
use crate::math::splat;
use crate::scene::World;
use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use tandem_kernels::light::SkySettings;
use tandem_kernels::material::{self as kernel, Material};
use tandem_kernels::volume::Volume;
use tandem_tiles::Snapshot;

pub struct LightGroupSnapshot {
    pub snapshot: Arc<Snapshot>,
    pub has_sky: bool,
}

impl World {
    /// The groups that hold any light, sorted by name. With `has_background`, even a black sky counts as one.
    pub fn light_groups(&self, has_background: bool) -> Vec<LightGroup> {
        let is_sky_black = self.sky.kind == SkyKind::Uniform && self.sky.params.color(&sky::COLOR).max() == 0.0;
        let shining = self.materials.values().filter(|desc| desc.emits() || desc.has_texture(Input::Lightmap));
        let named = (self.scene_lights.values().map(|light| &light.desc.light_group))
            .chain(shining.map(|desc| &desc.light_group))
            .chain((has_background || !is_sky_black).then_some(&self.sky_light_group));
        Vec::from_iter(BTreeSet::from_iter(named.map(|group| group.clone().unwrap_or_default())))
    }

    /// Commits the world, and derives a snapshot for each group. They share its geometry and textures, and their renders
    /// add up to its own.
    pub fn commit_light_groups(&mut self, groups: &[LightGroup]) -> Vec<LightGroupSnapshot> {
        let whole = self.commit();
        let mut light_sets = mem::take(&mut self.commit_state.group_light_sets);
        light_sets.resize_with(groups.len(), LightSet::default);
        let commit_group = |(group, light_set)| self.commit_light_group(&whole, group, light_set);
        let snapshots = groups.iter().zip(&mut light_sets).map(commit_group).collect();
        self.commit_state.group_light_sets = light_sets;
        snapshots
    }

    fn commit_light_group(
        &mut self,
        whole: &Snapshot,
        group: &LightGroup,
        light_set: &mut LightSet,
    ) -> LightGroupSnapshot {
        let is_on = |material: u32| self.materials.get(material).is_some_and(|desc| group.contains(&desc.light_group));
        let switch_material =
            |(index, &record): (u32, &Material)| if is_on(index) { record } else { switched_off(record) };
        let materials: Arc<[Material]> = (0..).zip(&*whole.materials).map(switch_material).collect();
        let switch_volume =
            |&volume: &Volume| if is_on(volume.material) { volume } else { Volume { emission: splat(0.0), ..volume } };
        let volumes = whole.volumes.iter().map(switch_volume).collect();

        let has_sky = group.contains(&self.sky_light_group);
        let sky = if has_sky { whole.sky } else { SkySettings { color: splat(0.0), ..whole.sky } };
        let mut local_lights = Vec::new();
        for light in self.scene_lights.values().filter(|light| group.contains(&light.desc.light_group)) {
            light_records::append_records(light.node, &light.desc, &mut local_lights);
        }

        // The instances keep their flags, since which rays see a lamp must not depend on whether it is on.
        let mut instances = self.commit_state.instance_table.copy_for_lights();
        // Gathering lights reads the emission of the world's material records.
        let all_materials = mem::replace(&mut self.commit_state.materials, materials.clone());
        light_set.update(self, &mut instances, &local_lights, has_sky.then_some(&sky));
        self.commit_state.materials = all_materials;

        let snapshot = Snapshot {
            instances: instances.instances,
            materials,
            lights: light_set.table.clone(),
            sky,
            distant_clusters: distant_clusters::build(&light_set.table, &sky, &self.commit_state.sky),
            volumes,
            ..whole.clone()
        };
        debug_assert_eq!(snapshot.validate(&mut self.commit_state.validated), Ok(()));
        LightGroupSnapshot { snapshot: Arc::new(snapshot), has_sky }
    }
}

/// The material with neither emission nor baked light.
fn switched_off(mut record: Material) -> Material {
    record.emission = splat(0.0);
    if record.mapped & kernel::Input::Lightmap.bit() != 0 {
        record.maps[kernel::Input::Lightmap as usize].scale = [0.0; 2];
    }
    record
}
