//! Cuts arrays into blobs, and keeps track of which the server holds: those of every array that is still alive here.

use crate::blob::Digest;
use crate::parallel;
use crate::wire::*;
use serde::Serialize;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::{FigureData, Job, MeshData, Snapshot, TextureData};

type Lists = (Arc<[MeshRef]>, Arc<[FigureRef]>, Arc<[TextureRef]>);

/// In bytes. A change to an array sends the chunks that it touches.
const CHUNK: usize = 16 << 10;
const LARGEST_CHUNK: usize = 1 << 20;
const MOST_CHUNKS: usize = 1024;

#[derive(Default)]
pub struct Packer {
    /// By address, which no other array can have while this has a weak reference.
    arrays: HashMap<usize, Array>,
    /// For each blob, how often those have it.
    uses: HashMap<Digest, u32>,
    /// The blobs that have yet to be sent.
    pub fresh: Vec<(Digest, Vec<u8>)>,
    /// The last scene's, kept alive so that the next need send only what differs.
    lists: Lists,
}

struct Array {
    is_alive: Box<dyn Fn() -> bool>,
    /// The index comes last.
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
            let chunk_bytes = (size_of_val(&**values) / MOST_CHUNKS).next_power_of_two().clamp(CHUNK, LARGEST_CHUNK);
            let (chunk_len, blob) = (chunk_bytes / size_of::<T>(), |bytes: Vec<u8>| (Digest::of(&bytes), bytes));
            let encode =
                |chunk: &[T]| {
                    blob(chunk.iter().fold(Vec::with_capacity(size_of_val(chunk)), |bytes, &value| {
                        encode_onto(bytes, &convert(value))
                    }))
                };
            let chunks: Vec<_> = values.chunks(chunk_len).collect();
            let mut blobs = parallel::map(chunks.len(), 16, |number| encode(chunks[number]));
            let chunks = blobs.iter().map(|blob| blob.0).collect();
            blobs.push(blob(encode_onto(
                Vec::new(),
                &Index { len: values.len() as u32, chunk_len: chunk_len as u32, chunks },
            )));
            let weak = Arc::downgrade(values);
            self.add(address, Box::new(move || weak.strong_count() > 0), blobs);
        }
        self.arrays[&address].blobs.last().copied()
    }

    fn add(&mut self, address: usize, is_alive: Box<dyn Fn() -> bool>, blobs: Vec<(Digest, Vec<u8>)>) {
        self.arrays.insert(address, Array { is_alive, blobs: blobs.iter().map(|blob| blob.0).collect() });
        for blob in blobs {
            let uses = self.uses.entry(blob.0).or_default();
            *uses += 1;
            self.fresh.extend((*uses == 1).then_some(blob));
        }
    }

    /// Forgets the arrays that are gone, and gives the blobs that no other has.
    pub fn sweep(&mut self) -> Vec<Digest> {
        let gone = self.arrays.extract_if(|_, array| !(array.is_alive)()).flat_map(|(_, array)| array.blobs);
        gone.for_each(|blob| *self.uses.entry(blob).or_insert(1) -= 1);
        self.uses.extract_if(|_, uses| *uses == 0).map(|(blob, _)| blob).collect()
    }

    fn mesh(&mut self, mesh: &MeshData) -> MeshRef {
        let (triangles, vertices, colors) =
            (self.array(&mesh.triangles), self.array(&mesh.vertices), self.array(&mesh.colors));
        MeshRef { triangles, vertices, colors, second_uvs: self.array(&mesh.second_uvs), is_static: mesh.is_static }
    }

    fn figure(&mut self, FigureData { lumps, heights, bands, parts, bounds, kind }: &FigureData) -> FigureRef {
        let (lumps, heights, bands, parts) =
            (self.array(lumps), self.array(heights), self.array(bands), self.array(parts));
        FigureRef { lumps, heights, bands, parts, bounds: *bounds, kind: *kind }
    }

    fn texture(&mut self, &TextureData { ref words, width, height, format, levels }: &TextureData) -> TextureRef {
        TextureRef { words: self.array_as(words, u32::to_le_bytes), size: [width, height], format, levels }
    }

    pub fn scene(&mut self, snapshot: &Snapshot) -> SceneRef {
        let meshes: Arc<[_]> = snapshot.meshes.iter().map(|mesh| self.mesh(mesh)).collect();
        let textures: Arc<[_]> = snapshot.textures.iter().map(|texture| self.texture(texture)).collect();
        let figures: Arc<[_]> = snapshot.figures.iter().map(|figure| self.figure(figure)).collect();
        self.lists = (meshes.clone(), figures.clone(), textures.clone());
        let lights = &snapshot.lights;
        SceneRef {
            instances: self.array(&snapshot.instances),
            planes: self.array(&snapshot.planes),
            meshes: self.array(&meshes),
            figures: self.array(&figures),
            textures: self.array(&textures),
            materials: self.array(&snapshot.materials),
            lights: LightsRef {
                all: self.array(&lights.all),
                totals: self.array(&lights.totals),
                nodes: self.array(&lights.nodes),
                links: self.array(&lights.links),
                parents: self.array(&lights.parents),
                places: self.array(&lights.places),
                near_probability: lights.near_probability,
                sky_probability: lights.sky_probability,
                distant_light: lights.distant_light,
                has_sun_discs: lights.has_sun_discs,
            },
            sky: snapshot.sky,
            sky_totals: self.array(&snapshot.sky_totals),
        }
    }

    pub fn job(&mut self, number: u64, Job { aids, frame, layer, tiles, samples, is_for_display, .. }: &Job) -> JobRef {
        let aids = AidsRef {
            splits: self.array(&aids.guide.splits),
            cells: self.array(&aids.guide.cells),
            lotteries: self.array(&aids.guide.lotteries),
            probes: self.array(&aids.cache.probes),
            starts: self.array(&aids.cache.starts),
            members: self.array(&aids.cache.members),
            pieces: self.array(&aids.texels.pieces),
            piece_starts: self.array(&aids.texels.starts),
            past: self.array(&aids.past),
            past_lights: self.array(&aids.past_lights),
            picks: self.array(&aids.picks),
            recall: aids.recall.map(|recall| (recall.stamp, recall.past_frame, recall.most_candidates)),
        };
        let (tiles, samples) = (tiles.clone(), samples.clone());
        JobRef { number, frame: *frame, layer: *layer, tiles, samples, is_for_display: *is_for_display, aids }
    }
}
