//! An open GPU: its driver, its kernels, and the threads and buffers that feed it.

mod compiler;
mod feeder;
mod uploader;

pub use compiler::{GENERAL, is_compiling};
pub use uploader::Uploader;

use crate::driver::{Driver, Error, Grid, Result, Stream, failed};
use crate::{GpuInfo, Tuning};
use compiler::{Compiler, Kernels};
use feeder::Feeder;
use std::ffi::c_void;
use std::sync::Arc;
use tandem_tiles::{GpuApi, TracerError};

pub struct Gpu {
    pub feeder: Feeder,
    pub uploader: Uploader,
    compiler: Compiler,
    pub launcher: Launcher,
    pub multiprocessors: u32,
    pub max_wave_paths: u32,
}

/// Each launch ends with a few slow rays on an idle GPU, so larger waves are faster. On Vulkan, several launches must
/// together stay within the time that the system's watchdog allows.
fn wave_paths_per_multiprocessor(api: GpuApi) -> u32 {
    match api {
        GpuApi::Cuda => 1 << 16,
        GpuApi::Vulkan => 1 << 14,
    }
}

/// What it takes to queue work, on any thread.
#[derive(Clone)]
pub struct Launcher {
    pub driver: Arc<dyn Driver>,
    kernels: Kernels,
}

/// Builds the array of argument addresses for a launch.
macro_rules! arguments {
    ($($value:expr),*) => { &[$(std::ptr::from_ref(&$value).cast_mut().cast()),*] };
}
pub(crate) use arguments;

impl Gpu {
    pub fn open(info: &GpuInfo, ptx: &'static str, tuning: Tuning) -> Result<Self, TracerError> {
        info.description.clone()?;
        let driver = (info.open)(&tuning).map_err(failed("opening the GPU"))?;
        Ok(Self {
            feeder: Feeder::default(),
            uploader: Uploader::new(&driver),
            compiler: Compiler::new(ptx, tuning.specialisation, &driver),
            launcher: Launcher { driver, kernels: Kernels::new() },
            multiprocessors: info.multiprocessors,
            max_wave_paths: info.multiprocessors * wave_paths_per_multiprocessor(info.id.api),
        })
    }

    pub fn driver(&self) -> &dyn Driver {
        &*self.launcher.driver
    }

    /// As [`Compiler::request`].
    pub fn request_kernels(&mut self, names: &[&'static str], features: u32) -> bool {
        self.compiler.request(&self.launcher.kernels, names, features)
    }

    /// As [`Compiler::load`].
    pub fn load_kernels(&mut self, names: &[&'static str], features: u32) -> Result<(), TracerError> {
        self.compiler.load(&mut self.launcher.kernels, names, features).map_err(failed("loading the kernels"))
    }

    pub fn post_kernels(&self) -> Vec<&'static str> {
        self.compiler.post_kernels().to_vec()
    }

    /// Waits for the feeder, and for both streams.
    pub fn synchronize(&self) -> Result<()> {
        self.feeder.wait();
        self.driver().synchronize(Stream::Compute)?;
        self.driver().synchronize(Stream::Copy)
    }
}

impl Launcher {
    /// # Safety
    /// As for [`Kernel::launch`](crate::driver::Kernel::launch).
    pub unsafe fn launch(&self, name: &str, grid: Grid, arguments: &[*mut c_void]) -> Result<()> {
        let loaded = self.kernels.get(name).ok_or_else(|| Error::Other(format!("`{name}` is not loaded")))?;
        // SAFETY: guaranteed by the caller.
        unsafe { loaded.kernel.launch(grid, arguments) }
    }
}
