//! Rebuilds snapshots and jobs from a client's blobs. The BVHs are built here, so none has to be trusted.

use super::blob_store::{BlobStore, Leases};
use super::memory::Lease;
use super::refusal::{Checked, corrupt, ensure};
use crate::wire::*;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_bvh::wide::WideBvh;
use tandem_kernels::instance::Instance;

use tandem_tiles::*;

/// Approximate peak memory use while the CPU and GPU BVHs are built.
const BYTES_PER_TRIANGLE: usize = 250;
const BYTES_PER_INSTANCE: usize = 600;
const BYTES_PER_MESH: usize = 1024;

/// Bounds the time that one job can take.
const MAX_JOB_SAMPLES: usize = 64;

pub type Meshes = HashMap<MeshRef, Arc<Mesh>>;

pub struct Scene {
    pub snapshot: Arc<Snapshot>,
    pub meshes: Meshes,
    validated: ValidationCache,
    _leases: Leases,
}

pub struct Mesh {
    data: Arc<MeshData>,
    _bvh_lease: Lease,
    _array_leases: Leases,
}

impl Scene {
    /// Decodes and validates a scene, reusing what it can of `previous`.
    pub fn new(scene: &SceneRef, store: &mut BlobStore, previous: Option<Self>) -> Checked<Self> {
        let mut leases = Leases::new();
        let mesh_refs = store.array::<MeshRef>(scene.meshes, &mut leases)?;
        let texture_refs = store.array::<TextureRef>(scene.textures, &mut leases)?;
        let (built, mut validated) = match previous {
            Some(previous) => (previous.meshes, previous.validated),
            None => (store.memory.swap_meshes(Meshes::new()), ValidationCache::default()),
        };
        let meshes = build_meshes(&mesh_refs, store, built)?;
        let instances: Arc<[Instance]> = store.array(scene.instances, &mut leases)?;
        leases.push(
            store.memory.lease(BYTES_PER_INSTANCE * (instances.len() + mesh_refs.len() + texture_refs.len()))?.into(),
        );
        let texture = |&TextureRef { words, size: [width, height], format, levels }| {
            Ok(TextureData {
                words: store.array_of(words, &mut leases, u32::from_le_bytes)?,
                width,
                height,
                format,
                levels,
                // The materials' maps already allow for UDIM tiles.
                tiles: [1; 2],
            })
        };
        let textures = texture_refs.iter().map(texture).collect::<Checked<_>>()?;
        let lights = &scene.lights;
        let procedural_refs = store.array::<ProceduralRef>(scene.procedurals, &mut leases)?;
        leases.push(store.memory.lease(BYTES_PER_INSTANCE * procedural_refs.len())?.into());
        let procedural = |&ProceduralRef { sdf_primitives, heights, bands, parts, bounds, kind }| {
            Ok(ProceduralData {
                sdf_primitives: store.array(sdf_primitives, &mut leases)?,
                heights: store.array(heights, &mut leases)?,
                bands: store.array(bands, &mut leases)?,
                parts: store.array(parts, &mut leases)?,
                bounds,
                kind,
            })
        };
        let procedurals = procedural_refs.iter().map(procedural).collect::<Checked<_>>()?;
        let mut snapshot = Snapshot {
            instance_flags: instances.iter().fold(0, |flags, instance| flags | instance.flags),
            sheet_bounds: Default::default(),
            instances,
            tlas: Arc::default(),
            planes: store.array(scene.planes, &mut leases)?,
            meshes: mesh_refs.iter().map(|mesh| meshes[mesh].data.clone()).collect(),
            materials: store.array(scene.materials, &mut leases)?,
            procedurals,
            textures,
            lights: LightTable {
                all: store.array(lights.all, &mut leases)?,
                cdf: store.array(lights.cdf, &mut leases)?,
                nodes: store.array(lights.nodes, &mut leases)?,
                children: store.array(lights.children, &mut leases)?,
                parents: store.array(lights.parents, &mut leases)?,
                tree_slots: store.array(lights.tree_slots, &mut leases)?,
                emission_starts: store.array(lights.emission_starts, &mut leases)?,
                emission_tables: store.array(lights.emission_tables, &mut leases)?,
                analytic: store.array(lights.analytic, &mut leases)?,
                analytic_nodes: store.array(lights.analytic_nodes, &mut leases)?,
                local_probability: lights.local_probability,
                sky_probability: lights.sky_probability,
                distant_irradiance: lights.distant_irradiance,
                has_sun_discs: lights.has_sun_discs,
                local_power: 0.0,
                sun_irradiance: 0.0,
            },
            sky: scene.sky,
            distant_clusters: scene.distant_clusters,
            sky_cdf: store.array(scene.sky_cdf, &mut leases)?,
            volumes: store.array(scene.volumes, &mut leases)?,
            volume_nodes: store.array(scene.volume_nodes, &mut leases)?,
        };
        snapshot.validate(&mut validated).map_err(corrupt)?;
        let boxes = Vec::from_iter(snapshot.instances.iter().map(|instance| snapshot.instance_bounds(instance)));
        ensure(boxes.iter().all(is_in_range), "a shape is too far out")?;
        snapshot.tlas = Arc::new(HostBvh::new(WideBvh::build_tlas(&boxes)));
        Ok(Self { snapshot: snapshot.into(), meshes, validated, _leases: leases })
    }

