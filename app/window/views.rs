//! Other ways to look at a frame: who drew it, and what its rays cost.

use super::screen::blend;
use rayon::prelude::*;
use tandem_kernels::frame::{Frame, TILE_SIZE};
use tandem_kernels::probe;
use tandem_renderer::{InstructionSet, Picture};
use tandem_tiles::HostScene;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sight {
    #[default]
    Picture,
    Owners,
    Heat,
}

/// As `0xRRGGBB`.
const DEVICE_COLORS: [u32; 6] = [0x76_b900, 0x2f_8fff, 0xff_9f1c, 0xd6_5db1, 0x00_c9a7, 0xf9_f871];
pub const HEAT_COLORS: [u32; 5] = [0x00_0004, 0x57_106e, 0xbc_3754, 0xf9_8e09, 0xfc_ffa4];
/// Nodes and leaves, for the hottest colour.
pub const HOTTEST: u32 = 40;
/// So that a moving view keeps up.
const MOST_HEAT_PIXELS: f32 = 200_000.0;

pub fn device_color(device: usize) -> u32 {
    DEVICE_COLORS[device % DEVICE_COLORS.len()]
}

pub fn tinted(picture: &Picture) -> Vec<u32> {
    let ([width, height], [traced_width, traced_height]) = (picture.shown_size, picture.size);
    let tint = |(at, &pixel): (u32, &u32)| {
        let (x, y) = (at % width * traced_width / width, at / width * traced_height / height);
        let tile = y / TILE_SIZE * traced_width.div_ceil(TILE_SIZE) + x / TILE_SIZE;
        picture.owners.get(tile as usize).map_or(pixel, |&owner| blend(pixel, device_color(owner.into()), 96))
    };
    (0..).zip(picture.display.iter()).map(tint).collect()
}

/// The steps that each camera ray takes through the CPU's trees. It gives the pixels and their size.
pub fn heat_map(scene: &HostScene, frame: Frame) -> (Vec<u32>, [u32; 2]) {
    let shrink = (frame.pixel_count() as f32 / MOST_HEAT_PIXELS).sqrt().max(1.0);
    let size @ [width, height] = frame.size().map(|side| (side as f32 / shrink).ceil() as u32);
    let (frame, instructions) = (Frame { width, height, ..frame }, InstructionSet::detect());
    let color = |at: u32| {
        let steps = instructions.count_steps(scene, probe::centre_ray(&frame, [at % width, at / width]).0);
        let along = (steps * 4 * 255 / HOTTEST).min(4 * 255 - 1);
        blend(HEAT_COLORS[along as usize / 255], HEAT_COLORS[along as usize / 255 + 1], along % 255)
    };
    ((0..width * height).into_par_iter().map(color).collect(), size)
}
