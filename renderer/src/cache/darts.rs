//! Lays probes by throwing darts at the picture. A dart stays where no probe yet covers what it hits.

use crate::InstructionSet;
use crate::change::Change;
use crate::film::Hands;
use rayon::prelude::*;
use std::sync::Arc;
use tandem_bvh::Ray;
use tandem_kernels::cache::{Probe, SIDE, bucket_at};
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::{Rows, Vec3, splat, vec3};
use tandem_kernels::probe;
use tandem_kernels::sampler::{hash, unit};
use tandem_tiles::{CacheData, HostScene, Job, Snapshot};

/// As shares of the picture's height: how far apart the darts are, and the least and the most that a probe covers.
const SPACING: f32 = 1.0 / 72.0;
const RADIUS: [f32; 2] = [1.0 / 48.0, 1.0 / 8.0];
/// A picture with fewer rows gets probes as far apart, in pixels, as one with so many.
const FEWEST_ROWS: f32 = 240.0;
/// A dart stays if the probes about it weigh less than this.
pub const COVERED: f32 = 0.35;
const OCCLUSION_RAYS: u32 = 12;
/// Throws of all darts: at first, and after which a probe that none has come near is dropped.
const FIRST_THROWS: u32 = 4;
const PATIENCE: u32 = 16;

pub struct Point {
    pub probe: Probe,
    pub samples: f32,
    instance: u32,
    /// Of its mesh's data, which a deformation changes.
    address: usize,
    unseen: u32,
}

pub struct Board {
    pub points: Vec<Point>,
    buckets: Vec<Vec<u32>>,
    hands: Hands,
}

struct Dart {
    position: Vec3,
    normal: Vec3,
    instance: u32,
    bucket: usize,
}

fn address_of(snapshot: &Snapshot, instance: u32) -> usize {
    let Shape::Mesh(mesh) = snapshot.instances[instance as usize].shape else { return 0 };
    Arc::as_ptr(&snapshot.meshes[mesh as usize]).addr()
}

fn coarseness(frame: &Frame) -> f32 {
    (FEWEST_ROWS / frame.height as f32).max(1.0)
}

/// The least and the most that a probe at this depth covers.
fn radii(frame: &Frame, depth: f32) -> [f32; 2] {
    RADIUS.map(|share| (share * coarseness(frame)).min(0.25) * 2.0 * frame.camera.half_height * depth)
}

/// Of a probe there that covers from `least` to `most`. Occlusion varies over about the harmonic mean of the distances
/// to what is around: Ward et al. (1988).
pub fn tightness(
    instructions: InstructionSet,
    host: &HostScene,
    position: Vec3,
    normal: Vec3,
    [least, most]: [f32; 2],
) -> f32 {
    let nearness = |index: u32| {
        let (square, (sin, cos)) = ((index as f32 + 0.5) / OCCLUSION_RAYS as f32, (2.399_963 * index as f32).sin_cos());
        let local = vec3(square.sqrt() * cos, square.sqrt() * sin, (1.0 - square).sqrt());
        let direction = Rows::basis_around(normal).apply_transposed(local);
        let ray = Ray { origin: position.into(), direction: direction.into(), far: 8.0 * most };
        instructions.first_hit(host, ray).map_or(0.0, |hit| hit.t.recip())
    };
    (2.0 * (0..OCCLUSION_RAYS).map(nearness).sum::<f32>() / OCCLUSION_RAYS as f32).max(most.recip()).min(least.recip())
}

impl Board {
    pub fn new(hands: &Hands) -> Self {
        Self { points: Vec::new(), buckets: vec![Vec::new(); (SIDE * SIDE) as usize], hands: hands.clone() }
    }

