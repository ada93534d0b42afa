//! Encodes cube maps and 3D textures as KTX 2.0, in uncompressed half floats.

use half::f16;
use ktx2::{Format, Header, Index, LevelIndex, dfd};
use std::io;
use tandem_kernels::math::Rgb;

const FORMAT: Format = Format::R16G16B16A16_SFLOAT;
/// The texels start at a multiple of their own size.
const TEXEL_BYTES: usize = 8;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Six square faces of this width, in the order +X, -X, +Y, -Y, +Z, -Z.
    Cube(u32),
    Volume([u32; 3]),
}

/// The rows of `texels` run from the top of each face or slice.
pub fn encode(shape: Shape, texels: &[Rgb]) -> io::Result<Vec<u8>> {
    let (descriptor, type_size) =
        dfd::Basic::from_format(FORMAT).map_err(|error| io::Error::other(error.to_string()))?;
    let descriptor = dfd::Block::Basic(descriptor).to_vec();
    let descriptor_offset = Header::LENGTH + LevelIndex::LENGTH;
    // It starts with its own length.
    let descriptor_length = (size_of::<u32>() + descriptor.len()) as u32;
    let texel_offset = (descriptor_offset + descriptor_length as usize).next_multiple_of(TEXEL_BYTES);
    let ([pixel_width, pixel_height, pixel_depth], face_count) = match shape {
        Shape::Cube(width) => ([width, width, 0], 6),
        Shape::Volume(size) => (size, 1),
    };
    let header = Header {
        format: Some(FORMAT),
        type_size,
        pixel_width,
        pixel_height,
        pixel_depth,
        layer_count: 0,
        face_count,
        level_count: 1,
        supercompression_scheme: None,
        index: Index {
            dfd_byte_offset: descriptor_offset as u32,
            dfd_byte_length: descriptor_length,
            kvd_byte_offset: 0,
            kvd_byte_length: 0,
            sgd_byte_offset: 0,
            sgd_byte_length: 0,
        },
    };
    let byte_length = (texels.len() * TEXEL_BYTES) as u64;
    let level = LevelIndex { byte_offset: texel_offset as u64, byte_length, uncompressed_byte_length: byte_length };

    let mut bytes = [&header.as_bytes()[..], &level.as_bytes(), &descriptor_length.to_le_bytes(), &descriptor].concat();
    bytes.resize(texel_offset, 0);
    for texel in texels {
        for channel in [texel.x, texel.y, texel.z, 1.0] {
            bytes.extend(f16::from_f32(channel.min(f16::MAX.to_f32())).to_le_bytes());
        }
    }
    Ok(bytes)
}
