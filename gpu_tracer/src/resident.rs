//! The scene and its BVHs, resident in a GPU's memory.

use crate::driver::{Error, HardwareBvh, Result};
use crate::gpu::Uploader;
use crate::memory::DeviceMemory;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Arc, Weak};
use tandem_bvh::CompressedBvh;
use tandem_bvh::compressed::{BvhView, SceneBvh};
use tandem_intrinsics::Buffer;
use tandem_kernels::features::Feature;
use tandem_kernels::frame::{Frame, TILE_PIXELS};
use tandem_kernels::instance::Instance;
use tandem_kernels::launch::Wave;
use tandem_kernels::light::Reservoir;
use tandem_kernels::scene::Scene;
use tandem_tiles::{Element, Job, JobResourceData, Memory, ReservoirHistory, Slot, Snapshot, VERTICES};

/// The latest snapshot, in a GPU's memory.
#[derive(Default)]
pub struct ResidentScene {
    bound: Option<(Weak<Snapshot>, DeviceScene)>,
    memory: DeviceMemory,
    resource_memory: DeviceMemory,
    hardware_bvh: Option<Box<dyn HardwareBvh>>,
}

/// The device addresses of a [`ResidentScene`]. They are private, because the host must not follow them.
#[derive(Clone, Copy)]
pub struct DeviceScene {
    scene: Scene<'static>,
    bvh: SceneBvh<'static>,
    pub features: u32,
    has_sheet_planes: bool,
    hardware_tlas: Option<u64>,
}

impl DeviceScene {
    pub fn has_hardware_bvh(&self) -> bool {
        self.hardware_tlas.is_some()
    }

    pub fn has_ray_emission(&self) -> bool {
        self.scene.has_ray_emission()
    }

    /// # Safety
    /// As for [`ReservoirHistory::bind`].
    pub unsafe fn bind_reservoirs(
        &mut self,
        history: &ReservoirHistory,
        frame: &Frame,
        buffers: [(*mut Reservoir, usize); 2],
    ) {
        // SAFETY: guaranteed by the caller.
        unsafe { history.bind(frame, buffers, &mut self.scene.resources.restir) };
    }

    /// The wave for some of a job's tiles and samples.
    ///
    /// # Safety
    /// Only kernels may read the result, and they must finish before the [`ResidentScene`] is updated or dropped.
    pub unsafe fn wave(
        &self,
        job: &Job,
        tiles: Range<u32>,
        samples: Range<u32>,
        radiance: *mut [f32; 3],
        ray_count: *mut u64,
    ) -> Wave {
        let pixels = (tiles.len() * TILE_PIXELS) as u32;
        Wave {
            scene: self.scene,
            bvh: self.bvh,
            frame: job.frame,
            first_tile: tiles.start,
            first_sample: samples.start,
            pixels,
            paths: pixels * samples.len() as u32,
            planes: job.layer.planes(),
            radiance,
            ray_count,
            has_sheet_planes: self.has_sheet_planes.into(),
            hardware_tlas: self.hardware_tlas.unwrap_or(0),
        }
    }
}

impl ResidentScene {
    /// Uploads what has changed. No kernel may be running.
    pub fn update(&mut self, uploader: &mut Uploader, snapshot: &Arc<Snapshot>) -> Result<DeviceScene> {
        if let Some((current, device_scene)) = &self.bound
            && current.as_ptr() == Arc::as_ptr(snapshot)
        {
            return Ok(*device_scene);
        }
        self.bound = None;
        // SAFETY: the buffers can be reached only through `DeviceScene::wave`.
        let mut device_scene = self.memory.update(uploader, |memory| unsafe { bind_scene(snapshot, memory) })?;
        self.memory.free_unused();
        device_scene.hardware_tlas = self.update_hardware_bvh(uploader, snapshot)?;
        self.bound = Some((Arc::downgrade(snapshot), device_scene));
        Ok(device_scene)
    }

