//! Learns where photons are worth aiming. A *target* is a group of lights and a cell of casters. Pilot rounds measure
//! what each target's photons add to the image, and split the cells that matter most. After Grittmann et al., "Efficient
//! Caustic Rendering with Lightweight Photon Mapping" (2018).

use super::casters::{CasterCache, Cell};
use super::emitters::{self, EmitterGroup};
use super::importance::{Importance, ViewProbe};
use super::{MapRequest, map};
use crate::device::HostContext;
use rayon::prelude::*;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_cpu_tracer::ParticleOrigin;
use tandem_kernels::frame::Frame;
use tandem_kernels::math::Vec3;
use tandem_kernels::path::{Deposit, PhotonSource};
use tandem_kernels::photon_map::PhotonSettings;
use tandem_kernels::sampler::{Sampler, hash, to_unit_float};
use tandem_tiles::{HostScene, Snapshot};

/// A light emits photons if its radiance is this many times the image's. A path that finds it is then a firefly.
const MIN_RADIANCE_RATIO: f32 = 60.0;
/// The weight of a round's estimate, against that of all before it.
const LEARNING_RATE: f64 = 0.7;
/// This fraction of the photons is aimed without regard to the pilot rounds, so that no caustic is missed for good.
const DEFENSIVE_FRACTION: f64 = 0.08;
/// How much the neighbours of a target get of its score, together.
const NEIGHBOUR_SHARE: f64 = 0.4;
/// A target with more than this fraction of the photons is split.
const MAX_TARGET_FRACTION: f64 = 1.0 / 96.0;
/// Photons get this many times a path's free bounces on glass. A photon ends where glass is roughened to let it out.
const PHOTON_GLASS_BOUNCE_FACTOR: u32 = 8;
/// Photons for each camera path are this times the square root of the caustics' fraction of the image's light.
const PHOTONS_PER_PATH: f32 = 1.0;
const MIN_PHOTONS_PER_PATH: f32 = 1.0 / 256.0;
/// See [`PhotonSettings::indirect_rate`].
const INDIRECT_RATE: f32 = 0.05;
/// Caustics are faint below this times the image's radiance.
const FAINT_IRRADIANCE_RATIO: f32 = 0.2;
const PHOTONS_PER_TASK: u32 = 512;
/// The sampler dimension that picks a light of a group. No bounce reaches it.
const LIGHT_DIMENSION: u32 = 1 << 24;

/// How hard a plan tries.
struct Effort {
    first_splits: usize,
    rounds: u32,
    pilot_photons: u32,
}

const FULL_EFFORT: Effort = Effort { first_splits: 64, rounds: 5, pilot_photons: 8192 };
const BRIEF_EFFORT: Effort = Effort { first_splits: 24, rounds: 1, pilot_photons: 1024 };

struct Target {
    group: usize,
    cell: Cell,
    /// Its fraction of the photons before anything is measured.
    prior: f64,
    /// Its fraction according to the pilot rounds.
    learnt: f64,
}

impl Target {
    fn probability(&self) -> f64 {
        DEFENSIVE_FRACTION * self.prior + (1.0 - DEFENSIVE_FRACTION) * self.learnt
    }

    /// Splits it until each part has a small enough fraction of the photons.
    fn refine(self, parts: &mut Vec<Self>) {
        if self.learnt <= MAX_TARGET_FRACTION || !self.cell.can_split() {
            return parts.push(self);
        }
        let halves = Vec::from_iter(self.cell.split());
        let total_area: f64 = halves.iter().map(|half| f64::from(half.bounds.half_area())).sum();
        for cell in halves {
            let fraction = f64::from(cell.bounds.half_area()) / total_area;
            Self { cell, prior: self.prior * fraction, learnt: self.learnt * fraction, ..self }.refine(parts);
        }
    }
}

/// The deposits of some of one target's photons.
struct Traced {
    target: usize,
    deposits: Vec<Deposit>,
    rays: u64,
}

pub struct Plan {
    groups: Vec<EmitterGroup>,
    targets: Vec<Target>,
    /// Holds the limits on bounces.
    frame: Frame,
    pub settings: PhotonSettings,
    pub photons_per_path: f32,
    /// Less than this adds little to the image.
    pub faint_irradiance: f32,
}

