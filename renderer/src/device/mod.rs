//! The devices: choosing and opening them, and splitting jobs among them.

mod choice;
mod gpus;
mod multi_device;
mod open;
mod scheduler;
pub mod stats;
mod verified;

pub use choice::{DeviceChoice, GpuSelector};
pub use multi_device::MultiDevice;
pub use open::{Committer, Devices, Hardware, HostContext};
pub use scheduler::{DeviceScheduler, MAX_BATCH_SAMPLES, Target};
pub use tandem_gpu_tracer::is_compiling as is_compiling_kernels;
