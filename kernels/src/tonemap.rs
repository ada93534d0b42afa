//! Tone mapping: exposure, tone curve, LUT and dither, from radiance to 8-bit sRGB.

use crate::math::*;
use crate::sampler::hash;
use tandem_intrinsics::Buffer;

/// Entries in the linear-to-sRGB table: enough that neighbours differ by at most a fifth of an 8-bit code.
pub const SRGB_TABLE_SIZE: u32 = 1 << 14;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u32)]
pub enum ToneCurve {
    #[default]
    Neutral,
    Agx,
    Aces,
    /// No curve: values are clipped at 1.
    Srgb,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ToneMapper {
    /// sRGB values in `[0, 1]` for [`SRGB_TABLE_SIZE`] evenly spaced linear values.
    pub srgb_table: Buffer<'static, f32>,
    /// A 3D LUT of `lut_size^3` sRGB colours, with red varying fastest; or empty.
    pub lut: Buffer<'static, Rgb>,
    pub lut_size: u32,
    /// Exposure, as a linear factor.
    pub gain: f32,
    pub curve: ToneCurve,
    /// 0 or 1.
    pub is_dithered: u32,
}

#[inline(always)]
fn map_channels(color: Rgb, convert: impl Fn(f32) -> f32) -> Rgb {
    vec3(convert(color.x), convert(color.y), convert(color.z))
}

/// The identity below the knee. Above it, colours roll off towards white and keep their hue, as in the shoulder of
/// Khronos PBR Neutral.
#[inline(always)]
fn neutral(color: Rgb) -> Rgb {
    const KNEE: f32 = 0.6;
    const DESATURATION: f32 = 0.15;
    let peak = max_component(color);
    let headroom = 1.0 - KNEE;
    let new_peak = 1.0 - div(headroom * headroom, peak - KNEE + headroom);
    let saturation = rcp(mad(DESATURATION, peak - new_peak, 1.0));
    select(peak > KNEE, scale_add(color, div(new_peak * saturation, peak), splat(new_peak * (1.0 - saturation))), color)
}

/// Sobotka's AgX, with Wrensch's polynomial fit of the curve. The result is already sRGB encoded.
#[inline(always)]
fn agx(color: Rgb) -> Rgb {
    const INSET: Mat3 = Mat3([
        vec3(0.842_479, 0.078_434, 0.079_224),
        vec3(0.042_328, 0.878_469, 0.079_166),
        vec3(0.042_376, 0.078_434, 0.879_143),
    ]);
    const OUTSET: Mat3 = Mat3([
        vec3(1.196_879, -0.098_021, -0.099_030),
        vec3(-0.052_897, 1.151_903, -0.098_961),
        vec3(-0.052_972, -0.098_043, 1.151_074),
    ]);
    OUTSET.apply(map_channels(
        INSET.apply(color),
        #[inline(always)]
        |linear| {
            let x = clamp((log2(linear) + 12.473_93) * (1.0 / 16.5), 0.0, 1.0);
            mad(mad(mad(mad(mad(mad(15.5, x, -40.14), x, 31.96), x, -6.868), x, 0.4298), x, 0.1191), x, -0.002_32)
        },
    ))
}

/// Hill's fit of the ACES 1 RRT and sRGB ODT, with an exposure that preserves middle grey.
#[inline(always)]
fn aces(color: Rgb) -> Rgb {
    const INPUT: Mat3 =
        Mat3([vec3(0.597_19, 0.354_58, 0.048_23), vec3(0.076, 0.908_34, 0.015_66), vec3(0.0284, 0.133_83, 0.837_77)]);
    const OUTPUT: Mat3 = Mat3([
        vec3(1.604_75, -0.531_08, -0.073_67),
        vec3(-0.102_08, 1.108_13, -0.006_05),
        vec3(-0.003_27, -0.072_76, 1.076_02),
    ]);
    OUTPUT.apply(map_channels(
        INPUT.apply(color * 1.46),
        #[inline(always)]
        |v| div(mad(v, v + 0.024_578_6, -0.000_090_537), mad(v, mad(0.983_729, v, 0.432_951), 0.238_081)),
    ))
}

/// Converts a premultiplied colour to straight alpha, in which bloom over a transparent background needs some alpha of its
/// own. `gain` is the exposure that is still to be applied.
#[inline(always)]
pub fn unpremultiply(color: Rgb, alpha: f32, gain: f32) -> (Rgb, f32) {
    let alpha = max(alpha, min(max_component(color) * gain, 1.0));
    (color * rcp(max(alpha, 1e-3)), alpha)
}

/// Applies `convert` to `L` pixels in SoA layout. Each stage has a loop of its own, so that it vectorises.
#[inline(always)]
fn map_lanes<const L: usize>(colors: &mut [[f32; L]; 3], convert: impl Fn(usize, Rgb) -> Rgb) {
    for lane in 0..L {
        let color = convert(lane, vec3(colors[0][lane], colors[1][lane], colors[2][lane]));
        colors[0][lane] = color.x;
        colors[1][lane] = color.y;
        colors[2][lane] = color.z;
    }
}

impl ToneMapper {
    /// Trilinear lookup.
    #[inline(always)]
    fn apply_lut(&self, color: Rgb) -> Rgb {
        let size = self.lut_size;
        let position = map_channels(color, |value| clamp(value, 0.0, 1.0)) * (self.lut_size - 1) as f32;
        let [red, green, blue] =
            [floor_index(position.x, size - 1), floor_index(position.y, size - 1), floor_index(position.z, size - 1)];
        let row = |green: u32, blue: u32| {
            let first = (blue * size + green) * size + red;
            lerp(self.lut.get(first), self.lut.get(first + 1), position.x - red as f32)
        };
        let layer = |blue| lerp(row(green, blue), row(green + 1, blue), position.y - green as f32);
        lerp(layer(blue), layer(blue + 1), position.z - blue as f32)
    }

