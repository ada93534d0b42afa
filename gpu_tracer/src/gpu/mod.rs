//! A CUDA context with its two streams, and kernel launches.

mod compiler;
mod feeder;
mod kernel;
mod uploader;

pub use compiler::{GENERAL, is_compiling};
pub use uploader::Uploader;

use crate::error::{check, failed};
use crate::{GpuInfo, Tuning};
use compiler::{Compiler, Kernels};
use cust::context::{Context, CurrentContext};
use cust::error::{CudaError, CudaResult};
use cust::event::{Event, EventFlags};
use cust::memory::{DeviceBuffer, DeviceCopy, LockedBuffer};
use cust::stream::{Stream, StreamFlags, StreamWaitEventFlags};
use cust::sys;
use feeder::Feeder;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use tandem_kernels::launch::BLOCK_THREADS;
use tandem_tiles::TracerError;

pub struct Gpu {
    pub feeder: Feeder,
    pub uploader: Uploader,
    compiler: Compiler,
    pub launcher: Launcher,
}

/// What it takes to queue work, on any thread that has the context current.
#[derive(Clone)]
pub struct Launcher {
    /// Kernels and copies use separate streams, so that they overlap.
    pub compute_stream: Arc<Stream>,
    pub copy_stream: Arc<Stream>,
    kernels: Kernels,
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
        let stream = || Stream::new(StreamFlags::DEFAULT, None).map(Arc::new).map_err(failed("setting up the GPU"));
        let compute_stream = stream()?;
        Ok(Self {
            feeder: Feeder::default(),
            uploader: Uploader::new(&compute_stream),
            compiler: Compiler::new(ptx, tuning.specialisation, &context),
            launcher: Launcher {
                compute_stream,
                copy_stream: stream()?,
                kernels: Kernels::new(),
                multiprocessors: info.multiprocessors,
                context,
            },
        })
    }

    pub fn make_current(&self) -> ContextGuard {
        ContextGuard::make_current(&self.launcher.context)
    }

    /// As [`Compiler::request`].
    pub fn request_kernels(&mut self, names: &[&'static str], features: u32) -> bool {
        self.compiler.request(&self.launcher.kernels, names, features)
    }

    /// As [`Compiler::load`].
    pub fn load_kernels(&mut self, names: &[&'static str], features: u32) -> Result<(), TracerError> {
        self.compiler.load(&mut self.launcher.kernels, names, features)
    }

    pub fn post_kernels(&self) -> Vec<&'static str> {
        self.compiler.post_kernels().to_vec()
    }

    /// Allocates a buffer that is zeroed for any work queued later on `compute_stream`.
    pub fn allocate_zeros(&self, words: usize) -> CudaResult<DeviceBuffer<u32>> {
        let buffer = allocate(words)?;
        // SAFETY: freeing memory waits for queued work.
        unsafe { buffer.index(..).set_32_async(0, &self.launcher.compute_stream)? };
        Ok(buffer)
    }

    /// Waits for the feeder, and for both streams.
    pub fn synchronize(&self) -> CudaResult<()> {
        self.feeder.wait();
        self.launcher.compute_stream.synchronize()?;
        self.launcher.copy_stream.synchronize()
    }
}

impl Launcher {
    /// # Safety
    /// The arguments and the grid must be what the kernel expects, and it must have been loaded for the features that
    /// they use. Memory that it reads or writes must not be touched until it has run.
    pub unsafe fn launch(&self, name: &str, grid: Grid, arguments: &[*mut c_void]) -> CudaResult<()> {
        let kernel = self.kernels.get(name).ok_or(CudaError::NotFound)?;
        let blocks = match grid {
            Grid::Exactly(threads) => threads / BLOCK_THREADS,
            Grid::Resident(threads) => {
                threads.div_ceil(BLOCK_THREADS).min(kernel.resident_blocks * self.multiprocessors)
            }
        };
        let stream = self.compute_stream.as_inner();
        let arguments = arguments.as_ptr().cast_mut();
        // SAFETY: guaranteed by the caller.
        check(unsafe {
            sys::cuLaunchKernel(kernel.function, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream, arguments, null_mut())
        })
    }
}

/// Waiting for it sleeps rather than spins, which leaves the core to the CPU tracer.
pub fn make_sleeping_event() -> CudaResult<Event> {
    Event::new(EventFlags::BLOCKING_SYNC | EventFlags::DISABLE_TIMING)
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
        let mut previous = null_mut();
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
