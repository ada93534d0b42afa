//! A fake tracer that fills each tile with a unique shade, and fails after a set number of calls.

use crate::film::HostFilm;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_kernels::post::{FilmTiles, ImageRows, Pass};
use tandem_kernels::tonemap::ToneMapper;
use tandem_tiles::{
    Film, Job, JobResult, PostDevice, Readback, Slot, Snapshot, StopToken, ToneData, Tracer, TracerError,
};

#[derive(Default)]
pub struct FakeTracer {
    /// Counts jobs and calls on its film.
    pub calls_before_failing: u32,
    pub rendered: Vec<(u32, TileSums)>,
    pub tiles: u32,
    /// With a film, the fake stands in for a GPU.
    pub film: Option<HostFilm>,
    /// A slow fake never reports its job as done.
    pub is_slow: bool,
    /// How often it answers that it is still warming up. It must get no job meanwhile.
    pub cold_calls: u32,
    /// Each job sends its stop token here, and then waits until the other channel is closed.
    pub gate: Option<(Sender<StopToken>, Receiver<()>)>,
}

impl FakeTracer {
    fn count_call(&mut self) -> Result<(), TracerError> {
        self.calls_before_failing = self.calls_before_failing.checked_sub(1).ok_or(TracerError("it broke".into()))?;
        Ok(())
    }

    fn own_film(&mut self) -> &mut HostFilm {
        self.film.as_mut().unwrap()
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

    fn warm_up(&mut self, _: &Job) -> Result<bool, TracerError> {
        self.cold_calls = self.cold_calls.saturating_sub(1);
        Ok(self.warm_up_film(false))
    }

    fn warm_up_film(&mut self, _: bool) -> bool {
        self.cold_calls == 0
    }

    /// A stopped job renders only its first tile.
    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        assert_eq!(self.cold_calls, 0);
        if let Some((stops, release)) = &self.gate {
            let _ = stops.send(job.stop.clone());
            let _ = release.recv();
        }
        let tiles = job.tiles.take(if job.stop.is_requested() { 1 } else { usize::MAX });
        let sums = |tile| [[shade_of(tile) * job.samples.len() as f32; 3]; TILE_PIXELS];
        self.rendered = tiles.map(|tile| (tile, sums(tile))).collect();
        self.tiles = self.rendered.len() as u32;
        if job.uses_device_film {
            let rendered = std::mem::take(&mut self.rendered);
            let tiles = Vec::from_iter(rendered.iter().map(|(tile, sums)| (*tile, sums)));
            self.own_film().add(job.layer, &tiles, job.samples)?;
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

    fn free_memory(&mut self) -> usize {
        if self.film.is_some() { usize::MAX } else { 0 }
    }

    fn film(&mut self) -> Option<&mut dyn Film> {
        if self.film.is_some() { Some(self) } else { None }
    }

    fn post_device(&mut self) -> Option<&mut dyn PostDevice> {
        Some(self)
    }
}

impl Film for FakeTracer {
    fn restart(&mut self, frame: &Frame, layer: Layer, has_gbuffer: bool) -> Result<(), TracerError> {
        self.count_call()?;
        self.own_film().restart(frame, layer, has_gbuffer)
    }

    fn add(&mut self, layer: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        self.count_call()?;
        self.own_film().add(layer, tiles, samples)
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        self.count_call()?;
        self.own_film().read()
    }
}

impl PostDevice for FakeTracer {
    fn image_buffer(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError> {
        self.own_film().image_buffer(slot, floats)
    }

    unsafe fn tiles(&mut self, layer: Layer, samples: u32) -> Result<FilmTiles, TracerError> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.own_film().tiles(layer, samples) }
    }

    unsafe fn tone(&mut self, tone: &ToneData) -> Result<ToneMapper, TracerError> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.own_film().tone(tone) }
    }

    unsafe fn run(&mut self, pass: &Pass, output: ImageRows) -> Result<(), TracerError> {
        self.count_call()?;
        // SAFETY: guaranteed by the caller.
        unsafe { self.own_film().run(pass, output) }
    }

    unsafe fn read_floats(&mut self, from: *const f32, to: &mut [f32]) -> Result<(), TracerError> {
        self.count_call()?;
        // SAFETY: guaranteed by the caller.
        unsafe { self.own_film().read_floats(from, to) }
    }

    unsafe fn write_floats(&mut self, from: &[f32], to: *mut f32) -> Result<(), TracerError> {
        self.count_call()?;
        // SAFETY: guaranteed by the caller.
        unsafe { self.own_film().write_floats(from, to) }
    }

    /// Fails only once the pixels are asked for, as an asynchronous copy would.
    fn read_back(&mut self, slot: Slot, pixels: Vec<Range<usize>>) -> Result<Arc<dyn Readback>, TracerError> {
        match self.count_call() {
            Ok(()) => self.own_film().read_back(slot, pixels),
            Err(_) => Ok(Arc::new(FailedReadback)),
        }
    }
}

struct FailedReadback;

impl Readback for FailedReadback {
    fn copy_to(&self, _: &mut [u32]) -> Result<(), TracerError> {
        Err(TracerError("it broke".into()))
    }
}

pub fn tone_mapped(grey: f32) -> u32 {
    ToneData::default().map_pixel([grey; 3], [0; 2])
}

pub fn failing_after(calls: u32) -> FakeTracer {
    FakeTracer { calls_before_failing: calls, ..FakeTracer::default() }
}
