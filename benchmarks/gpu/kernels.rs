//! Runs the renderer's `trace_paths` kernel, and those of `baseline.cu`, on rays from the host.

use crate::BenchResult;
use crate::binary::{BinaryTree, Child};
use cust::context::Context;
use cust::device::Device;
use cust::event::{Event, EventFlags};
use cust::memory::{CopyDestination, DeviceBuffer};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use std::ffi::c_void;
use std::ptr::from_ref;
use tandem_bvh::compressed::{BvhView, Node, SceneBvh, Triangle};
use tandem_bvh::topology::LEAF;
use tandem_bvh::wide::{Triangle4, WideBvh};
use tandem_bvh::{Aabb, CompressedBvh, CompressibleLeaf, Ray};
use tandem_gpu_tracer::GpuInfo;
use tandem_intrinsics::{ALL_FEATURES, Buffer};
use tandem_kernels::instance::{Instance, InstanceTransform, Shape};
use tandem_kernels::launch::{
    BLOCK_THREADS, BounceCounters, BounceQueues, IndexLists, PackedHit, Queue, VertexRecorder, Wave,
};
use tandem_kernels::math::{Mat3, Vec3};
use tandem_kernels::path::Path;

const PASSES: usize = 5;

/// The fastest pass's time in seconds, and each ray's hit distance.
pub type Timing = (f32, Vec<f32>);

struct Uploaded<T: 'static>(DeviceBuffer<u8>, Buffer<'static, T>);

impl<T: Copy> Uploaded<T> {
    fn new(values: &[T]) -> BenchResult<Self> {
        // SAFETY: the allocation has room for the values, and lives for as long as kernels are given the buffer.
        unsafe {
            let memory = DeviceBuffer::<u8>::uninitialized(size_of_val(values))?;
            let address = memory.as_device_ptr().as_raw();
            cust::memory::memcpy_htod(address, values.as_ptr().cast(), size_of_val(values))?;
            Ok(Self(memory, Buffer::new(address as _, values.len() as u32)))
        }
    }

    fn address(&self) -> u64 {
        self.0.as_device_ptr().as_raw()
    }
}

fn argument<T>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

/// A GPU with the mesh's BVH uploaded.
pub struct Harness {
    nodes: Uploaded<Node>,
    triangles: Uploaded<Triangle>,
    /// Room for `BounceCounters`, whose first word is the number of rays.
    counts: DeviceBuffer<u32>,
    multiprocessors: u32,
    stream: Stream,
    _context: Context,
}

impl Harness {
    pub fn new(info: &GpuInfo, bvh: &CompressedBvh<Triangle>) -> BenchResult<Self> {
        let _context = Context::new(Device::get_device(info.id.ordinal)?)?;
        Ok(Self {
            nodes: Uploaded::new(&bvh.nodes)?,
            triangles: Uploaded::new(&bvh.primitives)?,
            counts: DeviceBuffer::from_slice(&[0; size_of::<BounceCounters>() / 4])?,
            multiprocessors: info.multiprocessors,
            stream: Stream::new(StreamFlags::DEFAULT, None)?,
            _context,
        })
    }

    /// # Safety
    /// The arguments must match the kernel, and have room for `rays` rays.
    unsafe fn time(&self, module: &Module, name: &str, rays: usize, arguments: &[*mut c_void]) -> BenchResult<f32> {
        let kernel = module.get_function(name)?;
        let mut best = f32::INFINITY;
        let blocks = self.multiprocessors * kernel.max_active_blocks_per_multiprocessor(BLOCK_THREADS.into(), 0)?;
        let start = Event::new(EventFlags::DEFAULT)?;
        let end = Event::new(EventFlags::DEFAULT)?;
        for _ in 0..PASSES {
            self.counts.index(..2).copy_from(&[rays as u32, 0])?;
            start.record(&self.stream)?;
            // SAFETY: guaranteed by the caller, and the kernel is waited for.
            unsafe { self.stream.launch(&kernel, blocks, BLOCK_THREADS, 0, arguments)? };
            end.record(&self.stream)?;
            end.synchronize()?;
            best = best.min(1e-3 * end.elapsed_time_f32(&start)?);
        }
        Ok(best)
    }
}

/// The renderer's traversal kernel, specialised for a scene of opaque meshes.
pub struct TandemKernel {
    module: Module,
    wave: Wave,
    _scene: (Uploaded<Instance>, Uploaded<Node>, Uploaded<u32>, Uploaded<BvhView<'static, Triangle>>),
}

impl TandemKernel {
    pub fn new(harness: &Harness, bounds: Aabb) -> BenchResult<Self> {
        let ptx = tandem_api::PTX.replace(ALL_FEATURES, "0;");
        let identity = Mat3([Vec3::x(), Vec3::y(), Vec3::z()]);
        let tlas = WideBvh::build_tlas(&[bounds]).compress();
        let transform = InstanceTransform { to_local: identity, position: Vec3::zeros(), to_world: identity };
        let instance = Instance {
            shape: Shape::Mesh(0),
            material: 0,
            flags: 0,
            transform,
            determinant: 1.0,
            first_light: 0,
            pane_material: 0,
            attributes: [0.0; 4],
        };
        let instances = Uploaded::new(&[instance])?;
        let nodes = Uploaded::new(&tlas.nodes)?;
        let leaves = Uploaded::new(&tlas.primitives)?;
        // SAFETY: both BVHs come from a `CompressedBvh`. A wave consists of numbers and addresses, which may all be
        // zero.
        unsafe {
            let meshes = Uploaded::new(&[BvhView::new(harness.nodes.1, harness.triangles.1)])?;
            let mut wave: Wave = std::mem::zeroed();
            wave.scene.instances = instances.1;
            wave.bvh = SceneBvh::new(BvhView::new(nodes.1, leaves.1), &tlas.nodes[0], meshes.1);
            Ok(Self { module: Module::from_ptx(ptx, &[])?, wave, _scene: (instances, nodes, leaves, meshes) })
        }
    }

