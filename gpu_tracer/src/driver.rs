//! The CUDA driver, loaded at run time. cust links against the functions defined here, which forward each call, so the
//! program also starts on a machine without a driver.

use cust::sys::cudaError_enum::{CUDA_ERROR_NOT_FOUND, CUDA_SUCCESS};
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

pub const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// SAFETY: loading runs the driver's initialisers, as linking to it would.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY_NAME) }.ok());

pub fn is_installed() -> bool {
    LIBRARY.is_some()
}

/// # Safety
/// `F` must be the type of the driver's function `name`.
unsafe fn find_function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: guaranteed by the caller. The library is never unloaded, so the pointer stays valid.
    unsafe { LIBRARY.as_ref()?.get::<F>(name) }.ok().map(|symbol| *symbol)
}

/// A pointer or a handle.
type Ptr = *mut c_void;

macro_rules! forward_to_driver {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            // SAFETY: the list below has the signatures of `cuda.h`.
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| unsafe { find_function(stringify!($name)) });
            // SAFETY: the arguments are forwarded unchanged to the function that the caller meant to call.
            FUNCTION.map_or(CUDA_ERROR_NOT_FOUND as u32, |function| unsafe { function($($argument),*) })
        }
    )*};
}

forward_to_driver! {
    cuInit(flags: u32);
    cuDeviceGet(device: Ptr, ordinal: i32);
    cuDeviceGetAttribute(value: Ptr, attribute: u32, device: i32);
    cuDeviceGetCount(count: Ptr);
    cuDeviceGetName(name: Ptr, capacity: i32, device: i32);
    cuDeviceTotalMem_v2(bytes: Ptr, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuDevicePrimaryCtxRetain(context: Ptr, device: i32);
    cuCtxGetCurrent(context: Ptr);
    cuCtxSetCurrent(context: Ptr);
    cuEventCreate(event: Ptr, flags: u32);
    cuEventDestroy_v2(event: Ptr);
    cuEventElapsedTime(milliseconds: Ptr, start: Ptr, end: Ptr);
    cuEventQuery(event: Ptr);
    cuEventRecord(event: Ptr, stream: Ptr);
    cuEventSynchronize(event: Ptr);
    cuLaunchKernel(
        function: Ptr, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Ptr, arguments: Ptr, extra: Ptr
    );
    cuMemAlloc_v2(address: Ptr, bytes: usize);
    cuMemAllocHost_v2(address: Ptr, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemFreeHost(address: Ptr);
    cuMemGetInfo_v2(free: Ptr, total: Ptr);
    cuMemcpyDtoH_v2(to: Ptr, from: u64, bytes: usize);
    cuMemcpyDtoHAsync_v2(to: Ptr, from: u64, bytes: usize, stream: Ptr);
    cuMemcpyHtoD_v2(to: u64, from: Ptr, bytes: usize);
    cuMemcpyHtoDAsync_v2(to: u64, from: Ptr, bytes: usize, stream: Ptr);
    cuMemsetD32Async(to: u64, value: u32, words: usize, stream: Ptr);
    cuModuleGetFunction(function: Ptr, module: Ptr, name: Ptr);
    cuModuleLoadDataEx(module: Ptr, image: Ptr, count: u32, options: Ptr, values: Ptr);
    cuModuleUnload(module: Ptr);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Ptr, function: Ptr, threads: i32, shared_bytes: usize);
    cuStreamCreateWithPriority(stream: Ptr, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: Ptr);
    cuStreamSynchronize(stream: Ptr);
    cuStreamWaitEvent(stream: Ptr, event: Ptr, flags: u32);
}

/// Never fails, because cust would panic while formatting an error.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32 {
    // SAFETY: the signature is that of `cuda.h`, and the caller passes a valid `text`.
    unsafe {
        let function = find_function::<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>("cuGetErrorString");
        if function.is_none_or(|function| function(code, text) != CUDA_SUCCESS as u32) {
            *text = c"unknown error".as_ptr();
        }
    }
    CUDA_SUCCESS as u32
}