    /// Drops the points that no longer suit the view or the scene, and adds new ones. Gives how many are old.
    pub fn cover(&mut self, Job { snapshot, frame, .. }: &Job, change: &Change, seed: u32) -> usize {
        self.points.retain_mut(|point| {
            let (index, [least, most]) =
                (point.instance as usize, radii(frame, frame.project(point.probe.position - frame.camera.position).1));
            let pose = |all: &[Instance]| all.get(index).map(|it| (it.shape, it.pose));
            let has_stayed = change.past.is_empty() || pose(&change.past) == pose(&snapshot.instances);
            point.unseen += 1;
            let fits = (0.5 * least..2.0 * most).contains(&point.probe.tightness.recip()) && point.unseen < PATIENCE;
            fits && has_stayed
                && index < snapshot.instances.len()
                && point.address == address_of(snapshot, point.instance)
        });
        self.buckets.iter_mut().for_each(Vec::clear);
        let (old, host) = (self.points.len(), HostScene::new(snapshot));
        (0..old).for_each(|index| self.file(frame, index));
        for throw in 0..if old == 0 { FIRST_THROWS } else { 1 } {
            for dart in self.throw(&host, frame, hash(frame.seed ^ hash(seed) ^ throw)) {
                let mut total = 0.0;
                for &member in &self.buckets[dart.bucket] {
                    let point = &mut self.points[member as usize];
                    let weight = point.probe.weight(dart.position, dart.normal);
                    (total, point.unseen) = (total + weight, if weight > 0.0 { 0 } else { point.unseen });
                }
                if total < COVERED {
                    let (probe, address) = (self.probe_at(&host, frame, &dart), address_of(snapshot, dart.instance));
                    self.points.push(Point { probe, samples: 0.0, instance: dart.instance, address, unseen: 0 });
                    self.file(frame, self.points.len() - 1);
                }
            }
        }
        old
    }

    /// One at each cell of a grid, in no order.
    fn throw(&self, host: &HostScene, frame: &Frame, seed: u32) -> Vec<Dart> {
        let rows = (SPACING * coarseness(frame)).recip().ceil();
        let columns = (rows * frame.width as f32 / frame.height as f32).ceil().min(16.0 * rows);
        let dart = |cell: u32| {
            let (bits, (column, row)) = (hash(seed ^ hash(cell)), (cell % columns as u32, cell / columns as u32));
            let point = [
                (column as f32 + unit(bits)) / columns * frame.width as f32,
                (row as f32 + unit(bits << 16)) / rows * frame.height as f32,
            ];
            let ray = Ray {
                origin: frame.camera.position.into(),
                direction: frame.ray_through(point).normalize().into(),
                far: f32::MAX,
            };
            let hit = self.hands.instructions.first_hit(host, ray)?;
            let (surface, [column, row]) = (probe::locate(&host.scene, &ray, &hit), bucket_at(frame, point));
            // A probe's rays do not know its triangle, and so start further off than a path's.
            let position = surface.position.lerp(&surface.origin(false), 16.0);
            Some((
                hash(bits),
                Dart {
                    position,
                    normal: surface.normal,
                    instance: hit.instance,
                    bucket: (row * SIDE + column) as usize,
                },
            ))
        };
        let mut darts: Vec<_> =
            self.hands.pool.install(|| (0..(rows * columns) as u32).into_par_iter().filter_map(dart).collect());
        darts.sort_by_key(|&(order, _)| order);
        darts.into_iter().map(|(_, dart)| dart).collect()
    }

    fn probe_at(&self, host: &HostScene, frame: &Frame, &Dart { position, normal, .. }: &Dart) -> Probe {
        let radii = radii(frame, frame.project(position - frame.camera.position).1);
        let tightness = tightness(self.hands.instructions, host, position, normal, radii);
        Probe { position, tightness, normal, light: splat(0.0), padding: [0; 2] }
    }

    /// Lists a point in the buckets that it may reach.
    fn file(&mut self, frame: &Frame, index: usize) {
        let Probe { position, tightness, normal, .. } = self.points[index].probe;
        // It reaches half as far out of its plane as within it.
        let Rows([first, second, third]) = Rows::basis_around(normal);
        let ([x, y], _) = frame.project(position - frame.camera.position);
        let reach = [first, second, 0.5 * third].iter().fold([0.0f32; 2], |[across, down], axis| {
            let [to_x, to_y] = frame.project(position + axis / tightness - frame.camera.position).0;
            [across.hypot(1.1 * (to_x - x)), down.hypot(1.1 * (to_y - y))]
        });
        let [[left, top], [right, bottom]] =
            [-1.0, 1.0].map(|sign| bucket_at(frame, [x + sign * reach[0], y + sign * reach[1]]));
        for row in top..=bottom {
            (left..=right).for_each(|column| self.buckets[(row * SIDE + column) as usize].push(index as u32));
        }
    }

    pub fn data(&self) -> CacheData {
        let ends = self.buckets.iter().scan(0, |end, bucket| {
            *end += bucket.len() as u32;
            Some(*end)
        });
        let probes = self.points.iter().map(|point| point.probe).collect();
        CacheData { probes, starts: [0].into_iter().chain(ends).collect(), members: self.buckets.concat().into() }
    }
}
