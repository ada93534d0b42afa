//! Tone mapping of a range of tiles straight from the film, for an image that needs no other pass.

use super::{DISPLAY_SLOT, PostProcessor, PostResult};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TILE_SIZE};
use tandem_kernels::post::{ImageRows, RadiancePart, ReadFilm, Tonemap, TonemapInput};
use tandem_tiles::{PostDevice, Readback, ToneData};

/// Tone maps tiles that have `samples` samples each, and starts reading them back.
///
/// # Safety
/// The device's film must have been started for `frame` and `layer`, and no passes may be queued for the device.
pub unsafe fn tone_map_tiles(
    device: &mut dyn PostDevice,
    frame: &Frame,
    layer: Layer,
    tiles: Range<u32>,
    samples: u32,
    tone: &ToneData,
) -> PostResult<Arc<dyn Readback>> {
    let image = PostProcessor::allocate(device, DISPLAY_SLOT, frame.size(), 1)?;
    let rows = pixel_rows(frame, &tiles);
    let part = if layer == Layer::Split { RadiancePart::Total } else { RadiancePart::Unsplit };
    // SAFETY: the pass runs at once, on the device that its inputs came from, and the film has the image's size.
    unsafe {
        let input = TonemapInput::Film(ReadFilm { tiles: device.tiles(layer, samples)?, part });
        let pass = Tonemap { input, tone_mapper: device.tone(tone)? };
        device.run(&pass.into(), ImageRows { image, first_row: rows.start, end_row: rows.end })?;
    }
    // Other tiles in the same rows may have another number of samples, so they are not read back.
    device.read_back(DISPLAY_SLOT, pixel_ranges(frame, tiles))
}

/// The rows of pixels that a range of tiles touches.
fn pixel_rows(frame: &Frame, tiles: &Range<u32>) -> Range<u32> {
    let first = tiles.start / frame.tiles_across() * TILE_SIZE;
    let end = tiles.end.div_ceil(frame.tiles_across()) * TILE_SIZE;
    first.min(frame.height)..end.min(frame.height)
}

/// The ranges of pixel indices that a range of tiles covers, in order.
fn pixel_ranges(frame: &Frame, tiles: Range<u32>) -> Vec<Range<usize>> {
    let tiles_across = frame.tiles_across();
    let mut ranges = Vec::<Range<usize>>::new();
    for y in pixel_rows(frame, &tiles) {
        let pixel_offset = |tile: u32| {
            let x = tile.saturating_sub(y / TILE_SIZE * tiles_across).saturating_mul(TILE_SIZE).min(frame.width);
            y as usize * frame.width as usize + x as usize
        };
        match ranges.last_mut() {
            Some(last) if last.end == pixel_offset(tiles.start) => last.end = pixel_offset(tiles.end),
            _ => ranges.push(pixel_offset(tiles.start)..pixel_offset(tiles.end)),
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_kernels::camera::Camera;
    use tandem_kernels::frame::TILE_PIXELS;
    use tandem_kernels::math::{Mat3, splat};

    #[test]
    fn pixel_ranges_cover_exactly_the_tiles() {
        let axes = Mat3([splat(0.0); 3]);
        let camera = Camera { axes, ..Camera::NONE };
        let frame = Frame::new(camera, [40, 37], 0, 0);
        for tiles in (0..9).flat_map(|start| (start + 1..=9).map(move |end| start..end)) {
            let pixels = |tile| (0..TILE_PIXELS as u32).filter_map(move |index| frame.pixel(tile, index));
            let mut expected: Vec<_> = tiles.clone().flat_map(pixels).map(|[x, y]| (y * 40 + x) as usize).collect();
            expected.sort_unstable();
            assert!(pixel_ranges(&frame, tiles.clone()).into_iter().flatten().eq(expected), "{tiles:?}");
        }
        assert_eq!(pixel_ranges(&frame, 0..9).len(), 1);
    }
}
