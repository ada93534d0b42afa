//! A job as waves of whole tiles, and its result.

use crate::film::add_layers;
use crate::gpu::{Gpu, Mirrored, order};
use crate::resident::Placed;
use crate::{GpuTracer, TILE_FLOATS};
use cust::error::{CudaError, CudaResult};
use cust::event::{Event, EventFlags, EventStatus};
use cust::memory::{AsyncCopyDestination, CopyDestination};
use std::ops::Range;
use tandem_kernels::frame::{Layer, TILE_PIXELS, TileSums};
use tandem_kernels::launch::Wave;
use tandem_tiles::{Job, Traced};

/// Rays in a wave, for each multiprocessor. Windows resets a card whose kernel runs for two seconds.
const WAVE_RAYS: f64 = (1 << 19) as f64;

/// Where the job in hand leaves its result.
pub struct InHand {
    sums: Option<Mirrored<f32>>,
    /// Counts up for the tracer's whole life.
    rays: Mirrored<u64>,
    rays_reported: u64,
    /// On the last job for radiance.
    rays_per_path: Option<f64>,
    /// Those that are given back; and all its paths, if it is for radiance.
    tiles: Range<u32>,
    paths: Option<u64>,
    started: Event,
    finished: Event,
}

impl InHand {
    pub fn new() -> CudaResult<Self> {
        let mut rays = Mirrored::new(1)?;
        rays.device.copy_from(&[0])?;
        Ok(Self {
            sums: None,
            rays,
            rays_reported: 0,
            rays_per_path: None,
            tiles: 0..0,
            paths: None,
            started: Event::new(EventFlags::DEFAULT)?,
            // Waiting on this one sleeps rather than spins, which leaves the core to the CPU's tiles.
            finished: Event::new(EventFlags::BLOCKING_SYNC)?,
        })
    }

    /// Nothing may be queued.
    pub fn release(&mut self) {
        (self.sums, self.tiles) = (None, 0..0);
    }

    fn reserve(&mut self, gpu: &Gpu, job: &Job) -> CudaResult<()> {
        let tiles = job.tiles.len();
        if self.sums.as_ref().is_none_or(|sums| sums.host.len() < tiles * TILE_FLOATS) {
            gpu.drain()?;
            self.release();
            // With room to grow, since the splitter moves the borders a little on every frame.
            self.sums = Some(Mirrored::new((tiles + tiles / 4).min(job.frame.tile_count() as usize) * TILE_FLOATS)?);
        }
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.finished.query() != Ok(EventStatus::NotReady)
    }

    pub fn finish(&mut self) -> CudaResult<Traced<'_>> {
        self.finished.synchronize()?;
        let rays = self.rays.host[0] - std::mem::replace(&mut self.rays_reported, self.rays.host[0]);
        self.rays_per_path = self.paths.map(|paths| rays as f64 / paths as f64).or(self.rays_per_path);
        let sums = self.sums.iter().flat_map(|sums| sums.host.as_chunks().0.as_chunks().0);
        Ok(Traced { tiles: self.tiles.clone().zip(sums).collect(), rays, time: self.finished.elapsed(&self.started)? })
    }
}

impl GpuTracer {
    /// Each wave's sums are copied out while the next is traced. No kernel may be running.
    pub(crate) fn enqueue(&mut self, job: &Job, &Placed { scene, trees, .. }: &Placed) -> CudaResult<()> {
        let Self { gpu, waves, in_hand, film, needs, .. } = self;
        let (samples, tile_count) = (job.samples.len() as u32, job.tiles.len() as u32);
        let (tile_paths, paths) = (TILE_PIXELS as u32 * samples, TILE_PIXELS as u64 * u64::from(samples * tile_count));
        needs.paths = waves.bytes_for(tile_paths);
        if !job.is_for_own_film {
            needs.paths += job.tiles.len() * size_of::<TileSums>();
            in_hand.reserve(gpu, job)?;
        }
        let room = waves.reserve(gpu, tile_paths, paths)?;
        let rays_per_path = in_hand.rays_per_path.unwrap_or(f64::from(2 * job.frame.bounces + 1));
        let in_time = (WAVE_RAYS * f64::from(gpu.multiprocessors) / rays_per_path) as u32;
        let wave_tiles = tile_count.div_ceil(tile_count.div_ceil((room.min(in_time) / tile_paths).max(1)));

        in_hand.tiles = if job.is_for_own_film { 0..0 } else { job.tiles.clone() };
        in_hand.paths = (job.layer == Layer::Radiance).then_some(paths);
        in_hand.started.record(&gpu.tracing)?;
        for first_tile in job.tiles.clone().step_by(wave_tiles as usize) {
            let tiles = first_tile..job.tiles.end.min(first_tile + wave_tiles);
            let pixels = (tiles.len() * TILE_PIXELS) as u32;
            let wave = Wave {
                scene,
                trees,
                frame: job.frame,
                first_tile,
                first_sample: job.samples.start,
                pixels,
                paths: pixels * samples,
                light: waves.light(),
                rays: in_hand.rays.device.as_device_ptr().as_mut_ptr(),
            };
            let add = |sums, is_first| {
                // SAFETY: `light` has a layer for each sample, and `sums` is a place that has the tiles.
                unsafe { add_layers(gpu, wave.light as u64, samples, tiles.len(), sums, is_first) }
            };
            // SAFETY: there is room for the wave, and `upload` waits for the kernels before anything is changed.
            unsafe { waves.trace(gpu, &wave, job.layer)? };
            match (job.is_for_own_film, &film, &mut in_hand.sums) {
                (true, Some(film), _) => add(film.place_of(&tiles), job.samples.start == 0)?,
                (false, _, Some(Mirrored { device, host })) => {
                    let [start, end] = [tiles.start, tiles.end].map(|it| (it - job.tiles.start) as usize * TILE_FLOATS);
                    add(device.index(start..end).as_device_ptr().as_raw(), true)?;
                    order(&gpu.tracing, &gpu.copying)?;
                    // SAFETY: `finish` and `drain` wait before the pinned memory is read or freed.
                    unsafe { device.index(start..end).async_copy_to(&mut host[start..end], &gpu.copying)? };
                }
                _ => return Err(CudaError::InvalidValue),
            }
        }
        order(&gpu.copying, &gpu.tracing)?;
        // SAFETY: as for the sums.
        unsafe { in_hand.rays.device.async_copy_to(&mut in_hand.rays.host, &gpu.tracing)? };
        in_hand.finished.record(&gpu.tracing)
    }
}
