//! Traces the training pass of path guiding, and hands its vertices to the host.

use crate::GpuTracer;
use crate::error::failed;
use crate::gpu::{ContextGuard, Launcher, allocate};
use crate::plan::WavePlan;
use crate::resident::DeviceScene;
use crate::submission::WaveRunner;
use bytemuck::{Pod, cast_slice_mut, zeroed_vec};
use cust::context::Context;
use cust::error::CudaResult;
use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer, DeviceSlice, mem_get_info};
use cust::stream::Stream;
use std::sync::Arc;
use tandem_kernels::frame::TILE_PIXELS;
use tandem_kernels::launch::{RecordedVertex, VertexRecorder};
use tandem_tiles::{Job, RecordedPaths, Recording, TracerError};

const VERTEX_WORDS: usize = size_of::<RecordedVertex>() / 4;
/// The ray counter's two words, and the vertex counter, padded to keep the vertices aligned.
const HEADER_WORDS: usize = 4;
/// The buffer takes at most `1 / MEMORY_DIVISOR` of the free memory.
const MEMORY_DIVISOR: usize = 4;

/// The counters, the vertices, and then the accumulators, for up to `capacity` paths.
pub struct RecordingBuffer {
    /// This and the stream are `None` only during `drop`.
    words: Option<DeviceBuffer<u32>>,
    copy_stream: Option<Arc<Stream>>,
    capacity: usize,
    context: Arc<Context>,
}

// SAFETY: its memory belongs to the GPU's context, not to a thread, and every use makes that context current.
unsafe impl Send for RecordingBuffer {}
// SAFETY: a shared buffer is only read.
unsafe impl Sync for RecordingBuffer {}

impl RecordingBuffer {
    const VERTICES_PER_PATH: usize = VertexRecorder::BOUNCES as usize;
    const ACCUMULATORS_PER_PATH: usize = 1 + 2 * Self::VERTICES_PER_PATH;
    const WORDS_PER_PATH: usize = Self::VERTICES_PER_PATH * VERTEX_WORDS + 3 * Self::ACCUMULATORS_PER_PATH;

    fn new(launcher: &Launcher, capacity: usize) -> CudaResult<Self> {
        let words = Some(allocate(HEADER_WORDS + capacity * Self::WORDS_PER_PATH)?);
        Ok(Self { words, capacity, copy_stream: Some(launcher.copy_stream.clone()), context: launcher.context.clone() })
    }

    fn words(&self, first: usize, len: usize) -> DeviceSlice<u32> {
        self.words.as_ref().expect("it is not being dropped").index(first..first + len)
    }

    fn vertices(&self, count: usize) -> DeviceSlice<u32> {
        self.words(HEADER_WORDS, count * VERTEX_WORDS)
    }

    fn accumulators(&self, count: usize) -> DeviceSlice<u32> {
        self.words(HEADER_WORDS + self.capacity * Self::VERTICES_PER_PATH * VERTEX_WORDS, 3 * count)
    }

    /// Copies beside the kernels, which may be running another job by now.
    fn download<T: Pod>(&self, words: DeviceSlice<u32>) -> CudaResult<Vec<T>> {
        let mut values = zeroed_vec(4 * words.len() / size_of::<T>());
        if let Some(stream) = &self.copy_stream
            && !values.is_empty()
        {
            // SAFETY: the copy is waited for at once, and nothing writes a buffer that is shared.
            unsafe { words.async_copy_to(cast_slice_mut::<T, u32>(&mut values), stream)? };
            stream.synchronize()?;
        }
        Ok(values)
    }
}

impl Drop for RecordingBuffer {
    fn drop(&mut self) {
        let _guard = ContextGuard::make_current(&self.context);
        self.words = None;
        self.copy_stream = None;
    }
}

struct GpuRecording {
    buffer: Arc<RecordingBuffer>,
    paths: u32,
    vertices: u32,
    rays: u64,
}

impl Recording for GpuRecording {
    fn fetch(self: Box<Self>) -> Result<RecordedPaths, TracerError> {
        let Self { buffer, paths, vertices, rays } = *self;
        let _guard = ContextGuard::make_current(&buffer.context);
        let accumulators = RecordedVertex::first_accumulator(paths, vertices) as usize;
        let radiance = buffer.download(buffer.accumulators(accumulators)).map_err(failed("training"))?;
        let vertices = buffer.download(buffer.vertices(vertices as usize)).map_err(failed("training"))?;
        Ok(RecordedPaths { paths, radiance, vertices, rays })
    }
}

impl GpuTracer {
    /// As [`tandem_tiles::Tracer::record_paths`]. The plan's kernels must be loaded, and the job's resources uploaded.
    pub(crate) fn record(
        &mut self,
        job: &Job,
        sample_step: u32,
        device_scene: &DeviceScene,
        plan: &WavePlan,
    ) -> CudaResult<Option<Box<dyn Recording>>> {
        let pixels = job.tiles.len() * TILE_PIXELS;
        let wanted = pixels * job.samples.len();
        let memory = self.waves.reserve(&self.gpu, TILE_PIXELS as u32, wanted as u64)?;
        let wanted = wanted.min(memory.capacity as usize);
        self.recording_buffer.take_if(|buffer| Arc::strong_count(buffer) > 1 || buffer.capacity < wanted);
        let capacity = match &self.recording_buffer {
            Some(buffer) => buffer.capacity,
            None => mem_get_info()?.0 / MEMORY_DIVISOR / (4 * RecordingBuffer::WORDS_PER_PATH),
        };
        let step = pixels * sample_step as usize;
        let paths = wanted.min(capacity) / step * step;
        if paths == 0 {
            return Ok(None);
        }
        let launcher = &self.gpu.launcher;
        let buffer = match &mut self.recording_buffer {
            Some(buffer) => buffer,
            empty => empty.insert(Arc::new(RecordingBuffer::new(launcher, paths)?)),
        };

        let mut header = buffer.words(0, HEADER_WORDS);
        let mut accumulators = buffer.accumulators(paths * RecordingBuffer::ACCUMULATORS_PER_PATH);
        let recorder = VertexRecorder {
            vertices: buffer.vertices(1).as_device_ptr().as_mut_ptr().cast(),
            count: buffer.words(2, 1).as_device_ptr().as_mut_ptr(),
        };
        // SAFETY: the buffer has room for the vertices and accumulators of so many paths, and the wave's memory for the
        // paths. Nothing is changed or freed until the stream has been waited for.
        unsafe {
            let wave = device_scene.wave(
                job,
                job.tiles.clone(),
                job.samples.start..job.samples.start + (paths / pixels) as u32,
                accumulators.as_device_ptr().as_mut_ptr().cast(),
                header.as_device_ptr().as_mut_ptr().cast(),
            );
            header.set_32_async(0, &launcher.compute_stream)?;
            accumulators.set_32_async(0, &launcher.compute_stream)?;
            let path_counts = self.job_output.path_counts();
            let mut runner =
                WaveRunner::new(launcher, memory.with_recorder(recorder), plan, path_counts, plan.is_long());
            runner.trace(&wave)?;
        }
        launcher.compute_stream.synchronize()?;
        let mut counters = [0; HEADER_WORDS];
        header.copy_to(&mut counters)?;
        let [rays_low, rays_high, vertices, _] = counters;
        let rays = u64::from(rays_high) << 32 | u64::from(rays_low);
        Ok(Some(Box::new(GpuRecording { buffer: buffer.clone(), paths: paths as u32, vertices, rays })))
    }
}
