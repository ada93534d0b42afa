//! Builds a record for each volume material of each instance, and the BVH over them.

use super::closed_meshes::ClosedMeshes;
use super::instances::hidden_flags;
use crate::Affine;
use crate::affine::to_mat3;
use crate::description::{Input, MaterialDesc, MaterialKind};
use crate::graph::OWN_MATERIALS;
use crate::grid;
use crate::math::{Vec3, splat};
use crate::scene::World;
use nalgebra::{Matrix3, Vector3};
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::Mat3;
use tandem_kernels::texture::Format;
use tandem_kernels::threaded_bvh::ThreadedNode;
use tandem_kernels::volume::grid::BRICK_SIZE;
use tandem_kernels::volume::{Field, Volume};
use tandem_tiles::ThreadedBvh;

/// An uneven volume is dense where its density would give a higher optical depth than this: across its bounds if it
/// is a grid, and across one feature if it is a pattern.
const MAX_THIN_OPTICAL_DEPTH: f32 = 8.0;
/// An even volume is thinned to this optical depth across its bounds. Shorter free flights would be lost in rounding.
const MAX_OPTICAL_DEPTH: f32 = 1e5;

fn to_matrix(Mat3(rows): Mat3) -> Matrix3<f64> {
    Matrix3::from_rows(&rows.map(|row| row.cast().transpose()))
}

impl World {
    pub(super) fn volume_table(
        &self,
        instances: &[Instance],
        closed_meshes: &mut ClosedMeshes,
    ) -> (Arc<[Volume]>, Arc<[ThreadedNode]>) {
        let mut volumes = Vec::new();
        for (index, instance) in (0..).zip(instances).filter(|(_, instance)| instance.has(Instance::VOLUME)) {
            let Some((renderable, _)) = self.graph.nodes[index].placed_renderable() else { continue };
            let materials = self.material_indices(&renderable);
            let of_volumes = materials.filter(|&material| self.materials[material].kind == MaterialKind::Volume);
            for material in of_volumes {
                let faces = if renderable.material == OWN_MATERIALS { material } else { OWN_MATERIALS };
                let closed =
                    renderable.mesh().and_then(|mesh| closed_meshes.index_of((mesh, faces), &self.meshes[mesh]));
                // The copies go after the world's own meshes.
                let closed_mesh = closed.map_or(NONE, |index| self.meshes.slot_count() + index);
                volumes.push(self.volume_record(index, instance, material, closed_mesh));
            }
        }
        let mut bvh = ThreadedBvh::over_centres(volumes.iter().map(|volume| 0.5 * (volume.min + volume.max)), 1);
        let volumes: Arc<[Volume]> = bvh.order.iter().map(|&index| volumes[index as usize]).collect();
        bvh.fit_boxes(|index| [volumes[index].min, volumes[index].max]);
        (volumes, bvh.nodes.into())
    }

    fn volume_record(&self, index: u32, instance: &Instance, material: u32, closed_mesh: u32) -> Volume {
        let desc = &self.materials[material];
        let to_world =
            Affine { linear: to_matrix(instance.transform.to_world), position: instance.transform.position.cast() };
        let is_plane = instance.shape == Shape::Plane;
        let [min, max] = if is_plane {
            [splat(-Volume::MAX_DISTANCE), splat(Volume::MAX_DISTANCE)]
        } else {
            let bounds = self.loose_bounds(instance.shape, &to_world);
            let bounds = bounds.expanded(16.0 * f32::EPSILON * bounds.max_abs_coordinate());
            [bounds.min.into(), bounds.max.into()]
        };
        let density = self.field(desc, Input::Density, instance);
        let size = (max - min).max();
        let extinction = (desc.color(Input::Absorption) + desc.color(Input::Scattering)).max();
        let mut scale = desc.scalar(Input::Density);
        if density.is_even() && !is_plane {
            scale = scale.min(MAX_OPTICAL_DEPTH / (extinction * size));
        }
        let absorption = scale * desc.color(Input::Absorption);
        let scattering = scale * desc.color(Input::Scattering);
        let falloff = desc.scalar(Input::Falloff);
        let temperature = desc.scalar(Input::Temperature);
        let pattern = desc.texture(Input::Density).filter(|map| self.textures[map.texture].format.is_pattern());
        let feature_size = pattern.map_or(size, |pattern| size.min(pattern.scale[0].abs().recip()));
        let thin_density = MAX_THIN_OPTICAL_DEPTH / (scale * extinction * feature_size);
        let has_dense_parts = !density.is_even() && density.max > thin_density;
        Volume {
            min,
            instance: index,
            max,
            material,
            absorption,
            hidden: hidden_flags(self.graph.nodes[index].effective_ray_visibility, false),
            scattering,
            anisotropy: desc.scalar(Input::ScatteringAnisotropy),
            up: if is_plane || falloff > 0.0 { instance.transform.to_local.0[1].normalize() } else { splat(0.0) },
            falloff,
            emission: desc.color(Input::Emission) * if temperature > 0.0 { 1.0 } else { scale },
            temperature,
            density,
            heat: self.field(desc, Input::Temperature, instance),
            thin_density: if has_dense_parts { thin_density.max(1e-18 * density.max) } else { 1e30 },
            closed_mesh,
        }
    }

    fn field(&self, desc: &MaterialDesc, input: Input, instance: &Instance) -> Field {
        let Some(binding) = desc.texture(input) else { return Field::ONE };
        let texture = &self.textures[binding.texture];
        // As on a surface, textures are read in object space with the instance's scale applied.
        let to_world = to_matrix(instance.transform.to_world);
        let scale = Vector3::from_fn(|axis, _| to_world.column(axis).norm());
        let to_scaled = Matrix3::from_diagonal(&scale) * to_matrix(instance.transform.to_local);
        if texture.format != Format::Grid {
            let [first, second] = [0, 3].map(|word| f32::from_bits(texture.words[word]));
            return Field {
                texture: binding.texture,
                min: first.min(second).max(0.0),
                max: first.max(second),
                // Too low a guess only wastes samples, where too high a one makes fireflies.
                mean: 0.75 * first.min(second) + 0.25 * first.max(second),
                to_texture: to_mat3(to_scaled * f64::from(binding.scale[0])),
                offset: splat(0.0),
            };
        }

        let header = grid::header(texture);
        let [low, high] = header.domain.map(|corner| corner.cast::<f64>());
        let bounds = self.loose_bounds(instance.shape, &Affine::IDENTITY.prescaled(scale));
        let mut shrink = 1.0;
        let mut shift = Vector3::zeros();
        if low != high && !bounds.is_empty() {
            let extent = Vec3::from(bounds.extent()).map(|side| side.max(1e-20)).cast::<f64>();
            shrink = (high - low).component_div(&extent).max();
            shift = 0.5 * (low + high) - shrink * Vec3::from(bounds.centre()).cast();
        }
        let to_bricks = to_matrix(header.to_voxels) / f64::from(BRICK_SIZE);
        Field {
            texture: binding.texture,
            min: 0.0,
            max: header.max,
            mean: header.mean,
            to_texture: to_mat3(to_bricks * to_scaled * shrink),
            offset: (to_bricks * shift).cast() + header.offset / BRICK_SIZE as f32,
        }
    }
}
