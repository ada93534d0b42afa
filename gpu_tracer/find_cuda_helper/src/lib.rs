//! Stands in for the crate that finds a CUDA toolkit for cust and links to `libcuda`.

/// Links nothing: `gpu_tracer/src/driver/` defines the driver's functions.
pub fn include_cuda() {}
