//! The paths that a device has traced to train path guiding.

use crate::TracerError;
use tandem_kernels::launch::RecordedVertex;

/// Paths that are still on their device. Any thread may fetch them, while the device runs other jobs.
pub trait Recording: Send {
    fn fetch(self: Box<Self>) -> Result<RecordedPaths, TracerError>;
}

#[derive(Clone)]
pub struct RecordedPaths {
    pub paths: u32,
    /// The accumulators: one for each path, by sample, tile and pixel, and then two for each vertex.
    pub radiance: Vec<[f32; 3]>,
    /// In no fixed order.
    pub vertices: Vec<RecordedVertex>,
    pub rays: u64,
}
