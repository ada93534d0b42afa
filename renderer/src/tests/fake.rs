//! A fake tracer that fills each tile with a unique shade, and fails after a set number of calls.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_tiles::{Film, Job, JobResult, Readback, Snapshot, ToneData, Tracer, TracerError};

#[derive(Default)]
pub struct FakeTracer {
    /// Counts jobs and calls on its film.
    pub calls_before_failing: u32,
    pub rendered: Vec<(u32, TileSums)>,
    pub tiles: u32,
    /// With a film, the fake stands in for a GPU.
    pub film: Option<(Frame, Vec<f32>)>,
    /// A slow fake never reports its job as done.
    pub is_slow: bool,
}

impl FakeTracer {
    fn count_call(&mut self) -> Result<(), TracerError> {
        self.calls_before_failing = self.calls_before_failing.checked_sub(1).ok_or(TracerError("it broke".into()))?;
        Ok(())
    }

    fn sums(&mut self) -> &mut Vec<f32> {
        &mut self.film.as_mut().unwrap().1
    }

    fn accumulate(&mut self, tiles: impl IntoIterator<Item = (u32, f32)>, is_first: bool) {
        for (tile, new) in tiles {
            let sum = &mut self.sums()[tile as usize];
            *sum = if is_first { new } else { *sum + new };
        }
    }
}

/// Dim enough that the tiles still differ after tone mapping.
pub fn shade_of(tile: u32) -> f32 {
    (tile + 1) as f32 / 64.0
}

impl Tracer for FakeTracer {
    fn name(&self) -> &str {
        "fake"
    }

    fn batch_size(&self) -> u64 {
        1 << 20
    }

    fn prepare(&mut self, _: &Arc<Snapshot>) -> Result<(), TracerError> {
        Ok(())
    }

    /// A stopped job renders only its first tile.
    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        let tiles = job.tiles.take(if job.stop.is_requested() { 1 } else { usize::MAX });
        let sums: Vec<_> = tiles.map(|tile| (tile, shade_of(tile) * job.samples.len() as f32)).collect();
        self.tiles = sums.len() as u32;
        self.rendered = Vec::new();
        if job.uses_device_film {
            self.accumulate(sums, job.samples.start == 0);
        } else {
            self.rendered.extend(sums.into_iter().map(|(tile, sum)| (tile, [[sum; 3]; TILE_PIXELS])));
        }
        Ok(())
    }

    fn is_done(&mut self) -> bool {
        !self.is_slow
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        self.count_call()?;
        let time = Duration::from_millis(if self.is_slow { 1000 } else { 1 }) * self.tiles;
        Ok(JobResult { tiles: self.rendered.iter().map(|(tile, sums)| (*tile, sums)).collect(), rays: 1, time })
    }

    fn film(&mut self) -> Option<&mut dyn Film> {
        if self.film.is_some() { Some(self) } else { None }
    }
}

impl Film for FakeTracer {
    fn restart(&mut self, frame: &Frame, _: Layer, _: bool) -> Result<(), TracerError> {
        self.film = Some((*frame, vec![f32::NAN; frame.tile_count() as usize]));
        self.count_call()
    }

    fn add(&mut self, _: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        self.accumulate(tiles.iter().map(|&(tile, sums)| (tile, sums[0][0])), samples.start == 0);
        self.count_call()
    }

    fn tone_map(&mut self, tiles: Range<u32>, samples: u32, _: &ToneData) -> Result<Arc<dyn Readback>, TracerError> {
        self.count_call()?;
        let (frame, sums) = self.film.clone().unwrap();
        let pixels = |tile: u32| {
            let display_pixel = tone_mapped(sums[tile as usize] / samples as f32);
            let inside = (0..TILE_PIXELS as u32).filter_map(move |pixel_index| frame.pixel(tile, pixel_index));
            inside.map(move |[x, y]| ((y * frame.width + x) as usize, display_pixel))
        };
        // The readback counts as a separate call, so it can fail separately.
        Ok(Arc::new(FakeReadback(self.count_call().ok().map(|()| tiles.flat_map(pixels).collect()))))
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        self.count_call()?;
        Ok(self.sums().iter().map(|&sum| [[sum; 3]; TILE_PIXELS]).collect())
    }
}

struct FakeReadback(Option<Vec<(usize, u32)>>);

impl Readback for FakeReadback {
    fn copy_to(&self, image: &mut [u32]) -> Result<(), TracerError> {
        for &(index, pixel) in self.0.as_ref().ok_or(TracerError("it broke".into()))? {
            image[index] = pixel;
        }
        Ok(())
    }
}

pub fn tone_mapped(grey: f32) -> u32 {
    ToneData::default().map_pixel([grey; 3], [0; 2])
}

pub fn failing_after(calls: u32) -> FakeTracer {
    FakeTracer { calls_before_failing: calls, ..FakeTracer::default() }
}
