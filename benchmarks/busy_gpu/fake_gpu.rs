//! A tracer with a film that only takes time. What it returns is real data from the CPU, so that the host's work on it is
//! real too. Its post-processing takes no time, and while the host copies its film it counts as idle.

use super::BenchResult;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tandem_cpu_tracer::{CpuTracer, InstructionSet, Wave};
use tandem_intrinsics::Buffer;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_kernels::launch::RecordedVertex;
use tandem_kernels::math::mean;
use tandem_kernels::post::{FilmTiles, ImageRows, Pass};
use tandem_kernels::tonemap::ToneMapper;
use tandem_renderer::{Hardware, kernel_frame};
use tandem_tiles::{
    Film, HostMemory, HostScene, Job, JobResult, PostDevice, Readback, RecordedPaths, Recording, Slot, Snapshot,
    StopToken, ToneData, Tracer, TracerError,
};
use tandem_world::World;

const SPEED_UP: f64 = 100.0;
/// As on a card with 32 multiprocessors.
const BATCH_SIZE: u64 = 1 << 23;
const CALIBRATION_SIZE: [u32; 2] = [320, 176];
const CALIBRATION_SAMPLES: u32 = 32;

/// The time for which the GPU has worked.
#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<Duration>>);

impl Clock {
    pub fn reset(&self) {
        *self.0.lock().unwrap() = Duration::ZERO;
    }

    pub fn busy_time(&self) -> Duration {
        *self.0.lock().unwrap()
    }
}

pub struct FakeGpu {
    clock: Clock,
    /// Seconds per path.
    radiance_cost: f64,
    gbuffer_cost: f64,
    /// Stands for every tile and every image.
    tiles: Vec<TileSums>,
    /// By their number of samples.
    recordings: HashMap<usize, Arc<RecordedPaths>>,
    job: Option<(Job, Instant, Duration)>,
    tone_tables: HostMemory,
}

impl FakeGpu {
    pub fn calibrated(hardware: &Hardware, world: &mut World) -> BenchResult<Self> {
        let settings = world.settings.clone();
        let camera = world.view(CALIBRATION_SIZE).camera();
        let frame = kernel_frame(world, &settings, camera, 0);
        let [width, height] = CALIBRATION_SIZE;
        let frame = Frame { width, height, ..frame };
        let job = Job { samples: 0..CALIBRATION_SAMPLES, ..Job::new(&world.commit(), frame, &StopToken::default()) };
        let mut cpu = CpuTracer::new(hardware.threads, hardware.instructions)?;
        let mut tiles = Vec::new();
        let mut cost_of = |layer: Layer| {
            cpu.start(job.clone().with_layer(layer))?;
            let result = cpu.finish()?;
            tiles = result.tiles.iter().map(|(_, sums)| **sums).collect();
            let paths = f64::from(CALIBRATION_SAMPLES * width * height);
            BenchResult::Ok(result.time.as_secs_f64() / paths / SPEED_UP)
        };
        let gbuffer_cost = cost_of(Layer::GBuffer)?;
        let radiance_cost = cost_of(Layer::Radiance)?;
        Ok(Self {
            clock: Clock::default(),
            radiance_cost,
            gbuffer_cost,
            tiles,
            recordings: HashMap::new(),
            job: None,
            tone_tables: HostMemory::default(),
        })
    }

    pub fn clock(&self) -> Clock {
        self.clock.clone()
    }

    fn work_on(&self, job: &Job) -> Duration {
        let cost = if job.layer == Layer::GBuffer { self.gbuffer_cost } else { self.radiance_cost };
        let time = Duration::from_secs_f64(cost * (job.tiles.len() * TILE_PIXELS * job.samples.len()) as f64);
        *self.clock.0.lock().unwrap() += time;
        time
    }
}

/// What a GPU would record for the job.
fn record_on_cpu(job: &Job) -> RecordedPaths {
    let host = HostScene::with_resources(&job.snapshot, &job.resources);
    let paths = (job.samples.len() * job.tiles.len() * TILE_PIXELS) as u32;
    let mut recorded = RecordedPaths { paths, radiance: vec![[0.0; 3]; paths as usize], vertices: Vec::new(), rays: 0 };
    let mut wave = Wave::default();
    let tiles = job.samples.clone().flat_map(|sample| job.tiles.clone().map(move |tile| (sample, tile)));
    for (index, (sample, tile)) in tiles.enumerate() {
        wave.guiding_vertices.get_or_insert_default();
        InstructionSet::detect().render_tile(&mut wave, &host, &job.frame, tile, sample..sample + 1);
        let mut accumulators: [usize; TILE_PIXELS] = std::array::from_fn(|pixel| index * TILE_PIXELS + pixel);
        let mut sums = [0.0; TILE_PIXELS];
        for vertex in wave.guiding_vertices.take().unwrap_or_default() {
            let pixel = usize::from(vertex.pixel);
            let previous = accumulators[pixel];
            recorded.radiance[previous] = [vertex.sum_before_direct - sums[pixel]; 3];
            recorded.radiance.extend([[vertex.sum_after_direct - vertex.sum_before_direct; 3], [0.0; 3]]);
            sums[pixel] = vertex.sum_after_direct;
            accumulators[pixel] = recorded.radiance.len() - 1;
            let has_shadow_ray = vertex.has_shadow_ray.into();
            recorded.vertices.push(RecordedVertex {
                scatter: vertex.scatter,
                previous: previous as u32,
                has_shadow_ray,
                padding: 0,
            });
        }
        for pixel in 0..TILE_PIXELS {
            recorded.radiance[accumulators[pixel]] = [mean(wave.tile.sums[pixel]) - sums[pixel]; 3];
        }
    }
    recorded
}

