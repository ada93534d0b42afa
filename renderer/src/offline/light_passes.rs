//! Splits a picture's light into passes that add up to it, with no help from the kernels.
//!
//! - A *light group* is a render of a snapshot in which all other lights are off. The picture is the sum of its groups.
//! - The *components* come from tracing the same samples again with fewer bounces. Random numbers are a pure function of
//!   the sample, so those paths are prefixes of the picture's, and the differences are exact.
//!
//! Each pass is post-processed like the picture. Denoising is not linear, so the results only divide up the picture's light.

use super::{OfflineRender, Outputs};
use crate::device::{DeviceScheduler, Target};
use crate::error::Error;
use crate::film::{AovBuffer, AovSet};
use crate::pipeline::{self, Pipeline, TracePasses};
use crate::post::{Oidn, PostSettings};
use rayon::prelude::*;
use std::mem;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::path::Aov;
use tandem_tiles::{Job, JobResourceData};
use tandem_world::LightGroupSnapshot;

/// Emitted, direct and indirect light.
pub const COMPONENTS: usize = 3;

/// One pass: an image with a film of its own, which borrows the picture's devices if it has to trace.
pub struct LightPass {
    pub render: OfflineRender,
    pub kind: PassKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PassKind {
    /// It has its own G-buffer, path guiding and photon maps.
    Group,
    /// It is post-processed with the picture's G-buffer.
    Emitted,
    /// Direct or indirect light. The same, but without the G-buffer's emission.
    Scattered,
}

/// The sums of one batch of samples.
struct Batch {
    total: AovBuffer,
    /// With components: the light after at most no bounce, and after at most one.
    prefixes: Vec<AovBuffer>,
}

pub fn bytes_per_pixel(passes: usize, settings: &PostSettings) -> usize {
    if passes == 0 {
        return 0;
    }
    let sums = 12 * settings.radiance_layer().planes() as usize;
    let gbuffer = if settings.needs_gbuffer() { 72 } else { 0 };
    let moments = if settings.needs_moments() { 80 } else { 0 };
    // Only one pass is post-processed at a time, and it is then dropped.
    passes * (2 * sums + gbuffer + moments) + pipeline::bytes_per_pixel(settings, AovSet::default()) / 2
}

/// `sums += factor * other`.
fn add_scaled(sums: &mut AovBuffer, other: &AovBuffer, factor: f32) {
    sums.sums_mut().par_iter_mut().zip(other.sums()).with_min_len(64).for_each(|(tile, other_tile)| {
        for (sum, other) in tile.as_flattened_mut().iter_mut().zip(other_tile.as_flattened()) {
            *sum += factor * other;
        }
    });
}

/// Traces radiance into a new buffer, in place of the pipeline's film. `None` if it is stopped first.
fn trace_aside(pipeline: &mut Pipeline, job: &Job, passes: TracePasses) -> Result<Option<AovBuffer>, Error> {
    let mut sums = AovBuffer::new(pipeline.host_context(), pipeline.layout().layer);
    sums.restart(&job.frame);
    mem::swap(&mut pipeline.host_film_mut().radiance, &mut sums);
    let traced = pipeline.trace(job, passes);
    mem::swap(&mut pipeline.host_film_mut().radiance, &mut sums);
    Ok(traced?.is_complete.then_some(sums))
}

impl Batch {
    /// `None` if it is stopped first.
    fn trace(
        pipeline: &mut Pipeline,
        job: &Job,
        passes: TracePasses,
        has_components: bool,
    ) -> Result<Option<Self>, Error> {
        let Some(total) = trace_aside(pipeline, job, passes)? else { return Ok(None) };
        let mut prefixes = Vec::new();
        if has_components {
            for bounces in [0, 1] {
                let frame = Frame { max_bounces: job.frame.max_bounces.min(bounces), glass_bounces: 0, ..job.frame };
                let short_job = Job { frame, ..job.clone() };
                let Some(sums) = trace_aside(pipeline, &short_job, TracePasses::default())? else { return Ok(None) };
                prefixes.push(sums);
            }
        }
        Ok(Some(Self { total, prefixes }))
    }

