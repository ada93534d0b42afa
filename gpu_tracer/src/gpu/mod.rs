//! A CUDA context with its two streams, and kernel launches.

mod kernels;

use crate::{GpuInfo, Tuning, failed};
use cust::context::{Context, CurrentContext};
use cust::error::CudaResult;
use cust::event::{Event, EventFlags};
use cust::memory::{DeviceBuffer, DeviceCopy, LockedBuffer};
use cust::stream::{Stream, StreamFlags, StreamWaitEventFlags};
use cust::sys;
use kernels::Kernels;
use std::ffi::c_void;
use std::sync::Arc;
use tandem_kernels::launch::BLOCK_THREADS;
use tandem_tiles::TracerError;

pub struct Gpu {
    /// Kernels and copies use separate streams, so that they overlap.
    pub compute_stream: Stream,
    pub copy_stream: Stream,
    pub kernels: Kernels,
    pub multiprocessors: u32,
    /// Must be dropped last, since that destroys all of the above.
    pub context: Arc<Context>,
}

/// The number of threads in a launch.
#[derive(Clone, Copy)]
pub enum Grid {
    /// A multiple of [`BLOCK_THREADS`].
    Exactly(u32),
    /// Persistent threads: as many as can be resident at once, up to this many.
    Resident(u32),
}

/// Builds the array of argument addresses for a launch.
macro_rules! arguments {
    ($($value:expr),*) => { &[$(std::ptr::from_ref(&$value).cast_mut().cast()),*] };
}
pub(crate) use arguments;

impl Gpu {
    /// Creates a context, and leaves it current.
    pub fn open(info: &GpuInfo, ptx: &'static str, tuning: Tuning) -> Result<Self, TracerError> {
        info.check_usable()?;
        let context = Arc::new(Context::new(info.device).map_err(failed("opening the GPU"))?);
        let kernels = Kernels::load(ptx, tuning.specialisation)?;
        let stream = || Stream::new(StreamFlags::DEFAULT, None).map_err(failed("setting up the GPU"));
        Ok(Self {
            compute_stream: stream()?,
            copy_stream: stream()?,
            kernels,
            multiprocessors: info.multiprocessors,
            context,
        })
    }

    /// # Safety
    /// The arguments and the grid must be what the kernel expects. Memory that it reads or writes must not be touched
    /// until it has run.
    pub unsafe fn launch(&self, name: &str, grid: Grid, arguments: &[*mut c_void]) -> CudaResult<()> {
        let kernel = self.kernels.module().get_function(name)?;
        let blocks = match grid {
            Grid::Exactly(threads) => threads / BLOCK_THREADS,
            Grid::Resident(threads) => {
                let blocks_per_multiprocessor =
                    kernel.max_active_blocks_per_multiprocessor(BLOCK_THREADS.into(), 0)?.max(1);
                threads.div_ceil(BLOCK_THREADS).min(blocks_per_multiprocessor * self.multiprocessors)
            }
        };
        // SAFETY: guaranteed by the caller.
        unsafe { self.compute_stream.launch(&kernel, blocks, BLOCK_THREADS, 0, arguments) }
    }

    /// Allocates a buffer that is zeroed for any work queued later on `compute_stream`.
    pub fn allocate_zeros(&self, words: usize) -> CudaResult<DeviceBuffer<u32>> {
        let buffer = allocate(words)?;
        // SAFETY: freeing memory waits for queued work.
        unsafe { buffer.index(..).set_32_async(0, &self.compute_stream)? };
        Ok(buffer)
    }

    /// Waits for both streams.
    pub fn synchronize(&self) -> CudaResult<()> {
        self.compute_stream.synchronize()?;
        self.copy_stream.synchronize()
    }
}

/// Makes future work on `later` wait for the work queued so far on `earlier`.
pub fn order_streams(earlier: &Stream, later: &Stream) -> CudaResult<()> {
    let event = Event::new(EventFlags::DISABLE_TIMING)?;
    event.record(earlier)?;
    later.wait_event(event, StreamWaitEventFlags::DEFAULT)
}

/// Restores this thread's previous CUDA context when dropped. The thread may belong to a host application, such as a
/// game.
pub struct ContextGuard(sys::CUcontext);

impl ContextGuard {
    /// Saves the current context without changing it.
    pub fn save() -> Self {
        let mut previous = std::ptr::null_mut();
        // SAFETY: `previous` has room for a handle.
        unsafe { sys::cuCtxGetCurrent(&raw mut previous) };
        Self(previous)
    }

    pub fn make_current(context: &Context) -> Self {
        let previous = Self::save();
        // If this fails, so does the next call, with a more useful error.
        let _ = CurrentContext::set_current(context);
        previous
    }
}

impl Drop for ContextGuard {
    fn drop(&mut self) {
        // SAFETY: the handle came from the driver, which validates it.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}

/// Allocates uninitialised device memory.
pub fn allocate<T: DeviceCopy>(len: usize) -> CudaResult<DeviceBuffer<T>> {
    // SAFETY: the host only reads device memory by copies, and `T` is a number or an array of them.
    unsafe { DeviceBuffer::uninitialized(len) }
}

/// A device buffer, and the pinned host memory that stages its copies.
pub struct MirroredBuffer<T: DeviceCopy> {
    pub device: DeviceBuffer<T>,
    pub host: LockedBuffer<T>,
}

impl<T: DeviceCopy + Default> MirroredBuffer<T> {
    pub fn new(len: usize) -> CudaResult<Self> {
        Ok(Self { device: allocate(len)?, host: LockedBuffer::new(&T::default(), len)? })
    }
}
