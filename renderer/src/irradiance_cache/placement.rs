//! Poisson-disc placement of irradiance cache probes, by dart throwing in screen space. A candidate point becomes a
//! probe if no existing probe covers it.

use crate::device::HostContext;
use crate::setup::SceneChange;
use rayon::prelude::*;
use std::sync::Arc;
use tandem_bvh::Ray;
use tandem_cpu_tracer::InstructionSet;
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::irradiance_cache::{GRID_SIZE, Probe, bucket_at};
use tandem_kernels::math::{Mat3, Vec3, splat, vec3};
use tandem_kernels::ray_cast;
use tandem_kernels::sampler::{hash, to_unit_float};
use tandem_tiles::{HostScene, IrradianceCacheData, Job, Snapshot};

/// Distance between candidates, as a fraction of the image height.
const SPACING: f32 = 1.0 / 72.0;
/// Min and max radius of a probe, as fractions of the image height.
const RADIUS_RANGE: [f32; 2] = [1.0 / 48.0, 1.0 / 8.0];
/// Smaller images keep the probe spacing, in pixels, of an image with this many rows.
const MIN_ROWS: f32 = 240.0;
/// A candidate becomes a probe if the total weight of the probes around it is below this.
pub const MIN_PROBE_COVERAGE: f32 = 0.35;
const OCCLUSION_RAYS: u32 = 12;
/// Passes of candidates when the cache is empty. Later updates make one.
const INITIAL_PASSES: u32 = 4;
/// A probe is evicted after this many updates in which no candidate has landed within its radius.
const MAX_UNUSED_UPDATES: u32 = 16;

/// A probe, with the host's bookkeeping for it.
pub struct Record {
    pub probe: Probe,
    pub samples: f32,
    instance: u32,
    /// Address of the mesh's data, which changes when the mesh deforms.
    mesh_address: usize,
    unused_updates: u32,
}

/// The probes, indexed by a screen-space grid of buckets.
pub struct ProbeSet {
    pub records: Vec<Record>,
    buckets: Vec<Vec<u32>>,
    context: HostContext,
}

struct Candidate {
    position: Vec3,
    normal: Vec3,
    instance: u32,
    bucket: usize,
}

fn mesh_address_of(snapshot: &Snapshot, instance: u32) -> usize {
    let Shape::Mesh(mesh) = snapshot.instances[instance as usize].shape else { return 0 };
    Arc::as_ptr(&snapshot.meshes[mesh as usize]).addr()
}

fn spacing_scale(frame: &Frame) -> f32 {
    (MIN_ROWS / frame.height as f32).max(1.0)
}

/// Min and max world-space radius of a probe at `depth`.
fn radii(frame: &Frame, depth: f32) -> [f32; 2] {
    RADIUS_RANGE.map(|fraction| (fraction * spacing_scale(frame)).min(0.25) * 2.0 * frame.camera.half_height_at(depth))
}

/// Inverse radius of a probe, with the radius clamped to the given range. The radius is half the harmonic mean distance
/// to the surrounding geometry, the scale on which occlusion varies (Ward et al. 1988).
pub fn probe_inverse_radius(
    instructions: InstructionSet,
    host_scene: &HostScene,
    position: Vec3,
    normal: Vec3,
    [min_radius, max_radius]: [f32; 2],
) -> f32 {
    let inverse_distance = |index: u32| {
        let radius_squared = (index as f32 + 0.5) / OCCLUSION_RAYS as f32;
        let (sin, cos) = (2.399_963 * index as f32).sin_cos();
        let local = vec3(radius_squared.sqrt() * cos, radius_squared.sqrt() * sin, (1.0 - radius_squared).sqrt());
        let direction = Mat3::basis_around(normal).apply_transposed(local);
        let ray = Ray { origin: position.into(), direction: direction.into(), t_max: 8.0 * max_radius };
        instructions.first_hit(host_scene, ray).map_or(0.0, |hit| hit.t.recip())
    };
    (2.0 * (0..OCCLUSION_RAYS).map(inverse_distance).sum::<f32>() / OCCLUSION_RAYS as f32)
        .max(max_radius.recip())
        .min(min_radius.recip())
}

impl ProbeSet {
    pub fn new(context: &HostContext) -> Self {
        Self {
            records: Vec::new(),
            buckets: vec![Vec::new(); (GRID_SIZE * GRID_SIZE) as usize],
            context: context.clone(),
        }
    }