    fn add(&mut self, other: &Self) {
        add_scaled(&mut self.total, &other.total, 1.0);
        for (prefix, other_prefix) in self.prefixes.iter_mut().zip(&other.prefixes) {
            add_scaled(prefix, other_prefix, 1.0);
        }
    }

    /// Emitted, direct and indirect light, if it has them.
    fn into_components(self) -> Option<[AovBuffer; COMPONENTS]> {
        let [emitted, mut direct] = self.prefixes.try_into().ok()?;
        let mut indirect = self.total;
        add_scaled(&mut indirect, &direct, -1.0);
        add_scaled(&mut direct, &emitted, -1.0);
        Some([emitted, direct, indirect])
    }
}

impl OfflineRender {
    /// Replaces the passes with empty ones. This takes the picture's film, so it must come before that is restarted.
    pub(super) fn restart_light_passes(&mut self, frame: Frame) -> Result<(), Error> {
        let mut kinds = vec![PassKind::Group; self.compositing.light_groups.len()];
        if self.compositing.has_components {
            kinds.extend([PassKind::Emitted, PassKind::Scattered, PassKind::Scattered]);
        }
        let settings = PostSettings {
            is_transparent: false,
            auto_exposure: false,
            noise_threshold: None,
            ..self.post_settings.clone()
        };
        let outputs = Outputs { display: false, aovs: AovSet { radiance: true, ..AovSet::default() } };
        self.passes.light.clear();
        for kind in kinds {
            let mut render = Self::with_pipeline(self.pipeline.detach_film(None), frame);
            render.pipeline.photon_budget = self.pipeline.photon_budget;
            render.borrows_gbuffer = kind != PassKind::Group;
            render.configure(settings.clone(), outputs)?;
            self.passes.light.push(LightPass { render, kind });
        }
        Ok(())
    }

    /// Runs `work` on a light group's render, with the devices and with that group's version of `job`.
    pub(super) fn with_light_group<T>(
        &mut self,
        group: usize,
        job: &Job,
        work: impl FnOnce(&mut Pipeline, &Job) -> T,
    ) -> T {
        let (whole, groups) = &self.light_group_snapshots;
        assert!(whole.as_ptr() == Arc::as_ptr(&job.snapshot), "the light groups are of another commit");
        let LightGroupSnapshot { snapshot, has_sky } = &groups[group];
        // A background colour stands in for the sky.
        let frame = Frame { background: job.frame.background * f32::from(*has_sky), ..job.frame };
        let group_job = Job { snapshot: snapshot.clone(), frame, ..job.clone() };

        let pipeline = &mut self.passes.light[group].render.pipeline;
        let rays_before = pipeline.training_rays();
        mem::swap(&mut pipeline.scheduler, &mut self.pipeline.scheduler);
        let result = work(pipeline, &group_job);
        mem::swap(&mut pipeline.scheduler, &mut self.pipeline.scheduler);
        self.light_group_training_rays += pipeline.training_rays() - rays_before;
        result
    }

    /// Adds a job's samples to the picture and to every light pass, or else, if it is stopped, to none.
    pub(super) fn trace_with_light_passes(&mut self, job: &Job, passes: TracePasses) -> Result<bool, Error> {
        let samples = job.samples.len() as u32;
        let batch = if self.compositing.light_groups.is_empty() {
            Batch::trace(&mut self.pipeline, job, passes, self.compositing.has_components)?
        } else {
            self.trace_light_groups(job, passes)?
        };
        let Some(batch) = batch else { return Ok(false) };
        self.add_sums(&batch.total, samples);
        if let Some(components) = batch.into_components() {
            let first = self.compositing.light_groups.len();
            for (pass, sums) in self.passes.light[first..].iter_mut().zip(&components) {
                pass.render.add_sums(sums, samples);
            }
        }
        Ok(true)
    }