struct Replay(Arc<RecordedPaths>);

impl Recording for Replay {
    fn fetch(self: Box<Self>) -> Result<RecordedPaths, TracerError> {
        Ok(RecordedPaths::clone(&self.0))
    }
}

impl Tracer for FakeGpu {
    fn name(&self) -> &str {
        "fake"
    }

    fn batch_size(&self) -> u64 {
        BATCH_SIZE
    }

    fn prepare(&mut self, _: &Arc<Snapshot>) -> Result<(), TracerError> {
        Ok(())
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        let time = self.work_on(&job);
        self.job = Some((job, Instant::now(), time));
        Ok(())
    }

    fn is_done(&mut self) -> bool {
        self.job.as_ref().is_none_or(|(_, started, time)| started.elapsed() >= *time)
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        let (job, started, time) = self.job.take().expect("each start has one finish");
        std::thread::sleep(time.saturating_sub(started.elapsed()));
        let planes = if job.uses_device_film { 0 } else { job.layer.planes() };
        let tiles = (planes * job.tiles.start..planes * job.tiles.end).zip(self.tiles.iter().cycle()).collect();
        Ok(JobResult { tiles, rays: 0, time })
    }

    fn record_paths(&mut self, job: &Job, _: u32) -> Result<Option<Box<dyn Recording>>, TracerError> {
        std::thread::sleep(self.work_on(job));
        let recorded = self.recordings.entry(job.samples.len()).or_insert_with(|| Arc::new(record_on_cpu(job)));
        Ok(Some(Box::new(Replay(recorded.clone()))))
    }

    fn free_memory(&mut self) -> usize {
        usize::MAX
    }

    fn film(&mut self) -> Option<&mut dyn Film> {
        Some(self)
    }

    fn post_device(&mut self) -> Option<&mut dyn PostDevice> {
        Some(self)
    }
}

impl Film for FakeGpu {
    fn restart(&mut self, _: &Frame, _: Layer, _: bool) -> Result<(), TracerError> {
        Ok(())
    }

    fn add(&mut self, _: Layer, _: &[(u32, &TileSums)], _: Range<u32>) -> Result<(), TracerError> {
        Ok(())
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        Err(TracerError("only a window reads its film so".into()))
    }
}

/// Its addresses are never followed.
impl PostDevice for FakeGpu {
    fn image_buffer(&mut self, _: Slot, _: usize) -> Result<*mut f32, TracerError> {
        Ok(std::ptr::dangling_mut())
    }

    unsafe fn tiles(&mut self, _: Layer, samples: u32) -> Result<FilmTiles, TracerError> {
        Ok(FilmTiles {
            sums: std::ptr::dangling(),
            tiles_across: 0,
            tile_samples: Buffer::EMPTY,
            samples: samples as f32,
        })
    }

    unsafe fn tone(&mut self, tone: &ToneData) -> Result<ToneMapper, TracerError> {
        // SAFETY: the result is never read.
        let Ok(tone) = unsafe { tone.bind(&mut self.tone_tables) };
        Ok(tone)
    }

    unsafe fn run(&mut self, _: &Pass, _: ImageRows) -> Result<(), TracerError> {
        Ok(())
    }

    unsafe fn read_floats(&mut self, _: *const f32, to: &mut [f32]) -> Result<(), TracerError> {
        let floats = self.tiles.as_flattened().as_flattened();
        for chunk in to.chunks_mut(floats.len()) {
            chunk.copy_from_slice(&floats[..chunk.len()]);
        }
        Ok(())
    }

    unsafe fn write_floats(&mut self, _: &[f32], _: *mut f32) -> Result<(), TracerError> {
        Ok(())
    }

    fn read_back(&mut self, _: Slot, _: Vec<Range<usize>>) -> Result<Arc<dyn Readback>, TracerError> {
        Err(TracerError("an EXR file has no display pixels".into()))
    }
}
