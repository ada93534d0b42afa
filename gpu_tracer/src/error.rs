//! Turns the driver's errors into messages.

use crate::driver;
use cust::error::{CudaError, CudaResult};
use cust::sys::CUresult;
use tandem_tiles::TracerError;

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

fn describe(code: u32) -> String {
    match advice(code) {
        Some(advice) => format!("{advice} (CUDA error {code})"),
        None => driver::describe(code).to_string_lossy().into(),
    }
}

/// Call the result on the thread that got the error, since the code of an unknown error is kept for each thread.
pub fn failed(operation: &'static str) -> impl Fn(CudaError) -> TracerError {
    move |error| {
        let code = if error == CudaError::UnknownError { driver::last_error() } else { error as u32 };
        TracerError(format!("{operation} failed: {}", describe(code)))
    }
}

/// For the calls that cust does not wrap well enough.
pub fn check(result: CUresult) -> CudaResult<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(CudaError::OutOfMemory),
        _ => Err(CudaError::UnknownError),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_cust_does_not_know_keeps_its_code_and_gets_a_remedy() {
        for (code, remedy) in
            [(46, "nvidia-smi"), (221, "reinstall"), (802, "start"), (803, "restart"), (804, "update")]
        {
            driver::record_result(code);
            let TracerError(message) = failed("starting")(CudaError::UnknownError);
            assert!(message.contains(remedy) && message.ends_with(&format!("(CUDA error {code})")), "{message}");
        }
    }
}