    /// Adds the job to each group's film, and returns the sum of the groups.
    fn trace_light_groups(&mut self, job: &Job, passes: TracePasses) -> Result<Option<Batch>, Error> {
        let no_devices = self.pipeline.scheduler.without_devices();
        let mut scheduler = mem::replace(&mut self.pipeline.scheduler, no_devices);
        let traced = self.trace_aovs(&mut scheduler, job, &passes);
        self.pipeline.scheduler = scheduler;
        traced?;

        let has_components = self.compositing.has_components;
        let mut sum: Option<Batch> = None;
        let mut group_totals = Vec::new();
        for group in 0..self.compositing.light_groups.len() {
            let batch = self.with_light_group(group, job, |pipeline, job| {
                let passes = TracePasses { gbuffer: pipeline.layout().has_gbuffer, ..TracePasses::default() };
                Batch::trace(pipeline, job, passes, has_components)
            });
            let Some(batch) = batch? else { return Ok(None) };
            group_totals.push(batch.total.clone());
            match &mut sum {
                Some(sum) => sum.add(&batch),
                None => sum = Some(batch),
            }
        }
        for (pass, total) in self.passes.light.iter_mut().zip(&group_totals) {
            pass.render.add_sums(total, job.samples.len() as u32);
        }
        Ok(sum)
    }

    /// Traces the picture's depth and G-buffer, but not its radiance.
    fn trace_aovs(&mut self, scheduler: &mut DeviceScheduler, job: &Job, passes: &TracePasses) -> Result<(), Error> {
        let resources = JobResourceData {
            tile_map: job.resources.tile_map.clone(),
            previous_pose: passes.previous_pose.clone(),
            ..JobResourceData::default()
        };
        let gbuffer_job = Job { layer: Layer::GBuffer, resources, ..job.clone() };
        if passes.depth {
            let depth_job = Job { layer: Layer::Depth, samples: 0..1, ..gbuffer_job.clone() };
            scheduler.render(&depth_job, Target::Host(self.pipeline.host_film_mut()))?;
        }
        if passes.gbuffer {
            scheduler.render(&gbuffer_job, Target::Host(self.pipeline.host_film_mut()))?;
        }
        Ok(())
    }

    /// Adds the tiles that `batch` has traced to the film.
    fn add_sums(&mut self, batch: &AovBuffer, samples: u32) {
        let tiles = Vec::from_iter((0..).zip(batch.sums()).filter(|&(index, _)| batch.samples[index as usize] > 0));
        self.pipeline.host_film_mut().radiance.add(&tiles, samples);
    }

    /// Gives the passes the picture's camera and count of samples, which their post-processing reads.
    pub(super) fn sync_light_passes(&mut self) {
        for LightPass { render, .. } in &mut self.passes.light {
            render.image.frame = self.image.frame;
            render.image.samples = self.image.samples;
            render.image.is_direct_noise_free = self.image.is_direct_noise_free;
        }
    }

    pub(super) fn light_passes(&mut self) -> impl Iterator<Item = &mut Self> {
        self.passes.light.iter_mut().map(|pass| &mut pass.render)
    }

    /// Post-processes the passes, which uses them up. They do not yet add up to the picture exactly.
    pub(super) fn post_process_light_passes(&mut self, denoiser: Option<&Oidn>) -> Result<Vec<Vec<[f32; 3]>>, Error> {
        self.sync_light_passes();
        let mut images = Vec::new();
        for LightPass { mut render, kind } in mem::take(&mut self.passes.light) {
            if render.borrows_gbuffer && render.pipeline.layout().has_gbuffer {
                let mut gbuffer = self.pipeline.host_film().gbuffer.clone();
                if kind == PassKind::Scattered {
                    for planes in gbuffer.sums_mut().chunks_mut(Layer::GBuffer.planes() as usize) {
                        planes[Aov::Emission as usize].fill([0.0; 3]);
                    }
                }
                render.pipeline.host_film_mut().gbuffer = gbuffer;
            }
            images.push(render.post_process(denoiser)?.radiance);
        }
        Ok(images)
    }
}

/// Scales each pixel of a set of passes so that they add up to the picture's, and none is negative unless that is.
pub fn normalize(passes: &mut [Vec<[f32; 3]>], picture: &[[f32; 3]]) {
    let mut passes = Vec::from_iter(passes.iter_mut().map(|pass| pass.as_flattened_mut()));
    for (index, &target) in picture.as_flattened().iter().enumerate() {
        let sum: f32 = passes.iter().map(|pass| pass[index].max(0.0)).sum();
        // A denoiser may put a trace of light where it leaves none in any pass.
        let even_share = (passes.len() as f32).recip();
        for pass in &mut passes {
            pass[index] = target * if sum > 0.0 { pass[index].max(0.0) / sum } else { even_share };
        }
    }
}
