//! Splits arrays into blobs, and tracks which the server holds: those of every array that is still alive on the client.

use crate::blob::Digest;
use crate::parallel;
use crate::wire::*;
use serde::Serialize;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::{Job, MeshData, ProceduralData, Snapshot, TextureData};

type Lists = (Arc<[MeshRef]>, Arc<[ProceduralRef]>, Arc<[TextureRef]>);

/// Changing an array resends only the chunks that the change touches.
const MIN_CHUNK_BYTES: usize = 16 << 10;
const MAX_CHUNK_BYTES: usize = 1 << 20;
const TARGET_CHUNKS: usize = 1024;

#[derive(Default)]
pub struct Packer {
    /// Keyed by address, which cannot be reused while the weak reference here exists.
    arrays: HashMap<usize, TrackedArray>,
    /// How many times the tracked arrays refer to each blob.
    ref_counts: HashMap<Digest, u32>,
    /// Blobs that have not been sent yet.
    pub unsent: Vec<(Digest, Vec<u8>)>,
    /// The last scene's lists, kept alive so that the next scene need send only what differs.
    lists: Lists,
}

struct TrackedArray {
    is_alive: Box<dyn Fn() -> bool>,
    /// The chunks, then the chunk index.
    blobs: Vec<Digest>,
}

