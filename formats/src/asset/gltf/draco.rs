//! `KHR_draco_mesh_compression`: a primitive's indices and attributes in one compressed stream.

use super::{ReadResult, Reader, extension, get, valid};
use draco_core::{DecodeLimits, DecoderBuffer, Mesh, MeshDecoder};
use gltf::json::Index;
use gltf::json::mesh::Primitive;

/// The memory that the decoder needs for each triangle, besides the attributes.
const BYTES_PER_FACE: u64 = 200;
/// No stream packs more triangles into a byte than this, unless it was made to waste memory.
const MAX_FACES_PER_BYTE: u64 = 256;

impl Reader<'_> {
    /// If the primitive is compressed, gives its accessors their values, and returns its indices.
    pub(super) fn decompress(&mut self, primitive: &Primitive) -> ReadResult<Option<Vec<u32>>> {
        let draco = extension!(primitive, "KHR_draco_mesh_compression");
        let Some(view) = draco["bufferView"].as_u64() else { return Ok(None) };
        let (bytes, _) = self.buffers.view(Index::new(view as u32))?;
        let available = self.cache.memory.available();
        let max_faces = (MAX_FACES_PER_BYTE * bytes.len() as u64).min(available / BYTES_PER_FACE);
        let limits = DecodeLimits::default()
            .with_max_faces(max_faces)
            .with_max_points(3 * max_faces)
            .with_max_decoded_bytes(available / 2);
        let mut mesh = Mesh::new();
        let decoded = MeshDecoder::new().decode(&mut DecoderBuffer::new(bytes).with_limits(limits), &mut mesh);
        decoded.map_err(|error| format!("its Draco data is broken or too large: {error}"))?;

        self.buffers.clear_decompressed();
        for (semantic, &index) in &primitive.attributes {
            let Ok(name) = valid(semantic, "attribute").map(|semantic| semantic.to_string()) else { continue };
            let Some(id) = draco["attributes"][&name].as_u64() else { continue };
            let attribute =
                mesh.attribute_by_unique_id(id as u32).ok_or_else(|| format!("its Draco data has no {name}"))?;
            let width = valid(&get(&self.root.accessors, index, "accessor")?.type_, "type")?.multiplicity();
            self.buffers.charge_values((mesh.num_points() * width) as u64)?;
            self.buffers.set_decompressed(index, attribute.read_f32s(mesh.num_points(), width));
        }
        self.buffers.charge_values(3 * mesh.num_faces() as u64)?;
        Ok(Some(mesh.faces().iter().flatten().map(|point| point.0).collect()))
    }
}
