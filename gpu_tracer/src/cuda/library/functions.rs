//! Defines every driver function that cust names. Linking for Windows needs them all, used or not.
//!
//! Each symbol is a jump to a Rust function that forwards the call. It is written in assembly because Rust would export a
//! `#[no_mangle]` function, which would then take the driver's place for every other library in the process.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the driver decides the signatures")]

use super::{find_function, record_result};
use cust::sys::{self, *};
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

macro_rules! define_symbol {
    ($name:ident) => {
        cfg_select! {
            windows => { define_symbol!($name, "", [".globl"]); }
            target_vendor = "apple" => { define_symbol!($name, "_", [".globl", ".private_extern"]); }
            _ => { define_symbol!($name, "", [".weak", ".hidden"]); }
        }
    };
    ($name:ident, $prefix:literal, [$($directive:literal),+]) => {
        std::arch::global_asm!(
            $(concat!($directive, " ", $prefix, stringify!($name)),)+
            ".p2align 2",
            concat!($prefix, stringify!($name), ":"),
            #[cfg(target_arch = "x86_64")]
            "jmp {function}",
            #[cfg(not(target_arch = "x86_64"))]
            "b {function}",
            function = sym $name,
        );
    };
}

macro_rules! forward_to_driver {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            // This only checks the signature.
            const _: unsafe extern "C" fn($($type),*) -> CUresult = sys::$name;
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            // SAFETY: it has the signature of cust's binding, whose result is a 32-bit code.
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| unsafe { find_function(stringify!($name)) });
            let Some(function) = *FUNCTION else { return record_result(CUresult::CUDA_ERROR_NOT_FOUND as u32) };
            // SAFETY: the arguments are forwarded unchanged to the function that the caller meant to call.
            record_result(unsafe { function($($argument),*) })
        }
        define_symbol!($name);
    )*};
}

/// Some linkers look at an object file only if an earlier one needs it, and cust comes later. Calling this makes them.
#[inline(never)]
pub fn keep_linked() {
    std::hint::black_box(());
}

/// Never fails, because cust would panic while formatting an error.
unsafe extern "C" fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32 {
    // SAFETY: the caller passes a valid `text`, as the driver's function requires.
    unsafe { text.write(super::describe(code).as_ptr()) };
    CUresult::CUDA_SUCCESS as u32
}
define_symbol!(cuGetErrorString);

