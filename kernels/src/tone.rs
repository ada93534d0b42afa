//! From radiance to a display's pixels. Colours below the knee are shown as they are; above it they roll off
//! towards white with their hue kept, as in the shoulder of Khronos's PBR Neutral.

use crate::math::*;

const KNEE: f32 = 0.6;
const DESATURATION: f32 = 0.15;
/// Even ones from 0 to 1: enough that neighbours differ by a fifth of an sRGB code at most.
pub const STEPS: u32 = 1 << 14;

/// Gives `0x00RRGGBB`, from the sRGB `code` of each of the [`STEPS`].
#[inline(always)]
pub fn tone_map(mut color: Rgb, code: impl Fn(u32) -> u32) -> u32 {
    let peak = largest(color);
    if peak > KNEE {
        let room = 1.0 - KNEE;
        let shown = 1.0 - div(room * room, peak - KNEE + room);
        let kept = rcp(mad(DESATURATION, peak - shown, 1.0));
        color = scale_add(color, div(shown * kept, peak), splat(shown * (1.0 - kept)));
    }
    let channel = |value: f32| code(whole_below(mad(value, (STEPS - 1) as f32, 0.5), STEPS));
    channel(color.x) << 16 | channel(color.y) << 8 | channel(color.z)
}