    /// Returns the address of its TLAS. Without one, rays are traced in software.
    fn update_hardware_bvh(&mut self, uploader: &Uploader, snapshot: &Snapshot) -> Result<Option<u64>> {
        let Some(mut bvh) = self.hardware_bvh.take().or_else(|| uploader.driver.new_hardware_bvh()) else {
            return Ok(None);
        };
        let vertices = Vec::from_iter((0..snapshot.meshes.len()).map(|mesh| self.memory.address((VERTICES, mesh))));
        // SAFETY: `update` has just bound the snapshot.
        match unsafe { bvh.update(snapshot, &vertices) } {
            Ok(Some(tlas)) => {
                self.hardware_bvh = Some(bvh);
                Ok(Some(tlas))
            }
            Err(Error::OutOfMemory) => Ok(None),
            other => other,
        }
    }

    /// As `update`, for a job's resources, which are added to `device_scene`.
    pub fn update_resources(
        &mut self,
        uploader: &mut Uploader,
        resources: &JobResourceData,
        device_scene: &mut DeviceScene,
    ) -> Result<()> {
        // Unused slots are not freed, since the next job's resources are about as large.
        // SAFETY: the buffers can be reached only through `DeviceScene::wave`.
        device_scene.scene.resources =
            self.resource_memory.update(uploader, |memory| unsafe { resources.bind(memory) })?;
        Ok(())
    }
}

/// # Safety
/// As for [`Snapshot::bind`].
unsafe fn bind_scene<M: Memory>(snapshot: &Snapshot, memory: &mut M) -> Result<DeviceScene, M::Error> {
    snapshot.compress_bvhs();
    let tlas = snapshot.tlas.compressed();
    let has_sheet_planes =
        snapshot.planes.iter().any(|&plane| snapshot.instances[plane as usize].has(Instance::THIN_GLASS));
    // SAFETY: no slot is used twice, and the caller guarantees the rest.
    unsafe {
        let blases = (snapshot.meshes.iter().enumerate())
            .map(|(index, mesh)| bind_bvh(1 + index, mesh.compressed_bvh(), memory))
            .collect::<Result<_, _>>()?;
        let bvh = SceneBvh::new(bind_bvh(0, tlas, memory)?, &tlas.nodes[0], memory.bind(("BLASes", 0), &blases)?);
        let features = snapshot.features() | if bvh.has_single_instance() { 0 } else { Feature::Tlas.bit() };
        Ok(DeviceScene { scene: snapshot.bind(memory)?, bvh, features, has_sheet_planes, hardware_tlas: None })
    }
}

/// # Safety
/// As for [`Memory::bind`].
unsafe fn bind_bvh<P: Element, M: Memory>(
    index: usize,
    bvh: &CompressedBvh<P>,
    memory: &mut M,
) -> Result<BvhView<'static, P>, M::Error> {
    // SAFETY: guaranteed by the caller, and the nodes come from a `CompressedBvh`.
    unsafe {
        Ok(BvhView::new(
            memory.bind(("BVH nodes", index), &bvh.nodes)?,
            memory.bind(("BVH primitives", index), &bvh.primitives)?,
        ))
    }
}

/// A [`Memory`] that only adds up the sizes of the allocations.
struct ByteCounter(usize);

impl Memory for ByteCounter {
    type Error = Infallible;

    unsafe fn bind<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<'static, T>, Infallible> {
        const ALLOCATION_GRANULARITY: usize = 512;
        self.0 += size_of_val(&**values).next_multiple_of(ALLOCATION_GRANULARITY);
        Ok(Buffer::EMPTY)
    }
}

/// The GPU memory that a snapshot needs.
pub fn scene_bytes(snapshot: &Snapshot) -> usize {
    let mut counter = ByteCounter(0);
    // SAFETY: the result is never read.
    let Ok(_) = unsafe { bind_scene(snapshot, &mut counter) };
    counter.0
}

pub fn resource_bytes(resources: &JobResourceData) -> usize {
    let mut counter = ByteCounter(0);
    // SAFETY: the result is never read.
    let Ok(_) = unsafe { resources.bind(&mut counter) };
    counter.0
}
