//! A snapshot bound to host memory, for the CPU to trace.

use crate::{GuidingData, HostMemory, IndexedTriangles, Job, JobResourceData, MeshData, ReservoirHistory, Snapshot};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use tandem_bvh::wide::SceneBvh;
use tandem_bvh::{Hit, TriangleSoup};
use tandem_kernels::instance::Shape;
use tandem_kernels::light::Reservoir;
use tandem_kernels::scene::Scene;

/// A scene with at most this many triangles is assumed to stay in the cache.
const PREFETCH_THRESHOLD: usize = 1 << 13;

/// A snapshot, ready for the CPU to trace. Its arrays are shared rather than copied.
pub struct HostScene {
    pub snapshot: Arc<Snapshot>,
    guiding: GuidingData,
    /// Points into `memory`, so it is lent out only with its lifetime shortened to that of `self`.
    scene: Scene<'static>,
    is_large: bool,
    memory: HostMemory,
}

impl HostScene {
    pub fn new(snapshot: &Arc<Snapshot>) -> Self {
        Self::with_resources(snapshot, &JobResourceData::default())
    }

    pub fn with_resources(snapshot: &Arc<Snapshot>, resources: &JobResourceData) -> Self {
        let mut memory = HostMemory::default();
        // SAFETY: the scene is stored beside its memory, and no part of it can outlive a borrow of `self`.
        let Ok(scene) = unsafe { snapshot.bind(&mut memory) };
        // SAFETY: as for the scene.
        let Ok(bound) = unsafe { resources.bind(&mut memory) };
        let is_large = snapshot.meshes.iter().map(|mesh| mesh.triangles.len()).sum::<usize>() > PREFETCH_THRESHOLD;
        Self {
            snapshot: snapshot.clone(),
            is_large,
            scene: Scene { resources: bound, ..scene },
            guiding: resources.guiding.clone(),
            memory,
        }
    }

    /// Binds a job's snapshot and resources and, if it asks for ReSTIR history, the tracer's reservoirs.
    pub fn for_job(job: &Job, reservoirs: &mut HostReservoirs) -> Self {
        let mut host = Self::with_resources(&job.snapshot, &job.resources);
        let Some(history) = job.resources.reservoir_history else { return host };
        for buffer in &mut reservoirs.0 {
            // An earlier job's scene that is still alive keeps its buffers to itself.
            if Arc::get_mut(buffer).is_none() {
                *buffer = Arc::default();
            }
        }
        let needed = ReservoirHistory::reservoir_count(&job.frame);
        let next = &mut reservoirs.0[history.write_index()];
        if next.len() < needed {
            *next = std::iter::repeat_with(AtomicReservoir::default).take(needed).collect();
        }
        host.memory.keep_alive(reservoirs.0.clone());
        let buffers = reservoirs.0.each_ref().map(|buffer| (buffer.as_ptr().cast_mut().cast(), buffer.len()));
        // SAFETY: the buffers have the layout of reservoirs, which are `Pod`, and are atomics, which may be written through
        // a shared reference. `memory` keeps them alive, and no other scene has them or can get them while it does.
        unsafe { history.bind(&job.frame, buffers, &mut host.scene.resources.restir) };
        host
    }

    /// The scene for the kernels. No copy of any part of it can outlive `self`:
    ///
    /// ```compile_fail,E0505
    /// fn dangle(host: tandem_tiles::HostScene) {
    ///     let materials = host.scene().materials;
    ///     drop(host);
    ///     materials.get(0);
    /// }
    /// ```
    #[inline(always)]
    pub fn scene(&self) -> &Scene<'_> {
        &self.scene
    }

    #[inline(always)]
    pub fn guiding(&self) -> &GuidingData {
        &self.guiding
    }

    #[inline(always)]
    fn mesh_of(&self, hit: &Hit) -> Option<IndexedTriangles<'_>> {
        let Shape::Mesh(mesh) = self.scene.instances.get(hit.instance).shape else { return None };
        let mesh = &self.snapshot.meshes[mesh as usize];
        Some(IndexedTriangles(&mesh.triangles, &mesh.vertices))
    }

    /// Prefetches the triangles and vertices that shading will read, unless the scene fits in the cache.
    #[inline(always)]
    pub fn prefetch_surfaces(&self, hits: &[Option<Hit>]) {
        if self.is_large {
            let mesh_hits = || hits.iter().flatten().filter_map(|hit| Some((self.mesh_of(hit)?, hit.triangle)));
            for (mesh, triangle) in mesh_hits() {
                mesh.prefetch_triangle(triangle);
            }
            for (mesh, triangle) in mesh_hits() {
                mesh.prefetch_vertices(triangle);
            }
        }
    }

    #[inline(always)]
    pub fn scene_bvh<S>(&self, simd: S) -> SceneBvh<'_, Arc<MeshData>, S> {
        SceneBvh { tlas: self.snapshot.tlas.wide(), blases: &self.snapshot.meshes, simd }
    }
}

/// The two buffers of ReSTIR reservoirs that a CPU tracer keeps between jobs.
#[derive(Default)]
pub struct HostReservoirs([Arc<[AtomicReservoir]>; 2]);

/// Room for a [`Reservoir`] that any thread may write.
#[derive(Default)]
#[repr(C, align(16))]
struct AtomicReservoir([AtomicU32; size_of::<Reservoir>() / 4]);