    /// Evicts the records that no longer suit the view or the scene, and appends new ones. Returns how many old ones
    /// remain.
    pub fn update(&mut self, Job { snapshot, frame, .. }: &Job, change: &SceneChange, seed: u32) -> usize {
        self.records.retain_mut(|record| {
            let index = record.instance as usize;
            let [min_radius, max_radius] = radii(frame, frame.project(record.probe.position - frame.camera.position).1);
            let shape_and_transform =
                |instances: &[Instance]| instances.get(index).map(|instance| (instance.shape, instance.transform));
            let is_unmoved = change.prev_instances.is_empty()
                || shape_and_transform(&change.prev_instances) == shape_and_transform(&snapshot.instances);
            record.unused_updates += 1;
            let is_valid = (0.5 * min_radius..2.0 * max_radius).contains(&record.probe.inv_radius.recip())
                && record.unused_updates < MAX_UNUSED_UPDATES;
            is_valid
                && is_unmoved
                && index < snapshot.instances.len()
                && record.mesh_address == mesh_address_of(snapshot, record.instance)
        });
        self.buckets.iter_mut().for_each(Vec::clear);
        let old_count = self.records.len();
        let host_scene = HostScene::new(snapshot);
        for index in 0..old_count {
            self.insert_in_buckets(frame, index);
        }
        for pass in 0..if old_count == 0 { INITIAL_PASSES } else { 1 } {
            for candidate in self.generate_candidates(&host_scene, frame, hash(frame.seed ^ hash(seed) ^ pass)) {
                let mut coverage = 0.0;
                for &record_index in &self.buckets[candidate.bucket] {
                    let record = &mut self.records[record_index as usize];
                    let weight = record.probe.weight(candidate.position, candidate.normal);
                    coverage += weight;
                    record.unused_updates = if weight > 0.0 { 0 } else { record.unused_updates };
                }
                if coverage < MIN_PROBE_COVERAGE {
                    let probe = self.probe_at(&host_scene, frame, &candidate);
                    let mesh_address = mesh_address_of(snapshot, candidate.instance);
                    self.records.push(Record {
                        probe,
                        samples: 0.0,
                        instance: candidate.instance,
                        mesh_address,
                        unused_updates: 0,
                    });
                    self.insert_in_buckets(frame, self.records.len() - 1);
                }
            }
        }
        old_count
    }

    /// Casts one jittered camera ray per cell of a screen-space grid, and returns the hits in shuffled order.
    fn generate_candidates(&self, host_scene: &HostScene, frame: &Frame, seed: u32) -> Vec<Candidate> {
        let rows = (SPACING * spacing_scale(frame)).recip().ceil();
        let columns = (rows * frame.width as f32 / frame.height as f32).ceil().min(16.0 * rows);
        let generate = |cell: u32| {
            let bits = hash(seed ^ hash(cell));
            let (column, row) = (cell % columns as u32, cell / columns as u32);
            let raster = [
                (column as f32 + to_unit_float(bits)) / columns * frame.width as f32,
                (row as f32 + to_unit_float(bits << 16)) / rows * frame.height as f32,
            ];
            let ray = frame.ray_through(raster);
            let hit = self.context.instructions.first_hit(host_scene, ray)?;
            let surface = ray_cast::surface_at(host_scene.scene(), &ray, &hit);
            let [column, row] = bucket_at(frame, raster);
            // A probe's rays cannot skip the triangle that they leave, so they need a larger offset than a path's.
            let position = surface.position.lerp(&surface.spawn_origin(false), 16.0);
            Some((
                hash(bits),
                Candidate {
                    position,
                    normal: surface.normal,
                    instance: hit.instance,
                    bucket: (row * GRID_SIZE + column) as usize,
                },
            ))
        };
        let mut candidates: Vec<_> =
            self.context.pool.install(|| (0..(rows * columns) as u32).into_par_iter().filter_map(generate).collect());
        candidates.sort_by_key(|&(order, _)| order);
        candidates.into_iter().map(|(_, candidate)| candidate).collect()
    }

    fn probe_at(
        &self,
        host_scene: &HostScene,
        frame: &Frame,
        &Candidate { position, normal, .. }: &Candidate,
    ) -> Probe {
        let radii = radii(frame, frame.project(position - frame.camera.position).1);
        let inverse_radius = probe_inverse_radius(self.context.instructions, host_scene, position, normal, radii);
        Probe { position, inv_radius: inverse_radius, normal, radiance: splat(0.0), padding: [0; 2] }
    }

    /// Adds a record to every bucket that its probe may influence.
    fn insert_in_buckets(&mut self, frame: &Frame, index: usize) {
        let Probe { position, inv_radius: inverse_radius, normal, .. } = self.records[index].probe;
        // The region of influence is an ellipsoid, half as long along the normal as in the tangent plane.
        let Mat3([first, second, third]) = Mat3::basis_around(normal);
        let ([x, y], _) = frame.project(position - frame.camera.position);
        let extent = [first, second, 0.5 * third].iter().fold([0.0f32; 2], |[extent_x, extent_y], axis| {
            let [to_x, to_y] = frame.project(position + axis / inverse_radius - frame.camera.position).0;
            [extent_x.hypot(1.1 * (to_x - x)), extent_y.hypot(1.1 * (to_y - y))]
        });
        let [[left, top], [right, bottom]] =
            [-1.0, 1.0].map(|sign| bucket_at(frame, [x + sign * extent[0], y + sign * extent[1]]));
        for row in top..=bottom {
            for column in left..=right {
                self.buckets[(row * GRID_SIZE + column) as usize].push(index as u32);
            }
        }
    }

    pub fn to_data(&self) -> IrradianceCacheData {
        let ends = self.buckets.iter().scan(0, |end, bucket| {
            *end += bucket.len() as u32;
            Some(*end)
        });
        let probes = self.records.iter().map(|record| record.probe).collect();
        IrradianceCacheData {
            probes,
            bucket_starts: [0].into_iter().chain(ends).collect(),
            probe_indices: self.buckets.concat().into(),
        }
    }
}
