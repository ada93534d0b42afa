//! Turns the driver's errors into messages.

use super::library;
use crate::driver::{Error, Result};
use cust::error::CudaError;
use cust::sys::CUresult;

/// The name of a driver error that the user can put right, and how.
fn advice(code: u32) -> Option<&'static str> {
    Some(match code {
        34 => "only a stub of the driver was found; take CUDA's `stubs` folder out of LD_LIBRARY_PATH",
        46 => "the GPU is busy or unavailable; another program may have it in exclusive mode, which `nvidia-smi` shows",
        221 => {
            "the driver's PTX compiler was not found; reinstall the driver, or give the container its `compute` capability"
        }
        222 => "the driver is too old for these kernels; update it",
        702 => "the system's watchdog stopped a kernel; use a GPU that drives no display, or fewer samples per frame",
        802 => "the system is not ready; on a machine with NVSwitch, start the `nvidia-fabricmanager` service",
        803 => {
            "the driver's library and its kernel module differ in version; restart the machine after a driver update"
        }
        804 => {
            "this GPU does not support the forward compatibility package; remove `cuda-compat`, or update the driver"
        }
        _ => return None,
    })
}

fn from_code(code: u32) -> Error {
    match advice(code) {
        _ if code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 => Error::OutOfMemory,
        Some(advice) => Error::Other(format!("{advice} (CUDA error {code})")),
        None => Error::Other(library::describe(code).to_string_lossy().into()),
    }
}

/// Convert it on the thread that got it, since the code of an unknown error is kept for each thread.
impl From<CudaError> for Error {
    fn from(error: CudaError) -> Self {
        from_code(if error == CudaError::UnknownError { library::last_error() } else { error as u32 })
    }
}

/// For the calls that cust does not wrap well enough.
pub fn check(result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(from_code(library::last_error())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_cust_does_not_know_keeps_its_code_and_gets_a_remedy() {
        for (code, remedy) in
            [(46, "nvidia-smi"), (221, "reinstall"), (802, "start"), (803, "restart"), (804, "update")]
        {
            library::record_result(code);
            let message = Error::from(CudaError::UnknownError).to_string();
            assert!(message.contains(remedy) && message.ends_with(&format!("(CUDA error {code})")), "{message}");
        }
    }
}
