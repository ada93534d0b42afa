//! One kernel, compiled by the driver in a module of its own.

use super::context::Context;
use super::error::check;
use crate::driver::{Error, Grid, Kernel, Result, Stream};
use cust::sys::{self, CUjit_option};
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use tandem_intrinsics::ALL_FEATURES;
use tandem_kernels::launch::BLOCK_THREADS;

/// The start of each kernel's text. No kernel calls a function, so each needs only the PTX's header besides.
const ENTRY: &str = "\n.visible .entry ";
const LOG_BYTES: usize = 2048;

pub struct CudaKernel {
    module: sys::CUmodule,
    function: sys::CUfunction,
    /// How many of its blocks a multiprocessor holds at once.
    resident_blocks: u32,
    context: Arc<Context>,
}

// SAFETY: the handles belong to the context, not to a thread, and the driver's functions are thread-safe.
unsafe impl Send for CudaKernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaKernel {}

/// The PTX of a module with only this kernel, and only the code for these features.
fn source(ptx: &str, name: &str, features: u32) -> Option<CString> {
    let mut parts = ptx.split(ENTRY);
    let header = parts.next()?;
    let text = parts.find(|text| text.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')))?;
    CString::new([header, ENTRY, &text.replace(ALL_FEATURES, &format!("{features};"))].concat()).ok()
}

impl CudaKernel {
    pub fn compile(context: &Arc<Context>, ptx: &str, name: &str, features: u32) -> Result<Self> {
        let (Some(source), Ok(symbol)) = (source(ptx, name, features), CString::new(name)) else {
            return Err(Error::Other(format!("there is no kernel `{name}`")));
        };
        let _guard = context.make_current();
        let mut kernel =
            Self { module: null_mut(), function: null_mut(), resident_blocks: 1, context: context.clone() };
        let mut log = [0; LOG_BYTES];
        kernel.load(&source, &symbol, &mut log).map_err(|error| {
            let message = error.to_string();
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let lines = [&message[..]].into_iter().chain(log.lines().filter(|line| !line.is_empty()));
            Error::Other(Vec::from_iter(lines).join(": "))
        })?;
        Ok(kernel)
    }

    fn load(&mut self, source: &CStr, symbol: &CStr, log: &mut [u8]) -> Result<()> {
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
        let mut blocks = 0;
        // SAFETY: the strings end in a zero, each option has its value, and each result has a place.
        unsafe {
            check(sys::cuModuleLoadDataEx(
                &raw mut self.module,
                source.as_ptr().cast(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            ))?;
            check(sys::cuModuleGetFunction(&raw mut self.function, self.module, symbol.as_ptr()))?;
            check(sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &raw mut blocks,
                self.function,
                BLOCK_THREADS as i32,
                0,
            ))?;
        }
        self.resident_blocks = blocks.max(1) as u32;
        Ok(())
    }
}

impl Kernel for CudaKernel {
    unsafe fn launch(&self, grid: Grid, arguments: &[*mut c_void]) -> Result<()> {
        let blocks = match grid {
            Grid::Exactly(threads) => threads / BLOCK_THREADS,
            Grid::Resident(threads) => {
                threads.div_ceil(BLOCK_THREADS).min(self.resident_blocks * self.context.multiprocessors)
            }
        };
        let _guard = self.context.make_current();
        let stream = self.context.stream(Stream::Compute);
        let arguments = arguments.as_ptr().cast_mut();
        // SAFETY: guaranteed by the caller.
        check(unsafe {
            sys::cuLaunchKernel(self.function, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream, arguments, null_mut())
        })
    }
}

impl Drop for CudaKernel {
    fn drop(&mut self) {
        if !self.module.is_null() {
            let _guard = self.context.make_current();
            // SAFETY: the module is loaded, and a kernel is only dropped while none is running.
            unsafe { sys::cuModuleUnload(self.module) };
        }
    }
}
