//! Builds the [photon maps](tandem_kernels::photon_map) of an image, on the CPU.
//!
//! A [plan](Plan) decides where photons are aimed, and how many are worth tracing. The samples are divided into passes,
//! and each pass has a map of its own. Both depend only on the scene, the frame and the [`PhotonBudget`], so the image is
//! the same on any device and with any number of threads.

mod casters;
mod emitters;
mod importance;
mod map;
mod plan;

use crate::device::HostContext;
use casters::CasterCache;
use plan::Plan;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use tandem_kernels::frame::{Frame, Mode};
use tandem_kernels::material::Material;
use tandem_kernels::sampler::hash;
use tandem_tiles::{PhotonData, Snapshot, TexelData};

/// The photons that a disc of the first map overlaps.
const FIRST_NEIGHBOURS: f32 = 10.0;
/// That number falls as `pass^-SHRINK_EXPONENT`. At 1/3 the bias and the noise fall alike.
const SHRINK_EXPONENT: f32 = 1.0 / 3.0;
const FIRST_PASS_SAMPLES: u32 = 4;
const MIN_PHOTONS: f32 = 1024.0;
/// How many previews in a row may share a map.
const MAX_PREVIEW_AGE: u32 = 32;

/// How much time the photon maps may take.
#[derive(Clone, Copy, PartialEq)]
pub enum PhotonBudget {
    /// For a still image.
    Full,
    /// For a still view that must stay responsive: the maps are smaller, and a pass has at least this many samples.
    Responsive { max_photons: u32, min_pass_samples: u32 },
    /// For a scene that gets only a few samples, such as a frame of a game or a time slice of motion blur.
    Brief,
    /// Like `Brief`, but while only the camera moves, the last map is used again.
    Preview,
}

impl PhotonBudget {
    fn is_brief(self) -> bool {
        matches!(self, Self::Brief | Self::Preview)
    }

    /// The pass that `sample` belongs to, and the number of its photons. Passes double in length until their maps are
    /// full.
    fn pass(self, sample: u32, photons_per_sample: f32) -> (Range<u32>, u32) {
        let (max_photons, min_samples) = match self {
            Self::Full => (1 << 19, 8),
            Self::Responsive { max_photons, min_pass_samples } => (max_photons, min_pass_samples),
            Self::Brief | Self::Preview => (1 << 14, FIRST_PASS_SAMPLES),
        };
        let affordable_samples = if self.is_brief() { 0 } else { (max_photons as f32 / photons_per_sample) as u32 };
        let max_samples = 1 << affordable_samples.max(min_samples).clamp(1, 1 << 16).ilog2();
        let samples = (1 << sample.max(FIRST_PASS_SAMPLES).ilog2()).min(max_samples);
        let start = sample - sample % samples;
        let photons = photons_per_sample * if self.is_brief() { 1.0 } else { samples as f32 };
        (start..start + samples, (photons.max(MIN_PHOTONS) as u32).min(max_photons))
    }
}

/// What a plan was made for.
struct PlanKey {
    snapshot: Weak<Snapshot>,
    /// Without its seed.
    frame: Frame,
    budget: PhotonBudget,
}

struct PassMap {
    samples: Range<u32>,
    seed: u32,
    data: PhotonData,
    rays: u64,
}

impl PassMap {
    /// The map of the pass that `sample` is in.
    fn build(
        context: &HostContext,
        plan: &Plan,
        snapshot: &Arc<Snapshot>,
        frame: &Frame,
        budget: PhotonBudget,
        sample: u32,
    ) -> Self {
        let (samples, photons) = budget.pass(sample, plan.photons_per_path * frame.pixel_count() as f32);
        let passes_so_far = if budget.is_brief() { 1.0 } else { samples.end as f32 / samples.len() as f32 };
        let neighbours = FIRST_NEIGHBOURS * passes_so_far.powf(-SHRINK_EXPONENT);
        let mut rays = 0;
        let data = context.pool.install(|| {
            let deposits = plan.trace(context, snapshot, hash(frame.seed) ^ samples.start, photons, &mut rays);
            PhotonData { settings: plan.settings, ..map::build(&deposits, neighbours, plan.faint_irradiance) }
        });
        Self { samples, seed: frame.seed, data, rays }
    }
}

/// The latest plan and photon map.
#[derive(Default)]
pub struct Caustics {
    casters: CasterCache,
    key: Option<PlanKey>,
    /// `None` if the scene has no caustics for photons to carry.
    plan: Option<Arc<Plan>>,
    map: Option<PassMap>,
    /// Up to this sample, each pass's map is built in the background during the pass before. That is for a GPU's sake.
    pub builds_ahead_until: u32,
    /// That map's first sample and seed, and its thread.
    next_map: Option<([u32; 2], JoinHandle<PassMap>)>,
    preview_age: u32,
    rays: u64,
}

