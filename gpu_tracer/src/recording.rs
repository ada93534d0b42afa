//! Traces the training pass of path guiding, and hands its vertices to the host.

use crate::GpuTracer;
use crate::buffer::{DeviceBuffer, DeviceSlice};
use crate::driver::{Driver, Result, Stream, failed};
use crate::plan::WavePlan;
use crate::resident::DeviceScene;
use crate::submission::WaveRunner;
use bytemuck::{Pod, cast_slice_mut, zeroed_vec};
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
    words: DeviceBuffer<u32>,
    capacity: usize,
    driver: Arc<dyn Driver>,
}

impl RecordingBuffer {
    const VERTICES_PER_PATH: usize = VertexRecorder::BOUNCES as usize;
    const ACCUMULATORS_PER_PATH: usize = 1 + 2 * Self::VERTICES_PER_PATH;
    const WORDS_PER_PATH: usize = Self::VERTICES_PER_PATH * VERTEX_WORDS + 3 * Self::ACCUMULATORS_PER_PATH;

    fn new(driver: &Arc<dyn Driver>, capacity: usize) -> Result<Self> {
        let words = DeviceBuffer::uninitialised(&**driver, HEADER_WORDS + capacity * Self::WORDS_PER_PATH)?;
        Ok(Self { words, capacity, driver: driver.clone() })
    }

    fn words(&self, first: usize, len: usize) -> DeviceSlice<u32> {
        self.words.slice(first..first + len)
    }

    fn vertices(&self, count: usize) -> DeviceSlice<u32> {
        self.words(HEADER_WORDS, count * VERTEX_WORDS)
    }

    fn accumulators(&self, count: usize) -> DeviceSlice<u32> {
        self.words(HEADER_WORDS + self.capacity * Self::VERTICES_PER_PATH * VERTEX_WORDS, 3 * count)
    }

    /// Copies beside the kernels, which may be running another job by now.
    fn download<T: Pod>(&self, words: DeviceSlice<u32>) -> Result<Vec<T>> {
        let mut values = zeroed_vec(4 * words.len() / size_of::<T>());
        if !values.is_empty() {
            // SAFETY: the words are a part of this buffer.
            unsafe { words.read(&*self.driver, Stream::Copy, cast_slice_mut(&mut values))? };
        }
        Ok(values)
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
    ) -> Result<Option<Box<dyn Recording>>> {
        let pixels = job.tiles.len() * TILE_PIXELS;
        let wanted = pixels * job.samples.len();
        let memory = self.waves.reserve(&self.gpu, TILE_PIXELS as u32, wanted as u64)?;
        let wanted = wanted.min(memory.capacity as usize);
        self.recording_buffer.take_if(|buffer| Arc::strong_count(buffer) > 1 || buffer.capacity < wanted);
        let capacity = match &self.recording_buffer {
            Some(buffer) => buffer.capacity,
            None => self.gpu.driver().free_memory()? / MEMORY_DIVISOR / (4 * RecordingBuffer::WORDS_PER_PATH),
        };
        let step = pixels * sample_step as usize;
        let paths = wanted.min(capacity) / step * step;
        if paths == 0 {
            return Ok(None);
        }
        let launcher = &self.gpu.launcher;
        let driver = &*launcher.driver;
        let buffer = match &mut self.recording_buffer {
            Some(buffer) => buffer,
            empty => empty.insert(Arc::new(RecordingBuffer::new(&launcher.driver, paths)?)),
        };

        let header = buffer.words(0, HEADER_WORDS);
        let accumulators = buffer.accumulators(paths * RecordingBuffer::ACCUMULATORS_PER_PATH);
        let recorder = VertexRecorder { vertices: buffer.vertices(1).pointer(), count: buffer.words(2, 1).pointer() };
        // SAFETY: the buffer has room for the vertices and accumulators of so many paths, and the wave's memory for the
        // paths. Nothing is changed or freed until the stream has been waited for.
        unsafe {
            let wave = device_scene.wave(
                job,
                job.tiles.clone(),
                job.samples.start..job.samples.start + (paths / pixels) as u32,
                accumulators.pointer(),
                header.pointer(),
            );
            header.zero(driver)?;
            accumulators.zero(driver)?;
            let path_counts = self.job_output.path_counts();
            let mut runner =
                WaveRunner::new(launcher, memory.with_recorder(recorder), plan, path_counts, plan.is_long());
            runner.trace(&wave)?;
        }
        let mut counters = [0; HEADER_WORDS];
        // SAFETY: the buffer is alive.
        unsafe { header.read(driver, Stream::Compute, &mut counters)? };
        let [rays_low, rays_high, vertices, _] = counters;
        let rays = u64::from(rays_high) << 32 | u64::from(rays_low);
        Ok(Some(Box::new(GpuRecording { buffer: buffer.clone(), paths: paths as u32, vertices, rays })))
    }
}
