//! Records guided vertices, for the host to train path guiding on.

use crate::launch::{RecordedVertex, VertexRecorder, Wave};
use crate::path::GuidingRecord;
use tandem_intrinsics::simt::{increment, store};

impl VertexRecorder {
    /// Appends the vertex if recording is on and it is guided. Returns the first of its two accumulators.
    ///
    /// # Safety
    /// The buffer must have room for the vertex.
    #[inline(always)]
    pub(super) unsafe fn record(
        &self,
        wave: &Wave,
        scatter: GuidingRecord,
        previous: u32,
        has_shadow_ray: bool,
    ) -> Option<u32> {
        let is_guided = scatter.reflected_throughput > 0.0;
        if self.count.is_null() || !is_guided {
            return None;
        }
        let vertex = RecordedVertex { scatter, previous, has_shadow_ray: has_shadow_ray.into(), padding: 0 };
        // SAFETY: guaranteed by the caller. The counter gives each thread a record of its own.
        unsafe {
            let index = increment(self.count);
            let chunks: [[u32; 4]; 4] = bytemuck::cast(vertex);
            for (offset, chunk) in chunks.into_iter().enumerate() {
                store(self.vertices.add(index as usize).cast::<[u32; 4]>().add(offset), chunk);
            }
            Some(RecordedVertex::first_accumulator(wave.paths, index))
        }
    }
}