    /// Applies exposure, the tone curve, `encode_srgb` and the LUT to `L` pixels. The results are not yet clamped.
    #[inline(always)]
    pub fn grade<const L: usize>(&self, mut colors: [[f32; L]; 3], encode_srgb: impl Fn(f32) -> f32) -> [[f32; L]; 3] {
        map_lanes(
            &mut colors,
            #[inline(always)]
            |_, color| map_channels(color * self.gain, |value| clamp(value, 0.0, 1e9)),
        );
        match self.curve {
            ToneCurve::Neutral => map_lanes(
                &mut colors,
                #[inline(always)]
                |_, color| neutral(color),
            ),
            ToneCurve::Agx => map_lanes(
                &mut colors,
                #[inline(always)]
                |_, color| agx(color),
            ),
            ToneCurve::Aces => map_lanes(
                &mut colors,
                #[inline(always)]
                |_, color| aces(color),
            ),
            ToneCurve::Srgb => {}
        }
        if self.curve != ToneCurve::Agx {
            map_lanes(
                &mut colors,
                #[inline(always)]
                |_, color| map_channels(color, &encode_srgb),
            );
        }
        if !self.lut.is_empty() {
            map_lanes(
                &mut colors,
                #[inline(always)]
                |_, color| self.apply_lut(color),
            );
        }
        colors
    }

    /// Tone maps `L` consecutive pixels of a row, starting at `[x, y]`, to `0x00RRGGBB`.
    #[inline(always)]
    pub fn to_display<const L: usize>(&self, colors: [[f32; L]; 3], [x, y]: [u32; 2]) -> [u32; L] {
        let mut colors = self.grade(
            colors,
            #[inline(always)]
            |value| self.srgb_table.get(floor_index(mad(value, (SRGB_TABLE_SIZE - 1) as f32, 0.5), SRGB_TABLE_SIZE)),
        );
        if self.is_dithered != 0 {
            map_lanes(
                &mut colors,
                #[inline(always)]
                |lane, color| {
                    // Triangular dither of up to one code, faded out so that black and white stay exact.
                    let bits = hash((x + lane as u32) | y << 16);
                    let noise = ((bits & 0xffff) as i32 - (bits >> 16) as i32) as f32 * (1.0 / 65_536.0);
                    map_channels(color, |value| mad(noise, clamp(min(value, 1.0 - value), 0.0, 1.0 / 255.0), value))
                },
            );
        }
        let mut pixels = [0; L];
        for (lane, pixel) in pixels.iter_mut().enumerate() {
            let code = |channel: usize| floor_index(mad(colors[channel][lane], 255.0, 0.5), 256);
            *pixel = code(0) << 16 | code(1) << 8 | code(2);
        }
        pixels
    }
}
