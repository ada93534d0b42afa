//! Runs the tracers on lightmap texels instead of pixels, and on the views of reflection probes.

use crate::device::stats::DeviceStats;
use crate::device::{Devices, HostContext};
use crate::error::Error;
use crate::film::AovBuffer;
use crate::pipeline::{FilmLayout, FilmLocation, Pipeline, TracePasses};
use crate::post::HistoryPolicy;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_kernels::path::Aov;
use tandem_tiles::{Job, JobResourceData, Snapshot, StopToken, TexelData};

/// The devices, film and guiding field of one lightmap bake.
pub struct BakeSession {
    pipeline: Pipeline,
    snapshot: Arc<Snapshot>,
    layout: FilmLayout,
}

/// The means of some samples of a camera's pixels, row-major from the top left.
pub struct ProbeView {
    pub radiance: Vec<[f32; 3]>,
    pub albedo: Vec<[f32; 3]>,
    pub normal: Vec<[f32; 3]>,
}

/// A frame that is one tile wide and tall enough for all the texels.
fn texel_frame(texels: &TexelData, frame: &Frame) -> Frame {
    let height = TILE_SIZE * texels.count().div_ceil(TILE_PIXELS) as u32;
    Frame { width: TILE_SIZE, height, effects: frame.effects | Frame::TEXELS, ..*frame }
}

impl BakeSession {
    /// `layer` must be split or directional radiance.
    pub fn new(devices: Devices, snapshot: &Arc<Snapshot>, layer: Layer) -> Result<Self, Error> {
        let mut pipeline = Pipeline::new(devices);
        pipeline.scheduler.prepare(snapshot)?;
        let layout = FilmLayout { layer, has_gbuffer: false, has_depth: false, location: FilmLocation::Host };
        Ok(Self { pipeline, snapshot: snapshot.clone(), layout })
    }

    pub fn host_context(&self) -> &HostContext {
        self.pipeline.host_context()
    }

    /// Goes on with a variant of the scene. The guiding field is kept.
    pub fn set_snapshot(&mut self, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        self.snapshot = snapshot;
        self.pipeline.scheduler.prepare(&self.snapshot)
    }

    /// Trains path guiding, if `expected_samples` is enough to repay the cost.
    pub fn train_guiding(&mut self, frame: &Frame, texels: &TexelData, expected_samples: u32, stop: &StopToken) {
        self.pipeline.plan_guiding(&self.snapshot, &texel_frame(texels, frame), texels, expected_samples);
        self.pipeline.train_guiding(&self.snapshot, || stop.is_requested());
    }

    /// Renders `samples` of `tiles`, which must not be empty. Returns the sums of these samples alone, per tile and
    /// plane, or `None` if stopped. The entries of other tiles are meaningless.
    pub fn render(
        &mut self,
        frame: &Frame,
        texels: &TexelData,
        tiles: &[u32],
        samples: Range<u32>,
        stop: &StopToken,
    ) -> Result<Option<&[TileSums]>, Error> {
        let resources =
            JobResourceData { texels: texels.clone(), tile_map: tiles.into(), ..JobResourceData::default() };
        let job = Job {
            resources,
            samples,
            tiles: 0..tiles.len() as u32,
            ..Job::new(&self.snapshot, texel_frame(texels, frame), stop)
        };
        self.pipeline.restart_film(&job.frame, self.layout, HistoryPolicy::Discard)?;
        let traced = self.pipeline.trace(&job, TracePasses::default())?;
        Ok(traced.is_complete.then(|| self.pipeline.host_film().radiance.sums()))
    }

    /// Renders `samples` of a frame with a camera. `None` if stopped.
    pub fn render_view(
        &mut self,
        frame: &Frame,
        samples: Range<u32>,
        stop: &StopToken,
    ) -> Result<Option<ProbeView>, Error> {
        let job = Job { samples, ..Job::new(&self.snapshot, *frame, stop) };
        let layout = FilmLayout { layer: Layer::Radiance, has_gbuffer: true, ..self.layout };
        self.pipeline.restart_film(frame, layout, HistoryPolicy::Discard)?;
        let traced = self.pipeline.trace(&job, TracePasses { gbuffer: true, ..TracePasses::default() })?;
        let film = self.pipeline.host_film();
        let resolve = |buffer: &AovBuffer, plane: usize| {
            let mut image = vec![[0.0; 3]; frame.pixel_count()];
            buffer.resolve(job.tiles.clone(), plane, &mut image, |mean| mean);
            image
        };
        Ok(traced.is_complete.then(|| ProbeView {
            radiance: resolve(&film.radiance, 0),
            albedo: resolve(&film.gbuffer, Aov::Albedo as usize),
            normal: resolve(&film.gbuffer, Aov::Normal as usize),
        }))
    }

    pub fn device_stats(&self) -> &[DeviceStats] {
        self.pipeline.scheduler.device_stats()
    }

    /// Rays traced for path guiding and photon maps. They are not in any device's stats.
    pub fn training_rays(&self) -> u64 {
        self.pipeline.training_rays()
    }
}