/// Divides the casters into cells for one group: finely near what is seen, and where a spot's beam is narrow.
fn first_targets(
    group_index: usize,
    group: &EmitterGroup,
    root: &Cell,
    visible_points: &[(Vec3, f32)],
    splits: usize,
) -> Vec<Target> {
    let apparent_area = |cell: &Cell| {
        let distance2 = |&(point, size): &(Vec3, f32)| cell.distance_to(point).powi(2) + size * size;
        cell.bounds.half_area() / visible_points.iter().map(distance2).fold(f32::INFINITY, f32::min)
    };
    let with_priority = |cell: Cell| {
        let priority = apparent_area(&cell).max(group.relative_size(&cell)?.powi(2));
        Some((if cell.can_split() { priority } else { 0.0 }, cell))
    };
    let mut cells = Vec::from_iter(with_priority(root.clone()));
    for _ in 0..splits {
        let Some(largest) = (0..cells.len()).max_by(|&a, &b| cells[a].0.total_cmp(&cells[b].0)) else { break };
        if cells[largest].0 > 0.0 {
            let (_, cell) = cells.swap_remove(largest);
            cells.extend(cell.split().filter_map(with_priority));
        }
    }
    let target = |(_, cell): (f32, Cell)| {
        // The square root leaves photons for targets that the estimate is wrong about.
        let prior = f64::from(group.irradiance(&cell) * apparent_area(&cell).min(1.0)).sqrt().max(1e-30);
        Target { group: group_index, cell, prior, learnt: 0.0 }
    };
    cells.into_iter().map(target).collect()
}

impl Plan {
    /// `None` if no light that would emit photons reaches a caster.
    pub fn new(context: &HostContext, request: &MapRequest, casters: &mut CasterCache, rays: &mut u64) -> Option<Self> {
        let snapshot = request.snapshot;
        let effort = if request.budget.is_brief() { BRIEF_EFFORT } else { FULL_EFFORT };
        let probe = ViewProbe::new(request);
        let brightness = probe.brightness(context, rays);
        if emitters::groups(snapshot, MIN_RADIANCE_RATIO * brightness).is_empty() {
            return None;
        }
        let importance = probe.importance(context, rays);
        if importance.coverage == 0.0 {
            return None;
        }
        let min_radiance = MIN_RADIANCE_RATIO * brightness / importance.coverage;
        let groups = emitters::groups(snapshot, min_radiance);

        let lights = Aabb::from_points(groups.iter().flat_map(EmitterGroup::positions).map(Into::into));
        let root = Cell::around(&casters.boxes(snapshot, importance.bounds().union(lights)))?;
        let visible_points = importance.visible_points();
        let group_targets = |(index, group)| first_targets(index, group, &root, &visible_points, effort.first_splits);
        let mut targets: Vec<_> = groups.par_iter().enumerate().flat_map_iter(group_targets).collect();
        let total_prior: f64 = targets.iter().map(|target| target.prior).sum();
        if !(total_prior > 0.0 && total_prior.is_finite()) {
            return None;
        }
        for target in &mut targets {
            target.prior /= total_prior;
            target.learnt = target.prior;
        }

        let frame = Frame {
            max_bounces: request.frame.max_bounces,
            glass_bounces: PHOTON_GLASS_BOUNCE_FACTOR * request.frame.glass_bounces,
            ..Frame::NONE
        };
        let settings = PhotonSettings { min_radiance, indirect_rate: INDIRECT_RATE };
        let mut plan = Self { groups, targets, frame, settings, photons_per_path: 0.0, faint_irradiance: 0.0 };
        let host = HostScene::new(snapshot);
        let mut has_deposits = false;
        let mut caustics = 0.0;
        for round in 0..effort.rounds {
            let traced = plan.trace_targets(context, &host, round, effort.pilot_photons);
            *rays += traced.iter().map(|traced| traced.rays).sum::<u64>();
            has_deposits |= traced.iter().any(|traced| !traced.deposits.is_empty());
            caustics = plan.learn(&traced, &importance, effort.pilot_photons);
            if round + 1 < effort.rounds {
                for target in std::mem::take(&mut plan.targets) {
                    target.refine(&mut plan.targets);
                }
            }
        }
        // A brief plan may have missed them by chance.
        if !has_deposits && !request.budget.is_brief() {
            return None;
        }

        let fraction = if caustics > 0.0 { caustics / (caustics + brightness) } else { 0.0 };
        plan.photons_per_path = (PHOTONS_PER_PATH * fraction.sqrt()).max(MIN_PHOTONS_PER_PATH);
        plan.faint_irradiance = FAINT_IRRADIANCE_RATIO * (brightness + caustics) / importance.coverage;

        Some(plan)
    }

