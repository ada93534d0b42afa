//! A job as waves of whole tiles, and its result. A card that is short of memory takes a few samples at a time.

use crate::film::add_layers;
use crate::gpu::{Mirrored, order};
use crate::resident::Placed;
use crate::{GpuTracer, TILE_FLOATS};
use cust::error::{CudaError, CudaResult};
use cust::event::{Event, EventFlags, EventStatus};
use cust::memory::{AsyncCopyDestination, CopyDestination};
use std::ops::Range;
use tandem_kernels::frame::{TILE_PIXELS, TileSums};
use tandem_kernels::launch::Wave;
use tandem_tiles::{Job, Traced};

/// Rays in a wave if every path lasts, for each multiprocessor. Windows resets a card whose kernel runs for two seconds.
const WAVE_RAYS: u32 = 1 << 22;

/// Where the job in hand leaves its result.
pub struct InHand {
    sums: Option<Mirrored<f32>>,
    /// Counts up for the tracer's whole life.
    rays: Mirrored<u64>,
    rays_reported: u64,
    /// Those that are given back.
    tiles: Range<u32>,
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
            tiles: 0..0,
            started: Event::new(EventFlags::DEFAULT)?,
            // Waiting on this one sleeps rather than spins, which leaves the core to the CPU's tiles.
            finished: Event::new(EventFlags::BLOCKING_SYNC)?,
        })
    }

    /// Nothing may be queued.
    pub fn release(&mut self) {
        (self.sums, self.tiles) = (None, 0..0);
    }

    pub fn is_done(&self) -> bool {
        self.finished.query() != Ok(EventStatus::NotReady)
    }

    pub fn finish(&mut self) -> CudaResult<Traced<'_>> {
        self.finished.synchronize()?;
        let rays = self.rays.host[0] - std::mem::replace(&mut self.rays_reported, self.rays.host[0]);
        let sums = self.sums.iter().flat_map(|sums| sums.host.as_chunks().0.as_chunks().0);
        Ok(Traced { tiles: self.tiles.clone().zip(sums).collect(), rays, time: self.finished.elapsed(&self.started)? })
    }
}

impl GpuTracer {
    fn reserve_sums(&mut self, job: &Job) -> CudaResult<()> {
        // With room to grow, since the splitter moves the borders a little on every frame.
        let (planes, room) =
            (job.layer.planes() as usize, (job.tiles.len() * 5 / 4).min(job.frame.tile_count() as usize));
        let (tiles, room) = (planes * job.tiles.len(), planes * room);
        self.needs.job += room * size_of::<TileSums>();
        if self.in_hand.sums.as_ref().is_none_or(|sums| sums.host.len() < tiles * TILE_FLOATS) {
            self.gpu.drain()?;
            self.in_hand.release();
            self.make_room(room * size_of::<TileSums>())?;
            self.in_hand.sums = Some(Mirrored::new(room * TILE_FLOATS)?);
        }
        Ok(())
    }

    /// Each wave's sums are copied out while the next is traced. No kernel may be running.
    pub(crate) fn enqueue(&mut self, job: &Job, &Placed { scene, trees, features }: &Placed) -> CudaResult<()> {
        const TILE: u32 = TILE_PIXELS as u32;
        self.waves.suit(features);
        let planes = job.layer.planes();
        self.needs.job = self.waves.bytes_for(planes * TILE);
        if !job.is_for_own_film {
            self.reserve_sums(job)?;
        }
        let Self { gpu, waves, in_hand, film, .. } = self;
        let (samples, tile_count) = (job.samples.len() as u32, job.tiles.len() as u32);
        let room =
            waves.reserve(gpu, planes * TILE, u64::from(planes * TILE) * u64::from(samples * tile_count))? / planes;
        let layers = (room.min(WAVE_RAYS / (2 * job.frame.bounces + 1) * gpu.multiprocessors) / TILE).max(1);
        let wave_tiles = tile_count.div_ceil(tile_count.div_ceil((layers / samples).max(1)));

        in_hand.tiles = if job.is_for_own_film { 0..0 } else { planes * job.tiles.start..planes * job.tiles.end };
        in_hand.started.record(&gpu.tracing)?;
        for first_tile in job.tiles.clone().step_by(wave_tiles as usize) {
            let tiles = first_tile..job.tiles.end.min(first_tile + wave_tiles);
            let [start, end] =
                [tiles.start, tiles.end].map(|it| ((it - job.tiles.start) * planes) as usize * TILE_FLOATS);
            let (sums, opening_sample) = match (job.is_for_own_film, &film, &in_hand.sums) {
                (true, Some(film), _) => (film.place_of(job.layer, &tiles)?, 0),
                (false, _, Some(sums)) => (sums.device.index(start..end).as_device_ptr().as_raw(), job.samples.start),
                _ => return Err(CudaError::InvalidValue),
            };
            for first_sample in job.samples.clone().step_by(layers as usize) {
                let (pixels, count) = (tiles.len() as u32 * TILE, layers.min(job.samples.end - first_sample));
                let (light, rays) = (waves.light(), in_hand.rays.device.as_device_ptr().as_mut_ptr());
                let (frame, paths) = (job.frame, pixels * count);
                let wave = Wave { scene, trees, frame, first_tile, first_sample, pixels, paths, planes, light, rays };
                // SAFETY: there is room for the wave, and `upload` waits for the kernels before anything is changed.
                // `light` has a layer for each sample, and `sums` is a place that has the tiles.
                unsafe {
                    waves.trace(gpu, &wave, job.layer, features)?;
                    add_layers(
                        gpu,
                        light as u64,
                        count,
                        planes as usize * tiles.len(),
                        sums,
                        first_sample == opening_sample,
                    )?;
                }
            }
            if let (false, Some(Mirrored { device, host })) = (job.is_for_own_film, &mut in_hand.sums) {
                order(&gpu.tracing, &gpu.copying)?;
                // SAFETY: `finish` and `drain` wait before the pinned memory is read or freed.
                unsafe { device.index(start..end).async_copy_to(&mut host[start..end], &gpu.copying)? };
            }
        }
        order(&gpu.copying, &gpu.tracing)?;
        // SAFETY: as for the sums.
        unsafe { in_hand.rays.device.async_copy_to(&mut in_hand.rays.host, &gpu.tracing)? };
        in_hand.finished.record(&gpu.tracing)
    }
}
