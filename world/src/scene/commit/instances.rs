//! Builds the instance array, which is indexed like the nodes, and the TLAS over it.

use super::panes::PaneFinder;
use crate::Affine;
use crate::affine::to_mat3;
use crate::geometry::DEFAULT_MATERIAL;
use crate::graph::RayVisibility;
use crate::graph::Renderable;
use crate::scene::World;
use rayon::prelude::*;
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_bvh::wide::WideBvh;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, InstanceTransform, Shape};
use tandem_kernels::material::{Input, Material};
use tandem_kernels::math::{Mat3, splat};
use tandem_tiles::{HostBvh, shared_array};

/// Nodes per parallel task.
const CHUNK: usize = 1024;

/// Placeholder for a node that draws nothing. It is in neither the TLAS nor the list of planes.
const EMPTY_INSTANCE: Instance = Instance {
    shape: Shape::Plane,
    material: DEFAULT_MATERIAL,
    flags: 0,
    transform: InstanceTransform {
        to_local: Mat3([splat(0.0); 3]),
        position: splat(0.0),
        to_world: Mat3([splat(0.0); 3]),
    },
    determinant: 0.0,
    first_light: 0,
    pane_material: NONE,
    attributes: [0.0; 4],
};

#[derive(Default)]
pub struct InstanceTable {
    pub instances: Arc<[Instance]>,
    /// World-space bounds per instance; empty for those that are not in the TLAS.
    pub boxes: Vec<Aabb>,
    pub tlas: Arc<HostBvh<u32>>,
    pub planes: Arc<[u32]>,
    /// Indices of the instances that have an emissive material.
    pub emitters: Vec<u32>,
    /// The union of the instances' flags.
    pub flags: u32,
    panes: PaneFinder,
}

impl InstanceTable {
    /// A copy of what the gathering of lights reads and writes.
    pub fn copy_for_lights(&self) -> Self {
        Self {
            instances: self.instances.clone(),
            boxes: self.boxes.clone(),
            emitters: self.emitters.clone(),
            ..Self::default()
        }
    }

    pub fn update(&mut self, world: &World) {
        let count = world.graph.nodes.slot_count() as usize;
        let mut instances = shared_array(count, |_| EMPTY_INSTANCE);
        let mut boxes = vec![Aabb::EMPTY; count];
        let chunks = Arc::make_mut(&mut instances).par_chunks_mut(CHUNK).zip(boxes.par_chunks_mut(CHUNK));
        let fill_chunk = |(chunk, (instances, boxes)): (usize, (&mut [Instance], &mut [Aabb]))| {
            let mut planes = Vec::new();
            let mut emitters = Vec::new();
            for (index, (instance, bounds)) in ((chunk * CHUNK) as u32..).zip(instances.iter_mut().zip(boxes)) {
                let Some(emits) = world.write_instance(index, instance, bounds) else { continue };
                if instance.shape == Shape::Plane && !instance.has_no_surface() {
                    planes.push(index);
                }
                if emits {
                    emitters.push(index);
                }
            }
            (planes, emitters)
        };
        let (planes, emitters): (Vec<_>, Vec<_>) =
            chunks.enumerate().map(fill_chunk).collect::<Vec<_>>().into_iter().unzip();
        if boxes != self.boxes {
            self.tlas = Arc::new(HostBvh::new(WideBvh::build_tlas(&boxes)));
        }
        self.panes.mark(world, Arc::make_mut(&mut instances));
        self.flags = instances.iter().fold(0, |flags, instance| flags | instance.flags);
        self.instances = instances;
        self.boxes = boxes;
        self.planes = planes.concat().into();
        self.emitters = emitters.concat();
    }
}

/// The flags that an instance needs if it uses this material.
#[inline]
pub fn instance_flags(material: &Material) -> u32 {
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    flag(material.is_cutout(), Instance::CUTOUTS)
        | flag(material.has_flag(Material::THIN_GLASS), Instance::THIN_GLASS)
        | flag(material.has_flag(Material::VOLUME), Instance::VOLUME)
        | flag(material.has_flag(Material::ONE_SIDED), Instance::ONE_SIDED)
        | flag(material.map(Input::Emission).is_some() || material.has_vertex_emission(), Instance::EMISSION_MAPS)
}

/// Diffuse rays carry the sky's shadows, so a shape without shadows is hidden from them too. But the rays that MIS pairs
/// with light sampling must still find an emitter.
#[inline]
pub fn hidden_flags(visibility: RayVisibility, emits: bool) -> u32 {
    let unless = |is_visible: bool, flags: u32| if is_visible { 0 } else { flags };
    unless(visibility.camera, Instance::HIDDEN_FROM_CAMERA)
        | unless(visibility.shadows, Instance::HIDDEN_FROM_SHADOW_RAYS | unless(emits, Instance::HIDDEN_FROM_DIFFUSE))
        | unless(visibility.reflections, Instance::HIDDEN_FROM_SPECULAR | unless(emits, Instance::HIDDEN_FROM_GLOSSY))
}

impl World {
    /// Writes a node's instance and bounds, and returns whether it is emissive. `None` if it draws nothing or is beyond
    /// the limits.
    #[inline]
    fn write_instance(&self, index: u32, instance: &mut Instance, bounds: &mut Aabb) -> Option<bool> {
        let node = self.graph.nodes.get(index).filter(|node| node.is_shown)?;
        let (renderable @ Renderable { shape, material, .. }, transform) = node.placed_renderable()?;
        let transform = Affine { position: transform.position - self.origin, ..transform };
        let inverse = transform.inverse_linear()?;
        let world_bounds = self.loose_bounds(shape, &transform);
        if !transform.is_within_magnitude(&world_bounds) {
            return None;
        }
        let is_flat = |bounds: &Aabb| bounds.min[1] == 0.0 && bounds.max[1] == 0.0;
        let mut flags =
            if matches!(shape, Shape::Mesh(mesh) if is_flat(&self.meshes[mesh].bounds)) { Instance::FLAT } else { 0 };
        let mut emits = false;
        for material in self.material_indices(&renderable) {
            flags |= instance_flags(self.material_record(material));
            emits |= self.material_record(material).emits();
        }
        flags |= hidden_flags(node.effective_ray_visibility, emits);
        *instance = Instance {
            transform: InstanceTransform {
                to_local: to_mat3(inverse),
                to_world: to_mat3(transform.linear),
                position: self.anchored(shape, transform).position.map(|x| x as f32),
            },
            determinant: transform.linear.determinant().abs() as f32,
            shape,
            material,
            flags,
            first_light: 0,
            pane_material: NONE,
            attributes: node.attributes,
        };
        // Pad the bounds by the rounding error of transforming a ray into object space, where coordinates may be
        // larger.
        let size = match shape {
            Shape::Mesh(mesh) => self.meshes[mesh].bounds.max_abs_coordinate(),
            Shape::Procedural(procedural) => self.procedurals[procedural].bounds.max_abs_coordinate(),
            _ => 1.0,
        };
        let stretch = instance.transform.to_world.0.iter().map(|row| row.abs().sum()).fold(0.0, f32::max);
        if !world_bounds.is_empty() && !instance.has_no_surface() {
            *bounds = world_bounds.expanded(4.0 * f32::EPSILON * size * stretch);
        }
        Some(emits)
    }
}
