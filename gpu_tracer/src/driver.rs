//! What the tracer needs of a GPU's API. `cuda` and `vulkan` implement it, and the rest of the crate is common to both.
//!
//! Any thread may call any of these. An object keeps its device alive.

use std::any::Any;
use std::ffi::c_void;
use std::time::Duration;
use tandem_tiles::{Snapshot, TracerError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("out of memory")]
    OutOfMemory,
    #[error("{0}")]
    Other(String),
}

/// A part of the message of a Vulkan device that has been reset.
pub const DEVICE_LOST: &str = "the device was lost, by a fault in its driver or by the system's watchdog";

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Adds what was being done to an error.
pub fn failed(operation: &'static str) -> impl Fn(Error) -> TracerError {
    move |error| TracerError(format!("{operation} failed: {error}"))
}

/// Work on one stream runs in order. The two may overlap.
#[derive(Clone, Copy)]
pub enum Stream {
    /// For kernels, and for copies that they depend on.
    Compute,
    Copy,
}

/// The number of threads in a launch.
#[derive(Clone, Copy)]
pub enum Grid {
    /// A multiple of `BLOCK_THREADS`.
    Exactly(u32),
    /// Persistent threads: as many as can be resident at once, up to this many.
    Resident(u32),
}

pub trait Driver: Send + Sync {
    /// In bytes.
    fn free_memory(&self) -> Result<usize>;

    /// Uninitialised device memory, aligned to 256 bytes.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    /// Uninitialised host memory that the GPU can copy to and from.
    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    /// Compiles one kernel of the PTX, with only the code for these features. This can take many seconds, unless the
    /// result is in a cache.
    fn compile(&self, ptx: &str, name: &str, features: u32) -> Result<Box<dyn Kernel>>;

    /// Queues the zeroing of whole words on the compute stream.
    ///
    /// # Safety
    /// The bytes must be within one allocation.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()>;

    /// Queues a copy from pinned memory.
    ///
    /// # Safety
    /// Each side must be within one allocation, and the source must not be written until the copy has run.
    unsafe fn upload(&self, stream: Stream, from: *const u8, to: u64, bytes: usize) -> Result<()>;

    /// Queues a copy to pinned memory.
    ///
    /// # Safety
    /// Each side must be within one allocation, and the destination must not be touched until the copy has run.
    unsafe fn download(&self, stream: Stream, from: u64, to: *mut u8, bytes: usize) -> Result<()>;

    /// Copies to any host memory, and waits for that.
    ///
    /// # Safety
    /// The source must be within one allocation.
    unsafe fn read(&self, stream: Stream, from: u64, to: &mut [u8]) -> Result<()>;

    /// An event that follows the work queued so far. A tracer may keep only a few that are timed.
    fn record_event(&self, stream: Stream, is_timed: bool) -> Result<Box<dyn Event>>;

    /// Makes future work on `later` wait for the work queued so far on `earlier`.
    fn order_streams(&self, earlier: Stream, later: Stream) -> Result<()>;

    fn synchronize(&self, stream: Stream) -> Result<()>;

    /// `None` if the device has no ray queries.
    fn new_hardware_bvh(&self) -> Option<Box<dyn HardwareBvh>> {
        None
    }
}

/// Dropping it waits for queued work, and frees it.
pub trait Allocation: Send + Sync {
    /// A device address, or for pinned memory a host address.
    fn address(&self) -> u64;
}

pub trait Kernel: Send + Sync {
    /// Queues it on the compute stream. `arguments` has the address of each argument.
    ///
    /// # Safety
    /// The arguments and the grid must be what the kernel expects, and it must have been compiled for the features that
    /// they use. Memory that it reads or writes must not be touched, nor the kernel dropped, until it has run.
    unsafe fn launch(&self, grid: Grid, arguments: &[*mut c_void]) -> Result<()>;
}

pub trait Event: Any + Send + Sync {
    /// Also true if the device has failed.
    fn is_done(&self) -> bool;

    /// It sleeps rather than spins, which leaves the core to the CPU tracer.
    fn wait(&self) -> Result<()>;

    /// Both events must be timed and done.
    fn time_since(&self, earlier: &dyn Event) -> Result<Duration>;
}

/// An event of the driver's own type.
pub fn downcast_event<T: Event>(event: &dyn Event) -> &T {
    (event as &dyn Any).downcast_ref().expect("a tracer has events of one driver only")
}

/// A scene's acceleration structures, for the GPU's ray-tracing hardware.
pub trait HardwareBvh: Send {
    /// Builds or refits what has changed. Returns the address of the TLAS, or `None` if the scene exceeds the device's
    /// limits.
    ///
    /// # Safety
    /// `vertices` must have the device address of each mesh's vertices, whose uploads must have been queued. No kernel
    /// may be running.
    unsafe fn update(&mut self, snapshot: &Snapshot, vertices: &[u64]) -> Result<Option<u64>>;
}
