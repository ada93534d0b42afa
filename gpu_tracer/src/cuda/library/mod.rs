//! The CUDA driver, loaded at run time, so that the program also starts on a machine without one.

mod functions;

use cust::sys::CUresult;
use libloading::Library;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

pub const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// SAFETY: loading runs the driver's initialisers, as linking to it would.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY_NAME) }.ok());

thread_local! {
    static LAST_ERROR: Cell<u32> = const { Cell::new(0) };
}

pub fn is_installed() -> bool {
    functions::keep_linked();
    LIBRARY.is_some()
}

/// The code of this thread's latest call that failed. cust reports many codes as an unknown error.
pub fn last_error() -> u32 {
    LAST_ERROR.get()
}

/// The driver's own words for an error code.
pub fn describe(code: u32) -> &'static CStr {
    let mut text: *const c_char = std::ptr::null();
    // SAFETY: the signature is that of `cuda.h`. The driver's strings are static, and it is never unloaded.
    unsafe {
        if let Some(function) =
            find_function::<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>("cuGetErrorString")
        {
            function(code, &raw mut text);
        }
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    }
}

/// # Safety
/// `F` must be the type of the driver's function `name`.
unsafe fn find_function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: guaranteed by the caller. The library is never unloaded, so the pointer stays valid.
    unsafe { LIBRARY.as_ref()?.get::<F>(name) }.ok().map(|symbol| *symbol)
}

/// Returns the code unchanged.
pub fn record_result(code: u32) -> u32 {
    if code != CUresult::CUDA_SUCCESS as u32 && code != CUresult::CUDA_ERROR_NOT_READY as u32 {
        LAST_ERROR.set(code);
    }
    code
}