impl Packer {
    fn array<T: Copy + Send + Sync + Serialize + 'static>(&mut self, values: &Arc<[T]>) -> ArrayRef {
        self.array_as(values, |value| value)
    }

    fn array_as<T: Copy + Send + Sync + 'static, W: Serialize>(
        &mut self,
        values: &Arc<[T]>,
        convert: impl Fn(T) -> W + Sync,
    ) -> ArrayRef {
        let address = values.first().map(|_| values.as_ptr().addr())?;
        if !self.arrays.contains_key(&address) {
            let chunk_bytes =
                (size_of_val(&**values) / TARGET_CHUNKS).next_power_of_two().clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
            let chunk_len = chunk_bytes / size_of::<T>();
            let blob = |bytes: Vec<u8>| (Digest::of(&bytes), bytes);
            let encode =
                |chunk: &[T]| {
                    blob(chunk.iter().fold(Vec::with_capacity(size_of_val(chunk)), |bytes, &value| {
                        encode_onto(bytes, &convert(value))
                    }))
                };
            let chunks: Vec<_> = values.chunks(chunk_len).collect();
            let mut blobs = parallel::map(chunks.len(), 16, |chunk_index| encode(chunks[chunk_index]));
            let chunks = blobs.iter().map(|blob| blob.0).collect();
            blobs.push(blob(encode_onto(
                Vec::new(),
                &ChunkIndex { len: values.len() as u32, chunk_len: chunk_len as u32, chunks },
            )));
            let weak = Arc::downgrade(values);
            self.add(address, Box::new(move || weak.strong_count() > 0), blobs);
        }
        self.arrays[&address].blobs.last().copied()
    }

    fn add(&mut self, address: usize, is_alive: Box<dyn Fn() -> bool>, blobs: Vec<(Digest, Vec<u8>)>) {
        self.arrays.insert(address, TrackedArray { is_alive, blobs: blobs.iter().map(|blob| blob.0).collect() });
        for blob in blobs {
            let ref_count = self.ref_counts.entry(blob.0).or_default();
            *ref_count += 1;
            if *ref_count == 1 {
                self.unsent.push(blob);
            }
        }
    }

    /// Forgets the arrays that have been dropped, and returns the blobs that nothing refers to any more.
    pub fn collect_garbage(&mut self) -> Vec<Digest> {
        let dropped = self.arrays.extract_if(|_, array| !(array.is_alive)()).flat_map(|(_, array)| array.blobs);
        for blob in dropped {
            *self.ref_counts.entry(blob).or_insert(1) -= 1;
        }
        self.ref_counts.extract_if(|_, ref_count| *ref_count == 0).map(|(blob, _)| blob).collect()
    }

    fn mesh(&mut self, mesh: &MeshData) -> MeshRef {
        let triangles = self.array(&mesh.triangles);
        let vertices = self.array(&mesh.vertices);
        let colors = self.array(&mesh.colors);
        let alphas = self.array(&mesh.alphas);
        let extra_uvs = self.array(&mesh.extra_uvs);
        let tangents = self.array(&mesh.tangents);
        MeshRef { triangles, vertices, colors, alphas, extra_uvs, tangents, is_static: mesh.is_static }
    }

    fn procedural(
        &mut self,
        ProceduralData { sdf_primitives, heights, bands, parts, bounds, kind }: &ProceduralData,
    ) -> ProceduralRef {
        let sdf_primitives = self.array(sdf_primitives);
        let heights = self.array(heights);
        let bands = self.array(bands);
        let parts = self.array(parts);
        ProceduralRef { sdf_primitives, heights, bands, parts, bounds: *bounds, kind: *kind }
    }

    fn texture(&mut self, &TextureData { ref words, width, height, format, levels, .. }: &TextureData) -> TextureRef {
        TextureRef { words: self.array_as(words, u32::to_le_bytes), size: [width, height], format, levels }
    }

    pub fn scene(&mut self, snapshot: &Snapshot) -> SceneRef {
        let meshes: Arc<[_]> = snapshot.meshes.iter().map(|mesh| self.mesh(mesh)).collect();
        let textures: Arc<[_]> = snapshot.textures.iter().map(|texture| self.texture(texture)).collect();
        let procedurals: Arc<[_]> = snapshot.procedurals.iter().map(|shape| self.procedural(shape)).collect();
        self.lists = (meshes.clone(), procedurals.clone(), textures.clone());
        let lights = &snapshot.lights;
        SceneRef {
            instances: self.array(&snapshot.instances),
            planes: self.array(&snapshot.planes),
            meshes: self.array(&meshes),
            procedurals: self.array(&procedurals),
            textures: self.array(&textures),
            materials: self.array(&snapshot.materials),
            lights: LightsRef {
                all: self.array(&lights.all),
                cdf: self.array(&lights.cdf),
                nodes: self.array(&lights.nodes),
                children: self.array(&lights.children),
                parents: self.array(&lights.parents),
                tree_slots: self.array(&lights.tree_slots),
                emission_starts: self.array(&lights.emission_starts),
                emission_tables: self.array(&lights.emission_tables),
                analytic: self.array(&lights.analytic),
                analytic_nodes: self.array(&lights.analytic_nodes),
                local_probability: lights.local_probability,
                sky_probability: lights.sky_probability,
                distant_irradiance: lights.distant_irradiance,
                has_sun_discs: lights.has_sun_discs,
            },
            sky: snapshot.sky,
            distant_clusters: snapshot.distant_clusters,
            sky_cdf: self.array(&snapshot.sky_cdf),
            volumes: self.array(&snapshot.volumes),
            volume_nodes: self.array(&snapshot.volume_nodes),
        }
    }

    pub fn job(
        &mut self,
        number: u64,
        Job { resources, frame, layer: aov, tiles, samples, is_for_display, .. }: &Job,
    ) -> JobRef {
        let resources = ResourcesRef {
            nodes: self.array(&resources.guiding.nodes),
            cells: self.array(&resources.guiding.cells),
            direction_tables: self.array(&resources.guiding.direction_tables),
            probes: self.array(&resources.irradiance_cache.probes),
            bucket_starts: self.array(&resources.irradiance_cache.bucket_starts),
            probe_indices: self.array(&resources.irradiance_cache.probe_indices),
            photon_nodes: self.array(&resources.photons.nodes),
            photon_discs: self.array(&resources.photons.discs),
            photons: self.array(&resources.photons.photons),
            photon_settings: resources.photons.settings,
            pieces: self.array(&resources.texels.pieces),
            piece_starts: self.array(&resources.texels.piece_starts),
            previous_instances: self.array(&resources.previous_pose.instances),
            previous_positions: self.array(&resources.previous_pose.positions),
            previous_mesh_starts: self.array(&resources.previous_pose.mesh_starts),
            previous_lights: self.array(&resources.previous_lights),
            tile_map: self.array(&resources.tile_map),
            reservoir_history: resources
                .reservoir_history
                .map(|recall| (recall.frame_index, recall.previous_frame, recall.max_candidates)),
        };
        let tiles = tiles.clone();
        let samples = samples.clone();
        JobRef { number, frame: *frame, layer: *aov, tiles, samples, is_for_display: *is_for_display, resources }
    }
}
