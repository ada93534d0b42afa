//! A scene's acceleration structures: a BLAS for each mesh, and a TLAS.
//!
//! Every other shape is an instance of one unit box, stretched to its bounds. The kernels test the shape itself.

use super::acceleration::{Build, Geometry, Structure, run_builds};
use super::memory::Buffer;
use super::queue::Queue;
use crate::driver::{HardwareBvh, Result};
use ash::vk;
use std::array::from_fn;
use std::sync::Arc;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::scene::{Triangle, Vertex};
use tandem_tiles::{MeshData, Snapshot};

/// A refit keeps the tree, which gets worse as the mesh moves. So it is built anew after this many.
const MAX_REFITS: u32 = 16;
/// An instance's custom index has 24 bits.
const MAX_INSTANCES: usize = 1 << 24;
const _: () = assert!(std::mem::offset_of!(Vertex, position) == 0);

pub struct SceneStructures {
    /// By mesh. One without triangles has none.
    blases: Vec<Option<Blas>>,
    unit_box: Option<Structure>,
    /// With its number of instances.
    tlas: Option<(Structure, usize)>,
    /// Kept from the second update on, since a scene that has changed once will change again.
    scratch: Option<Buffer>,
    queue: Arc<Queue>,
}

struct Blas {
    structure: Structure,
    /// What it was last built from.
    triangles: Arc<[Triangle]>,
    vertices: Arc<[Vertex]>,
    /// Kept for the refits of a mesh that deforms.
    indices: Option<Buffer>,
    refits: u32,
}

/// Builds that are yet to run, and the inputs that only they need.
#[derive(Default)]
struct Pending {
    builds: Vec<Build>,
    inputs: Vec<Buffer>,
}

fn triangle_geometry(mesh: &MeshData, indices: &Buffer, vertices: u64, deforms: bool) -> Geometry {
    Geometry::Triangles {
        indices: indices.device_address,
        count: mesh.triangles.len() as u32,
        vertices,
        vertex_count: mesh.vertices.len() as u32,
        vertex_bytes: size_of::<Vertex>() as u64,
        deforms,
    }
}

impl SceneStructures {
    pub fn new(queue: &Arc<Queue>) -> Self {
        Self { blases: Vec::new(), unit_box: None, tlas: None, scratch: None, queue: queue.clone() }
    }

    fn update_blas(&self, old: Option<Blas>, mesh: &MeshData, vertices: u64, pending: &mut Pending) -> Result<Blas> {
        let has_same_topology =
            |blas: &Blas| Arc::ptr_eq(&blas.triangles, &mesh.triangles) && blas.vertices.len() == mesh.vertices.len();
        if let Some(old) = old.filter(has_same_topology) {
            if Arc::ptr_eq(&old.vertices, &mesh.vertices) {
                return Ok(old);
            }
            if let Some(indices) = &old.indices {
                let refits = (old.refits + 1) % (MAX_REFITS + 1);
                pending.builds.push(old.structure.build(triangle_geometry(mesh, indices, vertices, true), refits > 0));
                return Ok(Blas { vertices: mesh.vertices.clone(), refits, ..old });
            }
        }
        // Vulkan needs the indices without the materials between them.
        let indices = Vec::from_iter(mesh.triangles.iter().map(|triangle| triangle.vertices));
        let indices = Buffer::with_values(&self.queue, &indices)?;
        let geometry = triangle_geometry(mesh, &indices, vertices, !mesh.is_static);
        let structure = Structure::new(&self.queue, &geometry)?;
        pending.builds.push(structure.build(geometry, false));
        let mut indices = Some(indices);
        pending.inputs.extend(indices.take_if(|_| mesh.is_static));
        Ok(Blas { structure, triangles: mesh.triangles.clone(), vertices: mesh.vertices.clone(), indices, refits: 0 })
    }