forward_to_driver! {
    cuArray3DCreate_v2(a: *mut CUarray, b: *const CUDA_ARRAY3D_DESCRIPTOR);
    cuArray3DGetDescriptor_v2(a: *mut CUDA_ARRAY3D_DESCRIPTOR, b: CUarray);
    cuArrayDestroy(a: CUarray);
    cuCtxCreate_v2(a: *mut CUcontext, b: u32, c: CUdevice);
    cuCtxDestroy_v2(a: CUcontext);
    cuCtxGetApiVersion(a: CUcontext, b: *mut u32);
    cuCtxGetCacheConfig(a: *mut CUfunc_cache);
    cuCtxGetCurrent(a: *mut CUcontext);
    cuCtxGetDevice(a: *mut CUdevice);
    cuCtxGetFlags(a: *mut u32);
    cuCtxGetLimit(a: *mut usize, b: CUlimit);
    cuCtxGetSharedMemConfig(a: *mut CUsharedconfig);
    cuCtxGetStreamPriorityRange(a: *mut i32, b: *mut i32);
    cuCtxPopCurrent_v2(a: *mut CUcontext);
    cuCtxPushCurrent_v2(a: CUcontext);
    cuCtxSetCacheConfig(a: CUfunc_cache);
    cuCtxSetCurrent(a: CUcontext);
    cuCtxSetLimit(a: CUlimit, b: usize);
    cuCtxSetSharedMemConfig(a: CUsharedconfig);
    cuCtxSynchronize();
    cuDestroyExternalMemory(a: CUexternalMemory);
    cuDeviceGet(a: *mut CUdevice, b: i32);
    cuDeviceGetAttribute(a: *mut i32, b: CUdevice_attribute, c: CUdevice);
    cuDeviceGetCount(a: *mut i32);
    cuDeviceGetName(a: *mut c_char, b: i32, c: CUdevice);
    cuDeviceGetUuid(a: *mut CUuuid, b: CUdevice);
    cuDevicePrimaryCtxRelease_v2(a: CUdevice);
    cuDevicePrimaryCtxReset_v2(a: CUdevice);
    cuDevicePrimaryCtxRetain(a: *mut CUcontext, b: CUdevice);
    cuDevicePrimaryCtxSetFlags_v2(a: CUdevice, b: u32);
    cuDeviceTotalMem_v2(a: *mut usize, b: CUdevice);
    cuDriverGetVersion(a: *mut i32);
    cuEventCreate(a: *mut CUevent, b: u32);
    cuEventDestroy_v2(a: CUevent);
    cuEventElapsedTime(a: *mut f32, b: CUevent, c: CUevent);
    cuEventQuery(a: CUevent);
    cuEventRecord(a: CUevent, b: CUstream);
    cuEventSynchronize(a: CUevent);
    cuExternalMemoryGetMappedBuffer(
        a: *mut CUdeviceptr, b: CUexternalMemory, c: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC
    );
    cuFuncGetAttribute(a: *mut i32, b: CUfunction_attribute, c: CUfunction);
    cuFuncSetCacheConfig(a: CUfunction, b: CUfunc_cache);
    cuFuncSetSharedMemConfig(a: CUfunction, b: CUsharedconfig);
    cuGraphAddKernelNode(
        a: *mut CUgraphNode, b: CUgraph, c: *const CUgraphNode, d: usize, e: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphCreate(a: *mut CUgraph, b: u32);
    cuGraphDebugDotPrint(a: CUgraph, b: *const c_char, c: u32);
    cuGraphDestroy(a: CUgraph);
    cuGraphGetEdges(a: CUgraph, b: *mut CUgraphNode, c: *mut CUgraphNode, d: *mut usize);
    cuGraphGetNodes(a: CUgraph, b: *mut CUgraphNode, c: *mut usize);
    cuGraphKernelNodeGetParams(a: CUgraphNode, b: *mut CUDA_KERNEL_NODE_PARAMS);
    cuGraphNodeGetType(a: CUgraphNode, b: *mut CUgraphNodeType);
    cuImportExternalMemory(a: *mut CUexternalMemory, b: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuInit(a: u32);
    cuLaunchHostFunc(a: CUstream, b: CUhostFn, c: *mut c_void);
    cuLaunchKernel(
        a: CUfunction, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, i: CUstream, j: *mut *mut c_void,
        k: *mut *mut c_void
    );
    cuLinkAddData_v2(
        a: CUlinkState, b: CUjitInputType, c: *mut c_void, d: usize, e: *const c_char, f: u32, g: *mut CUjit_option,
        h: *mut *mut c_void
    );
    cuLinkComplete(a: CUlinkState, b: *mut *mut c_void, c: *mut usize);
    cuLinkCreate_v2(a: u32, b: *mut CUjit_option, c: *mut *mut c_void, d: *mut CUlinkState);
    cuLinkDestroy(a: CUlinkState);
    cuMemAdvise(a: CUdeviceptr, b: usize, c: CUmem_advise, d: CUdevice);
    cuMemAllocAsync(a: *mut CUdeviceptr, b: usize, c: CUstream);
    cuMemAllocHost_v2(a: *mut *mut c_void, b: usize);
    cuMemAllocManaged(a: *mut CUdeviceptr, b: usize, c: u32);
    cuMemAlloc_v2(a: *mut CUdeviceptr, b: usize);
    cuMemFreeAsync(a: CUdeviceptr, b: CUstream);
    cuMemFreeHost(a: *mut c_void);
    cuMemFree_v2(a: CUdeviceptr);
    cuMemGetInfo_v2(a: *mut usize, b: *mut usize);
    cuMemPrefetchAsync(a: CUdeviceptr, b: usize, c: CUdevice, d: CUstream);
    cuMemcpy2D_v2(a: *const CUDA_MEMCPY2D);
    cuMemcpyAtoH_v2(a: *mut c_void, b: CUarray, c: usize, d: usize);
    cuMemcpyDtoDAsync_v2(a: CUdeviceptr, b: CUdeviceptr, c: usize, d: CUstream);
    cuMemcpyDtoD_v2(a: CUdeviceptr, b: CUdeviceptr, c: usize);
    cuMemcpyDtoHAsync_v2(a: *mut c_void, b: CUdeviceptr, c: usize, d: CUstream);
    cuMemcpyDtoH_v2(a: *mut c_void, b: CUdeviceptr, c: usize);
    cuMemcpyHtoA_v2(a: CUarray, b: usize, c: *const c_void, d: usize);
    cuMemcpyHtoDAsync_v2(a: CUdeviceptr, b: *const c_void, c: usize, d: CUstream);
    cuMemcpyHtoD_v2(a: CUdeviceptr, b: *const c_void, c: usize);
    cuMemsetD16Async(a: CUdeviceptr, b: u16, c: usize, d: CUstream);
    cuMemsetD16_v2(a: CUdeviceptr, b: u16, c: usize);
    cuMemsetD32Async(a: CUdeviceptr, b: u32, c: usize, d: CUstream);
    cuMemsetD32_v2(a: CUdeviceptr, b: u32, c: usize);
    cuMemsetD8Async(a: CUdeviceptr, b: u8, c: usize, d: CUstream);
    cuMemsetD8_v2(a: CUdeviceptr, b: u8, c: usize);
    cuModuleGetFunction(a: *mut CUfunction, b: CUmodule, c: *const c_char);
    cuModuleGetGlobal_v2(a: *mut CUdeviceptr, b: *mut usize, c: CUmodule, d: *const c_char);
    cuModuleLoad(a: *mut CUmodule, b: *const c_char);
    cuModuleLoadData(a: *mut CUmodule, b: *const c_void);
    cuModuleLoadDataEx(a: *mut CUmodule, b: *const c_void, c: u32, d: *mut CUjit_option, e: *mut *mut c_void);
    cuModuleUnload(a: CUmodule);
    cuOccupancyAvailableDynamicSMemPerBlock(a: *mut usize, b: CUfunction, c: i32, d: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(a: *mut i32, b: CUfunction, c: i32, d: usize);
    cuOccupancyMaxPotentialBlockSize(a: *mut i32, b: *mut i32, c: CUfunction, d: CUoccupancyB2DSize, e: usize, f: i32);
    cuStreamCreateWithPriority(a: *mut CUstream, b: u32, c: i32);
    cuStreamDestroy_v2(a: CUstream);
    cuStreamGetFlags(a: CUstream, b: *mut u32);
    cuStreamGetPriority(a: CUstream, b: *mut i32);
    cuStreamSynchronize(a: CUstream);
    cuStreamWaitEvent(a: CUstream, b: CUevent, c: u32);
    cuSurfObjectCreate(a: *mut CUsurfObject, b: *const CUDA_RESOURCE_DESC);
    cuSurfObjectDestroy(a: CUsurfObject);
    cuSurfObjectGetResourceDesc(a: *mut CUDA_RESOURCE_DESC, b: CUsurfObject);
    cuTexObjectCreate(
        a: *mut CUtexObject, b: *const CUDA_RESOURCE_DESC, c: *const CUDA_TEXTURE_DESC,
        d: *const CUDA_RESOURCE_VIEW_DESC
    );
    cuTexObjectDestroy(a: CUtexObject);
    cuTexObjectGetResourceDesc(a: *mut CUDA_RESOURCE_DESC, b: CUtexObject);
}