/// What a photon map is wanted for.
pub struct MapRequest<'a> {
    pub snapshot: &'a Arc<Snapshot>,
    pub frame: &'a Frame,
    /// A bake's texels, or empty.
    pub texels: &'a TexelData,
    pub budget: PhotonBudget,
}

impl MapRequest<'_> {
    fn may_have_caustics(&self) -> bool {
        let Self { snapshot, frame, .. } = self;
        frame.mode == Mode::Paths
            && !frame.has(Frame::NO_PHOTONS)
            && !snapshot.lights.all.is_empty()
            && snapshot.materials.iter().any(Material::may_cast_caustics)
    }
}

impl Caustics {
    /// Rays traced since creation.
    pub fn rays(&self) -> u64 {
        self.rays
    }

    /// Drops the map, but not the plan.
    pub fn forget_map(&mut self) {
        self.next_map = None;
        self.map = None;
    }

    /// The map that was used last, if it is of this snapshot.
    pub fn latest_map(&self, snapshot: &Arc<Snapshot>) -> Option<&PhotonData> {
        self.key.as_ref().filter(|key| key.snapshot.as_ptr() == Arc::as_ptr(snapshot))?;
        Some(&self.map.as_ref()?.data)
    }

    /// The photon map for `sample`, and the end of the samples that share it.
    pub fn map_for(&mut self, context: &HostContext, request: &MapRequest, sample: u32) -> (PhotonData, u32) {
        let MapRequest { snapshot, frame, budget, .. } = *request;
        // The jobs for a picture's emitted and direct light alternate with those for all of it, whose map must stay.
        if frame.max_bounces + frame.glass_bounces <= 1 {
            return (PhotonData::default(), u32::MAX);
        }
        if !request.may_have_caustics() {
            self.plan = None;
            self.forget_map();
            self.key = None;
            return (PhotonData::default(), u32::MAX);
        }
        let is_same_scene = self.key.as_ref().is_some_and(|key| key.snapshot.as_ptr() == Arc::as_ptr(snapshot));
        if budget == PhotonBudget::Preview && is_same_scene && self.preview_age < MAX_PREVIEW_AGE {
            self.preview_age += 1;
            return (self.latest_map(snapshot).cloned().unwrap_or_default(), u32::MAX);
        }
        self.preview_age = 0;

        let view = Frame { seed: 0, ..*frame };
        if !(is_same_scene && self.key.as_ref().is_some_and(|key| key.frame == view && key.budget == budget)) {
            self.plan =
                context.pool.install(|| Plan::new(context, request, &mut self.casters, &mut self.rays)).map(Arc::new);
            self.key = Some(PlanKey { snapshot: Arc::downgrade(snapshot), frame: view, budget });
            self.forget_map();
        }
        let Some(plan) = &self.plan else { return (PhotonData::default(), u32::MAX) };

        self.map.take_if(|map| !map.samples.contains(&sample) || map.seed != frame.seed);
        let map = self.map.get_or_insert_with(|| {
            let built_ahead = self.next_map.take().filter(|(key, _)| *key == [sample, frame.seed]);
            let map = match built_ahead {
                Some((_, thread)) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                None => PassMap::build(context, plan, snapshot, frame, budget, sample),
            };
            self.rays += map.rays;
            let next_sample = map.samples.end;
            if budget == PhotonBudget::Full && next_sample < self.builds_ahead_until {
                let (context, plan, snapshot, frame) = (context.clone(), plan.clone(), snapshot.clone(), *frame);
                let build = move || PassMap::build(&context, &plan, &snapshot, &frame, budget, next_sample);
                // If no thread can be started, the map is built when it is needed.
                let thread = thread::Builder::new().name("photons".into()).spawn(build).ok();
                self.next_map = thread.map(|thread| ([next_sample, frame.seed], thread));
            }
            map
        });
        (map.data.clone(), map.samples.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_divide_the_samples_without_gaps() {
        let responsive = PhotonBudget::Responsive { max_photons: 30_000, min_pass_samples: 1 };
        for budget in [PhotonBudget::Full, PhotonBudget::Brief, responsive] {
            for photons_per_sample in [0.5, 900.0, 1e6] {
                for sample in 0..600 {
                    let (pass, photons) = budget.pass(sample, photons_per_sample);
                    assert!(pass.contains(&sample) && photons > 0);
                    assert_eq!(budget.pass(pass.start, photons_per_sample).0, pass);
                    assert_eq!(budget.pass(pass.end, photons_per_sample).0.start, pass.end);
                }
            }
        }
    }
}
