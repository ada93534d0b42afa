//! One kernel, compiled by the driver in a module of its own.

use super::ContextGuard;
use crate::error::{check, failed};
use cust::context::Context;
use cust::error::CudaResult;
use cust::sys::{self, CUjit_option};
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use tandem_intrinsics::ALL_FEATURES;
use tandem_kernels::launch::BLOCK_THREADS;
use tandem_tiles::TracerError;

/// The start of each kernel's text. No kernel calls a function, so each needs only the PTX's header besides.
const ENTRY: &str = "\n.visible .entry ";
const LOG_BYTES: usize = 2048;

pub struct Kernel {
    module: sys::CUmodule,
    pub function: sys::CUfunction,
    /// The features that it has code for.
    pub features: u32,
    /// How many of its blocks a multiprocessor holds at once.
    pub resident_blocks: u32,
    context: Arc<Context>,
}

// SAFETY: the handles belong to the context, not to a thread, and the driver's functions are thread-safe.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

/// The name and the text of each kernel.
pub fn entries(ptx: &str) -> impl Iterator<Item = (&str, &str)> {
    ptx.split(ENTRY).skip(1).filter_map(|text| Some((text.split_once('(')?.0, text)))
}

/// The PTX of a module with only this kernel, and only the code for these features.
fn source(ptx: &str, name: &str, features: u32) -> Option<CString> {
    let (header, _) = ptx.split_once(ENTRY)?;
    let (_, text) = entries(ptx).find(|&(other, _)| other == name)?;
    CString::new([header, ENTRY, &text.replace(ALL_FEATURES, &format!("{features};"))].concat()).ok()
}

impl Kernel {
    /// This takes up to several seconds, unless the driver has the result in its cache.
    pub fn compile(context: &Arc<Context>, ptx: &str, name: &str, features: u32) -> Result<Self, TracerError> {
        let (Some(source), Ok(symbol)) = (source(ptx, name, features), CString::new(name)) else {
            return Err(TracerError(format!("there is no kernel `{name}`")));
        };
        let _guard = ContextGuard::make_current(context);
        let mut kernel =
            Self { module: null_mut(), function: null_mut(), features, resident_blocks: 1, context: context.clone() };
        let mut log = [0; LOG_BYTES];
        kernel.load(&source, &symbol, &mut log).map_err(|error| {
            let TracerError(message) = failed("loading the kernels")(error);
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let lines = [&message[..]].into_iter().chain(log.lines().filter(|line| !line.is_empty()));
            TracerError(Vec::from_iter(lines).join(": "))
        })?;
        Ok(kernel)
    }

    fn load(&mut self, source: &CStr, symbol: &CStr, log: &mut [u8]) -> CudaResult<()> {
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

impl Drop for Kernel {
    fn drop(&mut self) {
        if !self.module.is_null() {
            let _guard = ContextGuard::make_current(&self.context);
            // SAFETY: the module is loaded, and a kernel is only dropped while none is running.
            unsafe { sys::cuModuleUnload(self.module) };
        }
    }
}
