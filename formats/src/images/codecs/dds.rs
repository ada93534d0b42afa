//! DDS textures and cube maps, compressed or not. Only the largest mip level is read.

use super::{CubeMap, Header, describe};
use dds::header::ParseOptions;
use dds::{Channels, ColorFormat, Decoder, Format, ImageViewMut, Precision};
use image::{ColorType, DynamicImage, Rgb32FImage, RgbImage, RgbaImage};
use std::io::{Cursor, Read, Seek, SeekFrom};

/// Many writers get some field of the header wrong. The file's length helps to mend it.
fn open<R: Read + Seek>(mut reader: R) -> Result<Decoder<R>, String> {
    let length = reader.seek(SeekFrom::End(0)).map_err(describe)?;
    reader.rewind().map_err(describe)?;
    Decoder::new_with_options(reader, &ParseOptions::new_permissive(Some(length))).map_err(describe)
}

fn header_of<R>(decoder: &Decoder<R>) -> Header {
    let size = decoder.main_size();
    let is_cube_map = decoder.header().is_cube_map();
    let native = decoder.native_color();
    let color = match (native.precision, native.channels) {
        (Precision::F32, _) => ColorType::Rgb32F,
        (_, Channels::Rgba | Channels::Alpha) => ColorType::Rgba8,
        _ => ColorType::Rgb8,
    };
    let height = size.height.saturating_mul(if is_cube_map { 6 } else { 1 });
    Header { size: [size.width, height], color, cube_map: is_cube_map.then_some(CubeMap::Direct3d) }
}

pub fn header(reader: impl Read + Seek) -> Result<Header, String> {
    Ok(header_of(&open(reader)?))
}

pub fn decode(bytes: &[u8]) -> Result<DynamicImage, String> {
    let mut decoder = open(Cursor::new(bytes))?;
    let Header { size: [width, height], color, .. } = header_of(&decoder);
    if decoder.surface_info().is_none_or(|surface| surface.data_len() > bytes.len() as u64) {
        return Err("the file ends too soon".into());
    }
    let size = decoder.main_size();
    let mut read = |pixels: &mut [u8], color: ColorFormat| {
        for face in pixels.chunks_mut(size.pixels() as usize * usize::from(color.bytes_per_pixel())) {
            decoder
                .read_surface(ImageViewMut::new(face, size, color).ok_or("its size is invalid")?)
                .map_err(describe)?;
            _ = decoder.skip_mipmaps();
        }
        Ok::<_, String>(())
    };
    Ok(match color {
        ColorType::Rgb32F => {
            let mut image = Rgb32FImage::new(width, height);
            read(bytemuck::cast_slice_mut(&mut image), ColorFormat::RGB_F32)?;
            image.into()
        }
        ColorType::Rgba8 => {
            let mut image = RgbaImage::new(width, height);
            read(&mut image, ColorFormat::RGBA_U8)?;
            image.into()
        }
        _ => {
            let mut image = RgbImage::new(width, height);
            read(&mut image, ColorFormat::RGB_U8)?;
            if matches!(decoder.format(), Format::BC5_UNORM | Format::BC5_SNORM) {
                add_normal_z(&mut image);
            }
            image.into()
        }
    })
}

/// BC5 is for normal maps, and leaves out the component that follows from the other two.
fn add_normal_z(image: &mut RgbImage) {
    for pixel in image.pixels_mut() {
        let [x, y] = [pixel[0], pixel[1]].map(|code| f32::from(code) / 127.5 - 1.0);
        pixel[2] = (127.5 * (1.0 - x * x - y * y).max(0.0).sqrt() + 128.0) as u8;
    }
}