    fn new_unit_box(&self, pending: &mut Pending) -> Result<Structure> {
        let bounds = Buffer::with_values(&self.queue, &[[0f32; 3], [1.0; 3]])?;
        let geometry = Geometry::Boxes { bounds: bounds.device_address, count: 1 };
        let structure = Structure::new(&self.queue, &geometry)?;
        pending.builds.push(structure.build(geometry, false));
        pending.inputs.push(bounds);
        Ok(structure)
    }

    /// `None` for an empty mesh.
    fn instance_record(&self, snapshot: &Snapshot, index: u32) -> Option<vk::AccelerationStructureInstanceKHR> {
        let instance @ Instance { shape, transform, .. } = &snapshot.instances[index as usize];
        let (blas, rows, translation): (_, [[f32; 3]; 3], [f32; 3]) = if let Shape::Mesh(mesh) = shape {
            let blas = &self.blases[*mesh as usize].as_ref()?.structure;
            (blas, transform.to_world.0.map(Into::into), transform.position.into())
        } else {
            let bounds = snapshot.instance_bounds(instance);
            let scale = from_fn(|row| from_fn(|column| if row == column { bounds.extent()[row] } else { 0.0 }));
            (self.unit_box.as_ref()?, scale, bounds.min)
        };
        let matrix = from_fn(|at| *rows[at / 4].get(at % 4).unwrap_or(&translation[at / 4]));
        Some(vk::AccelerationStructureInstanceKHR {
            transform: vk::TransformMatrixKHR { matrix },
            instance_custom_index_and_mask: vk::Packed24_8::new(index, u8::MAX),
            instance_shader_binding_table_record_offset_and_flags: vk::Packed24_8::new(0, 0),
            acceleration_structure_reference: vk::AccelerationStructureReferenceKHR { device_handle: blas.address },
        })
    }
}

impl HardwareBvh for SceneStructures {
    unsafe fn update(&mut self, snapshot: &Snapshot, vertices: &[u64]) -> Result<Option<u64>> {
        let capabilities = &self.queue.device.capabilities;
        if snapshot.instances.len() > MAX_INSTANCES.min(capabilities.max_instances as usize)
            || snapshot.meshes.iter().any(|mesh| mesh.triangles.len() as u64 > capabilities.max_triangles)
        {
            return Ok(None);
        }
        let is_first_update = self.tlas.is_none();
        let mut pending = Pending::default();
        let mut old_blases = std::mem::take(&mut self.blases).into_iter();
        for (mesh, &vertices) in snapshot.meshes.iter().zip(vertices) {
            let old = old_blases.next().flatten();
            let blas = (!mesh.triangles.is_empty()).then(|| self.update_blas(old, mesh, vertices, &mut pending));
            self.blases.push(blas.transpose()?);
        }
        if self.unit_box.is_none() {
            self.unit_box = Some(self.new_unit_box(&mut pending)?);
        }
        // SAFETY: `self` and `pending` keep the structures and the inputs, and the caller guarantees the vertices.
        unsafe { run_builds(&self.queue, &pending.builds, &mut self.scratch)? };

        // The host's TLAS has exactly the instances that are visible and bounded.
        let (_, _, instances) = snapshot.tlas.wide().parts();
        let records = Vec::from_iter(instances.iter().filter_map(|&index| self.instance_record(snapshot, index)));
        let input = Buffer::with_values(&self.queue, &records)?;
        let geometry = Geometry::Instances { records: input.device_address, count: records.len() as u32 };
        self.tlas.take_if(|(_, count)| *count != records.len());
        let (tlas, _) = match &mut self.tlas {
            Some(tlas) => tlas,
            empty => empty.insert((Structure::new(&self.queue, &geometry)?, records.len())),
        };
        // SAFETY: the structure and its input are alive, and so is each BLAS.
        unsafe { run_builds(&self.queue, &[tlas.build(geometry, false)], &mut self.scratch)? };
        self.scratch.take_if(|_| is_first_update);
        Ok(Some(tlas.address))
    }
}