    pub fn job(
        &self,
        JobRef { frame, layer, tiles, samples, resources, .. }: &JobRef,
        store: &mut BlobStore,
        stop: &StopToken,
    ) -> Checked<(Job, Leases)> {
        let mut leases = Leases::new();
        let resources = JobResourceData {
            guiding: GuidingData {
                nodes: store.array(resources.nodes, &mut leases)?,
                cells: store.array(resources.cells, &mut leases)?,
                direction_tables: store.array(resources.direction_tables, &mut leases)?,
            },
            irradiance_cache: IrradianceCacheData {
                probes: store.array(resources.probes, &mut leases)?,
                bucket_starts: store.array(resources.bucket_starts, &mut leases)?,
                probe_indices: store.array(resources.probe_indices, &mut leases)?,
            },
            photons: PhotonData {
                nodes: store.array(resources.photon_nodes, &mut leases)?,
                discs: store.array(resources.photon_discs, &mut leases)?,
                photons: store.array(resources.photons, &mut leases)?,
                settings: resources.photon_settings,
            },
            texels: TexelData {
                pieces: store.array(resources.pieces, &mut leases)?,
                piece_starts: store.array(resources.piece_starts, &mut leases)?,
            },
            previous_pose: PreviousPoseData {
                instances: store.array(resources.previous_instances, &mut leases)?,
                positions: store.array(resources.previous_positions, &mut leases)?,
                mesh_starts: store.array(resources.previous_mesh_starts, &mut leases)?,
            },
            previous_lights: store.array(resources.previous_lights, &mut leases)?,
            tile_map: store.array(resources.tile_map, &mut leases)?,
            reservoir_history: resources.reservoir_history.map(|(frame_index, previous_frame, max_candidates)| {
                ReservoirHistory { frame_index, previous_frame, max_candidates }
            }),
        };
        Job::validate_limits(frame).map_err(corrupt)?;
        ensure(samples.len() <= MAX_JOB_SAMPLES, "the samples are past the limits")?;
        let job =
            Job { resources, tiles: tiles.clone(), samples: samples.clone(), ..Job::new(&self.snapshot, *frame, stop) };
        job.validate().map_err(corrupt)?;
        Ok((job.with_layer(*layer), leases))
    }
}

fn build_meshes(mesh_refs: &[MeshRef], store: &mut BlobStore, mut old: Meshes) -> Checked<Meshes> {
    let mut meshes: HashMap<_, _> = mesh_refs.iter().filter_map(|mesh| old.remove_entry(mesh)).collect();
    drop(old);
    let mut new = HashMap::new();
    for mesh in mesh_refs {
        if meshes.contains_key(mesh) || new.contains_key(mesh) {
            continue;
        }
        let mut arrays = Leases::new();
        let data = MeshData {
            triangles: store.array(mesh.triangles, &mut arrays)?,
            vertices: store.array(mesh.vertices, &mut arrays)?,
            colors: store.array(mesh.colors, &mut arrays)?,
            alphas: store.array(mesh.alphas, &mut arrays)?,
            extra_uvs: store.array(mesh.extra_uvs, &mut arrays)?,
            tangents: store.array(mesh.tangents, &mut arrays)?,
            bvh: HostBvh::default(),
            is_static: mesh.is_static,
        };
        let bvh_lease = store.memory.lease(BYTES_PER_MESH + BYTES_PER_TRIANGLE * data.triangles.len())?;
        new.insert(*mesh, (data, bvh_lease, arrays));
    }
    let build = |(key, (mut data, _bvh_lease, _array_leases)): (MeshRef, (MeshData, Lease, Leases))| {
        data.validate().map_err(corrupt)?;
        let bvh = data.bvh.edit();
        let count = data.triangles.len() as u32;
        let soup = IndexedTriangles(&data.triangles, &data.vertices);
        if data.is_static {
            bvh.build_sbvh(count, soup);
        } else {
            let bounds = Aabb::from_padded_points(data.vertices.iter().map(padded_position));
            bvh.build_lbvh(count, bounds, soup);
        }
        Ok((key, Arc::new(Mesh { data: data.into(), _bvh_lease, _array_leases })))
    };
    meshes.extend(new.into_par_iter().map(build).collect::<Checked<Vec<_>>>()?);
    Ok(meshes)
}

/// Whether the TLAS builder can take these bounds.
fn is_in_range(bounds: &Aabb) -> bool {
    *bounds == Aabb::EMPTY || bounds.min.iter().chain(&bounds.max).all(|x| x.abs() <= MeshData::MAX_COORDINATE)
}
