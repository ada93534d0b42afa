//! The devices: choosing and opening them, and splitting jobs among them.

mod choice;
mod multi_device;
mod open;
mod scheduler;
pub mod stats;

pub use choice::DeviceChoice;
pub use multi_device::MultiDevice;
pub use open::{Committer, Devices, Hardware, HostContext, is_compiling_kernels};
pub use scheduler::{DeviceScheduler, MAX_BATCH_SAMPLES, Target};
