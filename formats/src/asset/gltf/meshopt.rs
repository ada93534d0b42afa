//! `EXT_meshopt_compression` and `KHR_meshopt_compression`: compressed buffer views.

use super::ReadResult;
use bytemuck::cast_slice_mut;
use optimesh::indexcodec::{decode_index_buffer, decode_index_sequence};
use optimesh::vertexcodec::decode_vertex_buffer;
use optimesh::vertexfilter as filter;
use serde::Deserialize;

/// The codec cannot shrink anything by more than this.
const MAX_RATIO: usize = 2048;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompressedView {
    pub buffer: usize,
    #[serde(default)]
    byte_offset: usize,
    byte_length: usize,
    byte_stride: usize,
    count: usize,
    mode: Mode,
    #[serde(default)]
    filter: Filter,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Mode {
    Attributes,
    Triangles,
    Indices,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Filter {
    #[default]
    None,
    Octahedral,
    Quaternion,
    Exponential,
    Color,
}

impl CompressedView {
    pub fn decoded_bytes(&self) -> usize {
        self.count.saturating_mul(self.byte_stride)
    }

    pub fn decode(&self, buffer: &[u8]) -> ReadResult<Vec<u8>> {
        let source = buffer.get(self.byte_offset..).and_then(|rest| rest.get(..self.byte_length));
        let source = source.ok_or("it runs past the end of its buffer")?;
        if self.decoded_bytes() / MAX_RATIO > source.len() {
            return Err("it asks for far more data than the file holds".into());
        }
        let stride = self.byte_stride;
        // Words, so that the filters find their elements aligned.
        let mut words = vec![0u32; self.decoded_bytes().div_ceil(4)];
        let bytes = &mut cast_slice_mut::<_, u8>(&mut words)[..self.decoded_bytes()];
        let has_triangles = self.count.is_multiple_of(3);
        let is_decoded = match (self.mode, stride) {
            (Mode::Attributes, 4..=256) if stride.is_multiple_of(4) => {
                decode_vertex_buffer(bytes, self.count, stride, source).is_ok()
            }
            (Mode::Triangles, 2) if has_triangles => decode_index_buffer::<u16>(cast_slice_mut(bytes), source).is_ok(),
            (Mode::Triangles, 4) if has_triangles => decode_index_buffer::<u32>(cast_slice_mut(bytes), source).is_ok(),
            (Mode::Indices, 2) => decode_index_sequence::<u16>(cast_slice_mut(bytes), source).is_ok(),
            (Mode::Indices, 4) => decode_index_sequence::<u32>(cast_slice_mut(bytes), source).is_ok(),
            _ => return Err("its stride or count does not suit its mode".into()),
        };
        if !is_decoded {
            return Err("its meshopt data is broken".into());
        }
        match (self.filter, stride) {
            (Filter::None, _) => {}
            (Filter::Octahedral, 4) => filter::decode_filter_oct8(cast_slice_mut(bytes)),
            (Filter::Octahedral, 8) => filter::decode_filter_oct16(cast_slice_mut(bytes)),
            (Filter::Quaternion, 8) => filter::decode_filter_quat(cast_slice_mut(bytes)),
            (Filter::Exponential, 4..) => filter::decode_filter_exp(cast_slice_mut(bytes)),
            (Filter::Color, 4) => filter::decode_filter_color8(bytes),
            (Filter::Color, 8) => filter::decode_filter_color16(cast_slice_mut(bytes)),
            _ => return Err("its stride does not suit its filter".into()),
        }
        Ok(bytes.to_vec())
    }
}