    pub fn time(&self, harness: &Harness, rays: &[Ray]) -> BenchResult<Timing> {
        let capacity = rays.len().next_multiple_of(32);
        let template = Path::generate(&self.wave.frame, [0; 2], 0);
        let mut queue = vec![[0u32; 4]; capacity * Queue::<Path>::RECORD_BYTES / 16];
        for (index, ray) in (0..).zip(rays) {
            // SAFETY: a path consists only of 32-bit numbers.
            let words: [u32; size_of::<Path>() / 4] = unsafe { std::mem::transmute(template.with_ray(ray)) };
            for (word_index, word) in words.into_iter().enumerate() {
                queue[Queue::<Path>::offset(index) as usize + word_index / 4 * 32][word_index % 4] = word;
            }
        }
        let paths = Uploaded::new(&queue)?;
        let hits = DeviceBuffer::from_slice(&vec![0f32; capacity * Queue::<PackedHit>::RECORD_BYTES / 4])?;
        let queues = BounceQueues {
            next_counts: std::ptr::null_mut(),
            counts: harness.counts.as_device_ptr().as_mut_ptr().cast(),
            paths: Queue::from_address(paths.address()),
            hits: Queue::from_address(hits.as_device_ptr().as_raw()),
            shadow_rays: Queue::from_address(0),
            next_paths: Queue::from_address(0),
            lists: IndexLists { start: std::ptr::null_mut(), capacity: 0 },
            recorder: VertexRecorder::OFF,
        };
        // SAFETY: with no features enabled, the kernel uses only the fields of the wave and the queues that are set
        // here.
        let seconds = unsafe {
            harness.time(&self.module, "trace_paths", rays.len(), &[argument(&self.wave), argument(&queues)])?
        };
        let hits = hits.as_host_vec()?;
        Ok((
            seconds,
            (0..rays.len() as u32).map(|index| hits[4 * Queue::<PackedHit>::offset(index) as usize]).collect(),
        ))
    }
}

/// Low and high planes for each axis, then the links. A leaf's link is `LEAF | first_triangle << 3 | count`.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Bvh4Node([[f32; 4]; 6], [u32; 4]);

pub struct Baselines {
    module: Module,
    nodes: Uploaded<Bvh4Node>,
    triangles: Uploaded<Triangle>,
}

/// Collapses a binary subtree into 4-wide nodes, opening the largest child until there are four. Returns its link.
fn collapse(
    (binary, leaves): (&BinaryTree, &[Triangle4]),
    link: u32,
    output: &mut (Vec<Bvh4Node>, Vec<Triangle>),
) -> u32 {
    if let Some(leaf) = link.checked_sub(LEAF) {
        let first = output.1.len() as u32;
        let triangles = leaves[leaf as usize].primitives();
        let count = triangles.len() as u32;
        output.1.extend(triangles);
        return LEAF | first << 3 | count;
    }
    let mut children = Vec::from(binary.nodes[link as usize].0);
    let area = |(bounds, link): &Child| if *link < LEAF { bounds.half_area() } else { -1.0 };
    for _ in 0..2 {
        children.sort_by(|a, b| area(a).total_cmp(&area(b)));
        if let Some((_, inner)) = children.pop_if(|child| child.1 < LEAF) {
            children.extend(binary.nodes[inner as usize].0);
        }
    }
    let index = output.0.len();
    let mut node = Bvh4Node([[f32::INFINITY; 4]; 6], [LEAF; 4]);
    output.0.push(node);
    for (slot, (bounds, link)) in children.into_iter().enumerate() {
        for axis in 0..3 {
            node.0[2 * axis][slot] = bounds.min[axis];
            node.0[2 * axis + 1][slot] = bounds.max[axis];
        }
        node.1[slot] = collapse((binary, leaves), link, output);
    }
    output.0[index] = node;
    index as u32
}

impl Baselines {
    pub fn new(ptx: &str, wide: &WideBvh<Triangle4>) -> BenchResult<Self> {
        let binary = BinaryTree::new(wide);
        let mut output = Default::default();
        if collapse((&binary, wide.parts().2), binary.root, &mut output) != 0 {
            return Err("the scene is too small to have a tree".into());
        }
        Ok(Self {
            module: Module::from_ptx(ptx, &[])?,
            nodes: Uploaded::new(&output.0)?,
            triangles: Uploaded::new(&output.1)?,
        })
    }

    pub fn time(&self, harness: &Harness, rays: &[[[f32; 4]; 2]]) -> BenchResult<Vec<(&'static str, Timing)>> {
        let uploaded = Uploaded::new(rays)?;
        let distances = DeviceBuffer::from_slice(&vec![0f32; rays.len()])?;
        let time = |(name, kernel, nodes, triangles)| {
            let counts = harness.counts.as_device_ptr().as_raw();
            let out = distances.as_device_ptr().as_raw();
            let addresses: [u64; 5] = [nodes, triangles, uploaded.address(), counts, out];
            // SAFETY: both kernels take these arguments, each with its own node format.
            let seconds =
                unsafe { harness.time(&self.module, kernel, rays.len(), &addresses.each_ref().map(argument))? };
            Ok((name, (seconds, distances.as_host_vec()?)))
        };
        [
            ("baseline: the same tree", "same_tree", harness.nodes.address(), harness.triangles.address()),
            ("baseline: a 4-wide tree", "four_wide", self.nodes.address(), self.triangles.address()),
        ]
        .into_iter()
        .map(time)
        .collect()
    }
}
