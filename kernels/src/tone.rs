//! From radiance to a display's pixels.

use crate::math::*;
use crate::sampler::hash;
use tandem_intrinsics::Buffer;

/// Even ones from 0 to 1: enough that neighbours differ by a fifth of an sRGB code at most.
pub const STEPS: u32 = 1 << 14;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u32)]
pub enum Curve {
    #[default]
    Neutral,
    Agx,
    Aces,
    /// Cut off at 1.
    Srgb,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tone {
    /// The sRGB value, from 0 to 1, of each of the [`STEPS`].
    pub codes: Buffer<f32>,
    /// A cube of `lut_side` sRGB colours each way, with red running fastest; or nothing.
    pub lut: Buffer<Rgb>,
    pub lut_side: u32,
    pub gain: f32,
    pub curve: Curve,
    /// 0 or 1.
    pub is_dithered: u32,
}

#[inline(always)]
fn each(color: Rgb, convert: impl Fn(f32) -> f32) -> Rgb {
    vec3(convert(color.x), convert(color.y), convert(color.z))
}

/// Colours below the knee are shown as they are; above it they roll off towards white with their hue kept, as in the
/// shoulder of Khronos's PBR Neutral.
#[inline(always)]
fn neutral(color: Rgb) -> Rgb {
    const KNEE: f32 = 0.6;
    const DESATURATION: f32 = 0.15;
    let (peak, room) = (largest(color), 1.0 - KNEE);
    let shown = 1.0 - div(room * room, peak - KNEE + room);
    let kept = rcp(mad(DESATURATION, peak - shown, 1.0));
    choose(peak > KNEE, scale_add(color, div(shown * kept, peak), splat(shown * (1.0 - kept))), color)
}

/// Sobotka's AgX, by Wrensch's fit of its curve. It gives sRGB values, not linear ones.
#[inline(always)]
fn agx(color: Rgb) -> Rgb {
    const INSET: Rows = Rows([
        vec3(0.842_479, 0.078_434, 0.079_224),
        vec3(0.042_328, 0.878_469, 0.079_166),
        vec3(0.042_376, 0.078_434, 0.879_143),
    ]);
    const OUTSET: Rows = Rows([
        vec3(1.196_879, -0.098_021, -0.099_030),
        vec3(-0.052_897, 1.151_903, -0.098_961),
        vec3(-0.052_972, -0.098_043, 1.151_074),
    ]);
    OUTSET.apply(each(
        INSET.apply(color),
        #[inline(always)]
        |linear| {
            let x = clamp((log2(linear) + 12.473_93) * (1.0 / 16.5), 0.0, 1.0);
            mad(mad(mad(mad(mad(mad(15.5, x, -40.14), x, 31.96), x, -6.868), x, 0.4298), x, 0.1191), x, -0.002_32)
        },
    ))
}

/// Hill's fit of the ACES 1 reference rendering and sRGB output, at the exposure that keeps middle grey.
#[inline(always)]
fn aces(color: Rgb) -> Rgb {
    const INPUT: Rows =
        Rows([vec3(0.597_19, 0.354_58, 0.048_23), vec3(0.076, 0.908_34, 0.015_66), vec3(0.0284, 0.133_83, 0.837_77)]);
    const OUTPUT: Rows = Rows([
        vec3(1.604_75, -0.531_08, -0.073_67),
        vec3(-0.102_08, 1.108_13, -0.006_05),
        vec3(-0.003_27, -0.072_76, 1.076_02),
    ]);
    OUTPUT.apply(each(
        INPUT.apply(color * 1.46),
        #[inline(always)]
        |v| div(mad(v, v + 0.024_578_6, -0.000_090_537), mad(v, mad(0.983_729, v, 0.432_951), 0.238_081)),
    ))
}

/// Takes each of some pixels, which are stored channel by channel, through a step.
#[inline(always)]
fn step<const L: usize>(colors: &mut [[f32; L]; 3], convert: impl Fn(usize, Rgb) -> Rgb) {
    for lane in 0..L {
        let color = convert(lane, vec3(colors[0][lane], colors[1][lane], colors[2][lane]));
        (colors[0][lane], colors[1][lane], colors[2][lane]) = (color.x, color.y, color.z);
    }
}

impl Tone {
    /// Trilinear.
    #[inline(always)]
    fn grade(&self, color: Rgb) -> Rgb {
        let (side, place) = (self.lut_side, each(color, |it| clamp(it, 0.0, 1.0)) * (self.lut_side - 1) as f32);
        let [red, green, blue] =
            [whole_below(place.x, side - 1), whole_below(place.y, side - 1), whole_below(place.z, side - 1)];
        let row = |green: u32, blue: u32| {
            let first = (blue * side + green) * side + red;
            blend(self.lut.get(first), self.lut.get(first + 1), place.x - red as f32)
        };
        let layer = |blue| blend(row(green, blue), row(green + 1, blue), place.y - green as f32);
        blend(layer(blue), layer(blue + 1), place.z - blue as f32)
    }

    /// Gives `0x00RRGGBB` for pixels of a row, from this one on.
    #[inline(always)]
    pub fn show<const L: usize>(&self, mut colors: [[f32; L]; 3], [x, y]: [u32; 2]) -> [u32; L] {
        step(
            &mut colors,
            #[inline(always)]
            |_, color| each(color * self.gain, |it| clamp(it, 0.0, 1e9)),
        );
        match self.curve {
            Curve::Neutral => step(
                &mut colors,
                #[inline(always)]
                |_, color| neutral(color),
            ),
            Curve::Agx => step(
                &mut colors,
                #[inline(always)]
                |_, color| agx(color),
            ),
            Curve::Aces => step(
                &mut colors,
                #[inline(always)]
                |_, color| aces(color),
            ),
            Curve::Srgb => {}
        }
        if self.curve != Curve::Agx {
            let encode = |value: f32| self.codes.get(whole_below(mad(value, (STEPS - 1) as f32, 0.5), STEPS));
            step(
                &mut colors,
                #[inline(always)]
                |_, color| each(color, encode),
            );
        }
        if !self.lut.is_empty() {
            step(
                &mut colors,
                #[inline(always)]
                |_, color| self.grade(color),
            );
        }
        if self.is_dithered != 0 {
            step(
                &mut colors,
                #[inline(always)]
                |lane, color| {
                    // Triangular noise of up to one code, which leaves black and white as they are.
                    let bits = hash((x + lane as u32) | y << 16);
                    let noise = ((bits & 0xffff) as i32 - (bits >> 16) as i32) as f32 * (1.0 / 65_536.0);
                    each(color, |value| mad(noise, clamp(min(value, 1.0 - value), 0.0, 1.0 / 255.0), value))
                },
            );
        }
        let mut pixels = [0; L];
        for (lane, pixel) in pixels.iter_mut().enumerate() {
            let code = |channel: usize| whole_below(mad(colors[channel][lane], 255.0, 0.5), 256);
            *pixel = code(0) << 16 | code(1) << 8 | code(2);
        }
        pixels
    }
}
