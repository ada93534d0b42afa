//! Debug views: which device rendered each tile, and the traversal cost of each camera ray.

use crate::screen::blend;
use rayon::prelude::*;
use tandem_kernels::frame::{Frame, TILE_SIZE};
use tandem_kernels::ray_cast;
use tandem_renderer::{DisplayImage, InstructionSet};
use tandem_tiles::HostScene;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ViewMode {
    #[default]
    Beauty,
    DeviceTint,
    HeatMap,
}

/// Colours are `0xRRGGBB`.
const DEVICE_COLORS: [u32; 6] = [0x76_b900, 0x2f_8fff, 0xff_9f1c, 0xd6_5db1, 0x00_c9a7, 0xf9_f871];
pub const HEAT_COLORS: [u32; 5] = [0x00_0004, 0x57_106e, 0xbc_3754, 0xf9_8e09, 0xfc_ffa4];
/// The number of nodes and leaves visited that maps to the hottest colour.
pub const MAX_HEAT_STEPS: u32 = 40;
/// Caps the heat map's resolution, so that it keeps up with a moving view.
const MAX_HEAT_PIXELS: f32 = 200_000.0;

pub fn device_color(device: usize) -> u32 {
    DEVICE_COLORS[device % DEVICE_COLORS.len()]
}

pub fn tint_by_device(image: &DisplayImage) -> Vec<u32> {
    let [width, height] = image.display_size;
    let [traced_width, traced_height] = image.size;
    let tint = |(index, &pixel): (u32, &u32)| {
        let x = index % width * traced_width / width;
        let y = index / width * traced_height / height;
        let tile = y / TILE_SIZE * traced_width.div_ceil(TILE_SIZE) + x / TILE_SIZE;
        image.tile_owners.get(tile as usize).map_or(pixel, |&device| blend(pixel, device_color(device.into()), 96))
    };
    (0..).zip(image.display.iter()).map(tint).collect()
}

/// Colours each pixel by the steps that its camera ray takes through the CPU's BVHs. Returns the pixels and their size.
pub fn heat_map(scene: &HostScene, frame: Frame) -> (Vec<u32>, [u32; 2]) {
    let downscale = (frame.pixel_count() as f32 / MAX_HEAT_PIXELS).sqrt().max(1.0);
    let size @ [width, height] = frame.size().map(|side| (side as f32 / downscale).ceil() as u32);
    let frame = Frame { width, height, ..frame };
    let instructions = InstructionSet::detect();
    let color = |index: u32| {
        let steps = instructions.count_steps(scene, ray_cast::centre_ray(&frame, [index % width, index / width]));
        let ramp_position = (steps * 4 * 255 / MAX_HEAT_STEPS).min(4 * 255 - 1);
        blend(
            HEAT_COLORS[ramp_position as usize / 255],
            HEAT_COLORS[ramp_position as usize / 255 + 1],
            ramp_position % 255,
        )
    };
    ((0..width * height).into_par_iter().map(color).collect(), size)
}