    /// Moves each target's fraction towards the root mean square of its photons' contributions, which minimises the
    /// variance. Returns what all the photons add to the image's mean luminance.
    fn learn(&mut self, traced: &[Traced], importance: &Importance, photons: u32) -> f32 {
        let moments = |traced: &Traced| {
            let contributions = traced.deposits.iter().map(|deposit| f64::from(importance.contribution(deposit)));
            contributions.fold([0.0; 2], |[sum, squares], value| [sum + value, squares + value * value])
        };
        let mut total = 0.0;
        let mut mean_squares = vec![0.0; self.targets.len()];
        for (traced, [sum, squares]) in traced.iter().zip(traced.par_iter().map(moments).collect::<Vec<_>>()) {
            total += sum;
            // Each flux has been divided by the target's expected number of photons.
            mean_squares[traced.target] += squares * self.targets[traced.target].probability() * f64::from(photons);
        }
        let roots = self.shared_with_neighbours(&Vec::from_iter(mean_squares.into_iter().map(f64::sqrt)));
        let sum_of_roots: f64 = roots.iter().sum();
        if sum_of_roots > 0.0 && sum_of_roots.is_finite() {
            for (target, root) in self.targets.iter_mut().zip(roots) {
                target.learnt += LEARNING_RATE * (root / sum_of_roots - target.learnt);
            }
        }
        total as f32
    }

    /// Spreads a part of each target's score over the cells that touch it. A caustic often reaches a little way into
    /// those, too little for the pilot photons to find.
    fn shared_with_neighbours(&self, scores: &[f64]) -> Vec<f64> {
        let mut groups: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, target) in self.targets.iter().enumerate() {
            groups.entry(target.group).or_default().push(index);
        }
        let mut shared = scores.to_vec();
        for (target, &score) in self.targets.iter().zip(scores).filter(|&(_, &score)| score > 0.0) {
            let is_neighbour = |&index: &usize| {
                self.targets[index].cell.distance_to(target.cell.centre()) <= 1.01 * target.cell.radius()
            };
            let neighbours = Vec::from_iter(groups[&target.group].iter().copied().filter(is_neighbour));
            for &index in &neighbours {
                shared[index] += NEIGHBOUR_SHARE * score / neighbours.len() as f64;
            }
        }
        shared
    }

    /// Traces about `photons` photons, and returns their deposits.
    pub fn trace(
        &self,
        context: &HostContext,
        snapshot: &Arc<Snapshot>,
        seed: u32,
        photons: u32,
        rays: &mut u64,
    ) -> Vec<Deposit> {
        let traced = self.trace_targets(context, &HostScene::new(snapshot), hash(!seed), photons);
        *rays += traced.iter().map(|traced| traced.rays).sum::<u64>();
        Vec::from_iter(traced.iter().map(|traced| &traced.deposits[..])).concat()
    }

    fn trace_targets(&self, context: &HostContext, host: &HostScene, seed: u32, photons: u32) -> Vec<Traced> {
        // Systematic sampling gives each target its expected number of photons, rounded up or down.
        let mut tasks = Vec::new();
        let mut position = f64::from(to_unit_float(hash(seed)));
        for (index, target) in self.targets.iter().enumerate() {
            let next = position + target.probability() * f64::from(photons);
            let count = next as u32 - position as u32;
            position = next;
            tasks.extend(
                (0..count)
                    .step_by(PHOTONS_PER_TASK as usize)
                    .map(|first| (index, first..count.min(first + PHOTONS_PER_TASK))),
            );
        }

        let trace = |(index, numbers): (usize, Range<u32>)| {
            let target = &self.targets[index];
            let expected_count = (target.probability() * f64::from(photons)) as f32;
            let mut traced = Traced { target: index, deposits: Vec::new(), rays: 0 };
            for number in numbers {
                let sampler = Sampler::new(seed, index as u32, number);
                let (emitter, probability) = self.groups[target.group].pick(sampler.get_1d(LIGHT_DIMENSION));
                let source = PhotonSource {
                    light: emitter.light,
                    expected_count: probability * expected_count,
                    light_bounds: emitter.bounds,
                    min: target.cell.bounds.min.into(),
                    max: target.cell.bounds.max.into(),
                };
                let origin = ParticleOrigin::Photon { source, min_radiance: self.settings.min_radiance, sampler };
                traced.rays += context.instructions.trace_particle(host, &self.frame, &origin, &mut traced.deposits);
            }
            traced.deposits.retain(map::is_valid);
            traced
        };
        tasks.into_par_iter().map(trace).collect()
    }
}
